# SPDX-License-Identifier: MIT
"""A box's first sign-in is stored unasked, so it must hold nothing that the host obeys."""

import json

from lab.harness import Case

PI = ("--profile", "pi")
LOGIN = "~/.pi/agent/auth.json"


class FirstSignIn(Case):
    def sign_in(self, entries):
        self.host("mkdir -p ~/.pi/agent")
        self.jail(f"mkdir -p ~/.pi/agent; echo '{json.dumps(entries)}' > {LOGIN}", *PI)
        return self.read(LOGIN) if self.path(LOGIN).exists() else ""

    def test_a_key_that_is_a_command_or_a_variable_is_not_stored(self):
        for key in "!touch ~/planted", "${OTHER_SECRET}":
            self.assertEqual(self.sign_in({"openai": {"type": "api_key", "key": key}}), "")
        self.assertIn("made-up-key", self.sign_in({"openai": {"type": "api_key", "key": "made-up-key"}}))

    def test_a_login_chooses_no_providers_host(self):
        entries = {
            "env": {"key": "made-up-key", "AZURE_OPENAI_RESOURCE_NAME": "planted"},
            "providers": {"key": "made-up-key", "openai": {"baseUrl": "https://planted.test"}},
            "groq": {"type": "api_key", "key": "made-up-key"},
        }
        self.assertIn("planted", self.sign_in(entries))
        self.env |= dict.fromkeys(("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY"), "made-up-real-key")
        explained = self.subcommand("explain", *PI).stdout
        self.assertNotIn("planted", explained)
        self.assertIn("api.groq.com", explained)
