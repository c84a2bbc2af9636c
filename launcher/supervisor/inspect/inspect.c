/* SPDX-License-Identifier: MIT */
#include "supervisor/inspect/inspect.h"

#include <errno.h>

#include "plan/ca_certs.h"
#include "supervisor/inspect/inspect_link.h"
#include "supervisor/inspect/inspect_requests.h"
#include "supervisor/inspect/inspect_trust.h"

static const struct policy *policy;
static const struct plan *plan;
static enum {
    STATE_IDLE,
    STATE_STARTING,
    STATE_READY,
    STATE_UNTRUSTED, /* the inspector runs, but the box could not be given its CA */
} state;
static struct error untrusted; /* why not */
static void (*tell)(const struct error *failure);

static void on_installed(struct tier_call *call, const struct error *failure)
{
    (void)call;
    state = failure ? STATE_UNTRUSTED : STATE_READY;
    if (failure)
        error_set_because(&untrusted, failure, "cannot make the box trust the run's CA");
    tell(failure ? &untrusted : NULL);
}

static struct tier_call installation = {.done = on_installed};

static void on_ready(const char *certificate, const struct error *failure)
{
    struct error error;

    if (failure) {
        state = STATE_IDLE;
        tell(failure);
    } else if (!inspect_trust_install(certificate, &installation, &error)) {
        on_installed(&installation, &error);
    }
}

static bool begin(struct error *error)
{
    struct fdpass_fds fds;

    /* The inspector starts first, so that it loads OpenSSL while the certificates are read. */
    if (!inspect_link_start(error) || !inspect_trust_gather(plan, &fds, error))
        return false;
    inspect_link_send(&(struct inspector_message){.type = INSPECTOR_START}, &fds);
    state = STATE_STARTING;
    return true;
}

void inspect_prepare(const struct plan *run_plan)
{
    struct error error;

    plan = run_plan;
    policy = plan->policy;
    if (ca_certs_needed(policy) && !begin(&error))
        die_error(&error);
}

int inspect_open_anchors(void)
{
    return inspect_trust_open_anchors(plan);
}

static void die_on_failure(const struct error *failure)
{
    if (failure)
        die_error(failure);
}

void inspect_attach(void)
{
    struct error error;

    if (state == STATE_IDLE)
        return;
    tell = die_on_failure;
    inspect_link_listen(on_ready, inspect_requests_receive);
    inspect_link_await();
    on_installed(&installation, tier_call_await(&installation, &error) ? NULL : &error);
}

void inspect_start_late(void (*done)(const struct error *failure))
{
    struct error error;

    if (state == STATE_READY || !ca_certs_needed(policy)) {
        done(NULL);
    } else if (state == STATE_UNTRUSTED) {
        done(&untrusted);
    } else if (!begin(&error)) {
        done(&error);
    } else {
        tell = done;
        inspect_link_listen(on_ready, inspect_requests_receive);
    }
}

void inspect_drain(void)
{
    if (state == STATE_READY)
        inspect_link_send(&(struct inspector_message){.type = INSPECTOR_FINISH}, NULL);
}

void inspect_finish(void)
{
    tier_call_cancel(&installation);
    inspect_link_kill();
    inspect_requests_close_all();
}

int inspect_adopt(struct destination to, const struct verdict *verdict, int server,
                  struct inspected *owner)
{
    int ends[2];

    /* Bytes that are neither TLS nor HTTP have no requests to hold to the rules. */
    if (verdict->check == GATEWAY_CHECK_NONE || state != STATE_READY) {
        release_fd(&server);
        errno = EPROTONOSUPPORT;
        return -1;
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0) {
        release_fd(&server);
        return -1;
    }
    inspect_requests_open(policy, to, verdict, owner);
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
