# SPDX-License-Identifier: MIT
"""Egress under many rules, lookups and connections."""

import resource
import socket
import struct

from lab import client, processes
from lab.harness import ALLOW, SLOWDOWN, Case
from lab.hosts import OTHER, SPARE


class Scale(Case):
    seconds = 300

    def test_ten_thousand_rules(self):
        lines = [f"allow = host{n}.test, *.zone{n}.test, 10.{n >> 8}.{n & 255}.0/24\ndeny = no{n}.test" for n in range(2500)]
        policy = self.write("~/p.conf", "\n".join([*lines, f"allow = allowed.test, {OTHER}"]))
        self.assert_reaches(["https://allowed.test", f"http://{OTHER}"], ["https://denied.test"], "--policy", policy)

    def test_a_million_refused_lookups(self):
        def inside():
            query = client.dns_query(b"n0000000", b"denied", b"test")
            frame = (struct.pack("!H", len(query)) + query).replace(b"0000000", b"%07d")

            def flood(first, count):
                return sum(burst(at) for at in range(first, first + count, 10_000))

            # A connection has one lookup at a time. With only one, each would wait twice for a processor.
            def burst(first):
                connections = [client.connect(client.nameserver(), 53) for _ in range(50)]
                for at, connection in zip(range(first, first + 10_000, 200), connections):
                    connection.sendall(b"".join(frame % n for n in range(at, at + 200)))
                return sum(map(refusals, connections))

            def refusals(connection):
                with connection, connection.makefile("rb") as replies:
                    return sum(replies.read(int.from_bytes(replies.read(2), "big"))[3] & 15 == 3 for _ in range(200))

            print(flood(0, 10_000))
            input()
            print(flood(10_000, 990_000))
            input()
            return client.works()

        box = self.start_python(inside, *ALLOW)
        pids = box.process.pid, processes.gateway().pid
        own = lambda: [process for process in processes.running() if process.pid in pids]
        self.assertEqual(box.read() or box.finish().stderr, "10000")
        before = sum(process.resident_bytes for process in own())
        self.assertEqual(box.ask(), "990000")
        if not any("libasan" in (process.folder / "maps").read_text() for process in own()):
            self.assertLess(sum(process.resident_bytes for process in own()) - before, 2 << 20)
        box.process.stdin.write("\n")
        done = box.finish()
        self.assertEqual(done.stdout, "True")
        self.assertLess(len(done.stderr.splitlines()), 50)
        self.assertLess(self.log.stat().st_size, 1 << 20)
        self.assertEqual(sum(line.get("count", 1) for line in self.events(event="dns", verdict="deny")), 1_000_000)

    def test_ten_thousand_open_connections_or_what_the_limit_on_files_allows(self):
        hundreds = min(100, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 200 - 1)
        listener = socket.create_server((SPARE, 7100), backlog=4096)
        listener.settimeout(60 * SLOWDOWN)
        self.addCleanup(listener.close)

        def inside():
            connections = []
            for _ in range(hundreds):
                batch = [client.connect(SPARE, 7100) for _ in range(100)]
                assert all(connection.recv(1) == b"a" for connection in batch)
                connections += batch
            return sum(connection.recv(1) == b"b" for connection in connections)

        box = self.start_python(inside, "--allow", f"{SPARE}:7100")
        accepted = []
        self.addCleanup(lambda: [connection.close() for connection in accepted])
        for _ in range(hundreds * 100):
            accepted.append(listener.accept()[0])
            accepted[-1].send(b"a")
        for connection in accepted:
            connection.send(b"b")
        self.assertEqual(self.result(box), hundreds * 100)
        self.assertEqual(len(self.events(event="close", bytes_in=2)), hundreds * 100)
