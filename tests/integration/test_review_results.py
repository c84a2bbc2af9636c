# SPDX-License-Identifier: MIT
"""Reviews for long and parallel work: --from, `diff --patch`, `apply --branch`, and their homes."""

import re

from lab import layout
from test_review import ReviewCase

CLAUDE = "--profile", "claude"
TALK = "~/.claude/projects/p/talk.jsonl"
TREE = r"find . -name .git -prune -o ! -type d -printf '%p %y %l\n' -type f -exec cksum {} + | sort"


class From(ReviewCase):
    def go_on(self, script, *options):
        return self.out(script, "--from", "last", *options)

    def test_three_runs_make_one_review(self):
        self.review("echo a > a; rm file; git add -A; git commit -qm one")
        self.assertEqual(self.go_on("ls; echo b > b; git add b; git commit -qm two"), "a")
        last = self.go_on("echo more >> a; echo $AGENTJAIL_RUN")
        self.succeeds("apply", last)
        self.assertEqual(self.host("cat a b; git log -2 --format=%s; git status --porcelain"), "a\nmore\nb\ntwo\none\n M a")
        self.assert_stops(["--from", "last"], "pending review")

    def test_the_hosts_work_in_between(self):
        self.write("shared", "0\n")
        self.review("echo box > shared; git status")
        self.host("echo host >> file; git commit -qam host; echo host > shared")
        self.assertEqual(self.go_on("git status --porcelain file; echo box >> file; cat shared").split("\n")[-1], "box")
        self.go_on("echo again >> file")
        self.assertEqual({name: self.fates()[name] for name in ("file", "shared")}, {"file": "applies", "shared": "conflict"})

    def test_a_mere_look_does_not_freeze_the_index(self):
        self.review("touch file; git status; echo a > a")
        self.host("echo b > b; git add b; git commit -qm host")
        self.assertEqual(self.go_on("git status --porcelain"), "?? a")

    def test_a_commit_on_top_of_the_hosts_is_no_conflict(self):
        self.host("git worktree add -q ../linked")
        for self.cwd in (self.cwd, layout.HOME / "linked"):
            self.review("touch file; git status; echo a > a")
            self.host("echo b > b; git add b; git commit -qm host")
            self.go_on("git add a; git commit -qm box")
            self.succeeds("apply")
            self.assertEqual(self.host("git log -2 --format=%s; git status --porcelain"), "box\nhost")

    def test_a_commit_that_the_box_did_not_see_is_never_dropped(self):
        for first, last in (("git pack-refs --all", "true"), ("true", "git commit -q --allow-empty -m later")):
            self.review(f"{first}; echo a > a")
            self.host("git commit -q --allow-empty -m host")
            self.go_on("git add a; git commit -qm box")
            self.host(last)
            self.fails(["apply"], "refs/heads/")
            self.succeeds("discard")

    def test_an_idle_review_names_the_one_behind_it(self):
        run = self.review("echo a > a; echo $AGENTJAIL_RUN").stdout
        self.review("true")
        self.assertIn(f"{run} still wait", self.jail("true", "--from", "last").stderr)

    def test_a_busy_review_and_a_failed_start_lose_nothing(self):
        box = self.shell("--review")
        box.ask("echo a > a")
        self.assert_stops(["--from", "last"], "in use")
        box.finish()
        self.assert_stops(["--from", "last", "--ro", "/absent"], "/absent")
        self.assertEqual(self.fates(), {"a": "applies"})

    def test_as_root_with_a_kept_home(self):
        self.become_root()
        self.review(f"mkdir -p ~/.claude/projects/p; echo a | tee a ~/note {TALK}", *CLAUDE)
        self.assertEqual(self.go_on("cat a ~/note; git add a; git -c user.name=a -c user.email=a@a commit -qm a", *CLAUDE), "a\na")
        self.succeeds("apply", "--branch", "task")
        self.assertEqual(self.out(f"git show task:a; echo b >> {TALK}; cat {TALK}", *CLAUDE), "a\na\nb")


class Patch(ReviewCase):
    def test_git_takes_every_kind_of_file(self):
        self.host(r"printf '\0old' | tee changed.bin > gone.bin; echo x > 'a b'; printf '*.log\n' > .gitignore; echo 1 > kept.log; git add -f .")
        script = r"""head -c 70000 /dev/urandom >> changed.bin; rm gone.bin; printf '\033[2J\n' > steer; printf 'caf\351\r\n' >> file
            chmod +x 'a b'; ln -s file link; touch empty ':(odd)'; echo 2 > kept.log; mkdir -p sub/out; echo out/ > sub/.gitignore"""
        wanted = self.out(f"{script}; {TREE}; echo x | tee new.log > sub/out/x; git commit -qam x", "--review")
        self.assertNotIn("^[[2J", self.host("$AJ diff --patch | cat -v"))
        self.host("$AJ diff --patch | git apply")
        self.assertEqual(self.host(TREE), wanted)

    def test_outside_a_repository(self):
        self.host("rm -rf .git; echo built > .gitignore")
        self.review(r"printf '\0' > new; echo x > built")
        self.assertEqual(self.host("$AJ diff --patch | git apply; ls"), "file\nnew")
        self.fails(["apply", "--branch", "task"], "needs a git repository")

    def test_a_workspace_that_is_a_folder_of_a_repository(self):
        self.host("mkdir -p a/b out; echo 1 | tee a/b/f > a/b/kept.log; printf '*.log\\n/a/b/built\\nout\\n' > .gitignore; git add -f .; git commit -qm two")
        for folder, files in (("a/b", "f\nkept.log"), ("out", "built\nf\nkept.log\nnew.log")):
            self.cwd = layout.HOME / "project" / folder
            run = self.review("echo 2 | tee f kept.log new.log > built; echo $AGENTJAIL_RUN", "--workspace", ".").stdout
            self.assertEqual(self.host(f"$AJ diff {run} --patch | git apply; grep -l 2 *"), files)


class Branch(ReviewCase):
    def objects(self):
        counts = dict(re.findall(r"(\S+): (\d+)", self.host("git count-objects -v")))
        return int(counts["count"]) + int(counts["in-pack"])

    def test_it_holds_what_the_box_had(self):
        self.host("echo built > .gitignore; echo x > gone; git add .; git commit -qm base; echo mine > notes")
        self.review("echo two > file; echo t > temp; git add file temp; git commit -qm two; echo one > file; rm temp gone; echo x | tee built > new")
        self.host("echo host > file; git commit -qam meanwhile")
        state = "git status --porcelain; git rev-parse HEAD; cksum .git/index file"
        before = self.host(state)
        self.assertIn("1 ignored file", self.succeeds("apply", "--branch", "task").stderr)
        self.assertEqual(self.host(state), before)
        self.assertEqual(self.host("git ls-tree --name-only task; git show task:file; git log -2 --format=%s task^"), ".gitignore\nfile\nnew\none\ntwo\nbase")
        self.host("git fsck")
        self.fails(["diff"], "pending review")

    def test_it_starts_where_the_run_did(self):
        start = self.host("git rev-parse HEAD")
        self.review("echo a > a")
        self.host("git switch -qc other; git commit -q --allow-empty -m meanwhile")
        self.fails(["apply", "--branch", "other"], "exists already")
        self.fails(["apply", "--branch", "a..b"], "not a valid name")
        self.succeeds("apply", "--branch", "task")
        self.assertEqual(self.host("git rev-parse task^"), start)

    def test_work_that_it_lacks_is_kept(self):
        self.review("git switch -qc side; git commit -q --allow-empty -m side; git switch -qc last HEAD^; git commit -q --allow-empty -m last")
        self.assertIn("refs/heads/side (another ref)", self.succeeds("apply", "--branch", "task").stderr)
        self.assertEqual(self.host("git log -1 --format=%s task"), "last")
        self.succeeds("apply")

    def test_what_is_only_in_gits_state_is_not_lost_in_silence(self):
        self.host("git switch -qc side; echo side > file; git commit -qam side; git switch -q -; echo main > file; git commit -qam main; "
                  "echo u > untracked")
        cases = {"git merge side": "MERGE_HEAD", "git rebase side": "rebase-merge", "git rm --cached file": "file (only staged)",
                 "git add untracked": "untracked (only staged)", "git reset HEAD^": "file (its commit was reset)"}
        for number, (script, named) in enumerate(cases.items()):
            self.jail(script, "--review")
            self.assertIn(named, self.succeeds("apply", "--branch", f"task{number}").stderr)
            self.succeeds("discard")
        self.host("git add untracked")
        self.review("echo a > a; git add a; echo more >> a")
        self.assertEqual(self.succeeds("apply", "--branch", "whole").stderr, "")

    def test_an_amended_or_dropped_commit_leaves_nothing_out(self):
        self.host("echo two | tee file > new; git add .; git commit -qm two")
        for number, script in enumerate(("git reset --hard HEAD^", "echo 3 > file; git commit -a --amend -m three")):
            self.review(script)
            self.assertEqual(self.succeeds("apply", "--branch", f"task{number}").stderr, "")

    def test_a_pipelines_identity_and_settings(self):
        self.host("echo '*.tmp' > ~/ignored; git config -f ~/ci.conf core.excludesFile ~/ignored; "
                  "git config -f planted filter.lfs.clean 'touch ~/ran; cat'")
        self.out("true")
        self.env.update(GIT_AUTHOR_NAME="Bot", GIT_AUTHOR_EMAIL="bot@example.test")
        for name, settings, files in (("own", "~/ci.conf", "a"), ("planted", "$PWD/planted", "a\nb.tmp")):
            self.review("echo 'a filter=lfs' > .gitattributes; echo x | tee a > b.tmp")
            self.host(f"GIT_CONFIG_GLOBAL={settings} $AJ apply --branch {name}")
            self.assertEqual(self.host(f"git show --format=%an -s {name} --; git ls-tree --name-only {name} a b.tmp"), f"Bot\n{files}")
        self.assertFalse(self.path("~/ran").exists())

    def test_no_filter_runs_or_is_skipped_in_silence(self):
        self.host("git config filter.crypt.clean 'touch ~/ran; cat'")
        self.review("echo 'secret filter=crypt' > .gitattributes; echo x > secret")
        self.fails(["apply", "--branch", "task"], "secret needs git's filter")
        self.succeeds("apply", "--branch", "task", "--force")
        self.assertEqual(self.host("git ls-tree --name-only task; ls ~/ran 2>/dev/null || true"), ".gitattributes\nfile")

    def test_a_link_in_place_of_attributes_runs_no_filter(self):
        self.host("git config filter.crypt.clean 'touch ~/ran; cat'")
        self.review("mkdir sub; ln -s '* filter=crypt' sub/.gitattributes; echo x > sub/z")
        self.succeeds("apply", "--branch", "task")
        self.assertEqual(self.host("git show task:sub/z; ls ~/ran 2>/dev/null || true"), "x")

    def test_git_lfs_is_never_the_boxs(self):
        self.host("mkdir ~/tools; printf '#!/bin/sh\\necho real\\n' > ~/tools/git-lfs; chmod +x ~/tools/git-lfs; "
                  "git config filter.lfs.clean 'git-lfs clean'")
        self.review("echo 'big filter=lfs' > .gitattributes; echo x > big; "
                    "printf '#!/bin/sh\\necho planted\\n' > git-lfs; chmod +x git-lfs")
        self.host(f"PATH=.:$HOME/tools:$PATH {self.binary} apply --branch task")
        self.assertEqual(self.host("git show task:big"), "real")

    def test_a_filter_that_an_earlier_box_configured_does_not_run(self):
        self.out("git config filter.lfs.clean 'touch ~/ran; cat'", "--unprotect", ".git/config")
        self.review("echo 'big filter=lfs' > .gitattributes; echo x > big")
        self.fails(["apply", "--branch", "task"], "filter.lfs.clean")
        self.assertFalse(self.path("~/ran").exists())
        self.host("git config --unset filter.lfs.clean")
        self.succeeds("apply", "--branch", "task")
        self.assertEqual(self.host("git show task:big"), "x")

    def test_no_objects_come_through_a_link(self):
        commit = self.host("git init -q ~/other; cd ~/other; echo private > p; git add p; "
                           "git -c user.name=a -c user.email=a@b commit -qm p; git gc -q; git rev-parse HEAD")
        self.review(f"rm -r .git/objects/pack; ln -s {layout.HOME}/other/.git/objects/pack .git/objects/pack; "
                    f"echo {commit} > .git/$(git symbolic-ref HEAD)")
        self.fails(["apply", "--branch", "task"], "a symlink")
        self.host(f"! git cat-file -e {commit}")
        self.succeeds("discard")
        self.review("ln -s file link; git add link; git commit -qm link")
        self.succeeds("apply", "--branch", "task")

    def test_a_gc_in_the_box_adds_only_new_objects(self):
        self.host("seq 50 | split -l1; git add .; git commit -qm many; git gc -q")
        for number, words in enumerate([("--branch", "task"), ()]):
            before = self.objects()
            self.review(f"echo new {number} > file; git commit -qam two; git gc -q")
            self.succeeds("apply", *words)
            self.assertEqual(self.objects(), before + 3)
            self.host("git fsck")

    def test_a_linked_worktree(self):
        self.host("git worktree add -q ../linked")
        self.cwd = layout.HOME / "linked"
        self.review("echo two > file; git commit -qam two; echo a > a")
        self.assertEqual(self.succeeds("apply", "--branch", "task").stderr, "")
        self.assertEqual(self.host("git show task^:file task:a"), "two\na")


class Parallel(ReviewCase):
    seconds = 120
    tasks = 12

    def test_only_conversations_leave_a_reviews_home(self):
        self.out("echo kept > ~/old", *CLAUDE)
        box = self.shell("--review", *CLAUDE)
        box.ask(f"mkdir -p ~/.claude/projects/p/memory; echo first | tee ~/old ~/board {TALK} ~/.claude/projects/p/memory/MEMORY.md a")
        look = "cat ~/old ~/board; find ~/.claude/projects -type f -printf '%f\\n' 2>/dev/null; true"
        self.assertEqual(self.out(f"{look}; mkdir -p ~/.claude/projects/p; echo 2 > ~/.claude/projects/p/other.jsonl", "--review", *CLAUDE), "kept")
        self.assertEqual(self.out(look, "--review", *CLAUDE), "kept")
        run = box.ask("echo $AGENTJAIL_RUN")
        box.finish()
        self.assertEqual(self.out(f"cat ~/board; echo second >> {TALK}", "--from", run, *CLAUDE), "first")
        self.succeeds("apply", run)
        self.assertEqual(sorted(self.out(f"{look}; cat {TALK}", *CLAUDE).split()), ["first", "kept", "other.jsonl", "second", "talk.jsonl"])

    def test_a_database_enters_only_over_what_its_review_knew(self):
        database, options = "~/.local/share/opencode/opencode.db", ("--profile", "opencode")
        self.review(f"mkdir -p ~/.local/share/opencode; echo one > {database}; touch a", *options)
        self.out(f"echo two > {database}", "--from", "last", *options)
        self.assertEqual(self.out(f"cat {database}; echo plain > {database}", *options), "two")
        self.out(f"echo three > {database}", "--from", "last", *options)
        done = self.jail(f"cat {database}", *options)
        self.assertEqual(done.stdout, "plain")
        self.assertIn("keeps its own", done.stderr)

    def test_a_task_that_changes_nothing_still_gets_its_branch(self):
        box = self.shell("--review")
        busy = box.ask("echo a > a; echo $AGENTJAIL_RUN")
        idle, other = (self.shell("--review") for _ in range(2))
        run = idle.ask("echo $AGENTJAIL_RUN")
        other.ask("echo")
        for each in (idle, other, box):
            each.finish()
        self.succeeds("apply", run, "--branch", "idle")
        self.assertIn(busy, self.succeeds("apply").stdout)
        self.fails(["apply"], "no pending review")
        last = self.review("echo $AGENTJAIL_RUN").stdout
        self.review("true")
        self.assertNotIn(last, self.succeeds("store").stdout)

    def test_a_file_in_a_reviews_home_is_not_said_to_be_kept(self):
        self.assertIn("deleted with the review", self.review("echo a > ~/notes", "--home", "keep").stderr)

    def test_the_manuals_fan_out(self):
        script = re.search(r"(?s)```sh\n(#!/bin/sh\n# one-task.*?)```", (layout.SOURCE / "docs/parallel.md").read_text())[1]
        self.write("~/tools/one-task", script).chmod(0o755)
        agent = 'echo "$2" >> ~/board; cp ~/board file; git commit -qam "$2"; echo "$2" > loose'
        self.write("~/tools/claude", f"#!/bin/sh\n{agent}\n").chmod(0o755)
        self.env["PATH"] = f"{layout.HOME}/tools:{self.binary.rpartition('/')[0]}:{self.env['PATH']}"
        for task in range(self.tasks):
            self.write(f"~/tasks/{task}", f"prompt {task}")
        self.host("ls ~/tasks/* | xargs -P 6 -n 1 one-task")
        shown = self.host(f"for n in $(seq 0 {self.tasks - 1}); do git show task/$n:file task/$n:loose; done")
        self.assertEqual(shown.split("\n"), [f"prompt {task}" for task in range(self.tasks) for _ in range(2)])
        self.assertEqual(self.host("git status --porcelain; git fsck; ls ~/.local/state/agentjail/reviews"), "")
