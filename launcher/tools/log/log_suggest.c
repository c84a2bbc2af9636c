/* SPDX-License-Identifier: MIT */
#include "tools/log/log_suggest.h"

#include <inttypes.h>
#include <string.h>

#include "base/table.h"
#include "policy/decide.h"
#include "policy/suggest.h"

enum {
    MOST_LINES = 10000,
    MOST_OMISSIONS = 20,
    LONGEST = 2048,
};

struct proposal {
    char *line;
    struct rule *rule;
    uint64_t count;
    bool lookups_only;
    bool audited;
    bool denied; /* by the user, while the box ran */
};

static VEC(struct proposal *) suggestions;
static struct table by_line;
static strings omissions;
static bool too_many_lines, too_many_omissions;

static bool is_narrow(const struct rule *rule)
{
    return rule->target == RULE_NAME || rule->target == RULE_LOCALHOST ||
           (rule->target == RULE_NETWORK && rule->prefix == ADDRESS_BITS);
}

/* A log in a workspace may since have been written by a box, so each line is checked. */
static struct rule *parse_narrow_rule(const char *line)
{
    __attribute__((cleanup(strings_free))) strings texts = {0};
    const char *value = string_after(line, "allow = ") ?: string_after(line, "allow-private = ");
    autofree char *safe = string_escaped(line);
    struct error error;

    if (!value || strlen(line) > LONGEST || !string_equal(safe, line) || strchr(line, '#') ||
        !rule_split(value, &texts, &error) || texts.count != 1)
        return NULL;
    struct rule *rule = rule_parse(texts.items[0], RULE_ALLOW, &error);
    if (!rule || is_narrow(rule))
        return rule;
    rule_free(rule);
    return NULL;
}

/*
 * The rule that says where `line` leads. A read-only preset stands for the host that was refused.
 */
static struct rule *rule_of(const char *line, const struct entry *entry)
{
    const char *value = string_after(line, "allow = ");
    const char *host = entry_get(entry, "host");
    autofree char *plain =
        value && host && suggest_is_preset(value) ? xasprintf("allow = %s", host) : NULL;

    return parse_narrow_rule(plain ?: line);
}

static bool suggest(const char *line, const struct entry *entry)
{
    struct proposal *known = table_get_string(&by_line, line);

    if (!known && suggestions.count == MOST_LINES)
        return too_many_lines = true;
    if (!known) {
        struct rule *rule = rule_of(line, entry);
        if (!rule)
            return false;
        known = xcalloc(1, sizeof(*known));
        *known = (struct proposal){.line = xstrdup(line), .rule = rule, .lookups_only = true};
        table_put_string(&by_line, line, known);
        vec_push(&suggestions, known);
    }
    known->count += entry_times(entry);
    known->audited |= entry_has(entry, "rule", decide_audit_rule.text);
    known->lookups_only &= string_equal(entry->event, "dns") && !strchr(line, '@');
    known->denied &= !string_equal(entry->event, "policy");
    return true;
}

static void withdraw(const char *denials)
{
    __attribute__((cleanup(strings_free))) strings texts = {0};
    struct ruleset set = {0};
    struct error error;

    rule_split(denials, &texts, &error);
    vec_each (text, &texts) {
        struct rule *denial = rule_parse(*text, RULE_DENY, &error);
        if (denial)
            ruleset_add(&set, denial, &error);
    }
    vec_each (item, &suggestions) {
        const struct rule *rule = (*item)->rule;
        struct destination to = {rule->name, rule->network, rule->ports.items[0].first};

        if (rule->target == RULE_LOCALHOST)
            address_parse("127.0.0.1", &to.address);
        (*item)->denied |= ruleset_decide(&set, to).rule != NULL;
    }
    ruleset_free(&set);
}

static bool suggest_destination(const struct entry *entry, const char *option)
{
    const char *address = entry_get(entry, "address");
    struct destination to = {.name = entry_get(entry, "host"),
                             .port = (uint16_t)entry_number(entry, "port")};

    if (string_equal(to.name, "localhost"))
        to.name = NULL;
    if (!to.name && (!address || !address_parse(address, &to.address)))
        return false;
    autofree char *rule = decide_rule_for(to);
    autofree char *line = rule ? xasprintf("%s = %s", option, rule) : NULL;
    return line && suggest(line, entry);
}

static void omit(const struct entry *entry)
{
    autotext struct text what = {0};

    if (too_many_omissions)
        return;
    entry_add_destination(entry, &what);
    text_printf(&what, "  %s", entry_get(entry, "reason") ?: "refused");
    text_add(&what, entry_has(entry, "muted", "true") ? ", and muted" : "");
    autofree char *safe = string_escaped(what.data);
    if (strings_contain(&omissions, safe))
        return;
    too_many_omissions = omissions.count == MOST_OMISSIONS;
    if (!too_many_omissions)
        vec_push(&omissions, take_memory(&safe));
}

/* Whether only "*" or an answer to --ask allowed the connection. */
static bool was_let_through(const struct entry *entry)
{
    const char *rule = entry_get(entry, "rule") ?: "";
    const char *target = strstr(rule, "://") ? strstr(rule, "://") + strlen("://") : rule;

    return string_equal(entry->event, "connect") &&
           ((*target == '*' && target[1] != '.') || string_equal(rule, "--ask"));
}

void log_suggest_add(const struct entry *entry)
{
    const char *line = entry_get(entry, "suggest");

    if (string_equal(entry->event, "policy")) {
        const char *change = entry_get(entry, "change") ?: "";
        const char *denials = string_after(change, "deny = ");

        if (denials)
            withdraw(denials);
        else
            suggest(change, entry);
    } else if (entry_has(entry, "verdict", "deny")) {
        if (!line || entry_has(entry, "muted", "true") || !suggest(line, entry))
            omit(entry);
    } else if (entry_has(entry, "rule", decide_audit_rule.text)) {
        if (line && !entry_has(entry, "muted", "true"))
            suggest(line, entry);
    } else if (was_let_through(entry)) {
        suggest_destination(entry, "allow");
    }
}

/* A rule that was in force stands for itself, unless it is wider than one host. */
void log_suggest_cover(const struct entry *entry)
{
    const char *rule = entry_get(entry, "rule");
    struct address address;

    /* What one run denied while it ran says nothing of the others. */
    if (string_equal(entry->event, "policy"))
        return;
    if (!string_equal(entry->event, "connect") || !entry_has(entry, "verdict", "allow") || !rule ||
        string_equal(rule, decide_audit_rule.text) || string_equal(rule, "--push")) {
        log_suggest_add(entry);
        return;
    }
    bool is_private = entry_get(entry, "host") &&
                      address_parse(entry_get(entry, "address") ?: "", &address) &&
                      address_classify(address) == ADDRESS_PRIVATE;
    const char *option = is_private ? "allow-private" : "allow";
    autofree char *line = xasprintf("%s = %s", option, rule);
    if (*rule == '-' || !suggest(line, entry))
        suggest_destination(entry, option);
}

/* Under --audit a lookup is followed by its connection, which says better what it needs. */
static void drop_needless_lookups(void)
{
    struct table connected = {0};

    vec_each (item, &suggestions)
        if (!(*item)->lookups_only && (*item)->rule->name)
            table_put_string(&connected, (*item)->rule->name, *item);
    vec_each (item, &suggestions)
        if ((*item)->lookups_only && (*item)->audited && (*item)->rule->name)
            (*item)->denied |= table_get_string(&connected, (*item)->rule->name) != NULL;
    table_free(&connected, NULL);
}

static void add_lines(struct text *out, bool lookups_only, const char *comment)
{
    vec_each (item, &suggestions) {
        if ((*item)->denied || (*item)->lookups_only != lookups_only)
            continue;
        text_printf(out, "%s%s\n", comment, (*item)->line);
        comment = "";
    }
}

static void add_json(struct text *out)
{
    vec_each (item, &suggestions) {
        if ((*item)->denied)
            continue;
        text_add(out, "{\"line\":");
        text_add_json(out, (*item)->line);
        text_printf(out, ",\"count\":%" PRIu64 "}\n", (*item)->count);
    }
}

void log_suggest_format(struct text *out, bool json)
{
    drop_needless_lookups();
    if (json) {
        add_json(out);
        return;
    }
    add_lines(out, false, "# The box chose these. Keep only those that you expected.\n");
    add_lines(out, true,
              "# The box looked these up. Keep only those that you expected, and add\n"
              "# a port, as in :22, where it is not 443 or 80.\n");
}

void log_suggest_warn(void)
{
    if (too_many_omissions)
        vec_push(&omissions, xstrdup("and more: see --denied"));
    if (omissions.count > 0)
        report_rows(error_of("no line is suggested for:"), &omissions);
    else if (suggestions.count == 0)
        report("nothing was refused, so there is nothing to suggest");
    if (too_many_lines)
        report("only the first %d lines are suggested", MOST_LINES);
}
