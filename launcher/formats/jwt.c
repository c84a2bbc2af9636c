/* SPDX-License-Identifier: MIT */
#include "formats/jwt.h"

#include <string.h>

#include "base/base64.h"
#include "base/text.h"

/* {"alg":"RS256","typ":"JWT"} */
#define HEADER "eyJhbGciOiJSUzI1NiIsInR5cCI6IkpXVCJ9"

/* The two alphabets of Base64 differ in two characters. */
static void translate(char *text, const char from[2], const char to[2])
{
    for (char *at = text; (at = strpbrk(at, from)); at++)
        *at = to[*at == from[1]];
}

json_t *jwt_claims(const char *token)
{
    const char *first = token ? strchr(token, '.') : NULL;
    const char *last = token ? strrchr(token, '.') : NULL;
    size_t length;

    if (first == last || strchr(first + 1, '.') != last)
        return NULL;
    autofree char *payload = xstrndup(first + 1, (size_t)(last - first - 1));
    autofree char *decoded = xcalloc(strlen(payload) + 1, 1);
    translate(payload, "-_", "+/");
    base64_decode(payload, strlen(payload), decoded, &length);
    json_auto_t *claims = json_loadb(decoded, length, 0, NULL);
    return json_is_object(claims) ? json_incref(claims) : NULL;
}

char *jwt_imitate(const char *token, const char *signature)
{
    static const char *const identifying[] = {"jti", "sid", "session_id", "at_hash", "nonce"};
    json_auto_t *claims = jwt_claims(token);

    for (size_t i = 0; i < ARRAY_LEN(identifying); i++)
        json_object_del(claims, identifying[i]);
    autofree char *dump = json_dumps(claims, JSON_COMPACT);
    if (!dump)
        return xstrdup(signature);
    autofree char *payload = xcalloc(BASE64_LENGTH(strlen(dump)) + 1, 1);
    base64_encode(dump, strlen(dump), payload);
    translate(payload, "+/", "-_");
    return xasprintf(HEADER ".%.*s.%s", (int)strcspn(payload, "="), payload, signature);
}
