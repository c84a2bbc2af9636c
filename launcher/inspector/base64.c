#include "inspector/base64.h"

#include <openssl/evp.h>

void base64_encode(struct http_span bytes, struct buffer *out)
{
    uint8_t *room = (uint8_t *)buffer_room(out, bytes.length / 3 * 4 + 5);

    out->end += (size_t)EVP_EncodeBlock(room, (const uint8_t *)bytes.at, (int)bytes.length);
}

bool base64_decode(struct http_span text, struct buffer *out)
{
    uint8_t *room = (uint8_t *)buffer_room(out, text.length + 3);
    EVP_ENCODE_CTX *state = EVP_ENCODE_CTX_new();
    int most = 0;
    int last = 0;

    if (!state)
        return false;
    EVP_DecodeInit(state);
    bool valid =
        EVP_DecodeUpdate(state, room, &most, (const uint8_t *)text.at, (int)text.length) >= 0 &&
        EVP_DecodeFinal(state, room + most, &last) > 0;
    EVP_ENCODE_CTX_free(state);
    out->end += valid ? (size_t)most + (size_t)last : 0;
    return valid;
}
