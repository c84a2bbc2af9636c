# SPDX-License-Identifier: MIT
"""Publishing a port while the box runs: by command, from the panel, and from a policy file."""

import re

from lab.harness import CURL, Case
from lab.hosts import HTTP_PORT
from lab.terminal import OnPty

SERVE = "python3 -um http.server -b 127.0.0.1 3000"


class Publish(Case):
    def fetch(self, port):
        return self.call(*CURL.split(), f"http://127.0.0.1:{port}/file").stdout

    def test_by_command(self):
        box = self.start(f"exec {SERVE}", "--allow", "localhost:3005")
        box.read()
        self.assertEqual(self.fetch(3000), "")
        for port, cause in (f"{HTTP_PORT}:3000", "in use"), ("3000:x", "3000:x"), ("4005:3005", "port 3005 of the box"):
            self.assert_fails(self.subcommand("publish", port), cause, 125)
        for port in "3000", "3000", "4000:3000":
            self.assertEqual(self.subcommand("publish", port).returncode, 0)
        self.assert_fails(self.subcommand("publish", "3000:3001"), "already leads", 125)
        self.assertEqual((self.fetch(3000), self.fetch(4000)), ("one\n", "one\n"))
        self.assertEqual([event["change"] for event in self.events(event="policy")], ["publish = 3000:3000", "publish = 4000:3000"])

    def test_a_standing_line_does_not_stop_a_second_box(self):
        self.write("~/.config/agentjail/agentjail.conf", "publish = 3000\n")
        self.log = None
        self.start("read")
        second = self.start(f"exec {SERVE}")
        second.read()
        self.assertEqual(self.fetch(re.findall(r"port 3000 is at localhost:(\d+)", second.process.stderr.readline())[0]), "one\n")
        self.assert_stops(["--publish", "3000"], "port 3000", "in use")


class Offer(OnPty):
    def test_the_panel_offers_a_port_on_which_the_box_listens(self):
        self.begin(f"{SERVE} >/dev/null 2>&1", "$AJ --allow allowed.test --allow localhost:3005 -- bash s.sh")
        self.assertNotIn("listens", self.expect("the box listens on port 3000"))
        self.type("\x1d")
        self.expect("[n] no")
        self.type("y")
        self.expect("http://localhost:3000")
        self.assertEqual(self.host(f"{CURL} http://127.0.0.1:3000/file"), "one")

    def test_a_tools_own_port_comes_last_and_does_not_keep_the_panel_open(self):
        listen = "import socket, time; s = socket.create_server(('127.0.0.1', 40000)); time.sleep(600)"
        self.begin(f'python3 -c "{listen}" & {SERVE} >/dev/null 2>&1 & read line; echo "got $line"', "$AJ --allow allowed.test -- bash s.sh")
        self.expect("the box listens on port 3000")
        self.type("\x1d")
        self.expect("the box listens on port 40000")
        self.expect("[n] no")
        self.type("y")
        self.expect("http://localhost:3000")
        self.type("words\n")
        self.expect("got words")

    def test_a_full_screen_program_does_not_hide_that_the_port_has_moved(self):
        self.assertIn("Serving", self.spawn(*SERVE.split()).stdout.readline())
        self.begin(f"printf '\\033[?1049h'; {SERVE} >/dev/null 2>&1", "$AJ --allow allowed.test -- bash s.sh")
        self.expect("the box listens on port 3000")
        self.type("\x1d")
        self.expect("[n] no")
        self.type("y")
        self.expect("http://localhost:3001")
        self.assertEqual(self.host(f"{CURL} http://127.0.0.1:3001/file"), "one")
