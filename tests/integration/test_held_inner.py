# SPDX-License-Identifier: MIT
"""A read-only file in a held folder, while the host and other boxes change things around it."""

from lab.harness import Case

SETTINGS = "tools/settings"
HOLD = ("--hold", "tools/")
PROTECT = (*HOLD, "--protect", SETTINGS)
WRITE = f"(echo box > {SETTINGS}) 2>&1 | grep -o Read-only"


class Inner(Case):
    def setUp(self):
        super().setUp()
        self.write(SETTINGS, "one\n")
        self.host("git add -A; git commit -qm one")

    def sees(self, box, contents):
        self.until(lambda: box.ask(f"cat {SETTINGS} 2>&1") == contents, f"the box to see {contents}")
        self.assertEqual(box.ask(WRITE), "Read-only")

    def test_a_commit_keeps_what_the_host_checked_out(self):
        self.host(f"echo second > {SETTINGS}; git commit -qam two; git switch -qc old HEAD^")
        box = self.shell(*PROTECT)
        self.host("git merge -q main")
        self.sees(box, "second")
        self.assertEqual(box.ask(f"echo x >> file; git commit -qam work; git show HEAD:{SETTINGS}"), "second")

    def test_each_way_to_save_arrives(self):
        box = self.shell(*PROTECT)
        self.host(f"echo two > new; mv new {SETTINGS}")
        self.sees(box, "two")
        self.host(f"mv {SETTINGS} backup; echo three > {SETTINGS}")
        self.sees(box, "three")
        self.host("rm backup")
        self.sees(box, "three")

    def test_another_box_removes_the_mount_point(self):
        box = self.shell(*PROTECT)
        self.out(f"rm {SETTINGS}", *HOLD)
        self.sees(box, "one")
        self.assertEqual(self.read(SETTINGS), "one\n")
