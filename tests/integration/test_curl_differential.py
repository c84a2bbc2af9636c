# SPDX-License-Identifier: MIT
"""What curl accepts outside a box, it gets unchanged under inspection, unless it is ambiguous."""

import socketserver
import ssl
import subprocess

from lab import certificates, hosts, layout, servers
from lab.harness import CURL, Case

OK = b"HTTP/1.1 200 OK\r\n"
BODY = b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
CHUNKS = b"5\r\nhello\r\n0\r\n\r\n"

REPLIES = {
    "plain": OK + b"X-Note: a\r\n" + BODY,
    "bare-lf": b"HTTP/1.1 200 OK\nX-Note: a\nContent-Length: 5\n\nhello",
    "mixed-line-ends": OK + b"X-Note: a\nContent-Length: 5\r\n\nhello",
    "blank-line-in-body": b"HTTP/1.1 200 OK\nContent-Length: 6\n\na\r\n\r\nb",
    "no-reason": b"HTTP/1.1 200\r\n" + BODY,
    "empty-reason": b"HTTP/1.1 200 \r\n" + BODY,
    "joined-reason": b"HTTP/1.1 200OK\r\n" + BODY,
    "tab-before-reason": b"HTTP/1.1 200\tOK\r\n" + BODY,
    "odd-reason": b"HTTP/1.1 404 tr\xe8s \x01mal\r\n" + BODY,
    "spaces-before-status": b"HTTP/1.1  200 OK\r\n" + BODY,
    "high-status": b"HTTP/1.1 999 Denied\r\n" + BODY,
    "version-of-a-proxy": b"HTTP/2 200\r\n" + BODY,
    "old": b"HTTP/1.0 200 OK\r\n\r\nhello",
    "old-counted": b"HTTP/1.0 200 OK\r\nConnection: keep-alive\r\n" + BODY,
    "no-fields": OK + b"\r\nhello",
    "no-content": b"HTTP/1.1 204 No Content\r\nContent-Length: 0\r\n\r\n",
    "not-modified": b"HTTP/1.1 304 Not Modified\r\nContent-Length: 50\r\n\r\n",
    "continue": b"HTTP/1.1 100 Continue\r\n\r\n" + OK + BODY,
    "many-interim": b"HTTP/1.1 102\n\n" * 20 + b"HTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\n" + OK + BODY,
    "folded": OK + b"X-Note: a\r\n  b\r\n c\r\nX-Other: a\r\n\tb\r\n" + BODY,
    "folded-like-a-field": OK + b"X-Note: a\r\n Content-Length: 1\r\n" + BODY,
    "empty-value": OK + b"X-Other:\r\nX-Note:a\r\n" + BODY,
    "controls": OK + b"X-Note: a\x01\x7f\xff\x1b[0m\r\n" + BODY,
    "bare-cr": OK + b"X-Other: a\rContent-Length: 1\r\n" + BODY,
    "doubled-cr": OK + b"X-Note: a\r\r\nContent-Length: 5\r\n\r\r\nhello",
    "space-before-colon": OK + b"X-Other : a\r\n" + BODY,
    "odd-names": OK + b"Last Modified: a\r\n: a\r\nX(\xc3\xa9)/[]: b\r\n" + BODY,
    "long-field": OK + b"X-Note: " + b"a" * 90000 + b"\r\n" + BODY,
    "many-fields": OK + b"".join(b"X-%d: %s\r\n" % (n, b"a" * 250) for n in range(1000)) + BODY,
    "repeated-length": OK + b"Content-Length: 5\r\n" + BODY,
    "listed-length": OK + b"Content-Length: 5, 5,\r\n\r\nhello",
    "padded-length": OK + b"content-length:\t005 \r\n\r\nhello",
    "signed-length": OK + b"Content-Length: +5\r\n\r\nhello",
    "more-than-the-length": OK + BODY + b"\r\n",
    "no-coding": OK + b"Transfer-Encoding:\r\nContent-Encoding: identity\r\nContent-Encoding: none\r\n" + BODY,
    "identity": OK + b"Transfer-Encoding: identity\r\n" + BODY,
    "identity-until-close": OK + b"Transfer-Encoding: identity\r\n\r\nhello",
    "identity-and-chunked": OK + b"Transfer-Encoding: identity, chunked\r\n\r\n" + CHUNKS,
    "chunked-twice": OK + b"Transfer-Encoding: chunked\r\nTransfer-Encoding: Chunked\r\n\r\n" + CHUNKS,
    "chunks-bare-lf": CHUNKED + b"2\nhe\n3\r\nllo\n0\n\n",
    "chunks-padded": CHUNKED + b"00002 a\r\r\nhe\r\r\nA\t\r\n0123456789\r\n000 \r\n\r\n",
    "chunk-extensions": CHUNKED + b'1 ; a = b\r\nh\r\n1;a="\\""\r\ne\r\n1;"\r\nl\r\n2;\x01\r\nlo\r\n0;end\r\n\r\n',
    "long-chunk-extension": CHUNKED + b"5;" + b"a" * 20000 + CHUNKS[1:],
    "trailers": CHUNKED + CHUNKS[:-2] + b"X-Sum: a\nContent-Length: 5\r\nX Odd : b\r\n\r\n",
}
# curl picks one reading of each, and other clients pick another.
AMBIGUOUS = {
    "two-lengths": OK + b"Content-Length: 1\r\n" + BODY,
    "two-listed-lengths": OK + b"Content-Length: 5, 1\r\n\r\nhello",
    "length-and-more": OK + b"Content-Length: 5e0\r\n\r\nhello",
    "length-and-chunked": OK + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n" + CHUNKS,
    "old-chunked": b"HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + CHUNKS,
}
BROKEN = {
    "nul": OK + b"X-Note: a\0b\r\n" + BODY,
    "no-status": b"hello\r\n\r\n",
    "endless-head": OK + b"X-Note: a\r\n" * 40000,
}


class Canned(socketserver.StreamRequestHandler):
    def handle(self):
        name = self.rfile.readline().split()[1].decode().lstrip("/")
        while self.rfile.readline().strip():
            pass
        self.wfile.write((REPLIES | AMBIGUOUS | BROKEN)[name])
        self.request.unwrap()


class Differential(Case):
    maxDiff = None

    def results(self, run, arguments):
        """For each of curl's arguments: the body, the status, one field and curl's own status."""
        show = "-w ' %{http_code} <%header{x-note}> %{exitcode}'"
        script = "; ".join(f"{CURL} {show} {words} 2>/dev/null || :; echo ' END'" for words in arguments)
        return dict(zip(arguments, run(script).removesuffix(" END").removesuffix(" END\n").split(" END\n"), strict=True))

    def assert_same(self, arguments, *options):
        outside = self.results(self.host, arguments)
        inside = self.results(lambda script: self.out(script, *options), arguments)
        self.assertEqual({words: got[-99:] for words, got in outside.items() if not got.endswith(" 0")}, {})
        self.assertEqual({words: (got[-99:], outside[words][-99:]) for words, got in inside.items() if got != outside[words]}, {})


class Replies(Differential):
    def setUp(self):
        super().setUp()
        self.serve(hosts.SPARE, 443, Canned, certificates.issue("spare", ["spare.test"]))

    def test_from_an_inspected_host(self):
        self.assert_same([f"https://spare.test/{name}" for name in REPLIES], "--allow", "spare.test", "--inspect")

    def test_from_a_host_with_a_secret(self):
        self.env["TOKEN"] = "made-up-value-0123456789"
        self.assert_same([f'-H "X-Key: $TOKEN" https://spare.test/{name}' for name in REPLIES], "--secret", "TOKEN@spare.test")

    def test_an_ambiguous_or_broken_one_is_withheld_with_the_reason(self):
        urls = [f"https://spare.test/{name}" for name in AMBIGUOUS | BROKEN]
        for url, got in self.results(lambda script: self.out(script, "--allow", "spare.test", "--inspect"), urls).items():
            self.assertRegex(got, "malformed or ambiguous\n 502", url)


class Names(Differential):
    def test_names_under_a_wildcard(self):
        long = ".".join(["a" * 63] * 3 + ["b" * 51, "wild.test"])
        names = ["a_b.wild.test", "_a.wild.test", "a-.wild.test", "1.wild.test", "xn--bcher-kva.wild.test", "a" * 63 + ".wild.test"]
        names += ["A.Wild.TEST", "a.wild.test.", "a.wild.test.:443", "a.b_c.wild.test", "dot.x.wild.test", "a.y.wild.test", long]
        servers.zone["*.wild.test"] = [hosts.SPARE]
        listed = ["*.wild.test", "*.b_c.wild.test", "DOT.x.wild.test.", "*.y.wild.test.", long]
        self.serve(hosts.SPARE, 443, servers.Web, certificates.issue("spare", listed))
        self.assert_same([f"https://{name}/" for name in names], "--allow", "*.wild.test", "--inspect")

    def test_addresses(self):
        self.need_ipv6()
        self.serve("127.0.0.1", 4443, servers.Web, certificates.issue("loopback", [], ["127.0.0.1"]))
        self.serve(hosts.SPARE, 443, servers.Web, certificates.issue("spare", [], [hosts.SPARE]))
        urls = ["127.0.0.1:4443", hosts.SPARE, "0xcb.0.113.40", "3405803816", f"[{hosts.V6}]", "[2001:DB8:0::10]:443"]
        allowed = [f"--allow=GET https://{place}/*" for place in ("localhost:4443", hosts.SPARE, f"[{hosts.V6}]")]
        self.assert_same([f"https://{url}/" for url in urls], *allowed)
        self.assertEqual(len(self.events(event="request", status=200)), len(urls))

    def test_an_address_as_the_common_name(self):
        place = layout.CERTIFICATES
        sign = ["-CA", place / "ca.pem", "-CAkey", place / "ca.key", "-addext", "basicConstraints=CA:FALSE"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", place / "old.key"]
        subprocess.run(["openssl", "req", "-x509", "-subj", f"/CN={hosts.SPARE}", "-out", place / "old.pem", *key, *sign], check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(place / "old.pem", place / "old.key")
        self.serve(hosts.SPARE, 443, servers.Web, tls)
        self.assert_same([f"https://{hosts.SPARE}/"], "--allow", f"GET https://{hosts.SPARE}/*")

    def test_a_certificate_for_other_names_is_refused_on_both_sides(self):
        servers.zone["*.wild.test"] = [hosts.SPARE]
        listed = ["*.test", "*.x.wild.test", "a*.y.wild.test", "*.*.z.wild.test", hosts.SPARE]
        self.serve(hosts.SPARE, 443, servers.Web, certificates.issue("spare", listed, [hosts.OTHER]))
        names = ["spare.test", "x.wild.test", "a.a_b.x.wild.test", "ab.y.wild.test", "a.a.z.wild.test", hosts.SPARE]
        urls = [f"https://{name}/" for name in names]
        options = "--allow", "*.wild.test", "--allow", "spare.test", "--allow", f"GET https://{hosts.SPARE}/*", "--inspect"
        self.assert_same(["https://a_b.x.wild.test/"], *options)
        inside = self.results(lambda script: self.out(script, *options), urls)
        for url, outside in self.results(self.host, urls).items():
            self.assertRegex(outside, " 60$", url)
            self.assertRegex(inside[url], "mismatch\n 502", url)


class Requests(Differential):
    def test_the_server_is_asked_for_no_transfer_coding(self):
        self.assert_same(["--tr-encoding https://allowed.test/", "-H 'TE: trailers' https://allowed.test/"], "--allow", "allowed.test", "--inspect")
        self.assertEqual([request.headers.get("te") for request in servers.seen.requests], ["gzip", "trailers", None, "trailers"])

    def test_the_server_gets_the_same(self):
        self.write("body", "a" * 2000000)
        ways = ["-0", "-0 -d a", "-I -o /dev/null", "-X OPTIONS --request-target '*'", "-T body", "-T - <body", "-X DELETE -d a"]
        ways += ["-H 'Host: ALLOWED.test.:443'", "-H 'Host: allowed.test:'", "-H 'X-Empty;'", "-H 'X_a.b: é\tb'", f"-H 'X-Long: {'a' * 50000}'"]
        paths = ["a//b/%zz", "%00%ff", "é?é", "a?b=[1]|{2}^`", "a/../b", "a;b\\c", "a?" + "b" * 30000]
        arguments = [f"{way} https://allowed.test/a" for way in ways] + [f"-g --path-as-is 'https://allowed.test/{path}'" for path in paths]
        self.assert_same(arguments, "--allow", "allowed.test", "--inspect")
        seen = servers.seen.requests
        for words, outside, inside in zip(arguments, seen[: len(arguments)], seen[len(arguments) :], strict=True):
            inside.headers.pop("connection", None)
            self.assertTrue(inside == outside, words[:99])
