# SPDX-License-Identifier: MIT
"""What a command's output may do to the terminal."""

from lab.terminal import PROMPT, OnPty

ASK = r"printf '\033[31mred\033]52;c;?\007\033]52;c;aGk=\007end'"


class Filter(OnPty):
    def shown(self, command):
        self.type(f"{self.binary} {command}\n")
        return self.expect(PROMPT)

    def test_the_clipboard_can_be_set_and_not_read(self):
        shown = self.shown(f"-- {ASK}")
        self.assertIn("\x1b[31mred\x1b]52;c;aGk=\aend", shown)
        self.assertRegex(shown, r"(?s)dropped output that reads the clipboard: ESC \]52;c;\?.*--terminal raw")

    def test_raw_passes_everything(self):
        shown = self.shown(f"--terminal raw -- {ASK}")
        self.assertIn("red\x1b]52;c;?\a", shown)
        self.assertNotIn("dropped", shown)

    def test_exec_follows_the_box(self):
        for mode in "filter", "raw":
            box = self.shell("--terminal", mode)
            box.ask("echo up")
            self.assertEqual("red\x1b]52;c;?\a" in self.shown(f"exec -- {ASK}"), mode == "raw")
            box.finish()

    def test_everyday_programs_lose_nothing(self):
        self.need_programs("vim", "less", "tmux")
        script = "vim -u DEFAULTS -c redraw -c q; less -F file; tmux new true; tput reset; clear; echo done-$?"
        shown = self.shown(f"--env TERM=xterm-256color -- sh -c '{script}'")
        self.assertIn("done-0", shown)
        self.assertNotIn("dropped", shown)

    def test_a_large_image_arrives_whole(self):
        self.write("image", "\x1b]1337;File=inline=1:" + "A" * (9 << 20) + "\a")
        self.assertEqual(self.shown("-- cat image").partition("inline=1:")[2].find("\a"), 9 << 20)
