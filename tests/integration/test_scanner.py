# SPDX-License-Identifier: MIT
"""One confined process reads git's files for a run, and its failure never passes in silence."""

import os
import signal
from pathlib import Path

from lab import processes
from lab.harness import Case, mostly_waits


def scanner():
    (found,) = (process for process in processes.running() if process.command[:1] == ["agentjail-scanner"])
    return found


class Scanner(Case):
    def running_box(self):
        box = self.start("echo x > .envrc; echo ready; cat")
        self.assertEqual(box.read(), "ready")
        return box

    def test_it_is_confined(self):
        box = self.running_box()
        status = scanner().status
        self.assertEqual((status["Seccomp"], status["NoNewPrivs"], int(status["CapPrm"], 16)), ("2", "1", 0))
        self.assertRegex(box.finish().stderr, r"\.envrc +created while the box ran")
        self.assertEqual([process.command for process in processes.running() if "scanner" in "".join(process.command)], [])

    def test_its_death_is_a_finding(self):
        box = self.running_box()
        os.kill(scanner().pid, signal.SIGKILL)
        self.assertIn("was not fully checked, because the audit stopped: the scanner ended", box.finish().stderr)
        self.event(event="guard", action="changed", path=str(self.cwd))

    @mostly_waits
    def test_its_stall_is_a_finding(self):
        box = self.running_box()
        os.kill(scanner().pid, signal.SIGSTOP)
        self.assertIn("was not fully checked, because the audit stopped: it took too long", box.finish().stderr)

    def test_a_failed_survey_stops_the_start(self):
        prefix = Path(self.binary).resolve().parent.parent
        self.host(
            f"mkdir -p ~/copy/bin ~/copy/libexec ~/copy/share; cp {prefix}/bin/agentjail ~/copy/bin;"
            f"cp -r {prefix}/libexec/agentjail ~/copy/libexec; cp -r {prefix}/share/agentjail ~/copy/share"
        )
        self.binary = self.host("echo ~/copy/bin/agentjail")
        self.assertEqual(self.out("echo ran"), "ran")
        self.host("cp /bin/false ~/copy/libexec/agentjail/agentjail-scanner")
        self.assert_stops([], "which of git's files to protect: the scanner ended unexpectedly")
        self.host("rm ~/copy/libexec/agentjail/agentjail-scanner")
        self.assert_stops([], "cannot start agentjail-scanner", "make install")

    def test_it_learns_the_home_of_a_named_user(self):
        self.host("mkdir hooks; git config core.hooksPath '~dev/project/hooks'; git config include.path '~no-such-user/x'")
        self.assertRegex(self.jail("touch hooks/pre-commit").stderr, "(?s)is held.*hooks/pre-commit")
        self.assertFalse(self.path("hooks/pre-commit").exists())

    def test_a_repository_that_an_earlier_box_left_too_large_names_its_fix(self):
        self.host("truncate -s 5M .git/big; git config include.path big")
        self.assert_stops([], "it is too large", "shorten it")
