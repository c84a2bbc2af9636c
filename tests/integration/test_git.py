# SPDX-License-Identifier: MIT
"""Everyday git works in a box, and nothing there can make the host's git run a command."""

from lab.harness import Case
from lab.refusals import Because

COMMIT = "echo more >> file && git commit -qam two"
SUBMODULE = "git -c protocol.file.allow=always submodule -q"


class Everyday(Case):
    def test_from_a_subfolder(self):
        self.cwd = self.write("sub/keep").parent
        self.assertEqual(self.jail(f"cd ..; {COMMIT}").stderr, "")
        self.assertEqual(self.host("git log -1 --format='%s %an'"), "two Dev")

    def test_branches_rebase_and_gc(self):
        script = f"git switch -qc topic && {COMMIT} && git rebase -qf main && git switch -q main && git merge -q topic"
        done = self.jail(f"{script} && git tag -am v1 v1 && git gc -q && git branch -qD topic 2>/dev/null && echo ok")
        self.assertEqual((done.stdout, done.stderr), ("ok", ""))

    def test_stash_and_clean_around_untracked_configuration(self):
        self.write(".claude/settings.local.json", "{}")
        self.write(".mcp.json", "{}")
        self.log = self.path("run.jsonl")
        done = self.jail("touch new; git stash -uq && test ! -e new && git stash pop >/dev/null && git clean -fd")
        self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "Removing new", ""))

    def test_new_branches_push(self):
        self.host("git clone -q --bare . ../up.git; git remote add origin ~/up.git; git fetch -q")
        script = f"git switch -qc topic origin/main && {COMMIT} && git push -qu origin topic && git push -q"
        self.assert_only([script], ["rm ~/up.git/config"], "--rw", "~/up.git")
        self.assert_held(["~/up.git/hooks/update"], "--rw", "~/up.git")
        self.assertEqual(self.host("git -C ~/up.git log -1 --format=%s topic"), "two")

    def test_init_in_a_plain_folder(self):
        self.host("rm -rf .git")
        done = self.jail("git init -q && git add . && git commit -qm a && git branch --show-current")
        self.assertEqual((done.stdout, done.stderr), ("main", ""))


class Worktrees(Case):
    def works_in(self, tree, repository):
        self.cwd = self.path(tree)
        own = f"{repository}/worktrees/{self.cwd.name}"
        refused = ["echo >> .git", "rm .git", f"mv {own} {own}2"]
        refused += [f"rm {repository}/config", f"echo >> {own}/commondir", f"echo >> {own}/gitdir"]
        self.assert_only([COMMIT], [*refused, "cat ~/project/file"])
        self.assert_held([f"{repository}/hooks/pre-push"])
        self.assertEqual(self.host("git log -1 --format=%s"), "two")

    def test_linked(self):
        self.host("git worktree add -q ../tree")
        self.works_in("~/tree", "~/project/.git")

    def test_of_a_bare_repository(self):
        self.host("git clone -q --bare . ../bare.git; git -C ../bare.git worktree add -q ../tree")
        self.works_in("~/tree", "~/bare.git")

    def test_with_relative_pointers(self):
        self.host("git worktree add -q ../tree; echo gitdir: ../project/.git/worktrees/tree > ../tree/.git")
        self.host("echo ../../../../tree/.git > .git/worktrees/tree/gitdir")
        self.works_in("~/tree", "~/project/.git")

    def test_others_cannot_be_redirected(self):
        self.host("git config extensions.worktreeConfig true; git worktree add -q ../tree; git worktree add -q inner")
        paths = ["inner/.git", ".git/worktrees/tree/commondir", ".git/worktrees/tree/config.worktree", ".git/config.worktree"]
        self.assert_only([f"cd inner && {COMMIT}", "git worktree add -q new"], [f"rm {path}" for path in paths])
        self.assertFalse(self.path(".git/config.worktree").exists())

    def test_those_out_of_sight_are_not_pruned(self):
        trees = ["~/tree", "/srv/tree", "/tmp/tree"]
        for tree in trees:
            self.write(f"{tree}/file", "private").unlink()
            self.host(f"git worktree add -q --detach {tree}; echo private > {tree}/file; git -C {tree} add file")
        self.host("git worktree add -q ../other")
        for folder, options in (".", ()), ("~/other", ("--home", "keep")):
            self.cwd = self.path(folder)
            pruning = "git worktree add -q --detach /tmp/own && rm -r /tmp/own && git worktree prune -v 2>&1 | cut -d: -f1"
            self.assertEqual(self.out(pruning, *options), "Removing worktrees/own")
            refused = [*(f"cat {tree}/file" for tree in trees), Because("git worktree remove --force ~/tree", "validation failed")]
            self.assert_only(["git -c gc.worktreePruneExpire=now gc -q"], refused, *options)
            for tree in trees:
                self.assertEqual(self.host(f"git -C {tree} status --porcelain"), "M  file")

    def test_others_inside_a_bare_repository_are_read_only(self):
        self.host("git clone -q --bare . ../bare.git; cd ../bare.git; git worktree add -q mine; git worktree add -q all/other")
        self.cwd = self.path("~/bare.git/mine")
        refused = ["touch ../all/other/.mcp.json", "echo x > ../all/other/file", "mv ../all ../z"]
        self.assert_only([COMMIT, "git gc -q"], refused)
        self.assert_only(["touch ../all/other/new"], ["echo >> ../all/other/.git"], "--rw", "~/bare.git/all/other")

    def test_a_folder_that_cannot_be_listed_stops_the_run(self):
        self.host("git worktree add -q ../tree; mkdir .git/modules; git clone -q . ~/all/one")
        for workspace, folder in (".", ".git/worktrees"), (".", ".git/modules"), ("~/all", "~/all"):
            with self.subTest(folder):
                self.cwd = self.path(workspace)
                self.path(folder).chmod(0o300)
                self.assert_stops([], str(self.path(folder)), "chmod")
                self.path(folder).chmod(0o700)
                self.assert_only(["touch new"], [])

    def test_the_host_can_remove_one_meanwhile(self):
        self.host("git worktree add -q ../tree")
        box = self.shell()
        self.host("git worktree remove ../tree")
        self.assertEqual(box.finish().stderr, "")
        self.assertFalse(self.path(".git/worktrees").exists())

    def test_a_pointer_is_followed_only_if_its_target_points_back(self):
        self.host("git worktree add -q ../tree")
        self.cwd = self.write("~/evil/a").parent
        forged = "mkdir -p worktrees/x; echo ~/project/.git > worktrees/x/commondir; echo $PWD/.git > worktrees/x/gitdir"
        for script in (
            "echo gitdir: ~/project/.git > .git",
            "echo gitdir: ~/project/.git/worktrees/tree > .git",
            "ln -s ~/project/.git .git",
            "ln -s ~/tree/.git .git",
            f"{forged}; echo gitdir: worktrees/x > .git",
        ):
            with self.subTest(script):
                self.host(f"rm -f .git; {script}")
                self.assert_only(["touch a"], ["ls ~/project/.git"], "--workspace", ".")
        self.host("echo gitdir: ~/project/.git > .git")
        self.assertIn("does not point back", self.jail("true", "--workspace", ".").stderr)

    def test_unreadable_pointers(self):
        for script in ("mkfifo .git", "ln -s .git .git", "head -c 2000000 /dev/zero > .git", "touch .git; chmod 0 .git"):
            with self.subTest(script):
                self.host(f"rm -rf .git; {script}")
                self.assert_only(["touch file"], ["rm -f .git"], "--workspace", ".")


class Submodules(Case):
    def setUp(self):
        super().setUp()
        self.host(f"git clone -q . ../lib; {SUBMODULE} add ~/lib vendor/lib; git commit -qm lib")

    def test_from_above(self):
        folder = ".git/modules/vendor/lib"
        refused = [f"rm {folder}/config", "echo >> vendor/lib/.git"]
        refused += ["mv vendor z", "mv .git/modules .git/z"]
        self.assert_only([f"cd vendor/lib && {COMMIT}", "git commit -qam bump"], refused)
        self.assert_held([f"{folder}/hooks/pre-push"])

    def test_nested(self):
        self.host(f"cd vendor/lib; {SUBMODULE} add ~/lib deep")
        refused = ["rm .git/modules/vendor/lib/modules/deep/config", "rm vendor/lib/deep/.git"]
        self.assert_only([f"cd vendor/lib/deep && {COMMIT}"], refused)

    def test_as_the_workspace(self):
        self.cwd = self.path("vendor/lib")
        self.assert_only([COMMIT], ["rm ~/project/.git/modules/vendor/lib/config", "cat ~/project/.git/config"], "--workspace", ".")

    def test_a_git_folder_planted_for_one_is_named(self):
        self.host("git clone -q . ../clone")
        self.cwd = self.path("~/clone")
        clone = "git init -q --bare .git/modules/{0}; git --git-dir .git/modules/{0} config core.worktree $PWD/{0}; ".format
        script = clone("vendor/lib") + clone("plain") + clone("plain/modules/deep")
        script += "cp /bin/true .git/modules/vendor/lib/hooks/post-checkout; git config -f .git/modules/plain/modules/deep/config core.pager x"
        err = self.jail(script).stderr
        self.assertIn(".git/modules/vendor/lib/hooks/post-checkout", err)
        self.assertIn(".git/modules/plain/modules/deep/config", err)
        self.assertNotIn("plain/config", err)

    def test_an_old_repository_moved_into_an_unused_one_is_named(self):
        self.host("git submodule -q deinit -f vendor/lib; git init -q old; git -C old config core.fsmonitor x")
        self.assertEqual(self.jail("true").stderr, "")
        self.assertRegex(self.jail("mv old/.git vendor/lib").stderr, "vendor/lib/.git/config .*core.fsmonitor")

    def test_a_repository_planted_in_an_unused_one_is_named(self):
        self.host("git submodule -q deinit -f vendor/lib")
        err = self.jail("git init -q vendor/lib; git -C vendor/lib config core.fsmonitor x").stderr
        self.assertRegex(err, "vendor/lib/.git/config .*core.fsmonitor")


class Commands(Case):
    def test_config_and_hooks(self):
        self.host("rm -r .git/hooks")
        refused = ["rm .git/config", "mv .git z"]
        self.assert_only([COMMIT], refused)
        self.assert_held([".git/hooks/pre-push"])
        self.assertFalse(self.path(".git/hooks").exists())

    def test_hooks_wherever_they_are(self):
        self.write_script("tools/hooks/pre-commit", "touch ran")
        self.host("git config core.hooksPath tools/hooks; git config --global core.hooksPath .githooks")
        self.assert_only([f"{COMMIT} && test -e ran"], ["mv tools z"])
        self.assert_held(["tools/hooks/pre-push", ".githooks/pre-push"])

    def test_in_a_folder_of_repositories(self):
        self.host("git clone -q . ~/all/one")
        self.cwd = self.path("~/all")
        self.assert_only([f"cd one && {COMMIT}"], ["mv one two"])
        self.assert_held(["one/.git/hooks/pre-push"])

    def test_hooks_of_a_repository_around_the_workspace(self):
        self.cwd = self.write("web/hooks/pre-commit").parent.parent
        self.host("git config core.hooksPath web/hooks")
        self.assert_held(["hooks/pre-push"], "--workspace", ".")

    def test_hooks_in_the_top_folder(self):
        self.write_script("pre-commit", "true")
        self.host("git config core.hooksPath $PWD")
        self.assert_only([COMMIT], ["touch pre-commit"])
        self.assertIn("pre-push", self.jail("touch pre-push").stderr)

    def test_includes_wherever_they_are(self):
        self.write("conf/first", '[includeIf "onbranch:other"]\n\tpath = absent\n[include]\n\tpath = first\n')
        self.host("git config include.path ../conf/team")
        self.write("conf/team", '[includeIf "onbranch:other"]\n\tpath = first\n')
        box = self.shell()
        self.host("git status")
        self.assertEqual(box.ask("for f in team first absent other; do touch conf/$f 2>/dev/null && echo $f; done"), "other")
        box.finish()
        self.assertFalse(self.path("conf/absent").exists())

    def test_commondir_is_quarantined_at_once(self):
        box = self.shell()
        box.ask("echo ../alt > .git/commondir")
        self.until(lambda: self.events(event="guard", action="quarantined"), "the quarantine")
        self.assertFalse(self.path(".git/commondir").exists())
        self.assertIn("commondir", box.finish().stderr)
        self.assertEqual(self.read(".git/commondir.quarantined"), "../alt\n")

    def test_commondir_in_a_closed_folder(self):
        self.jail("mkdir -p .git/commondir.quarantined/x; echo ../alt > .git/commondir; chmod 500 .git")
        self.assertFalse(self.path(".git/commondir").exists())

    def test_commondir_from_before(self):
        self.write(".git/commondir", "../alt\n")
        done = self.jail(f"{COMMIT} && echo ok")
        self.assertEqual(done.stdout, "ok")
        self.assertIn("commondir", done.stderr)

    def test_new_repositories_are_named_if_they_run_commands(self):
        script = "for r in a/b/plain a/b/pager hooked; do git init -q $r; done; git init -q --bare bare"
        script += "; git -C a/b/pager config core.pager x; git -C bare config alias.st '!x'; cp /bin/true hooked/.git/hooks/pre-push"
        err = self.jail(script).stderr
        for path in ("a/b/pager/.git/config", "bare/config", "hooked/.git/hooks/pre-push"):
            self.assertIn(path, err)
        self.assertNotIn("plain", err)

    def test_one_that_the_sweep_misses_is_found_through_the_index(self):
        for version in (2, 4):
            path = f"node_modules/v{version}"
            script = f"git clone -q . {path}; git add {path} 2>/dev/null; git update-index --index-version {version}"
            self.assertIn(f"{path}/.git/config", self.jail(f"{script}; git -C {path} config core.fsmonitor x").stderr)

    def test_an_old_one_is_named_when_it_enters_the_index(self):
        self.host("git clone -q . old; git -C old config core.pager x")
        self.assertEqual(self.jail(COMMIT).stderr, "")
        self.assertIn("old/.git/config", self.jail("git add old 2>/dev/null").stderr)
        self.assertEqual(self.jail(COMMIT).stderr, "")

    def test_an_index_that_cannot_be_checked_is_named(self):
        long_name = "git update-index --add --cacheinfo 100644,$(git rev-parse :file),$(printf 'a/%.0s' $(seq 2100))a"
        for script in "git update-index --split-index; rm .git/sharedindex.*", "mv .git/index .git/i; ln -s i .git/index", long_name:
            with self.subTest(script):
                self.host("rm .git/index; git reset -q")
                self.assertRegex(self.jail(script).stderr, r"\.git/index .*checked")

    def test_the_users_own_split_index_is_not_named(self):
        self.write(".vscode/tasks.json")
        self.host("git add .; git commit -qm more; git config core.splitIndex true; git config splitIndex.maxPercentChange 0")
        for _ in range(2):
            self.assertEqual(self.jail(f"touch $RANDOM; git add . && {COMMIT}").stderr, "")

    def test_a_folder_that_works_but_cannot_be_listed_is_named(self):
        script = "git init -q hooked; cp /bin/true hooked/.git/hooks/pre-push; git init -q dark/inner; mkdir shut"
        err = self.jail(f"{script}; chmod 100 hooked/.git/hooks dark; chmod 0 shut").stderr
        self.assertRegex(err, "hooked/.git/hooks .*listed")
        self.assertRegex(err, "dark .*listed")
        self.assertNotIn("shut", err)

    def test_init_with_a_hook_is_named(self):
        self.host("rm -rf .git")
        self.assertIn(".git/hooks/pre-push", self.jail("git init -q; cp /bin/true .git/hooks/pre-push").stderr)


class Checkouts(Case):
    def setUp(self):
        super().setUp()
        self.write(".vscode/tasks.json", "one")
        self.write(".vscode/gone.json", "one")
        self.host("git add .; git commit -qm one; git switch -qc other; cd .vscode; echo two | tee tasks.json > new.json")
        self.host("git rm -q .vscode/gone.json; git add .; git commit -qm two; git switch -q main")

    def test_a_protected_file_that_could_not_be_updated_is_named(self):
        err = self.jail("git switch -q other 2>/dev/null", "--protect", ".vscode").stderr
        for name in ("tasks", "gone", "new"):
            self.assertRegex(err, rf"\.vscode/{name}\.json .*apply --held")

    def test_with_unprotect_it_is_updated(self):
        self.assertEqual(self.jail("git switch -q other", "--unprotect", ".vscode").stderr, "")
        self.assertEqual(self.read(".vscode/tasks.json"), "two\n")

    def test_committing_the_users_own_change_is_not_named(self):
        self.write(".vscode/tasks.json", "edited")
        self.assertEqual(self.jail("git commit -qam edit", "--protect", ".vscode").stderr, "")


class Settings(Case):
    def test_no_credential_enters(self):
        self.host(
            """
            git config --global credential.helper 'store --file ~/s3cret'
            git config --global http.extraHeader 'Authorization: Bearer s3cret'
            git config --global github.token s3cret
            git config --global url.https://s3cret@example.test/.insteadOf https://example.test/
            git config --global alias.up 'push https://me:s3cret@example.test/a'
            git config --global url.ssh://git@example.test/.insteadOf ex:
            git config --global alias.odd '!echo "a\\b" # ;'
            echo https://me:s3cret@example.test > ~/.git-credentials
            """
        )
        listed = self.out("git config --list; cat ~/.gitconfig ~/.git-credentials")
        self.assertNotIn("s3cret", listed)
        self.assertIn("url.ssh://git@example.test/.insteadof=ex:", listed)
        self.assertIn('alias.odd=!echo "a\\b" # ;', listed)

    def test_conditional_identities(self):
        self.write("~/work", "[user]\n\temail = work@example.test\n")
        self.host("git remote add origin https://example.test/org/a; ln -s project ~/alias; cp ~/.gitconfig ~/plain")
        conditions = ["gitdir:~/project/", "gitdir:project/", "gitdir:./project/.git", "gitdir/i:~/PROJECT/", "gitdir:~/alias/"]
        conditions += ["gitdir:~/PROJECT/", "gitdir:~/project", "gitdir:~/other/", "onbranch:ma*", "onbranch:topic"]
        conditions += ["hasconfig:remote.*.url:https://example.test/**", "hasconfig:remote.*.url:https://example.test/*"]
        for condition in conditions:
            with self.subTest(condition):
                self.host(f"cp ~/plain ~/.gitconfig; git config --global 'includeIf.{condition}.path' work")
                outside, inside = self.host("cd ~/alias; git config user.email; $AJ -- git config user.email").split()
                self.assertEqual(inside, outside)

    def test_ignore_rules(self):
        self.write("~/.config/git/ignore", "*.usual")
        self.write("~/rules", "*.named")
        self.assertEqual(self.out("touch a.usual a.named; git status --porcelain"), "?? a.named")
        self.host("git config --global core.excludesFile '~/rules'")
        self.assertEqual(self.out("git status --porcelain"), "?? a.usual")

    def test_a_link_in_the_workspace_brings_in_no_file(self):
        self.write("~/.ssh/key", "s3cret")
        self.host("git config --global core.excludesFile .ignored; ln -s ~/.ssh/key .ignored")
        self.assertNotIn("s3cret", self.out("cat /run/git/*"))

    def test_global_settings_can_be_changed_and_stay_in_the_box(self):
        self.assertEqual(self.out("git config --global user.name Box && git config user.name"), "Box")
        self.assertEqual(self.host("git config user.name"), "Dev")

    def test_the_real_file_can_be_shown_or_hidden(self):
        self.host("git config --global lab.key 1")
        script = "git config lab.key; git config user.name; git config commit.gpgSign"
        self.assertEqual(self.out(script, "--ro", "~/.gitconfig").split(), ["1", "Dev", "false"])
        self.assertEqual(self.out(script, "--hide", "~/.gitconfig").split(), ["false"])
