# SPDX-License-Identifier: MIT
"""Each agent's conversation goes on under --from, and again in a plain box once the review is applied."""

from compare import ParityCase
from lab import certificates, hosts, model, servers

SIGN_IN_HOSTS = "platform.claude.com", "chatgpt.com", "auth.openai.com"


class Conversations(ParityCase):
    def goes_on(self, variable, first, later):
        self.env[variable] = "sk-MadeUpKeyThatIsLongEnough0123456789"
        self.serve(hosts.SPARE, 443, model.Model, certificates.issue("sign-in", SIGN_IN_HOSTS))
        servers.zone |= dict.fromkeys(SIGN_IN_HOSTS, [hosts.SPARE])
        self.agent(first, ["echo one-$((0+1)) | tee a"], "--review")
        self.agent(later, ["false", "echo two-$((1+1)) | tee -a a"], "--from", "last")
        self.assertEqual(self.subcommand("apply").returncode, 0)
        self.assertEqual(self.read("a"), "one-1\ntwo-2\n")
        done, results = self.agent(later, ["false", "false", "echo three-$((2+1))"])
        self.assertRegex(" ".join(results), "(?s)one-1.*two-2.*three-3", done.stderr)

    def test_claude(self):
        command = "claude -p go --dangerously-skip-permissions"
        self.goes_on("ANTHROPIC_API_KEY", command, f"{command} --continue")

    def test_codex(self):
        command = "codex exec --dangerously-bypass-approvals-and-sandbox"
        self.goes_on("CODEX_API_KEY", f"{command} go", f"{command} resume --last go")

    def test_gemini(self):
        command = "gemini --yolo --skip-trust -p go"
        self.goes_on("GEMINI_API_KEY", command, f"{command} --resume latest")

    def test_opencode(self):
        self.goes_on("ANTHROPIC_API_KEY", "opencode run go", "opencode run --continue go")
