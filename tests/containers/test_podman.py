# SPDX-License-Identifier: MIT
"""The recipes of docs/containers.md, and what a container without them is told."""

import json
import re
import tomllib

from engine import IMAGE, Engine, recipe, shipped
from lab import layout, servers
from lab.harness import CURL, Case

HARDENED = "--cap-drop ALL --security-opt no-new-privileges"
PROFILE = "--security-opt seccomp=containers/seccomp.json"
FETCH = f"--allow allowed.test -- {CURL} https://allowed.test"
HELLO = "hello from allowed.test\n"


class Recipes:
    def setUp(self):
        super().setUp()
        self.user = "--userns keep-id" if self.rootless else f"--user {layout.UID}:{layout.UID}"
        self.follow(recipe("sh", "docker cp").splitlines()[0], check=True)

    def follow(self, text, check=False):
        """Runs a recipe's words with podman, on a host without AppArmor."""
        for old, new in (
            ("docker ", "podman "),
            ("IMAGE)", f"{IMAGE} true)"),  # this image names no command
            ("IMAGE", IMAGE),
            (" --security-opt apparmor=agentjail-container", ""),
            ('--user "$(id -u):$(id -g)"', f"--user {layout.UID}:{layout.UID} {self.user}"),
        ):
            text = text.replace(old, new)
        return self.host(text) if check else self.call("bash", "-ec", text)

    def container(self, settings, command):
        return self.follow(f'docker run --rm {self.user} -e HOME=/tmp/home -v "$PWD:/work" -w /work {settings} IMAGE {command}')

    def assert_fetches(self, settings, options=""):
        done = self.container(settings, f"agentjail {options} {FETCH}")
        self.assertEqual((done.returncode, done.stdout), (0, HELLO), done.stderr)

    def test_the_recipe(self):
        self.write("ci.conf", "allow = allowed.test\nsecret = TOKEN@allowed.test\n")
        self.write("Makefile", f"""test:
\t{CURL} -H "Authorization: Bearer $$TOKEN" https://allowed.test >got
\techo "$$TOKEN" >token; git add got; git -c user.name=a -c user.email=a@example.test commit -qm got
\t-{CURL} https://denied.test
""")
        done = self.follow(recipe("sh", "docker run").replace("--rm", "--rm -e TOKEN=made-up-value-of-a-token"))
        self.assertEqual(done.returncode, 123, done.stderr)
        self.assertEqual(self.read("got"), HELLO)
        self.assertNotIn("made-up-value", self.read("token"))
        self.assertEqual(servers.seen.hosts, ["allowed.test"])
        self.assertIn("made-up-value-of-a-token", str(servers.seen.requests))
        self.log = self.path("egress.jsonl")
        self.event(verdict="deny", host="denied.test")

    def test_a_stock_container_is_told_what_works(self):
        self.assert_fails(self.container("", "agentjail -- true"), r"(?s)fix: run agentjail with --proc host.*unmask='/proc/\*'", 125)
        self.assert_fetches("", "--proc host")
        self.assert_fetches("--security-opt unmask='/proc/*'")
        self.assertIn("A box can start only with --proc host.", self.container("", "agentjail doctor").stdout)

    def test_so_is_a_hardened_one(self):
        for options in "", "--proc host":
            self.assert_fails(self.container(HARDENED, f"agentjail {options} -- true"), re.escape(PROFILE), 125)
        self.assertIn(PROFILE, self.container(HARDENED, "agentjail doctor").stdout)
        self.assert_fetches(f"{HARDENED} {PROFILE} --security-opt unmask='/proc/*'")

    def test_so_is_one_whose_filter_forbids_namespaces_as_dockers_does(self):
        rules = [{"names": ["unshare", "setns", "mount", "open_tree", "fsopen"], "action": "SCMP_ACT_ERRNO"}]
        new_user = {"index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": 0x10000000, "valueTwo": 0x10000000}
        rules += [{"names": ["clone"], "action": "SCMP_ACT_ERRNO", "args": [new_user]}]
        self.write("docker.json", json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules}))
        done = self.container("--security-opt seccomp=docker.json", "agentjail -- true")
        self.assert_fails(done, f"(?s){re.escape(PROFILE)}.*--proc host", 125)

    def test_so_is_root(self):
        self.assert_fetches(PROFILE, "--proc host")
        self.user = ""
        for settings in "", HARDENED:
            self.assert_fails(self.container(settings, "agentjail -- true"), "--user UID:GID", 125)
            self.assertIn("--user UID:GID", self.container(settings, "agentjail doctor").stdout)

    def test_so_is_a_uid_whose_home_podman_made_the_workspace(self):
        run = f'docker run --rm {self.user} -v "$PWD:/work" -w /work {{}} IMAGE agentjail --proc host -- true'.format
        self.assert_fails(self.follow(run("")), "-e HOME=/tmp/home", 125)
        self.follow(run("-e HOME=/tmp/home"), check=True)

    def test_a_review_on_a_volume_outlives_the_container(self):
        self.write("~/state/empty")
        settings = f"{HARDENED} {PROFILE} -v {self.path('~/state')}:/tmp/home"
        self.container(settings, "agentjail --proc host --review -- sh -c 'echo two >file'")
        self.assertIn("-one\n+two", self.container(settings, "agentjail diff --patch").stdout)
        self.assertRegex(self.container(settings, "agentjail doctor").stdout, r"ok +review")
        self.assertEqual(self.read("file"), "one\n")

    def test_audit_mode(self):
        done = self.container(f"{HARDENED} {PROFILE}", f"agentjail --proc host --audit -- {CURL} http://allowed.test:8080")
        self.assertEqual(done.stdout, "hello from allowed.test:8080\n", done.stderr)


class Rootful(Recipes, Engine):
    def test_each_call_that_the_profile_adds_is_needed(self):
        source = (layout.SOURCE / "seccomp-profiles/container").read_text()
        added = re.search(r"# To build a box\n(.*?)\n\n", source, re.DOTALL)[1].replace("allow", "").split()
        profile = json.loads(shipped("seccomp.json").read_text())
        for call in None, *added:
            with self.subTest(call):
                self.write("less.json", json.dumps(profile | {"syscalls": [rule for rule in profile["syscalls"] if rule["names"] != [call]]}))
                done = self.container(f"{HARDENED} --security-opt seccomp=less.json", f"agentjail --proc host {FETCH}")
                self.assertEqual(done.stdout, "" if call else HELLO, done.stderr)


class Rootless(Recipes, Engine):
    rootless = True


class GitLab(Case):
    def test_the_runners_settings_are_toml(self):
        for executor in "docker", "kubernetes":
            (runner,) = tomllib.loads(recipe("toml", f'executor = "{executor}"'))["runners"]
            self.assertIn("agentjail-container", str(runner[executor]))
