# SPDX-License-Identifier: MIT
"""Finds, runs and counts the tests. Each file gets a lab of its own, and several run at once."""

import argparse
import os
import re
import subprocess
import sys
import time
import unittest
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import layout, namespaces, network


@dataclass(frozen=True)
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.passed + other.passed, self.failed + other.failed, self.skipped + other.skipped)

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed, {self.skipped} skipped"


def _cases(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        yield from _cases(test) if isinstance(test, unittest.TestSuite) else [test]


def _marks(test: unittest.TestCase, name: str) -> list[Any]:
    """What a decorator from the harness has set on the test's class and on its method."""
    method = getattr(test, test.id().rpartition(".")[2])
    return [getattr(marked, name) for marked in (test, method) if hasattr(marked, name)]


def _applies(test: unittest.TestCase) -> bool:
    return not any(layout.runs_with(option) for options in _marks(test, "not_with") for option in options)


def _batches(tests: Sequence[unittest.TestCase]) -> tuple[list[list[str]], list[list[str]]]:
    """The names for each lab: one for each test that mostly waits, and one for the rest of each file."""
    waiting = [test for test in tests if _marks(test, "mostly_waits")]
    files: dict[str, list[unittest.TestCase]] = {}
    for test in tests:
        if test not in waiting:
            files.setdefault(type(test).__module__, []).append(test)
    # The slowest go first, so that no core is idle at the end. A slow test has a high time limit.
    slowest_first = sorted(files.values(), key=lambda file: -sum(getattr(test, "seconds", 0) for test in file))
    return [[test.id()] for test in waiting], [[test.id() for test in file] for file in slowest_first]


def _load(names: Sequence[str], patterns: Sequence[str]) -> unittest.TestSuite:
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{pattern}*" for pattern in patterns] or None
    suite = loader.loadTestsFromNames(names)
    if loader.errors:
        sys.exit("\n".join(map(str, loader.errors)))
    return unittest.TestSuite(test for test in _cases(suite) if _applies(test))


def _full_name(word: str) -> str:
    """`box`, `test_box` and `tests/integration/test_box.py` all mean test_box."""
    return "test_" + Path(word).name.removesuffix(".py").removeprefix("test_")


def _ids(outcomes: Sequence[tuple[unittest.TestCase, str]]) -> set[str]:
    """A test counts once, however many of its subtests are listed."""
    return {getattr(test, "test_case", test).id() for test, _ in outcomes}


class _TimedResult(unittest.TextTestResult):
    """With -v, says how long each passed test took."""

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.started = time.monotonic()

    def addSuccess(self, test: unittest.TestCase) -> None:
        if self.showAll:
            print(f"{time.monotonic() - self.started:.1f} s", end=" ")
        super().addSuccess(test)


def _run_here(suite: unittest.TestSuite, verbose: bool) -> Tally:
    network.start()
    result = unittest.TextTestRunner(sys.stdout, verbosity=1 + verbose, resultclass=_TimedResult).run(suite)
    for test, why in result.skipped:
        print(f"skipped {test.id()}: {why}")
    failed = _ids(result.failures + result.errors) | {test.id() for test in result.unexpectedSuccesses}
    skipped = _ids(result.skipped) - failed
    return Tally(max(result.testsRun - len(failed) - len(skipped), 0), len(failed), len(skipped))


def _run_file(names: Sequence[str], binary: Path, verbose: bool, labs: list["subprocess.Popen[str]"]) -> tuple[Tally, str]:
    """Runs tests of one file in a new lab. Returns the count, and what to show."""
    started = time.monotonic()
    command = [sys.executable, "-B", sys.argv[0], *(["-v"] if verbose else []), *names]
    environment = os.environ | {"AGENTJAIL_BIN": str(binary)}
    lab = subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
    labs.append(lab)
    output = lab.communicate()[0]
    counts = re.search(r"^(\d+) passed, (\d+) failed, (\d+) skipped\n\Z", output, re.MULTILINE)
    tally = Tally(*map(int, counts.groups())) if counts else Tally(failed=1)
    shown = output if verbose or tally.failed or tally.skipped else ""
    return tally, f"{shown}{names[0].partition('.')[0]}: {tally} in {time.monotonic() - started:.0f} s"


def _run_files(tests: Sequence[unittest.TestCase], jobs: int, variables: Sequence[str], verbose: bool) -> Tally:
    namespaces.check_available()
    namespaces.exit_on_signals()
    os.umask(0o022)
    total = Tally()
    waiting, working = _batches(tests)
    labs: list[subprocess.Popen[str]] = []
    with namespaces.scratch_folder() as scratch, ThreadPoolExecutor(jobs) as pool, ThreadPoolExecutor() as beside:
        binary = namespaces.install(scratch, variables)
        try:
            futures = [beside.submit(_run_file, names, binary, verbose, labs) for names in waiting]
            futures += [pool.submit(_run_file, names, binary, verbose, labs) for names in working]
            for future in as_completed(futures):
                tally, report = future.result()
                print(report, flush=True)
                total += tally
        finally:
            for executor in pool, beside:
                executor.shutdown(wait=False, cancel_futures=True)
            for lab in labs:
                lab.terminate()
    return total


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Runs the integration tests in a private lab.")
    parser.add_argument("-v", "--verbose", action="store_true", help="name and time each test")
    parser.add_argument("-k", action="append", default=[], metavar="TEXT", help="only tests whose name holds TEXT")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)), help="files to run at once")
    parser.add_argument("--with", dest="options", default="", help="more options for every box: --with='--tier gvisor'")
    parser.add_argument("words", nargs="*", metavar="FILE[.CLASS[.TEST]] | MAKE_VARIABLE=VALUE")
    return parser.parse_intermixed_args()


def main(folder: Path = Path(__file__).parents[1]) -> int:
    """Runs the tests in `folder`, which must be on the module path."""
    arguments = _parse_arguments()
    if arguments.options:
        os.environ[layout.OPTIONS_VARIABLE] = arguments.options
    variables = [word for word in arguments.words if "=" in word]
    names = [_full_name(word) for word in arguments.words if "=" not in word]
    suite = _load(names or sorted(path.stem for path in folder.glob("test_*.py")), arguments.k)
    tests = list(_cases(suite))
    if not tests:
        sys.exit("no test matches")
    try:
        if len({type(test).__module__ for test in tests}) > 1:
            tally = _run_files(tests, arguments.jobs, variables, arguments.verbose)
        else:
            namespaces.enter(variables)
            tally = _run_here(suite, arguments.verbose)
    except namespaces.Unavailable as reason:
        print(f"skipped every integration test: {reason}")
        tally = Tally(skipped=len(tests))
    if tally.skipped and os.environ.get("CI"):
        print("CI is set, so each skipped test counts as failed")
        tally = Tally(tally.passed, tally.failed + tally.skipped)
    print(tally)
    return 1 if tally.failed else 0
