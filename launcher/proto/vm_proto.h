/* SPDX-License-Identifier: MIT */
/* What the host and a virtual machine's init say to each other, over tiers/vm/link.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <termios.h>

/* In the initramfs: the modules to load, in the order of their names. */
#define VM_MODULES "/modules"
#define VM_DOCKER_SOCKET "/run/docker.sock"

/* A channel's purpose is one of these and a number. */
enum vm_purpose {
    /* From the host. A command's channels have one number, and VM_COMMAND is opened last. */
    VM_INPUT,
    VM_OUTPUT,
    VM_ERRORS,
    VM_TERMINAL,
    VM_COMMAND, /* a vm_command, and then init_messages both ways */
    /* From either side: to that TCP port of the other's loopback. The guest's answer greets. */
    VM_LOOPBACK,
    /* From the guest: to the Unix socket with that index in the vm_setup. */
    VM_SOCKET,
};

#define VM_PURPOSE(kind, number) ((uint32_t)(kind) << 24 | (uint32_t)(number))
#define VM_KIND(purpose) ((purpose) >> 24)
#define VM_NUMBER(purpose) ((purpose)&0xffffff)

enum vm_note {
    VM_ALIVE, /* from the guest, each second; empty */
    VM_TIME,  /* the answer: a struct timespec */
    VM_SETUP, /* follows the first answer */
    VM_PORTS, /* from either side: a vm_ports, of the listeners on its loopback */
};

enum {
    VM_MAX_SOCKETS = 64,
    VM_PATH_SIZE = 108,
    VM_MAX_FILTERS = 2,
    /* Two more types of init_message. */
    VM_RESIZE = -1,     /* to the guest. value: the rows. scope: the columns. */
    VM_WANTS_KEYS = -2, /* from it, once */
};

struct vm_ports {
    uint8_t bits[(UINT16_MAX + 1) / 8];
};

struct vm_setup {
    char hostname[72];
    char sockets[VM_MAX_SOCKETS][VM_PATH_SIZE]; /* the unused ones are empty */
    uint64_t open_files;                        /* how many the file server can have */
    uint64_t shm_bytes;
    bool has_ipv6;
};

/* `length` bytes follow it: the filters and then, each ending in NUL, the folder, the arguments,
 * the variables and the folders that the user also works in. */
struct vm_command {
    uint64_t ignored_signals; /* bit N-1 for signal N */
    struct rlimit limits[RLIM_NLIMITS];
    struct termios modes;
    struct winsize size;
    uint32_t length;
    uint32_t uid;
    uint32_t gid;
    uint32_t other_groups; /* the one id that the user's other groups have in the box; or `gid` */
    uint32_t umask;
    uint32_t arguments;
    uint32_t variables;
    uint32_t shared_folders;
    uint16_t filter_lengths[VM_MAX_FILTERS];
    uint8_t streams[3];   /* the vm_purpose of the channel on each of the descriptors 0 to 2 */
    bool shares_terminal; /* a pager may want the keys, so they wait until the command does */
    bool is_first;
    bool wants_docker;
};

/* The guest's network. Like the addresses of names, it is unrouted and yet not reserved. */
#define VM_NET4 "28.1.0."
#define VM_NET6 "3a61:6a01::"
