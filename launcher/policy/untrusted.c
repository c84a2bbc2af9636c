/* SPDX-License-Identifier: MIT */
#include "policy/untrusted.h"

#include "host/scan.h"

enum {
    LIMIT_MS = 30000,
    LIMIT_BYTES = 64 << 20,
};

static struct scan scan;

static struct reader run_job(const struct record_type *type, const void *request, const char *name)
{
    autotext struct text records = {0};

    record_add(&records, type, request);
    if (!scan_run(&scan, &(struct scan_job){.type = SCANNER_SETTINGS,
                                            .request = &records,
                                            .limit_ms = LIMIT_MS,
                                            .limit_bytes = LIMIT_BYTES}))
        die_because(&scan.error, "cannot read %s", name);
    return scan_reply(&scan);
}

static struct settings_result take_result(struct reader *reply, const char *name)
{
    struct settings_result result;

    if (!record_take(reply, &settings_result_record, &result) || !record_all_taken(reply))
        die("cannot read %s: the scanner's reply is malformed", name);
    return result;
}

bool untrusted_settings(struct settings_request request, const char *name, settings *list)
{
    struct reader reply = run_job(&settings_request_record, &request, name);

    for (struct setting setting; record_take(&reply, &setting_record, &setting);)
        settings_add(list, setting.key, setting.value);
    return !take_result(&reply, name).error;
}

bool untrusted_policy(const struct text *contents, const char *name, syntax_lines *lines,
                      struct error *error)
{
    struct reader reply =
        run_job(&settings_policy_record, &(struct settings_policy){*contents}, name);

    for (struct syntax_line line; record_take(&reply, &syntax_line_record, &line);)
        vec_push(lines, (struct syntax_line){line.number, xstrdup(line.key), xstrdup(line.value),
                                             line.alone, line.indented});
    struct settings_result result = take_result(&reply, name);
    return !result.error || error_set(error, "%s:%u: %s", name, result.line, result.error);
}

void untrusted_close(void)
{
    scan_close(&scan);
}
