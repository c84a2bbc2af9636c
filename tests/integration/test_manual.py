# SPDX-License-Identifier: MIT
"""The manual keeps up with the product, and its examples work."""

import re
import textwrap

from lab import layout
from lab.harness import CURL, Case


def source(name):
    return (layout.SOURCE / name).read_text()


class Manual(Case):
    def test_every_option_key_and_subcommand_has_an_entry(self):
        entries = lambda page: " ".join(re.findall(r"^\.It .*", source(f"man/{page}"), re.MULTILINE)) + " "
        shown = self.subcommand("--help").stdout
        options = re.findall(r"^  --([a-z-]+)", shown, re.MULTILINE)
        keys = set(re.findall(r'^    \{"([a-z-]+)",', source("launcher/policy/options.c"), re.MULTILINE))
        subcommands = re.findall(r"^  ([a-z]+) ", shown.partition("Subcommands")[2], re.MULTILINE)
        self.assertLess(set(options), keys)
        self.assertIn("doctor", subcommands)
        for page, macro, names in (
            ("agentjail.1", "Fl -", options),
            ("agentjail.1", "Cm ", subcommands),
            ("agentjail.conf.5", "Cm ", keys - set(options)),
        ):
            self.assertEqual([name for name in names if f"{macro}{name} " not in entries(page)], [])

    def test_each_promise_names_a_test_that_exists(self):
        promises = source("man/agentjail-security.7").partition(".Sh PREVENTED")[2].partition(".Sh OUT OF SCOPE")[0]
        for promise in promises.split("\n.It\n")[1:]:
            tests = re.findall(r"(\w+)\.(test_\w+)", promise)
            self.assertTrue(tests, promise)
            for file, name in tests:
                self.assertIn(f"def {name}(", source(f"tests/integration/test_{file}.py"), name)

    def test_the_example_commands(self):
        """The programs that they name are stand-ins here; other tests drive the real ones."""
        self.need_programs("ssh-keygen")
        examples = source("man/agentjail.1").partition(".Sh EXAMPLES")[2].replace("\\e\n", "")
        commands = re.findall(r"\$ (agentjail .*)", examples)
        for name in ("claude", "codex", "gemini", "npm"):
            self.write_script(f"~/bin/{name}", f"echo ${{GH_TOKEN:+token}} >{name}.txt")
        self.write_script("~/bin/make", f"{CURL} https://allowed.test >>make.txt")
        self.write_script("~/bin/gh", "echo made-up-token")
        self.write("~/.npmrc", "registry=https://other.test\n")
        self.env["PATH"] = f"{self.path('~/bin')}:{self.binary.rpartition('/')[0]}:{self.env['PATH']}"
        self.host("mkdir ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519")
        self.assertIn("Good signature", self.host("\n".join(commands)))
        self.assertEqual(self.host("ls *.txt | xargs; cat codex.txt"), "claude.txt codex.txt gemini.txt make.txt npm.txt\ntoken")
        self.assertEqual(self.read("make.txt"), "hello from allowed.test\n" * 2)

    def test_the_example_files(self):
        self.write("~/datasets/a")
        self.write("~/.npmrc", "registry=https://other.test\n")
        examples = re.findall(r"\.Bd -literal.*\n((?:.*\n)+?)\.Ed", source("man/agentjail.conf.5"))
        self.assertGreaterEqual(len(examples), 3)
        for example in examples:
            self.assertEqual(self.out("echo ran", "--policy", self.write("~/example.conf", textwrap.dedent(example))), "ran")
