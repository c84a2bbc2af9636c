/* SPDX-License-Identifier: MIT */
#include "tiers/guest/vm/unshared.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/process.h"
#include "base/report.h"

enum {
    LEAST_PAUSE_MS = 2000,
    MOST_PAUSE_MS = 10000,
    PAUSE_PER_SEARCH = 50, /* within those, so that searching takes 2% of a processor */
    MAX_INFO_BYTES = 1 << 20,
    KERNEL_MINOR_BITS = 20,
};

enum use {
    WATCH,
    LOCK,
    USES,
};

static struct {
    const char *what;
    const char *fix;
    bool is_told;
} uses[USES] = {
    [WATCH] = {.what = "watches files, and gets no event for a change from outside the box",
               .fix = "if you edit them from outside, have it poll, as with CHOKIDAR_USEPOLLING=1"},
    [LOCK] = {.what = "locks a file, and locks are not shared with programs outside the box",
              .fix = "do not use the same database or build folder on both sides at once"},
};

/* How a file in /proc/PID/fdinfo names a use of the folder's file system. */
struct sign {
    enum use use;
    const char *folder;
    char *text;
};

static VEC(struct sign) signs;
static int own_terminal;
static int postponed[2] = {-1, -1};

static void print_lines(const char *lines)
{
    struct termios modes;
    bool is_raw = tcgetattr(own_terminal, &modes) == 0 && !(modes.c_lflag & ICANON);

    file_write_all(is_raw ? postponed[1] : STDERR_FILENO, lines, strlen(lines));
}

/* Each of the box's mounts is a file system of its own in the guest, once it has been entered. */
static void add_signs(const char *folder)
{
    autofree char *inside = xasprintf("%s/.", folder);
    struct stat info;

    if (stat(inside, &info) < 0)
        return;
    unsigned high = major(info.st_dev), low = minor(info.st_dev);
    vec_push(&signs,
             (struct sign){WATCH, folder, xasprintf(" sdev:%x ", high << KERNEL_MINOR_BITS | low)});
    vec_push(&signs, (struct sign){LOCK, folder, xasprintf(" %02x:%02x:", high, low)});
}

static void tell(const struct sign *sign, int process)
{
    autotext struct text name = {0};

    if (!file_read(process, "comm", NAME_MAX, &name) || name.length == 0)
        return;
    uses[sign->use].is_told = true;
    report_with_fix(error_of("--tier vm: in %s, %s %s", sign->folder, string_trim(name.data),
                             uses[sign->use].what),
                    "%s", uses[sign->use].fix);
}

static void search_process(int process)
{
    autodir DIR *files = file_open_folder(process, "fdinfo");

    for (struct dirent *file; files && (file = file_next_entry(files));) {
        autotext struct text info = {0};

        file_read(dirfd(files), file->d_name, MAX_INFO_BYTES, &info);
        vec_each (sign, &signs)
            if (!uses[sign->use].is_told && strstr(text_string(&info), sign->text))
                tell(sign, process);
    }
}

static void search(char **folders)
{
    autodir DIR *processes = file_open_folder(AT_FDCWD, "/proc");

    while (signs.count > 0)
        release_memory(&signs.items[--signs.count].text);
    for (; *folders; folders++)
        add_signs(*folders);
    for (struct dirent *entry; processes && (entry = file_next_entry(processes));) {
        if (!isdigit((unsigned char)*entry->d_name))
            continue;
        autoclose int process = file_open_exact(dirfd(processes), entry->d_name, O_PATH, 0);
        search_process(process);
    }
}

void unshared_start(char **folders, int terminal)
{
    if (!*folders)
        return;
    pid_t child = pipe2(postponed, O_CLOEXEC | O_NONBLOCK) < 0 ? -1 : fork();

    if (child < 0)
        die_errno("the guest cannot start a process");
    if (child > 0)
        return;
    own_terminal = terminal;
    process_close_others((int[]){postponed[1], terminal}, 2);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    report_divert(print_lines, NULL);
    for (uint64_t took = 0; !uses[WATCH].is_told || !uses[LOCK].is_told;) {
        uint64_t pause = LEAST_PAUSE_MS + took * PAUSE_PER_SEARCH;

        poll(NULL, 0, pause < MOST_PAUSE_MS ? (int)pause : MOST_PAUSE_MS);
        uint64_t began = loop_now();
        search(folders);
        took = loop_now() - began;
    }
    _exit(0);
}

void unshared_finish(void)
{
    char lines[USES * sizeof(struct error)];
    ssize_t length = read(postponed[0], lines, sizeof(lines));

    if (length > 0)
        file_write_all(STDERR_FILENO, lines, (size_t)length);
}
