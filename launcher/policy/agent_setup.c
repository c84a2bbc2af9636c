/* SPDX-License-Identifier: MIT */
#include "policy/agent_setup.h"

#include <string.h>

#include "base/text.h"

bool agent_setup_read(const struct line *line, enum setup_key key, struct setup_line *parts)
{
    static const char *const keywords[] = {" with ", " in ", " by ", " as "};
    const char **clauses[] = {&parts->with, &parts->in, &parts->by, &parts->as};

    if (line->option->apply != agent_setup_check || line->option->detail != key)
        return false;
    *parts = (struct setup_line){.head = xstrdup(line->value)};
    for (size_t i = 0; i < ARRAY_LEN(keywords); i++) {
        char *at = strstr(parts->head, keywords[i]);

        if (at) {
            *at = '\0';
            *clauses[i] = string_trim(at + strlen(keywords[i]));
        }
    }
    string_trim(parts->head);
    return true;
}

void agent_setup_free(struct setup_line *parts)
{
    release_memory(&parts->head);
}

enum reference_role agent_setup_role(const char *name)
{
    static const char *const names[] = {"hook", "command", "policy", "path", "report", "ignore"};
    size_t role = 0;

    while (role < ARRAY_LEN(names) && !string_equal(name, names[role]))
        role++;
    return (enum reference_role)role;
}

static bool is_valid(enum setup_key key, const struct setup_line *parts)
{
    switch (key) {
    case SETUP_FOLLOW:
        return (!parts->as || string_equal(parts->as, "third-party")) && !parts->by &&
               string_equal(parts->head, "{}") == (parts->with != NULL);
    case SETUP_FOLLOW_KEY:
        return agent_setup_role(parts->as) != ROLE_UNKNOWN && !parts->in && !parts->with &&
               !parts->by;
    case SETUP_HISTORY:
        return string_after(parts->head, "~/") && !parts->in && !parts->with &&
               (!parts->as || (string_equal(parts->as, "shared") && !parts->by)) &&
               (!parts->by || string_after(parts->by, "field ") ||
                string_after(parts->by, "file "));
    case SETUP_SAFETY_KEY:
        return *parts->head && !parts->as && !parts->in && !parts->with && !parts->by;
    case SETUP_ROOT_OWNED:
        return strchr("/$", *parts->head) && !parts->as && !parts->in && !parts->with && !parts->by;
    }
    return false;
}

bool agent_setup_check(struct policy *policy, const struct line *line, struct error *error)
{
    enum setup_key key = (enum setup_key)line->option->detail;
    autosetup struct setup_line parts = {0};

    (void)policy;
    return (agent_setup_read(line, key, &parts) && is_valid(key, &parts)) ||
           error_set(error, "expected %s, not \"%s\"", line->option->argument, line->value);
}
