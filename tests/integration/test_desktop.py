# SPDX-License-Identifier: MIT
"""Pasted images and xdg-open, with stand-ins for the host's clipboard tool and browser."""

import socket

from lab.harness import CURL
from lab.terminal import PROMPT, OnPty

PNG = b"\x89PNG\r\n\x1a\nmade-up-pixels"
PANEL_KEY, CTRL_V = "\x1d", "\x16"
TAKE = "xclip -selection clipboard -t image/png -o"
# Runs the file "do" for each line that is typed, as a full-screen program would read it.
LOOP = """stty -icanon -iexten -echo; echo ready
while IFS= read -r line; do text=${line#*200~}; text=${text%?\\[201~}; . ./do 2>&1; echo "<$?>"; done"""


class Desktop(OnPty):
    def setUp(self):
        super().setUp()
        self.write_script("~/bin/xclip", f"echo >>{self.path('~/reads')}; cat {self.path('~/clipboard')}")
        self.write_script("~/bin/xdg-open", f"echo \"$*\" >>{self.path('~/opened')}")
        self.image("~/clipboard")

    def image(self, name):
        path = self.write(name)
        path.write_bytes(PNG)
        return path

    def open(self, options=""):
        self.begin(LOOP, f"PATH=~/bin:$PATH $AJ --log {self.log} {options} -- bash s.sh")
        self.expect("ready")

    def result(self):
        return self.expect("<"), int(self.expect(">"))

    def after(self, keys, script):
        self.write("do", script)
        self.type(keys + "\n")
        return self.result()


class Clipboard(Desktop):
    def test_each_ctrl_v_permits_one_read(self):
        self.open()
        self.assertIn("Ctrl-V", self.after("", TAKE)[0])
        self.assertFalse(self.path("~/reads").exists())
        for key in CTRL_V, "\x1b[118;5u", "\x1b[27;5;118~":
            shown, status = self.after(key, f"wl-paste -l; {TAKE}; {TAKE}")
            self.assertRegex(shown, "(?s)image/png.*made-up-pixels.*only once")
            self.assertEqual((shown.count("made-up-pixels"), status), (1, 1))
        self.assertEqual(self.read("~/reads"), "\n" * 3)
        self.until(lambda: len(self.events(event="desktop", action="paste")) == 3, "three lines in the log")

    def test_a_pasted_ctrl_v_permits_nothing_and_text_stays_out(self):
        self.open()
        self.assertIn("Ctrl-V", self.after(f"\x1b[200~{CTRL_V}\x1b[201~", TAKE)[0])
        self.write("~/clipboard", "password")
        shown = self.after(CTRL_V, f"xclip -o; wl-paste -n; {TAKE}")[0]
        self.assertIn("no PNG image", shown)
        self.assertNotIn("password", shown)

    def test_copying_goes_through_the_terminal(self):
        self.open()
        self.assertIn("\x1b]52;c;aGk=\a", self.after("", "printf hi | xclip -sel clip")[0])

    def test_ctrl_v_can_become_a_path(self):
        self.open("--paste-image path")
        self.assertIn("made-up-pixels", self.after(CTRL_V, 'cat "$text"')[0])
        self.write("~/clipboard", "password")
        self.assertIn("16", self.after(CTRL_V, 'printf %s "$line" | od -An -tx1')[0])


class Paths(Desktop):
    def paste(self, text, script='eval "cat $text"'):
        return self.after(f"\x1b[200~{text}\x1b[201~", script)

    def test_that_one_file_becomes_readable(self):
        first, second, other = (self.image(f"~/Pictures/{name}.png") for name in ("a b", "c", "d"))
        self.open()
        self.assertEqual(self.paste(f"'{first}' {second} ")[0].count("made-up-pixels"), 2)
        self.assertIn("Read-only", self.paste(second, 'eval "echo >>$text"')[0])
        self.assertIn("No such file", self.after("", f"cat {other}")[0])
        self.assertIn("made-up-pixels", self.after(str(other), 'cat "$text"')[0])

    def test_other_text_shares_nothing(self):
        image, hidden = self.image("~/a.png"), self.image("~/b.png")
        notes = self.write("~/notes.png", "text")
        self.path("link.png").symlink_to(image)
        self.open(f"--hide {hidden}")
        self.paste(f"error in {image}", ":")
        self.after(f"\x1b]21;{image}\x1b\\", ":")
        for path in notes, hidden, self.path("link.png"):
            self.assertEqual(self.paste(path)[1], 1)
        self.assertIn("No such file", self.after("", f"cat {image}")[0])
        self.assertEqual(self.paste(image)[1], 0)


class Browser(Desktop):
    def ask(self, script):
        self.write("do", script)
        self.type("\n")
        self.expect("in your browser; press Ctrl-]")
        self.type(PANEL_KEY)
        return self.expect("[n] no")

    def test_the_user_decides(self):
        self.open()
        self.assertIn("https://a.test/x?y=%C3%A9", self.ask("xdg-open 'https://a.test/x?y=é'"))
        self.type("n")
        self.assertEqual(self.result()[1], 4)
        self.assertFalse(self.path("~/opened").exists())
        self.ask("$BROWSER https://b.test/")
        self.type("y")
        self.assertEqual(self.result()[1], 0)
        self.until(lambda: self.path("~/opened").exists() and self.read("~/opened") == "https://b.test/\n", "the browser")

    def test_what_is_never_asked(self):
        self.open("--deny denied.test")
        for url, cause in (
            ("file:///etc/passwd", "one http or https address"),
            ("https://a.test@b.test/", "no user name"),
            ("https://denied.test/", "denied"),
        ):
            self.assertIn(cause, self.after("", f"xdg-open {url}")[0])
        self.type("\x03")
        self.expect(PROMPT)
        self.type("$AJ --panel-key none -- xdg-open https://a.test/\n")
        self.expect("cannot be asked")

    def test_a_callback_reaches_the_box(self):
        self.open()
        url = "https://a.test/?redirect_uri=http%3A%2F%2Flocalhost%3A4567%2Fdone"
        self.assertIn("port 4567", self.ask(f"python3 -m http.server -b 127.0.0.1 4567 &>/dev/null & xdg-open '{url}'"))
        with socket.create_server(("127.0.0.1", 4567)):
            self.type("y")
            self.expect("cannot take port 4567")
            self.expect("[n] no")
        self.assertFalse(self.path("~/opened").exists())
        self.type("y")
        self.assertEqual(self.result()[1], 0)
        self.until(lambda: self.host(f"{CURL} http://127.0.0.1:4567/file || :") == self.read("file").strip(), "the callback")
