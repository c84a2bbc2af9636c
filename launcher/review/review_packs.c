/* SPDX-License-Identifier: MIT */
#include "review/review_packs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "review/review_git.h"

#define PACK_FOLDER "/objects/pack/"

enum {
    PACK_COUNT_AT = 8,
    PACK_HEADER_BYTES = 12,
    MAX_UNPACKED_BYTES = 256 << 10,
};

/* `git` is the folder whose settings count, and `objects` names the store that grows. */
static bool store(const struct text *pack, const char *git, const char *objects,
                  struct error *error)
{
    autofree char *git_variable = xasprintf("GIT_DIR=%s", git);
    const char *const *loose = GIT_WORDS("unpack-objects", "-q");
    const char *const *packed = GIT_WORDS("index-pack", "--stdin");

    if (pack->length >= PACK_HEADER_BYTES && memcmp(pack->data + PACK_COUNT_AT, "\0\0\0", 4) == 0)
        return true;
    return work_tree_git_run(
               (struct git_call){.folder = git,
                                 .words = pack->length > MAX_UNPACKED_BYTES ? packed : loose,
                                 .variables = GIT_WORDS(git_variable, objects),
                                 .input = pack,
                                 .writes = true},
               NULL, error) == 0;
}

/*
 * git would follow one to another repository of the user's, and take those objects for the box's.
 */
static void refuse_links(const struct review *review, const char *objects)
{
    vec_each (change, &review->changes)
        if (S_ISLNK(change->new_mode) && path_within(change->path, objects))
            die_with_fix(
                error_of("no branch was made, since the box made %s a symlink", change->path),
                "take the files with `agentjail diff %s --patch`", review->id);
}

void review_packs_fetch(const struct review *review, const char *tip, const char *base)
{
    const struct review_repository *repository = review_git_repository(review);
    autofree char *objects = path_join(repository->common, "objects");
    autofree char *upper = review_git_upper(review, objects, S_IFDIR);
    autofree char *own = xasprintf("GIT_OBJECT_DIRECTORY=%s", upper ?: objects);
    autofree char *borrowed = review_git_borrowing(repository->common);
    autofree char *git_variable = xasprintf("GIT_DIR=%s", repository->git);
    autotext struct text revisions = {0};
    autotext struct text pack = {0};
    struct error error;

    refuse_links(review, objects);
    text_printf(&revisions, base ? "%s\n^%s\n" : "%s\n", tip, base);
    if (upper) {
        review_git_must(
            (struct git_call){.folder = review->workspace,
                              .words = GIT_WORDS(
                                  "-c", "core.commitGraph=false", "-c", "core.multiPackIndex=false",
                                  "pack-objects", "-q", "--revs", "--local", "--threads=1",
                                  "--no-use-bitmap-index", "--missing=allow-any", "--stdout"),
                              .variables = GIT_WORDS(git_variable, own, borrowed),
                              .input = &revisions},
            &pack);
        if (!store(&pack, repository->git, NULL, &error))
            die_because(&error, "cannot add the box's commits to the repository");
    }
    /* Nothing that the confined git said is believed until the host's own store bears it out. */
    review_git_must((struct git_call){.folder = review->workspace,
                                      .words = GIT_WORDS("rev-list", "--objects", "--quiet",
                                                         "--exclude-promisor-objects", "--stdin"),
                                      .input = &revisions},
                    NULL);
}

/* What follows PACK_FOLDER, for a file that the box added there in the git folder `git`. */
static const char *name_in_packs(const struct file_change *change, const char *git)
{
    const char *rest = string_after(change->path, git);

    return rest && S_ISREG(change->new_mode) && change->fate != FATE_PROTECTED
               ? string_after(rest, PACK_FOLDER)
               : NULL;
}

/* Links the box's packs into a repository of their own. False if they must be kept as they are. */
static bool gather(const struct review *review, const char *git, const char *scratch)
{
    vec_each (change, &review->changes) {
        const char *name = name_in_packs(change, git);
        autofree char *upper = name ? review_git_upper(review, change->path, S_IFREG) : NULL;
        autofree char *place = upper ? xasprintf("%s" PACK_FOLDER "%s", scratch, name) : NULL;

        /* A partial clone's pack vouches for the objects that are missing. */
        if (name && (!upper || string_ends_with(name, ".promisor")))
            return false;
        if (name && (string_ends_with(name, ".pack") || string_ends_with(name, ".idx")) &&
            link(upper, place) < 0)
            return false;
    }
    return true;
}

static bool add_new_objects(const struct review *review, const char *git, size_t id_length,
                            struct error *error)
{
    autofree char *scratch = review_git_scratch_repository(review, "packs", id_length);
    autofree char *borrowed = review_git_borrowing(git);
    autofree char *objects = xasprintf("GIT_OBJECT_DIRECTORY=%s/objects", git);
    autotext struct text all = {0};
    autotext struct text pack = {0};
    struct git_call list = {
        .folder = scratch,
        .words = GIT_WORDS("cat-file", "--batch-all-objects", "--batch-check=%(objectname)"),
        .variables = GIT_WORDS("GIT_DIR=.")};
    struct git_call select = {
        .folder = scratch,
        .words = GIT_WORDS("pack-objects", "-q", "--local", "--threads=1", "--stdout"),
        .variables = GIT_WORDS("GIT_DIR=.", borrowed),
        .input = &all};

    *error->what = '\0';
    return gather(review, git, scratch) && work_tree_git_run(list, &all, error) == 0 &&
           all.length > 0 && work_tree_git_run(select, &pack, error) == 0 &&
           store(&pack, scratch, objects, error);
}

static void drop_packs(struct review *review, const char *git)
{
    size_t kept = 0;

    vec_each (change, &review->changes) {
        if (name_in_packs(change, git) ||
            string_equal(string_after(change->path, git), "/objects/info/packs")) {
            free(change->path);
            text_free(&change->contents);
        } else {
            review->changes.items[kept++] = *change;
        }
    }
    review->changes.count = kept;
}

void review_packs_thin(struct review *review)
{
    __attribute__((cleanup(strings_free))) strings folders = {0};
    VEC(size_t) id_lengths = {0};
    struct error error;

    vec_each (change, &review->changes) {
        autofree char *git = xstrndup(change->path, change->git);
        const char *id = string_after(name_in_packs(change, git) ?: "", "pack-");
        autofree char *packs = id ? xasprintf("%s" PACK_FOLDER ".", git) : NULL;
        autodir DIR *on_host = id && change->git ? file_open_folder(AT_FDCWD, packs) : NULL;

        if (on_host && string_ends_with(id, ".pack") && !strings_contain(&folders, git)) {
            vec_push(&id_lengths, strcspn(id, "."));
            vec_push(&folders, take_memory(&git));
        }
    }
    for (size_t i = 0; i < folders.count && i < id_lengths.count; i++) {
        if (add_new_objects(review, folders.items[i], id_lengths.items[i], &error))
            drop_packs(review, folders.items[i]);
        else if (*error.what)
            report_because(&error, "the box's packs are copied whole, until your next `git gc`");
    }
    free(id_lengths.items);
    review_git_tidy(review);
}
