# SPDX-License-Identifier: MIT
"""Profiles as data: the shipped ones, a user's own, and the keys that fit a run to its agent."""

import json

from lab import servers
from lab.harness import CURL, Case

CLAUDE = ("--profile", "claude")
KEY = "made-up-key-0123456789"


class ProfileCase(Case):
    def own_profile(self, text, name="mine"):
        self.write(f"~/.config/agentjail/profiles/{name}.conf", text)
        return "--profile", name

    def command(self, name, body):
        self.env["PATH"] += f":{self.write_script(f'~/bin/{name}', body).parent}"


class Own(ProfileCase):
    def test_is_chosen_by_the_name_of_the_command(self):
        self.own_profile("allow = allowed.test")
        self.command("mine", f"{CURL} https://allowed.test")
        self.assertIn("hello", self.cli("mine").stdout)
        self.assertNotIn("hello", self.cli("--profile", "none", "mine").stdout)

    def test_takes_the_place_of_a_shipped_one(self):
        self.assertEqual(self.out("echo $IS_SANDBOX $MINE", *CLAUDE), "1")
        self.assertEqual(self.out("echo $IS_SANDBOX $MINE", *self.own_profile("env = MINE=mine", "claude")), "mine")

    def test_bad_lines_are_named(self):
        sandbox = "inner-sandbox = word", "sandbox-key = a", "settings-file = a as yaml", "settings-value = a"
        for line in *sandbox, "json-default = ~/a {", "json-default = /a {}", "moved = ~/a", "config = ~":
            with self.subTest(line):
                self.assert_stops(self.own_profile(f"\n{line}"), "mine.conf:2")

    def test_arguments_go_only_to_the_profiles_command(self):
        options = self.own_profile("arguments = -c  a=1,2")
        self.command("mine", 'printf "[%s]" "$@"')
        self.assertEqual(self.cli("mine", "own word").stdout, "[-c][a=1,2][own word]")
        self.assertEqual(self.cli(*options, "echo", "word").stdout, "word\n")

    def test_a_default_fills_only_what_is_missing(self):
        options = self.own_profile('mixed = ~/.tool/s.json\njson-default = ~/.tool/s.json {"a": {"b": 1, "c": 2}}')
        for real, boxed in (None, {"a": {"b": 1, "c": 2}}), ({"a": {"b": 7}}, {"a": {"b": 7, "c": 2}}), ({"a": 3}, {"a": 3}):
            if real:
                self.write("~/.tool/s.json", json.dumps(real))
            self.assertEqual(json.loads(self.out("cat ~/.tool/s.json", *options)), boxed)
        self.write("~/.tool/s.json", "// mine\n{}")
        self.assertEqual(self.out("cat ~/.tool/s.json", *options), "// mine\n{}")


class Shipped(ProfileCase):
    def test_telemetry_is_refused_quietly(self):
        telemetry = {"claude": "http-intake.logs.us5.datadoghq.com", "codex": "ab.chatgpt.com", "gemini": "play.googleapis.com"}
        for profile, host in telemetry.items():
            done = self.jail(f"! {CURL} https://{host} 2>/dev/null", "--profile", profile, "--fail-on-deny", "--seccomp=default")
            self.assertEqual((done.returncode, done.stderr), (0, ""))
            self.event(host=host, verdict="deny")
        self.assertEqual(self.jail(f"! {CURL} https://github.com", *CLAUDE, "--fail-on-deny").returncode, 123)
        self.assertEqual(servers.seen.names, [])

    def test_project_files_cannot_be_made_on_a_first_run(self):
        files = {
            "claude": [".claude/settings.json", ".mcp.json"],
            "codex": [".codex/config.toml", ".codex/rules/a.rules", ".agents/plugins/marketplace.json"],
            "gemini": [".gemini/settings.json", ".gemini/policies/a.toml"],
            "opencode": [".opencode/opencode.json", "opencode.json"],
        }
        for profile, paths in files.items():
            self.assert_only(["echo x > file"], [f"mkdir -p $(dirname {p}); touch {p} && echo x > {p}" for p in paths], "--profile", profile)
            self.assertEqual(self.host("ls -A"), ".git\nfile")

    def test_a_key_is_a_placeholder_unless_it_is_passed_by_name(self):
        self.assertEqual(self.out("echo ${ANTHROPIC_API_KEY-unset}", *CLAUDE), "unset")
        self.env["ANTHROPIC_API_KEY"] = KEY
        self.assertNotIn(self.out("echo $ANTHROPIC_API_KEY", *CLAUDE), ("", KEY))
        self.assertEqual(self.out("echo $ANTHROPIC_API_KEY", *CLAUDE, "--env", "ANTHROPIC_API_KEY"), KEY)
        self.assertEqual(self.out("echo $ANTHROPIC_API_KEY", "--profile", "codex"), "")
