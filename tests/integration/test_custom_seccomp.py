# SPDX-License-Identifier: MIT
"""--seccomp FILE, in the JSON of Docker and Podman."""

import errno
import json
import os

from lab.harness import ALLOW, CURL, Case

CONTAINERS_PROFILE = "/usr/share/containers/seccomp.json"


def refusal(name, **more):
    return {"names": [name], "action": "SCMP_ACT_ERRNO", "errnoRet": errno.EDOM, **more}


def family(number, op="SCMP_CMP_EQ", **more):
    return {"index": 0, "value": number, "op": op, **more}


class CustomSeccomp(Case):
    def profile(self, *rules):
        return "--seccomp", self.write("p.json", json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules}))

    def probe(self, calls, *options):
        lines = self.out(f"probe {' '.join(calls)}", *options).splitlines()
        return [int(line.split()[1]) for line in lines]

    def refused(self, *rules):
        results = zip(("unix", "inet"), self.probe(["socket-unix", "socket-inet"], *self.profile(*rules)))
        return [name for name, result in results if result == errno.EDOM]

    def test_conditions(self):
        self.assertEqual(self.refused(), [])
        self.assertEqual(self.refused(refusal("socket", args=[family(2)])), ["inet"])
        self.assertEqual(self.refused(refusal("socket", args=[family(2, "SCMP_CMP_LT")])), ["unix"])
        self.assertEqual(self.refused(refusal("socket", args=[family(1), family(2)])), ["unix", "inet"])
        self.assertEqual(self.refused(refusal("socket", args=[family(1), family(2, index=1)])), [])
        masked = family(2**64 - 1, "SCMP_CMP_MASKED_EQ", valueTwo=1)
        self.assertEqual(self.refused(refusal("socket", args=[masked])), ["unix"])

    def test_includes_and_excludes(self):
        for test, holds in (
            ({"arches": ["amd64", "arm64"]}, True),
            ({"arches": ["s390x"]}, False),
            ({"caps": ["CAP_SYS_ADMIN"]}, False),
            ({"minKernel": "4.8"}, True),
            ({"minKernel": "99.0"}, False),
        ):
            with self.subTest(test):
                self.assertEqual(bool(self.refused(refusal("socket", includes=test))), holds)
                self.assertEqual(bool(self.refused(refusal("socket", excludes=test))), not holds)

    def test_allowing_everything_opens_no_way_out(self):
        closed = ["ioctl-sti", "ioctl-sti-high", "ioctl-linux", "io_uring_setup", "request_key", "bpf"]
        self.assertEqual(self.probe(closed, *self.profile()), [errno.EPERM] * len(closed))
        calls = ["socket-vsock", "socket-packet", "socket-inet", "unshare-user"]
        self.assertEqual(self.probe(calls, *self.profile()), [errno.EAFNOSUPPORT, errno.EAFNOSUPPORT, 0, 0])

    def test_the_profile_of_podman(self):
        if not os.path.exists(CONTAINERS_PROFILE):
            self.skipTest("needs golang-github-containers-common; run `make deps check`")
        options = ("--seccomp", CONTAINERS_PROFILE, *ALLOW)
        done = self.jail(f"git status -s; {CURL} https://allowed.test/", *options)
        self.assertEqual((done.stdout, done.stderr), ("hello from allowed.test", ""))
        self.assertEqual(self.probe(["ioctl-sti", "perf_event_open"], *options), [errno.EPERM] * 2)
        self.assertEqual(self.event(event="start")["layers"]["seccomp"], CONTAINERS_PROFILE)

    def test_it_binds_the_command_and_not_init(self):
        options = self.profile(*map(refusal, ("sendmsg", "recvmsg", "kill", "signalfd4")))
        self.assertEqual(self.jail("exit 7", *options).returncode, 7)

    def test_the_box_cannot_loosen_it_for_the_next_run(self):
        self.assert_only(["cat p.json"], ["echo >p.json", "rm p.json"], *self.profile())

    def test_a_refusal_of_an_unknown_call_is_not_silent(self):
        self.assertIn('"mkdri" does nothing', self.jail("true", *self.profile(refusal("mkdri"))).stderr)

    def test_a_malformed_profile_is_named(self):
        for rule, cause in (
            (refusal("socket", arg=[]), 'unknown key "arg"'),
            (refusal("socket", action="SCMP_ACT_NOTIFY"), "SCMP_ACT_NOTIFY"),
            (refusal("socket", args=[family(1, index=6)]), '"index"'),
            (refusal("socket", args=[family(-1)]), '"value"'),
            (refusal("socket", args=[family(1, "==")]), '"op"'),
            (refusal("socket", names="socket"), '"names"'),
            (refusal("socket", includes={"minKernel": 5}), "minKernel"),
            ({"action": "SCMP_ACT_KILL"}, '"names"'),
        ):
            with self.subTest(cause):
                self.assert_stops(self.profile(refusal("acct"), rule), "p.json", "syscalls[1]", cause)
        self.assert_stops(self.profile(refusal("execve")), "p.json", "execve")
        for text, cause in (("", "JSON"), ("{\n\n,", "line 3"), ("[]", "object"), ("{}", "defaultAction"), (" " * (2 << 20), "1 MiB")):
            with self.subTest(cause):
                self.assert_stops(["--seccomp", self.write("bad.json", text)], "bad.json", cause)
        self.assert_stops(["--seccomp", "strcit"], "strcit", "strict")

    def test_a_file_from_windows(self):
        path = self.write("p.json", '\ufeff{\r\n"defaultAction": "SCMP_ACT_ALLOW",\r\n"syscalls": null}\r\n')
        self.assertEqual(self.out("echo ran", "--seccomp", path), "ran")
