# SPDX-License-Identifier: MIT
"""Stubs: that they keep a path from being created, harm nothing on the host, and do not stay."""

import json
import os
import signal

from lab import layout
from lab.harness import Case
from lab.refusals import Because

TREE = "find . -path ./.git/objects -prune -o -print | sort"


class Stubs(Case):
    CREATE = ["mkdir -p .claude && touch .claude/settings.json", "rmdir .mcp.json && echo x > .mcp.json", "touch .mcp.json/a"]

    def setUp(self):
        super().setUp()
        self.write("~/.claude/settings.json", "{}")
        self.before = self.host(TREE)

    def test_absent_configuration_cannot_be_created_and_nothing_is_left(self):
        self.assert_only(["touch file"], self.CREATE)
        self.assertEqual(self.host(TREE), self.before)

    def test_only_for_agents_that_the_user_has(self):
        self.assertEqual(self.out("ls -A").split(), [".claude", ".git", ".mcp.json", "file"])

    def test_for_a_deep_path(self):
        self.assert_only(["touch a/mine"], [Because("echo x > a/b/c", "Is a directory"), "mv a z"], "--protect", "a/b/c")
        self.assertEqual(os.listdir(self.path("a")), ["mine"])

    def test_git_sees_none(self):
        self.host("mkdir 'n*'")
        box = self.shell("--protect", "a/b/c", "--protect", "odd [name]/", "--protect", "n*/")
        self.assertEqual(self.host("git status --porcelain --untracked-files=all"), "")
        self.assertEqual(box.ask("touch new; git add -A && git status --porcelain"), "A  new")
        self.assertEqual(box.ask("git stash -uq 2>&1 && git clean -fd 2>&1 && git stash pop -q && echo ok"), "ok")
        self.assertEqual(box.finish().stderr, "")

    def test_are_shared_until_the_last_box_ends(self):
        first, second = self.shell(), self.shell()
        first.finish()
        self.assert_refused_in(second, "rmdir .mcp.json")
        self.assertEqual(self.events(event="guard"), [])
        second.finish()
        self.assertEqual(self.host(TREE), self.before)

    def test_many_boxes_at_once(self):
        script = "for i in 1 2 3 4 5 6; do (for j in 1 2 3; do $AJ -- test -d .claude; done) & all+=($!); done"
        self.host(script + '; for p in "${all[@]}"; do wait $p; done')
        self.assertEqual(self.host(TREE), self.before)

    def test_the_next_run_tidies_after_a_crash(self):
        box = self.shell("--protect", "once")
        box.kill()
        self.assertNotEqual(self.host(TREE), self.before)
        self.assert_only(["echo x > once && rm once"], self.CREATE)
        self.assertEqual(self.host(TREE), self.before)

    def test_one_that_the_host_put_to_use_stays(self):
        box = self.shell()
        box.process.send_signal(signal.SIGSTOP)  # or the stub could be back before the file is made
        self.host("echo mine > .claude/mine; rmdir .mcp.json; echo mine > .mcp.json")
        box.process.send_signal(signal.SIGCONT)
        box.finish()
        self.assertEqual(self.host("cat .claude/mine .mcp.json"), "mine\nmine")
        self.assertEqual(self.host("mkdir new; stat -c %a new"), self.host("stat -c %a .claude"))

    def test_a_folder_that_was_made_read_only_stops_the_run(self):
        layout.PROJECT.chmod(0o555)
        self.assert_stops([], ".claude", "--unprotect")


class OnTheHost(Case):
    def setUp(self):
        super().setUp()
        self.write("~/.claude/settings.json", "{}")

    def test_a_pull_and_a_checkout_replace_one_and_bring_it_back(self):
        self.host("git clone -q . ../up; cd ../up; echo {} > .mcp.json; git add .; git commit -qm mcp")
        box = self.shell()
        self.host("git pull -q ../up main")
        self.until(lambda: self.events(action="rearmed", path=str(self.path(".mcp.json"))), "the new mount")
        self.assertEqual(box.ask("cat .mcp.json"), "{}")
        self.assert_refused_in(box, "echo x > .mcp.json")
        self.host("git checkout -q HEAD~")
        self.until(lambda: len(self.events(action="rearmed", path=str(self.path(".mcp.json")))) > 1, "the new stub")
        self.assert_refused_in(box, "rmdir .mcp.json")
        box.finish()
        self.assertEqual(self.host("ls -A"), ".git\nfile")

    def test_a_clean_removes_them_only_for_a_moment(self):
        box = self.shell()
        self.host("git clean -fdxq")
        self.until(lambda: self.events(action="rearmed", path=str(self.path(".mcp.json"))), "the new stub")
        self.assert_refused_in(box, "rmdir .mcp.json")
        self.assertEqual(box.finish().stderr, "")
        self.assertEqual(self.host("ls -A"), ".git\nfile")

    def test_copies_work_and_lose_them_at_their_first_run(self):
        box = self.shell("--protect", "deep/er/one")
        self.host("cp -r . ../plain; cp -a . ../exact; mkdir ../tar; tar c . | tar xpC ../tar")
        self.host(f"""{layout.PYTHON} -c 'import shutil; shutil.copytree(".", "../python")'""")
        for copy in "plain", "exact", "tar", "python":
            self.assertEqual(self.host(f"cd ~/{copy}; $AJ -- true; ls -A"), ".git\nfile", copy)
        self.assert_refused_in(box, "rmdir .mcp.json")

    def test_a_file_that_is_moved_into_one_is_kept_and_reported(self):
        box = self.shell()
        self.host("echo {} > new; mv new .mcp.json")
        self.assertRegex(box.finish().stderr, r"\.mcp\.json +was an empty folder")
        self.assertEqual(self.read(".mcp.json/new"), "{}\n")

    def test_a_package_holds_none(self):
        self.use_agent("claude", [])
        self.write("package.json", '{"name":"app","version":"1.0.0"}')
        for options in (), ("--review",), ("--profile", "opencode"):
            (package,) = json.loads(self.out("npm pack --dry-run --json --no-update-notifier", *options))
            self.assertEqual([file["path"] for file in package["files"]], ["file", "package.json"])

    def test_opencode_sees_nothing_even_beside_another_box(self):
        self.write("~/.config/opencode/.gitignore")
        box = self.shell()
        self.assertTrue(self.path("opencode.json").is_dir())
        self.assert_only(["test ! -e opencode.json"], ["echo x > opencode.json"], "--profile", "opencode")
        self.until(lambda: self.events(action="rearmed", path=str(self.path("opencode.json"))), "the new mount")
        self.assert_refused_in(box, "rm opencode.json")
        self.assertEqual(box.finish().stderr, "")
        self.assertEqual(self.host("ls -A"), ".git\nfile")


class NoneIsLeft(Case):
    OPTIONS = "--protect", "once", "--protect", "deep/er/one"

    def crash(self):
        box = self.shell(*self.OPTIONS)
        box.kill()
        self.assertTrue(self.path("once").is_dir())

    def assert_clean(self, folder="~/project"):
        self.assertEqual(self.host(f"ls -A {folder}"), ".git\nfile")

    def test_in_a_workspace_that_is_renamed_during_the_run(self):
        box = self.shell(*self.OPTIONS)
        self.host("mv ~/project ~/renamed; mkdir ~/project")
        box.finish()
        self.assert_clean("~/renamed")
        self.assertEqual(self.host("ls -A ~/project"), "")

    def test_in_a_workspace_that_is_deleted_during_the_run(self):
        box = self.shell(*self.OPTIONS)
        self.cwd = layout.HOME
        self.host("mv project old; rm -rf old")
        box.finish()
        self.assertEqual(self.host("find . -name project -type d ! -path './.local/*' -o -name stand-ins"), "")

    def test_after_a_crash_and_a_rename(self):
        self.crash()
        self.host("mv ~/project ~/renamed")
        self.cwd = self.path("~/renamed")
        self.jail("true")
        self.assert_clean("~/renamed")

    def test_below_the_top_of_a_copy(self):
        self.write("src/a")
        box = self.shell("--protect", "src/absent")
        self.host("cp -r . ../copy")
        box.finish()
        self.assertEqual(self.host("cd ../copy; ls src; $AJ -- touch src/b; ls src").split(), ["a", "absent", "a", "b"])

    def test_after_a_crash_and_the_loss_of_the_state_folder(self):
        self.crash()
        self.host("rm -r ~/.local/state")
        self.jail("true")
        self.assert_clean()

    def test_of_two_boxes_with_different_state_folders(self):
        first = self.shell(*self.OPTIONS)
        self.env["XDG_STATE_HOME"] = str(self.path("~/other"))
        second = self.shell(*self.OPTIONS)
        first.finish()
        self.assert_refused_in(second, "rmdir once")
        second.finish()
        self.assertEqual(self.events(event="guard"), [])
        self.assert_clean()

    def test_of_the_first_release(self):
        self.crash()
        self.host(f"""rm -r once deep; mkdir -p sub/folder; touch sub/empty; echo mine > sub/used
            {layout.PYTHON} -c 'import os; os.mknod("sub/socket", 0o140000); os.mknod("unlisted", 0o140000)'
            printf '%s\\0' 3$PWD/sub/folder 2$PWD/sub/empty 2$PWD/sub/used 1$PWD/sub/socket > $(find ~/.local -name stand-ins)""")
        self.jail("true")
        self.assertEqual(self.host("ls . sub").split(), [".:", "file", "sub", "sub:", "used"])

    def test_but_the_users_own_empty_folders_stay(self):
        self.crash()
        self.host("rmdir once; mkdir once own; mkdir -m 1777 shared; mkdir sticky; chmod +t sticky")
        self.jail("true", "--protect", "own/", "--protect", "shared/")
        self.assertEqual(self.host("ls").split(), ["file", "once", "own", "shared", "sticky"])
