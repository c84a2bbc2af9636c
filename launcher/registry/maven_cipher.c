/* SPDX-License-Identifier: MIT */
/* The bytes are a salt, the length of a filler, AES-128-CBC ciphertext, and the filler. */
#include "registry/maven_cipher.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <string.h>

#include "base/text.h"

enum {
    SALT = 8,
    BLOCK = 16,
    MAX_ENCODED = 4096,
};

/* A brace after a backslash is only a character. */
static const char *find_brace(const char *text, char brace)
{
    for (const char *at = text; (at = strchr(at, brace)); at++)
        if (at == text || at[-1] != '\\')
            return at;
    return NULL;
}

bool maven_cipher_is_encrypted(const char *password)
{
    const char *open = find_brace(password, '{');

    return open && find_brace(open, '}');
}

char *maven_cipher_decrypt(const char *password, const char *key)
{
    unsigned char bytes[MAX_ENCODED];
    unsigned char plain[MAX_ENCODED + BLOCK];
    unsigned char derived[2 * BLOCK];
    int first = 0;
    int last = 0;

    if (!maven_cipher_is_encrypted(password))
        return NULL;
    const char *encoded = find_brace(password, '{') + 1;
    size_t length = strcspn(encoded, "}");
    int count = length <= MAX_ENCODED
                    ? EVP_DecodeBlock(bytes, (const unsigned char *)encoded, (int)length)
                    : -1;
    if (count <= SALT + BLOCK)
        return NULL;
    count -= (encoded[length - 1] == '=') + (encoded[length - 2] == '=') + SALT + 1 + bytes[SALT];
    /* OPENSSL_CONF could name a file that a box wrote. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    bool done = cipher && count > 0 &&
                EVP_BytesToKey(EVP_aes_128_cbc(), EVP_sha256(), bytes, (const unsigned char *)key,
                               (int)strlen(key), 1, derived, derived + BLOCK) &&
                EVP_DecryptInit_ex(cipher, EVP_aes_128_cbc(), NULL, derived, derived + BLOCK) &&
                EVP_DecryptUpdate(cipher, plain, &first, bytes + SALT + 1, count) &&
                EVP_DecryptFinal_ex(cipher, plain + first, &last);
    EVP_CIPHER_CTX_free(cipher);
    return done ? xstrndup((const char *)plain, (size_t)first + (size_t)last) : NULL;
}
