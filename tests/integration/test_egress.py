# SPDX-License-Identifier: MIT
"""What leaves a box and what does not: rules, DNS, the checks of bytes and of addresses, the relay."""

import os
import socket
import struct
import threading

from lab import client, hosts, servers
from lab.harness import ALLOW, CURL, Case, mostly_waits
from lab.hosts import BANNER, BANNER_PORT, CDN, COUNT_PORT, ECHO_PORT, FLOOD_PORT, HELD_PORT, HTTP_PORT, OTHER, TLS_PORT, V6
from lab.refusals import Because


class Rules(Case):
    def test_nothing_leaves_by_default(self):
        urls = ["https://allowed.test", f"http://{CDN}"]
        self.assert_reaches([], urls)
        self.assertEqual((servers.seen.names, servers.seen.connections), ([], []))
        self.assert_reaches(urls, [], *ALLOW, "--allow", CDN)

    def test_a_name_has_the_web_ports_and_no_relatives(self):
        self.assert_reaches(
            ["https://allowed.test", "http://allowed.test", "https://ALLOWED.test"],
            [f"http://allowed.test:{HTTP_PORT}", "http://notallowed.test", "http://a.allowed.test", f"http://{CDN}"],
            *ALLOW,
        )

    def test_ports_in_lists_and_ranges(self):
        self.assert_reaches(
            [f"http://allowed.test:{HTTP_PORT}", "https://allowed.test", f"https://other.test:{TLS_PORT}"],
            ["http://allowed.test", f"https://allowed.test:{TLS_PORT}", f"http://other.test:{HTTP_PORT}"],
            *("--allow", f"allowed.test:443,{HTTP_PORT}, other.test:{TLS_PORT - 100}-{TLS_PORT}"),
        )

    def test_wildcards_and_deny(self):
        self.assert_reaches(
            ["http://a.wild.test", "http://a.b.wild.test", "https://web.wild.test"],
            ["http://wild.test", "http://no.wild.test", "http://web.wild.test"],
            *("--allow", "*.wild.test", "--deny", "no.wild.test", "--deny", "web.wild.test:80"),
        )

    def test_any_name_is_no_address_and_nothing_private(self):
        self.assert_reaches(
            ["https://allowed.test", "http://other.test"],
            [f"http://{CDN}", "http://private.test", "http://denied.test"],
            *("--allow", "*", "--deny", "denied.test"),
        )

    def test_addresses_and_ranges(self):
        self.assert_reaches(
            [f"http://{OTHER}", f"https://{OTHER}", f"http://{hosts.PRIVATE}:{HTTP_PORT}"],
            [f"http://{CDN}", f"http://{hosts.PRIVATE}", "http://other.test"],
            *("--allow", "203.0.113.0/24", "--deny", CDN, "--allow", f"10.0.0.0/8:{HTTP_PORT}"),
        )

    def test_the_widest_range_leaves_out_loopback_and_link_local(self):
        refused = ["http://127.0.0.1", f"http://{hosts.LINK_LOCAL}", Because("http://0.0.0.0", r"curl: \((7|52|55|56)\)")]
        self.assert_reaches([f"http://{CDN}"], refused, "--allow", "0.0.0.0/0")

    def test_ipv6(self):
        self.need_ipv6()
        self.assert_reaches(
            [f"http://[{V6}]", "-4 https://six.test", "-6 https://allowed.test", f"http://[::ffff:{OTHER}]"],
            [f"http://[{hosts.OTHER_V6}]", f"http://[::ffff:{CDN}]"],
            *(*ALLOW, "--allow", f"[{V6}], six.test, {OTHER}"),
        )

    def test_a_scheme_states_the_check(self):
        self.assert_reaches(
            [f"https://allowed.test:{TLS_PORT}", "-H 'Host: denied.test' http://other.test"],
            [f"--connect-to denied.test:{TLS_PORT}:allowed.test: https://denied.test:{TLS_PORT}"],
            *("--allow", f"https://allowed.test:{TLS_PORT}", "--allow", "tcp://other.test:80"),
        )

    def test_offline_drops_every_allow(self):
        self.assert_reaches([], ["http://allowed.test"], *ALLOW, "--offline")
        self.event(verdict="deny", host="allowed.test", reason="the run is --offline")
        self.assert_reaches(["http://allowed.test"], [], *ALLOW)

    def test_rules_that_cannot_work_stop_the_run(self):
        self.assert_stops(["--allow", "allowed.test:53"], "port 53")
        self.assert_stops(["--allow", "allowed.test:1-65535"], "4096 listening ports")

    def test_no_udp_leaves(self):
        targets = ["allowed.test", CDN]
        script = "".join(f"echo x > /dev/udp/{target}/{hosts.UDP_PORT};" for target in targets)
        options = "--allow", f"allowed.test:80,{hosts.UDP_PORT}", "--allow", f"{CDN}:{hosts.UDP_PORT}"
        self.assertIn("hello", self.out(f"{script} {CURL} http://allowed.test", *options))
        self.event(verdict="deny", protocol="udp", host="allowed.test")
        self.event(verdict="deny", protocol="udp", address=CDN)
        self.host(f"echo outside > /dev/udp/{CDN}/{hosts.UDP_PORT}")
        self.until(lambda: servers.seen.datagrams, "the datagram")
        self.assertEqual(servers.seen.datagrams, [b"outside\n"])


class Dns(Case):
    def test_lookups_are_answered_inside(self):
        self.need_programs("dig")
        script = f"""
            dig +short a.wild.test; dig +short +tcp @{hosts.RESOLVER} a.wild.test; dig +short b.wild.test
            dig +short TXT a.wild.test; dig @{hosts.RESOLVER} data.denied.test | grep -o NXDOMAIN"""
        first, again, second, refused = self.out(script, "--allow", "*.wild.test").split()
        self.assertEqual((first, refused), (again, "NXDOMAIN"))
        self.assertNotIn(second, (first, CDN))
        self.assertEqual(servers.seen.names, [])

    def test_malformed_queries_harm_nothing(self):
        def inside():
            query = client.dns_query(b"allowed", b"test")
            for packet in (b"", query[:5], query[:14], query[:12] + b"\xc0\x0c\0\1\0\1", bytes([255]) * 4000):
                client.send_dns(packet).close()
                client.exchange(client.nameserver(), 53, struct.pack("!H", len(packet)), packet)
            return client.works()

        self.assertTrue(self.python(inside, *ALLOW))

    def test_a_stalled_lookup_holds_up_nothing_else(self):
        def inside():
            served = []
            threads = [threading.Thread(target=lambda: served.append(client.works("stalled.test"))) for _ in range(100)]
            [thread.start() for thread in threads]
            input()
            print(client.works())
            [thread.join() for thread in threads]
            return served

        box = self.start_python(inside, *ALLOW, "--allow", hosts.STALLED_NAME)
        self.until(lambda: hosts.STALLED_NAME in servers.seen.names, "the lookup")
        self.assertEqual(box.ask(), "True")
        self.assertEqual(servers.seen.hosts, ["allowed.test"])
        servers.released.set()
        self.assertEqual(self.result(box), [True] * 100)

    def test_a_stalled_lookup_does_not_keep_the_run(self):
        box = self.start(f": </dev/tcp/stalled.test/{ECHO_PORT} & read", "--allow", f"stalled.test:{ECHO_PORT}")
        self.addCleanup(servers.released.set)
        self.until(lambda: hosts.STALLED_NAME in servers.seen.names, "the lookup")
        box.ask()
        self.assertEqual(box.finish().returncode, 0)
        self.event(event="close", host="stalled.test", error="the run ended first")

    def test_a_name_that_does_not_exist_is_no_refusal(self):
        done = self.jail(f"{CURL} http://missing.test; cat /run/agentjail/denied", "--allow", "missing.test", "--fail-on-deny")
        self.assertEqual((done.returncode, done.stdout), (0, ""))
        self.assertIn("error", self.event(event="close", host="missing.test"))


class FirstBytes(Case):
    def test_sni_must_be_the_name(self):
        def inside():
            hellos = [client.client_hello(name) for name in ("denied.test", None, "allowed.test")]
            return [client.is_server_hello(client.exchange("allowed.test", 443, client.records(h))) for h in hellos]

        self.assertEqual(self.python(inside, *ALLOW), [False, False, True])
        self.assertEqual(servers.seen.spoken, [(CDN, 443)])
        self.assertNotIn("suggest", self.event(verdict="deny", host="denied.test", via="allowed.test"))

    def test_a_long_hello_in_many_records_passes(self):
        def inside():
            wire = client.records(client.with_extension(client.client_hello("allowed.test"), 0xFE0D, bytes(3000)), 100)
            pieces = [wire[at : at + 333] for at in range(0, len(wire), 333)]
            return client.is_server_hello(client.exchange("allowed.test", 443, *pieces))

        self.assertTrue(self.python(inside, *ALLOW))

    def test_every_host_header_must_be_the_name(self):
        def inside():
            good, bad = client.request("allowed.test"), client.request("denied.test")
            client.exchange("allowed.test", 80, client.request("allowed.test", "Host: denied.test"))
            client.exchange("allowed.test", 80, client.request("allowed.test", line="GET http://denied.test/ HTTP/1.1"))
            return client.exchange("allowed.test", 80, good + good + bad + good).count(b"hello from")

        self.assertEqual(self.python(inside, *ALLOW), 2)
        self.assertEqual(servers.seen.hosts, ["allowed.test"] * 2)

    def test_malformed_or_endless_bytes_close_only_their_connection(self):
        def inside():
            bystander = client.connect("allowed.test", ECHO_PORT)
            endless_tls = [client.records(b"\x01\xff\xff\xff" + bytes(1 << 20))]
            endless_http = [b"GET / HTTP/1.1\r\n", b"A: b\r\n" * (1 << 18)]
            cases = ((443, [b"SSH-2.0-x\r\n"]), (443, endless_tls), (80, [b"\0\1\2\r\n\r\n"]), (80, endless_http))
            cut = [client.is_cut_off("allowed.test", port, pieces) for port, pieces in cases]
            bystander.sendall(b"x")
            return cut, bystander.recv(1)

        self.assertEqual(self.python(inside, "--allow", f"allowed.test:80,443,{ECHO_PORT}"), ([True] * 4, b"x"))
        self.assertEqual(servers.seen.spoken, [])


class Resolved(Case):
    def urls(self, *addresses):
        servers.zone.update({f"n{index}.inner.test": [address] for index, address in enumerate(addresses)})
        return [f"http://n{index}.inner.test" for index in range(len(addresses))]

    def test_private_ranges_need_allow_private(self):
        vpn, *private = self.urls(hosts.VPN, hosts.PRIVATE, hosts.CARRIER)
        self.assert_reaches([vpn], private, "--allow", "*.inner.test")
        self.event(verdict="deny", address=hosts.PRIVATE, suggest="allow-private = n1.inner.test")
        self.assert_reaches(private, [], "--allow-private", "*.inner.test")

    def test_no_name_leads_to_this_machine(self):
        public, *inner = self.urls(CDN, "127.0.0.1", "0.0.0.0", hosts.OWN, hosts.LINK_LOCAL, "28.0.0.2")
        self.assert_reaches([public], inner, "--allow-private", "*.inner.test")
        self.assertEqual(servers.seen.connections, [(CDN, 80)])
        self.assertEqual(len(self.events(event="connect", verdict="deny")), len(inner))

    def test_nor_in_any_ipv6_wrapping(self):
        self.need_ipv6()
        wrapped = "::1", "::ffff:127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::", f"::ffff:{hosts.OWN}", hosts.OWN_V6
        private, *inner = self.urls(hosts.PRIVATE_V6, *wrapped)
        self.assert_reaches([private], inner, "--allow-private", "*.inner.test")
        self.assertEqual(len(self.events(event="connect", verdict="deny")), len(inner))

    def test_only_the_addresses_that_pass_are_dialled(self):
        servers.zone["mixed.test"] = ["127.0.0.1", hosts.PRIVATE, OTHER, CDN]
        self.assert_reaches(["http://mixed.test"], ["http://other.test"], "--allow", "*", "--deny", "203.0.113.16/28")
        self.assertEqual(servers.seen.connections, [(CDN, 80)])

    def test_a_dead_address_gives_way_to_the_next(self):
        self.write_system_file("hosts", f"{hosts.SPARE} two.test\n{CDN} two.test\n")
        self.write_system_file("host.conf", "multi on\n")
        self.assert_reaches(["http://two.test"], [], "--allow", "two.test")
        self.event(event="close", address=CDN)


class Relay(Case):
    def test_half_close_in_both_directions(self):
        def inside():
            counted = client.exchange("allowed.test", COUNT_PORT, bytes(20 << 20))
            with client.connect("allowed.test", BANNER_PORT) as connection:
                banner = client.read_all(connection)
                connection.sendall(b"after your end")
            return int(counted), banner

        self.assertEqual(self.python(inside, "--allow", f"allowed.test:{COUNT_PORT},{BANNER_PORT}"), (20 << 20, BANNER))
        self.until(lambda: servers.seen.requests, "the last bytes")
        self.assertEqual(servers.seen.requests[0].body, b"after your end")
        self.event(event="close", port=COUNT_PORT, bytes_out=20 << 20, bytes_in=8)

    def test_bytes_arrive_unchanged_on_many_connections_at_once(self):
        def inside():
            intact = []

            def echo():
                data = os.urandom(1 << 20)
                with client.connect("allowed.test", ECHO_PORT) as connection:
                    send = lambda: (connection.sendall(data), connection.shutdown(socket.SHUT_WR))
                    threading.Thread(target=send).start()
                    intact.append(client.read_all(connection) == data)

            threads = [threading.Thread(target=echo) for _ in range(20)]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
            return intact

        self.assertEqual(self.python(inside, "--allow", f"allowed.test:{ECHO_PORT}"), [True] * 20)

    def test_a_slow_reader_on_either_side_slows_only_its_sender(self):
        def inside():
            unread = client.connect("allowed.test", FLOOD_PORT)
            held = client.connect("allowed.test", HELD_PORT)
            sent = client.fill(held, 256 << 20)
            print(client.works())
            input()
            held.shutdown(socket.SHUT_WR)
            return sent, int(client.read_all(held)), len(unread.recv(1))

        box = self.start_python(inside, "--allow", f"allowed.test:80,{FLOOD_PORT},{HELD_PORT}")
        self.assertEqual(box.read(), "True")
        self.assertLess(sum(servers.seen.flooded), hosts.FLOOD_BYTES / 2)
        servers.released.set()
        box.process.stdin.write("\n")
        sent, counted, flooded = self.result(box)
        self.assertLess(sent, 128 << 20)
        self.assertEqual((counted, flooded), (sent, 1))

    def test_a_closed_port_is_a_failure_and_no_refusal(self):
        done = self.jail(f"{CURL} http://spare.test || echo failed", "--allow", "spare.test", "--fail-on-deny")
        self.assertEqual((done.returncode, done.stdout), (0, "failed"))
        self.event(event="close", host="spare.test", error="Connection refused")


@mostly_waits
class SilentConnection(Case):
    seconds = 90

    def test_outlasts_every_deadline_of_its_setting_up(self):
        script = f"exec 3<>/dev/tcp/allowed.test/{ECHO_PORT}; sleep 32; echo still >&3; head -1 <&3"
        self.assertEqual(self.out(script, "--allow", f"allowed.test:{ECHO_PORT}"), "still")


class WithoutIpv6(Case):
    def setUp(self):
        super().setUp()
        self.wrapper = ["probe", "--without-ipv6"]

    def test_names_and_addresses_work(self):
        self.assert_reaches(
            ["https://dual.test", f"http://allowed.test:{HTTP_PORT}", f"http://{OTHER}", f"http://localhost:{HTTP_PORT}"],
            ["http://denied.test", Because("http://six.test", r"curl: \(7\)"), f"http://{CDN}:{hosts.CLOSED_PORT}"],
            *("--allow", f"dual.test, six.test, allowed.test:{HTTP_PORT}, {OTHER}, [{V6}]:{TLS_PORT}, localhost:{HTTP_PORT}"),
        )
        self.event(verdict="deny", address=CDN, port=hosts.CLOSED_PORT)

    def test_names_get_no_ipv6_address(self):
        self.need_programs("dig")
        self.assertEqual(self.out("dig +short allowed.test AAAA allowed.test A", *ALLOW), "28.0.0.2")

    def test_publish_works(self):
        box = self.start("exec python3 -um http.server -b 127.0.0.1 3000", "--publish", "3000")
        self.assertIn("Serving", box.read())
        self.assertEqual(self.host(f"{CURL} http://127.0.0.1:3000/file"), "one")
