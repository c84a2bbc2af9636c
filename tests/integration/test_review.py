# SPDX-License-Identifier: MIT
"""--review, with diff, apply and discard."""

import itertools
import json
import re
import signal

from lab import mounts
from lab.harness import Case, not_with

# Names, kinds, modes, targets and contents, outside git's folder.
STATE = r"find . -mindepth 1 -name .git -prune -o -printf '%p %y %m %l\n' -type f -exec cksum {} + | sort"
EDITS = r"""set -e
echo two >file; mv old/a old/renamed; rm -r gone; chmod +x script; ln -s file link; mkdir -p new/empty
printf '\0\1\377' >new/binary; rm to-folder; mkdir to-folder; echo x >to-folder/x; rm -r to-file; echo x >to-file
rm -r again; mkdir again; echo x >again/y; mv moved there; echo x >locked; chmod 0 locked; truncate -s 1M sparse
mkdir -m 777 open; echo x >.agentjail-apply-notes"""


class ReviewCase(Case):
    def review(self, script, *options):
        done = self.jail(script, "--review", *options)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def succeeds(self, *words):
        done = self.subcommand(*words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def fails(self, words, *causes):
        done = self.subcommand(*words)
        self.assertEqual(done.returncode, 125, done.stdout)
        for cause in causes:
            self.assertIn(cause, done.stderr)

    def fates(self):
        return {change["path"]: change["fate"] for change in json.loads(self.succeeds("diff", "--json").stdout)}


class CarryingOver(ReviewCase):
    def test_every_kind_of_change(self):
        for name in ("old/a", "gone/deep/b", "script", "to-folder", "to-file/c", "again/d", "moved/e"):
            self.write(name, name)
        before = self.host(STATE)
        self.host("cp -a . ~/direct")
        self.assertIn("agentjail apply", self.review(EDITS).stderr)
        self.assertEqual(self.host(STATE), before)
        self.succeeds("apply")
        self.assertEqual(self.host(f"stat -c %a locked; chmod 644 locked; {STATE}"), "0\n" + self.host(f"cd ~/direct; {EDITS}; chmod 644 locked; {STATE}"))
        self.fails(["apply"], "no pending review")

    @not_with("--tier gvisor")  # it keeps named pipes to itself
    def test_a_named_pipe(self):
        self.review("mkfifo -m 666 pipe")
        self.assertFalse(self.path("pipe").exists())
        self.succeeds("apply")
        self.assertEqual(self.host("stat -c %A pipe"), "prw-rw-rw-")

    def test_the_diff_is_a_patch(self):
        self.write("long", "".join(f"{n}\n" for n in range(100)))
        self.write("gone", "a\n")
        edits = "sed -i 's/^50$/x/;/^7$/d' long; printf 'no end' >>file; rm gone; echo a >'new one'; chmod +x file; ln -s file link"
        self.review(edits)
        self.write("~/patch", self.succeeds("diff").stdout)
        patched = self.host(f"cp -a . ~/copy; cd ~/copy; git apply ../patch; {STATE}")
        self.succeeds("apply")
        self.assertEqual(self.host(STATE), patched)

    def test_commits_also_in_a_linked_worktree(self):
        self.host("git worktree add -q ~/tree")
        for folder in (self.cwd, self.path("~/tree")):
            self.cwd = folder
            self.review("echo two >file; git commit -qam two; git gc -q 2>/dev/null; true")
            self.assertEqual(self.host("git status --short; git log --format=%s"), "one")
            self.succeeds("apply")
            self.assertEqual(self.host("git fsck --no-dangling; git status --short; git log --format=%s"), "two\none")

    def test_discard_and_choosing_a_run(self):
        first = self.review("echo $AGENTJAIL_RUN; echo first >a").stdout
        self.review("echo second >b; mkdir closed; touch closed/x; chmod 0 closed")
        self.assertIn(first, self.succeeds("discard").stderr)
        self.fails(["apply", "zz"], "zz")
        self.succeeds("apply", first[:6])
        self.assertEqual(self.host("ls"), "a\nfile")
        self.assertEqual(self.host("ls -A ~/.local/state/agentjail/reviews"), "")

    def test_after_the_launcher_was_killed(self):
        box = self.shell("--review")
        box.ask("echo two >file")
        self.fails(["apply"], "still going")
        self.assertIn("+two", self.succeeds("diff").stdout)
        box.process.send_signal(signal.SIGKILL)
        self.until(lambda: self.subcommand("apply").returncode == 0, "the review to be free")
        self.assertEqual(self.read("file"), "two\n")

    def test_as_root(self):
        self.become_root()
        self.log = None
        self.cwd = self.path("/root/project")
        self.cwd.mkdir()
        (self.cwd / "file").write_text("one\n")
        self.review("echo two >file; echo x >new; chmod 4755 new; true")
        self.assertEqual(self.host("cat file"), "one")
        self.succeeds("apply")
        self.assertEqual(self.host("cat file; stat -c %u new; find . -perm /6000"), "two\n0")


class Refusing(ReviewCase):
    def test_a_conflict_changes_nothing(self):
        for during in (True, False):
            box = self.shell("--review")
            box.ask("echo box >>file; echo a >a")
            if not during:
                box.finish()
            self.write("file", f"host {during}\n")
            self.write("unrelated", "x")
            if during:
                box.finish()
            self.assertEqual(self.fates(), {"a": "applies", "file": "conflict"})
            self.fails(["apply"], "file", "--force")
            self.assertFalse(self.path("a").exists())
            self.succeeds("apply", "--force")
            self.assertEqual(self.host("cat file; rm a; git checkout -q file"), "one\nbox")

    def test_a_branch_that_both_moved_conflicts_wherever_git_keeps_it(self):
        commit = "git commit -q --allow-empty -m {}".format
        pack = "git pack-refs --all"
        cases = [(commit("box"), f"{commit('host')}; {pack}", True), (f"{commit('box')}; {pack}", commit("host"), True)]
        cases += [(commit("box"), "git branch -f other", False), (f"{commit('box')}; {pack}", "git branch -f other", False)]
        cases += [(f"{commit('first')}; {pack}; {commit('box')}", "true", False)]
        for (inside, outside, conflict), during in itertools.product(cases, (True, False)):
            with self.subTest(inside=inside, outside=outside, during=during):
                self.host(pack)
                box = self.shell("--review")
                box.ask(inside)
                if during:
                    self.host(outside)
                box.finish()
                if not during:
                    self.host(outside)
                if conflict:
                    self.fails(["apply"], "refs")
                self.succeeds("discard" if conflict else "apply")
                self.assertEqual(self.host("git log -1 --format=%s"), "host" if conflict else "box")

    def test_a_reflog_does_not_stand_in_the_way_of_force(self):
        self.host("git branch a/b; git commit -q --allow-empty -m two")
        self.review("git branch -D a/b; git branch a")
        self.host("git branch -f a/b")
        self.fails(["apply"], "refs/heads/a/b")
        self.assertEqual(self.succeeds("apply", "--force").stderr, "")
        self.assertIn("Created from main", self.host("git reflog a"))

    def test_the_advice_for_a_conflict_names_the_run(self):
        older = self.review("echo $AGENTJAIL_RUN; echo older >file").stdout
        self.review("echo newer >file")
        self.write("file", "host\n")
        advice = re.search("`agentjail (apply.*--force)`", self.subcommand("apply", older).stderr)[1]
        self.succeeds(*advice.split())
        self.assertEqual(self.read("file"), "older\n")

    def test_a_link_above_a_path_is_no_way_around_its_mark(self):
        self.write("~/.config/agentjail/agentjail.conf", "guard = tools/settings\n")
        self.review("mkdir -p x/workflows; touch x/workflows/ci.yml x/settings; for l in .forgejo tools plain; do ln -s x $l; done")
        self.assertRegex(self.succeeds("apply").stderr, r"protected.*\n  tools\n.*check these.*\n  .forgejo\n.*stay in.*\n\Z")
        self.assertEqual(self.host("find . -type l | sort | xargs"), "./.forgejo ./plain")

    def test_settings_and_bare_repositories_in_subfolders_are_named(self):
        named = ["a/.envrc", "a/b/.claude/settings.json", "bare/config", "bare/hooks/update"]
        others = ["a/config", "a/hooks/use.js", "bare/HEAD", "node_modules/a/.envrc"]
        self.review(f"for file in {' '.join(named + others)}; do mkdir -p $(dirname $file); echo x >$file; done")
        self.assertCountEqual(self.succeeds("apply").stderr.partition("outside the box:")[2].split(), named)

    def test_a_crowd_cannot_push_a_name_out_of_the_warning(self):
        self.review("mkdir -p .circleci; touch .circleci/{1..40} .envrc")
        self.assertIn(".envrc", self.succeeds("apply").stderr)

    def test_a_record_that_cannot_be_read(self):
        run = self.review("echo $AGENTJAIL_RUN; echo two >file").stdout
        self.path(f"~/.local/state/agentjail/reviews/{run}/record").chmod(0)
        self.fails(["diff", run], "record", "upper")
        self.review("echo three >file")
        self.succeeds("apply")
        self.succeeds("discard", run)

    def test_no_link_is_followed_out(self):
        self.write("~/outside/x", "mine")
        self.write("folder/x")
        self.review("echo box >folder/x; echo box >folder/y")
        self.host("rm -r folder; ln -s ~/outside folder")
        self.fails(["apply"], "folder")
        self.succeeds("apply", "--force")
        self.assertEqual(self.host("ls ~/outside; cat ~/outside/x"), "x\nmine")

    def test_protected_paths_are_never_applied(self):
        attempts = "mkdir -p .vscode .claude; echo x | tee .vscode/tasks.json .claude/settings.json .git/commondir .git/hooks/x a"
        self.review(f"({attempts}) 2>/dev/null; true")
        self.assertIn(".vscode/tasks.json", self.succeeds("apply").stderr)
        self.assertEqual(self.host("find .vscode .claude .git/commondir .git/hooks/x a -type f 2>/dev/null || true"), "a")
        self.review("mkdir -p .vscode; echo x >.vscode/tasks.json", "--unprotect", ".vscode")
        self.succeeds("apply")
        self.assertEqual(self.read(".vscode/tasks.json"), "x\n")

    def test_names_and_contents_cannot_steer_the_terminal(self):
        self.review(r"printf '\033[2J\n' >$'a\033[2J'")
        self.assertNotIn("\x1b[2J", self.host(f"PAGER=cat script -qec '{self.binary} diff; {self.binary} diff --list' /dev/null"))
        self.assertEqual(list(self.fates()), ["a\x1b[2J"])

    def test_a_mount_in_the_workspace(self):
        self.write("disk/covered")
        mounts.tmpfs(self.path("disk"))
        self.addCleanup(mounts.unmount, self.path("disk"))
        self.assert_stops(["--review"], "disk", "mount")

    def test_a_record_of_a_later_release(self):
        self.review("echo two >file")
        (record,) = self.path("~/.local/state").glob("agentjail/reviews/*/record")
        record.write_bytes(record.read_bytes().replace(b"review 2", b"review 9"))
        self.fails(["apply"], "later release", "upper")
        self.succeeds("discard")


class Interruption(ReviewCase):
    def test_apply_can_be_killed_at_any_change(self):
        self.need_programs("strace")
        for call in ("renameat,renameat2", "unlinkat", "mkdirat"):
            self.host("rm -rf ./*; mkdir a d; touch a/x d/x b")
            edits = "rm -r a b d; echo x | tee a c; mkdir b e; echo x >b/x"
            self.review(edits)
            for _ in range(20):
                strace = ["strace", "-o", "/dev/null", f"--inject={call}:signal=KILL:when=2"]
                if self.call(*strace, self.binary, "apply").returncode != -signal.SIGKILL:
                    break
            self.subcommand("apply")
            self.assertEqual(self.host("find . -name .git -prune -o -print | sort | xargs; cat a b/x c"), ". ./a ./b ./b/x ./c ./e\nx\nx\nx")

    def test_commits_survive_a_kill_at_any_step(self):
        self.need_programs("strace")
        self.host("git pack-refs --all")
        self.review("echo two >file; git commit -qam two; git pack-refs --all; echo three >file; git commit -qam three")
        strace = ["strace", "-o", "/dev/null", "--inject=renameat,renameat2:signal=KILL:when=2"]
        while (done := self.call(*strace, self.binary, "apply")).returncode == -signal.SIGKILL:
            self.host("git rev-list --objects --all")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(self.host("git fsck --no-dangling; git status --short; git log --format=%s"), "three\ntwo\none")

    def test_a_failure_to_write_changes_nothing(self):
        self.review("echo two >file; head -c 1M /dev/urandom >large")
        done = self.call("prlimit", "--fsize=4096", self.binary, "apply")
        self.assertIn("nothing was applied", done.stderr)
        self.assertEqual(self.host("git status --short --ignored"), "")
        self.succeeds("apply")
        self.assertEqual(self.read("file"), "two\n")
