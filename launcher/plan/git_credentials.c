/* SPDX-License-Identifier: MIT */
#include "plan/git_credentials.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "host/install.h"
#include "plan/protect.h"
#include "policy/decide.h"
#include "policy/secret.h"
#include "policy/secret_value.h"
#include "proto/git_config_proto.h"

#define LAST_SETTINGS PLAN_RUN_DIR "/git-secrets"

bool git_credentials_has_secret(const struct policy *policy, const struct remote *remote)
{
    vec_each (secret, &policy->secrets)
        if ((*secret)->required && decide_secret_check(&(*secret)->hosts, remote_place(remote)))
            return true;
    return false;
}

/* Most servers take any name beside a token. */
static const char *user_for(const struct secret *secret, const struct rule *host)
{
    if (string_equal(secret->name, "CI_JOB_TOKEN"))
        return "gitlab-ci-token";
    if (string_equal(host->name, "bitbucket.org"))
        return "x-token-auth";
    return strstr(host->text, "gitlab") ? "oauth2" : "x-access-token";
}

/* git asks only after a 401. It gives the helper any name that the URL or a setting has. */
static void add_secret(const struct secret *secret, struct text *settings)
{
    /* `explain` plans without placeholders. One that is quoted here is not a token's. */
    if (!secret->placeholder || strpbrk(secret->placeholder, "'\"\\"))
        return;
    vec_each (host, &secret->hosts.rules)
        text_printf(settings,
                    "[credential \"%s\"]\n\thelper = \"!f() { grep -q ^username= || "
                    "echo username=%s; echo 'password=%s'; }; f\"\n",
                    (*host)->text, user_for(secret, *host), secret->placeholder);
}

/* git matches a credential's URL with one slash before the path, and these characters encoded. */
static char *as_git_asks(const char *url)
{
    const char *host = strstr(url, "://") + strlen("://");
    const char *path = host + strcspn(host, "/");
    struct text asked = {0};

    text_add_bytes(&asked, url, (size_t)(path - url));
    for (path += *path ? strspn(path, "/") - 1 : 0; *path; path++)
        text_printf(&asked, strchr(":@[]!$&'()+;=", *path) ? "%%%02X" : "%c", *path);
    return text_take(&asked);
}

static void add_remote_secret(const struct remote_secret *secret, const char *url, bool at_once,
                              struct text *settings)
{
    const char *placeholder = secret->placeholder;
    int user = (int)strcspn(placeholder, ":");

    if (secret->header && !strpbrk(secret->header, "\"\\\n")) {
        text_printf(settings, "[http \"%s\"]\n\textraHeader = \"%s: %s\"\n", url, secret->header,
                    placeholder);
    } else if (!secret->header && at_once) {
        autofree char *encoded = secret_value_to_base64(placeholder, strlen(placeholder));

        text_printf(settings, "[http \"%s\"]\n\textraHeader = Authorization: Basic %s\n", url,
                    encoded);
    } else if (!secret->header) {
        autofree char *asked = as_git_asks(url);

        text_printf(settings,
                    "[credential \"%s\"]\n\thelper =\n"
                    "\thelper = \"!f() { echo username=%.*s; echo password=%s; }; f\"\n",
                    asked, user, placeholder, placeholder + user + 1);
    }
}

static void plan_ssh(struct plan *plan, const char *folder)
{
    /* git knows by this name which options it may pass. */
    autofree char *target = path_join(folder, "push/ssh");
    autofree char *client = path_join(install_helpers(), "agentjail-ssh");

    plan_add(plan, MOUNT_READ, FOR_SYSTEM, target, client, NULL);
    plan_set(plan, "GIT_SSH_COMMAND", target, NULL);
    plan_set(plan, "GIT_SSH_VARIANT", "ssh", NULL);
}

static bool repository_names_helpers(const struct plan *plan)
{
    vec_each (path, &plan->protections->configs) {
        autotext struct text bytes = {0};

        if (file_read_exact(AT_FDCWD, *path, CONFIG_MAX_BYTES, &bytes) &&
            strcasestr(bytes.data, "[credential"))
            return true;
    }
    return false;
}

void git_credentials_outlast_repository(struct plan *plan)
{
    autotext struct text settings = {0};

    vec_each (secret, &plan->policy->secrets)
        if ((*secret)->source != SECRET_DISCOVERED && (*secret)->required)
            add_secret(*secret, &settings);
    if (settings.length == 0 || !repository_names_helpers(plan))
        return;
    const char *given = plan_get(plan, "GIT_CONFIG_PARAMETERS");
    autofree char *parameters = xasprintf("'include.path=" LAST_SETTINGS "' %s", given ?: "");

    text_add(&plan_add(plan, MOUNT_TEXT, FOR_SYSTEM, LAST_SETTINGS, NULL, NULL)->contents,
             settings.data);
    plan_set(plan, "GIT_CONFIG_PARAMETERS", string_trim(parameters), NULL);
}

void git_credentials_plan(struct plan *plan, const struct remotes *remotes, const char *folder,
                          struct text *settings)
{
    /* The first helper that answers counts, so the user's secrets come before a profile's. */
    for (int required = 1; required >= 0; required--)
        vec_each (secret, &plan->policy->secrets)
            if ((*secret)->source != SECRET_DISCOVERED && (*secret)->required == required)
                add_secret(*secret, settings);
    text_add(settings, text_string(&remotes->box_settings));
    vec_each (remote, &remotes->list)
        vec_each (url, &(*remote)->spellings)
            vec_each (secret, &(*remote)->secrets)
                add_remote_secret(secret, *url, remotes->resets_helpers, settings);
    if (remotes->ssh_command)
        plan_ssh(plan, folder);
}
