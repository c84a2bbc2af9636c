# SPDX-License-Identifier: MIT
"""The base class of the parity tests: does one thing outside a box and inside, and compares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lab import servers
from lab.harness import Case, Done


@dataclass
class Side:
    """One run of a command, and the requests that the lab's servers got from it."""

    done: Done
    requests: list[servers.Request]


# What a test observes of one side, by name: a setting's value, a list of requests, a file's text.
Facts = Mapping[str, object]


class ParityCase(Case):
    seconds = 300

    def _side(self, run: Callable[[], Done]) -> Side:
        earlier = len(servers.seen.requests)
        return Side(run(), servers.seen.requests[earlier:])

    def outside(self, *command: str | Path) -> Side:
        return self._side(lambda: self.call(*command))

    def inside(self, *command: str | Path, options: Sequence[str | Path] = ()) -> Side:
        return self._side(lambda: self.cli(*options, "--", *command))

    def assert_same(self, outside: Facts, inside: Facts, messages: str = "", reported: Mapping[str, str] = {}) -> None:
        """The facts are equal, but for those in `reported`. Each of them differs, and its text is in `messages`."""
        for name, text in reported.items():
            self.assertNotEqual(outside.get(name), inside.get(name), f"{name} no longer differs")
            self.assertIn(text, messages, f"{name} differs, and agentjail does not say so")

        def others(facts: Facts) -> Facts:
            return {name: value for name, value in facts.items() if name not in reported}

        self.assertEqual(others(outside), others(inside), messages)
