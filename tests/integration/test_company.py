# SPDX-License-Identifier: MIT
"""Company networks: an upstream proxy, private CAs, the host's own resolver, and git over ssh."""

import base64
import contextlib
import socket
import socketserver
import subprocess
import threading

from lab import certificates, client, hosts, layout, servers
from lab.harness import ALLOW, CURL, Case
from lab.refusals import Because
from lab.hosts import BANNER_PORT, CDN, OTHER, PRIVATE, SPARE

PROXY = f"{PRIVATE}:3128"


def pump(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class Proxy(Case):
    def setUp(self):
        super().setUp()
        self.heads = heads = []
        self.reply = b"HTTP/1.1 200 OK\r\n\r\n"
        test = self

        class Tunnel(socketserver.StreamRequestHandler):
            """Leads to CDN, whatever host is asked for."""

            def handle(self):
                heads.append(b"".join(iter(self.rfile.readline, b"\r\n")).decode())
                port = int(heads[-1].split()[1].rpartition(":")[2])
                if b" 200 " not in test.reply:
                    return self.wfile.write(test.reply)
                with socket.create_connection((CDN, port)) as server:
                    self.wfile.write(test.reply + (server.recv(100) if port == BANNER_PORT else b""))
                    threading.Thread(target=pump, args=(self.request, server), daemon=True).start()
                    pump(server, self.request)

        self.serve(PRIVATE, 3128, Tunnel)

    def targets(self):
        return [head.split()[1] for head in self.heads]

    def test_every_kind_of_rule_goes_through_it_unresolved(self):
        self.env["HTTPS_PROXY"] = f"http://{PROXY}"
        script = f"{CURL} https://allowed.test http://only-it-knows.test http://{OTHER} https://denied.test; head -1 </dev/tcp/allowed.test/{BANNER_PORT}"
        got = self.out(script, "--allow", f"allowed.test:443,{BANNER_PORT}, only-it-knows.test, {OTHER}")
        self.assertEqual((got.count("hello"), got.split()[-1]), (3, "SSH-2.0-lab"))
        self.assertEqual(self.targets(), ["allowed.test:443", "only-it-knows.test:80", f"{OTHER}:80", f"allowed.test:{BANNER_PORT}"])
        self.assertEqual(servers.seen.names, [])
        self.event(event="connect", host="allowed.test", proxy=PROXY)

    def test_credentials_reach_only_the_proxy(self):
        url = "http://dev:p%40ss-hush@private.test:3128/"
        self.env["https_proxy"] = url
        script = f"{CURL} https://allowed.test; env; cat /proc/*/cmdline /proc/*/environ /run/agentjail/* 2>/dev/null"
        for options in ([], ["--proxy", url]):
            done = self.jail(script, *ALLOW, *options)
            self.assertIn("hello from", done.stdout)
            self.assertNotIn("hush", done.stdout + done.stderr + self.log.read_text())
            self.assertIn(f"Proxy-Authorization: Basic {base64.b64encode(b'dev:p@ss-hush').decode()}\r\n", self.heads.pop())

    def test_no_proxy_and_none(self):
        self.env |= {"http_proxy": PROXY, "NO_PROXY": "localhost, .wild.test,203.0.113.16/28,private.test"}
        urls = ["http://a.wild.test", f"http://{OTHER}", "http://allowed.test"]
        self.assert_reaches(urls, ["http://private.test"], "--allow", f"*, {OTHER}")
        self.assert_reaches(urls, [], "--allow", f"*, {OTHER}", "--proxy", "none")
        self.assertEqual(self.targets(), ["allowed.test:80"])

    def test_inspected_requests_go_through_it(self):
        options = "--proxy", PROXY, "--allow", "GET https://allowed.test/yes"
        self.assert_reaches(["https://allowed.test/yes"], ["https://allowed.test/no"], *options)
        self.assertEqual(set(self.targets()), {"allowed.test:443"})

    def test_a_proxy_that_fails_is_named_and_never_bypassed(self):
        for proxy, self.reply, cause in (
            (f"{SPARE}:3128", b"", "Connection refused"),
            ("missing.test:3128", b"", "cannot be found"),
            (PROXY, b"HTTP/1.1 407 Who\r\n\r\n", "407"),
            (PROXY, b"HTTP/1.0 403 No\r\n\r\n", "403"),
            (PROXY, b"\x1b[2J\r\n\r\n", "not HTTP"),
            (PROXY, b"", "closed the connection"),
            (PROXY, b"x" * 20000, "no end"),
        ):
            with self.subTest(cause):
                done = self.jail(f"{CURL} https://allowed.test 2>/dev/null; cat /run/agentjail/denied", *ALLOW, "--proxy", proxy)
                self.assertRegex(done.stderr, f"^agentjail: the proxy {proxy} .*{cause}")
                self.assertRegex(done.stdout, f"^not a refusal: .*{cause}")
        self.assertNotIn((CDN, 443), servers.seen.connections)

    def test_an_unusable_variable_stops_only_a_run_that_needs_it(self):
        self.env["https_proxy"] = f"socks4://dev:hush@{PROXY}"
        self.assertNotIn("hush", self.assert_stops(ALLOW, "https_proxy", "socks4", "--proxy none").stderr)
        self.assertEqual(self.out("echo ran"), "ran")


class PrivateAuthority(Case):
    def setUp(self):
        super().setUp()
        self.serve(SPARE, 443, servers.Web, certificates.issue("corp", ["spare.test"], trusted=False))
        self.certificate = (layout.CERTIFICATES / "corp.pem").read_text()

    def test_a_file_in_the_home_enters_without_its_key_or_neighbours(self):
        key = (layout.CERTIFICATES / "corp.key").read_text()
        bundle = self.write("~/certs/corp.pem", key + self.certificate)
        self.write("~/certs/other", "private")
        self.assert_reaches([], [Because("https://spare.test", "self.signed certificate")], "--allow", "spare.test")
        for name in ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO"):
            with self.subTest(name):
                self.env[name] = str(bundle)
                permitted = [f"{CURL} --cacert ${name} https://spare.test"]
                self.assert_only([*permitted, f"test $(grep -c PRIVATE ${name}) = 0"], ["cat ~/certs/other"], "--allow", "spare.test")
                del self.env[name]

    def test_a_folder_of_hashed_links(self):
        self.write("~/certs/corp.pem", self.certificate)
        self.host("openssl rehash ~/certs")
        self.env["SSL_CERT_DIR"] = str(self.path("~/certs"))
        self.assert_reaches(["--capath $SSL_CERT_DIR https://spare.test"], ["https://other.test"], "--allow", "spare.test")

    def test_the_inspector_trusts_it_too(self):
        self.assert_reaches([], ["https://spare.test"], "--allow", "spare.test", "--inspect")
        self.env["SSL_CERT_FILE"] = str(self.write("~/corp.pem", self.certificate))
        self.assert_reaches(["https://spare.test"], [], "--allow", "spare.test", "--inspect")


class SplitDns(Case):
    def test_names_are_resolved_as_the_host_would(self):
        self.write_system_file("hosts", f"{PRIVATE} wiki.corp\n")
        self.write_system_file("resolv.conf", f"nameserver {hosts.RESOLVER}\nsearch corp.test\n")
        servers.zone["git.corp.test"] = [PRIVATE]
        self.assert_reaches(["http://wiki.corp", "http://git"], ["http://git.corp.test"], "--allow-private", "wiki.corp, git")

    def test_a_resolver_on_the_hosts_loopback_works(self):
        stub = servers.Udp("127.0.0.53", 53, servers.Dns)
        servers.start(stub)
        self.addCleanup(servers.stop, stub)
        self.write_system_file("resolv.conf", "nameserver 127.0.0.53\n")
        self.assert_reaches(["http://allowed.test"], ["http://denied.test"], *ALLOW)


class Ssh(Case):
    URL = "ssh://spare.test:2200/home/dev/remote.git"

    def setUp(self):
        super().setUp()
        self.need_programs("/usr/sbin/sshd", "ssh", "ssh-agent")
        self.write("~/server/config", f"""
            ListenAddress {SPARE}:2200
            HostKey {layout.HOME}/server/key
            AuthorizedKeysFile .ssh/id_ed25519.pub
            PidFile none
            StrictModes no
            PasswordAuthentication no""")
        self.write("~/.ssh/known_hosts")
        self.host("""
            cd; git init -q --bare remote.git
            for key in server/key .ssh/id_ed25519; do ssh-keygen -qt ed25519 -N '' -f $key; done
            echo "[spare.test]:2200 $(cat server/key.pub)" > .ssh/known_hosts""")
        self.env["SSH_AUTH_SOCK"] = str(self.path("~/agent.sock"))
        self.spawn("ssh-agent", "-Da", self.env["SSH_AUTH_SOCK"])
        self.spawn("/usr/sbin/sshd", "-Def", self.path("~/server/config"), stderr=subprocess.DEVNULL)
        self.until(lambda: client.exchange(SPARE, 2200), "sshd")
        self.until(lambda: self.call("ssh-add").returncode == 0, "the agent")

    def test_git_pushes_and_clones_with_the_agent_and_no_key_file(self):
        push = f"git push {self.URL} main"
        self.assert_only([], [Because(push, "Permission denied .publickey"), Because("ssh-add -l", "Could not open a connection")], "--allow", "spare.test:2200")
        self.assert_only(["ssh-add -l"], [Because(push, "Could not resolve hostname")], "--ssh-agent")
        self.assert_only(
            [push, f"git clone {self.URL} /tmp/copy && grep one /tmp/copy/file"],
            ["cat ~/.ssh/id_ed25519"],
            *("--allow", "spare.test:2200", "--ssh-agent"),
        )
        self.assertEqual(self.host("git -C ~/remote.git log --format=%s main"), "one")

    def test_a_missing_agent_is_named(self):
        self.env["SSH_AUTH_SOCK"] = "/tmp/gone"
        self.assert_stops(["--ssh-agent"], "/tmp/gone")
        del self.env["SSH_AUTH_SOCK"]
        self.assert_stops(["--ssh-agent"], "SSH_AUTH_SOCK is not set")
