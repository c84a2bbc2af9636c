# SPDX-License-Identifier: MIT
"""A kill, a full disk or damage at any step of a snapshot or an undo loses nothing."""

import contextlib
import os
import shutil
import subprocess

from lab import layout, mounts, random_trees
from lab.harness import not_with
from lab.injection import INJECT, build_injector, call_names
from lab.undo_case import SNAPSHOT, UndoCase

SETUP = "rm -r .git/hooks/*; mkdir folder; echo a > folder/a; echo b > plain; ln -s file link"
CHANGE = """rm -r folder plain link; echo x > folder; mkdir plain; echo y > plain/y; echo box > file
    git add -A; git commit -qm box"""
WRITES = "write pwrite64 rename renameat renameat2 linkat unlink unlinkat mkdirat symlinkat mknodat fchmod ftruncate fsync syncfs".split()
# `make check-faults` strikes at every such call.
STRIDE = 1 if os.environ.get("AGENTJAIL_TEST_SCALE") else 11


@not_with("sanitizers", "--tier gvisor")
class AtEveryStep(UndoCase):
    seconds = 600

    @classmethod
    def setUpClass(cls):
        build_injector()
        cls.names = call_names()

    def strike(self, check, *argv):
        """Runs `argv` from the present state again and again, each time with another call struck."""
        report = self.write("~/report")
        self.host("mkdir -p ~/.local ~/saved; cp -a ~/project ~/.local ~/saved")
        self.call(INJECT, report, "list", *argv)
        calls = [line.split()[:3] for line in report.read_text().splitlines()]
        writes = [call for call in calls if call[0] == "0" and self.names[call[1]] in WRITES]
        self.assertGreater(len(writes), 30)
        for index, call in list(enumerate(writes))[::STRIDE]:
            for how in ("kill", "fail") if STRIDE == 1 else (("kill", "fail")[index % 2],):
                with self.subTest(f"{how} at {self.names[call[1]]} number {call[2]}"):
                    self.host("find ~/project ~/.local -mindepth 1 -delete; cp -a ~/saved/. ~")
                    check(self.call(INJECT, report, how, *call, *argv))

    def test_of_an_undo(self):
        self.host(SETUP)
        before = self.tree()
        self.change(CHANGE)
        self.write("file", "later")
        later = self.tree()

        def check(done):
            if done.returncode:
                self.undo("--force")
            self.assert_tree(before)
            self.undo()
            self.assert_tree(later)

        self.strike(check, layout.binary(), "undo", "--force")

    def test_of_a_run(self):
        self.host(SETUP)
        before = self.tree()

        def check(_):
            self.jail("true")  # It tidies up the stubs.
            if self.tree() == before:
                self.change(CHANGE)
            self.undo("--force")
            self.assertEqual([name for name in random_trees.differences(self.tree(), before) if "/objects/" not in name], [])
            self.host("git fsck")

        self.strike(check, *self.argv(*SNAPSHOT, "--", "sh", "-c", CHANGE))


class Trouble(UndoCase):
    def small_disk(self, name):
        folder = self.path(name)
        self.write(folder / "covered")
        mounts.tmpfs(folder, 0o777, "2m")
        self.addCleanup(mounts.unmount, folder)
        return folder

    def fill(self, folder):
        with contextlib.suppress(OSError):
            (folder / "ballast").write_bytes(bytes(4 << 20))

    def test_no_room_for_the_snapshot(self):
        disk = self.small_disk("~/.local/state")
        self.write("large", os.urandom(3 << 20))
        self.assert_stops(SNAPSHOT, "cannot make a snapshot", "No space", "--snapshot no")
        self.assertRegex(self.jail("echo ran >&2", "--profile", "claude").stderr, "cannot make a snapshot(.|\n)*\nran")
        self.assertGreater(shutil.disk_usage(disk).free, 1 << 20)
        self.path("large").unlink()
        before = self.tree()
        self.change("head -c 3M /dev/urandom > large; echo box > file")
        after = self.tree()
        self.assert_fails(self.subcommand("undo"), "nothing was changed.*No space", 125)
        self.assert_tree(after)
        self.path("large").unlink()
        self.undo()
        self.assert_tree(before)

    def test_no_room_for_the_undo(self):
        self.cwd = self.small_disk("~/small")
        self.host("mkdir work; head -c 1M /dev/urandom > work/large; echo a > work/a")
        self.cwd /= "work"
        before = self.tree()
        self.change("rm large; echo box > a")
        after = self.tree()
        self.fill(self.cwd.parent)
        self.assert_fails(self.subcommand("undo"), "No space", 125)
        self.assert_tree(after)
        (self.cwd.parent / "ballast").unlink()
        self.undo()
        self.assert_tree(before)

    def test_damage_is_reported_and_nothing_is_applied(self):
        self.write("notes", "precious")
        before = self.tree()
        self.change("rm notes file")
        after = self.tree()
        copy = next(path for path in (self.store() / "contents").iterdir() if path.read_bytes() == b"precious")
        for path in (copy, *self.store().glob("*.before"), *self.store().glob("*.after")):
            whole = path.read_bytes()
            for damaged in (b"", whole[:-1], whole + b"x", whole[:5] + b"#" + whole[6:]):
                path.write_bytes(damaged)
                self.assert_fails(self.subcommand("undo"), "damaged", 125)
                self.assert_tree(after)
            path.write_bytes(whole)
        self.undo()
        self.assert_tree(before)

    def test_after_a_killed_run_only_force_overwrites(self):
        self.write("notes", "mine")
        box = self.shell(*SNAPSHOT)
        box.ask("rm notes; echo box > file; echo")
        box.kill()
        self.assert_fails(self.subcommand("undo"), "not recorded(.|\n)* file\n", 125)
        self.undo("--", "notes")
        self.undo("--force")
        self.assertEqual(self.host("cat file notes"), "one\nmine")

    def test_runs_at_once(self):
        # Each change is one system call, since another run's last list may be made at any moment.
        boxes = [self.spawn(*self.argv(*SNAPSHOT, "--", "sh", "-c", f": > new{i}"), stdin=subprocess.DEVNULL) for i in range(6)]
        self.assertEqual([(box.communicate()[1], box.returncode) for box in boxes], [("", 0)] * 6)
        for run in self.runs():
            self.undo(run)
        self.assertEqual(self.host("ls"), "file")
