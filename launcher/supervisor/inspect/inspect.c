#include "supervisor/inspect/inspect.h"

#include <errno.h>

#include "supervisor/inspect/inspect_link.h"
#include "supervisor/inspect/inspect_requests.h"
#include "supervisor/inspect/inspect_secrets.h"
#include "supervisor/inspect/inspect_trust.h"

static const struct policy *policy;
static const struct box_fds *box;
static bool begun;
static bool attached;

static bool is_needed(void)
{
    bool has_request_rule = false;
    bool allows_any = policy->ask;

    vec_each (rule, &policy->rules.rules) {
        has_request_rule |= (*rule)->path && (*rule)->effect != RULE_MUTE;
        allows_any |= rule_allows(*rule);
    }
    return policy->secrets.count > 0 || (allows_any && (has_request_rule || policy->inspect));
}

static void begin(void)
{
    struct error error;

    /* First, so that it loads OpenSSL while the certificates are read. */
    if (!inspect_link_start(&error))
        die_error(&error);
    struct fdpass_fds fds = inspect_trust_gather();
    inspect_link_send(&(struct inspector_message){.type = INSPECTOR_START}, &fds);
    begun = true;
}

static void on_ready(const char *certificate, const struct error *failure)
{
    if (failure)
        die_error(failure);
    inspect_trust_install(box, certificate);
    attached = true;
}

static void attach(void)
{
    inspect_link_listen(on_ready, inspect_requests_receive);
    inspect_link_await();
}

void inspect_plan(struct plan *plan)
{
    policy = plan->policy;
    inspect_trust_plan(plan, is_needed());
}

void inspect_prepare(struct plan *plan)
{
    inspect_plan(plan);
    if (is_needed())
        begin();
}

void inspect_attach(const struct box_fds *box_fds)
{
    box = box_fds;
    if (begun)
        attach();
}

static void start_late(void)
{
    if (!begun)
        begin();
    if (!attached)
        attach();
}

void inspect_policy_changed(void)
{
    if (is_needed())
        start_late();
}

void inspect_drain(void)
{
    if (attached)
        inspect_link_send(&(struct inspector_message){.type = INSPECTOR_FINISH}, NULL);
}

void inspect_finish(void)
{
    inspect_link_finish();
    inspect_requests_close_all();
}

void inspect_claim(const struct policy *run_policy, struct destination to, struct verdict *verdict)
{
    /* No other rule for the port, such as tcp://, lets a secret's host go unread. */
    if (inspect_secrets_for(to, GATEWAY_CHECK_TLS))
        verdict->check = GATEWAY_CHECK_TLS;
    else if (inspect_secrets_for(to, GATEWAY_CHECK_HTTP))
        verdict->check = GATEWAY_CHECK_HTTP;
    if (verdict->check != GATEWAY_CHECK_NONE && (run_policy->inspect || inspect_secrets_of(to)))
        verdict->per_request = true;
}

int inspect_adopt(struct destination to, const struct verdict *verdict, int server,
                  struct inspected *owner)
{
    int ends[2];

    /* Bytes that are neither TLS nor HTTP have no requests to hold to the rules. */
    if (verdict->check == GATEWAY_CHECK_NONE) {
        release_fd(&server);
        errno = EPROTONOSUPPORT;
        return -1;
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0) {
        release_fd(&server);
        return -1;
    }
    start_late();
    inspect_requests_open(&policy->rules, to, verdict, owner);
    inspect_link_send(&(struct inspector_message){.type = INSPECTOR_CONNECTION,
                                                  .id = owner->id,
                                                  .address = to.address,
                                                  .port = to.port,
                                                  .flags = verdict->check == GATEWAY_CHECK_TLS
                                                               ? INSPECTOR_TLS
                                                               : 0,
                                                  .texts = {to.name}},
                      &(struct fdpass_fds){{ends[1], server}, 2});
    return ends[0];
}
