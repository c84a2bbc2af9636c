# SPDX-License-Identifier: MIT
"""mount(2) and its kin. mount(8) would refuse some of this to a capable user who is not root."""

import ctypes
import os
from pathlib import Path

MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC = 0x1, 0x20, 0x1000, 0x4000
MNT_DETACH = 2
# A user namespace may not clear these. statvfs and mount number them alike.
LOCKED_FLAGS = os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, path: Path) -> None:
    if result:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), str(path))


def _mount(source: str, target: Path, kind: str, flags: int, options: str = "") -> None:
    arguments = os.fsencode(source), bytes(target), kind.encode(), ctypes.c_ulong(flags)
    _check(_libc.mount(*arguments, options.encode()), target)


def tmpfs(target: Path, mode: int = 0o755, size: str = "50%") -> None:
    target.mkdir(parents=True, exist_ok=True)
    _mount("lab", target, "tmpfs", 0, f"mode={mode:o},size={size}")


def bind(source: Path, target: Path, read_only: bool = False) -> None:
    if source.is_dir():
        target.mkdir(parents=True, exist_ok=True)
    elif not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch()
    _mount(str(source), target, "", MS_BIND | MS_REC)
    if read_only:
        kept = os.statvfs(target).f_flag & LOCKED_FLAGS
        _mount("", target, "", MS_REMOUNT | MS_BIND | MS_RDONLY | kept)


def unmount(target: Path) -> None:
    _check(_libc.umount2(bytes(target), MNT_DETACH), target)


def pivot(root: Path) -> None:
    """Makes `root` the root. After a mere chroot the kernel would refuse user namespaces."""
    os.chdir(root)
    _check(_libc.pivot_root(b".", b"."), root)
    unmount(Path("."))
    os.chdir("/")
