/* SPDX-License-Identifier: MIT */
#include "inspector/auth_headers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/urlpath.h"
#include "inspector/issued.h"
#include "inspector/vault.h"
#include "proto/inspector_proto.h"
#include "proto/login_proto.h"

enum {
    LONGEST_FILLER = 15, /* beside a token as the user name, a password such as "x-oauth-basic" */
    TOKEN_PREFIX = 4,
};

static const char *const key_endings[] = {
    "authorization", "apikey",  "apitoken",    "authtoken",  "accesstoken",    "privatetoken",
    "jobtoken",      "authkey", "deploytoken", "vaulttoken", "subscriptionkey"};

/* Servers fold case, and many take "_" for "-", so only the letters count. */
bool auth_headers_names_credential(struct http_span name)
{
    autotext struct text letters = {0};

    for (size_t i = 0; i < name.length; i++)
        if (isalpha((unsigned char)name.at[i]))
            text_add_bytes(&letters, &(char){(char)tolower((unsigned char)name.at[i])}, 1);
    for (size_t i = 0; i < ARRAY_LEN(key_endings); i++)
        if (string_ends_with(text_string(&letters), key_endings[i]))
            return true;
    return false;
}

/* Returns the mask of the secret whose placeholder equals `span`, or 0. */
static uint64_t exactly(struct http_span span)
{
    uint64_t found = vault_find(span);

    for (unsigned id = 0; id < INSPECTOR_SECRETS; id++)
        if (found >> id & 1 && strlen(vault_placeholder(id)) == span.length)
            return UINT64_C(1) << id;
    return 0;
}

static bool skip_word(struct http_span *rest, const char *end)
{
    struct http_span after = *rest;

    while (after.length > 0 && (isalpha((unsigned char)*after.at) || *after.at == '-'))
        after = (struct http_span){after.at + 1, after.length - 1};
    if (!http_span_skip(&after, end))
        return false;
    while (http_span_skip(&after, " "))
        continue;
    *rest = after;
    return true;
}

/* Looks up the token in the forms TOKEN, Scheme TOKEN and Scheme name="TOKEN". */
static uint64_t sole_token(struct http_span value, uint64_t (*secrets_of)(struct http_span))
{
    uint64_t found = secrets_of(value);

    if (found || !skip_word(&value, " "))
        return found;
    if (!secrets_of(value))
        skip_word(&value, "=");
    if (value.length > 2 && value.at[0] == '"' && value.at[value.length - 1] == '"')
        value = (struct http_span){value.at + 1, value.length - 2};
    return secrets_of(value);
}

/* A placeholder may itself hold a colon, and stand for the user and the password together. */
static uint64_t sole_login(struct http_span login)
{
    struct http_span password = login;
    uint64_t as_user = exactly(http_span_until(&password, ":"));

    http_span_skip(&password, ":");
    if (exactly(password))
        return as_user | exactly(password);
    return exactly(login) | (password.length <= LONGEST_FILLER ? as_user : 0);
}

/* False unless `value` is Basic credentials. A placeholder may also stand for their Base64. */
static bool decode_basic(struct http_span value, struct http_span *encoded, struct buffer *login)
{
    *encoded = value;
    if (!http_span_is(http_span_until(encoded, " "), "basic") || vault_find(value))
        return false;
    while (http_span_skip(encoded, " "))
        continue;
    /* Servers decode other characters differently, and some stop at the first one. */
    for (size_t i = 0; i < encoded->length; i++)
        if (!isalnum((unsigned char)encoded->at[i]) && !strchr("+/=", encoded->at[i]))
            return false;
    return buffer_add_decoded(login, *encoded);
}

/*
 * A login's placeholder may be the signature of a made-up JWT, all of which stands for the token.
 */
static struct http_span without_claims(struct http_span value, struct buffer *copy)
{
    const char *claims = memmem(value.at, value.length, "eyJ", strlen("eyJ"));
    const char *dot = memmem(value.at, value.length, "." LOGIN_MARK, strlen("." LOGIN_MARK));

    if (!claims || !dot || dot < claims)
        return value;
    struct http_span signature = {dot + 1, value.length - (size_t)(dot + 1 - value.at)};
    if (!exactly(signature))
        return value;
    buffer_add(copy, (struct http_span){value.at, (size_t)(claims - value.at)});
    buffer_add(copy, signature);
    return buffer_span(copy);
}

static void add_foreign(struct auth_headers *found, uint64_t issuers)
{
    found->issuers = found->foreign ? found->issuers & issuers : issuers;
    found->foreign = true;
}

static void survey_field(struct http_field field, struct auth_headers *found)
{
    autobuffer struct buffer login = {0};
    autobuffer struct buffer bare = {0};
    struct http_span encoded;

    field.value = without_claims(field.value, &bare);
    bool is_basic = decode_basic(field.value, &encoded, &login);

    found->named |= vault_find(is_basic ? buffer_span(&login) : field.value);
    if (field.value.length == 0 || !auth_headers_names_credential(field.name))
        return;
    uint64_t offered =
        is_basic ? sole_login(buffer_span(&login)) : sole_token(field.value, exactly);
    found->offered |= offered;
    /* In Basic credentials it is the user's name that chooses the account. */
    if (!offered)
        add_foreign(found, is_basic ? 0 : sole_token(field.value, issued_for));
}

static bool resembles_placeholder(struct http_span value)
{
    for (unsigned id = 0; id < INSPECTOR_SECRETS; id++) {
        const char *placeholder = vault_placeholder(id);

        if (placeholder && value.length > TOKEN_PREFIX && strlen(placeholder) == value.length &&
            memcmp(placeholder, value.at, TOKEN_PREFIX) == 0)
            return true;
    }
    return false;
}

/* Some APIs take a key in the query too. A plain "key" is one only if it looks like ours. */
static void survey_query(struct http_span target, struct auth_headers *found)
{
    autotext struct text spelt = {0};

    http_span_until(&target, "?");
    urlpath_spell(target.at, target.length, &spelt);
    struct http_span rest = http_span_of(text_string(&spelt));
    while (http_span_skip(&rest, "?") || http_span_skip(&rest, "&")) {
        struct http_span value = http_span_until(&rest, "&");
        struct http_span name = http_span_until(&value, "=");

        if (http_span_skip(&value, "=") && value.length > 0 && !exactly(value) &&
            (auth_headers_names_credential(name) ||
             (http_span_is(name, "key") && resembles_placeholder(value))))
            add_foreign(found, issued_for(value));
    }
}

struct auth_headers auth_headers_survey(const struct http_head *request)
{
    struct auth_headers found = {0};
    struct http_field field;

    survey_query(request->target, &found);
    for (struct http_span rest = request->fields; http_next_field(&rest, &field);)
        survey_field(field, &found);
    return found;
}

void auth_headers_fill(struct http_field field, uint64_t secrets, struct buffer *out,
                       replacements *undo)
{
    autobuffer struct buffer login = {0};
    autobuffer struct buffer filled = {0};
    autobuffer struct buffer recoded = {0};
    autobuffer struct buffer bare = {0};
    struct http_span encoded;
    replacements insertions = {0};

    if (!http_span_is(field.name, "content-length"))
        vault_list_insertions(secrets, &insertions);
    if (vault_find(field.value) & secrets)
        field.value = without_claims(field.value, &bare);
    if (insertions.count > 0 && decode_basic(field.value, &encoded, &login) &&
        (vault_find(buffer_span(&login)) & secrets)) {
        redact_apply(&insertions, buffer_span(&login), REDACT_LAST, &filled);
        buffer_add_base64(&recoded, buffer_span(&filled));
        buffer_add_string(out, "Basic ");
        buffer_add(out, buffer_span(&recoded));
        redact_add(undo, buffer_span(&recoded), encoded, 0);
    } else {
        redact_apply(&insertions, field.value, REDACT_LAST, out);
    }
    free(insertions.items);
}
