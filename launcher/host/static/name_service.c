/* SPDX-License-Identifier: MIT */
#include "host/static/name_service.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"

#define BLANKS " \t\r"

enum {
    MAX_CONFIG = 1 << 20,
    MAX_ANSWER = 16 << 20, /* a group's line lists all its members */
    TIME_LIMIT_MS = 120000,
};

void *__wrap___libc_dlopen_mode(const char *name, int mode);

/* How glibc loads its modules. Those of another release crash it. */
void *__wrap___libc_dlopen_mode(const char *name, int mode)
{
    (void)name;
    (void)mode;
    return NULL;
}

/* PATH is not searched: these are as much the system's own as the modules are. */
static const char *find_getent(void)
{
    static const char *const paths[] = {"/usr/bin/getent", "/bin/getent",
                                        "/run/current-system/sw/bin/getent",
                                        "/run/current-system/profile/bin/getent", NULL};
    const char *const *path = paths;

    while (*path && access(*path, X_OK) < 0)
        path++;
    return *path;
}

static enum name_sources classify(char *sources)
{
    const char *rest = string_after(sources + strspn(sources, BLANKS), "files ");
    bool files_first = rest && rest[strspn(rest, BLANKS)] != '[';

    for (char *word; (word = strsep(&sources, BLANKS));)
        if (*word && *word != '[' && !strpbrk(word, "=]") && !string_equal(word, "files") &&
            !string_equal(word, "dns"))
            return files_first ? SOURCES_FILES_FIRST : SOURCES_OTHER;
    return SOURCES_BUILT_IN;
}

enum name_sources name_service_sources(const char *database)
{
    enum name_sources result = SOURCES_BUILT_IN;
    autotext struct text config = {0};
    int error = errno;

    /* Only openSUSE's glibc reads the second file, so only its getent knows what that says. */
    if (!file_read(AT_FDCWD, "/etc/nsswitch.conf", MAX_CONFIG, &config) &&
        (errno != ENOENT || access("/usr/etc/nsswitch.conf", F_OK) == 0))
        result = SOURCES_OTHER;
    for (char *rest = config.data, *line; (line = strsep(&rest, "\n"));) {
        char *entry = strsep(&line, "#");
        char *name = string_trim(strsep(&entry, ":"));

        if (entry && string_equal(name, database))
            result = classify(entry);
    }
    errno = error;
    return result;
}

static bool end_with_parent(const void *context)
{
    (void)context;
    return prctl(PR_SET_PDEATHSIG, (long)SIGKILL, 0L, 0L, 0L) == 0;
}

/* report() is for the main thread alone. */
static int lacks_getent(void)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&said))
        dprintf(
            STDERR_FILENO,
            "agentjail: only /etc and DNS are asked for names, though nsswitch.conf lists more\n"
            "  fix: install getent, which this static build needs for other sources\n");
    return GETENT_MISSING;
}

int name_service_ask(const char *option, const char *database, const char *key, struct text *out)
{
    /* Only the resolver's own. By now LD_LIBRARY_PATH might lead to a file of a box's. */
    static const char *const passed[] = {"HOSTALIASES", "LOCALDOMAIN", "RES_OPTIONS"};
    const char *argv[] = {"getent", option ?: "--no-idn", "--no-idn", "--", database, key, NULL};
    autostrings strings environment = {0};
    const char *getent = find_getent();
    struct error error;

    if (!getent)
        return lacks_getent();
    for (size_t i = 0; i < ARRAY_LEN(passed); i++)
        if (getenv(passed[i]))
            vec_push(&environment, xasprintf("%s=%s", passed[i], getenv(passed[i])));
    vec_push(&environment, NULL);
    return child_run(&(struct child){.path = getent,
                                     .argv = argv,
                                     .environment = environment.items,
                                     .folder = "/",
                                     .detached = true,
                                     .prepare = end_with_parent,
                                     .output = out,
                                     .limit = MAX_ANSWER,
                                     .milliseconds = TIME_LIMIT_MS},
                     &error);
}
