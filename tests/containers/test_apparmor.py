# SPDX-License-Identifier: MIT
"""The container's AppArmor profile, enforced by Debian's kernel under QEMU."""

import re
import shutil
from pathlib import Path

from engine import make_root
from lab.vm import KERNEL, VmCase

ROOT = Path("/srv/root")
MODULES = "crc32c_generic ext4 brd overlay nft_tproxy"
# The first root cannot be pivoted, and this kernel's tmpfs cannot hold a review.
INIT = """#!/bin/sh
export PATH=/usr/local/bin:/usr/bin:/usr/sbin
for name in chmod chown chroot dmesg httpd insmod ip mount poweroff; do busybox ln -s busybox /bin/$name; done
mkdir /new /proc /sys; mount --bind / /new; cd /new; mount --move . /
exec chroot . sh /steps
"""
STEPS = r"""
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t securityfs security /sys/kernel/security; mount -t devtmpfs dev /dev
echo 0 >/proc/sys/kernel/printk_ratelimit
for module in /modules/*; do insmod $module; done
mke2fs -qt ext4 /dev/ram0 && mount /dev/ram0 /home
ip link set lo up; echo served >/tmp/index.html; httpd -p 127.0.0.1:8080 -h /tmp
mount --bind /dev/null /proc/keys
apparmor_parser -rK /usr/local/share/agentjail/containers/apparmor
echo 'profile docker-default flags=(attach_disconnected) { file, network, unix, capability, signal, ptrace, umount, deny mount, }' | apparmor_parser -rK
export HOME=/home/ci TOKEN=made-up-value-of-a-token
mkdir $HOME; git init -q /home/work; cd /home/work; echo one >file; chown -R 1000:1000 /home

under() { profile=$1; shift; aa-exec -p $profile -- setpriv --reuid 1000 --regid 1000 --clear-groups "$@"; }
box() { under agentjail-container agentjail --proc host --quiet "$@"; }
step() { name=$1; shift; echo "step $name: $("$@" 2>&1 </dev/null | tr '\n' ' ')"; }

step profile box -- cat /proc/self/attr/current
step network box --secret TOKEN@allowed.test --allow localhost:8080 -- sh -c 'curl -sS localhost:8080; curl -sS https://denied.test'
step audit box --audit -- curl -sS localhost:8080
step review box --review -- sh -c 'echo two >file; echo new >.git/hooks/new'
step patch under agentjail-container agentjail diff --patch
step default under docker-default agentjail --proc host -- true
step free sh -c 'echo name >/proc/sys/kernel/domainname && echo written'
step settings aa-exec -p agentjail-container -- sh -c 'echo name >/proc/sys/kernel/domainname'
busybox umount /proc/keys
step private under agentjail-container agentjail -- cat /proc/1/comm
step denials sh -c 'dmesg | grep DENIED | grep agentjail-container'
poweroff -f
"""


class Enforced(VmCase):
    seconds = 600

    def test_a_box_works_under_it(self):
        tools = "aa-exec", "apparmor_parser", "busybox", "mke2fs", "setpriv"
        self.env["PATH"] += ":/usr/sbin"
        self.need_programs(*tools, "cpio", "modprobe")
        make_root(ROOT, tools)
        shutil.copytree("/etc/apparmor.d/abi", ROOT / "etc/apparmor.d/abi")
        (ROOT / "modules").mkdir()
        needed = self.host(f"modprobe -d {KERNEL} -S {self.modules.name} --show-depends -a {MODULES} | cut -d' ' -f2").split()
        for number, module in enumerate(dict.fromkeys(needed)):
            shutil.copy(module, ROOT / f"modules/{number:02}.ko")
        self.write(ROOT / "init", INIT, 0o755)
        self.write(ROOT / "steps", STEPS)
        console = self.host(f"""
            (cd {ROOT}; find . -path ./root -prune -o -print | cpio --quiet -oH newc -R 0:0) >~/initrd
            qemu-system-x86_64 -accel tcg -cpu max -m 1G -nic none -display none -monitor none -serial stdio -no-reboot \\
                -kernel {self.kernel} -initrd ~/initrd -append 'console=ttyS0 loglevel=1 panic=-1 brd.rd_size=65536'""")
        steps = dict(re.findall(r"step (\w+):(.*)", console))
        for name, expected in {
            "profile": r"agentjail-container \(enforce\)",
            "network": "served.*Could not resolve host: denied.test",
            "audit": "served",
            "review": "1 change waits for review",
            "patch": r"\+two",
            "private": "agentjail-init",
            "default": "AppArmor profile forbids it.*apparmor=agentjail-container",
            "free": "written",
            "settings": "Permission denied",
            "denials": r"^\s*$",
        }.items():
            self.assertRegex(steps.get(name, "none"), expected, console)
