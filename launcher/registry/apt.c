/* SPDX-License-Identifier: MIT */
/* apt's sources. The box sees them in /etc as they are, and needs only somewhere to keep lists. */
#include <string.h>

#include "base/file.h"
#include "host/host.h"
#include "host/places.h"
#include "registry/discover.h"

#define FOLDER "/.cache/agentjail-apt"
#define PARTS "/etc/apt/sources.list.d"
#define BLANKS " \t\r\n"

static size_t add_list(struct discovery *discovery, const char *path, bool is_mirror_list);

static void add_url(struct discovery *discovery, const char *url)
{
    const char *variable = strstr(url, "/$(ARCH)");
    autofree char *base = xstrndup(url, variable ? (size_t)(variable - url) : strlen(url));

    discover_allow_reading(discovery, base, NULL);
}

/* Returns how many of the words are sources. */
static size_t add_words(struct discovery *discovery, char *words, bool is_mirror_list)
{
    size_t count = 0;

    for (char *word; (word = strsep(&words, BLANKS));) {
        const char *mirrors = string_after(word, "mirror+file:");

        if (mirrors && !is_mirror_list) {
            count += add_list(discovery, mirrors, true);
        } else if (discover_is_url(word)) {
            add_url(discovery, word);
            count++;
        }
    }
    return count;
}

/* A source a line, or a mirror a line. */
static size_t add_list(struct discovery *discovery, const char *path, bool is_mirror_list)
{
    autotext struct text contents = {0};
    size_t count = 0;

    if (!discover_read(discovery, path, &contents))
        return 0;
    for (char *rest = contents.data, *line; (line = strsep(&rest, "\n"));)
        count += add_words(discovery, strsep(&line, "#"), is_mirror_list);
    return count;
}

/* Stanzas of fields, of which an indented line continues the last. An empty line ends each. */
static size_t add_stanzas(struct discovery *discovery, const char *path)
{
    autotext struct text contents = {0};
    autotext struct text urls = {0};
    const char *field = "";
    bool enabled = true;
    size_t count = 0;

    if (!discover_read(discovery, path, &contents))
        return 0;
    text_add(&contents, "\n");
    for (char *rest = contents.data, *line; (line = strsep(&rest, "\n"));) {
        if (!line[strspn(line, BLANKS)]) {
            count += enabled ? add_words(discovery, urls.data, false) : 0;
            text_free(&urls);
            enabled = true;
        } else if (*line != '#') {
            field = strchr(BLANKS, *line) ? field : strsep(&line, ":");
            if (line && strcasecmp(field, "URIs") == 0)
                text_printf(&urls, " %s", line);
            else if (line && strcasecmp(field, "Enabled") == 0)
                enabled = !strcasestr(line, "no") && !strcasestr(line, "false");
        }
    }
    return count;
}

void discover_apt(struct discovery *discovery)
{
    size_t count = add_list(discovery, "/etc/apt/sources.list", false);
    autodir DIR *folder = host_list(PARTS, HOST_CONTAINED);

    for (struct dirent *entry; folder && (entry = file_next_entry(folder));) {
        autofree char *path = path_join(PARTS, entry->d_name);

        if (*entry->d_name == '.')
            continue;
        if (string_ends_with(path, ".list"))
            count += add_list(discovery, path, false);
        else if (string_ends_with(path, ".sources"))
            count += add_stanzas(discovery, path);
    }
    if (count == 0)
        die("/etc/apt names no http:// or https:// source");
    discover_line(discovery, "env", "APT_CONFIG=%s" FOLDER "/apt.conf", places_home());
    discover_line(discovery, "write", "~" FOLDER "/apt.conf with Dir::State \"%s" FOLDER "\";",
                  places_home());
    discover_line(discovery, "write", "~" FOLDER "/apt.conf with Dir::Cache \"%s" FOLDER "\";",
                  places_home());
}
