# SPDX-License-Identifier: MIT
"""The workspace's own policy, and `agentjail trust`."""

import os

from lab.harness import CURL, Case

POLICY = "allow = allowed.test\nhide = file\n"


class Trust(Case):
    def applies(self):
        done = self.jail(f"cat file; {CURL} https://allowed.test/")
        self.assertNotIn("one", done.stdout)
        self.assertEqual("agentjail trust" in done.stderr, done.stdout == "")
        return done.stdout == "hello from allowed.test"

    def test_exactly_the_approved_bytes_apply(self):
        self.write(".agentjail.conf", POLICY)
        self.assertFalse(self.applies())
        self.assertIn("1  allow = allowed.test", self.host(f"{self.binary} trust"))
        self.assertTrue(self.applies())
        self.write(".agentjail.conf", POLICY + "allow = other.test\n")
        self.assertFalse(self.applies())
        self.assertRegex(self.host(f"{self.binary} trust"), r"\n +2  hide = file\n\+ +3  allow = other.test")
        self.assertTrue(self.applies())
        self.host(f"{self.binary} trust --revoke; {self.binary} trust --revoke")
        self.assertFalse(self.applies())

    def test_a_workspace_inside_a_work_tree(self):
        self.cwd = self.write("part/.agentjail.conf", "env = WHO=part\n").parent
        self.assertIn("`agentjail trust --workspace DIR`", self.jail("true", "--workspace", ".").stderr)
        for words, who in ((["--workspace", "."], "part"), (["--revoke", "--workspace=."], "")):
            self.assertEqual(self.subcommand("trust", *words).returncode, 0)
            self.assertEqual(self.out("echo $WHO", "--workspace", "."), who)

    def test_a_dangling_link_is_an_error(self):
        self.host("ln -s rules.conf .agentjail.conf")
        self.assert_stops([], ".agentjail.conf is a link to a file that does not exist")
        self.write("rules.conf", POLICY)
        self.subcommand("trust")
        self.assertTrue(self.applies())

    def test_a_box_cannot_approve(self):
        self.write(".agentjail.conf", POLICY)
        self.jail(f"{self.binary} trust", "--ro", os.path.dirname(os.path.dirname(self.binary)))
        self.assertFalse(self.applies())

    def test_no_line_can_hide_from_the_reader(self):
        self.write(".agentjail.conf", "allow = allowed.test # \x1b[2K\u202e\n" + "\n" * 500 + "hide = file\r\n")
        shown = self.subcommand("trust").stdout
        self.assertIn(r"\x1b[2K", shown)
        self.assertNotRegex(shown, "[\x1b\u202e]")
        self.assertLess(shown.count("\n"), 6)

    def test_the_lines_shown_are_those_that_apply(self):
        for encoding in ("utf-8", "utf-16"):
            self.write(".agentjail.conf", "# Only a comment\rallow = allowed.test\r\r\nhide = file".encode(encoding))
            self.assertRegex(self.subcommand("trust").stdout, r" 1  # Only a comment\n +2  allow = allowed.test\n +3  hide = file\n")
            self.assertTrue(self.applies())

    def test_a_terminal_is_asked(self):
        self.write(".agentjail.conf", POLICY)
        for answer, status in ((b"\n", 1), (b"y\n", 0)):
            master, slave = os.openpty()
            self.addCleanup(os.close, master)
            self.addCleanup(os.close, slave)
            os.write(master, answer)
            self.assertEqual(self.subcommand("trust", stdin=slave, stdout=slave).returncode, status)
            self.assertEqual(self.applies(), status == 0)

    def test_a_missing_or_faulty_file_is_not_approved(self):
        for text, cause in ((None, "there is no .agentjail.conf"), ("\nallow = a..b", ":2:"), ("policy = x", '"policy"')):
            if text:
                self.write(".agentjail.conf", text)
            done = self.subcommand("trust")
            self.assertEqual(done.returncode, 125)
            self.assertIn(cause, done.stderr)
        self.assertEqual(list(self.path("~").rglob("trusted.conf")), [])
