# SPDX-License-Identifier: MIT
"""What the profiles hold and protect in a project, and in an agent's worktrees."""

from lab.harness import Case

CLAUDE = ("--profile", "claude")
TREE = ".claude/worktrees/w"
ADD = f"git worktree add -q {TREE}"


class Worktrees(Case):
    def setUp(self):
        super().setUp()
        for path in ".claude/settings.json", ".claude/commands/ship.md", "AGENTS.md", ".github/workflows/ci.yml":
            self.write(path, '{"v":1}')
        self.host("git add -A; git commit -qm settings")

    def test_a_new_one_is_ordinary_workspace(self):
        done = self.jail(f"{ADD} && echo work > {TREE}/file", *CLAUDE)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertEqual(self.host(f"git -C {TREE} status --porcelain").strip(), "M file")

    def test_an_unused_folder_is_not_left(self):
        self.out(f"{ADD} && git worktree remove {TREE}", *CLAUDE)
        self.assertEqual(self.host("ls -A .claude"), "commands\nsettings.json")

    def test_new_configuration_in_it_is_reported(self):
        paths = ".claude/settings.json", ".mcp.json", ".github/workflows/ci.yml"
        script = f"{ADD} && cd {TREE} && echo x | tee {' '.join(paths)} && git add -f {' '.join(paths)} && git commit -qm x"
        err = self.jail(script, *CLAUDE).stderr
        for path in paths:
            self.assertIn(f"{TREE}/{path}", err)
        self.assertNotIn("AGENTS.md", err)

    def test_one_from_before_the_run_is_like_the_top(self):
        self.host(ADD)
        refused = [f"echo x > {TREE}/{path}" for path in (".claude/settings.json", ".claude/settings.local.json", ".git")]
        self.assert_only([f"echo x > {TREE}/file"], refused, *CLAUDE)
        err = self.jail(f"echo x | tee {TREE}/AGENTS.md {TREE}/.claude/commands/ship.md", *CLAUDE).stderr
        self.assertIn(f"{TREE}/AGENTS.md", err)
        self.assertEqual(self.read(f"{TREE}/.claude/commands/ship.md"), '{"v":1}')

    def test_the_version_of_an_older_commit_is_no_noise(self):
        self.host("git branch old; echo new > AGENTS.md; git commit -qam new")
        done = self.jail(f"{ADD} old", *CLAUDE)
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_stash_and_clean_pass_over_the_folder(self):
        done = self.jail("touch new; git stash -uq && git stash pop && git clean -qfd", *CLAUDE)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertNotIn("sparse", done.stdout)

    def test_a_commit_that_lacks_its_blob_hides_nothing(self):
        blob = "$(git rev-parse --git-path objects/$(git rev-parse HEAD:AGENTS.md | sed 's|..|&/|'))"
        done = self.jail(f"{ADD} && cd {TREE} && echo x > AGENTS.md && git commit -qam x && rm -f {blob}", *CLAUDE)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn(f"{TREE}/AGENTS.md", done.stderr)

    def test_a_link_in_place_of_the_folder_opens_nothing(self):
        self.host("ln -s commands .claude/worktrees")
        self.jail("echo x > .claude/worktrees/ship.md", *CLAUDE)
        self.assertEqual(self.read(".claude/commands/ship.md"), '{"v":1}')

    def test_protect_still_covers_the_whole_folder(self):
        self.host(ADD)
        self.assert_only(["echo x > file"], [f"echo x > {TREE}/file"], *CLAUDE, "--protect", ".claude/")
