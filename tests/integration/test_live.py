# SPDX-License-Identifier: MIT
"""ps, stop, allow and deny: steering a running box from outside it."""

import json
import os
import shutil
import signal
import socket
from pathlib import Path

from lab import client, layout, processes
from lab.harness import ALLOW, CURL, Case
from lab.refusals import Because
from lab.hosts import ECHO_PORT, HTTP_PORT, OTHER

FETCH = f"{CURL} https://allowed.test 2>/dev/null"
UNREACHABLE = Because(f"{CURL} https://allowed.test", "Could not resolve|403")
HELLO = "hello from allowed.test"


class Live(Case):
    def tell(self, *words):
        done = self.subcommand(*words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def assert_refused(self, words, *causes):
        done = self.subcommand(*words)
        self.assertEqual((done.returncode, done.stdout), (125, ""))
        for cause in causes:
            self.assertIn(cause, done.stderr)

    def running(self):
        return json.loads(self.tell("ps", "--json"))

    def suspend(self, box):
        box.process.send_signal(signal.SIGSTOP)
        state = lambda: [p.status["State"][0] for p in processes.running() if p.pid == box.process.pid]
        self.until(lambda: state() == ["T"], "the stop")


class Ps(Live):
    def test_lists_boxes_while_they_run(self):
        self.assertEqual(self.running(), [])
        box = self.start("echo $AGENTJAIL_RUN; read # \x1b[2J")
        run = box.read()
        (entry,) = self.running()
        self.assertEqual((entry["run"], entry["workspace"], entry["state"]), (run, str(layout.PROJECT), "running"))
        self.assertEqual((entry["pid"], entry["command"][0]), (box.process.pid, "bash"))
        self.assertRegex(self.tell("ps"), rf"\ARUN .*\n{run} +\d+s +running +~/project +bash -c [ -~]*\n\Z")
        box.finish()
        self.assertEqual(self.running(), [])
        self.assertEqual(os.listdir(f"/run/user/{layout.UID}/agentjail"), [])

    def test_a_killed_run_is_not_listed_and_its_socket_is_cleared_away(self):
        box = self.shell()
        box.kill()
        self.assertEqual(self.running(), [])
        self.assert_refused(["stop"], "no running box")
        self.host("touch -d '-2 min' $XDG_RUNTIME_DIR/agentjail/*")
        self.running()
        self.assertEqual(os.listdir(f"/run/user/{layout.UID}/agentjail"), [])

    def test_finds_boxes_with_or_without_a_runtime_folder(self):
        self.env["XDG_STATE_HOME"] = f"{layout.HOME}/{'long' * 30}"
        self.shell()
        runtime = self.env.pop("XDG_RUNTIME_DIR")
        self.shell()
        self.assertEqual(len(self.running()), 2)
        self.env["XDG_RUNTIME_DIR"] = runtime
        self.assertEqual(len(self.running()), 2)


class Stop(Live):
    def test_returns_once_the_log_is_complete(self):
        box = self.start("trap 'echo tidied; exit 5' TERM; echo set; sleep 100 & wait")
        box.read()
        self.tell("stop")
        self.event(event="exit", status=5)
        self.assertEqual(box.finish().stdout, "tidied")

    def test_ends_a_suspended_command_that_ignores_it(self):
        box = self.start("trap '' TERM; echo set; sleep 100")
        box.read()
        self.suspend(box)
        self.tell("stop")
        self.assertEqual(box.finish().returncode, 128 + signal.SIGKILL)

    def test_takes_the_workspaces_newest_or_a_prefix(self):
        older, newer = (self.shell().ask("echo $AGENTJAIL_RUN") for _ in "ab")
        self.cwd = self.write("~/elsewhere/file").parent
        elsewhere = self.shell().ask("echo $AGENTJAIL_RUN")
        self.cwd = layout.PROJECT
        self.assertIn(newer, self.tell("stop"))
        self.assertIn(elsewhere, self.tell("stop", elsewhere[:8]))
        self.assert_refused(["stop", elsewhere], "unknown run", "agentjail ps")
        self.assertEqual([entry["run"] for entry in self.running()], [older])


class Changes(Live):
    def test_allow_deny_and_allow_again(self):
        box = self.shell()
        self.assert_refused_in(box, UNREACHABLE)
        self.tell("allow", "allowed.test")
        self.assertEqual(box.ask(FETCH), HELLO)
        self.tell("deny", "allowed.test")
        self.assert_refused_in(box, UNREACHABLE)
        self.tell("allow", "allowed.test")
        self.assertEqual(box.ask(FETCH), HELLO)
        self.assertIn("allowed.test", box.ask("cat /run/agentjail/README"))
        changes = [line["change"] for line in self.events(event="policy")]
        self.assertEqual(changes, ["allow = allowed.test", "deny = allowed.test", "allow = allowed.test"])

    def test_ports_addresses_localhost_private_names_and_presets(self):
        self.write("~/.config/agentjail/presets/mine.conf", "allow = *.wild.test\n")
        box = self.shell()
        for words, url in (
            ([f"allowed.test:{HTTP_PORT}"], f"allowed.test:{HTTP_PORT}"),
            ([OTHER], OTHER),
            ([f"localhost:{HTTP_PORT}"], f"localhost:{HTTP_PORT}"),
            (["--private", "private.test"], "private.test"),
            (["@mine"], "a.wild.test"),
        ):
            with self.subTest(url):
                self.assertEqual(box.ask(f"{CURL} http://{url}"), "")
                self.tell("allow", *words)
                self.assertEqual(box.ask(f"{CURL} http://{url}"), f"hello from {url}")
        self.tell("deny", "@mine")
        self.assertEqual(box.ask(f"{CURL} http://a.wild.test"), "")

    def test_a_request_rule_starts_the_inspector(self):
        box = self.shell()
        self.tell("allow", "GET https://allowed.test/yes")
        self.assertEqual(box.ask(f"{CURL} https://allowed.test/yes"), HELLO)
        self.assertNotIn("hello", box.ask(f"{CURL} https://allowed.test/no"))

    def test_deny_cuts_only_the_connections_that_it_covers(self):
        def inside():
            connections = [client.connect(host, ECHO_PORT) for host in ("allowed.test", "other.test", "vpn.test")]
            for connection in connections:
                connection.sendall(b"x")
                connection.recv(1)
            print("open")
            cut = [client.read_all(connection) for connection in connections[:2]]
            connections[2].sendall(b"y")
            return cut, connections[2].recv(1)

        box = self.start_python(inside, "--allow", f"*:{ECHO_PORT}")
        self.assertEqual(box.read(), "open")
        self.tell("deny", f"allowed.test, {OTHER}")
        self.assertEqual(self.result(box), ([b"", b""], b"y"))
        self.assertEqual(len(self.events(event="close", error="cut by a change of policy")), 2)

    def test_the_readme_promises_only_what_this_run_can_do(self):
        phrases = ("does not resolve", "agentjail allow", "waits up to 60 s", "agentjail diff")
        for options, told in (((), [0, 1]), (("--offline", "--ask"), [0]), (("--ask", "--review"), [1, 2, 3])):
            readme = self.out("cat /run/agentjail/README", *options)
            self.assertEqual([index for index, phrase in enumerate(phrases) if phrase in readme], told)

    def test_what_a_change_cannot_lift(self):
        self.write_system_file("agentjail/agentjail.conf", "deny = denied.test\n")
        box = self.shell()
        self.assert_refused(["allow", "denied.test"], "stays denied", "agentjail.conf:1")
        self.tell("allow", "*")
        self.assertEqual(box.ask(f"{CURL} https://denied.test; {FETCH}"), HELLO)
        self.shell("--offline")
        self.assert_refused(["allow", "allowed.test"], "--offline")

    def test_a_port_that_the_box_uses_is_refused_and_nothing_changes(self):
        def inside():
            with socket.create_server(("0.0.0.0", HTTP_PORT)):
                print("up")
                input()
                print(client.works("other.test"))
            print("down")
            input()
            return client.works("other.test")

        box = self.start_python(inside)
        box.read()
        rules = f"other.test, allowed.test:{HTTP_PORT}"
        self.assert_refused(["allow", rules], f"port {HTTP_PORT}", "a program in the box")
        self.assertEqual((box.ask(), box.read(), self.events(event="policy")), ("False", "down", []))
        self.tell("allow", rules)
        box.process.stdin.write("\n")
        self.assertTrue(self.result(box))

    def test_mistakes_are_named(self):
        self.assert_refused(["allow", "allowed.test"], "no running box")
        box = self.shell(*ALLOW)
        for words, cause in (
            (["allow"], "needs a rule"),
            (["allow", "a.test:99999"], "99999"),
            (["allow", "@nope"], "unknown preset"),
            (["deny", "allowed.test", "b.test"], "commas"),
            (["deny", "allowed.test\nstop"], "one line"),
            (["deny", "allowed.test," * 2000], "at most"),
            (["deny", "--now", "allowed.test"], "--now"),
            (["ps", "x"], "--json"),
        ):
            with self.subTest(cause):
                self.assert_refused(words, cause)
        self.assertEqual(box.ask(FETCH), HELLO)

    def test_a_suspended_run_takes_the_change_when_resumed(self):
        box = self.shell()
        self.suspend(box)
        self.assertEqual([(entry["state"], entry["workspace"]) for entry in self.running()], [("suspended", str(layout.PROJECT))])
        self.assertIn("suspended", self.tell("allow", "allowed.test"))
        self.tell("allow", "allowed.test:53")
        box.process.send_signal(signal.SIGCONT)
        self.until(lambda: self.events(event="policy"), "the change")
        self.running()
        self.assertEqual(box.ask(FETCH), HELLO)
        self.assertIn("port 53", box.finish().stderr)


class FailedChanges(Live):
    def test_an_inspector_that_cannot_start_fails_the_change_and_not_the_run(self):
        copy = layout.HOME / "copy"
        for part in ("bin", "libexec", "share"):
            shutil.copytree(Path(self.binary).parent.parent / part, copy / part)
        self.binary = str(copy / "bin/agentjail")
        inspector = copy / "libexec/agentjail/agentjail-inspector"
        box = self.shell()
        rules = ["allow", "allowed.test, GET https://other.test/yes"]
        saved = inspector.rename(copy / "saved")
        self.assert_refused(rules, "agentjail-inspector")
        shutil.copy("/bin/false", inspector)
        self.assert_refused(rules, "inspector")
        self.assert_refused_in(box, UNREACHABLE)
        self.assertEqual(self.events(event="policy"), [])
        saved.rename(inspector)
        self.tell(*rules)
        self.assertEqual(box.ask(FETCH), HELLO)
        self.assertEqual(box.ask(f"{CURL} https://other.test/yes"), "hello from other.test")

    def test_a_stalled_log_fails_an_allow_whole_and_does_not_stop_a_deny(self):
        self.log = None
        reader, writer = os.pipe2(os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        script = 'while read -r line; do echo "$(eval "$line" </dev/null)"; done'
        box = self.start(script, "--allow", "other.test", "--log", f"/dev/fd/{writer}", pass_fds=[writer])
        os.read(reader, 1 << 20)
        os.write(writer, b"\n" * (1 << 20))
        rule = f"localhost:{HTTP_PORT}"
        bind = f"{layout.PYTHON} -c 'import socket; socket.create_server((\"127.0.0.1\", {HTTP_PORT})); print(1)'"
        self.assert_refused(["allow", rule], "cannot be written to the log")
        self.assertEqual(box.ask(bind), "1")
        self.tell("deny", "other.test")
        self.assertNotIn(b"allow", os.read(reader, 1 << 20))
        self.tell("allow", rule)
        self.assertEqual(box.ask(f"{CURL} http://{rule}"), f"hello from {rule}")
        self.assertEqual(box.ask(f"{CURL} http://other.test"), "")


class Reach(Live):
    def test_no_box_can_steer_itself_or_another(self):
        other = self.shell()
        runtime = self.env["XDG_RUNTIME_DIR"]
        options = "--env", "AJ", "--ro", os.path.dirname(os.path.dirname(self.binary)), "--env", f"XDG_RUNTIME_DIR={runtime}"
        refused = [Because("$AJ allow allowed.test", "has no running box"), f"ls {runtime}/agentjail"]
        self.assert_only(["$AJ --version"], [*refused, UNREACHABLE], *options)
        self.assert_refused_in(other, UNREACHABLE)

    def test_a_socket_that_a_box_does_see_turns_it_away(self):
        def inside():
            with socket.socket(socket.AF_UNIX) as control:
                control.connect("control")
                try:
                    control.sendall(b"allow allowed.test\n")
                except ConnectionError:
                    pass
                return client.read_all(control)

        self.env.pop("XDG_RUNTIME_DIR")
        self.shell()
        self.host("ln ~/.local/state/agentjail/run/*.sock control")
        self.assertEqual(self.python(inside), b"")
        self.assertEqual(self.events(event="policy"), [])
        self.assertIn('"run"', self.host("echo status | socat - UNIX:control"))

    def test_only_the_owner_may_enter_the_folder(self):
        self.host("mkdir -m 755 $XDG_RUNTIME_DIR/agentjail")
        self.shell()
        self.assertEqual(self.host("stat -c %a $XDG_RUNTIME_DIR/agentjail"), "700")
