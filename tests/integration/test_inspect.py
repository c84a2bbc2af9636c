# SPDX-License-Identifier: MIT
"""Inspection: request rules, the two TLS connections, and HTTP's ways of framing and streaming."""

import hashlib
import os
import socketserver
import ssl

from lab import certificates, client, hosts, servers
from lab.harness import ALLOW, CURL, Case
from lab.refusals import Because

URL = "https://allowed.test"
SPARE = ("--allow", "spare.test", "--inspect")
INSPECT = (*ALLOW, "--inspect")
STATUS = f"{CURL} --path-as-is -o /dev/null -w '%{{http_code}} '"


def reached():
    return [f"{request.method} {request.path}" for request in servers.seen.requests]


class Inspected(Case):
    def serve_raw(self, talk):
        """At https://spare.test, calls talk(socket, file) once a request's head has been read."""

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                while self.rfile.readline().strip():
                    pass
                talk(self.request, self.rfile)

        self.serve(hosts.SPARE, 443, Handler, certificates.issue("spare", ["spare.test"]))


class Rules(Case):
    def test_methods_and_paths(self):
        self.write("query", "q=s3cret")
        script = f"{CURL} {URL}/pkg/a?$(cat query); {CURL} -X PUT -d x {URL}/pkg/a"
        done = self.jail(script, "--allow", f"GET,HEAD {URL}/pkg/*", "--fail-on-deny")
        self.assertEqual(reached(), ["GET /pkg/a?q=s3cret"])
        self.assertEqual(done.returncode, 123)
        for text in (done.stdout, done.stderr):
            self.assertIn(f"--allow 'PUT {URL}/pkg/a'", text)
        self.event(event="request", verdict="allow", host="allowed.test", method="GET", path="/pkg/a", status=200)
        self.event(event="request", verdict="deny", method="PUT", status=403)
        self.assertNotIn("s3cret", self.log.read_text())
        self.assertIn("hello", self.out(f"{CURL} -X PUT -d x {URL}/pkg/a", "--allow", f"PUT {URL}/pkg/a"))

    def test_no_spelling_leaves_the_allowed_path(self):
        ways_out = ["..", "%2e%2E", ".%2e", "..;x", "%252e%252e", "a%2f..%2f..", "a\\..\\..", "a/%00"]
        refused = [f"--path-as-is '{URL}/pkg/{way}/admin'" for way in ways_out]
        refused += [f"-H 'X-HTTP-Method-Override: PUT' {URL}/pkg/a", f"{URL}/pkg/a?_method=PUT"]
        refused += [f"-H 'X_HTTP_Method_Override: PUT' {URL}/pkg/a", f"'{URL}/pkg/a?b;.method=PUT'"]
        permitted = [f"--path-as-is {URL}/admin/../pkg/a", f"--request-target /%70kg/@scope%2fname {URL}"]
        self.assert_reaches(permitted, refused, "--allow", f"GET {URL}/pkg/*")
        self.assertEqual(reached(), ["GET /pkg/a", "GET /%70kg/@scope%2fname"])

    def test_no_spelling_enters_the_denied_path(self):
        ways_in = ["/admin/x", "//admin/x", "/admin%2fx", "/admin;a/x", "/%61dmin/x", "/a/../admin/x"]
        refused = [f"--path-as-is '{URL}{way}'" for way in ways_in] + ["http://allowed.test/admin/x"]
        self.assert_reaches([f"{URL}/administer"], refused, *ALLOW, "--deny", f"{URL}/admin/*")

    def test_a_denial_holds_for_every_way_to_write_its_own_path(self):
        denials = "--deny", f"{URL}/Owner/*", "--deny", f"{URL}/reset", "--deny", f"{URL}/@scope%2fname"
        ways_in = ["/owner/x", "/OWNER/x", "/Owner", "/reset/", "/reset%3Fx", "/@scope/name", "/%40scope%2Fname"]
        self.assert_reaches([f"{URL}/owners", f"{URL}/reset/x", f"{URL}/@scope/other"], [URL + way for way in ways_in], *ALLOW, *denials)

    def test_an_ending_cannot_be_faked(self):
        refused = [f"'{URL}/pkg/private{mark}.tgz'" for mark in (";", "%3B", "%3F", "%23")] + [f"{URL}/PKG/a.tgz"]
        self.assert_reaches([f"{URL}/pkg/a.tgz", f"'{URL}/pkg/a;v=1/b.tgz'", f"{URL}/pkg/@s%2fb.tgz"], refused, "--allow", f"GET {URL}/pkg/*.tgz")
        self.assert_reaches([f"'{URL}/a;b%3Fc'"], [f"{URL}/a"], "--allow", f"GET {URL}/a;b%3Fc")

    def test_plain_http_addresses_and_localhost(self):
        self.serve("127.0.0.1", 4873, servers.Web)
        for base in ("http://allowed.test", f"https://{hosts.OTHER}", "http://localhost:4873"):
            with self.subTest(base):
                self.assert_reaches([f"{base}/a"], [f"{base}/b", f"-d x {base}/a"], "--allow", f"GET {base}/a")

    def test_each_request_of_a_connection_is_judged(self):
        self.assertEqual(self.out(f"{STATUS} {URL}/a -o /dev/null {URL}/a -o /dev/null {URL}/b", "--allow", f"{URL}/a"), "200 200 403")
        self.assertEqual(len(servers.seen.connections), 1)

    def test_a_refused_upload_still_gets_its_answer(self):
        def upload():
            import http.client

            connection = http.client.HTTPSConnection("allowed.test")
            connection.request("PUT", "/a", bytes(20 << 20))
            return connection.getresponse().status

        self.assertEqual(self.python(upload, "--allow", f"GET {URL}/*"), 403)

    def test_another_host_inside_the_tls(self):
        fronted = f"-H 'Host: denied.test' {URL}/"
        self.assert_reaches([fronted], [], *ALLOW)
        self.assert_reaches([URL], [fronted], *INSPECT)

    def test_other_hosts_keep_their_own_certificates(self):
        own = f"--cacert {certificates.CA} --capath /nonexistent"
        options = "--allow", f"GET {URL}/*", "--allow", "other.test", "--ro", certificates.CA
        self.assert_reaches([f"{own} https://other.test", URL], [Because(f"{own} {URL}", r"curl: \(60\)")], *options)
        # A recent curl hangs up without saying why.
        self.jail(f"openssl s_client -verify_return_error -verifyCAfile {certificates.CA} allowed.test:443", *options)
        self.assertIn("does not trust", self.event(event="request", verdict="deny")["reason"])


class Servers(Case):
    def test_the_server_is_verified_whatever_the_client_says(self):
        for label, names, trusted in (("misnamed", ["other.test"], True), ("stranger", ["spare.test"], False)):
            port = 8443 + trusted
            self.serve(hosts.SPARE, port, servers.Web, certificates.issue(label, names, trusted=trusted))
            got = self.out(f"{CURL} -k https://spare.test:{port}/", "--allow", f"https://spare.test:{port}", "--inspect")
            self.assertIn("certificate is not trusted", got)
        self.assertEqual(reached(), [])

    def test_the_callers_variables_add_trust(self):
        self.serve(hosts.SPARE, 443, servers.Web, certificates.issue("own", ["spare.test"], trusted=False))
        key = (certificates.CA.parent / "own.key").read_text()
        pem = self.write("~/certs/own.pem", key + (certificates.CA.parent / "own.pem").read_text())
        for name, value in (("SSL_CERT_FILE", pem), ("NODE_EXTRA_CA_CERTS", pem), ("SSL_CERT_DIR", pem.parent)):
            with self.subTest(name):
                self.env[name] = str(value)
                got = self.out(f"{CURL} https://spare.test/ {URL}; grep -rl PRIVATE /run/agentjail", *SPARE, *ALLOW)
                self.assertEqual(got, "hello from spare.test\nhello from allowed.test")
                del self.env[name]

    def test_the_client_gets_the_protocol_that_the_server_chose(self):
        def agree():
            def on(*protocols):
                context = ssl.create_default_context()
                context.set_alpn_protocols(protocols)
                try:
                    return context.wrap_socket(client.connect("allowed.test", 443), server_hostname="allowed.test").selected_alpn_protocol()
                except ssl.SSLError as error:
                    return "no application protocol" in str(error)

            return on("h2", "http/1.1"), on("h2"), on("imap")

        self.assertEqual(self.python(agree, *INSPECT), ("http/1.1", None, True))
        self.assertIn("neither HTTP/1.1 nor HTTP/2", self.event(event="request", verdict="deny")["reason"])


class Framing(Inspected):
    def test_bodies_arrive_whole(self):
        data = os.urandom(3 << 20)
        self.write("data", data)
        ways = ["-H Expect:", "-H 'Transfer-Encoding: chunked'", "-H 'Expect: 100-continue' --expect100-timeout 99", "-0"]
        self.assert_reaches([f"{way} --data-binary @data {URL}" for way in ways], [], *INSPECT)
        self.assertEqual([hashlib.sha1(request.body).digest() for request in servers.seen.requests], [hashlib.sha1(data).digest()] * 4)

    def test_pipelined_requests_and_ambiguous_ones(self):
        def talk():
            def send(text):
                tls = ssl.create_default_context().wrap_socket(client.connect("allowed.test", 443), server_hostname="allowed.test")
                tls.sendall(text)
                return [line[9:12] for line in client.read_all(tls).splitlines() if line.startswith(b"HTTP/")]

            good = client.request("allowed.test", line="HEAD / HTTP/1.1") + client.request("allowed.test")
            both = client.request("allowed.test", "Content-Length: 5", "Transfer-Encoding: chunked")
            return send(good + both + good), send(b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 20000)

        self.assertEqual(self.python(talk, *INSPECT), ([b"200", b"200", b"400"], [b"400"]))
        self.assertEqual(reached(), ["HEAD /", "GET /"])

    def test_a_body_that_the_server_ignores_is_not_taken_for_a_request(self):
        class Careless(servers.Web):
            def _read_body(self):
                return b""

        self.serve(hosts.SPARE, 443, Careless, certificates.issue("spare", ["spare.test"]))
        self.write("body", client.request("spare.test", line="PUT /inner HTTP/1.1"))
        reading = "--allow", "GET https://spare.test/*"
        self.assert_reaches(["-X GET -H 'Connection: keep-alive' --data-binary @body https://spare.test/outer"], [], *reading)
        self.until(lambda: servers.seen.ended, "the server to finish")
        self.assertEqual(reached(), ["GET /outer"])

    def test_an_ambiguous_response_is_withheld(self):
        self.serve_raw(lambda out, _: out.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab"))
        self.assertEqual(self.out(f"{STATUS} https://spare.test", *SPARE), "502")

    def test_a_cut_response_does_not_look_whole(self):
        self.serve_raw(lambda out, _: out.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nab"))
        done = self.jail(f"{CURL} https://spare.test", *SPARE)
        self.assertEqual(done.stdout, "ab")
        self.assert_fails(done, r"curl: \((18|56)\)")

    def test_a_stream_is_not_held_back(self):
        def talk(out, _):
            out.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n99\r\nfirst\n")
            out.recv(1)

        self.serve_raw(talk)
        box = self.start(f"{CURL} -N https://spare.test & read; kill $!; read", *SPARE)
        self.assertEqual(box.read(), "first")
        box.process.stdin.write("\n")
        box.process.stdin.flush()
        self.until(lambda: servers.seen.ended, "the server to learn that the client has gone")

    def test_a_websocket(self):
        def echo(out, source):
            out.sendall(b"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n")
            out.sendall(source.read(4))

        def talk():
            tls = ssl.create_default_context().wrap_socket(client.connect("spare.test", 443), server_hostname="spare.test")
            tls.sendall(client.request("spare.test", "Connection: upgrade", "Upgrade: websocket"))
            head = tls.recv(999)
            tls.sendall(b"\x81\x02hi")
            return head[9:12], client.read_all(tls)

        self.serve_raw(echo)
        self.assertEqual(self.python(talk, *SPARE), (b"101", b"\x81\x02hi"))

    def test_what_the_box_sent_last_is_delivered_and_logged(self):
        def send_and_leave():
            tls = ssl.create_default_context().wrap_socket(client.connect("allowed.test", 443), server_hostname="allowed.test")
            tls.sendall(client.request("allowed.test", "Content-Length: 2", line="POST /last HTTP/1.1") + b"ab")

        self.python(send_and_leave, *INSPECT)
        self.until(lambda: reached() == ["POST /last"], "the request")
        self.event(event="request", verdict="allow", path="/last")
        self.assertEqual(self.events()[-1]["event"], "exit")
