/* SPDX-License-Identifier: MIT */
#include "policy/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/input.h"
#include "base/path.h"
#include "base/policy_syntax.h"
#include "host/host.h"
#include "host/install.h"
#include "host/places.h"
#include "policy/difference.h"
#include "policy/machine.h"
#include "policy/options.h"
#include "policy/untrusted.h"
#include "policy/values.h"

enum {
    USUAL_SIZE = 8192, /* so that one read takes a whole file */
};

bool source_may_exist(const char *path)
{
    return path_exists(path) || (errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG);
}

/* Whether a line without a key goes on with the rules of the line before it. */
static bool continues(const struct syntax_line *item, const struct option_spec *last)
{
    return !*item->key && last && (last->apply == values_rule || last->apply == values_ceiling) &&
           (item->indented || item->number == item[-1].number + 1);
}

/* A switch that was meant as one more key to lock would be turned on. */
static bool strays_from_lock(const struct syntax_line *item, const struct line *before)
{
    return before->option->apply == machine_check_lock &&
           (!*item->key ||
            (item->alone && (item->indented || string_ends_with(before->value, ","))));
}

/* "NAME:NUMBER". Every start makes hundreds, and printf() is slow. */
static char *origin_of(const char *name, unsigned number)
{
    char digits[16] = "";
    char *first = digits + sizeof(digits) - 1;

    do
        *--first = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    *--first = ':';
    char *origin = xrealloc(NULL, strlen(name) + sizeof(digits), 1);
    stpcpy(stpcpy(origin, name), first);
    return origin;
}

static bool add_lines(const syntax_lines *parsed, const char *name, enum layer layer, lines *out,
                      struct error *error)
{
    const struct option_spec *last = NULL;
    struct error cause;

    vec_each (item, parsed) {
        const struct option_spec *option = continues(item, last) ? last : options_find(item->key);

        if (last && out->count > 0 && strays_from_lock(item, &out->items[out->count - 1]))
            return error_set_with_fix(
                error,
                error_of("%s:%u: a list of locks cannot go on in the next line", name,
                         item->number),
                "start this line with \"lock =\", or write it as KEY = VALUE");
        /* What stands before an "@" may be a password. */
        if (!option && !*item->key)
            return error_set(error, "%s:%u: this line has no key (did you mean \"%s = %.80s\"?)",
                             name, item->number,
                             last && last->apply == values_path ? last->name : "allow",
                             *item->value && strchr(item->value + 1, '@') ? "..." : item->value);
        if (!option)
            return error_set(error, "%s:%u: unknown key \"%.80s\" (did you mean \"%s\"?)", name,
                             item->number, item->key, options_nearest(item->key));
        if (option->flags & OPTION_ARGUMENT_ONLY)
            return error_set(error, "%s:%u: \"%s\" is for the command line only", name,
                             item->number, option->name);
        if (!(option->flags & OPTION_FREE_TEXT) && !syntax_tidy_words(item->value, &cause))
            return error_set_because(error, &cause, "%s:%u", name, item->number);
        last = option;
        if (!*item->value && item + 1 < parsed->items + parsed->count && continues(item + 1, last))
            continue;
        if (!*item->value && (option->argument || !item->alone))
            return error_set(error, "%s:%u: \"%s\" needs a value: %s = %s", name, item->number,
                             option->name, option->name, option->argument ?: "yes or no");
        vec_push(out, (struct line){option, take_memory(&item->value),
                                    origin_of(name, item->number), layer});
    }
    return true;
}

bool source_parse(const struct text *contents, const char *name, enum layer layer, lines *out,
                  struct error *error)
{
    __attribute__((cleanup(syntax_free))) syntax_lines parsed = {0};
    unsigned number;

    if (!syntax_parse(text_string(contents), contents->length, &parsed, &number, error))
        return error_set_because(error, error, "%s:%u", name, number);
    return add_lines(&parsed, name, layer, out, error);
}

bool source_parse_untrusted(const struct text *contents, const char *name, enum layer layer,
                            lines *out, struct error *error)
{
    __attribute__((cleanup(syntax_free))) syntax_lines parsed = {0};

    return untrusted_policy(contents, name, &parsed, error) &&
           add_lines(&parsed, name, layer, out, error);
}

bool source_read(struct policy *policy, const char *path, enum layer layer, lines *out,
                 struct error *error)
{
    autotext struct text contents = {0};
    bool shipped = path_within(path, install_data());
    autofree char *name = shipped              ? xstrdup(path_relative(path, install_data()))
                          : machine_owns(path) ? xstrdup(path)
                                               : places_abbreviate(path, policy->folder);
    autoclose int fd = host_open(path, O_RDONLY, HOST_ANY);
    struct error cause;
    struct stat info;

    text_reserve(&contents, USUAL_SIZE);
    if (!input_read(fd, SYNTAX_MAX_FILE, &contents, &cause))
        return error_set_because(error, &cause, "cannot read the policy file %s", name);
    if (contents.length == 0 && fstat(fd, &info) == 0 && S_ISFIFO(info.st_mode))
        report("the policy file %s is a pipe that gave no text; did its writer fail?", name);
    if (!shipped)
        vec_push(&policy->files, xstrdup(path));
    return source_parse(&contents, name, layer, out, error);
}

char *source_find_shared(const char *own_folder, const char *shipped_folder, const char *name)
{
    if (strchr(name, '/'))
        return NULL;
    autofree char *machines =
        machine_folder() ? xasprintf("%s/%s/%s.conf", machine_folder(), own_folder, name) : NULL;
    autofree char *shipped = xasprintf("%s/%s/%s.conf", install_data(), shipped_folder, name);

    return machines && source_may_exist(machines) ? take_memory(&machines)
           : path_exists(shipped)                 ? take_memory(&shipped)
                                                  : NULL;
}

char *source_find(const char *own_folder, const char *shipped_folder, const char *name)
{
    if (strchr(name, '/'))
        return NULL;
    autofree char *own = xasprintf("%s/%s/%s.conf", places_config(), own_folder, name);
    autofree char *shared = source_find_shared(own_folder, shipped_folder, name);

    if (!source_may_exist(own))
        return take_memory(&shared);
    if (!shared || path_within(shared, install_data()))
        return take_memory(&own);
    difference_add(DIFFERENCE_WARNS, own,
                   error_of("%s is not read, because the machine has %s", own, shared),
                   "give yours another name");
    return take_memory(&shared);
}

static void add_names(const char *parent, const char *name, strings *names)
{
    autofree char *path = path_join(parent, name);
    autodir DIR *folder = host_list(path, HOST_ANY);

    for (struct dirent *entry; folder && (entry = file_next_entry(folder));) {
        if (entry->d_name[0] == '.' || !string_ends_with(entry->d_name, ".conf"))
            continue;
        autofree char *stem = xstrndup(entry->d_name, strlen(entry->d_name) - strlen(".conf"));
        if (!strings_contain(names, stem))
            vec_push(names, take_memory(&stem));
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* What an editor or a package manager leaves, or a file that was renamed to turn it off. */
static bool is_set_aside(const char *name)
{
    return strchr(".#", *name) || string_after(name, "README") || string_ends_with(name, "~") ||
           (strstr(name, ".conf.") && !string_ends_with(name, ".txt"));
}

void source_add_folder(const char *folder, strings *files)
{
    size_t first = files->count;

    if (!source_may_exist(folder))
        return;
    autodir DIR *listing = host_list(folder, HOST_ANY);
    if (!listing)
        die_errno("cannot read %s, a folder of policy files", folder);
    for (const struct dirent *entry; (entry = file_next_entry(listing));) {
        autofree char *path = path_join(folder, entry->d_name);

        if (*entry->d_name != '.' && string_ends_with(path, ".conf"))
            vec_push(files, take_memory(&path));
        else if (!is_set_aside(entry->d_name))
            difference_add(DIFFERENCE_WARNS, path, error_of("%s is not read", path),
                           "end its name in .conf, or move it away");
    }
    if (files->count > first)
        qsort(files->items + first, files->count - first, sizeof(*files->items), by_name);
}

char *source_list(const char *own_folder, const char *shipped_folder, const char *lead)
{
    __attribute__((cleanup(strings_free))) strings names = {0};
    struct text list = {0};

    add_names(install_data(), shipped_folder, &names);
    if (machine_folder())
        add_names(machine_folder(), own_folder, &names);
    add_names(places_config(), own_folder, &names);
    if (names.count > 0)
        qsort(names.items, names.count, sizeof(*names.items), by_name);
    vec_each (name, &names)
        text_printf(&list, "%s%s%s", list.length ? ", " : "", lead, *name);
    return text_take(&list);
}
