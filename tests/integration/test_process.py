# SPDX-License-Identifier: MIT
"""The box as a process: namespaces, privileges, environment, descriptors, statuses and signals."""

import os
import signal
import socket
import subprocess

from lab import layout, processes
from lab.harness import Case, not_with
from lab.refusals import Because

NAMESPACES = ("user", "mnt", "pid", "net", "ipc", "uts", "cgroup")
DAEMON = "setsid sh -c 'trap \"\" TERM HUP INT; exec sleep 1000' </dev/null >/dev/null 2>&1 &"


def daemon_runs():
    return any(process.command[:1] == ["sleep"] for process in processes.running())


class Isolation(Case):
    @not_with("--tier gvisor")  # it has a /proc and a /dev of its own
    def test_every_namespace_is_new(self):
        script = f"cd /proc/self/ns; readlink {' '.join(NAMESPACES)}"
        inside, outside = self.out(script).split(), self.host(script).split()
        self.assertEqual(len(inside), len(NAMESPACES))
        self.assertEqual(set(inside) & set(outside), set())

    def test_the_user_and_the_folder_are_the_same(self):
        self.cwd = self.write("sub/file").parent
        script = "id -u; id -un; id -gn; pwd; echo ~; echo ~dev; stat -c %U file"
        self.assertEqual(self.out(script), self.host(script))

    @not_with("--tier gvisor")  # it has a /proc and a /dev of its own
    def test_there_are_no_privileges(self):
        status = processes.parse_status(self.out("cat /proc/self/status"))
        for name in ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"):
            self.assertEqual(int(status[name], 16), 0, name)
        self.assertEqual((status["NoNewPrivs"], status["Seccomp"]), ("1", "2"))

    def test_host_processes_are_out_of_sight(self):
        other = self.spawn("sleep", "1000")
        self.assertEqual(self.out("kill -9 -1; set -- /proc/[0-9]*; echo $#"), "2")  # init and the shell
        self.assertIsNone(other.poll())

    def test_the_callers_process_group_is_out_of_reach(self):
        self.assertEqual(self.host("$AJ -- sh -c 'kill -9 0' || echo $?"), "137")

    def test_host_ipc_is_out_of_sight(self):
        queue = self.host("ipcmk -Q; touch /dev/shm/outside").split()[-1]
        self.addCleanup(self.host, f"ipcrm -q {queue}; rm /dev/shm/outside")
        key = self.host("ipcs -q | grep -o '^0x[0-9a-f]*'")
        refused = [Because(f"ipcrm -Q {key}", "invalid key"), "ls /dev/shm/outside"]
        self.assert_only(["ipcmk -Q", "touch /dev/shm/inside"], refused)

    def test_host_sockets_are_out_of_reach(self):
        names = ["\0abstract", "/tmp/socket", f"/run/user/{layout.UID}/bus"]

        def connect():
            return [socket.socket(socket.AF_UNIX).connect_ex(name) == 0 for name in names]

        def serve_and_connect():
            with socket.socket(socket.AF_UNIX) as own:
                own.bind("/tmp/own")
                own.listen()
                return socket.socket(socket.AF_UNIX).connect_ex("/tmp/own")

        for name in names:
            server = socket.socket(socket.AF_UNIX)
            self.addCleanup(server.close)
            server.bind(name)
            server.listen()
        self.assertEqual(connect(), [True] * 3)
        self.assertEqual(self.python(connect), [False] * 3)
        self.assertEqual(self.python(serve_and_connect), 0)


class Environment(Case):
    def variables(self, *options):
        return dict(item.split("=", 1) for item in self.cli(*options, "--", "env", "-0").stdout.split("\0")[:-1])

    def test_it_is_an_allowlist(self):
        kept = {"CI": "true", "NO_COLOR": "1", "LC_TIME": "C", "TZ": "UTC", "SHLVL": "1"}
        dropped = ("AWS_SECRET_ACCESS_KEY", "GH_TOKEN", "SSH_AUTH_SOCK", "DISPLAY", "LD_LIBRARY_PATH", "BASH_ENV")
        self.env |= kept | dict.fromkeys(dropped, "/ambient")
        seen = self.variables()
        for name in (*kept, "PATH", "HOME", "USER", "SHELL", "TERM", "LANG"):
            self.assertEqual(seen.get(name), self.env[name], name)
        self.assertNotIn("/ambient", seen.values())
        self.assertEqual(seen["AGENTJAIL_RUN"], self.event(event="start")["run"])

    def test_env_passes_and_sets(self):
        self.env |= {"ONE": "1", "APP_A": "a", "APP_B": "two\nlines", "APPLE": "no"}
        words = ("ONE", "APP_*", "ABSENT", "SET=first", "SET= a=b ", "EMPTY=", "TERM=dumb")
        seen = self.variables(*(f"--env={word}" for word in words))
        wanted = {"ONE": "1", "APP_A": "a", "APP_B": "two\nlines", "SET": " a=b ", "EMPTY": "", "TERM": "dumb"}
        self.assertEqual({name: seen.get(name) for name in wanted}, wanted)
        self.assertFalse({"APPLE", "ABSENT"} & set(seen))

    def test_proc_gives_none_of_it_away(self):
        self.env |= {"DROPPED": "ambient-value", "PASSED": "wanted-value"}
        seen = self.out("cat /proc/[0-9]*/{environ,cmdline}", "--env", "PASSED")
        self.assertIn("wanted-value", seen)
        self.assertNotIn("ambient-value", seen)

    def test_an_empty_environment_will_do(self):
        self.assertEqual(self.host("env -i $AJ -- sh -c 'echo ~; cat file'").split(), [str(layout.HOME), "one"])


class Descriptors(Case):
    def test_only_three_are_inherited(self):
        self.assertEqual(self.host("$AJ -- sh -c 'ls /proc/$$/fd; :' 3<~ 9<file 200<~/.gitconfig").split(), ["0", "1", "2"])

    @not_with("--tier gvisor")  # it has a /proc and a /dev of its own
    def test_inits_own_are_out_of_reach(self):
        self.assert_only(["readlink /proc/self/fd/0"], ["readlink -v /proc/1/fd/*", "ls /proc/1/root/", "exec </proc/1/mem"])

    def test_streams_pass_unchanged_and_agentjail_is_silent(self):
        self.write("bytes", bytes(range(256)) * 8192)
        self.host("cat bytes | $AJ -- tee /dev/stderr 2>err | cat >out; cmp bytes out; cmp bytes err")

    def test_closed_streams_are_not_taken_for_anything_else(self):
        self.host(f"$AJ --log {self.log} -- sh -c 'echo out; echo err >&2; touch ran' <&- >&- 2>&-; test -e ran")
        self.assertEqual([event["event"] for event in self.events()], ["start", "exit"])

    @not_with("--tier gvisor")  # it gives EPIPE without the signal
    def test_a_closed_pipe_ends_the_command_as_usual(self):
        self.assertEqual(self.host("$AJ -- yes | head -1; echo ${PIPESTATUS[0]}").split(), ["y", "141"])

    def test_unread_input_is_left_for_the_next_command(self):
        self.assertEqual(self.host("printf 'a\\nb\\n' | { $AJ -- sh -c 'read line'; cat; }"), "b")


class Statuses(Case):
    def test_the_commands_own(self):
        for script, status in (("true", 0), ("exit 7", 7), ("exit 255", 255), ("kill -9 $$", 137), ("kill $$", 143)):
            with self.subTest(script):
                done = self.jail(script)
                self.assertEqual((done.returncode, done.stderr), (status, ""))
                self.assertEqual(self.events(event="exit")[-1]["status"], status)

    def test_a_command_that_cannot_run(self):
        self.write("~/bin/plain")
        self.env["PATH"] += f":{layout.HOME}/bin"
        for command, status in (("no-such", 127), ("./no-such", 127), ("./file", 126), ("/usr", 126), ("plain", 126)):
            with self.subTest(command):
                done = self.cli("--", command)
                self.assertEqual(done.returncode, status, done.stderr)
                self.assertRegex(done.stderr, rf"\Aagentjail: .*{command}")

    def test_a_script_without_a_first_line_runs_as_from_a_shell(self):
        self.write("script", "exit 5\n", 0o755)
        self.assertEqual(self.cli("./script").returncode, 5)

    def test_arguments_arrive_as_given(self):
        words = ["", "a b", "--help", "--", "$HOME", "é\n"]
        self.assertEqual(self.cli("printf", "%s|", *words).stdout, "|".join(words) + "|")

    def test_an_orphans_status_is_not_the_commands(self):
        script = "orphan=$(sh -c 'exit 9' & echo $!); while test -e /proc/$orphan; do sleep 0.01; done; exit 4"
        self.assertEqual(self.jail(script).returncode, 4)

    def test_a_caller_that_ignores_sigchld_still_gets_it(self):
        done = self.jail("exit 6", preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
        self.assertEqual(done.returncode, 6)


class Signals(Case):
    def test_each_is_forwarded(self):
        names = ("HUP", "INT", "QUIT", "USR1", "USR2", "TERM")
        traps = "".join(f"trap 'echo {name}' {name}; " for name in names)
        box = self.start(f"{traps} sleep 1000 & echo set; while :; do sleep 0.02; done")
        box.read()
        for name in names:
            box.process.send_signal(signal.Signals[f"SIG{name}"])
            self.assertEqual(box.read(), name)

    def test_an_unhandled_one_gives_its_status(self):
        box = self.start("exec sleep 1000")
        box.process.terminate()
        self.assertIn(box.process.wait(), (143, -signal.SIGTERM))
        self.assertEqual(self.event(event="exit")["status"], 143)

    @not_with("--tier gvisor")  # it has a /proc and a /dev of its own
    def test_the_command_starts_with_the_callers_dispositions(self):
        for prefix in ("", "nohup"):
            with self.subTest(prefix):
                show = "grep -E 'Sig(Blk|Ign)' /proc/self/status"
                self.assertEqual(self.host(f"{prefix} $AJ -- {show}"), self.host(f"{prefix} {show}"))


class Lifetime(Case):
    def start_with_daemon(self):
        box = self.start(f"{DAEMON} read; exit 0")
        self.until(lambda: daemon_runs() or layout.runs_with("--tier gvisor"), "the daemon")
        return box

    def test_nothing_outlives_the_command(self):
        self.assertEqual(self.start_with_daemon().finish().returncode, 0)
        self.assertFalse(daemon_runs())
        self.until(lambda: not processes.running(), "the helpers to end")

    @not_with("--tier gvisor")  # it keeps its own accounts
    def test_the_commands_use_of_resources_reaches_the_caller(self):
        def peak_megabytes(size):
            box = self.spawn(*self.argv("dd", "if=/dev/zero", "of=/dev/null", f"bs={size}", "count=1"))
            _, status, usage = os.wait4(box.pid, 0)
            self.assertEqual(status, 0)
            return usage.ru_maxrss >> 10

        self.assertGreaterEqual(peak_megabytes("300M"), 300)
        self.assertLess(peak_megabytes("1"), 300)

    def test_nothing_outlives_a_killed_launcher(self):
        self.start_with_daemon().process.kill()
        self.until(lambda: not processes.running(), "every process to end")

    def test_nothing_outlives_a_launcher_killed_while_starting(self):
        self.host("for i in $(seq 40); do timeout --foreground -sKILL 0.0$((i / 10))$((i % 10 + 1)) $AJ -- sleep 1000 || :; done")
        self.until(lambda: not processes.running(), "every process to end")

    def test_a_killed_init_is_agentjails_failure(self):
        box = self.start_with_daemon()
        os.kill(processes.init().pid, signal.SIGKILL)
        self.assertEqual(box.process.wait(), 125)
        self.assertRegex(box.finish().stderr, r"\Aagentjail: ")
        self.until(lambda: not processes.running(), "every process to end")

    def test_no_mount_reaches_the_host(self):
        before = self.host("cat /proc/self/mountinfo")
        self.start("read", stderr=subprocess.DEVNULL)
        self.assertEqual(self.host("cat /proc/self/mountinfo"), before)
