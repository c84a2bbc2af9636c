/* SPDX-License-Identifier: MIT */
/* The file is only searched for words, so nothing in it enters a box or a message. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "host/host.h"
#include "registry/discover.h"

enum {
    MAX_FILE = 1 << 20,
};

enum loss {
    LOSES_NOTHING,
    LOSES_REGISTRY,
    LOSES_SAFETY,
};

/* Parts of the tools' keys, in lower case and without signs. */
static const char *const safety_words[] = {
    "scripts", "hashes",       "onlybinary", "nobuild",     "releaseage",  "agegate",
    "before",  "excludenewer", "priorto",    "frozen",      "immutable",   "hardened",
    "offline", "builtdep",     "depbuilds",  "allowbuilds", "trustpolicy", "allowgit",
    "goflags", "sumdb",        "checksum",   "verif",       "scanner",
};
static const char *const registry_words[] = {
    "registr",   "index",       "mirror",    "goproxy",   "gonoproxy",
    "goprivate", "replacewith", "repositor", "findlinks", "scopes",
};

static bool has_word(const char *key, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(key, words[i]))
            return true;
    return false;
}

static enum loss loss_in(const char *line)
{
    autotext struct text key = {0};

    line += strspn(line, " \t");
    /* Comments, and npm's logins. */
    if (*line == '#' || *line == ';' || string_after(line, "//"))
        return LOSES_NOTHING;
    /* XML and scripts have several keys on a line. */
    const char *end = line + strcspn(line, strpbrk(line, "<{") ? "" : " \t=");
    for (const char *at = line; at < end; at++)
        if (isalpha((unsigned char)*at))
            text_add_bytes(&key, &(char){(char)tolower((unsigned char)*at)}, 1);
    if (has_word(text_string(&key), safety_words, ARRAY_LEN(safety_words)))
        return LOSES_SAFETY;
    return has_word(text_string(&key), registry_words, ARRAY_LEN(registry_words)) ? LOSES_REGISTRY
                                                                                  : LOSES_NOTHING;
}

static enum loss loss_of(const char *path)
{
    autotext struct text contents = {0};
    enum loss worst = LOSES_NOTHING;

    /* Gradle's folder of init scripts is there to choose repositories. */
    if (path_is_folder(path))
        return string_ends_with(path, "/init.d") ? LOSES_REGISTRY : LOSES_NOTHING;
    if (!host_read(path, HOST_ANY, MAX_FILE, &contents))
        return errno == EFBIG ? LOSES_SAFETY : LOSES_NOTHING;
    for (char *rest = contents.data, *line; (line = strsep(&rest, "\n"));) {
        enum loss loss = loss_in(line);

        worst = loss > worst ? loss : worst;
    }
    return worst;
}

void discover_report_skipped(struct discovery *discovery, const char *path)
{
    autofree char *folder = path_parent(path);
    autofree char *real_folder = path_canonical(folder);
    /* In one of this run's places, the tool reads the file for itself. */
    enum loss loss = discover_starts_box(discovery) && !host_box_writes(real_folder)
                         ? loss_of(path)
                         : LOSES_NOTHING;
    struct error cause;

    if (loss < (discovery->may_download ? LOSES_REGISTRY : LOSES_SAFETY) ||
        host_trusts(path, HOST_TRUSTED, &cause)) {
        record_add(&discovery->reply, &registry_skipped_record,
                   &(struct registry_text){(char *)path});
        return;
    }
    autofree char *name = string_escaped(path);
    autotext struct text fix = {0};

    text_add(&fix, "go on without it with --hide ");
    text_add_shell(&fix, path);
    text_printf(&fix, ", or %s", cause.fix);
    discover_difference(discovery, DIFFERENCE_STOPS, path,
                        error_of("%s has %s, and is not used: %s", name,
                                 loss == LOSES_SAFETY ? "a safety setting" : "a choice of registry",
                                 cause.what),
                        fix.data);
}
