/* SPDX-License-Identifier: MIT */
#include "review/config/config_store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/path.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/git_private.h"
#include "review/config/config_replace.h"

enum {
    MAX_GROWTH_BYTES = 1 << 20,
    MAX_CHANGES = 2000,
    MAX_NOTE_BYTES = 64 << 20,
    SCAN_MS = 10000,
};

/* Each real file has these two bytes in the file of locks. */
enum lock_byte {
    BYTE_EDITING,
    BYTE_MOUNTED,
};

bool config_store_open(struct config_store *store, const char *workspace, bool create)
{
    autofree char *locks = xasprintf("%s/%s.lock", places_state(), git_private_name());

    store->path = git_private_store(workspace);
    store->folder = create ? host_make_folder(store->path)
                           : host_open(store->path, O_RDONLY | O_DIRECTORY, HOST_CONTAINED);
    if (store->folder < 0)
        return false;
    /* A box may have closed the folder. */
    if (fchmodat(store->folder, GIT_PRIVATE_COPIES, 0700, 0) < 0 && errno == ENOENT &&
        mkdirat(store->folder, GIT_PRIVATE_COPIES, 0700) < 0 && errno != EEXIST)
        return false;
    store->copies = file_open_exact(store->folder, GIT_PRIVATE_COPIES, O_RDONLY | O_DIRECTORY, 0);
    store->locks = store->copies < 0 ? -1 : host_open(locks, O_RDWR | O_CREAT, HOST_CONTAINED);
    return store->locks >= 0;
}

strings config_store_list(const struct config_store *store)
{
    autodir DIR *listing = file_open_folder(store->folder, ".");
    strings paths = {0};

    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        autotext struct text path = {0};

        if (string_ends_with(entry->d_name, ".path") &&
            file_read_exact(store->folder, entry->d_name, PATH_MAX, &path) && *path.data == '/')
            vec_push(&paths, text_take(&path));
    }
    return paths;
}

bool config_store_parse(const struct config_store *store, struct config_file *file, bool redact,
                        struct error *error)
{
    autotext struct text request = {0};

    if (file->bytes.length == 0)
        return true;
    record_add(&request, &config_request_record,
               &(struct config_request){redact, file->bytes, file->tree});
    if (!scan_run(store->scanner, &(struct scan_job){.type = SCANNER_GIT_CONFIG,
                                                     .request = &request,
                                                     .limit_ms = SCAN_MS,
                                                     .limit_bytes = MAX_NOTE_BYTES})) {
        *error = store->scanner->error;
        return false;
    }
    struct reader reply = scan_reply(store->scanner);
    text_add_bytes(&file->records, reply.left ? (const char *)reply.at : "", reply.left);
    return config_file_decode(file) || error_set(error, "the scanner's reply is malformed");
}

static struct flock lock_at(const struct config_pair *pair, enum lock_byte byte, short type)
{
    return (struct flock){.l_type = type,
                          .l_start = (off_t)(git_private_id(pair->path) >> 34 << 1 | byte),
                          .l_len = 1};
}

static bool set_lock(const struct config_pair *pair, enum lock_byte byte, short type)
{
    struct flock lock = lock_at(pair, byte, type);

    return fcntl(pair->store->locks, F_OFD_SETLK, &lock) == 0 || errno == ENOLCK;
}

void config_pair_claim(const struct config_pair *pair)
{
    set_lock(pair, BYTE_MOUNTED, F_RDLCK);
}

bool config_pair_is_shared(const struct config_pair *pair)
{
    struct flock lock = lock_at(pair, BYTE_MOUNTED, F_WRLCK);

    return fcntl(pair->store->locks, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

static bool same_bytes(const struct text *a, const struct text *b)
{
    return a->length == b->length && memcmp(text_string(a), text_string(b), a->length) == 0;
}

void config_pair_read_note(const struct config_pair *pair, const char *kind, struct text *out)
{
    autofree char *name = xasprintf("%s.%s", pair->id, kind);

    if (!file_read_exact(pair->store->folder, name, MAX_NOTE_BYTES, out))
        text_clear(out);
}

static bool fail_to_store(const struct config_pair *pair, struct error *error)
{
    return error_set_with_fix(
        error, error_of("cannot write in %s: %s", pair->store->path, strerror(errno)),
        "make room there, or set XDG_STATE_HOME to a folder that you can write");
}

bool config_pair_write_note(const struct config_pair *pair, const char *kind,
                            const struct text *note, struct error *error)
{
    autofree char *name = xasprintf("%s.%s", pair->id, kind);
    autotext struct text old = {0};

    config_pair_read_note(pair, kind, &old);
    return same_bytes(&old, note) || file_replace(pair->store->folder, name, note, 0600) ||
           fail_to_store(pair, error);
}

bool config_pair_note_held(const struct config_pair *pair, struct error *error)
{
    autotext struct text held = {0};

    vec_each (change, &pair->changes) {
        if (change->fate != CONFIG_CARRIED) {
            text_add(&held, "\n");
            config_describe(&held, change);
        }
    }
    return config_pair_write_note(pair, "held", &held, error);
}

bool config_pair_open(struct config_pair *pair, const struct config_store *store, const char *path,
                      struct error *error)
{
    *pair = (struct config_pair){store, path, .box_runs = pair->box_runs};
    snprintf(pair->id, sizeof(pair->id), "%016" PRIx64, git_private_id(path));
    pair->locked = set_lock(pair, BYTE_EDITING, F_WRLCK);
    pair->contended = !pair->locked;
    if (!pair->locked)
        return error_set_with_fix(error, error_of("another agentjail is at work on it"),
                                  "try again when that has finished");
    config_pair_read_note(pair, "base", &pair->base.bytes);
    size_t limit = pair->base.bytes.length + MAX_GROWTH_BYTES;
    if (pair->base.bytes.length > 0 &&
        !file_read_exact(store->copies, pair->id,
                         limit < CONFIG_MAX_BYTES ? limit : CONFIG_MAX_BYTES, &pair->copy.bytes))
        error_set(&pair->rejection, "%s",
                  errno == EFBIG                      ? "it is too large"
                  : errno == EINVAL || errno == ELOOP ? "it is not a regular file"
                                                      : strerror(errno));
    return true;
}

void config_pair_close(struct config_pair *pair)
{
    if (pair->locked)
        set_lock(pair, BYTE_EDITING, F_UNLCK);
    config_file_free(&pair->base);
    config_file_free(&pair->copy);
    config_file_free(&pair->real);
    free(pair->changes.items);
    *pair = (struct config_pair){0};
}

bool config_pair_is_edited(const struct config_pair *pair)
{
    return *pair->rejection.what || !same_bytes(&pair->base.bytes, &pair->copy.bytes);
}

static bool read_real(const struct config_pair *pair, struct text *bytes)
{
    return file_read_exact(AT_FDCWD, pair->path, CONFIG_MAX_BYTES, bytes) || errno == ENOENT;
}

/* The base's first line has a hash of the real file, unless that could give away a password. */
static void add_heading(struct text *out, const struct config_file *real)
{
    vec_each (entry, &real->entries) {
        if (entry->kind >= ENTRY_REDACTED) {
            text_add(out, "# agentjail's private copy. Credentials were left out.\n");
            return;
        }
    }
    text_printf(out, "# agentjail's private copy of version %016" PRIx64 ".\n",
                hash_fnv1a(HASH_START, real->bytes.data, real->bytes.length));
}

bool config_pair_is_stale(const struct config_pair *pair)
{
    autofile struct config_file real = {0};
    autotext struct text heading = {0};

    if (!read_real(pair, &real.bytes))
        return true;
    add_heading(&heading, &real);
    return !string_after(text_string(&pair->base.bytes), heading.data);
}

bool config_pair_compare(struct config_pair *pair, struct error *error)
{
    if (!read_real(pair, &pair->real.bytes))
        return error_set(error, "cannot read it: %s", strerror(errno));
    if (!config_store_parse(pair->store, &pair->real, true, error))
        return false;
    if (*pair->rejection.what || !config_pair_is_edited(pair))
        return true;
    if (!config_store_parse(pair->store, &pair->base, false, error))
        return false;
    if (!config_store_parse(pair->store, &pair->copy, false, &pair->rejection))
        return true;
    if (pair->copy.bad_line)
        error_set(&pair->rejection, "line %u is malformed", pair->copy.bad_line);
    else
        pair->changes = config_compare(&pair->base, &pair->copy, &pair->real);
    if (pair->changes.count > MAX_CHANGES) {
        error_set(&pair->rejection, "it changes more than %d keys", MAX_CHANGES);
        pair->changes.count = 0;
    }
    return true;
}

/* Reads the new text back, since an odd file, such as one that ends in a backslash, may mislead. */
static bool merge(const struct config_pair *pair, const config_changes *carried,
                  struct config_file *merged, struct error *error)
{
    if (pair->real.bad_line)
        return error_set_with_fix(error, error_of("its line %u is malformed", pair->real.bad_line),
                                  "correct that line");
    config_write(&merged->bytes, &pair->real, carried, CONFIG_EXACT);
    if (merged->bytes.length > CONFIG_MAX_BYTES)
        return error_set(error, "it would be too large");
    if (!config_store_parse(pair->store, merged, true, error))
        return false;
    config_changes made = config_compare(&pair->real, merged, &pair->real);
    bool exact = !merged->bad_line;
    vec_each (change, &made)
        exact = exact && config_find(carried, change->key);
    free(made.items);
    return exact || error_set_with_fix(error, error_of("that would change its other settings"),
                                       "look for a stray backslash at its end");
}

static bool write_real(struct config_pair *pair, int folder, const struct text *contents,
                       struct error *error)
{
    if (folder >= 0 && config_replace(folder, path_name(pair->path), &pair->real.bytes, contents,
                                      config_pair_is_shared(pair)))
        return true;
    pair->contended = errno == EEXIST || errno == ESTALE;
    if (errno == EEXIST)
        return error_set_with_fix(error, error_of("git has locked it"),
                                  "if no git is running, remove %s.lock", pair->path);
    return error_set(error, "%s", errno == ESTALE ? "it has just changed" : strerror(errno));
}

static void set_aside(const struct config_pair *pair)
{
    const struct config_store *store = pair->store;
    autofree char *name = xasprintf("%s.rejected", pair->id);
    autofree char *shown = places_abbreviate(pair->path, NULL);
    struct error what = error_of("the box's copy of %s was reset, and nothing in it was used: %s",
                                 shown, pair->rejection.what);

    file_remove_tree(store->folder, name);
    if (renameat(store->copies, pair->id, store->folder, name) == 0)
        report_with_fix(what, "make the changes again; the copy is now %s/%s", store->path, name);
    else
        report_error(&what);
}

static bool write_copy(struct config_pair *pair, const struct text *contents, struct error *error)
{
    autofree char *lock = xasprintf("%s.lock", pair->id);
    autofree char *draft = xasprintf("%s.agentjail", pair->id);
    bool anew = *pair->rejection.what || pair->base.bytes.length == 0;
    int copies = pair->store->copies;

    if (*pair->rejection.what)
        set_aside(pair);
    if (anew)
        file_remove_tree(copies, pair->id);
    file_remove_tree(copies, draft);
    /* A git that was killed with its box leaves its lock. */
    if (anew || (!pair->box_runs && !config_pair_is_shared(pair)))
        file_remove_tree(copies, lock);
    if ((!anew && same_bytes(&pair->copy.bytes, contents)) ||
        config_replace(copies, pair->id, anew ? NULL : &pair->copy.bytes, contents, false))
        return true;
    pair->contended = errno == EEXIST || errno == ESTALE;
    return pair->contended
               ? error_set_with_fix(error, error_of("a running box is changing its copy"),
                                    "try again, or end that box")
               : fail_to_store(pair, error);
}

/* A key that both sides changed keeps its old value in the base, so that it still conflicts. */
static bool write_store(struct config_pair *pair, const struct config_file *real,
                        struct error *error)
{
    autotext struct text copy = {0};
    autotext struct text base = {0};
    autotext struct text path = {0};
    config_changes kept = {0};
    config_changes undone = {0};

    vec_each (change, &pair->changes) {
        if (change->fate != CONFIG_CARRIED)
            vec_push(&kept, *change);
        if (change->fate == CONFIG_CONFLICTS)
            vec_push(&undone, (struct config_change){change->key, .after = change->before});
    }
    add_heading(&copy, real);
    config_write(&copy, real, &kept, CONFIG_VIEW);
    add_heading(&base, real);
    config_write(&base, real, &undone, CONFIG_VIEW);
    free(kept.items);
    free(undone.items);
    text_add(&path, pair->path);
    return config_pair_write_note(pair, "path", &path, error) && write_copy(pair, &copy, error) &&
           config_pair_write_note(pair, "base", &base, error);
}

bool config_pair_commit(struct config_pair *pair, struct error *error)
{
    autofree char *parent = path_parent(pair->path);
    autoclose int folder = file_open_exact(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
    autofile struct config_file merged = {0};
    config_changes carried = {0};

    config_replace_tidy(folder, path_name(pair->path));
    vec_each (change, &pair->changes)
        if (change->fate == CONFIG_CARRIED)
            vec_push(&carried, *change);
    bool written = carried.count == 0 || (merge(pair, &carried, &merged, error) &&
                                          write_real(pair, folder, &merged.bytes, error));
    free(carried.items);
    return written && write_store(pair, carried.count > 0 ? &merged : &pair->real, error);
}
