# SPDX-License-Identifier: MIT
"""Moves a script into the lab: network, mount, pid, ipc and uts namespaces of its own.

A script calls enter() first. That call runs the script twice more:

1. Outside, it installs the product to a scratch folder and starts `unshare`.
2. As pid 1 of the new namespaces, it builds the lab's files, and then only reaps.
3. In the finished lab, enter() returns.

Root's lab has no user namespace. Anyone else's has one, in which the caller is `dev` and holds
ambient capabilities; layout.as_user() sheds them.
"""

import contextlib
import ctypes
import fcntl
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from . import filesystem, layout

CHECKOUT = Path(__file__).resolve().parents[3]
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
PR_SET_PDEATHSIG = 1
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


class Unavailable(Exception):
    """This machine cannot hold a lab."""


def enter(make_variables: Sequence[str] = ()) -> None:
    """Returns inside the lab, exits with the status of the copy that did, or raises Unavailable."""
    stage = os.environ.get(layout.STAGE_VARIABLE)
    if stage is None:
        _launch(make_variables)
    if stage != "ready":
        _be_init(Path(stage))


def _unshare() -> list[str]:
    words = ["unshare", "--net", "--mount", "--ipc", "--uts", "--pid", "--kill-child", "--mount-proc"]
    if not layout.has_root():
        words += [f"--map-user={layout.UID}", f"--map-group={layout.UID}", "--keep-caps"]
    return words


def check_available() -> None:
    """Raises Unavailable, with the reason."""
    # The inner call shows that `dev` may make a user namespace too, as every box does.
    trial = [*_unshare(), *layout.as_user(), "unshare", "--map-current-user", "--mount", "true"]
    try:
        done = subprocess.run(trial, capture_output=True, text=True, cwd="/")
    except OSError as error:
        raise Unavailable(f"cannot run unshare from util-linux: {error}") from error
    if done.returncode:
        reason = f"user namespaces are not available here ({done.stderr.strip()})"
        if APPARMOR_SWITCH.exists() and APPARMOR_SWITCH.read_text().strip() == "1":
            reason += f"\n  fix, until the next boot: sudo sysctl -w kernel.{APPARMOR_SWITCH.name}=0"
        raise Unavailable(reason)


def install(stage: Path, make_variables: Sequence[str]) -> Path:
    """Returns the agentjail to test. An outer make's variables arrive through MAKEFLAGS."""
    if given := os.environ.get("AGENTJAIL_BIN"):
        found = shutil.which(given)
        if not found:
            sys.exit(f"AGENTJAIL_BIN: {given} is not an executable")
        return Path(found).resolve()
    flags = re.sub(r"(^| )(-j\d*|--jobserver-\S+)", "", os.environ.get("MAKEFLAGS", ""))
    make = ["make", "-s", "install", f"DESTDIR={stage}", *make_variables]
    with open(CHECKOUT / "Makefile") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # runs at the same time share the build tree
        if subprocess.run(make, cwd=CHECKOUT, env=os.environ | {"MAKEFLAGS": flags}).returncode:
            sys.exit("make install failed")
    return next(path for path in stage.rglob("agentjail") if path.is_file() and os.access(path, os.X_OK))


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """On a disk where possible: older kernels cannot idmap a tmpfs or keep overlay state on it."""
    parent = "/var/tmp" if os.access("/var/tmp", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="agentjail-lab-", dir=parent) as folder:
        yield Path(folder)


def _own_cgroup() -> Path | None:
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    root = next((mount[1] for mount in mounts if mount[2] == "cgroup2"), None)
    own = re.search(r"^0::/(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    return Path(root, own[1]) if root and own else None


@contextlib.contextmanager
def _private_cgroup(name: str) -> Iterator[Path | None]:
    """Gives root's lab a cgroup, so that what the hook makes is apart from other runs' and goes."""
    parent = _own_cgroup() if layout.has_root() else None
    if parent is None or not os.access(parent, os.W_OK):
        yield None
        return
    group = parent / name
    group.mkdir()
    try:
        yield group
    finally:
        for folder, _, _ in os.walk(group, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(folder)


def exit_on_signals() -> None:
    """So that `with` and `finally` blocks clean up."""
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))


def _launch(make_variables: Sequence[str]) -> NoReturn:
    check_available()
    os.umask(0o022)
    exit_on_signals()
    with scratch_folder() as scratch, _private_cgroup(scratch.name) as cgroup:

        def prepare() -> None:
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            if cgroup:
                (cgroup / "cgroup.procs").write_text("0")

        environment = os.environ | {
            layout.STAGE_VARIABLE: str(scratch),
            layout.BINARY_VARIABLE: str(install(scratch / "stage", make_variables)),
            layout.CGROUP_VARIABLE: str(cgroup or ""),
            "AGENTS_DIR": str(filesystem.agents_folder()),
            "PATH": SYSTEM_PATH,
        }
        command = [*_unshare(), layout.PYTHON, "-B", *sys.argv]
        lab = subprocess.Popen(command, env=environment, preexec_fn=prepare)
        try:
            sys.exit(lab.wait())
        finally:
            _end(lab)


def _end(unshare: "subprocess.Popen[bytes]") -> None:
    """Ends the lab's pid 1 rather than `unshare`, which then waits until the lab is empty."""
    if unshare.poll() is None:
        try:
            init = Path(f"/proc/{unshare.pid}/task/{unshare.pid}/children").read_text()
            os.kill(int(init), signal.SIGKILL)
        except (OSError, ValueError):
            unshare.kill()
        unshare.wait()


def _be_init(scratch: Path) -> NoReturn:
    if os.getpid() != 1:
        sys.exit(f"{layout.STAGE_VARIABLE} is set outside the lab; unset it")
    script = layout.SOURCE / Path(sys.argv[0]).resolve().relative_to(CHECKOUT)
    binary = filesystem.build(scratch, CHECKOUT, Path(layout.binary()))
    os.chdir("/")
    environment = os.environ | {layout.STAGE_VARIABLE: "ready", layout.BINARY_VARIABLE: str(binary)}
    environment.pop("TMPDIR", None)
    # A signal that the caller ignores would stay ignored in every command that a test starts.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    arguments = [layout.PYTHON, "-B", str(script), *sys.argv[1:]]
    child = os.spawnve(os.P_NOWAIT, layout.PYTHON, arguments, environment)
    while True:
        pid, status = os.wait()
        if pid == child:
            sys.exit(os.waitstatus_to_exitcode(status))
