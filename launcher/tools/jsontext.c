/* SPDX-License-Identifier: MIT */
#include "tools/jsontext.h"

#include <ctype.h>

#include "base/columns.h"
#include "base/report.h"

json_t *jsontext_string(const char *string)
{
    autotext struct text quoted = {0};

    text_add_json(&quoted, string);
    return json_loads(quoted.data, JSON_DECODE_ANY, NULL);
}

/* Jansson writes \u escapes in upper case, and leaves DEL as it is. */
void jsontext_add(struct text *out, const json_t *value, size_t flags)
{
    autofree char *dumped = json_dumps(value, flags | JSON_ENSURE_ASCII);

    if (!dumped)
        die("out of memory");
    for (char *at = dumped; *at; at++) {
        bool escape = *at == '\\';

        for (int i = 2; escape && at[1] == 'u' && i < 6; i++)
            at[i] = (char)tolower((unsigned char)at[i]);
        if (*at == '\x7f')
            text_add(out, "\\u007f");
        else
            text_add_bytes(out, at, 1 + escape);
        at += escape;
    }
}

void jsontext_print(json_t *value, size_t flags)
{
    autotext struct text out = {0};

    jsontext_add(&out, value, flags);
    text_add(&out, "\n");
    stdout_write(&out);
    json_decref(value);
}
