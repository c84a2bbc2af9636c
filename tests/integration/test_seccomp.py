# SPDX-License-Identifier: MIT
"""The filters as a command meets them. tests/unit/test_seccomp.c goes through them call by call."""

import errno
import os
import platform

from lab import layout
from lab.harness import Case, not_with
from lab.refusals import Because

PROFILES = ("strict", "default", "nested")
ALWAYS_PASSED = "getpid jit unshare-files close_range socket-unix socket-inet socket-route ioctl-winsize"
ALWAYS_PASSED += "" if layout.runs_with("--tier gvisor") else " openat2"
ALWAYS_REFUSED = """bpf perf_event_open userfaultfd keyctl add_key request_key io_uring_setup socket-uevent
    socket-vsock socket-vsock-high socket-packet socket-alg ioctl-sti ioctl-sti-high ioctl-linux ioctl-linux-high"""
NAMESPACE_CALLS = "unshare-user clone-user clone3 setns"
REFUSALS = {str(number) for number in (errno.EPERM, errno.ENOSYS, errno.EAFNOSUPPORT)} | {"killed"}

THREADED = """#include <pthread.h>
static void *work(void *unused) { return unused; }
int main(void) { pthread_t t; return pthread_create(&t, 0, work, 0) || pthread_join(t, 0); }
"""


class Filters(Case):
    def outcomes(self, calls, *options):
        done = self.cli(*options, "--", "probe", *calls.split())
        self.assertEqual(done.returncode, 0, done.stderr)
        return dict(line.split() for line in done.stdout.splitlines())

    def refused(self, calls, *options):
        return [call for call, outcome in self.outcomes(calls, *options).items() if outcome in REFUSALS]

    def test_what_every_profile_refuses(self):
        for profile in PROFILES:
            with self.subTest(profile):
                self.assertEqual(self.refused(f"{ALWAYS_PASSED} {ALWAYS_REFUSED}", "--seccomp", profile), ALWAYS_REFUSED.split())
                self.assertEqual(self.events(event="start")[-1]["layers"]["seccomp"], profile)

    @not_with("--tier gvisor")  # it lacks calls that the filters allow
    def test_where_the_profiles_differ(self):
        calls = f"ptrace {NAMESPACE_CALLS}"
        self.assertEqual(self.refused(calls, "--seccomp=strict"), calls.split())
        self.assertEqual(self.refused(calls), NAMESPACE_CALLS.split())
        self.assertEqual(self.refused(calls, "--seccomp=nested"), [])

    def test_calls_with_a_fallback_look_absent(self):
        self.assertEqual(set(self.outcomes("unassigned clone3").values()), {str(errno.ENOSYS)})

    def test_another_abi_is_no_way_round(self):
        calls = "unshare-user" + (" i386-unshare-user x32-unshare-user" if platform.machine() == "x86_64" else "")
        self.assertEqual(self.refused(f"getpid {calls}"), calls.split())

    @not_with("--tier gvisor")  # it has a /proc and a /dev of its own
    def test_init_is_filtered_too(self):
        self.assertEqual(self.out("grep Seccomp: /proc/1/status").split()[1], "2")

    def test_an_unknown_profile_runs_nothing(self):
        self.assert_stops(["--seccomp", "lax"], "lax")


class Programs(Case):
    def test_everyday_tools_run_under_every_profile(self):
        self.need_programs("cc", "make")
        self.write("threaded.c", THREADED)
        scripts = [
            "make -B threaded LDLIBS=-pthread && ./threaded",
            "git commit -q --allow-empty -m more && git gc -q",
            "tar czf /tmp/a.tgz file && tar xzf /tmp/a.tgz -C /tmp",
            "python3 -c 'import multiprocessing as m; m.Pool(2).map(abs, [1])'",
        ]
        for profile in PROFILES:
            with self.subTest(profile):
                self.assert_only(scripts, [], "--seccomp", profile)

    def test_debuggers_run_by_default(self):
        self.need_programs("gdb", "strace")
        scripts = ["strace -f -o /dev/null sh -c 'true & wait'", "gdb -batch -ex run /bin/true | grep 'exited normally'"]
        self.assert_only(scripts, [])
        self.assert_only(["true"], scripts, "--seccomp=strict")

    @not_with("--tier gvisor")  # it lacks calls that the filters allow
    def test_an_inner_sandbox_needs_nested(self):
        self.need_programs("bwrap")
        scripts = ["bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp cat file"]
        self.assert_only(scripts, [], "--seccomp=nested")
        self.assert_only(["true"], [Because(scripts[0], "No permissions to creat")])

    @not_with("--tier gvisor")  # it lacks calls that the filters allow
    def test_an_inner_namespace_cannot_undo_the_mounts(self):
        self.write(".env", "secret")
        data = os.path.dirname(self.write("~/data/file"))
        inner = "unshare -Urm sh -c '{}'".format
        undoing = [
            Because(inner("umount .env"), "not mounted"),
            inner(f"mount -o remount,bind,rw {data}"),
            Because(inner("mount --bind . /tmp && grep secret /tmp/.env"), "mount: /tmp: wrong fs type"),
        ]
        self.assert_only([inner("mount -t tmpfs none /tmp")], undoing, "--seccomp=nested", "--hide=.env", "--ro", data)
