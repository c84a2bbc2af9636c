#include "review/review_objects.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "host/host.h"
#include "init/overlay.h"
#include "scanner/review/contents.h"

enum {
    MAX_SECONDS = 600,
    MAX_HEAD_BYTES = 4096,
};

/* A linked worktree's folder lies in the repository that has its objects. */
static char *repository_of(const char *git)
{
    autofree char *parent = path_parent(git);

    return string_equal(path_name(parent), "worktrees") ? path_parent(parent) : xstrdup(git);
}

/* Deleting an object or a pack changes the folder that held it. */
static bool may_be_pruned(const struct review *review, const char *repository)
{
    autofree char *path = path_join(repository, "objects");
    autodir DIR *objects = file_open_folder(AT_FDCWD, path);
    const char *name = objects ? "." : NULL;
    struct stat info;

    for (const struct dirent *entry; name; name = entry ? entry->d_name : NULL) {
        if (fstatat(dirfd(objects), name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
            review_base_is_recent(review, info.st_ctim))
            return true;
        entry = file_next_entry(objects);
    }
    return false;
}

/* Sets a variable to the box's version of `folder`/`name`, if it has one. */
static bool set_to_upper(const struct review *review, strings *environment, const char *variable,
                         const char *folder, const char *name)
{
    autofree char *path = path_join(folder, name);

    vec_each (layer, &review->layers) {
        const char *relative =
            path_within(path, layer->root) ? path_relative(path, layer->root) : "";
        autoclose int fd = review_read_open(layer->upper, relative);
        autofree char *top = review_store_layer_path(review, layer);

        if (fd >= 0) {
            vec_push(environment, xasprintf("%s=%s/" OVERLAY_UPPER "/%s", variable, top, relative));
            return true;
        }
    }
    return false;
}

/* Adds the object id that a ref or a detached HEAD is to get. */
static void add_tip(struct text *tips, const struct change *change)
{
    const char *line = strrchr(text_string(&change->contents), '+');
    autotext struct text head = {0};

    if (change->part == PART_SHOWN && string_equal(change->path + change->git, "/HEAD"))
        review_read_dense(change->layer->upper, change_name(change), MAX_HEAD_BYTES, &head);
    const char *id = change->part == PART_REF && line ? line + 1 : text_string(&head);
    int length = (int)strspn(id, "0123456789abcdef");
    if (length == 40 || length == 64)
        text_printf(tips, "%.*s\n", length, id);
}

/*
 * git gets none of the user's settings, no transport and no monitor, so it runs no other program.
 * The box's objects are its main store, and the host's an alternate: that list needs quoting.
 */
static bool has_all(const struct review *review, const char *program, const char *git,
                    const char *repository, const struct text *tips, bool stages)
{
    autoclose int input = memfd_create("tips", MFD_CLOEXEC);
    autotext struct text alternate = {0};
    strings environment = {0};

    if (input < 0 || !file_write_all(input, tips->data, tips->length) || lseek(input, 0, SEEK_SET))
        die_errno("cannot hand a list to git");
    for (const char *at = repository; *at; at++)
        text_printf(&alternate, "\\%03o", (unsigned char)*at);
    vec_push(&environment,
             xasprintf("GIT_ALTERNATE_OBJECT_DIRECTORIES=\"%s/objects\"", alternate.data));
    vec_push(&environment, xasprintf("GIT_DIR=%s", git));
    vec_push(&environment, xstrdup("GIT_ALLOW_PROTOCOL="));
    vec_push(&environment, xstrdup("GIT_NO_LAZY_FETCH=1"));
    set_to_upper(review, &environment, "GIT_OBJECT_DIRECTORY", repository, "objects");
    set_to_upper(review, &environment, "GIT_SHALLOW_FILE", repository, "shallow");
    bool index = stages && set_to_upper(review, &environment, "GIT_INDEX_FILE", git, "index");
    vec_push(&environment, NULL);
    pid_t child = fork();
    if (child == 0) {
        int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
        alarm(MAX_SECONDS);
        if (dup2(input, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0 &&
            dup2(null, STDERR_FILENO) >= 0)
            execle(program, "git", "-c", "core.fsmonitor=", "-c", "core.commitGraph=false",
                   "rev-list", "--objects", "--quiet", "--exclude-promisor-objects", "--stdin",
                   index ? "--indexed-objects" : "--quiet", "--not", "--all", NULL,
                   environment.items);
        _exit(EXIT_CANNOT_EXECUTE);
    }
    strings_free(&environment);
    return child > 0 && process_wait(child) == 0;
}

/* git is not asked to read one that is sparse or malformed. */
static bool is_sound_index(const struct change *change)
{
    autofree char *parent = path_parent(change->path);
    autoclose int folder =
        review_read_open(change->layer->upper, path_relative(parent, change->layer->root));

    return review_git_digest_index(folder, -1, 1) != 0;
}

static bool is_in(const struct change *change, const char *git)
{
    return change->git == strlen(git) && string_after(change->path, git) &&
           change->fate != FATE_PROTECTED;
}

static char *check(const struct review *review, changes *list, const char *git)
{
    autofree char *repository = repository_of(git);
    autotext struct text tips = {0};
    bool stages = false;

    vec_each (change, list) {
        if (is_in(change, git) && change->new_mode) {
            add_tip(&tips, change);
            stages |= change->part == PART_INDEX && change->old_mode && is_sound_index(change);
        }
    }
    if ((tips.length == 0 && !stages) || !may_be_pruned(review, repository))
        return NULL;
    autofree char *program = host_find_program("git", NULL);
    if (program && has_all(review, program, git, repository, &tips, stages))
        return NULL;
    vec_each (change, list) {
        if (is_in(change, git)) {
            change->fate = FATE_PROTECTED;
            change->shown |= change->part == PART_INDEX;
        }
    }
    autofree char *escaped = string_escaped(git);
    return xasprintf(program ? "git cannot find all the objects that the box's commits or index "
                               "need in %s; the host may have pruned them"
                             : "there is no git on PATH to check that %s still has the objects "
                               "that the box's commits need",
                     escaped);
}

char *review_objects_check(const struct review *review, changes *list)
{
    strings seen = {0};
    char *cause = NULL;

    vec_each (change, list) {
        autofree char *git = xstrndup(change->path, change->git);

        /* A repository that the box made has nothing of the host's. */
        if (!change->git || (change->part != PART_REF && !change->old_mode) ||
            strings_contain(&seen, git))
            continue;
        autofree char *found = check(review, list, git);
        cause = cause ?: take_memory(&found);
        vec_push(&seen, take_memory(&git));
    }
    strings_free(&seen);
    return cause;
}
