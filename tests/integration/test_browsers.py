# SPDX-License-Identifier: MIT
"""Browsers trust the run's CA. tests/parity/test_browsers.py runs the browsers themselves."""

import json
from pathlib import Path

from lab.harness import ALLOW, Case

INSPECT = (*ALLOW, "--inspect")
MODULE = {"agentjail": "/run/agentjail/nss/ca.so"}
POLICIES = "/etc/firefox/policies/policies.json"


def trust_of_the_ca():
    """Loads the root certificates as Chromium does. Returns for which uses NSS trusts the CA, and how many roots it has."""
    import ctypes

    nss = ctypes.CDLL("libnss3.so")
    nss.CERT_FindCertByNickname.restype = nss.PK11_ListCerts.restype = ctypes.c_void_p
    nss.NSS_NoDB_Init(None)
    nss.SECMOD_LoadUserModule(b"name=roots library=libnssckbi.so", None, 0)
    flags = (ctypes.c_uint * 3)()
    if certificate := nss.CERT_FindCertByNickname(None, b"agentjail:agentjail"):
        nss.CERT_GetCertTrust(ctypes.c_void_p(certificate), flags)
    node = first = nss.PK11_ListCerts(3, None)
    count = 0
    while (node := ctypes.c_void_p.from_address(node).value) != first:
        count += 1
    return [bool(use & 0x10) for use in flags], count  # CERTDB_TRUSTED_CA, for servers, mail and code


class Nss(Case):
    def test_the_ca_joins_the_systems_roots_and_vouches_only_for_servers(self):
        self.need_programs("chromium")
        uses, roots = self.python(trust_of_the_ca, *ALLOW)
        self.assertEqual((uses, roots > 0), ([False, False, False], True))
        self.assertEqual(self.python(trust_of_the_ca, *INSPECT), ([True, False, False], roots + 1))


class FirefoxPolicies(Case):
    def setUp(self):
        super().setUp()
        if not Path("/etc/firefox").exists():
            Path("/etc/firefox").mkdir()
            self.addCleanup(Path("/etc/firefox").rmdir)
        self.write_system_file("firefox/policies/policies.json", "")

    def test_the_module_is_added_to_the_users_own(self):
        card = {"Card": "/usr/lib/card.so"}
        other = {"Homepage": {"URL": '"SecurityDevices": {'}, "DisableTelemetry": True}
        cases = [
            ({}, {"SecurityDevices": MODULE}),
            (other, other | {"SecurityDevices": MODULE}),
            ({"SecurityDevices": card}, {"SecurityDevices": card | MODULE}),
            ({"SecurityDevices": {"Delete": ["Old"], "Add": card}}, {"SecurityDevices": {"Delete": ["Old"], "Add": card | MODULE}}),
            ({"SecurityDevices": {"Delete": ["Old"]}}, {"SecurityDevices": {"Delete": ["Old"], "Add": MODULE}}),
        ]
        for mine, expected in cases:
            with self.subTest(mine):
                Path(POLICIES).write_text(json.dumps({"policies": mine}, indent=2))
                self.assertEqual(json.loads(self.out(f"cat {POLICIES}", *INSPECT)), {"policies": expected})

    def test_policies_that_cannot_be_extended_are_reported(self):
        Path(POLICIES).write_text('{"policies": {}}')
        self.assertEqual(self.jail("true", *INSPECT).stderr, "")
        mine = self.write("policies.json", '{"policies": {}}')
        done = self.jail("true", *INSPECT, "--env", f"PLAYWRIGHT_FIREFOX_POLICIES_JSON={mine}")
        self.assertIn(f"cannot be added to the policies in {mine}", done.stderr)

    def test_a_run_that_does_not_inspect_changes_nothing(self):
        Path(POLICIES).write_text('{"policies": {}}')
        self.assertEqual(self.out(f"cat {POLICIES}; ls /run/agentjail | grep nss || true", *ALLOW), '{"policies": {}}')
