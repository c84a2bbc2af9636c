/* SPDX-License-Identifier: MIT */
#include "inspector/vault.h"

#include <string.h>

#include "base/text.h"
#include "proto/inspector_proto.h"

enum {
    /* A retired value may still be valid, and a slow or a later response may still repeat it. */
    KEPT_VALUES = 4,
};

static struct vault_entry {
    char *placeholder;
    bool withdrawn;
    replacements values[KEPT_VALUES]; /* newest first; the first replacement of each is from the
                                         plain value */
} vault[INSPECTOR_SECRETS];

static unsigned used;

void vault_set(unsigned id, const char *placeholder, const char *value)
{
    struct vault_entry *secret = &vault[id];
    replacements *newest = &secret->values[0];

    used = id < used ? used : id + 1;
    if (!secret->placeholder)
        secret->placeholder = xstrdup(placeholder);
    secret->withdrawn = !*value;
    if (secret->withdrawn || (newest->count > 0 && string_equal(newest->items[0].from, value)))
        return;
    redact_wipe(&secret->values[KEPT_VALUES - 1]);
    memmove(newest + 1, newest, (KEPT_VALUES - 1) * sizeof(*newest));
    *newest = (replacements){0};
    redact_add_forms(newest, value, secret->placeholder);
}

const char *vault_placeholder(unsigned id)
{
    return vault[id].placeholder;
}

uint64_t vault_find(struct http_span bytes)
{
    uint64_t found = 0;

    for (unsigned id = 0; id < used; id++) {
        const char *placeholder = vault[id].placeholder;

        if (placeholder && memmem(bytes.at, bytes.length, placeholder, strlen(placeholder)))
            found |= UINT64_C(1) << id;
    }
    return found;
}

void vault_list_insertions(uint64_t secrets, replacements *list)
{
    for (unsigned id = 0; id < used; id++) {
        const struct vault_entry *secret = &vault[id];

        if (secrets >> id & 1 && secret->placeholder && !secret->withdrawn)
            vec_push(list,
                     (struct replacement){secret->placeholder, secret->values[0].items[0].from});
    }
}

void vault_list_redactions(uint64_t secrets, replacements *list)
{
    for (unsigned id = 0; id < used; id++)
        for (size_t age = 0; age < KEPT_VALUES && secrets >> id & 1; age++)
            vec_each (replacement, &vault[id].values[age])
                vec_push(list, *replacement);
}

void vault_wipe(void)
{
    for (unsigned id = 0; id < used; id++) {
        for (size_t age = 0; age < KEPT_VALUES; age++)
            redact_wipe(&vault[id].values[age]);
        release_memory(&vault[id].placeholder);
    }
    used = 0;
}
