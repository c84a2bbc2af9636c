/*
 * Refresh tokens rotate, so whichever side refreshes must hand the new file to the other. Each
 * login has the digest of the contents on which both sides last agreed, and a side that differs
 * from it has changed. A kept home stores that digest, so a refresh outlives a killed supervisor.
 *
 * This process only reads, hashes and writes the files. The scanner parses them, and login_decide()
 * chooses the action. A verdict takes time, so both files are read again when it arrives, and it is
 * used only if neither has changed.
 */
#include "supervisor/secrets/login.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/path.h"
#include "host/host.h"
#include "host/scan.h"
#include "plan/home.h"
#include "policy/placeholders.h"
#include "supervisor/home/home_store.h"
#include "supervisor/protect/findings.h"
#include "supervisor/protect/notify.h"
#include "supervisor/secrets/login_decide.h"

enum {
    SETTLE_MS = 50, /* also bounds the work that a busy folder causes */
    POLL_MS = 1000, /* without dnotify, and while a writer has a file open */
    SCAN_POLL_MS = 5,
    SCAN_MS = 5000,
    MAX_REPLY = 4 << 20,
    MAX_ROUNDS = 3, /* at the start and the exit, if another process keeps changing the files */
};

/* The real file or the box's, as it was read. */
struct login_file {
    struct text contents; /* empty if it is missing or unreadable */
    uint64_t digest;
    struct timespec changed;
    bool missing;
    bool unreadable;
    bool has_writer;
};

struct login {
    struct home_copy copy;
    int watches[2]; /* on each side, the file's folder or the nearest above it that exists */
    uint64_t agreed;
    uint64_t exported; /* the digest of the box's file when only a part of it could leave */
    bool warned;

    /* The latest check. */
    struct scan scan;
    bool scanning;
    uint64_t checked; /* the digest of its request */
    bool has_placeholder;
    struct text reply; /* empty if it failed */
};

enum progress {
    SETTLED,
    AWAITS_WRITER,
    AWAITS_SCANNER,
};

static const struct policy *policy;
static int home;
static VEC(struct login) logins;
static struct timer timer;
static bool settling;

static void login_file_free(struct login_file *file)
{
    text_free(&file->contents);
}

#define autofile __attribute__((cleanup(login_file_free)))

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
        text_clear(&file.contents);
    file.digest = home_store_digest(file.contents.data, file.contents.length);
    file.changed = info.st_ctim;
    return file;
}

static void begin_check(struct login *login, const struct login_files *files)
{
    autotext struct text request = {0};

    vec_each (pin, &policy->login_pins)
        record_add(&request, &login_pin_record, &(struct login_pin){*pin});
    record_add(&request, &login_files_record, files);
    scan_begin(&login->scan, &(struct scan_job){.type = SCANNER_LOGIN,
                                                .request = &request,
                                                .limit_ms = SCAN_MS,
                                                .limit_bytes = MAX_REPLY});
    login->scanning = true;
}

/* Keeps the reply of a job that has ended, and ends the scanner, which is seldom needed. */
static void end_check(struct login *login)
{
    struct reader reply = scan_reply(&login->scan);
    struct reader probe = reply;
    struct login_verdict verdict;
    bool valid =
        !login->scan.failed && (record_take(&probe, &login_verdict_record, &verdict) ||
                                error_set(&login->scan.error, "the scanner gave no verdict"));

    text_clear(&login->reply);
    if (valid)
        text_add_bytes(&login->reply, reply.at, reply.left);
    else if (!login->warned)
        report_because(&login->scan.error, "cannot check the login ~/%s, so it is not copied",
                       login->copy.file);
    login->warned |= !valid;
    scan_close(&login->scan);
    login->scanning = false;
}

/* Returns the login_field records that follow the verdict. */
static struct reader take_verdict(const struct login *login, struct login_verdict *verdict)
{
    struct reader reply = reader_over(login->reply.data, login->reply.length);

    *verdict = (struct login_verdict){0};
    record_take(&reply, &login_verdict_record, verdict);
    return reply;
}

static void agree(struct login *login, uint64_t digest)
{
    if (login->agreed != digest)
        home_store_set_stamp(policy, login->copy.file, digest);
    login->agreed = digest;
}

static void record_copy(struct login *login, bool copied, const struct text *contents,
                        const char *where)
{
    if (copied)
        agree(login, home_store_digest(contents->data, contents->length));
    else if (!login->warned)
        report_errno("cannot bring the login ~/%s up to date %s the box", login->copy.file, where);
    login->warned = !copied;
}

/* The summary has one line for each path, so a field's name is made a part of the path. */
static bool report_fields(const struct login *login, struct reader fields, bool withheld,
                          const char *reason)
{
    bool any = false;

    for (struct login_field field; record_take(&fields, &login_field_record, &field);) {
        autofree char *path = xasprintf("%s: %s", login->copy.real, field.name);

        if (field.withheld == withheld)
            findings_add(path, "changed", "%s", reason);
        any |= field.withheld == withheld;
    }
    return any;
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

static void copy_out(struct login *login, uint64_t boxed_digest)
{
    struct login_verdict verdict;
    struct reader fields = take_verdict(login, &verdict);
    autofree char *parent = path_parent(login->copy.real);
    bool partial = report_fields(login, fields, true,
                                 "was kept in the box, as it can load code or redirect a key; if "
                                 "you meant it, sign in outside");

    if (verdict.export.length == 0)
        return;
    autoclose int folder = host_make_folder(parent);
    bool copied =
        folder >= 0 && file_replace(folder, path_name(login->copy.real), &verdict.export, 0600);
    record_copy(login, copied, &verdict.export, "outside");
    if (!copied)
        return;
    set_exported(login, partial ? boxed_digest : 0);
    if (verdict.real_form == LOGIN_BROKEN || verdict.real_form == LOGIN_SIGNED_OUT)
        findings_add(login->copy.real, "changed",
                     "was signed in by the box; is the account yours?");
    else
        report_fields(login, fields, false, "was added by the box; is the account yours?");
}

static void sign_out(struct login *login)
{
    autofree char *parent = xstrdup(login->copy.file);
    char *slash = strrchr(parent, '/');

    if (slash)
        *slash = '\0';
    identity_as_box(true);
    autoclose int folder = file_open_exact(home, slash ? parent : ".", O_PATH | O_DIRECTORY, 0);
    if (folder >= 0)
        unlinkat(folder, path_name(login->copy.file), 0);
    identity_as_box(false);
    agree(login, 0);
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static enum progress act(struct login *login, const struct login_file *real,
                         const struct login_file *boxed, bool starting)
{
    struct login_facts facts = {
        .starting = starting,
        .shared = login->agreed != 0,
        .real_missing = real->missing,
        .real_is_empty = real->contents.length == 0,
        .real_changed = real->digest != login->agreed,
        .boxed_changed = boxed->digest != login->agreed &&
                         (!login->exported || boxed->digest != login->exported),
        .boxed_is_newer = is_later(boxed->changed, real->changed),
        .boxed_has_placeholder = login->has_placeholder,
    };

    vec_each (secret, &policy->secrets)
        facts.has_key |= secret_is_profiles(*secret);
    take_verdict(login, &facts.verdict);
    if (real->has_writer && facts.verdict.real_form != LOGIN_JSON)
        return AWAITS_WRITER;
    switch (login_decide(&facts)) {
    case LOGIN_COPY_IN:
        record_copy(login, home_store_write(home, login->copy.file, &real->contents, 0600),
                    &real->contents, "inside");
        break;
    case LOGIN_COPY_OUT:
        copy_out(login, boxed->digest);
        break;
    case LOGIN_SIGN_OUT:
        sign_out(login);
        break;
    case LOGIN_KEEP:
        break;
    }
    return facts.verdict.boxed_is_unfinished ? AWAITS_WRITER : SETTLED;
}

/* Acts on the files if the latest verdict is about them, and otherwise asks for a new one. */
static enum progress reconcile(struct login *login, bool starting)
{
    autofile struct login_file real = read_file(AT_FDCWD, login->copy.real);

    identity_as_box(true);
    autofile struct login_file boxed = read_file(home, login->copy.file);
    identity_as_box(false);
    if (real.unreadable)
        return SETTLED;
    if (real.contents.length > 0 && real.digest == boxed.digest) {
        agree(login, real.digest);
        return SETTLED;
    }
    uint64_t state[] = {real.digest, boxed.digest, boxed.has_writer};
    uint64_t digest = home_store_digest(state, sizeof(state));
    if (digest != login->checked) {
        login->checked = digest;
        text_clear(&login->reply);
        if (real.contents.length > 0 || boxed.contents.length > 0) {
            login->has_placeholder = placeholders_occur_in(policy, text_string(&boxed.contents));
            begin_check(login,
                        &(struct login_files){real.contents, boxed.contents, boxed.has_writer});
            return AWAITS_SCANNER;
        }
    }
    return act(login, &real, &boxed, starting);
}

/* For the start and the exit, which may wait. It leaves the last check running if none held. */
static void reconcile_and_wait(struct login *login, bool starting)
{
    for (unsigned round = 0; reconcile(login, starting) == AWAITS_SCANNER && round < MAX_ROUNDS;
         round++) {
        scan_wait(&login->scan);
        end_check(login);
    }
}

/* Returns the milliseconds after which the login needs another pass, or 0 if only a change does. */
static unsigned advance(struct login *login)
{
    bool had_verdict = login->scanning;

    if (login->scanning && !scan_poll(&login->scan))
        return SCAN_POLL_MS;
    if (login->scanning)
        end_check(login);
    bool watched = notify_once(&login->watches[0], AT_FDCWD, login->copy.real);
    identity_as_box(true);
    watched &= notify_once(&login->watches[1], home, login->copy.file);
    identity_as_box(false);

    enum progress progress = reconcile(login, false);
    /* A box that rewrites its file without a pause must not start scanners without one. */
    if (progress == AWAITS_SCANNER)
        return had_verdict ? SETTLE_MS : SCAN_POLL_MS;
    return progress == AWAITS_WRITER || !watched ? POLL_MS : 0;
}

static void on_timer(struct timer *fired)
{
    unsigned soonest = 0;

    vec_each (login, &logins) {
        unsigned wait = advance(login);

        if (wait && (!soonest || wait < soonest))
            soonest = wait;
    }
    settling = soonest && soonest <= SETTLE_MS;
    if (soonest)
        loop_after(fired, soonest);
}

static void on_change(void)
{
    if (!settling && logins.count > 0)
        loop_after(&timer, SETTLE_MS);
    settling = true;
}

bool login_is_signed_in(const struct plan *plan)
{
    home_copies copies = home_list_copies(plan, PATH_LOGIN);
    bool signed_in = false;

    policy = plan->policy;
    vec_each (copy, &copies) {
        autotext struct text real = {0};
        struct login login = {.copy = *copy};
        struct login_verdict verdict;

        if (!file_read_exact(AT_FDCWD, copy->real, LOGIN_MAX_BYTES, &real) || real.length == 0)
            continue;
        begin_check(&login, &(struct login_files){.real = real});
        scan_wait(&login.scan);
        end_check(&login);
        take_verdict(&login, &verdict);
        signed_in |= login.reply.length > 0 && verdict.real_form != LOGIN_SIGNED_OUT;
        text_free(&login.reply);
    }
    home_free_copies(&copies);
    return signed_in;
}

void login_start(const struct plan *plan, int private_home)
{
    home_copies copies = home_list_copies(plan, PATH_LOGIN);

    if (copies.count == 0)
        return;
    policy = plan->policy;
    home = private_home;
    vec_each (copy, &copies) {
        struct login login = {*copy, {-1, -1}, .agreed = home_store_stamp(policy, copy->file)};
        autofree char *stamp = exported_stamp(&login);

        login.exported = home_store_stamp(policy, stamp);
        vec_push(&logins, login);
    }
    free(copies.items);
    timer.fire = on_timer;
    notify_start(on_change);
    vec_each (login, &logins)
        reconcile_and_wait(login, true);
    /* The first pass sets the watches. A short run ends before it, and saves that work. */
    on_change();
}

void login_finish(void)
{
    size_t count = logins.count;

    logins.count = 0;
    for (struct login *login = logins.items; count > 0; login++, count--) {
        /* A check that was still running, or that failed, is repeated. */
        if (login->scanning || login->reply.length == 0)
            login->checked = 0;
        scan_close(&login->scan);
        reconcile_and_wait(login, false);
        scan_close(&login->scan);
    }
}
