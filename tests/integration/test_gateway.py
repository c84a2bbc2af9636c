# SPDX-License-Identifier: MIT
"""The gateway: its checks of first bytes, its relay, and what bad input and load do to it."""

import contextlib
import hashlib
import itertools
import os
import random
import resource
import select
import signal
import socket
import socketserver
import struct
import sys
import time

from lab import client, hosts, layout, processes, servers
from lab.harness import ALLOW, CURL, Case

NAME = "allowed.test"
PORTS = ("--allow", f"{NAME}:80,443,{hosts.BANNER_PORT},{hosts.COUNT_PORT}-{hosts.HELD_PORT}")
SPARE = ("--allow", "spare.test:80,9000")
BANNER_PORT, COUNT_PORT, ECHO_PORT = hosts.BANNER_PORT, hosts.COUNT_PORT, hosts.ECHO_PORT
FLOOD_PORT, HELD_PORT = hosts.FLOOD_PORT, hosts.HELD_PORT
MANY = 10000


def reached():
    return [f"{request.method} {request.path}" for request in servers.seen.requests]


def growth_of(process):
    """How far its memory has ever been above what it is in `process`, in bytes."""
    peak = processes.parse_status((process.folder / "status").read_text())["VmHWM"]
    return int(peak.split()[0]) * 1024 - process.resident_bytes


class Gateway(Case):
    def serve_raw(self, talk, port=9000):
        """At spare.test, calls talk(socket) for each connection."""

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                talk(self.request)

        self.serve(hosts.SPARE, port, Handler)


class Hello(Gateway):
    def test_real_hellos_pass_however_they_are_cut(self):
        def talk():
            plain = client.client_hello(NAME)
            large = client.with_extension(client.with_extension(plain, 0xFE0D, bytes(200)), 0x7A7A, bytes(9000))
            ways = [[client.records(plain)], [client.records(large, 100)], [client.records(client.client_hello("ALLOWED.Test"))]]
            ways.append([bytes([byte]) for byte in client.records(plain)])
            return [client.is_server_hello(client.exchange(NAME, 443, *way)) for way in ways]

        self.assertEqual(self.python(talk, *ALLOW), [True] * 4)

    def test_any_other_hello_reaches_no_server(self):
        def talk():
            good = client.client_hello(NAME)
            second = client.with_extension(good, 0, b"\0\x0e\0\0\x0bdenied.test")
            bad = [client.records(hello) for hello in (client.client_hello("denied.test"), client.client_hello(None), second)]
            bad += [client.records(good)[:-1], client.request(NAME), b"SSH-2.0-x\r\n", b"\x16\3\1\0\0" * 9, random.Random(1).randbytes(999)]
            return {client.exchange(NAME, 443, sent) for sent in bad}, client.is_server_hello(client.exchange(NAME, 443, client.records(good)))

        self.assertEqual(self.python(talk, *ALLOW), ({b""}, True))
        self.assertEqual(servers.seen.spoken, [(hosts.CDN, 443)])
        self.assertIn("SNI", self.event(event="connect", verdict="deny", host="denied.test")["reason"])
        self.event(event="connect", verdict="deny", reason="not TLS")


class Host(Gateway):
    def test_every_request_of_a_connection_is_checked(self):
        def talk():
            inner = client.request("denied.test", line="GET /body HTTP/1.1")
            post = client.request(NAME, f"Content-Length: {len(inner)}", line="POST /first HTTP/1.1") + inner
            reply = client.exchange(NAME, 80, post + client.request("denied.test") + client.request(NAME))
            return [line[9:12] for line in reply.splitlines() if line.startswith(b"HTTP/")]

        self.assertEqual(self.python(talk, *ALLOW), [b"200", b"403"])
        self.assertEqual(reached(), ["POST /first"])
        self.event(event="connect", verdict="deny", host="denied.test")

    def test_what_a_server_could_misread_is_refused(self):
        def talk():
            bad = [
                client.request(NAME, "Host: denied.test"),
                client.request(NAME, "Host : denied.test"),
                client.request(NAME, "A: b\nHost: denied.test"),
                client.request(NAME, "A: b", " folded"),
                client.request(NAME, "Content-Length: 1", "Transfer-Encoding: chunked"),
                client.request(NAME, "Content-Length: -1"),
                client.request(NAME, line="GET http://denied.test/ HTTP/1.1"),
                client.request(NAME, line="CONNECT denied.test:443 HTTP/1.1"),
                b"GET / HTTP/1.0\r\n\r\n",
                b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
                client.records(client.client_hello(NAME)),
            ]
            return {client.exchange(NAME, 80, sent)[:12] for sent in bad}, client.works()

        self.assertEqual(self.python(talk, *ALLOW), ({b"HTTP/1.1 403"}, True))
        self.assertEqual(servers.seen.spoken, [(hosts.CDN, 80)])

    def test_large_bodies_do_not_hide_the_next_request(self):
        data = os.urandom(5 << 20)
        self.write("data", data)
        upload = f"-sS --data-binary @data http://{NAME}/"
        script = f"curl {upload} --next -H 'Transfer-Encoding: chunked' {upload} --next -H 'Host: denied.test' {upload}"
        self.assertIn("agentjail refused", self.out(script, *ALLOW))
        self.assertEqual([request.body == data for request in servers.seen.requests], [True, True])
        self.assertEqual(len(servers.seen.connections), 1)

    def test_a_websocket_passes_once_the_server_accepts_it(self):
        def echo(connection):
            connection.recv(999)
            connection.sendall(b"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n")
            connection.sendall(connection.recv(999))

        def talk():
            asks = ("Connection: upgrade", "Upgrade: websocket")
            accepted = client.exchange("spare.test", 80, client.request("spare.test", *asks) + b"\x81\2hi")
            ignored = client.exchange(NAME, 80, client.request(NAME, *asks) + client.request("denied.test"))
            return accepted[-4:], b" 403 " in ignored

        self.serve_raw(echo, 80)
        self.assertEqual(self.python(talk, *ALLOW, *SPARE), (b"\x81\2hi", True))
        self.assertEqual(servers.seen.hosts, [NAME])


class BadInput(Gateway):
    def assert_only_itself_suffers(self, function):
        """`function` waits for a line, and returns True if all was cut off and all else still works."""
        box = self.start_python(function, *PORTS)
        gateway = processes.gateway()
        self.assertEqual(box.ask(), "done")
        self.assertLess(growth_of(gateway), 16 << 20)
        self.assertIs(self.result(box), True)

    def test_endless_tls_and_http(self):
        def talk():
            input()
            bystander = client.connect(NAME, ECHO_PORT)
            chunked = client.request(NAME, "Transfer-Encoding: chunked", line="POST / HTTP/1.1")
            streams = [
                (443, b"\x16\3\1\0\4\1\xff\xff\xff", b"\x16\3\1\0\1a"),
                (443, b"\x16\3\1\0\4\1\0\x70\0", b"\x16\3\1\0\1a"),
                (443, b"", b"\x16\3\1\0\0"),
                (80, b"GET /", b"a"),
                (80, b"GET / HTTP/1.1\r\n", b"A: b\r\n"),
                (80, b"", b"\r\n"),
                (80, chunked + b"1;", b"a"),
                (80, chunked + b"0\r\n", b"A: b\r\n"),
            ]
            survivors = []
            for port, start, piece in streams:
                with client.connect(NAME, port) as connection, contextlib.suppress(ConnectionError):
                    for sent in itertools.chain([start], itertools.repeat(piece * (65536 // len(piece)), 4096)):
                        connection.sendall(sent)
                    survivors.append((start, piece))
            print("done")
            sys.stdin.read()
            bystander.sendall(b"here")
            return survivors or (bystander.recv(9) == b"here" and client.works())

        self.assert_only_itself_suffers(talk)

    def test_malformed_and_endless_dns(self):
        def talk():
            input()
            chance, good = random.Random(1), client.dns_query(b"allowed", b"test")
            packets = [good[:length] for length in range(len(good))] + [chance.randbytes(size) for size in range(0, 3000, 7)]
            packets += [good[:12] + b"\xc0\x0c\0\1\0\1", client.dns_query(*[b"a" * 63] * 5), client.dns_query(b"\x1b[2J\0.\n")]
            for packet in packets:
                client.send_dns(packet).close()
            endless = [b"\xff\xff" + bytes(65535), b"\0\0", b"\0\3abc", len(good).to_bytes(2, "big") + good]
            cut = [client.is_cut_off(client.nameserver(), 53, itertools.repeat(piece, 9000)) for piece in endless]
            print("done")
            sys.stdin.read()
            return all(cut) and client.works()

        self.assert_only_itself_suffers(talk)
        self.assertEqual(set(servers.seen.names), {NAME})
        self.assertNotIn("\x1b", self.log.read_text())

    def test_clients_that_say_nothing_hold_nobody_up(self):
        def talk():
            input()
            silent = [client.connect(host, port) for host, port in [(NAME, 443), (NAME, 80), (client.nameserver(), 53)] * 200]
            for connection in silent[::2]:
                connection.sendall(b"\0")
            print("done")
            sys.stdin.read()
            query = client.dns_query(b"allowed", b"test")
            reply = client.exchange(client.nameserver(), 53, len(query).to_bytes(2, "big") + query)
            return reply[2:4] == query[:2] and client.works()

        self.assert_only_itself_suffers(talk)
        self.assertEqual(servers.seen.spoken, [(hosts.CDN, 80)])


class Relay(Gateway):
    def test_either_side_may_half_close_first(self):
        def talk():
            with client.connect(NAME, BANNER_PORT) as connection:
                banner = client.read_all(connection)
                connection.sendall(b"after its end")
            return banner, client.exchange(NAME, COUNT_PORT, bytes(9 << 20)), client.exchange(NAME, COUNT_PORT)

        self.assertEqual(self.python(talk, *PORTS), (hosts.BANNER, b"%d" % (9 << 20), b"0"))
        self.until(lambda: [request.body for request in servers.seen.requests] == [b"after its end"], "the last bytes")
        self.event(event="close", port=COUNT_PORT, bytes_out=9 << 20, bytes_in=7)

    def test_many_streams_both_ways_stay_apart(self):
        def talk():
            import threading

            def stream(seed):
                data = random.Random(seed).randbytes(2 << 20)
                connection = client.connect(NAME, ECHO_PORT)
                threading.Thread(target=lambda: (connection.sendall(data), connection.shutdown(socket.SHUT_WR))).start()
                intact.append(client.read_all(connection) == data)

            intact = []
            threads = [threading.Thread(target=stream, args=[seed]) for seed in range(24)]
            for step in (threading.Thread.start, threading.Thread.join):
                list(map(step, threads))
            return intact

        self.assertEqual(self.python(talk, *PORTS), [True] * 24)

    def test_a_reset_is_passed_on_after_the_last_words(self):
        def reset(connection):
            connection.recv(1)
            connection.sendall(b"sorry")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            connection.close()

        def talk():
            connection, got = client.connect("spare.test", 9000), b""
            connection.sendall(b"a")
            try:
                while piece := connection.recv(9):
                    got += piece
            except ConnectionResetError:
                return got

        self.serve_raw(reset)
        self.assertEqual(self.python(talk, *SPARE), b"sorry")

    def test_a_stalled_server_stalls_only_its_client(self):
        def talk():
            connection = client.connect(NAME, HELD_PORT)
            sent = client.fill(connection, 1 << 30)
            print(sent < 128 << 20 and client.works())
            input()
            connection.shutdown(socket.SHUT_WR)
            return int(client.read_all(connection)) == sent

        box = self.start_python(talk, *PORTS)
        self.assertEqual(box.read(), "True")
        servers.released.set()
        self.assertEqual(box.ask(), "True")

    def test_a_stalled_client_stalls_only_its_server(self):
        def talk():
            input()
            connection, total = client.connect(NAME, FLOOD_PORT), 0
            select.select([connection], [], [])
            print(all(client.works() for _ in range(50)))
            input()
            while piece := connection.recv(1 << 20):
                total += len(piece)
            print(total)
            sys.stdin.read()

        box = self.start_python(talk, *PORTS)
        gateway = processes.gateway()
        self.assertEqual(box.ask(), "True")
        self.assertLess(sum(servers.seen.flooded), hosts.FLOOD_BYTES // 2)
        self.assertEqual(int(box.ask()), hosts.FLOOD_BYTES)
        self.assertLess(growth_of(gateway), 16 << 20)

    def test_what_was_sent_before_the_exit_arrives(self):
        data, digests = os.urandom(2 << 20), []
        self.write("data", data)
        self.serve_raw(lambda connection: digests.append(hashlib.sha1(connection.makefile("rb").read()).digest()))
        self.jail("cat data > /dev/tcp/spare.test/9000", *SPARE)
        self.until(lambda: digests, "the upload")
        self.assertEqual(digests, [hashlib.sha1(data).digest()])

    def test_idle_connections_have_no_timer_and_wake_nobody(self):
        def talk():
            kept = [client.connect(NAME, ECHO_PORT), client.connect(NAME, 80)]
            for _ in range(2):
                for connection in kept:
                    connection.sendall(client.request(NAME, line="HEAD / HTTP/1.1"))
                print(all(b"HTTP" in connection.recv(999) for connection in kept))
                input()

        def switches():
            own = (process for process in processes.running() if "agentjail" in process.status["Name"])
            return {process.pid: process.status["voluntary_ctxt_switches"] for process in own}

        def is_quiet():
            before = switches()
            time.sleep(1.2)
            return len(before) >= 3 and switches() == before

        for options in ((), ("--inspect",)):
            box = self.start_python(talk, *PORTS, *options)
            self.assertEqual(box.read(), "True")
            self.until(is_quiet, "a second without a wake-up")
            self.assertEqual(box.ask(), "True")
            box.finish()


class Scale(Gateway):
    seconds = 180
    HOLD = f"""
import resource, socket
resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
listener, held = socket.create_server(("{hosts.SPARE}", 9000), backlog=4096), []
print(flush=True)
while True:
    held.append(listener.accept()[0])
    held[-1].sendall(b"a")
"""

    def hold_connections(self):
        self.spawn(layout.PYTHON, "-c", self.HOLD).stdout.readline()

    def test_ten_thousand_open_connections(self):
        def talk():
            resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
            input()
            address, held = socket.gethostbyname("spare.test"), []
            while len(held) < MANY:
                batch = [client.connect(address, 9000) for _ in range(200)]
                assert all(connection.recv(1) == b"a" for connection in batch)
                held += batch
            print(client.works())
            sys.stdin.read()

        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        if hard < MANY + 100:
            self.skipTest(f"needs a hard limit of {MANY + 100} descriptors")
        self.wrapper = ("prlimit", f"--nofile=1024:{hard}")
        self.write_system_file("asan-no-quarantine", "")  # see tests/sanitizers.c
        self.hold_connections()
        box = self.start_python(talk, *ALLOW, *SPARE)
        gateway = processes.gateway()
        self.assertEqual(box.ask(), "True")
        self.assertLess(growth_of(gateway), MANY * 4096)
        self.assertEqual(box.finish().returncode, 0)
        self.assertEqual(len(self.events(event="close", host="spare.test")), MANY)

    def test_past_the_descriptor_limit_it_refuses_and_recovers(self):
        def talk():
            address, silent = socket.gethostbyname(NAME), []
            for _ in range(90):
                with contextlib.suppress(ConnectionError):
                    silent.append(client.connect(address, 443))
            refused = select.select(silent, [], [], client.PATIENCE)[0] or len(silent) < 90
            for connection in silent:
                connection.close()
            while not client.works():
                time.sleep(0.01)
            return bool(refused)

        self.wrapper = ("prlimit", "--nofile=96:96")
        self.assertEqual(self.python(talk, *ALLOW), True)
        self.event(event="connect", verdict="deny", reason="too many open connections")


class Annexes(Gateway):
    """With 200 descriptors, the gateway alone could not hold 150 connections."""

    def start_crowd(self):
        def talk():
            def echoes(connection, data):
                with contextlib.suppress(ConnectionError):
                    connection.sendall(data)
                    return connection.recv(len(data), socket.MSG_WAITALL) == data
                return False

            web, held = client.connect("other.test", 80), []
            web.sendall(client.request("other.test", line="HEAD / HTTP/1.1"))
            web.recv(999)
            while len(held) < 150:
                held.append(client.connect(NAME, ECHO_PORT))
                held[-1].settimeout(None)
                assert echoes(held[-1], b"a")
            web.sendall(client.request("denied.test"))
            print(web.recv(12).decode())
            for _ in sys.stdin:
                print(sum(echoes(connection, os.urandom(40000)) for connection in held))

        self.wrapper = ("prlimit", "--nofile=200:200")
        box = self.start_python(talk, *PORTS, "--allow", "other.test")
        self.assertEqual(box.read(), "HTTP/1.1 403")
        self.assertEqual(box.ask(), "150")
        return box

    def annexes(self):
        return [process for process in processes.running() if "gateway" in "".join(process.command[:1])][1:]

    def test_moved_connections_are_checked_counted_and_closed(self):
        box = self.start_crowd()
        self.assertEqual({annex.status["Seccomp"] for annex in self.annexes()}, {"2"})
        self.assertEqual(box.finish().returncode, 0)
        self.event(event="connect", verdict="deny", host="denied.test")
        self.assertEqual(len(self.events(event="close", bytes_out=40001, bytes_in=40001)), 150)
        self.assertEqual(self.annexes(), [])

    def test_a_live_denial_cuts_them(self):
        box = self.start_crowd()
        self.assertEqual(self.subcommand("deny", f"{NAME}:{ECHO_PORT}").returncode, 0)
        self.until(lambda: len(self.events(event="close", port=ECHO_PORT)) == 150, "the cuts")
        self.assertEqual(box.ask(), "0")

    def test_the_death_of_one_ends_the_box(self):
        box = self.start_crowd()
        os.kill(self.annexes()[0].pid, signal.SIGKILL)
        self.assertEqual(box.process.wait(), 125)


class Start(Gateway):
    def test_it_starts_with_the_first_packet(self):
        box = self.shell(*ALLOW)
        self.assertEqual((box.ask("echo ready"), processes.gateways()), ("ready", []))
        self.assertEqual(box.ask(f"{CURL} https://{NAME}"), f"hello from {NAME}")
        self.assertEqual(len(processes.gateways()), 1)

    def test_a_packet_in_the_last_moment_is_logged(self):
        self.out("echo >/dev/udp/203.0.113.9/999", *ALLOW, "--bpf", "off")
        self.event(verdict="deny", address="203.0.113.9", port=999)


class Confinement(Gateway):
    def test_it_has_no_privilege_and_the_box_cannot_see_it(self):
        box = self.shell(*ALLOW)
        self.assertEqual(box.ask(f"{CURL} https://{NAME}"), f"hello from {NAME}")
        gateway = processes.gateway()
        confinement = [gateway.status[key] for key in ("Seccomp", "NoNewPrivs", "CapEff", "CapBnd")]
        self.assertEqual(confinement, ["2", "1", "0" * 16, "0" * 16])
        self.assertEqual(box.ask("cat /proc/[0-9]*/cmdline | grep -ac 'agentjail-[g]ateway'"), "0")
