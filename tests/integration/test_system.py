# SPDX-License-Identifier: MIT
"""System folders show the system only: what is the user's in them stays out of the box."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from lab import mounts
from lab.harness import Case

BESIDE = 'cat "$(dirname "$(realpath "$0")")/{}"'.format
RUNNER = "/opt/runner"
JOB = f"{RUNNER}/_work/a/a"


class SystemCase(Case):
    """self.write() makes files and folders of dev's; system() makes root's."""

    def setUp(self):
        super().setUp()
        self.need_root()
        mounts.tmpfs(Path("/usr/local"))
        self.addCleanup(mounts.unmount, Path("/usr/local"))
        for folder in "/opt", "/etc":
            self.addCleanup(self.remove_new, folder, set(os.listdir(folder)))
        self.system("/opt/vendor/data")

    @staticmethod
    def remove_new(folder, before):
        for path in (Path(folder, name) for name in set(os.listdir(folder)) - before):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def system(self, name, text="public", mode=0o644):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        Path(name).chmod(mode)

    def on_path(self, *folders):
        self.env["PATH"] = ":".join([*folders, self.env["PATH"]])

    def work_in(self, folder):
        self.write(f"{folder}/file", "one")
        self.host(f"git -C {folder} init -q")
        self.cwd = Path(folder)

    def check(self, permitted, secrets, *options):
        for secret in secrets:
            if not Path(secret).exists():
                self.write(secret, "made-up")
        self.assert_only(["cat /opt/vendor/data", *permitted], [f"cat {path}" for path in secrets], *options)

    def facts(self, section, *words):
        return {fact["what"] for fact in json.loads(self.subcommand("explain", "--json", *words).stdout)[section]}


class OwnFiles(SystemCase):
    def test_a_runner(self):
        self.work_in(JOB)
        self.env["GITHUB_OUTPUT"] = f"{RUNNER}/_work/_temp/output"
        secrets = [f"{RUNNER}/.credentials", f"{RUNNER}/_work/b/b/file", self.env["GITHUB_OUTPUT"]]
        self.check(["touch new", "git status"], secrets)
        self.assertEqual(self.facts("left_out"), {RUNNER})
        self.assertIn(f"--ro {RUNNER}", self.subcommand("explain").stdout)

    def test_wherever_the_workspace_is(self):
        kept = ["/opt/ci/pool/a/readme", "/usr/local/etc/readme", "/usr/local/share/readme", "/etc/app/readme"]
        for path in kept:
            self.system(path)
        self.write("/usr/local/share/vault/key").parent.chmod(0o700)
        self.write("/etc/token", mode=0o600)
        secrets = ["/opt/key", "/opt/ci/key", "/opt/ci/pool/a/runner/key", "/usr/local/runner/key", "/usr/local/etc/key"]
        secrets += ["/usr/local/share/vault/key", "/etc/token", "/etc/mine/key"]
        self.check([f"cat {path}" for path in kept], secrets)

    def test_a_known_place_at_any_depth(self):
        deep = "/opt/a/b/c/d/e/f"
        self.system(f"{deep}/readme")
        self.work_in(f"{deep}/work/a")
        self.env |= {"GITHUB_ENV": f"{deep}/temp/env", "XDG_DATA_HOME": f"{deep}/data"}
        self.check([f"cat {deep}/readme"], [f"{deep}/work/b", f"{deep}/temp/env", f"{deep}/data/key"])

    def test_a_home_and_a_state_folder(self):
        self.write("/opt/me/state/other")
        self.env |= {"HOME": "/opt/me/home", "XDG_STATE_HOME": "/opt/me/state"}
        self.check(["touch ~/new"], ["/opt/me/home/key", "/opt/me/state/other", "/opt/me/key"])

    def test_what_only_the_users_group_can_read(self):
        os.chown(self.write("/opt/team/key").parent, 0, -1)
        os.chown("/opt/team/key", 0, -1)
        os.chmod("/opt/team", 0o750)
        self.check([], ["/opt/team/key"])

    def test_a_system_folder_that_the_user_owns(self):
        self.system("/usr/local/vendor/data")
        shutil.chown("/usr/local", "dev")
        self.check(["cat /usr/local/vendor/data"], ["/usr/local/mine/key"])

    def test_a_public_file_in_etc_stays(self):
        self.write("/etc/machine-info", "public")
        self.check(["cat /etc/machine-info"], ["/opt/key"])

    def test_ro_and_rw_show_it(self):
        self.write(f"{RUNNER}/docs/a"), self.write(f"{RUNNER}/out/a")
        options = "--ro", f"{RUNNER}/docs", "--rw", f"{RUNNER}/out"
        self.check([f"cat {RUNNER}/docs/a", f"touch {RUNNER}/out/b"], [f"{RUNNER}/key"], *options)
        for folder in RUNNER, "/opt":
            self.assertEqual(self.out(f"cat {RUNNER}/key", "--ro", folder), "made-up")
            self.assertEqual(self.facts("left_out", "--ro", folder), set())

    def test_git_keeps_a_worktree_that_is_left_out(self):
        self.work_in(JOB)
        self.host(f"git add file; git commit -qm one; git worktree add -q {RUNNER}/other")
        self.check(["git worktree prune"], [f"{RUNNER}/other/file"])
        self.host(f"git -C {RUNNER}/other status")
        self.cwd = Path(f"{RUNNER}/other")
        self.check(["git commit -q --allow-empty -m two"], [f"{JOB}/file"])

    def test_as_root(self):
        self.become_root()
        secrets = [f"{RUNNER}/.credentials", f"{RUNNER}/_work/b/file", "/usr/local/temp/output"]
        for path in *secrets, f"{JOB}/file":
            self.system(path)
        self.cwd, self.log = Path(JOB), None
        self.env["GITHUB_OUTPUT"] = secrets[-1]
        self.check(["touch new"], secrets)

    def test_under_sudo(self):
        self.work_in(JOB)
        self.become_root()
        self.check(["touch new"], [f"{RUNNER}/.credentials", "/opt/key"])

    def test_too_many_are_refused_with_a_fix(self):
        self.system("/opt/spool/readme")
        for number in range(1001):
            self.write(f"/opt/spool/{number}")
        self.assert_stops([], "more than 1000", "--hide")
        self.check([], ["/opt/spool/1"], "--hide", "/opt/spool")

    def test_explain_says_when_the_search_is_cut_short(self):
        self.system("/opt/large/readme")
        subprocess.run(["touch", *map(str, range(4200))], cwd="/opt/large", check=True)
        self.assertIn("searched in part", self.subcommand("explain").stdout)


class Toolchains(SystemCase):
    def test_a_tool_cache(self):
        node = "/opt/hostedtoolcache/node/22.1.0/x64"
        self.write_script(f"{node}/bin/tool", BESIDE("../lib/data"))
        self.write(f"{node}/lib/data")
        self.on_path(f"{node}/bin")
        self.check(["tool"], ["/opt/hostedtoolcache/other/key", f"{node}/etc/npmrc"])

    def test_conda(self):
        self.write_script("/opt/conda/bin/tool", BESIDE("../ssl/data"))
        self.write("/opt/conda/ssl/data"), self.write("/opt/conda/conda-meta/history")
        self.write("/opt/conda/.condarc", "made-up")
        self.check([], ["/opt/conda/ssl/data"])
        self.on_path("/opt/conda/bin")
        self.assertEqual(self.out("tool && cat /opt/conda/.condarc && echo works"), "works")
        self.assertEqual(self.facts("left_out"), set())

    def test_homebrew_in_usr_local(self):
        self.write_script("/usr/local/Cellar/tool/1.0/bin/tool", "cat /usr/local/opt/library/data")
        self.write("/usr/local/Cellar/library/2.0/data"), self.write("/usr/local/opt/x"), self.write("/usr/local/bin/x")
        self.host("cd /usr/local; ln -s ../Cellar/library/2.0 opt/library; ln -s ../Cellar/tool/1.0/bin/tool bin")
        self.check(["tool"], ["/usr/local/var/postgres/data", "/usr/local/src/key"])

    def test_the_users_libraries_beside_the_systems_programs(self):
        self.system("/usr/local/bin/tool", "#!/bin/sh\ncat /usr/local/lib/data", 0o755)
        self.write("/usr/local/lib/data"), self.write_script("/usr/local/bin/mine", "true")
        self.check(["tool", "mine"], ["/usr/local/src/key"])

    def test_a_link_from_the_systems_programs(self):
        self.write_script("/opt/jdk/bin/tool", BESIDE("../lib/data")), self.write("/opt/jdk/lib/data")
        self.system("/usr/local/bin/x"), self.system("/etc/choices/x")
        os.symlink("/opt/jdk/bin/tool", "/etc/choices/tool")
        os.symlink("/etc/choices/tool", "/usr/local/bin/tool")
        self.check(["tool"], ["/opt/jdk/key"])

    def test_the_interpreter_of_a_system_script(self):
        self.write("/opt/python/bin/sh", Path("/bin/sh").read_bytes(), 0o755)
        self.system("/usr/local/bin/tool", "#!/opt/python/bin/sh\necho works", 0o755)
        self.assertEqual(self.cli("tool").stdout, "works\n")

    def test_a_runner_on_path_is_no_toolchain(self):
        self.work_in(JOB)
        self.write_script(f"{RUNNER}/_work/_tool/bin/tool", "true")
        self.on_path(RUNNER, f"{RUNNER}/_work/_tool/bin")
        self.check(["tool"], [f"{RUNNER}/.credentials"])

    def test_a_jobs_temporary_folder_on_path(self):
        self.work_in(JOB)
        temp = f"{RUNNER}/_work/_temp"
        self.env |= {"RUNNER_TEMP": temp, "GITHUB_OUTPUT": f"{temp}/_runner_file_commands/set_output_1"}
        for name in "_runner_file_commands/set_output_1", "git-credentials-1.config", "a-b-c-d-e.sh", "notes":
            self.write(f"{temp}/{name}", "marker")
        self.write_script(f"{temp}/tool", "echo works")
        self.on_path(temp)
        self.assertEqual(self.out(f"tool; grep -rl marker {temp}").split(), ["works", f"{temp}/notes"])

    def test_a_command_that_is_left_out_has_a_fix(self):
        tool = self.write_script("/opt/mine/tool", "echo works")
        self.assertEqual(self.cli(tool).stdout, "works\n")
        self.host(f"ln -s {tool} link")
        self.assert_fails(self.cli("./link"), f"left out.*\n  fix: --ro {tool}", 127)
        self.assertEqual(self.cli("--ro", tool, "./link").stdout, "works\n")
        self.assert_fails(self.cli("--hide", tool.parent, tool), "hidden.*\n  fix: ")

    def test_a_script_that_misses_a_program_has_a_fix(self):
        tool = self.write_script("/opt/mine/tool", "echo works")
        self.assert_fails(self.jail(str(tool)), "/opt/mine\n  fix: .*PATH", 127)
        self.assertEqual(self.jail("exit 1").stderr, "")


class AboveTheWorkspace(Case):
    def setUp(self):
        super().setUp()
        for name in "team/a/file", "team/b/file", "team/key", "readme":
            self.write(f"/srv/work/all/{name}")
        self.team = "/srv/work/all/team"
        self.cwd = Path(self.team, "a")

    def test_it_can_be_hidden(self):
        refused = [f"cat {self.team}/key", f"cat {self.team}/b/file", f"touch {self.team}/new"]
        for view in "--ro", "--rw":
            options = view, "/srv/work", "--hide", self.team, "--ro", f"{self.team}/b"
            self.assert_only(["touch new", "cat /srv/work/all/readme"], refused, *options)
        self.assertIn("but for the workspace", self.subcommand("explain", *options).stdout)

    def test_it_cannot_be_moved(self):
        refused = ["mv /srv/work/all /srv/work/moved", f"mv {self.team} /srv/work/all/moved"]
        self.assert_only(["touch /srv/work/all/new"], refused, "--rw", "/srv/work", "--hide", self.team)

    def test_a_toolchain_in_it_is_hidden_too(self):
        self.write_script(f"{self.team}/bin/tool", "echo works")
        self.env["PATH"] += f":{self.team}/bin"
        self.assertEqual(self.cli("tool").stdout, "works\n")
        self.assert_fails(self.cli("--hide", self.team, "tool"), "hidden.*\n  fix: ", 127)

    def test_a_worktree_keeps_its_repository_and_its_protections(self):
        main = f"{self.team}/b"
        self.host(f"cd {main}; git init -q; git add file; git commit -qm one; git worktree add -q ../tree")
        self.cwd = Path(self.team, "tree")
        options = "--ro", "/srv/work", "--hide", self.team, "--ro", f"{main}/.git/refs/tags"
        self.assert_only(["git commit -q --allow-empty -m two"], [f"cat {main}/file", "git tag new"], *options)
        self.assertIn("git will not work", self.jail("true", "--rw", "/srv/work", "--hide", self.team).stderr)

    def test_the_home(self):
        self.cwd = self.path(".")
        self.write("~/docs/key")
        self.assert_only(["touch new ~/new", "git status"], ["cat ~/docs/key"], "--hide", "~", "--ro", "~/docs")

    def test_the_root_cannot(self):
        self.assert_stops(["--hide", "/"], "cannot hide /")
