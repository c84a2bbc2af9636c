/* SPDX-License-Identifier: MIT */
#include "tiers/guest/vm/shrinker.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"

#define DROP_CACHES "/proc/sys/vm/drop_caches"

enum {
    FASTEST_FILES_PER_MS = 200,
    LEAST_MS = 5,
    MOST_MS = 1000,
};

static uint64_t count_inodes(int counts)
{
    char text[64] = "";

    return pread(counts, text, sizeof(text) - 1, 0) > 0 ? strtoull(text, NULL, 10) : 0;
}

void shrinker_main(uint64_t open_files)
{
    int counts = open("/proc/sys/fs/inode-nr", O_RDONLY | O_CLOEXEC);
    uint64_t pause = open_files / 2 / FASTEST_FILES_PER_MS;
    uint64_t in_use = 0; /* what the last attempt left */

    setpriority(PRIO_PROCESS, 0, PRIO_MIN);
    file_write_string(AT_FDCWD, "/proc/self/oom_score_adj", "-1000");
    file_write_string(AT_FDCWD, DROP_CACHES, "4"); /* keeps the others out of the kernel's log */
    for (;;) {
        uint64_t count = count_inodes(counts);

        if (count > open_files / 2 && count > in_use + open_files / 16) {
            /* The first pass spares what has been used since it was cached. */
            file_write_string(AT_FDCWD, DROP_CACHES, "2");
            file_write_string(AT_FDCWD, DROP_CACHES, "2");
            in_use = count_inodes(counts);
        } else if (count < in_use) {
            in_use = count;
        }
        poll(NULL, 0, pause < LEAST_MS ? LEAST_MS : pause > MOST_MS ? MOST_MS : (int)pause);
    }
}
