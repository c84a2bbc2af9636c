# SPDX-License-Identifier: MIT
"""What gets a user and a model started: the briefing, `init`, `shim`, and the hints at exit."""

import re

from lab import layout
from lab.harness import CURL, Case

INSTRUCTIONS = "~/.claude/CLAUDE.md"


class WithTools(Case):
    def setUp(self):
        super().setUp()
        self.env["PATH"] = f"{layout.HOME}/.local/bin:{layout.HOME}/tools:{self.env['PATH']}"

    def tool(self, path, script):
        self.write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)


class Briefing(WithTools):
    def test_it_follows_the_users_own_instructions(self):
        self.tool("~/tools/claude", f"cat {INSTRUCTIONS}; echo x >> {INSTRUCTIONS}")
        self.write(INSTRUCTIONS, "Be brief.")
        done = self.cli("--", "claude")
        self.assertRegex(done.stdout, "(?s)^Be brief.\n\n# Sandbox.*/run/agentjail/denied")
        self.assertIn("Read-only", done.stderr)
        self.assertEqual(self.read(INSTRUCTIONS), "Be brief.")
        self.assertEqual(self.cli("--briefing", "none", "--", "claude").stdout, "Be brief.")
        self.assertNotIn("Be brief", self.cli("--hide", INSTRUCTIONS, "--", "claude").stdout)

    def test_it_goes_into_the_file_that_the_agent_reads(self):
        self.tool("~/tools/codex", "cd ~/.codex; grep -l agentjail AGENTS*")
        self.assertEqual(self.cli("--", "codex").stdout, "AGENTS.md\n")
        self.write("~/.codex/AGENTS.override.md", "Mine.")
        self.assertEqual(self.cli("--", "codex").stdout, "AGENTS.override.md\n")

    def test_retries_are_short_unless_the_user_says_otherwise(self):
        self.assertEqual(self.out("echo $PIP_RETRIES"), "3")
        self.env["PIP_RETRIES"] = "9"
        self.assertEqual(self.out("echo $PIP_RETRIES"), "9")

    def test_a_setting_of_the_project_or_the_user_wins_over_the_short_retries(self):
        show = "echo ${npm_config_fetch_retry_maxtimeout-unset} ${YARN_HTTP_RETRY-unset} $NPM_CONFIG_FETCH_RETRY_MINTIMEOUT"
        self.assertEqual(self.out(show), "2000 1")
        self.env["NPM_CONFIG_FETCH_RETRY_MINTIMEOUT"] = "9000"
        self.assertEqual(self.out(show), "unset 1 9000")
        del self.env["NPM_CONFIG_FETCH_RETRY_MINTIMEOUT"]
        self.write(".npmrc", "fetch-retry-mintimeout=9000\r\n")
        self.assertEqual(self.out(show), "unset 1")
        self.cwd = self.write("web/.yarnrc.yml", "httpRetry: 7").parent
        self.assertEqual(self.out(show, "--workspace", ".."), "unset unset")


class Init(Case):
    def rules(self):
        return re.findall("(?m)^allow = (.*)", self.read(".agentjail.conf"))

    def test_the_policy_fits_and_works(self):
        self.write("~/.npmrc", "registry=https://allowed.test/\n")
        self.write("web/package-lock.json", "{}")
        self.write("node_modules/a/Cargo.toml", "")
        self.host("git remote add origin https://me:secret@forge.test/team/app.git; git remote add odd 'https://x.test/*'")
        self.assertEqual(self.subcommand("init", "--yes").returncode, 0)
        fetch = "GET https://forge.test/team/app.git/info/refs*", "POST https://forge.test/team/app.git/git-upload-pack"
        self.assertEqual(self.rules(), ["@npm", *fetch])
        self.assertIn("allowed.test", self.out(f"{CURL} https://allowed.test/a"))

    def proposed(self):
        return re.findall("(?m)^(?:# )?allow = (.*)", self.subcommand("init").stdout)

    def test_a_partial_clone_and_a_remote_with_a_port_or_an_escape(self):
        self.host("git remote add origin https://forge.test:8443/My%20Team/app; git config remote.origin.partialclonefilter blob:none")
        self.host("git remote add a https://10.0.0.1/a; git remote add b https://localhost:3000/b; git remote add c https://x.test:y/c")
        address = "https://forge.test:8443/My%20Team/app"
        self.assertEqual(self.proposed(), [f"GET {address}/info/refs*", f"POST {address}/git-upload-pack"])

    def test_each_tools_way_to_name_a_dependency(self):
        for name, text, rules in (
            ("requirements/base.txt", "a", ["@pypi"]),
            ("dev-requirements.txt", "a", ["@pypi"]),
            ("docs/base.txt", "a", []),
            ("poetry.lock", 'type = "git"\nurl = "https://github.com/x/y.git"', ["@pypi", "@github"]),
            ("poetry.lock", 'description = "See https://github.com/x/y"', ["@pypi"]),
            ("Pipfile.lock", '"git": "https://github.com/x/y.git"', ["@pypi", "@github"]),
            ("yarn.lock", 'resolution: "a@https://github.com/x/y.git#commit=1"', ["@npm", "@github"]),
            ("bun.lock", '"a": ["a@github:x/y#1"]', ["@npm", "@github"]),
        ):
            self.write(name, text)
            self.assertEqual(self.proposed(), rules, name)
            self.path(name).unlink()

    def test_it_writes_nothing_unasked_and_replaces_nothing(self):
        self.assert_fails(self.subcommand("init"), "init --yes", 1)
        self.assertEqual(self.host("git status --porcelain"), "")
        self.write(".agentjail.conf", "allow = mine.test\n")
        self.assert_fails(self.subcommand("init", "--yes"), "exists already", 125)
        self.assertEqual(self.rules(), ["mine.test"])


class Shim(WithTools):
    HELPER = 'echo "${AGENTJAIL_RUN:+boxed }$1"; [ "$1" = again ] || helper again'

    def test_each_call_is_in_one_box(self):
        self.tool("~/tools/helper", self.HELPER)
        for _ in range(2):
            self.assertEqual(self.subcommand("shim", "helper").stderr, "")
        self.assertEqual(self.host("helper 'a  b'"), "boxed a  b\nboxed again")
        self.assertEqual(self.cli("--", "helper", "again").stdout, "boxed again\n")
        self.assertEqual(self.subcommand("shim", "helper", "--remove").returncode, 0)
        self.assertEqual(self.host("helper again"), "again")

    def test_a_program_in_its_place_is_kept(self):
        self.tool("~/.local/share/helper/1.0", self.HELPER)
        self.host("mkdir ~/.local/bin; ln -s ../share/helper/1.0 ~/.local/bin/helper")
        self.assert_fails(self.subcommand("shim", "helper", "--remove"), "not a shim", 125)
        self.subcommand("shim", "helper")
        self.assertEqual(self.host("helper again"), "boxed again")
        self.subcommand("shim", "helper", "--remove")
        self.assertEqual(self.host("ls ~/.local/bin; readlink ~/.local/bin/helper"), "helper\n../share/helper/1.0")

    def test_bad_names_and_a_path_that_misses_it(self):
        for name, cause in ("../x", "bare name"), ("git", "cannot have"), ("absent", "no absent on PATH"):
            self.assert_fails(self.subcommand("shim", name), cause, 125)
        self.tool("~/tools/helper", self.HELPER)
        self.env["PATH"] = f"{layout.HOME}/tools:{self.env['PATH']}"
        self.assertIn("does not start in a box yet", self.subcommand("shim", "helper").stderr)


class AtExit(WithTools):
    def hint(self, printed, options=""):
        self.tool("~/tools/claude", f"printf '{printed}\\n'")
        shown = self.host(f"script -qec \"$AJ {options} -- claude\" /dev/null")
        return re.findall(r"agentjail (?:--.*) claude .*\S", re.sub(" --tier \\w+", "", shown))

    def test_the_boxed_form_of_a_resume_hint(self):
        self.assertEqual(self.hint("claude --resume 12ab-34", "--allow a.test"), ["agentjail --allow a.test -- claude --resume 12ab-34"])
        self.assertEqual(self.hint("claude --resume --bad-1"), ["agentjail -- claude --continue"])
        self.assertRegex(self.hint("claude --resume 12ab", "--review")[0], r"^agentjail --from \w+ -- claude --resume 12ab$")
        self.assertEqual(self.hint("claude\\033[1C\\033[1m--resume 12ab or claude --resume"), ["agentjail -- claude --resume 12ab"])
        self.assertEqual(self.hint("bye"), [])
        self.subcommand("shim", "claude")
        self.assertEqual(len(self.hint("claude --resume 12ab")), int(layout.runs_with("--tier gvisor")))

    def test_background_work_is_reported(self):
        done = self.jail("mkfifo /tmp/up; cat /tmp/up /tmp/up & echo > /tmp/up")
        self.assertEqual(done.returncode, 0)
        name = "a process" if layout.runs_with("--tier gvisor") else "cat"  # gVisor forgets a dead one's name
        self.assertIn(f"background work ended with the box: {name}\n", done.stderr)
        self.assertEqual(self.jail("sleep 100 & kill $!; wait").stderr, "")
