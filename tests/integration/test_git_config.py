# SPDX-License-Identifier: MIT
"""git writes a private config in the box. Harmless settings reach the real one, and the rest is held."""

import subprocess

from lab import layout, mounts
from lab.harness import ALLOW, Case, not_with
from test_injection import INJECT, Call, call_names

UP = ("--rw", "~/up.git")
SUBMODULE = "git -c protocol.file.allow=always submodule -q"
COPY = "$(readlink .git/config)"


class ConfigCase(Case):
    def setUp(self):
        super().setUp()
        self.host("git clone -q --bare . ../up.git; git remote add origin ~/up.git; git fetch -q")
        self.before = self.read(".git/config")

    def quietly(self, script, *options):
        done = self.jail(f"set -e; {script}", *options)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout

    def real(self, key):
        return self.host(f"git config -f .git/config --get-all {key} || true")

    def held(self, verb, *more):
        return self.subcommand(verb, "--held", *more)


class Carried(ConfigCase):
    def test_upstreams_follow_their_branches(self):
        self.quietly("git switch -qc topic; git push -qu origin topic; git branch -m work; git pull -q", *UP)
        self.assertEqual(self.host("git rev-parse --abbrev-ref work@{u}"), "origin/topic")
        self.quietly("git switch -q --track origin/topic; git branch -qu origin/main work")
        self.assertEqual(self.host("git rev-parse --abbrev-ref topic@{u} work@{u}"), "origin/topic\norigin/main")
        self.quietly("git switch -q main; git branch -qD topic work")
        self.assertEqual(self.read(".git/config"), self.before)

    def test_a_plain_push_needs_an_upstream_as_it_does_outside(self):
        self.assert_fails(self.jail("git switch -qc topic; git push", *UP), "has no upstream")
        self.host("git config --global push.autoSetupRemote true")
        self.quietly("git push -q >/dev/null", *UP)
        self.assertEqual(self.real("branch.topic.remote"), "origin")

    def test_comments_order_and_mode_stay(self):
        text = self.before + '# mine\n[branch "main"] ; why\n  Remote=origin # kept\n\tmerge = refs/heads/old\n[x]\n\ty'
        self.write(".git/config", text, 0o640)
        self.quietly("git branch -qu origin/main; git config pull.ff only")
        self.assertEqual(self.read(".git/config"), text.replace("old", "main") + "\n[pull]\n\tff = only\n")
        self.assertEqual(self.path(".git/config").stat().st_mode & 0o777, 0o640)

    def test_a_new_remote_is_carried_only_if_the_run_reaches_it(self):
        add = "git remote add near https://allowed.test/a.git; git remote add far https://denied.test/a.git"
        done = self.jail(f"{add}; git remote add here ~/project; git config branch.main.remote far", *ALLOW)
        self.assertIn("new remote: near, at https://allowed.test/a.git", done.stderr)
        self.assertEqual(self.host("git remote"), "near\norigin")
        self.assertEqual(self.real("branch.main.remote"), "")
        self.assertEqual(self.out("git remote | xargs", "--allow", "denied.test"), "far here near origin")
        self.assertEqual(self.host("git remote"), "near\norigin")

    def test_sparse_checkout_and_maintenance(self):
        self.host("mkdir a b; touch a/1 b/2; git add .; git commit -qm folders")
        self.quietly("git sparse-checkout set a; git maintenance register")
        self.assertEqual(self.host("git sparse-checkout list; git config maintenance.auto"), "a\nfalse")
        self.quietly("git sparse-checkout disable")
        self.assertEqual(self.host("git config core.sparseCheckout; ls b"), "false\n2")

    def test_from_a_linked_worktree(self):
        self.host("git config extensions.worktreeConfig true; git worktree add -q ../tree -b side")
        self.cwd = self.path("~/tree")
        self.quietly("git push -qu origin side; git config --worktree core.sparseCheckout false", *UP)
        self.assertEqual(self.host("git config branch.side.remote; git config core.sparseCheckout"), "origin\nfalse")

    def test_a_relative_include_still_counts(self):
        self.write("shared.conf", "[x]\n\ty = included\n")
        self.host("git config include.path ../shared.conf")
        self.assertEqual(self.quietly("git config pull.ff only; git config x.y"), "included")
        self.assert_only(["git config x.y"], ["echo >> shared.conf"])

    def test_as_root(self):
        self.become_root()
        for owner, value in ("dev", "false"), ("root", "only"):
            self.host(f"chown -R {owner}: .")
            self.quietly(f"git config pull.ff {value}")
            self.assertEqual(self.real("pull.ff"), value)


class Submodules(ConfigCase):
    def setUp(self):
        super().setUp()
        self.host(f"{SUBMODULE} add ../up.git lib; git commit -qm lib; git push -q origin main; git clone -q ~/up.git ../fresh")
        self.cwd = self.path("~/fresh")

    def test_init_update_and_sync(self):
        self.quietly(f"{SUBMODULE} update --init", *UP)
        self.assertEqual(self.real("submodule.lib.url"), str(self.path("~/up.git")))
        self.quietly(f"{SUBMODULE} sync; {SUBMODULE} update; git -C lib branch -qt side origin/main", *UP)
        self.assertEqual(self.host("git -C lib config branch.side.remote"), "origin")

    def test_deinit(self):
        self.host(f"{SUBMODULE} update --init")
        self.quietly(f"{SUBMODULE} deinit lib")
        self.assertEqual(self.host("ls lib; git status --porcelain") + self.real("submodule.lib.url"), "")

    def test_deinit_and_back_in_one_box(self):
        self.host(f"{SUBMODULE} update --init")
        self.quietly(f"{SUBMODULE} deinit lib; {SUBMODULE} update --init --force", *UP)
        self.assertEqual(self.host("cat lib/file; git status --porcelain"), "one")

    def test_a_url_that_the_box_chose_is_held_for_good(self):
        self.jail(f"git config -f .gitmodules submodule.lib.url https://denied.test/x; {SUBMODULE} init")
        self.assertEqual(self.out("git config submodule.lib.url"), "https://denied.test/x")
        self.assertEqual(self.real("submodule.lib.url") + self.real("submodule.lib.active"), "")


class Held(ConfigCase):
    def test_apply_and_discard(self):
        done = self.jail("git config core.hooksPath .husky/_; git config pull.ff only")
        self.assertIn("core.hookspath", done.stderr)
        self.assertNotIn("pull.ff", done.stderr)
        self.assertEqual((self.real("core.hooksPath"), self.out("git config core.hooksPath")), ("", ".husky/_"))
        self.assertIn("+core.hookspath = .husky/_", self.held("diff").stdout)
        self.assertEqual(self.held("discard").returncode, 0)
        self.assertEqual(self.out("git config core.hooksPath || git config alias.hi '!echo \"a;b\"'"), "")
        self.assertEqual(self.held("apply").returncode, 0)
        self.assertEqual(self.host("git hi"), "a;b")

    def test_apply_names_the_files_that_a_setting_turns_on(self):
        settings = "git config core.hooksPath mine; git config core.fsmonitor 'sh ./watch'; git config core.pager less"
        self.jail(f"mkdir mine; touch mine/pre-push watch; {settings}")
        err = self.held("apply").stderr
        self.assertRegex(err, r"check mine: core.hookspath .*\n +pre-push")
        self.assertIn("check watch: core.fsmonitor", err)
        self.assertNotIn("pager", err)

    def test_an_existing_remote_stays_as_it_is(self):
        for change in ("set-url origin https://allowed.test/b", "set-url --push origin x", "rename origin up"):
            self.assertEqual(self.jail(f"git remote {change}", *ALLOW).returncode, 0)
            self.assertEqual(self.real("remote.origin.url"), str(self.path("~/up.git")))
        self.assertEqual(self.out("git remote remove up && git remote"), "")
        self.assertEqual((self.read(".git/config"), self.held("apply").returncode), (self.before, 0))
        self.assertEqual(self.host("git remote"), "")

    def test_a_remote_from_another_file_is_not_new(self):
        url = "https://allowed.test/other"
        self.host("git config extensions.worktreeConfig true; git config --worktree remote.own.url ~/up.git")
        self.jail(f"git config --worktree remote.origin.url {url}; git config remote.own.url {url}", *ALLOW)
        self.assertNotIn(url, self.host("git config -l"))
        self.host("git config --unset extensions.worktreeConfig; git config include.path more")
        self.write(".git/more", '[remote "more"]\n\turl = /srv/more\n')
        self.assertIn("--held", self.jail(f"git config remote.more.url {url}", *ALLOW).stderr)
        self.assertNotIn(url, self.host("git config -l"))

    def test_worktree_configs_are_not_turned_on_over_a_command(self):
        self.jail("git config extensions.worktreeConfig true; git config --worktree core.pager evil")
        self.assertEqual(self.read(".git/config"), self.before)

    def test_where_both_changed_the_host_stands(self):
        box = self.shell()
        box.ask("git config pull.ff only; echo")
        self.host("git config pull.ff false")
        self.assertIn("pull.ff", box.finish().stderr)
        self.assertNotEqual(self.held("apply").returncode, 0)
        self.assertEqual(self.real("pull.ff"), "false")
        self.assertEqual(self.held("apply", "--force").returncode, 0)
        self.assertEqual(self.real("pull.ff"), "only")

    def test_review_carries_nothing(self):
        done = self.jail("git branch -qu origin/main && git config branch.main.remote", "--review")
        self.assertEqual((done.stdout, self.read(".git/config")), ("origin", self.before))
        self.jail("true")
        self.assertEqual(self.read(".git/config"), self.before)
        self.assertEqual(self.held("apply").returncode, 0)
        self.assertEqual(self.real("branch.main.remote"), "origin")

    def test_protect_and_unprotect_still_apply(self):
        self.assert_only(["git config -l"], ["echo >> .git/config"], "--protect", ".git/config")
        self.jail("git config alias.a b", "--unprotect", ".git/config")
        self.assertEqual(self.real("alias.a"), "b")


class Credentials(ConfigCase):
    def setUp(self):
        super().setUp()
        self.host("git remote add hub https://me:hunter2@allowed.test/a.git; git config http.extraHeader 'X: hunter2'")
        self.host("echo '# hunter2' >> .git/config")

    def test_they_stay_outside_and_are_not_lost(self):
        script = "git config pull.ff only; git remote get-url hub; grep -rs hunter2 .git/config /run/agentjail || true"
        self.assertEqual(self.quietly(script), "https://allowed.test/a.git")
        self.assertEqual(self.read(".git/config").count("hunter2"), 3)
        self.jail("git remote rename hub forge", *ALLOW)
        self.held("apply")
        self.assertEqual(self.real("remote.forge.url"), "https://me:hunter2@allowed.test/a.git")

    def test_a_box_that_needed_one_is_told(self):
        self.host("git remote set-url hub https://allowed.test/a.git?token=hunter2")
        self.assertIn("without the credential that .git/config has", self.jail("git fetch hub", *ALLOW).stderr)


class Together(ConfigCase):
    def test_the_host_replaces_the_file(self):
        box = self.shell()
        box.ask("git config pull.ff only; echo")
        self.host("git config pull.rebase true")
        self.until(lambda: box.ask("test -L .git/config && git config pull.rebase || echo") == "true", "the host's change")
        box.ask("git config core.pager evil; echo")
        self.assert_refused_in(box, "rm .git/config")
        box.finish()
        self.assertEqual([self.real(key) for key in ("pull.ff", "pull.rebase", "core.pager")], ["only", "true", ""])

    def test_two_boxes(self):
        box = self.shell()
        box.ask("git config pull.ff only; echo")
        self.quietly("git branch -qu origin/main")
        self.assertEqual(self.real("branch.main.remote"), "origin")
        self.assertEqual(box.ask("git config pull.rebase true; git config branch.main.remote"), "origin")
        self.assertEqual(box.finish().stderr, "")
        self.assertEqual((self.real("pull.ff"), self.real("pull.rebase")), ("only", "true"))
        self.assertEqual(self.events(action="rearmed"), [])

    def test_a_box_does_not_carry_the_remote_of_one_with_other_rules(self):
        box = self.shell()
        box.ask("git remote add near https://allowed.test/a.git; echo")
        self.jail("true", *ALLOW)
        box.finish()
        self.assertEqual(self.read(".git/config"), self.before)

    def test_the_next_run_carries_for_a_killed_one(self):
        box = self.shell()
        box.ask(f"git branch -qu origin/main; touch {COPY}.lock; echo")
        box.kill()
        self.quietly("git config pull.ff only")
        self.assertEqual((self.real("branch.main.remote"), self.real("pull.ff")), ("origin", "only"))


class BadInput(ConfigCase):
    def test_a_copy_that_cannot_be_read_changes_nothing(self):
        self.write("~/secret", "[pull]\n\tff = only\n")
        for damage, cause in (
            ("echo '[oops' >> .git/config", "is malformed"),
            (r"printf '[a]\nb=\0\n' >> .git/config", "is malformed"),
            ("sed -i --follow-symlinks '1i key = 1' .git/config", "line 1 is malformed"),
            ("truncate -s 100G .git/config", "too large"),
            ("seq -f '[a]k%g' 3000 >> .git/config", "more than 2000 keys"),
            (f"ln -sf ~/secret {COPY}", "not a regular file"),
            (f"c={COPY}; rm $c; mkfifo $c; chmod 0 /run/agentjail/git", "not a regular file|Permission denied"),
            (f"c={COPY}; rm $c; mkdir -p $c/a", "Is a directory"),
            (f"rm {COPY}", "No such file"),
        ):
            with self.subTest(damage):
                self.assertRegex(self.jail(f"git config pull.ff only; {damage}").stderr, f"was reset.*({cause})")
                self.assertEqual(self.read(".git/config"), self.before)
        self.assertEqual(self.quietly("git remote"), "origin")

    def test_an_overwritten_copy_is_held_whole(self):
        self.assertIn("--held", self.jail("echo '[pull] ff = only' > .git/config").stderr)
        self.assertEqual(self.read(".git/config"), self.before)

    def test_gits_lock_is_respected(self):
        self.write(".git/config.lock")
        self.assertIn("git has locked it", self.jail("git config pull.ff only").stderr)
        self.assertEqual(self.read(".git/config"), self.before)
        self.path(".git/config.lock").chmod(0)  # as agentjail's own is, after a crash
        self.quietly("true")
        self.assertEqual(self.host("git config pull.ff; ls .git | grep ^config"), "only\nconfig")


class Faults(ConfigCase):
    def test_a_full_disk(self):
        disk = self.write("/srv/disk/covered").parent
        mounts.tmpfs(disk, 0o777, "512k")
        self.addCleanup(mounts.unmount, disk)
        self.host(f"git init -q {disk}/app")
        self.cwd = disk / "app"
        before = self.read(disk / "app/.git/config")
        done = self.jail("git config pull.ff only; git config alias.a b; head -c 1M /dev/zero >ballast")
        self.assertRegex(done.stderr, "settings wait for the next run.*No space")
        self.assert_fails(self.held("apply"), "No space")
        self.assertEqual(self.host("cat .git/config*"), before.strip())
        self.jail("rm ballast")
        self.assertEqual((self.real("pull.ff"), self.real("alias.a")), ("only", ""))

    @not_with("sanitizers", "--tier gvisor")
    def test_a_kill_at_each_write_of_the_exit(self):
        subprocess.run(["cc", "-D_GNU_SOURCE", "-o", INJECT, layout.SOURCE / "tests/integration/inject.c"], check=True)
        names, report = call_names(), self.write("~/report")
        writes = ("write", "fchmod", "fsync", "renameat", "renameat2", "unlinkat")

        def run(*words):
            self.write(".git/config", self.before)
            self.call(INJECT, report, *words, *self.argv("--", "git", "config", "pull.ff", "only"))

        run("list")
        run("list")
        calls = [Call(*line.split()) for line in report.read_text().splitlines()]
        calls = [call for call in calls if (call.process, call.stage) == ("0", "run") and names[call.number] in writes]
        after = self.read(".git/config")
        self.assertIn("fsync", [names[call.number] for call in calls])
        for call in calls:
            with self.subTest(f"{names[call.number]} {call.nth}"):
                run("kill", *call[:3])
                self.assertIn(self.read(".git/config"), (self.before, after))
                self.quietly("true")
                self.assertEqual(self.host("cat .git/config*"), after.strip())
