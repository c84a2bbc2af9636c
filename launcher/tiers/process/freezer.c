/* SPDX-License-Identifier: MIT */
/*
 * SIGSTOP alone would not do: a process can have a timer send it SIGCONT. An ordinary user has no
 * cgroup freezer, but as the owner of the box's user namespace may trace anything in it, and only
 * its tracer can resume a traced thread. The tracer is a child, whose end lets them all go.
 */
#include "tiers/process/freezer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ptrace.h>

#include "base/file.h"

enum {
    MAX_PASSES = 16,
    MAX_CHILDREN_TEXT = 1 << 20,
    WITH_OFFSPRING = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE,
};

typedef VEC(pid_t) pids;

static bool seize(pid_t thread)
{
    return ptrace(PTRACE_SEIZE, thread, NULL, (void *)WITH_OFFSPRING) == 0 &&
           ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) == 0;
}

static void add_children(int threads, const char *thread, pids *queue)
{
    autofree char *path = xasprintf("%s/children", thread);
    autotext struct text list = {0};
    pid_t child;

    file_read_exact(threads, path, MAX_CHILDREN_TEXT, &list);
    for (char *rest = list.data; rest && (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
        vec_push(queue, child);
}

/* True if it caught a thread that earlier passes had not. */
static bool seize_all(pid_t init)
{
    pids queue = {0};
    bool caught = false;

    vec_push(&queue, init);
    for (size_t i = 0; i < queue.count; i++) {
        autofree char *path = xasprintf("/proc/%d/task", queue.items[i]);
        autodir DIR *threads = file_open_folder(AT_FDCWD, path);

        for (struct dirent *entry; threads && (entry = file_next_entry(threads));) {
            caught |= i > 0 && seize((pid_t)strtol(entry->d_name, NULL, 10));
            add_children(dirfd(threads), entry->d_name, &queue);
        }
    }
    free(queue.items);
    return caught;
}

void freezer_seize(pid_t init)
{
    for (int pass = 0; pass < MAX_PASSES; pass++)
        if (!seize_all(init))
            break;
}
