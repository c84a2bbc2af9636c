/* The credentials that a box can use without holding them. */
#include "tools/perimeter/perimeter.h"
#include "policy/secret.h"

static void add_secret(struct perimeter *perimeter, const struct secret *secret)
{
    struct text note = {0};

    text_add(&note, "The box holds a placeholder. The value goes to");
    vec_each (host, &secret->hosts.rules)
        text_printf(&note, "%s %s", host == secret->hosts.rules.items ? "" : ",", (*host)->text);
    if (secret->ttl_ms)
        text_printf(&note, ", for %g s", (double)secret->ttl_ms / 1000);
    text_add(&note, secret->revoke ? ", and is then revoked." : ".");
    perimeter_add(
        perimeter, SECTION_CREDENTIALS,
        (struct fact){.what = secret->name,
                      .detail = xasprintf("secret, from a %s", secret_source_name(secret)),
                      .origin = secret->origin,
                      .note = text_take(&note)});
}

void perimeter_add_secrets(struct perimeter *perimeter)
{
    const struct policy *policy = perimeter->plan->policy;

    vec_each (secret, &policy->secrets)
        add_secret(perimeter, *secret);
    if (policy->ssh_agent)
        perimeter_add(perimeter, SECTION_CREDENTIALS,
                      (struct fact){.what = "ssh-agent",
                                    .detail = "socket",
                                    .origin = perimeter_origin(perimeter, "ssh-agent"),
                                    .risk = "The box can sign with each of the agent's keys."});
}
