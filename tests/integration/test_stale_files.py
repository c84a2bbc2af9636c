# SPDX-License-Identifier: MIT
"""git changes a read-only file: no commit is wrong, the user is told, and one command finishes the job."""

from lab.harness import Case

CLAUDE = ("--profile", "claude")
CHANGED, ADDED, DELETED = ".claude/settings.json", ".mcp.json", "deploy/old key"
OPTIONS = (*CLAUDE, "--protect", "deploy/")
COMMIT = "echo more >> file && git add -A && git commit -qam work"
TOLD = r"\.claude/settings\.json .*apply --held"


class StaleCase(Case):
    def setUp(self):
        """main changes, adds and deletes a file after topic left it, and topic is checked out."""
        super().setUp()
        self.write(CHANGED, '{"v":1}\n')
        self.write(DELETED, "old\n")
        self.write("deploy/kept")
        self.host("git add -A; git commit -qm settings; git branch topic")
        self.write(CHANGED, '{"v":22}\n')
        self.write(ADDED, "{}\n")
        self.host(f"rm '{DELETED}'; git add -A; git commit -qm team; git switch -q topic; echo t > t; git add t; git commit -qm t")

    def assert_committed(self):
        self.assertEqual(self.host("git diff --name-only main HEAD -- .claude .mcp.json deploy"), "")

    def assert_nothing_leaked(self):
        self.assertEqual(self.host("git ls-files -t | sed /^H/d; ls .git/info; sed -n '/sparse\\|agentjail/p' .git/config"), "exclude")


class Commands(StaleCase):
    def finishes(self, *commands):
        start = self.host("git rev-parse topic; git tag team main")
        for command in commands:
            with self.subTest(command):
                self.host(f"git checkout -qfB topic {start}; git branch -f main team")
                done = self.jail(f"git {command} 2>&1 && {COMMIT} && cat {CHANGED}", *OPTIONS)
                self.assertEqual(done.returncode, 0, done)
                self.assertRegex(done.stdout, r'settings\.json is read-only[^`]*`agentjail apply --held`[^{]*\{"v":1\}$')
                self.assertRegex(done.stderr, TOLD)
                self.assertEqual(self.host("git diff --name-only team HEAD -- .claude .mcp.json deploy"), "")
                self.assert_nothing_leaked()
                self.assertIn('+{"v":22}', self.subcommand("apply", "--held").stdout)
                self.assertEqual(self.host(f"git status --porcelain; cat {CHANGED} {ADDED}; ls deploy"), '{"v":22}\n{}\nkept')

    def test_every_way_to_take_the_change(self):
        self.finishes("checkout -q main", "merge -q main -m m", "pull -q --rebase . main", "reset -q --hard main")

    def test_with_a_recent_git(self):
        self.use_recent_git()
        self.finishes("cherry-pick main", "-C . rebase -q main")


class Afterwards(StaleCase):
    def test_the_next_run_says_it_again_and_commits_nothing_wrong(self):
        self.jail("git rebase -q main", *OPTIONS)
        done = self.jail(f"echo x >> file && git stash -q && git stash pop -q && {COMMIT}", *OPTIONS)
        self.assertEqual(done.returncode, 0, done)
        self.assertRegex(done.stderr, TOLD)
        self.assert_committed()

    def test_going_back_ends_it(self):
        self.jail("git switch -q main", *OPTIONS)
        done = self.jail("git switch -q topic && git status --porcelain", *OPTIONS)
        self.assertEqual((done.returncode, done.stdout), (0, ""))
        self.assertNotIn("agentjail", done.stderr)

    def test_an_edit_on_the_host_is_never_overwritten(self):
        self.jail("git switch -q main", *OPTIONS)
        self.write(CHANGED, "mine")
        self.assertIn("was edited", self.subcommand("apply", "--held").stderr)
        self.assertEqual(self.read(CHANGED), "mine")

    def test_discard_leaves_the_file(self):
        self.jail("git switch -q main", *OPTIONS)
        self.assertIn('+{"v":22}', self.subcommand("diff", "--held").stdout)
        self.assertEqual(self.subcommand("discard", "--held").returncode, 0)
        self.assertEqual((self.jail("true", *OPTIONS).stderr, self.read(CHANGED)), ("", '{"v":1}\n'))


class UsersOwn(StaleCase):
    def test_an_edit_is_committed_and_stops_a_checkout_as_outside(self):
        self.write(CHANGED, '{"v":3}\n')
        self.assert_fails(self.jail("git switch -q main", *OPTIONS), "local changes")
        self.assertEqual(self.jail("git commit -qam mine", *OPTIONS).stderr, "")
        self.assertEqual(self.host(f"git show HEAD:{CHANGED}"), '{"v":3}')

    def test_a_filter_on_the_file(self):
        self.host("git config filter.own.clean cat; echo '*.json filter=own' > .git/info/attributes")
        self.out(f"git rebase -q main && {COMMIT}", *OPTIONS)
        self.assert_committed()

    def test_an_unprotected_folder_in_a_protected_one_is_written(self):
        self.host("git switch -q main; mkdir deploy/open; echo new > deploy/open/a; git add .; git commit -qm open")
        self.host("git switch -q topic; mkdir deploy/open")
        self.assertEqual(self.jail("git rebase -q main", *OPTIONS, "--unprotect", "deploy/open").returncode, 0)
        self.assertEqual(self.read("deploy/open/a"), "new\n")

    def test_a_rule_that_brings_in_a_stand_in(self):
        self.write(".gitignore", "!.claude/settings.local.json\n")
        self.assert_fails(self.jail("git add -A", *OPTIONS), "may be a stand-in")
        self.assertEqual(self.out("git add -A ':!.claude/settings.local.json' && git diff --cached --name-only", *OPTIONS), ".gitignore")

    def test_skip_worktree_bits_stay(self):
        self.host("git update-index --skip-worktree file")
        self.assertEqual(self.jail("git switch -qc other", *OPTIONS).returncode, 0)
        self.assertEqual(self.host("git ls-files -t file"), "S file")

    def test_a_git_that_is_not_on_path(self):
        self.host(f"git switch -q main; git rm -q {ADDED}; git commit -qm less; git switch -q topic")
        done = self.jail("/usr/bin/git checkout -q main; echo x > file; /usr/bin/git commit -qam work", *OPTIONS)
        self.assertRegex(done.stderr, TOLD)
        self.assertEqual(self.host(f"git show HEAD:{CHANGED}"), '{"v":22}')

    def test_a_killed_git_is_reported_and_tidied(self):
        self.write_script("stop", "kill -9 $(sed -n 's/.*ended: \\([0-9]*\\).*/\\1/p' .git/info/sparse-checkout)")
        self.assertIn("was killed", self.jail("git rebase -q -x ./stop HEAD~; while [ -d .git/rebase-merge ]; do sleep 0.05; done", *OPTIONS).stderr)
        self.assertEqual(self.jail("git checkout -q", *OPTIONS).stderr, "")
        self.assert_nothing_leaked()
