# SPDX-License-Identifier: MIT
"""The log as it is written, the exit summary, and the notes that the box can read."""

import datetime
import json
import os
import socket
import time

from lab import client, layout, servers
from lab.harness import ALLOW, CURL, Case, mostly_waits
from lab.hosts import CDN, CLOSED_PORT, OTHER

REFUSED = f"{CURL} https://denied.test 2>/dev/null"


class Log(Case):
    def test_a_run_from_start_to_exit(self):
        run = self.jail(f"echo $AGENTJAIL_RUN; {CURL} -o /dev/null http://allowed.test/bytes/5000; exit 3", *ALLOW).stdout
        start, dns, connect, close, end = self.events()
        for line in self.events():
            self.assertEqual(line["run"], run)
            age = datetime.datetime.now(datetime.timezone.utc) - datetime.datetime.strptime(line["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
            self.assertLess(abs(age.total_seconds()), 600)
        self.assertEqual(start, self.event(event="start", format=1, workspace=str(layout.PROJECT), profile=None))
        self.assertEqual(start["command"][:2], ["bash", "-c"])
        self.assertIn("allow = allowed.test", start["policy"])
        self.assertLessEqual({"tier", "seccomp", "bpf", "landlock"}, set(start["layers"]))
        self.assertEqual(dns, self.event(event="dns", verdict="allow", host="allowed.test"))
        place = {"host": "allowed.test", "address": CDN, "port": 80}
        self.assertEqual(connect, self.event(event="connect", verdict="allow", protocol="tcp", rule="allowed.test", **place))
        self.assertEqual(close, self.event(event="close", **place))
        self.assertTrue(0 < close["bytes_out"] < 5000 < close["bytes_in"])
        self.assertEqual(end, self.event(event="exit", status=3))

    def test_it_is_private_and_in_the_state_folder_by_default(self):
        self.log = None
        run = self.out("echo $AGENTJAIL_RUN")
        self.assertEqual(self.path(f"~/.local/state/agentjail/logs/{run}.jsonl").stat().st_mode & 0o777, 0o600)

    def test_it_holds_no_value_query_or_header(self):
        self.write("fetch", f"{CURL} -H 'X-Key: hush' 'http://allowed.test/?q=hush' 'http://denied.test/?q=hush'")
        self.assertIn("hello", self.out("sh fetch", *ALLOW, "--env", "KEY=hush"))
        self.assertNotIn("hush", self.log.read_text())

    def test_the_box_cannot_change_one_in_the_workspace(self):
        self.log = self.write("logs/egress.jsonl")
        attempts = ["echo x >> logs/egress.jsonl", "rm logs/egress.jsonl", "mv logs old", "ln logs/egress.jsonl link"]
        self.assert_only(["touch logs/other"], attempts)
        self.assertEqual([line["event"] for line in self.events()], ["start", "exit"])

    def test_links_and_pipes_left_by_an_earlier_box_are_refused(self):
        victim = self.write("~/notes/victim", "mine")
        self.host("ln -s ~/notes/victim link; ln -s ~/notes folder; mkfifo pipe")
        self.log = None
        self.assert_stops(["--log", "link"], "symbolic link")
        self.assert_stops(["--log", "folder/victim"], "symbolic link")
        self.assert_stops(["--log", "pipe"], "not a regular file")
        self.assert_stops(["--log", "missing/log"], "folder does not exist")
        self.assertEqual(victim.read_text(), "mine")
        self.assertEqual(self.out("echo ran", "--log", "plain"), "ran")

    def test_it_appends_after_a_line_cut_short(self):
        self.write(self.log, '{"time":"20')
        self.jail("true")
        torn, *lines = self.log.read_text().splitlines()
        self.assertEqual((torn, [json.loads(line)["event"] for line in lines]), ('{"time":"20', ["start", "exit"]))

    def test_it_can_go_to_a_stream(self):
        self.log = None
        done = self.jail("true", "--log", "/dev/stderr")
        self.assertEqual([json.loads(line)["event"] for line in done.stderr.splitlines()], ["start", "exit"])

    def test_no_connection_is_made_without_its_line(self):
        self.log = None
        reader, writer = os.pipe()
        box = self.start(f"{CURL} http://allowed.test; read; {CURL} http://allowed.test", *ALLOW, "--log", f"/dev/fd/{writer}", pass_fds=[writer])
        os.close(writer)
        self.assertEqual(box.read(), "hello from allowed.test")
        os.close(reader)
        self.assertEqual(box.ask(), "")
        self.assertIn("could not be written", box.finish().stderr)
        self.assertEqual(len(servers.seen.connections), 1)

    def test_like_refusals_are_folded_and_all_counted(self):
        self.jail(f"for i in $(seq 40); do : < /dev/tcp/{OTHER}/{CLOSED_PORT}; done 2>/dev/null")
        lines = self.events(verdict="deny", address=OTHER, port=CLOSED_PORT)
        self.assertLess(len(lines), 15)
        self.assertEqual(sum(line.get("count", 1) for line in lines), 40)


@mostly_waits
class HeldCount(Case):
    seconds = 150

    def test_it_is_written_though_no_further_refusal_comes(self):
        box = self.start(f"for i in $(seq 7); do : < /dev/tcp/{OTHER}/{CLOSED_PORT}; done 2>/dev/null; read")
        time.sleep(60)
        self.until(lambda: sum(line.get("count", 1) for line in self.events(verdict="deny")) == 7, "the count")
        self.assertIsNone(box.process.poll())


class Summary(Case):
    def test_each_refusal_is_named_once_with_an_option_that_works(self):
        urls = ["https://denied.test", f"http://{OTHER}:8080", "http://private.test"]
        script = "".join(f"{CURL} {url} 2>/dev/null;" for url in [*urls, urls[0]])
        heading, *rows = self.jail(script, "--allow", "private.test").stderr.splitlines()
        self.assertEqual(heading, "agentjail: refused 3 destinations")
        self.assertRegex(rows[0], "denied.test +2 times +not on the allowlist +--allow denied.test$")
        self.assert_reaches(urls, [], *(word for row in rows for word in row.split()[-2:]))

    def test_a_deny_rule_is_named_with_its_origin(self):
        policy = self.write("~/p.conf", "allow = *\ndeny = denied.test\n")
        self.assertRegex(self.jail(REFUSED, "--policy", policy).stderr, r"deny = denied.test \(.*p.conf:2\)")

    def test_fail_on_deny_and_quiet(self):
        for script, options, status, speaks in (
            (f"{CURL} http://allowed.test", [], 0, False),
            (f"{REFUSED}; true", [], 123, True),
            (f"{REFUSED}; exit 4", [], 4, True),
            (f"{REFUSED}; true", ["--quiet"], 123, False),
            (f"{REFUSED}; true", ["--mute", "denied.test"], 0, False),
        ):
            with self.subTest(script=script, options=options):
                done = self.jail(script, *ALLOW, "--fail-on-deny", *options)
                self.assertEqual((done.returncode, bool(done.stderr)), (status, speaks))

    def test_the_boxs_own_loopback_fails_no_run(self):
        done = self.jail(f"{CURL} http://localhost http://localhost:3000 2>/dev/null; true", *ALLOW, "--fail-on-deny")
        self.assertEqual((done.returncode, done.stdout), (0, ""))
        self.assertIn("--allow localhost:80", done.stderr)

    def test_names_from_the_box_reach_no_terminal_unescaped(self):
        def inside():
            client.send_dns(client.dns_query(b"\x1b[2J\n\x9b", b"test")).recv(512)
            client.exchange("allowed.test", 80, client.request("\x1b]0;x\x07"))
            print(socket.gethostbyname("allowed.test"), open("/run/agentjail/denied").read())

        done = self.start_python(inside, *ALLOW).finish()
        for text in (done.stdout, done.stderr, self.log.read_text()):
            self.assertIn("[2J", text)
            self.assertNotRegex(text, "[^\n -~]")


class Notes(Case):
    def test_the_readme_says_what_is_allowed_and_how_to_ask(self):
        run, readme = self.out("echo $AGENTJAIL_RUN; cat /run/agentjail/README", *ALLOW, "--deny", "denied.test").split("\n", 1)
        self.assertRegex(readme, r"Allowed.*\n  allowed.test\nDenied.*\n  denied.test\n")
        self.assertIn(f"agentjail allow RULE {run}", readme)

    def test_denied_is_current_when_the_program_learns_of_the_refusal(self):
        got = self.out(f"wc -c < /run/agentjail/denied; {REFUSED}; cat /run/agentjail/denied")
        self.assertRegex(got, r"\A0\ndenied.test .*--allow denied.test\Z")

    def test_the_box_cannot_change_them(self):
        attempts = ["echo x > /run/agentjail/denied", "rm /run/agentjail/README", "mv /run/agentjail /run/old"]
        self.assert_only(["cat /run/agentjail/README"], attempts)
