# SPDX-License-Identifier: MIT
"""What the user's git takes from the environment, from conditional includes and from a signing key."""

from lab.harness import Case

COMMIT = "git commit -q --allow-empty -m inside"


class Environment(Case):
    def test_variables_and_their_settings_hold_without_credentials(self):
        self.host("git config user.email local@example.test")
        settings = {"user.email": "it's@example.test", "url.https://Example.test/.insteadOf": "ex:", "http.extraHeader": "Authorization: s3cret"}
        for number, (key, value) in enumerate(settings.items()):
            self.env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        self.env |= {"GIT_CONFIG_COUNT": "3", "GIT_AUTHOR_NAME": "Author", "GIT_COMMITTER_DATE": "1700000000 +0000"}
        script = f"{COMMIT}; git log -1 --format='%an %ae %ct'; git ls-remote --get-url ex:a"
        self.assertEqual(self.out(script), "Author it's@example.test 1700000000\nhttps://Example.test/a")
        self.assertNotIn("s3cret", self.out("env; git config -l"))
        self.assertIn("lacks these of your settings: http.extraheader", " ".join(self.subcommand("explain").stdout.split()))

    def test_the_users_hooks_run_or_are_reported(self):
        self.write_script("~/hooks/pre-commit", "echo no >&2; exit 1")
        self.host("git config --global core.hooksPath '~/hooks'")
        self.assertIn("--ro /home/dev/hooks", self.jail(COMMIT).stderr)
        self.assert_fails(self.jail(COMMIT, "--ro", "~/hooks"), r"\Ano\n")


class Includes(Case):
    def compare(self, conditions):
        """The conditions that hold, which must be the same ones in a box."""
        for number, condition in enumerate(conditions):
            self.write(f"~/include{number}", f"[alias]\n\tnumber = {number}\n")
            self.host(f"git config --global 'includeIf.{condition}.path' include{number}")
        script = "git config --get-all alias.number"
        outside = self.host(script)
        self.assertEqual(self.out(script), outside)
        return [conditions[int(number)] for number in outside.split()]

    def test_the_work_tree_and_a_branch_in_a_reftable(self):
        self.use_recent_git()
        self.host("git refs migrate --ref-format=reftable; git worktree add -q ~/linked")
        self.cwd = self.path("~/linked")
        conditions = ["worktree:~/linked", "worktree/i:LINKED", "worktree:~/project", "onbranch:linked", "onbranch:main", "unknown:x"]
        self.assertIn("onbranch:linked", self.compare(conditions))

    def test_a_condition_that_the_users_git_may_not_know(self):
        self.assertIn("onbranch:main", self.compare(["worktree:~/project", "onbranch:main"]))


class Signing(Case):
    def setUp(self):
        super().setUp()
        self.need_programs("ssh-agent", "ssh-keygen")
        self.env["SSH_AUTH_SOCK"] = str(self.path("~/agent.sock"))
        self.spawn("ssh-agent", "-Da", self.env["SSH_AUTH_SOCK"])
        self.host("""
            mkdir ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id; echo "dev@example.test $(cat ~/.ssh/id.pub)" > ~/.ssh/signers
            git config --global gpg.format ssh; git config --global gpg.ssh.allowedSignersFile '~/.ssh/signers'
            git config --global commit.gpgSign true; git config --global tag.gpgSign true""")
        self.until(lambda: self.call("ssh-add", self.path("~/.ssh/id")).returncode == 0, "the agent")

    def test_each_way_to_name_the_key(self):
        ways = ["--global user.signingKey ~/.ssh/id.pub", "--global user.signingKey '~/.ssh/id'", "user.signingKey ~/.ssh/id.pub"]
        ways += ['--global user.signingKey "key::$(cat ~/.ssh/id.pub)"', "--global gpg.ssh.defaultKeyCommand 'ssh-add -L'"]
        self.host("git config --global gpg.ssh.program /opt/absent/sign; cp ~/.gitconfig ~/global; cp .git/config ~/local")
        script = f"{COMMIT} && git tag -fam v1 v1 >/dev/null && git verify-tag v1 && git log -1 --format=%G?; grep -rs 'PRIVATE KEY' ~/.ssh /run/git"
        for way in ways:
            with self.subTest(way):
                self.host(f"cp ~/global ~/.gitconfig; cp ~/local .git/config; git config {way}")
                done = self.jail(script, "--ssh-agent")
                self.assertEqual(done.stdout, "G", done.stderr)
                self.assertNotIn("agentjail", done.stderr)

    def test_a_box_that_cannot_sign_says_so_and_commits(self):
        self.host("git config --global user.signingKey ~/.ssh/id; rm ~/.ssh/id.pub")
        script = f"{COMMIT} && git tag -fam v1 v1 && ! grep -rs 'PRIVATE KEY' /run/git"
        for change, options, cause in ("true", [], "--ssh-agent"), ("true", ["--ssh-agent"], ".pub"), ("git config gpg.format openpgp", [], "GPG"):
            self.host(change)
            done = self.jail(script, *options)
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertRegex(done.stderr, f"(?s)git does not sign commits.*{cause}")
        self.host("git config commit.gpgSign false; git config tag.gpgSign false")
        self.assertEqual(self.jail(COMMIT).stderr, "")
