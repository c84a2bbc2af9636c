/* SPDX-License-Identifier: MIT */
#include "scanner/home_jobs.h"

#include "formats/changed_keys.h"
#include "formats/json_file.h"
#include "proto/home_proto.h"
#include "scanner/reply.h"

void home_jobs_file(struct reader *request, const struct fdpass_fds *fds)
{
    struct home_file file;
    struct home_file_verdict verdict = {0};
    autofree char *key = NULL;

    (void)fds;
    if (!record_take(request, &home_file_record, &file))
        die("the scanner got no file");
    if (file.safety_keys) {
        key = changed_keys_match(&file.base, &file.contents, !file.is_toml, file.safety_keys);
        verdict.changed_key = key;
    } else if (!file.defaults) {
        verdict.is_truncated = json_file_is_truncated(&file.contents);
        verdict.keeps_boxed =
            !json_file_update(&file.boxed, &file.base, &file.contents, &verdict.merged);
    } else if (!json_file_merge(&file.contents, file.defaults, &verdict.merged)) {
        die("expected a JSON object, not \"%s\"", file.defaults);
    }
    reply_add(&home_file_verdict_record, &verdict);
    text_free(&verdict.merged);
}
