# SPDX-License-Identifier: MIT
"""`make deps`, with stand-ins for the package managers, sudo and micromamba."""

import shutil

from lab import filesystem, layout
from lab.harness import Case

TOOLS = "sh make env id grep sort mktemp realpath dirname ln cp rm mkdir tee cat chmod".split()
RECORD = 'echo "${0##*/} $*" >>~/calls'
PRESETS = "/run/systemd/system-preset"
# What debhelper writes into a package that has a service.
APT_GET = f"""{RECORD}
for word; do case $word in DPkg::Path=*) word=${{word#*=}}; PATH=${{word%%:*}}:$PATH ;; esac; done
case " $* " in *" install "*)
    deb-systemd-helper enable ssh.service; update-rc.d ssh defaults; systemctl --system daemon-reload
    invoke-rc.d --skip-systemd-native ssh start; deb-systemd-invoke restart ssh.service; systemctl enable --now ssh
esac"""
SERVICE_PROGRAMS = "deb-systemd-helper", "deb-systemd-invoke", "invoke-rc.d", "systemctl", "update-rc.d"
BUILD = {
    "apt-get": "clang gcc libbpf-dev libc6-dev libexpat1-dev libjansson-dev libnghttp2-dev libseccomp-dev libssl-dev make pkgconf zlib1g-dev",
    "dnf": "clang expat-devel gcc glibc-devel glibc-static jansson-devel libbpf-devel libnghttp2-devel libseccomp-devel make openssl-devel pkgconf zlib-devel",
    "pacman": "clang expat gcc glibc jansson libbpf libnghttp2 libseccomp make openssl pkgconf zlib",
}


class Deps(Case):
    def setUp(self):
        super().setUp()
        for name in "Makefile", "scripts/install-deps", "scripts/no-services":
            self.write(name, (layout.SOURCE / name).read_bytes(), 0o755)
        self.host(f"mkdir ~/bin; ln -s $(command -v {' '.join(TOOLS)}) ~/bin")
        self.env |= {"PATH": str(self.path("~/bin")), "AGENTS_DIR": str(self.path("~/agents")), "LC_ALL": "C"}
        filesystem.make_folders(self.path(PRESETS))
        self.addCleanup(shutil.rmtree, "/run/systemd")
        self.stand_in("sudo", 'exec "$@"')
        for name in *SERVICE_PROGRAMS, "submake":
            self.stand_in(name, RECORD)
        for name in "dpkg-query", "rpm":
            self.stand_in(name, "exit 1")

    def stand_in(self, name, body):
        self.write_script(f"~/bin/{name}", body)

    def use(self, manager):
        for name in BUILD:
            self.path(f"~/bin/{name}").unlink(missing_ok=True)
        bodies = {"apt-get": APT_GET, "dnf": f"{RECORD}; cat {PRESETS}/* >~/presets", "pacman": f'[ "$1" != -T ] && {RECORD}'}
        self.stand_in(manager, bodies[manager])

    def have_npm_packages(self):
        self.write("~/agents/installed", self.read("scripts/install-deps").split("AGENTS='")[1].split("'")[0])
        self.write("~/agents/sandbox-runtime/node_modules/.bin/srt")

    def make(self, *words):
        """Returns the calls that the stand-ins recorded."""
        self.write("~/calls")
        self.done = self.call("make", "-j2", "MAKE=submake", *words)
        self.assertEqual(self.done.returncode, 0, self.done.stderr)
        return self.read("~/calls").splitlines()

    def installed(self, *words):
        (call,) = (call for call in self.make(*words) if " gcc " in call)
        return [word for word in call.split()[1:] if word[0] != "-" and word != "install" and "=" not in word]

    def test_a_build_gets_the_builds_packages_only(self):
        for manager, packages in BUILD.items():
            self.use(manager)
            for goals in [], ["all"], ["install"]:
                with self.subTest(manager=manager, goals=goals):
                    self.assertEqual(self.installed("deps", *goals), packages.split())
        self.assertFalse(self.path("~/agents").exists())
        self.assertEqual(set(BUILD["pacman"].split()) - set(self.installed("deps", "BPF=no")), {"clang", "libbpf"})

    def test_the_goals_are_made_afterwards(self):
        self.use("pacman")
        self.assertEqual(self.make("lint", "deps", "all")[1:], ["submake --no-print-directory lint all"])
        self.assertNotIn("openssh", self.installed("deps", "lint"))
        self.assert_fails(self.call("make", "deps", "chekc"), 'unknown goal "chekc"')

    def test_nothing_is_run_when_nothing_is_missing(self):
        self.use("apt-get")
        self.stand_in("dpkg-query", "echo installed")
        self.stand_in("pkg-config", "true")
        self.assertEqual(self.make("deps"), [])

    def test_apt_neither_starts_nor_enables_a_service(self):
        self.use("apt-get")
        self.have_npm_packages()
        self.assertIn("nginx-light", self.installed("deps", "bench"))
        self.assertEqual(
            [call for call in self.read("~/calls").splitlines() if call.startswith(SERVICE_PROGRAMS)],
            ["deb-systemd-helper update-state ssh.service", "update-rc.d ssh defaults-disabled", "systemctl --system daemon-reload"],
        )
        self.assertEqual(list(self.path("/tmp").iterdir()), [])

    def test_dnf_enables_no_service_and_leaves_no_preset(self):
        self.use("dnf")
        self.have_npm_packages()
        self.assertIn("nginx", self.installed("deps", "bench"))
        self.assertEqual((self.read("~/presets"), list(self.path(PRESETS).iterdir())), ("disable *\n", []))
        self.stand_in("dnf", "echo no such package >&2; exit 1")
        self.assert_fails(self.call("make", "deps"), "no such package")
        self.assertEqual(list(self.path(PRESETS).iterdir()), [])

    def test_a_recent_git_is_installed_only_if_it_is_missing(self):
        self.use("pacman")
        self.have_npm_packages()
        creations = lambda: [call for call in self.make("deps", "check") if call.startswith("micromamba")]
        self.stand_in("git", "echo git version 2.9.5")
        self.assertEqual(creations(), [])
        self.assertIn("will skip", self.done.stderr)
        self.stand_in("micromamba", RECORD)
        self.assertEqual(creations(), [f"micromamba create -y -p {self.path('~/agents/git')} -c conda-forge git"])
        self.stand_in("git", "echo git version 2.100.0")
        self.assertEqual(creations(), [])
        self.stand_in("git", "echo git version 2.39.5")
        self.write_script("~/agents/git/bin/git", "echo git version 2.54.0")
        self.assertEqual(creations(), [])
