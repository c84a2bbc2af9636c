# SPDX-License-Identifier: MIT
"""The lab's files: the machine's /usr, with an /etc, homes and scratch folders of its own."""

import os
import shutil
import stat
import subprocess
from pathlib import Path

from . import hosts, layout, mounts, processes

# Emptied before each test.
SCRATCH_FOLDERS = {"/home": 0o755, "/root": 0o700, "/srv": 0o755, "/tmp": 0o1777, "/var/tmp": 0o1777}

ETC_FILES = {
    "resolv.conf": f"nameserver {hosts.RESOLVER}\noptions timeout:30 attempts:1\n",
    "hosts": "127.0.0.1 localhost\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    "shadow": "root:made-up-hash:1::::::\n",
}

# That git has the folder where it was installed compiled in, and the lab mounts it elsewhere.
GIT_WRAPPER = f"""#!/bin/sh
export GIT_EXEC_PATH={layout.RECENT_GIT}/libexec/git-core GIT_TEMPLATE_DIR={layout.RECENT_GIT}/share/git-core/templates
export GIT_CONFIG_SYSTEM="${{GIT_CONFIG_SYSTEM-/etc/gitconfig}}" GIT_ATTR_NOSYSTEM=1
exec {layout.RECENT_GIT}/bin/git "$@"
"""


def agents_folder() -> Path:
    """Where scripts/install-deps puts the real agents."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return Path(os.environ.get("AGENTS_DIR") or cache / "agentjail-tests/agents").absolute()


def _unwanted_in_etc(folder: str, names: list[str]) -> list[str]:
    """What is private to the real machine, or would change what a test sees."""

    def is_public(name: str) -> bool:
        mode = os.lstat(Path(folder, name)).st_mode
        if stat.S_ISDIR(mode):
            return mode & 0o005 == 0o005
        return stat.S_ISLNK(mode) or (stat.S_ISREG(mode) and bool(mode & stat.S_IROTH))

    replaced = {*ETC_FILES, "agentjail", "claude-code", "gitconfig"} if folder == "/etc" else set()
    return [name for name in names if name in replaced or not is_public(name)]


def _add_accounts(etc: Path) -> None:
    accounts = {layout.USER: layout.UID, layout.SECOND_USER: layout.SECOND_UID}
    for file, form in (("passwd", "{0}:x:{1}:{1}::/home/{0}:/bin/bash"), ("group", "{0}:x:{1}:")):
        lines = (etc / file).read_text().splitlines()
        lines = [line for line in lines if line.partition(":")[0] not in accounts]
        lines += [form.format(*account) for account in accounts.items()]
        (etc / file).write_text("\n".join(lines) + "\n")


def _make_etc(etc: Path) -> None:
    """A copy, since an overlay cannot be laid over a container's /etc without privilege."""
    mounts.tmpfs(etc)
    shutil.copytree("/etc", etc, symlinks=True, ignore=_unwanted_in_etc, dirs_exist_ok=True)
    for name, text in ETC_FILES.items():
        (etc / name).write_text(text)
    (etc / "shadow").chmod(0o600 if layout.has_root() else 0)  # otherwise it is dev's
    _add_accounts(etc)


def _make_opt(opt: Path, checkout: Path, binary: Path) -> Path:
    """Brings in what the lab needs from folders that it will cover. Returns the binary's path."""

    def staged(path: Path) -> Path:
        return opt / path.relative_to("/opt")

    mounts.tmpfs(opt)
    mounts.bind(checkout, staged(layout.SOURCE), read_only=True)
    here = Path(__file__).parent
    (staged(layout.MODULES) / here.name).mkdir(parents=True)
    for module in here.glob("*.py"):
        shutil.copyfile(module, staged(layout.MODULES) / here.name / module.name)
    staged(layout.TOOLS).mkdir()
    probe = ["cc", "-D_GNU_SOURCE", "-o", str(staged(layout.TOOLS) / "probe"), str(here.parent / "probe.c")]
    subprocess.run(probe, check=True)

    if os.access(agents_folder(), os.R_OK):
        mounts.bind(agents_folder(), staged(layout.AGENTS), read_only=True)
    if (staged(layout.RECENT_GIT) / "bin/git").exists():
        staged(layout.GIT_WRAPPER).parent.mkdir(parents=True)
        staged(layout.GIT_WRAPPER).write_text(GIT_WRAPPER)
        staged(layout.GIT_WRAPPER).chmod(0o755)
    if binary.is_relative_to("/usr"):
        return binary  # a package's AppArmor profile goes by this path
    prefix = binary.parents[1]
    mounts.bind(prefix, staged(layout.INSTALLED), read_only=True)
    return layout.INSTALLED / binary.relative_to(prefix)


def _make_run(run: Path) -> None:
    """Without the machine's sockets, such as its name service's, but for those asked for."""
    mounts.tmpfs(run)
    (run / f"user/{layout.UID}").mkdir(mode=0o700, parents=True)
    give(run / f"user/{layout.UID}")
    for shared in os.environ.get("AGENTJAIL_TEST_SHARE", "").split():
        mounts.bind(Path(shared), run / Path(shared).relative_to("/run"))


def build(scratch: Path, checkout: Path, binary: Path) -> Path:
    """Call it in a new mount namespace. Returns where `binary` now is."""
    _make_etc(scratch / "etc")
    _make_run(scratch / "run")
    binary = _make_opt(scratch / "opt", checkout, binary)
    for folder, mode in SCRATCH_FOLDERS.items():
        (scratch / folder[1:]).mkdir(parents=True)
        (scratch / folder[1:]).chmod(mode)
    os.chdir(scratch)  # its own path is about to be covered
    for folder in ("/etc", "/run", "/opt", *SCRATCH_FOLDERS):
        mounts.bind(Path(folder[1:]), Path(folder))
    mounts.tmpfs(Path("/dev/shm"), 0o1777)
    return binary


def give(path: Path) -> None:
    os.chown(path, layout.UID, layout.UID, follow_symlinks=False)


def make_folders(path: Path) -> None:
    """As `mkdir -p` would for `dev`."""
    if not path.exists():
        make_folders(path.parent)
        path.mkdir()
        give(path)


def reset() -> None:
    """Empties the scratch folders, and gives `dev` a home with an empty project folder."""
    if os.environ.get(layout.STAGE_VARIABLE) != "ready" or os.getppid() != 1:
        raise RuntimeError("not in the lab: start tests with tests/integration/run")
    processes.end_strays()
    for folder in (*SCRATCH_FOLDERS, f"/run/user/{layout.UID}"):
        for entry in Path(folder).iterdir():
            if not entry.is_symlink() and entry.is_dir():
                shutil.rmtree(entry)
            else:
                entry.unlink()
    make_folders(layout.PROJECT)
