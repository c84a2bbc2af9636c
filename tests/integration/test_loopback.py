# SPDX-License-Identifier: MIT
"""Loopback both ways: the host's ports in the box, and the box's servers on the host."""

import hashlib
import os
import socket
import threading

from lab import client, hosts, servers
from lab.harness import ALLOW, CURL, Case
from lab.refusals import Because
from lab.hosts import HTTP_PORT


def web_server(address, port=3000):
    """A script that serves the current folder in the background, once it is listening."""
    return f"exec 9< <(python3 -um http.server -b {address} {port} 2>/dev/null); read -r <&9;"


def closed(url):
    """Nothing listens on that port of the box's own loopback, whatever the host has there."""
    return Because(url, r"curl: \(7\)")


class HostPorts(Case):
    def test_only_the_named_port_is_open(self):
        self.assert_reaches([], [closed(f"http://localhost:{HTTP_PORT}")], *ALLOW)
        self.assert_reaches(
            [f"http://localhost:{HTTP_PORT}", f"http://127.0.0.1:{HTTP_PORT}"],
            ["http://localhost", closed(f"https://localhost:{hosts.TLS_PORT}"), f"http://{hosts.OWN}:{HTTP_PORT}"],
            *(*ALLOW, "--allow", f"localhost:{HTTP_PORT}"),
        )
        self.event(event="connect", verdict="allow", host="localhost", port=HTTP_PORT)

    def test_either_family_reaches_either(self):
        self.need_ipv6()
        self.serve("127.0.0.1", 4004, servers.Web)
        self.serve("::1", 4006, servers.Web)
        urls = [f"http://{host}:{port}" for host in ("127.0.0.1", "[::1]") for port in (4004, 4006)]
        self.assert_reaches(urls, [], "--allow", "localhost:4004,4006")

    def test_it_never_goes_through_a_proxy(self):
        self.env["http_proxy"] = f"http://{hosts.SPARE}:3128"
        self.assert_reaches([f"http://localhost:{HTTP_PORT}"], [], *ALLOW, "--allow", f"localhost:{HTTP_PORT}")


class Servers(Case):
    def test_they_work_beside_a_rule_for_their_port(self):
        script = f"{web_server('127.0.0.1', HTTP_PORT)} {CURL} http://localhost:{HTTP_PORT}/file http://allowed.test:{HTTP_PORT}"
        self.assertEqual(self.out(script, "--allow", f"allowed.test:{HTTP_PORT}"), f"one\nhello from allowed.test:{HTTP_PORT}")

    def test_they_are_not_seen_outside_unless_published(self):
        box = self.start(f"{web_server('0.0.0.0')} {CURL} http://localhost:3000/file; read")
        self.assertEqual(box.read(), "one")
        self.assertEqual(self.call("curl", "-s", "http://127.0.0.1:3000/file").returncode, 7)


class Browser(Case):
    seconds = 180

    def test_headless_chromium_loads_a_page(self):
        self.need_programs("chromium")
        self.write("index.html", "<body><script>document.body.textContent = 'made by ' + 6 * 7</script>")
        browse = "chromium --headless --no-sandbox --dump-dom"
        done = self.jail(f"{web_server('127.0.0.1')} {browse} http://localhost:3000/")
        self.assertIn("made by 42", done.stdout, done.stderr)

    def test_it_keeps_its_own_sandbox_under_nested(self):
        self.need_programs("chromium")
        done = self.jail("chromium --headless --dump-dom http://allowed.test/", *ALLOW, "--seccomp", "nested")
        self.assertIn("hello from allowed.test", done.stdout, done.stderr)


class Publish(Case):
    def test_either_family_reaches_either(self):
        self.need_ipv6()
        box = self.start(f"{web_server('127.0.0.1', 3004)} {web_server('::1', 3006)} echo up; read", "--publish", "3004,4006:3006")
        self.assertEqual(box.read(), "up")
        urls = [f"http://{host}:{port}/file" for host in ("127.0.0.1", "[::1]") for port in (3004, 4006)]
        self.assertEqual(self.host(f"{CURL} -g {' '.join(urls)}").split(), ["one"] * 4)
        self.assertEqual(self.call("curl", "-s", f"http://{hosts.OWN}:3004/file").returncode, 7)
        self.event(event="inbound", host_port=4006, port=3006)

    def test_bulk_half_close_and_the_last_bytes_before_the_end(self):
        def inside():
            with socket.create_server(("0.0.0.0", 3000)) as server:
                print("up")
                connection, _ = server.accept()
                connection.sendall(client.read_all(connection))

        box = self.start_python(inside, "--publish", "3000")
        self.assertEqual(box.read(), "up")
        data = os.urandom(16 << 20)
        self.assertEqual(hashlib.sha256(client.exchange("127.0.0.1", 3000, data)).digest(), hashlib.sha256(data).digest())

    def test_a_visit_before_the_server_is_up_is_turned_away(self):
        box = self.start(f"read; {web_server('127.0.0.1')} echo up; read", "--publish", "3000")
        self.assertEqual(client.exchange("127.0.0.1", 3000, client.request("x")), b"")
        self.assertEqual(box.ask(), "up")
        replies = []
        visit = lambda: replies.append(client.exchange("127.0.0.1", 3000, client.request("x", line="GET /file HTTP/1.0")))
        threads = [threading.Thread(target=visit) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        self.assertEqual([reply[-4:] for reply in replies], [b"one\n"] * 4)

    def test_mistakes_are_named(self):
        self.assert_stops(["--publish", str(HTTP_PORT)], f"port {HTTP_PORT}", "in use")
        self.assert_stops(["--publish", "3000:x"], "3000:x")
        self.assert_stops(["--publish", "3000", "--allow", "localhost:3000"], "port 3000", "published")
        self.assertEqual(self.out("echo ran", "--publish", f"3000:{HTTP_PORT}"), "ran")
