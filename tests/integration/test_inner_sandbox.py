# SPDX-License-Identifier: MIT
"""The nested filter is chosen only for an agent whose own sandbox is on, and never in silence."""

import json
import shlex

from lab.harness import Case, not_with

ON, OFF = (json.dumps({"sandbox": {"enabled": value, "autoAllowBashIfSandboxed": True}}) for value in (True, False))
OPEN, CLOSED = 'sandbox_mode = "danger-full-access"\n', 'sandbox_mode = "workspace-write"\n'


@not_with("--tier gvisor")
class SandboxCase(Case):
    name = ""

    def setUp(self):
        super().setUp()
        self.env["PATH"] += f":{self.write_script(f'~/bin/{self.name}', 'unshare -U true').parent}"

    def nests(self, words="", *options):
        """Whether the agent may make a namespace. If so, one line must have said it."""
        done = self.cli(*options, "--", self.name, *shlex.split(words))
        self.said = done.stderr
        if done.returncode:
            self.assert_fails(done, "unshare failed: Operation not permitted")
            self.assertNotIn("nested applies", done.stderr)
        else:
            self.assertRegex(done.stderr, r"\Aagentjail: .*nested applies.*drop protective mounts.*turn that sandbox off.*\n\Z")
        return done.returncode == 0

    def expect(self, path, cases):
        for text, nested in cases.items():
            self.write(path, text)
            self.assertEqual(self.nests(), nested, text)

    def trust(self, *words):
        done = self.subcommand("trust", *words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout


class Claude(SandboxCase):
    name = "claude"

    def test_the_setting_is_parsed(self):
        lookalikes = '{"model":"sandbox"}', '{"sandbox.enabled":true}', f'{{"env":{ON}}}', '{"sandbox":{}}', ""
        self.expect("~/.claude/settings.json", {ON: True, OFF: False, "\ufeff" + ON: True} | dict.fromkeys(lookalikes, False))

    def test_a_file_that_cannot_be_parsed_is_named(self):
        self.expect("~/.claude/settings.json", {ON[:-1]: False})
        self.assertIn("cannot parse ~/.claude/settings.json", self.said)

    def test_precedence(self):
        self.env["CLAUDE_CONFIG_DIR"] = str(self.path("~/moved"))
        self.expect("~/moved/settings.json", {ON: True})
        self.assertFalse(self.nests(f"--settings '{OFF}'"))
        self.assertFalse(self.nests("--setting-sources project,local"))
        self.assertTrue(self.nests("--setting-sources=user --settings={}"))
        self.write_system_file("/etc/claude-code/managed-settings.json", OFF)
        self.assertFalse(self.nests(f"--settings '{ON}'"))
        self.write_system_file("/etc/claude-code/managed-settings.d/10-on.json", ON)
        self.assertTrue(self.nests())

    def test_the_users_own_choice_of_filter_wins(self):
        self.write("~/.claude/settings.json", ON)
        self.assertFalse(self.nests("", "--seccomp", "default"))
        done = self.cli("--seccomp", "nested", "claude")
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_a_file_on_the_command_line_counts_and_is_protected(self):
        self.write("mine.json", ON)
        self.assertTrue(self.nests("--settings mine.json"))
        self.write("mine.json", OFF)
        self.write_script("~/bin/claude", "echo > mine.json")
        self.assert_fails(self.cli("claude", "--settings", "mine.json"), "Read-only")

    def test_a_project_counts_only_once_trusted(self):
        self.cwd = self.write("sub/file").parent
        for path in ".claude/settings.json", "sub/.claude/settings.local.json":
            self.expect(path, {ON: False})
            self.assertRegex(self.said, f"{path} .*not trusted.*\n.*agentjail trust")
            self.assertIn(f"+ {path} turns the agent's own sandbox on", self.trust())
            self.assertIn("Already trusted", self.trust())
            self.expect(path, {ON: True, '{"model":"a","sandbox":{"enabled":true}}': True})
            self.trust("--revoke")
            self.assertFalse(self.nests())
            self.path(path).unlink()

    def test_an_earlier_approval_does_not_cover_it(self):
        self.write(".agentjail.conf", "env = A=1\n")
        self.write(".claude/settings.json", OFF)
        self.trust()
        self.expect(".claude/settings.json", {ON: False})

    def test_user_settings_inside_the_workspace_need_trust(self):
        self.env["CLAUDE_CONFIG_DIR"] = str(self.path("config"))
        self.expect("config/settings.json", {ON: False})
        self.trust()
        self.assertTrue(self.nests())


class Codex(SandboxCase):
    name = "codex"

    def test_its_command_line(self):
        off = "--yolo", "exec --dangerously-bypass-approvals-and-sandbox", "-s danger-full-access", "-sdanger-full-access"
        off += "--sandbox=danger-full-access", "-c sandbox_mode=danger-full-access", "--yolo exec -s read-only"
        on = "", "exec -- --yolo", "'about --yolo'", "-s read-only -c sandbox_mode=danger-full-access"
        on += ("-s danger-full-access exec -s read-only",)
        self.assertEqual([words for words in (*off, *on) if self.nests(words)], list(on))

    def test_its_toml_is_parsed(self):
        cases = {
            OPEN: False,
            "'sandbox_mode'='danger-full-access'#off\r\n": False,
            f'notify = [\n  ["a"], # ]\n  "]",\n]\n{OPEN}': False,
            f'{CLOSED}default_permissions = ":danger-full-access"': False,
            f"# {OPEN}": True,
            f"[other]\n{OPEN}": True,
            f'instructions = """\n\\"""\n{OPEN}"""\n': True,
        }
        self.expect("~/.codex/config.toml", cases)

    def test_its_profiles(self):
        self.write("~/.codex/config.toml", f"{OPEN}[profiles.old]\n{CLOSED}")
        self.write("~/.codex/safe.config.toml", CLOSED)
        self.write("~/.codex/fast.config.toml", 'model = "a"')
        on = "-p safe", "--profile=old", "exec --ignore-user-config", "--approve-for-me"
        self.assertEqual([words for words in ("", "-p fast", *on) if self.nests(words)], list(on))
        self.assertEqual(self.out("cat ~/.codex/safe.config.toml", "--profile", "codex"), CLOSED.strip())

    def test_a_project_counts_only_once_trusted(self):
        self.expect(".codex/config.toml", {OPEN: True})
        self.assertIn("agentjail trust", self.said)
        self.trust()
        self.assertFalse(self.nests())


class Gemini(SandboxCase):
    name = "gemini"

    def test_comments_and_both_sandboxes(self):
        cases = {
            '/* a */ {"url": "http://a", // b\n "security": {"toolSandboxing": true}}': True,
            '{// "security": {"toolSandboxing": true}\n}': False,
            '{"tools": {"sandbox": {"enabled": false, "command": "podman"}}}': False,
            '{"tools": {"sandbox": false}, "security": {"toolSandboxing": true}}': True,
            '{"tools": {"sandbox": "podman"}}': True,
        }
        self.expect("~/.gemini/settings.json", cases)
        self.assertFalse(self.nests("--no-sandbox"))

    def test_what_the_box_saved_counts_only_once_trusted(self):
        self.jail("""echo '{"security":{"toolSandboxing":true}}' > ~/.gemini/settings.json""", "--profile", "gemini")
        self.assertFalse(self.nests())
        self.assertRegex(self.said, "homes/gemini/.gemini/settings.json asks .* not trusted")
        self.trust()
        self.assertTrue(self.nests())
        self.expect("~/.gemini/settings.json", {'{"a":1}': False})

    def test_a_wrappers_short_option_is_not_the_agents(self):
        self.assertTrue(self.nests("-s"))
        self.assertEqual(self.cli("--profile", "gemini", "ls", "-s").stderr, "")


class OwnProfile(SandboxCase):
    name = "mine"

    def test_a_word_in_a_file_or_an_option(self):
        lines = "sandbox in ~/.mine.json", "sandbox in .mine.json", "--jail"
        self.write("~/.config/agentjail/profiles/mine.conf", "".join(f"inner-sandbox = {line}\n" for line in lines))
        self.expect("~/.mine.json", {ON: True, "sandbox: yes": True, '{"useSandbox":false}': False, OFF: False})
        self.assertTrue(self.nests("--jail=a"))
        self.expect(".mine.json", {ON: False})
        self.trust()
        self.assertTrue(self.nests())


class Scanner(SandboxCase):
    name = "claude"

    def scanners(self):
        done = self.call("strace", "-f", "-e", "trace=execve,execveat", self.binary, "explain", "--", "claude")
        self.assertIn("seccomp", done.stdout.lower())
        return done.stderr.count('["agentjail-scanner"')

    def test_one_starts_only_for_files_that_may_matter(self):
        self.need_programs("strace")
        usual = self.scanners()
        self.write("~/.claude/settings.json", '{"theme": "dark"}')
        self.assertEqual(self.scanners(), usual)
        self.write("~/.claude/settings.json", OFF)
        self.write(".claude/settings.json", ON)
        self.assertEqual(self.scanners(), usual + 1)

    def test_a_projects_policy_goes_to_the_scanner_until_it_is_trusted(self):
        self.need_programs("strace")
        usual = self.scanners()
        self.write(".agentjail.conf", "deny = other.test\nquiet\n")
        self.assertEqual(self.scanners(), usual + 1)
        self.trust()
        self.assertEqual(self.scanners(), usual)

    def test_a_key_that_is_spelt_with_an_escape_counts(self):
        self.expect("~/.claude/settings.json", {'{"s\\u0061ndbox": {"enabled": true}}': True, '{"s\\u0061ndbox": {}}': False})
