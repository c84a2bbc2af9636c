# SPDX-License-Identifier: MIT
"""go and cargo, outside a box and inside."""

import hashlib
import json

from installs import OTHER_TOKEN, TOOLS, InstallCase, Redirect
from lab import layout
from test_presets import FILES, MIRROR, TOKEN, tarball, zipped


class Go(InstallCase):
    preset = "@go"
    program = "go"
    stores = "~/go ~/.cache/modules"
    TIDY = "go mod tidy; go list -m all; cat go.sum"

    def setUp(self):
        super().setUp()
        self.serve_hosts(*self.default_hosts())
        self.write("go.mod", "module mine\n\ngo 1.19\n\nrequire m.test/a v1.0.0\n")
        self.write("main.go", 'package main\n\nimport _ "m.test/a"\n')

    def offer(self, root):
        module = "module m.test/a\n"
        FILES[f"{root}/m.test/a/@v/v1.0.0.info"] = '{"Version":"v1.0.0"}'
        FILES[f"{root}/m.test/a/@v/v1.0.0.mod"] = module
        FILES[f"{root}/m.test/a/@v/v1.0.0.zip"] = zipped({"m.test/a@v1.0.0/go.mod": module, "m.test/a@v1.0.0/a.go": "package a\n"})

    def test_its_settings_and_a_login(self):
        self.offer("/closed")
        self.host(f"go env -w GOPROXY=https://scoped.test:443,{MIRROR}/closed GONOSUMDB=m.test GOFLAGS=-modcacherw GOVCS='*:off' GOMODCACHE=$HOME/.cache/modules")
        self.write("~/.netrc", f"machine mirror.test login dev password {TOKEN}\nmachine other.test login a password {OTHER_TOKEN}\n")
        self.env |= {"CGO_ENABLED": "0", "GOOGLE_API_KEY": OTHER_TOKEN}
        self.assert_parity(f"{self.TIDY}; go env GOPROXY GOSUMDB GONOSUMDB GOFLAGS GOVCS GOMODCACHE CGO_ENABLED")
        self.assert_takes_turns("go mod tidy", "go mod download; go mod verify", "", "go.sum")

    def test_the_default_proxy_redirects_to_its_bucket(self):
        self.offer("")
        self.env |= {"GONOSUMDB": "m.test", "GOFLAGS": "-modcacherw"}
        FILES["/proxy-golang-org-prod/a.zip"] = FILES["/m.test/a/@v/v1.0.0.zip"]
        FILES["/m.test/a/@v/v1.0.0.zip"] = Redirect("https://storage.googleapis.com/proxy-golang-org-prod/a.zip?Signature=a%2Fb")
        self.assertIn("storage.googleapis.com", [request.headers["host"] for request in self.assert_parity(self.TIDY).requests])
        self.assertIn("refused", self.out("curl -s https://storage.googleapis.com/another-bucket/a", "--allow", "@go"))


class Cargo(InstallCase):
    preset = "@cargo"
    program = "cargo"
    stores = "~/.cargo/registry ~/.cache/rust/registry"
    FETCH = "rm -f Cargo.lock; cargo fetch -q; cat Cargo.lock"

    def setUp(self):
        super().setUp()
        if not (TOOLS / "bin/cargo").exists():
            self.skipTest("needs a cargo with sparse registries; run `make deps check-parity`")
        self.env["PATH"] = f"{TOOLS}/bin:{self.env['PATH']}"
        self.serve_hosts()
        crate = tarball({"b-1.0.0/Cargo.toml": '[package]\nname = "b"\nversion = "1.0.0"\n', "b-1.0.0/src/lib.rs": ""})
        FILES["/closed/crates/b/1.0.0/download"] = crate
        FILES["/closed/index/1/b"] = json.dumps({"name": "b", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()})
        FILES["/closed/index/config.json"] = json.dumps({"dl": f"{MIRROR}/closed/crates", "auth-required": True})
        self.write("src/lib.rs")
        self.depend('"1"')

    def depend(self, how):
        self.write("Cargo.toml", f'[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\nb = {how}\n')

    def test_a_mirror_with_a_token_and_other_settings(self):
        mirror = f'[source.crates-io]\nreplace-with = "our-own"\n[registries.our-own]\nindex = "sparse+{MIRROR}/closed/index/"\n'
        others = '[registry]\nglobal-credential-providers = ["cargo:token"]\n[alias]\nwhere = ["metadata", "--no-deps", "--format-version=1"]\n[build]\ntarget-dir = "project/out"\n'
        self.write("~/.cargo/config.toml", mirror + others)
        self.write("~/.cargo/credentials.toml", f'[registry]\ntoken = "{OTHER_TOKEN}"\n[registries.our-own]\ntoken = "Bearer {TOKEN}"\n')
        self.assertIn("project/out", self.assert_parity(f"{self.FETCH}; cargo where").done.stdout)
        self.assert_takes_turns("cargo check", "cargo check --locked", "out", "Cargo.lock")

    def test_another_home_a_file_above_the_project_and_a_variable(self):
        self.depend('{ version = "1", registry = "ours" }')
        self.write("~/.cache/rust/config.toml", '[registry]\nglobal-credential-providers = ["cargo:token"]\n')
        self.write("~/.cargo/config.toml", f'[registries]\nours = {{ index = "sparse+{MIRROR}/closed/index/" }}\n')
        self.env |= {"CARGO_HOME": f"{layout.HOME}/.cache/rust", "CARGO_REGISTRIES_OURS_TOKEN": TOKEN, "CARGO_REGISTRY_TOKEN": OTHER_TOKEN}
        self.assert_parity(self.FETCH)

    def test_a_vendored_folder(self):
        self.write("~/vendor/b/Cargo.toml", '[package]\nname = "b"\nversion = "1.0.0"\n')
        self.write("~/vendor/b/src/lib.rs")
        self.write("~/vendor/b/.cargo-checksum.json", '{"files":{}}')
        self.write("~/.cargo/config", f'[source.crates-io]\nreplace-with = "here"\n[source.here]\ndirectory = "{layout.HOME}/vendor"\n')
        self.assertEqual(self.run_inside(self.FETCH).done.stdout, self.run_outside(self.FETCH).done.stdout)
        self.assertEqual(self.default_hosts(), [])
