# SPDX-License-Identifier: MIT
"""What the caller has and a box does not: the warnings of a run, and the list in `explain`."""

import json

from lab.harness import Case

CLAUDE = ("--profile", "claude")
VALUE = "made-up-value-0123456789"


class LeftOut(Case):
    def left_out(self, *options):
        done = self.subcommand("explain", "--json", *options)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertNotIn(VALUE, done.stdout)
        return {fact["what"]: fact for fact in json.loads(done.stdout)["left_out"]}

    def test_a_tools_variables_are_listed_until_they_are_passed(self):
        self.env.update(GOFLAGS=VALUE, GH_TOKEN=VALUE, UNRELATED=VALUE)
        listed = self.left_out()
        self.assertEqual(listed["GOFLAGS"]["fix"], "add --env GOFLAGS")
        self.assertIn("--secret GH_TOKEN@HOST", listed["GH_TOKEN"]["fix"])
        self.assertNotIn("UNRELATED", listed)
        self.assertFalse({"GOFLAGS", "GH_TOKEN"} & set(self.left_out("--env", "GOFLAGS", "--secret", "GH_TOKEN@allowed.test")))
        self.assertRegex(self.subcommand("explain").stdout, r"(?s)\nLeft out\n.*GOFLAGS")
        self.assertEqual(self.jail("true").stderr, "")

    def test_files_are_listed_until_they_enter(self):
        aws, notes = self.write("~/.aws/config", VALUE).parent, self.write("~/.claude/notes.txt", VALUE)
        entering = self.write("~/.claude/settings.json", "{}"), self.write("~/.claude/keybindings.json", "{}")
        entering += (self.write("~/.claude/projects/a/b.jsonl").parents[1],)
        listed = self.left_out(*CLAUDE)
        self.assertIn(f"--ro {notes}", listed[str(notes)]["fix"])
        self.assertIn(str(aws), listed)
        self.assertFalse(set(map(str, entering)) & set(listed))
        self.assertFalse({str(aws), str(notes)} & set(self.left_out(*CLAUDE, "--ro", aws, "--ro", notes)))

    def test_a_moved_folder_is_searched_and_its_variable_is_not_missed(self):
        notes = self.write("~/elsewhere/notes.txt", VALUE)
        self.env["CLAUDE_CONFIG_DIR"] = str(notes.parent)
        listed = self.left_out(*CLAUDE)
        self.assertNotIn("CLAUDE_CONFIG_DIR", listed)
        option, path = listed[str(notes)]["fix"].replace(",", "").split()[1:3]
        self.assertEqual(self.out("cat ~/.claude/notes.txt", *CLAUDE, option, path), VALUE)

    def test_a_run_warns_of_the_agents_own_variable(self):
        self.env["CLAUDE_CODE_NEW_SWITCH"] = VALUE
        done = self.jail("true", *CLAUDE)
        self.assertEqual(done.returncode, 0)
        self.assertIn("--env CLAUDE_CODE_NEW_SWITCH", done.stderr)
        self.assertEqual(self.left_out(*CLAUDE)["CLAUDE_CODE_NEW_SWITCH"]["detail"], "a run warns")
        for option in "--env", "--left-out":
            self.assertEqual(self.jail("true", *CLAUDE, option, "CLAUDE_CODE_NEW_SWITCH").stderr, "")

    def test_a_run_warns_of_a_variable_that_an_mcp_server_needs(self):
        self.env.update(TRACKER_TOKEN=VALUE, UNRELATED=VALUE)
        files = {
            "claude": ("~/.claude.json", '{"mcpServers": {"a": {"env": {"UNRELATED": "${TRACKER_TOKEN:-none}"}}}}'),
            "codex": ("~/.codex/config.toml", '[mcp_servers.a]\nenv_vars = ["TRACKER_TOKEN"]\n'),
            "opencode": ("opencode.json", '{"mcp": {"a": {"environment": {"A": "{env:TRACKER_TOKEN}"}}}}'),
        }
        for profile, (path, text) in files.items():
            self.write(path, text)
            options = "--profile", profile, "--seccomp=default"
            messages = self.jail("true", *options).stderr
            self.assertIn(f"{path} refers to TRACKER_TOKEN", messages)
            self.assertNotIn("refers to UNRELATED", messages)
            self.assertNotIn("refers to", self.jail("true", *options, "--env", "TRACKER_TOKEN").stderr)

    def test_explain_shows_what_would_stop_a_run(self):
        self.env["ANTHROPIC_BASE_URL"] = "https://allowed.test"
        self.assertEqual(self.left_out(*CLAUDE)["ANTHROPIC_BASE_URL"]["detail"], "a run stops")
        self.assertNotIn("ANTHROPIC_BASE_URL", self.left_out(*CLAUDE, "--allow", "allowed.test"))
