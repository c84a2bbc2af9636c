# SPDX-License-Identifier: MIT
"""Small network clients for test code that runs inside a box."""

import contextlib
import errno
import socket
import struct
from collections.abc import Iterable

PATIENCE = 20  # seconds; running out is a failure, never an expected outcome


def connect(host: str, port: int) -> socket.socket:
    connection = socket.create_connection((host, port), PATIENCE)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def read_all(connection: socket.socket) -> bytes:
    """Everything until the connection is closed or reset."""
    pieces = []
    with contextlib.suppress(ConnectionError):
        while piece := connection.recv(1 << 16):
            pieces.append(piece)
    return b"".join(pieces)


def exchange(host: str, port: int, *pieces: bytes) -> bytes:
    """Sends, half-closes, and returns the reply. A refusal of any kind gives no bytes."""
    try:
        connection = connect(host, port)
    except TimeoutError:
        raise
    except OSError:
        return b""
    with connection:
        with contextlib.suppress(OSError):
            for piece in pieces:
                connection.sendall(piece)
            connection.shutdown(socket.SHUT_WR)
        return read_all(connection)


def is_cut_off(host: str, port: int, pieces: Iterable[bytes]) -> bool:
    """Sends without closing, and tells whether the other side closes."""
    with connect(host, port) as connection:
        try:
            with contextlib.suppress(ConnectionError):
                for piece in pieces:
                    connection.sendall(piece)
            read_all(connection)
        except TimeoutError:
            return False
    return True


def error_name(number: int | None) -> str:
    return errno.errorcode[number] if number else "ok"


def request(host: str, *headers: str, line: str = "GET / HTTP/1.1") -> bytes:
    return "\r\n".join([line, f"Host: {host}", *headers, "", ""]).encode()


def works(host: str = "allowed.test") -> bool:
    """Whether a lookup and a plain request succeed."""
    return b"hello from" in exchange(host, 80, request(host))


def client_hello(name: str | None, protocols: Iterable[str] = ()) -> bytes:
    """The handshake message that OpenSSL would send, without its record header."""
    import ssl  # slow to load, and most tests do without

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.set_alpn_protocols(list(protocols))
    sent = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read()[5:]


def with_extension(hello: bytes, kind: int, data: bytes) -> bytes:
    """Puts one more extension at the front of a ClientHello's list."""
    at = 4 + 2 + 32
    for width in (1, 2, 1):  # session id, cipher suites, compression methods
        at += width + int.from_bytes(hello[at : at + width], "big")
    extensions = struct.pack("!HH", kind, len(data)) + data + hello[at + 2 :]
    body = hello[4:at] + struct.pack("!H", len(extensions)) + extensions
    return b"\x01" + len(body).to_bytes(3, "big") + body


def records(message: bytes, size: int = 1 << 14) -> bytes:
    """A handshake message as TLS records of at most `size` bytes."""
    pieces = (message[at : at + size] for at in range(0, len(message), size))
    return b"".join(b"\x16\x03\x01" + struct.pack("!H", len(piece)) + piece for piece in pieces)


def is_server_hello(reply: bytes) -> bool:
    return reply[:1] == b"\x16" and reply[5:6] == b"\x02"


def nameserver() -> str:
    with open("/etc/resolv.conf") as file:
        return next(line.split()[1] for line in file if line.startswith("nameserver"))


def dns_query(*labels: bytes, kind: int = 1) -> bytes:
    name = b"".join(bytes([len(label)]) + label for label in labels) + b"\0"
    return struct.pack("!6H", 0x1234, 0x0100, 1, 0, 0, 0) + name + struct.pack("!HH", kind, 1)


def send_dns(packet: bytes) -> socket.socket:
    """Sends a packet to the box's resolver, and returns the socket on which a reply would come."""
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    udp.settimeout(PATIENCE)
    udp.sendto(packet, (nameserver(), 53))
    return udp


def fill(connection: socket.socket, most: int) -> int:
    """Writes until nothing more is taken for a while, or `most` bytes are. Returns how many."""
    connection.settimeout(0.3)
    sent, piece = 0, bytes(1 << 18)
    with contextlib.suppress(TimeoutError):
        while sent < most:
            sent += connection.send(piece)
    connection.settimeout(PATIENCE)
    return sent
