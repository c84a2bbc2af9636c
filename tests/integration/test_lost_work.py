# SPDX-License-Identifier: MIT
"""Work that the box puts outside the workspace is reported, and what is plainly temporary is not."""

from lab.harness import Case, not_with


class LostWork(Case):
    def rows(self, script, *options):
        done = self.jail(script, *options)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("--rw", done.stderr)
        return sorted(line.strip() for line in done.stderr.splitlines() if line.startswith(("  ~", "  /")))

    def test_a_worktree_beside_the_workspace(self):
        err = self.jail("git worktree add -q ../tree && echo work > ../tree/new").stderr
        self.assertRegex(err, r"lost with the box\n  ~/tree\n.*--rw")
        self.assertRegex(err, r"~/tree .*git worktree prune")
        self.assertEqual(self.jail("true").stderr, "")

    def test_a_worktree_in_a_temporary_place_is_only_mentioned(self):
        err = self.jail("git worktree add -q /tmp/tree").stderr
        self.assertRegex(err, r"/tmp/tree .*git worktree prune")
        self.assertNotIn("lost", err)

    def test_a_clone_and_files(self):
        self.host("git clone -q . ~/code/app; mkdir -p ~/docs/one")
        self.cwd = self.path("~/code/app")
        script = "git clone -q . ../pkg; touch ../.env; echo x | tee ../../top ~/docs/two"
        self.assertEqual(self.rows(script, "--ro", "~/docs/one"), ["~/code/.env", "~/code/pkg", "~/docs/two", "~/top"])

    @not_with("--tier gvisor")  # it keeps /tmp to itself
    def test_beside_a_workspace_in_tmp(self):
        self.host("git clone -q . /tmp/code/app")
        self.cwd = self.path("/tmp/code/app")
        self.assertEqual(self.rows("echo x | tee ../notes /tmp/scratch"), ["/tmp/code/notes"])

    def test_a_kept_home_is_named_once(self):
        self.assertRegex(self.jail("git clone -q . ../copy", "--home", "keep").stderr, r"kept home \(~/.local/state/.*\n  ~/copy\n")
        self.assertEqual(self.jail("cat ../copy/file", "--home", "keep").stderr, "")

    def test_nothing_is_said_if_nothing_is_lost(self):
        self.write("~/out/old")
        script = "mkdir -p ~/.cache ~/go/pkg ~/empty; echo x | tee ~/.cache/a ~/go/pkg/a ~/.history /tmp/a ~/out/a"
        script += "; git worktree add -q ../tree; git worktree remove ../tree; git worktree add -q ~/out/kept"
        self.assertEqual(self.jail(script, "--rw", "~/out").stderr, "")

    def test_hostile_names_and_a_flood(self):
        self.write("~/secret/key", "x")
        err = self.jail(r"cd; ln -s /etc link; mkfifo pipe; for i in $(seq 50); do echo x > $'\e[2J'$i; done").stderr
        self.assertIn("and 42 more", err)
        self.assertNotIn("\x1b", err)

    def test_for_root(self):
        self.become_root()
        self.host("chown -R 0:0 .")
        self.assertEqual(self.rows("echo x > ~/notes"), ["~/notes"])
