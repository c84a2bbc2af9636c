#include "scanner/home_jobs.h"

#include "formats/json_file.h"
#include "formats/login_check.h"
#include "proto/home_proto.h"
#include "scanner/reply.h"

static const enum login_form forms[] = {
    [LOGIN_CHECK_BROKEN] = LOGIN_BROKEN,
    [LOGIN_CHECK_SIGNED_OUT] = LOGIN_SIGNED_OUT,
    [LOGIN_CHECK_JSON] = LOGIN_JSON,
    [LOGIN_CHECK_OPAQUE] = LOGIN_OPAQUE,
};

static void reply_fields(const strings *names, bool withheld)
{
    vec_each (name, names) {
        autofree char *shortened = xstrndup(*name, LOGIN_MAX_FIELD_NAME);

        reply_add(&login_field_record, &(struct login_field){shortened, withheld});
    }
}

void home_jobs_login(struct reader *request, const struct fdpass_fds *fds)
{
    __attribute__((cleanup(strings_free))) strings pins = {0};
    struct login_files files;

    (void)fds;
    for (struct login_pin pin; record_take(request, &login_pin_record, &pin);)
        vec_push(&pins, xstrdup(pin.pattern));
    if (!record_take(request, &login_files_record, &files))
        die("the scanner got no login");

    struct login_verdict verdict = {.real_form = forms[login_check_form(&files.real)]};
    /* Only JSON shows by its syntax that the writer has finished. */
    verdict.boxed_is_unfinished =
        files.boxed_has_writer && login_check_form(&files.boxed) != LOGIN_CHECK_JSON;
    if (verdict.boxed_is_unfinished)
        files.boxed = (struct text){0};
    verdict.real_may_enter = login_check_may_replace(&files.boxed, &files.real, false);
    verdict.boxed_may_leave = login_check_may_replace(&files.real, &files.boxed, true);

    struct login_check_export export = {0};
    if (verdict.boxed_may_leave)
        export = login_check_export(&files.real, &files.boxed, &pins);
    if (export.contents.length > LOGIN_MAX_BYTES)
        die("it would grow past %d bytes", LOGIN_MAX_BYTES);
    if (login_check_may_replace(&files.real, &export.contents, true))
        verdict.export = export.contents;
    reply_add(&login_verdict_record, &verdict);
    reply_fields(&export.withheld, true);
    reply_fields(&export.added, false);
    login_check_export_free(&export);
}

void home_jobs_file(struct reader *request, const struct fdpass_fds *fds)
{
    struct home_file file;
    struct home_file_verdict verdict = {0};

    (void)fds;
    if (!record_take(request, &home_file_record, &file))
        die("the scanner got no file");
    if (!file.defaults) {
        verdict.is_truncated = json_file_is_truncated(&file.contents);
        verdict.keeps_boxed =
            !json_file_update(&file.boxed, &file.base, &file.contents, &verdict.merged);
    } else if (!json_file_merge(&file.contents, file.defaults, &verdict.merged)) {
        die("expected a JSON object, not \"%s\"", file.defaults);
    }
    reply_add(&home_file_verdict_record, &verdict);
    text_free(&verdict.merged);
}
