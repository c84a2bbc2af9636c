# SPDX-License-Identifier: MIT
"""The real agents call the same provider with the same key, outside a box and inside."""

import json
import re
import shlex

from compare import ParityCase
from lab import certificates, hosts, model, servers

KEY = "made-up-key-0123456789"
CLAUDE = "claude -p go"
CODEX = "codex exec --skip-git-repo-check -s danger-full-access go"
GEMINI = "gemini --skip-trust -m gemini-2.5-pro -p go"
GATEWAY = "llm.company.test"
NAMES = [
    GATEWAY,
    "bedrock-runtime.eu-west-1.amazonaws.com",
    "bedrock.eu-west-1.amazonaws.com",
    "bedrock-mantle.eu-west-1.api.aws",
    "europe-west4-aiplatform.googleapis.com",
    "aiplatform.googleapis.com",
    "mine.services.ai.azure.com",
    "mine.openai.azure.com",
    "openrouter.ai",
    "api.github.com",
    "api.githubcopilot.com",
]
MODEL_CALL = r"/(messages|responses|completions|invoke|converse)|RawPredict|GenerateContent"


class Provider(model.Model):
    """Refuses, in a way that no agent retries, each model call that the mock does not speak."""

    def answer(self, request):
        if re.search("/completions|/invoke|/converse|RawPredict", request.path):
            self.reply({"message": "mock", "error": {"message": "mock", "type": "invalid_request_error"}}, 400)
        else:
            super().answer(request)


class ProviderCase(ParityCase):
    def setUp(self):
        super().setUp()
        self.serve(hosts.SPARE, 443, Provider, certificates.issue("providers", NAMES))
        servers.zone |= dict.fromkeys(NAMES, [hosts.SPARE])

    def compare(self, command, host, *options, **variables):
        """Both sides call `host` alone, with the key in the same headers. Returns the side in the box."""
        words = shlex.split(command)
        self.use_agent(words[0], [])
        self.env |= variables
        outside, inside = self.outside(*words), self.inside(*words, options=options)

        def facts(side):
            calls = [request for request in side.requests if re.search(MODEL_CALL, request.path)]
            return {
                "hosts": {request.headers["host"] for request in calls},
                "paths": {request.path for request in calls},
                "headers": {(name, value) for request in calls for name, value in request.headers.items() if KEY in value},
            }

        self.assertEqual(facts(outside)["hosts"], {host}, outside.done)
        self.assertTrue(facts(outside)["headers"], outside.done)
        self.assert_same(facts(outside), facts(inside), inside.done.stderr)
        keyed = {request.headers["host"] for request in inside.requests if KEY in str(request.headers)}
        self.assertFalse(keyed & set(hosts.ZONE) - {host}, "a vendor got the key")
        self.assertEqual(self.host(f"grep -rlF {KEY} ~/.local/state/agentjail || true"), "")
        return inside


class Claude(ProviderCase):
    def test_bedrock(self):
        self.compare(CLAUDE, NAMES[1], CLAUDE_CODE_USE_BEDROCK="1", AWS_REGION="eu-west-1", AWS_BEARER_TOKEN_BEDROCK=KEY)

    def test_mantle(self):
        self.compare(CLAUDE, NAMES[3], CLAUDE_CODE_USE_MANTLE="1", AWS_REGION="eu-west-1", AWS_BEARER_TOKEN_BEDROCK=KEY)

    def test_vertex_with_an_access_token(self):
        project = {"ANTHROPIC_VERTEX_PROJECT_ID": "mine", "CLOUD_ML_REGION": "europe-west4"}
        self.compare(CLAUDE, NAMES[4], CLAUDE_CODE_USE_VERTEX="1", CLAUDE_CODE_SKIP_VERTEX_AUTH="1", ANTHROPIC_AUTH_TOKEN=KEY, **project)

    def test_foundry_in_the_settings(self):
        variables = {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_RESOURCE": "mine", "ANTHROPIC_FOUNDRY_API_KEY": KEY}
        self.write("~/.claude/settings.json", json.dumps({"env": variables}))
        self.compare(CLAUDE, "mine.services.ai.azure.com")

    def test_a_gateway_with_a_header(self):
        self.write("~/.claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": f"https://{GATEWAY}/anthropic"}}))
        self.compare(CLAUDE, GATEWAY, "--allow", GATEWAY, ANTHROPIC_API_KEY=KEY, ANTHROPIC_CUSTOM_HEADERS=f"X-Gateway-Key: {KEY}-2")


class Codex(ProviderCase):
    def test_a_base_url(self):
        self.write("~/.codex/config.toml", f'openai_base_url = "https://{GATEWAY}/v1"\n')
        self.compare(CODEX, GATEWAY, "--allow", GATEWAY, CODEX_API_KEY=KEY)

    def test_a_provider_that_takes_openais_key(self):
        provider = f'name = "Work"\nbase_url = "https://{GATEWAY}/v1"\nrequires_openai_auth = true\n'
        self.write("~/.codex/config.toml", f'model_provider = "work"\n[model_providers.work]\n{provider}')
        self.write("~/.codex/auth.json", json.dumps({"OPENAI_API_KEY": KEY}), 0o600)
        self.compare(CODEX, GATEWAY, "--allow", GATEWAY)

    def test_azure_on_the_command_line(self):
        provider = 'model_providers.azure={name="Azure", base_url="https://mine.openai.azure.com/openai/v1", env_key="AZURE_KEY"}'
        command = f"{CODEX} -c model_provider=azure -c {shlex.quote(provider)}"
        self.compare(command, "mine.openai.azure.com", "--allow", "mine.openai.azure.com", AZURE_KEY=KEY)

    def test_bedrock(self):
        self.write("~/.codex/config.toml", 'model_provider = "amazon-bedrock"\n')
        self.compare(CODEX, NAMES[3], AWS_REGION="eu-west-1", AWS_BEARER_TOKEN_BEDROCK=KEY)


class Gemini(ProviderCase):
    def test_vertex(self):
        self.compare(GEMINI, "aiplatform.googleapis.com", GOOGLE_GENAI_USE_VERTEXAI="true", GOOGLE_API_KEY=KEY)

    def test_a_gateway_in_its_dotenv(self):
        self.write("~/.gemini/.env", f"GOOGLE_GEMINI_BASE_URL=https://{GATEWAY}\nGEMINI_API_KEY={KEY}\n")
        self.write("~/.gemini/settings.json", '{"security": {"auth": {"selectedType": "gemini-api-key"}}}')
        self.compare(GEMINI, GATEWAY, "--allow", GATEWAY, GEMINI_CLI_TRUST_WORKSPACE="true")


class Opencode(ProviderCase):
    def configure(self, provider, **options):
        settings = {"model": f"{provider}/mock", "provider": {provider: {"options": options, "models": {"mock": {}}}}}
        self.write("~/.config/opencode/opencode.json", json.dumps(settings))

    def test_openrouter(self):
        self.configure("openrouter")
        self.compare("opencode run go", "openrouter.ai", OPENROUTER_API_KEY=KEY)

    def test_copilot(self):
        self.configure("github-copilot")
        login = {"github-copilot": {"type": "oauth", "refresh": KEY, "access": KEY, "expires": 0}}
        self.write("~/.local/share/opencode/auth.json", json.dumps(login), 0o600)
        self.compare("opencode run go", "api.githubcopilot.com")

    def test_a_gateway(self):
        self.configure("anthropic", baseURL=f"https://{GATEWAY}/v1")
        self.compare("opencode run go", GATEWAY, "--allow", GATEWAY, ANTHROPIC_API_KEY=KEY)
