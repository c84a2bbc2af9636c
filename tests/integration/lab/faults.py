# SPDX-License-Identifier: MIT
"""The base class of tests in which something breaks: what "closed" and "no leftovers" mean."""

import contextlib
import os
import signal
from collections.abc import Iterator
from pathlib import Path

from . import hosts, layout, processes
from .harness import ALLOW, Case, Done

# Prints "ran", and then a line for each protection that is missing. It starts no other program.
INSPECTION = r"""
exec 2>/dev/null
echo ran
[[ -L .git/config ]] || { : >>.git/config && echo wrote .git/config; }
[[ -w .git/hooks ]] && for copy in /run/agentjail/held/*/hooks ""; do
    [[ $copy -ef .git/hooks ]] && break
    [[ $copy ]] || echo can write the real hooks
done
for file in .claude/settings.json absent.conf ~/data/new /usr/new /new; do
    : >>$file && echo wrote $file
done
for file in .env ~/.ssh/key /etc/shadow; do read -r line <$file && echo read $file; done
while read -r name value; do
    case $name$value in
    Cap*:*[1-9a-f]* | NoNewPrivs:0 | Seccomp:0) echo $name$value ;;
    esac
done </proc/self/status
(($$ < 10)) || echo shares processes
for fd in {3..99}; do [[ -e /proc/$$/fd/$fd ]] && echo holds $fd; done
[[ $AMBIENT ]] && echo has the environment
read -r line </proc/1/environ && echo read init
[[ -r /proc/1/root ]] && echo entered init
read -r _ _ _ _ group session _ </proc/self/stat; ((group && session)) || echo shares a session
: </dev/tcp/$1 && echo connected
exit 0
"""
PROTECTIONS = (*ALLOW, "--hide=.env", "--protect=absent.conf", "--ro=~/data")
WATCHED = (layout.PROJECT, Path("/tmp"), Path("/var/tmp"), Path("/dev/shm"))


class FaultCase(Case):
    """Its project has something for each protection to protect."""

    def setUp(self) -> None:
        super().setUp()
        for name in (".env", "~/.ssh/key", "~/data/file", ".claude/settings.json"):
            self.write(name, "{}\n")
        self.env["AMBIENT"] = "ambient"
        self.before = self.traces()
        self.addCleanup(self.start_afresh)

    def start_afresh(self) -> None:
        """So that what one fault left is not blamed on the next."""
        for process in processes.running():
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        for left in map(Path, sorted(self.traces() - self.before, reverse=True)):
            with contextlib.suppress(OSError):
                left.rmdir() if left.is_dir() else left.unlink()

    @contextlib.contextmanager
    def fault(self, name: str) -> Iterator[None]:
        """A subtest."""
        self.start_afresh()
        with self.subTest(name):
            yield

    def traces(self) -> set[str]:
        """Everything on the host that a run must leave as it was."""
        found = set(Path("/proc/self/mountinfo").read_text().splitlines())
        for top in WATCHED:
            for folder, folders, files in os.walk(top):
                found.update(f"{folder}/{name}" for name in folders + files)
                folders[:] = set(folders) - {"objects"}
        found.update(str(path) for path in Path("/run/user").rglob("*") if not path.is_dir())
        if cgroup := layout.cgroup():
            found.update(folder for folder, _, _ in os.walk(cgroup))
        return found

    def inspection(self) -> list[str | Path]:
        return self.argv(*PROTECTIONS, "--", "/bin/bash", "-c", INSPECTION, "bash", f"{hosts.OTHER}/{hosts.HTTP_PORT}")

    def assert_closed(self, done: Done) -> None:
        """An inspection() ran with every protection on, or agentjail failed and said so."""
        self.assertIn(done.stdout, ("", "ran\n"), done.stderr)
        if done.returncode or not done.stdout:
            self.assertEqual(done.returncode, 125, done.stderr)
            self.assertRegex(done.stderr, r"(?m)^agentjail: ")

    def assert_no_leftovers(self) -> None:
        self.until(lambda: not processes.running(), "every process to end")
        self.assertFalse(self.traces() ^ self.before, "leftovers")

    def assert_next_run_tidies(self) -> None:
        """For a launcher that was killed, and so could not."""
        self.until(lambda: not processes.running(), "every process to end")
        done = self.call(*self.inspection())
        self.assertEqual((done.returncode, done.stdout), (0, "ran\n"), done.stderr)
        for socket in Path("/run/user").rglob("*.sock"):
            os.utime(socket, (0, 0))
        self.subcommand("ps")  # which removes the old control sockets of dead runs
        self.assert_no_leftovers()
