/* SPDX-License-Identifier: MIT */
/* What the parts of the virtual machine tier share. */
#pragma once

#include "plan/plan.h"
#include "proto/vm_proto.h"

/* In the box. The guest sees none of it. */
#define VM_ROOT "/.tier"
#define VM_KERNEL VM_ROOT "/kernel"
#define VM_INITRAMFS VM_ROOT "/initramfs"
#define VM_KVM VM_ROOT "/kvm"
#define VM_DISKS VM_ROOT "/disks"
#define VM_SERVICE VM_ROOT "/service"
#define VM_LISTENERS VM_ROOT "/listeners" /* the guest's last vm_ports */

/* What the planner has chosen, and then init's namespaces. */
struct vm_machine {
    const struct plan *plan;
    char *qemu;
    char *file_server;
    uint64_t memory;
    unsigned processors;
    bool is_emulated;
    int qemu_users;
    int file_server_users;
};
