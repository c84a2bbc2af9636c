# SPDX-License-Identifier: MIT
"""agentjail-bpfd, started by hand, serving an ordinary user."""

import os
import re
import socket
import struct
import subprocess
from pathlib import Path

from lab import layout, processes
from lab.harness import ALLOW, CURL, Case, not_with
from lab.hosts import OTHER

SOCKET = "/run/agentjail-bpfd.socket"
REQUEST = struct.Struct("=HHI28x")
OPEN, ATTACH, UPDATE = 1, 2, 3
CALLER = 0xFFFFFFFF


@not_with("--tier gvisor")
class Helper(Case):
    def setUp(self):
        super().setUp()
        self.need_root()
        self.assert_stops(["--bpf=require"], "agentjail-bpfd", "fix:")
        self.program = Path(self.binary).parents[1] / "libexec/agentjail/agentjail-bpfd"
        self.helper = subprocess.Popen([self.program])
        self.addCleanup(self.helper.wait)
        self.addCleanup(self.helper.terminate)
        # The file appears at bind(), before the helper listens. The flag here is __SO_ACCEPTCON.
        listening = lambda: re.search(rf" 00010000 .* {SOCKET}$", Path("/proc/net/unix").read_text(), re.MULTILINE)
        self.until(listening, "the helper to listen")

    def cgroups(self):
        return list(layout.cgroup().glob("agentjail-*"))

    def connect(self):
        """As `dev`: the helper goes by the ids that a socket had when it connected."""
        os.seteuid(layout.UID)
        try:
            caller = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            caller.connect(SOCKET)
        finally:
            os.seteuid(0)
        return caller

    def failure(self, caller, request, *descriptors):
        socket.send_fds(caller, [request], descriptors)
        return caller.recv(4096).rstrip(b"\0").decode()

    def assert_serves(self):
        self.assert_reaches(["https://allowed.test"], [f"http://{OTHER}:8080"], "--bpf=require", *ALLOW)
        self.event(event="connect", verdict="deny", layer="bpf", comm="curl", address=OTHER)

    def test_the_hook_works_and_leaves_nothing(self):
        self.assert_serves()
        self.assertEqual(self.cgroups(), [])
        box = self.shell("--bpf=require")
        self.assertEqual(len(self.cgroups()), 1)
        self.assertEqual(self.subcommand("allow", OTHER).returncode, 0)
        self.assertIn("hello", box.ask(f"{CURL} http://{OTHER}"))
        box.process.kill()
        self.until(lambda: not self.cgroups(), "the cgroup to go")

    def test_it_keeps_only_the_capabilities_it_needs(self):
        (helper,) = (process for process in processes.running() if process.pid == self.helper.pid)
        dac_override, net_admin, perfmon, bpf = (1 << bit for bit in (1, 12, 38, 39))
        self.assertEqual(int(helper.status["CapPrm"], 16), dac_override | net_admin | perfmon | bpf)
        done = self.call(self.program)
        self.assertEqual(done.returncode, 125)
        self.assertIn("as root", done.stderr)

    def test_bad_requests_are_refused_and_it_carries_on(self):
        for request, cause in (
            (b"x", "size"),
            (bytes(60000), "size"),
            (REQUEST.pack(9, OPEN, CALLER), "version"),
            (REQUEST.pack(1, UPDATE, CALLER), "order"),
            (REQUEST.pack(1, OPEN, layout.SECOND_UID), "another user"),
        ):
            self.assertIn(cause, self.failure(self.connect(), request))
        self.assert_serves()

    def test_it_confines_no_process_but_the_callers_own_box(self):
        self.shell("--bpf=off")
        for victim in (self.spawn("sleep", "999").pid, processes.init().pid):
            before = Path(f"/proc/{victim}/cgroup").read_text()
            caller = self.connect()
            self.assertEqual(self.failure(caller, REQUEST.pack(1, OPEN, CALLER)), "")
            with open(os.pidfd_open(victim)) as pidfd:
                self.assertIn("own box", self.failure(caller, REQUEST.pack(1, ATTACH, 0), pidfd.fileno(), caller.fileno()))
            self.assertEqual(Path(f"/proc/{victim}/cgroup").read_text(), before)

    def test_boxes_are_capped_for_each_user(self):
        callers = [self.connect() for _ in range(64)]
        self.assert_stops(["--bpf=require"], "at most 64")
        callers[0].close()
        self.until(lambda: self.cli("--bpf=require", "true").returncode == 0, "a free place")
