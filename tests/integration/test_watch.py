# SPDX-License-Identifier: MIT
"""--ask, and watch: as plain lines, and on a terminal of 80 columns."""

import json
import re
import shlex

from lab import layout, servers
from lab.harness import ALLOW, CURL, Case, mostly_waits
from lab.hosts import HTTP_PORT, OTHER

FETCH = f"{CURL} https://allowed.test 2>/dev/null"
HELLO = "hello from allowed.test"


def begin(box, line):
    """Has a shell start on a line, whose output read() gives later."""
    box.process.stdin.write(line + "\n")
    box.process.stdin.flush()


class Ask(Case):
    seconds = 120

    def await_held(self, count=1):
        self.until(lambda: json.loads(self.subcommand("ps", "--json").stdout)[0]["held"] == count, "the question")

    def test_nothing_leaves_until_a_rule_answers(self):
        box = self.shell("--ask")
        for verb, host, expected in (("deny", "denied.test", ""), ("allow", "allowed.test", HELLO)):
            begin(box, f"{CURL} https://{host}")
            self.await_held()
            self.assertEqual((servers.seen.names, servers.seen.connections), ([], []))
            self.subcommand(verb, host)
            self.assertEqual(box.read(), expected)
        self.assertIn("agentjail watch", box.finish().stderr)

    def test_an_address_is_held_with_the_hook_too(self):
        self.become_root()
        box = self.shell("--ask", "--bpf", "require")
        begin(box, f"{CURL} http://{OTHER}")
        self.await_held()
        self.subcommand("allow", OTHER)
        self.assertEqual(box.read(), f"hello from {OTHER}")

    def test_what_is_denied_or_misnamed_is_not_asked_about(self):
        refused = ["https://denied.test", "-H 'Host: denied.test' http://other.test", "http://localhost"]
        self.assert_reaches(["https://allowed.test"], refused, *ALLOW, "--ask", "--deny", "denied.test")
        self.assertEqual(self.events(reason="nobody answered --ask"), [])

    @mostly_waits
    def test_no_answer_in_a_minute_is_no(self):
        done = self.jail("cat </dev/tcp/allowed.test/22; echo $SECONDS", "--ask", "--fail-on-deny")
        self.assertGreaterEqual(int(done.stdout), 59)
        self.assertEqual(done.returncode, 123)
        self.event(verdict="deny", reason="nobody answered --ask", suggest="allow = allowed.test:22")

    def test_open_questions_are_bounded_and_do_not_keep_the_run(self):
        box = self.start("for n in $(seq 40); do exec {fd}<>/dev/tcp/n$n.test/22; done; read", "--ask")
        # A client that is refused before connect() returns tries the name's other address too.
        self.until(lambda: len({line["host"] for line in self.events(reason="too many questions are open")}) == 8, "the refusals")
        self.await_held(32)
        box.finish()
        self.assertEqual(len(self.events(reason="nobody answered --ask")), 32)

    def test_nothing_leads_the_notifier_into_the_workspace(self):
        self.write_script("bin/helper", "touch ~/planted")
        self.write_script("~/bin/helper", 'echo "$GIO_MODULE_DIR|$XDG_DATA_DIRS|$DISPLAY" > ~/notified')
        self.write_script("~/bin/notify-send", "helper")
        self.env["PATH"] = f"{layout.PROJECT}/bin:{layout.HOME}/bin:{self.env['PATH']}"
        self.env |= {"GIO_MODULE_DIR": f"{layout.PROJECT}/bin", "XDG_DATA_DIRS": f"{layout.PROJECT}:/usr/share", "DISPLAY": ":7"}
        begin(self.shell("--ask"), FETCH)
        self.until(lambda: self.path("~/notified").exists() and self.read("~/notified") == "|/usr/share|:7\n", "it")
        self.assertFalse(self.path("~/planted").exists())

    def test_the_desktop_is_notified_but_not_by_the_workspaces_program(self):
        self.write_script("bin/notify-send", "touch ~/planted")
        self.write_script("~/bin/notify-send", 'echo "$@" > ~/notified')
        self.env["PATH"] = f"{layout.PROJECT}/bin:{layout.HOME}/bin:{self.env['PATH']}"
        begin(self.shell("--ask"), FETCH)
        self.until(lambda: self.path("~/notified").exists() and "allowed.test:443" in self.read("~/notified"), "it")
        self.assertFalse(self.path("~/planted").exists())


class Plain(Case):
    def test_lines_as_things_happen_and_totals_at_the_end(self):
        box = self.shell("--ask", "--deny", "denied.test")
        box.ask(f"{CURL} https://denied.test")
        watch = self.spawn(self.binary, "watch")
        self.assertIn("~/project", watch.stdout.readline())
        self.assertRegex(watch.stdout.readline(), r"^\d\d:\d\d:\d\d  refused  denied.test  denied by a rule\n")
        begin(box, FETCH)
        advice = next(line for line in watch.stdout if "held" in line).partition("agentjail ")[2]
        self.subcommand(*shlex.split(advice))
        self.assertEqual(box.read(), HELLO)
        box.finish()
        rest = watch.stdout.read()
        self.assertRegex(rest, r"(?s)allowed  allowed.test:443\n.*HOST.*allowed.test +1 +0 +0 .*has ended")
        self.assertEqual(watch.wait(), 0)

    def test_json(self):
        box = self.shell(*ALLOW)
        watch = self.spawn(self.binary, "watch", "--json")
        self.assertEqual(json.loads(watch.stdout.readline())["workspace"], str(layout.PROJECT))
        box.ask(f"{CURL} -o /dev/null http://allowed.test/bytes/5000")
        box.finish()
        last = [json.loads(line) for line in watch.stdout][-1]
        self.assertEqual((last["event"], last["allowed"], last["open"]), ("totals", 1, 0))
        self.assertGreater(last["bytes_in"], 5000)

    def test_a_watcher_that_reads_nothing_holds_nothing_up(self):
        box = self.shell(*ALLOW)
        self.spawn(self.binary, "watch").stdout.readline()
        box.ask(f"for n in $(seq 6000); do : </dev/tcp/{OTHER}/$n; done 2>/dev/null")
        self.assertEqual(box.ask(FETCH), HELLO)


class Screen(Case):
    def open(self, *options):
        self.need_programs("tmux")
        self.box = self.shell(*options)
        self.tmux("new", "-d", "-x80", "-y24", f"stty -g; {self.binary} watch; echo status $?; stty -g; read")
        self.addCleanup(self.tmux, "kill-server")
        self.shows("[q] quit")

    def tmux(self, *words):
        return self.call("tmux", "-S", self.path("~/tmux"), "-f", "/dev/null", *words).stdout

    def shows(self, text):
        try:
            self.until(lambda: text in self.tmux("capture-pane", "-p"), text)
        except AssertionError:
            self.fail(f"no {text!r} in:\n{self.tmux('capture-pane', '-p')}")
        return self.tmux("capture-pane", "-p")

    def answer(self, key, url="https://allowed.test"):
        begin(self.box, f"{CURL} {url}")
        self.shows("[o] once")
        self.tmux("send-keys", key)
        self.shows("No connection is held")
        return self.box.read()

    def test_once_asks_again_and_no_does_not(self):
        self.open("--ask")
        self.assertEqual(self.answer("o"), HELLO)
        self.assertEqual(self.answer("n"), "")
        self.assertEqual(self.box.ask(FETCH), "")
        self.event(event="connect", verdict="allow", rule="--ask")
        self.assertEqual(len(self.events(reason="the user said no")), 2)

    def test_once_lifts_no_other_check(self):
        self.open("--ask", "--inspect", "--deny", "https://allowed.test/no")
        self.assertEqual(self.answer("o"), HELLO)
        self.assertIn("refused this request: denied by a rule", self.answer("o", "https://allowed.test/no"))
        self.assertIn("agentjail refused this request", self.answer("o", "http://private.test"))
        self.event(event="request", verdict="allow", path="/")

    def test_for_this_run_and_always(self):
        self.open("--ask")
        self.assertEqual(self.answer("r", "http://other.test"), "hello from other.test")
        self.assertEqual(self.answer("a"), HELLO)
        self.assertEqual(self.box.ask(f"{CURL} https://other.test"), "hello from other.test")
        self.assert_reaches(["https://allowed.test"], ["https://other.test"])
        self.assertEqual(self.host("git status --short"), "")
        self.cwd = self.write("~/elsewhere/file").parent
        self.assert_reaches([], ["https://allowed.test"])

    def test_a_port_that_cannot_be_held_is_asked_about_for_the_next_try(self):
        self.open("--ask")
        fetch = f"{CURL} http://allowed.test:{HTTP_PORT}"
        self.assertEqual(self.box.ask(fetch), "")
        self.shows(f"Allow allowed.test:{HTTP_PORT}?")
        self.tmux("send-keys", "r")
        self.shows("No connection is held")
        self.assertIn("hello", self.box.ask(fetch))

    def test_a_long_name_is_asked_about_in_full(self):
        self.open("--ask")
        name = f"allowed.test.{'a' * 60}.{'b' * 60}.denied.test"
        begin(self.box, f"{CURL} https://{name}")
        self.assertIn(f"{name}:443?", self.shows("[o] once").replace("\n", ""))

    def test_totals_events_and_a_tidy_exit(self):
        self.open(*ALLOW)
        self.box.ask(f"{FETCH}; {FETCH}; getent hosts n{{1..30}}.{'x' * 60}.test; dig $'\\e[2J.test'")
        self.until(lambda: re.search(r"\nallowed.test +2 +0 +0 ", self.shows("[2J")), "both connections to be closed")
        screen = self.shows("[2J")
        self.assertRegex(screen, r"\A\w+  ~/project  bash.*\n\nHOST +ALLOWED +REFUSED +OPEN +SENT +RECEIVED\n")
        self.assertRegex(screen, r"refused  \.\.\.x+\.test  not on the allowlist\n")
        self.tmux("resize-window", "-x", "20", "-y", "3")
        self.tmux("resize-window", "-x", "200", "-y", "24")
        self.shows(f"n30.{'x' * 60}.test")
        self.tmux("send-keys", "q")
        modes = lambda: re.findall(r"\d+:5:[0-9a-f:]+", self.shows("status 0"))
        self.until(lambda: len(modes()) == 2, "the modes")
        before, after = modes()
        self.assertEqual(before, after)

    def test_it_ends_with_the_run(self):
        self.open(*ALLOW)
        self.box.ask(FETCH)
        self.box.finish()
        self.assertRegex(self.shows("status 0"), r"allowed.test +1 .*\nThe run \w+ has ended")
