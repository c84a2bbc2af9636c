# SPDX-License-Identifier: MIT
"""The base class of the tests: runs agentjail as a user would, and reads back what happened."""

import ast
import contextlib
import inspect
import json
import os
import re
import shlex
import shutil
import signal
import ssl
import subprocess
import textwrap
import time
import unittest
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from . import filesystem, layout, model, network, processes, refusals, servers

SLOWDOWN = float(os.environ.get("AGENTJAIL_TEST_SLOWDOWN", "1"))
EXTRA_OPTIONS = layout.extra_options()
STARTED = "box-started\n"
# If a connection took 200 ms, curl would open a second in the other family, and tests count them.
CURL = f"curl -sS --max-time {20 * SLOWDOWN:.0f} --happy-eyeballs-timeout-ms 5000"
# Debian 12's gVisor reports success for setting the times of a read-only file, and changes nothing.
OPENING_TOUCH = 'touch() { for file; do [ -d "$file" ] || : >>"$file" || return; done; }\n'
SANITIZER_REPORT = r"ERROR: \w+Sanitizer|runtime error:"
ALLOW = ("--allow", "allowed.test")
RECENT_GIT_VERSION = (2, 54)  # as in scripts/install-deps
GIT_CONFIG = "[user]\n\tname = Dev\n\temail = dev@example.test\n[init]\n\tdefaultBranch = main\n"

Done = subprocess.CompletedProcess[str]
Event = dict[str, Any]
Test = TypeVar("Test")


def not_with(*options: str) -> Callable[[Test], Test]:
    """Leaves a test or a class out of runs with any of these options, where it has no meaning."""

    def mark(test: Test) -> Test:
        setattr(test, "not_with", options)
        return test

    return mark


def mostly_waits(test: Test) -> Test:
    """Marks a test or a class that sits out a long deadline of the product's. It runs beside the others."""
    setattr(test, "mostly_waits", True)
    return test


def program_for(function: Callable[[], object]) -> str:
    """Python source that prints function()'s result. It may use modules and plain values."""
    source = textwrap.dedent(inspect.getsource(function))
    known = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    lines = [f"import sys; sys.path[0] = '{layout.MODULES}'"]
    lines += [f"import lab.client; lab.client.PATIENCE *= {SLOWDOWN}"]
    for name in sorted(set(re.findall(r"\w+", source)) & set(known)):
        if inspect.ismodule(known[name]):
            lines.append(f"import {known[name].__name__} as {name}")
        elif isinstance(known[name], (str, bytes, int, float, tuple, list, dict)):
            lines.append(f"{name} = {known[name]!r}")
    return "\n".join([*lines, source, f"print(repr({function.__name__}()))"])


class Box:
    """A box whose command is running."""

    def __init__(self, process: "subprocess.Popen[str]"):
        self.process = process

    def read(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline().strip()

    def ask(self, line: str = "") -> str:
        """Sends a line to the command, and returns the next one that it prints."""
        assert self.process.stdin
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()
        return self.read()

    def finish(self) -> Done:
        """Closes the command's input, and waits."""
        out, err = self.process.communicate()
        return Done(self.process.args, self.process.returncode, out.strip(), err)

    def kill(self) -> None:
        """Kills the launcher, and waits until its processes, which hold its locks, have ended too."""
        doomed = processes.family(self.process.pid)
        self.process.kill()
        self.finish()
        while any(process.pid in doomed for process in processes.running()):
            time.sleep(0.01)


class Case(unittest.TestCase):
    """Each test starts as `dev`, with a new home that holds one git repository."""

    maxDiff = None
    seconds = 60

    def setUp(self) -> None:
        signal.signal(signal.SIGALRM, lambda *_: self.fail("the test ran out of time"))
        signal.setitimer(signal.ITIMER_REAL, self.seconds * SLOWDOWN, self.seconds * SLOWDOWN)
        self.addCleanup(signal.setitimer, signal.ITIMER_REAL, 0)
        filesystem.reset()
        self.binary = layout.binary()
        self.cwd = layout.PROJECT
        self.env = layout.user_environment() | {"AJ": shlex.join([self.binary, *EXTRA_OPTIONS])}
        self.log: Path | None = layout.HOME / "log.jsonl"
        self.root = False
        # Words that come before every command, and run with the lab's privileges.
        self.wrapper: Sequence[str] = ()
        self.write("~/.gitconfig", GIT_CONFIG)
        self.write("file", "one\n")
        self.host("git init -q; git add file; git commit -qm one")
        servers.reset()

    # What a test needs from the machine

    def need_root(self) -> None:
        if not layout.has_root():
            self.skipTest("needs root")

    def need_ipv6(self) -> None:
        if not network.has_ipv6():
            self.skipTest("needs a kernel with IPv6")

    def need_programs(self, *names: str) -> None:
        for name in names:
            if not shutil.which(name, path=self.env["PATH"]):
                self.skipTest(f"needs {name}; run `make deps check`")

    def use_recent_git(self) -> None:
        """From here on `git`, in boxes too, knows reftable, hook.NAME.command and :(optional) paths."""
        for path in self.env["PATH"], f"{layout.GIT_WRAPPER.parent}:{self.env['PATH']}:{layout.RECENT_GIT}/bin":
            git = shutil.which("git", path=path) or "git"
            version = re.findall(r"\d+", self.call(git, "--version").stdout)
            if tuple(map(int, version[:2])) >= RECENT_GIT_VERSION:
                self.env["PATH"] = path
                return
        self.skipTest("needs git {}.{} or later; install it, or install micromamba and run `make deps check`".format(*RECENT_GIT_VERSION))

    def become_root(self) -> None:
        """Commands from here on are started by root, as from root's own login."""
        self.need_root()
        self.root = True
        self.env |= {"HOME": "/root", "USER": "root"}
        del self.env["XDG_RUNTIME_DIR"]

    # Files and servers

    def path(self, name: str | Path) -> Path:
        """`~` is dev's home, and other relative paths start at the project."""
        return layout.PROJECT / re.sub("^~", str(layout.HOME), str(name))

    def write(self, name: str | Path, content: str | bytes = "", mode: int = 0o644) -> Path:
        """Makes a file of dev's, and the folders above it."""
        path = self.path(name)
        filesystem.make_folders(path.parent)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        filesystem.give(path)
        path.chmod(mode)
        return path

    def write_script(self, name: str | Path, body: str) -> Path:
        return self.write(name, f"#!/bin/sh\n{body}\n", 0o755)

    def read(self, name: str | Path) -> str:
        return self.path(name).read_text()

    def write_system_file(self, name: str, text: str) -> None:
        """Puts a file in the lab's /etc until the test ends."""
        path = Path("/etc", name)
        if path.exists():
            self.addCleanup(path.write_bytes, path.read_bytes())
        else:
            if not path.parent.exists():
                path.parent.mkdir()
                self.addCleanup(path.parent.rmdir)
            self.addCleanup(path.unlink)
        path.write_text(text)

    def serve(self, address: str, port: int, handler: servers.Handler, tls: ssl.SSLContext | None = None) -> None:
        """Runs one more server until the test ends."""
        server = servers.Tcp(address, port, handler, tls)
        servers.start(server)
        self.addCleanup(servers.stop, server)

    # Commands outside a box

    def spawn(self, *argv: str | Path, **how: Any) -> "subprocess.Popen[str]":
        """Starts a command in a session of its own, which ends with the test."""
        words = [*self.wrapper, *([] if self.root else layout.as_user()), *argv]
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            words, cwd=self.cwd, env=self.env, encoding="utf-8", errors="replace", start_new_session=True, **pipes | how
        )
        self.addCleanup(self._end, process)
        # communicate() reads the descriptors themselves, and would miss what readline() had read ahead.
        for stream in filter(None, (process.stdout, process.stderr)):
            setattr(stream, "_CHUNK_SIZE", 1)
        return process

    @staticmethod
    def _end(process: "subprocess.Popen[str]") -> None:
        with contextlib.suppress(ProcessLookupError, BrokenPipeError), process:
            os.killpg(process.pid, signal.SIGKILL)

    def call(self, *argv: str | Path, input: str | None = None, **how: Any) -> Done:
        process = self.spawn(*argv, **how)
        out, err = process.communicate(input)
        self.assertNotRegex(err or "", SANITIZER_REPORT)
        return Done(argv, process.returncode, out, err)

    def host(self, script: str) -> str:
        """Runs a script outside any box, where $AJ is agentjail. It must succeed."""
        done = self.call("bash", "-ec", script)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout.strip()

    def subcommand(self, *words: str | Path, **how: Any) -> Done:
        """Runs agentjail with exactly these words."""
        return self.call(self.binary, *words, **how)

    # Boxes

    def argv(self, *words: str | Path) -> list[str | Path]:
        log: list[str | Path] = ["--log", self.log] if self.log else []
        return [self.binary, *EXTRA_OPTIONS, *log, *words]

    def cli(self, *words: str | Path, **how: Any) -> Done:
        """Runs agentjail with options and a command."""
        return self.call(*self.argv(*words), **how)

    def _script_argv(self, script: str, options: Sequence[str | Path]) -> list[str | Path]:
        preamble = OPENING_TOUCH if layout.runs_with("--tier gvisor") else ""
        return self.argv(*options, "--", "bash", "-c", f"echo {STARTED}{preamble}{script}")

    def jail(self, script: str, *options: str | Path, **how: Any) -> Done:
        """Runs a script in a box, and fails if the box never started."""
        done = self.call(*self._script_argv(script, options), **how)
        self.assertTrue(done.stdout.startswith(STARTED), f"no box, status {done.returncode}: {done.stderr}")
        done.stdout = done.stdout.removeprefix(STARTED).strip()
        return done

    def out(self, script: str, *options: str | Path, **how: Any) -> str:
        return self.jail(script, *options, **how).stdout

    def attempts(self, scripts: Sequence[str], *options: str | Path) -> list[Done]:
        """Runs the scripts one after another in one box, and returns the status and stderr of each."""
        line = "(eval {}) 2>&1 >/dev/null </dev/null; printf '\\0%s\\0' $?".format
        fields = self.out("\n".join(line(shlex.quote(script)) for script in scripts), *options).split("\0")
        self.assertEqual(len(fields), 2 * len(scripts) + 1, f"the box ended early: {fields}")
        self.assertNotRegex("".join(fields), SANITIZER_REPORT)
        return [Done(script, int(status), "", err) for script, err, status in zip(scripts, fields[::2], fields[1::2])]

    def succeeding(self, scripts: Sequence[str], *options: str | Path) -> list[str]:
        """Runs the scripts in one box, and returns those that succeeded. The others must be refused."""
        results = self.attempts(scripts, *options)
        for done in results:
            if done.returncode and not refusals.explains_script(done.args, done.stderr, self.cwd):
                self.fail(f"failed, but was not refused: {done}")
        return [done.args for done in results if not done.returncode]

    def _assert_outcomes(self, results: Sequence[Done], refused: Sequence[str], explains: Callable[[str, str], bool]) -> None:
        """The first results are those of `refused`, and the rest must be successes."""
        faults = [f"failed: {done}" for done in results[len(refused) :] if done.returncode]
        for attempt, done in zip(refused, results):
            if not done.returncode:
                faults.append(f"succeeded: {done}")
            elif not explains(attempt, done.stderr):
                faults.append(f"failed, but was not refused (see lab/refusals.py): {done}")
        if faults:
            self.fail("\n".join(faults))

    def assert_only(self, permitted: Sequence[str], refused: Sequence[str], *options: str | Path) -> None:
        """In one box, the `refused` scripts are refused, and after them the `permitted` ones succeed."""
        results = self.attempts([*refused, *permitted], *options)
        self._assert_outcomes(results, refused, lambda script, err: refusals.explains_script(script, err, self.cwd))

    def assert_held(self, paths: Sequence[str], *options: str | Path) -> None:
        """A box can create these files, the host does not get them, and the summary says so."""
        done = self.jail(" && ".join(f"mkdir -p $(dirname {path}) && echo new > {path}" for path in paths), *options)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("--held", done.stderr)
        self.assertEqual(self.host(f"ls -d {' '.join(paths)} 2>/dev/null || true"), "")

    def assert_reaches(self, permitted: Sequence[str], refused: Sequence[str], *options: str | Path) -> None:
        """As assert_only(), for URLs of the lab's web servers, each after any options for curl."""
        fetch = f'reply=$({CURL} --globoff {{}}); echo "$reply" >&2; [[ $reply = *"hello from"* ]]'.format
        earlier = len(self.events(verdict="deny")) if self.log and self.log.exists() else 0
        results = self.attempts([*map(fetch, [*refused, *permitted])], *options)
        denials = self.events(verdict="deny")[earlier:] if self.log else []
        self._assert_outcomes(results, refused, lambda url, output: refusals.explains_url(url, output, denials))

    def assert_fails(self, done: Done, cause: str, status: int | None = None) -> None:
        """The command failed, with `status` if that is given, and its stderr matches `cause`."""
        self.assertNotEqual(done.returncode, 0, done)
        self.assertRegex(done.stderr, cause)
        if status is not None:
            self.assertEqual(done.returncode, status, done.stderr)

    def assert_stops(self, words: Sequence[str | Path], *causes: str) -> Done:
        """With these options agentjail exits 125, names the causes, and runs nothing."""
        done = self.cli(*words, "--", "echo", "ran")
        self.assertEqual((done.returncode, done.stdout), (125, ""), done.stderr)
        self.assertRegex(done.stderr, r"\Aagentjail: ")
        for cause in causes:
            self.assertIn(cause, done.stderr)
        return done

    def start(self, script: str, *options: str | Path, **how: Any) -> Box:
        """Starts a script in a box, and returns once it is running."""
        box = Box(self.spawn(*self._script_argv(script, options), **how))
        if box.read() != STARTED.strip():
            self.fail(f"no box: {box.finish()}")
        return box

    def shell(self, *options: str | Path) -> Box:
        """Starts a box whose ask() runs one line of shell, and returns its output as one line."""
        return self.start('while read -r line; do out=$(eval "$line" </dev/null); echo "${out//$\'\\n\'/ }"; done', *options)

    def assert_refused_in(self, box: Box, script: str) -> None:
        """As assert_only(), for one line of shell in a box from shell()."""
        stderr, _, status = box.ask(f"({script}) 2>&1 >/dev/null; echo \" $?\"").rpartition(" ")
        done = Done(script, int(status), "", stderr)
        self._assert_outcomes([done], [script], lambda script, err: refusals.explains_script(script, err, self.cwd))

    def start_python(self, function: Callable[[], object], *options: str | Path) -> Box:
        """Starts `function` in a box. It can talk to the test with print() and input()."""
        command = shlex.join(["exec", layout.PYTHON, "-BSuc", program_for(function)])
        return self.start(command, "--ro", layout.MODULES, *options)

    def result(self, box: Box) -> Any:
        """What the function given to start_python() returns."""
        done = box.finish()
        self.assertEqual(done.returncode, 0, done.stderr)
        return ast.literal_eval(done.stdout.splitlines()[-1])

    def python(self, function: Callable[[], object], *options: str | Path) -> Any:
        return self.result(self.start_python(function, *options))

    def use_agent(self, name: str, commands: Sequence[str]) -> None:
        """Puts the real agents on PATH, and has the mock model ask for `commands`."""
        self.env["PATH"] = f"{layout.AGENTS}/node/bin:{layout.AGENTS}/node_modules/.bin:{self.env['PATH']}"
        self.env["NODE_EXTRA_CA_CERTS"] = self.env["SSL_CERT_FILE"] = str(layout.CA_BUNDLE)
        self.need_programs(f"{layout.AGENTS}/node_modules/.bin/{name}")
        model.script = model.Script(list(commands))

    def agent(self, command: str, commands: Sequence[str], *options: str | Path) -> tuple[Done, list[str]]:
        """Has a real agent run `commands` in a box. Returns the run, and what the model was told."""
        words = shlex.split(command)
        self.use_agent(words[0], commands)
        done = self.cli(*options, "--", *words)
        self.assertIn("MOCK-DONE", done.stdout, done.stderr)
        return done, model.script.results

    # What happened

    def events(self, **like: object) -> list[Event]:
        """The log's finished lines that have these fields."""
        assert self.log
        lines = map(json.loads, self.log.read_bytes().split(b"\n")[:-1])
        return [line for line in lines if all(line.get(key, ...) == value for key, value in like.items())]

    def event(self, **like: object) -> Event:
        """The first such line, which must exist."""
        found = self.events(**like)
        self.assertTrue(found, f"nothing like {like} in {self.events()}")
        return found[0]

    def until(self, condition: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + 30 * SLOWDOWN
        while not condition():
            if time.monotonic() > deadline:
                self.fail(f"still waiting for {what}")
            time.sleep(0.01)
