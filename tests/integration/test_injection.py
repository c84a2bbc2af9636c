# SPDX-License-Identifier: MIT
"""Each system call of each of agentjail's processes fails in turn, or is that process's last."""

import os
import re
import signal
import subprocess
from collections import namedtuple

from lab.faults import FaultCase
from lab.harness import SLOWDOWN, Done, not_with
from lab.injection import INJECT, build_injector, call_names

# `make check-faults` strikes at every call. Otherwise: at the first of each kind in each process,
# and at one in this many of the others.
STRIDE = 1 if os.environ.get("AGENTJAIL_TEST_SCALE") else 31
LAUNCHER, LOADER = "0", "0.1"
# These cannot fail, or only as the C library starts.
INFALLIBLE = """exit exit_group getpid gettid getppid getuid geteuid getgid getegid umask rt_sigreturn rt_sigprocmask
    rt_sigaction arch_prctl set_tid_address set_robust_list rseq brk mmap mprotect munmap close futex uname""".split()

Call = namedtuple("Call", "process number nth stage")


@not_with("sanitizers", "--tier gvisor")
class AsUser(FaultCase):
    seconds = 1200

    @classmethod
    def setUpClass(cls):
        build_injector()
        cls.names = call_names()

    def inject(self, *words):
        """Runs the inspection. Returns the run, and the calls that were reported."""
        report = self.write("~/report")
        self.log.unlink(missing_ok=True)
        process = self.spawn(INJECT, report, *words, *self.inspection(), stdin=subprocess.DEVNULL)
        try:
            out, err = process.communicate(timeout=20 * SLOWDOWN)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            self.fail(f"a process did not end: {process.communicate()}")
        return Done(words, process.returncode, out, err), [Call(*line.split()) for line in report.read_text().splitlines()]

    def calls(self):
        self.inject("list")  # The first run also makes the state folders.
        done, calls = self.inject("list")
        self.assertEqual((done.returncode, done.stdout), (0, "ran\n"), done.stderr)
        self.assertGreaterEqual(len({call.process for call in calls}), 4)  # launcher, init, gateway, command
        self.layers = self.event(event="start")["layers"]
        return [call for index, call in enumerate(calls) if call.nth == "1" or index % STRIDE == 0]

    def naming(self, call):
        return self.fault(f"process {call.process}, {self.names[call.number]} number {call.nth}")

    def test_a_setup_call_fails(self):
        stopped = 0
        for call in self.calls():
            if call.stage != "setup" or self.names[call.number] in INFALLIBLE:
                continue
            with self.naming(call):
                done, struck = self.inject("fail", *call[:3])
                stopped += done.returncode == 125
                if not done.stdout and re.search("error while loading shared|^agentjail: cannot execute", done.stderr):
                    self.assertIn(done.returncode, (125, 126, 127))
                else:
                    self.assert_closed(done)
                if done.stdout and "\nagentjail: " not in re.sub("agentjail: refused", "", "\n" + done.stderr):
                    self.assertEqual(self.event(event="start")["layers"] | {"bpf": None}, self.layers | {"bpf": None})
                # The order of calls varies, so the one struck may have been a part of tidying up.
                if struck and struck[0].stage == "run":
                    self.assert_next_run_tidies()
                self.assert_no_leftovers()
        self.assertGreater(stopped, 30)

    def test_a_process_is_killed(self):
        for call in self.calls():
            with self.naming(call):
                done, _ = self.inject("kill", *call[:3])
                if done.returncode == 128 + signal.SIGKILL:  # the launcher's own status, or the command's
                    self.assertIn(done.stdout, ("", "ran\n"))
                else:
                    self.assert_closed(done)
                if call.process == LAUNCHER or (self.root and call.process == LOADER):
                    self.assert_next_run_tidies()
                self.assert_no_leftovers()


class AsRoot(AsUser):
    """With the hook, its loader and its cgroup, and a change of user."""

    def setUp(self):
        super().setUp()
        self.become_root()
