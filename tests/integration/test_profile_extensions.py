# SPDX-License-Identifier: MIT
"""The files in profiles/NAME.d/ add to a profile."""

import os
import shutil

from lab.harness import Case

FOLDER = "~/.config/agentjail/profiles"
CLAUDE = ("--profile", "claude")


class Extensions(Case):
    def test_they_add_to_their_own_profile_alone(self):
        self.write(f"{FOLDER}/claude.d/mine.conf", "allow = allowed.test\n")
        self.assert_reaches(["https://allowed.test"], ["https://other.test"], *CLAUDE)
        self.assert_reaches([], ["https://allowed.test"], "--profile", "codex")
        self.assertRegex(self.subcommand("explain", *CLAUDE).stdout, r"(?s)api\.anthropic\.com.*claude\.d/mine\.conf:1")

    def test_the_order_is_the_profile_the_machine_and_then_the_names(self):
        self.write(f"{FOLDER}/own.conf", "env = A=0\nenv = B=0\nenv = C=0\nenv = D=0\n")
        os.makedirs("/etc/agentjail/profiles/own.d")
        self.addCleanup(shutil.rmtree, "/etc/agentjail")
        self.write_system_file("agentjail/profiles/own.d/z.conf", "env = B=1\nenv = C=1\n")
        self.write(f"{FOLDER}/own.d/20.conf", "env = D=3\n")
        self.write(f"{FOLDER}/own.d/10.conf", "env = C=2\nenv = D=2\n")
        self.assertEqual(self.out("echo $A$B$C$D", "--profile", "own"), "0123")

    def test_a_folder_alone_is_a_profile(self):
        self.write(f"{FOLDER}/printenv.d/a.conf", "env = WHO=me\n")
        self.assertEqual(self.cli("printenv", "WHO").stdout, "me\n")

    def test_a_file_that_is_not_read_is_named_unless_it_is_a_backup(self):
        for name in "a.conf~", ".a.conf.swp", "a.conf.disabled", "a.conf.txt":
            self.write(f"{FOLDER}/claude.d/{name}", "env = WHO=me\n")
        done = self.jail("echo $WHO", *CLAUDE)
        self.assertEqual((done.stdout, done.stderr.count("is not read")), ("", 1))
        self.assertIn("a.conf.txt", done.stderr)

    def test_nothing_unreadable_is_skipped(self):
        folder = self.write(f"{FOLDER}/claude.d/a.conf", "\nalow = a.test\n").parent
        self.assert_stops(CLAUDE, "claude.d/a.conf:2")
        folder.chmod(0)
        self.addCleanup(folder.chmod, 0o755)
        self.assert_stops(CLAUDE, "claude.d", "Permission denied")

    def test_a_box_cannot_change_one_that_a_link_leads_to(self):
        self.write("agent.conf", "quiet\n")
        self.host(f"mkdir -p {FOLDER}/claude.d; ln -s $PWD/agent.conf {FOLDER}/claude.d/")
        self.assert_only(["touch file"], ["echo 'allow = *' >> agent.conf"], *CLAUDE)
