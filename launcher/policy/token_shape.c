/* SPDX-License-Identifier: MIT */
#include "policy/token_shape.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "policy/secret.h"
#include "policy/secret_value.h"

#define BLANKS " \t"

enum {
    USUAL_BODY = 16,
    LONGEST_TEXT = 100,
};

static const struct {
    const char *words;
    enum token_use use;
} uses[] = {{"to ", TOKEN_SENT}, {"signs for ", TOKEN_SIGNS}, {"stays real", TOKEN_STAYS_REAL}};

/* A "$NAME" stands for the URL in that variable, if it is set. */
static char *expand_hosts(const char *list)
{
    __attribute__((cleanup(strings_free))) strings words = {0};
    struct text hosts = {0};

    values_split_words(list, &words);
    vec_each (word, &words) {
        const char *host = **word == '$' ? getenv(*word + 1) : *word;

        if (host && *host)
            text_printf(&hosts, "%s%s", hosts.length ? "," : "", host);
    }
    return text_take(&hosts);
}

/* On success `hosts` points into `value`. */
static bool parse(const char *value, struct token_shape *shape, const char **hosts)
{
    size_t length = strspn(value, NAME_LETTERS "-.");
    const char *at = value + length + (value[length] == '=');
    uint64_t least = value[length] == '=' ? SECRET_VALUE_DISTINCT : USUAL_BODY;

    if (*at == '{') {
        autofree char *digits = xstrndup(at + 1, strcspn(at + 1, "}"));

        at += 1 + strlen(digits);
        if (!*at++ || !string_to_number(digits, SECRET_VALUE_LIMIT, &least) ||
            least < SECRET_VALUE_DISTINCT)
            return false;
    }
    if (strspn(value, NAME_LETTERS) == 0 || length > LONGEST_TEXT || strspn(at, BLANKS) == 0)
        return false;
    for (size_t i = 0; i < ARRAY_LEN(uses); i++) {
        *hosts = string_after(at + strspn(at, BLANKS), uses[i].words);
        if (*hosts && (uses[i].use == TOKEN_STAYS_REAL) == !**hosts) {
            *shape = (struct token_shape){xstrndup(value, length), value[length] == '=',
                                          .least = (unsigned)least, .use = uses[i].use};
            return true;
        }
    }
    return false;
}

bool token_shape_check(struct policy *policy, const struct line *line, struct error *error)
{
    __attribute__((cleanup(strings_free))) strings words = {0};
    struct token_shape shape;
    struct secret trial = {0};
    const char *hosts;
    bool valid = true;

    (void)policy;
    /* The value is not quoted, since someone may have pasted a token for its prefix. */
    if (!parse(line->value, &shape, &hosts))
        return error_set_with_fix(
            error,
            error_of("expected PREFIX or NAME=, perhaps a least length of %d or more in {}, and "
                     "then \"to HOST\", \"signs for HOST\" or \"stays real\"",
                     SECRET_VALUE_DISTINCT),
            "for example, token-shape = acme_{20} to api.acme.example");
    free(shape.text);
    if (line->layer > LAYER_BASE)
        values_split_words(hosts, &words);
    vec_each (host, &words)
        valid = valid && (**host == '$' || secret_add_host(&trial, *host, NULL, error));
    ruleset_free(&trial.hosts);
    return valid;
}

static bool parse_dotenv(const char *value, enum dotenv_mode *mode)
{
    static const char *const words[] = {"show", "mask", "hide"};

    for (*mode = DOTENV_SHOW; *mode <= DOTENV_HIDE; ++*mode)
        if (strcasecmp(value, words[*mode]) == 0)
            return true;
    return false;
}

bool token_shape_check_dotenv(struct policy *policy, const struct line *line, struct error *error)
{
    (void)policy;
    return parse_dotenv(line->value, &(enum dotenv_mode){0}) ||
           error_set(error, "dotenv takes %s, not \"%s\"", line->option->argument, line->value);
}

bool token_shape_check_glob(struct policy *policy, const struct line *line, struct error *error)
{
    const char *pattern = line->value + (*line->value == '!');
    const char *inside = policy->workspace ? string_after(pattern, policy->workspace) : NULL;

    if (string_after(pattern, "~/") || string_after(pattern, "../") || *pattern == '$' ||
        (inside && *inside == '/'))
        return error_set_with_fix(
            error,
            error_of("the pattern \"%s\" would match nothing, as it starts at the workspace",
                     line->value),
            "write it as in the workspace's .gitignore, or use --hide for a path elsewhere");
    return pattern[strspn(pattern, "/ ")] ||
           error_set(error, "the pattern \"%s\" names no file", line->value);
}

bool token_shape_check_file(struct policy *policy, const struct line *line, struct error *error)
{
    (void)policy;
    return !string_equal(line->option->name, "dotenv-name") || !strchr(line->value, '/') ||
           error_set(error, "dotenv-name takes the names of files, not the path \"%s\"",
                     line->value);
}

enum dotenv_mode token_shape_dotenv(const struct policy *policy)
{
    enum dotenv_mode mode = DOTENV_SHOW;

    vec_each (line, &policy->lines)
        if (line->option->apply == token_shape_check_dotenv)
            parse_dotenv(line->value, &mode);
    return mode;
}

const token_shapes *token_shape_list(const struct policy *policy)
{
    static token_shapes shapes;
    struct token_shape shape;
    const char *hosts;

    if (shapes.count > 0)
        return &shapes;
    vec_each (line, &policy->lines)
        if (line->option->apply == secret_declare && strchr(line->value, '@'))
            vec_push(&shapes,
                     (struct token_shape){xstrndup(line->value, strspn(line->value, NAME_LETTERS)),
                                          true, true, SECRET_VALUE_DISTINCT, TOKEN_SENT,
                                          .hosts = expand_hosts(strchr(line->value, '@') + 1)});
    vec_each (line, &policy->lines) {
        if (line->option->apply == token_shape_check && parse(line->value, &shape, &hosts)) {
            shape.is_vouched_for = shape.is_name && line->layer > LAYER_PROFILE;
            shape.hosts = expand_hosts(hosts);
            vec_push(&shapes, shape);
        }
    }
    return &shapes;
}
