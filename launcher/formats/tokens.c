/* SPDX-License-Identifier: MIT */
#include "formats/tokens.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "formats/assignments.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    SHORTEST_VALUE = 8,
    LONGEST_VALUE = 8000,
    LONGEST_NAME = 100,
    MAX_SITES = 4096,
};

/* A URL in the file, and the setting that has it. */
struct site {
    char *scope;
    char *name;
    char *url;
};

struct finder {
    const char *bytes;
    const char *end;
    const struct token_pattern *patterns;
    size_t count;
    tokens *found;
    strings scopes; /* of the tokens that were found by their names */
    VEC(struct site) sites;
    bool overflowed;
};

/* The objects that hold a server's variables, headers or arguments. */
static const char *const credential_scopes[] = {"\nenv",  "\nenvironment", "headers", "Headers",
                                                "\nargs", "\ncommand",     "\noauth", "\nset"};
/* These are compared with the end of a name's letters, in lower case. */
static const char *const plain_endings[] = {"apikey", "bearertoken", "authtoken", "authorization"};
static const char *const scoped_endings[] = {
    "key", "token", "secret", "password", "passwd", "cookie", "auth", "credentials", "credential"};
static const char *const unsent_endings[] = {"password", "passwd", "pass", "pwd", "clientsecret"};
/* These are too short to count inside a word. */
static const char *const scoped_words[] = {"_PAT", "_PASS", "_PWD"};
static const char *const site_names[] = {"",        "url",      "httpurl", "serverurl",
                                         "baseurl", "endpoint", "apibase", "apiurl"};

static bool ends_with_any(const char *string, const char *const *endings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (string_ends_with(string, endings[i]))
            return true;
    return false;
}

#define ENDS_WITH_ANY(string, endings) ends_with_any(string, endings, ARRAY_LEN(endings))

static bool is_site_name(const char *letters)
{
    for (size_t i = 0; i < ARRAY_LEN(site_names); i++)
        if (string_equal(letters, site_names[i]))
            return true;
    return false;
}

static void fold(const char *name, char letters[LONGEST_NAME + 1])
{
    size_t length = 0;

    for (; *name && length < LONGEST_NAME; name++)
        if (isalpha((unsigned char)*name))
            letters[length++] = (char)tolower((unsigned char)*name);
    letters[length] = '\0';
}

static bool is_word(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

static bool is_quote(char byte)
{
    return byte == '"' || byte == '\'' || byte == '`';
}

static bool starts_with(const char *at, const char *end, const char *text)
{
    return *at == *text && (size_t)(end - at) >= strlen(text) &&
           memcmp(at, text, strlen(text)) == 0;
}

/* A dot belongs to a token only between two of its parts. */
static const char *body_end(const char *at, const char *end)
{
    while (at < end && (is_word(*at) || *at == '-' ||
                        (*at == '.' && at + 1 < end && (is_word(at[1]) || at[1] == '-'))))
        at++;
    return at;
}

/* The end of a body in base64, which may have "+" and "/"; or `at`, if it is more like a path. */
static const char *base64_end(const char *at, const char *end)
{
    const char *stop = at;
    bool has_upper = false;
    bool has_digit = false;

    for (; stop < end && (isalnum((unsigned char)*stop) || *stop == '+' || *stop == '/'); stop++) {
        has_upper |= isupper((unsigned char)*stop) != 0;
        has_digit |= isdigit((unsigned char)*stop) != 0;
    }
    while (stop < end && *stop == '=')
        stop++;
    bool is_last = stop == end || isspace((unsigned char)*stop) || is_quote(*stop);
    return is_last && has_upper && has_digit && (stop - at) % 4 == 0 ? stop : at;
}

/* Whether a word is like ASIA_PACIFIC_SOUTH_EAST, which only starts as AWS's keys do. */
static bool is_constant(const char *word, const char *body, const char *end)
{
    for (const char *at = word; at < end; at++)
        if (!isupper((unsigned char)*at) && !isdigit((unsigned char)*at) &&
            (*at != '_' || at < body))
            return false;
    return memchr(body, '_', (size_t)(end - body));
}

/* The pattern with the longest prefix wins, and of those the last. */
static size_t match_prefix(const struct finder *finder, const char *at, const char **end)
{
    const char *limit = finder->end - at > LONGEST_VALUE ? at + LONGEST_VALUE : finder->end;
    size_t best = 0;

    for (size_t i = 0; i < finder->count; i++) {
        const struct token_pattern *pattern = &finder->patterns[i];

        if (*at != *pattern->text || pattern->is_name || !starts_with(at, limit, pattern->text))
            continue;
        const char *body = at + strlen(pattern->text);
        const char *stop = body_end(body, limit);
        /* A webhook's secret is in base64, after a prefix that ends in "_". */
        const char *base64_stop = body[-1] == '_' ? base64_end(body, limit) : body;
        if (base64_stop > stop)
            stop = base64_stop;
        if ((size_t)(stop - body) >= pattern->least && !is_constant(at, body, stop) &&
            (!best || strlen(pattern->text) >= strlen(finder->patterns[best - 1].text))) {
            best = i + 1;
            *end = stop;
        }
    }
    return best;
}

/* Finds the value after a variable's name, which ends at `at`. */
static bool value_after(const char *at, const char *limit, const char **start, const char **end)
{
    for (at += at < limit && is_quote(*at); at < limit && is_blank(*at);)
        at++;
    if (at == limit || (*at != '=' && *at != ':'))
        return false;
    for (at++; at < limit && is_blank(*at);)
        at++;
    *start = at += at < limit && is_quote(*at);
    while (at < limit && isgraph((unsigned char)*at) && !is_quote(*at) && !strchr("#,;\\", *at))
        at++;
    *end = at;
    return at > *start && at - *start <= LONGEST_VALUE && !strchr("${", **start);
}

static size_t match_name(const struct finder *finder, const char *at, const char **start,
                         const char **end)
{
    const char *limit =
        finder->end - at > 2L * LONGEST_VALUE ? at + 2L * LONGEST_VALUE : finder->end;

    for (size_t i = finder->count; i-- > 0;) {
        const struct token_pattern *pattern = &finder->patterns[i];

        if (*at == *pattern->text && pattern->is_name && starts_with(at, limit, pattern->text) &&
            value_after(at + strlen(pattern->text), limit, start, end) &&
            (size_t)(*end - *start) >= pattern->least)
            return i + 1;
    }
    return 0;
}

static struct token *add(struct finder *finder, const char *start, const char *end, char *name)
{
    if (finder->found->count == TOKENS_MAX_FOUND) {
        finder->overflowed = true;
        free(name);
        return NULL;
    }
    vec_push(finder->found, (struct token){(size_t)(start - finder->bytes),
                                           (size_t)(end - finder->bytes), .name = name});
    return &finder->found->items[finder->found->count - 1];
}

/* The last word before an "=" or a ":" on the line, for messages. */
static char *name_before(const struct finder *finder, const char *at)
{
    const char *first = at - finder->bytes > LONGEST_NAME ? at - LONGEST_NAME : finder->bytes;
    const char *mark = NULL;

    for (; at > first && at[-1] != '\n' && !(mark && *mark == '='); at--)
        if (at[-1] == '=' || (at[-1] == ':' && !mark))
            mark = at - 1;
    while (mark && mark > first && (is_blank(mark[-1]) || is_quote(mark[-1])))
        mark--;
    for (at = mark; at && at > first && is_word(at[-1]);)
        at--;
    return at != mark ? xstrndup(at, (size_t)(mark - at)) : xstrdup("token");
}

/* A word may follow an escape such as "\n", and a shell's "${NAME:-". */
static bool starts_word(const struct finder *finder, const char *at)
{
    char before = (char)(at - finder->bytes > 1 ? at[-2] : 0);

    if (at == finder->bytes || before == '\\')
        return true;
    return at[-1] == '-' ? before == ':' : !is_word(at[-1]);
}

/* The first `named` tokens were found by their names. One that is met again gains a pattern. */
static void find_shapes(struct finder *finder, size_t named)
{
    size_t next = 0;

    for (const char *at = finder->bytes; at < finder->end && !finder->overflowed; at++) {
        const char *start = at;
        const char *end = at;

        if (!is_word(*at) || !starts_word(finder, at))
            continue;
        size_t pattern = match_name(finder, at, &start, &end);
        if (!pattern && !(pattern = match_prefix(finder, start = at, &end)))
            continue;
        while (next < named && finder->bytes + finder->found->items[next].end <= start)
            next++;
        struct token *token = next < named && finder->bytes + finder->found->items[next].start < end
                                  ? &finder->found->items[next]
                                  : add(finder, start, end, name_before(finder, start));
        if (token && !token->pattern && finder->bytes + token->start == start)
            token->pattern = pattern;
        at = end - 1;
    }
}

/* Whether a value stands for another: a variable, its name, or a file. */
static bool is_reference(const char *value)
{
    bool is_json = *value == '{' && strchr(value, '"');

    return (strchr("$/~{<!", *value) && !is_json) || string_after(value, "./") ||
           strstr(value, "${") ||
           (strchr(value, '_') && !value[strspn(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")]);
}

static struct token *add_named(struct finder *finder, const struct assignment *setting,
                               const char *start, size_t length)
{
    autofree char *value = xstrndup(start, length);
    bool is_plain = length >= SHORTEST_VALUE && strlen(value) == length && !is_reference(value);

    for (size_t i = 0; is_plain && i < length; i++)
        is_plain = !iscntrl((unsigned char)value[i]);
    struct token *token =
        is_plain ? add(finder, start, start + length,
                       xstrdup(*setting->name ? setting->name + strspn(setting->name, "-") : "url"))
                 : NULL;
    if (token) {
        token->not_in_header = strchr(value, '\\') != NULL;
        /* No "NAME=" stands before an argument, or before what follows "Bearer". */
        for (size_t i = 0; i < finder->count; i++)
            if (finder->patterns[i].is_name && length >= finder->patterns[i].least &&
                string_equal(finder->patterns[i].text, token->name))
                token->pattern = i + 1;
        vec_push(&finder->scopes, xstrdup(setting->scope));
    }
    return token;
}

static void add_in_url(struct finder *finder, const struct assignment *setting, const char *site,
                       const char *start, size_t length, bool in_header)
{
    struct token *token = add_named(finder, setting, start, length);

    if (token) {
        token->site = xstrdup(site);
        token->not_in_header |= !in_header || memchr(start, '%', length);
    }
}

/* Notes a URL's site, and takes its password and the keys in its query. `url` is a copy. */
static void visit_url(struct finder *finder, const struct assignment *setting, const char *url)
{
    const char *host = strstr(url, "://") + strlen("://");
    const char *path = host + strcspn(host, "/?#");
    const char *sign = memrchr(host, '@', (size_t)(path - host));
    const char *colon = sign ? memchr(host, ':', (size_t)(sign - host)) : NULL;
    const char *name = sign ? sign + 1 : host;
    bool is_web = string_after(url, "http://") || string_after(url, "https://");
    autofree char *site =
        xasprintf("%.*s%.*s", is_web ? (int)(host - url) : 0, url, (int)(path - name), name);
    char letters[LONGEST_NAME + 1];

    if (colon)
        add_in_url(finder, setting, site, setting->value + (colon + 1 - url),
                   (size_t)(sign - colon - 1), is_web);
    for (const char *at = strchr(path, '?'); at; at = strchr(at + 1, '&')) {
        autofree char *key = xstrndup(at + 1, strcspn(at + 1, "=&"));
        const char *equals = at + 1 + strlen(key);

        fold(key, letters);
        if (*equals == '=' && ENDS_WITH_ANY(letters, scoped_endings))
            add_in_url(finder, setting, site, setting->value + (equals + 1 - url),
                       strcspn(equals + 1, "&#"), false);
    }
    if (is_web && finder->sites.count < MAX_SITES)
        vec_push(&finder->sites, (struct site){xstrdup(setting->scope), xstrdup(setting->name),
                                               take_memory(&site)});
}

static void visit_setting(const struct assignment *setting, void *context)
{
    struct finder *finder = context;
    bool in_scope = ENDS_WITH_ANY(setting->scope, credential_scopes);
    char letters[LONGEST_NAME + 1];
    const char *end;

    if (setting->length < SHORTEST_VALUE || setting->length > LONGEST_VALUE)
        return;
    fold(setting->name, letters);
    bool is_named = ENDS_WITH_ANY(letters, plain_endings) ||
                    (in_scope && (ENDS_WITH_ANY(letters, scoped_endings) ||
                                  ENDS_WITH_ANY(setting->name, scoped_words)));
    if (!is_named && !in_scope && !string_ends_with(letters, "url") && !is_site_name(letters))
        return;
    autofree char *value = xstrndup(setting->value, setting->length);
    size_t scheme = strspn(value, LETTERS "+");
    if (scheme > 0 && string_after(value + scheme, "://") && !strchr(value, ' ')) {
        visit_url(finder, setting, value);
        return;
    }
    bool is_unsent = ENDS_WITH_ANY(letters, unsent_endings);
    const char *rest = value[scheme] == ' ' && !is_unsent ? value + scheme + 1 : "";
    /* A scheme such as "Bearer" stays. Of a phrase, no word does. */
    size_t skipped = *rest && (!strchr(rest, ' ') || is_reference(rest)) ? scheme + 1 : 0;
    const char *start = setting->value + skipped;
    bool is_shaped = match_prefix(finder, start, &end) && end == setting->value + setting->length;
    if (!(is_named || is_shaped || (in_scope && skipped && strncasecmp(value, "bearer ", 7) == 0)))
        return;
    struct token *token = add_named(finder, setting, start, setting->length - skipped);
    if (token)
        token->not_in_header |= is_unsent;
}

/* Whether `scope` is `inner`, the object around it, or the arguments beside it. */
static bool is_near(const char *scope, const char *inner)
{
    const char *last = strrchr(inner, '\n');
    size_t outer = last ? (size_t)(last - inner) : 0;

    return string_equal(scope, inner) ||
           (ENDS_WITH_ANY(inner, credential_scopes) && strncmp(scope, inner, outer) == 0 &&
            (!scope[outer] || string_equal(scope + outer, "\nargs") ||
             string_equal(scope + outer, "\ncommand")));
}

/* JIRA_URL is for JIRA_TOKEN, and a plain "url" is for all that is near it. */
static bool is_site_for(const struct site *site, const struct token *token)
{
    autofree char *stem = xstrndup(token->name, strcspn(token->name, "_") + 1);
    char letters[LONGEST_NAME + 1];

    fold(site->name, letters);
    return is_site_name(letters) || (string_ends_with(stem, "_") && strstr(site->name, stem));
}

static void assign_sites(struct finder *finder)
{
    for (size_t i = 0; i < finder->scopes.count; i++) {
        struct token *token = &finder->found->items[i];

        vec_each (site, &finder->sites)
            if (!token->site && is_near(site->scope, finder->scopes.items[i]) &&
                is_site_for(site, token))
                token->site = xstrdup(site->url);
    }
    vec_each (site, &finder->sites) {
        free(site->scope);
        free(site->name);
        free(site->url);
    }
    free(finder->sites.items);
    strings_free(&finder->scopes);
}

static int by_start(const void *a, const void *b)
{
    const struct token *first = a;
    const struct token *second = b;

    return (first->start > second->start) - (first->start < second->start);
}

bool tokens_find(const char *bytes, size_t length, enum token_syntax syntax,
                 const struct token_pattern *patterns, size_t count, tokens *found)
{
    struct finder finder = {bytes, bytes + length, patterns, count, .found = found};

    if (syntax == TOKENS_SETTINGS)
        assignments_in_settings(bytes, length, visit_setting, &finder);
    else if (syntax == TOKENS_VARIABLES)
        assignments_in_variables(bytes, length, visit_setting, &finder);
    assign_sites(&finder);
    find_shapes(&finder, found->count);
    if (found->count > 0)
        qsort(found->items, found->count, sizeof(*found->items), by_start);
    return !finder.overflowed;
}

void tokens_free(tokens *found)
{
    vec_each (token, found) {
        free(token->name);
        free(token->site);
    }
    release_memory(&found->items);
    found->count = 0;
}
