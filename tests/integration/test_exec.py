# SPDX-License-Identifier: MIT
"""agentjail exec: one more command in a running box."""

import signal

from lab import layout
from lab.harness import ALLOW, CURL, Case, not_with
from lab.terminal import PROMPT, OnPty

CONFINEMENT = (
    "grep -E '^(Cap|NoNewPrivs|Seccomp|Uid|Gid)' /proc/self/status; cat /proc/self/cgroup; readlink /proc/self/ns/*; "
    "ulimit -u; env | grep -Ev '^(_|SHLVL|OLDPWD)=' | sort"
)


class Exec(Case):
    def inside(self, script, **how):
        return self.subcommand("exec", "--", "bash", "-c", script, **how)

    def test_it_has_the_files_and_the_policy_of_the_box(self):
        self.write("~/notes", "private")
        box = self.shell(*ALLOW)
        box.ask("echo same > /tmp/mark")
        done = self.inside(f"cat /tmp/mark ~/notes; unshare -U true; {CURL} https://allowed.test https://other.test; exit 7")
        self.assertEqual((done.returncode, done.stdout.strip()), (7, "same\nhello from allowed.test"))
        self.assertRegex(done.stderr, r"(?s)No such file.*unshare failed.*other\.test")
        self.assertIn("cat /tmp/mark", self.event(event="exec")["command"])
        self.assertEqual(box.ask("echo still here"), "still here")

    @not_with("--tier gvisor")
    def test_it_is_confined_like_the_first_command(self):
        box = self.start(f"{CONFINEMENT}; echo end; read", "--pids", "50")
        first = list(iter(box.read, "end"))
        self.env["CALLERS_OWN"] = "1"
        self.assertEqual([line.strip() for line in self.inside(CONFINEMENT).stdout.splitlines()], first)

    def test_streams_and_the_folder(self):
        self.start("read")
        self.write("sub/in", "one\ntwo\n")
        self.assertEqual(self.inside("tr a-z A-Z", input="piped").stdout, "PIPED")
        run = f"{self.binary} exec -- bash -c"
        self.host(f"cd sub; {run} 'pwd; cat; echo e >&2; (echo x >/proc/self/fd/0) 2>/dev/null; true' <in >~/out 2>&1")
        self.assertEqual(self.read("~/out"), f"{layout.PROJECT}/sub\none\ntwo\ne\n")
        self.assertEqual(self.host(f"{{ {run} true; cat; }} <sub/in"), "one\ntwo")
        self.assertEqual(self.host(f"{run} 'head -c 1000000 /dev/zero' >~/out; wc -c <~/out"), "1000000")

    def test_signals_reach_it_and_it_ends_with_the_box(self):
        box = self.start("read")
        first, second = (self.spawn(self.binary, "exec", "--", "sh", "-c", "echo up; exec sleep 100") for _ in range(2))
        self.assertEqual(first.stdout.readline() + second.stdout.readline(), "up\nup\n")
        first.terminate()
        self.assertEqual(first.wait(), 128 + signal.SIGTERM)
        box.finish()
        self.assertEqual(second.wait(), 128 + signal.SIGKILL)
        self.assertIn("the box has ended", second.stderr.read())

    def test_a_killed_client_hangs_it_up(self):
        self.start("read")
        client = self.spawn(self.binary, "exec", "--", "sh", "-c", "trap ': >hung-up; exit' HUP; echo up; sleep 100 & wait")
        client.stdout.readline()
        client.kill()
        self.until(self.path("hung-up").exists, "the hangup")

    def test_mistakes_are_refused_and_the_box_goes_on(self):
        self.assert_fails(self.inside("true"), "running box", 125)
        box = self.shell()
        self.assert_fails(self.subcommand("exec", "ffffffff", "--", "true"), "ffffffff", 125)
        self.assert_fails(self.subcommand("exec", "ls"), "agentjail exec -- ls", 125)
        self.assert_fails(self.subcommand("exec", "--", "absent"), "not found in the box", 127)
        self.assertEqual(self.subcommand("exec", box.ask("echo $AGENTJAIL_RUN"), "--", "echo", "ran").stdout, "ran\n")


class OwnTerminal(OnPty):
    def test_a_shell_with_its_size_its_keys_and_job_control(self):
        self.start("read")
        self.write("s.sh", "echo up; exec sleep 100")
        self.type(f"{self.binary} exec\n")
        self.type("PS1='in''side> '\n")
        self.expect("inside> ")
        self.resize(30, 99)
        self.type("until [ \"$(stty size)\" = '30 99' ]; do sleep .05; done; sh s.sh\n")
        self.expect("up\r\n")
        self.type("\x03")
        self.expect("inside> ")
        self.type("exit 3\n")
        self.assertEqual(self.status(), 3)
        self.assertEqual(self.modes(), self.first_modes)

    def test_its_output_is_filtered_like_that_of_the_box(self):
        self.write("s.sh", r"printf 'begin\033]52;c;?\007end\n'")
        for options, passes in ([], False), (["--terminal", "raw"], True):
            box = self.start("read", *options)
            self.type(f"{self.binary} exec -- sh s.sh\n")
            self.expect("begin")
            self.assertEqual("52;c;?" in self.expect("end"), passes)
            self.expect(PROMPT)
            box.finish()

    def test_ctrl_z_stops_only_that_command(self):
        box = self.shell()
        self.begin("read -r line; echo got-$line", f"{self.binary} exec -- bash s.sh")
        self.type("\x1a")
        self.expect("Stopped")
        self.expect(PROMPT)
        self.assertEqual(box.ask("echo awake"), "awake")
        self.type("fg\n")
        self.expect("s.sh\r\n")
        self.type("back\n")
        self.expect("got-back")
        self.assertEqual(self.status(), 0)
