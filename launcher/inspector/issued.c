/* SPDX-License-Identifier: MIT */
#include "inspector/issued.h"

#include <openssl/sha.h>
#include <string.h>

static struct entry {
    uint8_t hash[SHA256_DIGEST_LENGTH];
    uint64_t secrets;
} entries[ISSUED_TOKENS];

static size_t added;

void issued_add(struct http_span token, uint64_t secrets)
{
    struct entry entry = {.secrets = secrets};

    if (secrets & ~issued_for(token) && SHA256((const uint8_t *)token.at, token.length, entry.hash))
        entries[added++ % ISSUED_TOKENS] = entry;
}

uint64_t issued_for(struct http_span token)
{
    uint8_t hash[SHA256_DIGEST_LENGTH];
    uint64_t secrets = 0;

    if (added == 0 || !SHA256((const uint8_t *)token.at, token.length, hash))
        return 0;
    for (size_t i = 0; i < added && i < ISSUED_TOKENS; i++)
        if (memcmp(entries[i].hash, hash, sizeof(hash)) == 0)
            secrets |= entries[i].secrets;
    return secrets;
}
