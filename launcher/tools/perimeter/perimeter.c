#include "tools/perimeter/perimeter.h"

#include <string.h>

#include "policy/options.h"
#include "policy/secret.h"
#include "policy/trust.h"
#include "policy/values.h"

void perimeter_add(struct perimeter *perimeter, enum section section, struct fact fact)
{
    fact.origin = fact.origin ? fact.origin : "built in";
    vec_push(&perimeter->sections[section], fact);
}

const char *perimeter_origin(const struct perimeter *perimeter, const char *option)
{
    const char *origin = NULL;

    vec_each (line, &perimeter->plan->policy->lines)
        if (string_equal(line->option->name, option))
            origin = line->origin;
    return origin;
}

static bool looks_like_credential(const char *name)
{
    static const char *const words[] = {"KEY",      "APIKEY", "TOKEN", "SECRET",
                                        "PASSWORD", "PASS",   "AUTH",  "CREDENTIALS",
                                        "PAT",      "PASSWD", "COOKIE"};
    autofree char *padded = xasprintf("_%s_", name);

    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        autofree char *word = xasprintf("_%s_", words[i]);
        if (strcasestr(padded, word))
            return true;
    }
    return false;
}

static bool is_shipped(const char *origin)
{
    return !origin || string_after(origin, "profiles/");
}

void perimeter_add_variables(struct perimeter *perimeter)
{
    vec_each (variable, &perimeter->plan->environment) {
        struct fact fact = {.what = variable->name, .origin = variable->origin};

        if (secret_find(perimeter->plan->policy, variable->name))
            continue;
        if (variable->origin && looks_like_credential(variable->name)) {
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

/* Whether another section, or add_setting(), already tells what such a line does. */
static bool is_told(const struct option_spec *option)
{
    static const char *const names[] = {"seccomp", "bpf", "home",    "workspace", "profile",
                                        "policy",  "ask", "publish", "proxy",     "ssh-agent"};

    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (string_equal(option->name, names[i]))
            return true;
    return (option->flags & OPTION_FOR_PROFILES) || option->apply == values_rule ||
           option->apply == values_path || option->apply == values_variable ||
           string_after(option->name, "secret");
}

void perimeter_add_settings(struct perimeter *perimeter)
{
    static const char *const bpf_modes[] = {
        [BPF_AUTO] = "auto", [BPF_REQUIRE] = "require", [BPF_OFF] = "off"};
    const struct policy *policy = perimeter->plan->policy;

    add_setting(perimeter, "seccomp", policy->seccomp, seccomp_risk(policy->seccomp),
                *policy->sandbox_notice.what ? policy->sandbox_notice.what : NULL);
    add_setting(perimeter, "bpf", bpf_modes[policy->bpf], NULL, NULL);
    add_setting(perimeter, "home", policy->home == HOME_KEEP ? "keep" : "discard", NULL, NULL);
    vec_each (line, &policy->lines)
        if (!is_told(line->option) &&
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
