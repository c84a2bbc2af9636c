/*
 * Refresh tokens rotate, so whichever side refreshes must hand the new file to the other. Each
 * login has the digest of the contents on which both sides last agreed; the side that differs from
 * it has the news. A kept home stores that digest, so a refresh outlives even a killed supervisor.
 *
 * Changes are noticed with dnotify, because closing an inotify descriptor takes milliseconds. Its
 * signal does not say what changed, so every pass looks at the files' present state.
 */
#include "supervisor/secrets/login.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/signals.h"
#include "formats/login_check.h"
#include "host/host.h"
#include "plan/home.h"
#include "supervisor/home/home_store.h"
#include "supervisor/protect/findings.h"
#include "supervisor/secrets/placeholders.h"

enum {
    SETTLE_MS = 50, /* also bounds the work that a busy folder causes */
    POLL_MS = 1000, /* without dnotify, and while a writer has a file open */
    EVENTS = DN_CREATE | DN_MODIFY | DN_DELETE | DN_RENAME,
};

struct login {
    struct home_copy copy;
    int watches[2]; /* on each side, the file's folder or the nearest above it that exists */
    uint64_t agreed;
    uint64_t exported; /* the digest of the box's file when only a part of it could leave */
    bool warned;
};

/* One side's file, as it was found. */
struct side {
    struct text contents; /* empty if it cannot be used */
    uint64_t digest;
    struct timespec changed;
    bool missing;
    bool unreadable;
    bool busy;
};

static const struct policy *policy;
static int home;
static VEC(struct login) logins;
static struct timer timer;
static bool settling;

static void side_free(struct side *side)
{
    text_free(&side->contents);
}

#define autoside __attribute__((cleanup(side_free)))

static struct side read_side(int dir, const char *path)
{
    autoclose int fd = file_open_exact(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    struct side side = {.missing = fd < 0 && errno == ENOENT};
    struct stat info;

    if (fd < 0 || fstat(fd, &info) < 0 || !S_ISREG(info.st_mode)) {
        side.unreadable = !side.missing;
        return side;
    }
    bool open_for_writing = file_has_writer(fd);
    side.unreadable = !file_read_fd(fd, LOGIN_CHECK_MAX_BYTES, &side.contents);
    /* JSON shows by itself whether it is whole. */
    side.busy = open_for_writing && login_check_form(&side.contents) != LOGIN_CHECK_JSON;
    if (side.unreadable || side.busy)
        text_clear(&side.contents);
    side.digest = home_store_digest(side.contents.data, side.contents.length);
    side.changed = info.st_ctim;
    return side;
}

static void agree(struct login *login, uint64_t digest)
{
    if (login->agreed != digest)
        home_store_set_stamp(policy, login->copy.file, digest);
    login->agreed = digest;
}

static void conclude(struct login *login, bool copied, uint64_t digest, const char *where)
{
    if (copied)
        agree(login, digest);
    else if (!login->warned)
        report_errno("cannot bring the login ~/%s up to date %s the box", login->copy.file, where);
    login->warned = !copied;
}

/* The summary has one line for each path, so the field's name is made a part of the path. */
static void report_fields(const struct login *login, const strings *names, const char *reason)
{
    vec_each (name, names) {
        autofree char *field = xasprintf("%s: %.100s", login->copy.real, *name);

        findings_add(field, "changed", "%s", reason);
    }
}

static char *exported_stamp(const struct login *login)
{
    return xasprintf("%s.exported", login->copy.file);
}

static void set_exported(struct login *login, uint64_t digest)
{
    autofree char *stamp = exported_stamp(login);

    if (login->exported != digest)
        home_store_set_stamp(policy, stamp, digest);
    login->exported = digest;
}

static void copy_out(struct login *login, const struct side *real, const struct side *boxed)
{
    __attribute__((cleanup(login_check_export_free))) struct login_check_export export =
        login_check_export(&real->contents, &boxed->contents, &policy->login_pins);
    const struct text *contents = &export.contents;
    autofree char *parent = path_parent(login->copy.real);

    report_fields(login, &export.withheld,
                  "was kept in the box, as it can load code or redirect a key; if you meant it, "
                  "sign in outside");
    if (!login_check_may_replace(&real->contents, contents, true))
        return;
    autoclose int folder = host_make_folder(parent);
    bool copied = folder >= 0 && file_replace(folder, path_name(login->copy.real), contents, 0600);
    conclude(login, copied, home_store_digest(contents->data, contents->length), "outside");
    if (!copied)
        return;
    set_exported(login, export.withheld.count ? boxed->digest : 0);
    if (login_check_form(&real->contents) < LOGIN_CHECK_JSON)
        findings_add(login->copy.real, "changed",
                     "was signed in by the box; is the account yours?");
    else
        report_fields(login, &export.added, "was added by the box; is the account yours?");
}

static void copy_in(struct login *login, const struct side *real)
{
    identity_as_box(true);
    autoclose int folder = home_store_make_folder(home, login->copy.folder);
    bool copied = folder >= 0 &&
                  home_store_replace(folder, path_name(login->copy.file), &real->contents, 0600);
    int cause = errno;
    identity_as_box(false);
    errno = cause;
    conclude(login, copied, real->digest, "inside");
}

static void sign_out(struct login *login)
{
    identity_as_box(true);
    autoclose int folder = file_open_exact(home, login->copy.folder, O_PATH | O_DIRECTORY, 0);
    if (folder >= 0)
        unlinkat(folder, path_name(login->copy.file), 0);
    identity_as_box(false);
    agree(login, 0);
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static bool has_profile_secret(void)
{
    vec_each (secret, &policy->secrets)
        if (secret_is_profiles(*secret))
            return true;
    return false;
}

/* Brings the two files into step. False if it has to be tried again. */
static bool reconcile(struct login *login, bool starting)
{
    static const struct text nothing;
    autoside struct side real = read_side(AT_FDCWD, login->copy.real);

    identity_as_box(true);
    autoside struct side boxed = read_side(home, login->copy.file);
    identity_as_box(false);
    if (real.busy || real.unreadable)
        return !real.busy;
    if (real.contents.length > 0 && real.digest == boxed.digest) {
        agree(login, real.digest);
        return true;
    }

    bool real_news = real.digest != login->agreed;
    bool boxed_news =
        boxed.digest != login->agreed && (!login->exported || boxed.digest != login->exported);
    /* At a start nobody is midway through a write, so a spoilt copy is put right. */
    bool afresh = starting && (boxed_news || login_check_form(&real.contents) == LOGIN_CHECK_JSON);
    bool inward =
        (real_news || starting) &&
        login_check_may_replace(afresh ? &nothing : &boxed.contents, &real.contents, false);
    /* With a login of its own making, the next box could use a stranger's account beside a key. */
    bool first_beside_key =
        has_profile_secret() &&
        (real.missing || login_check_form(&real.contents) == LOGIN_CHECK_SIGNED_OUT);
    /* An agent may save the key that it was given, and a placeholder is of no use outside. */
    bool outward = boxed_news && !first_beside_key &&
                   login_check_may_replace(&real.contents, &boxed.contents, true) &&
                   !placeholders_occur_in(policy, text_string(&boxed.contents));

    if (login->agreed &&
        (real.missing ||
         (starting && !boxed_news && login_check_form(&real.contents) == LOGIN_CHECK_SIGNED_OUT)))
        sign_out(login);
    else if (outward &&
             (!inward || !real_news || (login->agreed && is_later(boxed.changed, real.changed))))
        copy_out(login, &real, &boxed);
    else if (inward)
        copy_in(login, &real);
    return !boxed.busy;
}

/* Asks for one signal at the next change near `path`. */
static bool watch(int *fd, int dir, const char *path)
{
    autofree char *folder = xstrdup(path);

    release_fd(fd);
    for (char *slash = folder; *fd < 0 && slash;) {
        slash = strrchr(folder, '/');
        *(slash ? slash : folder) = '\0';
        *fd = file_open_exact(dir, *folder ? folder : ".", O_RDONLY | O_DIRECTORY, 0);
    }
    return fcntl(*fd, F_NOTIFY, EVENTS) == 0;
}

static void pass(bool starting)
{
    bool poll = false;

    vec_each (login, &logins) {
        poll |= !watch(&login->watches[0], AT_FDCWD, login->copy.real);
        identity_as_box(true);
        poll |= !watch(&login->watches[1], home, login->copy.file);
        identity_as_box(false);
        poll |= !reconcile(login, starting);
    }
    if (poll)
        loop_after(&timer, POLL_MS);
}

static void on_timer(struct timer *fired)
{
    (void)fired;
    settling = false;
    pass(false);
}

static void on_change(int signal)
{
    (void)signal;
    if (!settling && logins.count > 0)
        loop_after(&timer, SETTLE_MS);
    settling = true;
}

void login_start(const struct plan *plan, const struct box_fds *box_fds)
{
    home_copies copies = home_list_copies(plan, PATH_LOGIN);

    if (copies.count == 0)
        return;
    policy = plan->policy;
    home = box_fds->home;
    timer.fire = on_timer;
    signals_handle(SIGIO, on_change);
    vec_each (copy, &copies) {
        struct login login = {*copy, {-1, -1}, .agreed = home_store_stamp(policy, copy->file)};
        autofree char *stamp = exported_stamp(&login);

        login.exported = home_store_stamp(policy, stamp);
        vec_push(&logins, login);
    }
    free(copies.items);
    pass(true);
}

void login_finish(void)
{
    size_t count = logins.count;

    logins.count = 0;
    for (size_t i = 0; i < count; i++)
        reconcile(&logins.items[i], false);
}
