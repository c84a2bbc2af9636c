/* SPDX-License-Identifier: MIT */
#include "registry/carry.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "host/places.h"
#include "registry/scrub.h"

#define BLANKS " \t"

enum {
    MAX_KNOWN = 1000,
};

struct carried_file {
    char *path;
    char *place;
    struct text contents;
};

struct text *carry_new_file(struct discovery *discovery, const char *place)
{
    struct carried_file *file = xcalloc(1, sizeof(*file));

    file->path = xstrdup(place);
    file->place = xstrdup(place);
    text_add(&file->contents, "");
    vec_push(&discovery->files, file);
    return &file->contents;
}

void carry_folder(struct discovery *discovery, const char *path)
{
    if (discover_starts_box(discovery))
        record_add(&discovery->reply, &registry_file_record, &(struct registry_file){path, NULL});
}

struct text *carry_file(struct discovery *discovery, const char *path, const char *place)
{
    autotext struct text contents = {0};

    if (!discover_read(discovery, path, &contents))
        return NULL;
    if (strlen(text_string(&contents)) != contents.length) {
        discover_difference(discovery, DIFFERENCE_WARNS, path,
                            error_of("%s is left out, since it holds a NUL byte", path),
                            "save it as UTF-8");
        return NULL;
    }
    struct carried_file *file = xcalloc(1, sizeof(*file));
    file->path = xstrdup(path);
    file->place = xstrdup(place ?: path);
    text_add(&file->contents, text_string(&contents));
    vec_push(&discovery->files, file);
    return &file->contents;
}

struct text *carry_settings(struct discovery *discovery, const char *path, const char *place,
                            enum settings_dialect dialect, settings *list)
{
    struct text *contents = carry_file(discovery, path, place);
    size_t first = list->count;

    if (contents)
        discover_parse(discovery, path, contents, dialect, list);
    for (size_t i = first; i < list->count; i++)
        if (scrub_is_credential(list->items[i].key, list->items[i].value) &&
            *list->items[i].value != '$')
            carry_withhold(discovery, list->items[i].value);
    return contents;
}

static bool sets_key(const char *line, const char *key)
{
    const char *rest = string_after(line + strspn(line, "\"'"), key);

    return rest && *rest && strchr(BLANKS "=:[\"'", *rest);
}

bool carry_omit(struct text *contents, const char *key)
{
    autofree char *old = text_take(contents);
    size_t omitted_indent = SIZE_MAX;
    bool found = false;

    text_add(contents, "");
    for (const char *line = old, *end; *line; line = end) {
        size_t indent = strspn(line, BLANKS);

        end = strchrnul(line, '\n');
        end += *end != '\0';
        if (indent > omitted_indent && !memchr(line, '=', (size_t)(end - line)))
            continue;
        omitted_indent = sets_key(line + indent, key) ? indent : SIZE_MAX;
        found |= omitted_indent != SIZE_MAX;
        if (omitted_indent == SIZE_MAX)
            text_add_bytes(contents, line, (size_t)(end - line));
    }
    return found;
}

static struct setting *find_variable(struct discovery *discovery, const char *name)
{
    vec_each (variable, &discovery->variables)
        if (string_equal(variable->key, name))
            return variable;
    return NULL;
}

void carry_variable(struct discovery *discovery, const char *name, const char *value)
{
    struct setting *known = find_variable(discovery, name);
    char *copy = value ? xstrdup(value) : NULL;

    if (known) {
        free(known->value);
        known->value = copy;
    } else {
        vec_push(&discovery->variables, (struct setting){xstrdup(name), copy});
    }
}

void carry_variables(struct discovery *discovery, const char *glob)
{
    for (char **entry = environ; *entry; entry++) {
        autofree char *name = xstrndup(*entry, strcspn(*entry, "="));

        if (fnmatch(glob, name, FNM_CASEFOLD) == 0 && !find_variable(discovery, name))
            carry_variable(discovery, name, getenv(name));
    }
}

static void add_known(struct discovery *discovery, settings *list, const char *written,
                      const char *for_box)
{
    if (list->count >= MAX_KNOWN)
        die("%s has over %d credentials configured", discovery->tool, MAX_KNOWN);
    if (written && *written)
        vec_push(list, (struct setting){xstrdup(written), xstrdup(for_box)});
}

void carry_respell(struct discovery *discovery, const char *written, const char *for_box)
{
    add_known(discovery, &discovery->spellings, written, for_box);
}

void carry_withhold(struct discovery *discovery, const char *value)
{
    add_known(discovery, &discovery->withheld, value, SCRUB_WITHHELD);
}

/* The name in the reference that starts at `dollar`, which the caller owns; or NULL. */
static char *referred_name(const char *dollar)
{
    const char *name = string_after(dollar, "${env.") ?: string_after(dollar, "${") ?: dollar + 1;
    size_t length = strspn(name, NAME_LETTERS);

    return length > 0 && name[length] != '.' ? xstrndup(name, length) : NULL;
}

/* Each tool has one of these forms. */
static char *expand(const char *value)
{
    bool bare = *value == '$' && value[1 + strspn(value + 1, NAME_LETTERS)] == '\0';

    if (bare && getenv(value + 1))
        return xstrdup(getenv(value + 1));
    return discover_expand(value, strstr(value, "${env.") ? "${env." : "${");
}

/* A variable that holds a credential is carried only if that is brokered. */
static void carry_referred(struct discovery *discovery, const char *text,
                           const struct scrub *brokered)
{
    static const char *const boxs_own[] = {"HOME",  "LOGNAME", "PATH",   "PWD",
                                           "SHELL", "USER",    "TMPDIR", "XDG_*"};

    for (const char *at = text; (at = strchr(at, '$')); at++) {
        autofree char *name = referred_name(at);
        const char *value = name ? getenv(name) : NULL;
        bool wanted = value && !brokered;

        for (size_t i = 0; value && brokered && i < brokered->known.count; i++)
            wanted |= string_equal(brokered->known.items[i].key, value) &&
                      !string_equal(brokered->known.items[i].value, SCRUB_WITHHELD);
        for (size_t i = 0; wanted && i < ARRAY_LEN(boxs_own); i++)
            wanted = fnmatch(boxs_own[i], name, 0) != 0;
        if (wanted && !find_variable(discovery, name))
            carry_variable(discovery, name, value);
    }
}

static void list_withheld(struct discovery *discovery, struct scrub *scrub, const char *subject)
{
    bool no_preset = discovery->purpose == REGISTRY_SETTINGS;

    vec_each (key, &scrub->withheld)
        discover_difference(
            discovery, DIFFERENCE_LISTED, subject,
            error_of("%s: the credential in %s is withheld, since %s", subject,
                     string_equal(*key, subject) ? "it" : *key,
                     no_preset ? "no preset brokers it" : "it is for no registry in use"),
            no_preset ? "allow the package manager's preset"
                      : "use --secret NAME@HOST to broker one for another host");
    strings_free(&scrub->withheld);
}

static void finish_file(struct discovery *discovery, struct scrub *scrub,
                        const struct carried_file *file)
{
    autofree char *path = places_expand(file->path, "/");
    autotext struct text for_box = {0};

    scrub->replaced = false;
    scrub_file(scrub, text_string(&file->contents), &for_box);
    carry_referred(discovery, text_string(&for_box), NULL);
    carry_referred(discovery, text_string(&file->contents), scrub);
    list_withheld(discovery, scrub, path);
    if (scrub->replaced)
        discover_line(discovery, "hide", "%s", file->path);
    record_add(&discovery->reply, &registry_file_record,
               &(struct registry_file){file->place, text_string(&for_box)});
}

void carry_finish(struct discovery *discovery)
{
    struct scrub scrub = {.expand = expand};

    if (!discover_starts_box(discovery))
        return;
    vec_each (known, &discovery->withheld)
        add_known(discovery, &scrub.known, known->key, known->value);
    vec_each (known, &discovery->credentials)
        add_known(discovery, &scrub.known, known->value, known->placeholder);
    vec_each (known, &discovery->spellings)
        add_known(discovery, &scrub.known, known->key, known->value);
    vec_each (file, &discovery->files)
        finish_file(discovery, &scrub, *file);
    vec_each (variable, &discovery->variables) {
        if (!variable->value)
            continue;
        autofree char *for_box = scrub_variable(&scrub, variable->key, variable->value);

        list_withheld(discovery, &scrub, variable->key);
        record_add(&discovery->reply, &registry_setting_record,
                   &(struct registry_line){variable->key, for_box});
    }
    settings_free(&scrub.known);
}
