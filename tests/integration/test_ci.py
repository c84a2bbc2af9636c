# SPDX-License-Identifier: MIT
"""The recipes of docs/ci.md, as far as they run without a CI service."""

import json
import signal
from pathlib import Path

from lab import layout, servers
from lab.harness import CURL, Case


class Action(Case):
    def prepare(self, script, **inputs):
        self.write("~/action/action-outputs.awk", (layout.SOURCE / "packaging/ci/action-outputs.awk").read_text())
        program = self.write("~/action/run", (layout.SOURCE / "packaging/ci/action-run").read_text(), 0o755)
        outputs = self.write("~/temp/outputs")
        inputs = {"run": script, "allow": "", "policy": "", "fail_on_deny": "true"} | inputs
        self.env |= {f"INPUT_{name.upper()}": value for name, value in inputs.items()}
        self.env |= {"GITHUB_OUTPUT": str(outputs), "RUNNER_TEMP": str(outputs.parent)}
        self.env["PATH"] += f":{Path(self.binary).parent}"
        self.env["GITHUB_STEP_SUMMARY"] = str(self.write("~/temp/summary"))
        return program

    def step(self, script, **inputs):
        """Runs the action's step as a runner does. Returns the run, and the step's outputs."""
        done = self.call(self.prepare(script, **inputs))
        return done, dict(line.split("=", 1) for line in self.read("~/temp/outputs").splitlines())

    def test_variables_and_secrets(self):
        step = {"MODE": "ci", "NPM_TOKEN": "real1", "API": "real-value-2", "ABSENT": ""}
        self.env |= step | {"GITHUB_SHA": "abc", "ACTIONS_RUNTIME_TOKEN": "real3"}
        self.env["GITHUB_EVENT_PATH"] = str(self.write("~/temp/_github_workflow/event.json", "event"))
        script = "echo got $MODE $GITHUB_SHA $(cat $GITHUB_EVENT_PATH) ${API:+placeholder}; env # private words"
        done, outputs = self.step(script, variables=json.dumps(step, indent=2), secrets="API@allowed.test\r\nABSENT@other.test")
        self.assertRegex(done.stdout, "(?s)ABSENT is empty.*NPM_TOKEN looks like a credential.*got ci abc event placeholder")
        self.assertNotIn("real", done.stdout)
        self.assertNotIn("private words", self.read(outputs["log"]))

    def test_each_variable_arrives_as_it_is_or_is_named(self):
        passed = {name: f"my {name}" for name in ("name", "folder", "options", "input", "with-dash", "TOKENIZERS_MODE", "token")}
        kept_out = dict.fromkeys(("PGPASSWORD", "SSH_KEY", "DB_PASS", "with.dot"), "real")
        self.env |= passed | kept_out
        variables = json.dumps(passed | kept_out, indent=2)
        done, _ = self.step("env", variables=variables, policy="env = token # not SSH_KEY", allow="- allowed.test")
        self.assertLessEqual({f"{name}={value}" for name, value in passed.items()}, set(done.stdout.splitlines()))
        self.assertNotIn("=real", done.stdout)
        for name in kept_out:
            self.assertRegex(done.stdout, f"agentjail: .*{name}")
        self.assert_fails(self.step("true", secrets="A@allowed.test, B@other.test")[0], "each line", 125)

    def test_outputs_summary_and_caches(self):
        script = r"""printf 'log=a"\\\nb<<E\n1\n2\nE' >>$GITHUB_OUTPUT; echo '<b>' >$GITHUB_STEP_SUMMARY; echo 1 >~/cached"""
        done, outputs = self.step(f"{script}; {CURL} https://allowed.test", audit="true")
        self.assertEqual((done.returncode, json.loads(outputs["values"])), (0, {"log": 'a"\\', "b": "1\n2"}))
        self.assertRegex(self.read("~/temp/summary"), r"(?s)\| `allowed.test:443`.*\n    <b>")
        self.assertEqual(self.step("cat ~/cached")[0].returncode, 0)
        done, outputs = self.step("echo 'b<<E' >$GITHUB_OUTPUT")
        self.assertEqual((done.returncode, "never closed" in done.stderr, list(outputs)), (125, True, ["log"]))

    def test_a_cancellation_reaches_the_script(self):
        step = self.spawn(self.prepare("trap 'echo tidied; exit 9' TERM; echo up; sleep 100 & wait"))
        self.assertEqual([step.stdout.readline()[:2] for _ in range(2)], ["::", "up"])
        step.send_signal(signal.SIGINT)
        self.assertEqual(("tidied" in step.communicate()[0], step.returncode), (True, 9))

    def test_runs_the_script_under_its_policy_and_names_the_log(self):
        script = f"{CURL} https://allowed.test https://other.test\necho $MODE"
        done, outputs = self.step(script, allow="# APIs\n allowed.test\n\nwild.test, other.test\n", policy="env = MODE=ci")
        self.assertEqual(done.returncode, 0, done.stdout)
        self.assertIn("hello from allowed.test\nhello from other.test\nci\n", done.stdout)
        self.assertEqual(json.loads(self.read(outputs["log"]).splitlines()[-1])["status"], 0)

    def test_statuses(self):
        refused = f"{CURL} https://denied.test || true"
        self.assertEqual(self.step(refused)[0].returncode, 123)
        self.assertEqual(self.step(refused, fail_on_deny="false")[0].returncode, 0)
        self.assertEqual(self.step("(exit 3) | cat; true")[0].returncode, 3)
        bad_rule = self.step("true", allow="a.test:0")[0]
        self.assertEqual(bad_rule.returncode, 125)
        self.assertRegex(bad_rule.stdout, "agentjail: .*a.test:0")
        self.assert_fails(self.step("")[0], '"run" input is empty', 125)

    def test_the_box_cannot_command_the_runner(self):
        done, outputs = self.step("echo a=b >> ~/temp/outputs || true; env; printf ::error::unfinished >&2")
        first, *inside, last = done.stdout.splitlines()
        token = first.removeprefix("::stop-commands::")
        self.assertEqual((len(token), last, list(outputs)), (32, f"::{token}::", ["log", "values"]))
        self.assertIn("::error::unfinished", inside)
        self.assertNotIn(token, "".join(inside))


class Install(Case):
    """The action's first step, and a release whose program is a stand-in."""

    def setUp(self):
        super().setUp()
        self.write("~/action/Makefile", "VERSION = 9.8.7\n")
        self.program = self.write("~/action/packaging/ci/install", (layout.SOURCE / "packaging/ci/action-install").read_text(), 0o755)
        self.write_script("top/bin/agentjail", "echo agentjail 9.8.7")
        self.tarball = f"agentjail-9.8.7-linux-{self.host('uname -m')}.tar.gz"
        self.sum = self.host(f"tar -czf {self.tarball} top; sha256sum file {self.tarball} >SHA256SUMS; sha256sum <{self.tarball}")[:64]
        self.env |= {"GITHUB_PATH": str(self.path("~/temp/path")), "RUNNER_TEMP": str(self.path("~/temp"))}
        self.env["INPUT_DOWNLOAD_URL"] = f"file://{self.cwd}/"

    def install(self, **variables):
        self.write("~/temp/path")
        self.env |= variables
        return self.call(self.program)

    def assert_installs(self, **variables):
        done = self.install(**variables)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertEqual(self.host("$(cat ~/temp/path)/agentjail"), "agentjail 9.8.7")

    def assert_refuses(self, cause, **variables):
        self.assert_fails(self.install(**variables), cause, 125)
        self.assertEqual(self.read("~/temp/path"), "")

    def test_the_releases_checksum(self):
        self.assert_installs()
        self.host(f"echo >>{self.tarball}")
        self.assert_refuses("SHA256SUMS does not give")
        self.host(f"sha256sum <{self.tarball} | sed s/-/other.tar.gz/ >SHA256SUMS")
        self.assert_refuses("SHA256SUMS does not give")

    def test_a_pinned_checksum_overrules_the_releases(self):
        self.assert_refuses('"sha256" input does not give', INPUT_SHA256="0" * 64)
        self.path("SHA256SUMS").unlink()
        self.assert_installs(INPUT_SHA256=f"{'0' * 64}\r\n{self.sum.upper()}  {self.tarball}\r\n")
        self.assert_refuses('set "download-url" too', INPUT_DOWNLOAD_URL="")

    def test_the_address_is_the_actions_own(self):
        self.env |= {"INPUT_DOWNLOAD_URL": "", "ACTION_REPOSITORY": "team/fork"}
        self.assert_refuses("cannot download", GITHUB_SERVER_URL="http://allowed.test")
        self.assert_refuses("does not give", GITHUB_SERVER_URL="https://allowed.test")
        paths = [f"/team/fork/releases/download/v9.8.7/{name}" for name in (self.tarball, "SHA256SUMS")]
        self.assertEqual([request.path for request in servers.seen.requests], paths)

    def test_the_runners_own_serves_if_it_has_that_version(self):
        self.env["PATH"] = f"{self.path('top/bin')}:{self.env['PATH']}"
        self.assertEqual((self.install().returncode, self.read("~/temp/path")), (0, ""))
        self.write_script("top/bin/agentjail", "echo agentjail 0.1.0")
        self.assert_installs()


class Container(Case):
    def test_needs_no_capability_and_no_new_privileges(self):
        self.wrapper = ["setpriv", "--no-new-privs", "--bounding-set=-all,+setuid,+setgid,+setpcap"]
        self.assert_reaches(["https://allowed.test"], ["https://denied.test"], "--allow=allowed.test")
