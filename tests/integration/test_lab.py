"""The lab itself. Without a box, everything works that other tests expect a box to refuse."""

import subprocess

from lab import hosts, layout, servers
from lab.harness import CURL, Case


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
