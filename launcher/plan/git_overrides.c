/* SPDX-License-Identifier: MIT */
#include "plan/git_overrides.h"

#include <string.h>

#include "base/path.h"
#include "plan/survey.h"
#include "policy/difference.h"

static const char unsigned_pushes[] = "[push]\n\tgpgSign = false\n";
static const char unsigned_commits[] = "[commit]\n\tgpgSign = false\n"
                                       "[tag]\n\tgpgSign = false\n\tforceSignAnnotated = false\n";

struct overrides {
    struct plan *plan;
    const char *folder;
    struct text *settings;
    struct text parameters; /* as `git -c` passes them on; they win over a repository's config */
};

static void override(struct overrides *out, const char *section, const char *heading,
                     const char *name, const char *value)
{
    text_printf(out->settings, "[%s]\n\t%s = %s\n", heading, name, value);
    text_printf(&out->parameters, "'%s.%s=%s' ", section, name, value);
}

/* Returns the file's path in the box. */
static char *seed(struct overrides *out, const char *name, const struct text *contents)
{
    char *target = path_join(out->folder, name);

    text_add_bytes(&plan_add(out->plan, MOUNT_SEED, FOR_CONFIG, target, NULL, NULL)->contents,
                   contents->data, contents->length);
    return target;
}

static void pass_ssh_file(struct overrides *out, const char *name, const struct text *contents)
{
    autofree char *target = contents->length > 0 ? seed(out, name, contents) : NULL;

    if (target)
        override(out, "gpg.ssh", "gpg \"ssh\"", name, target);
}

/* Outside a repository, or when asked for quiet, only `explain` shows these. */
static enum difference_level level_for(const struct plan *plan)
{
    return survey_git_folder() && !plan->policy->quiet ? DIFFERENCE_WARNS : DIFFERENCE_LISTED;
}

static void plan_signing(struct overrides *out, const struct git_user *user)
{
    static const struct {
        const char *cause;
        const char *fix;
    } faults[] = {
        [GIT_SIGNING_NOT_SSH] = {"a GPG or X.509 key cannot be used there",
                                 "sign them afterwards with `git rebase -f -S BASE`, or sign with "
                                 "ssh (gpg.format) and add --ssh-agent"},
        [GIT_SIGNING_NO_AGENT] = {"it has no ssh-agent",
                                  "add --ssh-agent, or sign them afterwards with "
                                  "`git rebase -f -S BASE`"},
        [GIT_SIGNING_NO_KEY] = {"user.signingKey leads to no public key that may enter",
                                "set it to the key's .pub file"},
    };

    text_add(out->settings, unsigned_pushes);
    pass_ssh_file(out, "allowedSignersFile", &user->signers);
    pass_ssh_file(out, "revocationFile", &user->revoked_keys);
    if (user->signing != GIT_SIGNING_WORKS) {
        text_add(out->settings, unsigned_commits);
        if (user->signs_by_default)
            difference_add(level_for(out->plan), "commit.gpgSign",
                           error_of("git does not sign commits and tags in the box: %s",
                                    faults[user->signing].cause),
                           "%s", faults[user->signing].fix);
        return;
    }
    /* A password manager's own program cannot reach it from here, but its agent signs as well. */
    override(out, "gpg.ssh", "gpg \"ssh\"", "program", "ssh-keygen");
    if (user->signing_key.length > 0) {
        autofree char *target = seed(out, "signing-key.pub", &user->signing_key);

        override(out, "user", "user", "signingKey", target);
    }
}

/* Hooks often hold checks, such as a search for secrets, and may hold secrets themselves. */
static void plan_hooks(struct overrides *out, const char *path)
{
    autofree char *real = path && *path == '/' ? path_canonical(path) : NULL;

    if (!path || (real && !path_is_folder(real)) || strpbrk(real ?: path, "\"\\\n"))
        return;
    if (!real || plan_shows(out->plan, real))
        text_printf(out->settings, "[core]\n\thooksPath = \"%s\"\n", real ?: path);
    else
        difference_add(
            level_for(out->plan), "core.hooksPath",
            error_of("git does not run your hooks in %s, which the box cannot see", real),
            "add --ro %s", real);
}

void git_overrides_plan(struct plan *plan, const struct git_user *user, const char *folder,
                        struct text *settings)
{
    const char *given = plan_get(plan, "GIT_CONFIG_PARAMETERS");
    struct overrides out = {plan, folder, settings, {0}};

    text_add(&out.parameters, user->parameters ?: "");
    plan_signing(&out, user);
    plan_hooks(&out, user->hooks);
    if (out.parameters.length > 0) {
        text_add(&out.parameters, given ?: "");
        plan_set(plan, "GIT_CONFIG_PARAMETERS", string_trim(out.parameters.data), NULL);
    }
    text_free(&out.parameters);
    if (user->left_out)
        difference_add(DIFFERENCE_LISTED, "git-setting",
                       error_of("git in the box lacks these of your settings: %s", user->left_out),
                       "pass one that holds no credential with --git-setting NAME");
}
