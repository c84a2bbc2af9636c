/* SPDX-License-Identifier: MIT */
/*
 * Finds the sign-ins in a box's login, and works out what the real file would be with them. Only
 * the top-level fields that hold a new token are taken, along with the plain values beside them.
 */
#include <string.h>

#include "formats/jwt.h"
#include "formats/login_check.h"
#include "scanner/login/actions.h"

struct adoption {
    const struct login_layout *layout;
    size_t new_tokens;
    struct text *records; /* gets a login_field for each, unless it is NULL */
};

static void add_field(struct text *records, const char *name, enum login_news news)
{
    autofree char *shortened = xstrndup(name, LOGIN_MAX_FIELD_NAME);

    record_add(records, &login_field_record, &(struct login_field){shortened, news});
}

static void count_if_new(const struct login_node *node, void *context)
{
    struct adoption *adoption = context;
    const char *token = json_string_value(node->value);

    if (!login_layout_is_token(adoption->layout, node) || strstr(token, LOGIN_MARK) ||
        json_equal(node->value, node->twin))
        return;
    adoption->new_tokens++;
    if (!adoption->records)
        return;
    json_auto_t *claims = jwt_claims(token);
    const char *email = json_string_value(json_object_get(claims, "email"));
    autofree char *name = email ? xasprintf("%s (said to be of %s)", node->name, email) : NULL;
    add_field(adoption->records, name ?: node->name, LOGIN_FIELD_NEW);
}

static bool has_new_token(const struct login_layout *layout, struct login_node node,
                          struct text *records)
{
    struct adoption adoption = {layout, 0, records};

    login_layout_walk(node, count_if_new, &adoption);
    return adoption.new_tokens > 0;
}

/* A placeholder stands for what the real file has in its place, so it cannot move a token. */
static void restore(const struct login_node *node, void *context)
{
    (void)context;
    if (strstr(json_string_value(node->value) ?: "", LOGIN_MARK) &&
        json_string_set(node->value, json_string_value(node->twin) ?: "") < 0)
        die("out of memory");
}

static json_t *merge(const struct login_layout *layout, json_t *real, json_t *proposal,
                     json_t *given)
{
    json_t *merged = real ? json_deep_copy(real) : json_object();
    const char *key;
    json_t *value;

    json_object_foreach(proposal, key, value)
    {
        json_auto_t *copy = json_deep_copy(value);
        struct login_node node = {key, copy, proposal, json_object_get(real, key)};

        if (json_is_object(value) && !json_object_get(given, key) &&
            !has_new_token(layout, node, NULL))
            continue;
        login_layout_walk(node, restore, NULL);
        json_object_set(merged, key, copy);
    }
    return merged;
}

void login_adopt(const struct login_layout *layout, const struct login_task *task,
                 struct login_outcome *out)
{
    json_auto_t *real = login_layout_parse(&task->real);
    json_auto_t *given = login_layout_parse(&task->given);
    json_auto_t *proposal = login_layout_parse(&task->boxed) ?: json_object();
    autotext struct text merged_text = {0};

    json_object_update_recursive(proposal, given);
    if (!given && !has_new_token(layout, (struct login_node){"", proposal, NULL, real}, NULL))
        return;
    json_auto_t *merged = merge(layout, real, proposal, given);
    login_layout_dump(merged, real ? &task->real : &task->boxed, &merged_text);

    struct login_check_export export = login_check_export(&task->real, &merged_text, &layout->pins);
    json_auto_t *exported = login_layout_parse(&export.contents);
    vec_each (name, &export.withheld)
        add_field(&out->records, *name, LOGIN_FIELD_WITHHELD);
    /* The agent saves the rest of an account a moment after it has got the tokens. */
    if (has_new_token(layout, (struct login_node){"", exported, NULL, real}, &out->records) ||
        (given && !json_equal(exported, real))) {
        text_add_bytes(&out->result.contents, export.contents.data, export.contents.length);
        login_layout_dump(proposal, &task->boxed, &out->result.proposal);
    }
    login_check_export_free(&export);
}
