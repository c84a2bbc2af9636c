# SPDX-License-Identifier: MIT
"""Each agent takes an image from a real X clipboard at Ctrl-V, and from a pasted path, and signs in."""

import base64
import shlex
import struct
import zlib
from urllib.parse import parse_qs, urlsplit

from lab import certificates, hosts, model, servers
from lab.tmux import InTmux


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(width):
    header = struct.pack(">IIBBBBB", width, 8, 8, 0, 0, 0, 0)
    pixels = zlib.compress(bytes(width + 1) * 8)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


class AgentCase(InTmux):
    seconds = 300
    variable = ""

    def setUp(self):
        super().setUp()
        self.env[self.variable] = "sk-MadeUpKeyThatIsLongEnough0123456789"
        names = "platform.claude.com", "chatgpt.com", "auth.openai.com"
        self.serve(hosts.SPARE, 443, model.Model, certificates.issue("sign-in", names))
        servers.zone |= dict.fromkeys(names, [hosts.SPARE])


class PastingCase(AgentCase):
    def assert_pastes(self, name, steps, attached):
        """`steps` lead to the prompt, and the agent shows `attached` for an image."""
        self.need_programs("tmux", "Xvfb", "xclip")
        self.use_agent(name, [])
        copied, dropped = self.write("~/copied.png"), self.write("~/Pictures/a shot.png")
        copied.write_bytes(png(9))
        dropped.write_bytes(png(12))
        self.spawn("Xvfb", ":7", "-nolisten", "tcp", "-noreset")
        self.env["DISPLAY"] = ":7"
        self.until(lambda: self.host(f"xclip -sel clip -t image/png {copied} &>/dev/null && echo set || :"), "Xvfb")
        self.tmux("new-session", "-d", "-x", "120", "-y", "60", shlex.join(map(str, self.argv("--", name))))
        self.addCleanup(self.tmux, "kill-server")
        last = None
        for step in steps:
            self.await_screen(step[0], last)
            self.tmux("send-keys", step[1])
            last = step
        self.until(lambda: attached in self.screen(), "the first image")
        self.tmux("set-buffer", f"'{dropped}' ", ";", "paste-buffer", "-p")
        self.until(lambda: self.screen().count(attached) >= 2, "the second")

    def assert_sends_both(self):
        self.tmux("send-keys", " look")
        self.await_screen("look", None)
        self.tmux("send-keys", "Enter")
        self.await_screen("MOCK-DONE", ("look", "Enter"))
        sent = b"".join(request.body for request in servers.seen.requests)
        for width in 9, 12:
            self.assertTrue(base64.b64encode(png(width)[:24]) in sent, f"no image of width {width}")


class Claude(PastingCase):
    variable = "ANTHROPIC_API_KEY"

    def test_both_ways(self):
        steps = [("Choose the text style", "Enter"), ("❯ No .recommended", "Up"), ("❯ Yes", "Enter")]
        steps += [("Security notes", "Enter"), ("❯ No, exit", "Down"), ("❯ Yes, I trust", "Enter")]
        self.assert_pastes("claude", [*steps, (r"^❯\s*(Try.*)?$", "C-v")], "[Image #")
        self.assert_sends_both()


class Codex(PastingCase):
    variable = "OPENAI_API_KEY"

    def test_both_ways(self):
        steps = [("3. Sign in another way", "3"), ("1. .*API key", "Enter"), ("OPENAI_API_KEY", "Enter")]
        self.assert_pastes("codex", [*steps, ("Trust and continue", "Enter"), ("Ask Codex[^`]*~/project", "C-v")], "[Image #")
        self.assert_sends_both()


class Gemini(PastingCase):
    variable = "GEMINI_API_KEY"

    def test_both_ways(self):
        """It attaches both. In a box or not, it then skips them as outside its workspace."""
        steps = [("1. Trust folder", "Enter"), ("How would you like", "Enter"), ("Enter Gemini API Key", "Enter")]
        self.assert_pastes("gemini", [*steps, ("Type your message", "C-v")], "[Image ")


class Opencode(PastingCase):
    variable = "ANTHROPIC_API_KEY"

    def test_both_ways(self):
        self.assert_pastes("opencode", [("Ask anything", "C-v")], "[Image ")
        self.assert_sends_both()


class SignIn(AgentCase):
    variable = "UNUSED"

    def assert_callback_arrives(self, *command):
        self.need_programs("tmux")
        self.use_agent(command[0], [])
        self.env["BROWSER"] = str(self.write_script("~/bin/browser", 'echo "$1" >~/opened.new; mv ~/opened.new ~/opened'))
        self.tmux("new-session", "-d", "-x", "80", "-y", "40", shlex.join(map(str, self.argv("--", *command))))
        self.addCleanup(self.tmux, "kill-server")
        self.until(lambda: self.tmux("display", "-p", "#{window_bell_flag}") == "1", "the bell")
        self.tmux("send-keys", "C-]")
        self.await_screen("publish and open", None)
        self.tmux("send-keys", "y")
        self.until(self.path("~/opened").exists, "the browser")
        (callback,) = parse_qs(urlsplit(self.read("~/opened")).query)["redirect_uri"]
        self.assertRegex(self.host(f"curl -si '{callback}?code=made-up&state=wrong'"), "^HTTP/1.1 400")

    def test_claude(self):
        self.assert_callback_arrives("claude", "auth", "login")

    def test_codex(self):
        self.assert_callback_arrives("codex", "login")
