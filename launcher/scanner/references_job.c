/* SPDX-License-Identifier: MIT */
#include "scanner/references_job.h"

#include <stdlib.h>

#include "formats/references.h"
#include "proto/references_proto.h"
#include "scanner/reply.h"

void references_job(struct reader *request, const struct fdpass_fds *fds)
{
    __attribute__((cleanup(references_free))) references found = {0};
    struct reference_rules rules = {0};
    struct references_request file;

    (void)fds;
    for (struct reference_rule rule; record_take(request, &reference_rule_record, &rule);)
        vec_push(&rules.roles, rule);
    for (struct reference_scope scope; record_take(request, &reference_scope_record, &scope);)
        vec_push(&rules.scopes, scope);
    if (!record_take(request, &references_request_record, &file))
        die("the scanner got no file");
    reply_add(&references_result_record,
              &(struct references_result){references_find(file.text, file.format, &rules, &found)});
    vec_each (reference, &found)
        reply_add(&reference_record, reference);
    free(rules.roles.items);
    free(rules.scopes.items);
}
