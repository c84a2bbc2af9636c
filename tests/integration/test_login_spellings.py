# SPDX-License-Identifier: MIT
"""However a box spells a sign-in, the real tokens stay outside."""

from test_logins import CLAUDE, ENDPOINT, POST, LoginCase


class Spellings(LoginCase):
    def exchange(self, url=ENDPOINT, fields='"grant_type":"authorization_code","code":"1"'):
        return f"{POST} --path-as-is -d '{{{fields}}}' '{url}'"

    def test_the_endpoint(self):
        site = "https://platform.claude.com"
        urls = [f"{site}/v1//oauth/token", f"{site}/V1/oauth/token", f"{ENDPOINT}/", f"{ENDPOINT}?grant_type=authorization_code"]
        for done in self.attempts([f"{self.exchange(url)} >&2" for url in urls], *CLAUDE, "--allow", "platform.claude.com"):
            self.assertIn("a server could read another", done.stderr)
        self.assertEqual(self.provider.grants, [])
        self.assertIn("access_token", self.out(self.exchange(), *CLAUDE))

    def test_the_grant(self):
        self.provider.reply = 200, b'{"access_token":"REAL-access-1","refresh_token":"REAL-refresh-1"}'
        for fields in '"grantType":"authorization_code","Code":"1"', '"grant_type":"refresh_token","code":"1"':
            reply = self.out(self.exchange(fields=fields), *CLAUDE)
            self.assertIn("access_token", reply)
            self.assertNotIn("REAL", reply)
        self.assertIn("REAL", self.out(self.exchange(fields='"grant_type":"refresh_token","refresh_token":"own"'), *CLAUDE))
