/* SPDX-License-Identifier: MIT */
/* Lists what patterns in git's ignore syntax match. It enters only folders in which one could. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "formats/git/git_ignore.h"
#include "proto/token_proto.h"
#include "scanner/reply.h"
#include "scanner/token_jobs.h"

enum {
    MAX_DEPTH = 128,
};

struct rule {
    struct git_ignore pattern;
    uint32_t group;
};

struct search {
    const char *workspace;
    VEC(struct rule) rules;
};

/* Within a group the last match decides. */
static const struct rule *rule_for(const struct search *search, const char *path, bool is_folder)
{
    const struct rule *lifted = NULL;

    for (size_t i = search->rules.count; i-- > 0;) {
        const struct rule *rule = &search->rules.items[i];

        if ((lifted && lifted->group == rule->group) ||
            !git_ignore_matches(&rule->pattern, path, is_folder))
            continue;
        if (!rule->pattern.negated)
            return rule;
        lifted = rule;
    }
    return NULL;
}

static const struct rule *rule_inside(const struct search *search, const char *folder)
{
    vec_each (rule, &search->rules)
        if (!rule->pattern.negated && git_ignore_reaches_into(&rule->pattern, folder))
            return rule;
    return NULL;
}

/* Whether a pattern spells out a path that leads through `folder`. */
static bool leads_through(const struct search *search, const char *folder)
{
    vec_each (rule, &search->rules)
        if (!rule->pattern.negated && *(string_after(rule->pattern.glob, folder) ?: "") == '/')
            return true;
    return false;
}

static void send_match(const struct search *search, const char *name, const struct rule *rule)
{
    autofree char *path = path_join(search->workspace, name);

    reply_add(&search_match_record,
              &(struct search_match){path, (uint32_t)(rule - search->rules.items)});
}

static void search_folder(const struct search *search, DIR *listing, const char *prefix,
                          unsigned depth)
{
    for (const struct dirent *entry; (entry = file_next_entry(listing));) {
        /* As for git, a repository's own folder is no part of the tree. */
        if (string_equal(entry->d_name, ".git"))
            continue;
        autofree char *path = xasprintf("%s%s", prefix, entry->d_name);
        autofree char *target = NULL;

        /* Unlike git, it takes a link for the folder that a pattern names. */
        if (entry->d_type == DT_LNK &&
            (rule_for(search, path, true) || leads_through(search, path))) {
            autofree char *link = path_join(search->workspace, path);
            target = path_canonical(link);
        }
        bool is_folder = target ? path_is_folder(target) : entry->d_type == DT_DIR;
        const struct rule *rule = rule_for(search, path, is_folder);

        if (rule)
            send_match(search, path, rule);
        if (rule || !is_folder || !(rule = rule_inside(search, path)))
            continue;
        autofree char *below = xasprintf("%s/", path);
        autodir DIR *inner =
            depth < MAX_DEPTH ? file_open_folder(dirfd(listing), target ?: entry->d_name) : NULL;

        /* A box may have closed a folder, to open it again later. So it is hidden whole. */
        if (inner)
            search_folder(search, inner, below, depth + 1);
        else if (depth == MAX_DEPTH || errno != ENOENT)
            send_match(search, path, rule);
    }
}

void find_ignored_job(struct reader *request, const struct fdpass_fds *fds)
{
    struct search search = {0};
    struct search_place place;

    (void)fds;
    if (!record_take(request, &search_place_record, &place))
        die("the scanner got a malformed request");
    search.workspace = place.workspace;
    for (struct search_pattern one; record_take(request, &search_pattern_record, &one);)
        vec_push(&search.rules, (struct rule){git_ignore_parse(one.text), one.group});
    autodir DIR *top = file_open_folder(AT_FDCWD, place.workspace);
    if (!top)
        die_errno("cannot list %s", place.workspace);
    search_folder(&search, top, "", 0);
    vec_each (rule, &search.rules)
        free(rule->pattern.glob);
    free(search.rules.items);
}
