# SPDX-License-Identifier: MIT
"""The slower tests of --tier vm."""

import json
import os
import signal
from pathlib import Path

from lab import layout
from lab.harness import CURL, mostly_waits
from lab.terminal import OnPty
from lab.vm import VmCase

DEBIAN_13 = layout.AGENTS / "trixie"
FILES = int(os.environ.get("AGENTJAIL_TEST_FILES", 100000))


class Agent(VmCase):
    seconds = 900

    def work(self, command, script):
        """What the script prints. It goes to a file, since codex does not wait for a slow command's output."""
        self.env["ANTHROPIC_API_KEY"] = self.env["CODEX_API_KEY"] = "sk-MadeUpKeyThatIsLongEnough0123456789"
        done, _ = self.agent(command, [f"{{ {script}; }} >work.txt 2>&1"], *self.tier, "--protect", "file")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertNotIn("agentjail:", done.stderr)
        return self.read("work.txt").strip()

    def test_claude_completes_a_task(self):
        self.assertEqual(self.work("claude -p go --dangerously-skip-permissions", "uname -r"), self.modules.name)

    def test_codexs_own_sandbox_leaves_the_guard_in_force(self):
        said = self.work("codex exec -s workspace-write go", "read first </proc/1/comm; echo $first; echo x >>file")
        self.assertRegex(said, "(?s)^(bwrap|codex).*Read-only")
        self.assertEqual(self.read("file"), "one\n")


class Files(VmCase):
    seconds = 900

    def test_more_files_than_the_server_has_descriptors(self):
        self.host(f"mkdir tree; cd tree; for d in $(seq {FILES // 500}); do mkdir $d; (cd $d; touch $(seq 500)); done")
        self.wrapper = ["prlimit", f"--nofile={FILES // 5}"]
        done = self.jail("find tree -type f -size 0 | wc -l", *self.tier)
        self.assertEqual((done.stdout, done.stderr), (str(FILES), ""))

    def test_review_limits_ipv6_and_the_last_bytes(self):
        self.need_ipv6()
        script = f"""echo two >file; {CURL} -6 https://dual.test
            perl -e 'for (1 .. 99) {{ $p = fork // last; $p or sleep 999; push @p, $p }} kill 9, @p; wait for @p; print @p + 0, "\\n"'
            exec head -c 3000000 /dev/zero >/dev/tcp/127.0.0.1/5101"""
        counter = self.spawn("socat", "-u", "TCP-LISTEN:5101,bind=127.0.0.1", "SYSTEM:sleep 3; wc -c >~/count")
        done = self.jail(script, *self.tier, "--review", "--pids", "20", "--allow", "dual.test,localhost:5101")
        self.assertEqual(done.stdout, "hello from dual.test\n18", done.stderr)
        counter.wait()
        self.until(lambda: self.read("~/count") == "3000000\n", "every byte")
        self.assertEqual(self.read("file"), "one\n")
        self.assertIn("+two", self.subcommand("diff").stdout)

    def test_a_workspace_of_roots(self):
        self.become_root()
        self.cwd = Path("/root/project")
        self.cwd.mkdir()
        done = self.jail("id -u; echo a >new", *self.tier)
        self.assertEqual((done.stdout, (self.cwd / "new").stat().st_uid), ("0", 0), done.stderr)


class Debian13(VmCase):
    def test_its_own_programs_and_kernel_on_two_processors(self):
        """It has the Rust virtiofsd, and compressed modules."""
        if not (DEBIAN_13 / "boot").exists():
            self.skipTest("needs Debian 13's files; run `make deps check-vm-tier-all`")
        (release,) = (path.name for path in DEBIAN_13.glob("usr/lib/modules/*"))
        self.assertTrue(list(DEBIAN_13.glob("usr/lib/modules/*/kernel/drivers/net/virtio_net.ko.*")))
        self.change_qemu_options('[ "$last" != -smp ] || word=2; last=$word')
        self.write("locked")
        self.write("hidden")
        self.wrapper = ["unshare", "-m", "sh", "-ec", f'for top in boot usr; do mount --bind {DEBIAN_13}/$top /$top; done; exec "$@"', "sh"]
        box = self.shell("--tier", "vm", "--vm-accel", "tcg", "--protect", "locked", "--hide", "hidden", "--allow", "allowed.test")
        self.assertEqual(box.ask("uname -r; nproc; grep ^VERSION_ID /usr/lib/os-release"), f'{release} 2 VERSION_ID="13"')
        self.assertEqual(box.ask("echo a >new; mkdir d; stat -c '%U %a' new d file"), "dev 644 dev 755 dev 644")
        self.assertEqual(box.ask("for n in 1 2 3 4; do seq 200000 >d/$n & done; wait; cat d/* | wc -l"), "800000")
        self.assertIn("hello from", box.ask(r"exec 3<>/dev/tcp/allowed.test/80; printf 'GET / HTTP/1.0\r\nHost: allowed.test\r\n\r\n' >&3; tail -1 <&3"))
        self.assert_refused_in(box, "cat hidden")
        self.assert_refused_in(box, "rm -f locked")
        self.host("printf saved >other; mv other locked")
        self.until(lambda: "Read-only" in box.ask("grep -q saved locked && { : >>locked; } 2>&1"), "the protection")
        box.ask("flock new sleep 999 >/dev/null &")
        self.assertIn("flock locks a file", box.process.stderr.readline())
        self.assertEqual((box.finish().returncode, self.read("new")), (0, "a\n"))


class Pipeline(OnPty, VmCase):
    def test_the_keys_stay_with_a_pager_until_the_command_reads(self):
        self.write("s.sh", 'echo up; until [ -e go ]; do sleep 1; done; read line; echo "box got $line" >&2')
        pager = '{ read up; echo "is $up"; read line </dev/tty; echo "pager got $line"; touch go; cat; }'
        self.type(f"$AJ {' '.join(self.tier)} -- bash s.sh | {pager}\n")
        self.expect("is up")
        self.type("one\n")
        self.expect("pager got one")
        self.type("two\n")
        self.expect("box got two")
        self.assertEqual(self.status(), 0)


class Faults(VmCase):
    @mostly_waits
    def test_a_guest_that_hangs(self):
        box = self.shell(*self.tier)
        os.kill(self.pids_of("qemu")[0], signal.SIGSTOP)
        self.assert_fails(box.finish(), "the guest hangs", 125)
        self.assert_nothing_left()

    def test_doctor_boots_a_guest_or_names_each_missing_piece(self):
        trial = lambda: {check["name"]: check for check in json.loads(self.subcommand("doctor", "--json").stdout)["checks"]}["vm"]
        settings = f"vm-accel = tcg\nvm-modules = {self.modules}\nvm-kernel = "
        self.write("~/.config/agentjail/agentjail.conf", f"{settings}{self.kernel}\n")
        self.assertEqual(trial()["status"], "ok")
        self.write("~/.config/agentjail/agentjail.conf", f"{settings}{self.write('~/closed', mode=0)}\n")
        self.env["PATH"] = "/nowhere"
        missing = trial()
        self.assertRegex(missing["problem"], "qemu-system-x86_64.*\n.*may not read the kernel")
        self.assertRegex(missing["fix"], "apt install qemu.*\n.*dpkg-statoverride")
