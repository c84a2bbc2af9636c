/* SPDX-License-Identifier: MIT */
#include "plan/file_search.h"

#include <stdlib.h>

#include "base/path.h"
#include "plan/survey.h"
#include "policy/difference.h"
#include "policy/token_shape.h"
#include "proto/token_proto.h"

enum {
    LIMIT_MS = 30000,
    LIMIT_BYTES = 16 << 20,
};

static bool search(const struct plan *plan, enum scanner_job_type type, const struct text *patterns,
                   size_t count, found_files *found, struct error *error)
{
    struct scan *scanner = survey_scanner();
    autotext struct text request = {0};

    record_add(&request, &search_place_record,
               &(struct search_place){plan->policy->workspace, plan->policy->folder});
    text_add_bytes(&request, text_string(patterns), patterns->length);
    if (!scan_run(scanner, &(struct scan_job){.type = type,
                                              .request = &request,
                                              .limit_ms = LIMIT_MS,
                                              .limit_bytes = LIMIT_BYTES})) {
        *error = scanner->error;
        return false;
    }
    struct reader reply = scan_reply(scanner);
    for (struct search_match match; record_take(&reply, &search_match_record, &match);) {
        reply.failed |= match.pattern >= count;
        vec_push(found, (struct found_file){xstrdup(match.path), match.pattern});
    }
    return record_all_taken(&reply) || error_set(error, "the scanner's reply is malformed");
}

found_files file_search_untracked(const struct plan *plan, const strings *patterns)
{
    autotext struct text records = {0};
    found_files found = {0};
    struct error error;

    vec_each (pattern, patterns)
        record_add(&records, &search_pattern_record, &(struct search_pattern){*pattern, 0});
    if (patterns->count > 0 &&
        !search(plan, SCANNER_FIND_UNTRACKED, &records, patterns->count, &found, &error))
        die_because(&error, "cannot search the workspace for files with tokens");
    return found;
}

/* A virtual environment, for one, links a cacert.pem to the system's certificates. */
static void warn_of_link(const struct plan *plan, const char *match)
{
    autofree char *real = path_canonical(match);
    const struct mount *cover = plan_covering(plan, real);

    if (!cover || cover->kind != MOUNT_READ || cover->purpose == FOR_USER ||
        cover->purpose == FOR_WORKSPACE || !path_exists(real))
        return;
    const char *link = path_relative(match, plan->policy->workspace);
    difference_add(DIFFERENCE_WARNS, real,
                   error_of("hide-glob matches the link %s, and so hides %s", link, real),
                   "if the box needs that, add the pattern '!/%s' after yours", link);
}

/* Each layer is a group, so that a project's "!" cannot show what the user's own file hides. */
void file_search_globs(const struct plan *plan, void (*hide)(const char *path, const char *origin))
{
    autotext struct text records = {0};
    VEC(const char *) origins = {0};
    found_files found = {0};
    struct error error;

    vec_each (line, &plan->policy->lines) {
        if (line->option->apply != token_shape_check_glob)
            continue;
        record_add(&records, &search_pattern_record,
                   &(struct search_pattern){line->value, line->layer});
        vec_push(&origins, line->origin);
    }
    if (origins.count == 0)
        return;
    if (!search(plan, SCANNER_FIND_IGNORED, &records, origins.count, &found, &error))
        die_with_fix(error_of("cannot find what hide-glob matches: %s", error.what),
                     "begin the pattern with its folder, as in /config/*.pem");
    vec_each (file, &found) {
        warn_of_link(plan, file->path);
        hide(file->path, origins.items[file->pattern]);
        free(file->path);
    }
    free(found.items);
    free(origins.items);
}
