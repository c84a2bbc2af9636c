/* SPDX-License-Identifier: MIT */
#include "supervisor/terminal/resume_hint.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "host/shim.h"
#include "policy/agent.h"
#include "policy/options.h"
#include "policy/values.h"

enum {
    MIN_ID = 4,
    MAX_ID = 80,
};

static char tail[1 << 16];
static size_t used;

void resume_hint_note(const char *bytes, size_t length)
{
    size_t taken = length < sizeof(tail) - 1 ? length : sizeof(tail) - 1;

    /* Half is dropped at a time, so that a keystroke's echo does not move the whole. */
    if (used + taken >= sizeof(tail)) {
        size_t kept = taken < sizeof(tail) / 2 ? sizeof(tail) / 2 - 1 : sizeof(tail) - 1 - taken;

        memmove(tail, tail + used - kept, kept);
        used = kept;
    }
    memcpy(tail + used, bytes + length - taken, taken);
    used += taken;
    tail[used] = '\0';
}

/* Agents colour each word, or move the cursor in place of a blank. */
static void drop_sequences(void)
{
    size_t kept = 0;

    for (size_t at = 0; at < used; at++) {
        char byte = tail[at];

        if (byte == '\033' && tail[at + 1] == '[') {
            at += 2 + strspn(tail + at + 2, "0123456789:;<=>? ");
            if (at >= used || tail[at] == 'm')
                continue;
            byte = ' ';
        }
        if (byte && (byte != ' ' || kept == 0 || tail[kept - 1] != ' '))
            tail[kept++] = byte;
    }
    tail[used = kept] = '\0';
}

bool resume_hint_find(const char *start, char **id)
{
    drop_sequences();
    for (const char *at = tail; (at = strstr(at, start));) {
        at += strlen(start);
        at += strspn(at, " ='\"");
        size_t length = strspn(at, NAME_LETTERS "-");

        if (isalnum((unsigned char)*at) && length >= MIN_ID && length <= MAX_ID &&
            strcspn(at, "0123456789") < length) {
            release_memory(id);
            *id = xstrndup(at, length);
        }
    }
    return strstr(tail, start) != NULL;
}

/* Adds the run's own options. A value that may be a secret is left for the user to fill in. */
static void add_options(struct text *command, const struct policy *policy)
{
    vec_each (line, &policy->lines) {
        const char *name = line->option->name;

        if (!string_equal(line->origin, ORIGIN_COMMAND_LINE) || string_equal(name, "review") ||
            string_equal(name, "from"))
            continue;
        autofree char *text = policy_line_text(line);
        text_printf(command, " --%s", name);
        if (*line->value) {
            text_add(command, line->option->argument ? " " : "=");
            text_add_shell(command, text + strlen(name) + strlen(" = "));
        }
    }
}

void resume_hint_report(const struct policy *policy, const char *review)
{
    const struct line *line = used ? policy_last_line(&policy->lines, 1, "resume") : NULL;
    autotext struct text own = {0};
    autofree char *id = NULL;

    if (!line || !agent_is_command(policy) || policy->home != HOME_KEEP)
        return;
    const char *latest = strstr(line->value, AGENT_RESUME_ID) + strlen(AGENT_RESUME_ID);
    autofree char *words =
        xstrndup(line->value, strlen(line->value) - strlen(latest) - strlen(AGENT_RESUME_ID));
    autofree char *start = xasprintf("%s %.*s", policy->profile, (int)strcspn(words, " ="), words);
    if (!resume_hint_find(start, &id))
        return;
    add_options(&own, policy);
    if (review)
        text_printf(&own, " --from %s", review);
    autofree char *first = shim_search(policy->profile, true);
    if (own.length == 0 && first && shim_is_at(first))
        return;
    autofree char *command = xasprintf("agentjail%s -- %s %s%s", text_string(&own), policy->profile,
                                       id ? words : "", id ?: latest);
    report_rows(error_of("to resume in a box like this one:"), &(strings){&command, 1});
}
