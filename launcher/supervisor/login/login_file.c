/* SPDX-License-Identifier: MIT */
#include "supervisor/login/login_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "host/host.h"
#include "host/identity.h"
#include "supervisor/home/home_store.h"

enum {
    SCAN_MS = 5000,
    MAX_REPLY = 4 << 20,
    LOCK_POLL_MS = 10,
};

void login_file_free(struct login_file *file)
{
    text_free(&file->contents);
}

static struct login_file read_file(int dir, const char *path)
{
    autoclose int fd = file_open_exact(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    struct login_file file = {.missing = fd < 0 && errno == ENOENT};
    struct stat info;

    if (fd < 0 || fstat(fd, &info) < 0 || !S_ISREG(info.st_mode)) {
        file.unreadable = !file.missing;
        return file;
    }
    file.has_writer = file_has_writer(fd);
    file.unreadable = !file_read_fd(fd, LOGIN_MAX_BYTES, &file.contents);
    if (file.unreadable)
        text_free(&file.contents);
    file.digest = home_store_digest(file.contents.data, file.contents.length);
    return file;
}

struct login_file login_file_read_real(const char *real)
{
    return read_file(AT_FDCWD, real);
}

struct login_file login_file_read_boxed(int home, const char *file)
{
    identity_as_box(true);
    struct login_file boxed = read_file(home, file);
    identity_as_box(false);
    return boxed;
}

bool login_file_remove(int home, const char *file)
{
    const char *slash = strrchr(file, '/');
    autofree char *parent = slash ? xstrndup(file, (size_t)(slash - file)) : xstrdup(".");
    autoclose int folder = file_open_exact(home, parent, O_PATH | O_DIRECTORY, 0);

    return folder >= 0 && unlinkat(folder, path_name(file), 0) == 0;
}

void login_file_remove_boxed(int home, const char *file)
{
    identity_as_box(true);
    login_file_remove(home, file);
    identity_as_box(false);
}

int login_file_lock(const char *real, unsigned milliseconds)
{
    autofree char *parent = path_parent(real);
    autoclose int folder = host_make_folder(parent);
    uint64_t deadline = loop_now() + milliseconds;

    /* Some network file systems cannot lock a folder. The check in login_file_write() remains. */
    while (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (loop_now() >= deadline) {
            errno = EBUSY;
            return -1;
        }
        loop_turn_urgent(-1, 0, LOCK_POLL_MS);
    }
    return take_fd(&folder);
}

/* A file that is a mount point, or on a full disk, can still be written where it is. */
static bool overwrite(int folder, const char *name, const struct text *contents)
{
    autoclose int fd = file_open_exact(folder, name, O_WRONLY | O_NONBLOCK, 0);

    return fd >= 0 && posix_fallocate(fd, 0, (off_t)contents->length) == 0 &&
           file_write_all(fd, contents->data, contents->length) &&
           ftruncate(fd, (off_t)contents->length) == 0;
}

bool login_file_write(int folder, const char *real, uint64_t expected, const struct text *contents)
{
    const char *name = path_name(real);
    autologin struct login_file now = read_file(folder, name);

    if (now.digest != expected || now.has_writer) {
        errno = EAGAIN;
        return false;
    }
    if (!file_replace(folder, name, contents, 0600)) {
        int cause = errno;

        if (!overwrite(folder, name, contents)) {
            errno = cause;
            return false;
        }
    }
    autoclose int fd = file_open_exact(folder, name, O_RDONLY | O_NONBLOCK, 0);
    fsync(fd);
    fsync(folder);
    return true;
}

bool login_file_scan(struct scan *scan, enum scanner_job_type type, const struct text *request)
{
    return scan_run(
        scan, &(struct scan_job){
                  .type = type, .request = request, .limit_ms = SCAN_MS, .limit_bytes = MAX_REPLY});
}

bool login_file_ask(struct scan *scan, const struct text *rules, struct login_task task,
                    struct login_result *result, struct reader *rest)
{
    autotext struct text request = {0};

    text_add_bytes(&request, text_string(rules), rules->length);
    record_add(&request, &login_task_record, &task);
    if (!login_file_scan(scan, SCANNER_BROKERED_LOGIN, &request))
        return false;
    *rest = scan_reply(scan);
    return record_take(rest, &login_result_record, result) ||
           error_set(&scan->error, "the scanner's reply is malformed");
}

uint64_t login_file_digest(const char *token)
{
    return home_store_digest(token, strlen(token));
}
