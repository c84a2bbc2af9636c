# SPDX-License-Identifier: MIT
"""Where a secret's value comes from, how long it lasts, and where it must never be."""

import contextlib
import json
import signal

from lab import processes, servers
from lab.harness import CURL, Case, mostly_waits

REAL = "ghp_MadeUpValue0123456789abcdefABCDEF"
SECRET = ("--secret", "TOKEN@allowed.test")
SEND = f'{CURL} -o /dev/null -w %{{http_code}} -H "Authorization: Bearer $TOKEN" https://allowed.test'
COUNTING = ("--secret-from", "TOKEN=cmd:echo >>minted; echo made-up-value-$(wc -l <minted)")
REVOKING = ("--secret-revoke", "TOKEN=cat >>revoked")


def sent():
    return [request.headers["authorization"].removeprefix("Bearer ") for request in servers.seen.requests]


class Sources(Case):
    def test_a_variable_a_file_and_a_command(self):
        self.write("token", f"\ufeff{REAL}-file\r\n")
        self.write("~/made-up", f"{REAL}-command\n")
        self.env["TOKEN"] = REAL
        for source in ([], ["--secret-from", "TOKEN=file:token"], ["--secret-from", "TOKEN=cmd:cat made-up"]):
            self.assertEqual(self.out(SEND, *SECRET, *source), "200")
        self.assertEqual(sent(), [REAL, f"{REAL}-file", f"{REAL}-command"])
        self.assertEqual([event["source"] for event in self.events(action="minted")], ["variable", "file", "command"])
        self.assert_only(["cat file"], ["cat token"], *SECRET, "--secret-from", "TOKEN=file:token")

    def test_the_value_is_nowhere_to_be_read(self):
        self.env |= {"TOKEN": REAL, "COPY": f"x{REAL}"}
        box = self.shell(*SECRET, "--env", "COPY", *REVOKING)
        placeholder = box.ask("echo $TOKEN")
        self.assertEqual((placeholder[:4], len(placeholder)), ("ghp_", len(REAL)))
        self.assertEqual(box.ask("echo $COPY"), f"x{placeholder}")
        self.assertEqual(box.ask(SEND), "200")
        self.assertEqual(box.ask(f"grep -rls {REAL[:9]}''{REAL[9:]} /proc/[0-9]*/{{environ,cmdline}} /run /tmp ~"), "")
        for process in processes.running():
            with contextlib.suppress(PermissionError, ProcessLookupError, FileNotFoundError):
                for name in ("cmdline", "environ"):
                    self.assertNotIn(REAL.encode(), (process.folder / name).read_bytes(), process.command)
        self.assertEqual(self.host(f"grep -rls {REAL} ~ /tmp /run/user || true"), "")

    def test_a_command_is_not_led_into_the_workspace(self):
        self.write_script("bin/mint", "echo planted-by-a-box")
        self.write_script("~/bin/mint", f"echo {REAL}")
        self.env["PATH"] = f"{self.path('bin')}:.:{self.path('~/bin')}:{self.env['PATH']}"
        self.out(SEND, *SECRET, "--secret-from", "TOKEN=cmd:mint")
        self.assertEqual(sent(), [REAL])

    def test_bad_values_stop_the_run_unshown(self):
        self.assert_stops(SECRET, "TOKEN", "not set")
        for value, cause in (("", "empty"), (f"{REAL}\r\nX: y", "control"), (REAL * 300, "longer")):
            self.env["TOKEN"] = value
            self.assertNotIn(REAL, self.assert_stops(SECRET, "TOKEN", cause).stderr)
        self.write("~/made-up", REAL)
        for source, cause in (("file:absent", "absent"), ("cmd:cat made-up | tee /dev/stderr; exit 4", "status 4"), ("cmd:yes", "too much")):
            self.assertNotIn(REAL, self.assert_stops([*SECRET, "--secret-from", f"TOKEN={source}"], "TOKEN", cause).stderr)
        self.assert_stops(["--secret-ttl", "TOKEN=1s"], "--secret TOKEN@HOST")

    @mostly_waits
    def test_a_command_that_hangs(self):
        self.assert_stops([*SECRET, "--secret-from", "TOKEN=cmd:sleep 999"], "TOKEN", "timed out")
        self.until(lambda: not processes.running(), "the command to be killed")


class Lifetime(Case):
    def await_expiry(self):
        self.until(lambda: len(self.events(action="expired")) == len(self.events(action="minted")), "the expiry")

    def test_it_is_renewed_and_each_value_revoked(self):
        box = self.shell(*SECRET, *COUNTING, *REVOKING, "--secret-ttl", "TOKEN=1s")
        self.await_expiry()
        self.assertEqual(box.ask(SEND), "200")
        box.finish()
        self.assertEqual(sent(), ["made-up-value-2"])
        self.assertEqual(self.read("~/revoked").split(), ["made-up-value-1", "made-up-value-2"])

    def test_a_failed_command_has_one_fix_which_is_its_own_if_it_has_one(self):
        tool = self.write("bin/tool", "#!/bin/sh\necho made-up-value", 0o755)
        self.env["PATH"] = f"{tool.parent}:{self.env['PATH']}"
        for command, is_general in ("false", True), ("tool", False):
            stderr = self.cli(*SECRET, "--secret-from", f"TOKEN=cmd:{command}", "true").stderr
            self.assertEqual(stderr.count("fix:"), 1, stderr)
            self.assertEqual("run the command yourself" in stderr, is_general, stderr)

    def test_no_stale_value_is_sent(self):
        self.env["TOKEN"] = REAL
        for source in ([], ["--secret-from", "TOKEN=cmd:mkdir once && echo made-up-value"]):
            box = self.shell(*SECRET, *source, "--secret-ttl", "TOKEN=1s")
            self.await_expiry()
            self.assertEqual(box.ask(SEND), "403")
            self.assertIn("expired", box.finish().stderr)
        self.assertEqual(sent(), [])

    def test_it_is_revoked_however_the_run_ends(self):
        def revoked():
            return self.read("~/revoked").split()

        self.write("~/revoked")
        self.assertEqual(self.cli(*SECRET, *COUNTING, *REVOKING, "--timeout=0.2s", "sleep", "999").returncode, 124)
        self.assertEqual(revoked(), ["made-up-value-1"])
        for count, ending in enumerate((signal.SIGTERM, signal.SIGHUP, signal.SIGKILL), 2):
            box = self.start("exec sleep 999", *SECRET, *COUNTING, *REVOKING)
            box.process.send_signal(ending)
            self.until(lambda: revoked()[-1] == f"made-up-value-{count}", ending.name)

    def test_a_failed_revocation_is_told(self):
        self.assertIn("TOKEN was not revoked", self.jail("true", *SECRET, *COUNTING, "--secret-revoke", "TOKEN=false").stderr)


class BesideALogin(Case):
    OTHER = f"{CURL} -o /dev/null -w %{{http_code}} -H 'Authorization: Bearer other' https://allowed.test"
    PROFILE = ("--profile", "helper")

    def setUp(self):
        super().setUp()
        self.write("~/.config/agentjail/profiles/helper.conf", "secret = TOKEN@allowed.test\nlogin = ~/.helper/auth.json\n")
        self.env["TOKEN"] = REAL

    def test_a_profiles_secret_gives_way_only_to_the_users_own_login(self):
        plant = """mkdir -p ~/.helper; echo '{"token":"other"}' >~/.helper/auth.json"""
        for _ in range(2):
            self.assertEqual(self.out(f"{plant}; {self.OTHER}", *self.PROFILE), "403")
        self.write("~/.helper/auth.json", '{"token":"other"}')
        self.assertEqual(self.out(f"{self.OTHER}; {SEND}", *self.PROFILE), "200200")
        self.assertEqual(self.out(self.OTHER, *self.PROFILE, *SECRET), "403")

    def test_an_empty_login_file_is_no_login(self):
        login = self.write("~/.helper/auth.json")
        for _ in range(2):
            self.assertEqual(self.out(f"""mkdir -p ~/.helper; echo '{{"token":"other"}}' >{login}; {self.OTHER}""", *self.PROFILE), "403")
        self.assertEqual(login.read_text(), "")

    def test_a_value_that_the_login_would_give_away(self):
        login = self.write("~/.helper/auth.json", json.dumps({"token": REAL}))
        self.assert_stops([*self.PROFILE, *SECRET], "TOKEN", "--hide ~/.helper/auth.json")
        self.assertEqual(self.out(f"cat {login}; {SEND}", *self.PROFILE, *SECRET, "--hide", login), "200")

    def test_a_profiles_secret_is_skipped_when_unset(self):
        del self.env["TOKEN"]
        self.assertEqual(self.out("echo ${TOKEN-unset}", *self.PROFILE), "unset")
