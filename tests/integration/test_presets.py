# SPDX-License-Identifier: MIT
"""Presets, with the real clients against registries in the lab."""

import base64
import hashlib
import io
import json
import subprocess
import tarfile
import urllib.parse
import zipfile

from lab import certificates, hosts, layout, servers
from lab.harness import CURL, Case

MIRROR = "https://mirror.test"
TOKEN = "MadeUpMirrorToken0123456789"
BASIC = "Basic " + base64.b64encode(f"dev:{TOKEN}".encode()).decode()
FILES = {}
CARGO_TOKEN = """$(grep token ~/.cargo/credentials.toml | cut -d'"' -f2)"""


def tarball(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return out.getvalue()


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return out.getvalue()


class Registry(servers.Http):
    """Serves FILES, and /o/r.git with git's own server. It takes any upload."""

    def answer(self, request):
        path, _, query = urllib.parse.unquote(request.path).partition("?")
        if path.startswith("/o/r.git"):
            self.serve_git(request, path, query)
        elif request.method not in ("GET", "HEAD"):
            self.send(b"{}")
        elif path.startswith("/closed/") and "authorization" not in request.headers:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="lab"')
            self.send_header("Content-Length", "0")
            self.end_headers()
        else:
            body = FILES.get(path, b"")
            kind = "text/html" if path.endswith("/") else "application/json"
            self.send(body.encode() if isinstance(body, str) else body, 200 if path in FILES else 404, kind)

    def serve_git(self, request, path, query):
        variables = {
            "GIT_PROJECT_ROOT": "/srv",
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "anyone",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "PATH": layout.PATH,
        }
        done = subprocess.run([*layout.as_user(), "git", "http-backend"], env=variables, input=request.body, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        self.send(body, kind=head.decode().partition("Content-Type: ")[2].partition("\r")[0])


class PresetCase(Case):
    seconds = 180

    def setUp(self):
        super().setUp()
        FILES.clear()
        names = ["mirror.test", "scoped.test", "github.com"]
        self.serve(hosts.SPARE, 443, Registry, certificates.issue("registry", names))
        self.serve(hosts.SPARE, 80, Registry)
        servers.zone |= dict.fromkeys(names, [hosts.SPARE])

    def works(self, preset, script):
        """It succeeds with nothing refused, and the token is nowhere in the box or the log."""
        search = f"! grep -rqs {TOKEN[:9]}''{TOKEN[9:]} ~ /proc/[0-9]*/environ /run"
        done = self.jail(f"set -e; {script}; {search}", "--allow", preset, "--fail-on-deny")
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertNotIn(TOKEN, self.log.read_text())
        return done.stdout

    def credentials(self):
        return {request.headers["authorization"] for request in servers.seen.requests if "authorization" in request.headers}

    def assert_only_read(self):
        self.assertLessEqual({request.method for request in servers.seen.requests}, {"GET", "HEAD"})
        self.event(event="request", verdict="deny")

    def allowed(self, preset, *options):
        return self.rules("--allow", preset, *options)

    def rules(self, *options, section="network"):
        done = self.subcommand("explain", "--json", *options)
        self.assertEqual(done.returncode, 0, done.stderr)
        return [fact["what"] for fact in json.loads(done.stdout)[section]]


class Npm(PresetCase):
    def setUp(self):
        super().setUp()
        self.need_programs("npm")
        self.write("package.json", '{"name":"mine","version":"1.0.0"}')

    def offer(self, base, name):
        manifest = {"name": name, "version": "1.0.0"}
        path = f"{urllib.parse.urlsplit(base).path}/{name}"
        FILES[f"{path}/-/a.tgz"] = tarball({"package/package.json": json.dumps(manifest)})
        version = manifest | {"dist": {"tarball": f"{base}/{name}/-/a.tgz"}}
        FILES[path] = json.dumps({"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}})

    def test_installs_with_a_token_and_cannot_publish(self):
        self.offer(f"{MIRROR}/npm", "a")
        self.env["MIRROR_TOKEN"] = TOKEN
        self.write("~/.npmrc", f'\ufeff; mine\r\nregistry = "{MIRROR}/npm/"\r\n//mirror.test/npm/:_authToken=${{MIRROR_TOKEN}}\r\n')
        self.works("@npm", "npm install a; test -f node_modules/a/package.json")
        self.assertEqual(self.credentials(), {f"Bearer {TOKEN}"})
        self.assertIn("403", self.jail("npm publish", "--allow", "@npm").stderr)
        self.assert_only_read()
        self.assertIn("refused", self.out(f"{CURL} {MIRROR}/elsewhere", "--allow", "@npm"))

    def test_a_scope_has_its_own_registry_and_token(self):
        self.offer("https://scoped.test", "@team/b")
        self.offer(MIRROR, "a")
        self.env["npm_config_registry"] = MIRROR
        self.write("~/.npmrc", f"@team:registry=https://scoped.test\n//scoped.test/:_authToken={TOKEN}\n")
        self.works("@npm", "npm install a @team/b")
        told = {request.headers["host"] for request in servers.seen.requests if "authorization" in request.headers}
        self.assertEqual(told, {"scoped.test"})

    def test_a_user_and_a_password(self):
        self.offer(f"{MIRROR}/closed/feed@Local", "a")
        login = f"//mirror.test/closed/:username=dev\n//mirror.test/closed/:_password={base64.b64encode(TOKEN.encode()).decode()}"
        self.write("~/.npmrc", f"registry={MIRROR}/closed/feed@Local/\nalways-auth=true\n{login}\n")
        seen = self.works("@npm", "npm install a; cat ~/.npmrc")
        self.assertEqual(self.credentials(), {BASIC})
        self.assertNotIn(base64.b64encode(TOKEN.encode()).decode(), seen)
        self.assertIn("always-auth=true", seen)

    def test_safety_settings_hold_with_the_preset_and_without(self):
        self.write("package.json", '{"name":"mine","version":"1.0.0","scripts":{"postinstall":"touch ran"}}')
        self.write("~/.npmrc", f"registry={MIRROR}\nignore-scripts=true\n//mirror.test/:_authToken={TOKEN}\n; old: {TOKEN[::-1]}\n")
        install = "npm install -s --no-audit --no-update-notifier; cat ~/.npmrc"
        self.assertNotIn(TOKEN[::-1], self.works("@npm", install))
        self.assertEqual(self.out(install), f"registry={MIRROR}\nignore-scripts=true")
        self.assertFalse(self.path("ran").exists())
        self.jail(install, "--hide", "~/.npmrc")
        self.assertTrue(self.path("ran").exists())

    def test_variables_and_the_installations_file_enter(self):
        self.write("~/prefix/etc/npmrc", f"save-exact=true\n//mirror.test/:_authToken={TOKEN}\n")
        self.write("~/.npmrc", f"registry={MIRROR}\nprefix=~/prefix\ntag=${{CHANNEL}}\n")
        self.env |= {"npm_config_ignore_scripts": "true", "npm_config_loglevel": "warn", "CHANNEL": "beta"}
        seen = self.works("@npm", "npm config get save-exact tag ignore-scripts")
        self.assertEqual(seen.split(), ["save-exact=true", "tag=beta", "ignore-scripts=true"])
        self.assertEqual(self.out("echo $npm_config_loglevel", "--env", "npm_config_loglevel=info", "--allow", "@npm"), "info")

    def test_a_login_alone_allows_nothing(self):
        self.write("~/.npmrc", f"registry={MIRROR}\n//scoped.test/:_authToken={TOKEN}\n")
        self.assertEqual(self.allowed("@npm"), [f"GET,HEAD {MIRROR}/*"])
        self.offer("https://scoped.test", "a")
        self.works("@npm, GET https://scoped.test/*", "npm install --registry https://scoped.test a")
        self.assertEqual(self.credentials(), {f"Bearer {TOKEN}"})

    def test_the_files_of_pnpm_yarn_and_bun(self):
        self.write("~/.npmrc", f"registry={MIRROR}/npm\n")
        self.write("~/.config/pnpm/config.yaml", f"registries:\n  '@a': {MIRROR}/pnpm\n_auth:\n  {MIRROR}/pnpm:\n    '@a': {{authToken: {TOKEN}}}\n")
        self.write("~/.yarnrc", f'"@a:registry" "{MIRROR}/yarn1"\r\n')
        self.write("~/.yarnrc.yml", f"npmRegistryServer: {MIRROR}/yarn4\nnpmAuthIdent: dev:{TOKEN}\nenableScripts: false\n")
        self.write("~/.bunfig.toml", f'[install.scopes]\na = {{ url = "{MIRROR}/bun", token = "{TOKEN}" }}\n')
        self.assertCountEqual(self.allowed("@npm"), [f"GET,HEAD {MIRROR}/{tool}/*" for tool in ("npm", "pnpm", "yarn1", "yarn4", "bun")])
        seen = self.works("@npm", f"{CURL} -u $(sed -n 's/npmAuthIdent: //p' ~/.yarnrc.yml) {MIRROR}/yarn4/a; cat ~/.yarnrc.yml")
        self.assertIn("enableScripts: false", seen)
        self.assertEqual(self.credentials(), {BASIC})

    def test_a_ca_that_only_npms_file_names(self):
        self.serve(hosts.SPARE, 8443, Registry, certificates.issue("own", ["mirror.test"], trusted=False))
        self.offer(f"{MIRROR}:8443", "a")
        self.write("~/.npmrc", f"registry={MIRROR}:8443\nfetch-retries=0\n")
        self.assert_fails(self.jail("npm install a", "--allow", "@npm"), "certificate")
        self.write("~/own.pem", (layout.CERTIFICATES / "own.pem").read_text())
        self.write("~/.npmrc", f"registry={MIRROR}:8443\ncafile=~/own.pem\n")
        self.works("@npm", "npm install a")

    def test_a_file_in_view_keeps_its_settings_and_not_its_token(self):
        self.write("~/.npmrc", f"registry={MIRROR}\n")
        self.write("~/.config/pnpm/auth.ini", f"always-auth=true\n//mirror.test/:_authToken={TOKEN}\n")
        seen = self.out("cat ~/.config/pnpm/auth.ini", "--allow", "@npm", "--ro", "~/.config/pnpm")
        self.assertIn("always-auth=true", seen)
        self.assertNotIn(TOKEN, seen)

    def test_a_proxy_is_left_out_with_a_warning(self):
        self.write("~/.npmrc", f"registry={MIRROR}\nhttps-proxy=http://dev:{TOKEN}@other.test:3128\n")
        self.offer(MIRROR, "a")
        self.works("@npm", "npm install a")
        self.assertIn("~/.npmrc: https-proxy is left out", self.jail("true", "--allow", "@npm").stderr)

    def test_the_real_tool_does_not_read_the_workspace_either(self):
        self.write("dotfiles/npmrc", "registry=https://other.test\n")
        self.host("ln -s project/dotfiles/npmrc ~/.npmrc")
        (rule,) = self.allowed("@npm")
        self.assertNotIn("other.test", rule)

    def test_the_workspace_has_no_say(self):
        self.write("~/.npmrc", f"registry={MIRROR}\n")
        self.write(".npmrc", "registry=https://other.test\n")
        self.assertEqual(self.allowed("@npm"), [f"GET,HEAD {MIRROR}/*"])
        self.host("ln -sf project/.npmrc ~/.npmrc")
        self.write_script("~/bin/npm", "echo https://scoped.test/")
        self.write_script("bin/npm", "echo https://other.test/")
        self.env["PATH"] = f"{self.path('bin')}:{self.path('~/bin')}:{self.env['PATH']}"
        self.assertEqual(self.allowed("@npm"), ["GET,HEAD https://scoped.test/*"])

    def test_nor_has_a_path_that_a_later_line_makes_writable(self):
        self.write("~/dot/npmrc", "registry=https://other.test\n")
        self.host("ln -s dot/npmrc ~/.npmrc")
        self.assertEqual(self.allowed("@npm"), ["GET,HEAD https://other.test/*"])
        self.write_script("~/dot/npm", "touch ~/ran")
        self.write_script("~/bin/npm", f"echo {MIRROR}/")
        self.env["PATH"] = f"{self.path('~/dot')}:{self.path('~/bin')}:{self.env['PATH']}"
        self.assertEqual(self.allowed("@npm", "--rw", "~/dot"), [f"GET,HEAD {MIRROR}/*"])
        self.assertFalse(self.path("~/ran").exists())
        self.write("~/.config/agentjail/presets/mine.conf", "rw = ~/dot\n")
        self.assert_stops(["--allow", "@npm,@mine"], "mine.conf:1", "rw")

    def test_the_tool_is_asked_once(self):
        self.write_script("~/bin/npm", f"echo asked >>~/asked; echo {MIRROR}/")
        self.env["PATH"] = f"{self.path('~/bin')}:{self.env['PATH']}"
        for _ in range(2):
            self.assertEqual(self.allowed("@npm"), [f"GET,HEAD {MIRROR}/*"])
        self.assertEqual(self.read("~/asked"), "asked\n")

    def test_the_real_tool_answers_and_leaves_nothing(self):
        self.assertEqual(len(self.allowed("@npm")), 1)
        self.assertFalse(self.path("~/.npm").exists())

    def test_a_file_that_npm_does_not_read_chooses_no_registry(self):
        self.write("~/.npmrc", f"registry={MIRROR}\n")
        self.assertEqual(self.allowed("@npm"), [f"GET,HEAD {MIRROR}/*"])
        self.env["NPM_CONFIG_USERCONFIG"] = str(self.write("~/other", "fund=false\n"))
        self.assertNotIn(f"GET,HEAD {MIRROR}/*", self.allowed("@npm"))

    def test_bad_configuration(self):
        self.write("~/.npmrc", f"registry=ftp://dev:{TOKEN}@mirror.test\n")
        self.assertNotIn(TOKEN, self.assert_stops(["--allow", "@npm"], "npm", "ftp://mirror.test").stderr)
        self.write("~/.npmrc")
        self.write_script("~/bin/npm", "exit 3")
        self.env["PATH"] = f"{self.path('~/bin')}:{self.env['PATH']}"
        self.assert_stops(["--allow", "@npm"], "status 3", "~/.npmrc")
        self.assert_stops(["--allow", "@nmp"], "@npm")

    def test_a_private_mirror_a_live_change_and_a_denial(self):
        self.write("~/.npmrc", "registry=http://private.test\n")
        self.assert_reaches(["http://private.test/a"], ["-d x http://private.test/a"], "--allow", "@npm")
        self.assert_reaches(["http://other.test"], ["http://private.test/a"], "--allow-private=*.test", "--deny=@npm")
        box = self.shell()
        self.assertEqual(self.subcommand("allow", "@npm").returncode, 0)
        self.assertIn("hello", box.ask(f"{CURL} http://private.test/a"))


class Pip(PresetCase):
    INSTALL = f"{layout.PYTHON} -m pip install -q --disable-pip-version-check --target /tmp/t a; test -f /tmp/t/a.py"

    def setUp(self):
        super().setUp()
        self.need_programs("pip3")
        wheel = "a-1-py3-none-any.whl"
        FILES["/pypi/simple/a/"] = f'<a href="../../packages/{wheel}">a</a>'
        FILES[f"/pypi/packages/{wheel}"] = zipped(
            {
                "a.py": "",
                "a-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: a\nVersion: 1\n",
                "a-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
                "a-1.dist-info/RECORD": "",
            }
        )

    def test_installs_with_a_login_and_cannot_upload(self):
        written = TOKEN.replace("0", "%30")
        self.write("~/.config/pip/pip.conf", f"[global]\nindex_url: https://dev:{written}@mirror.test/pypi/simple/\n")
        self.works("@pypi", self.INSTALL)
        self.assertEqual(self.credentials(), {BASIC})
        self.jail(f'{CURL} -F content=@file "$(pip3 config get global.index-url)"', "--allow", "@pypi")
        self.assert_only_read()

    def test_extra_indexes_and_netrc(self):
        self.write("~/.pip/pip.conf", f"[install]\nindex-url = https://scoped.test/none\nextra-index-url =\n  {MIRROR}/pypi/simple\n")
        self.write("~/.netrc", f"machine other.test login a password b\nmachine mirror.test\n login dev\n password {TOKEN}\n")
        self.assertNotIn("other.test", self.works("@pypi", f"{self.INSTALL}; cat ~/.netrc"))
        self.assertEqual(self.credentials(), {BASIC})

    def test_a_password_in_a_comment_stays_at_home(self):
        self.env["PIP_INDEX_URL"] = f"{MIRROR}/pypi/simple"
        self.write("~/.netrc", f"machine mirror.test login dev password {TOKEN}\n#machine other.test login me password for-another-host\n")
        self.works("@pypi", self.INSTALL)
        self.assertEqual(self.credentials(), {BASIC})

    def test_a_password_that_lacks_its_escapes_is_not_shown(self):
        for password in (f"{TOKEN}/x", f"{TOKEN}#x", f"12?{TOKEN}"):
            self.env["PIP_INDEX_URL"] = f"https://dev:{password}@mirror.test/simple"
            self.assertNotIn(TOKEN, self.assert_stops(["--allow", "@pypi"], "mirror.test", "%2F").stderr)

    def test_the_default_has_its_files_elsewhere(self):
        self.assertEqual(len({rule.split("/")[2] for rule in self.allowed("@pypi")}), 2)


class Others(PresetCase):
    def test_a_denial_covers_the_default_as_well_as_the_mirror(self):
        self.need_programs("npm", "pip3", "go")
        presets = ("@npm", "@pypi", "@go", "@cargo")
        usual = {preset: set(self.allowed(preset)) for preset in presets}
        self.env |= dict.fromkeys(("npm_config_registry", "PIP_INDEX_URL", "GOPROXY"), MIRROR)
        self.write("~/.cargo/config.toml", f'[source.crates-io]\nreplace-with = "a"\n[source.a]\nregistry = "sparse+{MIRROR}"\n')
        for preset in presets:
            self.assertFalse(usual[preset] <= set(self.allowed(preset)), preset)
            denied = set(self.rules("--deny", preset, section="refused"))
            self.assertEqual(denied, usual[preset] | {f"GET,HEAD {MIRROR}/*"})

    def test_github_fetches_and_cannot_push(self):
        self.write("/srv/o/keep")
        self.host("git clone -q --bare . /srv/o/r.git")
        push = "cd r; git commit -q --allow-empty -m two; git push -q origin HEAD:new"
        self.works("@github", "git clone -q https://github.com/o/r.git; git -C r fetch -q")
        self.assert_fails(self.jail(push, "--allow", "@github"), "403")
        self.assertEqual(self.host("git -C /srv/o/r.git branch --list new"), "")
        self.jail(push, "--allow", "github.com")
        self.assertEqual(self.host("git -C /srv/o/r.git branch --list new"), "new")

    def test_go(self):
        self.need_programs("go")
        self.assertEqual(len(self.allowed("@go")), 3)
        module = "module m.test/a\n"
        FILES["/go/m.test/a/@v/v1.0.0.info"] = '{"Version":"v1.0.0"}'
        FILES["/go/m.test/a/@v/v1.0.0.mod"] = module
        FILES["/go/m.test/a/@v/v1.0.0.zip"] = zipped({"m.test/a@v1.0.0/go.mod": module})
        self.write("~/.config/go/env", f"GOPROXY=https://dev:{TOKEN}@mirror.test/go,direct\nGOSUMDB=off\n")
        self.works("@go", "go mod download m.test/a@v1.0.0")
        self.assertEqual(self.credentials(), {BASIC})

    def test_gos_settings_as_people_write_them(self):
        self.need_programs("go")
        self.env["GOENV"] = str(self.write("goenv", "GOPROXY=https://other.test\n"))
        self.assertNotIn("other.test", str(self.allowed("@go")))
        self.env |= {"GOPROXY": f"{MIRROR}/go, https://scoped.test , direct", "GOSUMDB": f"sums+key https://dev:{TOKEN}@mirror.test/sums"}
        self.assertCountEqual(self.allowed("@go"), [f"GET,HEAD {base}/*" for base in (f"{MIRROR}/go", "https://scoped.test", f"{MIRROR}/sums")])
        self.works("@go", f'{CURL} "${{GOSUMDB#* }}/latest"')
        self.assertEqual(self.credentials(), {BASIC})

    def test_cargo(self):
        self.need_programs("cargo")
        self.assertEqual(len(self.allowed("@cargo")), 2)
        crate = tarball({"b-1.0.0/Cargo.toml": '[package]\nname = "b"\nversion = "1.0.0"\n', "b-1.0.0/src/lib.rs": ""})
        FILES["/o/crates/b/1.0.0/download"] = crate
        entry = {"name": "b", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
        self.write("/srv/o/r.git/1/b", json.dumps(entry))
        self.write("/srv/o/r.git/config.json", json.dumps({"dl": f"{MIRROR}/o/crates"}))
        self.host("cd /srv/o/r.git; git init -q; git add .; git commit -qm index; ln -s .git index")
        config = f'[source.crates-io]\nreplace-with = "ours" # ours\n[source]\nours = {{ registry = "{MIRROR}/o/r.git/index" }}\n'
        self.write("~/.cargo/config.toml", config)
        self.write("Cargo.toml", '[package]\nname = "a"\nversion = "0.1.0"\n[dependencies]\nb = "1"\n')
        self.write("src/lib.rs")
        done = self.jail("cargo fetch", "--allow", f"@cargo, GET {MIRROR}/o/crates/*", "--fail-on-deny")
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_cargos_token(self):
        self.write("~/.cargo/config.toml", f'[registries.my-own]\nindex = "sparse+{MIRROR}/cargo/index/"\n')
        self.write("~/.cargo/credentials.toml", f'[registries.my-own]\ntoken = "Bearer {TOKEN}"\n')
        self.works("@cargo", f'{CURL} -H "Authorization: {CARGO_TOKEN}" {MIRROR}/cargo/v1/crates/a')
        self.assertEqual(self.credentials(), {f"Bearer {TOKEN}"})

    def test_a_variable_moves_cargos_registry(self):
        self.write("~/.cargo/config.toml", '[registries.my-own]\nindex = "sparse+https://other.test/index/"\n')
        self.write("~/.cargo/credentials.toml", f'[registries.my-own]\ntoken = "Bearer {TOKEN}"\n')
        self.assertIn("other.test", str(self.allowed("@cargo")))
        self.env["CARGO_REGISTRIES_MY_OWN_INDEX"] = f"sparse+{MIRROR}/cargo/index/"
        self.assertNotIn("other.test", str(self.allowed("@cargo")))
        url = "${CARGO_REGISTRIES_MY_OWN_INDEX#sparse+}"
        self.works("@cargo", f'{CURL} -H "Authorization: {CARGO_TOKEN}" {url}config.json')
        self.assertEqual(self.credentials(), {f"Bearer {TOKEN}"})

    def test_maven(self):
        self.need_programs("mvn")
        self.assertEqual(len(self.allowed("@maven")), 1)
        self.env["SECRET"] = TOKEN
        mirror = "<mirror>\n<id>{}</id><mirrorOf>*</mirrorOf><url> {} </url></mirror>".format
        server = "<server><id>ours</id><username>dev</username><password>${env.SECRET}</password></server>"
        mirrors = f"<!-- {mirror('old', 'https://other.test')} -->{mirror('ours', f'{MIRROR}/closed')}"
        self.write("~/.m2/settings.xml", f'<?xml version="1.0"?><settings><servers>{server}</servers><mirrors>{mirrors}</mirrors></settings>')
        project = "<project><modelVersion>4.0.0</modelVersion>{}</project>".format
        parent = "<groupId>g</groupId><artifactId>p</artifactId><version>1</version>"
        FILES["/closed/g/p/1/p-1.pom"] = project(f"{parent}<packaging>pom</packaging>")
        self.write("pom.xml", project(f"<parent>{parent}</parent><artifactId>a</artifactId>"))
        self.assertEqual(self.allowed("@maven"), [f"GET,HEAD {MIRROR}/closed/*"])
        self.works("@maven", "mvn -B validate")
        self.assertEqual(self.credentials(), {BASIC})

    def test_which_of_mavens_mirrors_stand_for_its_default(self):
        def allowed(mirrored, url=MIRROR):
            self.write("~/.m2/settings.xml", f"<settings><mirrors><mirror><mirrorOf>{mirrored}</mirrorOf><url>{url}</url></mirror></mirrors></settings>")
            return len(self.allowed("@maven"))

        self.assertEqual([allowed(mirrored) for mirrored in ("*", "a, central", "external:*,!central-old")], [1, 1, 1])
        self.assertEqual([allowed(mirrored) for mirrored in ("*,!central", "central-old", "external:http:*")], [2, 2, 2])
        self.assertEqual(allowed("dummy", "http://0.0.0.0/"), 1)  # the usual way to lift Maven's ban on HTTP

    def test_broken_xml_is_an_error_with_its_line(self):
        self.write("~/.m2/settings.xml", f"<settings>\n<password>{TOKEN}</settings>")
        done = self.assert_stops(["--allow", "@maven"], "~/.m2/settings.xml: line 2: mismatched tag")
        self.assertNotIn(TOKEN, done.stderr)

    def test_the_discovery_helper_starts_with_no_arguments_or_variables(self):
        self.need_programs("strace")
        self.env["npm_config_registry"] = f"https://dev:{TOKEN}@mirror.test"
        done = self.call("strace", "-fv", "-e", "trace=execve", self.binary, "explain", "--allow", "@npm")
        self.assertIn('["agentjail-registries"], []', done.stderr)
        self.assertIn("NPM_REGISTRY_LOGIN", done.stdout)

    def use_apt_sources(self, name, text):
        self.need_programs("apt-get")
        for source in self.path("/etc/apt").glob("sources.list.d/*"):
            self.write_system_file(f"apt/sources.list.d/{source.name}", "")
        self.write_system_file("apt/sources.list", "")
        self.write_system_file(f"apt/{name}", text)

    def test_only_apts_sources_are_taken_from_its_files(self):
        key = "Signed-By:\n -----BEGIN PGP PUBLIC KEY BLOCK-----\n Comment: https://other.test\n .\n"
        stanzas = [f"uris: {MIRROR}/a\n# note\n {MIRROR}/b/$(ARCH)/c\n{key}", "URIs: https://denied.test\nEnabled: no\n", f"URIs:{MIRROR}/d"]
        self.use_apt_sources("sources.list.d/lab.sources", "\n".join(stanzas))
        self.assertEqual(self.allowed("@apt"), [f"GET,HEAD {MIRROR}/{path}/*" for path in ("a", "b", "d")])

    def test_apt(self):
        self.use_apt_sources("sources.list", "# deb http://other.test/ a b\ndeb [trusted=yes] http://mirror.test/apt ./\n")
        self.write_system_file("apt/apt.conf", 'Acquire::http::Proxy "http://other.test:8080";\n')
        digest = hashlib.sha256(b"deb").hexdigest()
        FILES["/apt/./Packages"] = FILES["/apt/Packages"] = (
            f"Package: lab-a\nVersion: 1\nArchitecture: all\nFilename: a.deb\nSize: 3\nSHA256: {digest}\n"
        )
        FILES["/apt/a.deb"] = "deb"
        self.assertEqual(self.allowed("@apt"), ["GET,HEAD http://mirror.test/apt/*"])
        self.works("@apt", "apt-get update; apt-get download lab-a; test -f lab-a_1_all.deb")
