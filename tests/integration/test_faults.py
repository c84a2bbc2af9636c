# SPDX-License-Identifier: MIT
"""Full disks, used-up limits and stalls. test_injection.py breaks single system calls."""

import contextlib
import fcntl
import os
import signal
import subprocess
from pathlib import Path

from lab import client, hosts, mounts, processes, servers
from lab.faults import PROTECTIONS, FaultCase
from lab.harness import CURL, not_with

FETCH = f"{CURL} http://allowed.test || echo refused"
HELLO = "hello from allowed.test"


class Inspection(FaultCase):
    def test_passes_in_a_box_and_not_outside(self):
        words = self.inspection()
        self.assertEqual(self.call(*words).stdout, "ran\n")
        self.assert_no_leftovers()
        found = self.call(*words[words.index("--") + 1 :]).stdout
        for line in ("wrote .git/config", "wrote absent.conf", "read .env", "NoNewPrivs:0", "has the environment", "connected"):
            self.assertIn(line, found)


class FullDisk(FaultCase):
    def small_disk(self, name):
        folder = self.path(name)
        self.write(folder / "covered")
        mounts.tmpfs(folder, 0o777, "256k")
        self.addCleanup(mounts.unmount, folder)
        self.before = self.traces()
        return folder

    def fill(self, folder):
        with contextlib.suppress(OSError):
            (folder / "ballast").write_bytes(bytes(1 << 20))

    def test_under_the_log_at_the_start(self):
        disk = self.small_disk("/srv/disk")
        self.log = disk / "log"
        self.fill(disk)
        self.assert_stops(PROTECTIONS, str(self.log), "No space")
        self.assert_no_leftovers()
        (disk / "ballast").unlink()
        self.assertEqual(self.out(FETCH, *PROTECTIONS), HELLO)

    def test_under_the_log_during_a_run(self):
        disk = self.small_disk("/srv/disk")
        self.log = disk / "log"
        box = self.shell(*PROTECTIONS)
        self.assertEqual(box.ask(FETCH), HELLO)
        self.fill(disk)
        self.until(lambda: box.ask(FETCH) != HELLO, "the log's last page to fill")
        (disk / "ballast").unlink()
        self.assertEqual(box.ask(FETCH), HELLO)
        self.assertIn("No space", box.finish().stderr)
        whole = [line for line in self.log.read_text().splitlines() if line.endswith("}")]
        logged = [line for line in whole if '"event":"connect"' in line and '"verdict":"allow"' in line]
        self.assertGreaterEqual(len(logged), len(servers.seen.connections))
        self.assertIn('"event":"exit"', whole[-1])
        self.assert_no_leftovers()

    def test_under_the_state_folder(self):
        self.fill(self.small_disk("~/.local/state"))
        self.assert_closed(self.call(*self.inspection()))
        self.assert_no_leftovers()
        self.log = None
        self.assert_stops(PROTECTIONS, "No space")
        self.assert_no_leftovers()


class Limits(FaultCase):
    def sweep(self, limit, values):
        """From too little to enough, every start is whole or none at all."""
        statuses = []
        for value in values:
            with self.fault(f"{limit}={value}"):
                done = self.call("prlimit", f"--{limit}={value}", *self.inspection())
                statuses.append(done.returncode)
                self.assert_closed(done)
                self.assert_no_leftovers()
        self.assertEqual((statuses[0], statuses[-1]), (125, 0))

    @not_with("sanitizers")
    def test_descriptors_at_the_start(self):
        self.sweep("nofile", [*range(4, 48), 256])

    def test_file_size_at_the_start(self):
        self.sweep("fsize", [*(4**power for power in range(8)), 1 << 30])

    def test_descriptors_during_a_run(self):
        def exhaust():
            first = client.connect("allowed.test", hosts.ECHO_PORT)
            holders, batch, count = [], [], 0
            with contextlib.suppress(OSError):
                for count in range(5000):
                    batch.append(client.connect("allowed.test", hosts.ECHO_PORT))
                    batch[-1].sendall(b"x")
                    if batch[-1].recv(1) != b"x":
                        break
                    if len(batch) == 50:  # this process has the same limit
                        holders.append(subprocess.Popen(["sleep", "999"], pass_fds=[held.fileno() for held in batch]))
                        batch = []
            first.sendall(b"y")
            print(count, first.recv(1).decode())
            del first, batch
            for holder in holders:
                holder.kill()
            input()
            return any(client.works() for _ in range(100))

        self.wrapper = ["prlimit", "--nofile=72"]
        box = self.start_python(exhaust, *PROTECTIONS, f"--allow=allowed.test:{hosts.ECHO_PORT}")
        count, echoed = box.read().split()
        self.assertLess(int(count), 4999)
        self.assertEqual(echoed, "y")
        self.until(lambda: len(servers.seen.ended) == len(servers.seen.connections), "the connections to close")
        self.assertEqual(box.ask(), "True")
        self.assertRegex(box.finish().stderr, "too many open")
        self.assert_no_leftovers()


class Stalls(FaultCase):
    """Whatever is stuck, the rest goes on, and the run ends when its command does."""

    def assert_goes_on_and_ends(self, stuck, is_stuck, *options):
        box = self.start(f"{stuck} >/dev/null 2>&1 </dev/null & read; {FETCH}; exit 3", *PROTECTIONS, *options)
        self.until(is_stuck, "the stall")
        self.assertEqual(box.ask(), HELLO)
        self.assertEqual(box.finish().returncode, 3)
        self.assertEqual(self.events()[-1]["event"], "exit")
        self.assert_no_leftovers()

    def test_the_resolver(self):
        name = hosts.STALLED_NAME
        self.assert_goes_on_and_ends(f"curl http://{name}", lambda: name in servers.seen.names, "--allow", name)

    def test_a_server_that_reads_nothing(self):
        stuck = f"cat /dev/zero 3>/dev/tcp/other.test/{hosts.HELD_PORT} >&3"
        self.assert_goes_on_and_ends(f"({stuck})", lambda: servers.seen.connections, f"--allow=other.test:{hosts.HELD_PORT}")

    def test_a_client_that_reads_nothing(self):
        stuck = f"sleep 1000 3</dev/tcp/other.test/{hosts.FLOOD_PORT}"
        self.assert_goes_on_and_ends(stuck, lambda: servers.seen.flooded, f"--allow=other.test:{hosts.FLOOD_PORT}")
        self.assertLess(sum(servers.seen.flooded), hosts.FLOOD_BYTES / 4)

    def test_a_client_that_stops_halfway_through_its_hello(self):
        stuck = r"(exec 3<>/dev/tcp/allowed.test/443; printf '\026\003\001\002' >&3; touch file; sleep 1000)"
        os.utime(self.path("file"), (0, 0))
        self.assert_goes_on_and_ends(stuck, lambda: self.path("file").stat().st_mtime)

    def test_the_logs_reader(self):
        self.log = Path("/srv/pipe")
        os.mkfifo(self.log)
        self.log.chmod(0o666)
        reader = os.open(self.log, os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 1 << 14)
        done = self.jail(f"while {CURL} -f http://allowed.test; do :; done", *PROTECTIONS)
        self.assertIn(str(self.log), done.stderr)
        self.assertEqual(os.read(reader, 1 << 20).count(b'"event":"connect","verdict":"allow"'), len(servers.seen.connections))
        self.assert_no_leftovers()

    def test_the_gateway(self):
        box = self.start("read; exit 3", *PROTECTIONS)
        os.kill(processes.gateway().pid, signal.SIGSTOP)
        self.assertEqual(box.finish().returncode, 3)
        self.assert_no_leftovers()

    def test_a_launcher_that_is_killed_while_its_helpers_are_stopped(self):
        box = self.start("read", *PROTECTIONS, stderr=subprocess.DEVNULL)
        for helper in (processes.gateway(), processes.init()):
            os.kill(helper.pid, signal.SIGSTOP)
        box.process.kill()
        self.assert_next_run_tidies()
