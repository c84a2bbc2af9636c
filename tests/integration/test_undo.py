# SPDX-License-Identifier: MIT
"""Snapshots, `undo` and `store`, as a user meets them. test_undo_faults.py breaks them."""

import json
import os
import random
import time

from lab import random_trees
from lab.undo_case import SNAPSHOT, UndoCase

STATE = "git log --all --format=%H; git stash list; git status --porcelain; git fsck 2>&1"


class Undo(UndoCase):
    def test_after_the_worst_and_back_again(self):
        self.host("echo s > file; git stash -q; echo staged > two; git add two; echo mine > notes; ln -s file link")
        state, before = self.host(STATE), self.tree()
        done = self.jail("rm -rf .git ./* 2>/dev/null; echo new > new", "--profile", "claude")
        self.assertRegex(done.stderr, "deleted or emptied 4 of .* 4 files, and damaged the git repository(.|\n)*agentjail undo")
        after = self.tree()
        self.assertRegex(self.undo("--list").stdout, r"deleted +\.git/HEAD\n(.|\n)*added +new\n")
        self.assert_tree(after)
        self.assertIn("discard --held", self.undo().stderr)
        self.assert_tree(before)
        self.undo()
        self.assert_tree(after)
        self.undo()
        self.assertEqual(self.host(STATE), state)

    def test_ordinary_work_is_not_remarked_on(self):
        done = self.change("echo x > new; git add .; git commit -qm x; git rm -q file; git gc -q; git branch -m other")
        self.assertNotIn("undo", done.stderr)
        for script in ("echo junk > .git/HEAD", "rm -f .git/objects/pack/*", "rm .git/packed-refs", "rm .git/refs/heads/other",
                       "echo junk > .git/index"):
            self.assertIn("damaged the git repository", self.change(script).stderr, script)
            self.undo()

    def test_later_work_needs_force_and_is_kept_even_then(self):
        self.change("echo box > file; echo box > other")
        self.host("echo later > file; echo unrelated > mine")
        later = self.tree()
        self.assert_fails(self.subcommand("undo"), "changed since(.|\n)* file\n(.|\n)*--force", 125)
        self.assert_tree(later)
        self.assertEqual([row["fate"] for row in json.loads(self.undo("--json").stdout)], ["conflict", "restores"])
        self.undo("--force")
        self.assertEqual(self.host("ls; cat file").split(), ["file", "mine", "one"])
        self.undo()
        self.assert_tree(later)

    def test_a_look_or_a_touch_is_no_later_work_and_a_commit_is(self):
        head = self.host("git rev-parse HEAD")
        self.change("echo box > file; git commit -qam box")
        run = self.runs()[0]
        self.host("touch -d yesterday file; git status")
        self.undo()
        self.assertEqual(self.host("git rev-parse HEAD; git status --porcelain"), head)
        self.undo()
        later = self.host("git commit -q --allow-empty -m later; git gc -q; git rev-parse HEAD")
        self.assert_fails(self.subcommand("undo", run), "refs/heads/", 125)
        self.undo(run, "--force")
        self.assertEqual(self.host("git rev-parse HEAD; git status --porcelain"), head)
        self.host(f"git fsck; git log {later}")

    def test_some_paths_and_then_the_rest(self):
        self.host("mkdir -p src/deep; echo a > src/deep/a; echo b > src/b")
        before = self.tree()
        self.change("rm -r src; ln -s /srv src; echo box > file")
        self.undo("--", "src/deep/a")
        self.assertEqual(self.host("find src; cat file").split(), ["src", "src/deep", "src/deep/a", "box"])
        self.assert_fails(self.subcommand("undo", "--", "typo"), "nothing at .*typo", 125)
        self.host("cd src/deep; $AJ undo -- ../b; test -f ../b")
        self.undo()
        self.assert_tree(before)

    def test_runs_go_back_one_by_one_and_an_idle_run_hides_none(self):
        self.change("echo two > file")
        self.change("echo three > file")
        self.change("git status")
        first, _ = self.runs()
        self.assert_fails(self.subcommand("undo", first), "file", 125)
        self.undo()
        self.undo(first[:8])
        self.assertEqual(self.read("file"), "one\n")

    def test_ignored_files(self):
        self.write(".gitignore", "\ufeff.env\r\n*.bin\r\nnode_modules/\r\nkeys/\r\nout")
        self.host("""mkdir keys node_modules out; echo k > keys/k; echo A=1 > .env; touch node_modules/{1..50} out/{1..50}
            head -c 3M /dev/urandom > big.bin; cp big.bin out/tracked.bin; git add -f out/tracked.bin""")
        before = self.tree()
        self.change("rm -r .env keys out/tracked.bin .gitignore; echo x > node_modules/1")
        self.assertLess(sum(path.stat().st_size for path in self.store().rglob("*")), 7 << 20)
        self.undo()
        self.assertEqual(random_trees.differences(self.tree(), before), ["node_modules/1"])
        self.change("rm -r big.bin node_modules file")
        self.assertRegex(self.undo().stderr, "cannot be put back.*\n +big.bin\n +node_modules\n")
        self.assertEqual(self.read("file"), "one\n")

    def test_a_loss_that_has_no_copy_does_not_lead_to_an_earlier_run(self):
        self.host("echo '*.db' > .gitignore; head -c 2M /dev/zero | tee a.db > b.db")
        self.change("echo wanted > file")
        self.change("echo more >> a.db")
        self.assertEqual(len(self.runs()), 1)
        self.change("rm b.db")
        self.assertRegex(self.undo().stderr, "cannot be put back.*\n +b.db")
        self.assertEqual(self.read("file"), "wanted\n")

    def test_the_way_back_to_a_moved_file_that_has_no_copy(self):
        self.host("echo '*.db' > .gitignore; head -c 2M /dev/zero > a.db")
        self.change("mv a.db a.bak")
        self.undo(self.undo().stderr.split("`")[1].split()[2], "--", "a.bak")
        self.assertEqual(self.path("a.bak").stat().st_size, 2 << 20)

    def test_a_project_that_a_repository_above_ignores(self):
        self.host("git init -q ~; echo '*' > ~/.gitignore; rm -rf .git; mkdir src; touch src/{1..50}")
        before = self.tree()
        self.change("rm -r src")
        self.undo()
        self.assert_tree(before)

    def test_from_the_wrong_folder(self):
        self.host("rm -rf .git; mkdir sub")
        self.change("rm file")
        self.assertRegex(self.host("cd sub; $AJ undo 2>&1 || true"), f"{self.runs()[0]} .* ~/project\n")
        self.assertIn("has been deleted", self.host("cd sub; rmdir ../sub; $AJ undo 2>&1 || true"))

    def test_no_repository_and_any_modes(self):
        self.host("rm -rf .git; mkdir -p shut/in locked; echo a > shut/in/a; echo b > locked/b; chmod 500 locked; mkfifo pipe")
        before = self.tree()
        self.change("echo x > shut/in/a; chmod 0 shut; chmod 700 locked; rm -r locked pipe; mkdir -p n/m; chmod 0 n file; chmod 500 .")
        self.undo()
        self.assert_tree(before)
        self.host("touch writable")

    def test_a_linked_worktree_spares_the_others(self):
        self.host("git worktree add -q ../mine; git worktree add -q ../theirs")
        self.cwd = self.path("~/mine")
        head = self.host("git rev-parse HEAD")
        box = self.shell(*SNAPSHOT)
        box.ask("echo box > file; git commit -qam box; echo")
        theirs = self.host("cd ../theirs; echo t > file; git commit -qam theirs; git rev-parse HEAD")
        self.assert_fails(self.subcommand("undo"), "still going", 125)
        box.finish()
        self.assertIn("another work tree", self.undo().stderr)
        self.assertEqual(self.host("git rev-parse HEAD theirs; git status -s; git -C ../theirs status -s").split(), [head, theirs])
        self.host("git fsck")

    def test_the_box_reaches_no_snapshot_and_none_of_its_programs_runs(self):
        self.change("echo two > file")
        self.assert_only(["cat file"], [f"ls {self.store()}"], *SNAPSHOT, "--rw", "~/.local")
        self.jail("git config core.fsmonitor 'touch ~/ran'; echo x > file", *SNAPSHOT, "--unprotect", ".git/config")
        self.undo()
        self.assertFalse(self.path("~/ran").exists())
        self.assertNotIn("fsmonitor", self.read(".git/config"))

    def test_what_the_box_cannot_change_is_not_kept_and_a_masked_file_is(self):
        token = "ghp_" + "M4deUp" * 6
        self.host(f"mkdir sub; echo hidden-text > sub/key; echo old > locked; echo T={token} > .env")
        box = self.shell("--profile", "claude", "--hide", "sub/key", "--protect", "locked", "--log", "sub/log")
        box.ask("echo B=2 >> .env; rm file; echo")
        self.write("locked", "the user's")
        box.finish()
        self.assertEqual(self.host(f"! grep -rl hidden-text {self.store()}; tail -1 .env"), "B=2")
        self.undo()
        self.assertEqual(self.host("cat file .env sub/key; ls sub/log; cat locked").split("\n"), ["one", f"T={token}", "hidden-text", "sub/log", "the user's"])

    def test_which_runs_have_a_snapshot(self):
        for options in ((), ("--profile", "claude", "--snapshot", "no"), ("--review", *SNAPSHOT)):
            self.jail("echo x >> file", *options)
            self.assert_fails(self.subcommand("undo"), "has no snapshot", 125)
        self.assertEqual(list(self.path("~/.local/state").rglob("snapshots")), [])

    def test_what_is_too_large_is_named_first_and_many_files_show_progress(self):
        self.host("truncate -s 300M large; mkdir many; cd many; for i in {1..2000}; do echo $i > $i; done")
        self.assertRegex(self.change("echo ran >&2").stderr, "of 2... files copied(.|\n)*lacks these.*\n +large\nran")
        self.assertNotIn("copied", self.change("true").stderr)

    def test_folders_that_are_taken_over_hide_no_change(self):
        self.host("for d in {1..9}; do mkdir -p d$d/in; echo $d > d$d/in/f; (cd d$d; touch {1..500}); done")
        self.change("true")
        self.host("echo host > d1/in/f; echo new > d2/in/new; rm d3/in/f; mv d4/in d4/out; chmod 700 d5/in")
        before = self.tree()
        self.change("echo 0 > d6/in/f; touch -r d7/in/f ~/t; echo 0 > d7/in/f; touch -r ~/t d7/in/f; touch d9/in/x; rm -r d[1-5]/*t d[1-5]/in")
        self.undo()
        self.assert_tree(before)

    def test_random_trees_and_histories(self):
        for seed in os.environ.get("AGENTJAIL_TEST_SEEDS", "1 2 3").split():
            with self.subTest(seed=seed):
                chance = random.Random(seed)
                self.host(f"mkdir ~/{seed}; cp -a ~/project/. ~/{seed}")
                self.cwd = self.path(f"~/{seed}")
                self.host(random_trees.script(chance, 40))
                trees = [self.tree()]
                for havoc in (False, True):
                    self.change(f"echo {havoc} >> file; " + random_trees.script(chance, 25, havoc))
                    trees.append(self.tree())
                listed = json.loads(self.subcommand("store", "--json").stdout)
                runs = next(item["runs"] for item in listed if (item["kind"], item["workspace"]) == ("snapshots", str(self.cwd)))
                for words, tree in (([], 1), ([], 2), ([runs[0]["run"]], 1), ([runs[1]["run"]], 0), ([], 1)):
                    self.undo(*words)
                    self.assert_tree(trees[tree])


class Store(UndoCase):
    def listed(self, *words):
        done = self.subcommand("store", "--json", *words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return {(item["kind"], item["workspace"].split("/")[-1]): item for item in json.loads(done.stdout)}

    def test_it_lists_and_prunes(self):
        self.assertEqual(self.listed(), {})
        gone = "gone%" + "x" * 240
        for name in ("project", gone):
            self.host(f"mkdir -p ~/{name}")
            self.cwd = self.path(f"~/{name}")
            self.jail("head -c 2M /dev/urandom > ~/cache; echo x > new; echo x > held/x", "--home", "keep", "--hold", "held/", *SNAPSHOT)
            self.jail("echo y > new", "--review")
        self.cwd = self.path("~/project")
        self.host(f"rm -r ~/{gone}")
        kinds = ("home", "review", "held", "snapshots", "logs")
        self.assertEqual(set(self.listed()), {(kind, name) for kind in kinds for name in ("project", gone)})
        self.assertRegex(self.subcommand("store").stdout, r"home +none +2\.0 MiB +0 min +~/project\n")
        self.assertEqual(set(self.listed()) - set(self.listed("--prune")), {("home", gone), ("snapshots", gone)})
        self.undo()
        self.assertRegex(self.subcommand("reset").stderr, r"about to delete.*\n +none +2\.0 MiB +~/.*/homes/none\n")

    def test_a_gone_workspaces_copies_go_if_they_hold_no_change(self):
        self.host("git init -q ~/gone; echo x > ~/gone/.git/hooks/mine")
        self.jail("true")
        self.cwd = self.path("~/gone")
        self.jail("true")
        self.cwd = self.path("~/project")
        self.host("rm -rf ~/gone")
        self.assertEqual(set(self.listed()) - set(self.listed("--prune")), {("held", "gone")})

    def test_old_snapshots_go_by_themselves(self):
        for number in range(31):
            self.change(f"echo {number} > file")
        self.assertEqual(len(self.runs()), 20)
        kept = {path.read_bytes() for path in (self.store() / "contents").iterdir()}
        self.assertEqual((b"9\n" in kept, b"10\n" in kept), (False, True))
        oldest, second, *_ = self.runs()
        for path in self.store().glob(f"*-{oldest}-*"):
            path.rename(path.with_name(f"{int(time.time() - 31 * 86400) * 10**9:016x}{path.name[16:]}"))
        self.listed("--prune")
        self.assertEqual(self.runs()[0], second)
        self.undo(second, "--force")
        self.assertEqual(self.read("file"), "11\n")
