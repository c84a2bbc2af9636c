# SPDX-License-Identifier: MIT
"""What only a whole system can show: systemd's scopes, the controllers, and the helper's unit.

It runs in an ordinary user's login, in a VM that has no network device.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

HOG = "x = bytearray(b'x') * (%d << 20); print('held')"
SPIN = """import time
start = time.monotonic(), time.process_time()
while time.monotonic() < start[0] + 6: pass
print((time.process_time() - start[1]) / (time.monotonic() - start[0]))"""


def leftovers():
    return [path for path in Path("/sys/fs/cgroup").rglob("agentjail-*") if "bpfd" not in path.name]


class System(unittest.TestCase):
    def setUp(self):
        self.assertEqual(os.listdir("/sys/class/net"), ["lo"])
        self.assertNotEqual(os.getuid(), 0)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir=Path.home())))
        self.addCleanup(self.assert_nothing_is_left)

    def assert_nothing_is_left(self):
        for _ in range(300):
            try:
                if not leftovers():
                    return
            except FileNotFoundError:
                pass
            time.sleep(0.1)
        self.fail(leftovers())

    def jail(self, *words, before=()):
        return subprocess.run([*before, "agentjail", "--log=log", *words], cwd=self.folder, capture_output=True, text=True)

    def events(self, name):
        return [line for line in map(json.loads, (self.folder / "log").read_text().splitlines()) if line["event"] == name]

    def test_doctor_finds_everything(self):
        checks = json.loads(subprocess.check_output(["agentjail", "doctor", "--json"], cwd=self.folder))["checks"]
        self.assertEqual([check for check in checks if check["status"] != "ok" and check["name"] != "vm"], [])

    def test_the_hook_names_the_process(self):
        done = self.jail("--bpf=require", "curl", "-sS", "http://203.0.113.7:81")
        self.assertEqual(done.returncode, 7, done.stderr)
        (refusal,) = self.events("connect")
        self.assertEqual((refusal["layer"], refusal["comm"]), ("bpf", "curl"))
        self.assertTrue(self.events("start")[0]["layers"]["landlock"])

    def test_memory(self):
        for before in ([], ["systemd-run", "-q", "--user", "--scope", "-p", "Delegate=yes"]):
            limited = ("--bpf=require", "--memory=100M", sys.executable, "-c")
            done = self.jail(*limited, HOG % 20, before=before)
            self.assertEqual((done.stdout, done.stderr), ("held\n", ""))
            done = self.jail(*limited, HOG % 300, before=before)
            self.assertEqual((done.returncode, done.stdout), (137, ""))
            self.assertIn("out of memory", done.stderr)
        self.assertEqual([event["name"] for event in self.events("limit")], ["memory", "memory"])

    def test_the_box_can_read_its_limits(self):
        done = self.jail("--memory=100M", "--cpus=0.5", "cat", "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/cpu.max")
        self.assertEqual(done.stdout.split(), [str(100 << 20), "50000", "100000"], done.stderr)

    def test_cpus(self):
        done = self.jail("--cpus=0.2", sys.executable, "-c", SPIN)
        self.assertLess(float(done.stdout), 0.25, done.stderr)
        self.assertGreater(float(self.jail(sys.executable, "-c", SPIN).stdout), 0.25)

    def test_an_inner_sandbox_cannot_lift_a_limit(self):
        lift = "mkdir /tmp/c; mount -t cgroup2 none /tmp/c; for f in $(find /tmp/c -name memory.max); do echo max >$f; done"
        script = f'{lift}; {sys.executable} -c "{HOG % 300}"'
        self.assertEqual(self.jail("--seccomp=nested", "--memory=100M", "unshare", "-rmC", "sh", "-c", script).returncode, 137)

    def test_a_killed_launcher_leaves_no_cgroup(self):
        words = ["agentjail", "--bpf=require", "--memory=100M", "--cpus=1", "sh", "-c", "echo; sleep 999"]
        with subprocess.Popen(words, cwd=self.folder, stdout=subprocess.PIPE) as box:
            box.stdout.readline()
            self.assertTrue(leftovers())
            box.kill()


if __name__ == "__main__":
    unittest.main(verbosity=2)
