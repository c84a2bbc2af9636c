# SPDX-License-Identifier: MIT
"""Boxes that root starts, directly or through sudo."""

import os
from pathlib import Path

from lab import layout, processes
from lab.harness import ALLOW, Case

ROOT_ONLY = ["cat /etc/shadow", "cat /etc/ssl/root-only", "cat /etc/ssl/group-only", ": >>/proc/sys/kernel/core_pattern"]
SUDOERS = "Defaults !pam_session, !pam_acct_mgmt, !syslog, !fqdn\ndev ALL=(ALL) NOPASSWD: ALL\n"


class Root(Case):
    def setUp(self):
        super().setUp()
        self.need_root()
        for name, mode in (("ssl/root-only", 0o600), ("ssl/group-only", 0o640)):
            self.write_system_file(name, "secret")
            Path("/etc", name).chmod(mode)

    def assert_runs_as(self, name, uid):
        permitted = [f"test $(id -un) = {name}", "echo two > file", "mkdir made", "git status", "touch ~/private"]
        self.assert_only([*permitted, "grep 'CapEff:.0*$' /proc/self/status"], ROOT_ONLY)
        self.assertEqual(self.path("made").stat().st_uid, uid)
        self.assert_reaches(["https://allowed.test"], ["https://denied.test"], *ALLOW)

    def assert_command_is_not_host_root(self):
        box = self.start("echo; exec cat")
        box.read()
        for process in processes.running():
            if process.depth:
                ids = " ".join(process.status[name] for name in ("Uid", "Gid", "Groups"))
                self.assertNotIn("0", ids.split(), process.command)
        box.finish()

    def use_sudo(self):
        self.need_programs("sudo")
        self.write_system_file("sudoers", SUDOERS)
        self.wrapper = [*layout.as_user(), "sudo", "-n", "--preserve-env=AJ,ASAN_OPTIONS,UBSAN_OPTIONS"]
        self.root = True

    def test_becomes_the_workspaces_owner(self):
        self.become_root()
        self.assert_runs_as(layout.USER, layout.UID)
        self.assert_command_is_not_host_root()

    def test_in_its_own_workspace_root_is_root_in_name_only(self):
        self.become_root()
        self.host("chown -R root: .")
        self.log = Path("/root/log.jsonl")
        self.assert_runs_as("root", 0)
        self.assert_command_is_not_host_root()

    def test_a_workspace_in_roots_home(self):
        self.become_root()
        self.host("mkdir -m700 /root/project /root/.ssh /root/out; touch /root/.ssh/key")
        self.cwd, self.log = Path("/root/project"), None
        self.assert_only(["touch new /root/out/new"], ["ls /root/.ssh/key"], "--rw", "/root/out")
        self.assertEqual([os.stat(f"/root/{name}/new").st_uid for name in ("project", "out")], [0, 0])

    def test_sudo_becomes_its_user(self):
        self.use_sudo()
        self.assertEqual(self.host("id -u"), "0")
        self.assert_runs_as(layout.USER, layout.UID)
        self.assert_command_is_not_host_root()

    def test_the_sudo_user_comes_before_the_owner(self):
        self.use_sudo()
        self.host(f"chown -R {layout.SECOND_USER}: .")
        self.assert_only(["test $(id -un) = dev", "cat file"], ["touch file"])

    def test_sudo_leaves_nothing_of_roots_in_the_users_home(self):
        self.use_sudo()
        self.log = None
        self.jail("touch new ~/new", "--home", "keep")
        self.assertEqual(self.host(f"find {layout.HOME} ! -user dev"), "")

    def test_the_sudo_users_home_is_no_workspace(self):
        self.use_sudo()
        self.cwd = layout.HOME
        self.assert_stops([], "home")

    def test_nothing_outlives_a_killed_launcher(self):
        self.become_root()
        for owner in ("dev", "root"):
            with self.subTest(owner):
                self.host(f"chown -R {owner}: .")
                self.start("sleep 1000").process.kill()
                self.until(lambda: not processes.running(), "every process to end")


class InAContainer(Case):
    """There root has few capabilities."""

    def test_each_one_that_it_lacks_is_named_with_the_fix(self):
        self.become_root()
        for owner, capability, cause in (("dev", "sys_ptrace", "CAP_SYS_PTRACE"), ("dev", "setuid", "cannot become"), ("root", "sys_admin", "CAP_SYS_ADMIN")):
            with self.subTest(capability):
                self.log, self.wrapper = None, ()
                self.host(f"chown -R {owner}: .")
                self.assertEqual(self.out("echo ran"), "ran")
                self.wrapper = ["setpriv", f"--bounding-set=-{capability}"]
                self.assert_stops([], cause, "--user UID:GID")
