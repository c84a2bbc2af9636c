# SPDX-License-Identifier: MIT
"""Stands before the real certifi in a box whose TLS is inspected, and points it at the box's bundle."""

import importlib.machinery
import importlib.util
import os
import sys

HERE = os.path.dirname(__file__)
BUNDLE = os.path.join(os.path.dirname(HERE), "ca-bundle.pem")


def where() -> str:
    return BUNDLE


def contents() -> str:
    with open(BUNDLE, encoding="ascii") as file:
        return file.read()


def _load() -> None:
    spec = importlib.machinery.PathFinder.find_spec(__name__, [path for path in sys.path if path != HERE])
    if spec is None or spec.loader is None:
        raise ModuleNotFoundError("No module named 'certifi'", name="certifi")
    real = sys.modules[__name__] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(real)
    for module in (real, getattr(real, "core", real)):
        vars(module).update(where=where, contents=contents)


_load()
