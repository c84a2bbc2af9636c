#include "formats/json_file.h"

#include <jansson.h>
#include <string.h>

enum {
    MAX_UTF8_BYTES = 4,
};

bool json_file_is_truncated(const struct text *contents)
{
    json_error_t error;
    json_auto_t *json = json_loadb(text_string(contents), contents->length,
                                   JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);

    if (json)
        return false;
    if (json_error_code(&error) == json_error_premature_end_of_input)
        return true;
    /* Jansson calls a number, a keyword, an escape or a character that is cut in two invalid. */
    return (size_t)error.position + MAX_UTF8_BYTES > contents->length &&
           !strchr("}] \t\r\n", contents->data[contents->length - 1]);
}

/* True if it added a field. */
static bool add_missing(json_t *object, json_t *defaults)
{
    const char *name;
    json_t *value;
    bool added = false;

    json_object_foreach(defaults, name, value)
    {
        json_t *own = json_object_get(object, name);
        added |= own ? add_missing(own, value) : json_object_set(object, name, value) == 0;
    }
    return added;
}

bool json_file_merge(const struct text *contents, const char *defaults, struct text *merged)
{
    json_auto_t *fields = json_loads(defaults, 0, NULL);
    json_auto_t *object = json_loadb(text_string(contents), contents->length, 0, NULL);
    autofree char *dump = add_missing(object, fields) ? json_dumps(object, JSON_INDENT(2)) : NULL;

    if (dump)
        text_printf(merged, "%s\n", dump);
    return json_is_object(fields);
}
