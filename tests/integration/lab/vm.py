# SPDX-License-Identifier: MIT
"""What the tests of --tier vm share. A boot takes seconds, so each test makes many checks."""

import time
from collections.abc import Callable
from pathlib import Path

from . import layout, processes
from .harness import Box, Case

KERNEL = layout.AGENTS / "kernel"  # Debian's, unpacked by scripts/install-deps


class VmCase(Case):
    seconds = 600

    def setUp(self) -> None:
        super().setUp()
        self.need_programs("qemu-system-x86_64")
        if not KERNEL.exists():
            self.skipTest("needs a kernel to boot; run `make deps check-vm-tier`")
        (self.modules,) = KERNEL.glob("lib/modules/*")
        self.kernel = KERNEL / f"boot/vmlinuz-{self.modules.name}"
        self.tier = self.tier_with(self.kernel, self.modules)

    @staticmethod
    def tier_with(kernel: Path, modules: Path) -> tuple[str, ...]:
        return "--tier", "vm", "--vm-accel", "tcg", "--vm-kernel", str(kernel), "--vm-modules", str(modules)

    @staticmethod
    def pids_of(program: str) -> list[int]:
        return [process.pid for process in processes.running() if program in Path(*process.command[:1]).name]

    def until(self, condition: Callable[[], object], what: str) -> None:
        """Under emulation any step may be slow, so only the test's own time limit applies."""
        while not condition():
            time.sleep(0.05)

    def change_qemu_options(self, change: str) -> None:
        """`change` is a line of shell that may set $word, for each of QEMU's arguments."""
        loop = f'for word; do shift; {change}; set -- "$@" "$word"; done'
        self.write_script("~/bin/qemu-system-x86_64", f'{loop}; exec /usr/bin/qemu-system-x86_64 "$@"')
        self.env["PATH"] = f"{self.path('~/bin')}:{self.env['PATH']}"

    def root_shell(self, *options: str | Path) -> tuple[Callable[[str], str], Box]:
        """A box whose container engine is a stand-in, which runs any command as the guest's root."""
        self.need_programs("socat", "/sbin/mkfs.ext4")
        self.write_script("bin/containerd", "exec socat UNIX-LISTEN:/run/containerd/containerd.sock STDIO")
        self.write_script("bin/dockerd", "umask 7; exec socat -t 99 UNIX-LISTEN:socket,fork EXEC:bash,stderr")
        self.write_script("bin/docker", "true")
        self.env["PATH"] = f"{self.path('bin')}:{self.env['PATH']}"
        box = self.start("{ echo cd $PWD; exec cat; } | socat -t 99 - UNIX:/run/docker.sock", *self.tier, "--docker", *options)
        return lambda line: box.ask(f"echo $({{ {line}; }} 2>&1 </dev/null)"), box

    def assert_nothing_left(self) -> None:
        self.until(lambda: not processes.running(), "every process to end")
