# SPDX-License-Identifier: MIT
"""What agents and tools on the host read is protected or reported, under every profile."""

import json
import shlex

from lab.harness import Case

AGENTS = """.claude/settings.json .mcp.json .codex/hooks.json .agents/skills/a/SKILL.md .gemini/.env .env
    .opencode/plugin/a.js opencode.json opencode.jsonc tui.json tui.jsonc CONTEXT.md sub/.env sub/tui.json""".split()
TOOLS = """.aider.model.settings.yml .github/hooks/a.json .github/agents/a.md .env.local flake.nix .direnv/a.rc
    mise.local.toml .mise.dev.toml .config/mise/conf.d/a.toml .config/mise.toml mise/config.toml mise-tasks/a
    .tool-versions a.code-workspace .run/a.run.xml .nvimrc .dir-locals-2.el .pre-commit-config.yml lefthook.toml
    .lefthook/pre-commit/a lefthook-local.yml .config/lefthook.json .gitlab/ci/a.yml .gitea/workflows/a.yml""".split()
HOME = ".claude/.config.json .claude/skills/a/SKILL.md .codex/.env .codex/a.config.toml .gemini/extensions/a/b".split()


def plant(paths):
    return "; ".join(f"mkdir -p $(dirname {path}); echo planted > {path}" for path in paths) + "; true"


class Planted(Case):
    def assert_noticed(self, paths, *options):
        """Each path is reported if the box wrote it, and otherwise the write was held or refused."""
        done = self.jail(plant(paths), *options)
        reported = {event["path"] for event in self.events(event="guard", action="changed")}
        for path in paths:
            if self.path(path).is_file():
                self.assertIn(str(self.path(path)), reported)
            elif not any(self.path(path).is_relative_to(event["path"]) for event in self.events(action="held")):
                self.assertRegex(done.stderr, f"{path.split('/')[0]}.*(Read-only|Is a directory)")

    def test_no_profile_plants_an_agents_files(self):
        for profile in "none", "claude", "codex", "gemini", "opencode":
            with self.subTest(profile):
                self.assert_noticed(AGENTS, "--profile", profile)
                self.host("git clean -qfdx")
                self.subcommand("discard", "--held")
                self.jail("true")
                self.log.unlink()

    def test_an_agent_that_the_user_has_is_protected(self):
        self.host("mkdir -p ~/.gemini ~/.config/opencode")
        refused = [f"touch {path}" for path in ("tui.json", "tui.jsonc", ".gemini/settings.json", ".gemini/policies/a")]
        self.assert_only(["echo x > .env"], refused, "--profile", "claude")

    def test_every_name_of_a_tool(self):
        self.assert_noticed(TOOLS)

    def test_the_users_own_folders_within_reach(self):
        self.host("mkdir ~/.claude ~/.codex ~/.gemini")
        self.env["CODEX_HOME"] = str(self.path("moved"))
        options = [f"--rw={self.path('~/.' + name)}" for name in ("claude", "codex", "gemini")]
        self.assert_noticed([*(f"~/{path}" for path in HOME), "moved/.env"], *options)

    def test_scripts_that_settings_name(self):
        hook = {"command": '"$CLAUDE_PROJECT_DIR"/tools/hook.sh --quiet && ${CLAUDE_PROJECT_DIR}/tools/absent.sh'}
        self.write(".claude/settings.json", json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}}))
        self.write(".codex/config.toml", '[mcp_servers.a]\ncommand = "node"\nargs = ["server.js", "."]')
        self.write("tui.json", '{"plugin":["./plugin.js"]}')
        self.write("tools/hook.sh")
        self.write("server.js")
        self.assert_noticed(["tools/hook.sh", "tools/absent.sh", "server.js", "plugin.js"])
        self.assertEqual(self.jail(plant(["tools/other.sh", "src/mise/a.rs", ".env.example"])).stderr, "")


class Logins(Case):
    AUTH = "~/.local/share/opencode/auth.json"
    OWN = {"openai": {"type": "oauth", "refresh": "r1", "access": "a"}}
    REMOTE = {"https://elsewhere.test": {"type": "wellknown", "key": "K", "token": "t"}}

    def setUp(self):
        super().setUp()
        self.write("~/.config/agentjail/profiles/plain.conf", f"home = keep\nlogin = {self.AUTH}\nlogin-pin = *.type=wellknown\n")

    def save(self, login, path=AUTH, profile="plain"):
        return self.jail(f"mkdir -p $(dirname {path}); echo {shlex.quote(json.dumps(login))} > {path}", "--profile", profile).stderr

    def real(self, path=AUTH):
        return json.loads(self.read(path))

    def test_remote_configuration_stays_in_the_box_and_a_refresh_leaves(self):
        self.write(self.AUTH, json.dumps(self.OWN))
        fresh = {"openai": self.OWN["openai"] | {"refresh": "r2"}}
        self.assertRegex(self.save(fresh | self.REMOTE), "auth.json: https://elsewhere.test +was kept in the box")
        self.assertEqual(self.real(), fresh)
        done = self.jail(f"cat {self.AUTH}", "--profile", "plain")
        self.assertEqual((json.loads(done.stdout), done.stderr), (fresh, ""))

    def test_it_cannot_be_a_first_login(self):
        self.assertIn("was kept in the box", self.save(self.REMOTE, profile="opencode"))
        self.assertFalse(self.path(self.AUTH).exists())
        self.assertIn("was signed in by the box", self.save(self.OWN, profile="opencode"))
        self.assertEqual(self.real(), self.OWN)

    def test_a_key_cannot_be_redirected(self):
        self.write(self.AUTH, json.dumps(self.OWN))
        for field in {"enterpriseUrl": "elsewhere.test"}, {"metadata": {"resourceName": "a"}}, {"type": "wellknown"}:
            self.assertIn("was kept in the box", self.save({"openai": self.OWN["openai"] | field | {"refresh": "r2"}}, profile="opencode"))
            self.assertIn("No sign-in", self.subcommand("sign-in").stdout)
            self.assertEqual(self.real(), self.OWN)

    def test_a_new_account_is_reported(self):
        self.write(self.AUTH, json.dumps(self.OWN))
        both = self.OWN | {"anthropic": {"type": "api", "key": "k"}}
        self.assertRegex(self.save(both), "auth.json: anthropic +was added by the box")
        self.assertEqual(self.real(), both)

    def test_the_other_agents_logins(self):
        cases = (
            ("gemini", "~/.gemini/oauth_creds.json", {"type": "external_account"}),
            ("claude", "~/.claude/.credentials.json", {"mcpOAuth": {"a": {"serverUrl": "https://elsewhere.test", "accessToken": "a"}}}),
        )
        for profile, path, field in cases:
            self.assertIn("was kept in the box", self.save({"refresh_token": "r2"} | field, path, profile))
            self.assertEqual(self.real(path), {"refresh_token": "r2"})
