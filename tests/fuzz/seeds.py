# SPDX-License-Identifier: MIT
"""The inputs that each target starts from. Add any that once showed a fault."""

import ipaddress
import json
import re
import struct
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TURN = b"\xff"


def block(width: int, data: bytes) -> bytes:
    return len(data).to_bytes(width, "big") + data


def pkt_lines(*lines: bytes) -> bytes:
    return b"".join(b"%04x%s" % (len(line) + 4, line) for line in lines) + b"0000"


def dns(name: str, kind: int = 1, extra: bytes = b"") -> bytes:
    labels = b"".join(block(1, label.encode()) for label in name.split("."))
    return struct.pack("!6H", 7, 0x100, 1, 0, 0, bool(extra)) + labels + struct.pack("!BHH", 0, kind, 1) + extra


def packet(protocol: int) -> bytes:
    addresses = bytes([203, 0, 113, 7, 28, 0, 0, 2])
    head = struct.pack("!BBHIBBH", 0x45, 0, 40, 0, 64, protocol, 0) + addresses
    return head + struct.pack("!HHIIBBHI", 22, 40000, 0, 1, 0x50, 0x14, 0, 0)


def hello(size: int, *names: bytes) -> bytes:
    listed = b"".join(b"\0" + block(2, name) for name in names)
    extensions = b"\0\x10" + block(2, block(2, b"\x02h2")) + b"\0\0" + block(2, block(2, listed))
    body = b"\3\3" + bytes(32) + block(1, bytes(32)) + block(2, b"\x13\1") + b"\1\0" + block(2, extensions)
    message = b"\1" + block(3, body)
    return b"".join(b"\x16\3\1" + block(2, message[at : at + size]) for at in range(0, len(message), size))


def conversations() -> list[bytes]:
    def request(line: bytes, *fields: bytes) -> bytes:
        return b"\r\n".join([line + b" HTTP/1.1", b"Host: a.example", *fields, b"", b""])

    ok, value = b"HTTP/1.1 200 OK\r\n", b"real-value+1"
    chunked = b"Transfer-Encoding: chunked"
    get = request(b"GET /a/../b?key=c", b"Authorization: Bearer PLACEHOLDER0", b"Accept-Encoding: gzip")
    turns = [
        [get, ok + b"Content-Length: 12\r\n\r\n" + value, get, ok + b"X: " + value + b"\r\n\r\n" + value],
        [get, ok + chunked + b"\r\n\r\n4\r\nreal\r\n8;a=b\r\n-value+1\r\n0\r\nX: " + value + b"\r\n\r\n"],
        [get, ok + b"Content-Encoding: gzip\r\nContent-Length: 1\r\n\r\na"],
        [request(b"HEAD http://a.example:80/", b"Authorization: Basic eDpQTEFDRUhPTERFUjA=") + get, ok + b"\r\n"],
        [request(b"PUT /", chunked, b"Expect: 100-continue"), b"HTTP/1.1 100 Go\r\n\r\n", b"1\r\na\r\n0\r\nA: b\r\n\r\n"],
        [request(b"POST /", b"Content-Length: 2", b"X-Api-Key: PLACEHOLDER1", b"Upgrade: h2c") + b"ab\r\n" + get],
        [
            request(b"GET /", b"Connection: upgrade", b"Upgrade: websocket"),
            b"HTTP/1.1 101 Go\r\nUpgrade: websocket\r\n\r\n\x81\x0c" + value + b"\x82\x7e\0\1a",
            b"\x81\0",
        ],
    ]
    return [step + TURN.join(turn) for turn in turns for step in (b"\0", b"\3")]


def gateway(kind: int, address: str = "0.0.0.0", port: int = 443, detail: int = 0, name: bytes = b"") -> bytes:
    packed = ipaddress.IPv6Address(f"::ffff:{address}").packed
    return struct.pack("=BBHI16x16sH", kind, 0, detail, 0, packed, port) + name + b"\n"


def multiplexed() -> list[bytes]:
    def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
        return struct.pack("!I", len(payload))[1:] + struct.pack("!BBI", kind, flags, stream) + payload

    def head(stream: int, ends: bool, *fields: bytes) -> bytes:
        literals = (b"\0" + b"".join(block(1, part) for part in field.split(b"=", 1)) for field in fields)
        return frame(1, 4 | ends, stream, b"".join(literals))

    def request(stream: int, ends: bool, method: bytes, *fields: bytes) -> bytes:
        return head(stream, ends, b":method=" + method, b":scheme=https", b":authority=a.example", b":path=/a", *fields)

    client, hasty_client, server = 2, 0, 3
    ok, value, cancel = b":status=200", b"real-value+1", struct.pack("!I", 8)
    get = request(1, True, b"GET", b"authorization=PLACEHOLDER0")
    grpc = b"content-type=application/grpc"
    talks = [
        [(client, get), (server, head(1, False, ok, b"x=" + value, b"content-length=12")), (server, frame(0, 0, 1, value[:4]) + frame(0, 1, 1, value[4:]))],
        [(client, request(1, False, b"POST", grpc)), (client, frame(0, 0, 1, bytes(5))), (server, head(1, False, ok, grpc) + frame(0, 0, 1, b"\0" + block(4, value))),
         (client, head(1, True, b"a=b")), (server, head(1, True, b"grpc-message=" + value))],
        [(client, request(1, True, b"HEAD")), (client, request(3, False, b"PUT", grpc)), (server, head(1, False, b":status=103") + head(1, True, ok))],
        [(hasty_client, get), (client, frame(3, 0, 1, cancel)), (client, request(3, True, b"GET")), (server, frame(3, 0, 1, cancel))],
        [(client, get), (client, frame(6, 0, 0, bytes(8))), (server, frame(6, 1, 0, bytes(8)) + frame(7, 0, 0, bytes(8))), (client, request(3, True, b"GET"))],
        [(client, frame(4, 0, 0, struct.pack("!HI", 4, 1)) + get), (server, head(1, False, ok) + frame(0, 1, 1, value)), (client, frame(8, 0, 1, cancel))],
        [(client, get), (server, head(1, False, ok, b"content-encoding=gzip")), (client, request(3, True, b"GET", b"host=b.example"))],
    ]
    greetings = [(client, frame(4, 0, 0)), (server, frame(4, 0, 0, struct.pack("!HI", 3, 2)))]
    return [b"".join(bytes([who]) + block(1, sent) for who, sent in greetings + talk) for talk in talks]


RESET, READY, REQUEST, RESPONSE, REFUSED, CLOSED = range(8, 14)  # as in enum inspector_type


def inspector(kind: int, method: bytes = b"", path: bytes = b"", status: int = 0, fault: int = 0, stream: int = 0) -> bytes:
    return block(1, struct.pack("=40xQ16xI4H4x", stream << 32, status, 0, kind, 0, fault) + b"\0".join([method, path, path, b""]))


def hook_request(kind: int, descriptors: int = 0) -> bytes:
    return bytes([descriptors]) + block(1, struct.pack("=HHI28x", 1, kind, 1000))


def index(version: int) -> bytes:
    entry = struct.pack("!24xI32xH", 0o160000, 1) + (b"\0a\0" if version == 4 else b"a\0")
    return b"DIRC" + struct.pack("!II", version, 2) + entry * 2 + bytes(20)


def seccomp(**rule: object) -> bytes:
    calls: list[dict[str, object]] = [{"names": ["read", "clone"], "action": "SCMP_ACT_ALLOW", **rule}]
    return json.dumps({"defaultAction": "SCMP_ACT_ERRNO", "defaultErrnoRet": 1, "syscalls": calls}).encode()


def policies() -> list[bytes]:
    names = re.findall(rb'^    \{"([a-z-]+)",', (ROOT / "launcher/policy/options.c").read_bytes(), re.MULTILINE)
    values = [b"a.example:22", b"~/a if ~/b", b"A=b", b"A@a.example", b"A=cmd:b", b"80:8080", b"90s", b"512M", b"yes"]
    shipped = [path.read_bytes()[:2000] for path in sorted(ROOT.glob("profiles/**/*.conf"))]
    typed = b"\xef\xbb\xbf--Allow\t'a.example' # note\r\n"
    return [*shipped, typed, *(b"".join(b"%s = %s\n" % (name, value) for value in values) for name in names)]


SEEDS = {
    "rules": [
        b"Example.com., *.b.example:22,443 *",
        b"GET,HEAD https://a.example:8443/pkg/*/x%41\0/pkg/a/xA",
        b"tcp://a.example:8000-8010; http://localhost:80/",
        b"10.0.0.0/8:443 [2001:db8::1]:443 2001:db8::/32 203.0.113.7",
    ],
    "policy": policies(),
    "dns": [
        dns("A.example"),
        dns("localhost", 28),
        dns("1.0.0.127.in-addr.arpa", 12),
        dns("a.example", 65, struct.pack("!BHHIH", 0, 41, 1232, 0, 0)),
        packet(6),
        packet(17),
    ],
    "sni": [hello(999, b"a.example"), hello(7, b"A.example."), hello(999, b"a", b"b"), hello(999)],
    "name_finder": [hello(999, b"b.example"), b"CONNECT [::1]:443 HTTP/1.1\r\nHost: b\r\n\r\nGET http://a@b/ HTTP/1.0\n"],
    "http": conversations(),
    "http2": multiplexed(),
    "inspector": conversations(),
    "urlpath": [b"/a/./b/../c//%2e%2E/%41%2f", b"/..;a/%252e\\b%00"],
    "gateway_messages": [
        gateway(2, name=b"a.example") + gateway(3, "28.0.0.2") + gateway(4, "28.0.0.2", detail=1) + gateway(6),
        gateway(2, name=b"b.wild.example") + gateway(2, name=b"no.wild.example") + gateway(4, "28.0.0.3", 80, 2),
        gateway(4, "203.0.113.7", 22) + gateway(4, "127.0.0.1", 5432) + gateway(5, "203.0.113.7", detail=3, name=b"b"),
    ],
    "inspector_messages": [
        inspector(REQUEST, b"GET", b"/pkg/a") + inspector(RESPONSE, status=200) + inspector(REQUEST, b"PUT", b"/pkg/a") + inspector(CLOSED),
        inspector(REQUEST, b"GET", b"/pkg/a", stream=1) + inspector(REQUEST, b"PUT", b"/pkg/a", stream=3) + inspector(CLOSED, stream=1),
        inspector(REQUEST, b"GET", b"/pkg/no/a") + inspector(REFUSED, status=400, fault=1),
        inspector(REQUEST, b"GET", b"/pkg/a") + inspector(RESET) + inspector(CLOSED),
    ],
    "hook_messages": [hook_request(1) + hook_request(2, 2) + hook_request(3) * 2],
    "git_config": [
        b'[core]\n\tbare\n\thooksPath = "a\\tb" ; c\n[url "https://a:b@c/\\""]\ninsteadOf = **/[a-c]?\\\n d\n[A.b]c=1',
        b"gitdir: ../a/.git/worktrees/b\r\n",
        b'[include]path=~a/b\n[includeIf "gitdir:c"]path=:(optional)%(prefix)/d',
        b"[alias]a=!cd b && X=c sh -c '$HOME/d `e`/f' | python3 -m g",
    ],
    "records": [
        b"g\0\0\0\x0b\1\0\0\0\0\0\0\3/a\0",
        b"l\0\0\0\x0b\0\0\0\3/a\0\0\0\0\0",
        b"f\0\0\0\x11\1\0\0\0\0\0\0\3/a\0\0\0\0\2b\0",
        b"u\0\0\0\x0f" + b"\0\0\0\1\0" * 3,
        b"\0\0\0\0\x08" + bytes(8),
    ],
    "git_index": [index(2), index(3), index(4)],
    "git_refs": [
        b"# pack-refs with: peeled \n" + b"a" * 40 + b" refs/tags/v1\n^" + b"b" * 40 + b"\n" + b"c" * 40 + b" refs/heads/ab\n",
        b"ref: refs/heads/main\n",
    ],
    "snapshot_list": [b"agentjail-snapshot 1\ne\0\0\0\x3f\0\0\0\3/w\0\0\0\0\0\xed\x41\0\0\0\3" + bytes(46)],
    "base_list": [b"b 100644 1f /w/a\0l 40755 2 /w\0= 0 0 /w/.git//index/\0! 0 0 /w/a\0end\0"],
    "review_changes": [
        b"\0\0\x81\xa4/w/file",
        b"\3\7\x81\xa4/w/.git/refs/heads/main",
        b"\5\7\x81\xa4/w/.git/index",
        b"\1\7\x81\xed/w/.git/hooks/pre-commit",
    ],
    "reftable": [
        # From `git init --ref-format=reftable` and one commit.
        bytes.fromhex(
            "524546540100100000000000000000010000000000000002720000660023484541440011726566732f68656164732f6d6173"
            "746572008009726566732f68656164732f6d6173746572012350a8698aaf9bf23dfb684bd638af7c03faef7a00001c000035"
            "0002670000cc78da63c8f470757461f80f017f19b000e58015995deb677fb2fd9de17dcd627d0df3aff7558c89cc890e49ad"
            "37f6fc5763601049cecfcdcd2c51d0c8cccb2cc94cccd1b452a8e06268082c4a4d2bd6cf484d4c29d6cf4d2c2e492da28535"
            "0c2c0c0cb10c4c005fbb45d75245465401001000000000000000000100000000000000020000000000000000000000000000"
            "00000000000000000000000000000000006600000000000000007a8fb806"
        )
    ],
    "env_file": [b"# a\r\nexport A = b # c\nB='1\n2'\nC=\"\\n\"\nD\n"],
    "graphql": [b'# a\r\nquery A($b: [C!] = {d: -1}) @e {f(g: "\\"", h: """i\\""" """)} fragment J on K {l}', b"{a} mutation {b}"],
    "git_push": [
        pkt_lines(b"shallow " + b"a" * 40, b"0" * 40 + b" " + b"b" * 40 + b" refs/heads/a/b\0 report-status side-band-64k agent=x") + b"PACK",
        pkt_lines(b"a" * 64 + b" " + b"0" * 64 + b" refs/tags/v1\0report-status-v2 push-options\n", b"1" * 64 + b" " + b"2" * 64 + b" refs/heads/c\n"),
        pkt_lines(b"push-cert\0atomic"),
    ],
    "remote_url": [b"git@a.example:b/c.git", b"ssh://me@[2001:db8::1]:22/~/a%20b", b"https://a:b%40@c.example:8443/d/"],
    "proxy": [
        b"http://a%40b:c@proxy.example:3128/",
        b"[2001:db8::1]:8080",
        b".example, a.example:443,203.0.113.0/24 *.b",
        b"https://proxy.example\0HTTP/1.1 407 Who\r\n\r\n",
        b"socks5h://a:b@proxy.example\0\5\2\1\0\5\0\0\3\1a\0\0",
    ],
    "http_forward": [
        b"POST /a?b HTTP/1.1\r\nHost: a.example\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"
        b"OPTIONS * HTTP/1.1\r\nHost: a.example\r\n\r\n\0"
        b"HTTP/1.1 503 No\r\nContent-Length: 31\r\n\r\nProxy-Authorization: Basic YTpi",
    ],
    "brokered_login": [
        b'{"a":{"access":"e30.eyJleHAiOjF9.s","refresh":"r","url":"https://h/p"},"k":{"key":"x"}}\0'
        b'{"a":{"access":"agentjail-login-1","refresh":"n"},"b":1}\0{"access_token":"t","expires_in":5,"scope":"a b"}',
    ],
    "token_request": [b"grant_type=refresh_token&refresh_token=a%2Fb+c", b'{"grant_type":"a","b":[1]}'],
    "login": [
        b'{"a":{"refresh":"r1","url":"u"}}\0{"a":{"refresh":"r2","url":"v"},"b":{"type":"remote"}}',
        b'\0{"type":"x","a":{"key":"k"}}',
        b"aa:bb\0cc:dd",
    ],
    "references": [
        b'{"h": ["sh -c \'cd ~/a && ./b >c\'"], "p": "{file:~/d}", "r": "$E/f", /* g */}',
        b'h = ["~/a", "--b=/c"]\n[[p]]\nd = "e"',
        b"---\ncommand: '~/a'\n---\n@b\\ c.md `@d` !`~/e`\n```\n@f",
        b'#!/bin/sh\n. "$HOME"/a >> b\nfrom c import d',
    ],
    "agent_settings": [
        b'{"a": {"b": true, /* c */ "d": "e//"}} // f',
        b'a = """b\n\\"""" # c\nd = [\n["e"]]\n[f]\ng = \'h\'',
    ],
    "scrub": [
        b"; a\n//a.example/:_authToken = 'b' # c\nd=https://e:f@a.example/\n",
        b'a:\n  - b: {npmAuthToken: "c", d: [e]}\n  key: >-\n    f\ntoken = """g"""\n',
        b"<a><!-- b --><password><![CDATA[c]]></password></a>",
    ],
    "settings": [
        b"registry=https://a.example/\n//a.example/:_authToken = 'b' ; c\n",
        b"[global]\nindex_url: https://a.example\nextra-index-url =\n  https://b.example\n",
        b'[source."crates-io"]\nreplace-with = "a"\n[registries]\na = { index = "b", x = 1, token = \'c\' }',
        b"machine a login b password c default login d",
        b"<?xml?><a><!-- <b> --><b c='d'><e>f&amp;</e><g/><h><![CDATA[<]]></h></b></a>",
    ],
    "gradle_syntax": [b"val a: S = getenv('b') ?: \"c\" // d\nmaven { url \"https://e/${a}\"; name = 'f'; g(password: a) } /* h */"],
    "keychain": [rb'{"gemini-cli-api-key":{"default-api-key":"{\"token\":{\"accessToken\":\"a\"}}"},"b":{"c":"d"}}', b"00:11:22"],
    "maven_cipher": [b"note {Ag4B7ARYstoHtf9fI5Yn05zh31snTtSndgcBOc4A9jM=}"],
    "toml": [b'a = ["b\\u00e9", {c = 1}] # d\n[[e]]\nf = """g"""\n[[e.h]]\n[e.i]\nj = \'k\'\nbad'],
    "tokens": [
        b"export KEY='12345678' # sk_live_12345678\r\nA_URL=https://a:12345678@b.example/?key=12345678\nB=S.1234.5678",
        b'{"a": {"url": "https://a.example", /* b */ "headers": {"Authorization": "Bearer 12345678"}, "args": ["--key", "sk_12345678"]}}',
        b"[a.\"b.c\".env]\nA_TOKEN = '12345678' # d",
    ],
    "desktop_text": [b"https://a.example:1/?r=http%3A%2F%2Flocalhost%3A2", b"'/a b.png' file:///c%20.gif ~/d.jpg"],
    "output_filter": [
        b"a\xe2\x9c\x9d\x1b[?1;2h\x1b[18t\x1b]52;c;YQ==\x07\x1b]52;c;?\x07\x1b]1337;File=inline=1:AA\x07\x1b(B",
        b"\x1bPtmux;\x1b\x1b_Ga=T,t=d;AA\x1b\x1b\\\x1b\\\x1bP+q54\x1b\\\x1bP0q~\x1b\\\x1b]9;4;1\x07",
    ],
    "keys": [b"a\033[93:125;5:1u\033[27;5;93~\033]11;r\033\\\033[200~a\033[201~\033[Mabc\033OA\033\0"],
    "vm_console": [b"booting\r\nan Error \x1b[2J\n[1.0] Kernel panic - not syncing\n", b"agentjail: cannot\0 \xc2\x9b" + b"x" * 300],
    "vm_requests": [
        bytes.fromhex("0600 0000 00000000  0000 0100 51000005  0100 0100 02000000 6869  0000 0300 00000006  0000 0500 01000006"),
        bytes.fromhex("0600 0300 00200000") + bytes(8192),
    ],
    "vm_link": [
        bytes.fromhex("0000 0100 02000000  0100 0100 02000000 6869  0200 0100 05000000  0300 0100 00000000  0400 0100 00000000  0500 0100 00000000"),
        bytes.fromhex("0600 0000 01000000 61  0100 0000 01000000 62  0300 0000 01000000"),
    ],
    "resume_hint": [b" \033[1m12ab-cd\033[2C a -s=\"x1yz"],
    "git_ignore": [b"!/a/**/*.b/ \na/c/d.b", b"a/[bc]\na/b"],
    "seccomp": [
        seccomp(args=[{"index": 0, "value": 6, "valueTwo": 2, "op": "SCMP_CMP_MASKED_EQ"}]),
        seccomp(includes={"minKernel": "4.8", "arches": ["amd64"]}, excludes={"caps": ["CAP_SYS_ADMIN"]}),
        seccomp(action="SCMP_ACT_ERRNO", errno="ENOSYS", args=[{"index": 1, "value": 1, "op": "SCMP_CMP_GE"}]),
    ],
}
