/* SPDX-License-Identifier: MIT */
#include "review/review_objects.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "host/host.h"
#include "plan/confined_program.h"
#include "review/review_changes.h"

enum {
    GIT_LIMIT_MS = 600 * 1000,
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
            review_is_recent(review->started, info.st_ctim))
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
        autoclose int fd = file_open_exact(layer->upper, relative, O_PATH, 0);

        if (fd >= 0) {
            vec_push(environment, xasprintf("%s=%s/%s", variable, layer->upper_path, relative));
            return true;
        }
    }
    return false;
}

/*
 * git runs confined, with no settings but the repository's. Those and its alternates may lead
 * anywhere, so it may read everything, and only its exit status comes back.
 * The box's objects are its main store, and the host's an alternate: that list needs quoting.
 */
static bool has_all(const struct review *review, const char *program, const char *git,
                    const char *repository, const struct text *tips, bool stages)
{
    struct error error;
    autotext struct text alternate = {0};
    strings environment = {0};

    for (const char *at = repository; *at; at++)
        text_printf(&alternate, "\\%03o", (unsigned char)*at);
    vec_push(&environment,
             xasprintf("GIT_ALTERNATE_OBJECT_DIRECTORIES=\"%s/objects\"", alternate.data));
    vec_push(&environment, xasprintf("GIT_DIR=%s", git));
    vec_push(&environment, xstrdup("GIT_CONFIG_NOSYSTEM=1"));
    vec_push(&environment, xstrdup("GIT_ALLOW_PROTOCOL="));
    vec_push(&environment, xstrdup("GIT_NO_LAZY_FETCH=1"));
    set_to_upper(review, &environment, "GIT_OBJECT_DIRECTORY", repository, "objects");
    set_to_upper(review, &environment, "GIT_SHALLOW_FILE", repository, "shallow");
    bool index = stages && set_to_upper(review, &environment, "GIT_INDEX_FILE", git, "index");
    vec_push(&environment, NULL);
    const char *const argv[] = {"git",
                                "-c",
                                "core.fsmonitor=",
                                "-c",
                                "core.commitGraph=false",
                                "-c",
                                "index.threads=1",
                                "rev-list",
                                "--objects",
                                "--quiet",
                                "--exclude-promisor-objects",
                                "--stdin",
                                index ? "--indexed-objects" : "--quiet",
                                "--not",
                                "--all",
                                NULL};
    int status = confined_program_run((struct child){.path = program,
                                                     .argv = argv,
                                                     .environment = environment.items,
                                                     .input = text_string(tips),
                                                     .input_length = tips->length,
                                                     .milliseconds = GIT_LIMIT_MS},
                                      READS_EVERYTHING, &error);

    strings_free(&environment);
    if (status < 0)
        report_because(&error, "%s", program);
    return status == 0;
}

static bool is_in(const struct file_change *change, const char *git)
{
    return change->git == strlen(git) && string_after(change->path, git) &&
           change->fate != FATE_PROTECTED;
}

static char *check(struct review *review, const char *git)
{
    autofree char *repository = repository_of(git);
    autotext struct text tips = {0};
    bool stages = false;

    vec_each (change, &review->changes) {
        if (!is_in(change, git))
            continue;
        if (change->tip)
            text_printf(&tips, "%s\n", change->tip);
        stages |= change->stages;
    }
    if ((tips.length == 0 && !stages) || !may_be_pruned(review, repository))
        return NULL;
    autofree char *program = host_find_program("git", NULL);
    if (program && has_all(review, program, git, repository, &tips, stages))
        return NULL;
    vec_each (change, &review->changes) {
        if (is_in(change, git)) {
            change->fate = FATE_PROTECTED;
            change->shown |= change->part == PART_INDEX;
        }
    }
    return xasprintf(program ? "git cannot find all the objects that the box's commits or index "
                               "need in %s; the host may have pruned them"
                             : "there is no git on PATH to check that %s still has the objects "
                               "that the box's commits need",
                     git);
}

char *review_objects_check(struct review *review)
{
    strings seen = {0};
    char *cause = NULL;

    vec_each (change, &review->changes) {
        autofree char *git = xstrndup(change->path, change->git);

        /* A repository that the box made has nothing of the host's. */
        if (!change->git || (change->part != PART_REF && !change->old_mode) ||
            strings_contain(&seen, git))
            continue;
        autofree char *found = check(review, git);
        cause = cause ?: take_memory(&found);
        vec_push(&seen, take_memory(&git));
    }
    strings_free(&seen);
    return cause;
}
