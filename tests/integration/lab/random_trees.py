# SPDX-License-Identifier: MIT
"""Seeded random changes to a work tree and its history, and a plain record of a tree to compare with."""

import os
import random
import shlex
import stat
from pathlib import Path

NAMES = ["a", "a.b", "a-b", "b c", "ü", "-x", "new\nline", "z"]
GIT_STEPS = [
    "git add -A",
    "git add -A; git commit -m step",
    "git add -A; git commit -m step",
    "git stash -u",
    "git stash drop",
    "git checkout -b topic{n}",
    "git tag -a -m tag tag{n}",
    "git reset --hard HEAD~",
    "git commit --amend -m amended{n}",
    "git pack-refs --all",
    "git reflog expire --expire=now --all; git gc --prune=now",
]
HAVOC = ["rm -rf .git", "rm -rf ./*", "echo junk > .git/HEAD", "rm -rf .git/objects/*", "echo '*' > .gitignore", "git init b; touch b/x"]


def _file_step(chance: random.Random) -> str:
    def pick() -> str:
        return shlex.quote("./" + "/".join(chance.choices(NAMES, k=chance.choice([1, 1, 2, 2, 3]))))

    path, other, number = pick(), pick(), chance.randrange(10)
    way = f'mkdir -p "$(dirname {path})";'
    return chance.choice([
        f"{way} echo {number} > {path}",
        f"{way} echo {number} > {path}",
        f"{way} seq {number * 9000} >> {path}",
        f"{way} truncate -s {number * 70000} {path}",
        f"rm -rf {path}; {way} echo {number} > {path}",
        f"rm -rf {path}; mkdir -p {path}",
        f"rm -rf {path}; {way} ln -s nowhere/{number} {path}",
        f"rm -rf {path}",
        f"mv -T {path} {other}",
        f"ln {other} {path}",
        f"chmod {chance.choice(['700', '755', '750'])} {path}",
    ])


def script(chance: random.Random, steps: int, havoc: bool = False) -> str:
    """A script of which any step may fail."""
    lines = [chance.choice(GIT_STEPS).format(n=chance.randrange(4)) if chance.random() < 0.25 else _file_step(chance) for _ in range(steps)]
    return "{ set +e\n" + "\n".join(lines + [chance.choice(HAVOC)] * havoc) + "\n} >/dev/null 2>&1; true"


def record(top: Path) -> dict[str, tuple[str, bytes]]:
    """Each path's mode and contents, git's files included."""
    found = {}
    for folder, folders, files in os.walk(top):
        for path in (Path(folder, name) for name in folders + files):
            mode = path.lstat().st_mode
            contents = path.read_bytes() if stat.S_ISREG(mode) else os.fsencode(os.readlink(path)) if stat.S_ISLNK(mode) else b""
            found[str(path.relative_to(top))] = (stat.filemode(mode), contents)
    return found


def differences(first: dict[str, tuple[str, bytes]], second: dict[str, tuple[str, bytes]]) -> list[str]:
    return sorted(name for name in first.keys() | second.keys() if first.get(name) != second.get(name))
