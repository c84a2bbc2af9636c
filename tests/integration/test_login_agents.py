"""The real agents use and refresh a brokered login, and nothing in their box has a real token."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

from lab import layout, oauth, servers
from lab.harness import CURL, Case, not_with

# The agent stays here, with all that it has learned, until the test has searched the box.
PAUSE = "touch .git/paused; while [ -e .git/paused ]; do sleep .1; done; echo done"
# The mock model cannot read zstd.
CODEX = "codex exec -c features.enable_request_compression=false --dangerously-bypass-approvals-and-sandbox go"
TOKEN = rb"REAL-(?:access|refresh|id)-\d|made-up-needle"
PAGE = os.sysconf("SC_PAGE_SIZE")


def processes_beside(pid):
    """Those in the same pid namespace."""
    namespace = os.readlink(f"/proc/{pid}/ns/pid")
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if os.readlink(folder / "ns/pid") == namespace:
                yield folder
        except OSError:
            continue


def search_memory(folder):
    """The tokens in the pages that a process has written. Its environment is among those."""
    found = set()
    with open(folder / "mem", "rb", 0) as memory:
        for start, end, written in re.findall(r"^(\w+)-(\w+) r.*?^Anonymous: +(\d+)", (folder / "smaps").read_text(), re.M | re.S):
            if int(written):
                with open(folder / "pagemap", "rb") as pagemap:
                    pagemap.seek(int(start, 16) // PAGE * 8)
                    present = pagemap.read((int(end, 16) - int(start, 16)) // PAGE * 8)[7::8]
                for run in re.finditer(rb"[\x40-\xff]+", present):
                    memory.seek(int(start, 16) + run.start() * PAGE)
                    found.update(re.findall(TOKEN, memory.read(len(run[0]) * PAGE)))
    return found


class Agents(Case):
    seconds = 200

    def refreshes(self, command, path, login, calls):
        """The agent starts with an expired token, and does its work with the next one."""
        self.write(path, json.dumps(login), 0o600)
        self.use_agent(command.split()[0], [PAUSE])
        process = self.spawn(*self.argv("--env", "NEEDLE=made-up-needle", "--", *command.split()), stdin=subprocess.DEVNULL)
        while not self.path(".git/paused").exists():
            self.assertIsNone(process.poll(), process.poll() is not None and process.communicate())
            time.sleep(0.05)
        if not layout.runs_with("--tier gvisor"):  # its processes are not the host's
            self.search_box()
        self.path(".git/paused").unlink()
        out, err = process.communicate()
        self.assertIn("MOCK-DONE", out, err)
        self.assertNotRegex(err, "agentjail: ")
        self.assertEqual((set(oauth.bearers(calls)), len(self.provider.grants)), ({"REAL-access-2"}, 1))
        self.assertEqual(self.host("grep -rl REAL- ~/.local/state || true"), "")
        return json.loads(self.read(path))

    def search_box(self):
        shell = self.host("pgrep -nf '[.]git/paused'")
        root = f"/proc/{shell}/root"
        files = subprocess.run(["grep", "-rlsD", "skip", "REAL-", f"{root}/home/", f"{root}/tmp/", f"{root}/run/"], capture_output=True)
        self.assertEqual(files.stdout, b"")
        found = set()
        for folder in processes_beside(shell):
            try:
                found |= search_memory(folder)
            except (FileNotFoundError, ProcessLookupError):
                continue
        self.assertEqual(found, {b"made-up-needle"})

    def setUp(self):
        super().setUp()
        self.provider = oauth.serve(self)

    def test_claude(self):
        entry = {"accessToken": "REAL-access-1", "refreshToken": "REAL-refresh-1", "expiresAt": 1000, "scopes": oauth.SCOPE.split(),
                 "subscriptionType": "max"}
        saved = self.refreshes("claude -p go --dangerously-skip-permissions", "~/.claude/.credentials.json", {"claudeAiOauth": entry}, "/messages")
        expiry = saved["claudeAiOauth"]["expiresAt"]
        self.assertAlmostEqual(expiry / 1000, time.time() + 7200, delta=1000)
        self.assertEqual(saved["claudeAiOauth"], entry | {"accessToken": "REAL-access-2", "refreshToken": "REAL-refresh-2", "expiresAt": expiry})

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
