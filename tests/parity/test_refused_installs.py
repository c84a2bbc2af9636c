# SPDX-License-Identifier: MIT
"""With no rule for its registry, each package manager gives up soon, and agentjail names the host."""

import time

from compare import ParityCase
from lab import layout
from lab.harness import SLOWDOWN

NODE = layout.AGENTS / "node-tools"
POM = "<project><modelVersion>4.0.0</modelVersion><groupId>g</groupId><artifactId>a</artifactId><version>1</version></project>"
FILES = {
    "package.json": '{"name": "app", "version": "1.0.0", "dependencies": {"a": "1"}}',
    "pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = ["a"]\n',
    "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\na = "1"\n',
    "src/main.rs": "fn main() {}",
    "go.mod": "module app\n",
    "pom.xml": POM,
}


class Refused(ParityCase):
    def gives_up(self, command, tools=None):
        folders = [NODE / tools / "node_modules/.bin"] if tools else []
        self.env["PATH"] = ":".join(map(str, [*folders, layout.AGENTS / "more/node/bin", self.env["PATH"], layout.AGENTS / "packages/bin"]))
        self.need_programs(command.split()[0])
        for name, text in FILES.items():
            self.write(name, text)
        began = time.monotonic()
        done = self.jail(command, "--timeout", f"{10 * SLOWDOWN:.0f}s")
        print(f"{command} ({tools}): {time.monotonic() - began:.1f} s")
        self.assertNotIn(done.returncode, (0, 124), done)
        self.assertIn("agentjail: refused", done.stderr)

    def test_npm(self):
        self.gives_up("npm install")

    def test_pnpm_10(self):
        self.gives_up("pnpm install", "pnpm10")

    def test_pnpm_12(self):
        self.gives_up("pnpm install", "pnpm12")

    def test_yarn_1(self):
        self.gives_up("yarn install", "yarn1")

    def test_yarn_4(self):
        self.gives_up("yarn install", "yarn4")

    def test_bun(self):
        self.gives_up("bun install", "bun")

    def test_pip(self):
        self.gives_up("pip download a")

    def test_uv(self):
        self.gives_up("uv lock")

    def test_poetry(self):
        self.gives_up(f"{layout.AGENTS}/packages/bin/python -m poetry lock")

    def test_cargo(self):
        self.gives_up("cargo fetch")

    def test_go(self):
        self.gives_up("go get example.test/a")

    def test_maven(self):
        self.gives_up("mvn -q compile")
