# SPDX-License-Identifier: MIT
"""Brokered logins, with curl in the agent's place. test_login_agents.py has a real one."""

import json
import re
import shlex
import signal
import time

from lab import layout, oauth, processes, servers
from lab.harness import CURL, Case

CLAUDE = ("--profile", "claude")
LOGIN = "~/.claude/.credentials.json"
AUTH = "~/.local/share/opencode/auth.json"
ENDPOINT = "https://platform.claude.com/v1/oauth/token"
POST = f"{CURL} -H Content-Type:application/json"


def field(name, file=LOGIN):
    """Shell words for a string in the box's login."""
    return f"""$(sed -n 's/.*"{name}": *"\\([^"]*\\)".*/\\1/p' {file} | head -1)"""


def use(token=field("accessToken"), url="https://api.anthropic.com/echo"):
    return f'{CURL} -H "Authorization: Bearer {token}" {url}'


def grant(kind="refresh_token", url=ENDPOINT):
    return f"""{POST} -d '{{"grant_type":"{kind}","refresh_token":"'{field("refreshToken")}'"}}' {url}"""


def sign_in(code):
    """Exchanges a code, and saves the reply as the agent does."""
    exchange = f"""{POST} -d '{{"grant_type":"authorization_code","code":"{code}"}}' {ENDPOINT} >~/reply"""
    entry = f"""{{"accessToken":"'{field("access_token", "~/reply")}'","refreshToken":"'{field("refresh_token", "~/reply")}'","subscriptionType":"max"}}"""
    return f"""{exchange}; mkdir -p ~/.claude; echo '{{"claudeAiOauth":{entry}}}' >{LOGIN}"""


def login(name=1, seconds=9999, **more):
    entry = {"accessToken": f"REAL-access-{name}", "refreshToken": f"REAL-refresh-{name}", "expiresAt": int(time.time() + seconds) * 1000}
    return json.dumps({"claudeAiOauth": entry} | more)


class LoginCase(Case):
    def setUp(self):
        super().setUp()
        self.provider = oauth.serve(self)

    def real(self, key="refreshToken"):
        return json.loads(self.read(LOGIN))["claudeAiOauth"][key]

    def assert_none_kept(self):
        self.assertEqual(self.host("grep -rl REAL- ~/.local/state || true"), "")

    def waiting(self):
        return re.findall(r"^[0-9a-f]{8}\b", self.subcommand("sign-in").stdout, re.MULTILINE)


class Use(LoginCase):
    def test_the_token_works_at_its_host_alone_and_is_never_seen(self):
        self.write(LOGIN, login(futureToken="REAL-unknown"))
        script = f"cat {LOGIN}; env; {use()}; {use(url='https://platform.claude.com/other')}; {use(field('refreshToken'))}"
        done = self.jail(script, *CLAUDE)
        self.assertNotIn("REAL-", done.stdout + done.stderr + self.log.read_text())
        self.assertIn("login-token = futureToken@HOST", done.stderr)
        self.assertEqual(oauth.bearers("/echo"), ["REAL-access-1"])
        self.assertRegex(oauth.bearers("/other")[0], "^agentjail-login-")
        self.event(event="secret", name="claudeAiOauth.accessToken", action="used")
        self.assert_none_kept()
        self.assertIn("login, brokered", self.subcommand("explain", *CLAUDE).stdout)

    def test_a_strangers_credential_is_refused_unless_the_user_passes_a_key(self):
        self.write(LOGIN, login())
        self.assertIn("agentjail refused", self.out(use("stranger"), *CLAUDE))
        self.assertEqual(self.out(use("mine"), *CLAUDE, "--env", "ANTHROPIC_API_KEY=mine"), "Bearer mine")

    def test_it_follows_the_real_file(self):
        self.write(LOGIN, login())
        box = self.shell(*CLAUDE)
        token = box.ask(f"echo {field('accessToken')}")
        self.write(LOGIN, login(2))
        self.until(lambda: box.ask(use()) and oauth.bearers("/echo")[-1] == "REAL-access-2", "the new token")
        self.path(LOGIN).unlink()
        self.until(lambda: "you are signed out" in box.ask(use(token)), "the sign-out")
        self.assertEqual(box.ask("ls -A ~/.claude | grep credentials"), "")

    def test_a_real_file_in_view_is_pointed_out(self):
        self.write(LOGIN, login())
        self.assertEqual(self.jail("true", *CLAUDE).stderr, "")
        self.assertIn(f"can read the real login {LOGIN}, because it sees ~/.claude", self.jail("true", *CLAUDE, "--ro", "~/.claude").stderr)
        self.assertNotIn("real login", self.jail("true", *CLAUDE, "--ro", "~/.claude", "--hide", LOGIN).stderr)
        self.host("mv ~/.claude work")
        self.env["CLAUDE_CONFIG_DIR"] = str(self.path("work"))
        self.assertIn("outside the workspace", self.jail("true", *CLAUDE).stderr)

    def test_a_broken_real_file_does_not_enter(self):
        for text in login()[:-1], "REAL-text":
            self.write(LOGIN, text)
            done = self.jail(f"cat {LOGIN}; {sign_in('other')}", *CLAUDE)
            self.assertEqual((done.stdout, self.read(LOGIN)), ("", text))
            self.assertIn("no JSON object", done.stderr)

    def test_api_keys_and_a_provider_that_the_user_adds(self):
        self.write(AUTH, json.dumps({"anthropic": {"type": "api", "key": "REAL-key-1"}, "own": {"type": "api", "key": "REAL-key-2"}}))
        self.write("~/.config/agentjail/more.conf", "login-token = own.key@spare.test\nallow = spare.test\n")
        keys = f"set -- $(grep -o 'agentjail-login-[0-9a-f]*' {AUTH})"
        script = f"{keys}; {use('$1')}; {use('$2', 'https://spare.test/echo')}; {use('$1', 'https://spare.test/echo')}"
        self.assertNotIn("REAL-", self.out(script, "--profile", "opencode", "--policy", self.path("~/.config/agentjail/more.conf")))
        self.assertEqual(oauth.bearers("/echo"), ["REAL-key-1", "REAL-key-2"])

    def test_an_mcp_servers_login_is_used_and_refreshed_where_it_says(self):
        entry = {"serverUrl": "https://spare.test/mcp", "accessToken": "REAL-access-1", "refreshToken": "REAL-refresh-1",
                 "expiresAt": 1, "discoveryState": {"authorizationServerUrl": "https://auth.openai.com/"}}
        self.write(LOGIN, json.dumps({"mcpOAuth": {"server|a.b": entry}}))
        call = use(url="https://spare.test/echo")
        script = f"{call}; {grant(url='https://auth.openai.com/oauth/token')}; {call}; {grant()}"
        seen = self.out(script, *CLAUDE, "--allow", "spare.test,auth.openai.com")
        self.assertEqual((oauth.bearers("/echo"), len(self.provider.grants)), (["REAL-access-1", "REAL-access-2"], 1))
        self.assertIn("not that of a login for this endpoint", seen)
        self.assertNotIn("REAL-", seen)
        self.assertIn("REAL-refresh-2", self.read(LOGIN))

    def test_a_box_without_a_network_gets_placeholders_too(self):
        self.write(LOGIN, login())
        done = self.jail(f"cat {LOGIN}", *CLAUDE, "--offline")
        self.assertEqual((done.stdout.count("agentjail-login-"), done.stderr), (2, ""))

    def test_a_bad_line_is_named(self):
        for line in "login-token = a@", "login-oauth = https://a.test/t access_token=a", "login-oauth = a.test access_token=a refresh_token=r":
            path = self.write("~/bad.conf", f"login = ~/.tool/auth\n{line}\n")
            self.assert_stops(["--policy", path], "bad.conf:2", "expected")


class Refresh(LoginCase):
    def setUp(self):
        super().setUp()
        self.write(LOGIN, login(seconds=-60), 0o600)

    def test_the_reply_reaches_the_real_file_alone(self):
        form = f"{CURL} -d grant_type=refresh_token -d refresh_token={field('refreshToken')} -d scope=a+b {ENDPOINT}"
        seen = self.out(f"{grant()}; echo; {form}; echo; {use()}; cat {LOGIN}", *CLAUDE)
        reply = json.loads(seen.splitlines()[0])
        self.assertEqual((reply["scope"], reply["expires_in"] > 7000), (oauth.SCOPE, True))
        self.assertNotIn("REAL-", seen)
        self.assertEqual((self.real(), self.real("scopes"), oauth.bearers("/echo")), ("REAL-refresh-3", oauth.SCOPE.split(), ["REAL-access-3"]))
        self.assertEqual(self.provider.grants[1]["scope"], "a b")
        self.assertEqual(self.host("cd ~/.claude; stat -c '%a %n' $(ls -A)"), "600 .credentials.json")
        self.assert_none_kept()

    def test_a_folder_that_the_user_moved(self):
        self.host("mv ~/.claude ~/work")
        self.env["CLAUDE_CONFIG_DIR"] = str(self.path("~/work"))
        self.jail(grant(), *CLAUDE)
        self.assertEqual(("REAL-refresh-2" in self.read("~/work/.credentials.json"), self.path("~/.claude").exists()), (True, False))

    def test_many_boxes_at_once_spend_one_token(self):
        boxes = []
        for number in range(4):
            self.cwd = self.write(f"~/work{number // 2}/file").parent
            boxes.append(self.start(f"read; {grant()} & {grant()}; wait; {use()}", *CLAUDE))
        # A request that comes after its box has had a reply is a new refresh, so none is answered early.
        self.provider.may_reply.clear()
        for box in boxes:
            box.process.stdin.write("\n")
            box.process.stdin.flush()
        self.until(lambda: sum(process.command[:1] == ["agentjail-keeper"] for process in processes.running()) == 8, "every request")
        self.provider.may_reply.set()
        self.assertEqual([box.finish().stdout.count("access_token") for box in boxes], [2] * 4)
        self.assertEqual((len(self.provider.grants), self.real(), set(oauth.bearers("/echo"))), (1, "REAL-refresh-2", {"REAL-access-2"}))

    def test_it_waits_for_the_users_own_agent_and_takes_its_token(self):
        self.host("mkdir ~/.claude/.oauth_refresh.lock")
        box = self.start(f"{grant()}; {use()}", *CLAUDE)
        self.until(lambda: self.call("flock", "-n", self.path("~/.claude"), "true").returncode, "the refresh to begin")
        self.write(LOGIN, login(2))
        self.host("rmdir ~/.claude/.oauth_refresh.lock")
        self.assertIn("access_token", box.finish().stdout)
        self.assertEqual((self.provider.grants, oauth.bearers("/echo")), ([], ["REAL-access-2"]))

    def test_a_dead_agents_lock_is_taken_over(self):
        self.host("mkdir ~/.claude/.oauth_refresh.lock; touch -d '1 minute ago' ~/.claude/.oauth_refresh.lock")
        self.jail(grant(), *CLAUDE)
        self.assertEqual((self.real(), self.host("ls -A ~/.claude")), ("REAL-refresh-2", ".credentials.json"))

    def start_held_refresh(self):
        self.provider.may_reply.clear()
        before = len(self.provider.grants)
        box = self.start(f"{grant()}; {use()}", *CLAUDE)
        self.until(lambda: len(self.provider.grants) > before, "the request")
        return box

    def test_an_agent_without_a_lock_may_win_the_race(self):
        self.provider.generation = 2
        box = self.start_held_refresh()
        self.write(LOGIN, login(2))
        self.provider.may_reply.set()
        self.assertIn("access_token", box.finish().stdout)
        self.assertEqual(oauth.bearers("/echo"), ["REAL-access-2"])

    def test_a_crash_loses_no_token(self):
        for generation, signals in enumerate(([signal.SIGKILL], [signal.SIGTERM, signal.SIGINT]), 2):
            box = self.start_held_refresh()
            self.assertTrue(self.path("~/.claude/.oauth_refresh.lock").is_dir())
            self.until(lambda: [box.process.send_signal(number) for number in signals] and box.process.poll() is not None, "its end")
            self.provider.may_reply.set()
            box.finish()
            self.assertEqual((self.real(), self.host("ls -A ~/.claude")), (f"REAL-refresh-{generation}", ".credentials.json"))

    def test_a_sign_in_outside_meanwhile_stands(self):
        box = self.start_held_refresh()
        self.write(LOGIN, login("other"))
        self.provider.may_reply.set()
        box.finish()
        self.assertEqual((self.real(), oauth.bearers("/echo")), ("REAL-refresh-other", ["REAL-access-other"]))

    def test_a_reply_that_cannot_be_parsed_is_refused(self):
        before = self.read(LOGIN)
        box = self.shell(*CLAUDE)
        for reply in (200, b'{"access_token":"REAL-'), (200, b'{"token":"REAL-a"}'), (302, b'{"access_token":"REAL-a"}'):
            self.provider.reply = reply
            for request in grant(), f"{sign_in('other').partition(' >')[0]}":
                seen = box.ask(f"{request} -w %{{http_code}}")
                self.assertRegex(seen, "^agentjail refused this request: the server.*502$")
                self.assertNotIn("REAL-", seen)
        self.assertEqual(self.read(LOGIN), before)

    def test_an_error_passes_without_the_token(self):
        self.provider.generation = 2
        seen = self.out(f"{grant()} -w %{{http_code}}", *CLAUDE)
        self.assertRegex(seen, '"invalid_grant".*400$')
        self.assertNotIn("REAL-", seen)

    def test_no_token_is_spent_that_could_not_be_stored(self):
        self.host(f"chmod a-w ~/.claude {LOGIN}")
        self.assertIn("read-only", self.out(grant(), *CLAUDE))
        self.host(f"chmod u+w {LOGIN}")
        self.jail(grant(), *CLAUDE)
        self.assertEqual((len(self.provider.grants), self.real()), (1, "REAL-refresh-2"))

    def test_it_cannot_be_revoked_or_traded(self):
        twice = f"{CURL} -d grant_type=refresh_token -d grant_type=other -d refresh_token={field('refreshToken')} {ENDPOINT}"
        mint = "https://api.anthropic.com/api/oauth/claude_cli"
        requests = [grant(url=f"{ENDPOINT}/revoke"), grant("token-exchange"), grant(url=f"{ENDPOINT}?grant_type=other"), twice,
                    use(url=f"-d grant_type=other {ENDPOINT}"),
                    use(url=f"-X POST {mint}/create_api_key"), use(url=f"-X POST --path-as-is {mint}//x/../create%5Fapi_key")]
        self.assertEqual(self.out(";".join(requests), *CLAUDE).count("agentjail refused"), len(requests))
        self.assertEqual(servers.seen.requests, [])
        self.assertIn("access_token", self.out(grant(), *CLAUDE))


class SignIn(LoginCase):
    def test_a_first_one_is_stored_and_reported(self):
        done = self.jail(f"{sign_in(1)}; {use()}; cat ~/reply; {grant()}", *CLAUDE)
        self.assertIn("was signed in by the box", done.stderr)
        self.assertNotIn("REAL-", done.stdout)
        self.assertEqual((oauth.bearers("/echo"), self.real(), self.real("subscriptionType")), (["REAL-access-1"], "REAL-refresh-2", "max"))
        self.assert_none_kept()

    def test_a_first_key_is_stored_and_leaves_the_box(self):
        key = shlex.quote(json.dumps({"anthropic": {"type": "api", "key": "REAL-key-1"}}))
        box = self.shell("--profile", "opencode")
        box.ask(f"mkdir -p $(dirname {AUTH}); echo {key} >{AUTH}")
        self.until(lambda: "REAL-" not in box.ask(f"cat {AUTH}"), "the placeholder")
        box.ask(f"{use('REAL-key-1')}; {use(field('key', AUTH))}")
        self.assertEqual((oauth.bearers("/echo"), "REAL-key-1" in self.read(AUTH)), (["REAL-key-1"] * 2, True))
        box.ask(f"echo {key} >{AUTH}")
        box.finish()
        self.assert_none_kept()

    def test_a_box_that_has_a_key_needs_consent_for_the_first(self):
        self.env["ANTHROPIC_API_KEY"] = "made-up-key-0123456789"
        done = self.jail(f"{sign_in('other')}; {use()}", *CLAUDE)
        self.assertIn("waits for your consent", done.stdout)
        self.assertEqual((self.path(LOGIN).exists(), len(self.waiting())), (False, 1))

    def test_another_account_needs_consent(self):
        self.write(LOGIN, login(other={"kept": 1}))
        done = self.jail(f"{sign_in('other')}; {use()}; {grant()}", *CLAUDE)
        self.assertEqual(done.stdout.count("waits for your consent"), 2)
        (waiting,) = self.waiting()
        self.assertIn(f"agentjail sign-in --accept {waiting}", done.stderr)
        self.jail(use(), *CLAUDE)
        self.assertEqual((self.real(), oauth.bearers("/echo")), ("REAL-refresh-1", ["REAL-access-1"]))
        self.assertEqual(self.subcommand("sign-in", "--accept", waiting).returncode, 0)
        self.assertEqual((self.real(), self.real("subscriptionType"), self.waiting()), ("REAL-refresh-other", "max", []))
        self.assertEqual(json.loads(self.read(LOGIN))["other"], {"kept": 1})
        self.assert_fails(self.subcommand("sign-in", "--accept", waiting), "no sign-in", 125)

    def test_the_answer_reaches_a_running_box(self):
        self.write(LOGIN, login())
        box = self.shell(*CLAUDE)
        for answer, token in ("--discard", "REAL-access-1"), ("--accept", "REAL-access-other"):
            self.assertIn("consent", box.ask(f"{sign_in('other')}; {use()}"))
            self.subcommand("sign-in", answer, *self.waiting())
            box.ask(use())
            self.assertEqual((oauth.bearers("/echo")[-1], self.real("accessToken")), (token, token))

    def test_nothing_that_a_box_writes_reaches_the_real_login(self):
        before = self.write(LOGIN, login()).read_text()
        scripts = [f"rm {LOGIN}", f"echo '{{}}' >{LOGIN}", f"sed -i 's/expiresAt\":/&1/' {LOGIN}", f"rm {LOGIN}; mkfifo {LOGIN}",
                   f"sed -i s/claudeAiOauth/moved/ {LOGIN}", f"echo '{login('other')}' >{LOGIN}"]
        for script in scripts:
            self.assertEqual(self.waiting(), [])
            self.jail(f"{use()}; {script}", *CLAUDE)
            self.assertEqual(self.read(LOGIN), before)
        self.assertEqual((oauth.bearers("/echo"), len(self.waiting())), (["REAL-access-1"] * len(scripts), 1))
        self.assert_none_kept()


class KeptHomes(LoginCase):
    """A profile that copies the login leaves what release 0.1.0 left."""

    def run_with_a_copy(self, workspace, script="true"):
        profile = self.write("~/.config/agentjail/profiles/claude.conf", f"home = keep\nlogin = {LOGIN}\n")
        self.cwd = self.write(f"{workspace}/file").parent
        box = self.shell(*CLAUDE)
        self.assertIn("REAL-", box.ask(f"cat {LOGIN}"))
        box.process.send_signal(signal.SIGSTOP)
        box.ask(script)
        box.kill()
        profile.unlink()
        self.cwd = layout.PROJECT

    def test_every_workspaces_is_scrubbed(self):
        self.write(LOGIN, login())
        self.run_with_a_copy("~/project")
        self.run_with_a_copy("~/second")
        self.write(LOGIN, login(2))
        self.assertNotIn("REAL-", self.out(f"cat {LOGIN}", *CLAUDE, "--home", "discard"))
        self.assertEqual(self.real(), "REAL-refresh-2")
        self.assert_none_kept()

    def test_a_refresh_that_never_left_is_saved_first(self):
        self.write(LOGIN, login())
        self.run_with_a_copy("~/second", f"echo '{login(2)}' >{LOGIN}")
        self.jail(use(), *CLAUDE)
        self.assertEqual((self.real(), oauth.bearers("/echo")), ("REAL-refresh-2", ["REAL-access-2"]))
        self.assert_none_kept()

    def test_a_run_that_copies_never_takes_placeholders_for_a_login(self):
        before = self.write(LOGIN, login()).read_text()
        masked = self.out(f"cat {LOGIN}", *CLAUDE)
        self.write("~/.config/agentjail/profiles/claude.conf", f"home = keep\nlogin = {LOGIN}\n")
        self.assertEqual(self.out(f"cat {LOGIN}; echo {shlex.quote(masked)} >{LOGIN}", *CLAUDE), before)
        self.assertEqual(self.read(LOGIN), before)
