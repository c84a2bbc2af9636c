# SPDX-License-Identifier: MIT
"""Tells a refusal from any other failure, such as a typo or a missing program."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

# How the kernel refuses: EROFS, EACCES, EPERM, and for a mount point EBUSY and EXDEV.
DENIED = "Read-only file system|[Pp]ermission denied|Operation not permitted|Device or resource busy|Invalid cross-device link"
ABSENT = re.compile(r"'?([^\s']+)'?: No such file or directory")
MISTAKE = re.compile("command not found|: not found|syntax error|unexpected EOF")
# curl's statuses for a failed lookup, and for a connection that is refused or cut.
CUT_OFF = re.compile(r"curl: \((6|7|35|52|55|56)\)")
ANSWERED = "agentjail refused this request"


class Because(str):
    """A script or URL whose failure must print a match for the regular expression `cause`."""

    cause: str

    def __new__(cls, script: str, cause: str) -> "Because":
        self = super().__new__(cls, script)
        self.cause = cause
        return self


def explains_script(script: str, stderr: str, cwd: Path) -> bool:
    """Whether the kernel refused the script, or it missed a path that does exist outside the box."""
    if isinstance(script, Because):
        return bool(re.search(script.cause, stderr))
    if MISTAKE.search(stderr):
        return False
    return bool(re.search(DENIED, stderr)) or any(os.path.exists(cwd / path) for path in ABSENT.findall(stderr))


def explains_url(words: str, output: str, denials: Sequence[Mapping[str, Any]]) -> bool:
    """Whether agentjail answered with a refusal, or cut curl off and logged a denial of that host."""
    if isinstance(words, Because):
        return bool(re.search(words.cause, output))
    if ANSWERED in output:
        return True
    host = (urlsplit(shlex.split(words)[-1]).hostname or "").removeprefix("::ffff:")
    return bool(CUT_OFF.search(output)) and any(host in (event.get("host"), event.get("address")) for event in denials)
