# SPDX-License-Identifier: MIT
"""The KVM path, --memory and --cpus, inside an emulated guest that has KVM and cgroups of its own."""

import shlex

from lab import layout
from lab.vm import VmCase

MODULES = "virt/lib/irqbypass", "arch/x86/kvm/kvm", "drivers/crypto/ccp/ccp", "arch/x86/kvm/kvm-amd"


class Nested(VmCase):
    seconds = 1200

    def test_kvm_with_limits(self):
        self.change_qemu_options("word=${word%,svm=off}")
        root, box = self.root_shell("--ro", layout.INSTALLED)
        for module in MODULES:
            self.assertEqual(root(f"/sbin/insmod {self.modules}/kernel/{module}.ko"), "")
        # The unpacked kernel is used again.
        self.host("mkdir -p home/project home/.local/state/agentjail/vm; cp ~/.local/state/agentjail/vm/kernel-* $_")
        group = "/sys/fs/cgroup/dev"
        self.assertEqual(
            root(
                f"chown dev /dev/kvm; echo +memory +cpu >/sys/fs/cgroup/cgroup.subtree_control; mkdir -p {group}/shell;"
                f"echo +memory +cpu >{group}/cgroup.subtree_control; chown -R dev {group}; echo $$ >{group}/shell/cgroup.procs;"
                "mount -t tmpfs none /var/tmp; cp -r home /var/tmp; chown -R dev:dev /var/tmp/home"
            ),
            "",
        )
        # A small share of a processor lengthens the deadlines, which a guest in an emulated guest needs.
        inner = [*self.tier, "--vm-accel", "kvm", "--memory", "640M", "--cpus", "0.05", "--bpf", "off", "--"]
        script = "cat /sys/devices/system/clocksource/*/available_clocksource; nproc; ls /dev/kvm; grep MemTotal /proc/meminfo; exit 7"
        user = f"setpriv --reuid={layout.UID} --regid={layout.UID} --clear-groups"
        lift = f"until f=$(echo {group}/*/cpu.max {group}/*/*/cpu.max | xargs grep -ls ^5000); [ -n \"$f\" ]; do sleep 3; done; echo max >$f"
        said = root(
            f"({lift}) >/dev/null 2>&1 & cd /var/tmp/home/project; "
            f"HOME=/var/tmp/home PATH=/usr/bin {user} {self.binary} {shlex.join(inner)} sh -c {shlex.quote(script)}; echo status $?"
        )
        self.assertRegex(said, r"kvm-clock.* 1 ls: .*No such file.* MemTotal: 4\d{5} kB status 7")
        box.process.kill()
