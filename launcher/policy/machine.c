/* SPDX-License-Identifier: MIT */
#include "policy/machine.h"

#include <errno.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "config.h"
#include "host/install.h"
#include "policy/values.h"

#define FOLDER SYSCONFDIR "/agentjail"

/* A lock would mean little if it left these other ways to the same end. */
static const struct {
    const char *locked;
    const char *others;
} equivalents[] = {
    {"allow", " allow-private ask audit secret push provider provider-url service-url "
              "login-token login-oauth login-keychain "},
    {"allow-private", " audit "},
    {"ro", " ro-try rw rw-try system config copy mixed login located-at moved toolchain follow "
           "history "},
    {"rw", " rw-try login "},
    {"env", " env-file ca-variable "},
    {"secret", " secret-from secret-ttl secret-revoke "},
    {"unprotect", " hold hold-if-exists worktrees "},
    {"seccomp", " inner-sandbox sandbox-key docker "},
    {"tier", " vm-accel "},
    {"protect-if-exists", " guard "},
    {"copy", " mixed "},
    {"located-at", " moved "},
    {"write", " seed "},
    {"guard", " protect-if-exists "},
    {"mixed", " copy "},
    {"moved", " located-at "},
    {"seed", " write "},
};

const char *machine_folder(void)
{
    static enum {
        UNKNOWN,
        ABSENT,
        PRESENT
    } state;

    /* A folder that cannot be looked at counts, so that reading it fails and stops the run. */
    if (state == UNKNOWN)
        state = path_exists(FOLDER) || (errno != ENOENT && errno != ENOTDIR) ? PRESENT : ABSENT;
    return state == PRESENT ? FOLDER : NULL;
}

/* XDG_CONFIG_HOME may start with either folder, and climb out of it. */
bool machine_owns(const char *path)
{
    return (path_within(path, FOLDER) || path_within(path, install_data())) &&
           !strstr(path_within(path, FOLDER) ? path : path + strlen(install_data()), "/../");
}

bool machine_check_layer(const struct line *line, struct error *error)
{
    return line->layer == LAYER_SYSTEM ||
           error_set_with_fix(
               error, error_of("only the machine's policy can set \"%s\"", line->option->name),
               "put it in a file of " FOLDER "/conf.d");
}

static void split_keys(const struct line *line, strings *keys)
{
    values_split_words(line->value, keys);
    vec_each (key, keys) {
        size_t dashes = strspn(*key, "-");

        memmove(*key, *key + dashes, strlen(*key + dashes) + 1);
        string_lower(*key);
        for (char *at = *key; (at = strchr(at, '_'));)
            *at = '-';
    }
}

bool machine_check_lock(struct policy *policy, const struct line *line, struct error *error)
{
    (void)policy;
    return machine_check_layer(line, error);
}

void machine_read_locks(struct policy *policy, const lines *own)
{
    vec_each (line, own) {
        __attribute__((cleanup(strings_free))) strings keys = {0};

        if (line->option->apply == machine_check_lock)
            split_keys(line, &keys);
        vec_each (key, &keys)
            vec_push(&policy->locks, (struct lock){take_memory(key), line->origin});
    }
}

const struct lock *machine_lock_on(const struct policy *policy, const char *key)
{
    if (policy->locks.count == 0)
        return NULL;
    autofree char *word = xasprintf(" %s ", key);

    vec_each (lock, &policy->locks) {
        if (string_equal(lock->key, key))
            return lock;
        for (size_t i = 0; i < ARRAY_LEN(equivalents); i++)
            if (string_equal(lock->key, equivalents[i].locked) &&
                strstr(equivalents[i].others, word))
                return lock;
    }
    return NULL;
}

bool machine_permits(const struct policy *policy, const char *key, struct error *error)
{
    const struct lock *lock = machine_lock_on(policy, key);

    if (!lock)
        return true;
    return error_set_with_fix(
        error,
        string_equal(lock->key, key)
            ? error_of("\"%s\" is locked by %s", key, lock->origin)
            : error_of("\"%s\" is locked along with \"%s\" by %s", key, lock->key, lock->origin),
        "do without it, or ask whoever manages this machine");
}
