#include "supervisor/protect/stub.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/report.h"
#include "host/host.h"
#include "host/places.h"

enum {
    MAX_LEDGER_BYTES = 16 << 20,
};

/* Each record is a digit for the kind, a path and a NUL. Every box holds a shared lock on it. */
static struct {
    char *path;
    int fd;
    int spare; /* kept for tidying up, when a start fails for want of descriptors */
} ledger = {.fd = -1, .spare = -1};

static int open_parent(const char *path)
{
    autofree char *parent = path_parent(path);

    return file_open_exact(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
}

/* False if it is still there and still a stub. */
static bool remove_one(const char *path, int kind)
{
    autoclose int parent = open_parent(path);
    const char *name = path_name(path);
    struct stat info;

    if (parent < 0 || fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
    if (kind == STUB_FOLDER)
        return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno != EACCES;
    bool unused =
        kind == STUB_SOCKET ? info.st_mode == S_IFSOCK : S_ISREG(info.st_mode) && info.st_size == 0;
    return !unused || unlinkat(parent, name, 0) == 0;
}

/* Gives up the ledger. Of boxes that do so together, the last gets the exclusive lock. */
static bool tidy_if_alone(void)
{
    autotext struct text records = {0};
    struct stat info;
    bool clean = true;

    if (flock(ledger.fd, LOCK_EX | LOCK_NB) < 0 || fstat(ledger.fd, &info) < 0 ||
        info.st_nlink == 0 || lseek(ledger.fd, 0, SEEK_SET) < 0 ||
        !file_read_fd(ledger.fd, MAX_LEDGER_BYTES, &records))
        return false;
    /* Newest first, which empties folders before their turn. */
    for (const char *end = memrchr(records.data, '\0', records.length); end;) {
        end = memrchr(records.data, '\0', (size_t)(end - records.data));
        const char *record = end ? end + 1 : records.data;
        if (record[0] && record[1] == '/')
            clean &= remove_one(record + 1, record[0] - '0');
    }
    return clean && unlink(ledger.path) == 0;
}

static bool hold_ledger(int flags)
{
    for (struct stat info = {0}; info.st_nlink == 0;) {
        release_fd(&ledger.fd);
        ledger.fd = host_open(ledger.path, O_RDWR | O_APPEND | O_NOFOLLOW | flags, HOST_CONTAINED);
        if (ledger.fd < 0 || flock(ledger.fd, LOCK_SH) < 0 || fstat(ledger.fd, &info) < 0) {
            release_fd(&ledger.fd);
            return false;
        }
    }
    return true;
}

void stub_join(const char *workspace)
{
    autofree char *state = places_workspace_state(workspace);

    ledger.path = path_join(state, "stand-ins");
    if (!hold_ledger(0))
        return;
    /* A failed change of lock loses the old one too. */
    if (tidy_if_alone())
        release_fd(&ledger.fd);
    else
        hold_ledger(0);
}

void stub_hold(void)
{
    if (ledger.fd < 0)
        hold_ledger(0);
}

static void record(const char *path, enum stub kind)
{
    autofree char *line = xasprintf("%d%s", kind, path);
    autofree char *state = path_parent(ledger.path);
    autoclose int folder = ledger.fd < 0 ? host_make_folder(state) : -1;

    if ((ledger.fd < 0 && (folder < 0 || !hold_ledger(O_CREAT))) ||
        !file_write_all(ledger.fd, line, strlen(line) + 1))
        die_with_fix(error_of("cannot write %s: %s", ledger.path, strerror(errno)),
                     "set XDG_STATE_HOME to a folder that you can write");
}

bool stub_make(int folder, const char *name, enum stub kind)
{
    int made = kind == STUB_FOLDER   ? mkdirat(folder, name, 0777)
               : kind == STUB_SOCKET ? mknodat(folder, name, S_IFSOCK, 0)
                                     : mknodat(folder, name, S_IFREG | 0666, 0);

    return made == 0 || errno == EEXIST;
}

bool stub_place(const char *path, enum stub kind)
{
    const char *name = path_name(path);

    if (path_exists(path))
        return true;
    autoclose int parent = open_parent(path);
    if (parent < 0 || faccessat(parent, ".", W_OK, 0) < 0)
        return false;
    record(path, kind);
    if (ledger.spare < 0)
        ledger.spare = fcntl(parent, F_DUPFD_CLOEXEC, 0);
    if (stub_make(parent, name, kind))
        return true;
    /* Some file systems have no sockets. */
    return kind == STUB_SOCKET && stub_place(path, STUB_FILE);
}

void stub_leave(void)
{
    release_fd(&ledger.spare);
    if (ledger.fd >= 0)
        tidy_if_alone();
    release_fd(&ledger.fd);
}
