# SPDX-License-Identifier: MIT
"""Chromium and Firefox trust the run's CA, with a new profile as Puppeteer makes one."""

import json
from pathlib import Path

from lab import certificates, hosts, servers
from lab.harness import ALLOW, Case

BROWSE = "firefox-esr --headless --profile profile --screenshot $PWD/page.png"


class Chromium(Case):
    seconds = 180

    def test_it_trusts_the_ca_alone_and_stores_none(self):
        self.need_programs("chromium")
        self.serve(hosts.SPARE, 443, servers.Web, certificates.issue("spare", ["spare.test"], trusted=False))
        quiet = "--disable-gpu --no-first-run --disable-background-networking --disable-component-update"
        browse = f"chromium --headless --no-sandbox {quiet} --user-data-dir=$(mktemp -d) --dump-dom"
        script = f"{browse} https://allowed.test/page; {browse} https://spare.test/; grep -rl --include=*.db --include=pkcs11.txt agentjail ~ /tmp >traces"
        done = self.jail(script, "--allow", "GET https://allowed.test/*", "--allow", "spare.test")
        self.assertIn("hello from allowed.test", done.stdout, done.stderr)
        self.event(event="request", path="/page", status=200)
        self.assertIn("ERR_CERT_AUTHORITY_INVALID", done.stdout + done.stderr)
        self.assertEqual(self.read("traces"), "")


class Firefox(Case):
    seconds = 300

    def setUp(self):
        super().setUp()
        self.need_programs("firefox-esr")

    def test_it_trusts_the_ca_and_stores_none(self):
        script = f"mkdir profile; {BROWSE} https://allowed.test/page; ls /usr/lib/firefox-esr/distribution/"
        listed = self.out(script, *ALLOW, "--inspect").split()
        self.event(event="request", path="/page", status=200)
        self.assertLessEqual({path.name for path in Path("/usr/lib/firefox-esr/distribution").iterdir()}, set(listed))
        self.assertNotIn(b"agentjail CA", self.path("profile/cert9.db").read_bytes())
        # The profile works again, under another CA.
        self.out(f"{BROWSE} https://allowed.test/again", *ALLOW, "--inspect")
        self.event(event="request", path="/again", status=200)

    def test_the_users_policies_stay_in_force(self):
        if not Path("/etc/firefox").exists():
            Path("/etc/firefox").mkdir()
            self.addCleanup(Path("/etc/firefox").rmdir)
        policies = {"Certificates": {"Install": ["/etc/firefox/policies/company.pem"]}}
        self.write_system_file("firefox/policies/policies.json", json.dumps({"policies": policies}))
        self.write_system_file("firefox/policies/company.pem", certificates.CA.read_text())

        class Page(servers.Http):
            def answer(self, request):
                self.send(b'<img src="https://other.test/image">', kind="text/html")

        self.serve(hosts.SPARE, 443, Page, certificates.issue("spare", ["spare.test"]))
        self.out(f"mkdir profile; {BROWSE} https://spare.test/", "--allow", "GET https://spare.test/*", "--allow", "other.test")
        self.assertIn("/image", [request.path for request in servers.seen.requests])
