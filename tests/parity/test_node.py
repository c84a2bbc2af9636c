# SPDX-License-Identifier: MIT
"""npm, pnpm, Yarn and Bun, outside a box and inside one, against registries in the lab."""

import base64
import hashlib
import io
import json
import re
import tarfile
import urllib.parse

from compare import ParityCase
from lab import certificates, hosts, layout, servers

MIRROR = "https://mirror.test/npm/"
SCOPED = "https://scoped.test/"
TOKEN = "MadeUpMirrorToken0123456789"
PASSWORD = "MadeUpPassword9876543210"
LOGIN = base64.b64encode(f"dev:{PASSWORD}".encode()).decode()
NPMRC = f"""; mine
registry={MIRROR}
@team:registry={SCOPED}
//mirror.test/npm/:_authToken=${{MIRROR_TOKEN}}
//scoped.test/:_auth={LOGIN}
ignore-scripts=true
save-exact=true
"""


def tarball(name):
    manifest = {"name": name, "version": "1.0.0", "scripts": {"postinstall": "touch /home/dev/project/ran"}}
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        for path, text in {"package.json": json.dumps(manifest), "index.js": f"module.exports = '{name}'"}.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return manifest, out.getvalue()


PACKAGES = {name: tarball(name) for name in ("a", "c", "@team/b")}


class Registry(servers.Http):
    """Serves PACKAGES to those who log in."""

    def answer(self, request):
        host = request.headers["host"]
        base, login = (SCOPED, f"Basic {LOGIN}") if host == "scoped.test" else (f"https://{host}/npm/", f"Bearer {TOKEN}")
        name, _, file = urllib.parse.unquote(f"https://{host}{request.path}").removeprefix(base).partition("/-/")
        if request.headers.get("authorization") != login:
            return self.send(b"{}", 401)
        if name not in PACKAGES:
            return self.send(b"{}", 404)
        manifest, archive = PACKAGES[name]
        dist = {
            "tarball": f"{base}{name}/-/{name.rpartition('/')[2]}-1.0.0.tgz",
            "shasum": hashlib.sha1(archive).hexdigest(),
            "integrity": "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode(),
        }
        document = {
            "name": name,
            "dist-tags": {"latest": "1.0.0"},
            "time": {"1.0.0": "2020-01-01T00:00:00.000Z"},
            "versions": {"1.0.0": manifest | {"dist": dist}},
        }
        self.send(archive if file else json.dumps(document).encode(), 200, "application/json")


class Tool:
    """What every package manager must do. A subclass names the tool and configures it."""

    folder = None  # of scripts/install-deps; None for the system's npm
    node = "node"

    def setUp(self):
        super().setUp()
        names = ["mirror.test", "scoped.test", "project.test"]
        self.serve(hosts.SPARE, 443, Registry, certificates.issue("registry", names))
        servers.zone |= dict.fromkeys(names, [hosts.SPARE])
        if self.folder:
            programs = layout.AGENTS / "node-tools" / self.folder / "node_modules/.bin"
            self.need_programs(f"{programs}/{self.program}")
            self.env["PATH"] = f"{programs}:{layout.AGENTS}/node/bin:{self.env['PATH']}"
        self.env |= {"MIRROR_TOKEN": TOKEN, "NODE_EXTRA_CA_CERTS": str(layout.CA_BUNDLE)}
        self.write("package.json", '{"name":"mine","version":"1.0.0"}')
        self.write("~/.npmrc", NPMRC + "update-notifier=false\naudit=false\n")
        self.configure()

    def configure(self):
        pass

    def run_on(self, side, script, options=("--allow", "@npm", "--fail-on-deny")):
        """The script succeeds, and in a box it finds no credential."""
        if side == "outside":
            ran = self.outside("bash", "-ec", script)
        else:
            patterns = " ".join(f"-e {text[:9]}''{text[9:]}" for text in (TOKEN, PASSWORD, LOGIN))
            ran = self.inside("bash", "-ec", f"{script}; ! grep -rs {patterns} ~ /proc/[0-9]*/environ", options=options)
        self.assertEqual(ran.done.returncode, 0, f"{side}: {script}\n{ran.done.stdout}{ran.done.stderr}")
        return ran

    def loads(self, *names):
        return f"{self.node} -e '{';'.join(f'require({json.dumps(name)})' for name in names)}'"

    def first_install(self, side, *options):
        ran = self.run_on(side, f"{self.program} add a @team/b; {self.loads('a', '@team/b')}", *options)
        facts = {
            "requests": sorted({(r.method, r.headers["host"], r.path, r.headers.get("authorization")) for r in ran.requests}),
            "manifest": self.read("package.json"),
            "lock file": self.read(self.lock),
            "files": sorted(path.name for path in layout.PROJECT.iterdir()),
        }
        return facts, ran.done.stderr

    def start_again(self):
        self.host("git clean -qfdx; rm -rf ~/.npm ~/.cache ~/.yarn ~/.bun ~/.local/share/pnpm")
        self.write("package.json", '{"name":"mine","version":"1.0.0"}')

    def test_the_same_requests_settings_and_files(self):
        outside, _ = self.first_install("outside")
        self.start_again()
        inside, messages = self.first_install("inside")
        self.assert_same(outside, inside, messages)
        self.assertNotIn("agentjail:", messages)
        self.assertNotIn("ran", inside["files"])
        self.assertEqual(json.loads(inside["manifest"])["dependencies"]["a"], "1.0.0")

    def caches(self):
        """The options that a box with no preset needs for what was installed outside."""
        cache = self.path("~/.yarn/berry/cache")
        return ("--ro", cache) if self.path(".pnp.cjs").exists() and cache.exists() else ()

    def take_turns(self, first, second):
        self.first_install(first)
        lock = self.read(self.lock)
        self.run_on(second, self.loads("a", "@team/b"), self.caches())
        self.run_on(second, f"{self.program} install")
        self.assertEqual(self.read(self.lock), lock)
        self.run_on(second, f"{self.program} add c")
        lock = self.read(self.lock)
        self.run_on(first, f"{self.loads('a', 'c')}; {self.program} install; {self.loads('a', 'c')}")
        self.assertEqual(self.read(self.lock), lock)
        self.run_on(first, f"{self.program} remove c")

    def test_outside_and_then_inside(self):
        self.take_turns("outside", "inside")

    def test_inside_and_then_outside(self):
        self.take_turns("inside", "outside")

    def test_a_script_runs_with_no_network(self):
        self.write("package.json", json.dumps({"name": "mine", "version": "1.0.0", "scripts": {"go": "node -e 'require(\"a\")'"}}))
        self.first_install("outside")
        self.run_on("inside", f"{self.program} run go", ("--timeout", "30s", *self.caches()))

    def use_projects_registry(self):
        self.write("~/.npmrc", self.read("~/.npmrc") + f"//project.test/npm/:_authToken={TOKEN}\n")
        self.write(".npmrc", "registry=https://project.test/npm/\n")

    def test_a_projects_registry_gets_the_users_token(self):
        self.use_projects_registry()
        ran = self.run_on("inside", f"{self.program} add a", ("--allow", "@npm, GET https://project.test/*"))
        self.assertEqual({request.headers["host"] for request in ran.requests}, {"project.test"})


class Npm(Tool, ParityCase):
    program, lock = "npm", "package-lock.json"

    def configure(self):
        self.write("/srv/cache/keep")
        self.write("~/.npmrc", self.read("~/.npmrc") + "cache=/srv/cache/npm\n")

    def start_again(self):
        super().start_again()
        self.host("rm -rf /srv/cache/npm")


class Pnpm10(Tool, ParityCase):
    folder, program, lock = "pnpm10", "pnpm", "pnpm-lock.yaml"

    def test_hard_links_are_reported_until_it_copies(self):
        # pnpm copies a package that has an install script, as the registry's do.
        self.write("~/package/package.json", '{"name":"plain","version":"1.0.0"}')
        self.run_on("outside", "tar czf plain.tgz -C ~ package; pnpm add ./plain.tgz")
        command = re.search("has hard links.*\n.*run `(.*)`", self.jail("true").stderr)[1]
        self.run_on("outside", f"{command}; rm -r node_modules; pnpm install")
        self.assertNotIn("hard links", self.jail("true").stderr)

    def test_a_store_of_the_users_choice(self):
        self.write("~/.config/pnpm/rc", "store-dir=~/.stores/pnpm\n")
        self.take_turns("outside", "inside")

    def test_a_project_on_another_file_system(self):
        self.cwd = self.write("/dev/shm/disk/app/package.json", '{"name":"mine","version":"1.0.0"}').parent
        self.assertNotEqual(self.cwd.stat().st_dev, layout.HOME.stat().st_dev)
        self.run_on("outside", "pnpm add a")
        self.run_on("inside", "pnpm add c")
        self.run_on("outside", "pnpm remove c")
        self.assertCountEqual([path.name for path in self.cwd.iterdir()], ["node_modules", "package.json", self.lock])

    def test_a_token_helper_runs_outside(self):
        helper = self.write_script("~/bin/helper", f"echo Bearer {TOKEN}")
        self.write("~/.npmrc", self.read("~/.npmrc").replace("_authToken=${MIRROR_TOKEN}", f"tokenHelper={helper}"))
        self.first_install("inside")


class Pnpm12(Tool, ParityCase):
    folder, program, lock = "pnpm12", "pnpm", "pnpm-lock.yaml"
    SETTINGS = "ignoreScripts: true\nsaveExact: true\nupdateNotifier: false\n"

    def configure(self):
        self.write("~/.npmrc", f"registry={MIRROR}\n")
        self.write("~/.config/pnpm/auth.ini", f"//mirror.test/npm/:_authToken={TOKEN}\n//scoped.test/:_auth={LOGIN}\n")
        self.write("~/.config/pnpm/config.yaml", f"{self.SETTINGS}registries:\n  {SCOPED}:\n    scopes: ['@team']\n")

    def test_logins_as_yaml_and_as_json(self):
        self.write("~/.config/pnpm/auth.ini", "")
        self.write("~/.config/pnpm/config.yaml", f"{self.SETTINGS}_auth:\n  {MIRROR}:\n    '@':\n      authToken: {TOKEN}\n")
        self.run_on("inside", "pnpm add a")
        self.write("~/.config/pnpm/config.yaml", self.SETTINGS)
        self.env["pnpm_config__auth"] = json.dumps({MIRROR: {"@": {"authToken": TOKEN}}})
        self.run_on("inside", "pnpm add c")

    def test_pnpm_home(self):
        self.write("/srv/pnpm/keep")
        self.env["PNPM_HOME"] = "/srv/pnpm"
        self.take_turns("outside", "inside")


class Yarn1(Tool, ParityCase):
    folder, program, lock = "yarn1", "yarn", "yarn.lock"

    def configure(self):
        self.write("~/.npmrc", self.read("~/.npmrc") + "always-auth=true\n")
        self.write("~/.yarnrc", '# mine\nignore-scripts true\nsave-prefix ""\ndisable-self-update-check true\n')

    def test_its_own_name_for_the_default_registry(self):
        self.write("~/.npmrc", "")
        usual = self.host("yarn config get registry")
        self.assertIn(f"{usual}/*", self.subcommand("explain", "--allow", "@npm").stdout)
        self.assertEqual(self.out("yarn config get registry", "--allow", "@npm"), usual)


class Yarn4(Tool, ParityCase):
    folder, program, lock = "yarn4", "yarn", "yarn.lock"
    node = "yarn node"

    def configure(self):
        self.write("~/.npmrc", "registry=https://other.test/\n")
        settings = f"""# mine
enableTelemetry: false
enableScripts: false
defaultSemverRangePrefix: ""
httpsCaFilePath: {layout.CA_BUNDLE}
npmRegistryServer: "{MIRROR}"
npmAlwaysAuth: true
npmAuthToken: "${{MIRROR_TOKEN:-none}}"
npmScopes:
  team:
    npmRegistryServer: {SCOPED}
    npmAuthIdent: 'dev:{PASSWORD}'
"""
        self.write("~/.yarnrc.yml", settings)

    def use_projects_registry(self):
        self.write("~/.yarnrc.yml", self.read("~/.yarnrc.yml") + f"npmRegistries:\n  //project.test/npm: {{npmAlwaysAuth: true, npmAuthToken: {TOKEN}}}\n")
        self.write(".yarnrc.yml", "npmRegistryServer: https://project.test/npm\n")


class Yarn4WithNodeModules(Yarn4):
    node = "node"

    def configure(self):
        super().configure()
        self.write("~/.yarnrc.yml", self.read("~/.yarnrc.yml") + "nodeLinker: node-modules\n")

    def test_a_file_in_a_folder_above(self):
        self.cwd = self.write("~/work/app/package.json", '{"name":"mine"}').parent
        self.write("~/work/.yarnrc.yml", f"npmRegistryServer: https://project.test/npm\nnpmAuthToken: {TOKEN}\n")
        self.assertEqual({request.headers["host"] for request in self.run_on("inside", "yarn add a").requests}, {"project.test"})

    def test_through_corepack(self):
        self.need_programs("corepack")
        version = self.host("yarn --version")
        folder = f"~/.cache/node/corepack/v1/yarn/{version}"
        self.write(f"{folder}/.corepack", json.dumps({"locator": {"name": "yarn", "reference": version}, "bin": ["yarn"], "hash": "sha1.0"}))
        self.host(f"cp $(command -v yarn) {folder}/yarn.js; mkdir ~/bin; corepack enable --install-directory ~/bin yarn")
        self.env["PATH"] = f"{self.path('~/bin')}:{layout.PATH}"
        self.write("package.json", json.dumps({"name": "mine", "packageManager": f"yarn@{version}"}))
        self.first_install("inside")
        self.write("~/.yarnrc.yml", "enableTelemetry: false\n")
        self.assertIn(self.host("yarn config get npmRegistryServer"), self.subcommand("explain", "--allow", "@npm").stdout)


class Bun(Tool, ParityCase):
    folder, program, lock = "bun", "bun", "bun.lock"

    def configure(self):
        self.write("~/.npmrc", "")
        settings = f"""[install]
exact = true # mine
ignoreScripts = true
registry = {{ url = "{MIRROR}", token = "$MIRROR_TOKEN" }}

[install.scopes]
"@team" = {{ url = "{SCOPED}", username = "dev", password = "{PASSWORD}" }}
"""
        self.write("~/.bunfig.toml", settings)

    def use_projects_registry(self):
        self.write("~/.bunfig.toml", "")
        super().use_projects_registry()


class BunIsolated(Bun):
    def configure(self):
        super().configure()
        self.write("~/.bunfig.toml", self.read("~/.bunfig.toml").replace("[install]", '[install]\nlinker = "isolated"'))
