# SPDX-License-Identifier: MIT
"""agentjail share: one more path for a running box."""

import os

from lab import layout
from lab.harness import Case, not_with


class Share(Case):
    def setUp(self):
        super().setUp()
        self.write("~/src/lib/notes", "shared")

    def share(self, path, *words):
        done = self.subcommand("share", *words, self.path(path))
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_read_only_and_then_writable(self):
        box = self.shell()
        self.assert_refused_in(box, "cat ~/src/lib/notes")
        self.share("~/src/lib")
        self.assertEqual(box.ask("cat ~/src/lib/notes"), "shared")
        self.assert_refused_in(box, "echo x > ~/src/lib/notes")
        self.assertIn("already", self.share("~/src/lib/notes"))
        said = self.share("~/src/lib", "--rw")
        self.assertEqual(", at /run/agentjail/shared/" in said, layout.runs_with("--tier gvisor"))
        box.ask(f"echo new > {said.split()[-1]}/made")
        self.assertEqual(self.read("~/src/lib/made"), "new\n")
        changes = [event["change"] for event in self.events(event="policy")]
        self.assertEqual(changes, [f"{key} = {layout.HOME}/src/lib" for key in ("ro", "rw")])

    def test_one_file_a_link_and_places_outside_the_home(self):
        for path in "/tmp/shots/a b.png", "/tmp/shots/other.png", "/srv/data/in", "~/real/file":
            self.write(path, "seen")
        self.host("ln -s real ~/link")
        box = self.shell()
        self.share("/tmp/shots/a b.png")
        self.share("~/link/file")
        self.share("/srv/data", "--rw")
        self.assertEqual(box.ask("cat /tmp/shots/* ~/link/file /srv/data/in; echo out > /srv/data/out"), "seen" * 3)
        self.assertEqual(self.read("/srv/data/out"), "out\n")
        self.assert_refused_in(box, "mkdir /srv/beside")

    def test_what_the_host_has_replaced_can_be_shared_again(self):
        box = self.shell()
        for path, file in ("~/shot", "~/shot"), ("~/src/lib", "~/src/lib/notes"):
            for version in "123":
                self.host(f"rm -rf {path}")
                self.write(file, version)
                place = self.share(path).splitlines()[0].split()[-1]
                self.assertEqual(box.ask(f"cat {place}{file.removeprefix(path)}"), version)
                self.assertIn("already", self.share(path))
        self.assert_refused_in(box, f"echo x > {place}/notes")

    def test_a_shared_path_is_not_taken_for_lost_work(self):
        self.write("~/shots/a.png")
        box = self.shell()
        self.share("~/shots/a.png")
        self.share("~/src/lib", "--rw")
        box.ask("echo x > ~/src/lib/made; echo x > ~/shots/stray")
        self.assertRegex(box.finish().stderr, r"outside the workspace.*\n  ~/shots/stray\n  fix")

    def test_what_is_hidden_in_it_stays_hidden(self):
        self.write("~/src/lib/key", "secret")
        box = self.shell("--hide", self.path("~/src/lib/key"))
        self.share("~/src")
        self.assertEqual(box.ask("cat ~/src/lib/notes ~/src/lib/key"), "shared")
        self.host("cd ~/src/lib; echo newer > new; mv new key")
        self.until(lambda: self.events(event="guard", action="rearmed"), "the remount")
        self.assertEqual(box.ask("cat ~/src/lib/notes ~/src/lib/key"), "shared")
        self.assertIn("lib/key", box.finish().stderr)

    def test_a_repository_is_protected_and_audited(self):
        self.host("cd ~/src/lib; git init -q; git add .; git commit -qm one")
        before = self.host("ls -AR ~/src/lib/.git/hooks; ls -A ~/src/lib")
        box = self.shell("--protect", self.path("~/src/lib/absent"))
        self.assertIn("read-only", self.share("~/src/lib", "--rw"))
        self.assertEqual(box.ask("cd ~/src/lib; echo x > notes; git commit -qam two && echo done"), "done")
        self.host("git -C ~/src/lib config a.b c")
        self.until(lambda: self.events(event="guard", action="rearmed"), "the remount")
        for script in "echo x > .git/hooks/pre-commit", "echo x >> .git/config", "mv .git old", "rmdir absent", "mv ~/src ~/moved":
            self.assert_refused_in(box, f"cd ~/src/lib; {script}")
        box.ask("cd ~/src/lib; git init -q inner; git -C inner config core.fsmonitor ./run")
        self.assertRegex(box.finish().stderr, r"inner/\.git/config.*can run commands")
        self.assertEqual(self.host("rm -rf ~/src/lib/inner; ls -AR ~/src/lib/.git/hooks; ls -A ~/src/lib"), before)

    def test_a_link_that_the_box_makes_leads_no_later_share(self):
        box = self.shell()
        self.share("~/src/lib", "--rw")
        self.write("~/private/key")
        box.ask("ln -s ~/private ~/src/lib/link")
        self.assert_fails(self.subcommand("share", self.path("~/src/lib/link")), "a box could have made the link", 125)
        box.finish()
        self.assert_stops(["--ro", self.path("~/src/lib/link")], "a box could have made the link")

    def test_refusals_leave_the_box_as_it_was(self):
        self.write("~/hidden/key")
        self.write("~/decoy/file")
        self.host("git init -q ~/remote; git -C ~/remote remote add origin https://me:made-up-password-123@allowed.test/r")
        box = self.shell("--hide", self.path("~/hidden"))
        box.ask("ln -s /tmp ~/decoy")
        for words, cause in (
            (["~/absent"], "No such file"),
            (["~/hidden/key"], "hidden"),
            (["~/.local/state/agentjail"], "hidden"),
            (["~"], "of its own|would cover"),
            (["/"], "would cover"),
            (["/proc/1"], "of its own"),
            (["~/decoy/file"], "mount point"),
            (["~/remote", "--rw"], "credential"),
            ([".git/config", "--rw"], "protected"),
            (["~/src", "ffffffff"], "ffffffff"),
        ):
            with self.subTest(words):
                self.assert_fails(self.subcommand("share", self.path(words[0]), *words[1:]), cause, 125)
        self.share("~/src")
        self.assertEqual(box.ask("cat ~/src/lib/notes ~/hidden/key /tmp/file"), "shared")

    def test_what_runs_outside_the_box_stays_out_of_its_reach(self):
        self.write("~/.ssh/config")
        self.write_script("~/tools/revoke", "true")
        self.host("git remote add origin git@allowed.test:repo.git")
        self.env["PATH"] += f":{layout.HOME}/bin"
        self.write("~/bin/tool")
        secret = "--secret", "T@allowed.test", "--secret-from", "T=cmd:echo made-up-value-0123456789", "--secret-revoke", "T=~/tools/revoke"
        box = self.shell("--push", "agent/*", *secret)
        for path in "~/.ssh", "~/bin/tool":
            self.assert_fails(self.subcommand("share", "--rw", self.path(path)), "--push runs programs", 125)
        self.share("~/tools", "--rw")
        self.assert_refused_in(box, "echo false >> ~/tools/revoke")
        self.assertEqual(box.ask("echo new > ~/tools/other && echo written"), "written")

    def test_a_file_with_tokens_is_hidden_also_with_a_kept_home_and_a_review(self):
        self.write("~/src/lib/tool.json", '{"api_key": "ghp_' + "a1B2" * 9 + '"}')
        self.write("~/policy.conf", "token-file = ~/src/lib/tool.json\ndotenv = mask\n")
        box = self.shell("--home", "keep", "--review", "--policy", self.path("~/policy.conf"))
        self.share("~/src/lib")
        self.assertEqual(box.ask("cat ~/src/lib/*"), "shared")

    def test_the_folder_above_the_workspace(self):
        self.host("mkdir ~/src/work; mv ~/project ~/src/work/app; mkdir ~/project")
        self.cwd = self.path("~/src/work/app")
        box = self.shell("--hide", self.path("~/src/work"))
        self.assert_fails(self.subcommand("share", "../.."), "holds the hidden", 125)
        box.finish()
        box = self.shell("--protect", "file")
        if layout.runs_with("--tier gvisor"):
            self.assert_fails(self.subcommand("share", "../.."), "would cover", 125)
            return
        for words in [], ["--rw"]:
            self.share("~/src", *words)
            self.assertEqual(box.ask("echo a > new; mv new ~/src/work/app/moved; cat ../../lib/notes"), "shared")
            self.assertEqual(box.ask("git config a.b c && echo x > .git/hooks/held && echo ok"), "ok")
            self.assertEqual(box.ask("touch ../../lib/made && echo made"), "made" if words else "")
        self.host("echo two > new; mv new file")
        self.until(lambda: self.events(event="guard", action="rearmed"), "the remount")
        for script in "echo x > file", "echo x > ~/src/work/app/file", "mv ~/src/work ~/src/moved":
            self.assert_refused_in(box, script)
        self.assertEqual(self.host("cat moved; ls .git/hooks/held 2>/dev/null || true"), "a")
        self.assertNotIn("moved", box.finish().stderr)

    @not_with("--tier gvisor")
    def test_for_root(self):
        self.become_root()
        for name in "work", "lib":
            os.mkdir(f"/srv/{name}", 0o700)
        self.cwd, self.log = "/srv/work", None
        box = self.shell()
        self.share("/srv/lib", "--rw")
        self.assertEqual(self.subcommand("exec", "--", "sh", "-c", "echo made > /srv/lib/file").returncode, 0)
        self.assertEqual((box.ask("cat /srv/lib/file"), os.stat("/srv/lib/file").st_uid), ("made", 0))
