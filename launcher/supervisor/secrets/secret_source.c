/* SPDX-License-Identifier: MIT */
#include "supervisor/secrets/secret_source.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "host/host.h"
#include "proto/login_proto.h"
#include "supervisor/secrets/keeper.h"

static char *read_variable(const struct secret *secret)
{
    const char *value = getenv(secret->name);
    struct error error;

    if (!value)
        die_with_fix(error_of("secret %s: the variable is not set", secret->name),
                     "export %s, or add --secret-from %s=file:PATH or %s=cmd:COMMAND", secret->name,
                     secret->name, secret->name);
    if (!secret_value_check(value, strlen(value), &error))
        die("secret %s: the variable %s", secret->name, error.what);
    return xstrdup(value);
}

static void refuse_unfit_file(const struct secret *secret, int fd)
{
    struct stat file;
    struct stat stream;

    if (fstat(fd, &file) < 0 || !(S_ISREG(file.st_mode) || S_ISFIFO(file.st_mode)))
        die("secret %s: %s is neither a file nor a pipe", secret->name, secret->from);
    if (S_ISREG(file.st_mode) && fstat(STDIN_FILENO, &stream) == 0 &&
        stream.st_dev == file.st_dev && stream.st_ino == file.st_ino)
        die_with_fix(error_of("secret %s: its file is also the command's input", secret->name),
                     "leave out the \"<\"");
}

/* The number of bytes, which is `size` if there are more; or -1. A pipe may take a while. */
static ssize_t read_with_timeout(int fd, char *bytes, size_t size)
{
    uint64_t deadline = loop_now() + KEEPER_COMMAND_MS;
    size_t length = 0;

    for (ssize_t count = -1; count != 0 && length < size;) {
        uint64_t now = loop_now();

        if (now >= deadline ||
            poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)(deadline - now)) == 0) {
            errno = ETIMEDOUT;
            return -1;
        }
        count = read(fd, bytes + length, size - length);
        if (count < 0 && errno != EAGAIN && errno != EINTR)
            return -1;
        length += count > 0 ? (size_t)count : 0;
    }
    return (ssize_t)length;
}

static char *read_file(const struct secret *secret)
{
    struct error error;

    /* An earlier box could otherwise have any one-line file of the user's sent to the host. */
    if (!host_trusts(secret->from, HOST_CONTAINED, &error))
        die_because(&error, "secret %s", secret->name);
    /* The file may be a pipe, and one that the shell made has no canonical path. */
    autofree char *real = host_resolve(secret->from, HOST_CONTAINED);
    autoclose int fd = real ? file_open_exact(AT_FDCWD, real, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0)
                       : host_trusts(secret->from, HOST_TRUSTED, NULL)
                           ? host_open(secret->from, O_RDONLY, HOST_ANY)
                           : -1;
    if (fd >= 0)
        refuse_unfit_file(secret, fd);
    autofree char *value = xcalloc(SECRET_VALUE_ROOM + 1, 1);
    ssize_t length = fd < 0 ? -1 : read_with_timeout(fd, value, SECRET_VALUE_ROOM);
    if (length < 0)
        die_errno("secret %s: cannot read %s", secret->name, secret->from);
    if (length == SECRET_VALUE_ROOM ? !secret_value_check(value, SECRET_VALUE_ROOM, &error)
                                    : !secret_value_tidy(value, (size_t)length, &error))
        die("secret %s: the value in %s %s", secret->name, secret->from, error.what);
    return take_memory(&value);
}

char *secret_source_read(struct secret *secret)
{
    if (secret->source == SECRET_DISCOVERED)
        return xstrdup(secret->value);
    return secret->source == SECRET_FILE ? read_file(secret) : read_variable(secret);
}

strings secret_source_find_in_logins(const struct policy *policy, const char *value)
{
    strings found = {0};

    vec_each (item, &policy->paths) {
        if (item->kind != PATH_LOGIN)
            continue;
        autofree char *real = policy_real_path(policy, item->path);
        autowalk struct path_walk walk = path_walk(real);
        autotext struct text contents = {0};

        if (!file_read_exact(AT_FDCWD, walk.path, LOGIN_MAX_BYTES, &contents) || !contents.data)
            continue;
        if (strstr(contents.data, value))
            vec_push(&found, take_memory(&walk.path));
        explicit_bzero(contents.data, contents.length);
    }
    return found;
}

/* Works in place if it can. Otherwise it allocates, and returns the old string, wiped. */
static char *scrub(char **string, const struct secret *secret, const char *value)
{
    char *old = *string;
    char *clean = old ? secret_value_replace(old, value, secret->placeholder) : NULL;

    if (!clean)
        return NULL;
    if (strlen(clean) == strlen(old)) {
        memcpy(old, clean, strlen(old) + 1);
        free(clean);
        return NULL;
    }
    explicit_bzero(old, strlen(old));
    *string = clean;
    return old;
}

void secret_source_scrub(struct policy *policy, const struct secret *secret, const char *value)
{
    char *own = getenv(secret->name);

    /* The variable is wiped even if the value came from elsewhere: it may be a token that mints. */
    if (own) {
        explicit_bzero(own, strlen(own));
        unsetenv(secret->name);
    }
    for (char **entry = environ; *entry; entry++)
        scrub(entry, secret, value);
    for (char **word = policy->command; *word; word++)
        scrub(word, secret, value);
    vec_each (line, &policy->lines)
        free(scrub(&line->value, secret, value));
    vec_each (variable, &policy->variables)
        free(scrub(&variable->value, secret, value));
    vec_push(&policy->variables,
             (struct policy_variable){xstrdup(secret->name), xstrdup(secret->placeholder),
                                      secret->origin, LAYER_BASE});
}
