# SPDX-License-Identifier: MIT
"""A policy line means what it seems to, or the user is told."""

from lab import hosts, servers
from lab.harness import CURL, Case

ALLOWED, OTHER, DENIED = "https://allowed.test", "https://other.test", "https://denied.test"


class Meaning(Case):
    def setUp(self):
        super().setUp()
        for name in ".env", "key.pem", "NOTES.md", "secrets/token", "sub/inner", "caf\u00e9/key", "\u30ab\u3099", "\u65e5":
            self.write(name, "kept")
        self.env["API_TOKEN"] = "made-up-token-0123"

    def with_line(self, line, *options):
        self.write("ci.conf", f"# first\n{line}\n")
        return self.cli("--policy=ci.conf", *options, "--", "echo", "ran")

    def test_what_seems_to_protect_and_does_not_is_an_error(self):
        paths = ["Read(./.env)", "Edit(secrets/**)", "/.env", ".ENV", "!.env", "`.env`", "<.env>", "@.env", ".env:ro", ".env."]
        paths += ["- .env", ".en[v]", ".env|key.pem", ".env // keys", "file:///a", "%USERPROFILE%/a", "yes", "API_TOKEN"]
        paths += ["Secrets/token", "cafe\u0301/key", "\u30ac"]
        denials = ["key.pem", "*.pem", "NOTES.md", "secrets", "secrets/token", "curl", "git push", "all", "npm", "0.0.0.0"]
        lines = [f"hide = {path}" for path in paths] + [f"deny = {rule}" for rule in denials]
        lines += ["hide += .env", "protect == .env", "hold = Write(a)", "protect = cafe\u0301", "guard = *.pem", "watch = a, b", "deny = @blocked"]
        lines += ["allow = * except a.test", "allow = a.test read-only", "allow = * --deny a.test", "allow = none"]
        lines += ["env = * !API_TOKEN", "env = * except API_TOKEN", "login-pin = 'a' 'b'", "unset-env = [API_TOKEN, B]"]
        globs = ["Read(./.env)", "./.env", "*.pem, *.key", "*.pem .env", "*.{pem,key}", r"\.pem$"]
        lines += [f"hide-glob = {glob}" for glob in globs] + ["push = * except main"]
        self.write("~/.config/agentjail/presets/blocked.conf", "deny = a.test\n")
        for line in lines:
            with self.subTest(line):
                self.assert_fails(self.with_line(line, "--allow=b.test"), r"(?s)ci\.conf:2: .*fix:", 125)

    def test_another_misread_line_gets_a_warning(self):
        lines = ["allow = npm", "allow = all", "allow = none", "allow = a.test and b.test", "allow = 203.0.113.7/8"]
        lines += ["allow = https://a.test/npm/", "deny = a.test/org", "unprotect = *.md", "copy = ~/a, ~/b", "log = off"]
        lines += ["env = A=$HOME/s3cret", "env = A=~/s3cret", "env = A=s3cret B=2", "env = A=s3cret ; why", "env = [A, B]"]
        self.log = None
        for line in lines:
            with self.subTest(line):
                done = self.with_line(line)
                self.assertEqual(done.stdout, "ran\n", done.stderr)
                self.assertRegex(done.stderr, r"(?s)ci\.conf:2: .*fix:")
                self.assertNotIn("s3cret", done.stderr)

    def test_lines_that_are_meant_get_no_word(self):
        lines = ["deny = intranet, curl., secrets:443, bun.sh, 0.0.0.0 ads.test", "allow = db:5432, POST https://a.test/b/"]
        lines += ["hide = not yet", "hide = .env", "hide = .ENV", "protect = sub/(auth)/[id]", "watch = *.sh", "guard = a if b"]
        lines += ["env = A='$HOME B=2'", "env = OPTS=-Da=1 -Db=2", "env = ALL LC_[AB]*", "hide = /nowhere/key", "hide = \u672c"]
        done = self.with_line("\n".join(lines))
        self.assertEqual((done.stdout, done.stderr), ("ran\n", ""))

    def test_a_host_that_shares_a_programs_name_does_not_stop_every_box(self):
        self.write("~/.config/agentjail/agentjail.conf", "deny = git\n")
        self.assertIn("final dot", self.jail("true").stderr)

    def test_a_path_from_the_wrong_folder(self):
        self.write("sub/ci.conf", "hide = inner\n")
        self.assert_stops(["--policy=sub/ci.conf"], "project/sub/inner is not covered")
        self.cwd = self.path("sub")
        self.assert_stops(["--hide=.env"], "project/.env is not covered")
        self.assert_only(["cat inner"], ["grep kept ../.env"], "--hide=.env", "--hide=../.env")

    def test_a_projects_file_in_the_wrong_folder(self):
        self.write("sub/.agentjail.conf", "hide = inner\n")
        self.cwd = self.path("sub")
        self.assertIn("sub/.agentjail.conf is not read", self.jail("true").stderr)
        self.assertNotIn("is not read", self.jail("true", "--workspace=.").stderr)

    def test_trust_refuses_such_a_file(self):
        self.write(".agentjail.conf", "hide = Read(./.env)\n")
        self.assert_fails(self.subcommand("trust"), "agent's settings", 125)

    def test_options_take_a_pasted_list(self):
        self.assert_reaches([ALLOWED, OTHER], [DENIED], "--allow", "\ufeff# not denied.test\r\nallowed.test # API\r\n\r\nother.test\n")
        self.assert_only(["cat file"], ["grep kept .env", "grep kept key.pem"], "--hide", ".env\r\nkey.pem\n")
        self.assert_only(["cat file"], ["grep kept .env", "grep kept key.pem"], "--hide-glob", "# keys\n.en*\n*.pem")
        self.assertEqual(self.out("echo $API_TOKEN", "--env", "A\nAPI_TOKEN\n"), self.env["API_TOKEN"])

    def test_a_file_takes_a_pasted_list_of_rules(self):
        lists = ["allow = allowed.test,\nhttps://other.test", "allow:\n  # API\n  - allowed.test\n\n  - GET https://other.test/*"]
        for text in *lists, "allow = *\ndeny =\nlocalhost:80\ndenied.test":
            with self.subTest(text):
                self.write("ci.conf", text)
                self.assert_reaches([ALLOWED, OTHER], [DENIED], "--policy=ci.conf")
        self.assert_fails(self.with_line("allow = a.test\n# blocked:\nb.test"), "ci.conf:4: this line has no key", 125)
        self.assert_fails(self.with_line("hide = .env\nkey.pem"), '"hide = key.pem"', 125)

    def test_an_untrusted_list_only_tightens(self):
        self.write(".agentjail.conf", "allow = a.test\n  other.test\ndeny =\n\n  denied.test\n")
        self.assert_reaches([ALLOWED], [OTHER, DENIED], "--allow=allowed.test,denied.test")


class Wildcards(Case):
    def posts(self, rule, host="a.wild.test"):
        self.env["TOKEN"] = "made-up-token-0123"
        return self.jail(f"{CURL} -d x https://{host}/", "--secret=TOKEN@a.wild.test", "--allow", rule)

    def test_only_a_rule_that_names_a_secrets_host_narrows_it(self):
        self.assertIn("hello", self.posts("GET,HEAD https://*/*").stdout)
        self.assertIn("not on the allowlist", self.posts("GET,HEAD https://*/*", "other.test").stdout)
        self.assertIn("not on the allowlist", self.posts("GET https://*/*, GET https://a.wild.test/*").stdout)
        done = self.posts("GET https://*.wild.test/*")
        self.assertIn("hello", done.stdout)
        self.assertIn("does not limit a.wild.test", done.stderr)

    def test_a_plainly_allowed_host_is_not_intercepted_for_a_wildcard(self):
        script = f"for host in allowed other; do {CURL} -v https://$host.test 2>&1 | grep -c 'issuer:.*lab ca'; done"
        self.assertEqual(self.out(script, "--allow=allowed.test, GET https://*/*"), "1\n0")
        self.assertEqual(servers.seen.hosts, ["allowed.test", "other.test"])

    def test_a_wildcards_scheme_does_not_bind_a_named_host(self):
        port = hosts.HTTP_PORT
        rules = f"allowed.test:{port}, https://*:{port}"
        self.assertEqual(self.out(f"{CURL} http://allowed.test:{port}; {CURL} http://other.test:{port}", "--allow", rules), f"hello from allowed.test:{port}")
