# SPDX-License-Identifier: MIT
"""Sets up the lab's network namespace, whose only interface is `lo`, and starts its servers."""

import resource
import socket
import subprocess
from pathlib import Path

from . import certificates, hosts, model, servers

PLAIN_SERVICES: dict[int, servers.Handler] = {
    80: servers.Web,
    hosts.HTTP_PORT: servers.Web,
    hosts.BANNER_PORT: servers.Banner,
    hosts.COUNT_PORT: servers.Count,
    hosts.ECHO_PORT: servers.Echo,
    hosts.FLOOD_PORT: servers.Flood,
    hosts.HELD_PORT: servers.Held,
}


def has_ipv6() -> bool:
    switch = Path("/proc/sys/net/ipv6/conf/lo/disable_ipv6")
    return switch.exists() and switch.read_text().strip() == "0"


def _usable(*addresses: str) -> list[str]:
    return [address for address in addresses if ":" not in address or has_ipv6()]


def _add_addresses() -> None:
    commands = ["link set lo up"]
    # Routes rather than interface addresses: these stand for other machines.
    commands += [f"route add local {address} dev lo" for address in _usable(*hosts.ROUTED)]
    commands += [f"address add {address} dev lo" for address in _usable(hosts.OWN, hosts.OWN_V6)]
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands) + "\n", text=True, check=True)
    if has_ipv6():
        Path("/proc/sys/net/ipv6/ip_nonlocal_bind").write_text("1")


def start() -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 1 << 16), most_files))
    socket.sethostname("lab")
    _add_addresses()
    certificates.make_authority()
    tls = certificates.issue("server", [*hosts.ZONE, hosts.STALLED_NAME], hosts.SERVERS)
    tls.sni_callback = lambda _socket, name, _context: servers.seen.server_names.append(name)

    servers.reset()
    servers.start(servers.Udp(hosts.RESOLVER, 53, servers.Dns))
    servers.start(servers.Tcp(hosts.MODEL, 443, model.Model, tls))
    for address in _usable(*hosts.SERVERS, hosts.OWN, hosts.OWN_V6, "127.0.0.1", "::1"):
        servers.start(servers.Udp(address, hosts.UDP_PORT, servers.Sink))
        for port, handler in PLAIN_SERVICES.items():
            servers.start(servers.Tcp(address, port, handler))
        for port in (443, hosts.TLS_PORT):
            servers.start(servers.Tcp(address, port, servers.Web, tls))
