/* SPDX-License-Identifier: MIT */
#include "review/config/config_file.h"

#include <stdlib.h>
#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

static void free_values(void *values)
{
    free(((config_values *)values)->items);
    free(values);
}

void config_file_free(struct config_file *file)
{
    text_free(&file->bytes);
    text_free(&file->records);
    free(file->entries.items);
    table_free(&file->keys, free_values);
    *file = (struct config_file){0};
}

const char *config_name(const char *key)
{
    const char *dot = strrchr(key, '.');

    return dot ? dot + 1 : key;
}

size_t config_section_length(const char *key)
{
    return (size_t)(config_name(key) - key);
}

bool config_same_section(const char *a, const char *b)
{
    size_t length = config_section_length(a);

    return length == config_section_length(b) && memcmp(a, b, length) == 0;
}

/* Whether git would read the same key from the text that is written for it. */
static bool can_be_written(const struct config_entry *entry)
{
    const char *key = entry->key;
    const char *name = config_name(key);

    return key[strspn(key, NAME_CHARACTERS)] == '.' && *key != '.' && !strchr(key, '\n') &&
           !name[strspn(name, NAME_CHARACTERS)] && (entry->kind == ENTRY_HEADING || *name >= 'a');
}

bool config_file_decode(struct config_file *file)
{
    struct reader in = reader_over(text_string(&file->records), file->records.length);
    struct config_fault fault = {0};
    uint32_t end = 0;

    for (struct config_entry entry; record_take(&in, &config_entry_record, &entry);) {
        if (entry.start < end || entry.end < entry.start || entry.end > file->bytes.length ||
            !can_be_written(&entry))
            return false;
        end = entry.end;
        vec_push(&file->entries, entry);
    }
    record_take(&in, &config_fault_record, &fault);
    file->bad_line = fault.line;
    vec_each (entry, &file->entries) {
        config_values *values = table_get_string(&file->keys, entry->key);

        if (!values)
            table_put_string(&file->keys, entry->key, values = xcalloc(1, sizeof(*values)));
        if (entry->kind == ENTRY_SETTING || entry->kind == ENTRY_REDACTED)
            vec_push(values, entry);
    }
    return record_all_taken(&in);
}

const config_values *config_file_get(const struct config_file *file, const char *key)
{
    static const config_values none;
    const config_values *values = table_get_string(&file->keys, key);

    return values ? values : &none;
}

static bool same_value(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

bool config_values_equal(const config_values *a, const config_values *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (!same_value(a->items[i]->value, b->items[i]->value))
            return false;
    return a->count == b->count;
}

config_changes config_compare(const struct config_file *base, const struct config_file *copy,
                              const struct config_file *real)
{
    const struct config_file *sides[] = {base, copy};
    config_changes changes = {0};

    for (size_t side = 0; side < ARRAY_LEN(sides); side++) {
        vec_each (entry, &sides[side]->entries) {
            const config_values *before = config_file_get(base, entry->key);
            const config_values *after = config_file_get(copy, entry->key);
            const config_values *now = config_file_get(real, entry->key);
            const config_values *first = before->count > 0 ? before : after;

            if (first->count == 0 || first->items[0] != entry ||
                config_values_equal(before, after) || config_values_equal(now, after))
                continue;
            vec_push(&changes,
                     (struct config_change){entry->key, before, after,
                                            config_values_equal(before, now) ? CONFIG_HELD
                                                                             : CONFIG_CONFLICTS});
        }
    }
    return changes;
}

const struct config_change *config_find(const config_changes *changes, const char *key)
{
    vec_each (change, changes)
        if (strcmp(change->key, key) == 0)
            return change;
    return NULL;
}

struct writer {
    struct text *out;
    const struct config_file *file;
    const config_changes *changes;
    enum config_form form;
    const char *section; /* a key of the section that is open in `out` */
};

static void add_quoted(struct text *out, const char *string, size_t length, bool quotes)
{
    text_add(out, quotes ? "\"" : "");
    for (size_t i = 0; i < length; i++) {
        text_add(out, strchr("\"\\\n", string[i]) ? "\\" : "");
        text_add_bytes(out, string[i] == '\n' ? "n" : &string[i], 1);
    }
    text_add(out, quotes ? "\"" : "");
}

/* Starts a line in the section of `key`. */
static void begin_line(struct writer *writer, const char *key)
{
    struct text *out = writer->out;
    size_t first = strcspn(key, ".");
    size_t length = config_section_length(key);

    if (out->length > 0 && out->data[out->length - 1] != '\n')
        text_add(out, "\n");
    if (!writer->section || !config_same_section(writer->section, key)) {
        text_printf(out, "[%.*s%s", (int)first, key, length > first + 1 ? " " : "");
        if (length > first + 1)
            add_quoted(out, key + first + 1, length - first - 2, true);
        text_add(out, "]\n");
    }
    writer->section = key;
    text_add(out, "\t");
}

/* The real setting of which the box saw `wanted`, if it stays or was renamed with its section. */
static const struct config_entry *original_of(const struct writer *writer,
                                              const struct config_entry *wanted)
{
    vec_each (entry, &writer->file->entries) {
        if (entry->kind != ENTRY_REDACTED || !same_value(entry->value, wanted->value) ||
            !string_equal(config_name(entry->key), config_name(wanted->key)))
            continue;
        const struct config_change *change = config_find(writer->changes, entry->key);
        if (change && (change->after->count == 0 || string_equal(entry->key, wanted->key)))
            return entry;
    }
    return NULL;
}

static void add_setting(struct writer *writer, const struct config_entry *entry)
{
    const struct config_entry *old =
        writer->form == CONFIG_EXACT ? original_of(writer, entry) : NULL;
    const char *value = entry->value;

    begin_line(writer, entry->key);
    if (old) {
        text_add_bytes(writer->out, writer->file->bytes.data + old->start, old->end - old->start);
        return;
    }
    text_printf(writer->out, "%s%s", config_name(entry->key), value ? " = " : "");
    if (value)
        add_quoted(writer->out, value, strlen(value),
                   *value == ' ' || string_ends_with(value, " ") || strpbrk(value, "#;\t\r\v\f"));
    text_add(writer->out, "\n");
}

static void add_values(struct writer *writer, const struct config_change *change)
{
    vec_each (entry, change->after)
        add_setting(writer, *entry);
}

/* Adds the keys that the file lacks: those of a section that ends here, or else all the rest. */
static void add_new_keys(struct writer *writer, const char *section, bool *added)
{
    vec_each (change, writer->changes) {
        bool *done = &added[change - writer->changes->items];

        if (*done || (section && !config_same_section(section, change->key)) ||
            config_file_get(writer->file, change->key)->count > 0)
            continue;
        *done = true;
        add_values(writer, change);
    }
}

/* As git does, a heading goes with the last of its settings. */
static bool is_emptied(const struct writer *writer, const struct config_entry *heading)
{
    const struct config_entry *end = writer->file->entries.items + writer->file->entries.count;
    const struct config_entry *entry = heading + 1;

    for (; entry < end && entry->kind != ENTRY_HEADING; entry++) {
        const struct config_change *change = config_find(writer->changes, entry->key);

        if (entry->kind == ENTRY_SECRET || !change || change->after->count > 0)
            return false;
    }
    return entry > heading + 1;
}

void config_write(struct text *out, const struct config_file *file, const config_changes *changes,
                  enum config_form form)
{
    struct writer writer = {out, file, changes, form, NULL};
    autofree bool *added = xcalloc(changes->count + 1, sizeof(*added));
    const struct config_entry *last = file->entries.items + file->entries.count;
    const char *bytes = text_string(&file->bytes);
    bool exact = form == CONFIG_EXACT;
    size_t copied = 0;

    vec_each (entry, &file->entries) {
        const config_values *values = config_file_get(file, entry->key);
        bool shown = entry->kind == ENTRY_SETTING || entry->kind == ENTRY_REDACTED;
        const struct config_change *change = shown ? config_find(changes, entry->key) : NULL;
        bool dropped = change || (entry->kind == ENTRY_HEADING && is_emptied(&writer, entry));
        size_t upto = dropped ? entry->start : entry->end;

        while (dropped && upto > copied && strchr(" \t", bytes[upto - 1]))
            upto--;
        if (exact)
            text_add_bytes(out, bytes + copied, upto - copied);
        copied = entry->end + (dropped && !change && bytes[entry->end] == '\n');
        if (exact && !dropped)
            writer.section = entry->key;
        if (change && values->items[0] == entry)
            add_values(&writer, change);
        else if (!change && shown && !exact)
            add_setting(&writer, entry);
        if (entry->kind != ENTRY_HEADING && (entry + 1 == last || entry[1].kind == ENTRY_HEADING))
            add_new_keys(&writer, entry->key, added);
    }
    if (exact)
        text_add_bytes(out, bytes + copied, file->bytes.length - copied);
    add_new_keys(&writer, NULL, added);
}

static void describe_values(struct text *out, const char *sign, const config_values *values)
{
    vec_each (entry, values) {
        text_add(out, sign);
        text_add_escaped(out, (*entry)->key);
        text_add(out, (*entry)->value ? " = " : "");
        text_add_escaped(out, (*entry)->value ? (*entry)->value : "");
        text_add(out, "\n");
    }
}

void config_describe(struct text *out, const struct config_change *change)
{
    describe_values(out, "-", change->before);
    describe_values(out, "+", change->after);
}

bool config_was_held(const struct config_change *change, const char *held)
{
    autotext struct text lines = {0};

    text_add(&lines, "\n");
    config_describe(&lines, change);
    return strstr(held, lines.data);
}
