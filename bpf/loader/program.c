/* SPDX-License-Identifier: MIT */
#include "bpf/loader/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>

#include "base/address.h"
#include "bpf/protocol.h"

/* connect.bpf.c, compiled. */
extern const unsigned char program_object[];
extern const size_t program_object_size;

static struct bpf_object *object;

static bool keep(struct fdpass_fds *fds, int fd)
{
    if (fd >= 0)
        fds->fds[fds->count++] = fd;
    return fd >= 0;
}

bool program_load(struct fdpass_fds *fds, struct error *error)
{
    static const char *const maps[PROTOCOL_FD_LINKS] = {
        [PROTOCOL_FD_NETWORKS] = "networks",
        [PROTOCOL_FD_PORTS] = "ports",
        [PROTOCOL_FD_STATE] = "state",
        [PROTOCOL_FD_REFUSALS] = "refusals",
    };

    /* Under --bpf auto a failure is no news, so the launcher decides what is said. */
    libbpf_set_print(NULL);
    object = bpf_object__open_mem(program_object, program_object_size, NULL);
    bool loaded = object && bpf_object__load(object) == 0;

    for (size_t i = 0; loaded && i < ARRAY_LEN(maps); i++)
        loaded = keep(fds, bpf_object__find_map_fd_by_name(object, maps[i]));
    return loaded || error_set(error, "the kernel refused the eBPF programs: %s", strerror(errno));
}

bool program_attach(int cgroup, struct fdpass_fds *fds, struct error *error)
{
    while (fds->count > PROTOCOL_FD_LINKS)
        release_fd(&fds->fds[--fds->count]);
    for (struct bpf_program *next = NULL; (next = bpf_object__next_program(object, next));)
        if (!keep(fds, bpf_link_create(bpf_program__fd(next), cgroup,
                                       bpf_program__expected_attach_type(next), NULL)))
            return error_set(error, "cannot attach the eBPF programs: %s", strerror(errno));
    return true;
}

bool program_arm(const struct fdpass_fds *fds, uint64_t netns_cookie, struct error *error)
{
    struct map_state state = {.netns_cookie = netns_cookie};
    struct address v4 = address_of_slot(ADDRESS_SLOT_BOX, AF_INET);
    struct address v6 = address_of_slot(ADDRESS_SLOT_BOX, AF_INET6);

    memcpy(&state.box_v4, v4.bytes, sizeof(v4.bytes));
    memcpy(&state.box_v6, v6.bytes, sizeof(v6.bytes));
    if (bpf_map_update_elem(fds->fds[PROTOCOL_FD_STATE], &(uint32_t){0}, &state, BPF_ANY) < 0)
        return error_set(error, "cannot arm the eBPF hook: %s", strerror(errno));
    return true;
}
