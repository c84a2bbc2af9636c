# SPDX-License-Identifier: MIT
"""pip, uv and Poetry, outside a box and inside."""

import hashlib

from installs import OTHER_TOKEN, TOOLS, InstallCase, Private
from lab import certificates, hosts, layout
from test_presets import FILES, MIRROR, TOKEN, zipped

INDEX = f"{MIRROR}/closed/simple"
PROJECT = '[project]\nname = "mine"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = ["a"]\n'


def wheel(name, version):
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"print('{name} {version}')",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    return zipped(files | {f"{info}/RECORD": "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])})


def offer(root, name, *versions):
    links = ""
    for version in versions:
        path = f"{root}/files/{name}-{version}-py3-none-any.whl"
        FILES[path] = wheel(name, version)
        links += f'<a href="{path}#sha256={hashlib.sha256(FILES[path]).hexdigest()}">{path.rpartition("/")[2]}</a>'
    FILES[f"{root}/simple/{name}/"] = f"<!DOCTYPE html><html><body>{links}</body></html>"


class PythonCase(InstallCase):
    preset = "@pypi"
    stores = "~/.cache /tmp/t"

    def setUp(self):
        super().setUp()
        self.env |= dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), str(layout.CA_BUNDLE))
        self.serve_hosts(*self.default_hosts())
        offer("/closed", "a", "1", "2rc1")
        offer("", "a", "0")


class Pip(PythonCase):
    program = "pip3"
    INSTALL = "{} -m pip install -q --target /tmp/t {}; ls /tmp/t".format

    def test_every_file_and_variable_counts(self):
        self.write("~/wheels/b-1-py3-none-any.whl", wheel("b", "1"))
        self.write("~/pins.txt", "c==1\n")
        offer("/extra", "c", "1", "2")
        self.write_system_file("pip.conf", "[global]\ndisable-pip-version-check = true\n")
        self.write("~/.pip/pip.conf", f"[global]\r\nindex-url = https://dev:{TOKEN}@mirror.test/closed/simple\r\n# was {OTHER_TOKEN}\r\n")
        self.write("~/.config/pip/pip.conf", f"[install]\npre = yes\nfind-links = {layout.HOME}/wheels\nextra-index-url =\n  https://scoped.test/extra/simple\n")
        self.env |= {"PIP_CONSTRAINT": f"{layout.HOME}/pins.txt", "PIP_NO_COMPILE": "0"}
        for python in (layout.PYTHON, f"{TOOLS}/bin/python3"):
            seen = self.assert_parity(self.INSTALL(python, "a b c")).done.stdout
            self.assertRegex(seen, r"(?s)a-2rc1.*b-1.*c-1")

    def test_a_safety_setting_holds(self):
        self.write("~/conf/pip.ini", f"[global]\nindex-url = {INDEX}\nrequire-hashes = true\n")
        self.write("~/.netrc", f"default login dev password {TOKEN}\n", 0o600)
        FILES["/closed/simple/a/"] = FILES["/closed/simple/a/"].replace("#sha256", "#other")
        self.env["PIP_CONFIG_FILE"] = f"{layout.HOME}/conf/pip.ini"
        self.assertIn("Hashes are required", self.assert_parity(f"{layout.PYTHON} -m pip install --target /tmp/t a==1 2>&1 | grep require-hashes").done.stdout)

    def test_a_virtual_environments_own_file(self):
        self.host(f"{layout.PYTHON} -m venv --without-pip --system-site-packages ~/venv")
        self.write("~/venv/pip.conf", f"[global]\ndisable-pip-version-check = 1\nindex-url = https://dev:{TOKEN}@mirror.test/closed/simple\n")
        self.env |= {"VIRTUAL_ENV": f"{layout.HOME}/venv", "PATH": f"{layout.HOME}/venv/bin:{self.env['PATH']}"}
        self.assertIn("a-1", self.assert_parity(self.INSTALL("python", "a")).done.stdout)

    def test_a_private_ca(self):
        self.serve(hosts.SPARE, 8443, Private, certificates.issue("private", ["mirror.test"], trusted=False))
        self.write("~/ca.pem", (layout.CERTIFICATES / "private.pem").read_text())
        self.write("~/.pip/pip.conf", "[global]\ndisable-pip-version-check = 1\ncert = ~/ca.pem\nindex-url = https://mirror.test:8443/simple\n")
        del self.env["REQUESTS_CA_BUNDLE"]
        self.assert_parity(self.INSTALL(layout.PYTHON, "a"))
        self.checked(self.inside(layout.PYTHON, "-m", "pip", "download", "a", options=["--allow", "mirror.test:8443"]))

    def test_it_is_not_given_uvs_index(self):
        self.env |= {"UV_DEFAULT_INDEX": INDEX, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        self.assertIn("a-0", self.assert_parity(self.INSTALL(layout.PYTHON, "a")).done.stdout)


class Uv(PythonCase):
    program = "uv"
    SYNC = "rm -rf .venv uv.lock; uv sync -q; cat uv.lock; .venv/bin/python -c 'import a'"

    def setUp(self):
        super().setUp()
        self.env["UV_PYTHON"] = layout.PYTHON
        self.write("pyproject.toml", PROJECT)

    def test_its_own_file_with_a_named_login(self):
        self.write("~/.config/uv/uv.toml", f'prerelease = "allow"\npublish-url = "https://x:{OTHER_TOKEN}@other.test"\n[[index]]\nname = "our-own"\nurl = "{INDEX}"\ndefault = true\n')
        self.env |= {"UV_INDEX_OUR_OWN_USERNAME": "dev", "UV_INDEX_OUR_OWN_PASSWORD": TOKEN, "UV_PUBLISH_TOKEN": OTHER_TOKEN}
        self.assertIn("a 2rc1", self.assert_parity(self.SYNC).done.stdout)
        self.assert_takes_turns("uv sync", "uv sync --locked --offline; uv run python -c 'import a'", ".venv", "uv.lock")

    def test_it_is_not_given_pips_mirror(self):
        self.write("~/.config/pip/pip.conf", f"[global]\nindex-url = https://dev:{TOKEN}@mirror.test/closed/simple\n")
        self.assertIn("a 0", self.assert_parity(self.SYNC).done.stdout)
        self.assert_takes_turns("uv sync", "uv sync", ".venv", "uv.lock")

    def test_a_file_above_the_project_and_netrc(self):
        self.write("~/uv.toml", 'index-url = "https://mirror.test/closed/simple"\ncache-dir = "/srv/cache"\n')
        self.write("~/.netrc", f"machine mirror.test login dev password {TOKEN}\nmachine other.test login a password {OTHER_TOKEN}\n")
        self.write("/srv/cache/keep")
        self.assertIn("a 1", self.assert_parity(self.SYNC).done.stdout)

    def test_a_stored_login_serves_the_projects_index(self):
        self.write("pyproject.toml", f'{PROJECT}[[tool.uv.index]]\nurl = "{INDEX}"\ndefault = true\n')
        self.host(f"uv auth login {INDEX} --username dev --password {TOKEN}")
        self.assertIn("a 1", self.assert_parity(self.SYNC).done.stdout)

    def test_a_login_for_the_projects_index_needs_a_secret(self):
        self.write("pyproject.toml", f'{PROJECT}[[tool.uv.index]]\nname = "ours"\nurl = "{INDEX}"\ndefault = true\n')
        self.env |= {"UV_INDEX_OURS_USERNAME": "dev", "UV_INDEX_OURS_PASSWORD": TOKEN}
        self.assertIn("--secret UV_INDEX_OURS_PASSWORD@HOST", self.run_inside("true").done.stderr)
        self.assertIn("a 1", self.run_inside(self.SYNC, "--secret", "UV_INDEX_OURS_PASSWORD@mirror.test").done.stdout)


class Poetry(PythonCase):
    program = "poetry"

    def setUp(self):
        super().setUp()
        # Its own script names the folder where it was installed.
        self.write_script("~/bin/poetry", f'exec {TOOLS}/bin/python3 -m poetry "$@"')
        self.env["PATH"] = f"{layout.HOME}/bin:{self.env['PATH']}"
        self.write("pyproject.toml", f'{PROJECT}[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = "our-own"\nurl = "{INDEX}"\n')
        self.write("~/.config/pypoetry/auth.toml", f'[http-basic.our-own]\nusername = "dev"\npassword = "{TOKEN}"\n[pypi-token]\npypi = "{OTHER_TOKEN}"\n')

    def test_its_settings_and_a_login(self):
        self.write("~/.config/pypoetry/config.toml", f'[virtualenvs]\nin-project = true\noptions.no-pip = true\n[keyring]\nenabled = false\n[repositories.our-own]\nurl = "{INDEX}"\n')
        self.assert_parity("rm -rf .venv poetry.lock; poetry install -q; cat poetry.lock; .venv/bin/python -c 'import a'")
        self.assert_takes_turns("poetry install", "poetry install | grep 'No dependencies to install'", ".venv", "poetry.lock")

    def test_a_source_that_only_the_project_names(self):
        self.env |= {"POETRY_KEYRING_ENABLED": "false", "POETRY_VIRTUALENVS_OPTIONS_NO_PIP": "true"}
        self.run_outside("poetry install")
        told = self.run_inside("true").done.stderr
        self.assertIn("poetry config repositories.our-own URL", told)
        self.assertIn("virtualenvs.in-project", told)
        self.host(f"poetry config repositories.our-own {INDEX}")
        self.assertIn("a 1", self.run_inside("poetry install; poetry run python -c 'import a'").done.stdout)
