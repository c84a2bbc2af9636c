# SPDX-License-Identifier: MIT
"""Policy files in their layers, and bad input."""

import os

from lab import layout
from lab.harness import Case
from lab.refusals import Because

USER = "~/.config/agentjail/agentjail.conf"
PROFILE = "~/.config/agentjail/profiles/own.conf"
SYSTEM = "agentjail/agentjail.conf"
ALLOWED, OTHER = "https://allowed.test", "https://other.test"


class Layers(Case):
    def test_each_adds_to_lists_and_overrides_the_one_before(self):
        options = ["--profile", "own"]
        script = "echo $WHO $FROM_profile$FROM_system$FROM_user$FROM_file"
        lines = "env = WHO={0}\nenv = FROM_{0}=+\n".format
        self.write(PROFILE, lines("profile"))
        self.assertEqual(self.out(script, *options), "profile +")
        self.write_system_file(SYSTEM, lines("system"))
        self.assertEqual(self.out(script, *options), "system ++")
        self.write(USER, lines("user"))
        self.assertEqual(self.out(script, *options), "user +++")
        options += ["--policy", self.write("ci.conf", lines("file"))]
        self.assertEqual(self.out(script, *options), "file ++++")
        self.assertEqual(self.out(script, "--env", "WHO=option", *options), "option ++++")

    def test_a_switch_can_be_turned_off_again(self):
        self.write(USER, "allow = allowed.test\noffline = yes\n")
        self.assert_reaches([], [ALLOWED])
        self.assert_reaches([ALLOWED], [], "--offline=no")

    def test_nothing_undoes_the_systems_refusals(self):
        for name in ("secrets/key", "locked/file"):
            self.write(name, "kept")
        self.write_system_file(SYSTEM, "deny = other.test\nhide = secrets\nprotect = locked\n")
        self.write(USER, "allow = *\nunprotect = locked\n")
        options = "--allow=other.test", "--rw=secrets/key", "--rw=locked/file", "--unprotect=locked/file", "--profile=none"
        self.assert_reaches([ALLOWED], [OTHER], *options)
        self.assert_only(["touch file"], ["grep kept secrets/key", "echo > locked/file", "touch locked/new"], *options)

    def test_a_users_preset_does_not_undo_the_systems_refusal(self):
        self.write_system_file(SYSTEM, "deny = @GitHub\n")
        self.write("~/.config/agentjail/presets/mine.conf", "allow = allowed.test\n")
        self.assert_reaches([ALLOWED], [], "--allow=@mine")
        self.write("~/.config/agentjail/presets/github.conf")
        self.assert_stops([], f"{SYSTEM}:1:", "presets/github.conf", "rename")

    def test_a_profile_is_picked_by_the_commands_name(self):
        self.write(PROFILE, "env = WHO=own\n")
        self.write_script("bin/own", "echo $WHO")
        self.assertEqual(self.cli("bin/own").stdout, "own\n")
        self.assertEqual(self.event(event="start")["profile"], "own")
        self.assertEqual(self.cli("--profile", "none", "bin/own").stdout, "\n")

    def test_xdg_config_home(self):
        self.write(USER, "env = WHO=default\n")
        self.write("~/elsewhere/agentjail/agentjail.conf", "env = WHO=moved\n")
        for folder, who in ((f"{layout.HOME}/elsewhere", "moved"), ("", "default"), ("relative", "default")):
            self.env["XDG_CONFIG_HOME"] = folder
            self.assertEqual(self.out("echo $WHO"), who)

    def test_paths_in_a_file_start_at_the_workspace_and_options_at_the_folder(self):
        for name in ("a", "b", "sub/a", "sub/b"):
            self.write(name, "kept")
        self.write(USER, "hide = a\n")
        self.cwd = self.path("sub")
        self.assert_only(["grep kept a", "grep kept ../b"], ["grep kept ../a", "grep kept b"], "--hide", "b")

    def test_a_box_cannot_change_the_file_that_confines_it(self):
        self.write("ci.conf", "allow = allowed.test\n")
        self.assert_only(["touch file"], ["echo 'allow = *' >> ci.conf", "rm ci.conf"], "--policy", "ci.conf")

    def test_a_policy_can_come_from_a_pipe(self):
        self.assertEqual(self.host("$AJ --policy <(echo env WHO=pipe) -- printenv WHO"), "pipe")

    def test_a_file_as_people_save_it(self):
        self.write("~/My Data/a")
        text = '\ufeff# CI\r\n\r\n\tAllow\t= "Allowed.Test." # API\r\n--allow https://other.test/\r\nro  \'~/My Data\''
        for encoding in ("utf-8", "utf-16-le"):
            with self.subTest(encoding):
                self.write("ci.conf", text.encode(encoding))
                self.assert_reaches([ALLOWED, OTHER], ["https://denied.test"], "--policy=ci.conf")
                self.assert_only(["cat ~/'My Data/a'"], [], "--policy=ci.conf")


class Pipes(Case):
    """A policy is read whole, however late or slowly it comes."""

    def piped(self, writer, options, fifo="~/pipe"):
        script = f"rm -f {fifo}; mkfifo {fifo}; ({writer}) >/dev/null 2>&1 & $AJ {options} -- printenv WHO"
        return self.call("bash", "-c", script)

    def test_a_late_or_slow_writer_is_waited_for(self):
        self.assertEqual(self.host("$AJ --policy <(sleep .3; echo env WHO=slow) -- printenv WHO"), "slow")
        self.write("outer.conf", "policy = ~/pipe\n")
        self.write(USER)
        writer = "sleep .3; {{ printf 'env = WH'; sleep .2; echo O=late; }} > {}".format
        for options, fifo in (("--policy ~/pipe", "~/pipe"), ("--policy outer.conf", "~/pipe"), ("", USER)):
            with self.subTest(options):
                done = self.piped(writer(fifo), options, fifo)
                self.assertEqual((done.stdout, done.stderr), ("late\n", ""))

    def test_a_late_seccomp_profile_is_obeyed(self):
        rule = '{"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO"}'
        self.write("rules.json", '{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [%s]}' % rule)
        script = "mkfifo ~/pipe; (sleep .3; cat rules.json > ~/pipe) & $AJ --seccomp ~/pipe -- sh -c 'touch a && mkdir b'"
        self.assert_fails(self.call("bash", "-c", script), "mkdir.*not permitted")

    def test_a_pipe_without_a_writer_is_an_error(self):
        self.assert_fails(self.piped("true", "--policy ~/pipe"), "no writer opened it", 125)

    def test_an_empty_pipe_is_reported(self):
        done = self.call("bash", "-c", "$AJ --policy <(false) -- true")
        self.assertIn("did its writer fail?", done.stderr)

    def test_nothing_is_cut_off_at_a_nul(self):
        done = self.call("bash", "-c", r"$AJ --policy <(printf '# a\0\ndeny = a.test\n') -- true")
        self.assert_fails(done, ":1: .*NUL", 125)


class BadInput(Case):
    def test_the_fragment_of_a_url_swallows_no_rule(self):
        self.write("ci.conf", "deny = https://a.test/page#top, b.test\n")
        self.assert_stops(["--policy=ci.conf"], "ci.conf:1", "fragment")
        self.write("ci.conf", "deny = https://a.test/page # top, b.test\ndeny = a.test#old, unused\n")
        self.assertEqual(self.out("echo ran", "--policy=ci.conf"), "ran")

    def test_options(self):
        cases = [
            (["--alow", "a.test"], "--alow", "--allow"),
            (["-x"], "-x"),
            (["--allow"], "--allow", "RULE"),
            (["--allow="], "--allow", "RULE"),
            (["--allow", "a.test:99999"], "99999"),
            (["--deny", "*a.test"], "*a.test"),
            (["--allow", "@nothing"], "@nothing"),
            (["--bpf", "maybe"], "maybe", "require"),
            (["--offline=maybe"], "maybe"),
            (["--env", "=x"], "--env"),
            (["--profile", "nobody"], "nobody", "claude"),
            (["--profile", "../profiles/claude"], "unknown profile"),
            (["--policy", "missing.conf"], "missing.conf", "No such file"),
            (["--policy", "."], "directory"),
            (["--log", "/usr/log"], "/usr/log"),
        ]
        for words, *causes in cases:
            with self.subTest(words):
                self.assert_stops(words, *causes)

    def test_no_command(self):
        for words in ([], ["--"], ["--offline"]):
            done = self.subcommand(*words)
            self.assertEqual((done.returncode, done.stdout), (125, ""))
            self.assertIn("--help", done.stderr)

    def test_help_and_version_need_nothing(self):
        self.cwd = layout.HOME
        self.write(USER, "broken")
        for word, wanted in (("--help", "--allow RULE"), ("--version", r"\Aagentjail \d+\.\d+")):
            done = self.subcommand(word)
            self.assertEqual((done.returncode, done.stderr), (0, ""))
            self.assertRegex(done.stdout, wanted)

    def test_help_fits_a_terminal_and_may_follow_other_words(self):
        self.assertLessEqual(max(map(len, self.subcommand("--help").stdout.splitlines())), 80)
        for words in (["log", "--denied", "--help"], ["explain", "--offline", "--help"], ["apply", "abc", "-h"]):
            self.assertRegex(self.subcommand(*words).stdout, rf"\AUsage: agentjail {words[0]} ")
        self.assertRegex(self.subcommand("explain", "--", "ls", "--help").stdout, r"\ACommand +ls")

    def test_an_error_in_any_layer_names_the_file_and_the_line(self):
        broken = "# fine\n\nalow = a.test\n"
        for name, options in ((PROFILE, ["--profile=own"]), ("ci.conf", ["--policy=ci.conf"]), (USER, [])):
            self.write(name, broken)
            self.assert_stops(options, f"{name}:3:", '"alow"', '"allow"')
        self.write_system_file(SYSTEM, broken)
        self.assert_stops([], f"/etc/{SYSTEM}:3:")

    def test_a_path_that_was_not_meant_literally_is_refused(self):
        """Taken as an absent name, each would hide or protect nothing, and say nothing."""
        for name in (".env", "key.pem", "my key", "café", "odd, *"):
            self.write(name, "kept")
        typed = ["*.pem", ".en?", ".env, key.pem", ".env key.pem", '".env" "key.pem"', "[.env]", ".env ; local", "my\\ key"]
        typed += ["~dev/project/.env", "/home/$USER/project/.env", '"$HOME"/project/.env', "{.env,key.pem}"]
        for value in [*map(str.encode, typed), "café".encode("latin-1")]:
            for key in (b"hide", b"protect"):
                with self.subTest(key=key, value=value):
                    self.write("ci.conf", key + b" = " + value + b"\n")
                    self.assert_stops(["--policy=ci.conf"], "ci.conf:1:", "does not exist", "fix:")
        self.assert_stops(["--hide", "*.pem"], "--hide", "pattern")
        self.assert_only(["touch new"], [Because("echo >'new*'", "Is a directory")], "--protect", "new*")
        self.write("ci.conf", "hide = odd, *\nhide = my key\nhide = café\nprotect = not yet\nprotect = app/[id]/page\n")
        self.assert_only(["grep kept .env"], ["grep kept odd*", "grep kept my*", "grep kept caf*", Because("echo >'not yet'", "Is a directory")], "--policy=ci.conf")

    def test_an_empty_value_does_not_turn_a_switch_on(self):
        self.assert_stops(["--ask="], "--ask", "yes or no")
        self.write("ci.conf", "ask\nssh-agent = # no\n")
        self.assert_stops(["--policy=ci.conf"], "ci.conf:2:", "yes or no")
        self.write("ci.conf", "offline # alone\nallow = allowed.test\n")
        self.assert_reaches([], [ALLOWED], "--policy=ci.conf")
        self.assert_reaches([ALLOWED], [], "--policy=ci.conf", "--offline=no")

    def test_a_profile_that_cannot_be_looked_for_is_not_skipped(self):
        folder = self.write("~/.config/agentjail/profiles/echo.conf", "deny = *\n").parent
        self.assertEqual(self.cli("echo", "ran").stdout, "ran\n")
        folder.chmod(0)
        self.addCleanup(folder.chmod, 0o755)
        self.assert_stops([], "profiles/echo.", "Permission denied")

    def test_a_missing_path_names_its_line(self):
        self.write("ci.conf", "quiet\nro = ~/missing\n")
        self.assert_stops(["--policy=ci.conf"], "ci.conf:2:", "missing")

    def test_a_layer_that_cannot_be_read_is_not_skipped(self):
        path = self.write(USER, "deny = *\n", 0)
        self.assert_stops([], "agentjail.conf", "Permission denied")
        path.unlink()
        path.symlink_to("gone")
        self.assert_stops([], "agentjail.conf")

    def test_endless_files_are_refused(self):
        self.assert_stops(["--policy=/dev/zero"], "at most")
        self.write("loop.conf", "policy = loop.conf\n")
        self.assert_stops(["--policy=loop.conf"], "loop.conf")

    def test_errors_are_safe_to_print(self):
        self.write("ci.conf", "\x1b]0;title\x07 = x\n")
        for words in (["--policy=ci.conf"], ["--ro", "\x1b[2J"], ["--\x1b[2J"]):
            self.assertNotIn("\x1b", self.assert_stops(words, "\\x1b").stderr)

    def test_a_deleted_current_folder(self):
        done = self.call("sh", "-c", "mkdir gone; cd gone; rmdir ../gone; $AJ -- echo ran")
        self.assertEqual((done.returncode, done.stdout), (125, ""))
        self.assertIn("current folder", done.stderr)

    def test_a_failed_start_leaves_the_workspace_as_it_was(self):
        before = sorted(os.listdir(layout.PROJECT))
        self.assert_stops(["--protect", "new/file", "--ro", "~/missing"])
        self.assertEqual(sorted(os.listdir(layout.PROJECT)), before)

    def test_a_kernel_without_a_needed_call_runs_nothing(self):
        for call in ("open_tree", "openat2"):
            with self.subTest(call):
                done = self.call("probe", "--without", call, *self.argv("echo", "ran"))
                self.assertEqual((done.returncode, done.stdout), (125, ""))
                self.assertRegex(done.stderr, "Function not implemented|a seccomp filter forbids it")
