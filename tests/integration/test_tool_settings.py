# SPDX-License-Identifier: MIT
"""What a box gets of the settings of Python's, Rust's, Go's and Java's tools. tests/parity runs the real ones."""

import json

import test_presets
from lab import layout
from lab.harness import CURL
from test_presets import BASIC, MIRROR, TOKEN

OTHER = "MadeUpTokenForPublishing987"
# `mvn --encrypt-master-password` made the first, and `mvn --encrypt-password` the second, of TOKEN.
MASTER = "{Ag4B7ARYstoHtf9fI5Yn05zh31snTtSndgcBOc4A9jM=}"
ENCRYPTED = "{dUcrX26GMbkHBDeb0LLhk0K7dRvd5GrKLthJXXRBBACSCQHbfx51zAdqymv2ROjN}"


class SettingsCase(test_presets.PresetCase):
    def shown(self, preset, script, *options):
        """What the script prints, which has no credential, and what agentjail says."""
        done = self.jail(script, "--allow", preset, *options)
        for credential in (TOKEN, OTHER, ENCRYPTED):
            self.assertNotIn(credential, done.stdout + done.stderr)
        return done

    def assert_logs_in(self, preset, password):
        self.works(preset, f'{CURL} -u "dev:$({password})" {MIRROR}/closed/a')
        self.assertEqual(self.credentials(), {BASIC})

    def left_out(self, preset):
        return json.dumps(json.loads(self.subcommand("explain", "--json", "--allow", preset).stdout))


class Python(SettingsCase):
    def setUp(self):
        super().setUp()
        self.need_programs("pip3")

    def install(self, tool):
        self.write_script(f"~/bin/{tool}", "")
        self.env["PATH"] += f":{layout.HOME}/bin"

    def test_each_tool_keeps_its_own_index(self):
        public = self.allowed("@pypi")
        self.write("~/.config/pip/pip.conf", f"[global]\nindex-url = {MIRROR}/simple\n")
        self.assertEqual(self.allowed("@pypi"), [f"GET,HEAD {MIRROR}/*"])
        self.assertNotIn("mirror.test", self.shown("@pypi", "env").stdout)
        self.install("uv")
        self.assertCountEqual(self.allowed("@pypi"), [f"GET,HEAD {MIRROR}/*", *public])
        self.write("~/.config/uv/uv.toml", '\ufeffindex = [\r\n { url = "https://scoped.test/a/simple", default = true }, # ours\r\n]')
        self.assertCountEqual(self.allowed("@pypi"), [f"GET,HEAD {MIRROR}/*", "GET,HEAD https://scoped.test/a/*"])

    def test_uvs_login_goes_to_the_index_of_its_name(self):
        self.env |= {"UV_INDEX": f"our-own={MIRROR}/closed/simple", "UV_INDEX_OUR_OWN_PASSWORD": TOKEN, "UV_INDEX_THEIRS_PASSWORD": OTHER}
        self.assert_logs_in("@pypi", "echo $UV_INDEX_OUR_OWN_PASSWORD")
        self.assertIn("--secret UV_INDEX_THEIRS_PASSWORD@HOST", self.shown("@pypi", "env").stderr)

    def test_poetrys_login_needs_a_url_from_the_user(self):
        self.write("~/.config/pypoetry/auth.toml", f'[http-basic.our-own]\nusername = "dev"\npassword = "{TOKEN}"\n[pypi-token]\npypi = "{OTHER}"\n')
        self.write("pyproject.toml", '[[tool.poetry.source]]\nname = "our-own"\nurl = "https://other.test/simple"\n')
        self.assertIn("poetry config repositories.our-own URL", self.shown("@pypi", "cat ~/.config/pypoetry/*").stderr)
        self.assertNotIn("other.test", str(self.allowed("@pypi")))
        self.write("~/.config/pypoetry/config.toml", f'[repositories.our-own]\nurl = "{MIRROR}/closed/legacy/"\n')
        self.assert_logs_in("@pypi", "grep password ~/.config/pypoetry/auth.toml | cut -d'\"' -f2")

    def test_a_repository_around_the_workspace_has_no_say(self):
        self.cwd = self.write("~/work/inner/pyproject.toml").parent
        self.write("~/work/uv.toml", 'index-url = "https://other.test/simple"\n')
        self.host("git init -q")
        self.assertIn("other.test", str(self.allowed("@pypi")))
        self.host("git init -q ~/work")
        self.assertNotIn("other.test", str(self.allowed("@pypi")))
        self.assertIn(f"--ro {layout.HOME}/work/uv.toml", self.shown("@pypi", "true").stderr)

    def test_the_file_of_a_python_in_pyenv(self):
        self.write_script("~/.pyenv/shims/tool", "cat ~/.pyenv/versions/3.12/pip.conf")
        self.write("~/.pyenv/versions/3.12/pip.conf", f"[global]\nindex-url = https://dev:{TOKEN}@mirror.test/closed/simple\n")
        self.env["PATH"] += f":{layout.HOME}/.pyenv/shims"
        self.assert_logs_in("@pypi", "tool | grep -oP '(?<=dev:).*(?=@)'")

    def test_what_cannot_work_is_reported(self):
        self.write("~/.config/pip/pip.conf", f"[global]\nproxy = http://dev:{OTHER}@other.test\nkeyring-provider = import\nclient-cert = /a.pem\nonly-binary = :all:\n")
        done = self.shown("@pypi", "cat ~/.config/pip/pip.conf")
        self.assertIn("only-binary", done.stdout)
        self.assertNotIn("proxy", done.stdout)
        for setting in ("proxy", "keyring-provider", "client-cert"):
            self.assertIn(f"pip's {setting}", done.stderr)

    def test_a_cache_that_the_box_cannot_write_moves(self):
        self.env["PIP_CACHE_DIR"] = str(self.write("/srv/cache/keep").parent)
        script = 'mkdir -p "$PIP_CACHE_DIR/a" && echo $PIP_CACHE_DIR'
        self.assertEqual(self.shown("@pypi", script).stdout, f"{layout.HOME}/.cache/pip")
        self.assertIn("--rw /srv/cache", self.left_out("@pypi"))
        self.assertEqual(self.shown("@pypi", script, "--rw", "/srv/cache").stdout, "/srv/cache")

    def test_a_local_index_is_mounted_but_never_the_whole_home(self):
        self.write("~/my wheels/a.whl", "wheel")
        self.write("~/notes", "private")
        self.env["PIP_FIND_LINKS"] = f"file://{layout.HOME}/my%20wheels {layout.HOME}"
        done = self.shown("@pypi", "cat ~/my\\ wheels/a.whl ~/notes")
        self.assertEqual(done.stdout, "wheel")
        self.assertIn(f"--ro {layout.HOME}\n", done.stderr)


class Others(SettingsCase):
    def test_a_file_in_view_is_covered_by_its_copy(self):
        self.write("~/.m2/settings.xml", f"<settings><offline>true</offline><servers><server><password>{OTHER}</password></server></servers></settings>")
        self.write("~/dotfiles/gradle", f"colour=blue\nreleasePwd={OTHER}\n")
        self.write("~/.gradle/init.gradle", f"ext.shade = 'dark'\next.password = '{OTHER}'")
        self.host("ln -s ../dotfiles/gradle ~/.gradle/gradle.properties")
        script = "cat ~/.m2/settings.xml ~/.gradle/gradle.properties ~/.gradle/init.gradle ~/dotfiles/gradle"
        for folders in (["~/.m2", "~/.gradle", "~/dotfiles"], ["~/dotfiles"]):
            self.assertRegex(self.shown("@maven", script, *(f"--ro={folder}" for folder in folders)).stdout, "(?s)offline.*blue.*dark")

    def test_the_systems_file_is_covered_too(self):
        self.write_system_file("pip.conf", f"[global]\nindex-url = https://dev:{TOKEN}@mirror.test/closed/simple\n")
        self.shown("@pypi", "cat /etc/pip.conf")
        self.assert_logs_in("@pypi", "grep -oP '(?<=dev:).*(?=@)' /etc/pip.conf")

    def test_with_no_preset_the_settings_enter_and_no_credential_does(self):
        files = {
            "requirements.txt": ("~/.config/pip/pip.conf", f"[global]\nindex-url = https://dev:{TOKEN}@mirror.test/\n"),
            "go.mod": ("~/.config/go/env", f"GOPROXY=https://dev:{TOKEN}@mirror.test/\n"),
            "Cargo.toml": ("~/.cargo/config.toml", f'[registries.a]\nindex = "{MIRROR}"\ntoken = "{TOKEN}"\n'),
            "gradlew": ("~/.gradle/init.gradle", f"maven {{ url 'https://dev:{TOKEN}@mirror.test/' }}"),
        }
        for manifest, (path, text) in files.items():
            self.write(path, text)
            self.assertEqual(self.out(f"cat {path}"), "")
            self.write(manifest)
            self.assertIn("mirror.test", self.shown("other.test", f"cat {path}").stdout)
        self.assertEqual(self.rules("--allow", "other.test"), ["other.test"])

    def test_a_box_with_a_network_gets_them_for_a_subfolder_or_no_project(self):
        self.write("~/.npmrc", f"ignore-scripts=true\n//mirror.test/:_authToken={TOKEN}\nproxy=http://other.test\n")
        self.write("~/.config/go/env", "GOPROXY=off\n")
        script = "cat ~/.npmrc ~/.config/go/env 2>/dev/null"
        done = self.shown("other.test", script)
        self.assertEqual(("ignore-scripts=true" in done.stdout, "GOPROXY" in done.stdout, done.stderr), (True, False, ""))
        self.write("server/go.mod")
        self.assertIn("GOPROXY=off", self.shown("other.test", script).stdout)
        self.assertEqual(self.out(script), "")

    def test_a_broken_file_stops_only_a_project_of_its_tool(self):
        self.write("~/.m2/settings.xml", "<settings><mirrors>")
        self.write("server/pom.xml")
        done = self.shown("other.test", "echo ran")
        self.assertEqual(done.stdout, "ran")
        self.assertIn("the box lacks your settings for maven", done.stderr)
        self.write("pom.xml")
        self.assert_stops(["--allow", "other.test"], "settings.xml")

    def test_python_with_a_module_is_that_tool(self):
        self.write("~/.config/pip/pip.conf", "[global]\nrequire-hashes = true\n")
        self.assertEqual(self.cli("--", layout.PYTHON, "-m", "pip", "config", "get", "global.require-hashes").stdout, "true\n")

    def test_gos_bucket_comes_with_its_default_proxy(self):
        self.need_programs("go")
        self.assertIn("storage.googleapis.com/proxy-golang-org-prod/*", str(self.allowed("@go")))
        self.write("~/.config/go/env", f"GOPROXY={MIRROR}\nGOSUMDB=off\nGOFLAGS=-mod=mod\n")
        self.assertEqual(self.allowed("@go"), [f"GET,HEAD {MIRROR}/*"])
        self.assertEqual(self.shown("@go", "go env GOFLAGS").stdout, "-mod=mod")

    def test_cargos_credential_program_is_reported(self):
        self.write("~/.cargo/config.toml", f'[registries.ours]\nindex = "sparse+{MIRROR}/"\ncredential-provider = ["cargo:libsecret"]\n')
        self.assertIn("CARGO_REGISTRIES_OURS_TOKEN", self.shown("@cargo", "true").stderr)

    def test_mavens_profile_with_an_encrypted_password(self):
        repository = "<repositories><repository><id>ours</id><url>${base}/closed</url></repository></repositories>"
        profile = f"<profile><properties><base>{MIRROR}</base><db.pwd>{OTHER}</db.pwd></properties>{repository}</profile>"
        server = f"<server><id>ours</id>\n<password>{ENCRYPTED}</password>\n</server>"
        self.write("~/.m2/settings.xml", f"<settings><servers>{server}</servers><profiles>{profile}</profiles></settings>")
        self.assertIn("does not decrypt", self.shown("@maven", "cat ~/.m2/*").stderr)
        self.write("~/.m2/settings-security.xml", f"<settingsSecurity><master>{MASTER}</master></settingsSecurity>")
        self.assertNotIn(MASTER, self.shown("@maven", "cat ~/.m2/*").stdout)
        self.assert_logs_in("@maven", "grep password ~/.m2/settings.xml | sed 's/<[^>]*>//g'")

    def test_mavens_variable_can_be_a_secret(self):
        self.write("~/.m2/settings.xml", "<settings><servers><server><id>a</id><password>${env.MINE}</password></server></servers></settings>")
        self.env["MINE"] = TOKEN
        self.assertIn("${env.MINE}", self.shown("@maven", "cat ~/.m2/settings.xml; env").stdout)
        self.shown("@maven", f'{CURL} -u "dev:$MINE" {MIRROR}/closed/a', "--secret", "MINE@mirror.test")
        self.assertEqual(self.credentials(), {BASIC})

    def test_gradle_takes_no_notice_of_mavens_mirror(self):
        usual = self.allowed("@maven")
        self.write("~/.m2/settings.xml", f"<settings><mirrors><mirror><mirrorOf>*</mirrorOf><url>{MIRROR}</url></mirror></mirrors></settings>")
        self.write("~/.gradle/gradle.properties")
        self.assertCountEqual(self.allowed("@maven"), [*usual, f"GET,HEAD {MIRROR}/*"])
        self.assertLess(set(self.allowed("@maven")), set(self.allowed("@gradle")))

    def test_gradles_properties(self):
        lines = [f"nexusUrl = {MIRROR}/closed".replace(":", "\\:"), f"nexusPassword {TOKEN[:5]}\\\r\n   {TOKEN[5:]}", f"! {OTHER}"]
        lines += [f"signingKey=a\\n\\\n {OTHER}", "systemProp.https.proxyHost=other.test", "org.gradle.dependency.verification=strict"]
        self.write("~/.gradle/gradle.properties", "\r\n".join(lines))
        done = self.shown("@maven", "cat ~/.gradle/gradle.properties; env")
        self.assertIn("verification=strict", done.stdout)
        self.assertIn("the proxy in gradle.properties", done.stderr)
        self.assert_logs_in("@maven", "sed -n s/nexusPassword=//p ~/.gradle/gradle.properties")
