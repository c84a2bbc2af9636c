/* SPDX-License-Identifier: MIT */
#include "policy/secret_host.h"

#include <string.h>
#include <strings.h>

struct rule *secret_parse_host(const char *host, struct error *error)
{
    bool in_clear = strncasecmp(host, "http://", strlen("http://")) == 0;
    autofree char *url = xasprintf("%s%s", strstr(host, "://") ? "" : "https://", host);
    struct rule *rule = rule_parse(url, RULE_ALLOW, error);

    if (!rule)
        return NULL;
    if (rule->path || rule->scheme == RULE_TCP || rule->target == RULE_ANY_NAME ||
        (rule->target == RULE_NETWORK && rule->prefix < ADDRESS_BITS)) {
        error_set(error, "a secret goes to a host, such as api.example.com, not to \"%.200s\"",
                  host);
        rule_free(rule);
        return NULL;
    }
    if (rule->scheme != RULE_BY_PORT)
        return rule;
    autofree char *exact = xasprintf(in_clear ? "http://%s:80" : "https://%s:443", rule->text);
    rule_free(rule);
    return rule_parse(exact, RULE_ALLOW, error);
}
