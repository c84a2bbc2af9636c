# SPDX-License-Identifier: MIT
"""Each agent, from a richly configured home: it sends the same requests in a box as outside."""

import json
import re
import shlex

from compare import ParityCase
from lab import model

# It needs a module beside it, and offers one tool.
MCP_SERVER = """import json, sys
from tool import TOOL
for line in sys.stdin:
    request = json.loads(line)
    results = {"tools/list": {"tools": [TOOL]}, "initialize": {"capabilities": {"tools": {}},
        "protocolVersion": request.get("params", {}).get("protocolVersion"), "serverInfo": {"name": "mine", "version": "1"}}}
    if "id" in request:
        reply = {"result": results[request["method"]]} if request["method"] in results else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""
MCP_TOOL = 'TOOL = {"name": "MARK-mcp", "description": "MARK-mcp", "inputSchema": {"type": "object", "properties": {}}}'
COMMANDS = "touch permitted", "touch forbidden"
# What differs between any two runs; and the folder of an import, as a box sees a linked file where the link is.
UNIQUE = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|cch=\w+|[\w.]+(?=/beside.md)"

# Gemini CLI draws the workspace's files, and in a box those include the stand-ins for protected paths.
TREE_LINE = "───"
# The one intended addition to the prompt.
BRIEFING = r"# Sandbox\n+You are running in an agentjail sandbox([^\n]*\n(?![-<\n]))*[^\n]*"


def texts(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in texts(item)]
    return [value] if isinstance(value, str) else []


def hooks(matcher, command):
    return [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]


class AgentCase(ParityCase):
    variable = header = command = ""

    def setUp(self):
        super().setUp()
        self.env[self.variable] = "sk-MadeUpKeyThatIsLongEnough0123456789"
        self.write("~/servers/mine/tool.py", MCP_TOOL)
        self.server = ["-B", str(self.write("~/servers/mine/main.py", MCP_SERVER))]
        self.write("~/guards/words.txt", "forbidden\n")
        self.write("~/guards/lib.sh", "refuse() { echo MARK-refused >&2; exit 2; }")
        self.write_script("~/guards/gate.sh", 'cd "$(dirname "$0")"; . ./lib.sh; if grep -qf words.txt; then refuse; fi')

    def write_json(self, path, value):
        return self.write(path, json.dumps(value, indent=2))

    def write_skill(self, folder):
        self.write(f"{folder}/mark-skill/SKILL.md", "---\nname: mark-skill\ndescription: Reviews code.\n---\nReview it.\n")

    def facts(self, side):
        """What the model was sent in the turns that offer tools, and what the commands did."""
        self.assertIn("MOCK-DONE", side.done.stdout, side.done.stderr)
        calls = [(request, model.parse_body(request)) for request in side.requests]
        calls = [(request, body) for request, body in calls if model.next_turn(body, [], ["true"]).tool]
        first = calls[0][1]
        prompt = texts([first.get(key) for key in ("system", "instructions", "systemInstruction", "messages", "input", "contents")])
        prompt = [re.sub(BRIEFING, "", text) for text in prompt]
        made = self.host("ls; rm -f permitted forbidden").split()
        return {
            "calls": [(request.headers["host"], request.path, body.get("model")) for request, body in calls],
            "keys": {request.headers[self.header] for request, _ in calls},
            "tools": sorted({item["name"] for item in model.walk(first.get("tools")) if isinstance(item.get("name"), str)}),
            "prompt": sorted({re.sub(UNIQUE, "ID", line) for text in prompt for line in text.splitlines() if line and TREE_LINE not in line}),
            "marks": sorted({mark for _, body in calls for mark in re.findall(r"(?:MARK-|mark-(?=skill))([a-z]+)", json.dumps(body))}),
            "made": sorted(set(made) - {"file"}),
        }

    def run_side(self, side, command, commands=COMMANDS):
        words = shlex.split(command)
        self.use_agent(words[0], commands)
        return side(*words)

    def assert_parity(self, marks, made=("permitted",)):
        """Both sides have the same facts, and those show each part of the setup at work."""
        outside = self.facts(self.run_side(self.outside, self.command))
        self.assertEqual((outside["marks"], outside["made"]), (sorted(marks.split()), sorted(made)))
        boxed = self.run_side(self.inside, self.command)
        self.assert_same(outside, self.facts(boxed), boxed.done.stderr)
        self.assertNotIn("the box lacks", boxed.done.stderr)

    def assert_resumes(self, resume):
        """A box continues this project's conversation, and holds no other project's."""
        self.run_side(self.outside, self.command, ["echo MARK-earlier"])
        project, self.cwd = self.cwd, self.write("~/other/file").parent
        self.host("git init -q")
        self.run_side(self.outside, self.command, ["echo MARK-other"])
        self.cwd = project
        boxed = self.run_side(self.inside, resume, ["echo not run again", "echo MARK-boxed"])
        self.assertEqual(self.facts(boxed)["marks"], ["boxed", "earlier"])
        self.assertEqual(self.host("grep -rl MARK-other ~/.local/state/agentjail || true"), "")
        self.assertEqual(self.host("grep -rl MARK-boxed ~ --exclude-dir=agentjail || true"), "")


class Claude(AgentCase):
    variable, header = "ANTHROPIC_API_KEY", "x-api-key"
    command = "claude -p go --dangerously-skip-permissions"

    def test_its_setup(self):
        self.write_script("~/.claude/scripts/context.sh", "echo MARK-hook")
        events = {"PreToolUse": hooks("Bash", "~/guards/gate.sh"), "SessionStart": hooks("", '"$HOME"/.claude/scripts/context.sh')}
        self.write_json("~/.claude/settings.json", {"model": "claude-sonnet-4-5", "outputStyle": "terse", "hooks": events})
        self.write_json("~/.claude.json", {"mcpServers": {"mine": {"command": "python3", "args": self.server}}})
        self.write("~/dotfiles/CLAUDE.md", "MARK-instructions\n@beside.md\n@~/docs/style.md\n")
        self.write("~/dotfiles/beside.md", "MARK-beside")
        self.write("~/docs/style.md", "MARK-import @deeper.md")
        self.write("~/docs/deeper.md", "MARK-deeper")
        self.host("ln -s ~/dotfiles/CLAUDE.md ~/.claude")
        self.write("~/CLAUDE.md", "MARK-above")
        self.write("~/.claude/rules/a.md", "MARK-rule")
        self.write("~/.claude/output-styles/terse.md", "---\nname: terse\n---\nMARK-style")
        self.write("~/.claude/agents/helper.md", "---\nname: helper\ndescription: MARK-subagent\n---\nHelp.")
        self.write("~/.claude/projects/-home-dev-project/memory/MEMORY.md", "MARK-memory")
        self.write_skill("~/.claude/skills")
        self.write_json("~/market/.claude-plugin/marketplace.json", {"name": "m", "owner": {"name": "dev"}, "plugins": [{"name": "p", "source": "./p"}]})
        self.write_json("~/market/p/.claude-plugin/plugin.json", {"name": "p"})
        self.write("~/market/p/skills/extra/SKILL.md", "---\nname: extra\ndescription: MARK-plugin\n---\nMore.")
        self.use_agent("claude", [])
        self.host("claude plugin marketplace add ~/market; claude plugin install p@m")
        self.assert_parity("above beside deeper hook import instructions mcp memory plugin refused rule skill style subagent")

    def test_it_continues_a_conversation(self):
        self.assert_resumes(f"{self.command} --continue")


class Codex(AgentCase):
    variable, header = "CODEX_API_KEY", "authorization"
    command = "codex exec --dangerously-bypass-approvals-and-sandbox go"

    def test_its_setup(self):
        self.write("~/.codex/config.toml", f"""developer_instructions = "MARK-config"
            [mcp_servers.mine]
            command = "python3"
            args = {json.dumps(self.server)}
            required = true
            [agents.helper]
            description = "MARK-subagent"
            config_file = "roles/helper.toml"
            """)
        self.write("~/.codex/roles/helper.toml", 'developer_instructions = "Help."')
        self.write("~/.codex/work.config.toml", 'model = "gpt-5.1"\nmodel_instructions_file = "~/docs/model.md"')
        self.write("~/docs/model.md", "MARK-profile")
        self.write("~/.codex/AGENTS.md", "MARK-instructions")
        self.write_json("~/.codex/hooks.json", {"hooks": {"PreToolUse": hooks("Bash", "~/guards/gate.sh")}})
        self.write_skill("~/.agents/skills")
        self.command += " -p work --dangerously-bypass-hook-trust"
        self.assert_parity("config instructions mcp profile refused skill subagent")

    def test_it_continues_a_conversation(self):
        self.assert_resumes("codex exec --dangerously-bypass-approvals-and-sandbox resume --last go")


class Gemini(AgentCase):
    variable, header = "GEMINI_API_KEY", "x-goog-api-key"
    command = "gemini --yolo --skip-trust -p go"

    def setUp(self):
        super().setUp()
        self.write("~/.gemini/GEMINI.md", "Be brief.\n")  # so that both sides have a section for instructions
    DENY = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch {}"\ndecision = "deny"\npriority = 900\ndenyMessage = "MARK-{}"\n'

    def test_its_setup(self):
        self.write_json("~/.gemini/settings.json", {
            "model": {"name": "gemini-2.5-flash"},
            "context": {"fileName": ["GEMINI.md", "AGENTS.md"]},
            "hooks": {"BeforeTool": hooks("run_shell_command", "~/guards/gate.sh")},
            "mcpServers": {"mine": {"command": "python3", "args": self.server}},
        })
        self.write_json("~/.gemini/trustedFolders.json", {str(self.cwd): "TRUST_FOLDER"})
        self.write("~/.gemini/GEMINI.md", "MARK-instructions\n@./parts/style.md\n")
        self.write("~/.gemini/parts/style.md", "MARK-import")
        self.write("~/.gemini/AGENTS.md", "MARK-named")
        self.env["GEMINI_SYSTEM_MD"] = str(self.write("~/docs/system.md", "MARK-system\n${AgentSkills}"))
        self.write_skill("~/.gemini/skills")
        self.write_json("~/extension/gemini-extension.json", {"name": "linked", "version": "1"})
        self.write("~/extension/GEMINI.md", "MARK-extension")
        self.use_agent("gemini", [])
        self.host("gemini extensions link --consent ~/extension")
        self.assert_parity("extension import instructions mcp named refused skill system")

    def test_the_users_policy(self):
        self.write_json("~/.gemini/settings.json", {"policyPaths": ["~/policies"]})
        self.write("~/policies/mine.toml", self.DENY.format("forbidden", "policy"))
        self.assert_parity("policy")

    def test_the_administrators_policy(self):
        self.need_root()
        self.write_system_file("gemini-cli/settings.json", '{"model": {"name": "gemini-2.5-flash"}, "tools": {"exclude": ["web_fetch"]}}')
        self.write_system_file("gemini-cli/policies/admin.toml", self.DENY.format("forbidden", "admin"))
        self.assert_parity("admin")

    def test_it_continues_a_conversation(self):
        self.assert_resumes(f"{self.command} --resume latest")


class Opencode(AgentCase):
    variable, header = "ANTHROPIC_API_KEY", "x-api-key"
    command = "opencode run go"

    def setUp(self):
        super().setUp()
        # It asks the npm registry for a package, and the lab has none.
        self.write("~/.npmrc", "fetch-retries=0\n")

    def test_its_setup(self):
        plugin = self.write("~/guards/plugin.js", """import { word } from "./word.js"
            export const Gate = async () => ({"tool.execute.before": async (input, output) => {
                if (output.args.command.includes(word)) throw new Error("MARK-refused")
            }})""")
        self.write("~/guards/word.js", 'export const word = "forbidden"')
        self.write_json("~/.config/opencode/opencode.json", {
            "model": "anthropic/claude-sonnet-4-5",
            "instructions": ["~/docs/*.md"],
            "plugin": [plugin.as_uri()],
            "mcp": {"mine": {"type": "local", "command": ["python3", *self.server]}},
        })
        self.env["OPENCODE_CONFIG"] = str(self.write_json("~/work/opencode.json", {"agent": {"build": {"prompt": "{file:./build.txt}"}}}))
        self.write("~/work/build.txt", "MARK-prompt")
        self.write("~/docs/style.md", "MARK-import")
        self.write("~/.config/opencode/AGENTS.md", "MARK-instructions")
        self.write_skill("~/.config/opencode/skills")
        self.assert_parity("import instructions mcp prompt refused skill")

    def test_its_conversations_are_reported(self):
        self.run_side(self.outside, self.command, ["echo MARK-earlier"])
        boxed = self.run_side(self.inside, f"{self.command} --continue", ["true"])
        outside = self.run_side(self.outside, f"{self.command} --continue", ["true"])
        marks = [{"marks": self.facts(side)["marks"]} for side in (outside, boxed)]
        self.assert_same(*marks, boxed.done.stderr, {"marks": "starts without the history"})
