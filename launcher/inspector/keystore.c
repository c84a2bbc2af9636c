/* SPDX-License-Identifier: MIT */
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
    PRIVATE_KEY = 1,
    TRUSTED_CERTIFICATE = 2,
    HEAD_SIZE = 12,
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

static void add_head(struct text *out, size_t entries)
{
    text_add_bytes(out, MAGIC_AND_VERSION, sizeof(MAGIC_AND_VERSION) - 1);
    add_number(out, entries, 4);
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

static void skip_certificate(struct reader *store)
{
    reader_block(store, 2); /* its type */
    reader_block(store, 4);
}

/* Copies the trusted certificates, and no key or its chain. False if it is not a whole JKS file. */
static bool copy_trusted(struct reader store, struct text *entries, size_t *count)
{
    const uint8_t *magic = reader_take(&store, sizeof(MAGIC_AND_VERSION) - 1);

    if (!magic || memcmp(magic, MAGIC_AND_VERSION, sizeof(MAGIC_AND_VERSION) - 1) != 0)
        return false;
    for (size_t left = reader_number(&store, 4); left > 0 && !store.failed; left--) {
        const uint8_t *start = store.at;
        uint32_t kind = reader_number(&store, 4);

        reader_block(&store, 2); /* its alias */
        reader_take(&store, 8);  /* when it was added */
        if (kind == PRIVATE_KEY) {
            reader_block(&store, 4);
            for (size_t chain = reader_number(&store, 4); chain > 0 && !store.failed; chain--)
                skip_certificate(&store);
            continue;
        }
        skip_certificate(&store);
        if (kind != TRUSTED_CERTIFICATE || store.failed)
            return false;
        text_add_bytes(entries, start, (size_t)(store.at - start));
        ++*count;
    }
    return !store.failed && store.left == SHA_DIGEST_LENGTH;
}

void keystore_extend(const struct text *original, const certificates *(*fallback)(void),
                     struct http_span added, struct text *out)
{
    size_t count = 0;

    text_clear(out);
    text_reserve(out, original->length + added.length);
    add_head(out, 0);
    if (!copy_trusted(reader_over(text_string(original), original->length), out, &count)) {
        const certificates *list = fallback();

        out->length = HEAD_SIZE;
        for (count = 0; count < list->count; count++)
            add_entry(out, count, buffer_span(&list->items[count]));
    }
    add_entry(out, count, added);
    /* The head is written last, since it holds the number of entries. */
    autotext struct text head = {0};
    add_head(&head, count + 1);
    memcpy(out->data, head.data, head.length);
    add_digest(out);
}
