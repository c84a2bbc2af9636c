/* SPDX-License-Identifier: MIT */
/* Users and groups in a static build; see name_service.h. As in glibc, a result is static. */
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "host/static/name_service.h"

struct passwd *__real_getpwuid(uid_t uid);
struct passwd *__real_getpwnam(const char *name);
struct group *__real_getgrgid(gid_t gid);
int __real_initgroups(const char *user, gid_t gid);
struct passwd *__wrap_getpwuid(uid_t uid);
struct passwd *__wrap_getpwnam(const char *name);
struct group *__wrap_getgrgid(gid_t gid);
int __wrap_initgroups(const char *user, gid_t gid);

/*
 * Takes what /etc has, or NULL, and returns the system's answer. getent prints an entry as /etc
 * would hold it, so glibc's own readers parse it.
 */
static void *complete(const char *database, const char *key, void *local)
{
    enum name_sources sources = name_service_sources(database);
    autotext struct text answer = {0};
    void *entry = NULL;

    if (sources == SOURCES_BUILT_IN || (sources == SOURCES_FILES_FIRST && local))
        return local;
    int status = name_service_ask(NULL, database, key, &answer);
    FILE *stream = status == 0 ? fmemopen(answer.data, answer.length, "r") : NULL;
    if (stream) {
        entry = string_equal(database, "group") ? (void *)fgetgrent(stream) : fgetpwent(stream);
        fclose(stream);
    }
    errno = entry || status == GETENT_NOT_FOUND || status == GETENT_MISSING ? 0 : EIO;
    return status == GETENT_MISSING ? local : entry;
}

struct passwd *__wrap_getpwuid(uid_t uid)
{
    autofree char *key = xasprintf("%u", uid);

    return complete("passwd", key, __real_getpwuid(uid));
}

struct passwd *__wrap_getpwnam(const char *name)
{
    struct passwd *user = __real_getpwnam(name);

    /* getent would take a number for a uid. */
    return name[strspn(name, "+- 0123456789")] ? complete("passwd", name, user) : user;
}

struct group *__wrap_getgrgid(gid_t gid)
{
    autofree char *key = xasprintf("%u", gid);

    return complete("group", key, __real_getgrgid(gid));
}

/* Every source adds to a user's groups. getent prints the name, and then their numbers. */
int __wrap_initgroups(const char *user, gid_t gid)
{
    autofree gid_t *groups = xcalloc(NGROUPS_MAX, sizeof(*groups));
    autotext struct text answer = {0};
    int status = GETENT_MISSING;
    size_t count = 0;
    uint64_t id;

    if (name_service_sources("group") != SOURCES_BUILT_IN ||
        name_service_sources("initgroups") != SOURCES_BUILT_IN)
        status = name_service_ask(NULL, "initgroups", user, &answer);
    if (status == GETENT_MISSING)
        return __real_initgroups(user, gid);
    if (status != 0 || !string_after(answer.data, user)) {
        errno = EIO;
        return -1;
    }
    groups[count++] = gid;
    for (char *rest = answer.data + strlen(user), *word; (word = strsep(&rest, " \n"));)
        if (count < NGROUPS_MAX && string_to_number(word, UINT32_MAX - 1, &id) && id != gid)
            groups[count++] = (gid_t)id;
    return setgroups(count, groups);
}
