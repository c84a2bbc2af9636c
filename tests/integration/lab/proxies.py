# SPDX-License-Identifier: MIT
"""Real proxies, which run as `dev` until the test ends."""

import socket
import subprocess
from pathlib import Path

from . import hosts, layout
from .harness import Case

SQUID = "/usr/sbin/squid"
SQUID_PORT = 3128
TLS_PORT = 3129
SOCKS_PORT = 1080
USER, PASSWORD = "dev", "p@ss:hush"
LOGIN = "dev:p%40ss%3Ahush"  # as in a URL

# Squid's default access rules, but for the clients that they admit.
SQUID_CONFIG = f"""
acl SSL_ports port 443
acl Safe_ports port 80 443 1025-65535
http_access deny !Safe_ports
http_access deny CONNECT !SSL_ports
{{access}}
http_port {hosts.PRIVATE}:{SQUID_PORT}
access_log stdio:{{folder}}/access squid
cache_log /dev/null
pid_filename none
netdb_filename none
pinger_enable off
visible_hostname private.test
"""
SQUID_LOGIN = """
auth_param basic program {folder}/check
acl known proxy_auth REQUIRED
http_access allow known
"""


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((hosts.PRIVATE, port)) == 0


def _start(case: Case, port: int, *argv: str | Path) -> None:
    case.need_programs(str(argv[0]))
    case.until(lambda: not _listens(port), f"the end of an earlier {argv[0]}")
    case.spawn(*argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    case.until(lambda: _listens(port), str(argv[0]))


def squid(case: Case, wants_login: bool = False) -> Path:
    """Returns its access log."""
    folder = case.path("~/squid")
    access = SQUID_LOGIN.format(folder=folder) if wants_login else "http_access allow all"
    case.write_script(folder / "check", f'while read -r line; do [ "$line" = "{USER} {PASSWORD}" ] && echo OK || echo ERR; done')
    config = case.write(folder / "config", SQUID_CONFIG.format(access=access, folder=folder))
    _start(case, SQUID_PORT, SQUID, "-N", "-f", config)
    return folder / "access"


def tls_before_squid(case: Case, label: str) -> None:
    """Makes an https:// proxy of Squid, with the certificate that was issued as `label`."""
    both = case.write("~/squid/tls.pem", "".join((layout.CERTIFICATES / f"{label}.{kind}").read_text() for kind in ("key", "pem")))
    listen = f"OPENSSL-LISTEN:{TLS_PORT},bind={hosts.PRIVATE},reuseaddr,fork,backlog=256,verify=0,cert={both}"
    _start(case, TLS_PORT, "socat", "-t60", listen, f"TCP:{hosts.PRIVATE}:{SQUID_PORT}")


def microsocks(case: Case, wants_login: bool = False) -> None:
    login = ["-u", USER, "-P", PASSWORD] if wants_login else []
    _start(case, SOCKS_PORT, "microsocks", "-i", hosts.PRIVATE, "-p", str(SOCKS_PORT), *login)
