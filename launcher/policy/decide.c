#include "policy/decide.h"

#include <string.h>

#include "base/text.h"
#include "supervisor/events/summary.h"
#include "supervisor/inspect/inspect.h"

static bool is_loopback(struct destination to)
{
    return !to.name && address_classify(to.address) == ADDRESS_LOOPBACK &&
           address_equal(to.address, address_unwrapped(to.address));
}

static bool can_be_dialled(struct destination to)
{
    enum address_class class = address_classify(to.address);

    return is_loopback(to) ||
           (class != ADDRESS_LOOPBACK && class != ADDRESS_UNROUTABLE && class != ADDRESS_IN_BOX);
}

/* A resolver or a proxy would take these for a loopback or some other address. */
static bool is_no_name(const char *name)
{
    return rule_name_is_numeric(name) || string_equal(name, "localhost") ||
           string_ends_with(name, ".localhost");
}

struct verdict decide_destination(const struct policy *policy, struct destination to)
{
    struct verdict verdict = ruleset_decide(&policy->rules, to);

    if (to.name && is_no_name(to.name))
        return (struct verdict){.muted = verdict.muted};
    if (!to.name && verdict.allowed) {
        const struct rule *denial = ruleset_denial(&policy->rules, to.address, to.port);
        if (denial || !can_be_dialled(to))
            return (struct verdict){.rule = denial, .muted = verdict.muted};
    }
    if (verdict.allowed)
        inspect_claim(policy, to, &verdict);
    return verdict;
}

struct objection decide_resolved(const struct policy *policy, const struct verdict *verdict,
                                 struct address address, uint16_t port, bool own)
{
    static const char *const never[] = {
        [ADDRESS_LOOPBACK] = "resolves to loopback",
        [ADDRESS_LINK_LOCAL] = "resolves to a link-local or metadata address",
        [ADDRESS_UNROUTABLE] = "resolves to an unroutable address",
        [ADDRESS_IN_BOX] = "resolves to an address of the box",
    };
    enum address_class class = address_classify(address);

    if (never[class])
        return (struct objection){.reason = never[class]};
    if (own)
        return (struct objection){.reason = "resolves to this machine"};
    const struct rule *denial = ruleset_denial(&policy->rules, address, port);
    if (denial)
        return (struct objection){.reason = "resolves to a denied address", .rule = denial};
    if (class == ADDRESS_PRIVATE && !verdict->private_too)
        return (struct objection){.reason = "resolves to a private range", .only_private = true};
    return (struct objection){0};
}

static const struct rule *denial_of(const struct policy *policy, const char *host, uint16_t port)
{
    struct address address;

    if (address_parse(host, &address))
        return address_classify(address) == ADDRESS_LOOPBACK
                   ? NULL
                   : ruleset_denial(&policy->rules, address, port);
    return is_no_name(host) ? NULL : ruleset_name_denial(&policy->rules, host, port);
}

/* A server may go by the port that was named, or ignore it, so both ports count. */
const struct rule *decide_claim(const struct policy *policy, struct destination to,
                                const char *claimed, uint16_t port)
{
    if (!*claimed)
        return ruleset_name_denial(&policy->rules, NULL, 0);
    return denial_of(policy, claimed, port ?: to.port) ?: denial_of(policy, claimed, to.port);
}

char *decide_subject(struct destination to)
{
    const char *host = decide_host(to);

    if (host)
        return xasprintf("%s:%u", host, to.port);
    return xasprintf(address_is_v4(to.address) ? "%s:%u" : "[%s]:%u",
                     address_format(to.address).text, to.port);
}

char *decide_rule_for(struct destination to)
{
    if (to.name && is_no_name(to.name))
        return NULL;
    if (to.name && (to.port == 0 || to.port == 80 || to.port == 443))
        return xstrdup(to.name);
    if (!to.name && (!can_be_dialled(to) || address_classify(to.address) == ADDRESS_LINK_LOCAL))
        return NULL;
    return decide_subject(to);
}

bool decide_asks(const struct policy *policy, struct destination to, const struct verdict *verdict)
{
    bool open = policy->ask && !policy->offline && !verdict->allowed && !verdict->rule &&
                !verdict->muted && !is_loopback(to);
    autofree char *rule = open ? decide_rule_for(to) : NULL;

    return rule != NULL;
}

struct verdict decide_granted(const struct policy *policy, struct destination to)
{
    struct verdict verdict = {.allowed = true,
                              .per_request = ruleset_decide(&policy->rules, to).per_request,
                              .check = decide_usual_check(to)};

    inspect_claim(policy, to, &verdict);
    return verdict;
}

enum gateway_check decide_usual_check(struct destination to)
{
    if (!to.name || (to.port != 80 && to.port != 443))
        return GATEWAY_CHECK_NONE;
    return to.port == 80 ? GATEWAY_CHECK_HTTP : GATEWAY_CHECK_TLS;
}

void decide_add_asked_ports(const struct policy *policy, ports *set)
{
    static const uint16_t usual[] = {22, 80, 443};

    for (size_t i = 0; policy->ask && !policy->offline && i < ARRAY_LEN(usual); i++)
        ports_add(set, (struct port_range){usual[i], usual[i]});
}

const char *decide_host(struct destination to)
{
    return is_loopback(to) ? "localhost" : to.name;
}

static const char *reason_for(const struct policy *policy, struct destination to,
                              const struct verdict *verdict)
{
    if (verdict->allowed)
        return "not yet allowed at the time";
    if (verdict->rule)
        return "denied by a rule";
    if (policy->offline)
        return "the run is --offline";
    if (!to.name && address_classify(to.address) == ADDRESS_LINK_LOCAL)
        return "a link-local or metadata address";
    return "not on the allowlist";
}

void decide_refuse(const struct policy *policy, struct destination to, struct refusal known)
{
    struct verdict verdict = decide_destination(policy, to);
    bool fixable = !known.udp && !verdict.rule && !policy->offline;
    autofree char *fix = fixable ? decide_rule_for(to) : NULL;

    known.host = decide_host(to);
    known.address = to.name ? NULL : &to.address;
    known.port = to.port;
    known.rule = verdict.allowed ? NULL : verdict.rule;
    /* The box's own loopback only gets here where a listener for other addresses covers it. */
    known.muted = verdict.muted || (is_loopback(to) && !verdict.rule);
    if (!known.reason)
        known.reason = known.udp ? "UDP never leaves the box" : reason_for(policy, to, &verdict);
    known.option = "allow";
    known.fix = fix;
    refusals_add(&known);
}

void decide_refuse_bytes(const struct policy *policy, struct destination to,
                         enum gateway_refusal why, const char *claimed)
{
    static const char *const reasons[GATEWAY_REFUSAL_END] = {
        [GATEWAY_REFUSED_NOT_TLS] = "not TLS",
        [GATEWAY_REFUSED_WRONG_SNI] = "SNI is not the name dialled",
        [GATEWAY_REFUSED_NOT_HTTP] = "not plain, well-formed HTTP",
        [GATEWAY_REFUSED_WRONG_HOST] = "Host is not the name dialled",
        [GATEWAY_REFUSED_TOO_MANY] = "too many open connections",
    };
    struct verdict verdict = decide_destination(policy, to);
    autofree char *dialled = decide_subject(to);
    bool fixable = why != GATEWAY_REFUSED_TOO_MANY && !verdict.per_request;
    autofree char *fix = fixable ? xasprintf("tcp://%s", dialled) : NULL;
    struct refusal refusal = {.host = decide_host(to),
                              .address = to.name ? NULL : &to.address,
                              .port = to.port,
                              .muted = verdict.muted,
                              .reason = reasons[why],
                              .option = "allow",
                              .fix = fix};

    if (why == GATEWAY_REFUSED_TOO_MANY)
        summary_add_dropped(dialled, reasons[why]);
    if (*claimed) {
        *strrchr(dialled, ':') = '\0';
        refusal.via = dialled;
        refusal.host = claimed;
    }
    refusals_add(&refusal);
}

void decide_refuse_claim(struct destination to, const char *claimed, const struct rule *denial)
{
    autofree char *dialled = decide_subject(to);

    *strrchr(dialled, ':') = '\0';
    refusals_add(&(struct refusal){
        .host = *claimed ? claimed : decide_host(to),
        .address = to.name ? NULL : &to.address,
        .port = to.port,
        .via = *claimed ? dialled : NULL,
        .reason = *claimed ? "denied by a rule" : "its host is unreadable, and may be a denied one",
        .rule = denial});
}

void decide_refuse_resolved(struct destination to, struct address address,
                            const struct objection *objection, bool muted)
{
    autofree char *fix = objection->only_private ? decide_rule_for(to) : NULL;

    refusals_add(&(struct refusal){.host = to.name,
                                   .address = &address,
                                   .port = to.port,
                                   .muted = muted,
                                   .reason = objection->reason,
                                   .rule = objection->rule,
                                   .option = "allow-private",
                                   .fix = fix});
}
