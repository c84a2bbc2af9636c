# SPDX-License-Identifier: MIT
"""Builds inject.c, which makes one system call of a command go wrong."""

import re
import subprocess

from lab import layout

INJECT = layout.TOOLS / "inject"


def build_injector() -> None:
    subprocess.run(["cc", "-D_GNU_SOURCE", "-o", INJECT, layout.SOURCE / "tests/integration/inject.c"], check=True)


def call_names() -> dict[str, str]:
    """The name of each system call, by its number."""
    macros = subprocess.check_output(["cc", "-E", "-dM", "-include", "sys/syscall.h", "-xc", "/dev/null"], text=True)
    values = dict(re.findall(r"#define (__NR\w+) (\w+)", macros))
    return {values.get(value, value): name[5:] for name, value in values.items() if name.startswith("__NR_")}
