# SPDX-License-Identifier: MIT
"""The tutorial's commands do what it says."""

import re

from lab import layout
from lab.harness import Case


class Tutorial(Case):
    def test_every_command(self):
        page = (layout.SOURCE / "docs/tutorial.md").read_text().replace("example.com", "allowed.test")
        script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
        self.env["PATH"] = f"{self.binary.rpartition('/')[0]}:{self.env['PATH']}"
        said = self.host(f"cd ~; exec 2>&1; set -e\n{script}")
        self.assertIn("A box can start.", said)
        self.assertIn("--allow allowed.test", said)
        self.assertEqual(said.count("hello from allowed.test"), 2)
        self.assertNotIn("made-up-token-1234", said)
        self.assertRegex(said, r"(?s)\nhello\n.*\n\+changed\n.*\nchanged$")
