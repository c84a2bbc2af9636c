/* SPDX-License-Identifier: MIT */
/* A remote's URL. Nothing in it becomes an option of ssh, ends a quoted path or widens a rule. */
#include <stdlib.h>
#include <string.h>

#include "plan/remote_url.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *url = xstrndup((const char *)data, size);
    autofree char *login = NULL;
    struct remote remote = {0};
    bool usable = remote_url_parse(url, &remote, &login) == REMOTE_URL_USABLE;

    if (usable && remote.uses_ssh)
        require(*remote.destination != '-' && *remote.path != '-' && !strpbrk(remote.path, "'\n"));
    else if (usable)
        require(!strpbrk(remote.url, "*\"\\\n ") && !strchr(remote.site, '@'));
    free(remote.url);
    free(remote.site);
    free(remote.destination);
    free(remote.path);
    return 0;
}
