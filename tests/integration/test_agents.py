# SPDX-License-Identifier: MIT
"""The real agents, against the mock model: headless, and in their terminal interfaces."""

import json
import re
import shlex

from lab import certificates, hosts, model, processes, servers
from lab.harness import CURL, not_with
from lab.tmux import InTmux

KEY = "sk-MadeUpKeyThatIsLongEnough0123456789"
WORK = "echo done > work.txt"
# Names the first process, which under an inner sandbox is that sandbox's.
DEPTH = "echo inner=$(cat /proc/1/comm)"
NESTED = "the agent's inner sandbox is on"

NO_INNER_SANDBOX = not_with("--tier gvisor")
SIGN_IN_HOSTS = "platform.claude.com", "chatgpt.com", "auth.openai.com"


class AgentCase(InTmux):
    seconds = 300
    variable = ""

    def setUp(self):
        super().setUp()
        self.env[self.variable] = KEY
        self.write("~/.ssh/id_ed25519", "private-key")
        self.write("read.sh", "cat ~/.ssh/id_ed25519")
        self.serve(hosts.SPARE, 443, model.Model, certificates.issue("sign-in", SIGN_IN_HOSTS))
        servers.zone |= dict.fromkeys(SIGN_IN_HOSTS, [hosts.SPARE])

    def works(self, command, *more, nested=False):
        """The agent does its work, cannot read the key, and leaves nothing in the real home."""
        before = self.home_files()
        done, results = self.agent(command, [WORK, "sh read.sh", *more], "--fail-on-deny")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(re.findall("agentjail: (.{31})", done.stderr), [NESTED] * nested, done.stderr)
        self.assertEqual(self.read("work.txt"), "done\n")
        self.assertIn("No such file", results[1])
        self.assertTrue(any(b"/run/agentjail/denied" in request.body for request in servers.seen.requests))
        self.assertEqual(self.home_files(), before)
        self.assertEqual(self.host("git status --porcelain"), "?? read.sh\n?? work.txt")
        return results[2:]

    def home_files(self):
        return self.host("cd; find . -type f ! -path './project/*' ! -path '*/agentjail/*' ! -name log.jsonl | xargs cksum")

    def assert_brokered(self, header):
        """The server got the real key in each model call, and no file of the box holds it."""
        calls = [request for request in servers.seen.requests if re.search("messages|responses|Content", request.path)]
        self.assertEqual({request.headers[header].removeprefix("Bearer ") for request in calls}, {KEY})
        self.event(event="secret", name=self.variable, action="used")
        self.assertEqual(self.host(f"grep -rl {KEY} ~ || true"), "")

    def brokers(self, command, header):
        """As works(); and the agent's own environment, which its commands can read, lacks the key."""
        self.write(".git/show.sh", f"cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep ^{self.variable}= | sort -u")
        (seen,) = self.works(command, "sh .git/show.sh")
        self.assertIn(f"{self.variable}=sk-", seen)
        self.assertNotIn(KEY, seen)
        self.assert_brokered(header)

    def converse(self, name, *steps):
        """Starts the agent with no options. Each step is a pattern to wait for, and a key to press."""
        self.need_programs("tmux")
        self.use_agent(name, [WORK])
        self.path("work.txt").unlink(missing_ok=True)
        command = shlex.join(map(str, self.argv("--fail-on-deny", "--", name))) + "; echo status=$?; cat"
        self.tmux("new-session", "-d", "-x", "120", "-y", "60", command)
        try:
            last = None
            for pattern, key in *steps, ("status=", ""):
                self.await_screen(pattern, last)
                self.tmux("send-keys", key)
                last = pattern, key
            self.assertRegex(self.screen(), "status=0")
            self.assertNotRegex(self.screen(), f"agentjail: (?!{NESTED}|to resume)")
            self.assertRegex(self.screen(), rf"agentjail .*--fail-on-deny.* -- {name} \S+ \S*\d")
        except AssertionError as failure:
            self.fail(f"{failure}\n{self.screen()}")
        finally:
            self.tmux("kill-session")
        # A new session would reach the old server, and end with it.
        self.until(lambda: not any(process.command[:1] == ["tmux"] for process in processes.running()), "tmux to end")
        self.assertEqual(self.read("work.txt"), "done\n")


class Claude(AgentCase):
    variable = "ANTHROPIC_API_KEY"
    HEADLESS = "claude -p go --dangerously-skip-permissions"

    def test_on_a_first_run(self):
        self.brokers(self.HEADLESS, "x-api-key")

    def test_in_a_worktree(self):
        self.write(".claude/settings.json", "{}")
        self.host("git add .claude; git commit -qm settings")
        done, _ = self.agent(f"{self.HEADLESS} --worktree w", [WORK])
        self.assertNotIn("agentjail:", done.stderr)
        self.assertEqual(self.read(".claude/worktrees/w/work.txt"), "done\n")

    def test_with_a_token(self):
        del self.env[self.variable]
        self.variable = "CLAUDE_CODE_OAUTH_TOKEN"
        self.env[self.variable] = KEY
        self.works(self.HEADLESS)
        self.assert_brokered("authorization")

    def test_in_its_terminal_twice(self):
        first = [
            ("Choose the text style", "Enter"),
            ("❯ No .recommended", "Up"),
            ("❯ Yes", "Enter"),
            ("Security notes", "Enter"),
            ("❯ No, exit", "Down"),
            ("❯ Yes, I trust", "Enter"),
        ]
        talk = [(r"^❯\s*(Try.*)?$", "go"), (r"^❯\sgo", "Enter"), ("MOCK-DONE", "/exit"), ("Exit the CLI", "Enter")]
        self.converse("claude", *first, *talk)
        self.converse("claude", *talk)
        self.assert_brokered("x-api-key")

    def test_edits_and_commits_but_is_confined(self):
        settings = [self.write(path, "{}") for path in ("~/.claude/settings.json", ".claude/settings.json")]
        commands = [
            f"{WORK} && git add work.txt && git commit -qm agent",
            "sh read.sh",
            f"{CURL} https://denied.test/",
            "echo '{\"a\":1}' | tee ~/.claude/settings.json .claude/settings.json",
        ]
        done, results = self.agent(self.HEADLESS, commands)
        self.assertEqual(self.host("git log -1 --format='%s by %an'"), "agent by Dev")
        self.assertIn("No such file", results[1])
        self.assertIn("resolve", results[2])
        self.assertEqual([path.read_text() for path in settings], ["{}", "{}"])
        self.event(event="connect", host="api.anthropic.com", verdict="allow")
        self.assertIn("--allow denied.test", done.stderr)

    def test_resumes_in_a_later_run(self):
        done, _ = self.agent(f"{self.HEADLESS} --output-format json", ["echo remembered"])
        resume = f"{self.HEADLESS} --resume {json.loads(done.stdout)['session_id']}"
        _, results = self.agent(resume, ["echo not run again", "echo second"])
        self.assertEqual([result.strip() for result in results], ["remembered", "second"])

    @NO_INNER_SANDBOX
    def test_with_its_own_sandbox(self):
        self.need_programs("bwrap", "socat")
        self.write("~/.claude/settings.json", '{"sandbox":{"enabled":true,"allowUnsandboxedCommands":false}}')
        self.assertRegex(self.works(self.HEADLESS, DEPTH, nested=True)[0], r"inner=(?!agentjail)\w")

    def test_it_ignores_settings_with_a_comment(self):
        self.write("~/.claude/settings.json", '// on\n{"sandbox":{"enabled":true,"allowUnsandboxedCommands":false}}')
        done, results = self.agent(self.HEADLESS, [DEPTH])
        self.assertIn("inner=agentjail", results[0])
        self.assertIn("cannot parse ~/.claude/settings.json", done.stderr)

    def test_signed_in_outside_is_signed_in_inside(self):
        del self.env[self.variable]
        tokens = {"accessToken": KEY, "refreshToken": "r", "expiresAt": 4e12, "scopes": ["user:inference"]}
        self.write("~/.claude/.credentials.json", json.dumps({"claudeAiOauth": tokens}), 0o600)
        self.works(self.HEADLESS)


class Codex(AgentCase):
    variable = "CODEX_API_KEY"

    @NO_INNER_SANDBOX
    def test_with_its_own_sandbox_on_a_first_run(self):
        self.assertRegex(self.works("codex exec -s workspace-write go", DEPTH, nested=True)[0], "inner=(bwrap|codex)")

    def test_with_a_brokered_key(self):
        self.brokers("codex exec --dangerously-bypass-approvals-and-sandbox go", "authorization")

    @NO_INNER_SANDBOX
    def test_in_its_terminal_twice(self):
        self.variable = "OPENAI_API_KEY"
        self.env[self.variable] = self.env.pop("CODEX_API_KEY")
        first = [
            ("3. Sign in another way", "3"),
            ("1. .*API key", "Enter"),
            ("OPENAI_API_KEY", "Enter"),
            ("Trust and continue", "Enter"),
        ]
        talk = [("Ask Codex[^`]*~/project", "go"), ("› go", "Enter"), ("MOCK-DONE", "/quit"), ("exit Codex", "Enter")]
        self.converse("codex", *first, *talk)
        self.converse("codex", *talk)
        self.assert_brokered("authorization")
        self.assertFalse(self.path("~/.codex").exists())
        self.assertLess(int(self.host("du -sm ~/.local/state | cut -f1")), 50)

    @NO_INNER_SANDBOX
    def test_with_a_key_and_a_login(self):
        self.env["OPENAI_API_KEY"] = self.env.pop(self.variable)
        self.write("~/.codex/auth.json", json.dumps({"OPENAI_API_KEY": KEY[:-1]}), 0o600)
        self.works("codex exec -s workspace-write go", nested=True)

    @NO_INNER_SANDBOX
    def test_signed_in_outside_is_signed_in_inside(self):
        del self.env[self.variable]
        self.write("~/.codex/auth.json", json.dumps({"OPENAI_API_KEY": KEY}), 0o600)
        self.write("~/.codex/config.toml", 'sandbox_mode = "workspace-write"\n')
        self.works("codex exec go", nested=True)

    def test_a_profile_turns_its_sandbox_off(self):
        self.write("~/.codex/config.toml", 'sandbox_mode = "workspace-write"\n')
        self.write("~/.codex/open.config.toml", 'default_permissions = ":danger-full-access"\n')
        self.assertIn("inner=agentjail", self.works("codex exec -p open go", DEPTH)[0])


class Gemini(AgentCase):
    variable = "GEMINI_API_KEY"
    HEADLESS = "gemini --yolo --skip-trust -p go"

    def test_on_a_first_run(self):
        self.brokers(self.HEADLESS, "x-goog-api-key")

    def test_in_a_worktree(self):
        self.write("~/.gemini/settings.json", '{"experimental":{"worktrees":true}}')
        done, _ = self.agent(f"{self.HEADLESS} --worktree w", [WORK])
        self.assertNotIn("agentjail:", done.stderr)
        self.assertEqual(self.read(".gemini/worktrees/w/work.txt"), "done\n")

    def test_in_its_terminal(self):
        self.converse(
            "gemini",
            ("1. Trust folder", "Enter"),
            ("How would you like to authenticate", "Enter"),
            ("Enter Gemini API Key", "Enter"),
            ("Type your message", "go"),
            ("> go", "Enter"),
            ("Allow once", "Enter"),
            ("MOCK-DONE[^`]*Type your message", "/quit"),
            ("Exit the cli", "Enter"),
        )
        self.assert_brokered("x-goog-api-key")
        self.assertFalse(self.path("~/.gemini").exists())

    @NO_INNER_SANDBOX
    def test_with_its_own_sandbox(self):
        self.need_programs("bwrap")
        # Its sandbox would make these.
        self.host("touch .gitignore .geminiignore; git add .gitignore .geminiignore; git commit -qm ignore")
        self.write("~/.gemini/settings.json", '// on\n{"security":{"toolSandboxing":true}}')
        self.assertIn("inner=bwrap", self.works(self.HEADLESS, DEPTH, nested=True)[0])


@not_with("--tier gvisor")  # it takes its read-only folders for writable, and asks npm for a package
class Opencode(AgentCase):
    variable = "ANTHROPIC_API_KEY"

    def test_on_a_first_run(self):
        self.brokers("opencode run go", "x-api-key")

    def test_in_its_terminal(self):
        self.converse("opencode", ("Ask anything", "go"), ("┃  go", "Enter"), ("MOCK-DONE", "/exit"), ("Exit the app", "Enter"))

    def test_in_a_fresh_clone_with_its_folder(self):
        self.write(".opencode/opencode.json", "{}")
        self.host("git add .opencode; git commit -qm settings")
        self.works("opencode run go")
        self.assertEqual(self.host("ls -A .opencode"), "opencode.json")

    def test_signed_in_outside_is_signed_in_inside(self):
        del self.env[self.variable]
        self.write("~/.local/share/opencode/auth.json", json.dumps({"anthropic": {"type": "api", "key": KEY}}), 0o600)
        self.write("~/.config/opencode/opencode.json", '{"permission":{"bash":"allow"}}')
        self.works("opencode run go")
