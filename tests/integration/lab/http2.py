# SPDX-License-Identifier: MIT
"""HTTP/2 for the lab's servers, and for test code in a box."""

import collections
import http.client
import importlib
import site
import socket
import socketserver
import ssl
import sys
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from . import client

Fields = list[tuple[str, str]]
HOP_BY_HOP = ("connection", "transfer-encoding", "keep-alive")


@dataclass
class Message:
    """What has arrived on a stream."""

    heads: list[Fields] = field(default_factory=list)  # any interim ones, the final one, any trailers
    body: bytearray = field(default_factory=bytearray)
    ended: bool = False
    reset: int | None = None

    def __getitem__(self, name: str) -> str | None:
        return next((value for head in reversed(self.heads) for key, value in head if key == name), None)


class Peer:
    """One end of a connection. It checks nothing that it sends."""

    def __init__(self, connection: socket.socket, is_client: bool):
        if sys.flags.no_site:
            site.main()
        lenient = dict(validate_outbound_headers=False, normalize_outbound_headers=False, normalize_inbound_headers=False)
        config = importlib.import_module("h2.config").H2Configuration(is_client, "utf-8", **lenient)
        self.h2 = importlib.import_module("h2.connection").H2Connection(config)
        self.socket = connection
        self.streams: dict[int, Message] = collections.defaultdict(Message)
        self.unread: set[int] = set()  # streams that get no more credit
        self.counts: dict[str, int] = collections.Counter()  # of each kind of event
        self.closed = False
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(1 << 30)
        self.flush()

    def flush(self) -> None:
        self.socket.sendall(self.h2.data_to_send())

    def receive(self) -> None:
        self.flush()
        data = self.socket.recv(1 << 16)
        self.closed = not data
        for event in self.h2.receive_data(data):
            self._note(type(event).__name__, event)
        self.flush()

    def _note(self, kind: str, event: Any) -> None:
        self.counts[kind] += 1
        if kind == "DataReceived":
            self.streams[event.stream_id].body += event.data
            if event.stream_id not in self.unread:
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif kind == "StreamEnded":
            self.streams[event.stream_id].ended = True
        elif kind == "StreamReset":
            self.streams[event.stream_id].reset = int(event.error_code)
        elif hasattr(event, "headers"):
            self.streams[event.stream_id].heads.append([(name, value) for name, value in event.headers])

    def wait(self, stream: int) -> Message:
        """The message, once it has ended in any way."""
        message = self.streams[stream]
        while not (message.ended or message.reset is not None or self.closed):
            self.receive()
        return message

    def send_some(self, stream: int, data: bytes) -> int:
        """Sends one frame of as much as the window allows."""
        count = min(len(data), self.h2.local_flow_control_window(stream), self.h2.max_outbound_frame_size)
        if count:
            self.h2.send_data(stream, data[:count])
            self.flush()
        return count

    def send(self, stream: int, data: bytes, trailers: Fields | None = None) -> None:
        """Sends the rest of a message."""
        at = 0
        while at < len(data) and not self.closed and self.streams[stream].reset is None:
            at += (count := self.send_some(stream, data[at : at + (1 << 14)]))
            if not count:
                self.receive()
        if trailers:
            self.h2.send_headers(stream, trailers, end_stream=True)
        elif at == len(data):
            self.h2.end_stream(stream)
        self.flush()

    def sync(self) -> None:
        """Returns once the other end has read all that was sent."""
        before = self.counts["PingAckReceived"]
        self.h2.ping(bytes(8))
        while self.counts["PingAckReceived"] == before and not self.closed:
            self.receive()


class Client(Peer):
    def __init__(self, host: str):
        context = ssl.create_default_context()
        context.set_alpn_protocols(["h2"])
        super().__init__(context.wrap_socket(client.connect(host, 443), server_hostname=host), True)
        self.start = {":scheme": "https", ":authority": host}

    def ask(self, path: str, *fields: tuple[str, str], method: str = "GET", end: bool = True) -> int:
        """Sends a head. A pseudo-field among `fields` replaces the usual one."""
        start = self.start | {":method": method, ":path": path} | {name: value for name, value in fields if name[0] == ":"}
        stream = self.h2.get_next_available_stream_id()
        self.h2.send_headers(stream, [*start.items(), *(pair for pair in fields if pair[0][0] != ":")], end_stream=end)
        self.flush()
        return stream


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + payload


class Server(socketserver.BaseRequestHandler):
    """Calls answer() for each request, once it is whole."""

    def answer(self, stream: int, request: Message) -> None:
        raise NotImplementedError

    def handle(self) -> None:
        self.peer, answered = Peer(self.request, False), set()
        while not self.peer.closed:
            ready = [stream for stream, request in self.peer.streams.items() if request.ended and stream not in answered]
            for stream in ready:
                answered.add(stream)
                if self.peer.streams[stream].reset is None:
                    self.answer(stream, self.peer.streams[stream])
            if not ready:
                self.peer.receive()


def _spelt(request: Message) -> bytes:
    fields: Iterable[str] = (f"{name}: {value}" for name, value in request.heads[0] if name[0] != ":" and name != "content-length")
    line = f"{request[':method']} {request[':path']} HTTP/1.1"
    return client.request(request[":authority"] or "", *fields, f"Content-Length: {len(request.body)}", line=line) + request.body


def in_front_of(handler: Any, versions: list[str]) -> Any:
    """A handler that gives an HTTP/1.1 one the requests of HTTP/2 too. `versions` gets each connection's."""

    class Front(Server):
        def handle(self) -> None:
            versions.append(self.request.selected_alpn_protocol())
            if versions[-1] == "h2":
                super().handle()
            else:
                handler(self.request, self.client_address, self.server)

        def answer(self, stream: int, request: Message) -> None:
            near, far = socket.socketpair()
            threading.Thread(target=self.run_handler, args=(far,), daemon=True).start()
            with near:
                near.sendall(_spelt(request))
                reply = http.client.HTTPResponse(near, method=request[":method"])
                reply.begin()
                fields = [(name.lower(), value) for name, value in reply.getheaders() if name.lower() not in HOP_BY_HOP]
                self.peer.h2.send_headers(stream, [(":status", str(reply.status)), *fields])
                self.peer.send(stream, reply.read())

        def run_handler(self, far: socket.socket) -> None:
            with far:
                handler(_Local(far), self.client_address, self.server)

    return Front


class _Local:
    """A Unix socket that takes TCP's options."""

    def __init__(self, connection: socket.socket):
        self.connection = connection

    def setsockopt(self, *_: object) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self.connection, name)
