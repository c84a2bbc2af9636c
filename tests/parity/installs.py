# SPDX-License-Identifier: MIT
"""The base class for package managers other than Node's: private registries, and a fresh start for each side."""

import re
import urllib.parse
from collections.abc import Callable

from compare import Facts, ParityCase, Side
from lab import certificates, hosts, layout, servers
from test_presets import BASIC, FILES, TOKEN, Registry

TOOLS = layout.AGENTS / "packages"  # from conda-forge
OTHER_TOKEN = "MadeUpTokenForPublishing987"
SEARCH = "! grep -rqsI -e {} -e {} ~ /proc/[0-9]*/environ /run".format(*(f"{token[:9]}''{token[9:]}" for token in (TOKEN, OTHER_TOKEN)))


class Private(Registry):
    """Beneath /closed/ it wants the right credential. A file may be a Redirect."""

    def answer(self, request: servers.Request) -> None:
        target = FILES.get(urllib.parse.unquote(request.path))
        if isinstance(target, Redirect):
            self.refer(302, "Location", target)
        elif request.path.startswith("/closed/") and not credential_of(request):
            self.refer(401, "WWW-Authenticate", 'Basic realm="lab"')
        elif request.path.startswith("/closed/") and "authorization" not in request.headers:
            self.send(FILES[request.path].encode()) if request.path in FILES else self.send(b"", 404)
        else:
            super().answer(request)

    def refer(self, status: int, header: str, value: str) -> None:
        self.send_response(status)
        self.send_header(header, value)
        self.send_header("Content-Length", "0")
        self.end_headers()


class Redirect(str):
    pass


def credential_of(request: servers.Request) -> str | None:
    return next((value for value in request.headers.values() if value in (BASIC, TOKEN, f"Bearer {TOKEN}")), None)


class InstallCase(ParityCase):
    preset = ""
    program = ""
    stores = ""  # what is removed outside, so that each side downloads

    def setUp(self) -> None:
        super().setUp()
        FILES.clear()
        if (TOOLS / "bin" / self.program).exists():
            self.env["PATH"] += f":{TOOLS}/bin"
        self.need_programs(self.program)

    def serve_hosts(self, *public: str) -> None:
        names = ["mirror.test", "scoped.test", *public]
        self.serve(hosts.SPARE, 443, Private, certificates.issue("registry", names))
        servers.zone |= dict.fromkeys(names, [hosts.SPARE])

    def default_hosts(self) -> list[str]:
        """Those that the preset allows before anything is configured."""
        return list(dict.fromkeys(re.findall(r"GET,HEAD https://([^/]+)/", self.subcommand("explain", "--allow", self.preset).stdout)))

    def run_outside(self, script: str) -> Side:
        return self.checked(self.outside("bash", "-ec", f"rm -rf {self.stores}; {script}"))

    def run_inside(self, script: str, *options: str) -> Side:
        return self.checked(self.inside("bash", "-ec", f"{script}; {SEARCH}", options=["--allow", self.preset, "--fail-on-deny", *options]))

    def checked(self, side: Side) -> Side:
        self.assertEqual(side.done.returncode, 0, side.done.stdout + side.done.stderr)
        return side

    def facts(self, side: Side) -> Facts:
        requests = {(r.method, r.headers["host"], r.path, credential_of(r)) for r in side.requests}
        return {"requests": sorted(requests, key=str), "output": side.done.stdout}

    def assert_parity(self, script: str, *options: str) -> Side:
        """The script prints the settings in force. Returns the side in the box."""
        outside = self.run_outside(script)
        inside = self.run_inside(script, *options)
        self.assertTrue(outside.requests)
        self.assert_same(self.facts(outside), self.facts(inside), inside.done.stderr)
        # What uv installed outside is linked to its cache.
        self.assertNotRegex(inside.done.stderr, r"agentjail:(?! \.venv has hard links)")
        return inside

    def assert_takes_turns(self, install: str, again: str, made: str, lock: str) -> None:
        """Each side goes on with what the other installed, and both write the same lock file."""
        locks = set()
        sides: list[Callable[[str], Side]] = [self.run_outside, self.run_inside]
        for first, second in (sides, sides[::-1]):
            self.host(f"rm -rf {made} {lock}")
            for run, script in ((first, install), (second, again)):
                run(script)
                locks.add(self.read(lock))
        self.assertEqual(len(locks), 1, locks)
