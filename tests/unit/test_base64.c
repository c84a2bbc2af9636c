/* SPDX-License-Identifier: MIT */
#include <criterion/criterion.h>
#include <openssl/evp.h>
#include <string.h>

#include "base/base64.h"
#include "base/hash.h"

Test(base64, agrees_with_openssl_at_every_length)
{
    unsigned char bytes[256], expected[400];
    char text[400], plain[400];
    size_t decoded;

    for (size_t length = 0; length < sizeof(bytes); length++) {
        size_t size = (size_t)EVP_EncodeBlock(expected, bytes, (int)length);

        base64_encode(bytes, length, text);
        cr_assert(size == BASE64_LENGTH(length) && memcmp(text, expected, size) == 0);
        cr_assert(base64_decode(text, size, plain, &decoded));
        cr_assert(decoded == length && memcmp(plain, bytes, length) == 0);
        bytes[length] = (unsigned char)(length * 167 + 251);
    }
}

static bool decodes(const char *text, const char *expected)
{
    char plain[16] = "";
    bool valid = base64_decode(text, strlen(text), plain, &(size_t){0});

    cr_assert_str_eq(plain, expected);
    return valid;
}

Test(base64, decodes_malformed_text_and_says_so)
{
    cr_assert(decodes("YW\r\n I=\n", "ab"));
    cr_assert_not(decodes("YWI", "ab"));
    cr_assert_not(decodes("YW*I=", "ab"));
    cr_assert_not(decodes("YW=I", "ab"));
    cr_assert_not(decodes("YWJj====", "abc"));
}

Test(hash, is_fnv1a)
{
    cr_assert_eq(hash_fnv1a(hash_fnv1a(HASH_START, "foo", 3), "bar", 3), 0x85944171f73967e8);
}
