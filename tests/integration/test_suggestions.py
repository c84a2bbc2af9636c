# SPDX-License-Identifier: MIT
"""A suggested rule is the tightest that works. And @web."""

import shlex

from lab import hosts, layout, servers
from lab.harness import ALLOW, CURL, Case
from lab.hosts import HTTP_PORT


class Suggestions(Case):
    def suggested(self, script, *options):
        lines = self.jail(script, *options).stderr.splitlines()
        return [word for line in lines if "  --allow" in line for word in shlex.split(line[line.index("  --allow") :])]

    def test_a_registry_suggests_its_preset_which_only_reads(self):
        self.write("~/.npmrc", "registry=https://private.test/\n")
        fetch = f"{CURL} https://private.test/left-pad"
        options = self.suggested(fetch)
        self.assertEqual(options, ["--allow", "@npm"])
        self.assertIn("\nallow = @npm\n", self.subcommand("log", self.log, "--suggest").stdout)
        self.assert_reaches(["https://private.test/left-pad"], ["-X PUT -d x https://private.test/left-pad"], *options)

    def test_npms_registry_fails_in_the_way_that_yarn_1_does_not_retry(self):
        self.need_programs("node")
        self.write("~/.npmrc", "registry=https://allowed.test/\n")
        script = "for name in allowed.test other.test; do node -e \"dns.lookup('$name', e => console.log(e?.code))\"; done"
        self.assertEqual(self.out(script), "EAI_AGAIN\nENOTFOUND")
        self.assertEqual(self.out(script, "--allow", "@npm"), "undefined\nENOTFOUND")

    def test_a_mirror_of_two_tools_and_hosts_that_are_no_registry(self):
        self.write("~/.npmrc", "registry=https://other.test/npm/\n")
        self.env["PIP_INDEX_URL"] = "https://other.test/pypi/simple"
        names = "other.test allowed.test storage.googleapis.com api.github.com"
        self.assertEqual(self.suggested(f"getent hosts {names}")[1::2], ["@npm,@pypi", "allowed.test", "storage.googleapis.com", "@github"])

    def test_a_tool_is_asked_for_its_default_only_if_that_is_likely_to_help(self):
        self.write_script("~/bin/npm", "echo >> ~/asked; echo https://npm.wild.test/")
        self.env["PATH"] = f"{layout.HOME}/bin:{self.env['PATH']}"
        self.assertEqual(self.suggested("getent hosts allowed.test"), ["--allow", "allowed.test"])
        self.assertFalse(self.path("~/asked").exists())
        self.assertEqual(self.suggested("getent hosts npm.wild.test"), ["--allow", "@npm"])

    def test_none_that_would_be_refused_in_turn(self):
        self.write_system_file("hosts", f"127.0.0.1 localhost\n127.0.0.1 mine.test # a\n{hosts.PRIVATE} Files.test\n")
        script = "for name in mine.test metadata.google.internal files.test db.internal get; do dig $name; done"
        self.assertEqual(self.suggested(script), ["--allow-private", "files.test", "--allow-private", "db.internal", "--allow", "get."])
        misnamed = f"{CURL} --connect-to denied.test:443:allowed.test:443 https://denied.test"
        self.assertEqual(self.suggested(misnamed, *ALLOW, "--deny", "denied.test"), [])

    def test_a_port_of_the_hosts_loopback_is_listed_but_not_to_the_box(self):
        fetch = f"{CURL} http://localhost:{HTTP_PORT}"
        box = self.shell()
        box.ask(f"{CURL} http://localhost:{hosts.CLOSED_PORT}; {fetch}")
        self.until(lambda: self.events(verdict="deny"), "the refusal")
        self.assertEqual(box.ask("getent hosts other.test; cat /run/agentjail/denied").count("localhost"), 0)
        summary = box.finish().stderr
        self.assertIn(f"--allow localhost:{HTTP_PORT}", summary)
        self.assertNotIn(f"localhost:{hosts.CLOSED_PORT}", summary)
        self.assertIn("hello", self.out(fetch, *self.suggested(fetch)))

    def test_the_boxs_own_server_is_no_refusal(self):
        script = f"exec 9< <(exec python3 -um http.server -b 127.0.0.1 {HTTP_PORT} 2>/dev/null); read -r <&9"
        script += f"; {CURL} -g http://[::1]:{HTTP_PORT}; {CURL} http://localhost:{HTTP_PORT}/file"
        # The server stays until a later refusal, of a port that only the host has, is in the log.
        self.serve("127.0.0.1", 9001, servers.Web)
        box = self.start(f"{script}; {CURL} http://127.0.0.1:9001; read; kill $!; wait $! || true")
        self.until(lambda: self.events(verdict="deny", port=9001), "the later refusal")
        done = box.finish()
        self.assertEqual(done.stdout, "one")
        self.assertEqual({event["port"] for event in self.events(verdict="deny")}, {9001})
        self.assertNotIn(f"localhost:{HTTP_PORT}", done.stderr)


class Web(Case):
    def test_it_reads_any_public_site_and_no_more(self):
        permitted = ["https://allowed.test/a", "http://other.test", "-d x https://other.test"]
        refused = ["-d x https://allowed.test", "https://private.test", "https://denied.test", f"http://{hosts.CDN}"]
        refused += [f"http://allowed.test:{HTTP_PORT}"]
        self.assert_reaches(permitted, refused, "--allow", "@web", "--allow", "other.test:443", "--deny", "denied.test")
        self.assertNotIn("private.test", servers.seen.hosts)
