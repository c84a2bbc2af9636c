# SPDX-License-Identifier: MIT
"""What a script needs: descriptors, variables, optional paths, a parent's end, and no home."""

import json
import os
import signal

from lab import layout
from lab.harness import Case, not_with


@not_with("--tier gvisor", "--tier vm")
class Descriptors(Case):
    def test_only_the_named_ones_enter(self):
        self.write("~/in", "input\n")
        script = "cat <&4 >&3; echo again >>/dev/fd/3; echo x >/dev/fd/4; echo x >&5; true"
        self.host(f"$AJ --keep-fd 3,4 -- bash -c '{script}' 3>~/out 4<~/in 5>~/other 2>/dev/null")
        self.assertEqual([self.read(f"~/{name}") for name in ("out", "in", "other")], ["input\nagain\n", "input\n", ""])

    def test_a_pipe_ends_when_the_command_closes_it(self):
        read, write = os.pipe()
        box = self.start(f"echo done >&{write}; exec {write}>&-; cat", f"--keep-fd={write}", pass_fds=[write])
        os.close(write)
        with open(read) as pipe:
            self.assertEqual(pipe.read(), "done\n")
        self.assertEqual(box.finish().returncode, 0)

    def test_those_that_lead_out_are_refused(self):
        for redirection, cause in (("", "not open"), ("3</", "a folder"), ("3<>/dev/tcp/allowed.test/80", "a socket")):
            self.assert_fails(self.call("bash", "-c", f"$AJ --keep-fd 3 -- true {redirection}"), cause, 125)
        self.assert_stops(["--keep-fd=x"], "descriptor's number")


class Variables(Case):
    def test_unset_wins_in_any_order(self):
        self.env.update(GH_SHA="abc", GH_TOKEN="real")
        self.assertEqual(self.out("echo $GH_SHA$GH_TOKEN$A_TOKEN", "--unset-env=*_TOKEN", "--env=GH_*", "--env=A_TOKEN=1"), "abc")
        self.assertEqual(self.out("echo ${USER-none} $HOME", "--unset-env=*,USER"), f"none {layout.HOME}")
        self.assertNotIn(self.out("echo $GH_TOKEN", "--unset-env=*_TOKEN", "--secret=GH_TOKEN@allowed.test"), ("", "real"))

    def test_a_file_as_people_write_it(self):
        self.env["PASSED"] = "p"
        text = "\ufeff# note\r\nexport A = a b # c\r\n\r\nB='$x # \"y\"'\nC=\"1\n2\\n3\"\nD=\nE=e#f\nPASSED\nF=private"
        done = self.jail('printf "%s|" "$A" "$B" "$C" "${D-unset}" "$E" "$PASSED" "$F"', "--env-file", self.write("ci.env", text), "--env=F=2")
        self.assertEqual((done.stdout, done.stderr), ('a b|$x # "y"|1\n2\n3||e#f|p|2|', ""))
        self.assertNotIn("private", self.log.read_text())
        self.assertEqual(self.host("$AJ --env-file <(echo A=1) -- printenv A"), "1")

    def test_a_bad_file(self):
        for text in ("A=1\nhunter 2", "A=1\nB='hunter", "A=1\nB='hunter'2"):
            self.assertNotIn("hunter", self.assert_stops(["--env-file", self.write("ci.env", text)], "ci.env:2").stderr)
        self.assert_stops(["--env-file=absent"], "cannot read absent")
        self.write("~/private", "A=1")
        self.jail("ln -s ~/private link.env")
        self.assert_stops(["--env-file=link.env"], "a box could have")


class Others(Case):
    def test_optional_paths(self):
        self.write("~/r/a")
        self.write("~/w/a")
        self.host("ln -s gone ~/dangling")
        options = "--ro-try=~/dangling", "--ro-try=~/r", "--rw-try=~/w", "--ro-try=~/absent\n~/gone", "--rw-try=$UNSET/x"
        self.assert_only(["cat ~/r/a", "echo x >~/w/a"], ["echo x >~/r/a"], *options)
        self.assertEqual(self.read("~/w/a"), "x\n")
        self.write_system_file("agentjail/agentjail.conf", "lock = rw")
        self.assert_stops(["--rw-try=~/w"], "locked")

    def test_the_log_on_stdout(self):
        lines = self.subcommand("--log", "-", "--", "true").stdout.splitlines()
        self.assertEqual([json.loads(line)["event"] for line in lines], ["start", "exit"])
        self.assertFalse(self.path("-").exists())

    def test_the_box_ends_with_its_caller(self):
        caller = self.spawn("sh", "-c", '"$@" & wait', "-", *self.argv("--die-with-parent", "--", "sh", "-c", "echo up; sleep 100"))
        self.assertEqual(caller.stdout.readline(), "up\n")
        caller.send_signal(signal.SIGKILL)
        self.until(lambda: self.events(event="exit", status=143), "the run's end")

    def test_no_account_and_no_home(self):
        self.become_root()
        self.host("install -d -o 61234 -g 61234 /tmp/checkout")
        nobody = "setpriv", "--reuid=61234", "--regid=61234", "--clear-groups", "env", "-iC", "/tmp/checkout", "PATH=/usr/bin:/bin"
        for home in ([], ["HOME=/"], ["HOME=/nonexistent"]):
            done = self.call(*nobody, *home, self.binary, "--", "sh", "-c", "test -w ~ && touch b && id -u")
            self.assertEqual((done.stdout.strip(), done.stderr), ("61234", ""))
        self.assertIn("status 0", self.call(*nobody, self.binary, "log").stdout)
