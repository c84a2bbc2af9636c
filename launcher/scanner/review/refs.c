/* SPDX-License-Identifier: MIT */
/*
 * The box's side holds only the files that it wrote, and the host may since have repacked the rest.
 * So a ref counts as moved if the box's files give it another value than it had at the start, and
 * it is then written into the host's store as that stands now.
 */
#include "scanner/review/refs.h"
#include "base/hash.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "formats/git/git_refs.h"
#include "scanner/review/contents.h"
#include "scanner/review/refstore.h"

#define STASH "refs/stash"

enum {
    /* The digest of a ref that the host has changed since a start that did not record it. */
    UNKNOWN = 1,
    REF_MODE = S_IFREG | 0644,
};

struct merge {
    struct comparison *comparison;
    const struct place *git;
    file_changes *list;
    struct refstore box;
    struct refstore host;
    bool recorded;      /* REVIEW_START has this folder's refs */
    strings names;      /* the refs to write or delete, */
    struct table moved; /* and the same as a set */
    bool clashes;       /* a ref to write needs the place of one to delete */
};

/* The reflog entries that `top` leaves standing, with `below` for the tables that it lacks. */
static struct table read_logs(const struct refstore *top, const struct refstore *below)
{
    struct table logs = {0};

    vec_each (record, &below->records)
        if (record->is_log && !top->whole &&
            (!top->header.id_size || reftable_log_index(record) < top->header.first))
            table_put(&logs, record->key.data, record->key.length, record);
    vec_each (record, &top->records)
        if (record->is_log)
            table_put(&logs, record->key.data, record->key.length, record);
    return logs;
}

static bool stands(const struct table *logs, const struct reftable_record *record)
{
    return record->type && table_get(logs, record->key.data, record->key.length) == record;
}

/* The list of stashes is that ref's reflog, so in a reftable it counts as part of the value. */
static void fold_stash_list(struct refstore *top, const struct refstore *below)
{
    struct ref *stash = table_get_string(&top->packed, STASH);
    const struct refstore *sides[] = {top, below};
    uint64_t sum = 0;

    if (!top->is_reftable || !stash || !stash->value)
        return;
    struct table logs = read_logs(top, below);
    for (size_t side = 0; side < (top == below ? 1 : 2); side++)
        vec_each (record, &sides[side]->records)
            if (string_equal(record->key.data, STASH) && stands(&logs, record))
                sum += hash_fnv1a(HASH_START, record->key.data, record->key.length);
    autofree char *id = stash->value;
    stash->value = xasprintf("%s (list %016" PRIx64 ")", id, sum);
    table_free(&logs, NULL);
}

static struct refstore read_host(int folder)
{
    struct refstore host = refstore_read(folder);

    if (host.is_reftable && !host.whole && !host.unreadable)
        host.unreadable = xstrdup(REFTABLE_LIST);
    fold_stash_list(&host, &host);
    return host;
}

static void record(struct text *start, const char *git, const char *kind, const char *name,
                   const struct ref *ref)
{
    autofree char *key = base_list_key(git, kind, name);

    if (ref)
        base_list_add(start, key, (struct base){BASE_KNOWN, 0, contents_digest_string(ref->value)});
}

size_t refs_record(struct text *start, const char *path, int folder)
{
    autorefstore struct refstore host = read_host(folder);

    if (host.unreadable)
        return host.names.count;
    record(start, path, "refs", "", &(struct ref){0});
    vec_each (name, &host.names) {
        record(start, path, "loose", *name, table_get_string(&host.loose, *name));
        record(start, path, "packed", *name, table_get_string(&host.packed, *name));
    }
    return host.names.count;
}

/* The digest of a ref's loose or packed value at the start; 0 if it had none. */
static uint64_t at_start(const struct merge *merge, const char *name, bool loose)
{
    autofree char *key = base_list_key(merge->git->path, loose ? "loose" : "packed", name);
    const struct base *base = table_get_string(&merge->comparison->start, key);
    const struct ref *ref =
        table_get_string(loose ? &merge->host.loose : &merge->host.packed, name);

    if (merge->recorded)
        return base ? base->digest : 0;
    if (ref && review_is_recent(merge->comparison->request.started, ref->file.st_ctim))
        return UNKNOWN;
    return ref ? contents_digest_string(ref->value) : 0;
}

/* Whether the upper layer hides the host's file of that name. */
static bool is_hidden(int upper, const char *name)
{
    autofree char *first = xstrndup(name, strcspn(name, "/"));
    autoclose int folder = file_open_exact(upper, first, O_RDONLY | O_DIRECTORY, 0);
    const char *rest = name + strlen(first);
    struct stat info;

    if (folder < 0 || !*rest)
        return fstatat(upper, first, &info, AT_SYMLINK_NOFOLLOW) == 0;
    return contents_is_opaque(folder) || is_hidden(folder, rest + 1);
}

/* Whether the box's own files decide the ref's value, rather than the host's beneath them. */
static bool box_decides(const struct merge *merge, const char *name)
{
    const struct refstore *box = &merge->box;

    if (table_get_string(&box->loose, name))
        return true;
    if (at_start(merge, name, true) && is_hidden(merge->git->upper, name))
        return box->whole || !at_start(merge, name, false);
    return (box->whole || table_get_string(&box->packed, name)) &&
           contents_digest_string(refstore_value(box, name)) != at_start(merge, name, false);
}

static struct file_change *add_change(const struct merge *merge, const char *name,
                                      enum git_part part)
{
    struct file_change change = {.layer = merge->comparison->layer,
                                 .path = xasprintf("%s/%s", merge->git->path, name),
                                 .git = merge->git->git,
                                 .part = part};

    vec_push(merge->list, change);
    return &merge->list->items[merge->list->count - 1];
}

static void add_ref(struct merge *merge, const char *name, const char *value, bool conflicts)
{
    const char *old = refstore_value(&merge->host, name);
    struct file_change *change = add_change(merge, name, PART_REF);

    change->old_mode = old ? REF_MODE : 0;
    change->new_mode = value ? REF_MODE : 0;
    text_printf(&change->contents, old ? "-%s\n" : "%s", old ?: "");
    text_printf(&change->contents, value ? "+%s\n" : "%s", value ?: "");
    change->tip = git_ref_object_id(value ?: "");
    change->fate = conflicts ? FATE_CONFLICTS : FATE_APPLIES;
    if (marks_protect(&merge->comparison->marks, change->path, change->new_mode)) {
        change->fate = FATE_PROTECTED;
        return;
    }
    vec_push(&merge->names, xstrdup(name));
    table_put_string(&merge->moved, name, value ? (void *)&merge->box : &merge->host);
}

/* What `moved` says of a ref: it is to be written, and not deleted. */
static bool is_written(const struct merge *merge, const char *name)
{
    return table_get_string(&merge->moved, name) == &merge->box;
}

static void compare(struct merge *merge, const char *name)
{
    const char *box = refstore_value(&merge->box, name);
    uint64_t host = contents_digest_string(refstore_value(&merge->host, name));
    uint64_t first = at_start(merge, name, true) ?: at_start(merge, name, false);

    if (!box_decides(merge, name) || contents_digest_string(box) == first ||
        (!box && first == UNKNOWN))
        return;
    autofree char *path = xasprintf("%s/%s", merge->git->path, name);
    /* The box may have packed a value that the host set during the run, and may change again. */
    if (merge->comparison->sealing && contents_digest_string(box) == host)
        base_list_add(merge->comparison->sealing, path, (struct base){.state = BASE_SAME});
    const struct base *base = table_get_string(&merge->comparison->bases, path);
    if (merge->comparison->sealing || contents_digest_string(box) == host ||
        (base && base->state == BASE_SAME))
        return;
    /* With no record, a ref that only the box's list has may be one that the host has deleted. */
    bool conflicts =
        host != first ||
        (!merge->recorded && !host && !table_get_string(&merge->box.loose, name) &&
         review_is_recent(merge->comparison->request.started, merge->host.list_file.st_ctim));
    if (!conflicts || git_part_of(name, REF_MODE) != PART_SCRATCH)
        add_ref(merge, name, box, conflicts);
}

/* git cannot have both a/b and a. If one is to be written, the host's other must go. */
static void find_clashes(struct merge *merge, const char *name)
{
    for (const char *slash = name; (slash = strchr(slash + 1, '/'));) {
        autofree char *above = xstrndup(name, (size_t)(slash - name));
        const char *other = is_written(merge, name)    ? above
                            : is_written(merge, above) ? name
                                                       : NULL;

        if (!other || !refstore_value(&merge->host, other))
            continue;
        merge->clashes = true;
        if (!table_get_string(&merge->moved, other))
            add_ref(merge, other, NULL, true);
    }
}

/* Takes `contents`, which is empty for a deletion. `old` is the host's file as it was read. */
static void store_file(const struct merge *merge, const char *name, const struct stat *old,
                       struct text contents)
{
    struct file_change *change = add_change(merge, name, PART_REF_STORE);

    change->contents = contents;
    change->old_mode = old ? old->st_mode : 0;
    change->new_mode = contents.data ? REF_MODE : 0;
    if (old)
        file_change_note_host(change, old);
}

static void store_loose(const struct merge *merge, bool writing)
{
    vec_each (name, &merge->names) {
        const struct ref *old = table_get_string(&merge->host.loose, *name);
        struct text contents = {0};

        if (is_written(merge, *name) != writing || (!writing && !old))
            continue;
        if (writing)
            text_printf(&contents, "%s\n", refstore_value(&merge->box, *name));
        store_file(merge, *name, old ? &old->file : NULL, contents);
    }
}

static bool is_deleted(const char *name, const void *context)
{
    const struct merge *merge = context;

    return table_get_string(&merge->moved, name) && !is_written(merge, name);
}

/* A ref leaves packed-refs first, or its older packed value would show for a moment. */
static void store_in_files(const struct merge *merge)
{
    autotext struct text packed = {0};
    bool dropped = git_refs_drop_packed(text_string(&merge->host.list), is_deleted, merge, &packed);

    if (!merge->clashes)
        store_loose(merge, true);
    if (dropped) {
        store_file(merge, PACKED_REFS, &merge->host.list_file, packed);
        packed = (struct text){0};
    }
    store_loose(merge, false);
    if (merge->clashes)
        store_loose(merge, true);
}

/* A moved ref gets the box's reflog. HEAD's reflog gains the entries for which it has room. */
static void add_logs(const struct merge *merge, reftable_records *records)
{
    struct table box = read_logs(&merge->box, &merge->host);
    struct table host = read_logs(&merge->host, &merge->host);

    vec_each (entry, &merge->box.records)
        if (stands(&box, entry) &&
            (table_get_string(&merge->moved, entry->key.data) ||
             string_equal(entry->key.data, "HEAD")) &&
            !(string_equal(entry->key.data, "HEAD") &&
              table_get(&host, entry->key.data, entry->key.length)))
            vec_push(records, *entry);
    vec_each (entry, &merge->host.records) {
        const struct reftable_record *own = table_get(&box, entry->key.data, entry->key.length);

        if (stands(&host, entry) && table_get_string(&merge->moved, entry->key.data) &&
            !string_equal(entry->key.data, "HEAD") && !(own && own->type))
            vec_push(records, (struct reftable_record){.is_log = true, .key = entry->key});
    }
    table_free(&box, NULL);
    table_free(&host, NULL);
}

/* One more table on top of the host's moves every ref at once. */
static bool store_in_reftable(const struct merge *merge)
{
    uint64_t next = merge->host.header.last + 1;
    uint64_t last = merge->box.header.last > next ? merge->box.header.last : next;
    struct reftable_header header = {merge->box.header.id_size, next, last};
    reftable_records records = {0};
    struct text table = {0};
    struct text list = {0};

    vec_each (name, &merge->names) {
        const struct ref *ref = table_get_string(&merge->box.packed, *name);
        struct reftable_record deletion = {.key = {*name, strlen(*name), 0}};

        vec_push(&records,
                 is_written(merge, *name) ? merge->box.records.items[ref->record] : deletion);
    }
    add_logs(merge, &records);
    bool written = reftable_write(&table, header, &records);
    free(records.items);
    if (!written || header.id_size != (merge->host.header.id_size ?: header.id_size)) {
        text_free(&table);
        return false;
    }
    /* A rerun makes the same table under the same name, and so leaves no stray one. */
    autofree char *name =
        xasprintf("reftable/0x%012" PRIx64 "-0x%012" PRIx64 "-%08x.ref", next, last,
                  (unsigned)hash_fnv1a(HASH_START, table.data, table.length));
    struct stat left = {0};
    (void)!fstatat(merge->git->host, name, &left, AT_SYMLINK_NOFOLLOW);
    store_file(merge, name, &left, table);
    text_printf(&list, "%s%s\n", text_string(&merge->host.list), path_name(name));
    store_file(merge, REFTABLE_LIST, &merge->host.list_file, list);
    return true;
}

/* Refs that cannot be carried over stay in the review. */
static void withhold(const struct merge *merge, size_t first, const char *name)
{
    struct file_change *change = add_change(merge, name, PART_REF);

    change->old_mode = change->new_mode = REF_MODE;
    while (first < merge->list->count)
        merge->list->items[first++].fate = FATE_PROTECTED;
}

static void merge_refs(struct merge *merge)
{
    size_t first = merge->list->count;
    strings names = {0};

    fold_stash_list(&merge->box, &merge->host);
    vec_each (name, &merge->box.names)
        vec_push(&names, *name);
    vec_each (name, &merge->host.names)
        vec_push(&names, *name);
    strings_sort(&names);
    vec_each (name, &names)
        if (name == names.items || !string_equal(*name, name[-1]))
            compare(merge, *name);
    vec_each (name, &names)
        find_clashes(merge, *name);
    free(names.items);
    if (merge->names.count == 0)
        return;
    if (!merge->box.is_reftable && !merge->host.is_reftable)
        store_in_files(merge);
    else if (!merge->box.is_reftable || !merge->host.is_reftable || !store_in_reftable(merge))
        withhold(merge, first, merge->box.is_reftable ? "reftable" : "refs");
}

void refs_compare(struct comparison *comparison, const struct place *git)
{
    file_changes *list = &comparison->changes;
    autofree char *key = base_list_key(git->path, "refs", "");
    struct merge merge = {.comparison = comparison,
                          .git = git,
                          .list = list,
                          .box = refstore_read(git->upper),
                          .host = read_host(git->host),
                          .recorded = table_get_string(&comparison->start, key)};
    bool touched = merge.box.names.count > 0 || merge.box.whole || merge.box.unreadable;

    if (!merge.box.unreadable && !merge.host.unreadable)
        merge_refs(&merge);
    else if (touched && !comparison->sealing)
        withhold(&merge, list->count, merge.box.unreadable ?: merge.host.unreadable);
    refstore_free(&merge.box);
    refstore_free(&merge.host);
    strings_free(&merge.names);
    table_free(&merge.moved, NULL);
}
