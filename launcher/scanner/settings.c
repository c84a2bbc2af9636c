#include "scanner/settings.h"

#include "formats/agent_settings.h"
#include "formats/toml.h"
#include "proto/settings_proto.h"
#include "scanner/reply.h"

void settings_job(struct reader *request, const struct fdpass_fds *fds)
{
    struct settings_request file;
    struct settings_result result = {.valid = true};
    autosettings settings list = {0};

    (void)fds;
    if (!record_take(request, &settings_request_record, &file))
        die("the scanner got a malformed request");
    const char *text = string_after(file.text, "\xef\xbb\xbf") ?: file.text;

    if (file.format == SETTINGS_FORMAT_PATHS)
        agent_settings_paths(text, SETTINGS_MAX_PATHS, &list);
    else if (file.format == SETTINGS_FORMAT_TOML)
        toml_parse(text, &list);
    else
        result.valid = agent_settings_json(text, file.format == SETTINGS_FORMAT_JSONC, &list);
    vec_each (setting, &list)
        reply_add(&setting_record, setting);
    reply_add(&settings_result_record, &result);
}
