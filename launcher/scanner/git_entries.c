/* SPDX-License-Identifier: MIT */
#include "scanner/git_entries.h"

#include <fnmatch.h>
#include <string.h>

#include "base/path.h"
#include "formats/git/git_config.h"
#include "formats/git/git_url.h"
#include "proto/git_config_proto.h"
#include "scanner/git_load.h"
#include "scanner/git_script.h"
#include "scanner/reply.h"

/* Any value of these is a credential, or may well contain one. */
static const char *const secret_keys[] = {
    "http.*extraheader", "*.*password", "*.pass",    "*.smtppass",
    "*.*token",          "*.*secret",   "*.*apikey", "*.*api-key",
};

static bool is_secret(const struct git_setting *setting)
{
    const char *value = setting->value ? setting->value : "";

    for (size_t i = 0; i < ARRAY_LEN(secret_keys); i++)
        if (fnmatch(secret_keys[i], setting->key, 0) == 0 && !string_after(setting->key, "alias."))
            return true;
    /* A proxy needs no scheme before its "user:password@". */
    return git_setting_has_credential(setting) ||
           (string_ends_with(setting->key, ".proxy") && strchr(value, '@'));
}

/* The URL in a key such as "http.URL.extraheader", without a credential; or NULL. */
static char *url_in(const char *key)
{
    const char *first = strchr(key, '.');
    const char *last = strrchr(key, '.');
    autofree char *url = first != last ? xstrndup(first + 1, (size_t)(last - first) - 1) : NULL;

    return url ? git_url_redacted(url) : NULL;
}

static void keep_first(const char *path, bool runs, void *context)
{
    char **first = context;

    if (runs && !*first)
        *first = xstrdup(path);
}

static char *what_it_runs(const struct git_setting *setting, const char *tree)
{
    autofree char *folder = path_join(tree, ".git");
    const char *key = setting->key;
    char *first = NULL;

    if (string_equal(key, "core.hookspath") || string_equal(key, "init.templatedir"))
        return git_config_path(setting->value, tree);
    if (fnmatch("include*.path", key, 0) == 0)
        return git_config_path(setting->value, folder);
    git_script_list(setting, tree, keep_first, &first);
    return first;
}

static void send_entry(const struct git_piece *piece, const struct config_request *request)
{
    const struct git_setting *setting = &piece->setting;
    struct config_entry entry = {piece->heading ? ENTRY_HEADING : ENTRY_SETTING, setting->key,
                                 setting->value, .start = (uint32_t)piece->start,
                                 .end = (uint32_t)piece->end};
    autofree char *runs =
        request->tree && setting->value ? what_it_runs(setting, request->tree) : NULL;
    autofree char *url = NULL;
    char host[HOSTNAME_SIZE];

    if (!piece->heading && request->redact && is_secret(setting)) {
        url = setting->value ? git_url_redacted(setting->value) : NULL;
        bool clean = url && !is_secret(&(struct git_setting){setting->key, url});

        entry.kind = clean ? ENTRY_REDACTED : ENTRY_SECRET;
        entry.value = clean ? url : NULL;
        url = url ? url : url_in(setting->key);
    }
    if ((url || entry.value) && git_url_host(url ? url : entry.value, host, &entry.port))
        entry.host = host;
    entry.leads_to = runs;
    reply_add(&config_entry_record, &entry);
}

struct reading {
    struct config_request file;
    size_t fault; /* the offset of the first thing that git refuses, or SIZE_MAX */
};

static void visit(const struct git_piece *piece, void *context)
{
    struct reading *reading = context;
    const char *key = piece->setting.key;

    if (reading->fault != SIZE_MAX)
        return;
    /* git reads a key with no section, but can neither use nor write one. */
    if (*key != '.' && strchr(key, '.'))
        send_entry(piece, &reading->file);
    else if (!reading->file.redact)
        reading->fault = piece->start;
}

void git_entries_job(struct reader *request, const struct fdpass_fds *fds)
{
    struct reading reading = {.fault = SIZE_MAX};
    struct config_fault fault = {1};
    size_t stopped;

    (void)fds;
    if (!record_take(request, &config_request_record, &reading.file))
        die("the scanner got a malformed request");
    const char *bytes = text_string(&reading.file.bytes);
    size_t length = strnlen(bytes, reading.file.bytes.length);
    bool whole = git_config_walk(bytes, length, visit, &reading, &stopped) == GIT_WALK_DONE &&
                 length == reading.file.bytes.length;
    if (whole && reading.fault == SIZE_MAX)
        return;
    for (size_t i = 0; i < stopped && i < reading.fault; i++)
        fault.line += bytes[i] == '\n';
    reply_add(&config_fault_record, &fault);
}
