/* SPDX-License-Identifier: MIT */
#include "formats/net/token_request.h"

#include <ctype.h>
#include <string.h>

#include "base/urlpath.h"

/* NULL if it holds a NUL. The caller owns it. */
static char *decode(struct http_span part)
{
    autofree char *text = xstrndup(part.at, part.length);

    for (char *plus = text; (plus = strchr(plus, '+'));)
        *plus = ' ';
    return strlen(text) == part.length && urlpath_decode(text) ? take_memory(&text) : NULL;
}

static json_t *parse_form(struct http_span rest)
{
    json_auto_t *fields = json_object();

    if (memchr(rest.at, '\0', rest.length))
        return NULL;
    do {
        struct http_span pair = http_span_until(&rest, "&");
        autofree char *name = decode(http_span_until(&pair, "="));

        if (!name || !http_span_skip(&pair, "=") || json_object_get(fields, name))
            return NULL;
        autofree char *value = decode(pair);
        if (json_object_set_new(fields, name, json_string(value)) < 0)
            return NULL;
    } while (http_span_skip(&rest, "&"));
    return json_incref(fields);
}

json_t *token_request_parse(struct http_span body, bool is_form)
{
    if (body.length == 0)
        return NULL;
    json_auto_t *fields =
        is_form ? parse_form(body) : json_loadb(body.at, body.length, JSON_REJECT_DUPLICATES, NULL);
    return json_is_object(fields) ? json_incref(fields) : NULL;
}

static void encode(const char *text, struct text *out)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        text_printf(out, isalnum(*at) || strchr("-._~", *at) ? "%c" : "%%%02X", *at);
}

bool token_request_write(json_t *fields, bool is_form, struct text *out)
{
    const char *name;
    json_t *value;

    if (!is_form) {
        autofree char *dump = json_dumps(fields, JSON_COMPACT);

        text_add(out, dump ?: "");
        return dump != NULL;
    }
    json_object_foreach(fields, name, value)
    {
        text_add(out, out->length > 0 ? "&" : "");
        encode(name, out);
        text_add(out, "=");
        encode(json_string_value(value) ?: "", out);
    }
    return true;
}
