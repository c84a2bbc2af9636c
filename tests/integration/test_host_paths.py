# SPDX-License-Identifier: MIT
"""The host never follows what a box could have written, in this workspace or an earlier one."""

import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from lab import certificates, layout
from lab.harness import ALLOW, CURL, Case

INSPECT = (*ALLOW, "--inspect")
WRITTEN = "a box could have written"
LINKED = "a box could have made the link"


def block(data, width):
    return len(data).to_bytes(width, "big") + data


def keystore(*entries):
    return b"\xfe\xed\xfe\xed" + struct.pack("!II", 2, len(entries)) + b"".join(entries) + bytes(20)


def certificate_entry(marker):
    return struct.pack("!I", 2) + block(b"ca", 2) + bytes(8) + block(b"X.509", 2) + block(marker, 4)


def key_entry(marker):
    chain = struct.pack("!I", 1) + block(b"X.509", 2) + block(marker, 4)
    return struct.pack("!I", 1) + block(b"key", 2) + bytes(8) + block(marker, 4) + chain


class HostCase(Case):
    def put_on_path(self, folder):
        self.env["PATH"] = f"{self.path(folder)}:{self.env['PATH']}"

    def run_earlier(self, script):
        """Runs a box in another workspace, ~/earlier."""
        self.write("~/earlier/file")
        self.out(script, "--workspace", self.path("~/earlier"))


class Keystores(HostCase):
    COPIED = "grep -ao 'marker-[a-z]*' /run/agentjail/cacerts"
    PLANT = "mkdir -p jdk/bin jdk/lib/security; cp /bin/true jdk/bin/java; ln -s %s jdk/lib/security/cacerts"

    def setUp(self):
        super().setUp()
        self.store = self.write("~/jdk/lib/security/cacerts", keystore(key_entry(b"marker-key"), certificate_entry(b"marker-ca")))
        self.java = self.write_script("~/jdk/bin/java", "")

    def assert_skipped(self):
        done = self.jail(self.COPIED + "; echo end", *INSPECT)
        self.assertEqual(done.stdout, "end")
        self.assertRegex(done.stderr, "is not used: a box could have .*\n  fix: ")

    def test_only_trusted_certificates_are_copied(self):
        self.put_on_path("~/jdk/bin")
        self.assertEqual(self.out(self.COPIED, *INSPECT), "marker-ca")

    def test_a_planted_truststore(self):
        self.out(self.PLANT % self.store)
        self.put_on_path("jdk/bin")
        self.assert_skipped()

    def test_a_planted_java(self):
        self.out(f"mkdir bin; ln -s {self.java} bin/java")
        self.put_on_path("bin")
        self.assert_skipped()

    def test_java_home_in_an_earlier_workspace(self):
        self.run_earlier(self.PLANT % self.store)
        self.host("mkdir ~/tools; ln -s /bin/bash /bin/grep ~/tools")  # and no java
        self.env["PATH"] = str(self.path("~/tools"))
        self.env["JAVA_HOME"] = str(self.path("~/earlier/jdk"))
        self.assert_skipped()
        self.env["JAVA_HOME"] = str(self.path("~/jdk"))
        self.assertEqual(self.out(self.COPIED, *INSPECT), "marker-ca")


class Certificates(HostCase):
    def test_a_planted_link_brings_no_file_in(self):
        own = self.write("~/private/ca.pem", certificates.CA.read_text())
        self.out(f"ln -s {own} ca.pem")
        self.env["SSL_CERT_FILE"] = str(self.path("ca.pem"))
        self.assert_fails(self.jail('cat "$SSL_CERT_FILE"'), f"(?s){LINKED}.*No such file")
        self.env["SSL_CERT_FILE"] = str(own)
        self.assertIn("BEGIN CERTIFICATE", self.out('cat "$SSL_CERT_FILE"'))

    def test_a_ca_in_the_workspace_vouches_for_no_server(self):
        self.env["SSL_CERT_DIR"] = str(self.path("~/nothing"))
        fetch = f"{CURL} https://allowed.test"
        self.env["SSL_CERT_FILE"] = str(self.write("ca.pem", certificates.CA.read_text()))
        done = self.jail(fetch, *INSPECT)
        self.assertNotIn("hello", done.stdout)
        self.assertRegex(done.stderr, f"inspection does not trust the CAs in .*{WRITTEN}")
        self.env["SSL_CERT_FILE"] = str(self.write("~/ca.pem", certificates.CA.read_text()))
        self.assertEqual(self.out(fetch, *INSPECT), "hello from allowed.test")


class Programs(HostCase):
    MINT = "touch ~/ran; echo made-up-value-1"
    SECRET = ("--secret", "TOKEN@allowed.test", "--secret-from", "TOKEN=cmd:true | mint")

    def assert_not_run(self):
        self.assert_stops(self.SECRET, WRITTEN, "fix: ")
        self.assertFalse(self.path("~/ran").exists())

    def test_an_earlier_workspace_counts_until_the_user_clears_it(self):
        self.write_script("~/earlier/bin/mint", self.MINT)
        self.run_earlier("true")
        self.put_on_path("~/earlier/bin")
        self.assert_not_run()
        self.host(self.assert_stops(self.SECRET).stderr.partition("then: ")[2].splitlines()[0])
        self.assertEqual(self.out("echo ran", *self.SECRET), "ran")

    def test_a_link_from_a_trusted_folder(self):
        self.write_script("mint", self.MINT)
        self.host("mkdir ~/bin; ln -s ../project/mint ~/bin/mint")
        self.put_on_path("~/bin")
        self.assert_not_run()
        self.host("rm ~/bin/mint; cp mint ~/bin")
        self.assertEqual(self.out("echo ran", *self.SECRET), "ran")

    def test_an_interpreter_in_the_workspace(self):
        self.write("~/bin/mint", f"#!{self.write_script('python', self.MINT)}\n", 0o755)
        self.put_on_path("~/bin")
        self.assert_not_run()

    def test_a_failure_names_the_variables_that_were_withheld(self):
        self.write_script("~/bin/mint", 'cat "$AWS_SHARED_CREDENTIALS_FILE"')
        self.put_on_path("~/bin")
        self.env["AWS_SHARED_CREDENTIALS_FILE"] = str(self.write("key", "made-up-value-1"))
        self.assert_stops(self.SECRET, "left out of: AWS_SHARED_CREDENTIALS_FILE")
        self.env["AWS_SHARED_CREDENTIALS_FILE"] = str(self.write("~/key", "made-up-value-1"))
        self.assertEqual(self.out("echo ran", *self.SECRET), "ran")

    def test_any_variable_that_names_a_program(self):
        self.write_script("~/bin/mint", 'exec ${TOOL_PYTHON:-echo} "$(cat "$TOOL_INPUT")"')
        self.put_on_path("~/bin")
        self.env["TOOL_INPUT"] = str(self.write("input", "made-up-value-1"))
        for program, runs in ("python", False), ("~/python", True):
            self.env["TOOL_PYTHON"] = f"{self.write_script(program, self.MINT)} -u"
            self.assertEqual(self.out("echo ran", *self.SECRET), "ran")
            self.assertEqual(self.path("~/ran").exists(), runs)

    def test_doctor_runs_no_package_manager_from_an_earlier_workspace(self):
        self.write_script("~/earlier/bin/npm", "touch ~/ran; echo https://other.test/")
        self.write_script("~/bin/npm", "touch ~/asked; echo https://allowed.test/")
        self.run_earlier("true")
        self.write("~/.config/agentjail/agentjail.conf", "allow = @npm\n")
        self.put_on_path("~/bin")
        self.put_on_path("~/earlier/bin")
        self.subcommand("doctor")
        self.assertEqual((self.path("~/asked").exists(), self.path("~/ran").exists()), (True, False))

    def test_doctor_keeps_its_trials_out_of_a_workspace(self):
        self.write("~/earlier/tmp/file")
        self.write("~/tmp/file")
        self.run_earlier("true")
        for name, used in (("~/earlier/tmp", False), ("~/tmp", True)):
            self.host(f"touch -d @0 {name}")
            self.env["TMPDIR"] = str(self.path(name))
            self.subcommand("doctor")
            self.assertEqual(self.path(name).stat().st_mtime > 0, used)


class Settings(HostCase):
    def test_a_package_managers_file_is_skipped_aloud(self):
        self.write("~/earlier/npmrc", "registry=https://other.test\n")
        self.write_script("~/bin/npm", "echo https://allowed.test/")
        self.put_on_path("~/bin")
        self.host("ln -s earlier/npmrc ~/.npmrc")
        self.assertIn("other.test", self.out("cat ~/.npmrc", "--allow", "@npm"))
        self.run_earlier("true")
        self.assert_stops(["--allow", "@npm"], "npmrc has a choice of registry", WRITTEN)
        self.write("~/earlier/npmrc", "fund=false\n")
        done = self.jail("cat ~/.npmrc", "--allow", "@npm")
        self.assertEqual((done.returncode, done.stdout), (0, ""))
        self.assertRegex(done.stderr, f"npmrc is not used: {WRITTEN}")

    def test_git_settings_that_a_box_wrote_bring_no_file_in(self):
        private = self.write("~/private", "marker\n")
        self.run_earlier(f"git config -f config core.excludesFile {private}")
        self.env["GIT_CONFIG_GLOBAL"] = str(self.path("~/earlier/config"))
        done = self.jail("grep -r marker /run/git; echo end")
        self.assertEqual(done.stdout, "end")
        self.assertRegex(done.stderr, f"core.excludesfile is not used: {WRITTEN}")
        self.env["GIT_CONFIG_GLOBAL"] = str(self.write("~/config", self.read("~/earlier/config")))
        self.assertIn("marker", self.out("grep -r marker /run/git"))

    def test_no_state_is_written_through_a_planted_link(self):
        target = self.write("~/target/file").parent
        self.out(f"ln -s {target} state")
        self.env["XDG_STATE_HOME"] = str(self.path("state"))
        self.assertIn(LINKED, self.jail("true", "--home", "discard").stderr)
        self.assert_stops(["--home", "keep"], "XDG_STATE_HOME")
        self.assert_stops(["--review"], "XDG_STATE_HOME")
        self.assertEqual([path.name for path in target.iterdir()], ["file"])
        self.env["XDG_STATE_HOME"] = str(target)
        self.out("true")
        self.assertTrue((target / "agentjail").is_dir())


class Workspaces(HostCase):
    def setUp(self):
        super().setUp()
        self.write("~/private/key", "made up")
        self.out("ln -s ../private package; mkdir real; ln -s real inside")

    def test_a_planted_link_chooses_none(self):
        self.assert_stops(["--workspace", "package"], LINKED, "leads to /home/dev/private")
        self.assert_stops(["--policy", self.write("~/ci.conf", "workspace = ~/project/package\n")], LINKED)
        self.host("ln -s private ~/own")
        self.assertEqual(self.out("cat key", "--workspace", self.path("~/own")), "made up")

    def test_nor_does_one_that_the_shell_followed(self):
        self.assert_fails(self.call("bash", "-c", "cd package; $AJ -- cat key"), f"(?s){LINKED}.*cd -P", 125)
        self.assertEqual(self.host("cd package; cd -P .; $AJ -- cat key"), "made up")
        self.assertEqual(self.host("cd inside; $AJ -- cat ../file"), "one")


class EarlierWorkspaces(HostCase):
    """What a box no longer gets, once another has worked in ~/earlier, is said aloud."""

    def test_a_virtual_environment_that_still_works_gets_no_warning(self):
        python = self.write_script("~/.local/share/uv/python/cpython-3.12.1/bin/python3", "echo python")
        self.run_earlier(f"mkdir -p .venv/bin; ln -s {python} .venv/bin/python; echo home = {python.parent} >.venv/pyvenv.cfg")
        self.put_on_path("~/earlier/.venv/bin")
        done = self.jail("python")
        self.assertEqual((done.stdout, done.stderr), ("python", ""))

    def test_a_linked_package(self):
        self.write("~/earlier/package.json", "{}")
        self.write_script("~/earlier/bin/tool.js", "cat ~/earlier/package.json")
        self.host("mkdir ~/bin; ln -s ~/earlier/bin/tool.js ~/bin/tool")
        self.put_on_path("~/bin")
        self.assertEqual(self.cli("--", "tool").stdout, "{}")
        self.run_earlier("true")
        self.assert_fails(self.cli("--", "tool"), f"(?s){WRITTEN} that script.*--ro /home/dev/earlier\n.*No such file")
        done = self.cli("--ro", self.path("~/earlier"), "--", "tool")
        self.assertEqual((done.stdout, done.stderr), ("{}", ""))

    def test_links_among_an_agents_files(self):
        self.write("~/earlier/shared/SKILL.md", "skill")
        self.write("~/earlier/real.json", "{}")
        self.host("cd ~/earlier; mkdir -p claude/skills; ln -s $PWD/shared claude/skills/one; ln -s real.json link.json")
        self.host("cd; ln -s earlier/claude .claude; ln -s earlier/link.json .claude.json")
        run = ("cat ~/.claude/skills/one/SKILL.md ~/.claude.json", "--profile", "claude", "--home", "discard")
        done = self.jail(*run)
        self.assertEqual((done.stdout, done.stderr), ("skill{}", ""))
        self.run_earlier("true")
        done = self.jail(*run)
        self.assertEqual(done.stdout, "")
        for name in "skills/one", ".claude.json":
            self.assertIn(f"{name} is not used: {WRITTEN}", done.stderr)

    def test_a_link_on_the_way_to_the_logs(self):
        self.run_earlier("ln -s ../elsewhere link")
        self.host("mkdir ~/elsewhere; cd ~/.local/state/agentjail; rm -rf logs; ln -s ~/earlier/link logs")
        self.log = None
        self.assert_stops([], "cannot write the log", LINKED)


class Lint(unittest.TestCase):
    def lint(self, name, source):
        with tempfile.TemporaryDirectory() as top:
            Path(top, name).parent.mkdir(parents=True)
            Path(top, name).write_text(source)
            done = subprocess.run([layout.SOURCE / "scripts/lint-host-paths"], cwd=top, capture_output=True, text=True)
        return done.returncode, done.stdout.partition(" ")[0]

    def test_raw_calls_are_refused_in_trusted_code_only(self):
        for call in ("open(path, 0)", 'fopen("/dev/shm/x", "r")', 'getenv("PATH")', "execvp (name, argv)"):
            self.assertEqual(self.lint("cli/a.c", f"/*\n*/ {call};"), (1, "cli/a.c:2:"))
            self.assertEqual(self.lint("launcher/base/child.c", f"{call};"), (0, ""))
        self.assertEqual(self.lint("cli/a.c", 'open("/dev/null", 0); host_open(a); /* open(a) */ puts("open(a)");'), (0, ""))

    def test_only_listed_files_start_processes(self):
        for call in ("fork()", "execve(a, b, c)", "posix_spawn(a)", "process_spawn(a, b)", "syscall(SYS_clone3, a)"):
            self.assertEqual(self.lint("launcher/host/a.c", f"{call};"), (1, "launcher/host/a.c:1:"))
            self.assertEqual(self.lint("launcher/base/child.c", f"{call};"), (0, ""))
        self.assertEqual(self.lint("launcher/host/a.c", "child_run(a, b); /* fork() */"), (0, ""))
