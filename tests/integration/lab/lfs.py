# SPDX-License-Identifier: MIT
"""A Git LFS server. git-lfs can also copy to a file remote, but such a push sometimes fails with "EOF"."""

import json

from . import servers

HOST = "spare.test"
LFSCONFIG = f"[lfs]\n\turl = http://{HOST}/lfs\n"


def objects() -> dict[str, bytes]:
    """What was uploaded since servers.reset(), by SHA-256."""
    return {request.path.removeprefix("/objects/"): request.body for request in servers.seen.requests if request.method == "PUT"}


class Server(servers.Http):
    def answer(self, request: servers.Request) -> None:
        digest = request.path.removeprefix("/objects/")
        if request.path == "/lfs/objects/batch":
            batch = json.loads(request.body)
            for item in batch["objects"]:
                item["actions"] = {batch["operation"]: {"href": f"http://{HOST}/objects/{item['oid']}"}}
            self.send(json.dumps({"objects": batch["objects"]}).encode(), kind="application/vnd.git-lfs+json")
        elif digest in objects():
            self.send(objects()[digest] if request.method == "GET" else b"")
        else:
            self.send(b"", 404)
