/* SPDX-License-Identifier: MIT */
#include "plan/remote_login.h"

#include <stdlib.h>
#include <string.h>

#include "base/netrc.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/git_credentials.h"
#include "plan/remote_url.h"
#include "policy/difference.h"
#include "policy/secret_value.h"

/* A placeholder gets its length and its alphabet. */
#define SHAPE "0aA0aA0aA0aA0aA0aA0aA0aA0aA0aA0a"

enum {
    MAX_NETRC = 1 << 20,
};

static void add_secret(struct remote *remote, const char *header, const char *value)
{
    autofree char *random = secret_value_placeholder(SHAPE);
    struct error error;

    if (value && !secret_value_check(value, strlen(value), &error))
        die("--push: the credential for the remote %s %s", remote->name, error.what);
    vec_push(&remote->secrets,
             (struct remote_secret){header ? xstrdup(header) : NULL,
                                    value ? secret_value_keep(value) : NULL,
                                    xasprintf("%s%s", header ? "" : "agentjail:", random)});
}

/* As for curl, a host's first account counts, or the first with the URL's user. */
static char *account_in(const settings *entries, const char *host, const char *user)
{
    const char *name = NULL;
    const char *password = NULL;

    vec_each (entry, entries) {
        const char *field =
            strncasecmp(entry->key, host, strlen(host)) == 0 ? entry->key + strlen(host) : "";

        name = string_equal(field, " login") ? entry->value : name;
        password = string_equal(field, " password") ? entry->value : password;
        if (name && password && (!user || string_equal(user, name)))
            return xasprintf("%s:%s", name, password);
        if (name && password)
            name = password = NULL;
    }
    return user && password ? xasprintf("%s:%s", user, password) : NULL;
}

/* git leaves this file to curl, which tries it before any credential helper. */
static char *login_in_netrc(const char *host, const char *user)
{
    autotext struct text file = {0};
    autofree char *path = path_join(places_home(), ".netrc");
    autosettings settings entries = {0};

    text_reserve(&file, MAX_NETRC);
    if (!host_read(path, HOST_TRUSTED, MAX_NETRC, &file)) {
        host_report_skipped(path, HOST_TRUSTED);
        return NULL;
    }
    netrc_parse(file.data, &entries);
    return account_in(&entries, host, user) ?: account_in(&entries, "*", user);
}

static void add_login(struct remote *remote, const char *login)
{
    autowiped char *decoded = login ? xstrdup(login) : NULL;
    const char *place = strstr(remote->url, "://") + strlen("://");
    autowiped char *subject =
        xasprintf("%.*s%.*s%s%s", (int)(place - remote->url), remote->url,
                  login ? (int)strcspn(login, ":") : 0, login ?: "", login ? "@" : "", place);

    remote->subject = secret_value_keep(subject);
    if (decoded)
        remote_url_decode(decoded);
    autowiped char *value =
        login && strchr(login, ':') ? xstrdup(decoded) : login_in_netrc(remote->host, decoded);
    add_secret(remote, NULL, value);
}

/* A short value is no credential, and redacting it would damage the server's replies. */
static void add_headers(const struct git_answers *answers, struct remote *remote)
{
    VEC(const char *) headers = {0};

    vec_each (setting, &answers->values) {
        if (!git_query_covers(setting->key, "http", "extraheader", remote->url))
            continue;
        if (!*setting->value)
            headers.count = 0;
        else if (strchr(setting->value, ':'))
            vec_push(&headers, setting->value);
    }
    vec_each (line, &headers) {
        autofree char *name = xstrndup(*line, strcspn(*line, ":"));
        autowiped char *copy = xstrdup(*line + strlen(name) + 1);
        const char *value = string_trim(copy);

        if (strlen(value) >= SECRET_VALUE_DISTINCT)
            add_secret(remote, name, value);
        else if (*value && !strpbrk(value, "\"\\\n"))
            vec_push(&remote->secrets, (struct remote_secret){xstrdup(name), NULL, xstrdup(value)});
    }
    free(headers.items);
}

/* The inspector makes the connection, and so git's own settings for it have no effect. */
static void report_unused(const struct git_answers *answers, const struct remote *remote)
{
    static const struct {
        const char *name;
        const char *variable; /* that does the same for agentjail */
        const char *fix;
    } unused[] = {
        {"sslcainfo", "GIT_SSL_CAINFO", "set GIT_SSL_CAINFO to that file"},
        {"sslcapath", "GIT_SSL_CAPATH", "set GIT_SSL_CAPATH to that folder"},
        {"proxy", "HTTPS_PROXY", "set HTTPS_PROXY, or add --proxy URL"},
        {"sslcert", NULL, "use an ssh remote"},
        {"cookiefile", NULL, "use a credential helper or an ssh remote"},
    };

    vec_each (setting, &answers->values)
        for (size_t i = 0; i < ARRAY_LEN(unused); i++)
            if (*setting->value && !(unused[i].variable && getenv(unused[i].variable)) &&
                git_query_covers(setting->key, "http", unused[i].name, remote->url))
                difference_add(DIFFERENCE_WARNS, "push",
                               error_of("--push does not use git's http.%s for %s", unused[i].name,
                                        remote->host),
                               "%s", unused[i].fix);
}

void remote_login_find(const struct policy *policy, const struct git_answers *answers,
                       const char *login, struct remote *remote)
{
    if (!git_credentials_has_secret(policy, remote))
        add_login(remote, login);
    add_headers(answers, remote);
    report_unused(answers, remote);
}

/* A rewriting to a URL with a token is not among the box's settings, so it enters without that. */
static void pass_rewriting(const struct git_value *setting, struct text *out)
{
    const char *base = string_after(setting->key, "url.");
    const char *name = strrchr(setting->key, '.');
    const char *authority =
        base ? string_after(base, "https://") ?: string_after(base, "http://") : NULL;
    const char *sign = authority ? memrchr(authority, '@', strcspn(authority, "/")) : NULL;

    if (!sign || sign > name || !string_ends_with(name, "insteadof") ||
        strpbrk(setting->key, "\"\\?") || strpbrk(setting->value, "\"\\\n?") ||
        (strstr(setting->value, "://") && !string_after(setting->value, "ssh://") &&
         strchr(setting->value, '@')))
        return;
    text_printf(out, "[url \"%.*s%.*s\"]\n\t%s = \"%s\"\n", (int)(authority - base), base,
                (int)(name - sign - 1), sign + 1, name + 1, setting->value);
}

void remote_login_pass_settings(const struct git_answers *answers, struct remotes *remotes)
{
    vec_each (setting, &answers->values) {
        pass_rewriting(setting, &remotes->box_settings);
        remotes->resets_helpers |= setting->in_repository && !*setting->value &&
                                   string_after(setting->key, "credential.") &&
                                   string_ends_with(setting->key, ".helper");
    }
}
