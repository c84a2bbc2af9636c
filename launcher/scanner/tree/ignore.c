/* SPDX-License-Identifier: MIT */
#include "scanner/tree/ignore.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "formats/git/git_ignore.h"
#include "scanner/git_index_file.h"

enum {
    MAX_FILE_BYTES = 1 << 20,
    MAX_RULES = 10000,
};

struct ignore_rule {
    struct git_ignore pattern;
    size_t base; /* how much of a path names the pattern's folder, with the slash */
    /* Plain text with which every match starts and ends. It spares most calls of the matcher. */
    size_t head_length;
    const char *tail;
    size_t tail_length;
};

static void add_rule(struct ignore_rules *rules, const char *line, size_t base)
{
    struct ignore_rule rule = {.pattern = git_ignore_parse(line), .base = base};
    const char *glob = rule.pattern.glob;

    rule.head_length = strcspn(glob, "*?[\\");
    for (rule.tail = glob + strlen(glob); rule.tail > glob && !strchr("*?[]\\/", rule.tail[-1]);)
        rule.tail--;
    rule.tail_length = strlen(rule.tail);
    vec_push(&rules->list, rule);
}

void ignore_load(struct ignore_rules *rules, int dir, const char *name, const char *folder)
{
    autotext struct text contents = {0};

    if (!file_read(dir, name, MAX_FILE_BYTES, &contents))
        return;
    char *rest = contents.data + (string_after(contents.data, "\xef\xbb\xbf") ? 3 : 0);
    for (char *line; rules->list.count < MAX_RULES && (line = strsep(&rest, "\r\n"));)
        if (*line && *line != '#')
            add_rule(rules, line, strlen(folder) + !string_equal(folder, "/"));
}

void ignore_drop(struct ignore_rules *rules, size_t count)
{
    while (rules->list.count > count)
        free(rules->list.items[--rules->list.count].pattern.glob);
}

bool ignore_matches(const struct ignore_rules *rules, size_t first, const struct text *path,
                    bool is_folder)
{
    const char *end = path->data + path->length;
    const char *name = path_name(path->data);

    for (size_t i = rules->list.count; i-- > first;) {
        const struct ignore_rule *rule = &rules->list.items[i];
        const char *subject = rule->pattern.anchored ? path->data + rule->base : name;

        if ((rule->head_length && *subject != *rule->pattern.glob) ||
            (rule->tail_length && end[-1] != rule->tail[rule->tail_length - 1]) ||
            (size_t)(end - subject) < rule->tail_length ||
            memcmp(end - rule->tail_length, rule->tail, rule->tail_length) != 0 ||
            strncmp(subject, rule->pattern.glob, rule->head_length) != 0)
            continue;
        if (git_ignore_matches(&rule->pattern, subject, is_folder))
            return !rule->pattern.negated;
    }
    return false;
}

static void add_name(const struct git_index_entry *entry, void *names)
{
    vec_push((strings *)names, xstrdup(entry->name));
}

static bool is_sorted(const strings *names)
{
    for (size_t i = 1; i < names->count; i++)
        if (strcmp(names->items[i - 1], names->items[i]) > 0)
            return false;
    return true;
}

/* The first name that does not sort before `key`, or "". */
static const char *first_from(const strings *names, const char *key)
{
    size_t low = 0;

    for (size_t high = names->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (strcmp(names->items[middle], key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < names->count ? names->items[low] : "";
}

bool tracked_has(struct tracked *tracked, const char *path)
{
    if (!tracked->loaded) {
        tracked->loaded = true;
        git_index_file_visit(tracked->tree, add_name, &tracked->names);
        /* Only a split or a forged index is out of order. */
        if (!is_sorted(&tracked->names))
            strings_sort(&tracked->names);
    }
    const char *name = path_relative(path, tracked->tree);
    autofree char *inside = xasprintf("%s/", name);

    return string_equal(first_from(&tracked->names, name), name) ||
           string_after(first_from(&tracked->names, inside), inside);
}

void tracked_free(struct tracked *tracked)
{
    strings_free(&tracked->names);
    release_memory(&tracked->tree);
}
