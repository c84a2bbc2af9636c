# SPDX-License-Identifier: MIT
"""The table of subcommands drives parsing, help and completion, and the man page agrees with it."""

import json
import re
from pathlib import Path

from lab import layout
from lab.harness import Case


class Table(Case):
    def usages(self):
        """Each subcommand's usage line, without "agentjail NAME"."""
        names = re.findall(r"^  ([a-z][a-z-]*) ", self.subcommand("--help").stdout.partition("Subcommands")[2], re.MULTILINE)
        self.assertIn("attest", names)
        return {name: self.subcommand(name, "--help").stdout.splitlines()[0].partition(f"agentjail {name}")[2] for name in names}

    def offered(self, *words):
        kind, *candidates = self.subcommand("--complete", *words).stdout.splitlines()
        return kind, [candidate.partition("\t")[0] for candidate in candidates]

    def test_the_man_page_has_the_same_flags_and_operands(self):
        page = (layout.SOURCE / "man/agentjail.1").read_text().partition(".Sh SUBCOMMANDS")[2].partition("\n.Sh ")[0]
        entries = re.findall(r"^\.It Cm ([a-z-]+)(.*)", page, re.MULTILINE)
        usages = self.usages()
        self.assertEqual({name for name, _ in entries}, set(usages))
        for name, usage in usages.items():
            with self.subTest(name):
                documented = " ".join(rest for entry, rest in entries if entry == name)
                self.assertEqual(set(re.findall(r"Fl -([a-z-]+)", documented)), set(re.findall(r"--([a-z-]+)", usage)))
                self.assertEqual(set(re.findall(r"Ar ([a-z-]+)", documented)), set(map(str.lower, re.findall("[A-Z]+", usage))))

    def test_each_flag_has_help_and_completes(self):
        for name, usage in self.usages().items():
            with self.subTest(name):
                shown = self.subcommand(name, "-h").stdout
                self.assertLessEqual(max(map(len, shown.splitlines())), 80)
                for flag in re.findall(r"--[a-z-]+", usage):
                    self.assertRegex(shown, rf"\n  (-\w, )?{flag}\b.* +\w")
                    self.assertIn(flag, self.offered(name, flag[:-1])[1])

    def test_a_value_completes_by_its_kind(self):
        for words, kind in (
            (["attest", "--key", ""], "files"),
            (["attest", "--key=a"], "files"),
            (["attest", "--key", "a", ""], "words"),
            (["reset", "--workspace", ""], "folders"),
            (["explain", "--json", "--policy", ""], "files"),
        ):
            self.assertEqual(self.offered(*words)[0], kind, words)
        self.assertIn("@npm", self.offered("allow", "--private", "@")[1])
        self.assertEqual(self.offered("allow", "a.test", "@")[1], [])

    def test_a_mistake_is_named_with_the_usage(self):
        for words, cause in (
            (["log", "--folow"], 'log does not take "--folow"'),
            (["log", "--json=yes"], 'log does not take "--json=yes"'),
            (["stop", "a", "b"], 'stop does not take "b"'),
            (["deny", "--private", "a.test"], 'deny does not take "--private"'),
            (["deny", ""], "deny needs a rule"),
            (["reset", "--workspace"], "--workspace needs a folder"),
            (["trust", "--workspace="], "--workspace needs a folder"),
            (["attest", "--key", "--log", "a"], "--key needs a file"),
        ):
            done = self.subcommand(*words)
            self.assertEqual((done.returncode, done.stdout), (125, ""))
            self.assertIn(f"{cause}\n  fix: agentjail {words[0]} ", done.stderr)

    def test_every_spelling_of_a_flag(self):
        self.jail("true")
        log = str(self.log)
        for spellings in (
            (["attest", "--log", log], ["attest", "--json", f"--log={log}"]),
            (["reset", "--workspace", "."], ["reset", "--workspace=.", "--"]),
            (["explain", "--json", "--offline", "ls"], ["explain", "--offline", "ls", "--json"]),
        ):
            first, second = (self.subcommand(*words) for words in spellings)
            self.assertEqual((first.returncode, second.returncode), (0, 0), first.stderr + second.stderr)
            self.assertEqual(first.stdout, second.stdout)
        self.assertIn('"exit"', self.subcommand("log", "--json", "--", log).stdout)
        self.assertIn("unknown run", self.subcommand("log", "-f", "nope").stderr)
        self.assertEqual(json.loads(self.subcommand("explain", "--json", "--", "ls", "--json").stdout)["command"], ["ls", "--json"])

    def test_a_key_may_come_from_a_descriptor(self):
        self.need_programs("ssh-keygen")
        self.jail("true")
        self.host(f"ssh-keygen -qt ed25519 -N '' -f key; {self.binary} attest --log {self.log} --key key >run.json")
        verify = f"{self.binary} attest --verify run.json --log {self.log}"
        self.assertIn("Good signature", self.host(f"{verify} --key /dev/fd/7 7<key.pub"))


class Tools(Case):
    def test_the_subcommands_program_is_not_run_by_hand(self):
        tools = Path(self.binary).parents[1] / "libexec/agentjail/agentjail-tools"
        self.assertIn("is not run by hand", self.host(f"{tools} ps 2>&1 || test $? = 125"))
        self.assertIn("WORKSPACE", self.subcommand("ps").stdout)
