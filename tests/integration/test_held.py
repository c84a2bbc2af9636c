# SPDX-License-Identifier: MIT
"""Held paths: writable in a box, and unchanged on the host until `apply --held`."""

import json
import os
import random
import subprocess

from lab import layout, mounts
from lab.harness import Case, not_with
from lab.terminal import PROMPT, OnPty
from test_injection import INJECT, Call, call_names

HOLD = ("--hold", "tools/")


class Held(Case):
    def setUp(self):
        super().setUp()
        self.write("tools/a", "one\n")
        self.write("tools/sub/b", "two\n")

    def held(self, *words):
        done = self.subcommand("diff", "--held", "--json", *words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return {item["path"]: f"{item['change']} {item['fate']}" for item in json.loads(done.stdout)}

    def settle(self, verb, *words):
        done = self.subcommand(verb, "--held", *words)
        self.assertEqual(done.returncode, 0, done.stderr)


class Reviews(Held):
    LOOK = "cat tools/a; git config my.note; ls .git/hooks | grep note; true"

    def review(self, word):
        done = self.jail(f"echo {word} > tools/a; git config my.note {word}; echo x > .git/hooks/note-{word}; "
                         "echo $AGENTJAIL_RUN | tee file", "--review", *HOLD)
        self.assertIn(f"diff --held {done.stdout}", done.stderr)
        return done.stdout

    def test_each_has_its_own_and_none_is_lost(self):
        first = self.review("first")
        self.assertEqual(self.out(self.LOOK, "--review", *HOLD), "one")
        self.assertEqual(self.out(self.LOOK, *HOLD), "one")
        second = self.review("second")
        self.assertEqual(self.out(self.LOOK, "--from", first, *HOLD), "first\nfirst\nnote-first")
        self.assert_fails(self.subcommand("apply", "--held"), first)
        self.assertIn(f"--held {first}", self.subcommand("apply", first).stderr)
        self.settle("apply", first)
        self.assertEqual(self.host(self.LOOK), "first\nfirst\nnote-first")
        self.assertEqual(self.held()["tools/a"], "modified conflict")
        self.settle("discard", second)
        self.assertEqual(self.held(), {})
        self.assertEqual(self.host("find ~/.local/state/agentjail/workspaces -path '*/held-by-review/*'"), "")

    def test_one_says_that_it_lacks_the_workspaces(self):
        self.jail("echo plain > tools/a", *HOLD)
        done = self.jail("cat tools/a", "--review", *HOLD)
        self.assertEqual(done.stdout, "one")
        self.assertIn("a review does not see", done.stderr)
        self.settle("apply")
        done = self.jail("cat tools/a", "--review", *HOLD)
        self.assertEqual(done.stdout, "plain")
        self.assertNotIn("a review does not see", done.stderr)

    def test_apply_takes_no_reviews_in_place_of_what_was_shown(self):
        run = self.review("unread")
        self.jail("echo x > tools/new", *HOLD)
        self.assertEqual(list(self.held()), ["tools/new"])
        self.jail("rm tools/new", *HOLD)
        self.assertIn(run, self.subcommand("apply", "--held").stderr)
        self.assertEqual(self.read("tools/a"), "one\n")
        self.assertIn("tools/a", self.held())
        self.settle("apply")
        self.assertEqual(self.read("tools/a"), "unread\n")


class Folders(Held):
    def test_changes_wait_for_apply(self):
        done = self.jail("echo 1 > tools/a; rm -r tools/sub; mkdir tools/n; ln -s ../a tools/n/link", *HOLD)
        self.assertRegex(done.stderr, r"3 changes are held.*\n +tools/a +modified")
        self.event(event="guard", action="held", reason="modified")
        self.assertEqual(self.host("cat tools/a tools/sub/b; ls -A tools"), "one\ntwo\na\nsub")
        self.assert_fails(self.subcommand("apply"), "no pending review")
        self.assertIn("-one\n+1\n", self.subcommand("diff", "--held").stdout)
        self.settle("apply")
        self.assertEqual(self.host("cat tools/n/link; ls -A tools"), "1\na\nn")
        self.assertEqual(self.held(), {})

    def test_the_next_box_sees_them_and_is_quiet(self):
        self.jail("echo 1 > tools/a", *HOLD)
        done = self.jail("cat tools/a", *HOLD)
        self.assertEqual((done.stdout, done.stderr), ("1", ""))
        self.assertIn("and 1 from earlier runs", self.jail("touch tools/c", *HOLD).stderr)
        self.settle("discard")
        self.assertEqual(self.out("cat tools/a; ls tools", *HOLD), "one\na\nsub")

    def test_what_the_box_left_alone_follows_the_host(self):
        self.jail("echo 1 > tools/a", *HOLD)
        self.host("rm -r tools/sub; echo file > tools/sub; mkdir tools/d; echo new > tools/d/c")
        self.assertEqual(self.out("cat tools/a tools/sub tools/d/c", *HOLD), "1\nfile\nnew")
        self.assertEqual(self.held(), {"tools/a": "modified applies"})

    def test_a_change_ends_when_the_host_equals_it(self):
        self.jail("echo 1 > tools/a", *HOLD)
        self.write("tools/a", "1\n")
        self.assertEqual(self.held(), {})
        self.write("tools/a", "later\n")
        self.assertEqual(self.out("cat tools/a", *HOLD), "later")

    def test_a_conflict_keeps_both(self):
        self.jail("echo box > tools/a; echo c > tools/c", *HOLD)
        self.write("tools/a", "host\n")
        self.assert_fails(self.subcommand("apply", "--held"), r"still held.*\n +tools/a", 125)
        self.assertEqual(self.host("cat tools/a tools/c"), "host\nc")
        self.assertEqual(self.held(), {"tools/a": "modified conflict"})
        self.settle("apply", "--force")
        self.assertEqual(self.read("tools/a"), "box\n")

    def test_a_deleted_folder_keeps_what_the_host_added(self):
        self.jail("rm -r tools/sub", *HOLD)
        self.write("tools/sub/new", "new\n")
        self.settle("apply")
        self.assertEqual(self.host("ls tools/sub"), "new")

    def test_a_file_and_a_folder_change_places(self):
        self.jail("rm -r tools/a tools/sub; mkdir tools/a; echo x > tools/a/x; echo y > tools/sub", *HOLD)
        self.write("tools/sub/new", "new\n")
        self.assert_fails(self.subcommand("apply", "--held"), "tools/sub")
        self.assertEqual(self.host("cat tools/a/x tools/sub/*"), "x\ntwo\nnew")
        self.settle("apply", "--force")
        self.assertEqual(self.read("tools/sub"), "y\n")

    def test_paths_choose_changes(self):
        self.jail("echo 1 > tools/a; echo 2 > tools/sub/b; mkdir tools/n; touch tools/n/{x,y}", *HOLD)
        self.assert_fails(self.subcommand("apply", "--held", "tools/typo"), "no change is held")
        self.settle("apply", "tools/n/x")
        self.settle("discard", "tools/sub", "tools/n/y")
        self.assertEqual(self.held(), {"tools/a": "modified applies"})
        self.assertEqual(self.out("cat tools/sub/b; ls tools/n", *HOLD), "two\nx")

    def test_a_missing_folder(self):
        self.jail("echo x > new/deep/x", "--hold", "new/deep/")
        self.assertFalse(self.path("new").exists())
        self.settle("apply")
        self.assertEqual(self.read("new/deep/x"), "x\n")

    def test_a_single_file(self):
        self.assert_only(["echo 1 > tools/a", "echo 2 > notes"], ["rm tools/a"], "--hold", "tools/a", "--hold", "notes")
        self.assertEqual(self.held(), {"tools/a": "modified applies", "notes": "added applies"})
        self.settle("apply")
        self.assertEqual(self.host("cat tools/a notes"), "1\n2")

    def test_a_folder_that_is_a_mount_of_its_own(self):
        self.write("~/data/x", "host\n")
        self.jail("echo box > ~/data/x", "--rw", "~/data", "--hold", "~/data")
        self.assertEqual(self.read("~/data/x"), "host\n")
        self.settle("apply")
        self.assertEqual(self.read("~/data/x"), "box\n")

    def test_git_adds_new_files_and_cleans_around_the_folder(self):
        self.assertEqual(self.out("git clean -fdq && echo x > tools/x && git add -A && git status -s", *HOLD), "A  tools/x")

    def test_a_review_leaves_them_held(self):
        self.jail("echo 1 > tools/a; echo 2 > file", "--review", *HOLD)
        self.assertEqual(self.subcommand("apply").returncode, 0)
        self.assertEqual(self.host("cat tools/a file"), "one\n2")
        self.assertEqual(self.held(), {"tools/a": "modified applies"})

    def test_roots_own_workspace(self):
        self.become_root()
        self.host("chown -R 0:0 .")
        self.log = None
        self.jail("echo 1 > tools/a; touch tools/sub/c", *HOLD)
        self.settle("apply")
        self.assertEqual(self.host("cat tools/a; stat -c %u tools/sub/c"), "1\n0")


class Lines(Held):
    def test_the_later_line_wins(self):
        self.assert_only(["touch tools/c"], ["touch tools/a"], *HOLD, "--protect", "tools/a")
        self.assert_only(["echo 1 > tools/a"], [], "--protect", "tools/a", *HOLD)
        self.assert_only(["touch tools/sub/d"], ["touch tools/a"], "--protect", "tools", "--hold", "tools/sub")
        self.assert_only(["touch file"], ["touch tools/e"], *HOLD, "--protect", "tools")
        self.jail("touch tools/direct", *HOLD, "--unprotect", "tools")
        self.assertEqual(self.host("cat tools/a; ls tools tools/sub").split(), "one tools: a direct sub tools/sub: b".split())

    def test_a_hole_is_the_hosts_folder(self):
        done = self.jail("echo c > tools/sub/c", *HOLD, "--unprotect", "tools/sub")
        self.assertEqual((self.read("tools/sub/c"), done.stderr), ("c\n", ""))
        self.assertEqual(self.out("cat tools/sub/c", *HOLD), "c")

    def test_a_hidden_file_is_not_copied(self):
        self.jail("true", *HOLD)
        self.assert_only(["cat tools/a"], ["cat tools/sub/b"], *HOLD, "--hide", "tools/sub/b")
        self.assertEqual(self.host("grep -rlx two ~/.local/state/agentjail || true"), "")

    def test_the_machines_line_stays(self):
        self.write_system_file("agentjail/agentjail.conf", "hold = tools/\n")
        self.assert_only(["echo 1 > tools/sub/b"], ["touch tools/a"], "--protect", "tools/a", "--unprotect", "tools/sub")
        self.assertEqual(self.read("tools/sub/b"), "two\n")

    def test_the_workspace_cannot_be_held(self):
        self.assert_stops(["--hold", "."], "--review")


class WhileRunning(Held):
    def test_apply_and_discard(self):
        box = self.shell(*HOLD)
        box.ask("echo 1 > tools/a")
        self.settle("apply")
        box.ask("echo 2 > tools/a; rm -r tools/sub; touch tools/c")
        self.assertEqual(self.read("tools/a"), "1\n")
        self.settle("discard")
        self.assertEqual(box.ask("cat tools/a tools/sub/b; ls tools"), "1 two a sub")
        self.assertEqual(box.finish().stderr, "")

    def test_the_hosts_checkout_arrives(self):
        self.host("git add .; git commit -qm 1; echo 2 > tools/sub/b; git commit -qam 2")
        box = self.shell(*HOLD)
        self.host("git checkout -q HEAD^")
        self.until(lambda: box.ask("cat tools/sub/b") == "two", "the host's version")
        self.assertEqual(box.ask("git status -s"), "")

    def test_a_folder_that_the_host_replaces_is_held_again(self):
        box = self.shell(*HOLD, "--protect", "tools/a")
        self.host("cp -a tools new")
        # With no process to start in between, or a stub could take the name.
        self.path("tools").rename(self.path("old"))
        self.path("new").rename(self.path("tools"))
        self.host("rm -r old")
        self.until(lambda: "keep" in box.ask("ls -A tools"), "the copy")
        self.until(lambda: box.ask("test -w tools/a || echo closed") == "closed", "the protection")
        box.ask("echo 1 > tools/sub/b")
        self.assertEqual(self.read("tools/sub/b"), "two\n")
        self.assertIn("tools/sub/b", self.held())

    def test_a_change_after_the_diff_stops_the_apply(self):
        box = self.shell(*HOLD)
        box.ask("echo 1 > tools/a")
        self.held()
        box.ask("echo swapped > tools/a")
        self.assert_fails(self.subcommand("apply", "--held"), "last showed")
        self.held()
        self.settle("apply")
        self.assertEqual(self.read("tools/a"), "swapped\n")

    def test_also_if_the_box_has_ended_since(self):
        box = self.shell(*HOLD)
        box.ask("echo 1 > tools/a")
        self.held()
        box.ask("echo swapped > tools/a")
        box.finish()
        self.assert_fails(self.subcommand("apply", "--held"), "last showed")
        self.held()
        self.settle("apply")

    def test_two_boxes_share_the_copy(self):
        box = self.shell(*HOLD)
        self.jail("echo 1 > tools/a", *HOLD)
        self.assertEqual(box.ask("cat tools/a"), "1")


class Limits(Held):
    def test_a_folder_past_the_limit_is_read_only(self):
        os.truncate(self.path("tools/a"), 257 << 20)
        done = self.jail("cat tools/sub/b; touch tools/c", *HOLD)
        self.assertEqual(done.stdout, "two")
        self.assertRegex(done.stderr, "(?s)tools is read-only in this box.*256 MiB.*Read-only file system")

    def test_a_failed_write_loses_nothing(self):
        self.jail("echo 1 > tools/a; head -c 100000 /dev/urandom > tools/z", *HOLD)
        self.assert_fails(self.call("bash", "-c", f"ulimit -f 20; {self.binary} apply --held"), "nothing was applied")
        self.assertEqual(self.host("cat tools/a; ls -A tools"), "one\na\nsub")
        self.settle("apply")
        self.assertEqual(self.path("tools/z").stat().st_size, 100000)

    def test_closed_files_and_odd_names(self):
        done = self.jail("echo x > tools/$'e\\e[2J'; mkfifo tools/fifo; chmod 0 tools/sub", *HOLD)
        self.assertIn("diff --held", done.stderr)
        self.assertIn(r"tools/e\x1b[2J", self.subcommand("diff", "--held", "--list").stdout)
        self.settle("discard")
        self.assertEqual(self.out("cat tools/sub/b", *HOLD), "two")

    def test_a_damaged_store_can_be_discarded(self):
        self.jail("echo 1 > tools/a", *HOLD)
        self.host("for f in ~/.local/state/agentjail/workspaces/*/held/paths/*/record; do echo junk > $f; done")
        self.assert_fails(self.subcommand("apply", "--held"), "damaged")
        self.settle("discard", "--force")
        self.assertEqual(self.out("cat tools/a", *HOLD), "one")


class Offer(OnPty):
    SHOW, APPLY = "Show the held changes? [y/N] ", "Apply them? [y/N] "
    HOOK = ".git/hooks/pre-commit"

    def test_the_changes_are_shown_and_applied(self):
        self.begin(f"echo checked > {self.HOOK}; exit 3")
        self.expect(self.SHOW)
        self.type("y\n")
        self.assertIn("+checked", self.expect(self.APPLY))
        self.type("y\n")
        self.assertEqual(self.status(), 3)
        self.assertEqual(self.read(self.HOOK), "checked\n")

    def test_keys_typed_ahead_answer_nothing(self):
        self.begin(f"echo checked > {self.HOOK}")
        self.expect(self.SHOW)
        self.type("y\ny\n")
        self.expect(self.APPLY)
        self.type("\n")
        self.assertEqual(self.status(), 0)
        self.assertFalse(self.path(self.HOOK).exists())

    def test_only_what_was_shown_is_applied(self):
        self.begin(f"echo checked > {self.HOOK}")
        self.expect(self.SHOW)
        self.type("y\n")
        self.expect(self.APPLY)
        self.jail(f"echo swapped > {self.HOOK}")
        self.type("y\n")
        self.expect("a box changed it just now")
        self.assertFalse(self.path(self.HOOK).exists())

    def test_no_question_without_a_user(self):
        for line in "CI=1 $AJ -- bash s.sh", "$AJ -- bash s.sh | cat", "$AJ -- bash s.sh </dev/null":
            self.begin(f"echo $RANDOM$RANDOM >> {self.HOOK}", line)
            self.expect("1 change is held")
            self.assertNotIn(self.SHOW, self.expect(PROMPT))


class Crashes(Held):
    seconds = 120

    @not_with("sanitizers", "--tier gvisor")
    def test_a_kill_at_each_write_of_an_apply(self):
        subprocess.run(["cc", "-D_GNU_SOURCE", "-o", INJECT, layout.SOURCE / "tests/integration/inject.c"], check=True)
        names, report = call_names(), self.write("~/report")

        def apply(*words):
            self.host("rm -r tools; mkdir -p tools/sub; echo one > tools/a; echo two > tools/sub/b")
            self.jail("echo 1 > tools/a; rm -r tools/sub; mkdir tools/n; echo 3 > tools/n/c", *HOLD)
            self.call(INJECT, report, *words, self.binary, "apply", "--held")

        apply("list")
        calls = [Call(*line.split()) for line in report.read_text().splitlines()]
        writes = ("fsync", "mkdirat", "renameat", "renameat2", "unlinkat")
        calls = [call for call in calls if call.process == "0" and names[call.number] in writes]
        self.assertIn("fsync", [names[call.number] for call in calls])
        for call in calls:
            with self.subTest(f"{names[call.number]} {call.nth}"):
                apply("kill", *call[:3])
                self.assertIn(self.read("tools/a"), ("one\n", "1\n"))
                self.settle("apply")
                self.assertEqual(self.host("cat tools/a tools/n/c; ls -A tools"), "1\n3\na\nn")


class Random(Held):
    def test_edits_by_either_side_end_up_as_on_a_plain_folder(self):
        rng = random.Random(1)
        self.host("cp -a tools ~/plain")

        def edit():
            path = "/".join(rng.choice("abc") for _ in range(rng.randint(1, 3)))
            put = f"rm -rf {path}; mkdir -p $(dirname {path}) &&"
            return rng.choice([f"{put} echo {rng.random()} > {path}", f"{put} ln -s nowhere {path}", f"mkdir -p {path}",
                               f"rm -rf {path}", f"[ -f {path} ] && chmod +x {path}"])

        listing = "find . -name .agentjail-keep -prune -o -printf '%p %y %l\\n' -type f -printf '%p %m\\n' -exec cat {} ';' | sort"
        for _ in range(12):
            outside, inside = ("; ".join(edit() for _ in range(5)) for _ in range(2))
            self.host(f"set +e; cd tools; {outside}; cd ~/plain; {outside}; {inside}; true")
            expected = self.host(f"cd ~/plain; {listing}")
            self.assertEqual(self.out(f"cd tools; {inside}; {listing}", *HOLD), expected)
            self.settle("apply")
            self.assertEqual(self.host(f"cd tools; {listing}"), expected)


class StateFolder(Held):
    def test_stubs_alone_do_not_rewrite_the_base(self):
        def bases():
            return self.host("find ~/.local/state/agentjail -path '*/held/*' -name base -printf '%p %C@\\n'")

        def idle_run_keeps_them():
            before = bases()
            self.out("true", "--hold", "absent/")
            return before == bases()

        self.out("true", "--hold", "absent/")
        self.until(idle_run_keeps_them, "a run that writes no base")
        before = bases()
        self.host("mkdir absent; echo new > absent/file")
        self.assertEqual(self.out("cat absent/file", "--hold", "absent/"), "new")
        self.assertNotEqual(bases(), before)

    def test_on_overlayfs(self):
        self.need_root()
        for name in "lower", "upper", "work", "state":
            self.host(f"mkdir ~/{name}")
        layers = ",".join(f"{name}dir={self.path('~/' + name)}" for name in ("lower", "upper", "work"))
        subprocess.run(["mount", "-t", "overlay", "-o", layers, "lab", self.path("~/state")], check=True)
        self.addCleanup(mounts.unmount, self.path("~/state"))
        self.env["XDG_STATE_HOME"] = str(self.path("~/state"))
        self.jail("echo 1 > tools/a", *HOLD)
        self.assertEqual(self.out("cat tools/a", *HOLD), "1")
        self.settle("apply")
        self.assertEqual(self.read("tools/a"), "1\n")
