# SPDX-License-Identifier: MIT
"""SRV and TXT records, the lookups that programs make by themselves, and those that get no answer."""

import socket
import struct

from lab import client, hosts, servers
from lab.harness import ALLOW, Case

TXT, SRV = 16, 33
SERVICE = "_mongodb._tcp.db.wild.test"
TARGET = struct.pack("!3H", 0, 5, 27017) + b"\2n1\4wild\4test\0"


class Records(Case):
    def setUp(self):
        super().setUp()
        self.need_programs("dig")
        servers.records.update({(SERVICE, SRV): [TARGET], ("db.wild.test", TXT): [b"\x0dreplicaSet=rs"]})

    def test_those_of_an_allowed_service_are_answered(self):
        script = f"""
            getent hosts db.wild.test >/dev/null
            dig +short SRV {SERVICE}; dig +short +tcp SRV {SERVICE.upper()}; dig +short TXT db.wild.test
            dig SRV _ldap._tcp.db.wild.test | grep -o 'NOERROR\\|ANSWER: 0'; dig TXT missing.test | grep -o NXDOMAIN"""
        done = self.jail(script, "--allow", "db.wild.test:27017, missing.test", "--fail-on-deny")
        expected = ["0 5 27017 n1.wild.test."] * 2 + ['"replicaSet=rs"', "NOERROR", "ANSWER: 0", "NXDOMAIN"]
        self.assertEqual((done.returncode, done.stdout.splitlines(), done.stderr), (0, expected, ""))
        self.event(event="dns", verdict="allow", host=SERVICE, type="SRV", rule="db.wild.test:27017")

    def test_a_long_answer_comes_over_tcp(self):
        servers.records["db.wild.test", TXT] = [b"\xc8" + bytes([letter]) * 200 for letter in b"abcdefghij"]
        script = "dig +noedns +ignore TXT db.wild.test | grep -o ' tc '; dig +short TXT db.wild.test | wc -l"
        self.assertEqual(self.out(script, "--allow", "db.wild.test").split(), ["tc", "10"])

    def test_the_box_chooses_no_byte_of_a_query(self):
        names = "_data._tcp.db.wild.test _mongodb._data.db.wild.test _mongodb._tcp._x.db.wild.test _mongodb._tcp.data.wild.test data.wild.test"
        script = f"for name in {names}; do dig +short $name SRV $name TXT; done; dig +short db.wild.test MX {SERVICE} SRV"
        done = self.jail(script, "--allow", "db.wild.test, *.wild.test")
        self.assertEqual((done.stdout, set(servers.seen.names)), ("0 5 27017 n1.wild.test.", {SERVICE}))
        self.assertIn("add --allow data.wild.test", done.stderr)

    def test_a_rule_can_name_any_service_and_deny_one(self):
        servers.records["_own._tcp.db.wild.test", SRV] = [TARGET]
        options = "--allow", "db.wild.test, _own._tcp.db.wild.test", "--deny", SERVICE, "--fail-on-deny"
        done = self.jail(f"dig +short SRV _own._tcp.db.wild.test; dig +short SRV {SERVICE}", *options)
        self.assertEqual((done.returncode, done.stdout), (123, "0 5 27017 n1.wild.test."))
        self.assertNotIn(SERVICE, servers.seen.names)

    def test_a_refusal_names_the_rule_that_works(self):
        done = self.jail(f"dig +short SRV {SERVICE}", "--fail-on-deny")
        self.assertEqual((done.returncode, done.stdout, servers.seen.names), (123, "", []))
        self.assertRegex(done.stderr, r"--allow db\.wild\.test\b")

    def test_harmless_lookups_fail_no_job(self):
        script = f"""
            for type in AAAA HTTPS SVCB MX; do dig $type allowed.test; done
            for name in _http._tcp _grpclb._tcp _8443._https _443._tcp; do dig SRV $name.allowed.test; done
            dig -x {hosts.CDN}; dig SVCB _dns.resolver.arpa; dig AAAA ipv4only.arpa; dig NS .; dig $(uname -n)"""
        done = self.jail(script, *ALLOW, "--fail-on-deny")
        self.assertEqual((done.returncode, done.stderr, servers.seen.names), (0, "", []))
        self.assertEqual(self.jail("dig allowed.test.denied.test", *ALLOW, "--fail-on-deny").returncode, 123)


class Silence(Case):
    def test_names_without_an_answer_delay_no_other(self):
        def inside():
            waiting = [socket.socket() for _ in range(200)]
            for index, connection in enumerate(waiting):
                connection.setblocking(False)
                connection.connect_ex((f"n{index}.{hosts.STALLED_NAME}", 80))
                client.send_dns(client.dns_query(b"stalled", b"test", kind=16)).close()
                if index % 20 == 19:
                    input()  # The lab's resolver would drop a larger burst.
            return client.works("good.wild.test")

        self.addCleanup(servers.released.set)
        box = self.start_python(inside, "--allow", f"*.test, {hosts.STALLED_NAME}")
        for index in range(19, 200, 20):
            self.until(lambda: len(set(servers.seen.names)) > index + 1, "the lookups")
            print(file=box.process.stdin, flush=True)
        self.assertTrue(self.result(box))
