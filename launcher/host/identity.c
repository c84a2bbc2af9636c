/* SPDX-License-Identifier: MIT */
#include "host/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/magic.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/capability.h"
#include "base/file.h"
#include "base/report.h"
#include "host/places.h"

enum {
    /* No distribution hands these out. The second is for a container that has only 65536 ids. */
    SPARE_ID = 1900000000,
    SMALL_SPARE_ID = 65533,
};

static struct identity chosen;
static bool leaves_root, cannot_borrow;

/* Under `unshare -r` a user is called root, but owns nothing more than before. */
static bool is_root(void)
{
    struct stat info;

    return geteuid() == 0 && (stat("/etc", &info) < 0 || info.st_uid == 0);
}

static bool lacks(uint64_t needed)
{
    struct capabilities held;

    return capability_get(&held) && (held.permitted & needed) != needed;
}

static _Noreturn void refuse_root(struct error what)
{
    die_with_fix(what, "start the container as the ordinary user that owns the workspace, with\n"
                       "--user UID:GID (rootless Podman: --userns keep-id; Kubernetes: runAsUser)");
}

static uid_t spare_id(void)
{
    autotext struct text map = {0};
    char *at;

    if (!file_read(AT_FDCWD, "/proc/self/uid_map", 1 << 16, &map))
        return SMALL_SPARE_ID;
    unsigned long first = strtoul(map.data, &at, 10);
    (void)!strtoul(at, &at, 10);
    return first == 0 && strtoul(at, NULL, 10) > SPARE_ID ? SPARE_ID : SMALL_SPARE_ID;
}

/* Mistaking one of these for "no such user" or "no home" would skip the user's policy. */
static bool is_fault(int error)
{
    return error == ENOMEM || error == EMFILE || error == ENFILE || error == EIO || error == ESPIPE;
}

static const struct passwd *look_up(uid_t uid)
{
    errno = 0;
    const struct passwd *user = getpwuid(uid);

    if (!user && is_fault(errno))
        die_errno("cannot look up user %u", uid);
    return user;
}

static uid_t id_from(const char *variable)
{
    uint64_t id;

    return string_to_number(getenv(variable) ?: "", UINT32_MAX - 1, &id) ? (uid_t)id : 0;
}

const struct identity *identity_choose(const char *workspace)
{
    static bool done;
    struct stat info;

    if (done)
        return &chosen;
    done = true;
    if (getuid() != geteuid() || getgid() != getegid())
        die_with_fix(error_of("agentjail must not be installed setuid or setgid"),
                     "chmod ug-s on it");
    chosen = (struct identity){getuid(), getgid(), getuid(), getgid(), false};
    if (!is_root())
        return &chosen;

    uid_t uid = id_from("SUDO_UID");
    gid_t gid = id_from("SUDO_GID");
    if (uid == 0 && stat(workspace, &info) == 0) {
        uid = info.st_uid;
        gid = info.st_gid;
    }
    if (uid == 0) {
        uid_t spare = spare_id();
        chosen = (struct identity){0, 0, spare, spare, true};
        return &chosen;
    }
    /* Root's group also grants access to files, so the box never gets it. */
    const struct passwd *user = look_up(uid);
    gid = user && user->pw_gid ? user->pw_gid : gid ? gid : uid;
    chosen = (struct identity){uid, gid, uid, gid, false};
    leaves_root = true;
    cannot_borrow = lacks(CAPABILITY(CAP_SYS_PTRACE));
    return &chosen;
}

/* Opening /dev/stdout checks a pipe's owner afresh. */
static void hand_over_pipes(void)
{
    struct statfs info;

    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fstatfs(fd, &info) == 0 && info.f_type == PIPEFS_MAGIC)
            (void)!fchown(fd, chosen.host_uid, chosen.host_gid);
}

static bool is_own_folder(const char *path)
{
    struct stat info;

    if (!path || *path != '/')
        return false;
    if (stat(path, &info) == 0)
        return S_ISDIR(info.st_mode) && info.st_uid == chosen.uid;
    if (is_fault(errno))
        die_errno("cannot look at %s", path);
    return false;
}

/* The environment still describes root. A user with no home needs a place for logs. */
static void adopt_environment(const struct passwd *user)
{
    static const char *const stale[] = {"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",
                                        "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"};
    autofree char *runtime = xasprintf("/run/user/%u", chosen.uid);

    if (is_own_folder(getenv("HOME")))
        return;
    autofree char *home =
        user && is_own_folder(user->pw_dir) ? xstrdup(user->pw_dir) : places_spare_home();
    setenv("HOME", home, 1);
    for (size_t i = 0; i < ARRAY_LEN(stale); i++)
        unsetenv(stale[i]);
    if (is_own_folder(runtime))
        setenv("XDG_RUNTIME_DIR", runtime, 1);
}

/* Narrows the permitted set to the borrowed capabilities, or to none. */
static void hold_capabilities(bool permitted, bool effective)
{
    uint64_t borrowed = permitted ? CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_SYS_PTRACE) : 0;
    struct capabilities held;
    bool known = capability_get(&held);

    borrowed &= held.permitted;
    if (!known || !capability_set((struct capabilities){effective ? borrowed : 0, borrowed, 0}))
        die_errno("cannot give up root's capabilities");
}

void identity_assume(void)
{
    if (leaves_root || chosen.shifted)
        hand_over_pipes();
    if (!leaves_root || getuid() != 0)
        return;
    const struct passwd *user = look_up(chosen.uid);
    if ((user ? initgroups(user->pw_name, chosen.gid) : setgroups(0, NULL)) < 0 ||
        prctl(PR_SET_KEEPCAPS, 1L, 0L, 0L, 0L) < 0 ||
        setresgid(chosen.gid, chosen.gid, chosen.gid) < 0 ||
        setresuid(chosen.uid, chosen.uid, chosen.uid) < 0)
        refuse_root(error_of("root cannot become user %u: %s", chosen.uid, strerror(errno)));
    hold_capabilities(true, false);
    adopt_environment(user);
}

void identity_require_box(void)
{
    if (cannot_borrow || (chosen.shifted && lacks(CAPABILITY(CAP_SYS_ADMIN))))
        refuse_root(error_of("a box never runs as root, and root cannot start it as another user "
                             "without %s, which a container withholds",
                             cannot_borrow ? "CAP_SYS_PTRACE" : "CAP_SYS_ADMIN"));
}

void identity_borrow(bool raised)
{
    if (leaves_root)
        hold_capabilities(true, raised);
}

void identity_settle(void)
{
    if (leaves_root)
        hold_capabilities(false, false);
    if (prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L) < 0)
        die_errno("cannot hide agentjail's memory");
}

void identity_as_box(bool inside)
{
    int cause = errno;

    if (chosen.shifted) {
        setfsgid(inside ? chosen.host_gid : getegid());
        setfsuid(inside ? chosen.host_uid : geteuid());
    }
    errno = cause;
}

void identity_enter(void)
{
    if (chosen.shifted &&
        (setgroups(0, NULL) < 0 || setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0))
        die_errno("cannot become the box's user");
}
