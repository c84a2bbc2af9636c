#include "supervisor/inspect/inspect.h"

#include <errno.h>

#include "plan/ca_certs.h"
#include "supervisor/inspect/inspect_link.h"
#include "supervisor/inspect/inspect_requests.h"
#include "supervisor/inspect/inspect_secrets.h"
#include "supervisor/inspect/inspect_trust.h"

static const struct policy *policy;
static const struct plan *plan;
static struct tier_call installation;
static bool begun;
static bool attached;

static void begin(void)
{
    struct fdpass_fds fds;
    struct error error;

    /* First, so that it loads OpenSSL while the certificates are read. */
    if (!inspect_link_start(&error) || !inspect_trust_gather(plan, &fds, &error))
        die_error(&error);
    inspect_link_send(&(struct inspector_message){.type = INSPECTOR_START}, &fds);
    begun = true;
}

static void on_ready(const char *certificate, const struct error *failure)
{
    struct error error;

    if (failure)
        die_error(failure);
    if (!inspect_trust_install(certificate, &installation, &error))
        die_error(&error);
    attached = true;
}

static void attach(void)
{
    struct error error;

    inspect_link_listen(on_ready, inspect_requests_receive);
    inspect_link_await();
    if (!tier_call_await(&installation, &error))
        die_because(&error, "cannot make the box trust the run's CA");
}

void inspect_prepare(const struct plan *run_plan)
{
    plan = run_plan;
    policy = plan->policy;
    if (ca_certs_needed(policy))
        begin();
}

void inspect_attach(const struct box_fds *box_fds)
{
    (void)box_fds;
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
    if (ca_certs_needed(policy))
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
