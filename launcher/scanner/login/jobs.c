/* SPDX-License-Identifier: MIT */
#include "scanner/login/jobs.h"

#include <stdlib.h>
#include <time.h>

#include "formats/login_check.h"
#include "formats/login_merge.h"
#include "scanner/login/actions.h"
#include "scanner/reply.h"

static const enum login_form forms[] = {
    [LOGIN_CHECK_BROKEN] = LOGIN_BROKEN,
    [LOGIN_CHECK_SIGNED_OUT] = LOGIN_SIGNED_OUT,
    [LOGIN_CHECK_JSON] = LOGIN_JSON,
    [LOGIN_CHECK_OPAQUE] = LOGIN_OPAQUE,
};

static void reply_fields(const strings *names, enum login_news news)
{
    vec_each (name, names) {
        autofree char *shortened = xstrndup(*name, LOGIN_MAX_FIELD_NAME);

        reply_add(&login_field_record, &(struct login_field){shortened, news});
    }
}

static void require_fit(const struct text *contents)
{
    if (contents->length > LOGIN_MAX_BYTES)
        die("it would grow past %d bytes", LOGIN_MAX_BYTES);
}

static bool was_replaced(const struct text *contents, const login_history *history)
{
    for (size_t i = 0; i + 1 < history->count; i++)
        if (string_equal(text_string(contents), text_string(&history->items[i])))
            return true;
    return false;
}

void login_job_compare(struct reader *request, const struct fdpass_fds *fds)
{
    autolayout struct login_layout layout = {0};
    struct login_check_export export = {0};
    struct login_merge merge = {0};
    login_history history = {0};
    struct login_files files;

    (void)fds;
    login_layout_take(&layout, request);
    for (struct login_version old; record_take(request, &login_version_record, &old);)
        vec_push(&history, old.contents);
    if (!record_take(request, &login_files_record, &files))
        die("the scanner got no login");

    struct login_verdict verdict = {.real_form = forms[login_check_form(&files.real)]};
    /* Only JSON shows by its syntax that the writer has finished. */
    verdict.boxed_is_unfinished =
        files.boxed_has_writer && login_check_form(&files.boxed) != LOGIN_CHECK_JSON;
    if (verdict.boxed_is_unfinished)
        files.boxed = (struct text){0};
    verdict.real_may_enter = login_check_may_replace(&files.boxed, &files.real, false);
    verdict.is_merged =
        verdict.real_form == LOGIN_JSON && history.count > 0 &&
        login_check_may_replace(&history.items[history.count - 1], &files.boxed, true) &&
        login_merge(&files.real, &files.boxed, &history, &merge);
    verdict.boxed_is_outdated = verdict.is_merged ? merge.has_real_changes
                                                  : verdict.real_form == LOGIN_OPAQUE &&
                                                        was_replaced(&files.boxed, &history);

    const struct text *next = verdict.is_merged ? &merge.contents : &files.boxed;
    verdict.boxed_may_leave = (merge.has_box_changes || !verdict.boxed_is_outdated) &&
                              login_check_may_replace(&files.real, next, true);
    if (verdict.boxed_may_leave)
        export = login_check_export(&files.real, next, &layout.pins);
    require_fit(&export.contents);
    if (login_check_may_replace(&files.real, &export.contents, true))
        verdict.export = export.contents;
    reply_add(&login_verdict_record, &verdict);
    reply_fields(&export.withheld, LOGIN_FIELD_WITHHELD);
    reply_fields(&export.added, LOGIN_FIELD_NEW);
    reply_fields(&merge.dropped, LOGIN_FIELD_DROPPED);
    login_check_export_free(&export);
    login_merge_free(&merge);
    free(history.items);
}

void login_job_brokered(struct reader *request, const struct fdpass_fds *fds)
{
    autolayout struct login_layout layout = {.now_ms = (int64_t)time(NULL) * 1000};
    struct login_outcome out = {0};
    struct login_task task;
    struct error error;

    (void)fds;
    login_layout_take(&layout, request);
    if (!record_take(request, &login_task_record, &task))
        die("the scanner got no login");
    layout.file = task.file;
    if (task.action == LOGIN_MASK)
        login_mask(&layout, &task, &out);
    else if (task.action == LOGIN_ADOPT)
        login_adopt(&layout, &task, &out);
    else if (!login_store(&layout, &task, &out, &error))
        die_error(&error);
    require_fit(&out.result.contents);
    require_fit(&out.result.proposal);
    reply_add(&login_result_record, &out.result);
    reply_add_records(&out.records);
    login_outcome_free(&out);
}
