# SPDX-License-Identifier: MIT
"""What the user's settings and instructions name enters the box or is reported; so does history."""

import json
import os

from lab.harness import Case

CLAUDE = ("--profile", "claude")
CODEX = ("--profile", "codex", "--seccomp", "default")
GEMINI = ("--profile", "gemini")
OPENCODE = ("--profile", "opencode")
SETTINGS = "~/.claude/settings.json"


def hook(command, event="PreToolUse"):
    return json.dumps({"hooks": {event: [{"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}]}})


class SetupCase(Case):
    def quietly(self, script, *options):
        done = self.jail(script, *options)
        self.assertEqual(done.stderr, "")
        return done.stdout

    def assert_reported(self, paths, *options):
        """The box lacks each path, the start says so, and --ro mends it."""
        script = f"cat {' '.join(paths)} 2>/dev/null"
        done = self.jail(script, *options)
        self.assertEqual(done.stdout, "")
        for path in paths:
            self.assertIn(f"the box lacks {path}, which", done.stderr)
        shown = [word for path in paths for word in ("--ro", self.path(path))]
        self.assertEqual(self.quietly(script, *options, *shown), "".join(map(self.read, paths)).strip())


class Hooks(SetupCase):
    def test_each_spelling_of_a_script(self):
        self.write_script("~/my tools/gate.sh", "echo gate")
        self.env["TOOLS"] = str(self.path("~/my tools"))
        for command in (
            r"~/my\ tools/gate.sh --flag",
            'sh "$HOME/my tools/gate.sh"',
            '"${HOME}"/"my tools"/gate.sh 2>/dev/null',
            f"true&&'{self.path('~/my tools/gate.sh')}';true",
            'cd $HOME && "./my tools/gate.sh"',
            r"cd ~/.claude; sh ../my\ tools/gate.sh",
            """bash -c '"$TOOLS/gate.sh"'""",
            r'echo $(sh "${UNSET:-$HOME}"/my\ tools/gate.sh)',
            r"[ -x ~/my\ tools/gate.sh ] && ~/my\ tools/gate.sh",
            r"~dev/my\ tools/gate.sh",
            r"/home/$USER/my\ tools/gate.sh",
            'PATH="$HOME/my tools:$PATH" gate.sh',
            r'for name in ~/my\ tools/*.sh; do "$name"; done',
        ):
            with self.subTest(command):
                self.write(SETTINGS, "\ufeff" + hook(command))
                self.assertEqual(self.quietly(command, *CLAUDE, "--home", "discard"), "gate")

    def test_a_script_gets_what_it_loads_and_no_more(self):
        self.write_script("~/tools/gate.sh", '. "$(dirname "$0")/lib.sh"; python3 -B "$HOME"/tools/check.py')
        self.write("~/tools/lib.sh", "echo lib")
        self.write("~/tools/check.py", "from pathlib import Path\nimport rules\nprint(rules.A, (Path(__file__).parent / 'list.txt').read_text())")
        self.write("~/tools/rules.py", "A = 'rules'")
        self.write("~/tools/list.txt", "list")
        self.write("~/tools/private.txt", "private")
        self.write(SETTINGS, hook("~/tools/gate.sh"))
        self.assertEqual(self.quietly("~/tools/gate.sh", *CLAUDE), "lib\nrules list")
        refused = ["cat ~/tools/private.txt", "echo >> ~/tools/gate.sh", "rm ~/tools/lib.sh", "mv ~/tools ~/aside"]
        self.assert_only(["~/tools/gate.sh"], refused, *CLAUDE)

    def test_each_way_in_which_a_script_builds_a_path(self):
        for name in "~/my tools/gate.sh", "~/tools/gate.sh", "~/.claude/gates/gate.sh":
            self.write_script(name, "echo gate")
        for name in "~/.claude/list.txt", "~/.claude/lists/inner.txt":
            self.write(name, "gate")
        self.write("~/tools/private.txt", "private")
        self.write(SETTINGS, hook("~/.claude/hooks/gate"))
        python = "#!/usr/bin/env python3\nfrom pathlib import Path\nprint(({}).read_text())"
        paths = 'Path.home() / ".claude" / "lists" / "inner.txt"', "Path.home() / '.claude/list.txt'", 'Path(__file__).parent.parent / "list.txt"'
        lines = '"$HOME/my tools/gate.sh"', 'D="$HOME/tools"\n"${D}"/gate.sh', "cd ~/tools && ./gate.sh", "for f in ~/.claude/gates/*.sh; do $f; done"
        for text in *map(python.format, paths), *(f"#!/bin/sh\n{line}" for line in lines):
            with self.subTest(text):
                self.write("~/.claude/hooks/gate", text, 0o755)
                script = "~/.claude/hooks/gate; cat ~/tools/private.txt 2>/dev/null"
                self.assertEqual(self.quietly(script, *CLAUDE, "--home", "discard"), "gate")

    def test_a_quoted_pattern_brings_nothing_in(self):
        self.write_script("~/private/tool.sh", "echo private")
        for loop, seen in ('for f in "$HOME/private/*"; do :; done', ""), ('for f in "$HOME"/private/*; do :; done', "private"):
            self.write_script("~/gate.sh", loop)
            for command in loop, "~/gate.sh":
                self.write(SETTINGS, hook(command))
                self.assertEqual(self.out("~/private/tool.sh", *CLAUDE, "--home", "discard"), seen)

    def test_a_hook_can_keep_its_state(self):
        self.write("~/.claude/state.txt", "host")
        self.write(SETTINGS, hook("~/.claude/hooks/gate"))
        shell = '#!/bin/sh\nD=~/.claude\ntest -f $D/state.txt\necho box > "$D/state.txt"'
        python = '#!/usr/bin/env python3\nfrom pathlib import Path\n(Path.home() / ".claude" / "state.txt").write_text("box")'
        for text in shell, python:
            self.write("~/.claude/hooks/gate", text, 0o755)
            done = self.jail("~/.claude/hooks/gate; cat ~/.claude/state.txt", *CLAUDE, "--home", "discard")
            self.assertEqual((done.stdout, self.read("~/.claude/state.txt")), ("box", "host"))
        self.assertIn("the box lacks ~/.claude/state.txt", done.stderr)

    def test_a_hook_can_write_its_logs(self):
        logs = "~/.claude/logs/gate.txt", "~/.claude/hooks/gate.log"
        for log in logs:
            self.write(log, "host\n")
        self.write_script("~/.claude/hooks/gate.sh", 'set -e; echo a >> ~/.claude/logs/gate.txt; echo b >> "$(dirname "$0")/gate.log"')
        self.write(SETTINGS, hook("~/.claude/hooks/gate.sh"))
        self.assertEqual(self.quietly(f"~/.claude/hooks/gate.sh; cat {' '.join(logs)}", *CLAUDE), "a\nb")
        self.assertEqual([self.read(log) for log in logs], ["host\n"] * 2)
        self.write(SETTINGS, hook("date > ~/.claude/hooks/new.txt"))
        self.assertIn("new.txt, which is read-only in the box", self.jail("true", *CLAUDE).stderr)

    def test_a_dotfile_managers_links(self):
        self.write_script("~/dotfiles/claude/scripts/gate.sh", '. "$(dirname "$(readlink -f "$0")")/lib.sh"')
        self.write("~/dotfiles/claude/scripts/lib.sh", "echo lib")
        self.write("~/dotfiles/claude/settings.json", hook("~/.claude/scripts/gate.sh"))
        for links in (
            "ln -s dotfiles/claude ~/.claude",
            "mkdir ~/.claude; ln -s ~/dotfiles/claude/* ~/.claude",
            "mkdir -p ~/.claude/scripts; cd ~/.claude; ln -s ../dotfiles/claude/settings.json .; ln -s ../../dotfiles/claude/scripts/gate.sh scripts",
        ):
            with self.subTest(links):
                self.host(f"rm -rf ~/.claude; {links}")
                self.assertEqual(self.quietly("~/.claude/scripts/gate.sh", *CLAUDE), "lib")

    def test_what_a_hook_guards_stays_out(self):
        paths = ["~/notes/plan.txt", "~/notes/other.txt", "~/.aws/config", "~/api.key"]
        for path in paths:
            self.write(path, path)
        self.write_script("~/gate.sh", 'grep -q "$HOME/notes/other.txt" && exit 2')
        self.write(SETTINGS, hook('grep -q "$HOME/notes/plan.txt" && exit 2; ~/gate.sh ~/.aws/config ~/api.key'))
        self.assert_reported(paths, *CLAUDE)

    def test_a_denied_path_is_neither_shown_nor_reported(self):
        self.write("~/notes.txt", "notes")
        self.write(SETTINGS, json.dumps({"permissions": {"deny": ["Read(~/notes.txt)"]}, "sandbox": {"filesystem": {"denyRead": ["~/notes.txt"]}}}))
        self.assertEqual(self.quietly("ls ~", *CLAUDE), "project")

    def test_a_blocking_hook_that_cannot_enter_stops_the_start(self):
        script = self.write_script("~/tools/gate.sh", "echo gate")
        self.write("settings.json", hook("~/tools/gate.sh"))
        self.host(f"mkdir ~/.claude; ln -s ~/project/settings.json {SETTINGS}")
        self.assert_stops(CLAUDE, "~/tools/gate.sh", "a box could have written", f"--ro {script}")
        self.assertEqual(self.quietly("~/tools/gate.sh", *CLAUDE, "--ro", script), "gate")
        self.assertIn("it is hidden", self.jail("true", *CLAUDE, "--hide", script).stderr)
        self.write("settings.json", hook("~/tools/gate.sh", "Stop"))
        self.assert_reported(["~/tools/gate.sh"], *CLAUDE)

    def test_a_project_cannot_hide_a_blocking_hook(self):
        self.write_script("~/gate.sh", "echo gate")
        self.write(SETTINGS, hook("~/gate.sh"))
        self.assertEqual(self.quietly("~/gate.sh", *CLAUDE), "gate")
        self.write(".agentjail.conf", "hide = ~/gate.sh")
        self.assert_stops(CLAUDE, "~/gate.sh", "the project's hide line")

    def test_settings_on_the_command_line(self):
        self.write_script("~/bin/claude", "~/gate.sh")
        self.write_script("~/gate.sh", "echo gate")
        for value in hook("~/gate.sh"), self.write("~/ci.json", hook("~/gate.sh")):
            done = self.cli("--home", "discard", "--", self.path("~/bin/claude"), "--settings", value)
            self.assertEqual((done.stdout, done.stderr), ("gate\n", ""))

    def test_a_helper_that_prints_a_key_stays_out(self):
        self.write_script("~/.claude/key.sh", "echo made-up")
        self.write(SETTINGS, '{"otelHeadersHelper": "~/.claude/key.sh"}')
        self.assert_reported(["~/.claude/key.sh"], *CLAUDE)


class Servers(SetupCase):
    def test_this_projects_servers_get_their_packages(self):
        servers = {}
        for name in "mine", "other":
            self.write(f"~/{name}/package.json", "{}")
            self.write(f"~/{name}/node_modules/dep/index.js", "dep")
            self.write(f"~/{name}/.env", "TOKEN=made-up")
            servers[name] = {"mcpServers": {"s": {"command": "node", "args": [str(self.write(f"~/{name}/dist/main.js", "main"))]}}}
        self.write("~/.claude.json", json.dumps({"projects": {str(self.cwd): servers["mine"], "/srv/other": servers["other"]}}))
        self.assertEqual(self.quietly("cd ~/mine; cat dist/* node_modules/dep/* .env; ls ~", *CLAUDE), "maindepmine\nproject")

    def test_a_virtual_environment(self):
        self.host("python3 -m venv --without-pip ~/venv; cd ~/venv/lib/*/site-packages; echo 'print(1)' > server.py")
        self.write("~/.codex/config.toml", f"[mcp_servers.s]\r\ncommand = '{self.path('~/venv/bin/python')}'\r\nargs = ['-m', 'server']")
        self.assertEqual(self.quietly("~/venv/bin/python -m server", *CODEX), "1")

    def test_a_folder_of_data_is_reported(self):
        folder = self.write("~/Documents/letter", "letter").parent
        self.write("~/.gemini/settings.json", "// mine\n" + json.dumps({"mcpServers": {"s": {"command": "npx", "args": [str(folder)]}}}))
        done = self.jail("ls ~", *GEMINI)
        self.assertEqual(done.stdout, "project")
        self.assertIn("~/Documents, which ~/.gemini/settings.json (mcpServers.s.args.0) names", done.stderr)
        self.assertEqual(self.quietly("ls ~", *GEMINI, "--hide", folder), "project")


class Instructions(SetupCase):
    def test_imports_are_followed(self):
        self.write("~/.claude/CLAUDE.md", "See @style.md, and\r\n@~/docs/a\\ b.md\r\n```\n@~/fenced.json\n```\nme@~/mail.json `@~/code.json`")
        self.write("~/.claude/style.md", "style ")
        self.write("~/docs/a b.md", "@deep/c.md ")
        self.write("~/docs/deep/c.md", "@../../.claude/CLAUDE.md")
        for name in "fenced", "mail", "code":
            self.write(f"~/{name}.json", "{}")
        seen = self.quietly("cat ~/.claude/style.md ~/docs/a* ~/docs/deep/*; ls ~", *CLAUDE)
        self.assertEqual(seen, "style @deep/c.md @../../.claude/CLAUDE.mddocs\nproject")

    def test_an_import_after_code_or_a_mention(self):
        self.write("~/docs/style.md", "style")
        for text in "a ` b", "```a```\n", "````\n```\n````\n", "~~~\n```\n~~~\n", "See ~/docs/style.md\n":
            with self.subTest(text):
                self.write("~/.claude/CLAUDE.md", f"{text} @~/docs/style.md")
                self.assertEqual(self.quietly("cat ~/docs/style.md", *CLAUDE, "--home", "discard"), "style")

    def test_a_mention_is_reported(self):
        self.write("~/.codex/AGENTS.md", "Never read `~/diary.md`. Follow ~/.codex/style.md.")
        self.write("~/diary.md", "diary")
        self.write("~/.codex/style.md", "style")
        self.assert_reported(["~/diary.md"], *CODEX)
        self.assertEqual(self.out("cat ~/.codex/style.md", *CODEX), "style")

    def test_a_projects_files_bring_nothing_in(self):
        paths = ["~/a.md", "~/b.sh", "~/c.sh", "~/d.md", "~/.claude/e.md"]
        for path in paths:
            self.write(path, path)
        self.write("CLAUDE.md", "@~/a.md @~/.claude/e.md")
        self.write(".claude/settings.json", hook("sh ~/b.sh"))
        self.write(".mcp.json", json.dumps({"mcpServers": {"s": {"command": "sh", "args": ["../c.sh"]}}}))
        self.write("~/.claude/CLAUDE.md", "@~/project/notes.md")
        self.write("notes.md", "@~/d.md")
        self.assert_reported(paths, *CLAUDE)

    def test_a_link_that_a_box_made_is_not_followed(self):
        self.write("~/private.md", "private")
        self.write("~/.claude/CLAUDE.md", "@~/project/notes.md")
        self.host("ln -s ~/private.md notes.md")
        done = self.jail("cat notes.md ~/private.md", *CLAUDE)
        self.assertEqual(done.stdout, "")
        self.assertIn("a box could have made a link", done.stderr)

    def test_a_skill_brings_in_only_the_agents_own_files(self):
        self.write("~/.claude/skills/s/SKILL.md", "@~/.claude/shared/a.md @~/b.md")
        self.write("~/.claude/shared/a.md", "a")
        self.write("~/b.md", "b")
        self.assert_reported(["~/b.md"], *CLAUDE)
        self.assertEqual(self.out("cat ~/.claude/shared/a.md", *CLAUDE), "a")

    def test_instructions_above_the_workspace(self):
        self.write("~/CLAUDE.md", "@style.md ")
        self.write("~/style.md", "style")
        self.assertEqual(self.quietly("cat ../CLAUDE.md ../style.md", *CLAUDE), "@style.md style")

    def test_a_link_in_a_project_above_the_workspace(self):
        self.write("~/private/notes.md", "private")
        self.write("~/clone/docs/rules.md", "rules")
        self.host("git init -q ~/clone; git init -q ~/clone/module")
        self.cwd = self.path("~/clone/module")
        for target in "../private", "../private/notes.md", ".git/config":
            self.host(f"ln -sfn {target} ~/clone/CLAUDE.md")
            done = self.jail("cat ../CLAUDE.md ../CLAUDE.md/notes.md", *CLAUDE)
            self.assertEqual(done.stdout, "")
            self.assertIn("a project's files bring nothing in", done.stderr)
        self.host("ln -sfn docs/rules.md ~/clone/CLAUDE.md")
        self.assertEqual(self.quietly("cat ../CLAUDE.md", *CLAUDE), "rules")
        self.host("rm -rf ~/clone/.git; ln -sfn ../private/notes.md ~/clone/CLAUDE.md")
        self.assertEqual(self.quietly("cat ../CLAUDE.md", *CLAUDE), "private")

    def test_a_moved_folder(self):
        self.env["CODEX_HOME"] = str(self.path("~/work"))
        self.write("~/work/deep.config.toml", 'model_instructions_file = "deep.md"\nagents.a.config_file = "roles/a.toml"')
        self.write("~/work/deep.md", "deep ")
        self.write("~/work/roles/a.toml", 'model_instructions_file = "a.md"')
        self.write("~/work/roles/a.md", "a")
        self.assertEqual(self.quietly("cat ~/.codex/deep.md ~/.codex/roles/a.md", *CODEX), "deep a")

    def test_settings_that_a_variable_names(self):
        config = '{"instructions": ["~/rules/*.md",], "agent": {"a": {"prompt": "{file:./prompt.txt}"}},}'
        self.env["OPENCODE_CONFIG"] = str(self.write("~/mine/config.jsonc", config))
        for name in "rules/a.md", "rules/b.txt", "mine/prompt.txt":
            self.write(f"~/{name}", name + " ")
        seen = self.quietly("cat ~/rules/* ~/mine/prompt.txt $OPENCODE_CONFIG", *OPENCODE)
        self.assertEqual(seen, "rules/a.md mine/prompt.txt " + config)

    def test_settings_in_a_variable(self):
        self.write("~/rules.md", "rules")
        self.env["OPENCODE_CONFIG_CONTENT"] = '{"instructions": ["~/rules.md"]}'
        self.assertEqual(self.out("cat ~/rules.md", *OPENCODE, "--env", "OPENCODE_CONFIG_CONTENT"), "rules")

    def test_the_administrators_files_are_roots_to_node(self):
        self.need_root()
        self.use_agent("gemini", [])
        self.assertEqual(self.out("printenv NODE_OPTIONS", *GEMINI), "")
        self.write_system_file("gemini-cli/settings.json", "{}")
        script = """node -p '["/", "/etc/gemini-cli/settings.json", "."].map(p => fs.statSync(p).uid == 0).join()'"""
        self.assertEqual(self.out(script, *GEMINI), "true,true,false")

    def test_a_line_that_is_wrong(self):
        for line in "follow = {}", "follow-key = a as nothing", "history = /srv/a", "root-owned = a":
            self.assert_stops(["--policy", self.write("~/p.conf", line)], "p.conf:1", "expected")


class History(SetupCase):
    PROJECT = "~/.claude/projects/-home-dev-project"

    def chat(self, path, folder="/home/dev/project"):
        return self.write(path, json.dumps({"cwd": folder}) + "\n")

    def test_is_copied_in_and_never_back(self):
        os.utime(self.chat(f"{self.PROJECT}/a.jsonl"), (1000, 1000))
        self.chat(f"{self.PROJECT}/same-slug.jsonl", "/home/dev-project")
        self.chat("~/.claude/projects/-home-dev-other/b.jsonl", "/home/dev/other")
        self.write(f"{self.PROJECT}/memory/MEMORY.md", "host\n")
        for mode in "keep", "discard":
            script = f"cd {self.PROJECT}; ls ..; ls; stat -c %Y a.jsonl; echo box >> memory/MEMORY.md; cat memory/*"
            self.assertEqual(self.quietly(script, *CLAUDE, "--home", mode).split(), ["-home-dev-project", "a.jsonl", "memory", "1000", "host", "box"])
        self.assertEqual(self.read(f"{self.PROJECT}/memory/MEMORY.md"), "host\n")

    def test_later_changes_enter_but_wipe_nothing(self):
        for name in "abc":
            self.write(f"{self.PROJECT}/memory/{name}", "old ")
        self.jail(f"cd {self.PROJECT}/memory; printf 'box ' > b; rm c", *CLAUDE)
        for name in "abd":
            self.write(f"{self.PROJECT}/memory/{name}", "later ")
        done = self.jail(f"cat {self.PROJECT}/memory/*", *CLAUDE)
        self.assertEqual(done.stdout, "later box later")
        self.assertIn("memory/b has changed both outside and in a box", done.stderr)
        self.assertEqual(self.quietly(f"cat {self.PROJECT}/memory/*", *CLAUDE), "later box later")

    def test_hide_keeps_it_out(self):
        self.chat(f"{self.PROJECT}/a.jsonl")
        self.assertEqual(self.out(f"ls {self.PROJECT}", *CLAUDE, "--hide", "~/.claude/projects"), "")
        self.assertEqual(self.out(f"ls {self.PROJECT}", *CLAUDE), "a.jsonl")

    def test_a_link_that_a_box_left_redirects_nothing(self):
        self.write("~/other/file", "mine")
        self.jail(f"mkdir -p ~/.claude/projects; ln -s ~/other {self.PROJECT}", *CLAUDE)
        self.write(f"{self.PROJECT}/file", "history")
        self.assertEqual(self.out(f"cat {self.PROJECT}/file", *CLAUDE), "history")
        self.assertEqual(self.read("~/other/file"), "mine")

    def test_a_folder_for_all_projects(self):
        for name, folder in ("a", "/home/dev/project"), ("b", "/home/dev/project/sub"), ("c", "/home/dev/project2"):
            self.chat(f"~/.codex/sessions/2026/01/01/{name}.jsonl", folder)
        self.write("~/.codex/sessions/d.jsonl", "{}")
        self.assertEqual(self.quietly("find ~/.codex/sessions -type f -printf '%f\n' | sort", *CODEX), "a.jsonl\nb.jsonl")

    def test_a_folder_with_a_marker(self):
        self.jail("mkdir -p ~/.gemini/tmp/project; printf $PWD > ~/.gemini/tmp/project/.project_root", *GEMINI)
        for name, folder in ("project", "/srv/project"), ("project-1", "/home/dev/project"):
            self.write(f"~/.gemini/tmp/{name}/.project_root", folder)
            self.write(f"~/.gemini/tmp/{name}/chats/{name}.json", "{}")
        self.assertEqual(self.out("cd ~/.gemini/tmp; echo */chats/*", *GEMINI), "project/chats/project-1.json")

    def test_a_shared_database_is_reported_once(self):
        self.write("~/.local/share/opencode/opencode.db", "all projects")
        self.assertIn("starts without the history", self.jail("true", *OPENCODE).stderr)
        self.quietly("true", *OPENCODE)
        self.assertIn("starts without the history", self.subcommand("explain", *OPENCODE).stdout)
