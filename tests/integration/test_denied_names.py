# SPDX-License-Identifier: MIT
"""A denied name is not reached through an allowed address or an unchecked port."""

import ast
import contextlib
import socket
import time

from lab import client, hosts, servers
from lab.harness import CURL, Case
from lab.hosts import BANNER_PORT, CDN, ECHO_PORT, HTTP_PORT, TLS_PORT

DENY = ("--deny", "denied.test")
ECHO = ("--allow", f"{CDN}:{ECHO_PORT}")
CONNECT = b"CONNECT allowed.test:443 HTTP/1.1\r\n\r\n"


def fetch(name, scheme="https", port=443):
    return f"{CURL} --resolve {name}:{port}:{CDN} {scheme}://{name}:{port}/"


def hello(name):
    return client.records(client.client_hello(name))


class Clients(Case):
    def assert_denied(self, command, *options):
        """`command` has NAME where a name goes."""
        box = self.shell(*options, *DENY)
        self.assertIn("hello from allowed.test", box.ask(command.replace("NAME", "allowed.test")))
        self.assertNotIn("hello", box.ask(command.replace("NAME", "denied.test")))
        done = box.finish()
        self.assertRegex(done.stderr, r"denied\.test:\d+ +once +denied by a rule")
        self.assertNotIn("data was lost", done.stderr)
        self.assertEqual(set(servers.seen.hosts), {"allowed.test"})

    def test_at_an_allowed_address(self):
        for options in ((), ("--inspect",)):
            self.assert_denied(fetch("NAME"), "--allow", CDN, *options)
            self.assert_denied(f"{CURL} -H 'Host: NAME' http://{CDN}/", "--allow", CDN, *options)
        self.assertEqual(len(self.events(verdict="deny", host="denied.test", via=CDN)), 4)

    def test_at_an_unchecked_port_of_an_allowed_name(self):
        self.assert_denied(f"{CURL} --connect-to ::wild.test:{TLS_PORT} https://NAME/", "--allow", f"wild.test:{TLS_PORT}")
        self.assert_denied(f"{CURL} --connect-to ::wild.test:443 https://NAME/", "--allow", "tcp://wild.test:443")

    def test_through_an_allowed_proxy(self):
        self.serve("127.0.0.1", 3128, servers.Web)
        self.assert_denied(f"{CURL} -x http://127.0.0.1:3128 http://NAME/", "--allow", "localhost:3128")

    def test_a_denial_of_some_requests_covers_a_connection_that_cannot_be_inspected(self):
        got = self.out(f"{fetch('allowed.test')}; {fetch('denied.test')}; true", "--allow", CDN, "--deny", "https://denied.test/admin/*")
        self.assertEqual(got, "hello from allowed.test")
        self.event(verdict="deny", host="denied.test", via=CDN)

    def test_a_live_denial_cuts_an_open_connection(self):
        script = f"exec 3<>/dev/tcp/{CDN}/{HTTP_PORT}; printf 'GET / HTTP/1.1\\r\\nHost: denied.test\\r\\n\\r\\n' >&3; cat <&3; read"
        box = self.start(script, "--allow", f"{CDN}:{HTTP_PORT}")
        self.assertIn("200", box.read())
        self.assertEqual(self.subcommand("deny", "denied.test").returncode, 0)
        self.until(lambda: self.events(event="close", error="cut by a change of policy"), "the cut")


class Bytes(Case):
    def passes(self, samples, *options):
        """For each sample, whether the server echoes all of it and closes in good order: when sent whole, and in pieces."""
        self.write("samples", repr(samples))

        def talk():
            def echo(sample, step):
                with client.connect(CDN, ECHO_PORT) as connection, contextlib.suppress(OSError):
                    for at in range(0, len(sample), step):
                        connection.sendall(sample[at : at + step])
                        time.sleep(0.002)
                    connection.shutdown(socket.SHUT_WR)
                    return connection.makefile("rb").read()

            with open("samples") as file:
                samples = ast.literal_eval(file.read())
            return [{echo(sample, len(sample) // parts + 1) == sample for parts in (1, 7)} for sample in samples]

        return self.python(talk, *ECHO, *options)

    def test_no_spelling_or_place_hides_the_name(self):
        get = client.request("allowed.test")
        samples = [
            *(hello(name) for name in ("denied.test", "DENIED.Test", "denied.test.", "a.wild.test")),
            hello("denied.test.x").replace(b"test.x", b"test.."),
            client.records(client.client_hello("denied.test"), 20),
            b"GET / HTTP/1.0\r\nHost: denied.test",
            *(client.request(name) for name in ("Denied.TEST", "denied.test.", "denied.test:1", "denied%2etest", hosts.OTHER)),
            b"\r\nGET / HTTP/1.0\nhOsT :\tdenied.test \n\n",
            b"GET / HTTP/1.1\r\nHost:\r\n denied.test\r\n\r\n",
            client.request("allowed.test", "Host: denied.test"),
            client.request("allowed.test", line="GET http://me@denied.test/ HTTP/1.1"),
            client.request("allowed.test", line="CONNECT denied.test:443 HTTP/1.1"),
            client.request("allowed.test", line="CONNECT other.test:22 HTTP/1.1"),
            CONNECT + hello("denied.test"),
            get + client.request("denied.test"),
            client.request("allowed.test", "Content-Length: 99999", line="PUT / HTTP/1.1") + bytes(99999) + client.request("denied.test"),
        ]
        self.assertEqual(self.passes(samples, "--deny", f"denied.test, *.wild.test, other.test:22, {hosts.OTHER}"), [{False}] * len(samples))
        self.assertEqual(self.passes(samples), [{True}] * len(samples))

    def test_all_else_passes_unchanged(self):
        samples = [
            *(hello(name) for name in ("allowed.test", "notdenied.test", None)),
            *(client.request(name) for name in ("allowed.test", CDN, "[2001:db8::1]:80", "")),
            client.request("allowed.test", "Referer: http://denied.test/", line="GET /?http://denied.test/ HTTP/1.1"),
            client.request("allowed.test", line="PUT / HTTP/1.1") + b"Host: denied.test\n" + bytes(99999) + client.request("other.test"),
            CONNECT + hello("allowed.test"),
            b"EHLO denied.test\r\nHost: denied.test\r\n",
            b"no line break",
            b"\x16\x00binary",
        ]
        self.assertEqual(self.passes(samples, *DENY), [{True}] * len(samples))
        self.assertEqual(self.events(verdict="deny"), [])

    def test_a_server_may_speak_first(self):
        self.assertIn("SSH", self.out(f"head -1 < /dev/tcp/{CDN}/{BANNER_PORT}", "--allow", f"{CDN}:{BANNER_PORT}", *DENY))
