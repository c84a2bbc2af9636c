# SPDX-License-Identifier: MIT
"""A test that is the terminal."""

import fcntl
import os
import select
import struct
import termios
from typing import Any

from .harness import Case

PROMPT = "outside> "


class OnPty(Case):
    """The test is the terminal emulator, and an interactive bash runs on it."""

    def setUp(self) -> None:
        super().setUp()
        self.master, self.slave = os.openpty()
        self.addCleanup(os.close, self.slave)
        self.line = open(self.master, "rb")
        self.addCleanup(self.line.close)
        os.set_blocking(self.master, False)
        self.resize(24, 80)
        self.first_modes = self.modes()
        self.unread = ""
        self.env |= {"PS1": PROMPT, "HISTFILE": ""}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        take = lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        self.spawn("bash", "--norc", "--noediting", "-i", preexec_fn=take, **streams)
        self.expect(PROMPT)

    def modes(self) -> list[Any]:
        return termios.tcgetattr(self.slave)

    def is_raw(self) -> bool:
        return not self.modes()[3] & termios.ICANON

    def resize(self, rows: int, columns: int) -> None:
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def waiting(self) -> bool:
        """Whether typed bytes have not been read yet."""
        return bool(select.select([self.slave], [], [], 0)[0])

    def receive(self) -> str:
        while select.select([self.master], [], [], 0)[0]:
            self.unread += os.read(self.master, 1 << 16).decode(errors="replace")
        return self.unread

    def type(self, keys: str) -> None:
        data = keys.encode()
        while data:
            if select.select([self.master], [self.master], [])[1]:
                data = data[os.write(self.master, data[:4096]) :]
            self.receive()

    def expect(self, text: str) -> str:
        """Waits for `text`, and returns what came before it."""
        try:
            self.until(lambda: text in self.receive(), repr(text))
        except AssertionError:
            self.fail(f"no {text!r} in {self.unread[-2000:]!r}")
        before, _, self.unread = self.unread.partition(text)
        return before

    def begin(self, script: str, line: str = "$AJ -- bash s.sh", setup: str = "") -> None:
        self.write("s.sh", f"{setup}\necho up >/dev/tty\n{script}\n")
        self.type(line + "\n")
        self.expect("up\r\n")

    def status(self) -> int:
        self.expect(PROMPT)
        self.type("echo status=$?.\n")
        self.expect("\nstatus=")
        return int(self.expect("."))
