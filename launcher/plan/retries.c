#include "plan/retries.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *variable;
    const char *value;
    const char *settings[2]; /* the same in the tool's files */
} waits[] = {
    {"npm_config_fetch_retry_mintimeout", "500", {"fetch-retry-", "fetchRetry"}},
    {"npm_config_fetch_retry_maxtimeout", "2000", {"fetch-retry-", "fetchRetry"}},
    {"pnpm_config_fetch_retry_mintimeout", "500", {"fetch-retry-", "fetchRetry"}},
    {"pnpm_config_fetch_retry_maxtimeout", "2000", {"fetch-retry-", "fetchRetry"}},
    {"YARN_HTTP_RETRY", "1", {"httpRetry"}},
    {"PIP_RETRIES", "3", {"retries"}},
    {"UV_HTTP_RETRIES", "1", {NULL}},
};

static bool is_in_users_files(const struct policy *policy, const char *setting)
{
    vec_each (file, &policy->carried_files)
        if (setting && file->line && strstr(file->line, setting))
            return true;
    return false;
}

void retries_plan(struct plan *plan)
{
    for (size_t i = 0; i < ARRAY_LEN(waits); i++)
        if (!plan_get(plan, waits[i].variable) &&
            !is_in_users_files(plan->policy, waits[i].settings[0]) &&
            !is_in_users_files(plan->policy, waits[i].settings[1]))
            plan_set(plan, waits[i].variable, getenv(waits[i].variable) ?: waits[i].value, NULL);
}
