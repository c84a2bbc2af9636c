# SPDX-License-Identifier: MIT
"""Of many worktrees, those in use have mounts, and the others are audited."""

from lab.harness import Case

EVIL = "git init -q --bare /tmp/e; mv /tmp/e evil; git -C evil config core.fsmonitor x; "


class Idle(Case):
    def setUp(self):
        super().setUp()
        self.write(".mcp.json", "{}")
        self.write_script("tools/hooks/pre-push", "true")
        self.host("""git add .; git commit -qm more; git config core.hooksPath tools/hooks
            for i in $(seq 17); do git worktree add -q --detach trees/$i; done; git worktree add -q --detach ../outside
            touch -d yesterday .git/worktrees/*/index; touch .git/worktrees/{15,16,17}/index""")

    def test_those_in_use_are_protected_and_nothing_is_said(self):
        self.assert_only(["touch trees/17/new"], ["echo >> trees/17/.git", "echo >> .git/worktrees/15/commondir"])
        self.assertEqual(self.jail("cd trees/1 && echo two > file && git commit -qam two").stderr, "")
        self.assert_only(["touch trees/1/new"], ["echo >> trees/1/.git"])

    def test_half_a_removal_of_one_in_use_is_reported(self):
        err = self.jail("rm -rf trees/17 .git/worktrees/17 2>/dev/null").stderr
        self.assertRegex(err, "trees/17 +is a worktree that .* half remove")
        self.host("rm -r trees/17; git worktree prune; test ! -e .git/worktrees/17")

    def test_explain_lists_them(self):
        self.assertIn(str(self.path("trees/1/.git")), self.subcommand("explain", "--json").stdout)

    def test_the_box_can_remove_move_and_prune_them(self):
        self.host("rm -r trees/17")
        done = self.jail("git worktree remove trees/1 && git worktree move trees/2 trees/moved && git worktree prune")
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertEqual(self.host("ls .git/worktrees | xargs"), "10 11 12 13 14 15 16 2 3 4 5 6 7 8 9 outside")
        self.assertEqual(self.host("git -C trees/moved status --porcelain"), "")

    def test_a_redirection_is_reported(self):
        script = "echo gitdir: $PWD/evil > trees/1/.git; echo $PWD/evil > .git/worktrees/outside/commondir;"
        script += "rm .git/worktrees/2/commondir; mv trees/3 old; mkdir trees/3; ln -s ../../evil trees/3/.git"
        err = self.jail(EVIL + script).stderr
        for path in "trees/1/.git", "worktrees/outside/commondir", "worktrees/2/commondir", "trees/3/.git":
            self.assertRegex(err, f"{path} +now leads git to another")

    def test_settings_hooks_and_listed_repositories_are_reported(self):
        script = "echo x | tee -a trees/1/.mcp.json trees/2/tools/hooks/pre-push .git/worktrees/3/config.worktree;"
        script += "cd trees/4; git clone -q . a/b; git -C a/b config core.fsmonitor x; git add a/b 2>/dev/null"
        err = self.jail(script).stderr
        for path in "trees/1/.mcp.json", "trees/2/tools/hooks/pre-push", "3/config.worktree", "trees/4/a/b/.git/config":
            self.assertIn(path, err)

    def test_up_to_sixteen_are_all_protected(self):
        self.host("git worktree remove trees/2; git worktree remove trees/3")
        self.assert_only(["touch trees/1/new"], ["echo >> trees/1/.git"])

    def test_an_old_folder_put_in_place_of_all_is_reported(self):
        self.host("rm -r trees ../outside; cp -a .git/worktrees old; echo $PWD/evil > old/2/commondir")
        self.assertRegex(self.jail("mv .git/worktrees gone; mv old .git/worktrees").stderr, "worktrees/2/commondir +now leads")

    def test_under_review_all_are_protected(self):
        self.assert_only(["touch trees/1/new"], ["echo >> trees/1/.git"], "--review")
