# SPDX-License-Identifier: MIT
"""Limits, and Landlock. tests/vm proves --memory and --cpus, which need systemd."""

import os
import signal

from lab import processes
from lab.harness import SLOWDOWN, Case, not_with
from lab.refusals import Because


class Timeout(Case):
    def test_term_and_then_kill(self):
        self.assertEqual(self.jail("exit 3", "--timeout", "1h").returncode, 3)
        limit = f"{2 * SLOWDOWN:g}s"  # the trap must be set by then
        done = self.jail("trap 'echo term' TERM; setsid nohup sleep 999 & while :; do sleep 0.1; done", "--timeout", limit)
        self.assertEqual((done.returncode, done.stdout), (124, "term"))
        self.assertIn(f"--timeout {limit}", done.stderr)
        self.event(event="limit", name="timeout")
        self.until(lambda: not processes.running(), "every process to end")

    def test_a_later_layer_lifts_it(self):
        policy = self.write("~/p.conf", "timeout = 0.1s\n")
        self.assertEqual(self.cli("--policy", policy, "sleep", "999").returncode, 124)
        self.assertEqual(self.cli("--policy", policy, "--timeout", "none", "sleep", "0.3").returncode, 0)


class Room(Case):
    @not_with("--tier gvisor")
    def test_pids_counts_only_the_box(self):
        def inside():
            for count in range(1, 100):
                try:
                    if os.fork() == 0:
                        signal.pause()
                except BlockingIOError:
                    return count

        for _ in range(30):
            self.spawn("sleep", "999")
        self.assertEqual(self.python(inside, "--pids", "20"), 20)

    def test_the_private_folders_are_bounded(self):
        fill = "head -c {} /dev/zero >{}/x && rm {}/x || ! rm {}/x".format
        folders = ("/tmp", "/var/tmp", "/dev/shm", "~")
        too_large = [Because(fill("9M", *[at] * 3), "No space left") for at in folders]
        self.assert_only([fill("1M", *[at] * 3) for at in folders], too_large, "--tmp-size=8M")

    def test_bad_values(self):
        for option, value in (("timeout", "soon"), ("pids", "0"), ("memory", "1.5X"), ("memory", "1K"), ("cpus", "-1")):
            self.assert_stops([f"--{option}={value}"], f"--{option}")

    def test_a_limit_that_cannot_be_enforced(self):
        self.wrapper = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/fs/cgroup && exec "$@"', "sh"]
        self.assertEqual(self.out("echo ran", "--bpf=off"), "ran")
        for option in ("--memory=512M", "--cpus=1"):
            self.assert_stops([option], option.partition("=")[0], "fix:")


@not_with("--tier gvisor")
class Landlock(Case):
    def setUp(self):
        super().setUp()
        self.jail("true")
        if not self.event(event="start")["layers"]["landlock"]:
            self.skipTest("needs a kernel with Landlock")

    def test_it_holds_where_the_mounts_do_not_reach(self):
        """A read-only mount lets a pipe be written."""
        self.write("/srv/data/file")
        self.host("mkfifo /srv/data/pipe")
        self.assert_only([": <>/srv/data/pipe"], [], "--ro=/srv/data", "--seccomp=nested")
        self.assert_only(["ls /srv/data"], [": <>/srv/data/pipe"], "--ro=/srv/data")
        self.assert_only(["touch /tmp/a; mkdir d; mv /tmp/a d/; ln d/a b"], ["touch /dev/new"])

    def test_an_inner_sandbox_can_still_mount(self):
        self.assert_only(["unshare -rm mount -t tmpfs none /tmp"], [], "--seccomp=nested")
