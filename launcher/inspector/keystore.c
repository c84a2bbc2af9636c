#include "inspector/keystore.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>

#include "base/reader.h"
#include "base/report.h"

#define MAGIC_AND_VERSION "\xfe\xed\xfe\xed\0\0\0\2"
/* The digest starts from the customary password in UTF-16, and a phrase that the format fixes. */
#define SALT "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"

enum {
    TRUSTED_CERTIFICATE = 2,
};

static void add_number(struct text *out, uint64_t number, size_t width)
{
    while (width-- > 0)
        text_add_bytes(out, &(uint8_t){(uint8_t)(number >> 8 * width)}, 1);
}

static void add_block(struct text *out, struct http_span bytes, size_t width)
{
    add_number(out, bytes.length, width);
    text_add_bytes(out, bytes.at, bytes.length);
}

static void add_entry(struct text *out, size_t index, struct http_span der)
{
    autofree char *alias = xasprintf("agentjail-%zu", index);

    add_number(out, TRUSTED_CERTIFICATE, 4);
    add_block(out, http_span_of(alias), 2);
    add_number(out, 0, 8); /* when it was added */
    add_block(out, http_span_of("X.509"), 2);
    add_block(out, der, 4);
}

static void add_digest(struct text *out)
{
    uint8_t digest[SHA_DIGEST_LENGTH];
    EVP_MD_CTX *state = EVP_MD_CTX_new();

    if (!state || !EVP_DigestInit(state, EVP_sha1()) ||
        !EVP_DigestUpdate(state, SALT, sizeof(SALT) - 1) ||
        !EVP_DigestUpdate(state, out->data, out->length) || !EVP_DigestFinal(state, digest, NULL))
        die("the inspector cannot seal a truststore");
    EVP_MD_CTX_free(state);
    text_add_bytes(out, digest, sizeof(digest));
}

void keystore_extend(const struct text *original, const certificates *(*fallback)(void),
                     struct http_span added, struct text *out)
{
    struct reader old = reader_over(text_string(original), original->length);
    const uint8_t *magic = reader_take(&old, sizeof(MAGIC_AND_VERSION) - 1);
    size_t count = reader_number(&old, 4);

    text_add_bytes(out, MAGIC_AND_VERSION, sizeof(MAGIC_AND_VERSION) - 1);
    if (!old.failed && old.left >= SHA_DIGEST_LENGTH &&
        memcmp(magic, out->data, out->length) == 0) {
        add_number(out, count + 1, 4);
        text_add_bytes(out, old.at, old.left - SHA_DIGEST_LENGTH);
    } else {
        const certificates *list = fallback();

        count = list->count;
        add_number(out, count + 1, 4);
        for (size_t i = 0; i < count; i++)
            add_entry(out, i, buffer_span(&list->items[i]));
    }
    add_entry(out, count, added);
    add_digest(out);
}
