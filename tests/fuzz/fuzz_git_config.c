/* SPDX-License-Identifier: MIT */
/*
 * git's config, which reads the same once it is written out again. Its includes, the scripts in its
 * command lines and a pointer file with the same bytes all give absolute paths.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "formats/git/git_url.h"
#include "scanner/git_load.h"
#include "scanner/git_repository.h"
#include "scanner/git_script.h"
#include "scanner/reply.h"
#include "tests/fuzz/fuzz.h"

static const struct text *file;

/* Every file has the same contents, so an include includes itself. */
bool __wrap_scope_read(const char *path, size_t limit, struct text *out)
{
    (void)path;
    errno = EFBIG;
    if (file->length <= limit)
        text_add_bytes(out, file->data, file->length);
    return file->length <= limit;
}

char *__wrap_reply_ask(const struct scanner_question *question)
{
    return *question->subject == 'a' ? xstrdup("/home/a") : NULL;
}

static void check_script(const char *path, bool runs, void *context)
{
    (void)runs;
    (void)context;
    require(*path == '/');
}

static void check_url(const char *url)
{
    autofree char *redacted = git_url_redacted(url);
    char host[HOSTNAME_SIZE];
    uint16_t port;

    require(!redacted || strlen(redacted) <= strlen(url));
    require(!git_url_host(url, host, &port) || (port > 0 && strcasestr(url, host)));
}

static void check_settings(const struct git_config *config)
{
    autoconfig struct git_config again = {0};
    autotext struct text written = {0};
    VEC(struct git_setting) kept = {0};

    vec_each (setting, &config->settings) {
        git_setting_runs(setting);
        git_script_list(setting, "/tree", check_script, NULL);
        git_setting_has_credential(setting);
        free(git_setting_name(setting));
        git_config_enabled(config, setting->key);
        if (setting->value)
            git_glob(setting->value, setting->key, file->length % 2);
        check_url(setting->value ? setting->value : setting->key);
        /* git takes a key before any section, or one cut short by a NUL, but cannot write it. */
        if (!strchr(setting->key, '.') || strlen(file->data) < file->length)
            continue;
        git_config_format(&written, setting, kept.count ? kept.items[kept.count - 1].key : NULL);
        vec_push(&kept, *setting);
    }
    require(git_config_parse(text_string(&written), written.length, &again));
    require(again.settings.count == kept.count);
    for (size_t i = 0; i < kept.count; i++) {
        const struct git_setting *one = &kept.items[i];
        const struct git_setting *other = &again.settings.items[i];

        require(string_equal(one->key, other->key) && !one->value == !other->value);
        require(!one->value || string_equal(one->value, other->value));
    }
    free(kept.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autoconfig struct git_config config = {0};
    autotext struct text contents = {0};

    text_add_bytes(&contents, data, size);
    file = &contents;
    git_config_parse((const char *)data, size, &config);
    check_settings(&config);

    autoconfig struct git_config loaded = {0};
    git_config_load(&loaded, "/nonexistent/config", NULL);
    vec_each (path, &loaded.files)
        require(**path == '/');

    autofree char *folder = git_read_pointer("/nonexistent", ".git", "gitdir: ");
    require(!folder || folder[0] == '/');
    return 0;
}
