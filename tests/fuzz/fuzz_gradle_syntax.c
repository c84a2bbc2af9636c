/* SPDX-License-Identifier: MIT */
/* An init script of Gradle's. Each login has a repository, and a rewrite that changes no string
 * adds nothing. */
#include <string.h>

#include "registry/gradle_syntax.h"
#include "tests/fuzz/fuzz.h"

static char *keep(const char *string, void *context)
{
    (void)string;
    (void)context;
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *text = xstrndup((const char *)data, size);
    autosettings settings names = {0};
    autotext struct text out = {0};
    struct gradle_script script = {.names = &names};

    gradle_syntax_read(text, &script);
    require(script.logins.count == 0 || script.repositories.count > 0);
    gradle_syntax_rewrite(text, keep, NULL, &out);
    require(out.length <= strlen(text));
    gradle_syntax_free(&script);
    return 0;
}
