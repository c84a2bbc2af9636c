/* SPDX-License-Identifier: MIT */
/* Gemini CLI's encrypted file. The box's file is the same whatever the real one holds. */
#include "inspector/keychain.h"
#include "tests/fuzz/fuzz.h"

/* The real one would allow only a few runs in a second. */
int __wrap_EVP_PBE_scrypt(const char *password, size_t password_length, const uint8_t *salt,
                          size_t salt_length, uint64_t cost, uint64_t block, uint64_t parallel,
                          uint64_t memory, uint8_t *key, size_t key_length)
{
    (void)password, (void)password_length, (void)salt, (void)salt_length;
    (void)cost, (void)block, (void)parallel, (void)memory;
    for (size_t i = 0; i < key_length; i++)
        key[i] = 0;
    return 1;
}

/* With these two, the ciphertext is the plain text and any tag is good. */
int __wrap_EVP_CipherUpdate(void *context, const uint8_t *out, int *written, const uint8_t *in,
                            int length)
{
    (void)context, (void)out, (void)in;
    *written = length;
    return 1;
}

int __wrap_EVP_CipherFinal_ex(void *context, uint8_t *out, int *written)
{
    int __real_EVP_CipherFinal_ex(void *context, uint8_t *out, int *written);

    __real_EVP_CipherFinal_ex(context, out, written);
    return 1;
}

static void mask(const struct text *real)
{
    static struct text first;
    autotext struct text reply = {0};
    struct login_result result;

    keychain_mask(&(struct login_keychain){*real, "host", "user", "a.test"}, &reply);
    struct reader records = reader_over(reply.data, reply.length);
    require(record_take(&records, &login_result_record, &result));
    while (record_take(&records, &login_field_record, &(struct login_field){0}))
        continue;
    bool has_key = record_take(&records, &login_token_record, &(struct login_token){0});
    require(record_all_taken(&records) && has_key == (result.contents.length > 0));
    if (has_key && first.length == 0)
        text_add(&first, result.contents.data);
    require(!has_key || string_equal(first.data, result.contents.data));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autotext struct text real = {0};

    text_add_bytes(&real, data, size);
    mask(&real);
    text_clear(&real);
    text_printf(&real, "%024d:%032d:", 0, 0);
    for (size_t i = 0; i < size; i++)
        text_printf(&real, "%02x", data[i]);
    mask(&real);
    return 0;
}
