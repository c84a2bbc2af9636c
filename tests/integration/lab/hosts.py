# SPDX-License-Identifier: MIT
"""The lab's addresses, names and ports. They exist only in its network namespace."""

RESOLVER = "203.0.113.53"
CDN = "203.0.113.10"  # allowed.test and denied.test share it, as tenants of a CDN do
OTHER = "203.0.113.20"
MODEL = "203.0.113.30"
SPARE = "203.0.113.40"  # nothing listens here, unless a test starts it
VPN = "198.18.0.5"
PRIVATE = "10.99.0.5"
CARRIER = "100.64.0.5"
LINK_LOCAL = "169.254.7.7"
V6 = "2001:db8::10"
OTHER_V6 = "2001:db8:2::20"
PRIVATE_V6 = "fd00:99::5"
# The addresses of the lab machine's own interface.
OWN = "192.0.2.1"
OWN_V6 = "2001:db8:1::1"

SERVERS = (CDN, OTHER, VPN, PRIVATE, CARRIER, LINK_LOCAL, V6, OTHER_V6, PRIVATE_V6)
ROUTED = (RESOLVER, MODEL, SPARE, *SERVERS)

ZONE = {
    "allowed.test": [CDN],
    "denied.test": [CDN],
    "notallowed.test": [CDN],
    "wild.test": [CDN],
    "*.wild.test": [CDN],
    "xn--bcher-kva.test": [CDN],
    "other.test": [OTHER],
    "spare.test": [SPARE],
    "vpn.test": [VPN],
    "private.test": [PRIVATE],
    "six.test": [V6],
    "dual.test": [CDN, V6],
    "api.anthropic.com": [MODEL],
    "api.openai.com": [MODEL],
    "generativelanguage.googleapis.com": [MODEL],
}
# The resolver does not answer for this name or those under it, which are at CDN, until a test releases them.
STALLED_NAME = "stalled.test"

# Every server address has these, besides 80 and 443. servers.py says what each does.
HTTP_PORT = 8080
TLS_PORT = 8443
BANNER_PORT = 2222
COUNT_PORT = 7000
ECHO_PORT = 7001
FLOOD_PORT = 7002
HELD_PORT = 7003
UDP_PORT = 9999
CLOSED_PORT = 5555

BANNER = b"SSH-2.0-lab\r\n"
FLOOD_BYTES = 256 << 20
