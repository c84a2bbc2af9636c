# SPDX-License-Identifier: MIT
"""A made-up npm registry as static files, and a project that depends on all of it."""

import base64
import hashlib
import io
import json
import random
import tarfile
from pathlib import Path

FILES = 20  # in each package
LINES = 100  # in each file, which makes about 4 KiB


def _tarball(name: str) -> bytes:
    chance = random.Random(name)
    line = lambda: f"exports.f{chance.randrange(1000)} = (value) => value * {chance.randrange(10**6)};\n"
    files = {f"lib/part{number}.js": "".join(line() for _ in range(LINES)) for number in range(FILES - 1)}
    files["package.json"] = json.dumps({"name": name, "version": "1.0.0"})
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=6) as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def publish(count: int, root: Path, url: str, project: Path) -> None:
    """Puts the packages under `root`, which is served at `url`, and their manifest and lock file in `project`."""
    names = [f"package{number}" for number in range(count)]
    manifest = {"name": "project", "dependencies": dict.fromkeys(names, "1.0.0")}
    locked: dict[str, object] = {"": manifest}
    for name in names:
        path, data = f"{name}/-/{name}-1.0.0.tgz", _tarball(name)
        (root / path).parent.mkdir(parents=True)
        (root / path).write_bytes(data)
        digest = base64.b64encode(hashlib.sha512(data).digest()).decode()
        locked[f"node_modules/{name}"] = {"version": "1.0.0", "resolved": url + path, "integrity": f"sha512-{digest}"}
    (project / "package.json").write_text(json.dumps(manifest))
    (project / "package-lock.json").write_text(json.dumps({"name": "project", "lockfileVersion": 3, "packages": locked}))
