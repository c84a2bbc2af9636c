# SPDX-License-Identifier: MIT
"""Toolchains in the home, as made-up copies of the layouts that their installers leave."""

from lab import layout
from lab.harness import Case
from lab.refusals import Because

# Prints a file that lies somewhere beside the program's real place.
BESIDE = 'cat "$(dirname "$(realpath "$0")")/{}"'.format


class ToolCase(Case):
    def on_path(self, *folders):
        self.env["PATH"] = ":".join([*(str(self.path(folder)) for folder in folders), self.env["PATH"]])

    def link(self, name, target):
        self.host(f"mkdir -p '{self.path(name).parent}'; ln -s {target} '{self.path(name)}'")

    def check(self, commands, secrets=(), caches=()):
        """Each command prints "works", no secret can be read, and each cache is the box's own."""
        for secret in secrets:
            self.write(secret, "made-up-token")
        # A secret is either absent from the box, or covered by an empty file.
        unreadable = [f"test ! -e {secret} || test -r {secret} -a ! -s {secret}" for secret in secrets]
        self.assert_only(
            [f"{command} | grep -x works" for command in commands] + [f"mkdir -p {c} && touch {c}/new" for c in caches] + unreadable,
            [f"touch $(command -v {command})" for command in commands],
        )
        for cache in caches:
            self.assertFalse(self.path(f"{cache}/new").exists())


class Managers(ToolCase):
    def test_nvm(self):
        node = "~/.nvm/versions/node/v22.1.0"
        self.write_script(f"{node}/lib/node_modules/tool/cli", BESIDE("data"))
        self.write(f"{node}/lib/node_modules/tool/data", "works")
        self.write("~/.nvm/.cache/old")
        self.link(f"{node}/bin/tool", "../lib/node_modules/tool/cli")
        self.on_path(f"{node}/bin")
        self.check(["tool"], [f"{node}/etc/npmrc", "~/.npmrc"], ["~/.npm", "~/.nvm/.cache"])

    def test_fnm_through_its_link_for_each_shell(self):
        node = "~/.local/share/fnm/node-versions/v22.1.0/installation"
        self.write_script(f"{node}/bin/tool", BESIDE("../lib/data"))
        self.write(f"{node}/lib/data", "works")
        self.link(f"{self.env['XDG_RUNTIME_DIR']}/fnm_multishells/77", node)
        self.on_path(f"{self.env['XDG_RUNTIME_DIR']}/fnm_multishells/77/bin")
        self.check(["tool"], [f"{node}/etc/npmrc", "~/.local/share/other/file"])

    def test_pyenv(self):
        self.write_script("~/.pyenv/shims/tool", 'exec "$PYENV_ROOT/versions/$(cat "$PYENV_ROOT/version")/bin/tool"')
        self.write("~/.pyenv/version", "3.12.1")
        self.write_script("~/.pyenv/versions/3.12.1/bin/tool", "echo works")
        self.env["PYENV_ROOT"] = str(self.path("~/.pyenv"))
        self.on_path("~/.pyenv/shims")
        self.check(["tool"], ["~/.pypirc", "~/.config/pip/pip.conf", "~/.pyenv/versions/3.12.1/pip.conf"], ["~/.cache/pip"])

    def test_rustup(self):
        self.write_script("~/.cargo/bin/rustup", "exec ~/.rustup/toolchains/stable/bin/${0##*/}")
        self.link("~/.cargo/bin/tool", "rustup")
        self.write_script("~/.rustup/toolchains/stable/bin/tool", "echo works")
        self.on_path("~/.cargo/bin")
        self.check(["tool"], ["~/.cargo/credentials.toml", "~/.cargo/config.toml"], ["~/.cargo/registry"])

    def test_rustup_moved_by_variables(self):
        self.write_script("/srv/cargo/bin/tool", 'exec "$RUSTUP_HOME/tool"')
        self.write_script("/srv/rustup/tool", "echo works")
        self.env |= {"CARGO_HOME": "/srv/cargo", "RUSTUP_HOME": "/srv/rustup"}
        self.on_path("/srv/cargo/bin")
        self.check(["tool"], ["/srv/cargo/credentials.toml"], ["${CARGO_HOME:-~/.cargo}/registry"])

    def test_mise(self):
        self.write_script("~/.local/bin/mise", "exec ~/.local/share/mise/installs/$(cat ~/.config/mise/config.toml)/bin/tool")
        self.write("~/.config/mise/config.toml", "tool/1.0")
        self.write_script("~/.local/share/mise/installs/tool/1.0/bin/tool", "echo works")
        self.link("~/.local/share/mise/shims/tool", "~/.local/bin/mise")
        self.on_path("~/.local/share/mise/shims")
        secrets = "~/.config/mise/age.txt", "~/.local/share/mise/installs/tool/1.0/etc/npmrc"
        self.check(["tool"], secrets, ["~/.cache/mise"])

    def test_asdf(self):
        self.write_script("~/.asdf/shims/tool", "exec ~/.asdf/installs/$(tr ' ' / < ~/.tool-versions)/bin/tool")
        self.write("~/.tool-versions", "tool 1.0")
        self.write_script("~/.asdf/installs/tool/1.0/bin/tool", "echo works")
        self.on_path("~/.asdf/shims")
        self.check(["tool"], ["~/.asdf/installs/tool/1.0/etc/npmrc"])

    def test_volta(self):
        self.write_script("~/.volta/bin/volta-shim", 'touch "$VOLTA_HOME/tmp/work" && cat "$VOLTA_HOME/tools/image/data"')
        self.link("~/.volta/bin/tool", "~/.volta/bin/volta-shim")
        self.write("~/.volta/tools/image/data", "works")
        self.write("~/.volta/tmp/old")
        self.env["VOLTA_HOME"] = str(self.path("~/.volta"))
        self.on_path("~/.volta/bin")
        self.check(["tool"], ["~/.volta/tools/image/node/22.1.0/etc/npmrc"], ["~/.volta/tmp"])

    def test_go(self):
        self.write_script("~/sdk/go1.23/bin/tool", BESIDE("../src/data"))
        self.write("~/sdk/go1.23/src/data", "works")
        self.write("~/sdk/go1.23/pkg/tool/compile")
        self.write_script("~/go/bin/installed", "echo works")
        self.on_path("~/sdk/go1.23/bin", "~/go/bin")
        self.check(["tool", "installed"], ["~/go/src/private/main.go", "~/.netrc"], ["~/go/pkg/mod", "~/.cache/go-build"])

    def test_homebrew(self):
        self.write_script("/srv/brew/Cellar/tool/1.0/bin/tool", "cat /srv/brew/opt/library/data")
        self.write("/srv/brew/Cellar/library/2.0/data", "works")
        self.link("/srv/brew/opt/library", "../Cellar/library/2.0")
        self.link("/srv/brew/bin/tool", "../Cellar/tool/1.0/bin/tool")
        self.on_path("/srv/brew/bin")
        self.check(["tool"], ["/srv/brew/etc/npmrc", "/srv/brew/var/postgres/data", "/srv/brew/etc/homebrew/brew.env"])

    def test_conda(self):
        for prefix in "~/conda", "~/conda/envs/active", "~/conda/envs/idle":
            self.write(f"{prefix}/conda-meta/state", '{"env_vars": {"KEY": "made-up-token"}}')
        self.write_script("~/conda/condabin/conda", "python3 -m json.tool ~/conda/conda-meta/state >/dev/null && echo works")
        self.write_script("~/conda/envs/active/bin/tool", BESIDE("../ssl/data"))
        self.write("~/conda/envs/active/ssl/data", "works")
        self.write("~/conda/pkgs/urls.txt")
        self.on_path("~/conda/envs/active/bin", "~/conda/condabin")
        names = ".condarc", "condarc", "pip.conf", "etc/conda/activate.d/env_vars.sh"
        secrets = [f"~/conda/{prefix}{name}" for prefix in ("", "envs/active/", "envs/idle/") for name in names]
        self.check(["conda", "tool"], secrets, ["~/conda/pkgs"])
        self.assertEqual(self.out("grep -rl token ~/conda"), "")

    def test_a_nix_profile(self):
        self.write_script("/srv/store/aaa-tool/bin/tool", "cat /srv/store/bbb-library/data")
        self.write("/srv/store/bbb-library/data", "works")
        self.link("/srv/store/ccc-profile/bin/tool", "/srv/store/aaa-tool/bin/tool")
        self.link("~/.local/state/nix/profiles/profile-3-link", "/srv/store/ccc-profile")
        self.link("~/.local/state/nix/profiles/profile", "profile-3-link")
        self.link("~/.nix-profile", "~/.local/state/nix/profiles/profile")
        # The lab cannot add /nix to the root, so this line stands for the shipped one.
        self.write("~/.config/agentjail/agentjail.conf", "system = /srv/store")
        self.on_path("~/.nix-profile/bin")
        self.check(["tool"], ["~/.config/nix/nix.conf"])

    def test_native_installers(self):
        self.write_script("~/.local/share/single/versions/2.1.0", "echo works")
        self.link("~/.local/bin/single", "~/.local/share/single/versions/2.1.0")
        self.write_script("~/.local/share/bundle/2025.1/bundle", BESIDE("data"))
        self.write("~/.local/share/bundle/2025.1/data", "works")
        self.link("~/.local/bin/bundle", "../share/bundle/2025.1/bundle")
        self.write_script("~/.own/bin/own", "echo works")
        self.on_path("~/.local/bin", "~/.own/bin")
        secrets = "~/.local/share/single/auth.json", "~/.local/share/bundle/auth.json", "~/.own/auth.json"
        self.check(["single", "bundle", "own"], secrets, ["~/.local/share/single"])

    def test_pipx_with_a_python_of_its_own(self):
        venv = "~/.local/share/pipx/venvs/tool"
        self.write(f"{venv}/bin/tool", f"#!{self.path(venv)}/bin/python\n", 0o755)
        self.write(f"{venv}/pyvenv.cfg")
        self.write_script("~/pythons/new/bin/python", BESIDE("../lib/data"))
        self.write("~/pythons/new/lib/data", "works")
        self.link(f"{venv}/bin/python", "~/pythons/new/bin/python")
        self.link("~/.local/bin/tool", f"{venv}/bin/tool")
        self.on_path("~/.local/bin")
        self.check(["tool"], [f"{venv}/pip.conf"])

    def test_those_that_variables_moved(self):
        roots = {
            "ASDF_DATA_DIR": ["installs/node/1/etc/npmrc", "installs/rust/1/credentials.toml", "installs/python/1/pip.conf"],
            "MISE_DATA_DIR": ["installs/node/1/etc/npmrc", "installs/python/1/pip.conf"],
            "PYENV_ROOT": ["versions/1/pip.conf"],
            "VOLTA_HOME": ["tools/image/node/1/etc/npmrc"],
        }
        for name in roots:
            self.env[name] = f"/srv/{name}"
            self.write_script(f"/srv/{name}/shims/{name}", BESIDE("../data"))
            self.write(f"/srv/{name}/data", "works")
            self.on_path(f"/srv/{name}/shims")
        self.check(list(roots), [f"/srv/{name}/{secret}" for name, secrets in roots.items() for secret in secrets])

    def test_one_that_is_linked_to_another_disk(self):
        self.write_script("/srv/asdf/shims/tool", "cat ~/.asdf/data")
        self.write("/srv/asdf/data", "works")
        self.write("/srv/asdf/tmp/old")
        self.link("~/.asdf", "/srv/asdf")
        self.on_path("~/.asdf/shims")
        self.check(["tool"], ["/srv/asdf/installs/node/1/etc/npmrc"], ["~/.asdf/tmp"])

    def test_one_in_a_linked_folder_that_the_box_has_for_itself(self):
        self.write("~/.config/agentjail/agentjail.conf", "config = ~/.config/helper/\n")
        self.host("mv ~/.config ~/dotfiles; ln -s dotfiles ~/.config")
        self.env["NVM_DIR"] = str(self.path("~/.config/nvm"))
        self.write_script("~/dotfiles/nvm/versions/node/v1/bin/tool", "cat ~/.config/nvm/data")
        self.write("~/dotfiles/nvm/data", "works")
        self.on_path("~/.config/nvm/versions/node/v1/bin")
        self.check(["tool"], [f"~/.config/nvm/versions/node/{name}" for name in ("v1/etc/npmrc", "v1/.npmrc", "v2/etc/npmrc")])

    def test_a_home_that_is_reached_by_a_link(self):
        self.write_script("~/.cargo/bin/tool", "cat ~/.rustup/data")
        self.write("~/.rustup/data", "works")
        self.link("/tmp/alias", layout.HOME)
        self.env["HOME"] = "/tmp/alias"
        self.on_path("/tmp/alias/.cargo/bin")
        self.check(["tool"], ["~/.cargo/credentials.toml"])


class Command(ToolCase):
    def run_it(self, *words):
        done = self.cli("--", *words)
        return done.stdout.strip() or done.stderr

    def test_a_script_comes_without_its_neighbours(self):
        self.write("~/Downloads/private", "private")
        script = self.write_script("~/Downloads/script", "echo works; cat ~/Downloads/private")
        self.assertEqual(self.run_it(script), "works")
        self.assertEqual(self.run_it("../Downloads/script"), "works")

    def test_with_its_dependencies(self):
        self.write_script("~/tools/node_modules/tool/cli", BESIDE("../dependency/data") + " ~/tools/private")
        self.write("~/tools/node_modules/dependency/data", "works")
        self.write("~/tools/private", "private")
        self.link("~/tools/node_modules/.bin/tool", "../tool/cli")
        self.assertEqual(self.run_it(self.path("~/tools/node_modules/.bin/tool")), "works")

    def test_a_package_that_is_linked_from_its_source(self):
        self.write_script("~/src/tool/dist/cli", BESIDE("../data") + " ~/src/tool/.env")
        self.write("~/src/tool/package.json", "{}")
        self.write("~/src/tool/data", "works")
        self.write("~/src/tool/.env", "private")
        self.link("~/.npm-global/lib/node_modules/tool", "~/src/tool")
        self.link("~/.npm-global/bin/tool", "../lib/node_modules/tool/dist/cli")
        self.on_path("~/.npm-global/bin")
        self.assertEqual(self.run_it("tool"), "works")
        self.assertEqual(self.out("cat ~/src/tool/data"), "")

    def test_with_its_interpreter(self):
        interpreter = self.write_script("~/language/bin/run", BESIDE("../lib/data"))
        self.write("~/language/lib/data", "works")
        self.assertEqual(self.run_it(self.write("~/scripts/tool", f"#!{interpreter} -x\n", 0o755)), "works")


class Limits(ToolCase):
    def test_wide_folders_on_path_show_nothing(self):
        self.write_script("~/bin/tool", "echo works")
        self.link("~/bin/folder", "~/other")
        self.link("~/bin/document", "~/other/private")
        self.link("~/everything", "/")
        self.on_path("~", "/home", "/", "/tmp", "~/.config", "~/.local", "~/.ssh", "~/bin/..", "~/everything", "~/bin")
        secrets = "~/file", "~/other/private", "~/lib/file", "~/.config/a/file", "~/.local/share/a", "~/.ssh/key", "/tmp/file"
        self.check(["tool"], secrets)

    def test_what_a_box_could_have_written_shows_nothing(self):
        other = self.write_script("~/other/bin/private", "echo token")
        self.write_script("tools/own", "echo works")
        self.link("tools/planted", other)
        self.link("planted-folder", other.parent)
        self.write("script", f"#!{other}\n", 0o755)
        self.on_path("tools", "planted-folder")
        self.assert_only(["own"], [*(Because(name, "command not found") for name in ("planted", "private")), f"cat {other}"])
        for command in "planted", "./script", "tools/planted":
            done = self.cli("--", command)
            self.assertEqual(done.stdout, "")
            self.assertIn(done.returncode, (126, 127))

    def test_a_toolchain_that_is_not_on_path_stays_out(self):
        self.write("~/.nvm/nvm.sh", "here")
        self.write_script("~/.nvm/versions/node/v1/bin/tool", "true")
        self.assertEqual(self.out("cat ~/.nvm/nvm.sh"), "")
        self.on_path("~/.nvm/versions/node/v1/bin")
        self.assertEqual(self.out("cat ~/.nvm/nvm.sh"), "here")

    def test_odd_entries_and_very_many_links(self):
        self.write_script("~/many/real", "echo works")
        self.host("cd ~/many; ln -s loop loop; python3 -c 'import os\nfor i in range(3000): os.symlink(f\"../gone/{i}\", str(i))'")
        self.on_path("~/missing", "~/many/real", "~/many", "~/many/")
        self.env["PATH"] += f"::.:relative:~/literal:{layout.HOME}/many/loop"
        self.check(["real"])


class EarlierWorkspaces(ToolCase):
    def test_what_an_earlier_box_planted_brings_nothing_in(self):
        private = self.write_script("~/private/deploy", "echo made-up-token")
        self.jail(
            f"mkdir bin tools; ln -s {private} bin/planted; echo '#!{private}' >bin/crafted;"
            "echo 'echo works' >tools/own; ln -s ../tools/own bin/own; chmod +x bin/crafted tools/own"
        )
        self.on_path("bin")
        self.cwd = self.write("~/second/file").parent
        self.assert_only(["own"], [f"cat {private}"])
        done = self.cli("crafted")
        self.assert_fails(done, "its interpreter is not in the box", 126)
        self.assertRegex(done.stderr, "planted is not used: a box could have made the link.*\n  fix: ")
        self.assert_stops(["--ro", self.path("bin/planted")], "a box could have made the link")
