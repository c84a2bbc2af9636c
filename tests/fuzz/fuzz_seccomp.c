/* SPDX-License-Identifier: MIT */
/* Seccomp profiles in Docker's JSON. Each gives whole instructions, or a reason. */
#include <linux/filter.h>

#include "seccomp-profiles/oci/oci.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autotext struct text json = {0};
    autotext struct text code = {0};
    strings unknown = {0};
    struct error error = {0};

    text_add_bytes(&json, data, size);
    if (oci_compile(&json, "6.1.0", &code, &unknown, &error))
        require(code.length > 0 && code.length % sizeof(struct sock_filter) == 0);
    else
        require(error.what[0]);
    strings_free(&unknown);
    return 0;
}
