/* SPDX-License-Identifier: MIT */
#include "plan/remote_trust.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "host/host.h"
#include "host/places.h"
#include "policy/difference.h"

static bool steers(const char *key)
{
    static const char *const keys[] = {
        "remote.*url", "url.*",        "credential.*", "http.*",
        "include*",    "core.askpass", "ssh.variant",  "core.sshcommand",
    };

    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (fnmatch(keys[i], key, 0) == 0)
            return true;
    return false;
}

/* `workspace` is given for the repository's own config: a box may have led git to another's. */
static bool check_file(const char *file, const char *workspace, struct error *error)
{
    autofree char *real = path_canonical(file);

    return host_trusts(file, HOST_CONTAINED, error) && host_trusts_git_config(real, real, error) &&
           (!workspace || host_trusts_git_config(real, workspace, error));
}

bool remote_trust_settings(const struct git_answers *answers, const char *workspace)
{
    const char *checked = NULL;
    bool has_met_own = false;
    bool trusted = true;
    struct error error;

    for (size_t i = 0; trusted && i < answers->values.count; i++) {
        const struct git_value *setting = &answers->values.items[i];
        bool is_own = setting->in_repository && !has_met_own;

        has_met_own |= is_own;
        /* It would read as another line of `git remote -v`. */
        if (fnmatch("@(remote|url).*", setting->key, FNM_EXTMATCH) == 0 &&
            strchr(setting->value, '\n')) {
            trusted = error_set_with_fix(&error, error_of("a remote's setting has a line break"),
                                         "correct it with `git config --edit`");
        } else if (setting->file &&
                   (is_own || (steers(setting->key) && !string_equal(setting->file, checked)))) {
            checked = setting->file;
            trusted = check_file(checked, is_own ? workspace : NULL, &error);
        }
    }
    if (!trusted)
        difference_add(
            DIFFERENCE_STOPS, "push",
            error_of("--push cannot trust git's remotes, helpers and ssh command: %s", error.what),
            "%s", error.fix);
    return trusted;
}

/* The note is an empty file. It goes by the URL, since a remote can be renamed. */
static char *note_of(const char *config, const char *url)
{
    autofree char *both = xasprintf("%s=%s", config, url);
    autofree char *key = path_as_key(both);

    return xasprintf("%s/carried-remotes/%s", places_state(), key);
}

bool remote_trust_note_carried(const char *config, const char *url, struct error *error)
{
    autofree char *note = note_of(config, url);
    autofree char *parent = path_parent(note);
    autoclose int folder = host_make_folder(parent);
    autoclose int file = folder < 0 ? -1 : host_open(note, O_WRONLY | O_CREAT, HOST_CONTAINED);

    return file >= 0 || error_set(error, "cannot write in %s: %s", parent, strerror(errno));
}

bool remote_trust_remote(const struct git_answers *answers, const char *name)
{
    autofree char *key = xasprintf("remote.%s.url", name);

    vec_each (setting, &answers->values) {
        if (!setting->file || !string_equal(setting->key, key))
            continue;
        autofree char *config = path_canonical(setting->file);
        autofree char *note = note_of(config, setting->value);
        autotext struct text quoted = {0};

        if (!path_exists(note))
            continue;
        text_add_shell(&quoted, note);
        difference_add(DIFFERENCE_WARNS, "push",
                       error_of("--push leaves out the remote %s, which a box added", name),
                       "to let boxes sign in to it, check `git remote -v`, then: rm %s",
                       quoted.data);
        return false;
    }
    return true;
}
