# SPDX-License-Identifier: MIT
"""Runs a command on a root that is laid out as another kind of system's.

Each root has a command `only-here`, in the place where only that layout keeps programs.
"""

import os
import shutil
import sys
from pathlib import Path

from . import layout, mounts

ROOT = Path("/run/root")
TOP_FOLDERS = ("bin", "sbin", "lib", "lib64")
STORE = Path("/nix/store")
NIX_PACKAGES = STORE / "0000-packages"
NIX_PATH = f"/run/current-system/sw/bin:{NIX_PACKAGES}/bin"


def inside(path: Path | str) -> Path:
    return ROOT / Path(path).relative_to("/")


def link(path: Path | str, target: Path | str) -> None:
    inside(path).parent.mkdir(parents=True, exist_ok=True)
    inside(path).symlink_to(target)


def add_marker(folder: Path | str, name: str) -> None:
    inside(folder).mkdir(parents=True, exist_ok=True)
    marker = inside(folder) / "only-here"
    marker.write_text(f"#!/bin/sh\necho {name}\n")
    marker.chmod(0o755)


def merged() -> None:
    for name in TOP_FOLDERS:
        link(f"/{name}", f"usr/{name}")
    mounts.bind(Path("/usr"), inside("/usr"))
    mounts.tmpfs(inside("/usr/sbin"))
    add_marker("/usr/sbin", "merged")
    os.environ["PATH"] += ":/sbin"


def split() -> None:
    mounts.bind(Path("/usr"), inside("/usr"))
    for name in ("/lib", "/lib64", "/sbin"):
        if Path(name).exists():
            mounts.bind(Path(name), inside(name))
    add_marker("/bin", "split")
    shutil.copy("/bin/sh", inside("/bin/sh"))


def nixos() -> None:
    """Everything is in the store. /bin, /usr, /lib and /etc hold links, as does PATH's folder."""
    mounts.bind(Path("/usr"), inside(NIX_PACKAGES))
    link("/bin/sh", NIX_PACKAGES / "bin/sh")
    link("/usr/bin/env", NIX_PACKAGES / "bin/env")
    for name in ("lib", "lib64"):
        for entry in Path("/usr", name).glob("*linux*"):
            link(Path("/", name, entry.name), NIX_PACKAGES / name / entry.name)
    add_marker(STORE / "1111-marker/bin", "nixos")
    link(STORE / "2222-system-path/bin/only-here", STORE / "1111-marker/bin/only-here")
    link(STORE / "3333-system/sw", STORE / "2222-system-path")
    link("/run/current-system", STORE / "3333-system")
    mounts.bind(Path("/etc"), inside(STORE / "4444-etc"))
    link("/etc/static", STORE / "4444-etc")
    for entry in Path("/etc").iterdir():
        link(entry, f"/etc/static/{entry.name}")
    os.environ["PATH"] = NIX_PATH


def main() -> None:
    kind, *command = sys.argv[1:]
    folder = os.getcwd()
    mounts.tmpfs(ROOT)
    for shared in ("/proc", "/sys", "/dev", "/home", "/opt", "/tmp", "/var/tmp", "/run/user"):
        mounts.bind(Path(shared), inside(shared))
    {"merged": merged, "split": split, "nixos": nixos}[kind]()
    if kind == "nixos":
        command = [f"{NIX_PACKAGES}{word[4:]}" if word.startswith("/usr/") else word for word in command]
    else:
        mounts.bind(Path("/etc"), inside("/etc"))
    mounts.pivot(ROOT)
    os.chdir(folder)
    os.execv(command[0], command)


def wrapper(kind: str) -> list[str]:
    """Words that make a command run on that kind of root."""
    code = f"import sys; sys.path[0] = '{layout.MODULES}'; from lab import roots; roots.main()"
    return ["unshare", "--mount", layout.PYTHON, "-Bc", code, kind]
