# SPDX-License-Identifier: MIT
"""Inspection of HTTP/2: each stream is checked, gRPC works, and floods are bounded."""

import concurrent.futures
import contextlib
import hashlib
import importlib
import importlib.util
import os
import site
import socket
import ssl

import test_github
import test_issued_tokens
import test_logins
import test_push
from lab import certificates, client, hosts, http2, layout, model, processes, servers
from lab.harness import CURL, Case

HOST = "spare.test"
URL = f"https://{HOST}"
INSPECT = ("--allow", HOST, "--inspect")
SECRET = ("--secret", f"TOKEN@{HOST}")
REAL = "tok_" + "MadeUp7" * 5  # of a length that fills its last Base64 character
DATA, HEADERS, RESET, SETTINGS, PING, GOAWAY, CONTINUATION = 0, 1, 3, 4, 6, 7, 9
PROTOCOL_ERROR, REFUSED_STREAM, CANCEL = 1, 7, 8


class WithHttp2(Case):
    """Each server that a test starts offers HTTP/2."""

    def setUp(self):
        self.versions = []
        for module in ("h2", "grpc"):
            if not importlib.util.find_spec(module):
                self.skipTest(f"Python has no {module}")
        super().setUp()

    def serve(self, address, port, handler, tls=None):
        if tls:
            tls.set_alpn_protocols(["h2", "http/1.1"])
            handler = handler if issubclass(handler, http2.Server) else http2.in_front_of(handler, self.versions)
        super().serve(address, port, handler, tls)


class Scripted(WithHttp2):
    def setUp(self):
        super().setUp()
        self.env["TOKEN"] = REAL
        self.requests = []

    def answer_with(self, talk):
        """Calls talk(peer, stream, request) for each whole request."""
        test = self

        class Handler(http2.Server):
            def answer(self, stream, request):
                test.requests.append(request)
                talk(self.peer, stream, request)

        self.serve(hosts.SPARE, 443, Handler, certificates.issue("spare", [HOST]))

    def paths(self):
        return [request[":path"] for request in self.requests]


def reply(peer, stream, body=b"", *fields, trailers=None):
    peer.h2.send_headers(stream, [(":status", "200"), *fields])
    peer.send(stream, bytes(body), trailers)


def echo(peer, stream, request):
    reply(peer, stream, request.body, ("content-length", str(len(request.body))), trailers=(request.heads[1:] or [None])[0])


class Streams(Scripted):
    def test_each_is_judged_and_logged_and_a_refusal_ends_no_other(self):
        def talk():
            peer = http2.Client(HOST)
            slow = peer.ask("/pkg/slow", method="POST", end=False)
            streams = [
                peer.ask("/admin"),
                peer.ask("/pkg/../admin"),
                peer.ask("/pkg/a", method="DELETE"),
                peer.ask("/pkg/a", ("x-http-method-override", "DELETE")),
                peer.ask("/pkg/a", (":authority", "denied.test")),
                peer.ask("/pkg/a", ("host", "denied.test")),
                peer.ask("/x/../pkg/a?q", ("host", HOST), (":scheme", "http")),
            ]
            statuses = [peer.wait(stream)[":status"] for stream in streams]
            peer.send(slow, b"late")
            return statuses, bytes(peer.wait(slow).body), b"--allow 'GET https://spare.test/admin'" in peer.streams[streams[0]].body

        self.answer_with(echo)
        self.assertEqual(self.python(talk, "--allow", f"GET,POST {URL}/pkg/*"), (["403"] * 6 + ["200"], b"late", True))
        self.assertEqual(self.requests[0].heads, [[(":method", "GET"), (":scheme", "https"), (":authority", HOST), (":path", "/pkg/a?q")]])
        self.assertEqual((self.paths(), len(servers.seen.connections)), (["/pkg/a?q", "/pkg/slow"], 1))
        self.assertEqual((len(self.events(event="request", verdict="deny", status=403)), len(self.events(event="request", status=200))), (6, 2))

    def test_malformed_ones_are_refused_and_logged(self):
        def talk():
            peer = http2.Client(HOST)
            streams = [
                peer.ask("/a", ("a", "b\r\nhost: denied.test")),
                peer.ask("/a HTTP/1.1\r\n\r\nGET /b"),
                peer.ask("/a", ("transfer-encoding", "chunked")),
                peer.ask("/a", ("upgrade", "websocket")),
                peer.ask("/a", ("content-length", "5")),
                peer.ask("https://denied.test/a"),
                peer.ask("/a", *[("large", "x" * 3000)] * 3000),
            ]
            return [peer.wait(stream)[":status"] or peer.wait(stream).reset for stream in [*streams, peer.ask("/good")]]

        self.answer_with(echo)
        self.assertEqual(self.python(talk, *INSPECT), [PROTOCOL_ERROR] * 6 + ["400", "200"])
        self.assertEqual((self.paths(), len(self.events(event="request", verdict="deny"))), (["/good"], 7))

    def test_bodies_keep_their_lengths_and_trailers(self):
        def talk():
            peer = http2.Client(HOST)
            stream = peer.ask("/", ("content-length", "2"), ("cookie", "a=1"), ("cookie", "b=2"), method="PUT", end=False)
            peer.send(stream, b"ab", [("sum", "7")])
            return peer.wait(stream).heads, bytes(peer.wait(stream).body)

        self.answer_with(echo)
        self.assertEqual(self.python(talk, *INSPECT), ([[(":status", "200"), ("content-length", "2")], [("sum", "7")]], b"ab"))
        self.assertEqual(self.requests[0].heads[0][4:], [("cookie", "a=1"), ("cookie", "b=2"), ("content-length", "2")])

    def test_curl_with_large_bodies_heads_and_interim_responses(self):
        def talk(peer, stream, request):
            peer.h2.send_headers(stream, [(":status", "103"), ("link", "</a>")])
            if request[":method"] == "HEAD":
                reply(peer, stream, b"", ("content-length", "77"))
            else:
                echo(peer, stream, request)

        self.answer_with(talk)
        self.write("data", data := os.urandom(3 << 20))
        for options in (INSPECT, SECRET):
            got = self.out(f"{CURL} --data-binary @data {URL} | sha1sum; {CURL} -I {URL}", *options)
            self.assertRegex(got, rf"(?s)^{hashlib.sha1(data).hexdigest()}.*HTTP/2 103.*HTTP/2 200\s+content-length: 77")

    def test_resets_pass_in_both_directions(self):
        def answer(peer, stream, request):
            if request[":path"] != "/refused":
                peer.h2.send_headers(stream, [(":status", "200")])
                peer.h2.send_data(stream, b"part")
            if request[":path"] != "/endless":
                peer.h2.reset_stream(stream, REFUSED_STREAM if request[":path"] == "/refused" else CANCEL)

        def talk():
            peer = http2.Client(HOST)
            refused, cut, endless = map(peer.ask, ("/refused", "/cut", "/endless"))
            while not peer.streams[endless].body:
                peer.receive()
            peer.h2.reset_stream(endless, CANCEL)
            peer.flush()
            got = [(bytes(peer.wait(stream).body), peer.wait(stream).reset) for stream in (refused, cut)]
            input()
            return got

        self.answer_with(answer)
        box = self.start_python(talk, *INSPECT)
        self.until(lambda: len(self.requests) == 3 and self.requests[2].reset == CANCEL, "the server to learn of the reset")
        box.process.stdin.write("\n")
        self.assertEqual(self.result(box), [(b"", REFUSED_STREAM), (b"part", CANCEL)])
        self.event(event="request", verdict="allow", path="/refused", status=None)

    def test_a_server_that_leaves_cuts_its_response_or_sends_the_client_elsewhere(self):
        def answer(peer, stream, request):
            if request[":path"] == "/cut":
                peer.h2.send_headers(stream, [(":status", "200")])
                peer.send_some(stream, b"part")
            else:
                reply(peer, stream, b"whole ")
                peer.h2.close_connection()
                peer.flush()
            peer.closed = True
            peer.socket.shutdown(socket.SHUT_WR)
            client.read_all(peer.socket)

        self.answer_with(answer)
        done = self.jail(f"{CURL} {URL}/a; {CURL} {URL}/cut", *INSPECT)
        self.assertTrue(done.stdout.startswith("whole "), done.stdout)
        self.assert_fails(done, r"curl: \((16|18|56|92)\)")

    def test_a_goaway_comes_before_the_refusals_that_it_causes(self):
        def talk():
            peer, kinds = http2.Client(HOST), []
            peer.ask("/")
            frames = peer.socket.makefile("rb")
            while RESET not in kinds:
                head = frames.read(9)
                kinds.append(head[3])
                payload = frames.read(int.from_bytes(head[:3], "big"))
            return GOAWAY in kinds, int.from_bytes(payload, "big")

        self.answer_with(lambda peer, *_: peer.socket.sendall(http2.frame(GOAWAY, 0, 0, bytes(8))))
        self.assertEqual(self.python(talk, *INSPECT), (True, REFUSED_STREAM))

    def test_a_reset_of_the_connection_is_passed_on_without_a_goaway(self):
        class Handler(http2.Server):
            def answer(self, stream, request):
                self.peer.h2.send_headers(stream, [(":status", "200")])
                self.peer.send_some(stream, b"part")
                while len(self.peer.streams) < 2 and not self.peer.closed:
                    self.peer.receive()
                self.peer.closed = True
                servers.abort(self.request)

        self.need_programs("node")
        self.serve(hosts.SPARE, 443, Handler, certificates.issue("spare", [HOST]))
        self.write(
            "cut.js",
            f"""const session = http2.connect('{URL}').on('error', () => {{}})
            session.request().on('error', error => console.log(error.code)).once('data', () => session.request().on('error', () => {{}}))""",
        )
        self.assertEqual(self.out('node -e "$(<cut.js)"', *INSPECT), "ECONNRESET")

    def test_a_server_that_wants_a_client_certificate_is_explained(self):
        tls = certificates.issue("spare", [HOST])
        tls.verify_mode = ssl.CERT_REQUIRED
        self.serve(hosts.SPARE, 443, servers.Web, tls)
        got = self.out(f"{CURL} --http1.1 {URL}; {CURL} --http2 {URL}", *INSPECT)
        self.assertEqual(got.count("alert certificate required"), 2, got)

    def test_an_untrusted_server_is_explained(self):
        def talk():
            peer = http2.Client(HOST)
            return bytes(peer.wait(peer.ask("/")).body)

        self.serve(hosts.SPARE, 443, servers.Web, certificates.issue("stranger", [HOST], trusted=False))
        self.assertIn(b"certificate is not trusted", self.python(talk, *INSPECT))

    def test_a_client_of_http1_still_gets_that(self):
        self.serve(hosts.SPARE, 443, servers.Web, certificates.issue("spare", [HOST]))
        script = f"for version in 1.1 2; do {CURL} --http$version -o /dev/null -w '%{{http_version}} ' {URL}; done"
        self.assertEqual((self.out(script, *INSPECT), self.versions), ("1.1 2", ["http/1.1", "h2"]))

    def test_what_the_box_sent_last_is_delivered(self):
        def send_and_leave():
            peer = http2.Client(HOST)
            peer.sync()
            peer.send(peer.ask("/last", method="POST", end=False), b"ab")

        self.answer_with(lambda *_: None)
        self.python(send_and_leave, *INSPECT)
        self.until(lambda: [request.body for request in self.requests] == [b"ab"], "the request")
        self.event(event="request", verdict="allow", path="/last")


class Secrets(Scripted):
    def test_the_value_goes_out_and_comes_back_nowhere(self):
        def answer(peer, stream, request):
            value = request["authorization"]
            peer.h2.send_headers(stream, [(":status", "200"), ("echo", value), ("content-length", str(len(value)))])
            for letter in value:
                peer.send_some(stream, letter.encode())
            peer.send(stream, b"", [("again", value)])

        def talk():
            peer = http2.Client(HOST)
            stream = peer.ask("/", ("authorization", os.environ["TOKEN"]), ("accept-encoding", "gzip"), method="POST", end=False)
            peer.send(stream, b"", [("authorization", "another")])
            got, foreign = peer.wait(stream), peer.wait(peer.ask("/", ("authorization", "another")))
            return os.environ["TOKEN"], [got["echo"], got.body.decode(), got["again"]], got["content-length"], foreign[":status"]

        self.answer_with(answer)
        placeholder, *got = self.python(talk, *SECRET)
        self.assertNotEqual(placeholder, REAL)
        self.assertEqual(got, [[placeholder] * 3, str(len(REAL)), "403"])
        self.assertEqual([(request["authorization"], request["accept-encoding"]) for request in self.requests], [(REAL, "identity")])

    def test_no_stream_gets_a_compressed_response_once_one_has_carried_the_value(self):
        def talk():
            peer = http2.Client(HOST)
            requests = [("/content-encoding",), ("/plain", ("authorization", os.environ["TOKEN"])), ("/content-encoding",), ("/grpc-encoding",)]
            return [peer.wait(peer.ask(*request))[":status"] for request in requests]

        self.answer_with(lambda peer, stream, request: reply(peer, stream, b"x", (request[":path"][1:], "gzip")))
        self.assertEqual(self.python(talk, *SECRET), ["200", "200", "502", "502"])


class Floods(Scripted):
    def assert_inspector_is_small(self):
        (inspector,) = [process for process in processes.running() if process.command[:1] == ["agentjail-inspector"]]
        if not layout.runs_with("sanitizers"):
            self.assertLess(int(inspector.status["VmHWM"].split()[0]), 48 << 10)

    def test_a_stalled_stream_holds_little_and_delays_no_other(self):
        def answer(peer, stream, request):
            if request[":path"] == "/endless":
                peer.h2.send_headers(stream, [(":status", "200")])
                self.sent = 0
                return
            while count := peer.send_some(1, bytes(1 << 14)):
                self.sent += count
            reply(peer, stream, b"ok")

        def talk():
            peer = http2.Client(HOST)
            peer.unread.add(peer.ask("/endless"))
            while not peer.streams[1].heads:
                peer.receive()
            return {bytes(peer.wait(peer.ask("/more")).body) for _ in range(30)}

        self.answer_with(answer)
        self.assertEqual(self.python(talk, *INSPECT), {b"ok"})
        self.assertLess(self.sent, 10 << 20)

    def test_floods_of_frames_end_only_their_own_connection(self):
        def flood():
            def send(frames):
                peer = http2.Client(HOST)
                with contextlib.suppress(OSError):
                    peer.socket.sendall(b"".join(frames))
                peer.socket.close()

            get = b"\x82\x87\x84\x01\x0a" + HOST.encode()
            ids = range(1, 40000, 2)
            send(http2.frame(HEADERS, 5, id, get) + http2.frame(RESET, 0, id, bytes(4)) for id in ids)
            send(http2.frame(HEADERS, 4, id, get) for id in ids)
            send([http2.frame(HEADERS, 0, 1, get), *[http2.frame(CONTINUATION, 0, 1, b"\x00\x01a\x01b" * 3000)] * 1000])
            send([http2.frame(HEADERS, 4, 1, get), *[http2.frame(DATA, 0, 1, b"x")] * 300000])
            send([http2.frame(PING, 0, 0, bytes(8))] * 300000)
            send([http2.frame(SETTINGS, 0, 0)] * 300000)
            peer = http2.Client(HOST)
            print(peer.wait(peer.ask("/after"))[":status"])
            input()

        self.answer_with(lambda peer, stream, request: request[":path"] == "/after" and reply(peer, stream))
        box = self.start_python(flood, *INSPECT)
        self.assertEqual(box.read(), "200")
        self.assert_inspector_is_small()

    def test_as_many_streams_at_once_as_the_server_takes(self):
        def talk():
            peer = http2.Client(HOST)
            return {peer.wait(stream)[":status"] for stream in [peer.ask(f"/{n}") for n in range(100)]}

        self.answer_with(echo)
        self.assertEqual((self.python(talk, *INSPECT), len(set(self.paths()))), ({"200"}, 100))


class Grpc(WithHttp2):
    def setUp(self):
        super().setUp()
        grpc = importlib.import_module("grpc")
        self.env["TOKEN"], self.tokens = REAL, []

        def one(request, context):
            self.tokens.append(token := dict(context.invocation_metadata()).get("authorization", ""))
            context.set_trailing_metadata([("seen", token), ("seen-bin", token.encode())])
            return request + token.encode()

        methods = {
            "One": grpc.unary_unary_rpc_method_handler(one),
            "Fail": grpc.unary_unary_rpc_method_handler(lambda _, context: context.abort(grpc.StatusCode.NOT_FOUND, "no such thing")),
            "Down": grpc.unary_stream_rpc_method_handler(lambda request, _: (request * n for n in range(4))),
            "Up": grpc.stream_unary_rpc_method_handler(lambda requests, _: b"%d" % sum(map(len, requests))),
            "Both": grpc.stream_stream_rpc_method_handler(lambda requests, _: requests),
        }
        certificates.issue("spare", [HOST])
        pair = [(layout.CERTIFICATES / f"spare.{kind}").read_bytes() for kind in ("key", "pem")]
        server = grpc.server(concurrent.futures.ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("S", methods)])
        server.add_secure_port(f"{hosts.SPARE}:443", grpc.ssl_server_credentials([pair]))
        server.start()
        self.addCleanup(lambda: server.stop(None).wait())

    def test_every_kind_of_call_with_a_secret(self):
        def call():
            import queue

            site.main()
            grpc, token = importlib.import_module("grpc"), os.environ["TOKEN"]
            channel = grpc.secure_channel(HOST, grpc.ssl_channel_credentials())
            answer, outcome = channel.unary_unary("/S/One").with_call(b"a ", metadata=[("authorization", token)])
            got = [answer == f"a {token}".encode(), dict(outcome.trailing_metadata()) == {"seen": token, "seen-bin": token.encode()}]
            got += [list(channel.unary_stream("/S/Down")(b"x")), channel.stream_unary("/S/Up")(iter([bytes(1 << 20)] * 5))]
            # Each of these ends as the secret begins, and the next waits for its echo.
            outgoing = queue.Queue()
            incoming = channel.stream_stream("/S/Both")(iter(outgoing.get, None))
            got += [outgoing.put(word) or next(incoming) for word in (b"t", b"tok_")]
            outgoing.put(None)
            got.append(list(incoming))
            for method in ("Fail", "Other"):
                try:
                    channel.unary_unary(f"/S/{method}")(b"")
                except grpc.RpcError as error:
                    got += [error.code().name, error.details()]
            return got

        *got, refusal = self.python(call, *SECRET, "--deny", f"{URL}/S/Other")
        self.assertEqual(got, [True, True, [b"", b"x", b"xx", b"xxx"], b"5242880", b"t", b"tok_", [], "NOT_FOUND", "no such thing", "PERMISSION_DENIED"])
        self.assertIn("denied by a rule", refusal)
        self.assertEqual(self.tokens, [REAL])
        self.event(event="request", verdict="deny", path="/S/Other", status=403)


class Agents(WithHttp2):
    seconds = 120

    def test_codex_with_a_brokered_key(self):
        self.serve(hosts.SPARE, 443, model.Model, certificates.issue("model", ["api.openai.com"]))
        servers.zone["api.openai.com"] = [hosts.SPARE]
        self.env["CODEX_API_KEY"] = REAL
        _, results = self.agent("codex exec --dangerously-bypass-approvals-and-sandbox go", ["echo $((6 * 7))"])
        self.assertIn("42", results[0])
        self.assertIn(f"Bearer {REAL}", [request.headers.get("authorization") for request in servers.seen.requests])
        self.assertIn("h2", self.versions)


class OverHttp2(WithHttp2):
    """Repeats tests of the filters."""

    def tearDown(self):
        self.assertIn("h2", self.versions)
        super().tearDown()


def over_http2(base, *names):
    others = {name: None for name in dir(base) if name.startswith("test") and name not in names}
    return type(base.__name__, (OverHttp2, base), others | {name: getattr(base, name) for name in names} | {"__module__": __name__})


Refresh = over_http2(test_logins.Refresh, "test_the_reply_reaches_the_real_file_alone", "test_a_crash_loses_no_token", "test_it_cannot_be_revoked_or_traded")
SignIn = over_http2(test_logins.SignIn, "test_a_first_one_is_stored_and_reported")
Https = over_http2(test_push.Https, "test_only_matching_branches_of_this_repository_change", "test_large_transfers_and_their_refusal")
GitHub = over_http2(test_github.GitHub, "test_a_mutation_cannot_hide_beside_a_query")
Issued = over_http2(test_issued_tokens.Issued, "test_the_usual_ways_to_get_one")
