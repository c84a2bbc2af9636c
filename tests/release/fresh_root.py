# SPDX-License-Identifier: MIT
"""Runs a command as `dev`, on a root that holds a fresh system and, in /opt, the release.

Usage: fresh_root.py SYSTEM [--root] COMMAND...

The files in /tmp/extra are laid over the system. With --root the command keeps the lab's rights.
"""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "integration"))

from lab import layout, mounts
from lab.roots import ROOT, inside

SYSTEMS = layout.AGENTS / "roots"
EXTRA = Path("/tmp/extra")
PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL = 47, 4


def debian(name: str) -> None:
    mounts.bind(SYSTEMS / name / "usr", inside("/usr"), read_only=True)
    shutil.copytree(SYSTEMS / name / "etc", inside("/etc"), symlinks=True)
    for folder in "bin", "sbin", "lib", "lib64":
        inside(f"/{folder}").symlink_to(f"usr/{folder}")


def busybox() -> None:
    """One static program: no C library, no /usr and no nsswitch.conf."""
    inside("/bin").mkdir()
    program = shutil.copy(SYSTEMS / "busybox/bin/busybox", inside("/bin"))
    for applet in set(subprocess.check_output([program, "--list"], text=True).split()) - {"busybox"}:
        inside(f"/bin/{applet}").symlink_to("busybox")


def become_dev() -> None:
    if layout.has_root():
        os.setgroups([])
        os.setgid(layout.UID)
        os.setuid(layout.UID)
    ctypes.CDLL(None).prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)


def main() -> None:
    system, *command = sys.argv[1:]
    folder = os.getcwd()
    mounts.tmpfs(ROOT)
    if system == "busybox":
        busybox()
    else:
        debian(system)
    for shared in "/proc", "/sys", "/dev", "/home", "/tmp", "/run/user", str(layout.INSTALLED):
        mounts.bind(Path(shared), inside(shared))
    inside(layout.CA_BUNDLE.parent).mkdir(parents=True, exist_ok=True)
    for file in "/etc/resolv.conf", "/etc/hosts", "/etc/passwd", "/etc/group", str(layout.CA_BUNDLE):
        shutil.copy(file, inside(file))
    if EXTRA.exists():
        shutil.copytree(EXTRA, ROOT, dirs_exist_ok=True)
    mounts.pivot(ROOT)
    if command[0] == "--root":
        del command[0]
    else:
        become_dev()
    os.chdir(folder)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
