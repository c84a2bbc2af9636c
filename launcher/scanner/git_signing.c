/* SPDX-License-Identifier: MIT */
#include "scanner/git_signing.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "scanner/git_load.h"
#include "scanner/reply.h"
#include "scanner/scope.h"

#define TYPE_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-@."
#define BASE64_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="

enum {
    MAX_KEY_BYTES = 16384,
};

static const char *const switches[] = {"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated"};

bool git_signing_needs(const char *key)
{
    for (size_t i = 0; i < ARRAY_LEN(switches); i++)
        if (string_equal(key, switches[i]))
            return true;
    return string_equal(key, "gpg.format") || string_equal(key, "gpg.mintrustlevel") ||
           string_equal(key, "gpg.ssh.defaultkeycommand");
}

bool git_signing_is_default(const struct git_config *config)
{
    for (size_t i = 0; i < ARRAY_LEN(switches); i++)
        if (git_config_enabled(config, switches[i]))
            return true;
    return false;
}

/* Takes only the type and the Base64 of a public key, so no other file can enter this way. */
static bool take_public_key(const char *line, struct text *key)
{
    size_t type = strspn(line, TYPE_LETTERS);

    if ((!string_after(line, "ssh-") && !string_after(line, "ecdsa-") &&
         !string_after(line, "sk-")) ||
        !string_after(line + type, " AAAA"))
        return false;
    text_add_bytes(key, line, type + 1 + strspn(line + type + 1, BASE64_LETTERS));
    text_add(key, "\n");
    return true;
}

static bool read_public_key(const char *path, struct text *key)
{
    autotext struct text file = {0};
    autofree char *real =
        path_exists(path)
            ? reply_ask(&(struct scanner_question){.kind = ASK_ADMIT, .subject = path})
            : NULL;

    return real && file_read_exact(AT_FDCWD, real, MAX_KEY_BYTES, &file) &&
           take_public_key(text_string(&file), key);
}

/* The setting is a public key itself, or the path of either half of a pair. */
static bool find_key(const char *setting, struct text *key)
{
    autofree char *path = git_config_path(setting, scope.workspace);
    autofree char *beside = path ? xasprintf("%s.pub", path) : NULL;

    return take_public_key(string_after(setting, "key::") ?: setting, key) ||
           (path && (read_public_key(beside, key) || read_public_key(path, key)));
}

void git_signing_find(const struct git_config *config, git_file_reader *read_named,
                      struct git_user *user)
{
    const char *key = git_config_get(config, "user.signingkey");

    user->signs_by_default = git_signing_is_default(config);
    if (!string_equal(git_config_get(config, "gpg.format"), "ssh")) {
        user->signing = GIT_SIGNING_NOT_SSH;
        return;
    }
    if (scope.items[SCOPE_SSH_AGENT].count == 0) {
        user->signing = GIT_SIGNING_NO_AGENT;
        return;
    }
    bool has_key = key ? find_key(key, &user->signing_key)
                       : git_config_get(config, "gpg.ssh.defaultkeycommand") != NULL;
    user->signing = has_key ? GIT_SIGNING_WORKS : GIT_SIGNING_NO_KEY;
    /* Without the revocations, the signers would make a bad signature look good. */
    if (!git_config_get(config, "gpg.ssh.revocationfile") ||
        read_named(config, "gpg.ssh.revocationfile", &user->revoked_keys))
        read_named(config, "gpg.ssh.allowedsignersfile", &user->signers);
}
