/* SPDX-License-Identifier: MIT */
/* Host names in a static build; see name_service.h. */
#include <netdb.h>
#include <string.h>

#include "host/static/name_service.h"

int __real_getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                       struct addrinfo **found);
int __wrap_getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                       struct addrinfo **found);

/* getent prints "ADDRESS TYPE" for each type of socket, in the order of preference. */
static int convert(char *answer, const char *service, const struct addrinfo *hints,
                   struct addrinfo **found)
{
    struct addrinfo numeric = hints ? *hints : (struct addrinfo){0};
    struct addrinfo **end = found;

    *found = NULL;
    numeric.ai_flags |= AI_NUMERICHOST;
    for (char *line; (line = strsep(&answer, "\n"));) {
        const char *address = strsep(&line, " ");

        if (!line || !string_after(line + strspn(line, " "), "STREAM") ||
            __real_getaddrinfo(address, service, &numeric, end) != 0)
            continue;
        while (*end)
            end = &(*end)->ai_next;
    }
    return *found ? 0 : EAI_NONAME;
}

int __wrap_getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                       struct addrinfo **found)
{
    autotext struct text answer = {0};

    if (!name || (hints && (hints->ai_flags & AI_NUMERICHOST)) ||
        name_service_sources("hosts") == SOURCES_BUILT_IN)
        return __real_getaddrinfo(name, service, hints, found);
    int status = name_service_ask("--no-addrconfig", "ahosts", name, &answer);
    /* An older getent always leaves out a family in which this machine has no address. */
    if (status == GETENT_BAD_OPTION)
        status = name_service_ask(NULL, "ahosts", name, &answer);
    if (status == GETENT_MISSING)
        return __real_getaddrinfo(name, service, hints, found);
    if (status == 0)
        return convert(answer.data, service, hints, found);
    return status == GETENT_NOT_FOUND ? EAI_NONAME : EAI_AGAIN;
}
