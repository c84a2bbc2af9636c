# SPDX-License-Identifier: MIT
"""The private home: what is kept, what enters it, and what may leave."""

import json
import os
import signal

from lab import layout
from lab.harness import Case, not_with

KEEP = ("--home", "keep")
CLAUDE = ("--profile", "claude")
SETTINGS = "~/.claude/settings.json"
LOGIN = "~/.claude/.credentials.json"


def login(refresh_token):
    return json.dumps({"claudeAiOauth": {"accessToken": "a", "refreshToken": refresh_token}})


def tokenless(name):
    """A login that enters a box as it is."""
    return f'{{"plan":"{name}"}}'


def save(path, text):
    """Shell words that save a file by rename, as agents do."""
    return f"printf %s '{text}' > {path}.new && mv {path}.new {path}"


class HomeCase(Case):
    def kept(self, profile):
        (home,) = self.path("~/.local/state/agentjail").glob(f"workspaces/*/homes/{profile}")
        return home

    def own_profile(self, text):
        self.write("~/.config/agentjail/profiles/mine.conf", text)
        return "--profile", "mine"


class Keeping(HomeCase):
    def test_kept_for_one_workspace_and_profile(self):
        self.jail("echo kept > ~/note", *KEEP)
        self.assertEqual(self.out("cat ~/note", *KEEP), "kept")
        self.assertEqual(self.out("cat ~/note"), "")
        self.assertEqual(self.out("cat ~/note", *CLAUDE), "")
        self.cwd = self.write("~/second/file").parent
        self.assertEqual(self.out("cat ~/note", *KEEP), "")
        self.assertFalse(self.path("~/note").exists())

    def test_discard_overrides_a_profile(self):
        self.write(SETTINGS, '{"a":1}')
        script = f"cat {SETTINGS} ~/.claude/note; echo b > ~/.claude/note"
        for _ in range(2):
            self.assertEqual(self.out(script, *CLAUDE, "--home", "discard"), '{"a":1}')

    def test_two_boxes_share_a_home(self):
        self.write(SETTINGS, '{"a":1}')
        first = self.shell(*CLAUDE)
        self.jail("echo shared > ~/.claude/note", *CLAUDE)
        self.assertEqual(first.ask(f"echo x > {SETTINGS}; cat ~/.claude/note {SETTINGS}"), 'shared {"a":1}')

    def test_reset_copes_with_any_modes_and_depth(self):
        self.write("~/other/precious", "stays")
        self.jail(
            "cd; ln -s ~/other link; mkdir -p shut/in; touch shut/in/file; chmod 0 shut/in shut;"
            "python3 -c 'import os\nfor _ in range(600): os.mkdir(\"long-name\"); os.chdir(\"long-name\")'; chmod 0 ~",
            *KEEP,
        )
        home = self.kept("none")
        done = self.subcommand("reset")
        self.assertEqual((done.returncode, done.stdout), (0, "Deleted the kept homes of ~/project: none\n"), done.stderr)
        self.assertFalse(home.exists())
        self.assertEqual(self.read("~/other/precious"), "stays")

    def test_reset_leaves_a_running_box_alone(self):
        box = self.shell(*KEEP)
        box.ask("echo kept > ~/note")
        done = self.subcommand("reset")
        self.assertEqual(done.returncode, 125)
        self.assertIn("running", done.stderr)
        self.assertEqual(box.ask("cat ~/note"), "kept")
        box.finish()
        self.assertEqual(self.subcommand("reset").returncode, 0)
        self.assertEqual(self.out("cat ~/note", *KEEP), "")

    def test_reset_with_nothing_kept(self):
        self.assertEqual(self.subcommand("reset").returncode, 0)
        for words in ["all"], ["--offline"]:
            self.assertEqual(self.subcommand("reset", *words).returncode, 125)

    def test_reset_of_a_workspace_that_is_gone(self):
        self.jail("touch ~/note", *KEEP)
        home = self.kept("none")
        self.write("~/second/file")
        self.jail("true", *CLAUDE, "--workspace", self.path("~/second"))
        other = self.kept("claude")
        self.host(f"rm -r ~/second; {self.binary} reset --workspace ../second")
        self.assertEqual((home.exists(), other.exists()), (True, False))

    def test_what_a_box_left_redirects_nothing(self):
        self.write(SETTINGS, '{"a":1}')
        self.write("~/.claude.json", '{"b":2}')
        self.write(LOGIN, tokenless("r1"))
        self.write("~/.ssh/known_hosts", "known")
        self.write("~/other/file", "mine")
        self.jail("true", *CLAUDE)
        names = ".claude/settings.json .claude/.credentials.json .claude/skills .claude.json .ssh/known_hosts"
        spoilers = ["ln -s ~/other $n", "ln -s ~/other/file $n", "mkfifo $n", "mkdir -p $n/in; chmod 0 $n", "touch $n; chmod 0 $n"]
        for spoiled in names, ".claude .ssh":
            for spoil in spoilers:
                with self.subTest(spoiled=spoiled, spoil=spoil):
                    self.host(f"cd '{self.kept('claude')}'; chmod -R u+rwX .; for n in {spoiled}; do rm -rf $n; {spoil}; done; chmod 0 .")
                    seen = self.out(f"cat {SETTINGS} ~/.claude.json {LOGIN} ~/.ssh/known_hosts ~/other/file", *CLAUDE)
                    self.assertEqual(seen, '{"a":1}{"b":2}' + tokenless("r1") + "known")
                    self.assertEqual(self.host(f"ls -A ~/other; cat ~/other/file {LOGIN}"), "file\nmine" + tokenless("r1"))

    def test_a_box_that_root_started(self):
        self.become_root()
        self.env["HOME"] = "/srv/root"
        self.cwd = layout.LAB
        self.host(f"mkdir -p ~/.claude ~/work; {save(LOGIN, login('r1'))}; {save('~/.claude.json', '{}')}")
        self.cwd = "/srv/root/work"
        self.log = None
        self.host(f"cp {LOGIN} ~/plain")
        seen = self.out(f"cat ~/.claude.json ~/plain {LOGIN}; {save('~/plain', login('r2'))}", *CLAUDE, "--login", "~/plain")
        self.assertRegex(seen.removeprefix("{}" + login("r1")), '^{"claudeAiOauth":{"accessToken":"agentjail-login-')
        self.assertEqual(self.host(f"cat ~/plain; {self.binary} reset >&2"), login("r2"))


class Configuration(HomeCase):
    def test_is_read_only_and_cannot_be_moved_aside(self):
        self.write(SETTINGS, '{"a":1}')
        self.write("~/.claude/skills/one/SKILL.md", "skill")
        self.write("~/.claude/projects/other/chat.jsonl", "private")
        for mode in "keep", "discard":
            self.assert_only(
                [f"grep a {SETTINGS}", "grep skill ~/.claude/skills/one/SKILL.md", "touch ~/.claude/state"],
                [
                    f"echo x > {SETTINGS}",
                    save(SETTINGS, "x"),
                    f"rm {SETTINGS}",
                    "mv ~/.claude ~/aside",
                    "mkdir ~/.claude/skills/two",
                    "cat ~/.claude/projects/other/chat.jsonl",
                ],
                *CLAUDE,
                "--home",
                mode,
            )

    def test_what_is_absent_cannot_be_made(self):
        self.assert_only(
            [f"grep -x '{{}}' {SETTINGS}", "test -d ~/.claude/.config.json", "test ! -s ~/.claude/CLAUDE.md"],
            [save(SETTINGS, "x"), "echo x > ~/.claude/CLAUDE.md", "touch ~/.claude/commands/new.md"],
            *CLAUDE,
        )
        self.assertEqual(sorted(os.listdir(layout.HOME)), [".gitconfig", ".local", "log.jsonl", "project"])

    def test_stays_protected_when_the_host_saves_it(self):
        self.write(SETTINGS, '{"a":1}')
        box = self.shell(*CLAUDE)
        self.host(save(SETTINGS, '{"a":2}'))
        self.assertEqual(box.ask(f"echo x > {SETTINGS}; {save(SETTINGS, 'x')}; cat {SETTINGS}"), '{"a":1}')
        self.assertEqual(self.out(f"cat {SETTINGS}", *CLAUDE), '{"a":2}')

    def test_a_linked_folder_with_links_in_it(self):
        for name in "claude/settings.json", "near/SKILL.md", "far/SKILL.md", "stowed/SKILL.md", "private":
            self.write(f"~/dotfiles/{name}", f"{name}\n")
        self.write("~/.ssh/id_ed25519", "key")
        self.host(
            "ln -s dotfiles/claude ~/.claude; mkdir -p ~/.claude/skills/stowed; cd -P ~/.claude/skills;"
            "ln -s ../../near near; ln -s ~/dotfiles/far far; ln -s ~/dotfiles/stowed/SKILL.md stowed/;"
            "ln -s ~/dotfiles/private stowed/notes; ln -s ~/.ssh ssh; ln -s ~ home; ln -s nowhere dangling"
        )
        self.assert_only(
            [f"grep settings {SETTINGS}", *(f"grep {n} ~/.claude/skills/{n}/SKILL.md" for n in ("near", "far", "stowed"))],
            ["cat ~/dotfiles/private", "cat ~/.ssh/id_ed25519", "echo x > ~/.claude/skills/far/SKILL.md"],
            *CLAUDE,
        )

    def test_a_link_that_a_box_could_write_is_not_followed(self):
        self.write("~/other/private", "private")
        self.write("honest", "honest")
        self.host(
            "mkdir ~/.claude; ln -s ~/other/private planted; ln -s ~/project/honest ~/.claude/CLAUDE.md;"
            f"for p in {SETTINGS} {LOGIN} ~/.claude.json; do ln -s ~/project/planted $p; done"
        )
        self.assertEqual(self.out(f"cat ~/.claude/CLAUDE.md {SETTINGS} {LOGIN} ~/.claude.json", *CLAUDE), "honest{}")

    def test_each_entry_of_a_folder(self):
        self.write("~/.tool/skills/old/text", "old")
        self.assert_only(
            ["grep old ~/.tool/skills/old/text", "mkdir ~/.tool/skills/new"],
            ["touch ~/.tool/skills/old/more", "mv ~/.tool/skills ~/.tool/aside"],
            *self.own_profile("config = ~/.tool/skills/*"),
        )

    def test_a_stand_in_inside_a_real_folder(self):
        self.write("~/.tool/.dotted", "dotted")
        self.write("~/.tool/sub/file", "real")
        self.assert_only(
            ["grep dotted ~/.tool/.dotted", "grep real ~/.tool/sub/file", "test -f ~/.tool/needed"],
            ["touch ~/.tool/new", "touch ~/.tool/sub/new", "echo x > ~/.tool/needed"],
            *self.own_profile("config = ~/.tool/\nconfig = ~/.tool/needed"),
        )
        self.assertFalse(self.path("~/.tool/needed").exists())

    def test_unprotect_gives_the_box_a_copy(self):
        self.write(SETTINGS, '{"a":1}')
        script = f"cat {SETTINGS}; {save(SETTINGS, 'own')}; cat {SETTINGS}"
        self.assertEqual(self.out(script, *CLAUDE, "--unprotect", self.path(SETTINGS)), '{"a":1}own')
        self.assertEqual(self.read(SETTINGS), '{"a":1}')

    def test_hide_keeps_a_file_out(self):
        for path, text in (SETTINGS, '{"a":"hidden"}'), (LOGIN, tokenless("hidden")):
            self.write(path, text)
            self.assertIn("hidden", self.out(f"cat {path}", *CLAUDE))
            self.assertNotIn("hidden", self.out(f"cat {path}", *CLAUDE, "--hide", self.path(path)))
            self.assertEqual(self.read(path), text)

    def test_hide_keeps_a_file_out_by_any_of_its_names(self):
        self.write("/srv/vault/login", tokenless("hidden"))
        self.host(f"mkdir ~/.claude; ln -s /srv/vault ~/vault; ln -s /srv/vault/login {LOGIN}")
        self.assertIn("hidden", self.out(f"cat {LOGIN}", *CLAUDE))
        for mode in "keep", "discard":
            self.assertNotIn("hidden", self.out(f"cat {LOGIN}", *CLAUDE, "--home", mode, "--hide", "~/vault"))

    def test_a_folder_that_the_user_moved(self):
        self.write("~/work/settings.json", '{"a":1}')
        self.write("~/work/.claude.json", '{"b":2}')
        self.write("~/work/.credentials.json", tokenless("work"))
        self.write(LOGIN, tokenless("personal"))
        self.assertEqual(self.out(f"cat {LOGIN}", *CLAUDE), tokenless("personal"))
        self.env["CLAUDE_CONFIG_DIR"] = str(self.path("~/work"))
        seen = self.out(f"cat {SETTINGS} ~/.claude.json {LOGIN}", *CLAUDE)
        self.assertEqual(seen, '{"a":1}{"b":2}' + tokenless("work"))

    def test_a_copy_must_lie_in_the_home(self):
        self.assert_stops(self.own_profile("\nlogin = /srv/token"), "mine.conf:2", "not inside the home")


class Mixed(HomeCase):
    def test_is_copied_in_when_it_changes_and_never_back(self):
        self.write("~/.claude.json", '{"a":1}')
        self.assertEqual(self.out("cat ~/.claude.json;" + save("~/.claude.json", "own"), *CLAUDE), '{"a":1}')
        self.assertEqual(self.read("~/.claude.json"), '{"a":1}')
        self.assertEqual(self.out("cat ~/.claude.json", *CLAUDE), "own")
        self.host(save("~/.claude.json", '{"a":2}'))
        self.assertEqual(self.out("cat ~/.claude.json; rm ~/.claude.json", *CLAUDE), '{"a":2}')
        self.assertEqual(self.out("cat ~/.claude.json", *CLAUDE), '{"a":2}')

    def test_one_that_is_half_written_is_not_copied(self):
        self.write("~/.claude.json", '{"a":1}')
        self.jail("true", *CLAUDE)
        for text in "", '{"a":':
            self.write("~/.claude.json", text)
            self.assertEqual(self.out("cat ~/.claude.json", *CLAUDE), '{"a":1}')

    def test_known_hosts_enters_with_no_profile(self):
        self.write("~/.ssh/known_hosts", "known\n")
        self.write("~/.ssh/id_ed25519", "key")
        self.assertEqual(self.out("cd ~/.ssh; echo new >> known_hosts; ls; cat *"), "known_hosts\nknown\nnew")
        self.assertEqual(self.read("~/.ssh/known_hosts"), "known\n")


class Login(HomeCase):
    """One that is not brokered."""

    def setUp(self):
        super().setUp()
        profile = f"home = keep\nsecret = ANTHROPIC_API_KEY@api.anthropic.com\nlogin = {LOGIN}\nlogin-pin = mcpOAuth.*Url\n"
        self.write("~/.config/agentjail/profiles/claude.conf", profile)
        self.real = self.write(LOGIN, login("r1"), 0o600)

    def refresh_on_both_sides(self, *options):
        box = self.shell(*CLAUDE, *options)
        box.ask(save(LOGIN, login("r2")))
        self.until(lambda: self.read(LOGIN) == login("r2"), "the box's refresh")
        self.write(LOGIN, login("r3"), 0o600)
        self.until(lambda: box.ask(f"cat {LOGIN}") == login("r3"), "the host's refresh")
        box.ask(f"printf %s '{login('r4')}' > {LOGIN}")
        self.assertEqual(box.finish().stderr, "")
        self.assertEqual(self.read(LOGIN), login("r4"))
        self.assertEqual(self.real.stat().st_mode & 0o777, 0o600)
        self.assertEqual(os.listdir(self.real.parent), [self.real.name])

    def test_stays_in_step(self):
        self.refresh_on_both_sides()

    def test_stays_in_step_with_a_discarded_home(self):
        self.refresh_on_both_sides("--home", "discard")

    def test_passes_from_box_to_box(self):
        first = self.shell(*CLAUDE)
        self.cwd = self.write("~/second/file").parent
        self.jail(save(LOGIN, login("r2")), *CLAUDE)
        self.until(lambda: first.ask(f"cat {LOGIN}") == login("r2"), "the other box's refresh")

    def test_nothing_but_a_login_leaves_the_box(self):
        self.write("~/other/login", login("other"))
        texts = "", "{}", "[]", "text", login("r2")[:-1], login(""), '{"other":"shape"}'
        scripts = [save(LOGIN, text) for text in texts] + [
            f"rm {LOGIN}",
            f"ln -sf ~/other/login {LOGIN}",
            f"rm {LOGIN}; mkfifo {LOGIN}",
            f"truncate -s 1G {LOGIN}",
        ]
        for script in scripts:
            with self.subTest(script):
                self.assertEqual(self.out(f"cat {LOGIN}; {script}", *CLAUDE), login("r1"))
                self.assertEqual(self.read(LOGIN), login("r1"))

    def test_a_placeholder_never_leaves_the_box(self):
        self.env["ANTHROPIC_API_KEY"] = "made-up-key-0123456789"
        script = f'sed -i "s/r1/$ANTHROPIC_API_KEY/" {LOGIN}; grep -c r1\\" {LOGIN}'
        self.assertEqual(self.out(script, *CLAUDE), "0")
        self.assertEqual(self.read(LOGIN), login("r1"))
        del self.env["ANTHROPIC_API_KEY"]
        self.assertEqual(self.out(f"cat {LOGIN}", *CLAUDE), login("r1"))

    def test_a_failed_check_keeps_the_real_login_and_is_reported(self):
        # To withhold a pinned field the scanner indents the file, which then exceeds the limit.
        fresh = json.loads(login("r2")) | {"mcpOAuth": {"a": {"serverUrl": "u"}}}
        self.write("large", json.dumps(fresh | {"pad": [0] * 60000}))
        self.write("small", json.dumps(fresh))
        result = self.jail(f"cp large {LOGIN}", *CLAUDE)
        self.assertEqual(result.stderr.count(f"cannot check the login {LOGIN}"), 1, result.stderr)
        self.assertEqual(self.read(LOGIN), login("r1"))
        self.jail(f"cp small {LOGIN}", *CLAUDE)
        self.assertEqual(json.loads(self.read(LOGIN)), json.loads(login("r2")))

    def test_a_broken_real_file_does_not_enter(self):
        self.jail("true", *CLAUDE)
        for text in "", login("r2")[:-1], "text":
            self.write(LOGIN, text)
            self.assertEqual(self.out(f"cat {LOGIN}", *CLAUDE), login("r1"))

    def test_a_refresh_outlives_a_killed_launcher(self):
        box = self.shell(*CLAUDE)
        box.process.send_signal(signal.SIGSTOP)
        box.ask(save(LOGIN, login("r2")))
        box.kill()
        self.assertEqual(self.read(LOGIN), login("r1"))
        self.assertEqual(self.out(f"cat {LOGIN}", *CLAUDE), login("r2"))
        self.assertEqual(self.read(LOGIN), login("r2"))

    def test_an_old_kept_copy_never_wins(self):
        self.jail("true", *CLAUDE)
        self.write(LOGIN, login("r2"))
        self.host(f"touch '{self.kept('claude')}/.claude/.credentials.json'")
        self.assertEqual(self.out(f"cat {LOGIN}", *CLAUDE), login("r2"))

    def while_stopped(self, box, in_box, outside):
        """Both sides save before agentjail sees either, and the box saves last."""
        box.process.send_signal(signal.SIGSTOP)
        self.write(LOGIN, outside)
        box.ask(save(LOGIN, in_box))
        box.process.send_signal(signal.SIGCONT)

    def test_changes_to_different_accounts_both_stand(self):
        def accounts(one, two):
            return {"one": {"token": one}, "two": {"token": two}}

        self.write(LOGIN, json.dumps(accounts("a1", "b1")))
        box = self.shell(*CLAUDE)
        self.while_stopped(box, json.dumps(accounts("a2", "b1")), json.dumps(accounts("a1", "b2")))
        self.until(lambda: json.loads(box.ask(f"cat {LOGIN}")) == accounts("a2", "b2"), "the merge")
        self.assertEqual((box.finish().stderr, json.loads(self.read(LOGIN))), ("", accounts("a2", "b2")))

    def test_an_older_login_never_overwrites_a_newer(self):
        box = self.shell(*CLAUDE, "--home", "discard")
        self.while_stopped(box, login("rival"), login("r2"))
        self.until(lambda: box.ask(f"cat {LOGIN}") == login("r2"), "the real login")
        box.ask(save(LOGIN, login("r1")))
        self.until(lambda: box.ask(f"cat {LOGIN}") == login("r2"), "the real login again")
        self.assertIn("the box's change to it was dropped", box.finish().stderr)
        self.assertEqual(self.read(LOGIN), login("r2"))

    def test_signing_out_on_the_host_signs_the_box_out(self):
        for sign_out in f"rm {LOGIN}", save(LOGIN, "{}"):
            self.write(LOGIN, login("r1"))
            self.assertEqual(self.out(f"cat {LOGIN}", *CLAUDE), login("r1"))
            self.host(sign_out)
            self.assertEqual(self.out(f"cat {LOGIN}", *CLAUDE), "")

    def test_a_first_login_on_either_side(self):
        self.host("rm -r ~/.claude")
        box = self.shell(*CLAUDE, "--home", "discard")
        self.write(LOGIN, login("host"))
        self.until(lambda: box.ask(f"cat {LOGIN}") == login("host"), "the host's login")
        box.finish()
        self.host("rm -r ~/.claude")
        self.jail("mkdir -p ~/.claude;" + save(LOGIN, login("box")), *CLAUDE)
        self.assertEqual(self.read(LOGIN), login("box"))

    def test_a_linked_login_stays_linked(self):
        self.host(f"mkdir ~/vault; mv {LOGIN} ~/vault/login; ln -s ../vault/login {LOGIN}")
        self.jail(save(LOGIN, login("r2")), *CLAUDE)
        self.assertTrue(self.real.is_symlink())
        self.assertEqual(self.read("~/vault/login"), login("r2"))

    @not_with("--tier gvisor")  # it keeps a written file open on the host
    def test_another_format_waits_for_its_writer(self):
        self.write("~/.tool/token", "first")
        self.write("~/.tool/marker", "one")
        box = self.start(
            "exec 3> ~/.tool/token; printf sec >&3; printf two > ~/.tool/marker; read; printf ond >&3; exec 3>&-; read",
            *self.own_profile("login = ~/.tool/token\nlogin = ~/.tool/marker"),
        )
        self.until(lambda: self.read("~/.tool/marker") == "two", "a pass over both files")
        self.assertEqual(self.read("~/.tool/token"), "first")
        box.process.stdin.write("\n")
        box.process.stdin.flush()
        self.until(lambda: self.read("~/.tool/token") == "second", "the whole token")
