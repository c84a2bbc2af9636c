# SPDX-License-Identifier: MIT
"""A review's refs and index, with each of git's ways to store them."""

import itertools
import os
import random
import signal

from test_review import ReviewCase

COMMIT = "git commit -q --allow-empty -m {}".format
PACK = "git pack-refs --all"
REFS = "git fsck --no-dangling; git for-each-ref --format='%(refname:short)=%(subject)' | xargs"
STASH = "echo {0} >file; git stash -q -m {0}".format


class Refs:
    """Tests for every way to store refs."""

    def meanwhile(self, inside, outside, during=False):
        box = self.shell("--review")
        self.assertEqual(box.ask(f"{{ {inside}; }} >&2 && echo done"), "done")
        if during:
            self.host(outside)
        box.finish()
        if not during:
            self.host(outside)

    def test_unrelated_refs_are_merged(self):
        for pack_inside, pack_outside, during in itertools.product((PACK, "true"), (PACK, "true"), (True, False)):
            with self.subTest(inside=pack_inside, outside=pack_outside, during=during):
                self.new_repository()
                self.host(f"git branch box-drops; git branch host-drops; {PACK}; git branch loose")
                inside = f"{COMMIT('box')}; git branch -D box-drops loose; git branch new/a; git tag -am note v1; {pack_inside}"
                self.meanwhile(inside, f"git branch -D host-drops; git branch new/host; {pack_outside}", during)
                self.succeeds("apply")
                self.assertEqual(self.host(REFS), "main=box new/a=box new/host=one v1=note")
                self.assertEqual(self.host(f"{PACK}; git describe; git reflog -1 --format=%gs main"), "v1\ncommit: box")

    def test_random_refs_end_up_as_git_left_them(self):
        rng = random.Random(os.environ.get("AGENTJAIL_TEST_SEED", "0"))
        names = "heads/a heads/a/b heads/é tags/t tags/t/u remotes/o/x notes/n".split()
        steps = (
            "git update-ref refs/{0} HEAD",
            "git update-ref -d refs/{0}",
            "git update-ref --no-deref -d refs/{0}",
            "git symbolic-ref refs/remotes/o/HEAD refs/heads/main",
            "git tag -f -m note annotated",
            COMMIT("more"),
            PACK,
        )
        listing = "git for-each-ref --format='%(refname) %(objectname) %(symref)' | xargs"

        def script():
            # git refuses some steps, such as a/b beside a.
            return "{ " + "".join(rng.choice(steps).format(rng.choice(names)) + " || true; " for _ in range(15)) + "} >&2"

        for _ in range(3):
            self.host(script())
            inside = self.review(f"{script()}; {listing}").stdout
            self.succeeds("apply")
            self.assertEqual(self.host(listing), inside.strip())

    def test_force_overwrites_only_the_refs_in_conflict(self):
        self.meanwhile(f"{COMMIT('box')}; git branch a; {PACK}", f"{COMMIT('host')}; git branch other; git branch a/b; {PACK}")
        refs = {path.removeprefix(".git/refs/heads/"): fate for path, fate in self.fates().items() if "/logs/" not in path}
        self.assertEqual(refs, {"a": "applies", "a/b": "conflict", "main": "conflict"})
        self.fails(["apply"], "refs/heads/main")
        self.succeeds("apply", "--force")
        self.assertEqual(self.host(REFS), "a=box main=box other=host")

    def test_a_branch_that_the_host_deleted_stays_deleted(self):
        self.host("git branch side")
        self.meanwhile(f"{COMMIT('box')}; git branch -f side", "git branch -D side", during=True)
        self.fails(["apply"], "refs/heads/side")

    def test_a_host_branch_that_the_box_only_packed_is_the_hosts(self):
        box = self.shell("--review")
        self.host("git branch meanwhile")
        box.ask(f"{COMMIT('box')}; {PACK}")
        box.finish()
        self.host("git branch -D meanwhile")
        self.succeeds("apply")
        self.assertEqual(self.host(REFS), "main=box")

    def test_the_box_goes_on_after_the_host_has_packed(self):
        box = self.shell("--review")
        box.ask(COMMIT("first"))
        self.host(f"git branch other; {PACK}")
        self.assertEqual(box.ask(f"{COMMIT('box')} 2>&1; git log --format=%s 2>&1"), "box first one")
        box.finish()
        self.succeeds("apply")
        self.assertEqual(self.host(REFS), "main=box other=one")

    def test_stashes(self):
        self.host(f"{STASH('a')}; {STASH('b')}")
        for inside, left in ((f"{STASH('c')}; {STASH('d')}", "d c b a"), ("git stash drop stash@{2}", "d c a"), (f"git stash drop; {PACK}", "c a")):
            self.meanwhile(inside, f"git branch -f other; {PACK}")
            self.succeeds("apply")
            self.assertEqual(self.host("git stash list --format=%gs | cut -d' ' -f3 | xargs"), left)
        self.meanwhile(STASH("box"), STASH("host"))
        self.fails(["apply"], "refs/stash")

    def test_a_linked_worktree(self):
        self.host("git worktree add -q ~/tree")
        self.cwd = self.path("~/tree")
        self.meanwhile(f"git switch -qc task; {COMMIT('box')}", f"cd ~/project; {COMMIT('host')}")
        self.succeeds("apply")
        self.assertEqual(self.host(f"{REFS}; git branch --show-current"), "main=host task=box tree=one\ntask")

    def test_a_prune_on_the_host_breaks_no_ref(self):
        self.host(f"git switch -qc side; {COMMIT('side')}; git switch -q main")
        prune = "git reflog expire --expire=now --all; git gc -q --prune=now"
        self.meanwhile(COMMIT("box"), prune)
        self.succeeds("apply")
        self.meanwhile("git branch rescue side; echo x >new", f"id=$(git rev-parse side); git branch -D side; {prune}; ! git cat-file -e $id")
        self.fails(["apply"], "pruned", "--force")
        self.assertRegex(self.succeeds("apply", "--force").stderr, "withheld:\n(.*\n)*  .git/refs/heads/rescue")
        self.assertEqual(self.host(f"{REFS}; cat new"), "main=box\nx")

    def test_a_kill_at_any_step_leaves_a_sound_repository(self):
        self.need_programs("strace")
        for call, when in itertools.product(("?renameat,renameat2", "unlinkat"), range(1, 7)):
            self.new_repository()
            self.host(f"git branch a/b; {PACK}; {COMMIT('two')}; git branch -f a/b")
            self.review(f"git branch -m a/b a; {COMMIT('box')}")
            done = self.call("strace", "-o", "/dev/null", f"--inject={call}:signal=KILL:when={when}", self.binary, "apply")
            self.assertIn(done.returncode, (0, -signal.SIGKILL), done.stderr)
            self.assertNotIn("a/b=one", self.host(REFS))
            self.subcommand("apply")
            self.assertEqual(self.host(REFS), "a=two main=box")

    def new_repository(self):
        self.host(f"rm -rf .git; git init -q {self.options}; git add file; git commit -qm one")


class Files(Refs, ReviewCase):
    options = ""

    def test_a_lock_of_the_hosts_git_is_respected(self):
        self.meanwhile(COMMIT("box"), "touch .git/refs/heads/main.lock")
        self.fails(["apply"], ".lock", "nothing was applied")
        self.host("rm .git/refs/heads/main.lock")
        self.succeeds("apply")

    def test_refs_that_cannot_be_read_are_kept(self):
        self.review("truncate -s 1T .git/packed-refs; echo two >file")
        self.assertRegex(self.succeeds("apply").stderr, r"packed-refs\n.*stay in")
        self.assertEqual(self.host(f"{REFS}; cat file"), "main=one\ntwo")


class Reftable(Refs, ReviewCase):
    options = "--ref-format=reftable"

    def setUp(self):
        super().setUp()
        self.use_recent_git()
        self.new_repository()

    def test_a_damaged_list_of_tables_withholds_only_the_refs(self):
        self.review("echo two >file; echo .. >>.git/reftable/tables.list")
        self.assertEqual(self.fates(), {"file": "applies", ".git/reftable/tables.list": "protected"})

    def test_many_refs_with_sha256(self):
        self.options += " --object-format=sha256"
        self.new_repository()
        create = "seq 900 | sed 's|.*|create refs/heads/{}& HEAD|' | git update-ref --stdin".format
        self.host(create("old"))
        self.meanwhile(f"{create('box')}; {PACK}", create("host"))
        self.succeeds("apply")
        for _ in range(2):
            self.assertEqual(self.host(f"git fsck; git branch | wc -l; git reflog box900 | wc -l; git rev-parse -q --verify box899 | wc -c; {PACK}"), "2701\n1\n65")


class Index(ReviewCase):
    def test_flags_survive(self):
        self.host("touch new")
        for split in ("--no-split-index", "--split-index"):
            self.host(f"git update-index {split}")
            for flag, letter in (("assume-unchanged", "h"), ("no-assume-unchanged", "H"), ("skip-worktree", "S"), ("no-skip-worktree", "H")):
                self.assertIn("1 change waits", self.review(f"git update-index --{flag} file").stderr)
                self.assertEqual(self.fates(), {".git/index": "applies"})
                self.assertIn("applied 1 change of", self.succeeds("apply").stdout)
                self.assertEqual(self.host("git ls-files -v"), f"{letter} file")
        self.host("git add -N new")
        self.review("git add new")
        self.succeeds("apply")
        self.assertEqual(self.host("git status --short"), "A  new")

    def test_a_change_on_the_host_is_a_conflict_and_a_refresh_is_not(self):
        in_place = "cp .git/index ~/index; GIT_INDEX_FILE=~/index git rm -q --cached file; cat ~/index >.git/index"
        for outside in ("git update-index --assume-unchanged file", in_place, "touch file; git status"):
            self.host("rm .git/index; git reset -q")
            box = self.shell("--review")
            box.ask("touch new; git add new")
            self.host(outside)
            box.finish()
            if "status" in outside:
                self.succeeds("apply")
            else:
                self.fails(["apply"], ".git/index")
                self.succeeds("discard")
