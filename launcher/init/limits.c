/* SPDX-License-Identifier: MIT */
#include "init/limits.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#define GIBIBYTE (1ULL << 30)

enum {
    BYTES_PER_INODE = 4096,
    LEAST_INODES = 4096,
    OWN_TASKS = 2, /* init and the gateway, which share the user namespace */
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Files in memory cannot be reclaimed. A full folder is an error, and full memory is a kill. */
static uint64_t default_size(uint64_t memory_limit)
{
    struct sysinfo machine;

    if (sysinfo(&machine) < 0)
        die_errno("cannot tell how much memory there is");
    uint64_t total = (uint64_t)machine.totalram * machine.mem_unit;
    uint64_t size = total / 4 > GIBIBYTE ? total / 4 : smaller(GIBIBYTE, total / 2);

    return memory_limit ? smaller(size, memory_limit / 2) : size;
}

struct limits_tmpfs limits_tmpfs(const struct policy *policy)
{
    uint64_t size =
        policy->limits[LIMIT_TMP_SIZE].amount ?: default_size(policy->limits[LIMIT_MEMORY].amount);
    uint64_t inodes = size / BYTES_PER_INODE;
    struct limits_tmpfs options;

    snprintf(options.size, sizeof(options.size), "%" PRIu64, size);
    snprintf(options.inodes, sizeof(options.inodes), "%" PRIu64,
             inodes > LEAST_INODES ? inodes : LEAST_INODES);
    return options;
}

/*
 * The kernel counts tasks for each user namespace, with those beneath it, so the user's other
 * processes take nothing from this limit. Set any earlier, it would count them all.
 */
void limits_cap_tasks(const struct policy *policy)
{
    uint64_t tasks = policy->limits[LIMIT_PIDS].amount;
    struct rlimit limit;

    if (!tasks)
        return;
    if (getrlimit(RLIMIT_NPROC, &limit) < 0)
        die_errno("cannot apply --pids");
    limit.rlim_cur = limit.rlim_max = smaller(tasks + OWN_TASKS, limit.rlim_max);
    if (setrlimit(RLIMIT_NPROC, &limit) < 0)
        die_errno("cannot apply --pids");
}
