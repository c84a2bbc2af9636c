# SPDX-License-Identifier: MIT
"""The lab's certificate authority, which the lab's system bundle trusts."""

import ssl
import subprocess
from collections.abc import Iterable

from . import layout

CA = layout.CERTIFICATES / "ca.pem"


def _request(name: str, *arguments: str) -> None:
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
    command = ["openssl", "req", "-x509", "-days", "2", "-subj", f"/CN=lab {name}", "-out", f"{name}.pem"]
    subprocess.run([*command, *key, *arguments], cwd=layout.CERTIFICATES, check=True, capture_output=True)


def make_authority() -> None:
    layout.CERTIFICATES.mkdir()
    _request("ca", "-addext", "keyUsage=keyCertSign")
    layout.CA_BUNDLE.parent.mkdir(parents=True, exist_ok=True)
    layout.CA_BUNDLE.unlink(missing_ok=True)
    layout.CA_BUNDLE.write_text(CA.read_text())


def issue(label: str, names: Iterable[str], addresses: Iterable[str] = (), trusted: bool = True) -> ssl.SSLContext:
    """Writes LABEL.pem and LABEL.key, and returns a server's context that uses them."""
    subjects = [f"DNS:{name}" for name in names] + [f"IP:{address}" for address in addresses]
    signer = ["-CA", "ca.pem", "-CAkey", "ca.key"] if trusted else []
    extensions = ["-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={','.join(subjects)}"]
    _request(label, *signer, *extensions)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(layout.CERTIFICATES / f"{label}.pem", layout.CERTIFICATES / f"{label}.key")
    context.set_alpn_protocols(["http/1.1"])
    return context
