/* SPDX-License-Identifier: MIT */
/* Almost any word is a valid host name, so a file, a command or a phrase parses as rules. */
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "host/host.h"
#include "policy/misread_line.h"
#include "policy/source.h"

/* None of these is a top-level domain. */
static const char file_endings[] = " pem key crt cer p12 pfx jks env json jsonc yaml yml toml ini "
                                   "cfg conf txt csv log xml db sqlite sql lock js ts tfvars "
                                   "tfstate bak gpg kdbx ";
static const char ambiguous_endings[] = " md sh py rs tf zip ";
static const char limiting_words[] = MISREAD_EXCEPTIONS "only read readonly read-only ro write ";
static const char wide_words[] = MISREAD_EVERYTHING "network internet web outbound egress lan "
                                                    "private local http https ssh dns tcp udp "
                                                    "webfetch websearch ";

struct typed_rule {
    const char *text;
    const struct rule *rule;
    bool alone;  /* on its line */
    bool global; /* its file holds for every workspace */
};

/* A scheme, a port or a final dot says that a host is meant. */
static bool is_bare_name(struct typed_rule typed)
{
    return typed.rule->name && !strpbrk(typed.text, ": ") && !string_ends_with(typed.text, ".");
}

static bool is_one_word(struct typed_rule typed)
{
    return is_bare_name(typed) && typed.rule->target == RULE_NAME && !strchr(typed.rule->name, '.');
}

static bool names_a_file(const struct policy *policy, struct typed_rule typed)
{
    const char *dot = strrchr(typed.rule->name, '.');
    const char *ending = dot ? dot + 1 : typed.rule->name;
    autofree char *first = xstrndup(typed.text, strcspn(typed.text, "/"));
    autofree char *path = path_join(policy->workspace, first);

    if (is_one_word(typed) || misread_is_among(ending, ambiguous_endings))
        return path_exists(path);
    return misread_is_among(ending, file_endings);
}

/* The fix for a name that was hardly meant as a host's, or NULL. It may clear `*certain`. */
static const char *advice_on_name(const struct policy *policy, struct typed_rule typed,
                                  bool *certain)
{
    const char *name = typed.rule->name;

    if (!is_bare_name(typed))
        return NULL;
    if (is_one_word(typed)) {
        autofree char *preset = source_find("presets", "profiles/presets", name);

        if (preset)
            return "write @ before the name of a preset";
        if (misread_is_among(name, wide_words))
            return "name the hosts, or write * for every host; `offline` allows none";
        /* "vault" is a program, and a host. That it is installed must not stop every box. */
        *certain = *certain && !typed.global;
        autofree char *program = host_find_program(name, NULL);
        if (program)
            return "rules are for the network, and cannot name a command";
    }
    return names_a_file(policy, typed)
               ? "rules are for the network; for a file use hide, protect, ro or rw"
               : NULL;
}

static bool allows_another(const struct policy *policy, const struct rule *own)
{
    vec_each (rule, &policy->rules.rules)
        if (rule_allows(*rule) && !string_equal((*rule)->text, own->text))
            return true;
    return false;
}

static enum misreading misread_name(const struct policy *policy, struct typed_rule typed,
                                    struct error *hint)
{
    const struct rule *rule = typed.rule;
    bool allows = rule_allows(rule) && is_bare_name(typed);
    bool unprotected = rule->effect == RULE_DENY;
    const char *advice;

    if (allows && (*typed.text == '-' || misread_is_among(typed.text, limiting_words))) {
        advice = "it limits nothing: give exceptions to deny, and write "
                 "\"GET,HEAD https://HOST/*\" for reads only";
        unprotected = true;
    } else if (allows && misread_is_among(typed.text, MISREAD_NOTHING)) {
        advice = "use `offline` to allow nothing";
        unprotected = typed.alone && allows_another(policy, rule);
    } else if (!typed.alone && misread_is_among(typed.text, MISREAD_EXCEPTIONS "and or for the ")) {
        advice = "give only rules, and write \"#\" before a comment";
        unprotected = false;
    } else if (!(advice = advice_on_name(policy, typed, &unprotected))) {
        return MISREAD_NOT;
    }
    error_set_with_fix(hint, error_of("\"%.200s\" is read as the name of a host", typed.text),
                       "%s; or, if a host has that name, write it with a final dot", advice);
    return unprotected ? MISREAD_UNPROTECTED : MISREAD_HARMLESS;
}

static enum misreading misread_address(struct typed_rule typed, struct error *hint)
{
    const struct rule *rule = typed.rule;
    autofree char *first = xstrndup(typed.text, strcspn(typed.text, "/"));
    struct address written;

    if (!address_parse(first, &written))
        return MISREAD_NOT;
    /* Beside a name, it is a line of a hosts file, and the name is denied as meant. */
    if (rule->effect == RULE_DENY && typed.alone && misread_is_among(typed.text, " 0.0.0.0 :: ")) {
        error_set_with_fix(hint, error_of("\"%s\" is one address, not all of them", typed.text),
                           "write %s/0", typed.text);
        return MISREAD_UNPROTECTED;
    }
    if (rule_allows(rule) && rule->prefix < ADDRESS_BITS &&
        !address_equal(written, rule->network)) {
        error_set_with_fix(hint, error_of("\"%.200s\" allows all of %s", typed.text, rule->text),
                           "write that, or leave out the prefix length for the one address");
        return MISREAD_HARMLESS;
    }
    return MISREAD_NOT;
}

/* The rule does hold for that one path, so even a denial gets only a warning. */
static enum misreading misread_prefix(struct typed_rule typed, struct error *hint)
{
    const struct rule *rule = typed.rule;

    if (!rule->path || rule->methods || strchr(rule->path, '*') ||
        (!string_ends_with(rule->path, "/") && strstr(typed.text, "://")))
        return MISREAD_NOT;
    error_set_with_fix(hint, error_of("\"%.200s\" matches nothing beneath that path", typed.text),
                       "write %s%s* for what is beneath it, or put methods first for the one path",
                       rule->text, string_ends_with(rule->path, "/") ? "" : "/");
    return MISREAD_HARMLESS;
}

static enum misreading misread_rule(const struct policy *policy, struct typed_rule typed,
                                    struct error *hint)
{
    enum misreading found = typed.rule->target == RULE_NETWORK ? misread_address(typed, hint)
                                                               : misread_name(policy, typed, hint);

    return found ?: misread_prefix(typed, hint);
}

enum misreading misread_rules(const struct policy *policy, const struct line *line,
                              struct error *hint)
{
    __attribute__((cleanup(strings_free))) strings texts = {0};
    bool global = line->layer == LAYER_SYSTEM || line->layer == LAYER_USER;
    enum misreading worst = MISREAD_NOT;
    struct error found;

    rule_split(line->value, &texts, &found);
    vec_each (text, &texts) {
        struct rule *rule = **text == '@'
                                ? NULL
                                : rule_parse(*text, (enum rule_effect)line->option->detail, &found);
        enum misreading level =
            rule ? misread_rule(policy, (struct typed_rule){*text, rule, texts.count == 1, global},
                                &found)
                 : MISREAD_NOT;

        rule_free(rule);
        if (level > worst) {
            worst = level;
            *hint = found;
        }
    }
    return worst;
}
