/* SPDX-License-Identifier: MIT */
#include "scanner/settings.h"

#include <string.h>

#include "formats/agent_settings.h"
#include "formats/assignments.h"
#include "formats/toml.h"
#include "proto/settings_proto.h"
#include "scanner/reply.h"

static void add_variable(const struct assignment *variable, void *list)
{
    autofree char *key = xasprintf(SETTINGS_DOTENV "%s", variable->name);
    autofree char *value = xstrndup(variable->value, variable->length);

    settings_add(list, key, value);
}

static void parse_dotenv(const char *text, settings *list)
{
    for (size_t length; *(text += strspn(text, " \t\r\n")); text += length) {
        length = strcspn(text, "\n");
        if (*text != '#')
            assignments_in_variables(text, length, add_variable, list);
    }
}

static void parse_settings(const struct settings_request *file)
{
    const char *text = string_after(file->text, "\xef\xbb\xbf") ?: file->text;
    struct settings_result result = {0};
    autosettings settings list = {0};

    if (file->format == SETTINGS_FORMAT_PATHS)
        agent_settings_paths(text, SETTINGS_MAX_PATHS, &list);
    else if (file->format == SETTINGS_FORMAT_DOTENV)
        parse_dotenv(text, &list);
    else if (file->format == SETTINGS_FORMAT_TOML)
        toml_parse(text, &list);
    else if (!agent_settings_json(text, file->format == SETTINGS_FORMAT_JSONC, &list))
        result.error = "it is not a JSON object";
    vec_each (setting, &list)
        reply_add(&setting_record, setting);
    reply_add(&settings_result_record, &result);
}

static void parse_policy(const struct text *bytes)
{
    __attribute__((cleanup(syntax_free))) syntax_lines lines = {0};
    struct settings_result result = {0};
    struct error error;

    if (!syntax_parse(text_string(bytes), bytes->length, &lines, &result.line, &error))
        result.error = error.what;
    vec_each (line, &lines)
        reply_add(&syntax_line_record, line);
    reply_add(&settings_result_record, &result);
}

void settings_job(struct reader *request, const struct fdpass_fds *fds)
{
    struct settings_request file;
    struct settings_policy policy;

    (void)fds;
    if (record_take(request, &settings_request_record, &file))
        parse_settings(&file);
    else if (record_take(request, &settings_policy_record, &policy))
        parse_policy(&policy.bytes);
}
