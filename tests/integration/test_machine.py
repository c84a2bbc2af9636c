# SPDX-License-Identifier: MIT
"""The machine's own policy: its ceiling, its locks, its presets and profiles, and --syslog."""

import json
import socket
import threading
from pathlib import Path

from lab import layout
from lab.harness import CURL, Case
from lab.hosts import OTHER
from lab.terminal import OnPty

ORG = "/etc/agentjail/conf.d/50-org.conf"


class Machine(Case):
    def machine(self, text, name="conf.d/50-org.conf"):
        self.write_system_file("agentjail/agentjail.conf", "")
        self.write_system_file(f"agentjail/{name}", text)


class Ceiling(Machine):
    def test_no_rule_goes_past_it(self):
        self.machine("\ufeffceiling = *.wild.test\r\n  private.test")
        wide = "--allow", f"*, {OTHER}"
        self.assert_reaches(["https://a.wild.test"], ["https://other.test", f"http://{OTHER}", "https://private.test"], *wide)
        self.assert_reaches(["https://a.wild.test", "https://private.test"], ["https://other.test", f"http://{OTHER}"], "--audit")
        done = self.jail(f"{CURL} https://a.wild.test https://other.test", "--allow=other.test")
        self.assertEqual(done.stdout, "")
        self.assertRegex(done.stderr, f"other.test .*outside the ceiling .{ORG}:1")
        self.assertNotIn("--allow other.test", done.stderr)
        self.assertIn("ceiling = *.wild.test", self.subcommand("explain").stdout)

    def test_its_check_of_the_name_holds(self):
        self.machine("ceiling = allowed.test")
        for options in ("--allow=tcp://allowed.test:443", "--audit"):
            self.assertIn("hello", self.out(f"{CURL} https://allowed.test", options))
            self.assertEqual(self.out(f"{CURL} --connect-to ::allowed.test: https://denied.test", options), "")

    def test_request_rules_and_presets(self):
        self.machine("allow = GET https://allowed.test/docs/*\n", "presets/docs.conf")
        self.machine("ceiling = @docs")
        self.write("~/.config/agentjail/presets/docs.conf", "allow = *")
        for options in ("--allow=*", "--audit"):
            refused = ["https://allowed.test/other", "-d x https://allowed.test/docs/a", "https://other.test"]
            self.assert_reaches(["https://allowed.test/docs/a"], refused, options)

    def test_live_changes_and_questions(self):
        self.machine("ceiling = allowed.test")
        box = self.shell("--ask")
        self.assert_fails(self.subcommand("allow", "other.test"), f"outside the machine's ceiling .{ORG}:1")
        self.assertEqual(self.subcommand("allow", "*").returncode, 0)
        self.assertEqual(box.ask(f"{CURL} https://other.test https://allowed.test 2>/dev/null"), "hello from allowed.test")

    def test_a_secret_does_not_open_its_host(self):
        self.machine("ceiling = allowed.test")
        self.env["T"] = "made-up-value"
        self.assert_reaches(["https://allowed.test"], ["https://other.test"], "--secret=T@allowed.test,other.test")

    def test_push_over_ssh(self):
        self.machine("ceiling = allowed.test")
        self.host("git remote add origin git@other.test:a.git")
        self.assertNotEqual(self.jail("git fetch", "--push=*").returncode, 0)
        self.assertEqual([(e["verdict"], e["rule"]) for e in self.events(host="other.test")], [("deny", "outside the ceiling")])

    def test_only_the_machine_has_one(self):
        self.machine("ceiling = allowed.test")
        self.assert_stops(["--ceiling=other.test"], "only the machine's policy")
        self.assert_stops(["--policy", self.write("~/p.conf", "lock = ro")], "only the machine's policy")


class Lock(Machine):
    def test_every_other_source_is_refused(self):
        self.machine("seccomp = strict\nlock = seccomp, rw\n")
        self.assertEqual(self.out("echo ok", "--ro", self.write("~/data")), "ok")
        self.assertEqual(self.event(event="start")["layers"]["seccomp"], "strict")
        self.write("~/.config/agentjail/profiles/mine.conf", "rw = ~/data")
        self.write("~/.config/agentjail/presets/mine.conf", "seccomp = nested")
        included = self.write("~/a.conf", f"policy = {self.write('~/b.conf', 'rw = ~/data')}")
        for option in ("--seccomp=nested", "--rw=~/data", "--profile=mine", "--allow=@mine", f"--policy={included}"):
            self.assert_stops([option], f"locked by {ORG}:2")
        self.write("~/.config/agentjail/agentjail.conf", "seccomp = default")
        self.assert_stops([], "agentjail.conf:1", f"locked by {ORG}:2")

    def test_other_ways_to_the_same_end(self):
        self.machine("allow = allowed.test\nlock = allow")
        for option in ("--audit", "--ask", "--allow-private=other.test", "--secret=T@other.test"):
            self.assert_stops([option], f'locked along with "allow" by {ORG}:2')
        done = self.jail(f"{CURL} https://other.test https://allowed.test")
        self.assertEqual((done.stdout, "--allow" in done.stderr), ("hello from allowed.test", False))

    def test_what_would_weaken_the_wall(self):
        self.machine("lock = seccomp, tier")
        self.assert_stops(["--docker"], 'locked along with "seccomp"')
        self.assert_stops(["--vm-accel=tcg"], 'locked along with "tier"')

    def test_a_key_on_the_next_line_is_not_turned_on(self):
        for text in ("lock = rw,\naudit", "lock = rw\n  audit", "lock = rw\n- audit", "lock = rw,\n  ro, audit"):
            self.machine(text)
            self.assert_stops([], f"{ORG}:2: a list of locks cannot go on")
        self.machine("lock = rw\naudit\n")
        self.assertIn("not enforcing", self.jail("true").stderr)

    def test_doctor_does_without_what_is_locked(self):
        self.machine("lock = log, profile, workspace, offline, tier")
        checks = {check["name"]: check for check in json.loads(self.subcommand("doctor", "--json").stdout)["checks"]}
        self.assertEqual([checks[name]["status"] for name in ("box", "settings", "tier")], ["ok", "ok", "missing"], checks)
        self.assertIn("locked", checks["tier"]["problem"])

    def test_a_failure_to_read_a_policy_reaches_the_machines_log(self):
        central = self.path("~/central.jsonl")
        self.machine(f"log = {central}\nlock = log")
        for option in ("--policy=absent", "--profile=absent"):
            central.unlink(missing_ok=True)
            self.assert_fails(self.subcommand(option, "--", "true"), "absent", 125)
            self.assertIn("absent", json.loads(central.read_text())["error"])

    def test_live_changes(self):
        self.machine("lock = allow rw publish")
        data = self.write("~/data/a", "shared").parent
        box = self.shell()
        for words in (["allow", "other.test"], ["share", "--rw", data], ["publish", "8123"]):
            self.assert_fails(self.subcommand(*words), f"locked by {ORG}:1")
        self.assertEqual(self.subcommand("deny", "other.test").returncode, 0)
        self.assertEqual(self.subcommand("share", data).returncode, 0)
        self.assertEqual(box.finish().returncode, 0)

    def test_a_locked_proxy_ignores_the_variables(self):
        self.machine("lock = proxy")
        self.env["https_proxy"] = "http://127.0.0.1:1"
        self.assert_reaches(["https://allowed.test"], [], "--allow=allowed.test")


class Panel(Machine, OnPty):
    def test_it_offers_only_what_the_machine_permits(self):
        for policy, host, offered in (("ceiling = allowed.test", "allowed.test", True), ("ceiling = allowed.test", "other.test", False), ("lock = allow", "other.test", False)):
            self.machine(policy)
            self.begin(f"{CURL} https://{host} 2>/dev/null; read -r", "$AJ -- bash s.sh")
            self.expect("Ctrl-]")
            self.type("\x1d")
            self.assertEqual("allow once" in self.expect("[n]"), offered)
            self.type("n")
            self.expect("\033[?1049l")
            self.type("\n")
            self.expect("refused 1 destination")


class Files(Machine):
    def test_conf_d_in_order(self):
        self.machine("env = A=2", "conf.d/20-b.conf")
        self.machine("env = A=1", "conf.d/10-a.conf")
        self.machine("nonsense", "conf.d/30-c.conf.dpkg-old")
        self.assertEqual(self.out("echo $A"), "2")

    def test_a_malformed_file_stops_every_run(self):
        for text in ("celing = a.test", "ceiling = a.test:0", "ceiling =", "lock = secomp", "ceiling = @nothing"):
            self.machine(text)
            self.assert_stops([], f"{ORG}:1")

    def test_presets_and_profiles(self):
        self.machine("allow = allowed.test", "presets/corp.conf")
        self.machine("env = FROM=machine", "profiles/tool.conf")
        self.write("~/.config/agentjail/profiles/tool.conf", "env = FROM=user")
        done = self.jail(f"echo $FROM; {CURL} https://allowed.test", "--profile=tool", "--allow=@corp")
        self.assertEqual(done.stdout, "machine\nhello from allowed.test")
        self.assertIn("is not read, because the machine has", done.stderr)


class Syslog(Machine):
    def own_dev(self):
        """Commands from here on have a /dev whose `log` leads to the returned path."""
        script = """cd /tmp; mkdir -p dev/pts dev/shm; mount --rbind /dev/pts dev/pts
            for n in null zero full random urandom tty; do : >dev/$n; mount --bind /dev/$n dev/$n; done
            ln -sf /tmp/syslog dev/log; mount --rbind dev /dev; cd "$OLDPWD"; exec "$@" """
        self.wrapper = ["unshare", "-m", "sh", "-ec", script, "-"]
        return Path("/tmp/syslog")

    def test_each_event_goes_there_too(self):
        self.machine("syslog = yes\nlock = syslog")
        path = self.own_dev()
        self.assert_stops([], "cannot reach the system's log")
        self.log.unlink(missing_ok=True)
        daemon = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.addCleanup(daemon.close)
        daemon.bind(str(path))
        path.chmod(0o666)
        got = []

        def listen():
            while not got or got[-1]["event"] != "exit":
                got.append(json.loads(daemon.recv(1 << 17).decode().partition("]: ")[2]))

        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        self.jail(f"{CURL} https://allowed.test; for i in $(seq 40); do getent hosts n$i.test; done", "--allow=allowed.test")
        listener.join()
        self.assertEqual(got, [{"uid": layout.UID, **event} for event in self.events()])
        self.assert_stops(["--syslog=no"], "locked")
