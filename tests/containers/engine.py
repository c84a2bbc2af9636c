# SPDX-License-Identifier: MIT
"""Podman inside the lab, with an image made from this machine's programs."""

import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from lab import layout, mounts
from lab.harness import Case

IMAGE = "localhost/tools:1"
PROGRAMS = "bash cat curl cut diff dirname env git grep id ls make mkdir mv readlink rm sed sh sleep sort touch tr true xargs".split()
GIT_FILES = "/usr/lib/git-core/git", "/usr/lib/git-core/git-remote-https", "/usr/share/git-core/templates/description"
# The lab's servers are on its own loopback, and the machine's cgroups and keys are not ours to use.
CONTAINERS_CONF = """
[containers]
cgroups = "disabled"
netns = "host"
keyring = false
default_ulimits = []
log_driver = "k8s-file"
[engine]
runtime = "crun"
cgroup_manager = "cgroupfs"
events_logger = "none"
"""


def recipe(language: str, containing: str) -> str:
    """The one example in docs/containers.md that holds this text."""
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (layout.SOURCE / "docs/containers.md").read_text(), re.DOTALL | re.MULTILINE)
    (block,) = (block for block in blocks if containing in block)
    return str(block)


def prefix() -> Path:
    return Path(layout.binary()).parents[1]


def shipped(name: str) -> Path:
    return prefix() / "share/agentjail/containers" / name


def make_root(root: Path, more: Iterable[str] = ()) -> None:
    """A system with agentjail under /usr/local, a few tools, and no account but root's."""
    for part in "bin", "libexec", "share":
        shutil.copytree(prefix() / part, root / "usr/local" / part)
    for name in "bin", "sbin", "lib", "lib64":
        (root / "usr" / name).mkdir()
        (root / name).symlink_to(f"usr/{name}")
    files = [str(shutil.which(name)) for name in (*PROGRAMS, *more)] + [*GIT_FILES, str(layout.CA_BUNDLE)]
    ours = [layout.binary(), *map(str, (prefix() / "libexec/agentjail").iterdir())]
    libraries = re.findall(r"(/\S+) \(0x", subprocess.run(["ldd", *files, *ours], capture_output=True, text=True).stdout)
    for file in {*files, *libraries}:
        (root / file[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / file[1:])
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    for folder, mode in ("root", 0o700), ("home", 0o755), ("tmp", 0o1777), ("var/tmp", 0o1777):
        (root / folder).mkdir(parents=True)
        (root / folder).chmod(mode)


class Engine(Case):
    """`podman` has IMAGE. It is root's, as Docker is, unless the class says `rootless`."""

    rootless = False
    seconds = 180

    def setUp(self) -> None:
        super().setUp()
        self.need_root()
        self.need_programs("podman", "crun", "catatonit", "newuidmap")
        self.env["PATH"] += ":/usr/sbin"
        for folder in map(Path, ("/var/lib", "/run/containers", "/run/libpod", "/run/lock", "/sys/fs/cgroup")):
            mounts.tmpfs(folder)
            self.addCleanup(mounts.unmount, folder)
        self.write_system_file("containers/containers.conf", CONTAINERS_CONF)
        if self.rootless:
            for file in "subuid", "subgid":
                self.write_system_file(file, f"{layout.USER}:200000:65536\n")
        else:
            self.become_root()
        make_root(Path("/srv/root"))
        self.host(f"tar -cC /srv/root --exclude root --owner 0 --group 0 . | podman import -q -c ENV=PATH=/usr/local/bin:/usr/bin - {IMAGE}")
