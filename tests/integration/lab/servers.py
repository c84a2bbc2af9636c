# SPDX-License-Identifier: MIT
"""The lab's servers. They record what reaches them, and tests trust that over the product's log."""

import contextlib
import json
import os
import selectors
import socket
import socketserver
import ssl
import struct
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import Any

from . import hosts

Handler = Callable[[Any, Any, Any], socketserver.BaseRequestHandler]
TYPE_A, TYPE_AAAA = 1, 28


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes


@dataclass
class Seen:
    names: list[str] = field(default_factory=list)
    connections: list[tuple[str, int]] = field(default_factory=list)
    spoken: list[tuple[str, int]] = field(default_factory=list)  # the connections to Web that brought a byte
    server_names: list[str | None] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    datagrams: list[bytes] = field(default_factory=list)
    flooded: list[int] = field(default_factory=list)  # the size of each piece that Flood sent
    ended: list[tuple[str, int]] = field(default_factory=list)

    @property
    def hosts(self) -> list[str | None]:
        return [request.headers.get("host") for request in self.requests]


seen = Seen()
zone: dict[str, list[str]] = {}
# By name and type, the data of records other than addresses.
records: dict[tuple[str, int], list[bytes]] = {}
# Lets the stalled lookup and the held connections go on.
released = threading.Event()


def reset() -> None:
    """The records are new lists, so a connection that outlives its test can go on writing to the old ones."""
    vars(seen).update(vars(Seen()))
    released.set()
    released.clear()
    records.clear()
    zone.clear()
    zone.update(hosts.ZONE)


def abort(connection: socket.socket) -> None:
    """Closes it with a TCP reset, even while a file made from it is open."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    os.close(connection.detach())


def family_of(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def _addresses_of(name: str) -> list[str] | None:
    if f".{name}".endswith(f".{hosts.STALLED_NAME}"):
        released.wait()
        return [hosts.CDN]
    labels = name.split(".")
    candidates = [name] + [".".join(["*", *labels[at:]]) for at in range(1, len(labels))]
    return next((zone[candidate] for candidate in candidates if candidate in zone), None)


class Dns(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        query, sock = self.request
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode("latin-1"))
            at += query[at] + 1
        (kind,) = struct.unpack_from("!H", query, at + 1)
        name = ".".join(labels).lower()
        seen.names.append(name)
        addresses, found = _addresses_of(name), list(records.get((name, kind), []))
        for address in addresses or []:
            if kind == (TYPE_AAAA if ":" in address else TYPE_A):
                found.append(socket.inet_pton(family_of(address), address))
        answers = [b"\xc0\x0c" + struct.pack("!HHIH", kind, 1, 0, len(data)) + data for data in found]
        head = query[:2] + struct.pack("!5H", 0x8183 if addresses is None else 0x8180, 1, len(answers), 0, 0)
        sock.sendto(head + query[12 : at + 5] + b"".join(answers), self.client_address)


class Http(BaseHTTPRequestHandler):
    """The base of the lab's web servers, which define answer()."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self, request: Request) -> None:
        raise NotImplementedError

    def send(self, body: bytes, status: int = 200, kind: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        while self.rfile.readline().strip():
            pass
        return b"".join(chunks)

    def _receive(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, self._read_body())
        seen.requests.append(request)
        self.answer(request)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_CONNECT = _receive

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Web(Http):
    """Answers `hello from HOST`. /echo gives the request's headers, and /bytes/N as many bytes."""

    def answer(self, request: Request) -> None:
        if request.path == "/echo":
            self.send(json.dumps(request.headers).encode())
        elif request.path.startswith("/bytes/"):
            self.send(bytes(int(request.path.removeprefix("/bytes/"))))
        else:
            self.send(f"hello from {request.headers.get('host')}\n".encode())


class Banner(socketserver.BaseRequestHandler):
    """Speaks first, as SSH and SMTP servers do. Then half-closes, and records what still comes."""

    def handle(self) -> None:
        self.request.sendall(hosts.BANNER)
        self.request.shutdown(socket.SHUT_WR)
        if rest := self.request.makefile("rb").read():
            seen.requests.append(Request("", "", {}, rest))


class Count(socketserver.BaseRequestHandler):
    """Answers with the number of bytes read, once the client has half-closed."""

    def handle(self) -> None:
        total = 0
        while chunk := self.request.recv(1 << 20):
            total += len(chunk)
        self.request.sendall(b"%d" % total)


class Held(Count):
    """As Count, but reads nothing until released."""

    def handle(self) -> None:
        released.wait()
        super().handle()


class Echo(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        while chunk := self.request.recv(1 << 16):
            self.request.sendall(chunk)


class Flood(socketserver.BaseRequestHandler):
    """Sends FLOOD_BYTES as fast as they are taken."""

    def handle(self) -> None:
        piece, flooded = bytes(1 << 18), seen.flooded
        for _ in range(hosts.FLOOD_BYTES // len(piece)):
            self.request.sendall(piece)
            flooded.append(len(piece))


class Sink(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        seen.datagrams.append(self.request[0])


class Tcp(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 4096

    def __init__(self, address: str, port: int, handler: Handler, tls: ssl.SSLContext | None = None):
        self.address_family = family_of(address)
        self.place, self.tls = (address, port), tls
        super().__init__(self.place, handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        seen.connections.append(self.place)
        threading.Thread(target=self._serve, args=(request, client_address, seen.ended), daemon=True).start()

    def _serve(self, request: Any, client_address: Any, ended: list[tuple[str, int]]) -> None:
        self.process_request_thread(request, client_address)
        ended.append(self.place)

    def finish_request(self, request: Any, client_address: Any) -> None:
        # Broken handshakes and cut connections are the point of many tests.
        with contextlib.suppress(OSError, ValueError):
            if self.RequestHandlerClass is Web and request.recv(1, socket.MSG_PEEK):
                seen.spoken.append(self.place)
            with self.tls.wrap_socket(request, server_side=True) if self.tls else request as connection:
                super().finish_request(connection, client_address)


class Udp(socketserver.ThreadingUDPServer):
    daemon_threads = True

    def __init__(self, address: str, port: int, handler: Handler):
        self.address_family = family_of(address)
        super().__init__((address, port), handler)


class _Acceptor(threading.Thread):
    """One thread accepts for every server, so an idle lab costs nothing."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.selector = selectors.EpollSelector()

    def run(self) -> None:
        while True:
            for key, _ in self.selector.select():
                with contextlib.suppress(ValueError):  # stopped a moment ago
                    key.data.handle_request()


_acceptor = _Acceptor()


def start(server: Tcp | Udp) -> None:
    server.timeout = 0
    _acceptor.selector.register(server, selectors.EVENT_READ, server)
    if not _acceptor.is_alive():
        _acceptor.start()


def stop(server: Tcp | Udp) -> None:
    _acceptor.selector.unregister(server)
    server.socket.close()
