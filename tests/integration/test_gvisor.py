# SPDX-License-Identifier: MIT
"""What is particular to --tier gvisor. `make check-gvisor` runs the other tests on it."""

from lab import processes
from lab.harness import ALLOW, Case

TIER = ("--tier", "gvisor")


class Gvisor(Case):
    seconds = 180

    def setUp(self):
        super().setUp()
        self.need_programs("runsc")

    def test_another_kernel_under_the_same_policy(self):
        self.write("~/.ssh/key")
        self.assertEqual(self.out("dmesg | grep -c 'Starting gVisor'; id -un; pwd", *TIER), f"1\ndev\n{self.cwd}")
        self.assertEqual(self.event(event="start")["layers"]["tier"], "gvisor")
        self.assert_only(["echo two >file"], ["cat ~/.ssh/key", "rm .git/config", "mv .git moved"], *TIER)
        self.assertEqual(self.read("file"), "two\n")
        self.assert_reaches(["https://allowed.test"], ["https://denied.test"], *TIER, *ALLOW)
        self.until(lambda: not processes.running(), "every process to end")

    def test_statuses(self):
        for words, status in ((["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -TERM $$"], 143), (["absent"], 127), (["./file"], 126)):
            self.assertEqual(self.cli(*TIER, *words).returncode, status)

    def test_each_start_has_its_terminal(self):
        check = "test -t 0 -a -t 1 -a -t 2 && stty size </dev/tty"
        script = f"stty rows 11 cols 22; for i in $(seq 15); do {self.binary} --tier gvisor sh -c '{check}'; done"
        process = self.spawn("script", "-qec", script, "/dev/null")
        self.assertEqual(process.stdout.read().split(), ["11", "22"] * 15)

    def test_a_missing_or_broken_runsc_runs_nothing(self):
        self.env["PATH"] = f"{self.path('~/bin')}"
        self.assert_stops(TIER, "runsc is not on PATH", "apt install runsc")
        self.write_script("~/bin/runsc", "echo broken >&2; exit 1")
        self.assert_stops(TIER, "broken", "apt install runsc")

    def test_a_runsc_that_a_box_could_have_written_is_passed_over(self):
        system = self.env["PATH"]
        for folder in ("bin", "~/other-project/bin"):
            self.write_script(f"{folder}/runsc", "exit 1")
            self.env["PATH"] = str(self.path(folder))
            self.assert_stops(TIER, "a box could have written it")
            self.env["PATH"] += f":{system}"
            self.assertEqual(self.out("echo ran", *TIER), "ran")

    def test_runsc_finds_its_other_programs_beside_it(self):
        self.env["PATH"] = f"{self.path('~/bin')}:{self.env['PATH']}"
        self.write_script("~/bin/runsc", 'exec "${0%/*}/gvisor-bin/gvisor_sentry"')
        self.write_script("~/bin/gvisor-bin/gvisor_sentry", "echo the sentry ran >&2; exit 1")
        self.assert_stops(TIER, "the sentry ran")
        self.host("touch planted; ln -s $PWD/planted ~/bin/gvisor-bin/runsc-fd-parking")
        self.assert_stops(TIER, "runsc-fd-parking is not used")
