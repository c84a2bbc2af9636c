# SPDX-License-Identifier: MIT
"""The installed completion scripts, in the real shells."""

import os
import pty
import shlex
from pathlib import Path

from lab.harness import Case

# What is typed before Tab, and the line that it becomes.
LINES = {
    "--fail-on-d": "--fail-on-deny",
    "--quiet --bpf req": "--quiet --bpf require",
    "--bpf=req": "--bpf=require",
    "--seccomp str": "--seccomp strict",
    "--seccomp ./uniq": "--seccomp ./unique.conf",
    "--profile cla": "--profile claude",
    "--allow a.test:22 --policy uniq": "--allow a.test:22 --policy unique.conf",
    "--policy=uniq": "--policy=unique.conf",
    "--workspace un": "--workspace under",
    "--env A=b --allow a.test:22 -- sha512s": "--env A=b --allow a.test:22 -- sha512sum",
    "--offline cat uniq": "--offline cat unique.conf",
    "--allow @np": "--allow @npm",
    "explai": "explain",
    "explain --offl": "explain --offline",
    "deny @np": "deny @npm",
    "log --foll": "log --follow",
}


class Completion(Case):
    def setUp(self):
        super().setUp()
        self.write("unique.conf")
        self.write("under/file")
        self.share = Path(self.binary).parents[1] / "share"
        self.env["PATH"] += f":{Path(self.binary).parent}"

    def assert_completes(self, shell, setup):
        """Types each line and Tab. Then Ctrl-A goes back to its start, to have it echoed."""
        self.need_programs(shell[0])
        self.write("lines")
        near, far = pty.openpty()
        self.addCleanup(os.close, near)
        self.spawn("setsid", "-wc", *shell, stdin=far, stdout=far, stderr=far)
        os.close(far)

        def enter(keys):
            os.write(near, keys.encode())
            output = b""
            while b"<done>" not in output:
                output += os.read(near, 4096)

        enter(f"{setup}; PS1='<do''ne>'\n")
        for typed in LINES:
            enter(f"agentjail {typed}\t\x01echo >>lines \n")
        self.until(lambda: self.read("lines").count("\n") == len(LINES), "the lines")
        self.assertEqual([line.rstrip("/") for line in self.read("lines").splitlines()], [f"agentjail {line}" for line in LINES.values()])

    def test_bash(self):
        script = self.share / "bash-completion/completions/agentjail"
        self.assert_completes(["bash", "--norc"], f". /usr/share/bash-completion/bash_completion; . {script}")

    def test_zsh(self):
        folders = f"{self.share}/zsh/site-functions"
        self.assert_completes(["zsh", "-f"], f"bindkey -e; fpath+=({folders}); autoload compinit; compinit -uD")

    def test_fish(self):
        self.need_programs("fish")
        script = f"source {self.share}/fish/vendor_completions.d/agentjail.fish"
        for typed, wanted in LINES.items():
            with self.subTest(typed):
                offered = self.call("fish", "-c", f"{script}; complete -C {shlex.quote(f'agentjail {typed}')}").stdout
                self.assertEqual(offered.split()[0].rstrip("/"), wanted.split()[-1])
