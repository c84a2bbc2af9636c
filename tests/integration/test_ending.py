# SPDX-License-Identifier: MIT
"""A run ends when it is asked to, whatever has stopped reading, and keeps what it has to say."""

import contextlib
import ctypes
import json
import os
import select
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

from lab import hosts, layout, mounts, processes, servers
from lab.harness import ALLOW, CURL, SLOWDOWN, Case, mostly_waits, not_with

CTRL_Q, CTRL_S = b"\x11", b"\x13"
TIMEOUT = f"--timeout={2 * SLOWDOWN:g}s"  # the command must have begun by then
PLANT = "mkdir -p sub && git init -q sub && git -C sub config core.fsmonitor evil"
SECRET = ("--secret", "TOKEN@allowed.test", "--secret-from", "TOKEN=cmd:echo made-up-value-0123")
REVOKE = ("--secret-revoke", "TOKEN=cat >revoked")


def fill(writer):
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, b"." * 4096)
    os.set_blocking(writer, True)


def read_all(reader, pause=0):
    data = b""
    with contextlib.suppress(OSError):  # a pty ends with EIO
        while chunk := os.read(reader, 4096):
            data += chunk
            time.sleep(pause)
    return data.decode()


class Ending(Case):
    def launch(self, kind, script, *options, full=False):
        """Starts a box whose stdout and stderr nobody reads yet. Returns it and the reading end."""
        makers = {"terminal": os.openpty, "pipe": os.pipe, "socket": lambda: [end.detach() for end in socket.socketpair()]}
        reader, writer = makers[kind]()
        self.addCleanup(os.close, reader)
        if full and kind == "terminal":
            os.write(reader, CTRL_S)
            self.until(lambda: not select.select([], [writer], [], 0)[1], "the terminal to stop")
        elif full:
            fill(writer)
        self.path("up").unlink(missing_ok=True)
        process = self.spawn(*self.argv(*options, "--", "bash", "-c", f"touch up; {script}"), stdout=writer, stderr=writer)
        os.close(writer)
        self.until(self.path("up").exists, "the command")
        return process, reader

    def states(self):
        return [run["state"] for run in json.loads(self.subcommand("ps", "--json").stdout)]

    def await_audit(self):
        self.until(lambda: self.events(event="guard", action="changed"), "the audit")


class StalledReader(Ending):
    @mostly_waits
    def test_the_timeout_ends_the_run(self):
        boxes = [self.launch(kind, "exec yes", TIMEOUT)[0] for kind in ("terminal", "pipe", "socket")]
        self.assertEqual([box.wait() for box in boxes], [124] * 3)
        self.assertEqual([event["lost_output"] > 0 for event in self.events(event="exit")], [True] * 3)

    @mostly_waits
    def test_stop_ends_the_run(self):
        for kind in ("terminal", "pipe"):
            with self.subTest(kind):
                box, _ = self.launch(kind, "exec yes", full=True)
                self.assertEqual(self.states(), ["running"])
                self.assertIn("Stopped", self.subcommand("stop").stdout)
                self.assertEqual(box.wait(), 143)

    def test_sigterm_ends_the_run(self):
        box, _ = self.launch("terminal", "echo more; exec sleep 100", full=True)
        box.terminate()
        self.assertEqual(box.wait(), 143)

    def test_secrets_are_revoked_and_findings_logged_before_the_wait(self):
        box, reader = self.launch("terminal", f"{PLANT}; echo last", *SECRET, *REVOKE, full=True)
        self.until(lambda: self.events(action="revoked"), "the revocation")
        self.await_audit()
        self.assertEqual((self.read("~/revoked"), self.states()), ("made-up-value-0123\n", ["running"]))
        os.write(reader, CTRL_Q)
        self.assertRegex(read_all(reader), r"(?s)last\r\n.*check this.*sub/\.git/config")
        self.assertEqual(box.wait(), 0)
        self.assertNotIn("lost_output", self.event(event="exit"))

    def test_findings_that_nobody_read_make_the_run_fail(self):
        box, _ = self.launch("pipe", PLANT, full=True)
        self.await_audit()
        box.send_signal(signal.SIGINT)
        self.assertEqual(box.wait(), 130)
        self.assertGreater(self.event(event="exit", status=130)["lost_output"], 0)

    def test_the_timeout_outlives_the_command(self):
        box, _ = self.launch("terminal", "seq 2000", TIMEOUT, full=True)
        self.assertEqual(box.wait(), 124)

    def test_the_notice_of_a_review(self):
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        fill(writer)
        box = self.spawn(*self.argv("--review", TIMEOUT, "--", "touch", "new"), stderr=writer)
        self.assertEqual(box.wait(), 124)
        self.assertIn("new", self.subcommand("diff", "--list").stdout)

    @not_with("--tier gvisor")  # there the command's output passes through one more queue
    def test_a_slow_reader_loses_nothing_after_a_stop(self):
        box, reader = self.launch("terminal", "trap 'seq 4000; exit 5' TERM; : >armed; sleep 100 & wait")
        self.until(self.path("armed").exists, "the trap")
        box.terminate()
        self.assertEqual(read_all(reader, pause=0.5).split(), [str(n) for n in range(1, 4001)])
        self.assertEqual(box.wait(), 5)


class StalledLog(Ending):
    def start_with_full_log(self, script, *options):
        self.log = None
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        box = self.start(script, *options, "--log", f"/dev/fd/{writer}", pass_fds=[writer])
        fill(writer)
        os.close(writer)
        return box, reader

    def test_signals_and_ps_work_while_connections_wait(self):
        box, _ = self.start_with_full_log(f"read; echo asking; while :; do {CURL} -s http://allowed.test; done", *ALLOW)
        self.assertEqual(box.ask(), "asking")
        self.assertEqual(self.states(), ["running"])
        box.process.terminate()
        done = box.finish()
        self.assertEqual((done.returncode, servers.seen.connections), (143, []))
        self.assertIn("could not be written", done.stderr)

    def test_a_late_reader_gets_every_line(self):
        box, reader = self.start_with_full_log(f"read; {PLANT}")
        box.process.stdin.close()
        self.assertIn("check this", box.process.stderr.readline())
        lines = [json.loads(line.lstrip(".")) for line in read_all(reader).splitlines()]
        self.assertEqual([line["event"] for line in lines], ["start", "guard", "exit"])
        self.assertEqual(box.process.wait(), 0)


class Signals(Ending):
    def test_a_start_that_waits_is_cancelled_and_tidied_up(self):
        # The start waits for its log's reader, with the box made and the stand-ins in place.
        self.log = None
        before = sorted(os.listdir(self.cwd))
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            with self.subTest(number):
                reader, writer = os.pipe()
                self.addCleanup(os.close, reader)
                self.addCleanup(os.close, writer)
                fill(writer)
                box = self.spawn(*self.argv("--log", f"/dev/fd/{writer}", "--", "echo", "ran"), pass_fds=[writer])
                self.until(lambda: any(process.depth for process in processes.running()), "the box's init")
                box.send_signal(number)
                self.assertEqual((box.communicate()[0], box.returncode), ("", 128 + number))
                self.assertEqual(sorted(os.listdir(self.cwd)), before)

    def test_an_upload_that_a_server_does_not_take_is_given_up(self):
        upload = f"head -c 1M /dev/zero >/dev/tcp/other.test/{hosts.HELD_PORT}; exit 3"
        box = self.start(upload, f"--allow=other.test:{hosts.HELD_PORT}")
        self.until(lambda: servers.seen.connections and not any(p.command[:1] == ["agentjail-init"] for p in processes.running()), "the box's end")
        self.assertIn("Stopped", self.subcommand("stop").stdout)
        self.assertRegex(box.finish().stderr, "other.test")
        self.assertEqual(self.events()[-1]["status"], 3)

    def test_a_slow_revocation_goes_on_alone(self):
        slow = "TOKEN=touch begun; until [ -e go ]; do sleep .02; done; cat >revoked"
        box = self.start(PLANT, *SECRET, "--secret-revoke", slow, stderr=subprocess.STDOUT)
        self.until(self.path("~/begun").exists, "the revocation")
        self.assertEqual(self.states(), ["running"])
        box.process.terminate()
        self.assertEqual(box.process.wait(), 0)
        self.write("~/go")
        self.assertRegex(box.finish().stdout, r"(?s)check this.*TOKEN was not revoked yet")
        self.assertEqual(self.read("~/revoked"), "made-up-value-0123\n")


class StuckProcess(Ending):
    @mostly_waits
    @not_with("--tier gvisor")  # the guest's file access goes through another process
    def test_one_that_sigkill_cannot_end(self):
        self.need_root()
        if not os.access("/dev/fuse", os.W_OK):
            self.skipTest("needs /dev/fuse")
        box = self.start("read; cat /srv/stuck/dead/x", "--ro", self.mount_fuse())
        box.process.stdin.close()
        # Once the daemon has taken a request, the caller waits for the answer through any signal.
        os.read(self.device, 1 << 20)
        self.assertIn("Stopped", self.subcommand("stop").stdout)
        self.assertEqual(box.process.wait(), 137)
        self.assertIn("stuck in the kernel", box.process.stderr.readline() + box.process.stderr.readline())

    def mount_fuse(self):
        folder = self.write("/srv/stuck/dead/covered").parent
        self.device = os.open("/dev/fuse", os.O_RDWR)
        options = f"fd={self.device},rootmode=40000,user_id={layout.UID},group_id={layout.UID},allow_other"
        self.assertEqual(ctypes.CDLL(None).mount(b"dead", bytes(folder), b"fuse", 0, options.encode()), 0)
        self.addCleanup(mounts.unmount, folder)
        self.addCleanup(os.close, self.device)
        (number,) = struct.unpack_from("8xQ", os.read(self.device, 1 << 20))
        os.write(self.device, struct.pack("IiQII56x", 80, 0, number, 7, 31))  # the answer to FUSE_INIT
        return folder.parent


class Listing(Ending):
    def test_runs_that_do_not_answer_hide_no_other(self):
        box = self.start("read")
        (own,) = Path(self.env["XDG_RUNTIME_DIR"], "agentjail").iterdir()
        # Waited for one by one, these would outlast the test's time limit.
        for number in range(300):
            wedged = socket.socket(socket.AF_UNIX)
            self.addCleanup(wedged.close)
            path = own.with_name(f"{number:012x}-0.sock")
            wedged.bind(str(path))
            wedged.listen()
            os.chown(path, own.stat().st_uid, -1)
        self.assertEqual(sorted(self.states()), ["running"] + ["silent"] * 300)
        box.finish()
