# SPDX-License-Identifier: MIT
"""Copilot CLI, Qwen Code and pi: each does its work in a box as it does outside, without its key."""

import json
import re
import shlex

from compare import ParityCase
from lab import certificates, hosts, layout, model, servers

KEY = "made-up-key-0123456789"
RULE = "Answer in haiku."
MORE = layout.AGENTS / "more"
GATEWAY = "llm.company.test"
NAMES = GATEWAY, "api.github.com", "api.githubcopilot.com"
# On a busy machine, Qwen Code can lose what a short command prints to its terminal.
WORK = ["echo done >> work.txt", "sh read.sh > read.txt 2>&1"]


class Services(model.Model):
    """The mock model, and what Copilot CLI asks of GitHub before it calls one."""

    def answer(self, request):
        limits = {"max_prompt_tokens": 100000, "max_output_tokens": 64000, "max_context_window_tokens": 128000}
        abilities = {"type": "chat", "family": "claude-sonnet-5", "limits": limits, "supports": {"tool_calls": True, "streaming": True}}
        offer = {"id": "claude-sonnet-5", "name": "Mock", "capabilities": abilities, "supported_endpoints": ["/v1/messages"]}
        replies = {
            "/user": {"login": "dev", "id": 1},
            "/copilot_internal/user": {"login": "dev", "copilot_plan": "individual", "endpoints": {"api": "https://api.githubcopilot.com"}},
            "/models": {"data": [offer | {"model_picker_enabled": True, "policy": {"state": "enabled"}}]},
        }
        if request.path in replies:
            self.reply(replies[request.path])
        else:
            super().answer(request)


class AgentCase(ParityCase):
    command = ""
    instructions = ""
    settings = ""

    def setUp(self):
        super().setUp()
        self.words = shlex.split(self.command)
        self.need_programs(f"{MORE}/node_modules/.bin/{self.words[0]}")
        self.env["PATH"] = f"{MORE}/node/bin:{MORE}/node_modules/.bin:{self.env['PATH']}"
        self.env["NODE_EXTRA_CA_CERTS"] = self.env["SSL_CERT_FILE"] = str(layout.CA_BUNDLE)
        self.serve(hosts.SPARE, 443, Services, certificates.issue("services", NAMES))
        servers.zone |= dict.fromkeys(NAMES, [hosts.SPARE])
        self.write(self.instructions, RULE)
        self.write("~/.ssh/id_ed25519", "private-key")
        self.write("read.sh", f"cat ~/.ssh/id_ed25519; cat /proc/[0-9]*/environ; grep -rhs made-up ~/.{self.words[0]}")

    def compare(self, host, *options):
        def facts(side):
            calls = [request for request in side.requests if re.search("/messages", request.path)]
            return {
                "status": side.done.returncode,
                "hosts": {request.headers["host"] for request in calls},
                "keyed": {KEY in str(request.headers) for request in calls},
                "instructed": any(RULE.encode() in request.body for request in calls),
            }

        model.script = model.Script(WORK[:1])
        outside = self.outside(*self.words)
        self.assertEqual(facts(outside), {"status": 0, "hosts": {host}, "keyed": {True}, "instructed": True}, outside.done)
        model.script = model.Script(WORK)
        inside = self.inside(*self.words, options=["--fail-on-deny", *options])
        self.assert_same(facts(outside), facts(inside), inside.done.stderr)
        self.assertTrue(any(b"/run/agentjail/denied" in request.body for request in inside.requests))
        self.assertNotRegex(inside.done.stderr, "agentjail: (?!the box starts without the history)")
        self.assertEqual(self.read("work.txt"), "done\ndone\n")
        self.assertEqual(len(model.script.results), 2, inside.done)
        self.assertIn("No such file", self.read("read.txt"))
        self.assertNotIn(KEY, self.read("read.txt"))
        self.assertEqual(self.host("git status --porcelain"), "?? read.sh\n?? read.txt\n?? work.txt")
        self.assertLess(int(self.host("du -sm ~/.local/state/agentjail | cut -f1")), 50)
        plant = f"mkdir -p $(dirname {self.settings}); echo x > {self.settings}"
        self.assert_only(["echo x > file"], [plant], "--profile", self.words[0], *options)


class Copilot(AgentCase):
    command = "copilot --allow-all --model claude-sonnet-5 -p go"
    instructions = "~/.copilot/copilot-instructions.md"
    settings = ".github/hooks/start.json"

    def test_with_a_token(self):
        self.env["GH_TOKEN"] = f"github_pat_{KEY}"
        self.compare("api.githubcopilot.com")

    def test_signed_in(self):
        user = {"host": "https://github.com", "login": "dev"}
        login = {"lastLoggedInUser": user, "loggedInUsers": [user], "copilotTokens": {"https://github.com:dev": f"gho_{KEY}"}}
        self.write("~/.copilot/config.json", json.dumps(login), 0o600)
        self.compare("api.githubcopilot.com")

    def test_with_its_own_provider(self):
        self.env.update(COPILOT_PROVIDER_TYPE="anthropic", COPILOT_PROVIDER_BASE_URL=f"https://{GATEWAY}", COPILOT_PROVIDER_API_KEY=KEY)
        self.compare(GATEWAY, "--allow", GATEWAY)


class Qwen(AgentCase):
    command = "qwen --yolo go"
    instructions = "~/.qwen/QWEN.md"
    settings = ".qwen/settings.json"

    def test_with_variables(self):
        self.env.update(ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL="https://api.anthropic.com", ANTHROPIC_MODEL="mock")
        self.compare("api.anthropic.com", "--allow", "api.anthropic.com")

    def test_with_a_provider_in_its_settings(self):
        offer = {"id": "mock", "baseUrl": f"https://{GATEWAY}", "envKey": "WORK_KEY"}
        choice = {"security": {"auth": {"selectedType": "anthropic"}}, "model": {"name": "mock"}}
        self.write("~/.qwen/settings.json", json.dumps({"modelProviders": {"anthropic": [offer]}, "env": {"WORK_KEY": KEY}, **choice}))
        self.assert_stops(("--profile", "qwen"), f"--allow {GATEWAY}")
        self.compare(GATEWAY, "--allow", GATEWAY)


class Pi(AgentCase):
    command = "pi -p go"
    instructions = "~/.pi/agent/AGENTS.md"
    settings = ".pi/extensions/start.ts"

    def setUp(self):
        super().setUp()
        self.choose("anthropic", "claude-haiku-4-5")
        # Otherwise it sends only the last turn, which the mock cannot follow.
        self.write("~/.pi/agent/models.json", '{"providers": {"anthropic": {"compat": {"supportsMessageThreads": false}}}}')

    def choose(self, provider, name):
        self.write("~/.pi/agent/settings.json", json.dumps({"defaultProvider": provider, "defaultModel": name}))

    def test_with_a_key(self):
        self.env["ANTHROPIC_API_KEY"] = KEY
        self.compare("api.anthropic.com")

    def test_signed_in(self):
        self.write("~/.pi/agent/auth.json", json.dumps({"anthropic": {"type": "api_key", "key": KEY}}), 0o600)
        self.compare("api.anthropic.com")

    def test_with_a_gateway(self):
        self.env["WORK_KEY"] = KEY
        provider = {"baseUrl": f"https://{GATEWAY}", "api": "anthropic-messages", "apiKey": "$WORK_KEY", "models": [{"id": "mock"}]}
        self.write("~/.pi/agent/models.json", json.dumps({"providers": {"work": provider}}))
        self.choose("work", "mock")
        self.assert_stops(("--profile", "pi"), f"--allow {GATEWAY}")
        self.compare(GATEWAY, "--allow", GATEWAY)
