/* SPDX-License-Identifier: MIT */
/*
 * A run is one table of steps. They start from the top, and every exit stops them from the last one
 * reached: the command's end, a signal during the start, die(), and a lack of memory.
 */
#include "supervisor/run.h"

#include <signal.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/process.h"
#include "host/host.h"
#include "host/identity.h"
#include "init/file_rules.h"
#include "init/streams.h"
#include "plan/layout.h"
#include "plan/proc_plan.h"
#include "plan/session.h"
#include "plan/survey.h"
#include "plan/toolchain.h"
#include "policy/difference.h"
#include "policy/history.h"
#include "policy/load.h"
#include "policy/options.h"
#include "policy/trust.h"
#include "review/held_stale.h"
#include "supervisor/box/box.h"
#include "supervisor/box/limit_group.h"
#include "supervisor/box/limit_watch.h"
#include "supervisor/box/share.h"
#include "supervisor/control.h"
#include "supervisor/desktop/desktop_server.h"
#include "supervisor/egress/egress.h"
#include "supervisor/egress/offers.h"
#include "supervisor/egress/port_offers.h"
#include "supervisor/egress/unenforced.h"
#include "supervisor/ending.h"
#include "supervisor/events/fold.h"
#include "supervisor/events/log.h"
#include "supervisor/events/messages.h"
#include "supervisor/events/summary.h"
#include "supervisor/home/conversations.h"
#include "supervisor/home/home_fill.h"
#include "supervisor/home/home_store.h"
#include "supervisor/inspect/inspect.h"
#include "supervisor/inspect/inspect_link.h"
#include "supervisor/login/login.h"
#include "supervisor/parent_watch.h"
#include "supervisor/protect/config_run.h"
#include "supervisor/protect/findings.h"
#include "supervisor/protect/held_run.h"
#include "supervisor/protect/lost_work.h"
#include "supervisor/protect/remount.h"
#include "supervisor/protect/review_run.h"
#include "supervisor/protect/snapshot_run.h"
#include "supervisor/push/push_http.h"
#include "supervisor/push/push_login.h"
#include "supervisor/push/push_ssh.h"
#include "supervisor/secrets/mask_sync.h"
#include "supervisor/secrets/secrets.h"
#include "supervisor/terminal/jobctl.h"
#include "supervisor/terminal/panel.h"
#include "supervisor/terminal/pty_relay.h"
#include "supervisor/terminal/resume_hint.h"
#include "tiers/select.h"

enum {
    EXIT_GUARDED = 122,
    GRACE_MS = 3000,
    RESERVE_BYTES = 4 << 20,
};

static struct {
    const struct arguments *arguments;
    pid_t parent;
    struct policy *policy;
    const struct plan *plan;
    struct hook *hook;
    const struct network *network;
    const struct box_fds *box_fds;
    bool landlock;

    size_t reached; /* how many steps have begun and not yet been stopped */
    bool aborted;   /* the exit came from inside a step or a handler, so the loop must not run */
    void *reserve;  /* freed then, so that the steps can stop when memory has run out */
    struct timer grace;
    int status;
    int imposed_status; /* in place of the command's own, or -1 */
    uint64_t lost_output;
} run = {.imposed_status = -1};

/*
 * Ends the run in any phase: cancels a start; asks a box to end, and kills it a few seconds later;
 * or interrupts the waits of an exit. `status` is EXIT_TIMED_OUT, which interrupts no audit, or 128
 * plus a signal. The latter replaces the command's own only if it never ran or output was lost.
 */
static void run_stop(int status);

static void on_ended(int status)
{
    ending_set_phase(RUN_ENDING);
    jobctl_cancel_suspension();
    run.status = run.imposed_status >= 0 ? run.imposed_status : status;
    loop_cancel(&run.grace);
    if (status == 128 + SIGINT || status == 128 + SIGQUIT)
        ending_hurry(status);
}

static void warn_about_policy(const struct policy *policy)
{
    if (policy->trust_command)
        report_with_fix(
            error_of("%s is not trusted, so only its deny, hide and protect lines apply",
                     TRUST_FILE),
            "look it over with `%s`", policy->trust_command);
    if (policy->audit)
        report("--audit: not enforcing; the box can reach any host and this machine's servers, "
               "but for what is denied");
    if (policy->proc == PROC_HOST && !policy->quiet)
        report("--proc host: " PROC_HOST_RISK " " PROC_HOST_NOTE);
    if (*policy->sandbox_notice.what)
        report_error(&policy->sandbox_notice);
}

static void close_hook(void)
{
    hook_close(take_memory(&run.hook));
}

/* Limits may move agentjail into a cgroup that must hold nothing else. Planning starts a new
 * scanner. */
static void open_limits(void)
{
    if (limit_group_is_wanted(run.policy))
        survey_close();
    limit_group_open(run.policy);
}

/* The plan tells the box's git which files are stale. */
static void prune_stale(const struct policy *policy)
{
    struct stale_list list = held_stale_prune(policy->workspace);

    stale_list_free(&list);
}

static void make_plan(void)
{
    autofree char *limited = limit_group_path();

    run.plan = layout_plan(
        (struct layout_inputs){run.policy, &tier_select(run.policy)->plan, log_run(), limited});
    difference_announce();
    /* The kernel is asked before init is forked, so that the log and the box cannot disagree. */
    run.landlock = file_rules_apply(run.plan);
}

static void close_log(void)
{
    log_exit(run.status, run.lost_output);
}

/* A run whose output or findings never arrived has not succeeded. */
static void drain_output(void)
{
    run.lost_output = messages_drain();
    autofree char *held = pty_relay_take_held();
    if (held) {
        messages_add(held);
        run.lost_output = messages_drain();
    }
    if (run.lost_output > 0 && run.status == 0)
        run.status = ending_status() ?: EXIT_FAILED;
}

static void summarize(void)
{
    if (run.aborted)
        return;
    if (!run.policy->quiet)
        toolchain_explain_status(run.plan, run.status);
    if (!run.policy->quiet)
        unenforced_report(log_run());
    if (summary_report(log_run(), run.policy->quiet) && run.policy->fail_on_deny && run.status == 0)
        run.status = EXIT_DENIED;
    if (run.policy->fail_on_guard && findings_any_change() && run.status == 0)
        run.status = EXIT_GUARDED;
    resume_hint_report(run.policy, review_id());
}

static void prepare_secrets(void)
{
    secrets_prepare(run.policy);
}

static void catch_signals(void)
{
    jobctl_catch_signals(run_stop);
    if (run.policy->die_with_parent)
        parent_watch_start(run.parent, run_stop);
}

static void spawn_box(void)
{
    struct error error;

    box_spawn(run.plan, run.hook);
    streams_close_kept(run.policy);
    run.network = box_await_network();
    if (run.hook &&
        !hook_attach(run.hook, box_init(), run.network->sockets[GATEWAY_SOCKET_DNS_UDP], &error)) {
        if (run.policy->bpf == BPF_REQUIRE)
            die_because(&error, "--bpf require");
        close_hook();
    }
    box_connect();
}

static void record_start(void)
{
    log_start(run.policy, (struct log_layers){run.plan->tier->name, run.policy->seccomp,
                                              run.hook != NULL, run.landlock});
    history_add(run.policy, log_run());
}

static void open_egress(void)
{
    egress_open(run.policy, run.network);
}

static void open_control(void)
{
    control_open(run.policy, run_stop);
}

static void enter_root(void)
{
    run.box_fds = box_await_root();
    if (run.policy->terminal == TERMINAL_RAW)
        pty_relay_stop_filtering();
    jobctl_start(run.box_fds);
    panel_start(run.policy);
    if (pty_relay_is_running())
        offers_start(run.policy);
    desktop_server_start(run.plan, run.box_fds->run_dir);
    home_fill(run.plan, run.box_fds->home);
}

static void start_login(void)
{
    login_start(run.plan, run.box_fds->home);
}

static void start_masks(void)
{
    mask_sync_start(run.plan, run.box_fds->run_dir);
}

static void report_limits(void)
{
    limit_watch_finish(run.status);
}

static void start_egress(void)
{
    egress_start(run.hook, run.box_fds);
}

static void finish_egress(void)
{
    if (!run.aborted)
        egress_finish();
    fold_flush();
}

static void start_push(void)
{
    push_ssh_start(run.policy, run.box_fds->run_dir);
}

static void finish_push(void)
{
    push_ssh_finish();
    push_login_finish();
}

static void start_command(void)
{
    static const struct box_events events = {jobctl_stopped, on_ended};

    box_start(&events);
    ending_set_phase(RUN_RUNNING);
    limit_watch_start(run.policy, run_stop);
}

/*
 * A step starts with whichever function it has, and is stopped even if its start failed halfway. A
 * row with no start places a stop in the order of the exit, which reads from the bottom.
 */
static const struct step {
    void (*start)(void);
    void (*with_policy)(const struct policy *policy);
    void (*with_plan)(const struct plan *plan);
    void (*with_box)(const struct box_fds *box_fds);
    void (*stop)(void);
} steps[] = {
    {.stop = box_reap},     /* last, so that init has had time to exit */
    {.stop = drain_output}, /* what closing the log had to say */
    {.stop = control_close},
    {.stop = close_log},
    {.stop = drain_output}, /* the only wait for a reader, after all that must not wait */
    {.with_policy = warn_about_policy, .stop = summarize},
    {.stop = close_hook},
    {.with_policy = streams_check_kept},
    {.start = open_limits, .stop = limit_group_close},
    {.start = prepare_secrets, .stop = secrets_finish}, /* it scrubs the policy */
    {.with_policy = prune_stale},
    {.with_policy = review_choose_earlier},
    {.start = make_plan},
    {.with_policy = log_open},
    {.with_plan = push_http_prepare},
    {.with_plan = secrets_check},
    {.with_policy = home_store_claim},
    {.with_policy = conversations_collect},
    {.start = host_record_writable},
    {.with_plan = inspect_prepare, .stop = inspect_link_finish},
    /* Up to here a signal has its default action, since there is nothing to tidy up. */
    {.start = catch_signals},
    {.with_plan = snapshot_prepare, .stop = snapshot_finish},
    {.with_plan = held_prepare, .stop = held_report},
    {.with_plan = review_prepare, .stop = review_finish},
    {.with_plan = lost_work_prepare, .stop = lost_work_finish},
    {.with_plan = config_run_prepare, .stop = config_run_finish},
    {.with_plan = remount_prepare, .stop = remount_finish},
    {.stop = snapshot_list_end},
    {.stop = held_compare}, /* both before the audit, with which the scanner ends */
    {.start = spawn_box, .stop = box_release},
    {.start = record_start},
    {.start = secrets_start, .stop = secrets_revoke},
    {.start = open_egress},
    {.start = open_control},
    {.start = enter_root},
    {.start = start_login, .stop = login_finish},
    {.with_box = remount_start, .stop = report_limits},
    {.start = inspect_attach, .stop = inspect_link_kill},
    {.start = start_egress, .stop = finish_egress},
    {.start = start_push, .stop = finish_push},
    {.start = start_masks, .stop = mask_sync_finish},
    {.start = review_start},
    {.with_box = lost_work_start},
    {.start = held_start},
    {.start = snapshot_start},
    {.with_plan = share_start, .stop = share_finish},
    {.with_policy = port_offers_start, .stop = port_offers_finish},
    {.start = start_command},
};

static void start_next_step(void)
{
    const struct step *step = &steps[run.reached];

    /* A signal that has come meanwhile cancels the start here. */
    if (step->start || step->with_policy || step->with_plan || step->with_box)
        loop_turn_urgent(-1, 0, 0);
    run.reached++;
    if (step->start)
        step->start();
    if (step->with_policy)
        step->with_policy(run.policy);
    if (step->with_plan)
        step->with_plan(run.plan);
    if (step->with_box)
        step->with_box(run.box_fds);
}

/* The box is gone or killed. Its last output and the terminal's reset come before any message. */
static void unwind(const struct error *error)
{
    jobctl_finish(run.aborted || run.imposed_status >= 0 || run.status > 128);
    box_await_killed();
    if (error)
        report_error(error);
    while (run.reached > 0)
        if (steps[--run.reached].stop)
            steps[run.reached].stop();
    jobctl_pass_interrupt(run.status);
}

/* If a step fails while it stops, this is called again and continues with the next step. */
static _Noreturn void abort_run(int status, const struct error *error)
{
    release_memory(&run.reserve);
    run.aborted = true;
    run.status = status;
    loop_cancel(&run.grace);
    jobctl_cancel_suspension();
    /* A command that has ended took the box with it. */
    if (ending_phase() != RUN_ENDING)
        box_kill();
    ending_set_phase(RUN_ENDING);
    unwind(error);
    _exit(run.status);
}

static void on_failure(const struct error *error)
{
    log_note_failure(run.policy, error);
    abort_run(EXIT_FAILED, error);
}

static void on_bad_policy(const struct error *error)
{
    report_divert(NULL, NULL);
    if (error)
        report_error(error);
    signal(SIGPIPE, SIG_IGN);
    loop_init();
    log_note_failure(policy_load_remains(run.arguments), error);
    log_exit(EXIT_FAILED, 0);
    _exit(EXIT_FAILED);
}

static void on_grace_over(struct timer *timer)
{
    (void)timer;
    if (ending_phase() == RUN_STARTING)
        abort_run(ending_status(), NULL);
    box_kill();
    on_ended(128 + SIGKILL);
}

static void run_stop(int status)
{
    ending_hurry(status);
    if (ending_phase() == RUN_ENDING && status != EXIT_TIMED_OUT)
        ending_request(ENDING_INTERRUPTED);
    if (ending_phase() == RUN_ENDING || run.grace.fire)
        return;
    run.grace = (struct timer){.fire = on_grace_over, .urgent = true};
    loop_after(&run.grace, ending_phase() == RUN_STARTING ? 0 : GRACE_MS);
    if (ending_phase() == RUN_STARTING)
        return;
    if (status == EXIT_TIMED_OUT)
        run.imposed_status = status;
    jobctl_cancel_suspension();
    box_tier()->signal(SIGTERM, BOX_EVERYONE);
    box_tier()->signal(SIGCONT, BOX_EVERYONE);
}

/* Only root may do these things, so they go by the command line and not by policy files. */
static void use_root(const struct arguments *arguments, struct error *hook_error)
{
    const char *bpf = policy_argument(arguments, "bpf");

    limit_group_reserve(arguments);
    uid_t owner = session_identity(arguments)->host_uid;
    if (!bpf || strcasecmp(bpf, "off") != 0)
        run.hook = hook_open(owner, hook_error);
}

static void drop_root_and_load_policy(const struct arguments *arguments)
{
    struct error hook_error = {0};

    use_root(arguments, &hook_error);
    session_drop_root(arguments);
    /* It loads on another core meanwhile. It ends with this process, which need not wait for it. */
    scan_spawn(survey_scanner());
    run.arguments = arguments;
    report_divert(NULL, on_bad_policy);
    run.policy = session_policy(arguments);
    identity_require_box();
    /* The box will see this process's forks, and an option may hold a proxy's password. */
    if (run.policy->proc == PROC_HOST)
        process_wipe_arguments_before(*arguments->command);
    if (run.policy->die_with_parent && !run.parent)
        run.parent = getppid();
    if (run.policy->bpf == BPF_REQUIRE && !run.hook)
        die_because(&hook_error, "--bpf require");
    if (run.policy->bpf == BPF_OFF)
        close_hook();
}

int run_box(const struct arguments *arguments)
{
    if (policy_argument(arguments, "die-with-parent"))
        run.parent = getppid();
    signal(SIGCHLD, SIG_DFL);
    drop_root_and_load_policy(arguments);
    run.reserve = malloc(RESERVE_BYTES);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    loop_init();
    report_divert(messages_add, on_failure);

    while (run.reached < ARRAY_LEN(steps))
        start_next_step();
    for (egress_flush(); ending_phase() == RUN_RUNNING; egress_flush())
        loop_turn();
    unwind(NULL);
    report_divert(NULL, NULL);
    return run.status;
}
