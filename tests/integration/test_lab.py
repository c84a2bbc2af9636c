# SPDX-License-Identifier: MIT
"""The lab itself. Without a box, everything works that other tests expect a box to refuse."""

import subprocess

from lab import hosts, layout, servers
from lab.harness import CURL, Case
from lab.refusals import Because


class Lab(Case):
    def test_commands_run_as_an_ordinary_user(self):
        self.assertEqual(self.host("id -un; grep CapEff /proc/self/status").split(), [layout.USER, "CapEff:", "0" * 16])

    def test_no_route_leaves(self):
        self.assertEqual(subprocess.check_output("ip -o link | cut -d: -f2", shell=True).split(), [b"lo"])

    def test_servers_answer_and_record(self):
        for url in ("https://denied.test", "http://private.test", f"http://{hosts.OTHER}:{hosts.HTTP_PORT}"):
            self.assertIn("hello from", self.host(f"{CURL} {url}"))
        self.assertEqual(servers.seen.server_names, ["denied.test"])
        self.assertEqual(set(servers.seen.names), {"denied.test", "private.test"})

    def test_the_project_is_a_clean_repository(self):
        self.assertEqual(self.host("git status --short; git log --format=%s"), "one")


class Refusals(Case):
    def test_a_mistake_is_no_refusal(self):
        self.write("~/key")
        self.assert_only(["cat file"], ["cat ~/key", "touch /usr/new", Because("cat .", "Is a directory")])
        for script in "cat ~/kye", "cta ~/key", "cta; touch /usr/new", "cat 'file", "false", Because("cat ~/key", "denied"):
            with self.subTest(script), self.assertRaisesRegex(AssertionError, "was not refused"):
                self.assert_only([], [script])

    def test_nor_is_it_in_a_running_box(self):
        box = self.shell()
        self.assert_refused_in(box, "touch /usr/new")
        for script, fault in ("tuoch /usr/new", "was not refused"), ("touch new", "succeeded"):
            with self.subTest(script), self.assertRaisesRegex(AssertionError, fault):
                self.assert_refused_in(box, script)

    def test_a_dead_server_is_no_refusal(self):
        self.assert_reaches(["http://allowed.test"], ["http://spare.test"], "--allow=allowed.test")
        for url in "http://spare.test", "--no-such-option http://denied.test":
            with self.subTest(url), self.assertRaisesRegex(AssertionError, "was not refused"):
                self.assert_reaches([], [url], "--allow=spare.test")


class Git(Case):
    def test_the_recent_one_works_in_a_box(self):
        self.use_recent_git()
        self.host("git init -q --ref-format=reftable new")
        self.assertEqual(self.out("cd new; git commit -qm one --allow-empty; git rev-parse --show-ref-format"), "reftable")
