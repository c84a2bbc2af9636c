# SPDX-License-Identifier: MIT
"""The API key in Gemini CLI's encrypted file. parity/test_agent_logins.py has the real agent."""

import json
import shlex

from lab import servers
from lab.harness import CURL, Case

GEMINI = ("--profile", "gemini")
FILE = "~/.gemini/gemini-credentials.json"
HOST = "generativelanguage.googleapis.com"
# `keychain TEXT [USER]` encrypts, and `keychain` decrypts its input.
PROGRAM = """
const crypto = require('crypto'), os = require('os'), [text, user] = process.argv.slice(1);
const key = crypto.scryptSync('gemini-cli-oauth', [os.hostname(), user || os.userInfo().username, 'gemini-cli'].join('-'), 32);
if (text) {
  const iv = crypto.randomBytes(12), cipher = crypto.createCipheriv('aes-256-gcm', key, iv);
  const sealed = Buffer.concat([cipher.update(text), cipher.final()]);
  process.stdout.write([iv, cipher.getAuthTag(), sealed].map(part => part.toString('hex')).join(':'));
} else {
  const [iv, tag, sealed] = require('fs').readFileSync(0, 'utf8').split(':').map(part => Buffer.from(part, 'hex'));
  const cipher = crypto.createDecipheriv('aes-256-gcm', key, iv).setAuthTag(tag);
  console.log(Buffer.concat([cipher.update(sealed), cipher.final()]).toString());
}
"""
KEYCHAIN = f"node -e {shlex.quote(PROGRAM)}"


def save(key="REAL-key", user="", **more):
    """A command that saves a key as the agent does."""
    entry = {"serverName": "default-api-key", "token": {"accessToken": key, "tokenType": "ApiKey"}}
    services = {"gemini-cli-api-key": {"default-api-key": json.dumps(entry)}} | more
    return f"mkdir -p ~/.gemini; {KEYCHAIN} {shlex.quote(json.dumps(services))} {user} >{FILE}"


def send(key, host=HOST):
    return f'{CURL} -H "x-goog-api-key: {key}" https://{host}/echo'


class Keychain(Case):
    def sent(self):
        return [request.headers.get("x-goog-api-key") for request in servers.seen.requests]

    def placeholder(self, done):
        entry = json.loads(done.stdout)["gemini-cli-api-key"]["default-api-key"]
        return json.loads(entry)["token"]["accessToken"]

    def test_the_key_works_at_its_host_alone_and_the_rest_is_left_out(self):
        self.host(save(**{"gemini-cli-oauth": {"tracker": '{"token":{"accessToken":"REAL-mcp"}}'}}))
        before = self.read(FILE)
        done = self.jail(f"{KEYCHAIN} <{FILE}", *GEMINI)
        self.assertNotIn("REAL-", done.stdout + done.stderr)
        self.assertIn("gemini-cli-oauth/tracker", done.stderr)
        key = self.placeholder(done)
        done = self.jail(f"{send(key)}; {send(key, 'allowed.test')}; {send('stranger')}; {save('other')}", *GEMINI, "--allow", "allowed.test")
        self.assertEqual(self.sent(), ["REAL-key", key])
        self.assertIn("are not kept", done.stderr)
        self.assertEqual(self.read(FILE), before)
        self.path(FILE).unlink()
        self.assert_fails(self.jail(f"cat {FILE}", *GEMINI), "No such file")

    def test_only_the_users_own_base_url_gets_the_key(self):
        self.host(save())
        key = self.placeholder(self.jail(f"{KEYCHAIN} <{FILE}", *GEMINI))
        self.write(".gemini/.env", "GOOGLE_GEMINI_BASE_URL=https://allowed.test\n")
        self.jail(send(key, "allowed.test"), *GEMINI, "--allow", "allowed.test")
        self.env["GOOGLE_GEMINI_BASE_URL"] = "https://allowed.test"
        self.jail(send(key, "allowed.test"), *GEMINI, "--allow", "allowed.test")
        self.assertEqual(self.sent(), [key, "REAL-key"])

    def test_a_file_that_cannot_be_opened_does_not_enter(self):
        for command in save(user="stranger"), f"echo REAL-text >{FILE}":
            self.host(command)
            done = self.jail(f"cat {FILE}", *GEMINI)
            self.assertEqual(done.stdout, "")
            self.assertIn("another host name", done.stderr)

    def test_earlier_copies_are_removed_and_never_go_back(self):
        self.host(save())
        sealed = self.read(FILE)
        profile = self.write("~/.config/agentjail/profiles/gemini.conf", f"home = keep\nmixed = {FILE}\n")
        for workspace in "~/second", "~/project":
            self.cwd = self.write(f"{workspace}/file").parent
            self.assertEqual(self.out(f"cat {FILE}", *GEMINI), sealed)
        profile.unlink()
        self.path(FILE).unlink()
        self.assert_fails(self.jail(f"cat {FILE}", *GEMINI), "No such file")
        self.assertEqual(self.host(f"grep -rlF {sealed} ~/.local/state || true"), "")
        self.assertFalse(self.path(FILE).exists())

    def test_without_a_real_file_a_typed_key_stays_in_its_box(self):
        self.assertEqual(self.jail(save("typed"), *GEMINI).stderr, "")
        self.assertIn("typed", self.out(f"{KEYCHAIN} <{FILE}; {send('typed')}", *GEMINI))
        self.assertEqual(self.sent(), ["typed"])
        self.assertFalse(self.path(FILE).exists())
