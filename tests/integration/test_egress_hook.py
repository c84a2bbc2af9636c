# SPDX-License-Identifier: MIT
"""The eBPF hook in a real run. EPERM comes from nothing else, so it shows what the hook alone did."""

import ipaddress
import os
import random
import socket

from lab import client, hosts
from lab.harness import ALLOW, Case
from lab.hosts import CDN, OTHER, OTHER_V6, V6

PORTS = (80, 443, 7000, 7001, 8080)
NAMES = ("allowed.test", "wild.test", "a.wild.test", "b.a.wild.test", "other.test")


class WithHook(Case):
    def setUp(self):
        super().setUp()
        self.need_ipv6()
        self.become_root()


class Hook(WithHook):
    def test_connect_and_sendmsg_in_both_families(self):
        def inside():
            def attempt(address, kind):
                with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind) as sock:
                    try:
                        sock.connect((address, 80)) if kind == socket.SOCK_STREAM else sock.sendto(b"x", (address, 80))
                    except OSError as error:
                        return client.error_name(error.errno)
                return "ok"

            tcp = [attempt(address, socket.SOCK_STREAM) for address in (CDN, V6, OTHER, OTHER_V6)]
            return tcp, [attempt(address, socket.SOCK_DGRAM) for address in ("127.0.0.1", "::1", CDN, V6)]

        expected = ["ok", "ok", "EPERM", "EPERM"]
        self.assertEqual(self.python(inside, "--bpf", "require", "--allow", f"{CDN}, [{V6}]"), (expected, expected))
        self.assertIs(self.event(event="start")["layers"]["bpf"], True)
        for address, protocol in ((OTHER, "tcp"), (OTHER_V6, "tcp"), (CDN, "udp"), (V6, "udp")):
            self.assertGreater(self.event(layer="bpf", address=address, protocol=protocol, comm="python3")["pid"], 1)
        self.assertEqual(self.events(layer="gateway", verdict="deny"), [])

    def test_an_ordinary_fetch_reports_nothing(self):
        self.assert_reaches(["https://allowed.test", "-6 http://allowed.test"], [], *ALLOW, "--bpf", "require")
        self.assertEqual(self.events(verdict="deny"), [])

    def test_off_leaves_the_same_policy_to_the_gateway(self):
        self.assert_reaches(["http://allowed.test"], [f"http://{OTHER}"], *ALLOW, "--bpf", "off")
        self.assertIs(self.event(event="start")["layers"]["bpf"], False)
        self.event(layer="gateway", verdict="deny", address=OTHER)


def random_rule(chance):
    low, high = sorted(chance.sample(PORTS[2:], 2))
    ports = chance.choice(["", f":{chance.choice(PORTS)}", f":{low},{high}", ":7000-7001", f":443,{high}"])
    if chance.random() < 0.35:
        return chance.choice([*NAMES, "*.wild.test", "*.a.wild.test", "*"]) + ports
    address = ipaddress.ip_address(chance.choice(hosts.SERVERS))
    prefix = chance.choice([0, 8, 24, 27, 28, 32] if address.version == 4 else [0, 7, 32, 48, 128])
    network = ipaddress.ip_network((address, prefix), strict=False)
    return (f"{network}" if address.version == 4 else f"[{network.network_address}]/{prefix}") + ports


class Agreement(WithHook):
    """For seeded policies, the hook permits exactly what the supervisor allows with the hook off."""

    seconds = 180

    def probe(self, mode, options, changes):
        """The destinations that were not refused with EPERM, and those that the log has as allowed."""
        targets = [*hosts.SERVERS, *NAMES]

        def inside():
            addresses = {}

            def look_up():
                for target in targets:
                    try:
                        addresses[target] = socket.getaddrinfo(target, 0, type=socket.SOCK_STREAM)
                    except socket.gaierror:
                        pass

            look_up()
            for _ in "before the changes", "after them":
                print(input())
            look_up()
            passed = set()
            for target, port in ((target, port) for target in addresses for port in PORTS):
                outcomes = set()
                for family, _, _, _, (address, *_) in addresses[target]:
                    with socket.socket(family) as sock:
                        outcomes.add(client.error_name(sock.connect_ex((address, port))) != "EPERM")
                assert len(outcomes) == 1, f"the families differ for {target}"
                if outcomes.pop():
                    passed.add((target, port))
                    first = client.records(client.client_hello(target)) if port == 443 else client.request(target)
                    client.exchange(target, port, first)
            return sorted(passed)

        self.log.unlink(missing_ok=True)
        box = self.start_python(inside, "--bpf", mode, *options)
        box.ask()
        for change in changes:
            self.subcommand(*change)
        box.ask()
        passed = set(self.result(box))
        # The hook sees a name's address in the box, and cannot know the one outside.
        lines = self.events(event="connect", verdict="allow") + self.events(reason="resolves to a denied address")
        return passed, {(line["host"] or line["address"], line["port"]) for line in lines}

    def test_seeded_policies_with_live_changes(self):
        chance = random.Random(os.environ.get("AGENTJAIL_TEST_SEED", "1"))
        verb = lambda: chance.choice(["allow", "allow", "deny"])
        total = changed = 0
        for _ in range(8):
            options = [word for _ in range(chance.randint(3, 10)) for word in (f"--{verb()}", random_rule(chance))]
            changes = [(verb(), random_rule(chance)) for _ in range(3)]
            with self.subTest(options=options, changes=changes):
                permitted, allowed_with_hook = self.probe("require", options, changes)
                _, allowed = self.probe("off", options, changes)
                self.assertEqual(permitted, allowed)
                self.assertEqual(allowed_with_hook, allowed)
                total += len(allowed)
                changed += len(self.events(event="policy"))
        self.assertGreater(total, 20)
        self.assertGreater(changed, 8)
