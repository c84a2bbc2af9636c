# SPDX-License-Identifier: MIT
"""Who and what is where, once inside the lab."""

import os
import shlex
from pathlib import Path

USER = "dev"
UID = 61000
SECOND_USER = "guest"
SECOND_UID = 61001
HOME = Path("/home") / USER
PROJECT = HOME / "project"

LAB = Path("/opt/lab")
SOURCE = LAB / "source"  # the checkout, read-only
TOOLS = LAB / "bin"  # holds `probe`
MODULES = LAB / "python"  # a copy of this package that any user can read
CERTIFICATES = LAB / "certificates"
INSTALLED = Path("/opt/agentjail")
AGENTS = Path("/opt/agents")
RECENT_GIT = AGENTS / "git"  # from conda-forge
GIT_WRAPPER = LAB / "git/bin/git"  # runs it

CA_BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")
PYTHON = "/usr/bin/python3"
PATH = f"/usr/local/bin:/usr/bin:/bin:{TOOLS}"

# What the process that makes the lab tells the one inside it.
STAGE_VARIABLE = "AGENTJAIL_LAB_STAGE"
BINARY_VARIABLE = "AGENTJAIL_LAB_BINARY"
CGROUP_VARIABLE = "AGENTJAIL_LAB_CGROUP"
OPTIONS_VARIABLE = "AGENTJAIL_TEST_OPTIONS"


def binary() -> str:
    """The agentjail under test."""
    return os.environ[BINARY_VARIABLE]


def cgroup() -> Path | None:
    """The cgroup2 group that holds this lab and nothing else. Only root's lab has one."""
    path = os.environ.get(CGROUP_VARIABLE)
    return Path(path) if path else None


def extra_options() -> list[str]:
    """What every box gets before its test's own options."""
    return shlex.split(os.environ.get(OPTIONS_VARIABLE, ""))


def runs_with(option: str) -> bool:
    """Whether they hold `option`, such as "--tier gvisor", in either spelling; or for "sanitizers", whether those are on."""
    if option == "sanitizers":
        return "AGENTJAIL_TEST_SANITIZED" in os.environ
    return f" {option} ".replace("=", " ") in f" {' '.join(extra_options())} ".replace("=", " ")


def has_root() -> bool:
    return os.geteuid() == 0


def as_user() -> list[str]:
    """Words that make a command run as `dev`, with no capabilities."""
    identity = [f"--reuid={UID}", f"--regid={UID}", "--clear-groups"] if has_root() else []
    return ["/usr/bin/setpriv", *identity, "--inh-caps=-all", "--ambient-caps=-all", "--"]


def user_environment() -> dict[str, str]:
    sanitizers = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    return {
        "PATH": PATH,
        "HOME": str(HOME),
        "USER": USER,
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "TERM": "xterm",
        "XDG_RUNTIME_DIR": f"/run/user/{UID}",
        **sanitizers,
    }
