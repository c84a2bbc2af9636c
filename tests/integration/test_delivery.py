# SPDX-License-Identifier: MIT
"""What the box sent arrives, by every route, or the user hears that it did not."""

import contextlib
import signal
import socket
import socketserver
import threading

from lab import certificates, client, hosts, processes, servers
from lab.harness import ALLOW, CURL, SLOWDOWN, Case, mostly_waits

SIZE = 1 << 20
HEAD = f"PUT / HTTP/1.1\r\nHost: spare.test\r\nContent-Length: {SIZE}\r\n\r\n"
LOST = "data was lost"
DROPPED = "was dropped"


class Upload:
    """The receiving end. Its small buffer keeps most of the bytes on the sender's side."""

    def __init__(self, seconds):
        self.seconds, self.count, self.reset = seconds, 0, False
        self.released, self.done = threading.Event(), threading.Event()

    def take(self, connection):
        """Until it is released, reads at a rate that takes `seconds`; for None, not at all."""
        if self.seconds is None:
            self.released.wait()
        try:
            while piece := connection.recv(1 << 14):
                self.count += len(piece)
                self.released.wait(len(piece) / SIZE * (self.seconds or 0))
        except OSError:
            self.reset = True
        self.done.set()


class Delivery(Case):
    seconds = 120

    def setUp(self):
        super().setUp()
        self.write("data", HEAD.encode() + bytes(SIZE))

    def serve_raw(self, address, port, talk, tls=None):
        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                talk(self.request)

        server = servers.Tcp(address, port, Handler, tls)
        server.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        servers.start(server)
        self.addCleanup(servers.stop, server)

    def begin(self, route, seconds, *options):
        """Starts a box that sends the file `data` and exits. Returns it and its Upload."""
        upload = Upload(seconds)
        self.addCleanup(upload.released.set)
        python = "python3 -c \"import socket, ssl; s = {}; s.sendall(open('data', 'rb').read())\"".format

        def tunnel(connection):
            connection.recv(999)
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            upload.take(connection)

        if route == "direct":
            self.serve_raw(hosts.SPARE, 9000, upload.take)
            script, words = "cat data > /dev/tcp/spare.test/9000", ["--allow=spare.test:9000"]
        elif route == "localhost":
            self.serve_raw("127.0.0.1", 9001, upload.take)
            script, words = "cat data > /dev/tcp/127.0.0.1/9001", ["--allow=localhost:9001"]
        elif route == "proxy":
            self.serve_raw(hosts.SPARE, 3128, tunnel)
            script, words = "cat data > /dev/tcp/far.test/9002", ["--allow=far.test:9002", f"--proxy=http://{hosts.SPARE}:3128"]
        elif route == "TLS proxy":
            self.serve_raw(hosts.SPARE, 3129, tunnel, certificates.issue("proxy", ["spare.test"]))
            script, words = "cat data > /dev/tcp/far.test/9003", ["--allow=far.test:9003", "--proxy=https://spare.test:3129"]
        elif route == "inspected":
            self.serve_raw(hosts.SPARE, 80, upload.take)
            script, words = "cat data > /dev/tcp/spare.test/80", ["--allow=spare.test", "--inspect"]
        elif route == "inspected TLS":
            self.serve_raw(hosts.SPARE, 443, upload.take, certificates.issue("spare", ["spare.test"]))
            wrap = "ssl.create_default_context().wrap_socket(socket.create_connection(('spare.test', 443)), server_hostname='spare.test')"
            script, words = python(wrap), ["--allow=spare.test", "--inspect"]
        else:
            script, words = python("socket.create_server(('', 3000)); print(flush=True); s = s.accept()[0]"), ["--publish=3000"]
        box = self.start(script, *words, *options)
        if route == "published":
            box.read()
            visitor = socket.socket()
            self.addCleanup(visitor.close)
            visitor.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
            visitor.connect(("127.0.0.1", 3000))
            threading.Thread(target=upload.take, args=(visitor,), daemon=True).start()
        return box, upload

    def begin_every_route(self, seconds):
        """Side by side, since each takes longer than the time that a stall is given."""
        routes = ("direct", "localhost", "proxy", "TLS proxy", "inspected", "inspected TLS", "published")
        return {route: self.begin(route, seconds) for route in routes}

    def assert_loss(self, done, upload, cause):
        self.assertRegex(done.stderr, f"{LOST}: .* cut off after \\d+ bytes: {cause}")
        upload.released.set()
        self.until(upload.done.is_set, "the end of the upload")
        self.assertLess(upload.count, SIZE)


class Uploads(Delivery):
    @mostly_waits
    def test_a_slow_one_outlives_the_command(self):
        for route, (box, upload) in self.begin_every_route(19).items():
            with self.subTest(route):
                done = box.finish()
                self.until(upload.done.is_set, "the end of the upload")
                self.assertEqual((done.returncode, upload.count), (0, len(HEAD) + SIZE), done.stderr)
                self.assertNotIn(LOST, done.stderr)
        self.assertEqual([close.get("error") for close in self.events(event="close")], [None] * 6)

    @mostly_waits
    def test_a_stalled_one_is_reported_and_logged_as_far_as_it_got(self):
        ports = {"direct": 9000, "localhost": 9001, "proxy": 9002, "inspected": 80}
        for route, (box, upload) in self.begin_every_route(None).items():
            with self.subTest(route):
                self.assert_loss(box.finish(), upload, "the run ended first")
                self.assertTrue(upload.reset or "TLS" in route)
                if route in ports:
                    self.event(event="close", port=ports[route], bytes_out=upload.count, error="the run ended first")

    def test_a_server_that_gives_up_is_reported(self):
        def quit_early(connection):
            servers.released.wait()
            servers.abort(connection)

        self.serve_raw(hosts.SPARE, 9000, quit_early)
        box = self.start(f"head -c {SIZE} /dev/zero > /dev/tcp/spare.test/9000; echo sent; read", "--allow=spare.test:9000")
        self.assertEqual(box.read(), "sent")
        # An earlier reset is passed to the client, as it is outside, and is no loss of the gateway's.
        self.until(lambda: "notsent:" in self.host("ss -tni dport = :9000"), "bytes that wait for the server")
        servers.released.set()
        self.assertRegex(box.finish().stderr, f"{LOST}: .*spare.test:9000.*did not take it all")
        self.assertLess(self.event(event="close")["bytes_out"], SIZE)

    def test_bytes_for_a_server_that_is_never_reached_are_reported(self):
        box = self.start("echo hi > /dev/tcp/spare.test/22; echo sent; read", "--ask")
        self.assertEqual(box.read(), "sent")
        self.assertEqual(self.subcommand("allow", "spare.test:22").returncode, 0)
        self.until(lambda: self.events(event="close"), "the failure")
        self.assertRegex(box.finish().stderr, f"{LOST}: .*spare.test:22.*could not be reached")

    def test_pipelined_requests_pass_the_inspector_after_their_client_has_gone(self):
        self.write("data", b"".join(client.request("allowed.test", line=f"GET /{n} HTTP/1.1") for n in range(3)))
        done = self.jail("cat data > /dev/tcp/allowed.test/80", *ALLOW, "--inspect")
        self.until(lambda: len(servers.seen.requests) == 3, "the requests")
        self.assertEqual(done.stderr, "")

    def test_an_early_response_does_not_cut_off_an_inspected_body(self):
        upload = Upload(1)

        def answer_first(connection):
            connection.recv(1, socket.MSG_PEEK)
            connection.sendall(b"HTTP/1.1 204 OK\r\n\r\n")
            upload.take(connection)

        self.serve_raw(hosts.SPARE, 80, answer_first)
        self.out("exec 3<>/dev/tcp/spare.test/80; cat data >&3; head -c 19 <&3", "--allow=spare.test", "--inspect")
        self.until(upload.done.is_set, "the end of the upload")
        self.assertEqual(upload.count, len(HEAD) + SIZE)


class Interruptions(Delivery):
    """The upload would go on for longer than a test may take."""

    def begin_waiting(self, route):
        box, upload = self.begin(route, 600)
        self.assertIn("still being delivered", box.process.stderr.readline())
        return box, upload

    def assert_given_up(self, box, upload):
        self.assert_loss(box.finish(), upload, "the run ended first")

    def test_a_signal(self):
        box, upload = self.begin_waiting("direct")
        box.process.send_signal(signal.SIGINT)
        self.assert_given_up(box, upload)

    def test_stop(self):
        box, upload = self.begin_waiting("published")
        self.assertEqual(self.subcommand("stop").returncode, 0)
        self.assert_given_up(box, upload)

    def test_the_timeout(self):
        self.assert_given_up(*self.begin("inspected", 600, f"--timeout={3 * SLOWDOWN:g}s"))


class Shortage(Delivery):
    """One process at a time is left without a free descriptor."""

    @contextlib.contextmanager
    def starved(self, pid, limit):
        before = self.host(f"prlimit --pid {pid} --nofile --noheadings --output SOFT").strip()
        self.host(f"prlimit --pid {pid} --nofile={limit}:")
        yield
        self.host(f"prlimit --pid {pid} --nofile={before}:")

    def assert_reported(self, find, url, cause, *options, limit=3):
        box = self.shell(*options)
        self.assertIn("hello", box.ask(f"{CURL} {url}"))
        with self.starved(find(box), limit):
            self.assertNotIn("hello", box.ask(f"{CURL} {url}"))
        self.assertIn("hello", box.ask(f"{CURL} {url}"))
        self.assertRegex(box.finish().stderr, f"{DROPPED}: {cause}.*ulimit")

    def test_in_the_supervisor(self):
        for host, cause in ((hosts.CDN, "Too many open files"), ("allowed.test", "")):
            with self.subTest(host):
                self.assert_reported(lambda box: box.process.pid, f"http://{host}", cause, "--allow", host, "--quiet")

    def test_in_the_gateway(self):
        # It needs the descriptor that it keeps in reserve, which is below 8.
        options = "--allow", hosts.CDN, "--quiet"
        self.assert_reported(lambda box: processes.gateway().pid, f"http://{hosts.CDN}", "too many open", *options, limit=8)

    def test_in_the_inspector(self):
        def inspector(box):
            return next(process.pid for process in processes.running() if "inspector" in "".join(process.command[:1]))

        self.assert_reported(inspector, "https://allowed.test", "the inspector is out of", *ALLOW, "--inspect")
        self.event(event="close", bytes_out=0, error="the inspector is out of descriptors or memory")
