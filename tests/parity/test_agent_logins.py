# SPDX-License-Identifier: MIT
"""Codex, Gemini CLI and OpenCode refresh a brokered login, and agents sign in from a box."""

import json

from lab import oauth, servers
from lab.harness import CURL, Case, not_with
from test_login_agents import RefreshCase
from test_login_keychain import save

# The mock model cannot read zstd.
CODEX = "codex exec -c features.enable_request_compression=false --dangerously-bypass-approvals-and-sandbox go"


class Refresh(RefreshCase):
    def test_codex(self):
        self.provider.uses_jwts = True
        tokens = {"id_token": oauth.jwt("REAL-id-1"), "access_token": oauth.jwt("REAL-access-1", 1000), "refresh_token": "REAL-refresh-1",
                  "account_id": "account-1"}
        login = {"auth_mode": "chatgpt", "OPENAI_API_KEY": None, "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}
        saved = self.refreshes(CODEX, "~/.codex/auth.json", login, "/responses")
        self.assertEqual((saved["tokens"]["refresh_token"], saved["tokens"]["id_token"]), ("REAL-refresh-2", oauth.jwt("REAL-id-2")))
        self.assertGreater(saved["last_refresh"], "2021")

    def test_gemini(self):
        self.write("~/.gemini/settings.json", '{"security":{"auth":{"selectedType":"oauth-personal"}}}')
        self.write("~/.gemini/google_accounts.json", '{"active":"dev@example.test","old":[]}')
        login = {"access_token": "REAL-access-1", "refresh_token": "REAL-refresh-1", "id_token": oauth.jwt("REAL-id-1"), "expiry_date": 1000,
                 "token_type": "Bearer"}
        saved = self.refreshes("gemini --yolo --skip-trust -p go", "~/.gemini/oauth_creds.json", login, "enerateContent")
        self.assertEqual((saved["refresh_token"], saved["scope"], oauth.bearers("/tokeninfo")), ("REAL-refresh-2", oauth.SCOPE, ["REAL-access-2"]))

    @not_with("--tier gvisor")  # it takes its read-only folders for writable, and asks npm for a package
    def test_opencode(self):
        self.provider.uses_jwts = True
        entry = {"type": "oauth", "access": oauth.jwt("REAL-access-1", 1000), "refresh": "REAL-refresh-1", "expires": 1000, "accountId": "account-1"}
        saved = self.refreshes("opencode run go", "~/.local/share/opencode/auth.json", {"openai": entry}, "/responses")
        self.assertEqual((saved["openai"]["refresh"], saved["openai"]["type"]), ("REAL-refresh-2", "oauth"))
        self.assertEqual(servers.seen.requests[-1].headers["x-openai-internal-codex-residency"], "eu")


class TypedKey(Case):
    seconds = 200

    def test_gemini(self):
        self.write("~/.gemini/settings.json", '{"security":{"auth":{"selectedType":"gemini-api-key"}}}')
        self.host(save())
        done, _ = self.agent("gemini --yolo --skip-trust -p go", [])
        self.assertNotIn("agentjail: ", done.stderr)
        self.assertEqual({request.headers.get("x-goog-api-key") for request in servers.seen.requests}, {"REAL-key"})


class FirstSignIn(Case):
    seconds = 120

    def signs_in(self, command, path):
        """curl, in the box, plays the browser that comes back with a code."""
        oauth.serve(self).uses_jwts = command.startswith("codex")
        name = command.split()[0]
        self.use_agent(name, [])
        self.write_script("browser", 'echo "$1" >~/address')
        back = r"""sed -n 's/.*redirect_uri=http%3A%2F%2F[^%]*%3A\([0-9]*\)\([^&]*\).*state=\([^&]*\).*/127.0.0.1:\1\2?code=1\&state=\3/; T; s/%2F/\//gp'"""
        script = f"""BROWSER=$PWD/browser {command} >~/said 2>&1 < <(sleep 100) &
            until url=$(cat ~/address ~/said 2>/dev/null | {back} | head -1); [ "$url" ]; do sleep .1; done
            {CURL} -L --max-redirs 1 --proto-redir =http "$url" >/dev/null 2>&1; wait $!; echo "status $?"; cat ~/said {path}"""
        done = self.jail(script, "--profile", name)
        self.assertIn("status 0", done.stdout)
        self.assertNotIn("REAL-", done.stdout)
        self.assertIn("was signed in by the box", done.stderr)
        self.assertEqual(self.host("grep -rl REAL- ~/.local/state || true"), "")
        return json.loads(self.read(path))

    def test_claude(self):
        saved = self.signs_in("claude auth login", "~/.claude/.credentials.json")["claudeAiOauth"]
        self.assertEqual((saved["refreshToken"], saved["scopes"]), ("REAL-refresh-1", oauth.SCOPE.split()))

    def test_codex(self):
        saved = self.signs_in("codex login", "~/.codex/auth.json")
        self.assertEqual((saved["auth_mode"], saved["tokens"]["account_id"], saved["tokens"]["refresh_token"]), ("chatgpt", "account-1", "REAL-refresh-1"))
