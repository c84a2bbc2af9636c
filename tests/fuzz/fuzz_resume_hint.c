/* SPDX-License-Identifier: MIT */
/* A command's last output. Only a plain name is taken from it. */
#include <string.h>

#include "policy/values.h"
#include "supervisor/terminal/resume_hint.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *id = NULL;

    resume_hint_note("a -s", 4);
    resume_hint_note((const char *)data, size);
    resume_hint_find("a -s", &id);
    require(!id || (*id != '-' && !id[strspn(id, NAME_LETTERS "-")]));
    return 0;
}
