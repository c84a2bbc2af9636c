# SPDX-License-Identifier: MIT
"""--proc host, for a container whose /proc is masked. tests/containers has real containers."""

import json
import os
import signal

from lab import layout
from lab.harness import ALLOW, CURL, Case, not_with
from lab.refusals import Because
from lab.terminal import OnPty

HOST = ("--proc", "host")
MASK = ["unshare", "-Urm", "sh", "-ec", f'mount --bind /dev/null /proc/keys; exec unshare --map-user={layout.UID} --map-group={layout.UID} "$@"', "-"]


@not_with("--tier gvisor")
class Masked(Case):
    def masked(self, *words):
        return self.call(*MASK, self.binary, *words)

    def test_the_error_names_the_option_that_works(self):
        self.assert_fails(self.masked("--", "true"), "run agentjail with --proc host", 125)
        done = self.masked(*HOST, *ALLOW, "--", "sh", "-c", f"{CURL} https://allowed.test; {CURL} https://denied.test")
        self.assertEqual(done.stdout.strip(), "hello from allowed.test", done.stderr)

    def test_the_doctor_tries_the_rest_with_it(self):
        done = self.masked("doctor")
        self.assertEqual((done.returncode, done.stdout.splitlines()[-1]), (1, "A box can start only with --proc host."))
        self.write("~/.config/agentjail/agentjail.conf", "proc = host\n")
        report = json.loads(self.masked("doctor", "--json").stdout)
        status = {check["name"]: check["status"] for check in report["checks"]}
        self.assertEqual((report["ok"], status["box"], status["proc"], status["pids"]), (True, "ok", "missing", "ok"))

    def test_one_error_names_all_that_is_missing(self):
        prefix = [*MASK, "probe", "--without", "open_tree", self.binary, "--", "true"]
        self.assert_fails(self.call(*prefix), r"(?s)--security-opt seccomp=containers/seccomp.json.*--proc host", 125)
        self.env["KUBERNETES_SERVICE_HOST"] = "cluster.test"
        self.assert_fails(self.call(*prefix), r"(?s)seccompProfile: {type: Localhost.*--proc host.*procMount: Unmasked", 125)


@not_with("--tier gvisor")
class Policy(Case):
    def test_the_run_the_log_and_explain_say_that_it_is_weaker(self):
        self.assertNotIn("--proc", self.jail("true").stderr)
        self.assertNotIn("weaker", self.event(event="start"))
        self.log.unlink()
        self.assertIn("--proc host: The box can see", self.jail("true", *HOST).stderr)
        self.assertEqual(self.event(event="start")["layers"]["proc"], "host")
        self.assertIn("--proc host", self.event(event="start")["weaker"])
        self.assertRegex(self.subcommand("explain", *HOST).stdout, r"(?s)proc = host.*can see the arguments")

    def test_the_machine_can_lock_it(self):
        self.write_system_file("agentjail/agentjail.conf", "lock = proc\n")
        self.assertEqual(self.out("cat /proc/1/comm"), "agentjail-init")
        self.assert_stops(HOST, '"proc" is locked by /etc/agentjail/agentjail.conf:1')

    def test_a_project_sets_it_only_once_trusted(self):
        self.write(".agentjail.conf", "proc = host\n")
        self.assertEqual(self.out("cat /proc/1/comm"), "agentjail-init")
        self.assertEqual(self.subcommand("trust").returncode, 0)
        self.assertEqual(self.out("ls /proc/1; echo covered"), "covered")

    def test_what_it_cannot_be_combined_with(self):
        secret = ("--secret", "TOKEN@allowed.test", "--secret-from", "TOKEN=cmd:echo made-up-value-of-a-token")
        self.assertEqual(self.out("echo ran", *HOST, *secret), "ran")
        self.assert_stops([*HOST, *secret, "--secret-ttl", "TOKEN=1h"], "leave out --secret-ttl")
        self.assert_stops([*HOST, "--seccomp", "nested"], "own sandbox off")


@not_with("--tier gvisor")
class OtherProcesses(Case):
    def test_those_that_were_there_are_covered(self):
        threads = "import threading; threading.Thread(target=input).start(); print(flush=True)"
        earlier = self.spawn(layout.PYTHON, "-c", threads, "made-up-password")
        earlier.stdout.readline()
        ids = os.listdir(f"/proc/{earlier.pid}/task")
        self.assertEqual(len(ids), 2)
        self.assert_only(["grep -q grep /proc/self/cmdline", "cat /proc/meminfo"], [f"cat /proc/{id}/cmdline" for id in ids], *HOST)

    def test_the_supervisors_forks_show_no_option(self):
        box = self.start("read", *HOST, "--env", "NAME=made-up-password")
        with open(f"/proc/{box.process.pid}/cmdline") as arguments:
            self.assertRegex(arguments.read(), rf"\A{self.binary}\0+bash\0-c\0")

    def test_a_later_one_cannot_be_read_changed_or_signalled(self):
        box = self.shell(*HOST)
        later = self.spawn("sh", "-c", "echo; read line")
        later.stdout.readline()
        folder = f"/proc/{later.pid}"
        self.assertEqual(box.ask(f"cat {folder}/comm"), "sh")
        for name in "environ", "mem", "maps", "root/etc/shadow", "cwd/file", "fd/0", "ns/net":
            self.assert_refused_in(box, f"true <{folder}/{name}")
        for name in "oom_score_adj", "coredump_filter", "clear_refs":
            self.assert_refused_in(box, f"echo 1 >{folder}/{name}")
        kill = f"import os, signal; signal.pidfd_send_signal(os.open('{folder}', 0), 9)"
        self.assert_refused_in(box, Because(f'{layout.PYTHON} -c "{kill}"', "Invalid argument"))
        later.terminate()
        self.assertEqual(later.wait(), -signal.SIGTERM)

    def test_nor_can_the_helpers(self):
        self.env["TOKEN"] = "made-up-value-of-a-token"
        box = self.shell(*HOST, "--secret", "TOKEN@allowed.test")
        self.assertEqual(box.ask(f"{CURL} https://allowed.test"), "hello from allowed.test")
        folders = box.ask("grep -ls ^agentjail /proc/[0-9]*/cmdline | xargs dirname").split()
        self.assertGreaterEqual(len(folders), 2)  # init and the gateway
        for folder in folders:
            for name in "environ", "mem", "root/.", "fd/3":
                self.assert_refused_in(box, f"true <{folder}/{name}")


@not_with("--tier gvisor")
class Work(Case):
    def test_streams_and_background_work(self):
        done = self.jail("cat <(echo hello); sleep 1000 & until grep -qs ^sleep /proc/[0-9]*/comm; do :; done", *HOST)
        self.assertEqual(done.stdout, "hello")
        self.assertIn("background work ended with the box: sleep", done.stderr)


@not_with("--tier gvisor")
class Terminal(OnPty):
    def test_keys_go_to_the_box_only_while_it_reads(self):
        line = "$AJ --proc host -- bash s.sh"
        self.begin("read -r word; echo $word$word", line)
        self.type("ab\n")
        self.expect("abab\r\n")
        self.assertEqual(self.status(), 0)
        self.begin("until [ -e go ]; do sleep 0.01; done", line)
        self.type("echo next-$((1+1))\n")
        self.expect("))\r\n")
        self.write("go")
        self.expect("next-2")
