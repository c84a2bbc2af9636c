/* SPDX-License-Identifier: MIT */
#include "plan/mask_edit.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"

#define KEPT_HEADING "# agentjail kept this line, which a box removed:\n"

enum {
    MAX_ROUNDS = 4,
};

struct line_range {
    const char *start;
    size_t length; /* without its line break */
};

static bool next_line(const struct text *text, struct line_range *line)
{
    const char *end = text_string(text) + text->length;

    line->start = line->start ? line->start + line->length + 1 : text_string(text);
    if (line->start >= end)
        return false;
    const char *stop = memchr(line->start, '\n', (size_t)(end - line->start));
    line->length = (size_t)((stop ?: end) - line->start);
    return true;
}

static struct table lines_of(const struct text *text)
{
    struct table set = {0};

    for (struct line_range line = {0}; next_line(text, &line);)
        table_put(&set, line.start, line.length, text->data);
    return set;
}

static void add_line(struct text *text, struct line_range line)
{
    text_add_bytes(text, line.start, line.length);
    text_add(text, "\n");
}

void mask_edit_merge(const struct text *base, const struct text *ours, const struct text *theirs,
                     struct text *merged)
{
    struct table in_base = lines_of(base);
    struct table in_ours = lines_of(ours);
    struct table in_theirs = lines_of(theirs);

    for (struct line_range line = {0}; next_line(ours, &line);)
        if (!table_get(&in_base, line.start, line.length) ||
            table_get(&in_theirs, line.start, line.length))
            add_line(merged, line);
    for (struct line_range line = {0}; next_line(theirs, &line);)
        if (!table_get(&in_base, line.start, line.length) &&
            !table_get(&in_ours, line.start, line.length))
            add_line(merged, line);
    table_free(&in_base, NULL);
    table_free(&in_ours, NULL);
    table_free(&in_theirs, NULL);
}

/* A placeholder in the edited text. */
struct spot {
    const struct mask_token *token; /* NULL once it is to stay a placeholder */
    size_t start;
    size_t real_start;
};

typedef VEC(struct spot) spots;

/* A placeholder has its token's shape, so the scanner finds those that stand alone. */
static bool find_spots(const struct mask_job *job, const struct text *edited, spots *list,
                       struct error *error)
{
    token_ranges found = {0};
    bool done = mask_find(job, edited, &found, error);

    for (size_t i = 0; done && i < found.count; i++) {
        const struct token_found *one = &found.items[i];
        autofree char *word = xstrndup(edited->data + one->start, one->end - one->start);

        vec_each (token, mask_list())
            if ((*token)->in_dotenv && string_equal((*token)->placeholder, word))
                vec_push(list, (struct spot){*token, .start = one->start});
    }
    free(found.items);
    return done;
}

static void fill(const struct text *edited, const spots *list, struct text *real)
{
    size_t copied = 0;

    text_free(real);
    text_reserve(real, edited->length);
    vec_each (spot, list) {
        if (!spot->token)
            continue;
        text_add_bytes(real, edited->data + copied, spot->start - copied);
        spot->real_start = real->length;
        text_add(real, spot->token->value);
        copied = spot->start + strlen(spot->token->placeholder);
    }
    text_add_bytes(real, text_string(edited) + copied, edited->length - copied);
}

static bool is_found(const struct spot *spot, const token_ranges *found)
{
    vec_each (one, found)
        if (one->start == spot->real_start && one->end - one->start == strlen(spot->token->value))
            return one->pattern == spot->token->pattern;
    return false;
}

bool mask_edit_restore(const struct mask_job *job, const struct text *edited, struct text *real,
                       struct error *error)
{
    spots list = {0};
    bool settled = false;
    bool done = find_spots(job, edited, &list, error);

    for (unsigned round = 0; done && !settled && round < MAX_ROUNDS; round++) {
        token_ranges found = {0};

        fill(edited, &list, real);
        done = settled = mask_find(job, real, &found, error);
        vec_each (spot, &list) {
            if (spot->token && !is_found(spot, &found)) {
                spot->token = NULL;
                settled = false;
            }
        }
        free(found.items);
    }
    free(list.items);
    return done && (settled || error_set(error, "its placeholders run into each other"));
}

static bool was_masked(const char *value, size_t length)
{
    vec_each (token, mask_list())
        if ((*token)->fate != MASK_LEFT_REAL && strlen((*token)->value) == length &&
            memcmp((*token)->value, value, length) == 0)
            return true;
    return false;
}

bool mask_edit_keep_lost(const struct mask_job *job, const struct text *old, struct text *real,
                         strings *kept, struct error *error)
{
    token_ranges found = {0};
    bool done = mask_find(job, old, &found, error);

    for (size_t i = 0; done && i < found.count; i++) {
        const char *value = old->data + found.items[i].start;
        size_t length = found.items[i].end - found.items[i].start;
        struct line_range line = {0};

        if (!was_masked(value, length) || memmem(text_string(real), real->length, value, length))
            continue;
        while (next_line(old, &line) && line.start + line.length <= value)
            continue;
        if (real->length > 0 && real->data[real->length - 1] != '\n')
            text_add(real, "\n");
        text_add(real, *line.start == '#' ? KEPT_HEADING : KEPT_HEADING "# ");
        add_line(real, line);
        vec_push(kept, xstrdup(found.items[i].name));
    }
    free(found.items);
    return done;
}
