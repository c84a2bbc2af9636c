/* SPDX-License-Identifier: MIT */
#include "tiers/vm/unpack.h"

#include <string.h>

#include "base/child.h"
#include "host/host.h"

enum {
    UNPACK_MS = 120000,
};

static const struct {
    const char *magic;
    const char *program;
} formats[] = {
    {"\xfd\x37zXZ", "xz"},
    {"\x28\xb5\x2f\xfd", "zstd"},
    {"\x02\x21\x4c\x18", "lz4"},
    {"\x1f\x8b", "gzip"},
};

enum unpack_result unpack(const char *bytes, size_t length, struct text *out, struct error *error)
{
    for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
        const char *name = formats[i].program;

        if (length < strlen(formats[i].magic) ||
            memcmp(bytes, formats[i].magic, strlen(formats[i].magic)) != 0)
            continue;
        autofree char *program = host_find_program(name, NULL);
        if (!program) {
            error_set_with_fix(error, error_of("%s is not on PATH", name), "install %s", name);
            return UNPACK_UNABLE;
        }
        if (child_run(&(struct child){.path = program,
                                      .argv = (const char *[]){name, "-dc", NULL},
                                      .input = bytes,
                                      .input_length = length,
                                      .output = out,
                                      .limit = UNPACK_MAX_BYTES,
                                      .milliseconds = UNPACK_MS,
                                      .serves_loop = true},
                      error) == 0)
            return UNPACK_DONE;
        error_set(error, "%s cannot unpack it", name);
        return UNPACK_FAILED;
    }
    error_set(error, "its format is unknown");
    return UNPACK_UNABLE;
}
