# SPDX-License-Identifier: MIT
"""`agentjail explain` and `agentjail doctor`, and the diagnosis of a start that fails."""

import json
import os
import shlex

from lab import layout
from lab.harness import Case


class Explain(Case):
    def text(self, *words):
        done = self.subcommand("explain", *words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def facts(self, section, *words):
        return {fact["what"]: fact for fact in json.loads(self.text("--json", *words))[section]}

    def test_each_way_out_has_its_origin(self):
        self.write("~/.config/agentjail/agentjail.conf", "\nallow = other.test\n")
        words = ("--allow", "localhost:5432", "--", "claude")
        origins = {what: fact["origin"] for what, fact in self.facts("network", *words).items()}
        self.assertEqual(origins["other.test"], "~/.config/agentjail/agentjail.conf:2")
        self.assertEqual(origins["localhost:5432"], "command line")
        self.assertRegex(origins["api.anthropic.com"], r"claude.conf:\d+")
        text = self.text(*words)
        for part in (*origins, *origins.values(), ".git/hooks", "~/.claude/.credentials.json"):
            self.assertIn(part, text)
        self.assertLessEqual(max(map(len, text.splitlines())), 80)
        self.assertEqual(self.facts("network", "--offline", *words), {})

    def test_it_agrees_with_a_run(self):
        self.write("~/data/x"), self.write("~/docs/x"), self.write(".vscode/x"), self.write(".env", "x")
        options = ("--rw", "~/data", "--ro", "~/docs", "--hide", ".env", "--env", "EXTRA=1")
        attempt = "if test -d {0}; then mktemp -p {0}; else : >>{0}; fi".format
        write = lambda section: [attempt(shlex.quote(path)) for path in self.facts(section, *options)]
        self.assertEqual(len(write("writable")), 2)
        self.assert_only(write("writable"), write("readable") + write("protected") + write("hidden"), *options)
        seen = self.cli(*options, "--", "env", "-0").stdout.split("\0")[:-1]
        self.assertEqual({pair.split("=")[0] for pair in seen}, set(self.facts("variables", *options)))

    def test_risks_are_flagged(self):
        risky = ["*", "10.0.0.0/8:443", "allowed.test", "*.allowed.test", "localhost:5432", "POST https://other.test/a"]
        rules = [word for rule in (*risky, "GET,HEAD https://other.test/*") for word in ("--allow", rule)]
        self.assertEqual([bool(fact["risk"]) for fact in self.facts("network", *rules).values()], [True] * 6 + [False])
        self.assertIn("\n! * ", self.text(*rules))
        self.assertNotIn("\n!", self.text())
        self.assertIn("key", self.facts("readable", "--ro", "~")[str(layout.HOME)]["risk"])

    def test_a_review_is_told_from_direct_writing(self):
        for options, detail in (((), "workspace"), (("--review",), "held for review")):
            self.assertEqual(self.facts("writable", *options)[str(layout.PROJECT)]["detail"], detail)

    def test_a_shared_port_is_noted(self):
        facts = self.facts("network", "--allow", "allowed.test:8080", "--allow", "other.test")
        self.assertIn("8080 on 0.0.0.0", facts["allowed.test:8080"]["note"])
        self.assertIsNone(facts["other.test"]["note"])

    def test_no_value_is_shown(self):
        self.env["GH_TOKEN"] = "value-one"
        options = ("--env", "GH_TOKEN", "--env", "PLAIN=value-two")
        self.assertNotIn("value-", self.text(*options) + self.text("--json", *options))
        self.assertTrue(self.facts("credentials", *options)["GH_TOKEN"]["risk"])
        self.assertIn("PLAIN", self.facts("variables", *options))

    def test_secrets_and_the_other_ways_in_and_out(self):
        self.env |= {"GH_TOKEN": "value-one", "HTTPS_PROXY": "http://dev:value-two@other.test:3128"}
        options = ("--secret=GH_TOKEN@allowed.test", "--secret-ttl=GH_TOKEN=1m", "--publish=81:80", "--publish=3000", "--ask", "claude")
        secret = self.facts("credentials", *options)["GH_TOKEN"]
        self.assertIsNone(secret["risk"])
        self.assertIn("https://allowed.test:443, for 60 s", secret["note"])
        self.assertLessEqual({"from localhost:81", "from localhost:3000", "what you approve"}, set(self.facts("network", *options)))
        self.assertIn("other.test:3128", self.text(*options))
        for absent in ("value-", "ANTHROPIC_API_KEY"):
            self.assertNotIn(absent, self.text(*options))

    def test_it_runs_and_changes_nothing(self):
        before = sorted(layout.HOME.rglob("*"))
        self.text("--profile", "claude", "--protect", "absent", "--", "touch", "ran")
        self.assertEqual(sorted(layout.HOME.rglob("*")), before)

    def test_names_are_escaped(self):
        path = self.write("a\x1b[2Jb")
        self.assertIn(r"a\x1b[2Jb", self.text("--hide", path))
        self.assertIn(str(path), self.facts("hidden", "--hide", path))

    def test_colour_needs_a_terminal_and_consent(self):
        self.need_programs("script")
        self.assertNotIn("\x1b", self.text())
        self.assertIn("\x1b[1m", self.host('script -qec "$AJ explain" /dev/null'.replace("$AJ", self.binary)))
        self.assertNotIn("\x1b", self.host(f'NO_COLOR=1 script -qec "{self.binary} explain" /dev/null'))


class Doctor(Case):
    def assert_diagnosed(self, prefix, *parts):
        """`prefix` starts a command on a machine with a fault. A run and the doctor both name it."""
        for words, status in (("-- true", 125), ("doctor", 1)):
            done = self.call("sh", "-c", f"{prefix} {self.binary} {words} 2>&1")
            self.assertEqual(done.returncode, status, done.stdout)
            for part in (*parts, "fix: "):
                self.assertIn(part, done.stdout)

    def after(self, script):
        """The script has a user and a mount namespace to change; the command is `dev` again."""
        as_dev = f"unshare --map-user={layout.UID} --map-group={layout.UID}"
        return f"unshare -Urm sh -ec '{script}; exec {as_dev} \"$@\"' -"

    def test_a_healthy_machine(self):
        before = sorted(layout.HOME.rglob("*")), os.listdir("/tmp")
        self.cwd = layout.HOME
        self.assertIn("A box can start.", self.host(f"{self.binary} doctor"))
        report = json.loads(self.host(f"{self.binary} doctor --json"))
        checks = {check["name"]: check for check in report["checks"]}
        hook = "ok" if os.path.exists("/run/agentjail-bpfd.socket") else "missing"
        self.assertEqual((report["ok"], checks["box"]["status"], checks["bpf"]["status"]), (True, "ok", hook))
        for check in checks.values():
            self.assertEqual(bool(check["fix"]), check["status"] == "missing", check)
        self.assertEqual((sorted(layout.HOME.rglob("*")), os.listdir("/tmp")), before)

    def test_faulty_settings(self):
        self.write("~/.config/agentjail/agentjail.conf", "alow = a.test\n")
        done = self.subcommand("doctor")
        self.assertEqual(done.returncode, 1)
        self.assertIn("agentjail.conf:1", done.stdout)

    def test_namespaces_turned_off(self):
        for kind in ("user", "mnt", "pid", "net", "ipc", "uts", "cgroup"):
            with self.subTest(kind):
                forbid = f"echo 0 >/proc/sys/user/max_{kind}_namespaces"
                prefix = f"unshare -U --map-current-user --keep-caps sh -ec '{forbid}; exec setpriv --inh-caps=-all \"$@\"' -"
                self.assert_diagnosed(prefix, f"sysctl -w user.max_{kind}_namespaces=")

    def test_a_containers_masked_proc(self):
        self.assert_diagnosed(self.after("mount --bind /dev/null /proc/meminfo"), "systempaths=unconfined")

    def test_a_containers_seccomp_filter(self):
        self.assert_diagnosed("probe --without open_tree", "--security-opt seccomp=containers/seccomp.json")

    def test_an_old_kernel(self):
        self.assert_diagnosed("setarch --uname-2.6 probe --without open_tree", "too old", "5.15")

    def test_a_box_in_a_box(self):
        show = ("--ro", os.path.dirname(os.path.dirname(self.binary)))
        self.assertIn("--seccomp nested", self.jail(f"{self.binary} -- true", *show).stderr)
        script = f"{self.binary} -- sh -c 'echo inner > file; touch /usr/x'; cat file"
        self.assertEqual(self.out(script, "--seccomp", "nested", *show), "inner")
