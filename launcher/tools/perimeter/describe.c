/* SPDX-License-Identifier: MIT */
#include "tools/perimeter/describe.h"

#include <string.h>

#include "plan/left_out.h"
#include "plan/mask.h"
#include "plan/proc_plan.h"
#include "policy/difference.h"
#include "policy/options.h"
#include "policy/secret.h"
#include "policy/trust.h"
#include "policy/values.h"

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

static void add_secrets(struct perimeter *perimeter)
{
    const struct policy *policy = perimeter->plan->policy;

    vec_each (secret, &policy->secrets)
        add_secret(perimeter, *secret);
    vec_each (token, mask_list())
        if ((*token)->fate == MASK_LEFT_REAL)
            perimeter_add(
                perimeter, SECTION_CREDENTIALS,
                (struct fact){.what = (*token)->name,
                              .detail = "token in a file",
                              .risk = "The box holds the real value, which cannot be brokered."});
    perimeter_add_push(perimeter);
    if (policy->ssh_agent)
        perimeter_add(perimeter, SECTION_CREDENTIALS,
                      (struct fact){.what = "ssh-agent",
                                    .detail = "socket",
                                    .origin = perimeter_origin(perimeter, "ssh-agent"),
                                    .risk = "The box can sign with each of the agent's keys."});
}

static bool is_shipped(const char *origin)
{
    return !origin || string_after(origin, "profiles/");
}

static void add_variables(struct perimeter *perimeter)
{
    vec_each (variable, &perimeter->plan->environment) {
        struct fact fact = {.what = variable->name, .origin = variable->origin};

        if (secret_find(perimeter->plan->policy, variable->name))
            continue;
        if (variable->origin && left_out_looks_like_credential(variable->name)) {
            fact.detail = "variable";
            fact.risk = "The box holds the real value; --secret would keep it outside.";
            perimeter_add(perimeter, SECTION_CREDENTIALS, fact);
        } else {
            fact.routine =
                is_shipped(variable->origin) || string_equal(variable->origin, "inspection");
            perimeter_add(perimeter, SECTION_VARIABLES, fact);
        }
    }
}

static void add_setting(struct perimeter *perimeter, const char *option, const char *value,
                        const char *risk, const char *note)
{
    perimeter_add(perimeter, SECTION_SETTINGS,
                  (struct fact){.what = xasprintf("%s = %s", option, value),
                                .origin = perimeter_origin(perimeter, option),
                                .risk = risk,
                                .note = note});
}

static const char *seccomp_risk(const char *seccomp)
{
    if (string_equal(seccomp, "default") || string_equal(seccomp, "strict"))
        return NULL;
    if (string_equal(seccomp, "nested"))
        return "The box may make namespaces and mounts, which exposes more of the kernel.";
    return "This file replaces the default filter, and may expose more of the kernel.";
}

/* Whether another section, or add_setting(), already describes such a line. */
static bool is_described(const struct option_spec *option)
{
    static const char *const names[] = {"seccomp",   "proc",    "bpf",      "home",
                                        "workspace", "profile", "policy",   "ask",
                                        "publish",   "proxy",   "ssh-agent"};

    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (string_equal(option->name, names[i]))
            return true;
    return (option->flags & OPTION_FOR_PROFILES) || option->apply == values_rule ||
           option->apply == values_path || option->apply == values_variable ||
           string_after(option->name, "secret");
}

static void add_settings(struct perimeter *perimeter)
{
    static const char *const bpf_modes[] = {
        [BPF_AUTO] = "auto", [BPF_REQUIRE] = "require", [BPF_OFF] = "off"};
    const struct policy *policy = perimeter->plan->policy;

    add_setting(perimeter, "seccomp", policy->seccomp, seccomp_risk(policy->seccomp),
                *policy->sandbox_notice.what ? policy->sandbox_notice.what : NULL);
    if (policy->proc == PROC_HOST)
        add_setting(perimeter, "proc", "host", PROC_HOST_RISK, PROC_HOST_NOTE);
    add_setting(perimeter, "bpf", bpf_modes[policy->bpf], NULL, NULL);
    add_setting(perimeter, "home", policy->home == HOME_KEEP ? "keep" : "discard", NULL, NULL);
    vec_each (line, &policy->lines)
        if (!is_described(line->option) &&
            perimeter_origin(perimeter, line->option->name) == line->origin)
            perimeter_add(perimeter, SECTION_SETTINGS,
                          (struct fact){.what = policy_line_text(line), .origin = line->origin});
    if (policy->trust_command)
        perimeter_add(
            perimeter, SECTION_SETTINGS,
            (struct fact){
                .what = TRUST_FILE " is not trusted",
                .origin = TRUST_FILE,
                .note = xasprintf(
                    "Only its deny, hide and protect lines apply. Look it over with `%s`.",
                    policy->trust_command)});
}

static void add_differences(struct perimeter *perimeter)
{
    static const char *const effects[] = {
        [DIFFERENCE_WARNS] = "a run warns", [DIFFERENCE_STOPS] = "a run stops"};

    left_out_list(perimeter->plan);
    vec_each (difference, difference_list())
        perimeter_add(perimeter, SECTION_LEFT_OUT,
                      (struct fact){.what = difference->subject,
                                    .detail = effects[difference->level],
                                    .origin = "your setup",
                                    .note = difference->what,
                                    .fix = difference->fix});
}

void describe_plan(const struct plan *plan, struct perimeter *perimeter)
{
    perimeter->plan = plan;
    perimeter_add_network(perimeter);
    perimeter_add_files(perimeter);
    add_secrets(perimeter);
    add_variables(perimeter);
    add_settings(perimeter);
    add_differences(perimeter);
}
