/* SPDX-License-Identifier: MIT */
#include "policy/misread.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "policy/agent.h"
#include "policy/apply.h"
#include "policy/difference.h"
#include "policy/misread_line.h"
#include "policy/shorthand.h"
#include "policy/values.h"

enum {
    MAX_WARNINGS = 20,
};

static enum misreading harmless(struct error *hint, struct error what, const char *fix)
{
    error_set_with_fix(hint, what, "%s", fix);
    return MISREAD_HARMLESS;
}

static enum misreading misread_names(const struct line *line, struct error *hint)
{
    __attribute__((cleanup(strings_free))) strings names = {0};

    values_split_words(line->value, &names);
    vec_each (name, &names) {
        if (strchr("!-", **name) ||
            (islower((unsigned char)**name) && misread_is_among(*name, MISREAD_EXCEPTIONS))) {
            error_set_with_fix(hint, error_of("\"%.80s\" keeps no variable out", *name),
                               "name only the variables that the box should get");
            return MISREAD_UNPROTECTED;
        }
    }
    vec_each (name, &names) {
        if (islower((unsigned char)**name) &&
            misread_is_among(*name, MISREAD_NOTHING MISREAD_EVERYTHING))
            return harmless(hint, error_of("\"%s\" is read as a variable's name", *name),
                            "name each variable, or use a pattern such as AWS_*");
        if (!strchr(*name, '[') != !strchr(*name, ']'))
            return harmless(hint, error_of("\"%.80s\" matches no variable", *name),
                            "write the list without brackets");
    }
    return MISREAD_NOT;
}

static enum misreading misread_unset(const struct line *line, struct error *hint)
{
    if (*line->value != '[' || strchr(line->value, ']') != line->value + strlen(line->value) - 1)
        return MISREAD_NOT;
    error_set_with_fix(hint, error_of("\"%.80s\" keeps no variable out", line->value),
                       "write the list without brackets");
    return MISREAD_UNPROTECTED;
}

static enum misreading misread_branches(const struct line *line, struct error *hint)
{
    __attribute__((cleanup(strings_free))) strings globs = {0};

    values_split_words(line->value, &globs);
    for (size_t i = 0; i + 1 < globs.count; i++) {
        if (misread_is_among(globs.items[i], MISREAD_EXCEPTIONS)) {
            error_set_with_fix(hint, error_of("\"%s\" is read as a branch's name", globs.items[i]),
                               "name only the branches that the box may push to");
            return MISREAD_UNPROTECTED;
        }
    }
    return MISREAD_NOT;
}

/* Whether one of `separators` is followed by what looks like another NAME=VALUE. */
static bool holds_assignment(const char *value, const char *separators)
{
    for (const char *at = value; (at = strpbrk(at, separators));) {
        size_t length = strspn(++at, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

        if (length > 0 && isupper((unsigned char)*at) && at[length] == '=' && at[length + 1] &&
            !strchr("=\r\n", at[length + 1]))
            return true;
    }
    return false;
}

/* No message quotes the value, which may be a secret. Quotes say that it is meant as it stands. */
static enum misreading misread_variable(const struct line *line, struct error *hint)
{
    static const char literal[] = "write the value in full, or put it in single quotes if it is "
                                  "meant as it stands";
    const char *equals = strchr(line->value, '=');

    if (!equals)
        return misread_names(line, hint);
    const char *value = equals + 1 + strspn(equals + 1, " \t");
    const char *dollar = strchr(value, '$');
    int length = (int)strspn(line->value, NAME_LETTERS);
    bool typed = line->layer == LAYER_COMMAND_LINE;

    if (typed ? holds_assignment(value, "\n")
              : !strchr("\"'", *value) && holds_assignment(value, " \t,;"))
        return harmless(hint, error_of("all that follows %.*s= is its value", length, line->value),
                        "set one variable at a time; in a file, quote a value that is meant so");
    if (typed || *value == '\'')
        return MISREAD_NOT;
    value += *value == '"';
    if (string_after(value, "~/") ||
        (dollar && dollar[1] && (isupper((unsigned char)dollar[1]) || strchr("{(", dollar[1]))))
        return harmless(hint,
                        error_of("\"~\" and \"$\" are not expanded in %.*s", length, line->value),
                        literal);
    if (equals[1] != '"' && strstr(value, " ; "))
        return harmless(
            hint, error_of("\";\" starts no comment, so it is part of %.*s", length, line->value),
            "write \"#\" before a comment, or put the value in single quotes");
    return MISREAD_NOT;
}

static enum misreading misread_words(const struct line *line, struct error *hint)
{
    if (!strpbrk(line->value, "\"'"))
        return MISREAD_NOT;
    harmless(hint, error_of("quotes inside this value are kept, and blanks still split it"),
             "write the words without quotes");
    return string_equal(line->option->name, "login-pin") ? MISREAD_UNPROTECTED : MISREAD_HARMLESS;
}

static enum misreading misread(const struct policy *policy, const struct line *line,
                               struct error *hint)
{
    const struct option_spec *option = line->option;

    if (option->apply == values_path)
        return misread_path(policy, line, hint);
    if (string_equal(option->name, "hide-glob"))
        return misread_glob(line, hint);
    if (string_equal(option->name, "unset-env"))
        return misread_unset(line, hint);
    if (string_equal(option->name, "push"))
        return misread_branches(line, hint);
    if (option->apply == values_rule)
        return misread_rules(policy, line, hint);
    if (option->apply == values_variable)
        return misread_variable(line, hint);
    if (option->apply == values_words ||
        (option->apply == agent_arguments &&
         (strstr(line->value, " \"") || strstr(line->value, " '"))))
        return misread_words(line, hint);
    if (string_equal(option->name, "log") &&
        misread_is_among(line->value, MISREAD_NOTHING MISREAD_EVERYTHING "stdout stderr "))
        return harmless(hint, error_of("the log goes to a file named \"%s\"", line->value),
                        "give a path, such as /dev/stderr, or leave the option out");
    if (line->layer == LAYER_PROFILE && !option->apply && !shorthand_is(line) &&
        !string_equal(option->name, "policy"))
        return harmless(hint, error_of("\"%s\" does nothing in a profile", option->name),
                        "move it to another policy file; to add to a profile, use NAME.d/");
    return MISREAD_NOT;
}

static bool is_shipped(const struct line *line)
{
    return line->layer == LAYER_BASE ||
           string_after(line->origin,
                        line->layer == LAYER_PROFILE ? "profiles/" : "profiles/presets/");
}

bool misread_check(const struct policy *policy, struct error *error)
{
    unsigned warnings = 0;

    vec_each (line, &policy->lines) {
        struct error hint;
        enum misreading found = is_shipped(line) ? MISREAD_NOT : misread(policy, line, &hint);

        if (found == MISREAD_NOT)
            continue;
        policy_blame(line, &hint, error);
        if (found == MISREAD_UNPROTECTED)
            return false;
        if (warnings++ < MAX_WARNINGS)
            difference_add(DIFFERENCE_WARNS, line->option->name, *error, "%s", hint.fix);
    }
    return true;
}
