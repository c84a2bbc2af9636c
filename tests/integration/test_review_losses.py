# SPDX-License-Identifier: MIT
"""`apply` destroys the only copy of nothing, and a piped `diff` is exact or fails."""

import itertools
import re
import signal

from lab import mounts
from test_review import STATE, ReviewCase

STORE = "~/.local/state/agentjail/reviews"
# An edit that leaves a file's inode, size and modification time as they were.
SLY_EDIT = "touch -r {0} ~/time; printf X | dd of={0} conv=notrunc status=none; touch -r ~/time {0}".format


class Withheld(ReviewCase):
    def test_a_file_moved_to_a_protected_path_is_kept(self):
        self.write("rules.md", "only copy")
        run = self.review("echo $AGENTJAIL_RUN; mkdir -p .cursor/rules; mv rules.md .cursor/rules/main.md; echo two >file").stdout
        place = re.search(r"stay in (\S+)", self.succeeds("apply").stderr)[1]
        self.assertEqual(self.read(f"{place}/.cursor/rules/main.md"), "only copy")
        self.write("file", "later")
        self.assertEqual(self.fates(), {".cursor/rules/main.md": "protected"})
        self.succeeds("apply", "--force")
        self.assertEqual(self.read("file"), "later")
        self.review("echo x >next")
        self.succeeds("apply")
        self.assertEqual(self.host(f"cat next; ls {STORE}"), f"x\n{run}")
        self.succeeds("discard", run)
        self.assertEqual(self.host(f"ls {STORE}"), "")

    def test_no_file_is_dropped_for_its_name(self):
        names = "Cargo.lock fixture/.git/index.lock fixture/.git/gc.pid .git/trees/one/yarn.lock .git/notes.lock".split()
        self.review(f"mkdir -p fixture/.git .git/trees/one; touch {' '.join(names)} .git/index.lock; echo mine >.agentjail-apply-$AGENTJAIL_RUN")
        self.assertRegex(self.succeeds("apply").stderr, r"\.agentjail-apply-\w+\n(.*\n)*.*stay in")
        self.assertEqual([name for name in [*names, ".git/index.lock"] if self.path(name).exists()], names)


class Choosing(ReviewCase):
    def test_an_empty_review_hides_no_other(self):
        run = self.review("echo $AGENTJAIL_RUN; echo work >new").stdout
        self.review("true")
        shown = self.succeeds("diff")
        self.assertIn("+work", shown.stdout)
        self.assertIn(run, shown.stderr)
        self.fails(["apply"], f"agentjail apply {run}")
        self.fails(["discard"], f"agentjail discard {run}")
        self.succeeds("apply", run)
        self.assertEqual(self.read("new"), "work\n")

    def test_a_rerun_finishes_the_same_apply(self):
        self.need_programs("strace")
        older = self.review("echo $AGENTJAIL_RUN; echo x >older").stdout
        for call, when in itertools.product(("?rename,?renameat,renameat2", "unlinkat", "?mknod,mknodat"), (1, 2, 3)):
            with self.subTest(call=call, when=when):
                self.review("echo x | tee a b")
                self.call("strace", "-o", "/dev/null", f"--inject={call}:signal=KILL:when={when}", self.binary, "apply")
                self.subcommand("apply")
                self.fails(["apply"], older)
                self.assertEqual(self.host("ls; rm a b"), "a\nb\nfile")

    def test_a_half_applied_review_comes_first_and_is_not_discarded(self):
        self.need_programs("strace")
        self.review("echo x | tee a b")
        killed = self.call("strace", "-o", "/dev/null", "--inject=?renameat,renameat2:signal=KILL:when=2", self.binary, "apply")
        self.assertEqual(killed.returncode, -signal.SIGKILL)
        self.review("echo x >newer")
        self.fails(["discard"], "partly applied", "--force")
        self.succeeds("apply")
        self.assertEqual(self.host("ls -A"), ".git\na\nb\nfile")

    def test_a_rerun_of_discard_takes_no_other_review(self):
        self.need_programs("strace")
        older = self.review("echo $AGENTJAIL_RUN; echo x >older").stdout
        self.review("echo x >newer")
        self.succeeds("discard")
        self.assertNotIn("earlier run", self.succeeds("diff").stderr)
        self.review("echo x >newer")
        self.call("strace", "-o", "/dev/null", "--inject=unlinkat:signal=KILL:when=3", self.binary, "discard")
        self.fails(["discard"], older)


class HostChanges(ReviewCase):
    def meanwhile(self, inside, outside, when):
        """The host acts `during` the run, `after` it, or during one whose launcher is then `killed`."""
        box = self.shell("--review")
        box.ask(inside)
        if when == "after":
            box.finish()
        self.host(outside)
        if when == "killed":
            box.process.send_signal(signal.SIGKILL)
            self.until(lambda: "still going" not in self.succeeds("diff", "--list").stderr, "the review to be free")
        elif when == "during":
            box.finish()

    def test_none_is_overwritten_or_undone(self):
        cases = {
            "large": ("echo box >>large", SLY_EDIT("large")),
            "deleted": ("rm deleted", SLY_EDIT("deleted")),
            "linked": ("rm linked", SLY_EDIT("other-name")),
            "untracked": ("sed -i s/a/b/ untracked", "rm untracked"),
            "renamed": ("echo box >>renamed", "mv renamed elsewhere"),
            "gone/x": ("sed -i s/a/b/ gone/x", "rm -r gone"),
            "swapped/x": ("echo box >>swapped/x", "mv swapped old; mv spare swapped; touch swapped/y"),
            "node_modules/m/x": ("sed -i s/a/b/ node_modules/m/x", "rm node_modules/m/x"),
        }
        inside, outside = ("; ".join(side) for side in zip(*cases.values()))
        for when in ("during", "after", "killed"):
            with self.subTest(when=when):
                self.host("rm -rf ./*; mkdir -p gone swapped spare node_modules/m; head -c 2M /dev/urandom >large")
                self.host("echo a | tee deleted linked untracked renamed {gone,swapped,node_modules/m}/x; echo b >spare/x; ln linked other-name")
                self.meanwhile(f"{inside}; echo x >new", outside, when)
                self.assertEqual(self.fates(), dict.fromkeys(cases, "conflict") | {"new": "applies"})
                self.fails(["apply"], "--force")
                self.succeeds("discard")

    def test_a_folder_that_the_box_only_wrote_in_stays_as_the_host_left_it(self):
        for when in ("during", "after", "killed"):
            with self.subTest(when=when):
                self.host("rm -rf ./*; mkdir private gone")
                self.meanwhile("touch private/a gone/a; rm gone/a", "chmod 700 private; touch private/b; rmdir gone", when)
                self.succeeds("apply")
                self.assertEqual(self.host("stat -c %a private; echo * private/*"), "700\nprivate private/a private/b")

    def test_a_folder_that_both_made_keeps_the_hosts_mode(self):
        self.meanwhile("mkdir keys; touch keys/a", "mkdir -m 700 keys", "after")
        self.assertEqual(self.fates(), {"keys": "conflict", "keys/a": "applies"})

    def test_a_neighbour_in_an_unlisted_folder_is_no_conflict(self):
        self.write("node_modules/m/x", "a\n")
        self.meanwhile("echo b >>node_modules/m/x", "touch node_modules/m/y", "during")
        self.assertEqual(self.fates(), {"node_modules/m/x": "applies"})

    def test_hard_links_are_no_conflict(self):
        self.host("echo x >a; ln a b; ln a ~/store")
        self.meanwhile("rm a b", "rm ~/store", "after")
        self.succeeds("apply")
        self.assertEqual(self.host("ls"), "file")


class Room(ReviewCase):
    def test_sparse_files_cost_their_data(self):
        self.host("truncate -s 1T same edited; ln edited ~/link")
        self.review("truncate -s 1T new .git/index; chmod +x same; echo x >>edited; for n in 1 2 3 4; do echo x | dd of=new bs=1G seek=$n conv=notrunc status=none; done")
        self.assertEqual(self.fates(), dict.fromkeys(("edited", "new", "same"), "applies"))
        self.fails(["diff"], "2 files are not exact")
        self.succeeds("apply")
        self.assertEqual(self.host("stat -c %s new same; tail -c 2 edited"), f"{1 << 40}\n{1 << 40}\nx")
        self.assertLess(self.path("new").stat().st_blocks * 512, 200_000)

    def test_a_full_state_disk(self):
        state = self.path("~/state")
        mounts.tmpfs(state, 0o777, "1m")
        self.addCleanup(mounts.unmount, state)
        self.env["XDG_STATE_HOME"] = str(state)
        for command in ("discard", "apply"):
            self.review("echo two >file; head -c 2M /dev/zero >filler; true")
            self.assertRegex(self.succeeds("diff", "--list").stdout, "modified +file\nadded +filler")
            self.succeeds(command)
        self.assertEqual(self.read("file"), "two\n")


class Piping(ReviewCase):
    def patch_a_copy(self, redirection):
        return self.call("bash", "-c", f"rm -rf ~/copy; cp -a . ~/copy; $AJ diff {redirection}")

    def test_text_in_any_character_set_is_exact(self):
        self.write("dos", b"a\r\nb\r\n")
        self.review(r"""printf 'caf\351\n\f\n\\xe9\tx' >latin; printf 'é\r\n' >>dos; touch empty $'odd\n\351 "name'""")
        self.assertEqual(self.patch_a_copy("| git -C ~/copy apply").returncode, 0)
        self.succeeds("apply")
        self.assertEqual(self.host(STATE), self.host(f"cd ~/copy; {STATE}"))

    def test_what_a_pipe_cannot_carry_fails_on_both_sides(self):
        for contents, text in ((r"\033[2J\n", True), (r"a\rb\n", True), (r"\233\n", True), (r"\342\200\256\n", True), (r"\0", False)):
            with self.subTest(contents=contents):
                self.review(f"echo a >a; printf '{contents}' >odd; echo z >z")
                done = self.subcommand("diff")
                self.assert_fails(done, "not exact.*odd", 125)
                self.assertRegex(done.stdout, r"\A[ -~\n]*\Z")
                self.assert_fails(self.patch_a_copy("| git -C ~/copy apply"), "error: (corrupt patch|patch fragment)")
                self.assertEqual(self.host("ls ~/copy"), "file")
                if text:
                    self.assertEqual(self.patch_a_copy(f">~/patch && cd ~/copy && git apply ~/patch && printf '{contents}' | cmp - odd").returncode, 0)
                self.succeeds("discard")

    def test_a_diff_that_breaks_off_is_refused(self):
        self.review("echo a >a; seq 9999 >>file")
        self.assert_fails(self.call("bash", "-c", "(trap '' XFSZ; ulimit -f 1; $AJ diff) | git apply"), "cannot hand a file(.*\n)*error: ")
        self.assertFalse(self.path("a").exists())


class FirstFormat(ReviewCase):
    def test_it_applies_whole_with_or_without_its_base(self):
        for sealed in (True, False):
            with self.subTest(sealed=sealed):
                self.host("git checkout -q $(git rev-list --max-parents=0 HEAD) -B main; git pack-refs --all")
                run = self.review("echo $AGENTJAIL_RUN; echo two >file; git branch -f side; git commit -qam two").stdout
                folder = self.path(f"{STORE}/{run}")
                self.write(folder / "record", (folder / "record").read_bytes().replace(b"review 2", b"review 1"))
                (folder / "start").unlink()
                base = (folder / "base").read_bytes()
                (folder / "base").unlink()
                if sealed:
                    # This line is as release 0.1.0 wrote it.
                    self.assertIn(b"b 100644 715adb46adb6c5f /home/dev/project/file\0", base)
                    self.succeeds("diff", "--list")
                    self.host("touch file; git status")
                self.succeeds("apply")
                self.assertEqual(self.host("git status --short; git log --format=%s main; git log --format=%s side"), "two\none\none")
