# SPDX-License-Identifier: MIT
"""The box's terminal, job control and signals, as a user meets them in an interactive shell."""

import contextlib
import itertools
import os
import signal
import socket
import termios

from lab import layout, processes
from lab.harness import Case, not_with
from lab.refusals import Because
from lab.terminal import PROMPT, OnPty

CTRL_C, CTRL_D, CTRL_Q, CTRL_S, CTRL_Z = "\x03", "\x04", "\x11", "\x13", "\x1a"
IDLE = "while :; do sleep .05; done"
UNTIL_GO = "until [ -e go ]; do sleep .02; done"
PLANT = "git init -q sub; git -C sub config core.fsmonitor evil"


def states(name):
    return [p.status["State"][0] for p in processes.running() if p.status["Name"] == name]


class Streams(OnPty):
    def test_the_box_has_a_terminal_of_its_own(self):
        self.begin("stat -Lc dev=%d /dev/fd/[012]; stty size; ls /proc/self/fd | xargs")
        seen = self.expect(PROMPT)
        self.assertEqual(seen.count("dev="), 3)
        self.assertNotIn(f"dev={os.fstat(self.slave).st_dev}\r", seen)
        self.assertIn("24 80\r\n0 1 2 3\r\n", seen)

    def test_every_mix_of_terminal_pipe_and_file(self):
        self.write("in", "word\n")
        script = 'read -r w; echo out-$w; echo err-$w >&2; for n in 0 1 2; do [ -t $n ] && t+=$n; done; echo "<$t>" >/dev/tty'
        inputs = {"terminal": "{}", "pipe": "cat in | {}", "file": "{} <in"}
        for stdin, stdout, stderr in itertools.product(inputs, repeat=3):
            with self.subTest(stdin=stdin, stdout=stdout, stderr=stderr):
                redirect = lambda fd, kind: {"terminal": "", "pipe": f" {fd}> >(cat >o{fd})", "file": f" {fd}>o{fd}"}[kind]
                self.write("o1"), self.write("o2")
                self.begin(script, inputs[stdin].format("$AJ -- bash s.sh" + redirect(1, stdout) + redirect(2, stderr)))
                if stdin == "terminal":
                    self.type("word\n")
                seen = self.expect(PROMPT)
                ttys = "".join(str(fd) for fd, kind in enumerate((stdin, stdout, stderr)) if kind == "terminal")
                self.assertIn(f"<{ttys}>\r\n", seen)
                for name, kind, text in (("o1", stdout, "out-word"), ("o2", stderr, "err-word")):
                    self.assertEqual(text in seen, kind == "terminal")
                    if kind != "terminal":
                        self.until(lambda: self.read(name) == text + "\n", name)

    def test_all_output_arrives_unchanged(self):
        self.begin("seq 30000")
        self.assertEqual(self.expect(PROMPT), "".join(f"{n}\r\n" for n in range(1, 30001)))

    def test_a_line_is_echoed_once_and_ctrl_d_ends_input(self):
        self.begin(f"{UNTIL_GO}; tr a-z A-Z")
        self.type("one\ntwo\n" + CTRL_D)
        self.expect("one\r\ntwo\r\n")
        self.write("go")
        self.assertEqual(self.expect(PROMPT), "ONE\r\nTWO\r\n")

    def test_a_large_paste_that_is_copied_back(self):
        text = "".join(f"{n:079}\n" for n in range(12000))
        self.begin("tee got")
        self.type(text + CTRL_D)
        self.assertEqual(self.status(), 0)
        self.assertEqual(self.read("got"), text)

    def test_a_password_is_not_echoed(self):
        self.begin("read -rsp Password: word </dev/tty 2>/dev/tty; echo ${#word} >length", "$AJ -- bash s.sh <file 2>&1 | cat")
        self.expect("Password:")
        self.type("hunter2\r")
        self.assertNotIn("hunter2", self.expect(PROMPT))
        self.assertEqual(self.read("length"), "7\n")

    def test_a_silent_change_of_modes_is_followed(self):
        self.begin("stty raw; head -c1 >got")
        self.until(self.is_raw, "raw mode")
        self.type(CTRL_C)
        self.assertEqual(self.status(), 0)
        self.assertEqual(self.read("got"), CTRL_C)

    def test_input_reaches_every_way_of_waiting(self):
        for kind in ("Select", "Poll", "Epoll"):
            with self.subTest(kind):
                wait = f"import selectors as s; w = s.{kind}Selector(); w.register(0, 1); w.select(); print(input() * 2)"
                self.begin(f"{layout.PYTHON} -Sc '{wait}'")
                self.type("ab\n")
                self.expect("abab\r\n" + PROMPT)

    @not_with("--tier gvisor")  # the host cannot see the guest's processes
    def test_type_ahead_is_left_for_the_shell(self):
        self.begin(UNTIL_GO)
        self.type("echo next-$((1+1))\n")
        self.expect("))\r\n")
        self.write("go")
        self.expect("next-2")

    def test_resize(self):
        self.begin(IDLE, setup="trap 'stty size' WINCH")
        self.resize(30, 100)
        self.expect("30 100")

    @not_with("--tier gvisor")  # the host cannot see the guest's processes
    def test_modes_are_restored_after_any_exit(self):
        # dash, unlike bash, does not tidy up after a program that was killed.
        self.type("exec sh -i\n")
        self.expect(PROMPT)
        for victim, status in (("command", 137), ("gateway", 125), ("init", 125)):
            with self.subTest(victim):
                self.begin("stty raw -echo; exec sleep 100")
                self.until(lambda: self.is_raw() and states("sleep"), "raw mode")
                (command,) = (p for p in processes.running() if p.status["Name"] == "sleep")
                os.kill((command if victim == "command" else getattr(processes, victim)()).pid, signal.SIGKILL)
                self.assertEqual(self.status(), status)
                self.assertEqual(self.modes(), self.first_modes)
                self.expect(PROMPT)

    @not_with("--tier gvisor")  # the host cannot see the guest's processes
    def test_a_stalled_terminal_does_not_stall_the_supervisor(self):
        self.begin(f"{UNTIL_GO}; yes & wait", setup="trap 'touch heard' USR1")
        self.type(CTRL_S)
        self.write("go")
        self.until(lambda: states("yes") == ["S"], "the pty to fill")
        os.kill(os.tcgetpgrp(self.master), signal.SIGUSR1)
        self.until(self.path("heard").exists, "the signal")
        self.type(CTRL_Q)
        self.expect(PROMPT)

    def test_a_hang_up_ends_a_reader_that_ignores_the_signal(self):
        self.begin("cat; touch ended", setup="trap '' HUP")
        self.line.close()
        self.until(self.path("ended").exists, "the end of input")


@not_with("--tier gvisor")  # the host cannot see the guest's processes
class Failures(OnPty):
    def begin_raw(self):
        self.type("exec sh -i\n")
        self.expect(PROMPT)
        script = f"{PLANT}; stty raw -echo; {UNTIL_GO}; printf '\\033[8mlast words'; exec sleep 100"
        self.begin(script)
        self.write("go")
        self.until(lambda: ["sleep", "100"] in (p.command for p in processes.running()), "the last words")

    def assert_legible(self, error):
        self.assertRegex(self.expect(PROMPT), rf"(?s)last words.*\x1b\[0m\r\nagentjail: {error}.*check this[^\n]*\r\n")
        self.assertEqual(self.modes(), self.first_modes)
        self.type("echo status=$?.\n")
        self.expect("status=125.")

    def test_output_then_the_reset_then_the_error_and_the_findings(self):
        self.begin_raw()
        os.kill(processes.gateway().pid, signal.SIGKILL)
        self.assert_legible("the gateway has failed")

    @not_with("sanitizers")  # they reserve their address space at the start
    def test_the_same_when_memory_runs_out(self):
        self.begin_raw()
        supervisor = os.tcgetpgrp(self.master)
        size = int(next(p for p in processes.running() if p.pid == supervisor).status["VmSize"].split()[0]) << 10
        self.host(f"prlimit --pid {supervisor} --as={size}")
        # The supervisor keeps each unfinished request in memory.
        (address,) = self.path(self.env["XDG_RUNTIME_DIR"]).glob("agentjail/*")
        for _ in range(32):
            client = socket.socket(socket.AF_UNIX)
            self.addCleanup(client.close)
            with contextlib.suppress(OSError):
                client.connect(str(address))
                client.sendall(b"x" * 16384)
        self.assert_legible("out of memory")


class Jobs(OnPty):
    def test_ctrl_c(self):
        for setup in ("", "stty -echo"):
            with self.subTest(setup):
                self.begin("cat", setup=setup)
                self.type(CTRL_C)
                self.assertEqual(self.status(), 130)
                self.expect(PROMPT)

    def test_ctrl_c_ends_the_callers_loop(self):
        self.write("loop.sh", "for n in 1 2; do $AJ -- bash s.sh; done; touch finished")
        for setup in ("", "stty -echo"):
            with self.subTest(setup):
                self.begin("cat", "bash loop.sh", setup)
                self.type(CTRL_C)
                self.expect(PROMPT)
                self.assertFalse(self.path("finished").exists())

    @not_with("--tier gvisor")  # the host cannot see the guest's processes
    def test_ctrl_z_stops_the_whole_box_until_fg(self):
        for setup in ("", "stty -echo"):
            with self.subTest(setup):
                self.begin("read -r word; echo got-$word", setup=f"{setup}\nsetsid sleep 100 &")
                self.until(lambda: states("sleep"), "the detached process")
                self.type(CTRL_Z)
                self.expect("Stopped")
                self.expect(PROMPT)
                self.assertEqual(self.modes(), self.first_modes)
                self.until(lambda: states("sleep") in (["T"], ["t"]), "the detached process to stop")
                self.type("fg\n")
                self.until(lambda: states("sleep") == ["S"], "it to go on")
                self.type("it\n")
                self.expect("got-it\r\nagentjail: background work")
                self.expect(PROMPT)

    @not_with("--tier gvisor")  # the host cannot see the guest's processes
    def test_a_suspended_box_cannot_wake_itself(self):
        event = "(c.c_int * 16)(0, 0, signal.SIGCONT)"
        every_10_ms = "(c.c_long * 4)(0, 10**7, 0, 10**7)"
        timer = f"l.timer_create(1, {event}, c.byref(t)); l.timer_settime(t, 0, {every_10_ms}, None)"
        program = f"import ctypes as c, signal, time; l = c.CDLL(None); t = c.c_void_p(); {timer}; print(7 * 7); time.sleep(99)"
        self.begin(f"setsid {layout.PYTHON} -Sc '{program}' & wait")
        self.expect("49")
        self.type(CTRL_Z)
        self.expect("Stopped")
        self.until(lambda: states("python3") == ["t"], "a stop that no signal ends")
        self.type("fg\n")
        self.until(lambda: states("python3") == ["S"], "it to go on")

    @not_with("--tier gvisor")  # the host cannot see the guest's processes
    def test_ctrl_z_suspends_a_box_whose_terminal_has_stalled(self):
        self.begin(f"{UNTIL_GO}; echo held-$((1+1)); exec sleep 100")
        supervisor = os.tcgetpgrp(self.master)
        termios.tcflow(self.slave, termios.TCOOFF)
        self.write("go")
        self.until(lambda: ["sleep", "100"] in (p.command for p in processes.running()), "the output")
        os.kill(supervisor, signal.SIGTSTP)
        stopped = lambda: next(p for p in processes.running() if p.pid == supervisor).status["State"][0] == "T"
        self.until(stopped, "the suspension")
        self.assertEqual(states("sleep"), ["t"])
        termios.tcflow(self.slave, termios.TCOON)
        self.expect(PROMPT)
        self.type("fg\n")
        self.expect("held-2")

    @not_with("--tier gvisor")  # the host cannot see the guest's processes
    def test_a_box_that_stops_itself_does_not_stop_the_supervisor(self):
        self.begin("kill -STOP $$", setup="trap 'exit 7' TERM")
        self.until(lambda: "T" in states("bash"), "the stop")
        os.kill(os.tcgetpgrp(self.master), signal.SIGTERM)
        self.assertEqual(self.status(), 7)

    def test_ctrl_z_and_fg_as_the_workspace_shows_them(self):
        beats = lambda: self.path("beats").stat().st_size
        self.begin("read -r word; echo got-$word", setup="echo >beats; setsid sh -c 'while sleep .02; do echo >>beats; done' &")
        self.until(lambda: beats() > 2, "the detached process")
        self.type(CTRL_Z)
        self.expect("Stopped")
        self.expect(PROMPT)
        stopped = beats()
        self.type("sleep .5\n")
        self.expect(PROMPT)
        self.assertLessEqual(beats(), stopped + 1)
        self.type("fg\n")
        self.until(lambda: beats() > stopped + 3, "it to go on")
        self.type("it\n")
        self.expect("got-it\r\nagentjail: background work")
        self.expect(PROMPT)

    def test_a_background_job_leaves_the_terminal_alone_until_fg(self):
        self.write("got")
        self.begin("head -c1 >got", "$AJ -- bash s.sh &", "stty -icanon")
        self.type("echo shell-$((1+1))\n")
        self.expect("shell-2")
        self.assertEqual(self.modes(), self.first_modes)
        self.type("fg\n")
        self.until(self.is_raw, "raw mode")
        self.type("x")
        self.until(lambda: self.read("got") == "x", "the key")


class Programs(Case):
    """Full-screen programs, as tmux draws them."""

    def setUp(self):
        super().setUp()
        self.need_programs("tmux")
        self.env["HISTFILE"] = ""
        self.tmux("new", "-d", "-x", "80", "-y", "24", f"PS1='{PROMPT}' bash --norc")
        self.addCleanup(self.tmux, "kill-server")

    def tmux(self, *words):
        return self.call("tmux", "-S", layout.HOME / "tmux", *words).stdout

    def step(self, keys, text):
        self.tmux("send-keys", *keys)
        try:
            self.until(lambda: text in self.tmux("capture-pane", "-p"), repr(text))
        except AssertionError:
            self.fail(f"no {text!r} in:\n{self.tmux('capture-pane', '-p')}")

    def flags(self):
        names = "alternate_on cursor_flag mouse_any_flag keypad_flag keypad_cursor_flag insert_flag wrap_flag scroll_region_upper"
        return self.tmux("display", "-p", " ".join(f"{name}=#{{{name}}}" for name in names.split()))

    def test_findings_are_legible_whatever_the_box_left_on(self):
        self.step(["echo up-$((1+1))", "Enter"], "up-2")
        first = self.flags()
        mess = r"\e[?1049h\e[8m\e(0\e)0\016\e[?25l\e[?1000h\e[?1h\e=\e[4h\e[?7l\e[3;5r"
        for number, unfinished in enumerate(("", r"\e[1;", r"\e]0;title", r"\ePq", r"\e_x")):
            with self.subTest(unfinished):
                self.write("s.sh", f"rm -rf sub; {PLANT}; echo kept; printf '{mess}{unfinished}'")
                self.step([f"clear; $AJ -- bash s.sh; echo done-$(({number}))", "Enter"], f"done-{number}")
                self.assertRegex(self.tmux("capture-pane", "-pe"), r"\Akept\n+agentjail: check this [^\x1b\x0e]*\Z")
                self.assertEqual(self.flags(), first)

    def test_findings_are_legible_through_a_pipe(self):
        self.write("s.sh", rf"rm -rf sub; {PLANT}; printf 'kept\n\e[8m\e(0' >&$1")
        # tail prints nothing until the end, so only a reset that is in the pipe can come in time.
        for number, line in enumerate(("1 2>&1 | tail", "2 2>&1 | tail", "1 2>&1 >/dev/tty | tail")):
            with self.subTest(line):
                self.step([f"clear; $AJ -- bash s.sh {line}; echo done-$(({number}))", "Enter"], f"done-{number}")
                self.assertRegex(self.tmux("capture-pane", "-pe"), r"\Akept\n+agentjail: check this [^\x1b\x0e]*\Z")

    def test_a_pipe_gets_no_reset_without_findings(self):
        self.step(["$AJ -- sh -c 'echo plain; nosuch' 2>&1 | cat >seen; echo done-$?", "Enter"], "done-0")
        self.assertIn("plain\n", self.read("seen"))
        self.assertNotIn("\x1b", self.read("seen"))

    def test_the_reset_leaves_ordinary_output_in_place(self):
        self.write("s.sh", rf"{PLANT}; printf 'one\n\e[31mtwo\e[0m\nthree'")
        self.step([r"printf '\e[?1049h\e[?1049l'; clear; $AJ -- bash s.sh; echo done-$?", "Enter"], "done-0")
        self.assertRegex(self.tmux("capture-pane", "-p"), r"\Aone\ntwo\nthree\nagentjail: check this")

    def test_a_mode_outlasts_only_a_command_that_was_not_killed(self):
        self.step([r"$AJ -- printf '\e[?25l'; echo done-$?", "Enter"], "done-0")
        self.assertIn("cursor_flag=0 mouse", self.flags())
        self.step([r"""$AJ -- bash -c "printf '\e[?1000h'; kill -9 \$\$"; echo done-$?""", "Enter"], "done-137")
        self.assertIn("cursor_flag=1 mouse_any_flag=0", self.flags())

    def test_vim(self):
        self.need_programs("vim")
        self.step(["$AJ -- vim -u NONE -N file", "Enter"], "~\n~")
        self.step(["otwo", "Escape"], "one\ntwo")
        self.step(["C-z"], "Stopped")
        self.step(["fg; echo done-$?", "Enter"], "one\ntwo")
        self.step([":wq", "Enter"], "done-0")
        self.assertEqual(self.read("file"), "one\ntwo\n")

    def test_less_inside_and_outside(self):
        self.need_programs("less")
        for line in ("seq 500 | $AJ -- less", "$AJ -- sh -c 'seq 500; sleep 100' | less"):
            with self.subTest(line):
                self.step([f"clear; {line}", "Enter"], "22\n23\n")
                self.step(["Space"], "45\n46\n")
                self.step(["q"], "")
                self.until(lambda: not states("less"), "less to quit")
                if line.endswith("-- less"):  # or the next line could be typed into that box
                    self.until(lambda: not states("agentjail"), "the run to end")

    @not_with("--tier gvisor")  # the host cannot see the guest's processes
    def test_an_interactive_bash_has_job_control(self):
        self.step(["$AJ --env 'PS1=inside-$((1+1))> ' -- bash --norc", "Enter"], "inside-2>")
        self.step(["sleep 100", "Enter"], "sleep 100")
        self.until(lambda: states("sleep"), "sleep")
        self.step(["C-z"], "Stopped")
        self.step(["echo in-${AGENTJAIL_RUN:+box}; fg", "Enter"], "in-box")
        self.until(lambda: states("sleep") == ["S"], "sleep to go on")
        self.step(["C-c"], "^C")
        self.step(["exit 3", "Enter"], "exit\n" + PROMPT.strip())
        self.step(["echo status-$?", "Enter"], "status-3")


class WithoutTerminal(Case):
    def test_signals_are_forwarded(self):
        names = ["TERM", "INT", "HUP", "QUIT", "USR1", "USR2"]
        box = self.start(f'for name in {" ".join(names)}; do trap "echo $name" $name; done; echo ready; {IDLE}')
        self.assertEqual(box.read(), "ready")
        for name in names:
            box.process.send_signal(signal.Signals["SIG" + name])
            self.assertEqual(box.read(), name)

    def test_a_signal_that_kills_gives_its_status(self):
        box = self.start("exec sleep 100")
        box.process.send_signal(signal.SIGINT)
        self.assertEqual(box.process.wait(), 130)

    def test_an_ignored_signal_stays_ignored(self):
        self.wrapper = ["nohup"]
        box = self.start("exec env --default-signal=HUP sh -c 'echo ready; exec sleep 100'")
        self.assertEqual(box.read(), "ready")
        box.process.send_signal(signal.SIGHUP)
        box.process.send_signal(signal.SIGTERM)
        self.assertEqual(box.process.wait(), 143)

    def test_a_server_on_stdio_answers_each_request_at_once(self):
        box = self.start("exec sed -u s/method/result/")
        for number in range(3):
            self.assertEqual(box.ask(f'{{"id": {number}, "method": 1}}'), f'{{"id": {number}, "result": 1}}')
        done = box.finish()
        self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "", ""))

    def test_there_is_no_terminal_to_open(self):
        self.assert_only([": >/dev/null"], [Because(": >/dev/tty", "No such device or address|Input/output error")])
