"""The recipes of docs/ci.md, as far as they run without a CI service."""

import json
from pathlib import Path

from lab import layout
from lab.harness import CURL, Case


class Action(Case):
    def step(self, script, **inputs):
        """Runs the action's step as a runner does. Returns the run, and the step's outputs."""
        program = self.write("~/action/run", (layout.SOURCE / "packaging/ci/action-run").read_text(), 0o755)
        outputs = self.write("~/temp/outputs")
        inputs = {"run": script, "allow": "", "policy": "", "fail_on_deny": "true"} | inputs
        self.env |= {f"INPUT_{name.upper()}": value for name, value in inputs.items()}
        self.env |= {"GITHUB_OUTPUT": str(outputs), "RUNNER_TEMP": str(outputs.parent)}
        self.env["PATH"] += f":{Path(self.binary).parent}"
        return self.call(program), dict(line.split("=", 1) for line in outputs.read_text().splitlines())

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
        self.assertEqual((len(token), last, list(outputs)), (32, f"::{token}::", ["log"]))
        self.assertIn("::error::unfinished", inside)
        self.assertNotIn(token, "".join(inside))


class Container(Case):
    def test_needs_no_capability_and_no_new_privileges(self):
        self.wrapper = ["setpriv", "--no-new-privs", "--bounding-set=-all,+setuid,+setgid,+setpcap"]
        self.assert_reaches(["https://allowed.test"], ["https://denied.test"], "--allow=allowed.test")
