# SPDX-License-Identifier: MIT
"""The user's own Claude Code and several in boxes find the same login expired."""

import json
import subprocess

from lab import oauth, servers
from lab.harness import Case

LOGIN = "~/.claude/.credentials.json"


class SharedLogin(Case):
    seconds = 200

    def test_one_token_is_spent_and_nobody_is_signed_out(self):
        provider = oauth.serve(self)
        entry = {"accessToken": "REAL-access-1", "refreshToken": "REAL-refresh-1", "expiresAt": 1000, "scopes": oauth.SCOPE.split()}
        self.write(LOGIN, json.dumps({"claudeAiOauth": entry}), 0o600)
        self.use_agent("claude", [])
        agents = []
        for number, prefix in enumerate([self.argv("--"), [], self.argv("--"), self.argv("--")]):
            self.cwd = self.write(f"~/work{number}/file").parent
            agents.append(self.spawn(*prefix, "claude", "-p", "go", stdin=subprocess.DEVNULL))
        for agent in agents:
            out, err = agent.communicate()
            self.assertIn("MOCK-DONE", out, err)
        self.assertEqual((provider.rejected, set(oauth.bearers("/messages"))), (0, {"REAL-access-2"}), servers.seen.hosts)
        self.assertIn("REAL-refresh-2", self.read(LOGIN))
