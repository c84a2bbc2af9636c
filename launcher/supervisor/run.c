#include "supervisor/run.h"

#include <signal.h>

#include "base/loop.h"
#include "box/box.h"
#include "box/home.h"
#include "box/landlock.h"
#include "box/layout.h"
#include "box/limit_group.h"
#include "box/tier.h"
#include "host/host.h"
#include "policy/trust.h"
#include "supervisor/egress.h"
#include "supervisor/guard.h"
#include "supervisor/history.h"
#include "supervisor/inspect.h"
#include "supervisor/limit_watch.h"
#include "supervisor/log.h"
#include "supervisor/login.h"
#include "supervisor/review.h"
#include "supervisor/secrets.h"
#include "supervisor/terminal.h"

enum {
    GRACE_MS = 3000,
};

static struct {
    struct hook *hook;
    struct timer grace;
    bool stopping;
    bool ended;
    int status;
    int imposed_status;
} run = {.imposed_status = -1};

static void on_ended(int status)
{
    run.ended = true;
    run.status = status;
    loop_cancel(&run.grace);
}

static void on_grace_over(struct timer *timer)
{
    (void)timer;
    box_kill();
    on_ended(128 + SIGKILL);
}

void run_stop(int status)
{
    if (run.stopping || run.ended)
        return;
    run.stopping = true;
    run.imposed_status = status;
    box_signal(SIGTERM, BOX_EVERYONE);
    box_signal(SIGCONT, BOX_EVERYONE);
    run.grace.fire = on_grace_over;
    loop_after(&run.grace, GRACE_MS);
}

/* They wait for the terminal's relay, so that none ends a start halfway. */
static void defer_signals(void)
{
    static const int deferred[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_LEN(deferred); i++)
        sigaddset(&set, deferred[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static void close_hook(void)
{
    hook_close(take_memory(&run.hook));
}

static void attach_hook(const struct policy *policy, const struct network *network)
{
    struct error error;

    if (!run.hook ||
        hook_attach(run.hook, box_init(), network->sockets[WIRE_SOCKET_DNS_UDP], &error))
        return;
    if (policy->bpf == BPF_REQUIRE)
        die("--bpf require: %s", error.text);
    close_hook();
}

static void log_failure(void)
{
    log_exit(EXIT_FAILED);
}

/* die() undoes these steps in reverse, as finish() does. */
static void start(struct policy *policy)
{
    static const struct box_events events = {terminal_stopped, on_ended};
    struct plan *plan = layout_plan(policy);
    bool landlock = landlock_applies(plan);

    log_open(policy);
    on_die(log_failure);
    plan_set(plan, "AGENTJAIL_RUN", log_run(), NULL);
    secrets_prepare(plan);
    home_prepare(plan);
    host_record_writable();
    inspect_prepare(plan);

    defer_signals();
    on_die(review_finish);
    on_die(terminal_finish);
    on_die(login_finish);
    on_die(guard_finish);
    review_prepare(plan);
    guard_prepare(plan);
    box_spawn(plan, run.hook);

    const struct network *network = box_await_network();
    attach_hook(policy, network);
    box_connect();
    log_start(policy,
              (struct log_layers){plan->tier->name, policy->seccomp, run.hook != NULL, landlock});
    history_add(policy, log_run());
    secrets_start();
    egress_open(policy, network);

    const struct box_doors *doors = box_await_root();
    home_fill(plan, doors->home);
    login_start(plan, doors);
    guard_start(doors);
    inspect_attach(doors);
    egress_start(run.hook, doors);
    terminal_start(doors);
    review_start();
    box_start(&events);
    limit_watch_start(policy);
}

static int finish(const struct policy *policy)
{
    int status = run.imposed_status >= 0 ? run.imposed_status : run.status;

    terminal_finish();
    egress_finish();
    inspect_finish();
    close_hook();
    limit_watch_finish(status);
    limit_group_close();
    login_finish();
    guard_finish();
    secrets_finish();
    review_finish();
    if (egress_summarize() && policy->fail_on_deny && status == 0)
        status = EXIT_DENIED;
    log_exit(status);
    terminal_pass_interrupt(status);
    return status;
}

int run_box(struct policy *policy, struct hook *hook)
{
    run.hook = hook;
    on_die(limit_group_close);
    on_die(close_hook);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    loop_init();
    if (policy->trust_command)
        report("%s is not trusted, so only its deny, hide and protect lines apply\n"
               "  fix: look it over with `%s`",
               TRUST_FILE, policy->trust_command);
    if (policy->sandbox_notice)
        report("%s", policy->sandbox_notice);

    limit_group_open(policy);
    start(policy);
    while (!run.ended) {
        egress_flush();
        loop_turn();
    }
    return finish(policy);
}
