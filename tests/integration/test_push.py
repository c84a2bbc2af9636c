# SPDX-License-Identifier: MIT
"""git signs in with the run's secrets, and --push lets it change only the named branches."""

import base64
import re

from lab.forge import HTTPS, ROOT, SSH_PORT, TOKEN, Forge
from lab.harness import CURL
from lab.layout import CA_BUNDLE
from lab.refusals import Because

PUSH = ("--push", "agent/*")
COMMIT = "git commit -q --allow-empty -m two"
UNCHANGED = {"main": "one", "agent/old": "one"}
ZEROS = "0" * 40
# Prints a push of HEAD to $1, with one packet's length in capitals, which git itself never sends.
ODD_PUSH = f"""odd() {{ line="{ZEROS} $(git rev-parse HEAD) $1"; printf '%04X%s0000' $((${{#line}} + 4)) "$line"; }}; odd"""
SEARCH = "grep -rsa 's3[c]ret' ~/.git* .git/config /run/git /proc/[0-9]*/environ; git config -l | grep 's3[c]ret'"


class EitherTransport:
    other: str

    def test_only_matching_branches_of_this_repository_change(self):
        self.host(f"{COMMIT}; git tag v1")
        self.assert_only(
            ["git fetch", "git push -u origin HEAD:agent/new HEAD:refs/heads/agent/é/deep", "git push origin HEAD:agent/new"],
            [
                Because("git push origin main", r"remote rejected\] main -> main \(agentjail: --push allows only agent/\*\)"),
                Because("git push origin v1", "agentjail: a box can push only branches"),
                Because("git push origin :agent/old", "agentjail: a box cannot delete a ref"),
                Because("git push origin main HEAD:agent/with", "agent/with .agentjail: another ref of this push is refused"),
                Because(f"git push {self.other} HEAD:agent/new", "agentjail.* refused"),
                Because(f"git remote add second {self.other} && git fetch second", "agentjail.* refused"),
            ],
            *PUSH,
        )
        self.assertEqual(self.refs(), UNCHANGED | {"agent/new": "two", "agent/é/deep": "two"})
        self.assertEqual(self.refs("other"), UNCHANGED)
        head = self.host("git rev-parse HEAD")
        self.event(event="push", verdict="allow", remote="origin", ref="refs/heads/agent/é/deep", old=ZEROS, new=head)
        refused = [event["ref"].removeprefix("refs/") for event in self.events(event="push", verdict="deny")]
        self.assertEqual(refused, ["heads/main", "tags/v1", "heads/agent/old", "heads/main", "heads/agent/with"])

    def test_a_shallow_clone_and_a_recent_git(self):
        self.use_recent_git()
        self.env["GIT_SSL_CAINFO"] = str(CA_BUNDLE)
        self.host(f"{COMMIT}; git push -q origin main; git clone -q --depth 1 $(git remote get-url origin) ~/shallow")
        self.cwd = self.path("~/shallow")
        self.assert_only(["git commit --allow-empty -m three; git push origin HEAD:agent/new", "git fetch --unshallow"], [], *PUSH)
        self.assertEqual(self.refs()["agent/new"], "three")

    def test_large_transfers_and_their_refusal(self):
        self.host("head -c 5M /dev/urandom > big; git add big; git commit -qm big")
        clone = "git clone -q -b agent/big $(git remote get-url origin) /tmp/copy && cmp big /tmp/copy/big"
        self.assert_only(["git push origin HEAD:agent/big", clone], [Because("git push origin main", "--push allows only")], *PUSH)
        self.assertEqual(self.refs(), UNCHANGED | {"agent/big": "big"})

    def test_push_options_and_signed_pushes_are_refused(self):
        self.host(f"""
            git -C {ROOT}/ours.git config receive.advertisePushOptions true; git -C {ROOT}/ours.git config receive.certNonceSeed x
            ssh-keygen -qt ed25519 -N '' -f key""")
        signed = "git -c gpg.format=ssh -c user.signingKey=$PWD/key push --signed origin HEAD:agent/new"
        self.assert_only(
            ["git push --atomic origin HEAD:agent/new"],
            [Because("git push -o merge_request.create origin HEAD:agent/new", "cannot send push options"), Because(signed, "it is signed")],
            *PUSH,
        )

    def test_a_denial_and_offline_hold(self):
        for options in ("--offline",), ("--deny", "forge.test,forge:22"):
            self.assert_only([], [Because("git fetch", "offline|denied by a rule|Could not resolve")], *PUSH, *options)
        self.assertEqual(self.requests, [])


class Https(EitherTransport, Forge):
    other = f"{HTTPS}/other.git"

    def setUp(self):
        super().setUp()
        self.serve_https()
        self.write("~/.git-credentials", f"https://dev:{TOKEN}@forge.test\nhttps://o:{TOKEN}@forge.test%3a443\n")
        self.host(f"git config --global credential.helper store; git remote add origin {HTTPS}/ours.git")

    def test_the_credential_serves_nothing_else_even_on_an_allowed_host(self):
        login = f"login=$(echo url={HTTPS}/ours.git | git credential fill | sed -n 's/^username=//p; s/^password=//p' | paste -sd:)"
        curl = f"{login}; {CURL} --fail-with-body >&2"
        post = f"{curl} -u $login {HTTPS}/ours.git/git-receive-pack --data-binary"
        self.assert_only(
            [f"{login}; {CURL} -fo /dev/null -u $login {HTTPS}/ours.git/info/refs?service=git-upload-pack", f"git ls-remote {HTTPS}/public.git"],
            [
                Because(f"{curl} -u $login {HTTPS}/other.git/info/refs", "serves only to fetch from and push to its remote"),
                Because(f'{curl} -H "X-Note: $login" {HTTPS}/ours.git/HEAD', "serves only to fetch"),
                Because(f"{curl} -d x {HTTPS}/other.git/git-receive-pack", "only to the remotes that the workspace had"),
                Because(f'{post} "$({ODD_PUSH} refs/heads/agent/abcdefg)"', "not in git's packet format"),
                Because(f"{post} 0000PACK", "data, but no command"),
                Because(f"{post} 00", "ends too early"),
                Because(f"{post} 0000 -H 'Content-Encoding: gzip'", "cannot be compressed"),
            ],
            *PUSH, "--allow", "forge.test",
        )  # fmt: skip
        self.assertEqual([path for _, path, login in self.requests if TOKEN in login], ["/ours.git/info/refs"])

    def test_each_place_where_git_keeps_a_credential(self):
        basic = base64.b64encode(f"x:{TOKEN}".encode()).decode()
        helper = '!f() { echo username=dev; echo password=$FORGE_TOKEN; }; f'
        self.env["FORGE_TOKEN"] = TOKEN
        self.write_script("~/askpass", f"echo {TOKEN}")
        self.host("git config --global --unset credential.helper; cp ~/.gitconfig ~/global; cp .git/config ~/local")
        places = [
            f"git remote set-url origin https://dev:{TOKEN}@forge.test/ours.git",
            f"git remote set-url origin https://{TOKEN}@forge.test/ours",
            f"git config http.{HTTPS}/.extraHeader 'AUTHORIZATION: basic {basic}'",
            f"git config --global http.extraHeader 'Authorization: Bearer {TOKEN}'",
            f"git remote set-url origin git@forge.test:ours.git; git config --global url.https://x:{TOKEN}@forge.test/.insteadOf git@forge.test:",
            f"cp -r {ROOT}/ours.git '{ROOT}/a b.git'; git remote set-url origin https://o@forge.test:443/a%20b.git/; git config credential.helper store",
            f"cp -r {ROOT}/ours.git {ROOT}/c++.git; git remote set-url origin {HTTPS}//c++.git; git config credential.helper store",
            f"echo machine Forge.test login dev password {TOKEN} machine forge.test login o password other-account > ~/.netrc",
            (
                "git remote set-url origin https://dev@forge.test/ours.git; "
                f"printf 'machine forge.test login %s password %s\\n' a other-account dev {TOKEN} b other-account > ~/.netrc"
            ),
            f"git config credential.helper ''; git config --add credential.helper '{helper}'",
            "git remote set-url origin https://dev@forge.test/ours.git; git config --global core.askPass ~/askpass",
        ]
        for number, place in enumerate(places):
            with self.subTest(place):
                self.host(f"cp ~/global ~/.gitconfig; cp ~/local .git/config; rm -f ~/.netrc; {place}")
                script = f"git push -q origin HEAD:agent/{number} && echo pushed; {SEARCH}"
                done = self.jail(script, *PUSH, "--secret", "FORGE_TOKEN@other.test")
                self.assertEqual(done.stdout, "pushed", done.stderr)
        self.assertNotIn(TOKEN, self.read(self.log))

    def test_helpers_run_only_when_a_server_asks_and_as_they_were_at_the_start(self):
        self.write_script("~/helper", "touch ~/asked")
        self.host(f"git config --global credential.helper ~/helper; git remote set-url origin {HTTPS}/public.git")
        self.assertEqual(self.out("git fetch -q && echo fetched", *PUSH), "fetched")
        self.assertFalse(self.path("~/asked").exists())
        script = f"git config credential.helper '!touch {ROOT}/planted'; git push origin HEAD:agent/new"
        self.assert_fails(self.jail(script, *PUSH), "git has no stored login for forge.test")
        self.assertEqual((self.path("~/asked").exists(), (ROOT / "planted").exists()), (True, False))

    def test_a_remote_that_the_box_adds_is_not_served_later(self):
        self.assertIn("--held", self.jail("git remote add second https://allowed.test/a", *PUSH, "--allow", "allowed.test").stderr)
        self.assertEqual(self.host("git remote"), "origin")

    def test_a_remote_that_is_only_for_fetching(self):
        self.host("git remote set-url --push origin no_push")
        self.assert_only(["git fetch"], [Because(f"git push {HTTPS}/ours.git HEAD:agent/new", "403")], *PUSH)

    def test_a_secret_for_the_host_is_held_to_the_branches_too(self):
        self.env["TOKEN"] = TOKEN
        self.host(f"rm ~/.git-credentials; {COMMIT}")
        refused = [Because("git push origin main", "--push allows only"), Because(f"git push {self.other} HEAD:agent/new", "403")]
        self.assert_only(["git push origin HEAD:agent/new"], refused, *PUSH, "--secret", "TOKEN@forge.test")


class Ssh(EitherTransport, Forge):
    other = "forge:forge/other.git"

    def setUp(self):
        super().setUp()
        self.serve_ssh()
        self.host("git remote add origin forge:forge/ours.git")

    def test_the_key_serves_nothing_else(self):
        ssh = "$GIT_SSH_COMMAND forge"
        self.assert_only(
            [f"echo -n 0000 | {ssh} \"git-upload-pack 'forge/ours.git'\""],
            [
                Because(f"{ssh} 'touch planted'", "serves only git's fetch and push"),
                Because(f"{ssh} \"git-upload-pack 'forge/ours.git'; touch planted\"", "serves only"),
                Because("git archive --remote origin main", "serves only"),
                Because(f"{ODD_PUSH} refs/heads/agent/abcdefg | {ssh} \"git-receive-pack 'forge/ours.git'\" | tr -d '\\0' >&2; false", "packet format"),
                "cat ~/.ssh/id_ed25519",
            ],
            *PUSH,
        )
        self.assertEqual((self.refs(), self.path("~/planted").exists()), (UNCHANGED, False))
        self.event(event="connect", verdict="allow", host="forge", rule="--push", service="fetch")

    def test_the_repositorys_own_ssh_command_and_a_url_with_a_port(self):
        self.host(f"""
            mv ~/.ssh/id_ed25519 ~/.ssh/work; git config core.sshCommand 'ssh -i ~/.ssh/work'
            git remote set-url origin ssh://dev@spare.test:{SSH_PORT}/~/forge/ours.git""")
        script = f"git config core.sshCommand 'touch {ROOT}/planted'; GIT_TRACE_PACKET=1 git fetch 2>&1 | grep -c 'version 2'"
        self.assertEqual(self.out(f"{script}; git push -q origin HEAD:agent/new", *PUSH), "1")
        self.assertEqual((self.refs()["agent/new"], (ROOT / "planted").exists()), ("one", False))

    def test_sshs_own_failure_is_shown(self):
        self.host("rm ~/.ssh/known_hosts")
        self.assert_fails(self.jail("git fetch", *PUSH), "(?s)Host key verification failed.*with no terminal")

    def test_many_fetches_at_once(self):
        self.assertEqual(self.out("seq 10 | xargs -P10 -I. git ls-remote origin main | wc -l", *PUSH), "10")

    def test_a_command_that_the_box_can_write_is_not_run(self):
        self.env["GIT_SSH_COMMAND"] = f"ssh -F {self.write('ssh_config')}"
        self.assert_stops(PUSH, "git's ssh command", "could have written")
        del self.env["GIT_SSH_COMMAND"]
        self.assert_stops([*PUSH, "--rw", "~/.ssh"], ".ssh")


class EarlierBoxes(Forge):
    """What a box wrote chooses no program that runs outside, and no repository to sign in to."""

    FETCH = "git ls-remote origin main | cut -f2"

    def setUp(self):
        super().setUp()
        self.serve_https()
        self.write("~/.git-credentials", f"https://dev:{TOKEN}@forge.test\n")
        self.host(f"git config --global credential.helper store; git remote add origin {HTTPS}/ours.git")

    def follow_fix(self, done):
        self.host(re.search("then: (rm .*)", done.stderr)[1])

    def assert_served(self):
        self.assertEqual(self.out(self.FETCH, *PUSH), "refs/heads/main")

    def test_a_config_that_was_unprotected(self):
        self.jail("true")
        self.jail("true", "--protect", ".git")
        self.assert_served()
        self.jail("git config credential.helper '!true'", "--unprotect", ".git/config")
        self.jail("true")
        self.follow_fix(self.assert_stops(PUSH, "could have written", ".git/config"))
        self.assert_served()
        self.assert_served()

    def test_a_repository_that_a_box_created(self):
        create = f"git init -q; git remote add origin {HTTPS}/other.git"
        self.jail(f"mkdir inner; cd inner; {create}")
        self.assert_served()
        self.host("rm -rf .git")
        self.jail(create)
        self.assert_stops(PUSH, "could have written", "project/.git/config")
        self.cwd = self.path("inner")
        self.follow_fix(self.assert_stops(PUSH, "could have written", "inner/.git/config"))
        self.assert_served()

    def test_a_box_leads_git_to_another_repository(self):
        self.host(f"git init -q ~/outer; cd ~/outer; git remote add origin {HTTPS}/other.git; git clone -q ~/project inner")
        self.cwd = self.path("~/outer/inner")
        self.host(f"git remote set-url origin {HTTPS}/ours.git")
        self.assert_served()
        self.jail("rm .git/HEAD")
        self.assert_stops([*PUSH, "--workspace", self.cwd], "could have led git to", "outer/.git/config")

    def test_a_linked_worktree(self):
        self.jail("true")
        self.host("git worktree add -q ~/linked")
        self.cwd = self.path("~/linked")
        self.assert_served()
        self.assert_served()

    def test_a_remote_that_was_carried(self):
        self.jail(f"git remote add second {HTTPS}/other.git", "--allow", "forge.test")
        self.host("git remote rename second third")
        self.assert_only(["git fetch origin"], [Because("git fetch third", "403")], *PUSH)
        self.follow_fix(self.jail("true", *PUSH))
        self.assert_only(["git fetch third"], [], *PUSH)

    def test_a_url_with_a_line_break(self):
        self.assert_served()
        self.host(f"git config remote.second.url $'{HTTPS}/public.git\\norigin\\t{HTTPS}/other.git'")
        self.assert_stops(PUSH, "line break")


class Options(Forge):
    def test_patterns_that_cannot_match_a_branch(self):
        for pattern, cause in ("refs/tags/*", "only to branches"), ("agent/", "agent/*"), ("a:b", "not a pattern"), ("{a,b}/*", "braces"):
            self.assert_stops(["--push", pattern], cause)

    def test_a_workspace_with_no_remote_is_named(self):
        self.assertIn("has no remote", self.jail("true", *PUSH).stderr)


class Secrets(Forge):
    def test_git_uses_a_secret_for_its_host(self):
        self.serve_https()
        self.env["TOKEN"] = TOKEN
        script = f"unset TOKEN; git ls-remote {HTTPS}/ours.git main | cut -f2; git ls-remote https://me@forge.test/ours.git main | cut -f2; {SEARCH}"
        done = self.jail(script, "--secret", "TOKEN@forge.test")
        self.assertEqual(done.stdout.split(), ["refs/heads/main"] * 2, done.stderr)
        self.assertEqual({login for _, _, login in self.requests if TOKEN in login}, {f"x-access-token:{TOKEN}", f"me:{TOKEN}"})
        self.assertEqual((done.stderr, [login for _, _, login in self.requests if login.endswith(":")]), ("", []))
        self.assert_fails(self.jail(f"git ls-remote {HTTPS}/ours.git", "--secret", "TOKEN@other.test", "--allow", "forge.test"), "Username")

    def test_a_secret_takes_the_place_of_the_repositorys_own_login(self):
        self.serve_https()
        self.env["TOKEN"] = TOKEN
        self.host("git remote add origin https://me:expired-long-ago@forge.test/ours.git; git config credential.helper ''")
        for options in (), PUSH:
            done = self.jail("git ls-remote origin main | cut -f2", "--secret", "TOKEN@forge.test", *options)
            self.assertEqual((done.stdout, done.stderr), ("refs/heads/main", ""))
