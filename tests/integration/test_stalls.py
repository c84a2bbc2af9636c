# SPDX-License-Identifier: MIT
"""A dead mount or a huge policy does not stall a start."""

import ctypes
import os
import select
import signal
import struct
from pathlib import Path

from lab import layout, mounts
from lab.harness import Case

DEAD = "/srv/dead"
FUSE_INIT = 26


class DeadMounts(Case):
    def setUp(self):
        super().setUp()
        self.need_root()
        if not os.access("/dev/fuse", os.W_OK):
            self.skipTest("needs /dev/fuse")

    def mount_dead(self, folder=DEAD):
        """A FUSE mount whose daemon says hello, and never answers again. Returns its device."""
        os.makedirs(folder)
        self.addCleanup(os.rmdir, folder)
        device = os.open("/dev/fuse", os.O_RDWR)
        options = f"fd={device},rootmode=40000,user_id={layout.UID},group_id={layout.UID},allow_other"
        self.assertEqual(ctypes.CDLL(None).mount(b"dead", folder.encode(), b"fuse", 0, options.encode()), 0)
        self.addCleanup(mounts.unmount, Path(folder))
        self.addCleanup(os.close, device)
        _, kind, number = struct.unpack_from("IIQ", os.read(device, 1 << 20))
        self.assertEqual(kind, FUSE_INIT)
        os.write(device, struct.pack("IiQII56x", 80, 0, number, 7, 31))
        return device

    def test_every_way_to_one_costs_one_wait(self):
        self.mount_dead()
        self.write_script("~/bin/tool", "echo works")
        self.host(f"ln -s {DEAD}/x ~/bin/gone; ln -s {DEAD}/bin ~/linked")
        folders = f"{layout.HOME}/bin:{self.env['PATH']}"
        self.env |= {name: f"{DEAD}/x" for name in ("JAVA_HOME", "RUSTUP_HOME", "SSL_CERT_FILE", "GITHUB_ENV")}
        path = f"PATH={DEAD}/bin:{layout.HOME}/linked:{folders}"
        done = self.call("env", path, *self.argv("--inspect", "--allow", "allowed.test", "sh", "-c", "tool; echo $PATH"))
        self.assertEqual(done.stdout.split(), ["works", folders], done.stderr)
        self.assertEqual(done.stderr.count(f"{DEAD} did not answer"), 1, done.stderr)

    def test_one_in_a_system_folder(self):
        self.mount_dead("/opt/dead")
        done = self.call("env", f"PATH=/opt/dead/bin:{self.env['PATH']}", *self.argv("echo", "ran"))
        self.assertEqual(done.stdout, "ran\n")
        self.assertRegex(done.stderr, "/opt/dead did not answer.*\n  fix: ")

    def test_one_in_a_workspace_that_gets_a_snapshot(self):
        self.host("mkdir -p deep/er")
        self.mount_dead(str(self.path("deep/er/dead")))
        self.assertRegex(self.jail("rm file", "--snapshot", "yes").stderr, "did not answer(.|\n)*lacks these.*\n +deep/er/dead")
        self.assertEqual(self.subcommand("undo").returncode, 0)
        self.assertEqual(self.read("file"), "one\n")

    def test_one_that_nothing_leads_to_is_not_touched(self):
        device = self.mount_dead()
        self.assertEqual(self.jail("true").stderr, "")
        self.assertEqual(select.select([device], [], [], 0)[0], [])

    def test_one_that_the_user_names_stops_the_run(self):
        self.mount_dead()
        self.assert_stops(["--ro", f"{DEAD}/data"], "did not answer", "--ro")

    def test_a_signal_ends_the_wait(self):
        device = self.mount_dead()
        run = self.spawn("env", f"PATH={DEAD}:{self.env['PATH']}", *self.argv("sleep", "100"))
        os.read(device, 1 << 20)  # once its request is taken, not even SIGKILL ends the caller
        run.send_signal(signal.SIGTERM)
        run.communicate()
        self.assertIn(run.returncode, (-signal.SIGTERM, 128 + signal.SIGTERM))


class HugePolicies(Case):
    def policy(self, key, count):
        return "--policy", self.write("~/big.conf", "".join(f"{key} = ~/data/{n}\n" for n in range(count)))

    def test_ro_and_rw_lines_have_a_limit(self):
        self.write("~/data/x")
        self.host("cd ~/data; seq 0 999 | xargs mkdir")
        for key in "ro", "rw":
            self.assert_stops(self.policy(key, 20000), "1000 paths at most")
            self.assertEqual(self.out("ls ~/data | wc -l", *self.policy(key, 1000)), "1000")

    def test_hide_lines_for_what_the_box_does_not_see(self):
        self.assertEqual(self.out("echo ran", *self.policy("hide", 20000)), "ran")
