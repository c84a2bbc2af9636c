# SPDX-License-Identifier: MIT
"""`agentjail attest`."""

import hashlib
import json
import signal

from lab.harness import ALLOW, CURL, Case

FETCH = f"{CURL} https://allowed.test/ https://denied.test/; {CURL} https://allowed.test/"


class Attest(Case):
    def attest(self, *words):
        done = self.subcommand("attest", *words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)

    def verify(self, statement, *words):
        return self.subcommand("attest", "--verify", self.write("run.json", json.dumps(statement)), *words)

    def assert_verifies(self, statement, *words):
        done = self.verify(statement, *words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def assert_refuted(self, statement, cause, *words):
        done = self.verify(statement, *words)
        self.assertEqual((done.returncode, done.stdout), (1, ""), done.stderr)
        self.assertIn(cause, done.stderr)

    def make_keys(self):
        self.need_programs("ssh-keygen")
        self.host("for name in mine other; do ssh-keygen -qt ed25519 -N '' -f $name; done")

    def test_the_statement_tells_the_run(self):
        self.jail(FETCH, *ALLOW)
        statement = self.attest()
        predicate, start = statement["predicate"], self.event(event="start")
        self.assertEqual(statement["_type"], "https://in-toto.io/Statement/v1")
        self.assertEqual(statement["subject"][0]["digest"], {"sha256": hashlib.sha256(self.log.read_bytes()).hexdigest()})
        for key in ("run", "command", "workspace", "policy", "layers"):
            self.assertEqual(predicate[key], start[key])
        self.assertEqual((predicate["complete"], predicate["status"]), (True, 0))
        totals = {key: sum(close[key] for close in self.events(event="close")) for key in ("bytes_out", "bytes_in")}
        self.assertEqual(predicate["destinations"], [{"host": "allowed.test", "port": 443, "connections": 2, "open": 0} | totals])
        self.assertEqual([item["host"] for item in predicate["refused"]], ["denied.test"])

    def test_the_secrets_that_the_run_had(self):
        self.env["TOKEN"] = "made-up-value"
        script = 'curl -s -H "Authorization: Bearer $TOKEN" https://allowed.test'
        self.jail(script, "--profile=claude", "--secret=TOKEN@allowed.test,other.test:8443", "--secret-ttl=TOKEN=1h")
        predicate = self.attest()["predicate"]
        (secret,) = predicate["secrets"]
        self.assertEqual(secret["hosts"], ["https://allowed.test:443", "https://other.test:8443"])
        self.assertEqual([secret[key] for key in ("name", "source", "ttl_ms", "used")], ["TOKEN", "variable", 3600000, 1])
        self.assertEqual((secret["from"], secret["until"]), (self.event(action="minted")["time"], predicate["ended"]))

    def test_a_change_to_the_log_or_the_statement_shows(self):
        self.jail(FETCH, *ALLOW)
        statement, original = self.attest(), self.log.read_text()
        self.assertIn("not signed", self.assert_verifies(statement))
        self.assert_refuted(statement | {"predicate": statement["predicate"] | {"destinations": []}}, "does not say")
        lines = original.splitlines(keepends=True)
        for text in (original.replace("denied", "denies"), original + "\n", "".join(lines[:1] + lines[2:]), ""):
            self.write(self.log, text)
            self.assert_refuted(statement, "another SHA-256")

    def test_other_runs_may_share_the_log(self):
        self.jail("true")
        self.jail(FETCH, *ALLOW)
        statement = self.attest()
        self.jail("true")
        self.assertIn("covers only this one", self.assert_verifies(statement))
        self.assertEqual(self.attest(statement["predicate"]["run"][:8], "--log", self.log), statement)

    def test_a_statement_of_a_file_covers_all_its_runs(self):
        self.jail(FETCH, *ALLOW)
        first = self.attest()
        self.assertEqual(self.attest("--log", self.log), first)
        self.jail("true")
        statement, original = self.attest("--log", self.log), self.log.read_text()
        self.assertEqual(self.attest(self.log), statement)
        self.assertEqual(statement["predicate"], {"complete": True, "runs": [first["predicate"], self.attest()["predicate"]]})
        self.assertEqual(statement["subject"][0]["digest"], {"sha256": hashlib.sha256(original.encode()).hexdigest()})
        self.assertIn("all 2 runs", self.assert_verifies(statement))
        self.write(self.log, original.replace("denied", "denies"))
        self.assert_refuted(statement, "another SHA-256")
        self.write(self.log, original.partition("\n")[2])
        self.assertEqual([run["complete"] for run in self.attest(self.log)["predicate"]["runs"]], [False, True])
        self.assertFalse(self.attest(self.log)["predicate"]["complete"])

    def test_it_verifies_on_another_machine(self):
        self.jail("true")
        statement = self.attest()
        self.host("rm -r ~/.local/state; mv ~/log.jsonl moved.jsonl")
        self.assertIn("--log FILE", self.verify(statement).stderr)
        self.assert_verifies(statement, "--log", "moved.jsonl")
        self.host("mv moved.jsonl log.jsonl")
        self.assert_verifies(statement)

    def test_signatures(self):
        self.make_keys()
        self.jail("true")
        signed = self.attest("--key", "mine")
        self.assertIn("Any key would pass", self.assert_verifies(signed))
        self.assertIn(self.host("ssh-keygen -lf mine").split()[1], self.assert_verifies(signed, "--key", "mine.pub"))
        self.assert_refuted(signed, "not a key in other.pub", "--key", "other.pub")
        self.assert_refuted(self.attest(), "no signature", "--key", "mine.pub")
        self.assert_refuted(signed | {"signature": None}, "signature is bad")
        self.write(self.log, self.log.read_text().replace('"status":0', '"status":1'))
        self.assert_refuted(self.attest() | {"signature": signed["signature"]}, "signature is bad")

    def test_ssh_keygen_alone_checks_a_signature(self):
        self.make_keys()
        self.jail(": '\x1b\x7f\u00e9\U0001f600 \\uABCD /'")
        signed = self.attest("--key", "mine")
        self.write("signature", signed.pop("signature"))
        self.write("signed", json.dumps(signed, sort_keys=True, separators=(",", ":")))
        self.write("signers", "ci " + self.read("mine.pub"))
        self.host("ssh-keygen -Y verify -f signers -I ci -n agentjail -s signature <signed")

    def test_a_program_that_a_box_left_on_the_path_is_not_run(self):
        self.jail("true")
        self.env["PATH"] = f"{self.write_script('bin/sha256sum', 'touch ran').parent}:{self.env['PATH']}"
        self.assert_verifies(self.attest())
        self.assertFalse(self.path("ran").exists())

    def test_a_run_that_was_killed_is_incomplete(self):
        box = self.shell(*ALLOW)
        box.ask(FETCH)
        self.assertIn("still running", self.subcommand("attest").stderr)
        box.process.send_signal(signal.SIGKILL)
        box.finish()
        self.until(lambda: "cut short" in self.subcommand("attest").stderr, "the run to end")
        statement = self.attest()
        self.assertEqual((statement["predicate"]["complete"], len(statement["predicate"]["destinations"])), (False, 1))
        self.assertIn("incomplete", self.assert_verifies(statement))

    def test_bad_input(self):
        self.make_keys()
        self.jail("true")
        for words, cause in (
            (["nope"], 'unknown run "nope"'),
            (["./file"], "not a log"),
            (["--key"], "needs a file"),
            (["--key", "absent"], "cannot sign with absent"),
            (["--verify", "absent"], "No such file"),
            (["--verify", "file"], "not valid JSON"),
            (["--verify", self.write("other.json", "{}")], "not a statement"),
        ):
            with self.subTest(cause):
                done = self.subcommand("attest", *words)
                self.assertEqual((done.returncode, done.stdout), (125, ""))
                self.assertIn(cause, done.stderr)
