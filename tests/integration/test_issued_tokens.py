# SPDX-License-Identifier: MIT
"""A token that a secret's host issues can be used there, and a stranger's still cannot."""

import base64
import json
import secrets
from urllib.parse import parse_qs, urlsplit

from lab import certificates, hosts, servers
from lab.harness import CURL, Case

REAL = "made-up-value-0123456789"
THEIRS = "token-of-a-stranger"
URL = "https://spare.test"
SECRET = ("--secret", "TOKEN@spare.test")
SIGNED = f'{CURL} -u "dev:$TOKEN"'
STATUS = f"{CURL} -o /dev/null -w '%{{http_code}} '"
ISSUED = "grep -o 'issued-[0-9a-f]*'"


class Registry(servers.Http):
    """Gives a new token for the real value, unless anything in the request leads to the stranger's."""

    def answer(self, request):
        path, query = urlsplit(request.path)[2:4]
        shape = parse_qs(query).get("scope", ["json"])[0]
        login = request.headers.get("authorization", "")
        is_ours = login == "Basic " + base64.b64encode(f"dev:{REAL}".encode()).decode() or "issued-" in login
        token = f"issued-{secrets.token_hex(16)}" if is_ours and "stranger" not in repr(request) and shape != "file" else THEIRS
        bodies = {"text": token + "\n", "nested": json.dumps({"auth": {"client_token": token}}), "field": ""}
        bodies |= {"string": json.dumps(token), "huge": json.dumps({"id": 1 << 64, "token": token})}
        body = bodies.get(shape, json.dumps({"token": token, "expires_in": 300})).encode()
        self.send_response(401 if path == "/v2/" else 200)
        self.send_header("WWW-Authenticate", request.headers.get("x-challenge", f'Bearer realm="{URL}/repo/grant",service="registry"'))
        self.send_header("ETag", '"1"' if shape == "file" else 'W/"1"')
        if shape == "field":
            self.send_header("X-Subject-Token", token)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"".join(b"1\r\n%c\r\n" % byte for byte in body) + b"0\r\n\r\n")


def use(token, url=URL):
    return f'{STATUS} -H "Authorization: Bearer {token}" {url}/data'


class Issued(Case):
    def setUp(self):
        super().setUp()
        self.env["TOKEN"] = REAL
        self.serve(hosts.SPARE, 443, Registry, certificates.issue("spare", ["spare.test"]))

    def test_the_usual_ways_to_get_one(self):
        ways = [f"'{URL}/token?service=a&scope=json&scope=b&account=dev'", f"{URL}/jwt/auth?scope=nested"]
        ways += [f"{URL}/v2/users/authenticate?scope=text", f"-i -X POST {URL}/v3/auth/tokens?scope=field"]
        ways += [f"-d grant_type=client_credentials {URL}/tenant/7/oauth/token", f"--json '{{\"ttl\": 5}}' {URL}/v1/auth/token/create"]
        ways += [f"-X POST {URL}/api/Account/Login?scope=string", f"{URL}/token?scope=huge"]
        script = "; ".join(use(f"$({SIGNED} {way} | {ISSUED})") for way in ways)
        self.assertEqual(self.out(script, *SECRET).split(), ["200"] * len(ways))

    def test_a_realm_counts_once_the_host_has_named_it(self):
        attempt = use(f"$({SIGNED} {URL}/repo/grant | {ISSUED})")
        self.assertEqual(self.out(f"{attempt}; {STATUS} {URL}/v2/; {attempt}", *SECRET).split(), ["403", "401", "200"])

    def test_the_spellings_of_a_challenge(self):
        named = ['Bearer realm="https://Spare.Test:443{}"', 'bearer scope="a:pull,push", Realm="https://spare.test{}?service=a"']
        named += ['Negotiate, Basic realm="a", Bearer error=none,realm=https://spare.test{}']
        others = ['Bearer error="a", Basic realm="https://spare.test{}"', 'Bearer realm="https://spare.test:4443{}"']
        others += ['Bearer error="a,realm=https://spare.test{},"', 'Bearer error="a\\",realm=https://spare.test{},"']
        script = "; ".join(
            f"{CURL} -o /dev/null -H 'X-Challenge: {challenge.format(f'/{n}')}' {URL}/v2/; " + use(f"$({SIGNED} {URL}/{n} | {ISSUED})")
            for n, challenge in enumerate(named + others)
        )
        self.assertEqual(self.out(script, *SECRET).split(), ["200"] * len(named) + ["403"] * len(others))

    def test_one_token_gets_the_next(self):
        renew = f'{CURL} -X POST -H "Authorization: Bearer $({SIGNED} {URL}/token | {ISSUED})" {URL}/session'
        self.assertEqual(self.out(use(f"$({renew} | {ISSUED})"), *SECRET).split(), ["200"])

    def test_it_is_good_at_the_hosts_of_its_secret_and_by_itself(self):
        self.env["SECOND"] = "another-made-up-value"
        uses = [use("$t", "https://allowed.test"), f"{STATUS} {URL}/data?access_token=$t", use("$t", "https://other.test")]
        uses += [f"{use('$t')} -H 'X-Api-Key: {THEIRS}'", f"{STATUS} -u stranger:$t {URL}/data", use("${t}0")]
        script = "; ".join([f"t=$({SIGNED} {URL}/token | {ISSUED})", *uses])
        got = self.out(script, "--secret", "TOKEN@spare.test,allowed.test", "--secret", "SECOND@other.test")
        self.assertEqual(got.split(), ["200", "200", "403", "403", "403", "403"])

    def test_a_strangers_token_is_refused_though_the_host_says_it(self):
        multipart = "-H 'Content-Type: multipart/form-data; boundary=x' -d scope=stranger"
        ways = [f"{URL}/stranger/token", f"{URL}/token?scope=file", f"{URL}/token?code=stranger", f"'{URL}/token?scope=a;code=stranger'"]
        ways += [f"-d grant_type=password -d scope=stranger {URL}/token", f"-d refresh_token=stranger {URL}/token", f"{multipart} {URL}/token"]
        ways += [f"--json '{{\"user\": \"stranger\"}}' {URL}/login", f"-T - -X POST {URL}/login <<<user=stranger"]
        ways += [f"-b id=stranger {URL}/token", f"-H 'X-Password: stranger' {URL}/token", f"-X POST '{URL}/stranger;/token'"]
        ways += [f"-X POST -H 'X-HTTP-Method-Override: GET' {URL}/stranger/token", f"-d name={THEIRS} {URL}/token"]
        fetches = [f"{CURL} {URL}/token", f'{CURL} -H "X-Note: $TOKEN" {URL}/token', *(f"{SIGNED} {way}" for way in ways)]
        script = "; ".join(f"{fetch} | grep -c {THEIRS}; {use(THEIRS)}" for fetch in fetches)
        got = self.out(f"{script}; {use(f'$({SIGNED} {URL}/token | {ISSUED})')}", *SECRET)
        self.assertEqual(got.split(), ["1", "403"] * len(fetches) + ["200"])
