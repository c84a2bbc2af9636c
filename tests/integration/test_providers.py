# SPDX-License-Identifier: MIT
"""An agent's provider is allowed and gets its key, or the run stops with the options to add."""

import json
import re
import shlex

from lab import certificates, hosts, model, servers
from lab.harness import ALLOW, CURL, Case

KEY = "MadeUpKeyThatIsLongEnough0123456789"
CLAUDE = ("--profile", "claude")
CODEX = ("--profile", "codex", "--seccomp", "default")
GEMINI = ("--profile", "gemini")
OPENCODE = ("--profile", "opencode")
BEDROCK = "bedrock-runtime.eu-west-1.amazonaws.com"
CLOUDS = BEDROCK, "mine.services.ai.azure.com", "mine.openai.azure.com", "europe-west4-aiplatform.googleapis.com", "openrouter.ai", "mcp-proxy.anthropic.com"


class ProviderCase(Case):
    def serve_clouds(self):
        self.serve(hosts.SPARE, 443, model.Model, certificates.issue("clouds", CLOUDS))
        servers.zone |= dict.fromkeys(CLOUDS, [hosts.SPARE])

    def received(self, value, names, *options):
        """Sends a shell word from a box to each host. Returns those that got the real key."""
        earlier = len(servers.seen.requests)
        calls = [f'{CURL} -o /dev/null -H "Authorization: Bearer {value}" https://{name}/' for name in names]
        done = self.jail("; ".join([f'echo "{value}"', *calls]), *options)
        self.assertNotIn(KEY, done.stdout)
        return [request.headers["host"] for request in servers.seen.requests[earlier:] if KEY in str(request.headers)]

    def remedy(self, options, *causes):
        """The run stops for these causes. Returns the options with those that its messages name."""
        done = self.cli(*options, "--", "true")
        self.assertEqual(done.returncode, 125, done.stderr)
        for cause in causes:
            self.assertIn(cause, done.stderr)
        self.assertNotIn(KEY, done.stderr)
        named = re.findall(r"--(?:allow|secret|env|ro) [^\s;]+", done.stderr)
        return *options, *shlex.split(" ".join(named))


class Gateways(ProviderCase):
    BOTH = "allowed.test", "api.anthropic.com"

    def test_a_gateways_key_never_goes_to_the_vendor(self):
        self.env["ANTHROPIC_AUTH_TOKEN"] = KEY
        self.assertEqual(self.received("$ANTHROPIC_AUTH_TOKEN", self.BOTH, *CLAUDE, *ALLOW), ["api.anthropic.com"])
        self.env["ANTHROPIC_BASE_URL"] = "https://allowed.test/anthropic"
        options = self.remedy(CLAUDE, "ANTHROPIC_BASE_URL", "--allow allowed.test")
        self.assertEqual(self.received("$ANTHROPIC_AUTH_TOKEN", self.BOTH, *options), ["allowed.test"])

    def test_one_in_the_settings_outranks_the_variable(self):
        self.env.update(ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL="https://other.test")
        self.write("~/.claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "https://allowed.test"}}')
        options = self.remedy(CLAUDE, "~/.claude/settings.json")
        self.assertEqual(self.received("$ANTHROPIC_API_KEY", [*self.BOTH, "other.test"], *options, "--allow=other.test"), ["allowed.test"])

    def test_a_key_in_the_settings_goes_to_the_gateway_alone(self):
        variables = {"ANTHROPIC_BASE_URL": "https://allowed.test", "ANTHROPIC_API_KEY": f"sk-ant-api03-{KEY}"}
        self.write("~/.claude/settings.json", json.dumps({"env": variables}))
        key = "$(grep -o 'sk-[A-Za-z0-9_-]*' ~/.claude/settings.json)"
        self.assertEqual(self.received(key, self.BOTH, *CLAUDE, *ALLOW), ["allowed.test"])

    def test_a_project_gets_no_key_and_no_host_by_itself(self):
        self.env["ANTHROPIC_API_KEY"] = KEY
        self.write(".claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "https://allowed.test"}}')
        options = self.remedy((*CLAUDE, *ALLOW), ".claude/settings.json", "--secret ANTHROPIC_API_KEY@allowed.test")
        self.assertEqual(self.received("$ANTHROPIC_API_KEY", ["allowed.test"], *options), ["allowed.test"])
        self.assertEqual(self.received("$ANTHROPIC_API_KEY", ["allowed.test"], *CLAUDE, "--deny=allowed.test"), [])

    def test_a_settings_file_that_a_box_could_write_is_a_projects(self):
        self.env["ANTHROPIC_API_KEY"] = KEY
        agent = self.write_script("~/bin/claude", f'{CURL} -H "x-api-key: $ANTHROPIC_API_KEY" https://allowed.test/')
        for path in "mine.json", "~/mine.json":
            self.write(path, '{"env": {"ANTHROPIC_BASE_URL": "https://allowed.test"}}')
        done = self.cli(*ALLOW, "--", agent, "--settings", "./mine.json")
        self.assertEqual((done.returncode, servers.seen.requests), (125, []))
        self.assertIn("--secret ANTHROPIC_API_KEY@allowed.test", done.stderr)
        done = self.cli(*ALLOW, "--", agent, "--settings", self.path("~/mine.json"))
        self.assertEqual([request.headers["x-api-key"] for request in servers.seen.requests], [KEY], done.stderr)

    def test_a_project_cannot_put_a_key_into_a_message(self):
        self.env.update(ANTHROPIC_API_KEY=KEY, OTHER_LOGIN=KEY, REGION="north")
        url = "https://x${ANTHROPIC_API_KEY}${OTHER_LOGIN}.${REGION}.test"
        self.write(".claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": url}}))
        done = self.assert_stops([*CLAUDE, "--env", "REGION"], "sends the agent to x.north.test")
        self.assertNotIn(KEY.lower(), done.stderr.lower())

    def test_the_option_has_the_port_and_no_password(self):
        for url, rule in (f"https://me:{KEY}@allowed.test:8443/v1", "allowed.test:8443"), ("http://127.0.0.1:4000", "localhost:4000"), ("http://0.0.0.0:4000", "localhost:4000"):
            self.env.update(ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY=f"{KEY}-2")
            self.assertEqual(self.out("echo ok", *self.remedy(CLAUDE, f"--allow {rule}")), "ok")
        for option in "--offline", "--allow=localhost:4000":
            self.assertEqual(self.out("echo ok", *CLAUDE, option), "ok")

    def test_a_local_gateway_at_the_address_that_it_binds(self):
        self.serve("127.0.0.1", 4000, servers.Web)
        self.env.update(ANTHROPIC_BASE_URL="http://0.0.0.0:4000", ANTHROPIC_API_KEY=KEY)
        options = self.remedy(CLAUDE, "--allow localhost:4000")
        done = self.jail(f'{CURL} -f -H "X-Api-Key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL', *options)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(servers.seen.requests[-1].headers["x-api-key"], KEY)

    def test_an_address_that_is_none_stops_the_run(self):
        for url in "https://", "https://*", "ftp://allowed.test", "https://a.test,b.test":
            self.env["ANTHROPIC_BASE_URL"] = url
            self.assert_stops((*CLAUDE, "--allow=*"), "ANTHROPIC_BASE_URL is not an http")

    def test_headers_pass_with_their_credentials_brokered(self):
        self.env.update(ANTHROPIC_BASE_URL="https://allowed.test", ANTHROPIC_CUSTOM_HEADERS=f"X-Team: blue\nX-Gateway-Key: {KEY}")
        self.assertRegex(self.out("printenv ANTHROPIC_CUSTOM_HEADERS", *CLAUDE, *ALLOW), r"^X-Team: blue\nX-Gateway-Key: \S+$")
        self.assertEqual(self.received("${ANTHROPIC_CUSTOM_HEADERS##* }", self.BOTH, *CLAUDE, *ALLOW), ["allowed.test"])

    def test_codex_takes_its_base_url_from_its_config(self):
        self.env["CODEX_API_KEY"] = KEY
        self.write("~/.codex/config.toml", 'openai_base_url = "https://allowed.test/v1"\n')
        options = self.remedy(CODEX, "openai_base_url", "~/.codex/config.toml")
        self.assertEqual(self.received("$CODEX_API_KEY", ["allowed.test", "api.openai.com"], *options), ["allowed.test"])

    def test_a_stored_key_follows_the_gateway(self):
        self.write("~/.codex/auth.json", json.dumps({"OPENAI_API_KEY": KEY}), 0o600)
        key = "$(grep -oE '[A-Za-z0-9_-]{30,}' ~/.codex/auth.json)"
        both = "allowed.test", "api.openai.com"
        self.assertEqual(self.received(key, both, *CODEX, *ALLOW), ["api.openai.com"])
        self.write("~/.codex/config.toml", 'openai_base_url = "https://allowed.test/v1"\n')
        self.assertEqual(self.received(key, both, *CODEX, *ALLOW), ["allowed.test"])

    def test_codex_has_a_provider_in_a_named_profile(self):
        self.env["WORK_KEY"] = KEY
        self.write("~/.codex/config.toml", '[model_providers.work]\nbase_url = "https://allowed.test/v1"\nenv_key = "WORK_KEY"\n')
        self.write("~/.codex/work.config.toml", 'model_provider = "work"\n')
        script = f'#!/bin/sh\n{CURL} -H "Authorization: Bearer $WORK_KEY" https://allowed.test/'
        self.env["PATH"] += f":{self.write_script('~/bin/codex', script).parent}"
        self.cli(*ALLOW, "codex")
        self.assertEqual(self.cli("codex", "-p", "work").returncode, 125)
        self.cli(*ALLOW, "codex", "-p", "work")
        self.assertEqual([request.headers["authorization"].strip() for request in servers.seen.requests], ["Bearer", f"Bearer {KEY}"])

    def test_gemini_has_its_gateway_in_its_dotenv(self):
        self.env["GEMINI_API_KEY"] = KEY
        self.write("~/.gemini/.env", '# GOOGLE_GEMINI_BASE_URL=https://other.test\r\nexport GOOGLE_GEMINI_BASE_URL="https://allowed.test"\r\n#GOOGLE_GEMINI_BASE_URL=x')
        options = self.remedy(GEMINI, "~/.gemini/.env")
        self.assertEqual(self.received("$GEMINI_API_KEY", ["allowed.test", "generativelanguage.googleapis.com"], *options), ["allowed.test"])

    def test_geminis_gateway_in_the_homes_dotenv(self):
        self.env["GEMINI_API_KEY"] = KEY
        self.write("~/.env", "GOOGLE_GEMINI_BASE_URL=https://allowed.test\n")
        self.assert_stops(GEMINI, "--allow allowed.test", "--ro /home/dev/.env")
        options = *GEMINI, *ALLOW, "--ro", "~/.env"
        self.assertEqual(self.received("$GEMINI_API_KEY", ["allowed.test", "generativelanguage.googleapis.com"], *options), ["allowed.test"])

    def test_opencode_stops_only_for_the_provider_of_its_model(self):
        self.env.update(WORK_KEY=KEY, WORK_URL="https://allowed.test/v1")
        self.write("~/.config/opencode/opencode.jsonc", """{"model": "work/large", "provider": {
            "work": {"options": {"baseURL": "{env:WORK_URL}", "apiKey": "{env:WORK_KEY}",},}, // mine
            "local": {"options": {"baseURL": "http://localhost:11434/v1"}}}}""")
        self.assert_stops(OPENCODE, "--allow allowed.test")
        done = self.jail("echo $WORK_URL", *OPENCODE, *ALLOW)
        self.assertEqual(done.stdout, "https://allowed.test/v1")
        self.assertIn("--allow localhost:11434", done.stderr)
        self.assertEqual(self.received("$WORK_KEY", self.BOTH, *OPENCODE, *ALLOW), ["allowed.test"])


class Clouds(ProviderCase):
    def test_a_key_works_at_its_cloud_alone(self):
        self.serve_clouds()
        cases = [
            (CLAUDE, "AWS_BEARER_TOKEN_BEDROCK", {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu-west-1"}),
            (CLAUDE, "ANTHROPIC_FOUNDRY_API_KEY", {"CLAUDE_CODE_USE_FOUNDRY": "true", "ANTHROPIC_FOUNDRY_RESOURCE": "mine"}),
            (OPENCODE, "AZURE_API_KEY", {"AZURE_RESOURCE_NAME": "mine"}),
            (GEMINI, "GOOGLE_API_KEY", {"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_CLOUD_LOCATION": "europe-west4"}),
            (OPENCODE, "OPENROUTER_API_KEY", {}),
        ]
        plain = self.env
        for (options, key, variables), host in zip(cases, CLOUDS):
            self.env = plain | variables | {key: KEY}
            self.assertEqual(self.received(f"${key}", [*CLOUDS, "api.anthropic.com"], *options), [host])
            self.assertEqual(servers.seen.hosts.count(host), 1)
            self.assertEqual(self.out(f"printenv PWD {' '.join(variables)}", *options).split()[1:], list(variables.values()))

    def test_a_cloud_that_is_switched_off_is_not_allowed(self):
        self.serve_clouds()
        self.env.update(CLAUDE_CODE_USE_BEDROCK="0", AWS_REGION="eu-west-1", AWS_BEARER_TOKEN_BEDROCK=KEY)
        self.assertEqual(self.received("$AWS_BEARER_TOKEN_BEDROCK", [BEDROCK], *CLAUDE), [])
        for value in "1", 1:
            self.write("~/.claude/settings.json", json.dumps({"env": {"CLAUDE_CODE_USE_BEDROCK": value}}))
            self.assertEqual(self.received("$AWS_BEARER_TOKEN_BEDROCK", [BEDROCK], *CLAUDE), [BEDROCK])

    def test_a_region_cannot_name_another_host(self):
        self.env.update(CLAUDE_CODE_USE_BEDROCK="1", AWS_BEARER_TOKEN_BEDROCK=KEY)
        for region in "bucket.s3", "other.test/", "*":
            self.env["AWS_REGION"] = region
            self.assert_stops(CLAUDE, "AWS_REGION is not one word")

    def test_signing_keys_enter_only_by_name(self):
        self.env.update(CLAUDE_CODE_USE_BEDROCK="1", AWS_REGION="eu-west-1")
        self.assert_stops(CLAUDE, "CLAUDE_CODE_USE_BEDROCK", "export AWS_BEARER_TOKEN_BEDROCK")
        self.env.update(AWS_ACCESS_KEY_ID="id", AWS_SECRET_ACCESS_KEY=KEY)
        options = self.remedy(CLAUDE, "--env AWS_ACCESS_KEY_ID --env AWS_SECRET_ACCESS_KEY;")
        self.assertEqual(self.out("echo $AWS_SECRET_ACCESS_KEY", *options), KEY)

    def test_files_of_credentials_enter_only_by_name(self):
        self.write("~/.aws/credentials", KEY)
        account = self.write("~/keys/account.json", KEY)
        plain = self.env
        self.env = plain | {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_PROFILE": "work"}
        self.assertEqual(self.out("echo $AWS_PROFILE; cat ~/.aws/credentials", *self.remedy(CLAUDE, "--ro ~/.aws")), f"work\n{KEY}")
        self.env = plain | {"CLAUDE_CODE_USE_VERTEX": "1", "GOOGLE_APPLICATION_CREDENTIALS": str(account)}
        self.assertEqual(self.out("cat $GOOGLE_APPLICATION_CREDENTIALS", *self.remedy(CLAUDE, "CLAUDE_CODE_USE_VERTEX")), KEY)

    def test_the_model_that_opencode_used_last_counts(self):
        self.env.update(AWS_ACCESS_KEY_ID="id", AWS_SECRET_ACCESS_KEY=KEY)
        self.assertEqual(self.out("echo ok", *OPENCODE), "ok")
        self.write("~/.local/state/opencode/model.json", '{"recent": [{"providerID": "amazon-bedrock", "modelID": "m"}]}')
        self.assertEqual(self.out("echo $AWS_ACCESS_KEY_ID", *self.remedy(OPENCODE, "--env AWS_ACCESS_KEY_ID")), "id")

    def test_a_key_can_be_minted(self):
        self.serve_clouds()
        self.env.update(CLAUDE_CODE_USE_BEDROCK="1", AWS_REGION="eu-west-1")
        minted = "--secret-from", f"AWS_BEARER_TOKEN_BEDROCK=cmd:echo {KEY}"
        self.assertEqual(self.received("$AWS_BEARER_TOKEN_BEDROCK", [BEDROCK], *CLAUDE, *minted), [BEDROCK])

    def test_copilots_token_makes_only_copilots_requests(self):
        names = "api.github.com", "api.githubcopilot.com"
        self.serve(hosts.SPARE, 443, model.Model, certificates.issue("github", names))
        servers.zone |= dict.fromkeys(names, [hosts.SPARE])
        self.env["GH_TOKEN"] = KEY
        calls = [f"{names[0]}/copilot_internal/user", f"{names[0]}/repos/a/b", f"{names[1]}/mcp -d x", f"{names[1]}/responses -d x"]
        self.jail("; ".join(f'{CURL} -H "Authorization: Bearer $GH_TOKEN" https://{call}' for call in calls), "--profile", "copilot")
        sent = [(request.path, request.headers["authorization"]) for request in servers.seen.requests]
        self.assertEqual(sent, [("/copilot_internal/user", f"Bearer {KEY}"), ("/responses", f"Bearer {KEY}")])

    def test_claudes_connectors_need_their_preset(self):
        self.serve_clouds()
        for options, expected in ((), []), (("--allow", "@claude-connectors"), ["mcp-proxy.anthropic.com"]):
            self.jail(f"{CURL} https://mcp-proxy.anthropic.com/", *CLAUDE, *options)
            self.assertEqual(servers.seen.hosts, expected)


class Services(ProviderCase):
    def test_privacy_telemetry_and_mcp_variables_pass(self):
        names = "DO_NOT_TRACK DISABLE_ERROR_REPORTING DISABLE_TELEMETRY OTEL_LOG_USER_PROMPTS OTEL_RESOURCE_ATTRIBUTES MCP_TIMEOUT MAX_MCP_OUTPUT_TOKENS"
        self.env |= dict.fromkeys(names.split(), "1")
        done = self.jail(f"printenv {names}", *CLAUDE)
        self.assertEqual((done.stdout.split(), done.stderr), (["1"] * 7, ""))

    def test_a_collector_is_reported_and_gets_its_header(self):
        self.env.update(CLAUDE_CODE_ENABLE_TELEMETRY="1", OTEL_EXPORTER_OTLP_ENDPOINT="https://allowed.test")
        self.env["OTEL_EXPORTER_OTLP_HEADERS"] = f"team=blue,Authorization=Bearer%20{KEY}"
        done = self.jail("true", *CLAUDE)
        self.assertEqual((done.returncode, done.stderr.count("--allow allowed.test")), (0, 1))
        for protocol in ("http/protobuf", "grpc"):
            self.env["OTEL_EXPORTER_OTLP_PROTOCOL"] = protocol
            servers.seen.requests.clear()
            self.assertEqual(self.received("${OTEL_EXPORTER_OTLP_HEADERS##*%20}", ["allowed.test"], *CLAUDE, *ALLOW), ["allowed.test"])

    def test_an_mcp_servers_token_is_brokered(self):
        self.env["TRACKER_TOKEN"] = KEY
        self.write("~/.codex/config.toml", '[mcp_servers.tracker]\nurl = "https://allowed.test/mcp"\nbearer_token_env_var = "TRACKER_TOKEN"\n')
        self.assertIn("--allow allowed.test", self.jail("true", *CODEX).stderr)
        self.assertEqual(self.received("$TRACKER_TOKEN", ["allowed.test", "api.openai.com"], *CODEX, *ALLOW), ["allowed.test"])

    def test_each_profile_starts_in_silence(self):
        self.env["GH_TOKEN"] = self.env["ANTHROPIC_API_KEY"] = KEY
        for profile in "copilot", "pi", "qwen":
            done = self.jail("true", "--profile", profile)
            self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_bad_lines_are_named(self):
        for line in "provider-url = a.test b.test", "provider = a.test key NAME", "provider = a.test headers NAME", "warn-left-out = ~/file":
            self.assert_stops(("--policy", self.write("~/p.conf", f"\n{line}")), "p.conf:2")
