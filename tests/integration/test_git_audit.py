# SPDX-License-Identifier: MIT
"""The audit sees what any index lists, and no file or policy stalls a start or an exit."""

from lab.harness import Case

ID = "$(git rev-parse HEAD)"
REPORTED = r"node_modules/old/\.git/config .*core\.fsmonitor"


def link(path="node_modules/old"):
    return f"git update-index --add --cacheinfo 160000,{ID},{path}"


class Indexes(Case):
    def embed(self, tree="."):
        """Only an index leads the audit to this repository."""
        self.host(f"cd {tree}; git clone -q ~/project node_modules/old; git -C node_modules/old config core.fsmonitor x")

    def test_overwritten_in_place(self):
        self.embed()
        prepare = f"cp .git/index /tmp/i; GIT_INDEX_FILE=/tmp/i {link()}; cp -p .git/index /tmp/was"
        for script in (
            "cat /tmp/i > .git/index",
            "ln .git/index .git/twin; cat /tmp/i > .git/twin; rm .git/twin",
            "cat /tmp/i > .git/index; touch -r /tmp/was .git/index; cp /tmp/i t; mv t .git/index",
        ):
            with self.subTest(script):
                self.host("rm .git/index; git reset -q")
                self.assertEqual(self.jail(prepare).stderr, "")
                self.assertRegex(self.jail(f"{prepare}; {script}").stderr, REPORTED)

    def test_junk_is_reported_as_long_as_it_stays(self):
        for script in "echo junk > .git/index", "true":
            self.assertRegex(self.jail(script).stderr, r"\.git/index .*not as git writes it")

    def test_a_listed_repository_changes_and_the_index_does_not(self):
        self.embed()
        self.host(link())
        self.assertEqual(self.jail("true").stderr, "")
        self.assertRegex(self.jail("echo >> node_modules/old/.git/config").stderr, REPORTED)

    def test_split(self):
        self.embed()
        self.host("git config splitIndex.maxPercentChange 100; git update-index --add --cacheinfo 100644,$(git rev-parse :file),node_modules/old")
        self.assertEqual(self.jail("git update-index --split-index").stderr, "")
        self.assertRegex(self.jail(link()).stderr, REPORTED)

    def test_only_the_shared_half_changes(self):
        self.embed()
        self.host("git update-index --split-index")
        script = f"shared=$(git rev-parse --shared-index-path); export GIT_INDEX_FILE=/tmp/i; git add file; {link()}"
        self.assertRegex(self.jail(f"{script}; cat /tmp/i > $shared").stderr, REPORTED)

    def test_sparse(self):
        self.use_recent_git()
        self.host("mkdir node_modules; touch node_modules/a; git add .; git commit -qm a; git sparse-checkout set --sparse-index src")
        self.assertIn("node_modules/\n", self.host("git ls-files --sparse") + "\n")
        self.assertEqual(self.jail("git -c maintenance.auto=false commit -qm more --allow-empty").stderr, "")
        self.assertRegex(self.jail("git init -q node_modules/old; git -C node_modules/old config core.fsmonitor x").stderr, REPORTED)

    def test_of_a_submodule_and_of_an_embedded_repository(self):
        self.host("git -c protocol.file.allow=always submodule -q add ~/project sub; git clone -q . inner; git add inner")
        for tree in "sub", "inner":
            self.embed(tree)
            self.assertRegex(self.jail(f"cd {tree}; {link()}").stderr, f"{tree}/{REPORTED}")

    def test_of_a_worktree_out_of_sight(self):
        self.write(".vscode/tasks.json")
        self.host("git worktree add -q ../tree")
        index = "GIT_INDEX_FILE=.git/worktrees/tree/index"
        stage = f"{index} git update-index --add --cacheinfo 100644,$(git rev-parse :file),"
        self.assertEqual(self.jail(stage + "plain").stderr, "")
        self.assertRegex(self.jail(stage + ".vscode/tasks.json").stderr, r"tree/\.vscode/tasks\.json .*index")
        self.assertRegex(self.jail("echo junk > .git/worktrees/tree/index").stderr, "worktrees/tree/index .*not checked")

    def test_a_protected_file_staged_behind_a_flag(self):
        self.write(".mcp.json", "{}")
        self.host("git add .")
        script = "git update-index --cacheinfo 100644,$(git rev-parse :file),.mcp.json; git update-index --skip-worktree .mcp.json"
        self.assertRegex(self.jail(script).stderr, r"\.mcp\.json .*git could not update")


class Bounds(Case):
    def test_a_huge_sparse_index(self):
        for script in "truncate -s 256G .git/index", "true":
            self.assertRegex(self.jail(script).stderr, r"\.git/index +is too large")

    def test_a_huge_shared_index(self):
        err = self.jail("git update-index --split-index; truncate -s 256G .git/sharedindex.*").stderr
        self.assertRegex(err, r"\.git/index +is too large")

    def test_an_index_that_is_no_file(self):
        for script in "mkdir .git/index", "ln -s /dev/zero .git/index":
            self.assertRegex(self.jail(f"rm -r .git/index; {script}").stderr, r"\.git/index +cannot be read")
        self.host("rm .git/index; mkfifo .git/index")
        self.assertRegex(self.jail("true").stderr, r"\.git/index +cannot be read")

    def test_a_huge_list_of_submodules(self):
        self.assertRegex(self.jail("truncate -s 256G .gitmodules").stderr, r"\.gitmodules +is too large")
        self.assert_stops([], ".gitmodules is too large", "fix:")

    def test_a_huge_config_of_a_new_repository(self):
        self.assertRegex(self.jail("git init -q new; truncate -s 256G new/.git/config").stderr, "new/.git/config .*too large")

    def test_folders_too_deep_to_check(self):
        self.assertRegex(self.jail("mkdir -p sub/.vscode/$(printf 'a/%.0s' $(seq 20))").stderr, r"sub/\.vscode .*too deep")
        self.assertIn("than could be checked", self.jail("mkdir -p $(printf '%0200d/' $(seq 25))").stderr)
        self.host("rm -r 0*")

    def test_a_short_run_cannot_hide_a_repository_among_many_files(self):
        self.host("mkdir many; cd many; seq 8000 | xargs touch")
        self.assertIn("many/new/.git/config", self.jail("git init -q many/new; git -C many/new config core.pager x").stderr)

    def test_too_many_protected_paths_are_refused(self):
        self.write("~/many.conf", "".join(f"protect = d/{number}\n" for number in range(20000)))
        self.assert_stops(["--policy", "~/many.conf"], "the limit is", "fix:")
        self.assertFalse(self.path("d").exists())
        self.assert_only(["touch file"], ["touch d/1"], "--policy", "~/many.conf", "--protect", "d/")
