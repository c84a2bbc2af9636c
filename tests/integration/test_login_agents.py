# SPDX-License-Identifier: MIT
"""A real agent uses and refreshes a brokered login, and nothing in its box has a real token.

parity/test_agent_logins.py has the other agents.
"""

import json
import os
import re
import subprocess
import time
from pathlib import Path

from lab import layout, oauth
from lab.harness import Case, not_with

# The agent stays here, with all that it has learned, until the test has searched the box.
PAUSE = "touch .git/paused; while [ -e .git/paused ]; do sleep .1; done; echo done"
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


class RefreshCase(Case):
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


@not_with("sanitizers")  # their shadow of init's memory is too large to search
class Claude(RefreshCase):
    def test_claude(self):
        entry = {"accessToken": "REAL-access-1", "refreshToken": "REAL-refresh-1", "expiresAt": 1000, "scopes": oauth.SCOPE.split(),
                 "subscriptionType": "max"}
        saved = self.refreshes("claude -p go --dangerously-skip-permissions", "~/.claude/.credentials.json", {"claudeAiOauth": entry}, "/messages")
        expiry = saved["claudeAiOauth"]["expiresAt"]
        self.assertAlmostEqual(expiry / 1000, time.time() + 7200, delta=1000)
        self.assertEqual(saved["claudeAiOauth"], entry | {"accessToken": "REAL-access-2", "refreshToken": "REAL-refresh-2", "expiresAt": expiry})
