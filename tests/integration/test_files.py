# SPDX-License-Identifier: MIT
"""What a box sees of the host's files, and what it can change."""

import os
from pathlib import Path

from lab import layout, mounts, roots
from lab.harness import Case, not_with
from lab.refusals import Because


class Root(Case):
    def test_the_workspace_is_writable_and_the_system_is_not(self):
        self.assert_only(
            ["echo two > file", "mkdir d && mv d e && ln file e/link", "cp /bin/true . && ./true", "cat /etc/os-release"],
            ["touch /new", "touch /usr/new", "touch /etc/new", "echo >> /etc/passwd", "echo >> /etc/resolv.conf"],
        )
        self.assertEqual(self.read("e/link"), "two\n")

    @not_with("--tier gvisor")  # it has a /proc and a /dev of its own
    def test_every_mount_of_the_host_is_nosuid_and_all_but_the_workspace_read_only(self):
        lines = [line.split() for line in self.out("cat /proc/self/mountinfo").splitlines()]
        options = {line[4]: line[5].split(",") for line in lines}
        self.assertLessEqual({"ro", "nosuid", "nodev"}, set(options["/usr"]))
        self.assertLessEqual({"rw", "nosuid", "nodev"}, set(options[str(layout.PROJECT)]))

    def test_the_rest_of_the_host_is_absent(self):
        paths = ["~/.ssh/id_ed25519", "~/other/file", "~/.bash_history", "/home/guest/file", "/srv/file", "/tmp/file"]
        paths += ["/var/tmp/file", f"/run/user/{layout.UID}/file", "~/.config/agentjail/profiles/own.conf"]
        for path in paths:
            self.write(path)
        self.log = None
        self.assert_only(["ls -d file"], [f"ls -d {path}" for path in (*paths, "~/.local/state/agentjail")])

    def test_a_link_in_the_workspace_shows_nothing_more(self):
        self.write("~/.ssh/key", "secret")
        self.host("ln -s ~/.ssh/key absolute; ln -s ../.ssh relative; ln -s file inner")
        self.assert_only(["cat inner"], ["cat absolute", "cat relative/key"])

    def test_scratch_folders_are_private_to_one_run(self):
        paths = ["~/made", "/tmp/made", "/var/tmp/made", "/dev/shm/made"]
        self.assert_only([f"cp /bin/true {path} && {path}" for path in paths], [])
        self.assertEqual([path for path in paths if self.path(path).exists()], [])
        self.assert_only([f"test ! -e {path}" for path in paths], [])

    @not_with("--tier gvisor")  # it has a /proc and a /dev of its own
    def test_dev_holds_the_harmless_devices_only(self):
        harmless = {"null", "zero", "full", "random", "urandom", "tty", "ptmx"}
        self.assertLessEqual(set(self.out("find /dev -xtype b -o -xtype c -not -type l | xargs -n1 basename").split()), harmless)
        self.assert_only(["echo > /dev/null", "head -c1 /dev/urandom", "cat <(echo)", "script -qec tty /dev/null"], [Because("echo > /dev/full", "No space left")])

    def test_the_umask_is_the_callers_and_breaks_nothing(self):
        for mask in ("0077", "0002"):
            self.assertEqual(self.host(f"umask {mask}; $AJ -- sh -c 'umask; id -un'").split(), [mask, "dev"])


class Workspace(Case):
    def test_is_the_enclosing_work_tree(self):
        self.cwd = self.write("a/b/file").parent
        self.assert_only(["echo two > ../../file", "git status"], [])
        self.assertEqual(self.event(event="start")["workspace"], str(layout.PROJECT))

    def test_is_else_the_current_folder(self):
        for name in ("~/plain", "/srv/plain", "/tmp/plain", "~/it's a: b,c\\ é\n"):
            with self.subTest(name):
                self.cwd = self.write(f"{name}/sub/file").parent
                self.write(f"{name}/sibling")
                self.assert_only(["touch new"], ["ls ../sibling"])
                self.assertTrue((self.cwd / "new").exists())

    def test_can_be_named(self):
        other = self.write("~/other/file").parent
        self.assert_only([f"touch {other}/new"], [f"cat {layout.PROJECT}/file"], "--workspace", "../other")
        self.assertTrue((other / "new").exists())

    def test_can_be_reached_through_a_link(self):
        self.assertEqual(self.host("ln -s project ~/link; cd ~/link; $AJ -- sh -c 'cat file $PWD/file'").split(), ["one"] * 2)

    def test_is_never_the_home_or_above(self):
        self.host("ln -s ~ link")
        for folder in ("/", "/home", layout.HOME, "..", "link"):
            with self.subTest(folder):
                self.assert_stops(["--workspace", folder], "home")
        self.cwd = layout.HOME
        self.assert_stops([], "home")

    def test_a_repository_of_dotfiles_does_not_widen_it(self):
        self.host("git init -q ~")
        self.cwd = self.write("~/notes/file").parent
        self.write("~/.ssh/key")
        self.assert_only(["touch new"], ["ls ~/.ssh/key"])

    def test_a_box_cannot_widen_the_next_ones(self):
        for index, script in enumerate(("rm .git/HEAD", "chmod 0 .git")):
            with self.subTest(script):
                self.host(f"git init -q ~/project/inner{index}")
                self.cwd = self.path(f"inner{index}")
                self.jail(script)
                self.assert_only(["touch new"], ["cat ../file"])

    def test_an_empty_git_folder_marks_none(self):
        self.host("mkdir -p sub/.git")
        self.cwd = self.path("sub")
        self.assert_only(["cat ../file"], [])

    def test_a_repository_that_would_take_its_place_is_named(self):
        self.cwd = self.write("a/b/file").parent
        self.assertEqual(self.jail("git init -q below").stderr, "")
        self.assertRegex(self.jail("git init -q ..").stderr, r"a/\.git .*workspace")
        self.assertEqual(self.jail("true", "--workspace", layout.PROJECT).stderr, "")

    def test_must_be_a_folder(self):
        self.assert_stops(["--workspace", "missing"], "missing", "No such file")
        self.assert_stops(["--workspace", "file"], "file", "Not a directory")


class Options(Case):
    def setUp(self):
        super().setUp()
        for name in ("~/data/a", "~/data/sub/b", "~/single", "~/beside", ".env", "keys/key"):
            self.write(name, "kept")

    def assert_kept(self, *names):
        self.assertEqual([self.read(name) for name in names], ["kept"] * len(names))

    @not_with("--tier gvisor")  # chmod reports success, and changes nothing
    def test_ro(self):
        changes = ["echo > ~/data/a", "touch ~/data/new", "rm ~/data/sub/b", "chmod 0 ~/data/a", "echo > ~/single"]
        self.assert_only(["cat ~/data/sub/b ~/single"], [*changes, "cat ~/beside"], "--ro", "~/data", "--ro", "../single")
        self.assert_kept("~/data/a", "~/data/sub/b", "~/single")

    def test_rw(self):
        self.assert_only(["echo x > ~/data/new", "echo y > ~/single"], ["cat ~/beside"], "--rw", "~/data", "--rw", "~/single")
        self.assertEqual((self.read("~/data/new"), self.read("~/single")), ("x\n", "y\n"))

    def test_the_deeper_path_wins_in_any_order(self):
        for first, second in (("--ro=~/data", "--rw=~/data/sub"), ("--rw=~/data/sub", "--ro=~/data")):
            self.assert_only(["touch ~/data/sub/b"], ["touch ~/data/a"], first, second)
        self.assert_only(["touch ~/data/a"], ["touch ~/data/sub/b"], "--ro=~/data/sub", "--rw=~/data")

    def test_ro_inside_the_workspace(self):
        self.assert_only(["touch file"], ["echo > keys/key", "mv keys moved"], "--ro", "keys")

    def test_ro_covers_mounts_beneath(self):
        inner = self.path("~/data/mounted")
        mounts.tmpfs(inner, 0o777)
        self.addCleanup(mounts.unmount, inner)
        self.write(inner / "file")
        self.assert_only([f"cat {inner}/file"], [f"touch {inner}/file"], "--ro", "~/data")

    def test_a_path_through_the_users_own_link(self):
        self.host("ln -s data ~/link")
        self.assert_only(["cat ~/link/a"], ["touch ~/link/a"], "--ro", "~/link")

    def test_a_link_that_a_box_left_cannot_redirect_an_option(self):
        self.jail("mkdir out")
        self.assert_only(["touch out/new"], [], "--rw", "out")
        self.jail("rm -r out; ln -s ~/data out")
        self.assert_stops(["--rw", "out"], "out")

    def test_a_missing_path_is_an_error(self):
        for option in ("--ro", "--rw"):
            self.assert_stops([option, "~/missing"], "missing", "No such file")
        self.assertFalse(self.path("~/missing").exists())

    def test_hide(self):
        reads = ["grep kept .env", "grep -r kept keys", "grep kept ~/data/a", "ln .env copy && grep kept copy"]
        changes = ["echo > .env", "rm .env", "mv keys moved", "touch keys/new", "chmod 777 keys && touch keys/new"]
        hidden = ("--hide=.env", "--hide=keys", "--hide=~/data/a", "--hide=~/beside")
        self.assert_only(["cat file ~/data/sub/b"], [*reads, *changes], "--ro=~/data", *hidden)
        self.assert_kept(".env", "keys/key")

    def test_hide_wins_over_a_deeper_path(self):
        self.assert_only(["cat file"], ["grep kept ~/data/sub/b"], "--hide=~/data", "--ro=~/data/sub")

    def test_hide_follows_a_link(self):
        self.host("ln -s keys/key link")
        self.assert_only(["cat file"], ["grep kept link", "grep kept keys/key"], "--hide=link")


class Layouts(Case):
    def check(self, kind):
        self.wrapper = roots.wrapper(kind)
        script = "only-here; id -un; /bin/sh -c 'cat file'; /usr/bin/env touch made; touch $(command -v only-here) || echo ro"
        self.assertEqual(self.out(script).split(), [kind, "dev", "one", "ro"])
        self.assertTrue(self.path("made").exists())
        self.assertIn("hello from", self.out("curl -sS --cacert /etc/ssl/certs/ca-certificates.crt https://allowed.test", "--allow=allowed.test"))

    def test_merged_usr(self):
        self.check("merged")

    def test_split_usr(self):
        self.check("split")

    def test_nixos(self):
        self.check("nixos")

    def test_a_home_behind_a_link(self):
        os.symlink("/home", "/srv/homes")
        self.env["HOME"] = "/srv/homes/dev"
        self.write("~/.ssh/key")
        self.assert_only(["touch ~/new", "cat ~/project/file"], ["ls ~/.ssh/key"])
        self.assertFalse(Path(layout.HOME, "new").exists())
