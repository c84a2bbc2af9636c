# SPDX-License-Identifier: MIT
"""How the inspector puts secrets into requests, and takes them out of replies."""

import base64
import gzip
import json
import socketserver
import ssl

from lab import certificates, client, hosts, servers
from lab.harness import ALLOW, CURL, Case

REAL = "tok_" + "MadeUpValue9" * 3
URL = "https://allowed.test"
SECRET = ("--secret", "TOKEN@allowed.test,spare.test")
SEND = f'{CURL} -H "Authorization: Bearer $TOKEN"'
OK = b"HTTP/1.1 200 OK\r\n"


def sent():
    return [request.headers.get("authorization") for request in servers.seen.requests]


def chunked(*pieces):
    return b"Transfer-Encoding: chunked\r\n\r\n" + b"".join(b"%x\r\n%s\r\n" % (len(p), p) for p in pieces) + b"0\r\n"


class Substitution(Case):
    def setUp(self):
        super().setUp()
        self.env["TOKEN"] = REAL

    def reply_with(self, *replies):
        """https://spare.test/N answers with the bytes of reply N."""

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                index = int(self.rfile.readline().split()[1][1:])
                while self.rfile.readline().strip():
                    pass
                self.request.sendall(replies[index])
                self.request.unwrap()

        self.serve(hosts.SPARE, 443, Handler, certificates.issue("spare", ["spare.test"]))

    def test_an_echo_gives_back_what_the_box_sent(self):
        script = f'echo $TOKEN; {SEND} --compressed -H "X-Also: a $TOKEN" {URL}/echo; echo; {CURL} -u "x:$TOKEN" {URL}/echo'
        placeholder, bearer, basic = self.out(script, *SECRET).splitlines()
        self.assertEqual(sent(), [f"Bearer {REAL}", "Basic " + base64.b64encode(f"x:{REAL}".encode()).decode()])
        self.assertEqual(servers.seen.requests[0].headers["accept-encoding"], "identity")
        self.assertEqual(json.loads(bearer)["x-also"], f"a {placeholder}")
        self.assertEqual(base64.b64decode(json.loads(basic)["authorization"][6:]).decode(), f"x:{placeholder}")

    def test_a_value_of_another_length(self):
        self.env["TOKEN"] = "s3cr3t-9"
        placeholder, echo = self.out(f"echo $TOKEN; {SEND} {URL}/echo", *SECRET).splitlines()
        self.assertEqual(json.loads(echo)["authorization"], f"Bearer {placeholder}")

    def test_a_value_that_could_be_any_word_is_pointed_out(self):
        self.assertEqual(self.jail("true", *SECRET).stderr, "")
        self.env["TOKEN"] = "hello"
        done = self.jail(f"{SEND} {URL}", *SECRET)
        self.assertRegex(done.stderr, "secret TOKEN: .*short")
        self.assertNotIn("hello", done.stdout + done.stderr)

    def test_no_framing_hides_the_value(self):
        real = REAL.encode()
        self.reply_with(
            OK + b"X: " + real + b"\r\nContent-Length: 0\r\n\r\n",
            OK + chunked(*(real[at : at + 1] for at in range(len(real)))) + b"\r\n",
            OK + chunked(b"a") + b"X: " + real + b"\r\n\r\n",
            OK + b"\r\n" + real,
            OK + b"Content-Length: 200000\r\n\r\n" + (real * 200000)[:200000],
        )
        for index in range(5):
            done = self.jail(f'set -o pipefail; {SEND} -i https://spare.test/{index} | sed "s/$TOKEN/FOUND/g"', *SECRET)
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertIn("FOUND", done.stdout)
            self.assertNotIn(REAL, done.stdout)

    def test_a_compressed_reply_is_withheld(self):
        self.reply_with(OK + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(REAL.encode()))
        self.assertIn("compressed its response", self.out(f"{SEND} --compressed https://spare.test/0", *SECRET))

    def test_websocket_frames(self):
        def listen():
            import os

            tls = ssl.create_default_context().wrap_socket(client.connect("spare.test", 443), server_hostname="spare.test")
            tls.sendall(client.request("spare.test", "Connection: upgrade", "Upgrade: websocket", line="GET /0 HTTP/1.1"))
            return client.read_all(tls).partition(b"\r\n\r\n")[2].replace(os.environ["TOKEN"].encode(), b"FOUND")

        header = b"\x81\x04tok_\x81" + bytes([len(REAL)])
        self.reply_with(b"HTTP/1.1 101 Go\r\nUpgrade: websocket\r\n\r\n" + header + REAL.encode())
        self.assertEqual(self.python(listen, *SECRET), header + b"FOUND")

    def test_only_our_credential_and_only_over_tls(self):
        ours = '-H "Authorization: Bearer $TOKEN"'
        refused = [f"{way} {URL}" for way in ("-u them:theirs", "-H 'X-Api-Key: theirs'", f"{ours} -H 'X-Api-Key: theirs'")]
        refused += [f"{URL}/?access_token=theirs", f"{ours} http://allowed.test", "-u them:theirs http://allowed.test"]
        permitted = [f"{ours} {URL}", URL, "-H 'Authorization: theirs' https://other.test"]
        self.assert_reaches(permitted, refused, *SECRET, *ALLOW, "--allow", "other.test", "--allow", "tcp://allowed.test:443")
        self.assertEqual(sent(), [f"Bearer {REAL}", None, "theirs"])
        self.event(event="secret", name="TOKEN", action="refused", host="allowed.test")
        self.assertNotIn("theirs", str(self.events()[1:]))  # the first holds the command

    def test_another_inspected_host_gets_only_the_placeholder(self):
        placeholder = self.out(f"echo $TOKEN; {SEND} -o /dev/null https://other.test", *SECRET, "--allow", "other.test", "--inspect")
        self.assertEqual(sent(), [f"Bearer {placeholder}"])
