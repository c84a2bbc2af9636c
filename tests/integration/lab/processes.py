# SPDX-License-Identifier: MIT
"""The lab's processes. It has a pid namespace of its own, so no others appear."""

import contextlib
import os
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Process:
    pid: int
    command: list[str]
    status: dict[str, str]

    @property
    def folder(self) -> Path:
        return Path(f"/proc/{self.pid}")

    @property
    def depth(self) -> int:
        """How many pid namespaces it is below the lab's."""
        return len(self.status["NSpid"].split()) - 1

    @property
    def resident_bytes(self) -> int:
        return int(self.status["VmRSS"].split()[0]) * 1024

    def namespace(self, kind: str) -> str:
        return os.readlink(self.folder / "ns" / kind)


def parse_status(text: str) -> dict[str, str]:
    return {key: value.strip() for key, _, value in (line.partition(":") for line in text.splitlines())}


def running() -> list[Process]:
    """Every live process but the lab's own two."""
    found = []
    for pid in sorted(int(name) for name in os.listdir("/proc") if name.isdigit()):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            status = parse_status(Path(f"/proc/{pid}/status").read_text(errors="replace"))
            command = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").split("\0")[:-1]
            if pid not in (1, os.getpid()) and status["State"][0] not in "ZX":
                found.append(Process(pid, command, status))
    return found


def family(pid: int) -> set[int]:
    """A process and its descendants."""
    parents = {process.pid: int(process.status["PPid"]) for process in running()}
    found = {pid}
    while children := {child for child, parent in parents.items() if parent in found} - found:
        found |= children
    return found


def end_strays() -> None:
    """What an earlier test left running gets a moment to tidy up, and is then killed."""
    deadline = time.monotonic() + 0.5
    while strays := running():
        for process in strays if time.monotonic() > deadline else []:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        time.sleep(0.01)


def gateways() -> list[Process]:
    return [process for process in running() if "gateway" in "".join(process.command[:1])]


def gateway() -> Process:
    """The gateway of the only running box. If none has started yet, an empty DNS connection starts it."""
    if not gateways():
        knock = "exec 3<>/dev/tcp/127.0.0.1/53; printf '\\0\\0' >&3; cat <&3"
        subprocess.run(["nsenter", f"--net=/proc/{init().pid}/ns/net", "bash", "-c", knock], capture_output=True, timeout=30)
    (found,) = gateways()
    return found


def init() -> Process:
    """Pid 1 of the only running box."""
    while True:
        found = [
            process
            for process in running()
            if process.status["NSpid"].split()[1:] == ["1"] and "gateway" not in "".join(process.command[:1])
        ]
        assert found, "no box is running"
        # A gateway is a pid 1 too, and lacks its name until it has called exec.
        if len(found) == 1:
            return found[0]
        time.sleep(0.01)
