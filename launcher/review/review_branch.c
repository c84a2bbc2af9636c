/* SPDX-License-Identifier: MIT */
/*
 * The last commit is made by the host's git, with a scratch index and the overlay's upper folder as
 * its work tree, so that line endings and modes come out as from `git add`.
 */
#include "review/review_branch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "host/host.h"
#include "host/places.h"
#include "review/review_git.h"
#include "review/review_head.h"
#include "review/review_ignore.h"
#include "review/review_packs.h"

#define UNTOUCHED '=' /* a state in REVIEW_BASE */

enum {
    NO_SUCH_SETTING = 1, /* the status of `git config` */
};

static const char index_settings[] =
    "GIT_CONFIG_PARAMETERS='core.splitIndex=false' 'core.sparseCheckout=false' "
    "'index.sparse=false' 'core.safecrlf=false' 'submodule.recurse=false'";

struct builder {
    const struct review *review;
    const struct review_layer *layer;
    struct review_head head;
    const char *const *variables;
    strings filters;    /* the setting of each clean filter's command, other than Git LFS's */
    struct table taken; /* the names in `added` and `removed` */
    struct text added;
    struct text removed;
    struct branch_result result;
};

static struct git_call in_upper(const struct builder *builder, const char *const *words,
                                const struct text *input)
{
    return (struct git_call){.folder = builder->layer->upper_path,
                             .words = words,
                             .variables = builder->variables,
                             .input = input,
                             .writes = true};
}

static struct git_call on_host(const struct builder *builder, const char *const *words, bool writes)
{
    return (struct git_call){
        .folder = builder->review->workspace, .words = words, .writes = writes};
}

static bool succeeds(struct git_call call)
{
    struct error error;

    return work_tree_git_run(call, NULL, &error) == 0;
}

/* The mode of a name on one side; 0 if it is absent, or lies behind a link. */
static mode_t mode_in(int root, const char *name)
{
    autoclose int fd = file_open_exact(root, name, O_PATH | O_NOFOLLOW, 0);
    struct stat info;

    return fd >= 0 && fstat(fd, &info) == 0 ? info.st_mode : 0;
}

static bool is_file(mode_t mode)
{
    return S_ISREG(mode) || S_ISLNK(mode);
}

static bool is_protected(const struct builder *builder, const char *name, mode_t mode)
{
    autofree char *path = path_join(builder->layer->root, name);

    return marks_protect(&builder->review->marks, path, mode);
}

/* The files that the box touched. Its changes would miss those that the host has come to equal. */
static strings touched_files(const struct builder *builder)
{
    autotext struct text list = {0};
    strings names = {0};

    if (!file_read_exact(builder->review->folder, REVIEW_BASE, REVIEW_MAX_LIST_BYTES, &list))
        die_errno("cannot read %s/" REVIEW_BASE, builder->review->path);
    each_name(record, &list)
    {
        const char *path = strchr(record, '/');

        if (!path || *record == UNTOUCHED || !path_within(path, builder->layer->root))
            continue;
        const char *name = path_relative(path, builder->layer->root);
        mode_t old = (mode_t)strtoul(record + 1, NULL, 8);
        mode_t mode = mode_in(builder->layer->upper, name);
        if (!path_within(name, ".git") && !strstr(name, "/.git/") &&
            (is_file(mode) || (!S_ISDIR(old) && !(S_ISDIR(mode) && !old))) &&
            !is_protected(builder, name, mode))
            vec_push(&names, xstrdup(name));
    }
    return names;
}

static void leave_out(struct builder *builder, const char *name, const char *why)
{
    autofree char *row = xasprintf("%s (%s)", name, why);
    strings *rows = &builder->result.left_out;

    if (rows->count == 0 || !string_equal(rows->items[rows->count - 1], row))
        vec_push(rows, take_memory(&row));
}

static bool is_in_other_repository(struct builder *builder, const char *name)
{
    for (const char *slash = name; (slash = strchr(slash + 1, '/'));) {
        autofree char *folder = xstrndup(name, (size_t)(slash - name));
        autofree char *dot_git = xasprintf("%s/.git", folder);
        mode_t boxed = mode_in(builder->layer->upper, dot_git);

        if (boxed ? !S_ISCHR(boxed) : mode_in(builder->layer->host, dot_git) != 0) {
            leave_out(builder, folder, "another repository");
            return true;
        }
    }
    return false;
}

static void take(struct builder *builder, const char *name)
{
    bool exists = is_file(mode_in(builder->layer->upper, name));

    table_put_string(&builder->taken, name, builder);
    text_printf(exists ? &builder->added : &builder->removed, "%s%c", name, 0);
}

static void take_touched(struct builder *builder)
{
    autostrings strings names = touched_files(builder);
    struct table ignored = review_ignored(builder->review, &names);

    vec_each (name, &names) {
        if (table_get_string(&ignored, *name))
            builder->result.ignored += is_file(mode_in(builder->layer->upper, *name));
        else if (!is_in_other_repository(builder, *name))
            take(builder, *name);
    }
    table_free(&ignored, NULL);
}

/*
 * The box may have committed a file and then put it back, which is no change to the host's. Or it
 * may have reset a commit and left that commit's files, of which the review has no copy.
 */
static void take_committed(struct builder *builder, const char *empty_tree)
{
    autotext struct text listing = {0};
    autofree char *sparse = review_git_line(on_host(
        builder, GIT_WORDS("config", "--bool", "--default=false", "core.sparseCheckout"), false));

    review_git_must(on_host(builder,
                            GIT_WORDS("diff-tree", "-r", "-z", "--no-renames", "--name-status",
                                      "--ignore-submodules", builder->head.start ?: empty_tree,
                                      builder->head.end),
                            false),
                    &listing);
    bool went_back =
        builder->head.start && !succeeds(on_host(builder,
                                                 GIT_WORDS("merge-base", "--is-ancestor",
                                                           builder->head.start, builder->head.end),
                                                 false));
    const char *status = NULL;
    each_name(name, &listing)
    {
        if (!status) {
            status = name;
            continue;
        }
        bool is_gone =
            *status == 'A' && !mode_in(builder->layer->host, name) && string_equal(sparse, "false");
        status = NULL;
        if (is_protected(builder, name, 0))
            vec_push(&builder->result.protected, xstrdup(name));
        else if (table_get_string(&builder->taken, name))
            continue;
        else if (is_gone || is_file(mode_in(builder->layer->upper, name)))
            take(builder, name);
        else if (went_back && !mode_in(builder->layer->upper, name) &&
                 is_file(mode_in(builder->layer->host, name)))
            leave_out(builder, name, "its commit was reset");
    }
}

static strings find_filters(const struct builder *builder)
{
    autotext struct text keys = {0};
    strings filters = {0};
    struct error error;
    int status = work_tree_git_run(on_host(builder,
                                           GIT_WORDS("config", "-z", "--name-only", "--get-regexp",
                                                     "^filter\\..*\\.(clean|process)$"),
                                           false),
                                   &keys, &error);

    if (status != 0 && status != NO_SUCH_SETTING)
        die_because(&error, "cannot list git's filters");
    each_name(key, &keys)
    {
        if (strpbrk(key, "='"))
            die_with_fix(
                error_of("no branch was made, since git's setting %s cannot be turned off", key),
                "use `agentjail apply`");
        if (!string_equal(key, "filter.lfs.clean") && !string_equal(key, "filter.lfs.process"))
            vec_push(&filters, xstrdup(key));
    }
    return filters;
}

/* The box's files can change which attributes git sees while it adds them, so no check suffices. */
static char *settings_without_filters(const struct builder *builder)
{
    struct text settings = {0};

    text_add(&settings, index_settings);
    vec_each (key, &builder->filters)
        text_printf(&settings, " '%s='", *key);
    return text_take(&settings);
}

/*
 * A filter would run unconfined in a folder that the box wrote, and a file that skipped its filter
 * could be a secret in the clear. git-lfs alone is known to run nothing from there.
 */
static void drop_filtered(struct builder *builder, bool force)
{
    struct git_call call =
        in_upper(builder, GIT_WORDS("check-attr", "-z", "--stdin", "filter"), &builder->added);
    autotext struct text answer = {0};
    const char *fields[3];
    size_t count = 0;

    call.writes = false;
    review_git_must(call, &answer);
    text_clear(&builder->added);
    each_name(field, &answer)
    {
        fields[count++ % 3] = field;
        if (count % 3 != 0)
            continue;
        bool is_plain = string_equal(field, "unspecified") || string_equal(field, "unset") ||
                        string_equal(field, "lfs");
        autofree char *clean = is_plain ? NULL : xasprintf("filter.%s.clean", field);
        autofree char *process = is_plain ? NULL : xasprintf("filter.%s.process", field);

        if (is_plain || (!strings_contain(&builder->filters, clean) &&
                         !strings_contain(&builder->filters, process)))
            text_printf(&builder->added, "%s%c", fields[0], 0);
        else if (force)
            leave_out(builder, fields[0], "needs a filter; only the box's commits of it are in");
        else
            die_with_fix(error_of("no branch was made, since %s needs git's filter \"%s\", which "
                                  "is not run outside a box",
                                  fields[0], field),
                         "commit it with `agentjail --from %s -- git commit`, and add --force",
                         builder->review->id);
    }
}

static char *write_tree(struct builder *builder, bool force)
{
    const char *end = builder->head.end;

    review_git_must(in_upper(builder, GIT_WORDS("read-tree", "--empty"), NULL), NULL);
    autofree char *empty = review_git_line(in_upper(builder, GIT_WORDS("write-tree"), NULL));
    take_touched(builder);
    if (end) {
        review_git_must(in_upper(builder, GIT_WORDS("read-tree", end), NULL), NULL);
        take_committed(builder, empty);
    }
    review_git_must(in_upper(builder, GIT_WORDS("update-index", "--force-remove", "-z", "--stdin"),
                             &builder->removed),
                    NULL);
    drop_filtered(builder, force);
    review_git_must(in_upper(builder,
                             GIT_WORDS("update-index", "--add", "--replace", "-z", "--stdin"),
                             &builder->added),
                    NULL);
    return review_git_line(in_upper(builder, GIT_WORDS("write-tree", "--missing-ok"), NULL));
}

static char *commit_rest(struct builder *builder, const char *tree)
{
    const char *end = builder->head.end;
    autofree char *end_tree = xasprintf("%s^{tree}", end ?: "");
    autofree char *old =
        end ? review_git_line(on_host(builder, GIT_WORDS("rev-parse", end_tree), false)) : NULL;
    autofree char *message =
        xasprintf("Add the uncommitted changes of run %s", builder->review->id);
    const char *const *stand_in =
        GIT_WORDS("GIT_AUTHOR_NAME=agentjail", "GIT_AUTHOR_EMAIL=agentjail@localhost",
                  "GIT_COMMITTER_NAME=agentjail", "GIT_COMMITTER_EMAIL=agentjail@localhost");
    struct git_call call = on_host(
        builder, GIT_WORDS("commit-tree", "-m", message, tree, end ? "-p" : NULL, end), true);

    if (end && string_equal(old, tree))
        return xstrdup(end);
    if (!succeeds(on_host(builder, GIT_WORDS("var", "GIT_COMMITTER_IDENT"), true)) ||
        !succeeds(on_host(builder, GIT_WORDS("var", "GIT_AUTHOR_IDENT"), true)))
        call.variables = stand_in;
    return review_git_line(call);
}

static void note_other_work(struct builder *builder)
{
    const struct review *review = builder->review;
    const char *common = review_git_repository(review)->common;

    vec_each (change, &review->changes) {
        const char *ref = change->part == PART_REF ? string_after(change->path, common) : NULL;
        autofree char *name = places_abbreviate(change->path, review->workspace);

        if (change->fate == FATE_PROTECTED && change->shown)
            leave_out(builder, name, "protected");
        else if (ref && change->tip && string_after(ref, "/refs/") &&
                 !string_after(ref, "/refs/remotes/") && !string_equal(ref + 1, builder->head.ref))
            leave_out(builder, ref + 1, "another ref");
        else if (change->part == PART_REF && change->tip && change->git != strlen(common) &&
                 !string_after(change->path, review_git_repository(review)->git))
            leave_out(builder, name, "another repository");
    }
}

/* The names whose entries in an index differ from `tree`. False if git cannot read it. */
static bool staged_against(const struct builder *builder, const char *index, const char *tree,
                           struct text *listing)
{
    autofree char *variable = xasprintf("GIT_INDEX_FILE=%s", index);
    struct git_call call = on_host(
        builder,
        GIT_WORDS("diff-index", "--cached", "-z", "--name-only", "--ignore-submodules", tree),
        false);
    struct error error;

    call.variables = GIT_WORDS(variable);
    return work_tree_git_run(call, listing, &error) == 0;
}

/* Files do not show what `git rm --cached` did, or the `git add` of one that was there before. */
static void note_staged(struct builder *builder, const char *tree)
{
    autofree char *index = path_join(review_git_repository(builder->review)->git, "index");
    autofree char *upper = review_git_upper(builder->review, index, S_IFREG);
    autotext struct text boxed = {0};
    autotext struct text own = {0};
    bool is_changed = false;

    vec_each (change, &builder->review->changes)
        is_changed |= string_equal(change->path, index);
    if (!is_changed || !upper || !staged_against(builder, upper, tree, &boxed))
        return;
    /* What the user had staged is not the box's work. */
    if (builder->head.start)
        staged_against(builder, index, builder->head.start, &own);
    each_name(name, &own) table_put_string(&builder->taken, name, builder);
    each_name(name, &boxed)
    {
        if (!table_get_string(&builder->taken, name) && !is_protected(builder, name, 0))
            leave_out(builder, name, "only staged");
    }
}

static void note_unfinished(struct builder *builder)
{
    static const char *const signs[] = {"MERGE_HEAD",   "CHERRY_PICK_HEAD", "REVERT_HEAD",
                                        "rebase-merge", "rebase-apply",     "sequencer"};

    for (size_t i = 0; i < ARRAY_LEN(signs); i++) {
        autofree char *path = path_join(review_git_repository(builder->review)->git, signs[i]);
        autofree char *upper = review_git_upper(
            builder->review, path, string_ends_with(signs[i], "_HEAD") ? S_IFREG : S_IFDIR);

        if (upper)
            leave_out(builder, signs[i],
                      "git had not finished, so files may have conflict markers");
    }
}

static void check_request(const struct builder *builder, const char *name, const char *ref)
{
    if (!review_git_repository(builder->review)->git)
        die_with_fix(
            error_of("--branch needs a git repository whose top is %s", builder->review->workspace),
            "use `agentjail apply`, or `agentjail diff --patch`");
    if (*name == '-' || string_equal(name, "HEAD") ||
        !succeeds(on_host(builder, GIT_WORDS("check-ref-format", ref), false)))
        die_with_fix(error_of("\"%s\" is not a valid name for a branch", name),
                     "see git-check-ref-format(1)");
    if (succeeds(on_host(builder, GIT_WORDS("show-ref", "--verify", ref), false)))
        die_with_fix(error_of("the branch %s exists already", name),
                     "choose another name; the review is kept");
    autotext struct text current = {0};
    work_tree_git_read(builder->review->workspace, GIT_WORDS("symbolic-ref", "HEAD"), &current);
    if (string_equal(string_after(text_string(&current), ref), "\n"))
        die_with_fix(error_of("the branch %s is checked out", name), "choose another name");
}

/* The unconfined git runs Git LFS, and fetches missing objects, as the repository's config says. */
static void check_config(const struct builder *builder)
{
    static const char steering[] = "^(filter\\.lfs\\.|lfs\\.extension\\.|remote\\..*\\.promisor$|"
                                   "extensions\\.partialclone$|core\\.alternaterefscommand$)";
    autofree char *spelled = path_join(review_git_repository(builder->review)->common, "config");
    autofree char *config = path_canonical(spelled);
    autotext struct text found = {0};
    struct error distrust, error;

    if (host_trusts_git_config(config, config, &distrust) &&
        host_trusts_git_config(config, builder->review->workspace, &distrust))
        return;
    const char *const *words =
        GIT_WORDS("config", "-z", "--show-scope", "--name-only", "--get-regexp", steering);
    int status = work_tree_git_run(on_host(builder, words, false), &found, &error);
    if (status != 0 && status != NO_SUCH_SETTING)
        die_because(&error, "cannot list git's settings");
    each_name(word, &found)
    {
        if (string_equal(word, "local") || string_equal(word, "worktree"))
            die_because(&distrust, "no branch was made, since git's setting %s can run a program",
                        word + strlen(word) + 1);
    }
}

static void check_start(const struct builder *builder)
{
    vec_each (change, &builder->review->changes)
        if (!builder->head.known && change->part == PART_NONE && change->fate == FATE_CONFLICTS)
            die_with_fix(error_of("the review does not record the commit that it began at, and the "
                                  "host has changed %s since",
                                  change->path),
                         "add --force to build on the present one");
}

struct branch_result review_branch_make(const struct review *review, const char *name, bool force)
{
    struct builder builder = {.review = review, .layer = review->layers.items};
    autofree char *ref = xasprintf("refs/heads/%s", name);

    check_request(&builder, name, ref);
    check_config(&builder);
    autofree char *scratch = review_git_scratch(review, "branch");
    autofree char *index = xasprintf("GIT_INDEX_FILE=%s/index", scratch);
    autofree char *git = xasprintf("GIT_DIR=%s", review_git_repository(review)->git);
    builder.filters = find_filters(&builder);
    autofree char *settings = settings_without_filters(&builder);
    builder.variables = GIT_WORDS(git, index, "GIT_WORK_TREE=.", settings);
    builder.head = review_head_find(review);
    if (!force)
        check_start(&builder);
    if (builder.head.end && !string_equal(builder.head.end, builder.head.start))
        review_packs_fetch(review, builder.head.end, builder.head.start);
    autofree char *tree = write_tree(&builder, force);
    autofree char *commit = commit_rest(&builder, tree);
    autofree char *reason = xasprintf("agentjail: run %s", review->id);
    autofree char *count = review_git_line(on_host(
        &builder, GIT_WORDS("rev-list", "--count", commit, "--not", builder.head.start), false));

    note_other_work(&builder);
    note_staged(&builder, tree);
    note_unfinished(&builder);
    review_git_must(on_host(&builder, GIT_WORDS("update-ref", "-m", reason, ref, commit, ""), true),
                    NULL);
    builder.result.commits = strtoul(count, NULL, 10);
    review_git_tidy(review);
    strings_free(&builder.filters);
    table_free(&builder.taken, NULL);
    text_free(&builder.added);
    text_free(&builder.removed);
    free(builder.head.start);
    free(builder.head.end);
    free(builder.head.ref);
    return builder.result;
}
