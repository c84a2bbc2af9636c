# SPDX-License-Identifier: MIT
"""`agentjail log`: choosing a run, showing it, suggesting a policy, and pruning."""

import json
import os
import signal
import time

from lab import layout
from lab.harness import ALLOW, CURL, Box, Case

FETCH = f"{CURL} https://allowed.test/ https://denied.test/"
LOGS = "~/.local/state/agentjail/logs"
SETTINGS = "~/.config/agentjail/agentjail.conf"


class WithLogs(Case):
    def setUp(self):
        super().setUp()
        self.log = None

    def run_id(self, script="", *options):
        return self.out(f"echo $AGENTJAIL_RUN; {script}", *options).split()[0]

    def shown(self, *words):
        done = self.subcommand("log", *words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def entries(self, *words):
        return [json.loads(line) for line in self.shown("--json", *words).splitlines()]

    def make_log(self, run, *events):
        start = {"event": "start", "format": 1, "command": ["true"], "workspace": str(layout.PROJECT)}
        common = {"time": "2030-01-02T03:04:05.678Z", "run": run}
        lines = (json.dumps(common | event) + "\n" for event in (start, *events, {"event": "exit", "status": 0}))
        return self.write(f"{LOGS}/{run}.jsonl", "".join(lines))

    def assert_fails(self, words, *causes):
        done = self.subcommand("log", *words)
        self.assertEqual((done.returncode, done.stdout), (125, ""))
        for cause in causes:
            self.assertIn(cause, done.stderr)


class Choice(WithLogs):
    def chosen(self, *words):
        (run,) = {entry["run"] for entry in self.entries(*words)}
        return run

    def test_the_newest_of_the_workspace_or_the_one_named(self):
        self.assert_fails([], "~/project has no recorded run")
        first, second = self.run_id(), self.run_id()
        elsewhere = self.run_id("", "--workspace", self.write("~/other/file").parent)
        self.assertEqual(self.chosen(), second)
        self.assertEqual(self.chosen(first), first)
        self.assertEqual(self.chosen(elsewhere[:8].upper()), elsewhere)
        self.assertEqual([run["run"] for run in self.entries("--list")], [first, second, elsewhere])
        self.assertRegex(self.shown("--list"), elsewhere + ".*~/other\n")

    def test_a_workspace_whose_name_is_not_utf8(self):
        self.cwd = self.write(os.fsdecode(b"~/caf\xe9/file")).parent
        self.assertEqual(self.run_id(), self.chosen())

    def test_runs_that_share_a_named_log(self):
        self.run_id()
        first, second = (self.run_id("", "--log", "named.jsonl") for _ in range(2))
        self.assertEqual((self.chosen(), self.chosen(first)), (second, first))
        self.assertEqual({entry["run"] for entry in self.entries("named.jsonl")}, {first, second})
        self.host("rm named.jsonl")
        self.assert_fails([], "named.jsonl", "No such file")
        self.host("mkfifo named.jsonl")
        self.assert_fails([], "not a regular file")
        self.run_id("", "--log", "/dev/stderr")
        self.assert_fails([], "a pipe or a device")

    def test_an_unknown_or_ambiguous_run(self):
        self.make_log("abc111111111"), self.make_log("abc222222222")
        self.assertEqual(self.chosen("abc2"), "abc222222222")
        self.assert_fails(["abc"], "ambiguous", "abc111111111", "abc222222222")
        self.assert_fails(["abd"], 'unknown run "abd"')
        self.assert_fails([""], "unknown run")
        self.assert_fails(["--folow"], "--follow")


class Showing(WithLogs):
    def test_the_table_and_its_filters(self):
        run = self.run_id(FETCH, *ALLOW)
        for row in (r"connect +allow +allowed\.test:443", r"dns +deny +denied\.test +not on", r"close .* kB in", "status 6"):
            self.assertRegex(self.shown(), row)
        self.assertEqual(self.shown("--json"), self.read(f"{LOGS}/{run}.jsonl"))
        self.assertEqual({entry["host"] for entry in self.entries("--denied")}, {"denied.test"})
        self.assertNotIn("allowed.test", self.shown("--denied"))

    def test_times_are_local_and_unknown_events_show(self):
        self.make_log("a", {"event": "novel", "size": 7, "ratio": 0.5, "more": {"a": 1}, "count": 3})
        self.env["TZ"] = "XYZ+5"
        self.assertRegex(self.shown(), r"\n2030-01-01 XYZ\n(.*\n)+22:04:05 +novel +size 7 +3 times\n")

    def test_a_terminal_gets_colour_and_rows_that_fit(self):
        self.need_programs("script")
        self.make_log("a", {"event": "dns", "verdict": "deny", "host": "x" * 45 + ".test", "reason": "not on the allowlist"})
        self.assertNotIn("\x1b", self.shown())
        self.assertIn("\x1b[31mdeny", self.host(f"script -qec '{self.binary} log' /dev/null"))
        plain = self.host(f"NO_COLOR=1 script -qec 'stty cols 80; {self.binary} log' /dev/null")
        self.assertNotIn("\x1b", plain)
        self.assertIn("not on the allowlist", plain)
        self.assertLessEqual(max(map(len, plain.splitlines())), 80)

    def test_the_exit_row_says_what_was_lost(self):
        path = self.make_log("a")
        self.assertNotIn("lost", self.shown())
        self.write(path, path.read_text().replace('"status"', '"lost_output": 77, "status"'))
        self.assertIn("bytes of output lost: 77", self.shown())

    def test_names_cannot_steer_the_terminal(self):
        name = "a\x1b[2J\x9b\u202e\n\x7f"
        fields = dict.fromkeys(("host", "reason", "path", "comm", "suggest", "name", name), name) | {"verdict": "deny"}
        path = self.make_log("a", *({"event": event} | fields for event in ("dns", "request", "guard", "secret", name)))
        self.write(path, path.read_text().replace("\\u009b", "\x9b").replace("\\u202e", "\u202e").replace("\\u007f", "\x7f"))
        for words in ([], ["--json"], ["--suggest"]):
            done = self.subcommand("log", *words)
            self.assertNotRegex(done.stdout + done.stderr, "[\x1b\x9b\u202e\x7f]")
        self.assertIn(r"a\x1b[2J", self.shown())
        self.assertEqual(self.entries()[1]["host"], name)

    def test_a_damaged_log_gives_what_is_left(self):
        path = self.make_log("a", {"event": "dns", "host": "kept.test"})
        start, dns, end = path.read_bytes().splitlines(keepends=True)
        self.write(path, start + b"\0\0\xff\n" + b"x" * (17 << 20) + b"\n" + dns + end[:30])
        done = self.subcommand("log")
        self.assertEqual(done.returncode, 0)
        self.assertIn("kept.test", done.stdout)
        self.assertRegex(done.stderr, r"damaged lines were skipped, the first at line 2\n.*cut short")
        self.write(path, "")
        self.assert_fails(["a"], "no entry")

    def test_a_long_log_takes_little_memory(self):
        path = self.make_log("a", {"event": "dns", "verdict": "deny", "host": "x.test", "suggest": "allow = x.test"})
        start, dns, end = path.read_text().splitlines(keepends=True)
        self.write(path, start + dns * 300_000 + end)
        # AddressSanitizer would hold on to freed memory.
        self.env["ASAN_OPTIONS"] = self.env.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"
        peaks = []
        for words in (["--list"], [], ["--json"], ["--suggest"]):
            measure = "import resource as r, subprocess as s, sys; s.check_call(sys.argv[1:], stdout=-3); print(r.getrusage(-1).ru_maxrss)"
            peaks.append(int(self.call(layout.PYTHON, "-Sc", measure, self.binary, "log", *words).stdout) << 10)
        self.assertLess(max(peaks) - peaks[0], path.stat().st_size / 4)
        self.assertEqual(self.host(f"{self.binary} log | grep -c x.test"), "300000")

    def test_follow_ends_with_the_run(self):
        for options, crash in (((), False), ((), True), (("--log", "named.jsonl"), True)):
            with self.subTest(options=options, crash=crash):
                box = self.shell(*options)
                follower = Box(self.spawn(self.binary, "log", "--follow", "--json"))
                self.assertIn('"start"', follower.read())
                box.ask(FETCH)
                self.assertIn("allowed.test", follower.read())
                self.assertEqual(self.subcommand("log").stderr, "")
                if crash:
                    box.process.send_signal(signal.SIGKILL)
                box.finish()
                done = follower.finish()
                self.assertEqual((done.returncode, "cut short" in done.stderr), (0, crash))


class Suggestions(WithLogs):
    def lines(self):
        return [line for line in self.shown("--suggest").splitlines() if not line.startswith("#")]

    def test_they_allow_what_was_refused_and_no_more(self):
        self.jail(f"{FETCH}; {FETCH}; {CURL} https://other.test/", "--deny", "denied.test", "--mute", "other.test")
        self.assertEqual(self.lines(), ["allow = allowed.test"])
        self.assertRegex(self.subcommand("log", "--suggest").stderr, "denied.test +denied by a rule")
        self.assertEqual(self.entries("--suggest")[0]["line"], "allow = allowed.test")
        policy = self.write("~/p.conf", self.shown("--suggest"))
        self.log = self.path("~/log.jsonl")
        self.assert_reaches(["https://allowed.test"], ["https://denied.test", "https://other.test"], "--policy", policy)

    def test_a_first_run_with_a_star_becomes_a_list(self):
        self.jail(f"{CURL} https://allowed.test/ http://allowed.test/ https://other.test/", "--allow", "*", "--allow", "other.test")
        self.assertEqual(self.lines(), ["allow = allowed.test"])

    def test_what_the_user_denied_meanwhile_is_left_out(self):
        box = self.shell("--allow", "*")
        box.ask(f"{FETCH} https://other.test/")
        for words in (["deny", "denied.test, other.test"], ["allow", "other.test"]):
            self.assertEqual(self.subcommand(*words).returncode, 0)
        box.finish()
        self.assertEqual(self.lines(), ["allow = allowed.test", "allow = other.test"])

    def test_a_forged_log_cannot_widen_the_policy(self):
        forged = ["rw = /", "allow = *", "allow = a.test\nrw = /", "allow = a.test, *", "allow = 0.0.0.0/0", "allow = @web"]
        self.make_log("a", *({"event": "dns", "verdict": "deny", "host": "a.test", "suggest": line} for line in (*forged, "allow = a.test")))
        self.assertEqual(self.lines(), ["allow = a.test"])


class Pruning(WithLogs):
    def age(self, path, days):
        os.utime(path, (time.time() - days * 86400,) * 2)
        return path

    def run_an_hour_later(self):
        self.age(self.write(f"{LOGS}-pruned"), 0.05)
        self.run_id()

    def test_only_old_logs_of_finished_runs_go(self):
        running = self.shell().ask("echo $AGENTJAIL_RUN")
        named = self.path(f"{LOGS}/{'c' * 12}.jsonl")
        link = self.path(f"{LOGS}/{self.run_id('', '--log', named)}.link")
        kept = [named, self.path(f"{LOGS}/{running}.jsonl"), self.write(f"{LOGS}/notes.jsonl")]
        gone = [link, self.make_log("a" * 12)]
        for path in kept + gone:
            self.age(path, 31)
        kept.append(self.age(self.make_log("b" * 12), 29))
        self.run_id()
        self.assertTrue(all(path.exists() for path in gone), "most starts do not look")
        self.run_an_hour_later()
        self.assertEqual([path for path in kept + gone if path.exists()], kept)

    def test_the_rule_is_the_users(self):
        path = self.age(self.make_log("a" * 12), 100)
        for value, stays in (("forever", True), ("101 days", True), ("99d", False)):
            self.write(SETTINGS, f"keep-logs = {value}\n")
            self.run_an_hour_later()
            self.assertEqual(path.exists(), stays, value)
        self.assert_stops(["--policy", self.write("p.conf", "keep-logs = 1\n")], "p.conf:1", "agentjail.conf")
        for value in ("0", "1h", "1 1", "-1", "9" * 30):
            self.write(SETTINGS, f"keep-logs = {value}\n")
            self.assert_stops([], "agentjail.conf:1", "forever")
