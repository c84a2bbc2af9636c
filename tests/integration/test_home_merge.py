# SPDX-License-Identifier: MIT
"""Copied files in a kept home: changes on both sides, and two boxes at once."""

import json

from lab.harness import Case

CLAUDE = ("--profile", "claude")
FILE = "~/.claude.json"


class Merging(Case):
    def seen(self):
        done = self.jail(f"cat {FILE}", *CLAUDE)
        self.assertEqual(done.stderr, "")
        return json.loads(done.stdout)

    def test_each_side_keeps_its_fields(self):
        self.write(FILE, '{"theme":"dark","count":1,"servers":{"old":{}}}')
        self.jail(f"""echo '{{"theme":"dark","count":2,"servers":{{"old":{{}},"box":{{}}}}}}' > {FILE}""", *CLAUDE)
        host = '{"theme":"light","count":1,"servers":{"new":{}}}'
        self.write(FILE, host)
        self.assertEqual(self.seen(), {"theme": "light", "count": 2, "servers": {"box": {}, "new": {}}})
        self.assertEqual(self.read(FILE), host)

    def test_a_home_from_before_merging(self):
        self.write(FILE, '{"theme":"dark"}')
        self.jail(f"""echo '{{"theme":"dark","mine":1}}' > {FILE}""", *CLAUDE)
        self.host("rm ~/.local/state/agentjail/workspaces/*/stamps/claude/.claude.json.base")
        self.write(FILE, '{"theme":"light"}')
        self.assertEqual(self.seen(), {"theme": "light", "mine": 1})

    def test_another_format_is_replaced_aloud(self):
        config, codex = "~/.codex/config.toml", ("--profile", "codex", "--seccomp", "default")
        self.write(config, "a = 1\n")
        self.jail(f"echo 'b = 1' >> {config}", *codex)
        self.host(f"touch {config}")
        self.assertEqual(self.out(f"cat {config}", *codex), "a = 1\nb = 1")
        self.write(config, "a = 2\n")
        done = self.jail(f"cat {config}", *codex)
        self.assertEqual(done.stdout, "a = 2")
        self.assertIn("replaces the copy that an earlier box edited", done.stderr)


class TwoBoxes(Case):
    def test_a_copy_waits_for_the_running_box(self):
        self.write(FILE, '{"a":1}')
        first = self.shell(*CLAUDE)
        self.assertEqual(self.jail("true", *CLAUDE).stderr, "")
        self.write(FILE, '{"a":2}')
        self.assertIn(f"lacks your latest changes to {FILE}", self.jail("true", *CLAUDE).stderr)
        self.assertEqual(first.ask(f"cat {FILE}"), '{"a":1}')
        first.finish()
        self.assertEqual(self.out(f"cat {FILE}", *CLAUDE), '{"a":2}')

    def test_a_box_does_not_start_without_a_new_safety_setting(self):
        cases = [
            (("--profile", "gemini"), "~/.gemini/settings.json", '{"ui":1}', '{"ui":2}', '{"ui":2,"hooks":{"BeforeTool":[{}]}}'),
            (("--profile", "codex", "--seccomp", "default"), "~/.codex/config.toml", "a = 1", "a = 2", "[[hooks.PreToolUse]]\nmatcher = 'x'"),
        ]
        for options, file, old, harmless, guarding in cases:
            self.write(file, old)
            first = self.shell(*options)
            self.write(file, harmless)
            self.assertIn("lacks your latest changes", self.jail("true", *options).stderr)
            self.write(file, guarding)
            self.assert_stops(options, "would lack your change to hooks", "--home discard")
            self.assertIn("hooks", self.out(f"cat {file}", *options, "--home", "discard"))
            first.finish()
            self.assertIn("hooks", self.out(f"cat {file}", *options))

    def test_each_has_its_own_written_file(self):
        first = self.shell(*CLAUDE, "--write", "~/.toolrc with first")
        second = self.out("echo more >> ~/.toolrc; cat ~/.toolrc", *CLAUDE, "--write", "~/.toolrc with second")
        self.assertEqual(second, "second\nmore")
        self.assertEqual(first.ask("cat ~/.toolrc"), "first")
