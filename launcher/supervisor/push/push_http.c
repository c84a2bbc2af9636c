/* SPDX-License-Identifier: MIT */
#include "supervisor/push/push_http.h"

#include <stdlib.h>
#include <string.h>

#include "plan/remotes.h"
#include "supervisor/inspect/inspect_filters.h"
#include "supervisor/inspect/inspect_link.h"
#include "supervisor/push/push_check.h"
#include "supervisor/push/push_login.h"

struct http_push {
    struct push_check check;
    uint64_t id;
};

static const struct policy *policy;

static void send_note(struct push_check *check, struct inspector_message note)
{
    note.type = INSPECTOR_NOTE;
    note.id = CONTAINER_OF(check, struct http_push, check)->id;
    inspect_link_send(&note, NULL);
}

static bool on_note(struct filter_choice *choice, const struct inspector_message *note)
{
    return push_check_take(&((struct http_push *)choice->context)->check, note);
}

static void on_end(struct filter_choice *choice)
{
    push_check_end(&((struct http_push *)choice->context)->check);
    free(choice->context);
}

static bool is_request_of(const struct remote *remote, const struct request_facts *facts)
{
    return !facts->ambiguous &&
           ruleset_decide_request(&remote->requests, facts->to, &facts->request).allowed;
}

static bool misuses_a_login(const struct request_facts *facts, uint64_t secrets)
{
    for (; secrets; secrets &= secrets - 1) {
        const struct remote *owner = push_login_owner(secret_bits_first(secrets));

        if (owner && !is_request_of(owner, facts))
            return true;
    }
    return false;
}

/* A push is checked whichever rule allows it, and whichever credential it has. */
static bool choose(const struct request_facts *facts, const struct request_verdict *verdict,
                   struct filter_choice *choice)
{
    const char *method = facts->request.method;

    (void)verdict;
    if (misuses_a_login(facts, choice->secrets)) {
        choice->refusal =
            "the credential of --push serves only to fetch from and push to its remote";
        return true;
    }
    if (string_equal(method, "GET") || string_equal(method, "HEAD") ||
        (!strcasestr(facts->request.loosened, "/git-receive-pack") &&
         !strcasestr(facts->request.path, "/git-receive-pack")))
        return false;
    vec_each (remote, &remotes_get()->list) {
        if (!(*remote)->takes_pushes || !is_request_of(*remote, facts))
            continue;
        struct http_push *push = xcalloc(1, sizeof(*push));
        *push = (struct http_push){{.policy = policy, .remote = *remote, .send = send_note},
                                   choice->id};
        choice->filter = INSPECTOR_FILTER_PUSH;
        choice->noted = on_note;
        choice->ended = on_end;
        choice->context = push;
        return true;
    }
    choice->refusal =
        "--push allows a push only to the remotes that the workspace had at the start";
    return true;
}

void push_http_prepare(const struct plan *plan)
{
    policy = plan->policy;
    if (policy->push_branches.count == 0 || policy->offline)
        return;
    inspect_filters_add(choose);
    vec_each (remote, &remotes_get()->list)
        if (!(*remote)->uses_ssh)
            push_login_add(*remote);
}
