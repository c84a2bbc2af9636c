# SPDX-License-Identifier: MIT
"""Each file that a git setting or a git folder makes the host run is protected or reported."""

import shlex

from lab.harness import Case

# A recent git detaches its maintenance, which could outlast the command and be reported.
COMMIT = "git -c maintenance.auto=false commit -qm more --allow-empty"


class Scripts(Case):
    def configure(self, key, value, *options):
        self.host(shlex.join(["git", "config", *options, key, value]))

    def test_a_configured_hook_runs_and_cannot_be_changed(self):
        self.use_recent_git()
        self.write_script("tools/lint", "touch ran")
        self.configure("hook.lint.command", "tools/lint --all")
        self.configure("hook.lint.event", "pre-commit")
        self.assert_only([f"{COMMIT} && rm ran", "touch tools/other"], ["echo x >> tools/lint", "mv tools z"])

    def test_however_the_command_names_it(self):
        self.use_recent_git()
        commands = {
            "s/plain": "./s/plain",
            "top.sh": "sh -e top.sh",
            "s/a b": "'./s/a b' x",
            "s/second": "true && A=1 env s/second",
            "s/nested": "bash -c 'true; s/nested x'",
            "s/moved": "cd s && ./moved",
            "s/top": '"$(git rev-parse --show-toplevel)/s/top"',
            "s/bare": "$(git rev-parse --show-toplevel)/s/bare",
            "s/home": "$HOME/project/s/home",
            "s/tilde": "~/project/s/tilde",
        }
        for number, (path, command) in enumerate(commands.items()):
            self.write_script(path, f"echo {number} >> ~/ran")
            self.configure(f"hook.h{number}.command", command)
            self.configure(f"hook.h{number}.event", "pre-commit")
        self.assertEqual(len(self.host(f"{COMMIT}; cat ~/ran").split()), len(commands))
        self.assert_only(["touch s/other"], [f"echo x >> '{path}'" for path in commands])

    def test_every_kind_of_key(self):
        keys = "core.fsmonitor core.sshCommand core.editor core.pager core.askPass core.gitProxy sequence.editor"
        keys += " core.alternateRefsCommand filter.a.clean filter.a.process diff.a.textconv diff.a.command diff.external"
        keys += " merge.a.driver mergetool.a.cmd difftool.a.path gpg.ssh.program gpg.ssh.defaultKeyCommand pager.log"
        keys += " interactive.diffFilter trailer.a.cmd sendemail.toCmd remote.a.uploadpack gc.recentObjectsHook tar.a.command"
        values = {key: f"./s/{key}" for key in keys.split()}
        values |= {key: f"!./s/{key}" for key in ("alias.a", "credential.helper", "submodule.a.update")}
        values |= {"remote.b.url": "ext::./s/remote.b.url %S"}
        for key, value in values.items():
            self.write(f"s/{key}")
            self.configure(key, value)
        self.assert_only(["touch s/other"], [f"echo x >> s/{key}" for key in values])

    def test_from_the_users_config_and_environment_without_a_repository(self):
        self.host("mkdir hooks template; touch 'my gpg' ssh pager; rm -rf .git")
        self.configure("gpg.program", "~/project/my gpg", "--global")
        self.configure("core.hooksPath", "~/project/hooks", "--global")
        self.configure("init.templateDir", "~/project/template", "--global")
        self.env |= {"GIT_SSH_COMMAND": "~/project/ssh -4", "GIT_CONFIG_COUNT": "1"}
        self.env |= {"GIT_CONFIG_KEY_0": "core.Pager", "GIT_CONFIG_VALUE_0": "~/project/pager"}
        refused = [f"touch '{path}'" for path in ("my gpg", "ssh", "pager")]
        self.assert_only(["touch file hooks/pre-push template/config"], refused)
        self.assertEqual(self.host("find hooks template -type f"), "")

    def test_an_absent_script_and_an_argument_are_reported(self):
        self.host("mkdir -p src node_modules/.bin; touch rules.js src/a node_modules/.bin/lint")
        self.configure("hook.a.command", "./later; node_modules/.bin/lint --config=rules.js src")
        self.assertEqual(self.jail("echo x > src/a").stderr, "")
        err = self.jail("echo x | tee later rules.js node_modules/.bin/lint").stderr
        for line in "later +created", "rules.js +changed", "node_modules/.bin/lint +changed":
            self.assertRegex(err, line)

    def test_words_that_name_no_script_are_left_alone(self):
        self.write("test")
        self.configure("alias.a", "!if test -n x; then python3 -m build; fi; env A=1 sh -c docs")
        done = self.jail("echo x > test && mkdir build docs && touch build/a docs/a")
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_unprotect_lifts_it(self):
        self.write("lint")
        self.configure("hook.a.command", "./lint")
        done = self.jail("echo x > lint", "--unprotect", "lint")
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_the_script_of_an_embedded_repository_is_reported(self):
        self.host("git clone -q . old; touch old/lint; git -C old config hook.a.command ./lint; git add old")
        self.assertEqual(self.jail("echo x > old/file").stderr, "")
        self.assertRegex(self.jail("echo x > old/lint").stderr, "old/lint .*git setting runs it")


class Prefixes(Case):
    def test_optional_hooks_that_exist(self):
        self.use_recent_git()
        self.write_script("hooks/pre-commit", "touch ran")
        self.host("git config core.hooksPath ':(optional)hooks'")
        self.assert_only([f"{COMMIT} && rm ran"], ["touch hooks/pre-push", "mv hooks z"])

    def test_optional_hooks_that_are_absent_leave_the_usual_ones_on(self):
        self.use_recent_git()
        self.write_script(".git/hooks/pre-commit", "echo usual")
        self.host("git config core.hooksPath ':(optional)~/project/hooks'")
        self.assertEqual(self.jail(COMMIT).stderr.strip(), "usual")
        self.assertRegex(self.jail("mkdir hooks; touch hooks/pre-push").stderr, "hooks/pre-push +created")

    def test_the_literal_reading_of_older_versions(self):
        self.host("git config core.hooksPath ':(optional)hooks'; git config include.path ':(optional)more'")
        err = self.jail("mkdir './:(optional)hooks'; touch './:(optional)hooks/pre-push' '.git/:(optional)more'").stderr
        self.assertIn(":(optional)hooks/pre-push", err)
        self.assertIn(".git/:(optional)more", err)

    def test_programs_and_includes(self):
        self.host("touch monitor one two; git config core.fsmonitor ':(optional)./monitor'")
        self.host("git config include.path ':(optional)../one'; git config --add include.path \"%(prefix)/$PWD/two\"")
        self.assert_only(["touch file"], ["touch monitor", "touch one", "touch two"])


class Folders(Case):
    def test_files_that_steer_git_are_reported(self):
        names = ["rebase-merge/strategy", "sequencer/opts", "info/attributes", "objects/info/alternates", "remotes/up", "branches/up"]
        err = self.jail("cd .git; mkdir -p rebase-merge sequencer remotes branches; echo x | tee " + " ".join(names)).stderr
        for name in names:
            self.assertRegex(err, f".git/{name} +created")

    def test_the_empty_files_of_an_inner_sandbox_are_not(self):
        self.assertEqual(self.jail("cd .git; touch config.worktree info/attributes objects/info/alternates").stderr, "")

    def test_the_hooks_of_a_push_into_the_repository(self):
        self.host("git config core.hooksPath own")
        self.assertIn(".git/own/update", self.jail("mkdir .git/own; touch .git/own/update").stderr)

    def test_paths_that_differ_for_each_process_are_reported(self):
        script = "for r in a b c d e; do git init -q $r; done; here=/proc/self/cwd/x; rm -r a/.git b/.git/config c/.git/hooks"
        script += "; echo gitdir: $here > a/.git; echo $here > e/.git/commondir"
        script += "; for link in b/.git/config c/.git/hooks d/.git/hooks/pre-push; do ln -s $here $link; done"
        err = self.jail(script).stderr
        for path in "a/.git", "b/.git/config", "c/.git/hooks", "d/.git/hooks/pre-push", "e/.git/commondir":
            self.assertRegex(err, f"{path} +leads git through /proc")

    def test_a_new_link_to_old_hooks_is_reported(self):
        self.write_script("old/pre-push", "true")
        self.assertIn("new/.git/hooks/pre-push", self.jail("git init -q new; rm -r new/.git/hooks; ln -s ../../old new/.git/hooks").stderr)

    def test_a_remote_in_the_workspace(self):
        self.host("git clone -q --bare . up.git; git remote add up ./up; git remote add later node_modules/later")
        self.assert_only([f"{COMMIT} && git push -q up main", "touch up.git/hooks/update"], ["rm up.git/config"])
        self.assertFalse(self.path("up.git/hooks/update").exists())
        err = self.jail("git init -q --bare node_modules/later; cp /bin/true node_modules/later/hooks/update").stderr
        self.assertIn("node_modules/later/hooks/update", err)

    def test_a_submodules_git_folder_that_a_setting_names(self):
        self.host("git init -q --bare .git/kept; git config submodule.a.gitdir .git/kept; git config submodule.b.gitdir .git/new")
        self.assert_only(["touch file"], ["rm .git/kept/config"])
        self.assertIn(".git/new/config", self.jail("git init -q --bare .git/new; git -C .git/new config core.pager x").stderr)
