/* SPDX-License-Identifier: MIT */
#include "review/review_head.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "review/review_git.h"

#define HEAD_RECORD "head"
#define REF_LABEL "ref: "

enum {
    MAX_HEAD_BYTES = 4096,
    MIN_ID_LENGTH = 40,
};

/* Two lines: the commit's id, which is empty for none, and the branch or "HEAD". */
static void describe_host(const char *workspace, struct text *head)
{
    if (work_tree_git_read(workspace,
                           GIT_WORDS("rev-parse", "HEAD", "--symbolic-full-name", "HEAD"), head))
        return;
    text_clear(head);
    text_add(head, "\n");
    if (!work_tree_git_read(workspace, GIT_WORDS("symbolic-ref", "HEAD"), head))
        text_clear(head);
}

void review_head_record(const struct review *review)
{
    autofree char *dot_git = path_join(review->workspace, ".git");
    autotext struct text head = {0};

    if (path_exists(dot_git))
        describe_host(review->workspace, &head);
    if (head.length > 0 && !file_replace(review->folder, HEAD_RECORD, &head, 0600))
        die_errno("--review: cannot write in %s", review->path);
}

static char *id_in(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");

    return length >= MIN_ID_LENGTH ? xstrndup(text, length) : NULL;
}

static char *ref_in(const char *text)
{
    return text && string_after(text, "refs/") ? xstrndup(text, strcspn(text, "\n")) : NULL;
}

static const struct file_change *ref_change(const struct review *review, const char *git,
                                            const char *name)
{
    autofree char *path = xasprintf("%s/%s", git, name);

    vec_each (change, &review->changes)
        if (change->part == PART_REF && string_equal(change->path, path))
            return change;
    return NULL;
}

/*
 * What the box left in HEAD, be that a file or a record of a reftable. False if it left it alone.
 */
static bool read_box_head(const struct review *review, const char *git, struct text *head)
{
    const struct file_change *change = ref_change(review, git, "HEAD");
    const char *added = change ? strchr(text_string(&change->contents), '+') : NULL;
    autofree char *path = path_join(git, "HEAD");
    autofree char *upper = review_git_upper(review, path, S_IFREG);

    if (added)
        text_add(head, added + 1);
    return added || (upper && file_read_exact(AT_FDCWD, upper, MAX_HEAD_BYTES, head));
}

struct review_head review_head_find(const struct review *review)
{
    const struct review_repository *repository = review_git_repository(review);
    autotext struct text before = {0};
    autotext struct text after = {0};
    struct review_head head = {
        .known = file_read_exact(review->folder, HEAD_RECORD, MAX_HEAD_BYTES, &before)};

    if (!head.known)
        describe_host(review->workspace, &before);
    const char *line_end = strchr(text_string(&before), '\n');
    autofree char *first_ref = ref_in(line_end ? line_end + 1 : NULL);
    bool moved = read_box_head(review, repository->git, &after);

    head.start = id_in(text_string(&before));
    head.ref = ref_in(moved ? string_after(text_string(&after), REF_LABEL) : first_ref);
    const struct file_change *change =
        head.ref ? ref_change(review, repository->common, head.ref) : NULL;
    if (change)
        head.end = id_in(change->tip ?: "");
    else if (!moved || (head.ref && string_equal(head.ref, first_ref)))
        head.end = id_in(head.start ?: "");
    else if (head.ref)
        head.end =
            work_tree_git_id(review->workspace, GIT_WORDS("rev-parse", "--verify", head.ref));
    else
        head.end = id_in(text_string(&after));
    return head;
}
