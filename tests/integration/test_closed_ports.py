# SPDX-License-Identifier: MIT
"""connect() in a box ends as it would outside, so that a loop can wait for a server."""

import contextlib
import socket

from lab import client, hosts, servers
from lab.harness import ALLOW, CURL, Case
from lab.hosts import CDN, CLOSED_PORT, ECHO_PORT, SPARE


def knock(host, port):
    """A script that prints whether the port is open."""
    return f"(: </dev/tcp/{host}/{port}) 2>&1 | grep -q 'Connection refused' && echo closed || echo open"


class ClosedPorts(Case):
    @contextlib.contextmanager
    def serving(self, address, port):
        server = servers.Tcp(address, port, servers.Echo)
        servers.start(server)
        try:
            yield
        finally:
            servers.stop(server)

    def assert_follows_the_server(self, host, address, port, *options):
        box = self.shell(*options)
        self.assertEqual(box.ask(knock(host, port)), "closed")
        with self.serving(address, port):
            self.assertEqual(box.ask(knock(host, port)), "open")
            self.until(lambda: (address, port) in servers.seen.ended, "the end of the connection")
        self.assertEqual(box.ask(knock(host, port)), "closed")
        self.assertEqual(box.finish().returncode, 0)
        servers.seen.ended.clear()

    def test_every_kind_of_rule(self):
        for host, address, port, rule in (
            ("127.0.0.1", "127.0.0.1", 5544, "localhost:5544"),
            ("localhost", "127.0.0.1", 5544, "localhost:5500-5600"),
            ("spare.test", SPARE, 5544, "spare.test:5544"),
            ("spare.test", SPARE, 5544, "*.test:5544"),
            ("spare.test", SPARE, 80, "spare.test"),
            ("spare.test", SPARE, 443, "GET https://spare.test/*"),
            (SPARE, SPARE, 5544, f"{SPARE}:5544"),
            (SPARE, SPARE, 443, "203.0.113.0/24"),
        ):
            with self.subTest(rule=rule):
                self.assert_follows_the_server(host, address, port, "--allow", rule, "--fail-on-deny")

    def test_ipv6(self):
        self.need_ipv6()
        self.assert_follows_the_server("::1", "::1", 5544, "--allow", "localhost:5544")
        self.assert_follows_the_server(hosts.V6, hosts.V6, 5544, "--allow", f"[{hosts.V6}]:5544")

    def test_without_ipv6(self):
        self.wrapper = ["probe", "--without-ipv6"]
        self.assert_follows_the_server("spare.test", SPARE, 5544, "--allow", "spare.test:5544")

    def test_under_audit(self):
        self.assert_follows_the_server(SPARE, SPARE, 5544, "--audit")

    def test_a_rule_that_comes_later(self):
        box = self.shell()
        self.assertEqual(self.subcommand("allow", f"{CDN}:{CLOSED_PORT},{ECHO_PORT}").returncode, 0)
        self.assertEqual([box.ask(knock(CDN, port)) for port in (CLOSED_PORT, ECHO_PORT)], ["closed", "open"])

    def test_a_refused_destination_is_closed_beside_an_allowed_one(self):
        self.assertEqual(self.out(f"{knock(CDN, 80)}; {knock('allowed.test', 80)}", *ALLOW).split(), ["closed", "open"])
        self.event(event="connect", verdict="deny", address=CDN)

    def test_a_client_that_tries_both_families_is_refused_once(self):
        script = f"{CURL} http://other.test http://other.test:81 https://private.test 2>/dev/null"
        done = self.jail(script, *ALLOW, "--allow", "other.test:443, private.test")
        for subject in "other.test:80", "other.test:81", "private.test:443":
            self.assertRegex(done.stderr, f"{subject} +once ")

    def test_the_server_gets_one_connection_for_each(self):
        def inside():
            address = socket.gethostbyname("allowed.test")
            return [client.exchange(address, ECHO_PORT, b"%d" % i) for i in range(40)]

        self.assertEqual(self.python(inside, "--allow", f"allowed.test:{ECHO_PORT}"), [b"%d" % i for i in range(40)])
        self.assertEqual(servers.seen.connections, [(CDN, ECHO_PORT)] * 40)

    def test_a_port_that_was_busy_is_seen_to_close(self):
        box = self.shell("--allow", f"{SPARE}:5544")
        with self.serving(SPARE, 5544):
            self.assertEqual(box.ask(f"for i in $(seq 200); do : </dev/tcp/{SPARE}/5544; done && echo done"), "done")
        self.until(lambda: box.ask(knock(SPARE, 5544)) == "closed", "the refusal")

    def test_a_client_that_tries_both_families_meanwhile_is_served(self):
        box = self.start(f"{CURL} --happy-eyeballs-timeout-ms 1 http://{hosts.STALLED_NAME}", "--allow", hosts.STALLED_NAME)
        self.until(lambda: hosts.STALLED_NAME in servers.seen.names, "the lookup")
        servers.released.set()
        self.assertEqual(box.finish().stdout, f"hello from {hosts.STALLED_NAME}")
        self.assertEqual(servers.seen.hosts, [hosts.STALLED_NAME])
