/* SPDX-License-Identifier: MIT */
/* A password of Maven's. Only one that is encrypted has a plain text, which is shorter. */
#include <string.h>

#include "base/memory.h"
#include "registry/maven_cipher.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *text = xstrndup((const char *)data, size);
    autofree char *plain = maven_cipher_decrypt(text, MAVEN_CIPHER_MASTER_KEY);

    require(!plain || (maven_cipher_is_encrypted(text) && strlen(plain) < strlen(text)));
    return 0;
}
