/*
 * The virtual machine tier. QEMU and a file server run inside the usual box, each in a user
 * namespace of its own. The guest's root folder is the box's and its network ends in the box's, so
 * the plan's limits hold whatever the guest's kernel does.
 *
 *     init -- shim -- monitor -+- virtiofsd
 *                              +- QEMU -- [ guest's init -- leader -- command ]
 *
 * The monitor holds the host's side of the link. Shims and the supervisor connect to VM_SERVICE and
 * send a purpose of proto/vm_proto.h, and the monitor makes a channel of the connection.
 */
#pragma once

#include "proto/vm_proto.h"
#include "tiers/tier.h"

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

extern const struct tier tier_vm;
