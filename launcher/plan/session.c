/* SPDX-License-Identifier: MIT */
#include "plan/session.h"

#include "host/host.h"
#include "host/identity.h"
#include "host/places.h"
#include "plan/remotes.h"
#include "plan/workspace.h"
#include "policy/load.h"

const struct identity *session_identity(const struct arguments *arguments)
{
    static const struct identity *identity;

    if (!identity) {
        autofree char *workspace = workspace_find(policy_argument(arguments, "workspace"));
        identity = identity_choose(workspace);
    }
    return identity;
}

const char *session_drop_root(const struct arguments *arguments)
{
    static char *workspace;

    if (!workspace) {
        session_identity(arguments);
        identity_assume();
        host_set_state(places_state());
        workspace = workspace_default();
    }
    return workspace;
}

const char *session_enter(void)
{
    return session_drop_root(&(struct arguments){0});
}

struct policy *session_policy(const struct arguments *arguments)
{
    struct policy *policy = policy_load(arguments, session_drop_root(arguments));

    remotes_find(policy);
    return policy;
}
