# SPDX-License-Identifier: MIT
"""--docker, against a registry in the lab."""

import gzip
import hashlib
import io
import json
import tarfile

from lab import certificates, hosts, servers
from lab.harness import ALLOW
from lab.vm import VmCase

REGISTRY = "ghcr.io"  # one of @images
MANIFEST_TYPE = "application/vnd.docker.distribution.manifest.v2+json"


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def busybox_image():
    """The registry's contents, by the last part of their paths."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", dereference=True) as layer:
        layer.add("/bin/busybox", "bin/sh")
    config = {"architecture": "amd64", "os": "linux", "config": {}, "rootfs": {"type": "layers", "diff_ids": [digest(packed.getvalue())]}}
    blobs = {"container.image.v1+json": json.dumps(config).encode(), "image.rootfs.diff.tar.gzip": gzip.compress(packed.getvalue(), 1)}
    first, *layers = ({"mediaType": f"application/vnd.docker.{kind}", "size": len(data), "digest": digest(data)} for kind, data in blobs.items())
    manifest = json.dumps({"schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": first, "layers": layers}).encode()
    return {"": b"{}", "latest": manifest} | {digest(data): data for data in (manifest, *blobs.values())}


class Registry(servers.Http):
    contents: dict[str, bytes] = {}

    def answer(self, request):
        body = self.contents.get(request.path.rpartition("/")[2])
        self.send(body or b"", 200 if body else 404, MANIFEST_TYPE if "/manifests/" in request.path else "application/json")


class Docker(VmCase):
    seconds = 1200

    def test_pulls_and_builds_are_judged(self):
        self.need_programs("docker", "/bin/busybox")
        Registry.contents = busybox_image()
        self.serve(hosts.SPARE, 443, Registry, certificates.issue("registry", [REGISTRY]))
        servers.zone[REGISTRY] = [hosts.SPARE]
        self.write("locked")
        self.write("image/Dockerfile", f"FROM {REGISTRY}/lab/base\nRUN wget -qO /got http://allowed.test && ! wget -q http://denied.test\n")
        script = f"""
            docker build -t {REGISTRY}/lab/built image >&2 || exit
            docker run --rm --privileged -v $PWD:/w {REGISTRY}/lab/built /bin/sh -c 'cat /got >/w/got; echo x >/w/locked'
            docker pull denied.test/lab/base >&2 || echo pull refused
            docker push {REGISTRY}/lab/built >&2 || echo push refused"""
        done = self.jail(script, *self.tier, "--docker", "--protect", "locked", "--allow", "@images", *ALLOW)
        self.assertEqual(done.stdout, "pull refused\npush refused", done.stderr)
        self.assertEqual((self.read("got"), self.read("locked")), ("hello from allowed.test\n", ""))
        self.assertLessEqual({request.method for request in servers.seen.requests}, {"GET", "HEAD"})
        self.assertNotIn("denied.test", servers.seen.hosts)
        self.event(verdict="deny", host="denied.test")
        self.event(verdict="deny", host=REGISTRY)
