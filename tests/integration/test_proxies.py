# SPDX-License-Identifier: MIT
"""Real upstream proxies: Squid, plain and behind TLS, and a SOCKS5 server. See also test_company.py."""

import base64
import os
import signal
import socketserver
import urllib.parse

from lab import certificates, client, layout, processes, proxies, servers
from lab.harness import ALLOW, CURL, Case
from lab.hosts import BANNER_PORT, CDN, CLOSED_PORT, COUNT_PORT, HTTP_PORT, OTHER, PRIVATE, SPARE
from lab.proxies import LOGIN

SQUID = f"{PRIVATE}:{proxies.SQUID_PORT}"
TLS_SQUID = f"private.test:{proxies.TLS_PORT}"
SOCKS = f"{PRIVATE}:{proxies.SOCKS_PORT}"
BASIC = base64.b64encode(f"{proxies.USER}:{proxies.PASSWORD}".encode()).decode()
BOTH = ["http://allowed.test", "https://allowed.test"]
SIZE = 8 << 20


class Proxied(Case):
    def proxies_used(self):
        return {event.get("proxy") for event in self.events(event="connect", verdict="allow")}

    def assert_fails_at(self, url, proxy, cause, *options):
        """The user hears why, and nothing reaches the server by another way."""
        servers.reset()
        done = self.jail(f"{CURL} -f {url}", *(options or ALLOW), "--proxy", proxy)
        self.assert_fails(done, f"agentjail: the proxy .*{cause}")
        self.assertNotIn("hush", done.stderr + self.log.read_text())
        self.assertNotIn(CDN, [address for address, _ in servers.seen.connections])

    def assert_carries_bulk(self, *options):
        script = f"""head -c {SIZE} /dev/urandom >/tmp/data
            for scheme in http https; do
                {CURL} $scheme://allowed.test/bytes/{SIZE} | wc -c
                {CURL} -T /tmp/data $scheme://allowed.test/; {CURL} -T - $scheme://allowed.test/ </tmp/data
            done"""
        done = self.jail(script, *ALLOW, *options)
        self.assertEqual((done.stdout.split().count(str(SIZE)), done.stdout.count("hello from"), done.stderr), (2, 4, ""))
        bodies = [request.body for request in servers.seen.requests if request.method == "PUT"]
        self.assertEqual(([len(body) for body in bodies], len(set(bodies))), ([SIZE] * 4, 1))
        self.assertEqual({event.get("error") for event in self.events(event="close")}, {None})


class Socks(Proxied):
    def test_every_protocol_goes_through_it(self):
        proxies.microsocks(self)
        self.env["ALL_PROXY"] = f"socks5h://{SOCKS}"
        self.assert_reaches([*BOTH, f"http://{OTHER}"], ["https://denied.test"], "--allow", f"allowed.test, {OTHER}")
        self.assert_reaches(BOTH, [], *ALLOW, "--inspect")
        self.assertEqual(self.out(f"head -1 </dev/tcp/allowed.test/{BANNER_PORT}", "--allow", f"allowed.test:{BANNER_PORT}"), "SSH-2.0-lab")
        self.assertEqual(self.proxies_used(), {SOCKS})

    def test_socks5_resolves_here_and_checks_the_address(self):
        proxies.microsocks(self)
        options = "--allow", "allowed.test, private.test", "--proxy"
        self.assert_reaches(BOTH, ["http://private.test"], *options, f"socks5://{SOCKS}")
        self.event(event="connect", host="allowed.test", address=CDN, proxy=SOCKS)
        self.assert_reaches(["http://private.test"], [], *options, f"socks5h://{SOCKS}")

    def test_a_password(self):
        proxies.microsocks(self, wants_login=True)
        self.assert_reaches(BOTH, [], *ALLOW, "--proxy", f"SOCKS5H://{LOGIN}@{PRIVATE}")
        self.assert_fails_at(BOTH[1], f"socks5h://dev:hush@{SOCKS}", "did not accept the user and password")
        self.assert_fails_at(BOTH[1], f"socks5h://{SOCKS}", "wants USER:PASSWORD@")

    def test_failures_are_named(self):
        proxies.microsocks(self)
        closed = f"allowed.test:{CLOSED_PORT}"
        self.assert_fails_at(closed, f"socks5h://{SOCKS}", "connection refused", "--allow", closed)
        self.assert_fails_at(BOTH[1], f"socks5h://{PRIVATE}:{BANNER_PORT}", "not SOCKS5")
        self.assert_fails_at(BOTH[1], f"socks5://{SPARE}", "Connection refused")


class Variables(Proxied):
    def test_curls_order(self):
        """Each variable names a closed port of its own, which the log then shows."""
        names = "https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"
        places = {f"{SPARE}:{port}": name for port, name in enumerate(names, 4000)}
        self.env |= {name: place for place, name in places.items()}
        script = f"{CURL} https://allowed.test http://allowed.test; cat </dev/tcp/allowed.test/22"
        for emptied, expected in (
            ((), ["https_proxy", "http_proxy", "all_proxy"]),
            (("https_proxy", "http_proxy", "all_proxy"), ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"]),
            (("HTTPS_PROXY", "HTTP_PROXY"), ["ALL_PROXY"] * 3),
        ):
            self.env |= dict.fromkeys(emptied, "")
            self.jail(script, "--allow", "allowed.test:22,80,443")
            last = {event["port"]: places[event["proxy"]] for event in self.events(event="connect")}
            self.assertEqual([last[port] for port in (443, 80, 22)], expected)

    def test_no_proxy_holds_for_all_proxy(self):
        self.env |= {"all_proxy": f"socks5h://{SPARE}", "no_proxy": "allowed.test"}
        done = self.jail(f"{CURL} https://allowed.test https://other.test", "--allow", "allowed.test, other.test")
        self.assertEqual(done.stdout, "hello from allowed.test")
        self.assertIn(f"the proxy {SPARE}:1080 cannot be reached", done.stderr)

    def test_what_cannot_be_honoured_stops_the_run(self):
        for url, cause in (
            (f"socks4a://dev:hush@{SOCKS}", "not socks4a://"),
            ("socks5h://localhost/run/tor.sock", "no path"),
            (f"socks5://dev:hush{'x' * 252}@{SOCKS}", "255 bytes"),
            ("socks5://dev:hush@", "HOST:PORT"),
        ):
            self.env["ALL_PROXY"] = url
            self.assertNotIn("hush", self.assert_stops(ALLOW, "ALL_PROXY", cause).stderr)
        self.assert_reaches(BOTH, [], *ALLOW, "--proxy", "none")

    def test_explain_shows_each_proxy(self):
        self.env |= {"https_proxy": f"https://{LOGIN}@{TLS_SQUID}", "all_proxy": f"socks5://{SOCKS}"}
        text = self.subcommand("explain", *ALLOW).stdout
        self.assertRegex(text, f"(?s)https://{TLS_SQUID}.*socks5://{SOCKS} +for plain HTTP")
        self.assertNotIn("hush", text)


class Squid(Proxied):
    def test_plain_http_needs_no_tunnel(self):
        access = proxies.squid(self)
        self.env["http_proxy"] = self.env["https_proxy"] = SQUID
        urls = [*BOTH, "-I -o /dev/null http://allowed.test --next -d a=b http://allowed.test/?c", f"http://{OTHER}", f"http://allowed.test:{HTTP_PORT}"]
        for options in ([], ["--inspect"]):
            self.assert_reaches(urls, ["http://denied.test"], "--allow", f"allowed.test:80,443,{HTTP_PORT}, {OTHER}", *options)
        self.assertEqual(self.proxies_used(), {SQUID})
        self.until(lambda: "POST http://allowed.test/" in access.read_text(), "Squid's log")

    def test_large_bodies(self):
        proxies.squid(self)
        self.assert_carries_bulk("--proxy", SQUID)

    def test_it_fetches_from_no_other_host(self):
        """Nothing checks the bytes for this port but the proxy client."""

        def attempts():
            host = f"allowed.test:{HTTP_PORT}"
            good, bad = client.request(host), client.request("other.test", line="GET http://other.test/ HTTP/1.1")
            upgrade = client.request(host, "Connection: upgrade", "Upgrade: websocket")
            tunnel = client.request(host, line="CONNECT other.test:443 HTTP/1.1")
            sends = good + good, good + bad, upgrade + bad, good + tunnel, good + client.request("other.test"), bad
            return [client.exchange("allowed.test", HTTP_PORT, sent).count(b"hello from") for sent in sends]

        proxies.squid(self)
        self.assertEqual(self.python(attempts, "--allow", f"allowed.test:{HTTP_PORT}", "--proxy", SQUID), [2, 1, 1, 1, 1, 0])
        self.assertNotIn(OTHER, [address for address, _ in servers.seen.connections])

    def test_another_protocol_is_told_of_the_refusal(self):
        proxies.squid(self)
        script = f"exec 3<>/dev/tcp/allowed.test/{COUNT_PORT}; echo SSH-2.0-box >&3; cat <&3"
        done = self.jail(script, "--allow", f"allowed.test:{COUNT_PORT}", "--proxy", SQUID)
        self.assertEqual(done.stdout, "")
        self.assertIn(f"answered 403: it gave no tunnel to allowed.test, port {COUNT_PORT}", done.stderr)

    def test_a_password(self):
        proxies.squid(self, wants_login=True)
        self.assert_reaches(BOTH, [], *ALLOW, "--proxy", f"{LOGIN}@{SQUID}")
        self.assertNotIn(BASIC, str(servers.seen.requests))
        for url in BOTH:
            self.assert_fails_at(url, f"dev:hush@{SQUID}", "407: it did not accept")
            self.assert_fails_at(url, SQUID, "407: it wants USER:PASSWORD@")

    def test_a_page_that_quotes_the_request_shows_no_password(self):
        class Quoting(socketserver.StreamRequestHandler):
            """As the error pages of some releases of Squid."""

            def handle(self):
                head = b"".join(iter(self.rfile.readline, b"\r\n"))
                self.wfile.write(b"HTTP/1.1 403 No\r\n\r\n" + head + urllib.parse.quote(head).encode())

        self.serve(SPARE, 3128, Quoting)
        for header in ("X-Note: none", "X-Note: proxy-authorization:"):
            page = self.out(f"{CURL} -H '{header}' http://allowed.test", *ALLOW, "--proxy", f"{LOGIN}@{SPARE}:3128")
            self.assertIn("Host: allowed.test", page)
            self.assertNotIn(BASIC[:8], page)

    def test_nothing_follows_a_body_that_the_proxy_might_not_expect(self):
        class Quoting(socketserver.StreamRequestHandler):
            def handle(self):
                head = b"".join(iter(self.rfile.readline, b"\r\n"))
                self.rfile.read(0 if head.startswith(b"CONNECT") else 1)
                self.wfile.write(b"HTTP/1.1 403 No\r\n\r\n" + head)

        self.serve(SPARE, 3128, Quoting)
        script = f"for method in POST GET post POSTS; do {CURL} -X $method -d x http://allowed.test | grep -c 'Connection: close'; done"
        self.assertEqual(self.out(script, *ALLOW, "--proxy", f"{SPARE}:3128").split(), ["0", "1", "1", "1"])


class Cutting(socketserver.StreamRequestHandler):
    """A server, or a proxy that gives no tunnel. Its reply has no length, and ends when the client has got it all."""

    def handle(self):
        head = b"".join(iter(self.rfile.readline, b"\r\n"))
        if head.startswith(b"CONNECT"):
            self.wfile.write(b"HTTP/1.1 403 No\r\n\r\n")
            return
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n" + bytes(1 << 20))
        self.rfile.read(1)
        if b"/cut" in head:
            servers.abort(self.request)


class Resets(Proxied):
    def test_a_cut_download_does_not_look_complete(self):
        def downloads():
            def download(path):
                connection, got = client.connect("spare.test", 80), b""
                connection.sendall(client.request("spare.test", "Content-Length: 1", line=f"POST {path} HTTP/1.1"))
                try:
                    while piece := connection.recv(1 << 16):
                        got += piece
                        if got.count(0) == 1 << 20:
                            connection.sendall(b"x")
                except ConnectionResetError:
                    return "reset"
                return "end"

            return [download("/whole"), download("/cut")]

        self.serve(SPARE, 3128, Cutting)
        self.serve(SPARE, 80, Cutting)
        proxy = "--proxy", f"{SPARE}:3128"
        for options in proxy, ("--inspect",), (*proxy, "--inspect"):
            with self.subTest(options=options):
                self.assertEqual(self.python(downloads, "--allow", "spare.test", *options), ["end", "reset"])
                self.assertEqual({event.get("error") for event in self.events(event="close")}, {None})


class Https(Proxied):
    def start_proxy(self, name="private.test", trusted=True):
        certificates.issue("proxy", [name], trusted=trusted)
        proxies.squid(self, wants_login=True)
        proxies.tls_before_squid(self, "proxy")
        return f"https://{LOGIN}@{TLS_SQUID}"

    def test_tunnels_and_plain_http(self):
        self.env["HTTPS_PROXY"] = self.start_proxy()
        self.assert_carries_bulk()
        self.assert_reaches(BOTH, ["https://denied.test"], *ALLOW, "--inspect")
        self.assertEqual(self.proxies_used(), {TLS_SQUID})

    def test_connections_at_once_leave_nothing_open(self):
        box = self.shell(*ALLOW, "--proxy", self.start_proxy())
        urls = "'{http,https}://allowed.test/[1-40]'"
        self.assertEqual(box.ask(f"{CURL} -Z --parallel-immediate {urls} 2>/dev/null | grep -c hello"), "80")
        self.until(lambda: len(self.events(event="close")) == len(self.events(event="connect")), "each connection's end")

    def test_a_live_deny_cuts_a_tunnel(self):
        script = "exec 3<>/dev/tcp/spare.test/443; echo hi >&3; cat <&3; echo cut; read"
        self.serve(SPARE, 443, servers.Echo)
        box = self.start(script, "--allow", "tcp://spare.test:443", "--proxy", self.start_proxy())
        self.assertEqual(box.read(), "hi")
        self.assertEqual(self.subcommand("deny", "spare.test").returncode, 0)
        self.assertEqual(box.read(), "cut")
        self.until(lambda: (SPARE, 443) in servers.seen.ended, "the end at the server")

    def test_a_certificate_for_another_name(self):
        self.assert_fails_at(BOTH[1], self.start_proxy("other.test"), "not verified: hostname mismatch")
        self.assert_fails_at(BOTH[1], f"https://{SQUID}", "TLS handshake failed")

    def test_a_private_authority_counts_unless_a_box_could_have_written_it(self):
        url = self.start_proxy(trusted=False)
        pem = (layout.CERTIFICATES / "proxy.pem").read_text()
        self.env["NODE_EXTRA_CA_CERTS"] = str(self.write("corp.pem", pem))
        self.assert_fails_at(BOTH[1], url, "not verified: self.signed")
        self.env["NODE_EXTRA_CA_CERTS"] = str(self.write("~/corp.pem", pem))
        self.assert_reaches(BOTH, [], *ALLOW, "--proxy", url)

    def test_the_helper_is_confined_and_starts_only_when_needed(self):
        helpers = lambda: [process for process in processes.running() if process.status["Name"] == "agentjail-proxy"]
        box = self.shell(*ALLOW, "--proxy", self.start_proxy())
        self.assertEqual(helpers(), [])
        self.assertEqual(box.ask(f"{CURL} https://allowed.test"), "hello from allowed.test")
        (helper,) = helpers()
        self.assertEqual((helper.status["Seccomp"], int(helper.status["CapEff"], 16)), ("2", 0))
        os.kill(helper.pid, signal.SIGKILL)
        self.until(lambda: not helper.folder.exists(), "the helper's end")
        self.assertEqual(box.ask(f"{CURL} https://allowed.test"), "hello from allowed.test")
        self.assertEqual(box.finish().returncode, 0)
        self.assertEqual(helpers(), [])
