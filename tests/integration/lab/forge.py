# SPDX-License-Identifier: MIT
"""A git server for the lab: `git http-backend` behind a login, and a real sshd, over ~/forge."""

import base64
import http.server
import subprocess
import urllib.parse

from . import certificates, client, layout, servers
from .harness import Case
from .hosts import SPARE

TOKEN = "s3cret-0123456789abcdefghij"
HTTPS = "https://forge.test"
SSH_PORT = 2200
ROOT = layout.HOME / "forge"


class Forge(Case):
    """Has the bare repositories ours.git, other.git and public.git, each with the branches main and agent/old."""

    def setUp(self) -> None:
        super().setUp()
        self.env["GIT_TERMINAL_PROMPT"] = "0"
        self.host("git branch agent/old; for r in ours other public; do git clone -q --bare . ~/forge/$r.git; done; git branch -qD agent/old")
        # The method, path and decoded credential of each request.
        self.requests: list[tuple[str, str, str]] = []

    def refs(self, name: str = "ours") -> dict[str, str]:
        """The subject of each ref's commit."""
        lines = self.host(f"git -C {ROOT}/{name}.git for-each-ref --format='%(refname:short) %(subject)'")
        return dict(line.split(" ", 1) for line in lines.splitlines())

    def serve_https(self) -> None:
        requests = self.requests

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def reply(self, status: int, fields: list[str], body: bytes = b"") -> None:
                head = [f"HTTP/1.1 {status} X", f"Content-Length: {len(body)}", *fields, "", ""]
                self.wfile.write("\r\n".join(head).encode() + body)

            def content(self) -> bytes:
                if "Transfer-Encoding" not in self.headers:
                    return self.rfile.read(int(self.headers.get("Content-Length", 0)))
                chunks = [b"-"]
                while chunks[-1]:
                    chunks.append(self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2])
                return b"".join(chunks[1:])

            def do_GET(self) -> None:
                path, _, query = self.path.partition("?")
                scheme, _, given = self.headers.get("Authorization", "").partition(" ")
                login = base64.b64decode(given).decode() if scheme.lower() == "basic" else given
                content = self.content()
                requests.append((self.command, path, login))
                if ".git/" not in path:
                    return self.reply(301, [f"Location: {HTTPS}{self.path.replace('/info/', '.git/info/')}"])
                if TOKEN not in login and not (path.startswith("/public") and "receive" not in self.path):
                    return self.reply(401, ['WWW-Authenticate: Basic realm="forge"'])
                variables = {
                    "GIT_PROJECT_ROOT": str(ROOT), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "dev", "PATH_INFO": urllib.parse.unquote(path),
                    "QUERY_STRING": query, "REQUEST_METHOD": self.command, "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                    "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""), "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
                }  # fmt: skip
                done = subprocess.run([*layout.as_user(), "/usr/bin/git", "http-backend"], input=content, env=variables, capture_output=True)
                head, _, body = done.stdout.partition(b"\r\n\r\n")
                self.reply(404 if head.startswith(b"Status") else 200, head.decode().splitlines(), body)

            do_POST = do_GET

            def log_message(self, *_: object) -> None:
                pass

        servers.zone["forge.test"] = [SPARE]
        self.serve(SPARE, 443, Handler, certificates.issue("forge", ["forge.test"]))

    def serve_ssh(self) -> None:
        """The user's ~/.ssh/config calls the server `forge`."""
        self.need_programs("/usr/sbin/sshd", "ssh")
        settings = [f"ListenAddress {SPARE}:{SSH_PORT}", f"HostKey {ROOT}/key", "AuthorizedKeysFile .ssh/id_ed25519.pub", "PidFile none"]
        self.write(ROOT / "config", "\n".join([*settings, "StrictModes no", "PasswordAuthentication no", "AcceptEnv GIT_PROTOCOL"]))
        self.write("~/.ssh/config", f"Host forge\n\tHostName spare.test\n\tPort {SSH_PORT}\n")
        self.host(f"""
            cd; for key in forge/key .ssh/id_ed25519; do ssh-keygen -qt ed25519 -N '' -f $key; done
            echo "[spare.test]:{SSH_PORT} $(cat forge/key.pub)" > .ssh/known_hosts""")
        self.spawn("/usr/sbin/sshd", "-Def", ROOT / "config", stderr=subprocess.DEVNULL)
        self.until(lambda: client.exchange(SPARE, SSH_PORT), "sshd")
