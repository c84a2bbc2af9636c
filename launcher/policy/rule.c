/* SPDX-License-Identifier: MIT */
#include "policy/rule.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/hostname.h"
#include "base/text.h"
#include "base/urlpath.h"

#define SEPARATORS " \t\r\n,;"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    MAX_RULE_LENGTH = 2048,
};

static const char *const schemes[] = {
    [RULE_BY_PORT] = "",
    [RULE_TCP] = "tcp://",
    [RULE_HTTP] = "http://",
    [RULE_HTTPS] = "https://",
};

static bool is_method(const char *word)
{
    static const char *const methods[] = {
        "GET",     "HEAD",     "POST",  "PUT",    "DELETE",          "PATCH",
        "OPTIONS", "PROPFIND", "QUERY", "REPORT", RULE_GRAPHQL_QUERY};

    for (size_t i = 0; i < ARRAY_LEN(methods); i++)
        if (strcasecmp(word, methods[i]) == 0)
            return true;
    return false;
}

/* A comma inside a URL's path belongs to the path, unless the URL is plainly over. */
static size_t word_length(const char *word)
{
    size_t length = strcspn(word, SEPARATORS);
    const char *scheme = memmem(word, length, "://", 3);
    const char *host = scheme ? scheme + 3 : word;
    const char *path = memchr(host, '/', (size_t)(word + length - host));

    if (!path || (!scheme && isdigit((unsigned char)path[1])))
        return length;
    while (word[length] == ',' || word[length] == ';') {
        const char *next = word + length + 1;
        size_t more = strcspn(next, SEPARATORS);
        if (more == 0 || word + length == path + 1 || strchr("*\"'", word[length - 1]) ||
            memmem(next, more, "://", 3))
            break;
        length += 1 + more;
    }
    return length;
}

static char *unquoted(const char *word, size_t length)
{
    bool quoted = length >= 2 && strchr("\"'", word[0]) && word[length - 1] == word[0];

    return quoted ? xstrndup(word + 1, length - 2) : xstrndup(word, length);
}

static bool continues_ports(const strings *rules, const char *word)
{
    const char *colon = rules->count ? strrchr(rules->items[rules->count - 1], ':') : NULL;
    const char *rest = word + strspn(word, "0123456789-");

    return colon && isdigit((unsigned char)colon[1]) &&
           !colon[1 + strspn(colon + 1, "0123456789,-")] && isdigit((unsigned char)*word) &&
           (!*rest || *rest == '/');
}

/* A pasted list may come with the comments of its file. */
static const char *next_word(const char *at)
{
    while (*(at += strspn(at, SEPARATORS)) == '#')
        at += strcspn(at, "\r\n");
    return at;
}

bool rule_split(const char *list, strings *rules, struct error *error)
{
    autotext struct text methods = {0};

    for (const char *at = string_after(list, BYTE_ORDER_MARK) ?: list; *(at = next_word(at));) {
        size_t length = word_length(at);
        autofree char *word = unquoted(at, length);

        at += length;
        if (is_method(word)) {
            text_printf(&methods, "%s%s", methods.length ? "," : "", word);
        } else if (methods.length == 0 && continues_ports(rules, word)) {
            autofree char *last = rules->items[rules->count - 1];
            if (strlen(last) > MAX_RULE_LENGTH)
                return error_set(error, "a rule may be %d bytes long at most", MAX_RULE_LENGTH);
            rules->items[rules->count - 1] = xasprintf("%s,%s", last, word);
        } else if (methods.length == 0 && !strpbrk(word, ".:/*@") && *at &&
                   (strncasecmp(at + 1, "http", 4) == 0) && *at == ' ') {
            return error_set(error, "\"%s\" is not an HTTP method; put a comma between rules",
                             word);
        } else {
            vec_push(rules,
                     xasprintf("%s%s%s", text_string(&methods), methods.length ? " " : "", word));
            text_clear(&methods);
        }
    }
    if (methods.length > 0)
        return error_set(error, "\"%s\" needs a URL after it, as in \"GET https://example.com/*\"",
                         methods.data);
    return rules->count > 0 || error_set(error, "expected a rule, such as example.com");
}

static bool parse_ports(struct rule *rule, char *list, struct error *error)
{
    for (char *item; (item = strsep(&list, ","));) {
        char *dash = strchr(item, '-');
        autofree char *low = xstrndup(item, dash ? (size_t)(dash - item) : strlen(item));
        uint64_t first = 0;
        uint64_t last = 0;

        if (!string_to_number(low, UINT16_MAX, &first) ||
            !string_to_number(dash ? dash + 1 : low, UINT16_MAX, &last) || first == 0 ||
            last < first)
            return error_set(error, "\"%s\" is not a port from 1 to 65535, or a rising range",
                             item);
        ports_add(&rule->ports, (struct port_range){(uint16_t)first, (uint16_t)last});
    }
    return true;
}

static bool parse_prefix(struct rule *rule, const char *address, const char *digits,
                         struct error *error)
{
    unsigned offset = strchr(address, ':') ? 0 : ADDRESS_V4_PREFIX;
    uint64_t length = ADDRESS_BITS - offset;

    if (digits && !string_to_number(digits, ADDRESS_BITS - offset, &length))
        return error_set(error, "the prefix length must be 0 to %u", ADDRESS_BITS - offset);
    rule->target = RULE_NETWORK;
    rule->prefix = offset + (unsigned)length;
    rule->network = address_masked(rule->network, rule->prefix);
    return true;
}

bool rule_name_is_numeric(const char *name)
{
    const char *dot = strrchr(name, '.');
    const char *label = dot ? dot + 1 : name;
    const char *hex = string_after(label, "0x");

    return hex ? !hex[strspn(hex, "0123456789abcdef")] : !label[strspn(label, "0123456789")];
}

static bool parse_name(struct rule *rule, const char *host, struct error *error)
{
    char name[HOSTNAME_SIZE];
    const char *parent = string_after(host, "*.");

    if (string_equal(host, "*")) {
        rule->target = RULE_ANY_NAME;
        return true;
    }
    for (const char *at = host; *at; at++)
        if ((unsigned char)*at >= 0x80)
            return error_set(error, "write an international name in its ASCII form (xn--...)");
    if (*host == '.')
        return error_set(error, "write *%s for the names beneath a domain", host);
    if (parent)
        host = parent;
    if (strchr(host, '*'))
        return error_set(error, "\"*\" may only be the whole first label, as in *.example.com");
    if (strchr(host, '@'))
        return error_set(error, "a rule takes no user name or password");
    if (!hostname_normalize(host, strlen(host), name) || rule_name_is_numeric(name))
        return error_set(error, "expected a host name, an address or a range");
    if (!parent && string_equal(name, "localhost")) {
        rule->target = RULE_LOCALHOST;
        return true;
    }
    rule->target = parent ? RULE_SUBDOMAINS : RULE_NAME;
    rule->name = xstrdup(name);
    return true;
}

/* In a URL, what follows an address and a slash is a path unless it is only a number. */
static bool is_prefix(const char *text)
{
    size_t digits = strspn(text, "0123456789");

    return digits > 0 && (!text[digits] || text[digits] == ':' || text[digits] == ']');
}

/* Cuts a leading address or name from `*rest`, and leaves the ports and path there. */
static bool parse_host(struct rule *rule, char **rest, struct error *error)
{
    char *at = *rest;
    bool bracketed = *at == '[';
    size_t length = strcspn(at + bracketed, "]/");
    autofree char *host = xstrndup(at + bracketed, length);
    autofree char *prefix = NULL;

    if (!address_parse(host, &rule->network)) {
        if (bracketed)
            return error_set(error, "expected an IPv6 address in the brackets");
        length = strcspn(host, ":");
        if (strchr(host, ':') != strrchr(host, ':'))
            return error_set(error, "write an IPv6 address in brackets, as in [2001:db8::1]:443");
        host[length] = '\0';
    }
    at += bracketed + length;
    if (!address_parse(host, &rule->network)) {
        *rest = at;
        return parse_name(rule, host, error);
    }
    bool closed = bracketed && *at == ']';
    at += closed;
    if (*at == '/' && (rule->scheme == RULE_BY_PORT ? at[1] != '\0' : is_prefix(at + 1))) {
        prefix = xstrndup(at + 1, strcspn(at + 1, ":]"));
        at += 1 + strlen(prefix);
    }
    if (bracketed && !closed && *at++ != ']')
        return error_set(error, "\"]\" is missing");
    *rest = at;
    return parse_prefix(rule, host, prefix, error);
}

static bool parse_path(struct rule *rule, const char *path, struct error *error)
{
    if (!rule->methods && (!*path || string_equal(path, "/")))
        return true;
    if (rule->scheme == RULE_TCP)
        return error_set(error, "methods and paths need http:// or https://");
    if (rule->target == RULE_NETWORK && rule->prefix < ADDRESS_BITS)
        return error_set(error, "methods and paths go with a name or one address, not a range");
    if (strpbrk(path, "?#"))
        return error_set(error, "a rule matches the path only; leave out the part from \"%c\"",
                         *strpbrk(path, "?#"));
    if (strstr(path, "/../") || strstr(path, "/./") || string_ends_with(path, "/.."))
        return error_set(error, "write the path without \".\" and \"..\"");
    struct text spelt = {0};
    path = strlen(path) > 1 ? path : "/*";
    urlpath_spell(path, strlen(path), &spelt);
    rule->path = text_take(&spelt);
    urlpath_loosen(rule->path, &spelt);
    rule->loosened = text_take(&spelt);
    if (rule->scheme == RULE_BY_PORT)
        rule->scheme = RULE_HTTPS;
    return true;
}

static bool set_default_ports(struct rule *rule, struct error *error)
{
    if (rule->ports.count > 0)
        return true;
    if (rule->path && (rule_allows(rule) || rule->scheme == RULE_HTTP)) {
        uint16_t port = rule->scheme == RULE_HTTP ? 80 : 443;
        ports_add(&rule->ports, (struct port_range){port, port});
        return true;
    }
    if (rule_allows(rule) && (rule->scheme == RULE_TCP || rule->target == RULE_LOCALHOST))
        return error_set(error, "this rule needs a port, as in %s",
                         rule->scheme == RULE_TCP ? "tcp://example.com:443" : "localhost:5432");
    /* A refusal of requests holds for both web ports, and a refusal of a host for every port. */
    if (rule_allows(rule) || rule->path) {
        ports_add(&rule->ports, (struct port_range){80, 80});
        ports_add(&rule->ports, (struct port_range){443, 443});
    } else {
        ports_add(&rule->ports, (struct port_range){1, UINT16_MAX});
    }
    if (!rule->path)
        rule->scheme = RULE_BY_PORT; /* a pasted URL stands for its host */
    return true;
}

static bool check_network(struct rule *rule, struct error *error)
{
    if (rule->target != RULE_NETWORK)
        return true;
    struct address_text text = address_format(rule->network);
    if (rule->prefix == ADDRESS_BITS &&
        (string_equal(text.text, "127.0.0.1") || string_equal(text.text, "::1"))) {
        rule->target = RULE_LOCALHOST;
        return true;
    }
    struct address last = rule->network;
    for (unsigned bit = rule->prefix; bit < ADDRESS_BITS; bit++)
        last.bytes[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
    enum address_class class = address_classify(rule->network);
    bool everything =
        rule->prefix == 0 || (address_is_v4(last) && rule->prefix == ADDRESS_V4_PREFIX);
    if (!rule_allows(rule) || everything || class != address_classify(last))
        return true;
    if (class == ADDRESS_LOOPBACK)
        return error_set(error, "write localhost:PORT for the host's loopback");
    if (class == ADDRESS_IN_BOX)
        return error_set(error, "this address stands for a name inside a box; allow the name");
    return class != ADDRESS_UNROUTABLE ||
           error_set(error, "no connection can be made to this address");
}

static void format_host(const struct rule *rule, struct text *text)
{
    if (rule->target != RULE_NETWORK) {
        const char *lead = rule->target == RULE_SUBDOMAINS ? "*." : "";
        const char *other = rule->target == RULE_ANY_NAME ? "*" : "localhost";
        bool like_method = rule->name && is_method(rule->name);
        text_printf(text, "%s%s%s", lead, rule->name ? rule->name : other, like_method ? "." : "");
        return;
    }
    bool v4 = address_is_v4(rule->network);
    text_printf(text, "%s%s%s", v4 ? "" : "[", address_format(rule->network).text, v4 ? "" : "]");
    if (rule->prefix < ADDRESS_BITS)
        text_printf(text, "/%u", rule->prefix - (v4 ? ADDRESS_V4_PREFIX : 0));
}

static char *format_rule(const struct rule *rule, bool with_ports)
{
    struct text text = {0};

    if (rule->methods)
        text_printf(&text, "%s ", rule->methods);
    text_add(&text, schemes[rule->scheme]);
    format_host(rule, &text);
    for (size_t i = 0; with_ports && i < rule->ports.count; i++) {
        struct port_range range = rule->ports.items[i];
        text_printf(&text, "%c%u", i ? ',' : ':', range.first);
        if (range.last != range.first)
            text_printf(&text, "-%u", range.last);
    }
    text_add(&text, rule->path ? rule->path : "");
    return text_take(&text);
}

static bool parse_scheme(struct rule *rule, char **rest, struct error *error)
{
    char *space = strchr(*rest, ' ');

    if (space) {
        rule->methods = xstrndup(*rest, (size_t)(space - *rest));
        for (char *at = rule->methods; *at; at++)
            *at = (char)toupper((unsigned char)*at);
        *rest = space + 1;
    }
    for (size_t i = RULE_TCP; i < ARRAY_LEN(schemes); i++) {
        if (strncasecmp(*rest, schemes[i], strlen(schemes[i])) == 0) {
            rule->scheme = (enum rule_scheme)i;
            *rest += strlen(schemes[i]);
            return true;
        }
    }
    return !strstr(*rest, "://") ||
           error_set(error, "the schemes are https://, http:// and tcp://; or write HOST:PORT");
}

static bool parse(struct rule *rule, char *rest, struct error *error)
{
    for (const char *at = rest; *at; at++)
        if (iscntrl((unsigned char)*at))
            return error_set(error, "it holds a control character");
    if (strlen(rest) > MAX_RULE_LENGTH)
        return error_set(error, "a rule may be %d bytes long at most", MAX_RULE_LENGTH);
    if (!parse_scheme(rule, &rest, error) || !parse_host(rule, &rest, error))
        return false;

    bool has_ports = *rest == ':';
    if (has_ports) {
        autofree char *list = xstrndup(rest + 1, strcspn(rest + 1, "/"));
        rest += 1 + strlen(list);
        if (!parse_ports(rule, list, error))
            return false;
    }
    if (*rest && *rest != '/')
        return error_set(error, "expected \":PORT\" after the address");
    if (!parse_path(rule, rest, error) || !check_network(rule, error) ||
        !set_default_ports(rule, error))
        return false;
    bool like_prefix = rule->target == RULE_NETWORK && rule->path && is_prefix(rule->path + 1);
    rule->text = format_rule(rule, has_ports || like_prefix);
    return true;
}

struct rule *rule_parse(const char *text, enum rule_effect effect, struct error *error)
{
    struct rule *rule = xcalloc(1, sizeof(*rule));
    autofree char *copy = xstrdup(text);
    struct error cause;

    rule->effect = effect;
    if (parse(rule, copy, &cause))
        return rule;
    /* What stands before an "@" may be a password. */
    const char *shown = strrchr(text, '@');
    error_set_because(error, &cause, "bad rule \"%s%.200s\"", shown ? "..." : "",
                      shown ? shown : text);
    rule_free(rule);
    return NULL;
}

void rule_free(struct rule *rule)
{
    if (!rule)
        return;
    free(rule->name);
    free(rule->methods);
    free(rule->path);
    free(rule->loosened);
    free(rule->text);
    ports_free(&rule->ports);
    free(rule);
}

bool rule_allows(const struct rule *rule)
{
    return rule->effect == RULE_ALLOW || rule->effect == RULE_ALLOW_PRIVATE;
}

/* Backtracks only to the latest "*", so the time is bounded by the product of the lengths. */
static bool pattern_matches(const char *pattern, const char *path)
{
    const char *star = NULL;
    const char *resume = NULL;

    while (*path) {
        if (*pattern == '*') {
            star = ++pattern;
            resume = path;
        } else if (*pattern == *path) {
            pattern++;
            path++;
        } else if (star) {
            pattern = star;
            path = ++resume;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

static char *lower_cased(const char *path, const char *stops)
{
    char *copy = xstrndup(path, strcspn(path, stops));

    string_lower(copy);
    return copy;
}

/* As a server sees it that ignores case and a final slash, and ends a path at any of `stops`. */
static bool loosely_matches(const struct rule *rule, const char *loosened, const char *stops)
{
    autofree char *pattern = lower_cased(rule->loosened, stops);
    autofree char *path = lower_cased(loosened, stops);
    autofree char *twin =
        string_ends_with(path, "/") ? xstrndup(path, strlen(path) - 1) : xasprintf("%s/", path);

    return pattern_matches(pattern, path) || pattern_matches(pattern, twin);
}

static bool covers_path(const struct rule *rule, const struct rule_request *request)
{
    bool exactly = pattern_matches(rule->path, request->path);
    bool loosely = loosely_matches(rule, request->loosened, "");
    /* A front end that decodes the path and passes it on turns these into delimiters. */
    bool cut_short = loosely_matches(rule, request->loosened, "?#");

    return rule->effect == RULE_DENY ? exactly || loosely || cut_short
                                     : exactly && loosely && cut_short;
}

static bool lists_method(const struct rule *rule, const char *method)
{
    for (const char *at = rule->methods; *at;) {
        size_t length = strcspn(at, ",");

        if (length == strlen(method) && strncasecmp(at, method, length) == 0)
            return true;
        at += length + (at[length] == ',');
    }
    return false;
}

static bool covers_method(const struct rule *rule, const char *method)
{
    if (!rule->methods)
        return true;
    /* Only an allowed request has its body read, so a denial of queries holds for every POST. */
    if (strcasecmp(method, rule_allows(rule) ? RULE_POSTED_QUERY : "POST") == 0 &&
        lists_method(rule, RULE_GRAPHQL_QUERY))
        return true;
    return strcasecmp(method, RULE_GRAPHQL_QUERY) != 0 && lists_method(rule, method);
}

bool rule_covers_request(const struct rule *rule, const struct rule_request *request)
{
    return covers_method(rule, request->method) && (!rule->path || covers_path(rule, request));
}
