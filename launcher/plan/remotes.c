/* SPDX-License-Identifier: MIT */
#include "plan/remotes.h"

#include <stdlib.h>
#include <string.h>

#include "host/host.h"
#include "plan/git_query.h"
#include "plan/remote_login.h"
#include "plan/remote_programs.h"
#include "plan/remote_trust.h"
#include "plan/remote_url.h"
#include "policy/difference.h"
#include "policy/secret_value.h"

enum {
    MAX_REMOTES = 32,
};

static struct remotes remotes;

const struct remotes *remotes_get(void)
{
    return &remotes;
}

static void add_rule(struct ruleset *set, const char *text, const char *origin)
{
    struct error error;
    struct rule *rule = rule_parse(text, RULE_ALLOW_PRIVATE, &error);

    if (rule)
        rule->origin = origin;
    if (!rule || !ruleset_add(set, rule, &error))
        die_because(&error, "--push cannot allow %s", text);
}

/* These are all that git's smart protocol asks for. A company's server is often a private one. */
static void allow_requests(struct policy *policy, struct remote *remote, const char *origin)
{
    static const struct {
        const char *method;
        const char *path;
    } requests[] = {
        {"GET", "info/refs"}, {"POST", "git-upload-pack"}, {"POST", "git-receive-pack"}};

    vec_each (url, &remote->spellings) {
        for (size_t i = 0; i < ARRAY_LEN(requests) - !remote->takes_pushes; i++) {
            autofree char *text = xasprintf("%s %s/%s", requests[i].method, *url, requests[i].path);

            add_rule(&remote->requests, text, origin);
            if (!policy->offline)
                add_rule(&policy->rules, text, origin);
        }
    }
}

static void free_remote(struct remote *remote)
{
    free(remote->url);
    free(remote->site);
    free(remote->destination);
    free(remote->path);
    free(remote);
}

static struct remote *find(const char *url)
{
    vec_each (remote, &remotes.list)
        if (string_equal((*remote)->url, url))
            return *remote;
    return NULL;
}

static void add(const struct policy *policy, const struct git_answers *answers, const char *name,
                const char *url, bool takes_pushes)
{
    struct remote *remote = xcalloc(1, sizeof(*remote));
    autowiped char *login = NULL;
    enum remote_url_kind kind = remote_url_parse(url, remote, &login);
    struct remote *known = kind == REMOTE_URL_USABLE ? find(remote->url) : NULL;

    if (kind == REMOTE_URL_OTHER)
        difference_add(DIFFERENCE_WARNS, "push",
                       error_of("--push leaves out the remote %s: its URL is not a plain one for "
                                "https, http or ssh",
                                name),
                       "give it one with `git remote set-url`");
    if (known)
        known->takes_pushes |= takes_pushes;
    /* Often only the URL for pushing has a token. */
    if (known && login && takes_pushes) {
        known->secrets.count = 0;
        remote_login_find(policy, answers, login, known);
    }
    if (kind != REMOTE_URL_USABLE || known) {
        free_remote(remote);
        return;
    }
    if (remotes.list.count == MAX_REMOTES)
        die_with_fix(error_of("--push serves %d remotes at most", MAX_REMOTES),
                     "remove some with `git remote remove`");
    remote->name = xstrdup(name);
    remote->takes_pushes = takes_pushes;
    vec_push(&remotes.list, remote);
    if (remote->uses_ssh)
        return;
    vec_push(&remote->spellings, xstrdup(remote->url));
    if (!string_ends_with(remote->url, ".git") && !string_equal(remote->url, remote->site))
        vec_push(&remote->spellings, xasprintf("%s.git", remote->url));
    remote_login_find(policy, answers, login, remote);
}

/* Each line is "NAME\tURL (fetch)" or "NAME\tURL (push)", with insteadOf already applied. */
static void add_all(const struct policy *policy, struct git_answers *answers)
{
    for (char *rest = answers->remotes.data, *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, "\t");
        bool takes_pushes = line && string_ends_with(line, " (push)");
        char *end = line ? strstr(line, takes_pushes ? " (push)" : " (fetch)") : NULL;

        if (end && remote_trust_remote(answers, name)) {
            *end = '\0';
            add(policy, answers, name, line, takes_pushes);
        }
    }
}

void remotes_find(struct policy *policy)
{
    autoanswers struct git_answers answers = {0};
    struct error error;

    if (policy->push_branches.count == 0 || remotes.git)
        return;
    const char *origin = policy_last_line(&policy->lines, 1, "push")->origin;
    remotes.git = host_find_program("git", &error);
    if (!remotes.git && !*error.what)
        error_set(&error, "git is not installed");
    if (!remotes.git || !git_query(remotes.git, policy->workspace, &answers, &error)) {
        difference_add(DIFFERENCE_WARNS, "push", error_of("--push has no effect: %s", error.what),
                       "check that `git remote -v` works in the workspace");
        return;
    }
    if (answers.remotes.length > 0 && !remote_trust_settings(&answers, policy->workspace))
        return;
    add_all(policy, &answers);
    if (remotes.list.count == 0) {
        difference_add(
            DIFFERENCE_WARNS, "push",
            error_of("--push has no effect: the workspace has no remote for https or ssh"),
            "run `git remote add` outside the box; for a local one, add --rw PATH");
        return;
    }
    vec_each (remote, &remotes.list)
        allow_requests(policy, *remote, origin);
    remote_login_pass_settings(&answers, &remotes);
    remote_programs_find(&answers, &remotes);
}
