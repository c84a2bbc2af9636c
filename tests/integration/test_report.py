# SPDX-License-Identifier: MIT
"""agentjail report, --fail-on-guard, and a failed setup in the log."""

import json

from lab.harness import CURL, Case


class Report(Case):
    def report(self, *paths):
        return json.loads(self.subcommand("report", "--json", *paths).stdout)

    def test_many_runs_and_the_policy_that_covers_them(self):
        self.env["T"] = "made-up-value"
        script = f"{CURL} https://allowed.test https://private.test https://other.test -H \"Authorization: Bearer $T\""
        self.log = self.write("~/logs/a/1.jsonl")
        self.jail(f"{script}; echo x >.git/hooks/pre-push", "--secret=T@allowed.test", "--allow-private=private.test")
        self.log = self.write("~/logs/2.jsonl")
        self.assert_stops(["--ro=/absent"], "/absent")
        found = self.report(self.log.parent)
        self.assertEqual([found[key] for key in ("runs", "succeeded", "failed_in_setup", "unfinished")], [2, 1, 1, 0])
        self.assertEqual([row["destination"] for row in found["destinations"]], ["allowed.test:443", "private.test:443"])
        self.assertEqual(found["refusals"][0]["destination"], "other.test")
        self.assertIn({"name": "T", "count": 1, "action": "used at allowed.test"}, found["secrets"])
        self.assertRegex(found["files"][0]["path"] + found["files"][0]["action"], "pre-pushheld")
        self.assertIn("/absent", found["failures"][0]["error"])
        policy = self.write("~/p.conf", "\n".join(found["policy"]))
        self.assertEqual(self.out(script, "--policy", policy).count("hello"), 3)
        self.assertIn("other.test", self.subcommand("report", self.log.parent).stdout)

    def test_text_from_a_box_stays_text(self):
        event = {"event": "guard", "action": "changed", "path": "a|`b`\n# c <img src=x> [d](e)\x1b"}
        text = self.subcommand("report", "--markdown", self.write("~/l.jsonl", json.dumps(event))).stdout
        self.assertIn(r"| `a\x7c\x60b\x60\x0a# c \x3cimg src=x> [d]\x28e)\x1b` | 1 | `changed` |", text)

    def test_damage_is_skipped_and_named(self):
        self.jail(f"{CURL} https://allowed.test", "--allow=allowed.test")
        damaged = self.write("~/d.jsonl", b"\0\xff junk\n" + self.log.read_bytes()[:-9])
        done = self.subcommand("report", "--json", damaged, "absent.jsonl")
        found = json.loads(done.stdout)
        self.assertEqual([found[key] for key in ("skipped_lines", "skipped_logs", "unfinished")], [2, 1, 1])
        self.assertEqual(found["policy"], ["allow = allowed.test"])
        self.assertRegex(done.stderr, "(?s)d.jsonl: 2 damaged lines.*absent.jsonl.*skipped")
        self.assert_fails(self.subcommand("report", "absent.jsonl"), "no log to report on", 125)
        self.assertIn("if it is compressed", self.call("sh", "-c", f"gzip <{self.log} | {self.binary} report -").stderr)

    def test_a_folders_other_logs_are_named(self):
        self.log = self.write("~/logs/a.jsonl")
        self.jail("true")
        self.host("cd ~/logs; gzip -k a.jsonl; ln -s a.jsonl last.jsonl; touch notes.txt")
        done = self.subcommand("report", "--json", self.log.parent)
        self.assertEqual([json.loads(done.stdout)[key] for key in ("runs", "skipped_logs")], [1, 2])
        self.assertRegex(done.stderr, "(?s)(?=.*a.jsonl.gz was skipped)(?=.*last.jsonl was skipped)")

    def test_the_lists_are_capped(self):
        lines = "".join(f'{{"event":"dns","verdict":"deny","host":"h{n}.test"}}\n' for n in range(6000))
        found = json.loads(self.subcommand("report", "--json", "-", input=lines).stdout)
        self.assertEqual((len(found["refusals"]), found["unlisted"]), (5000, 1000))


class Failures(Case):
    def test_fail_on_guard(self):
        status = lambda script: self.jail(script, "--fail-on-guard").returncode
        self.assertEqual(status("echo x >file; git add file; git commit -qm a"), 0)
        self.assertEqual(status("echo x >.git/hooks/pre-push"), 122)
        self.assertEqual(status("mkdir -p .github/workflows; echo x >.github/workflows/a.yml"), 122)
        self.assertEqual(status("echo y >.github/workflows/a.yml; exit 3"), 3)
        self.assertEqual(status("true"), 0)

    def test_fail_on_guard_counts_a_review(self):
        self.write(".github/workflows/a.yml", "x")
        self.assertEqual(self.jail("echo x >file", "--review", "--fail-on-guard").returncode, 0)
        for script in ("echo y >.github/workflows/a.yml", "rm .github/workflows/a.yml"):
            self.assert_fails(self.jail(script, "--review", "--fail-on-guard"), "the review changes .github/workflows/a.yml", 122)
        self.assertEqual(len(self.events(event="guard", action="held")), 2)

    def test_a_failed_setup_is_in_the_log(self):
        for option, cause in (("--allow=a.test:0", "not a port"), ("--policy=absent", "absent"), ("--rw=/absent", "/absent")):
            self.log.unlink(missing_ok=True)
            self.assert_stops([option], cause)
            self.assertIn(cause, self.event(event="exit", status=125, started=False)["error"])
        self.subcommand("--rw=/missing", "--", "true")
        self.assertRegex(self.subcommand("log").stdout, "status 125.*/missing")
