# SPDX-License-Identifier: MIT
"""Drives an agent's terminal interface in tmux."""

import re
import shlex
import time

from .harness import SLOWDOWN, Case


class InTmux(Case):
    def tmux(self, *words: str) -> str:
        return self.host(shlex.join(["tmux", "-S", "/tmp/tmux", *words]))

    def screen(self) -> str:
        return self.tmux("capture-pane", "-p")

    def await_screen(self, pattern: str, last: tuple[str, str] | None) -> None:
        """The agents drop keys that come just after a question appears, so a lost one is pressed again."""
        pressed = time.monotonic()
        while True:
            time.sleep(0.4)
            screen = self.screen()
            if re.search(pattern, screen, re.MULTILINE):
                time.sleep(0.4)
                return
            self.assertFalse("status=" in screen, f"it ended before {pattern!r}")
            if last and re.search(last[0], screen, re.MULTILINE) and time.monotonic() > pressed + 15 * SLOWDOWN:
                self.tmux("send-keys", last[1])
                pressed = time.monotonic()
