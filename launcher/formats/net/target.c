/* SPDX-License-Identifier: MIT */
#include "formats/net/target.h"

#include <ctype.h>
#include <string.h>

#include "base/urlpath.h"

/* CGI and the frameworks that follow it treat "-", "_" and "." as the same character. */
static bool is_like(struct http_span name, const char *word)
{
    if (name.length != strlen(word))
        return false;
    for (size_t i = 0; i < name.length; i++)
        if (word[i] == '-' ? !strchr("-_.", name.at[i])
                           : tolower((unsigned char)name.at[i]) != word[i])
            return false;
    return true;
}

/* Web frameworks let these headers, or a query parameter, override the method or the path. */
static bool has_override(const struct http_head *request, struct http_span query)
{
    static const char *const fields[] = {"x-http-method-override", "x-http-method",
                                         "x-method-override", "x-original-url", "x-rewrite-url"};
    autotext struct text spelt = {0};
    struct http_field field;

    for (struct http_span rest = request->fields; http_next_field(&rest, &field);)
        for (size_t i = 0; i < ARRAY_LEN(fields); i++)
            if (is_like(field.name, fields[i]))
                return true;
    urlpath_spell(query.at, query.length, &spelt);
    for (const char *at = text_string(&spelt); (at = strpbrk(at, "?&;"));) {
        struct http_span name = {at + 1, strcspn(at + 1, "=?&;")};

        at += 1 + name.length;
        if (*at == '=' && is_like(name, "-method"))
            return true;
    }
    return false;
}

bool target_parse(const struct http_head *request, struct target *target)
{
    struct http_span rest = request->target;

    if (http_span_is(rest, "*")) {
        target->raw_path = rest;
        target->query = http_span_of("");
        text_add(&target->path, "*");
        text_add(&target->loosened, "*");
        return true;
    }
    if (rest.at[0] != '/') {
        http_span_until(&rest, ":");
        if (!http_span_skip(&rest, "://"))
            return false;
        http_span_until(&rest, "/?");
    }
    struct http_span path = http_span_until(&rest, "?#");
    target->raw_path = path = path.length > 0 ? path : http_span_of("/");
    target->query = rest;
    target->had_dots = urlpath_normalize(path.at, path.length, &target->path);
    target->ambiguous =
        !urlpath_loosen(target->path.data, &target->loosened) || has_override(request, rest);
    return !http_span_skip(&rest, "#");
}

void target_free(struct target *target)
{
    text_free(&target->path);
    text_free(&target->loosened);
}
