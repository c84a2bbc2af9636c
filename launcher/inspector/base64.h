/* Base64 between spans and buffers. */
#pragma once

#include "inspector/buffer.h"

void base64_encode(struct http_span bytes, struct buffer *out);
/* White space is ignored. On failure nothing is added. */
bool base64_decode(struct http_span text, struct buffer *out);
