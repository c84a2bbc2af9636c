# SPDX-License-Identifier: MIT
"""The x86-64 release, on systems that have nothing else installed."""

import os
import re
import struct
from pathlib import Path

import fresh_root
from lab import hosts, layout, servers
from lab.harness import ALLOW, Case

REAL = "made-up-value-0123456789"
DEBIANS = "debian12", "debian13"
PT_INTERP = 3
# A source of host names, which knows only module.test.
MODULE = f"""
#include <arpa/inet.h>
#include <nss.h>
#include <string.h>
enum nss_status _nss_lab_gethostbyname4_r(const char *name, struct gaih_addrtuple **found, char *buffer,
                                          size_t size, int *error, int *host_error, int *ttl)
{{
    static struct gaih_addrtuple entry = {{.name = "module.test", .family = AF_INET}};
    *host_error = 1;
    if (strcmp(name, entry.name))
        return NSS_STATUS_NOTFOUND;
    entry.addr[0] = inet_addr("{hosts.OTHER}");
    *found = &entry;
    return NSS_STATUS_SUCCESS;
}}
"""


class OnFreshRoot(Case):
    def use(self, system, *options):
        self.root = True  # the wrapper gives up the lab's rights, since the system has no setpriv
        self.wrapper = ["unshare", "--mount", layout.PYTHON, "-B", fresh_root.__file__, system, *options]
        self.env["PATH"] = "/usr/bin:/bin"

    def add(self, path, text):
        file = fresh_root.EXTRA / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def sh(self, script, *options):
        return self.cli(*options, "--", "sh", "-c", script)


class MainJob(OnFreshRoot):
    def main_job(self, system, fetch):
        self.use(system)
        self.env["TOKEN"] = REAL
        self.write("~/.ssh/id_ed25519", "made up")
        script = f"""id -un; echo $TOKEN; {fetch} --header "Authorization: Bearer $TOKEN" https://allowed.test/
            {fetch} http://other.test/; {fetch} https://denied.test/; echo new >file; cat ~/.ssh/id_ed25519"""
        done = self.sh(script, "--allow", "other.test", "--secret", "TOKEN@allowed.test", *ALLOW)
        self.assertRegex(done.stdout, r"\Adev\n\S+\nhello from allowed.test\nhello from other.test\n\Z", done.stderr)
        self.assertNotIn(REAL, done.stdout)
        self.assertEqual(servers.seen.hosts, ["allowed.test", "other.test"])
        self.assertEqual(servers.seen.requests[0].headers["authorization"], f"Bearer {REAL}")
        self.assertRegex(done.stderr, "(?s)id_ed25519.*No such file.*agentjail: refused.*denied.test")
        self.event(verdict="deny", host="denied.test")
        self.assertEqual(self.read("file"), "new\n")
        doctor = self.subcommand("doctor")
        self.assertEqual(doctor.returncode, 0, doctor)

    def test_debian_12(self):
        self.main_job("debian12", "curl -sS")

    def test_debian_13(self):
        self.main_job("debian13", "curl -sS")

    def test_busybox(self):
        self.main_job("busybox", "wget -qO-")

    def test_wide_characters_line_up_without_a_locale(self):
        self.use("busybox")
        done = self.sh("touch .git/hooks/漢字 .git/hooks/abcd")
        self.assertIn("hooks/abcd  added", done.stderr)
        self.assertIn("hooks/漢字  added", done.stderr)


class NameService(OnFreshRoot):
    """Sources that a static C library lacks."""

    def test_host_names_come_from_the_systems_sources(self):
        module = self.path("~/libnss_lab.so.2")
        self.assertEqual(self.call("cc", "-shared", "-fPIC", "-xc", "-", "-o", module, input=MODULE).returncode, 0)
        self.add("nss/libnss_lab.so.2", "").write_bytes(module.read_bytes())
        script = "for name in module allowed; do curl -sf http://$name.test/; done"
        for system in DEBIANS:
            self.add("etc/ld.so.conf", "/nss\n")
            root = fresh_root.EXTRA
            self.use(system, "--root")
            self.assertEqual(self.call("/sbin/ldconfig", "-X", "-C", root / "etc/ld.so.cache").returncode, 0)
            self.use(system)
            for sources, names in ("files dns", ["allowed"]), ("files lab dns", ["module", "allowed"]), ("lab [NOTFOUND=return] dns", ["module"]):
                with self.subTest(system=system, sources=sources):
                    self.add("etc/nsswitch.conf", f"hosts:\t{sources} # a comment\n")
                    expected = "".join(f"hello from {name}.test\n" for name in names)
                    self.assertEqual(self.call("sh", "-c", script).stdout, expected)
                    self.assertEqual(self.sh(script, "--allow", "module.test", *ALLOW).stdout, expected)

    def keep_accounts_elsewhere(self):
        self.add("etc/passwd", "root:x:0:0::/root:/bin/sh\n")
        self.add("etc/group", "root:x:0:\n")
        self.add("etc/nsswitch.conf", "passwd: files extrausers\ngroup: files extrausers\n")
        self.add("var/lib/extrausers/passwd", f"remote:x:{layout.UID}:{layout.UID}::{layout.HOME}:/bin/sh\n")
        self.add("var/lib/extrausers/group", f"team:x:{layout.UID}:\nreaders:x:62000:remote\n")
        del self.env["USER"]

    def test_accounts_come_from_the_systems_sources(self):
        self.keep_accounts_elsewhere()
        del self.env["HOME"]
        for system in DEBIANS:
            self.use(system)
            done = self.sh("echo $(id -un) $(id -gn) $HOME")
            self.assertEqual((done.stdout, done.stderr), (f"remote team {layout.HOME}\n", ""))

    def test_root_takes_on_the_users_groups(self):
        self.need_root()
        self.keep_accounts_elsewhere()
        self.host("echo shared >for-readers; chmod 040 for-readers")
        os.chown(self.path("for-readers"), 0, 62000)
        for system in DEBIANS:
            self.use(system, "--root")
            done = self.sh("cat for-readers")
            self.assertEqual(done.stdout, "shared\n", done.stderr)

    def test_a_source_that_cannot_be_asked_is_named(self):
        self.use("busybox")
        self.assertEqual(self.sh("wget -qO- http://allowed.test/", *ALLOW).stderr, "")
        self.add("etc/nsswitch.conf", "hosts: files mdns dns\n")
        done = self.sh("wget -qO- http://allowed.test/", *ALLOW)
        self.assertEqual(done.stdout, "hello from allowed.test\n")
        self.assertRegex(done.stderr, '(?s)nsswitch.conf lists more.*install getent')


class Contents(Case):
    def test_no_program_needs_a_loader(self):
        files = [path for folder in ("bin", "libexec/agentjail") for path in (layout.INSTALLED / folder).iterdir()]
        programs = {path.name: data for path in files if (data := path.read_bytes()).startswith(b"\x7fELF")}
        self.assertIn("agentjail-inspector", programs)
        for name, data in programs.items():
            (start,), (size, count) = struct.unpack_from("<Q", data, 32), struct.unpack_from("<HH", data, 54)
            self.assertNotIn(PT_INTERP, [struct.unpack_from("<I", data, start + size * i)[0] for i in range(count)], name)

    def test_each_bundled_library_has_its_licence(self):
        documents = layout.INSTALLED / "share/doc/agentjail"
        bundled = [line.split()[0] for line in (documents / "BUNDLED").read_text().splitlines()]
        self.assertLessEqual({"glibc", "openssl", "jansson"}, set(bundled))
        for name in bundled:
            for text in re.findall(r"common-licenses/([\w.-]*\w)", (documents / "licenses" / name).read_text()):
                self.assertTrue(Path(documents, "licenses/common", text).stat().st_size)

    def test_the_image_runs_and_can_be_copied_from(self):
        self.become_root()
        self.need_programs("podman", "crun")
        version = self.subcommand("--version").stdout
        image = f"localhost/agentjail:{version.split()[1]}"
        self.write("/srv/containers.conf", '[containers]\ncgroups="disabled"\nnetns="host"\nkeyring=false\ndefault_ulimits=[]\n')
        self.env["CONTAINERS_CONF"] = "/srv/containers.conf"
        self.write("Containerfile", f"FROM scratch\nCOPY --from={image} /usr/local /opt/aj\n")
        self.write("steps", f"""
            podman() {{
                command podman --root /srv/store --runroot /srv/run --tmpdir /srv/tmp --storage-driver vfs --runtime crun \\
                    --cgroup-manager cgroupfs --events-backend none --network-config-dir /srv/networks "$@"
            }}
            for folder in /var/lib /sys/fs/cgroup; do mount -t tmpfs lab $folder; done
            podman load -q -i {layout.INSTALLED}/image.tar >&2
            podman run --rm --pull never {image} --version
            podman build -q --pull-never -t mine . >&2
            podman run --rm --pull never localhost/mine /opt/aj/bin/agentjail --version""")
        self.assertEqual(self.host("unshare --mount bash -e steps") + "\n", version * 2)
