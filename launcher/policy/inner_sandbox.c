/* SPDX-License-Identifier: MIT */
/*
 * Each sandbox-key line is a toggle. The last source that has one of its keys sets it, and the
 * sandbox is on if any toggle is on.
 *
 * A file that a project or a box could have written counts only if the user approved its claim:
 * its name, with what it says of those keys. So other edits to the file do not end the approval.
 * Each toggle also keeps the state that it would have with all claims approved, so that a message
 * can say when `agentjail trust` would change the outcome.
 */
#include "policy/inner_sandbox.h"

#include <stdlib.h>
#include <string.h>

#include "policy/agent_sources.h"
#include "policy/clauses.h"
#include "policy/machine.h"
#include "policy/trust.h"
#include "policy/values.h"

struct toggle_state {
    bool on;
    bool by_project;
    const char *source; /* for messages */
};

struct toggle {
    struct clauses line;
    const char *word; /* of an inner-sandbox line, which has no keys */
    struct toggle_state trusted;
    struct toggle_state claimed;
};

struct sandbox_search {
    struct agent_sources sources;
    VEC(struct toggle) toggles;
};

bool inner_sandbox_check(struct policy *policy, const struct line *line, struct error *error)
{
    autoclauses struct clauses clauses = clauses_split(line->value);
    const strings *words = clauses.words;
    const bool valid[] = {
        [SANDBOX_WORD] =
            strstr(line->value, " in ") || (*line->value == '-' && !strpbrk(line->value, " \t")),
        [SANDBOX_KEY] = !words[CLAUSE_IS].count != !words[CLAUSE_IS_NOT].count,
    };

    (void)policy;
    return valid[line->option->detail] ||
           error_set(error, "expected %s, not \"%s\"", line->option->argument, line->value);
}

/* Whether the settings hold `word` anywhere but in a value, or a table, that is switched off. */
static bool mentions(const settings *list, const char *word)
{
    bool disabled = string_equal(settings_get(list, "%s.enabled", word), "false");

    vec_each (setting, list)
        if ((strcasestr(setting->key, word) || strcasestr(setting->value, word)) &&
            !string_equal(setting->value, "false") &&
            !(disabled && string_after(setting->key, word)))
            return true;
    return false;
}

/* The key by which one source sets a toggle, or NULL if it leaves it alone. */
static const char *find_key(const struct toggle *toggle, const settings *list, bool *on)
{
    const strings *words = toggle->line.words;
    const char *found = NULL;

    if (toggle->word)
        return (*on = mentions(list, toggle->word)) ? toggle->word : NULL;
    vec_each (key, &words[CLAUSE_HEAD]) {
        const char *value = settings_get(list, "%s", *key);

        if (value) {
            found = *key;
            *on = words[CLAUSE_IS].count ? strings_contain(&words[CLAUSE_IS], value)
                                         : !strings_contain(&words[CLAUSE_IS_NOT], value);
        }
    }
    return found;
}

static void visit_source(struct agent_sources *sources, const settings *list, const char *name,
                         bool by_project)
{
    struct sandbox_search *search = CONTAINER_OF(sources, struct sandbox_search, sources);
    struct policy *policy = sources->policy;
    struct toggle_state state = {.by_project = by_project, .source = name};

    vec_each (toggle, &search->toggles) {
        const char *key = find_key(toggle, list, &state.on);

        if (!key)
            continue;
        toggle->claimed = state;
        if (by_project) {
            char *claim = xasprintf("%s turns the agent's own sandbox %s (%s)", state.source,
                                    state.on ? "on" : "off", key);
            vec_push(&policy->sandbox_claims, claim);
            if (!trust_covers_claim(policy->workspace, claim))
                continue;
        }
        toggle->trusted = state;
    }
}

/* An inner-sandbox line is a toggle with one source of its own. */
static void add_word_line(struct sandbox_search *search, const struct line *line)
{
    autofree char *word = xstrdup(line->value);
    char *joiner = strstr(word, " in ");
    struct policy *policy = search->sources.policy;
    struct toggle toggle = {0};
    struct sandbox_search own = {
        .sources = {policy, visit_source, .kept_copies = true, .names = search->sources.names},
        .toggles = {&toggle, 1}};

    if (joiner) {
        *joiner = '\0';
        toggle.word = own.sources.word = string_trim(word);
        agent_sources_add_files(&own.sources, string_trim(joiner + strlen(" in ")), policy->folder);
        toggle.word = NULL;
    }
    for (char **at = policy->command; !joiner && at && *at; at++)
        if (string_after(*at, word) && strchr("=", (*at)[strlen(word)]))
            toggle.trusted = toggle.claimed =
                (struct toggle_state){true, false, "its command line"};
    search->sources.names = own.sources.names;
    own.sources.names = (strings){0};
    agent_sources_free(&own.sources);
    vec_push(&search->toggles, toggle);
}

/* The state of a toggle that is on, or else of one that a project turned off. */
static struct toggle_state decide(const struct sandbox_search *search, bool with_claims)
{
    struct toggle_state result = {0};

    vec_each (toggle, &search->toggles) {
        struct toggle_state state = with_claims ? toggle->claimed : toggle->trusted;

        if (!result.on && (state.on || state.by_project))
            result = state;
    }
    return result;
}

static void describe(const struct sandbox_search *search, struct toggle_state trusted,
                     struct toggle_state claimed, struct error *notice)
{
    const char *trust = search->sources.policy->workspace_named ? " --workspace DIR" : "";

    /* A virtual machine's namespaces reach neither the box's mounts nor the host's kernel. */
    if (trusted.on && search->sources.policy->tier == TIER_VM)
        return;
    if (trusted.on) {
        autofree char *or_trust =
            claimed.on ? NULL
                       : xasprintf(" (%s does, after `agentjail trust%s`)", claimed.source, trust);
        error_set(notice,
                  "the agent's inner sandbox is on (%s), so --seccomp nested applies: the "
                  "box can drop protective mounts and reaches more of the kernel; to avoid "
                  "that, turn that sandbox off%s",
                  trusted.source, or_trust ? or_trust : "");
    } else if (claimed.on) {
        error_set_with_fix(notice,
                           error_of("%s asks for an inner sandbox but is not trusted, so that "
                                    "sandbox's commands will fail",
                                    claimed.source),
                           "allow namespaces with `agentjail trust%s`, or turn that sandbox off",
                           trust);
    } else if (search->sources.unreadable) {
        error_set_with_fix(
            notice,
            error_of("cannot parse %s, so an inner sandbox that it turns on will fail",
                     search->sources.unreadable),
            "correct the file, or use --seccomp nested");
    }
}

static void add_key_line(struct sandbox_search *search, const struct line *line)
{
    struct toggle toggle =
        vec_push(&search->toggles, (struct toggle){.line = clauses_split(line->value)});

    vec_each (key, &toggle.line.words[CLAUSE_HEAD])
        vec_push(&search->sources.keywords, xstrndup(*key, strcspn(*key, ".")));
}

void inner_sandbox_settle(struct policy *policy)
{
    struct sandbox_search search = {.sources = {policy, visit_source, .kept_copies = true}};
    size_t first = 0;

    for (size_t i = 0; i < policy->lines.count; i++) {
        const struct line *line = &policy->lines.items[i];

        /* A seccomp line overrides the lines before it. */
        if (line->option->apply == values_seccomp)
            first = i + 1;
        else if (line->option->apply == agent_sources_check)
            agent_sources_note_keys(&search.sources, line->value);
    }
    if (machine_lock_on(policy, "seccomp"))
        first = policy->lines.count;
    for (size_t i = first; string_equal(policy->seccomp, "default") && i < policy->lines.count;
         i++) {
        const struct line *line = &policy->lines.items[i];

        if (line->option->apply == agent_sources_check && search.toggles.count > 0)
            agent_sources_add_line(&search.sources, line);
        else if (line->option->apply != inner_sandbox_check)
            continue;
        else if (line->option->detail == SANDBOX_KEY)
            add_key_line(&search, line);
        else
            add_word_line(&search, line);
    }
    struct toggle_state trusted = decide(&search, false);
    describe(&search, trusted, decide(&search, true), &policy->sandbox_notice);
    if (trusted.on) {
        free(policy->seccomp);
        policy->seccomp = xstrdup("nested");
    }
    vec_each (toggle, &search.toggles)
        clauses_free(&toggle->line);
    free(search.toggles.items);
    agent_sources_free(&search.sources);
}
