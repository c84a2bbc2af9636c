/* SPDX-License-Identifier: MIT */
/*
 * Refresh tokens rotate, so whichever side refreshes must hand the new file to the other. Each
 * login has the last few contents on which both sides agreed. A side that differs from the latest
 * has changed, and the earlier ones show which tokens are outdated. A kept home stores them, so a
 * refresh outlives a killed supervisor.
 *
 * This process only reads, hashes and writes the files. The scanner parses and merges them, and
 * login_decide() chooses the action. A verdict takes time, so a file is read again before it is
 * replaced, and is left alone if it has changed.
 */
#include "supervisor/login/login_copy.h"

#include <errno.h>

#include "policy/login_spec.h"
#include "policy/placeholders.h"
#include "supervisor/home/home_store.h"
#include "supervisor/login/login_decide.h"
#include "supervisor/login/login_file.h"
#include "supervisor/protect/findings.h"

enum {
    MAX_VERSIONS = 8,
    MAX_HISTORY = MAX_VERSIONS * 2 * LOGIN_MAX_BYTES,
};

/* One comparison of the two files. */
struct pass {
    struct login_copy *login;
    struct login_file real;
    struct login_file boxed;
    struct login_verdict verdict;
    struct reader fields;
};

static char *exported_stamp(const struct login_copy *login)
{
    return xasprintf("%s.exported", login->paths.file);
}

/* Boxes that share a kept home share these too. */
static void recall(struct login_copy *login)
{
    autofree char *stamp = exported_stamp(login);

    if (login->policy->home != HOME_KEEP)
        return;
    login->agreed = home_store_stamp(login->policy, login->paths.file);
    login->exported = home_store_stamp(login->policy, stamp);
    text_free(&login->history);
    home_store_base(login->policy, login->paths.file, MAX_HISTORY, &login->history);
}

/* Adds the newest `most` versions. Returns whether the last is the one that was agreed on. */
static bool add_versions(const struct login_copy *login, size_t most, struct text *out)
{
    struct reader all = reader_over(login->history.data, login->history.length);
    struct login_version version = {0};
    size_t count = 0;

    for (struct reader rest = all; record_take(&rest, &login_version_record, &version);)
        count++;
    if (home_store_digest(version.contents.data, version.contents.length) != login->agreed)
        return false;
    for (; record_take(&all, &login_version_record, &version); count--)
        if (count <= most)
            record_add(out, &login_version_record, &version);
    return true;
}

/* NULL is a sign-out. */
static void agree(struct login_copy *login, const struct text *contents)
{
    uint64_t digest = contents ? home_store_digest(contents->data, contents->length) : 0;
    struct text history = {0};

    if (contents && add_versions(login, MAX_VERSIONS - 1, &history) && digest == login->agreed) {
        text_free(&history);
        return;
    }
    if (contents)
        record_add(&history, &login_version_record, &(struct login_version){*contents});
    text_free(&login->history);
    login->history = history;
    login->agreed = digest;
    home_store_set_base(login->policy, login->paths.file, &history);
    home_store_set_stamp(login->policy, login->paths.file, digest);
}

static bool check(struct pass *pass, struct scan *scan)
{
    struct login_copy *login = pass->login;
    struct login_files files = {pass->real.contents, pass->boxed.contents, pass->boxed.has_writer};
    autotext struct text request = {0};

    login_spec_describe(login->policy, NULL, &request);
    add_versions(login, MAX_VERSIONS, &request);
    record_add(&request, &login_files_record, &files);
    bool valid = login_file_scan(scan, SCANNER_LOGIN, &request);
    pass->fields = scan_reply(scan);
    valid = valid && (record_take(&pass->fields, &login_verdict_record, &pass->verdict) ||
                      error_set(&scan->error, "the scanner gave no verdict"));
    if (!valid && !login->warned)
        report_because(&scan->error, "cannot check the login ~/%s, so it is not copied",
                       login->paths.file);
    login->warned |= !valid;
    return valid;
}

/* A file that has changed meanwhile is no failure, since another pass follows. */
static bool note_copy(struct login_copy *login, bool copied, const char *where)
{
    if (!copied && errno != EAGAIN && !login->warned) {
        report_errno("cannot bring the login ~/%s up to date %s the box", login->paths.file, where);
        login->warned = true;
    }
    return copied;
}

static bool copy_in(const struct pass *pass, const struct text *contents)
{
    struct login_copy *login = pass->login;
    autologin struct login_file now = login_file_read_boxed(login->home, login->paths.file);

    return now.digest == pass->boxed.digest &&
           note_copy(login, home_store_write(login->home, login->paths.file, contents, 0600),
                     "inside");
}

static bool write_export(const struct pass *pass)
{
    const char *real = pass->login->paths.real;
    autoclose int folder = login_file_lock(real, LOGIN_LOCK_MS);

    return note_copy(pass->login,
                     folder >= 0 &&
                         login_file_write(folder, real, pass->real.digest, &pass->verdict.export),
                     "outside");
}

/* The summary has one line for each path, so a field's name is made a part of the path. */
static bool report_fields(const struct pass *pass, enum login_news news, const char *reason)
{
    struct reader fields = pass->fields;
    bool any = false;

    for (struct login_field field; record_take(&fields, &login_field_record, &field);) {
        autofree char *path = xasprintf("%s: %s", pass->login->paths.real, field.name);

        if (field.news == news)
            findings_add(path, "changed", "%s", reason);
        any |= field.news == news;
    }
    return any;
}

static bool copy_out(const struct pass *pass)
{
    struct login_copy *login = pass->login;
    const struct login_verdict *verdict = &pass->verdict;
    autofree char *stamp = exported_stamp(login);
    bool partial = report_fields(pass, LOGIN_FIELD_WITHHELD, LOGIN_PINNED);

    if (verdict->export.length == 0)
        return true;
    if (!write_export(pass))
        return false;
    if (verdict->real_form == LOGIN_BROKEN || verdict->real_form == LOGIN_SIGNED_OUT)
        findings_add(login->paths.real, "changed", LOGIN_FIRST);
    else
        report_fields(pass, LOGIN_FIELD_NEW, "was added by the box; is the account yours?");
    if (verdict->boxed_is_outdated && !copy_in(pass, &verdict->export))
        return false;
    agree(login, &verdict->export);
    uint64_t exported = partial && !verdict->boxed_is_outdated ? pass->boxed.digest : 0;
    if (login->exported != exported)
        home_store_set_stamp(login->policy, stamp, exported);
    login->exported = exported;
    return true;
}

static bool act(const struct pass *pass)
{
    struct login_copy *login = pass->login;
    const struct login_file *real = &pass->real;
    const struct login_file *boxed = &pass->boxed;
    struct login_facts facts = {
        .verdict = pass->verdict,
        .starting = !login->started,
        .shared = login->agreed != 0,
        .real_missing = real->missing,
        .real_is_empty = real->contents.length == 0,
        .real_changed = real->digest != login->agreed || pass->verdict.boxed_is_outdated,
        .boxed_changed = boxed->digest != login->agreed &&
                         (!login->exported || boxed->digest != login->exported),
        .boxed_has_placeholder =
            placeholders_occur_in(login->policy, text_string(&boxed->contents)),
    };

    vec_each (secret, &login->policy->secrets)
        facts.has_key |= secret_is_profiles(*secret);
    if (real->has_writer && facts.verdict.real_form != LOGIN_JSON)
        return false;
    report_fields(pass, LOGIN_FIELD_DROPPED,
                  "is newer outside the box, so the box's change to it was dropped");
    switch (login_decide(&facts)) {
    case LOGIN_COPY_IN:
        if (!copy_in(pass, &real->contents))
            return false;
        agree(login, &real->contents);
        break;
    case LOGIN_COPY_OUT:
        return copy_out(pass);
    case LOGIN_SIGN_OUT:
        login_file_remove_boxed(login->home, login->paths.file);
        agree(login, NULL);
        break;
    case LOGIN_KEEP:
        break;
    }
    return !facts.verdict.boxed_is_unfinished;
}

bool login_copy_sync(struct login_copy *login)
{
    autologin struct login_file real = login_file_read_real(login->paths.real);
    autologin struct login_file boxed = login_file_read_boxed(login->home, login->paths.file);
    uint64_t state[] = {real.digest, boxed.digest, boxed.has_writer};
    uint64_t digest = home_store_digest(state, sizeof(state));
    struct pass pass = {.login = login, .real = real, .boxed = boxed};
    autoscan struct scan scan = {0};
    bool settled = true;

    if (digest != login->settled && !real.unreadable) {
        recall(login);
        if (real.contents.length > 0 && real.digest == boxed.digest)
            agree(login, &real.contents);
        else if (real.contents.length + boxed.contents.length == 0 || check(&pass, &scan))
            settled = act(&pass);
        else
            settled = scan.refused;
    }
    login->settled = settled ? digest : 0;
    login->started = true;
    return settled;
}

bool login_copy_is_signed_in(const struct policy *policy, const struct home_copy *paths)
{
    autologin struct login_file real = login_file_read_real(paths->real);
    struct pass pass = {.login = &(struct login_copy){.policy = policy, .paths = *paths},
                        .real = real};
    autoscan struct scan scan = {0};

    return real.contents.length > 0 && check(&pass, &scan) &&
           pass.verdict.real_form != LOGIN_SIGNED_OUT;
}

bool login_copy_rescue(const struct policy *policy, const struct home_copy *paths,
                       const struct text *boxed, uint64_t agreed)
{
    autologin struct login_file real = login_file_read_real(paths->real);
    struct pass pass = {.login = &(struct login_copy){.policy = policy, .paths = *paths},
                        .real = real,
                        .boxed.contents = *boxed};
    autoscan struct scan scan = {0};

    if (real.digest != agreed)
        return true;
    return check(&pass, &scan) && (pass.verdict.export.length == 0 || write_export(&pass));
}
