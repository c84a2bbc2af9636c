# SPDX-License-Identifier: MIT
"""--audit: a job's network use works, and the log says what a policy would need."""

from lab import layout, servers
from lab.harness import CURL, Case, not_with
from lab.hosts import BANNER_PORT, HTTP_PORT, LINK_LOCAL, OTHER, SPARE


class Audit(Case):
    def suggested(self):
        return [line for line in self.subcommand("log", self.log, "--suggest").stdout.splitlines() if line[0] != "#"]

    def test_any_port_works_and_the_suggestion_covers_it(self):
        self.serve("127.0.0.1", 5432, servers.Banner)
        self.serve(SPARE, 443, servers.Echo)
        script = f"""{CURL} https://allowed.test https://private.test http://{OTHER}:{HTTP_PORT}
            head -c7 </dev/tcp/other.test/{BANNER_PORT}; head -c7 </dev/tcp/localhost/5432
            exec 3<>/dev/tcp/spare.test/443; echo SSH-2.0-box >&3; head -n1 <&3"""
        done = self.jail(script, "--audit", "--fail-on-deny", "--quiet")
        self.assertEqual((done.returncode, done.stdout.count("hello"), done.stdout.count("SSH-2.0")), (0, 3, 3), done)
        self.assertIn("not enforcing", done.stderr)
        self.assertTrue(self.event(event="start")["audit"])
        lines = self.suggested()
        wanted = "allowed.test", f"{OTHER}:{HTTP_PORT}", f"other.test:{BANNER_PORT}", "localhost:5432", "spare.test", "tcp://spare.test:443"
        self.assertCountEqual(lines, ["allow-private = private.test", *(f"allow = {rule}" for rule in wanted)])
        again = self.jail(script, "--policy", self.write("~/p.conf", "\n".join(lines)), "--fail-on-deny")
        self.assertEqual((again.returncode, again.stdout), (0, done.stdout))

    @not_with("--tier gvisor", "--tier vm")
    def test_the_hook_lets_it_through(self):
        self.become_root()
        permitted = [f"http://other.test:{HTTP_PORT}", f"http://{OTHER}:{HTTP_PORT}"]
        self.assert_reaches(permitted, ["https://denied.test"], "--audit", "--deny=denied.test", "--bpf=require")

    def test_ipv6(self):
        self.need_ipv6()
        self.assert_reaches([f"-6 http://six.test:{HTTP_PORT}", f"http://[2001:db8::10]:{HTTP_PORT}"], [], "--audit")

    def test_denials_and_metadata_still_hold(self):
        refused = ["https://denied.test", f"http://{LINK_LOCAL}", "https://other.test", "https://allowed.test/admin"]
        self.assert_reaches(["https://allowed.test/a"], refused, "--audit", f"--deny=denied.test, {OTHER}, https://allowed.test/admin*")
        self.assert_reaches([], ["https://allowed.test"], "--audit", "--offline")

    def test_what_the_rules_allow_is_not_suggested(self):
        done = self.jail(f"{CURL} https://allowed.test https://other.test/a https://other.test/b", "--audit", "--allow=allowed.test, GET https://other.test/a")
        self.assertEqual(done.stdout.count("hello"), 3)
        self.assertEqual(self.suggested(), ["allow = GET https://other.test/b"])
        self.assertIn("--allow 'GET https://other.test/b'", done.stderr)

    def test_the_boxs_own_ports_stay_its_own(self):
        script = "import socket as s; l = s.create_server(('', 8181)); s.create_connection(('localhost', 8181)); print(l.accept()[1][0], s.socket().connect_ex(('localhost', 8081)))"
        done = self.jail(f'{layout.PYTHON} -c "{script}"', "--audit")
        self.assertEqual(done.stdout, "127.0.0.1 111", done)
