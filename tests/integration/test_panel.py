# SPDX-License-Identifier: MIT
"""Notices and the panel, with the test as the terminal, and in tmux at 80 columns."""

import os
import signal

from lab import layout, processes
from lab.harness import CURL, Case
from lab.terminal import PROMPT, OnPty

KEY = "\x1d"
HELLO = "hello from allowed.test"
FETCH = f"{CURL} https://allowed.test"
CHOICES = "[n] no"
CLOSED = "\033[?1049l"
# Runs each line that is typed.
SHELL = 'while read -r line; do eval "$line" 2>/dev/null; echo "<$?>"; done'
# Prints what it is sent, as hexadecimal bytes.
RAW = "stty raw -echo; echo raw; while :; do dd bs=99 count=1 2>/dev/null | od -An -tx1 -w99; done"


class WithPanel(OnPty):
    def open(self, *options, script=SHELL):
        self.begin(script, f"$AJ --log {self.log} {' '.join(options)} -- bash s.sh")

    def run_line(self, line):
        line += "; printf '<%s' ran"  # the status of a refused line may still be to come
        self.type(line + "\n")
        self.expect(line + "\r\n")
        before = self.expect("<ran")
        self.expect(">\r\n")
        return before

    def refuse(self, line=FETCH):
        self.type(line + "\n")
        self.expect("; press Ctrl-]")

    def answer(self, key):
        self.type(KEY)
        shown = self.expect(CHOICES)
        self.type(key)
        self.expect(CLOSED)
        return shown


class Answers(WithPanel):
    def test_no_image_stays_over_the_panel(self):
        self.open()
        self.refuse()
        self.assertNotIn("\033_G", self.answer("n"))
        self.run_line(r"printf '\033Ptmux;\033\033_Ga=p,i=1,z=9\033\033\\\033\\'")
        self.refuse(f"{CURL} https://other.test")
        self.assertIn("\033Ptmux;\033\033_Ga=d", self.answer("n"))

    def test_once_lets_one_connection_through_and_no_ends_the_asking(self):
        self.open()
        self.refuse()
        self.assertIn("refused allowed.test", self.answer("o"))
        self.assertEqual(self.run_line(f"{FETCH}; {FETCH}").count(HELLO), 1)
        self.answer("n")
        self.assertNotIn(HELLO, self.run_line(FETCH))
        self.assertIn("1d", self.run_line_with_key())

    def run_line_with_key(self):
        self.type(f"echo {KEY} | od -An -tx1\n")
        return self.expect("<0>")

    def test_for_this_run_and_always(self):
        self.open()
        self.refuse(f"{CURL} https://other.test")
        self.answer("r")
        self.refuse()
        self.answer("a")
        self.assertEqual(self.run_line(f"{FETCH} https://allowed.test https://other.test").count("hello from"), 3)
        self.assert_reaches(["https://allowed.test"], ["https://other.test"])

    def test_one_request_and_a_private_address(self):
        self.open("--allow 'GET https://allowed.test/*' --allow private.test")
        put = f"{FETCH}/a -X PUT -d x"
        self.refuse(put)
        self.assertIn("allow = PUT https://allowed.test/a", self.answer("o"))
        self.assertEqual(self.run_line(f"{put}; {put}").count("hello"), 1)
        self.answer("n")
        self.refuse(f"{CURL} http://private.test")
        self.answer("a")
        self.assertIn("hello", self.out(f"{CURL} http://private.test"))

    def test_a_held_connection_goes_on(self):
        self.open("--ask")
        for key, expected in (("o", 1), ("n", 0)):
            self.refuse(f"{FETCH}; echo ended-$((1+1))")
            self.assertIn("asks to connect to allowed.test:443", self.answer(key))
            self.assertEqual(self.expect("ended-2").count(HELLO), expected)

    def test_a_rule_from_elsewhere_answers_too(self):
        self.open()
        self.refuse()
        self.subcommand("allow", "*.test")
        self.assertIn("1d", self.run_line_with_key())

    def test_a_failure_is_shown_and_the_question_stays(self):
        self.open()
        self.refuse(f"{CURL} http://203.0.113.20:2222")
        self.run_line("exec 8< <(python3 -um http.server 2222); read -r <&8")
        self.type(KEY)
        self.expect(CHOICES)
        self.type("r")
        self.expect("port 2222")
        self.expect(CHOICES)


class Trust(WithPanel):
    def test_only_a_lone_key_after_the_question_answers(self):
        self.open()
        self.refuse()
        self.type(KEY + "r")
        replies = "\033]11;rgb:aaaa/aaaa/aaaa\033\\", "\033P1$r", "r", "\033\\", "\033[M rr", "\033[200~r\033[201~", "ra"
        self.expect(CHOICES)
        for reply in replies:
            self.receive()
            self.unread = ""  # the choices come back after any pause, and only the last time counts
            self.type(reply)
            self.until(lambda: not self.waiting(), "the read")
        self.expect(CHOICES)
        self.assertEqual(self.events(event="policy"), [])
        self.type("r")
        self.expect("allowed allowed.test for this run")

    def test_the_box_is_not_shown_meanwhile_and_gets_no_keys(self):
        self.open(script=f"{FETCH}; until [ -e go ]; do sleep .02; done; echo forged; touch written; read a; echo got-$a.")
        self.expect("press Ctrl-]")
        self.type(KEY)
        self.expect(CHOICES)
        self.write("go")
        self.until(self.path("written").exists, "the box")
        self.type("x")
        self.assertNotIn("forged", self.expect(CHOICES))
        self.type("q")
        self.assertNotIn("forged", self.expect(CLOSED))
        self.expect("forged")
        self.type("back\n")
        self.expect("got-back.")

    def test_a_box_that_has_a_pipe_to_the_screen_gets_no_panel(self):
        self.begin(f"{FETCH}; read a; echo $a | od -An -tx1", "$AJ -- bash s.sh | cat")
        self.assertNotIn("Ctrl", self.expect("agentjail allow allowed.test"))
        self.type(KEY + "\n")
        self.expect(" 1d")

    def test_the_end_of_the_box_or_a_suspension_closes_it(self):
        self.open(script=f"{FETCH}; until [ -e go ]; do sleep .02; done")
        self.expect("press Ctrl-]")
        self.type(KEY)
        self.expect(CHOICES)
        os.kill(min(p.pid for p in processes.running() if p.status["Name"] == "agentjail"), signal.SIGTSTP)
        self.expect(CLOSED)
        self.expect(PROMPT)
        self.type("fg\n")
        self.until(self.is_raw, "the resumption")
        self.type(KEY)
        self.expect(CHOICES)
        self.write("go")
        self.expect(CLOSED)
        self.assertEqual((self.status(), self.modes()), (0, self.first_modes))


class Keys(WithPanel):
    def expect_in_any_order(self, *texts):
        self.until(lambda: all(text in self.receive() for text in texts), repr(texts))
        self.unread = ""

    def test_another_key_under_the_kitty_protocol(self):
        self.open("--panel-key ctrl-g", script=f"{FETCH}; {RAW}")
        self.expect_in_any_order("press Ctrl-G", "raw")
        for keys in KEY, "\033", "\033[93;5u":
            self.type(keys)
            self.expect(keys.encode().hex(" "))
        self.type("\033[103;69:1u\033[103;69:3u")
        self.expect(CHOICES)
        self.type("\033[114u\033[114;1:3u")
        self.expect(CLOSED)
        self.type("\033[103;5u")
        self.expect("1b 5b 31 30 33 3b 35 75")
        self.event(event="policy", change="allow = allowed.test")

    def test_none_and_mistakes(self):
        self.open("--panel-key none", script=f"{FETCH}; {RAW}")
        self.expect_in_any_order("agentjail allow allowed.test", "raw")
        self.type(KEY)
        self.expect(" 1d")
        self.assert_stops(["--panel-key", "f"], "not a control key", "ctrl-g")
        self.assert_stops(["--panel-key", "^C"], "Ctrl-C")


class Notices(WithPanel):
    def bells(self, line):
        """A notice waits for the gap after the one before, so the first may come after the line has ended."""
        shown = self.run_line(line)
        self.until(lambda: "\a" in shown + self.receive(), "a bell")
        return (shown + self.unread).count("\a")

    def test_once_for_a_destination_and_a_few_for_a_flood(self):
        self.open()
        self.assertEqual(self.bells(f"{FETCH}; {FETCH}; sleep 1.1; {FETCH}"), 1)
        self.assertIn(self.bells("getent hosts n{1..300}.test"), range(1, 5))
        self.assertIn("of 50", self.answer("N"))

    def test_a_full_screen_gets_no_text_and_no_sequence_is_split(self):
        self.open("--terminal raw", script=rf"printf '\e[?1049h\e]0;ti'; until [ -e go ]; do sleep .02; done; {FETCH} 2>/dev/null; printf 'tle\a'; read")
        self.until(lambda: "\033]0;ti" in self.receive(), "half of the title")
        self.write("go")
        self.expect("\033]0;title\a\033]9;agentjail: refused allowed.test; press Ctrl-]\033\\\a")

    def test_muted_and_quiet_refusals_do_not_ring(self):
        for option in "--mute allowed.test", "--quiet":
            self.open(option, script=f"{FETCH}; sleep .1")
            self.assertNotIn("\a", self.expect(PROMPT))


class HeldChanges(WithPanel):
    def setUp(self):
        super().setUp()
        self.write(".vscode/launch.json", "{}")

    def look(self):
        self.refuse("seq 60 > .vscode/tasks.json; echo written")
        self.type(KEY)
        self.assertNotIn("[y]", self.expect("[n] not now"))
        self.type("v")
        self.assertNotIn("[y]", self.expect("[space] more"))
        self.type("G")
        self.assertIn("+60", self.expect("[y] apply"))

    def test_they_are_applied_after_they_were_read(self):
        self.open()
        self.look()
        self.assertFalse(self.path(".vscode/tasks.json").exists())
        self.type("y")
        self.expect(CLOSED)
        self.assertEqual(self.read(".vscode/tasks.json").split()[-1], "60")

    def test_what_the_box_changed_meanwhile_is_not_applied(self):
        self.open()
        self.run_line("( (until [ -e go ]; do sleep .02; done; echo other > .vscode/tasks.json; touch written) & )")
        self.look()
        self.write("go")
        self.until(self.path("written").exists, "the box")
        self.type("y")
        self.expect("[v] view")
        self.assertFalse(self.path(".vscode/tasks.json").exists())


class InTmux(Case):
    def tmux(self, *words):
        return self.call("tmux", "-S", self.path("~/tmux"), "-f", "/dev/null", *words).stdout

    def shows(self, text):
        self.until(lambda: text in self.tmux("capture-pane", "-p"), text)
        return self.tmux("capture-pane", "-p")

    def test_the_choices_fit_a_small_pane(self):
        self.need_programs("tmux")
        self.write("s.sh", "getent hosts a.test b.test; echo asked; read line")
        self.tmux("new", "-d", "-x40", "-y8", f"cd {layout.PROJECT}; {self.env['AJ']} --quiet -- sh s.sh")
        self.addCleanup(self.tmux, "kill-server")
        self.shows("asked")
        self.tmux("send-keys", "C-]")
        self.shows("[space] more")
        self.tmux("send-keys", "G")
        self.assertIn("[q] back", self.shows(CHOICES))

    def test_a_full_screen_program_comes_back_as_it_was(self):
        self.need_programs("tmux", "less")
        name = f"allowed.test.{'a' * 60}.{'b' * 60}.denied.test"
        self.write("text", "".join(f"line {n} {'x' * 70}\n" for n in range(40)))
        self.write("s.sh", f"getent hosts {name}; less text")
        self.tmux("new", "-d", "-x80", "-y24", f"cd {layout.PROJECT}; {self.env['AJ']} -- sh s.sh")
        self.addCleanup(self.tmux, "kill-server")
        self.shows("line 22")
        self.tmux("send-keys", "C-]")
        panel = self.shows(CHOICES)
        self.assertNotIn("xxx", panel)
        self.assertIn(f"allow = {name}", panel.replace("\n", ""))
        self.tmux("send-keys", "q")
        self.shows("".join(f"line {n} {'x' * 70}\n" for n in range(23)))
