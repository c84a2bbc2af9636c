#include "inspector/target.h"

#include <string.h>

#include "base/urlpath.h"

/* Frameworks let these stand in for the request line. */
static bool has_override(const struct http_head *request, struct http_span query)
{
    static const char *const fields[] = {"x-http-method-override", "x-http-method",
                                         "x-method-override", "x-original-url", "x-rewrite-url"};
    autotext struct text spelt = {0};
    struct http_span value;

    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        if (http_find(request, fields[i], &value) > 0)
            return true;
    urlpath_spell(query.at, query.length, &spelt);
    return string_after(text_string(&spelt), "?_method=") ||
           strstr(text_string(&spelt), "&_method=");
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
