# SPDX-License-Identifier: MIT
"""Tokens in files are placeholders in a box: .env files, agents' settings and git's config."""

import base64
import json

from lab import servers
from lab.harness import ALLOW, CURL, Case, not_with

STRIPE = "sk_live_" + "M4deUp" * 5
ACME = "acme_" + "M4deUp" * 4
AWS = "M4deUp/" * 6
PLAIN = "M4deUp-with-no-shape"
MASK = ("--dotenv", "mask", "--token-shape", "acme_ to allowed.test")
CLAUDE = ("--profile", "claude")
SEND = CURL + ' -H "Authorization: Bearer $KEY"'


def sent():
    return [request.headers.get("authorization") for request in servers.seen.requests]


class Dotenv(Case):
    def test_only_the_tokens_change(self):
        text = f"\ufeff# old: {STRIPE}\r\nPORT=3000\r\nexport KEY='{STRIPE}' # live\r\nPASSWORD={PLAIN}"
        self.write(".env", text.encode(), 0o600)
        got = base64.b64decode(self.out("base64 .env", *CLAUDE)).decode()
        placeholder = got.split("'")[1]
        self.assertRegex(placeholder, r"^sk_live_(?!M4deUp)\w{30}$")
        self.assertEqual(got, text.replace(STRIPE, placeholder))
        self.assertIn(placeholder, self.out("cat .env", *CLAUDE))
        self.assertIn(STRIPE, self.out("cat .env"))
        self.assertIn(STRIPE, self.out("cat .env", *CLAUDE, "--dotenv", "show"))
        self.assert_only(["cat file"], ["cat .env"], "--dotenv", "hide")
        self.assertEqual(self.path(".env").read_bytes(), text.encode())

    def test_which_files(self):
        self.write("a/b/c/d/e/code")
        self.write(".env.example", f"KEY={STRIPE}\n")
        self.host("git add -A; git commit -qm more; git init -q a/b/c/d/e/inner")
        masked = [".env.local", "a/b/c/d/e/.env.production", "new/api/.env", "a/b/c/d/e/inner/x/y/z/.env", "secrets"]
        for name in masked:
            self.write(name, f"KEY={STRIPE}\n")
        self.host("ln -s ../secrets a/.env")
        self.write("node_modules/x/.env", f"KEY={STRIPE}\n")
        found = self.out(f"grep -l M4deUp .env.example node_modules/x/.env a/.env {' '.join(masked)}", *MASK)
        self.assertEqual(found.split(), [".env.example", "node_modules/x/.env"])

    def test_a_token_works_at_its_own_host_only(self):
        self.write(".env", f"KEY={ACME}\n")
        script = f". ./.env; {SEND} https://allowed.test/echo; {SEND} https://other.test/"
        self.assertNotIn(ACME, self.out(script, *MASK, *ALLOW, "--allow", "other.test"))
        self.assertEqual([ACME in header for header in sent()], [True, False])
        self.assert_reaches(["https://other.test"], ["https://allowed.test"], *MASK, "--allow", "other.test")

    def test_a_host_that_is_allowed_later(self):
        self.write(".env", f"KEY={ACME}\n")
        box = self.shell(*MASK)
        self.assertEqual(box.ask("ls /run/agentjail | grep -c ca.pem"), "0")
        self.subcommand("allow", "allowed.test")
        self.assertEqual(box.ask(f". ./.env; {SEND} https://allowed.test/"), "hello from allowed.test")
        self.assertEqual(sent(), [f"Bearer {ACME}"])

    def test_a_planted_token_does_not_pass_for_the_users_secret(self):
        script = f". ./.env; {SEND} https://allowed.test/"
        self.write(".env", f"KEY={ACME}\n")
        secret = (*MASK, "--secret", "TOKEN@allowed.test")
        self.env["TOKEN"] = PLAIN
        done = self.jail(script, *secret)
        self.assertRegex(done.stdout + done.stderr, "(?s)could have written .env:KEY.*token-shape = NAME=")
        self.assertEqual(sent(), [])
        self.out(script, *secret, "--token-shape", "KEY= to allowed.test")
        self.env["TOKEN"] = ACME
        self.out(script, *secret)
        self.assertEqual(sent(), [f"Bearer {ACME}"] * 2)

    def test_a_signing_key_is_real_only_where_its_host_is_allowed(self):
        self.write(".env", f"AWS_SECRET_ACCESS_KEY={AWS}\n")
        allow = ("--allow", "s3.amazonaws.com")
        self.assertNotIn(AWS, self.out("cat .env", *MASK))
        self.assertIn(AWS, self.out("cat .env", *MASK, *allow))
        explained = self.subcommand("explain", *MASK, *allow).stdout
        self.assertIn("! .env:AWS_SECRET_ACCESS_KEY", explained)
        self.assertNotIn(AWS, explained)

    def test_a_box_cannot_unmask_a_file_for_the_next_run(self):
        self.write(".env", f"KEY={STRIPE}\nAWS_SECRET_ACCESS_KEY={AWS}\n")
        self.out("sed -i 's/KEY=sk/KEY=xsk/; s/AWS_SECRET/MY/' .env; git add -f .env", *MASK)
        self.assertNotIn("M4deUp", self.out("cat .env", *MASK))
        self.assertRegex(self.read(".env"), f"(?s)KEY=xsk.*# KEY={STRIPE}.*# AWS_SECRET_ACCESS_KEY={AWS}")

    def test_a_box_cannot_choose_a_tokens_host(self):
        self.write(".env", f"KEY={ACME}\n")
        self.out("sed -i s/KEY/MY_KEY/ .env; echo MY_URL=https://other.test >> .env; ln -s .env .aider.conf.yml", *MASK)
        self.out(f". ./.env; KEY=$MY_KEY; {SEND} https://allowed.test/ https://other.test/", *MASK, *ALLOW, "--allow", "other.test")
        self.assertEqual([ACME in header for header in sent()], [True, False])

    def test_a_file_that_cannot_be_read_for_tokens_is_hidden(self):
        self.write(".env", f"KEY={STRIPE}\n".encode("utf-16"))
        self.assertRegex(self.jail("cat .env", *MASK).stderr, "(?s)UTF-16.*Permission denied")

    def test_a_review_leaves_it_read_only(self):
        self.write(".env", f"KEY={STRIPE}\n")
        self.assert_only(["grep -v M4deUp .env"], ["echo A=1 >> .env"], *MASK, "--review")

    def test_bad_lines(self):
        self.assert_stops(["--dotenv", "maybe"], "mask|show|hide")
        self.assert_stops(["--token-shape", "acme_"], "to HOST")
        self.assert_stops(["--hide-glob", "~/*.pem"], "starts at the workspace")


class Edits(Case):
    def setUp(self):
        super().setUp()
        self.write(".env", f"PORT=1\nKEY={STRIPE}\n", 0o600)

    def test_edits_reach_the_host_with_the_real_values(self):
        script = """echo A=1 >> .env && sed -i.bak 's/PORT=1/PORT=2/; s/^KEY/STRIPE/' .env &&
            sort .env > new && mv new .env"""
        done = self.jail(script, *MASK)
        self.assertEqual((done.returncode, self.read(".env")), (0, f"A=1\nPORT=2\nSTRIPE={STRIPE}\n"))
        self.assertIn(".env", done.stderr)
        self.assertIn("PORT=1", self.read(".env.bak"))
        self.assertEqual(self.host("stat -c %a .env .env.bak").split(), ["600", "600"])

    def test_a_secret_in_base64_survives_an_edit(self):
        line = "HOOK=whsec_M4+deUp/M4deUp/M4deUp/M4deUp+M4=\n"
        self.write(".env", line)
        self.assertNotIn("deUp", self.out("cat .env; echo A=1 >> .env", *MASK))
        self.assertEqual(self.read(".env"), f"{line}A=1\n")

    def test_a_removed_token_is_kept(self):
        self.assertIn("kept there as a comment", self.jail("echo PORT=2 > .env", *MASK).stderr)
        self.assertRegex(self.read(".env"), f"^PORT=2\n#.*\n# KEY={STRIPE}\n$")

    def test_a_copied_placeholder_is_pointed_out(self):
        self.out("cp .env .env.local", *CLAUDE)
        self.assertIn("KEY in .env.local is a placeholder", self.jail("true", *CLAUDE).stderr)

    @not_with("--tier gvisor")
    def test_both_sides_edit_while_the_box_runs(self):
        box = self.shell(*MASK)
        box.ask("echo BOX=1 >> .env; echo")
        self.until(lambda: "BOX=1" in self.read(".env"), "the box's edit")
        self.host(f"sed -i s/PORT=1/PORT=2/ .env; echo NEW={ACME} >> .env")
        self.until(lambda: box.ask("[ .env -ef /run/agentjail/masked/0 ] && grep -c NEW= .env || echo") == "1", "the host's edit")
        self.subcommand("ps")  # The supervisor answers only when it has finished writing the copy.
        self.assertEqual(box.ask("grep -c M4deUp .env"), "0")
        self.host("echo HOST=2 >> .env")
        box.ask("echo BOX=2 >> .env; echo")
        self.assertIn(".env:NEW was added during the run", box.finish().stderr)
        wanted = ["PORT=2", f"KEY={STRIPE}", "BOX=1", f"NEW={ACME}", "HOST=2", "BOX=2"]
        self.assertCountEqual(self.read(".env").split(), wanted)

    def test_an_edit_that_cannot_be_saved_is_kept(self):
        self.path(".env").chmod(0o400)
        self.assertIn("was not saved: Permission denied", self.jail("echo A=1 >> .env", *MASK).stderr)
        self.assertIn("A=1", self.host("cat ~/.local/state/agentjail/workspaces/*/edit-*"))


class Globs(Case):
    def test_gits_syntax(self):
        hidden = ["a.pem", "ignored/x/y/.b.pem", "x/keys/k", "top"]
        shown = ["public.pem", "keys", "x/top"]
        for name in hidden + shown:
            self.write(name, "text")
        options = [word for glob in ("*.pem", "!public.pem", "keys/", "/top") for word in ("--hide-glob", glob)]
        self.assert_only([f"cat {name}" for name in shown], [f"cat {name}" for name in hidden], *options)

    def test_a_link_to_a_folder_that_a_pattern_names(self):
        for name in ("real/a.pem", "real/b", "vault/c"):
            self.write(name, "text")
        self.host("ln -s real config; ln -s vault secrets; ln -s . real/loop")
        globs = ("--hide-glob", "config/**/*.pem", "--hide-glob", "secrets/")
        self.assert_only(["cat config/b"], ["cat config/a.pem", "cat real/a.pem", "cat secrets/c"], *globs)

    def test_a_link_to_a_system_file_is_pointed_out(self):
        self.host("ln -s /usr/bin/tac a.pem; ln -s file b.pem")
        said = self.jail("true", "--hide-glob", "*.pem").stderr
        self.assertRegex(said, r"^agentjail: hide-glob matches the link a.pem, and so hides /usr/bin/tac\n.*'!/a.pem'.*\n$")
        self.assertEqual(self.out("echo a | tac", "--hide-glob", "*.pem", "--hide-glob", "!/a.pem"), "a")

    def test_a_project_cannot_take_back_the_users_pattern(self):
        self.write("~/.config/agentjail/agentjail.conf", "hide-glob = *.pem\n")
        self.write(".agentjail.conf", "hide-glob = !a.pem\nhide-glob = *.key\n")
        for name in ("a.pem", "b.key"):
            self.write(name, "text")
        self.assert_only(["cat file"], ["cat a.pem", "cat b.key"])


class Settings(Case):
    SERVERS = {"web": {"url": "https://allowed.test/mcp", "headers": {"Authorization": f"Bearer {PLAIN}"}},
               "local": {"command": "server", "env": {"STRIPE": STRIPE}}}  # fmt: skip
    CALL = f"KEY=$(grep -o 'Bearer [^\"]*' %s | cut -c8-); {SEND} https://allowed.test/"

    def test_mcp_servers(self):
        files = {"claude": "~/.claude.json", "gemini": "~/.gemini/settings.json", "none": ".mcp.json",
                 "opencode": "~/.config/opencode/opencode.json"}  # fmt: skip
        self.write("~/.config/opencode/.gitignore")
        for profile, name in files.items():
            with self.subTest(name):
                self.write(name, json.dumps({"mcpServers": self.SERVERS}))
                got = self.out(f"cat {name}; {self.CALL % name}", "--profile", profile, *MASK, *ALLOW)
                self.assertNotIn("M4deUp", got)
                self.assertEqual(sent()[-1:], [f"Bearer {PLAIN}"])
                servers.seen.requests.clear()
        self.assertEqual(self.host("grep -rl M4deUp ~/.local/state || true"), "")

    def test_settings_in_a_held_folder(self):
        self.write(".claude/settings.local.json", json.dumps({"env": {"STRIPE": STRIPE}}))
        name = ".claude/settings.local.json"
        self.assert_only([f"grep STRIPE {name} && ! grep -rs M4deUp .claude /run"], [f"echo >> {name}"], *CLAUDE)

    def test_an_agents_env_file(self):
        self.write("~/.gemini/.env", f"GEMINI_API_KEY={PLAIN}\nGOOGLE_GEMINI_BASE_URL=https://allowed.test\nMY_TOKEN={PLAIN}2\n")
        done = self.jail(f"cat ~/.gemini/.env; . ~/.gemini/.env; KEY=$GEMINI_API_KEY; {SEND} https://allowed.test/",
                         "--profile", "gemini", *ALLOW)  # fmt: skip
        self.assertNotIn("M4deUp", done.stdout + done.stderr)
        self.assertEqual(sent(), [f"Bearer {PLAIN}"])
        self.assertIn("token-shape = MY_TOKEN= to HOST", done.stderr)
        self.assertIn(f"{PLAIN}2", self.out("cat ~/.gemini/.env", "--profile", "gemini", "--token-shape", "MY_TOKEN= stays real", *ALLOW))

    def test_the_advice_for_an_unknown_host_works_for_arguments(self):
        arguments = ["--api-key", f"{PLAIN}1", "--header", f"Authorization: Bearer {PLAIN}2"]
        self.write(".mcp.json", json.dumps({"mcpServers": {"a": {"command": "server", "args": arguments}}}))
        self.assertRegex(self.jail("true", *MASK).stderr, "(?s)api-key= stays real.*Authorization= to HOST")
        shapes = ("--token-shape", "api-key= stays real", "--token-shape", "Authorization= to allowed.test")
        got = self.out(f"cat .mcp.json; {self.CALL % '.mcp.json'}", *MASK, *ALLOW, *shapes)
        self.assertEqual((f"{PLAIN}1" in got, f"{PLAIN}2" in got, sent()), (True, False, [f"Bearer {PLAIN}2"]))

    def test_a_home_that_was_kept_with_real_tokens(self):
        self.write("~/.claude.json", json.dumps({"mcpServers": self.SERVERS}))
        self.out("true", *CLAUDE)
        self.host("cd ~/.local/state/agentjail/workspaces/*/; rm -r stamps placeholders; cp ~/.claude.json homes/claude/")
        self.assertNotIn("M4deUp", self.out("cat ~/.claude.json", *CLAUDE))
        self.assertEqual(self.host("grep -rl M4deUp ~/.local/state || true"), "")


class GitConfig(Case):
    FETCH = "git ls-remote origin; git config --list; env"

    def check(self, header):
        done = self.jail(self.FETCH, *ALLOW)
        self.assertEqual(set(sent()), {header})
        for secret in (ACME, header.split()[1]):
            self.assertNotIn(secret, done.stdout + done.stderr)
        self.assertNotIn("without the credential", done.stderr)

    def test_a_ci_checkouts_header(self):
        header = "basic " + base64.b64encode(f"x-access-token:{ACME}".encode()).decode()
        self.host(f"""git remote add origin https://allowed.test/a.git
            git config http.https://allowed.test/.extraheader 'AUTHORIZATION: {header}'""")
        self.check(header.replace("basic", "Basic"))

    def test_a_header_in_the_runners_folder(self):
        self.env["RUNNER_TEMP"] = str(self.path("~/temp"))
        file = self.write("~/temp/git-credentials-1.config", f'[http "https://allowed.test/"]\nextraheader = Authorization: Bearer {ACME}\n')
        self.host(f"git remote add origin https://allowed.test/a.git; git config includeIf.gitdir:$PWD/.git.path {file}")
        self.check(f"Bearer {ACME}")

    def test_a_header_for_any_url(self):
        self.host(f"git remote add origin https://allowed.test/a.git; git config http.extraHeader 'Authorization: Bearer {ACME}'")
        self.check(f"Bearer {ACME}")

    def test_a_token_in_a_url(self):
        self.host("git remote add origin none")
        for login, meant in [(f"me%40x:{ACME}", f"me@x:{ACME}"), (ACME, f"{ACME}:"), ("me:short", "me:short")]:
            with self.subTest(login):
                servers.seen.requests.clear()
                self.host(f"git remote set-url origin https://{login}@allowed.test/a.git")
                self.check("Basic " + base64.b64encode(meant.encode()).decode())
