/* SPDX-License-Identifier: MIT */
#include "inspector/keychain.h"

#include <jansson.h>
#include <openssl/evp.h>
#include <string.h>

#include "base/report.h"

#define PASSWORD "gemini-cli-oauth"
#define SERVICE "gemini-cli-api-key"
#define ACCOUNT "default-api-key"
#define PLACEHOLDER LOGIN_MARK "typed-gemini-key"
/* All that a box gets, so nothing of the real file can pass by mistake. */
#define BOXED \
    "{\"" SERVICE "\":{\"" ACCOUNT "\":\"{\\\"serverName\\\":\\\"" ACCOUNT \
    "\\\",\\\"token\\\":{\\\"accessToken\\\":\\\"" PLACEHOLDER "\\\"," \
    "\\\"tokenType\\\":\\\"ApiKey\\\"}}\"}}"

enum {
    KEY_BYTES = 32,
    TAG_BYTES = 16,
    MAX_IV_BYTES = 16,
    /* Node's defaults. */
    SCRYPT_COST = 16384,
    SCRYPT_BLOCK = 8,
};

/* Encrypts or decrypts in place. The tag is written or checked. */
static bool cipher(bool encrypts, const uint8_t *key, const void *iv, size_t iv_length,
                   uint8_t *tag, uint8_t *bytes, size_t length)
{
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    int written;
    bool done =
        context && EVP_CipherInit_ex(context, EVP_aes_256_gcm(), NULL, NULL, NULL, encrypts) &&
        EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_IVLEN, (int)iv_length, NULL) > 0 &&
        EVP_CipherInit_ex(context, NULL, NULL, key, iv, encrypts) &&
        EVP_CipherUpdate(context, bytes, &written, bytes, (int)length) &&
        (encrypts || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, TAG_BYTES, tag) > 0) &&
        EVP_CipherFinal_ex(context, bytes + written, &written) &&
        (!encrypts || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, TAG_BYTES, tag) > 0);

    EVP_CIPHER_CTX_free(context);
    return done;
}

/* Decodes the hex up to the next colon. Returns its bytes' number, or 0 on failure. */
static size_t take_hex(char **rest, uint8_t *out, size_t size)
{
    char *hex = strsep(rest, ":");
    size_t length;

    return hex && OPENSSL_hexstr2buf_ex(out, size, &length, string_trim(hex), '\0') ? length : 0;
}

static void add_hex(struct text *out, const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        text_printf(out, "%02x", bytes[i]);
}

static json_t *unseal(const uint8_t *key, const struct text *sealed)
{
    autofree char *copy = xstrdup(text_string(sealed));
    autofree uint8_t *plain = xcalloc(sealed->length + 1, 1);
    uint8_t iv[MAX_IV_BYTES];
    uint8_t tag[TAG_BYTES];
    char *rest = copy;
    size_t iv_length = take_hex(&rest, iv, sizeof(iv));
    size_t tag_length = take_hex(&rest, tag, sizeof(tag));
    size_t length = take_hex(&rest, plain, sealed->length);

    if (!iv_length || tag_length != TAG_BYTES ||
        !cipher(false, key, iv, iv_length, tag, plain, length))
        return NULL;
    return json_loadb((char *)plain, length, 0, NULL);
}

/* The text is no secret, so the IV can be fixed: it marks the file, and boxes agree on it. */
static void seal_boxed(const uint8_t *key, struct text *out)
{
    uint8_t bytes[] = BOXED;
    uint8_t tag[TAG_BYTES];

    if (!cipher(true, key, LOGIN_MARK, strlen(LOGIN_MARK), tag, bytes, strlen(BOXED)))
        die("cannot encrypt");
    text_add(out, LOGIN_KEYCHAIN_MARK);
    add_hex(out, tag, sizeof(tag));
    text_add(out, ":");
    add_hex(out, bytes, strlen(BOXED));
}

/* NULL unless the entry has a key that can be sent in a header. */
static const char *key_of(json_t *entry)
{
    json_t *token = json_object_get(json_object_get(entry, "token"), "accessToken");
    const char *value = json_string_value(token);

    for (const char *at = value; at && *at; at++)
        if (*at < ' ' || *at > '~')
            return NULL;
    return value && *value && strlen(value) <= LOGIN_MAX_TOKEN ? value : NULL;
}

static void list_entries(json_t *services, struct text *reply)
{
    for (void *at = json_object_iter(services); at; at = json_object_iter_next(services, at)) {
        json_t *accounts = json_object_iter_value(at);

        for (void *in = json_object_iter(accounts); in; in = json_object_iter_next(accounts, in)) {
            autofree char *name =
                xasprintf("%.100s/%.100s", json_object_iter_key(at), json_object_iter_key(in));

            record_add(reply, &login_field_record,
                       &(struct login_field){name, LOGIN_FIELD_DROPPED});
        }
    }
}

void keychain_mask(const struct login_keychain *request, struct text *reply)
{
    autofree char *salt = xasprintf("%s-%s-gemini-cli", request->host_name, request->user_name);
    autotext struct text boxed = {0};
    uint8_t key[KEY_BYTES];

    if (!EVP_PBE_scrypt(PASSWORD, strlen(PASSWORD), (uint8_t *)salt, strlen(salt), SCRYPT_COST,
                        SCRYPT_BLOCK, 1, 0, key, sizeof(key)))
        die("cannot derive a key");
    json_auto_t *services = unseal(key, &request->real);
    json_t *accounts = json_object_get(services, SERVICE);
    json_auto_t *entry =
        json_loads(json_string_value(json_object_get(accounts, ACCOUNT)) ?: "", 0, NULL);
    const char *value = key_of(entry);
    enum login_form form = json_is_object(services) ? LOGIN_JSON : LOGIN_BROKEN;

    if (value) {
        seal_boxed(key, &boxed);
        json_object_del(accounts, ACCOUNT);
    }
    record_add(reply, &login_result_record, &(struct login_result){form, .contents = boxed});
    list_entries(services, reply);
    if (value)
        record_add(reply, &login_token_record,
                   &(struct login_token){ACCOUNT, PLACEHOLDER, value, request->hosts, false});
}
