# SPDX-License-Identifier: MIT
"""A day's work with each agent, in tmux at 80 columns, from no policy and with no restart."""

import json
import re
import shlex

from lab import certificates, hosts, model, servers
from lab.harness import CURL
from lab.tmux import InTmux
from test_presets import FILES, Registry, tarball

REGISTRY, SITE = "npm.example.com", "docs.example.com"
SIGN_IN_HOSTS = "platform.claude.com", "chatgpt.com", "auth.openai.com"
SERVE = "setsid -f python3 -m http.server -b 127.0.0.1 3000 >/dev/null 2>&1 </dev/null"


def results():
    """What the commands told the model. Codex also holds a side conversation, which has no shell."""
    told = [model.tool_results(model.parse_body(request)) for request in servers.seen.requests]
    return max((each for each in told if "exec_command is not a function" not in "".join(each)), key=len, default=[])


class DayCase(InTmux):
    seconds = 300
    variable = prompt = footer = ""

    def setUp(self):
        super().setUp()
        self.need_programs("tmux", "npm")
        self.env[self.variable] = "sk-MadeUpKeyThatIsLongEnough0123456789"
        names = [REGISTRY, SITE, *SIGN_IN_HOSTS]
        self.serve(hosts.SPARE, 443, Sites, certificates.issue("day", names))
        servers.zone |= dict.fromkeys(names, [hosts.SPARE])
        manifest = {"name": "greet", "version": "1.0.0"}
        version = manifest | {"dist": {"tarball": f"https://{REGISTRY}/greet/-/greet.tgz"}}
        FILES["/greet"] = json.dumps({"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}})
        FILES["/greet/-/greet.tgz"] = tarball({"package/package.json": json.dumps(manifest)})
        FILES["/guide"] = "How to greet\n"
        self.write("~/.npmrc", f"registry=https://{REGISTRY}/\n")
        self.write("package.json", '{"name": "app", "version": "1.0.0"}')

    def see(self, pattern):
        self.until(lambda: re.search(pattern, self.screen(), re.MULTILINE), repr(pattern))

    def begin(self, command, steps):
        words = shlex.split(command)
        self.use_agent(words[0], [])
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", shlex.join(map(str, self.argv("--", *words))) + "; echo status=$?; cat")
        self.addCleanup(self.tmux, "kill-server")
        self.tmux("pipe-pane", f"cat >>{self.write('~/output')}")
        last = None
        for step in steps:
            self.await_screen(step[0], last)
            self.tmux("send-keys", step[1])
            last = step
        self.await_screen(self.prompt, last)

    def ask(self, request, command):
        """Types a request, at which the model runs the command. Returns what the model was told."""
        model.script.commands.append(command)
        turn = len(model.script.commands)
        self.tmux("send-keys", "-l", request)
        self.await_screen(request, None)
        self.tmux("send-keys", "Enter")
        while len(results()) < turn:
            self.await_screen(self.footer, None)
        return results()[-1]

    def answer(self, notice, question, key):
        """At the notice, opens the panel, answers, and expects the agent's screen back."""
        self.until(lambda: f"agentjail: {notice}".encode() in self.path("~/output").read_bytes(), f"the notice {notice!r}")
        self.tmux("send-keys", "C-]")
        self.await_screen(r"\[n\] no", None)
        self.assertIn(question, self.screen())
        self.tmux("send-keys", key)
        self.see(self.footer)

    def second_shell(self):
        self.tmux("new-window", f"{self.binary} exec; echo left=$?; cat")
        self.see(r"\$$")
        self.tmux("send-keys", f"ls node_modules /run/agentjail; {CURL} localhost:3000/file; exit", "Enter")
        self.see("left=0")
        self.assertRegex(self.screen(), r"(?s)README.*greet\none\n")
        self.tmux("kill-window")

    def works(self, command, *steps):
        """`steps` lead through the agent's first questions: a pattern to wait for, and a key."""
        try:
            self.begin(command, steps)
            self.ask("install greet", "npm install greet")
            self.assertFalse(self.path("node_modules/greet").exists())
            self.answer(f"refused {REGISTRY}", "allow = @npm", "r")
            self.assertEqual(self.tmux("display", "-p", "#{window_bell_flag}"), "1")
            self.ask("install it now", "npm install greet")
            self.until(self.path("node_modules/greet/package.json").exists, "the package")

            self.assertNotIn("How to greet", self.ask("read the guide", f"{CURL} https://{SITE}/guide"))
            self.answer(f"refused {SITE}", f"allow = {SITE}", "r")
            self.assertIn("How to greet", self.ask("read it now", f"{CURL} https://{SITE}/guide"))

            self.ask("start the server", SERVE)
            self.second_shell()
            self.answer("the box listens on port 3000", "Publish it", "y")
            self.assertEqual(self.host(f"{CURL} http://localhost:3000/file"), "one")
            self.assertIn("greet", self.ask("show the manifest", "cat package.json"))
            self.assertEqual(len({event["run"] for event in self.events()}), 1)
        except AssertionError:
            print(self.screen(), results(), sep="\n")
            raise


class Sites(Registry, model.Model):
    """The registry, the site, and the hosts that an agent asks at its first start."""

    def answer(self, request):
        (model.Model if request.headers["host"] in SIGN_IN_HOSTS else Registry).answer(self, request)


class Claude(DayCase):
    variable, prompt, footer = "ANTHROPIC_API_KEY", r"^❯\s*(Try.*)?$", "accept edits on"

    def test_a_day(self):
        steps = [("Dark mode", "Enter"), ("❯ No .recommended", "Up"), ("❯ Yes", "Enter")]
        steps += [("Security notes", "Enter"), ("❯ No, exit", "Down"), ("❯ Yes, I trust", "Enter")]
        self.works("claude --permission-mode acceptEdits --allowedTools Bash", *steps)


class Codex(DayCase):
    variable, prompt, footer = "OPENAI_API_KEY", "Ask Codex[^`]*~/project", "Ask Codex"

    def test_a_day(self):
        steps = [("3. Sign in another way", "3"), ("1. .*API key", "Enter"), ("OPENAI_API_KEY", "Enter")]
        self.works("codex --dangerously-bypass-approvals-and-sandbox", *steps, ("Trust and continue", "Enter"))


class Gemini(DayCase):
    variable, prompt, footer = "GEMINI_API_KEY", "Type your message", "Type your message"

    def test_a_day(self):
        self.works("gemini --yolo --skip-trust", ("How would you like", "Enter"), ("Enter Gemini API Key", "Enter"))


class Opencode(DayCase):
    variable, prompt, footer = "ANTHROPIC_API_KEY", "Ask anything", "ctrl.p commands"

    def test_a_day(self):
        self.works("opencode")
