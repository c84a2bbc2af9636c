# SPDX-License-Identifier: MIT
"""The tests of --tier vm that CI runs."""

import os
import signal
import socket
import termios

from lab import servers
from lab.forge import Forge
from lab.harness import ALLOW, CURL
from lab.refusals import Because
from lab.terminal import OnPty
from lab.vm import VmCase

REAL = "made-up-" + "t0ken" * 5
HOST_PORT, LATER_PORT, BOX_PORT, CLOSED_PORT = 5101, 5102, 5103, 5104
# Takes a name, and leaves a process that watches and locks a folder. The calls are inotify_init and inotify_add_watch.
HOLD = """($0, $folder) = @ARGV; open F, ">", "$folder/held" and flock F, 2 or die;
syscall(254, syscall(253), $folder, 2) > 0 or die; if (fork) { print "holding" } else { close STDOUT; sleep }"""


class Session(Forge, VmCase):
    def check_identity(self, box):
        self.assertEqual(box.ask("uname -r; id -un; pwd; hostname"), f"{self.modules.name} dev {self.cwd} {socket.gethostname()}")
        self.assertEqual(box.ask("grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2"), f"{0:016} 1 2")
        self.assertEqual(box.ask("echo reopened >/dev/stdout"), "reopened")
        self.assertEqual(self.event(event="start")["layers"]["tier"], "vm")

    def check_files(self, box):
        self.assertEqual(box.ask("echo two >file && git commit -qam two && echo done"), "done")
        self.assertEqual(self.host("git log -1 --format=%s; cat file"), "two\ntwo")
        for script in "cat ~/.ssh/key", "cat hidden", "echo x >>locked", "mv .git moved":
            self.assert_refused_in(box, script)
        self.assertEqual(box.ask("echo new >.git/hooks/pre-push && echo held"), "held")
        self.assertFalse(self.path(".git/hooks/pre-push").exists())

    def check_inner_sandbox(self, box):
        self.assertEqual(box.ask("bwrap --unshare-all --bind / / --proc /proc --dev /dev sh -c 'cat file; echo $$'"), "two 2")
        self.assert_refused_in(box, "unshare -Urm sh -c 'umount -l locked; echo x >>locked' 2>&1 | tail -1 >&2; false")
        self.assertEqual(self.read("locked"), "")

    def check_network(self, box):
        self.assertEqual(box.ask(f'{CURL} -H "Authorization: $TOKEN" https://allowed.test'), "hello from allowed.test")
        self.assertEqual(servers.seen.requests[0].headers["authorization"], REAL)
        self.assertNotEqual(box.ask("echo $TOKEN"), REAL)
        self.assertEqual(box.ask(f"{CURL} https://denied.test 2>/dev/null || echo refused"), "refused")
        self.event(verdict="deny", host="denied.test")

    def check_loopback(self, box):
        fetch = "{{ cat </dev/tcp/127.0.0.1/{}; }} 2>/dev/null".format
        self.assertEqual(box.ask(fetch(HOST_PORT)), "host")
        self.assertEqual(box.ask(fetch(LATER_PORT)), "")
        self.assertIn("Connection refused", box.ask(f"(: </dev/tcp/127.0.0.1/{CLOSED_PORT}) 2>&1"))
        self.host(f"{self.binary} allow localhost:{LATER_PORT}")
        self.until(lambda: box.ask(fetch(LATER_PORT)) == "host", "the new rule")
        box.ask(f"socat -t30 TCP-LISTEN:{BOX_PORT},bind=127.0.0.1,fork EXEC:cat &>/dev/null &")
        self.host(f"{self.binary} publish {BOX_PORT}")
        self.until(lambda: self.call("socat", "-t30", "-", f"TCP:127.0.0.1:{BOX_PORT}", input="hi").stdout == "hi", "the server")
        self.assertEqual(box.ask("ssh-add -l"), "The agent has no identities.")

    def check_push(self, box):
        self.assertEqual(box.ask("git push -q origin HEAD:agent/new && echo pushed"), "pushed")
        self.assert_refused_in(box, Because("git push origin main", "--push allows only"))
        self.assertEqual(self.refs(), {"main": "one", "agent/old": "one", "agent/new": "two"})

    def check_watches_and_locks(self, box):
        # The first is in a private folder, which is no cause for a message.
        for name, folder in ("private", "/tmp"), ("shared", self.cwd):
            self.assertEqual(box.ask(f"perl hold.pl {name} {folder}"), "holding")
        said = ""
        while said.count("--tier vm: in") < 2:
            said += box.process.stderr.readline() or self.fail(said)
        for use in "watches files", "locks a file":
            self.assertIn(f"in {self.cwd}, shared {use}", said)

    def check_exec_and_share(self, box):
        text = "0123456789abcde\n" * (3 << 16)
        done = self.subcommand("exec", "--", "sh", "-c", "cat; uname -r >&2; exit 7", input=text)
        self.assertEqual((done.returncode, done.stderr.strip(), done.stdout == text), (7, self.modules.name, True))
        for words, status in (["sh", "-c", "kill -SEGV $$"], 139), (["absent"], 127), (["./file"], 126):
            self.assertEqual(self.subcommand("exec", "--", *words).returncode, status)
        self.assertEqual(self.host(f"{self.binary} exec -- yes </dev/null | head -1; echo ${{PIPESTATUS[0]}}"), "y\n141")
        notes = self.write("~/notes/today", "shared")
        self.host(f"{self.binary} share {notes.parent}")
        self.until(lambda: box.ask(f"cat {notes}") == "shared", "the share")
        self.assert_refused_in(box, f"echo x >{notes}")

    def test_a_session_works_as_in_the_default_tier(self):
        for name in "~/.ssh/key", "hidden", "locked":
            self.write(name)
        for port in HOST_PORT, LATER_PORT:
            self.spawn("socat", f"TCP-LISTEN:{port},bind=127.0.0.1,fork", "EXEC:echo host")
        self.write("hold.pl", HOLD)
        self.serve_ssh()
        self.host("git remote add origin forge:forge/ours.git")
        self.env |= {"TOKEN": REAL, "SSH_AUTH_SOCK": "/tmp/agent"}
        self.spawn("ssh-agent", "-Da", "/tmp/agent").stdout.readline()
        options = "--secret TOKEN@allowed.test --ssh-agent --hide hidden --protect locked --seccomp nested --push agent/*"
        box = self.shell(*self.tier, *options.split(), "--allow", f"localhost:{HOST_PORT},{CLOSED_PORT}")
        for check in (self.check_identity, self.check_files, self.check_inner_sandbox, self.check_network,
                      self.check_loopback, self.check_push, self.check_watches_and_locks, self.check_exec_and_share):  # fmt: skip
            with self.subTest(check.__name__):
                check(box)
        box.process.send_signal(signal.SIGTERM)
        self.assertIn(box.process.wait(), (143, -signal.SIGTERM))
        self.assertIn("--held", box.finish().stderr)
        self.assertFalse(self.pids_of("qemu") + self.pids_of("virtiofsd"))


class Terminal(OnPty, VmCase):
    def check_panel(self):
        fetch = f"!{CURL} http://allowed.test 2>/dev/null\n"
        self.type(fetch)
        self.expect("; press Ctrl-]")
        self.type("\x1d")
        self.assertIn("allowed.test", self.expect("[n] no"))
        self.type("r")
        self.expect("\033[?1049l")
        self.type(fetch)
        self.expect("hello from allowed.test")

    def paste(self, keys):
        self.type(f"{keys}!xclip -selection clipboard -t image/png -o; echo pasted $((1 + 1))\n")
        return self.expect("pasted 2")

    def check_clipboard(self):
        self.assertIn("Ctrl-V", self.paste(""))
        # To the guest's terminal the key quotes the next one, which is then erased. Its permission may run out.
        self.until(lambda: "made-up-pixels" in self.paste("\x16x\x7f"), "the image")

    def test_keys_sizes_the_panel_and_job_control(self):
        # Perl's handlers start no program, which takes long under emulation.
        script = r"""
            $SIG{INT} = sub { print "interrupted\n" };
            $SIG{WINCH} = $size = sub { ioctl STDIN, TIOCGWINSZ, $s = "\0" x 8; printf "size %d %d\n", unpack "SS", $s };
            $size->();
            until ($line eq "end\n") {
                next if select($ready = "\1", undef, undef, 0.2) < 1;
                sysread STDIN, $line, 99;
                $line =~ /^!(.*)/ ? system $1 : print "got $line";
            }
            exit 7;"""
        self.write("s.pl", script.replace("TIOCGWINSZ", str(termios.TIOCGWINSZ)))
        self.write_script("~/bin/xclip", r"printf '\211PNG\r\n\032\nmade-up-pixels\n'")
        self.type(f"PATH=~/bin:$PATH $AJ {' '.join(self.tier)} -- perl s.pl\n")
        self.expect("size 24 80")
        self.type("onx\x7fe\n")
        self.expect("got one\r\n")
        self.resize(30, 100)
        self.expect("size 30 100")
        self.type("\x03")
        self.expect("interrupted")
        self.check_panel()
        self.check_clipboard()
        self.type("\x1a")
        self.expect("Stopped")
        self.assertEqual(self.modes(), self.first_modes)
        self.type("fg\n")
        self.until(self.is_raw, "the box to go on")
        self.type("end\n")
        self.expect("got end")
        self.assertEqual(self.status(), 7)
        self.assertEqual(self.modes(), self.first_modes)


class HostileRoot(VmCase):
    def test_the_policy_holds_against_the_guests_root(self):
        self.write("locked", "first")
        self.write("hidden", "secret")
        root, box = self.root_shell("--protect", "locked", "--hide", "hidden", *ALLOW)
        self.assertEqual(root("id -u; grep -c 'CapEff:.*ffff' /proc/self/status; echo root >made"), "0 1")
        self.assertEqual(self.host("stat -c %U made; cat made"), "dev\nroot")

        # The file server's own tree, with none of the guest's mounts on it.
        self.assertEqual(root("mkdir /dev/shm/raw; mount --bind / /dev/shm/raw; cd /dev/shm/raw; ls -d usr"), "usr")
        self.assertEqual(root("cd /dev/shm/raw; find proc sys dev .tier -mindepth 1"), "")

        self.assertIn("Permission denied", root("cat hidden"))
        self.assertNotIn("secret", root("mount -o remount,bind,dev /dev/shm/raw; cat /dev/shm/raw$PWD/hidden"))

        attacks = "echo x >>locked", "chmod 777 locked", "rm -f locked", "mv made locked", "ln locked link", "mv .git moved"
        for text in "first", "saved":
            for attack in attacks:
                self.assertRegex(root(attack), "Read-only|busy|cross-device", attack)
            self.assertEqual(self.read("locked"), text)
            self.host("printf saved >new; mv new locked")
            self.until(lambda: "Read-only" in root("cat locked | grep -q saved && : >>locked"), "the protection")

        self.assertEqual(root(f"{CURL} https://allowed.test"), "hello from allowed.test")
        for target in "--resolve denied.test:443:203.0.113.10 https://denied.test", "http://203.0.113.10:8080", "http://28.1.0.2":
            self.assertNotIn("hello", root(f"{CURL} {target}"))
        self.assertEqual(servers.seen.hosts, ["allowed.test"])

        root("echo c >/proc/sysrq-trigger")
        self.assert_fails(box.finish(), "the guest has stopped: Kernel panic", 125)
        self.assert_nothing_left()
        self.assertEqual(os.listdir(self.path("~/.local/state/agentjail/vm-disks")), [])


class BadInput(VmCase):
    def test_a_missing_or_wrong_piece_is_named(self):
        self.write("~/k/text", "no kernel\n" * 500)
        self.write("~/k/short", self.kernel.read_bytes()[:100000])
        self.write("~/k/closed", mode=0)
        self.write("~/k/other", self.kernel.read_bytes().replace(self.modules.name.encode(), b"0" + self.modules.name[1:].encode()))
        self.write("vmlinuz", self.kernel.read_bytes())
        for kernel, cause in (
            ("~/k/absent", "No such file"), ("~/k/text", "not a Linux kernel"), ("~/k/short", "cut short"),
            ("~/k/closed", "dpkg-statoverride"), ("~/k/other", "not those of the kernel"), ("vmlinuz", "a box could have written"),
        ):  # fmt: skip
            self.assert_stops(self.tier_with(self.path(kernel), self.modules), cause)
        self.assert_stops(self.tier_with(self.kernel, self.path("~/k")), "modules.dep", "--vm-modules")
        self.assert_stops([*self.tier, "--memory", "100M"], "memory")
        self.assert_stops([*self.tier, "--rw", "/dev/zero"], "/dev/zero")
        self.assert_stops(["--docker"], "--tier vm")
        self.assert_stops(["--vm-kernel", self.kernel], "--tier vm")
        self.assertEqual(self.out("echo ok", "--policy", self.write("~/p.conf", f"vm-kernel = {self.kernel}")), "ok")
        if self.call("test", "-w", "/dev/kvm").returncode:
            self.assert_stops([*self.tier, "--vm-accel", "kvm"], "/dev/kvm")
        self.env["PATH"] = "/nowhere"
        self.assert_stops(self.tier, "qemu-system-x86_64", "apt install")

    def test_a_dead_program_or_a_signal_ends_a_boot(self):
        for program, status, cause in ("qemu", 125, "QEMU has ended with status 137"), ("virtiofsd", 125, "virtiofsd"), ("", 143, ""):
            run = self.spawn(*self.argv(*self.tier, "--", "sleep", "1000"))
            self.until(lambda: self.pids_of("qemu"), "QEMU")
            os.kill(*((self.pids_of(program)[0], signal.SIGKILL) if program else (run.pid, signal.SIGTERM)))
            self.assertIn(cause, run.communicate()[1])
            self.assertIn(run.returncode, (status, 128 - status))
            self.assert_nothing_left()
            (initramfs,) = self.path("~/.local/state/agentjail/vm").glob("initramfs-*")
            self.assertGreater(initramfs.stat().st_size, 0)
            initramfs.write_bytes(b"")  # as a crash of the host may leave it
