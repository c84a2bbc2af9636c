# SPDX-License-Identifier: MIT
"""What the tests of snapshots share."""

from pathlib import Path

from lab import random_trees
from lab.harness import Case, Done

SNAPSHOT = ("--snapshot", "yes")


class UndoCase(Case):
    def tree(self) -> dict[str, tuple[str, bytes]]:
        return random_trees.record(self.cwd)

    def assert_tree(self, expected: dict[str, tuple[str, bytes]]) -> None:
        self.assertEqual(random_trees.differences(self.tree(), expected), [])

    def change(self, script: str) -> Done:
        return self.jail(script, *SNAPSHOT)

    def undo(self, *words: str) -> Done:
        done = self.subcommand("undo", *words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def store(self) -> Path:
        return next(self.path("~/.local/state/agentjail/workspaces").glob("*/snapshots"))

    def runs(self) -> list[str]:
        """The ids that can be undone, the oldest first."""
        return [path.name.split("-")[1] for path in sorted(self.store().glob("*.before"))]
