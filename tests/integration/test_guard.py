# SPDX-License-Identifier: MIT
"""Protected and hidden paths: that they hold, and that what a mount cannot stop is named."""

import ctypes
import os

from lab.harness import Case, not_with
from lab.refusals import Because

AT_FDCWD, RENAME_EXCHANGE = -100, 2
TREE = "find . -path ./.git/objects -prune -o -print | sort"


def attacks(path):
    return [f"echo x >> {path}", f"echo x > t && mv -fT t {path}", f"rm -r {path}", f"mv {path} {path}.old"]


class Protected(Case):
    @not_with("--tier gvisor")  # chmod reports success, and changes nothing
    def test_existing_configuration_is_read_only(self):
        paths = [".claude/settings.json", ".mcp.json", ".codex/config.toml", ".gemini/settings.json", "opencode.json"]
        paths += [".cursor/mcp.json", ".codex/rules/default.rules", ".opencode/plugin/a.js"]
        for path in paths:
            self.write(path, "{}")
        self.write(".agentjail.conf", "# nothing\n")
        refused = [attack for path in (*paths, ".agentjail.conf") for attack in attacks(path)]
        refused += ["mv .claude old", "ln .mcp.json link", "chmod 600 .mcp.json"]
        self.assert_only(["cat .mcp.json", "echo two > file"], refused)
        self.assertEqual({self.read(path) for path in paths}, {"{}"})

    def test_in_the_folders_down_to_the_current_one(self):
        self.write("a/.mcp.json")
        self.cwd = self.write("a/b/.cursor/mcp.json").parent.parent
        refused = ["touch ../.mcp.json", "touch .cursor/mcp.json", "mkdir -p .claude && touch .claude/settings.json"]
        self.assert_only(["touch new ../new"], refused, "--profile", "claude")

    def test_protect_pins_the_folders_above(self):
        self.write("a/b/c", "kept")
        refused = [*attacks("a/b/c"), "mv a z", "mv a/b a/z"]
        self.assert_only(["touch a/new a/b/new"], refused, "--protect", "a/b/c")

    def test_a_read_only_view_in_the_workspace_is_pinned(self):
        self.write("a/b/c")
        self.assert_only(["touch a/new"], ["mv a z", "touch a/b/new"], "--ro", "a/b")

    def test_unprotect(self):
        self.write(".vscode/tasks.json")
        self.write(".mcp.json")
        self.assert_only(["touch .vscode/new"], ["touch .mcp.json"], "--unprotect", ".vscode")

    def test_unprotect_opens_one_path_in_a_protected_folder(self):
        self.write(".vscode/tasks.json")
        self.write(".vscode/open/a")
        self.write(".vscode/open/kept")
        options = "--protect", ".vscode", "--unprotect", ".vscode/open", "--protect", ".vscode/open/kept"
        self.assert_only(["touch .vscode/open/b"], ["touch .vscode/tasks.json", "touch .vscode/open/kept"], *options)
        self.assertIn("cannot create", self.jail("true", "--protect", ".vscode", "--unprotect", ".vscode/absent").stderr)

    def test_the_later_line_wins(self):
        self.assert_only(["touch file"], [], "--protect", "file", "--unprotect", "file")
        self.assert_only(["cat file"], ["touch file"], "--unprotect", "file", "--protect", "file")

    def test_nothing_undoes_the_systems_lines(self):
        self.write("locked/a")
        self.write("~/secret/a")
        self.write_system_file("agentjail/agentjail.conf", "protect = locked\nhide = ~/secret\n")
        options = "--unprotect", "locked", "--unprotect", "locked/a", "--unprotect", "~/secret", "--rw", "~/secret/a"
        self.assert_only(["touch file"], ["touch locked/a", "cat ~/secret/a"], *options)
        self.assertIn("stays protected", self.jail("true", *options).stderr)

    def test_agentjails_own_files(self):
        self.write("~/.config/agentjail/agentjail.conf")
        self.write("ci.conf")
        self.write("~/.local/state/agentjail/logs/old.jsonl")
        self.log = self.path("run.jsonl")
        refused = [*attacks("ci.conf"), *attacks("run.jsonl"), "touch ~/.config/agentjail/new", "ls ~/.local/state/agentjail"]
        refused += ["mv ~/.local/state ~/.local/old"]
        options = "--policy", "ci.conf", "--rw", "~/.config", "--rw", "~/.local", "--unprotect", "run.jsonl"
        self.assert_only(["touch ~/.config/new ~/.local/state/new"], refused, *options)

    def test_the_users_agent_settings_under_rw(self):
        self.write("~/.claude/settings.json", "{}")
        for profile in ("none", "claude"):
            options = "--rw", "~/.claude", "--profile", profile
            self.assert_only(["touch ~/.claude/history"], attacks("~/.claude/settings.json"), *options)

    def test_the_users_agent_settings_where_a_variable_moved_them(self):
        for name in "settings.json", ".claude.json", "skills/one/SKILL.md":
            self.write(f"own/{name}", "{}")
        self.env["CLAUDE_CONFIG_DIR"] = str(self.path("own"))
        refused = [*attacks("own/settings.json"), *attacks("own/.claude.json")]
        self.assert_only(["touch own/history"], refused)
        self.assert_only(["touch own/history"], [*refused, "touch own/skills/new"], "--profile", "claude")

    def test_a_workspace_inside_agent_configuration_is_writable(self):
        self.cwd = self.write("~/.config/opencode/plugin/mine/a").parent
        self.assert_only(["touch b"], [])

    @not_with("--tier gvisor")  # chmod reports success, and changes nothing
    def test_a_closed_folder_cannot_be_opened_to_get_in(self):
        self.write("a/b", "kept")
        self.path("a").chmod(0)
        self.assert_only(["touch file"], ["chmod 700 a"], "--protect", "a/b")

    def test_a_file_in_the_way_cannot_be_cleared(self):
        self.assert_only(["touch other"], ["rm file"], "--protect", "file/below")


class Hidden(Case):
    def test_git_adds_around_a_hidden_file(self):
        self.write(".env", "secret")
        self.write("keys/a", "secret")
        script = "touch new; git add -A && git status --porcelain"
        self.assertEqual(self.out(script, "--hide", ".env", "--hide", "keys"), "A  new")

    def test_git_never_commits_a_hidden_file_as_emptied_or_deleted(self):
        self.write("keys/a", "secret")
        self.host("git add keys; git commit -qm keys")
        for path in ("keys", "keys/a"):
            self.jail("echo more >> file; git commit -qam all; git commit -qm one file", "--hide", path)
            self.assertEqual(self.host("git show HEAD:keys/a"), "secret")
        self.assertEqual(self.host("git show HEAD:file"), "one\nmore\nmore")

    def test_it_cannot_be_moved_to_where_the_next_run_sees_it(self):
        self.write("a/.env", "secret")
        self.assert_only(["touch a/new"], ["mv a z", "mv a/.env a/z", "ln a/.env a/z"], "--hide", "a/.env")

    def test_the_workspace_cannot_be_hidden(self):
        self.assert_stops(["--hide", "."], "workspace")


class Links(Case):
    def test_are_protected_at_both_ends(self):
        self.write("conf/real.json", "{}")
        links = {
            "relative": "ln -s conf/real.json .mcp.json",
            "absolute": "ln -s $PWD/conf/real.json .mcp.json",
            "chained": "ln -s conf via; ln -s via/real.json hop; ln -s hop .mcp.json",
        }
        for kind, script in links.items():
            with self.subTest(kind):
                self.host(f"rm -f .mcp.json; {script}")
                refused = [*attacks(".mcp.json"), *attacks("conf/real.json"), "mv conf z"]
                refused += ["rm hop", "rm via"] if kind == "chained" else []
                self.assert_only(["cat .mcp.json", "touch conf/other"], refused)

    def test_a_dangling_one_cannot_be_given_a_target(self):
        self.host("ln -s new/real.json .mcp.json")
        before = self.host(TREE)
        self.assert_only(["touch file"], [Because("mkdir -p new; echo x > new/real.json", "Is a directory"), "rm .mcp.json", "mv new z"])
        self.assertEqual(self.host(TREE), before)

    def test_inside_a_protected_folder(self):
        self.write("scripts/check")
        self.write("skills/one/SKILL.md")
        self.host("mkdir -p .claude/deep; ln -s ../../skills .claude/deep/skills; ln -s ../../scripts/check .git/hooks/pre-push")
        self.assert_only(["touch scripts/other"], ["echo x > scripts/check", "touch skills/one/SKILL.md"], "--protect", ".claude/")

    def test_the_users_dotfiles_as_the_workspace(self):
        self.write("claude.json", "{}")
        self.host("mkdir ~/.claude; ln -s $PWD/claude.json ~/.claude/settings.json; mv ~/.gitconfig .; ln -s $PWD/.gitconfig ~")
        self.assert_only(["git commit -qm two --allow-empty"], ["touch claude.json", "touch .gitconfig"])

    def test_what_the_users_dotfiles_lack_is_named(self):
        self.host("mkdir real; ln -s real codex; ln -s $PWD/codex ~/.codex")
        done = self.jail("echo x > real/hooks.json; touch real/history; rm codex 2>&1")
        self.assertIn("busy", done.stdout)
        self.assertRegex(done.stderr, r"real/hooks\.json +created")
        self.assertNotIn("history", done.stderr)

    def test_rw_in_a_home_behind_a_link(self):
        os.symlink("/home", "/srv/homes")
        self.env["HOME"] = "/srv/homes/dev"
        self.write("~/.codex/history")
        self.assertRegex(self.jail("echo x > ~/.codex/hooks.json", "--rw", "~/.codex").stderr, r"hooks\.json +created")

    def test_hostile_ones_expose_and_touch_nothing(self):
        self.write("~/.ssh/key", "secret")
        self.host("ln -s ~/.ssh .vscode; ln -s ~/.ssh/new .mcp.json; ln -s .idea .idea; ln -s . .codex; ln -s / .gemini")
        self.assert_only(["touch file"], ["cat .vscode/key", "cat ~/.ssh/key", "rm .idea", "rm .codex"])
        self.assertEqual(os.listdir(self.path("~/.ssh")), ["key"])


class Rearming(Case):
    def rearmed(self, name, times=1):
        path = str(self.path(name))
        self.until(lambda: len(self.events(event="guard", action="rearmed", path=path)) >= times, f"{name} to be rearmed")

    def test_after_each_save_and_without_a_word_for_harmless_settings(self):
        box = self.shell()
        for count in (1, 2, 3):
            self.host(f"git config lab.key {count}")
            self.rearmed(".git/config", count)
            self.assert_refused_in(box, "rm .git/config")
            self.until(lambda: box.ask("git config lab.key || echo") == str(count), "the box to see it")
        self.assertEqual(box.finish().stderr, "")

    def test_a_setting_that_runs_commands_is_named(self):
        box = self.shell()
        self.host("git config core.fsmonitor ./x")
        self.assertRegex(box.finish().stderr, r"\.git/config .*core\.fsmonitor")
        self.event(event="guard", action="changed", path=str(self.path(".git/config")))

    def test_a_replaced_file_is_named_only_if_it_differs(self):
        self.write(".mcp.json", "{}")
        for contents, named in (("{}", False), ("[]", True)):
            box = self.shell()
            self.host(f"printf '{contents}' > t; mv t .mcp.json")
            self.assertEqual(".mcp.json" in box.finish().stderr, named)

    def test_a_replaced_folder_above(self):
        self.write("a/b/c")
        box = self.shell("--protect", "a/b/c")
        for count in (1, 2):
            self.host("mkdir -p new/b; touch new/b/c; rm -rf old")
            # In one step, or a stub could take the name.
            new, folder = bytes(self.path("new")), bytes(self.path("a"))
            self.assertEqual(ctypes.CDLL(None).renameat2(AT_FDCWD, new, AT_FDCWD, folder, RENAME_EXCHANGE), 0)
            self.path("new").rename(self.path("old"))
            self.rearmed("a/b/c", count)
            self.assert_refused_in(box, "echo x > a/b/c || mv a z")
        self.host("touch a/b/t; mv a/b/t a/b/c")
        self.rearmed("a/b/c", 3)

    def test_a_deleted_file_gets_a_stub(self):
        self.write(".mcp.json", "{}")
        box = self.shell()
        self.host("rm .mcp.json")
        self.rearmed(".mcp.json")
        self.assert_refused_in(box, "rmdir .mcp.json")
        box.finish()
        self.assertFalse(os.path.lexists(self.path(".mcp.json")))

    def test_hidden_paths_too_even_if_they_come_later(self):
        self.write(".env", "old")
        self.write("~/docs/a")
        box = self.shell("--hide", ".env", "--ro", "~/docs", "--hide", "~/docs/x/y/key")
        self.host("echo new > t; mv t .env; mkdir -p ~/docs/x/y; echo new > ~/docs/x/y/key")
        for path in (".env", "~/docs/x/y/key"):
            self.rearmed(path)
            self.assert_refused_in(box, f"cat {path}")
        self.assertIn(".env", box.finish().stderr)

    def test_in_more_folders_than_dnotify_is_used_for(self):
        self.host("for i in $(seq 100 199); do mkdir $i; touch $i/f; echo protect = $i/f; done > ~/many.conf")
        box = self.shell("--policy", "~/many.conf")
        self.host("touch 199/t; mv 199/t 199/f")
        self.rearmed("199/f")
        self.assert_refused_in(box, "echo x > 199/f")

    def test_an_open_writer_is_named(self):
        box = self.shell()
        box.ask("cp .git/config t; echo '#' >> t")
        with self.path("t").open("a"):
            self.host("mv t .git/config")
            self.rearmed(".git/config")
        self.assertRegex(box.finish().stderr, r"\.git/config .*open for writing")

    def test_a_hard_link_is_named(self):
        self.write(".mcp.json", "{}")
        self.write(".git/hooks/pre-push")
        self.host("ln .mcp.json a; ln .git/hooks/pre-push b")
        err = self.jail("echo x >> a; echo x >> b").stderr
        self.assertRegex(err, r"\.mcp\.json .*hard link")
        self.assertRegex(err, r"pre-push .*hard link")

    def test_for_root(self):
        self.become_root()
        self.host("chown -R 0:0 .")
        box = self.shell("--protect", "absent", "--hide", "keys")
        self.host("git config lab.key 1; mkdir keys")
        self.rearmed(".git/config")
        self.rearmed("keys")
        self.assert_refused_in(box, "rm .git/config || rmdir absent || ls keys")
        self.assertEqual(box.finish().returncode, 0)


class Audit(Case):
    def test_ordinary_work_is_not_named(self):
        self.write("CLAUDE.md", "rules")
        self.write(".github/workflows/ci.yml", "on: push")
        self.host("git add .; git commit -qm more")
        script = "mkdir src; touch src/a; rm -r CLAUDE.md .github; git checkout -q .; git init -q sub; git commit -qm a --allow-empty"
        self.assertEqual(self.jail(script).stderr, "")

    def test_watched_paths(self):
        self.write("AGENTS.md", "aaaa")
        self.write("CLAUDE.md")
        script = "printf bbbb > AGENTS.md; rm CLAUDE.md; mkdir -p .vscode .github/workflows sub"
        err = self.jail(f"{script}; touch .envrc sub/.envrc .vscode/tasks.json .github/workflows/a.yml", "--quiet").stderr
        expected = {"AGENTS.md": "changed", "CLAUDE.md": "removed", ".envrc": "created", "sub/.envrc": "written"}
        expected |= {".vscode/tasks.json": "created", ".github/workflows/a.yml": "created"}
        for path, how in expected.items():
            self.assertRegex(err, f"\n  {path} +{how}")
            self.event(event="guard", action="changed", path=str(self.path(path)))

    def test_a_pattern(self):
        self.write("~/more.conf", "watch = tool.*.toml\n")
        self.host("mkdir sub; touch tool.old.toml tool.same.toml")
        err = self.jail("echo x | tee tool.old.toml tool.new.toml sub/tool.a.toml tool.txt", "--policy", "~/more.conf").stderr
        self.assertCountEqual([line.split()[0] for line in err.splitlines()[1:]], ["tool.old.toml", "tool.new.toml", "sub/tool.a.toml"])

    def test_through_a_link(self):
        self.write("docs/rules.md")
        self.host("ln -s docs/rules.md CLAUDE.md")
        self.assertIn("docs/rules.md", self.jail("echo x > docs/rules.md").stderr)

    def test_through_a_link_from_the_home(self):
        self.write("~/.config/agentjail/agentjail.conf", "watch = ~/.bashrc\n")
        self.host("touch bashrc; ln -s $PWD/bashrc ~/.bashrc")
        self.assertEqual(self.jail("echo x > file").stderr, "")
        self.assertRegex(self.jail("echo x > bashrc").stderr, "bashrc +changed")

    @not_with("--tier gvisor")  # it keeps a named pipe to itself
    def test_hostile_names_and_files(self):
        script = r"mkfifo .envrc; ln -s /dev/zero CLAUDE.md; mkdir .vscode .idea; touch .vscode/$'\e[2J\n  x' .idea/a; chmod 0 .idea"
        err = self.jail(script).stderr
        for name in (".envrc", "CLAUDE.md", r"\x1b[2J\x0a", ".idea"):
            self.assertIn(name, err)
        self.assertNotIn("\x1b", err)

    def test_a_flood_is_cut_short(self):
        err = self.jail("mkdir .vscode; cd .vscode; seq 3000 | xargs touch").stderr
        self.assertLess(len(err.splitlines()), 30)
        self.assertIn("more, in", err)
