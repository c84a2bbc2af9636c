# SPDX-License-Identifier: MIT
"""A day of git gives the same results in boxes as outside, once the held changes are applied."""

import difflib
import os
import shlex

from lab import git_day, hosts, lfs, servers
from lab.harness import Case

# For example "7", or "$(seq 100)".
SEEDS = [int(seed) for seed in os.environ.get("AGENTJAIL_TEST_SEEDS", "").split()]
OPTIONS = ("--profile", "claude", "--rw", "~/up.git", "--rw", "~/lib.git", "--allow", lfs.HOST)
RUNS = 4


def script_of(steps):
    return "\n".join([git_day.PREAMBLE, *(f"step {shlex.quote(step)}" for step in steps)])


class Differential(Case):
    seconds = 120 * max(len(SEEDS), 1)

    def setUp(self):
        super().setUp()
        self.need_programs("git-lfs")
        self.log = None
        self.serve(hosts.SPARE, 80, lfs.Server)
        # A recent git detaches its maintenance, whose lock would come and go during a copy.
        self.host("git config --global maintenance.auto false; git lfs install --skip-repo; cp -a ~ /tmp/empty")

    def restore(self, copy):
        """Both sides work at the same paths, so that configs and pointers compare byte for byte."""
        self.host(f"cd; chmod -R u+rwX .; find . -mindepth 1 -delete; cp -a {copy}/. .")
        servers.reset()

    def state(self):
        return [*self.host(git_day.STATE).splitlines(), *sorted(lfs.objects())]

    def compare(self, seed):
        day = git_day.Day(seed)
        self.restore("/tmp/empty")
        self.host(f"{day.history()}\nrm -rf /tmp/morning; cp -a ~ /tmp/morning")
        runs = day.runs(RUNS)

        outside = [self.call("bash", "-c", script_of(steps)) for steps in runs]
        for done in outside:
            failed = [line for line in done.stdout.splitlines() if not line.startswith("0 ")]
            self.assertEqual(failed, [], f"the day must work outside a box:\n{done.stderr}")
        expected = self.state()
        self.assertTrue(lfs.objects())

        self.restore("/tmp/morning")
        for steps, plain in zip(runs, outside):
            boxed = self.jail(script_of(steps), *OPTIONS)
            for line, plain_line in zip(boxed.stdout.splitlines(), plain.stdout.splitlines(), strict=True):
                self.assertEqual(line, plain_line, boxed.stderr)
        applied = self.subcommand("apply", "--held")
        self.assertEqual(applied.returncode, 0, applied.stderr)
        if differences := "\n".join(difflib.unified_diff(expected, self.state(), "outside", "in boxes", n=0, lineterm="")):
            self.fail(differences)
        self.assertEqual(self.jail("git status --porcelain", *OPTIONS).stderr, "")

    def compare_all(self, usual_seeds):
        for seed in SEEDS or usual_seeds:
            with self.subTest(seed=seed):
                self.compare(seed)

    def test_the_systems_git(self):
        self.compare_all([1])

    def test_a_recent_git(self):
        self.use_recent_git()
        self.compare_all([2])
