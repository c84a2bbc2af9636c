/* SPDX-License-Identifier: MIT */
#include "supervisor/secrets/secrets.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/process.h"
#include "plan/ca_certs.h"
#include "plan/home.h"
#include "policy/login_spec.h"
#include "policy/placeholders.h"
#include "supervisor/ending.h"
#include "supervisor/events/emit.h"
#include "supervisor/inspect/inspect.h"
#include "supervisor/login/login.h"
#include "supervisor/secrets/keeper.h"
#include "supervisor/secrets/secret_source.h"

#define MINT_FIX "run the command yourself, in your home; what it prints is not shown here"

_Static_assert((int)SECRET_VALUE_LIMIT <= (int)INSPECT_MAX_VALUE, "every value can be handed on");
_Static_assert((int)SECRET_MAX_COUNT <= (int)INSPECT_MAX_SECRETS, "and every secret");

enum {
    /* The pause after a failed mint keeps a box from running the command at a high rate. */
    MINT_PAUSE_MS = 1000,
};

struct brokered {
    struct secret *secret;
    struct inspect_secret handle;
    struct watch keeper; /* its socket; -1 if the secret has no commands */
    pid_t keeper_process;
    struct watch expiry; /* a timerfd, since the loop's timers stand still while a laptop sleeps */
    struct timer pause;
    uint64_t next_mint;
    char *first_value; /* only within secrets_prepare() */
    strings found_in;  /* the real login files that contain the first value */
};

static VEC(struct brokered *) all;
static bool logging;

static struct event begin_note(const struct brokered *item, const char *action, const char *host)
{
    struct event event = {.kind = EVENT_SECRET};

    field_string(&event.fields, "name", item->secret->name);
    field_string(&event.fields, "action", action);
    field_string(&event.fields, "host", host);
    return event;
}

static void note_minted(const struct brokered *item)
{
    autotext struct text hosts = {0};

    if (!logging)
        return;
    struct event event = begin_note(item, "minted", NULL);
    vec_each (rule, &item->secret->hosts.rules)
        text_printf(&hosts, "%s%s", hosts.length ? ", " : "", (*rule)->text);
    field_string(&event.fields, "source", secret_source_name(item->secret));
    field_string(&event.fields, "hosts", text_string(&hosts));
    if (item->secret->ttl_ms)
        field_number(&event.fields, "ttl_ms", item->secret->ttl_ms);
    field_flag(&event.fields, "revocable", item->secret->revoke != NULL);
    event_emit(&event);
}

static void note(const struct brokered *item, const char *action, const char *host,
                 const char *reason)
{
    if (!logging)
        return;
    struct event event = begin_note(item, action, host);
    if (reason)
        field_string(&event.fields, "reason", reason);
    event_emit(&event);
}

/* While the box runs it has the terminal, so the message waits for the summary. */
static void note_failure(const struct brokered *item, const char *what, const struct error *cause,
                         bool box_runs)
{
    struct error error;

    error_set_because(&error, cause, "secret %s was not %s", item->secret->name, what);
    autofree char *line = xasprintf("%s%s%s", error.what, *error.fix ? "; fix: " : "", error.fix);
    note(item, "failed", NULL, error.what);
    if (box_runs)
        event_trouble("%s", line);
    else
        report_error(&error);
}

static void note_revocation(const struct brokered *item, const struct keeper_message *reply,
                            bool box_runs)
{
    if (reply->word == KEEPER_REVOKED)
        note(item, "revoked", NULL, NULL);
    else if (reply->word == KEEPER_NOT_REVOKED)
        note_failure(item, "revoked", &reply->error, box_runs);
}

static _Noreturn void lose_keeper(const struct brokered *item)
{
    die("secret %s: its keeper has died, so it can no longer be renewed or revoked",
        item->secret->name);
}

static void order(const struct brokered *item, enum keeper_word word, const char *text)
{
    if (!keeper_send(item->keeper.fd, word, text, NULL))
        lose_keeper(item);
}

static void on_expiry(struct watch *watch, uint32_t events)
{
    struct brokered *item = CONTAINER_OF(watch, struct brokered, expiry);
    uint64_t ticks;

    (void)events;
    if (read(watch->fd, &ticks, sizeof(ticks)) != sizeof(ticks))
        return;
    inspect_secret_withdraw(&item->handle);
    note(item, "expired", NULL, NULL);
    if (item->secret->revoke)
        order(item, KEEPER_RETIRE, "");
}

static void start_lifetime(struct brokered *item)
{
    uint64_t ttl = item->secret->ttl_ms;
    struct itimerspec span = {.it_value = {(time_t)(ttl / 1000), (long)(ttl % 1000) * 1000000}};

    if (ttl == 0)
        return;
    if (item->expiry.fd < 0)
        item->expiry.fd = timerfd_create(CLOCK_BOOTTIME, TFD_NONBLOCK | TFD_CLOEXEC);
    if (timerfd_settime(item->expiry.fd, 0, &span, NULL) < 0 || !loop_watch(&item->expiry, EPOLLIN))
        die_errno("secret %s: cannot time its life", item->secret->name);
}

static void on_reply(struct watch *watch, uint32_t events)
{
    struct brokered *item = CONTAINER_OF(watch, struct brokered, keeper);
    struct keeper_message reply;

    (void)events;
    if (!keeper_receive(watch->fd, &reply))
        lose_keeper(item);
    if (reply.word == KEEPER_MINTED) {
        note_minted(item);
        start_lifetime(item);
        inspect_secret_set(&item->handle, reply.text);
    } else if (reply.word == KEEPER_NOT_MINTED) {
        item->next_mint = loop_now() + MINT_PAUSE_MS;
        note_failure(item, "renewed", &reply.error, true);
        inspect_secret_fail(&item->handle, "it has expired, and could not be renewed");
    } else {
        note_revocation(item, &reply, true);
    }
    explicit_bzero(&reply, sizeof(reply));
}

static void on_pause_over(struct timer *timer)
{
    order(CONTAINER_OF(timer, struct brokered, pause), KEEPER_MINT, "");
}

static void on_wanted(struct inspect_secret *handle)
{
    struct brokered *item = CONTAINER_OF(handle, struct brokered, handle);
    uint64_t now = loop_now();

    if (item->secret->source != SECRET_COMMAND)
        inspect_secret_fail(handle, "it has expired");
    else if (now < item->next_mint)
        loop_after(&item->pause, item->next_mint - now);
    else
        order(item, KEEPER_MINT, "");
}

static void on_used(struct inspect_secret *handle, const char *host)
{
    note(CONTAINER_OF(handle, struct brokered, handle), "used", host, NULL);
}

static void on_refused(struct inspect_secret *handle, const char *host)
{
    note(CONTAINER_OF(handle, struct brokered, handle), "refused", host, NULL);
}

static struct brokered *enrol(struct secret *secret)
{
    struct brokered *item = xcalloc(1, sizeof(*item));

    *item = (struct brokered){
        .secret = secret,
        .handle = {secret->name, NULL, secret->hosts, false, on_wanted, on_used, on_refused,
                   secret->standing},
        .keeper = {.fd = -1, .ready = on_reply},
        .expiry = {.fd = -1, .ready = on_expiry},
        .pause.fire = on_pause_over,
    };
    vec_push(&all, item);
    if (secret->source == SECRET_COMMAND || secret->revoke)
        item->keeper.fd = keeper_start(secret, &item->keeper_process);
    return item;
}

static char *await_mint(const struct brokered *item)
{
    struct keeper_message reply;

    if (!loop_await(item->keeper.fd, POLLIN, 2ULL * KEEPER_COMMAND_MS) ||
        !keeper_receive(item->keeper.fd, &reply))
        lose_keeper(item);
    if (reply.word != KEEPER_MINTED)
        die_with_fix(error_of("secret %s: %s", item->secret->name, reply.error.what), "%s",
                     *reply.error.fix ? reply.error.fix : MINT_FIX);
    char *value = xstrdup(reply.text);
    explicit_bzero(&reply, sizeof(reply));
    return value;
}

/* Variables and files are read first, so that their failure mints nothing. Commands run in
 * parallel. */
static void gather(void)
{
    vec_each (item, &all)
        if ((*item)->secret->source != SECRET_COMMAND)
            (*item)->first_value = secret_source_read((*item)->secret);
    vec_each (item, &all)
        if ((*item)->keeper.fd >= 0)
            order(*item, (*item)->first_value ? KEEPER_HOLD : KEEPER_MINT,
                  (*item)->first_value ?: "");
    vec_each (item, &all) {
        if (!(*item)->first_value)
            (*item)->first_value = await_mint(*item);
        start_lifetime(*item);
    }
}

static void give_to_inspector(struct brokered *item, const char *value)
{
    item->handle.placeholder = item->secret->placeholder;
    if (!inspect_secret_add(&item->handle))
        die("secret %s cannot be handed to the inspector", item->secret->name);
    inspect_secret_set(&item->handle, value);
}

static void hand_over(struct policy *policy, struct brokered *item)
{
    autowiped char *value = take_memory(&item->first_value);
    struct secret *secret = item->secret;

    if (!secret->placeholder) {
        secret->placeholder = placeholders_choose(policy, secret->name, value);
        placeholders_remember(policy, secret->name, secret->placeholder);
    }
    if (strlen(value) < SECRET_VALUE_DISTINCT)
        report_with_fix(error_of("secret %s: its value is short enough to occur in replies by "
                                 "chance, and is replaced there too",
                                 secret->name),
                        "use %d characters or more, even for a dummy", SECRET_VALUE_DISTINCT);
    else if (secret->required)
        item->found_in = secret_source_find_in_logins(policy, value);
    /* Planning may meet the same token in a file. */
    if (secret->source == SECRET_VARIABLE && !secret->ttl_ms)
        secret->value = secret_value_keep(value);
    secret_source_scrub(policy, secret, value);
    give_to_inspector(item, value);
    if (item->keeper.fd >= 0 && !loop_watch(&item->keeper, EPOLLIN))
        die_errno("secret %s: cannot watch its keeper", secret->name);
}

void secrets_prepare(struct policy *policy)
{
    if (policy->secrets.count == 0)
        return;
    if (policy->secrets.count > SECRET_MAX_COUNT)
        die("a run may have %d secrets at most", SECRET_MAX_COUNT);
    /* Forbid core dumps while the values are here. Mapping the box's ids later needs them back. */
    bool was_dumpable = prctl(PR_GET_DUMPABLE, 0L, 0L, 0L, 0L) == 1;
    if (prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L) < 0)
        die_errno("cannot hide agentjail's memory");
    vec_each (secret, &policy->secrets)
        if ((*secret)->is_variable)
            enrol(*secret);
    gather();
    vec_each (item, &all)
        hand_over(policy, *item);
    if (was_dumpable)
        prctl(PR_SET_DUMPABLE, 1L, 0L, 0L, 0L);
}

static void refuse_exposed(const struct brokered *item, const struct plan *plan)
{
    home_copies logins = home_list_copies(plan, PATH_LOGIN);

    vec_each (login, &logins)
        if (strings_contain(&item->found_in, login->real) &&
            !login_spec_find(plan->policy, login->real))
            die_with_fix(
                error_of("secret %s: its value is also in the login ~/%s, which the box can read",
                         item->secret->name, login->file),
                "sign out, or add --hide ~/%s", login->file);
    home_free_copies(&logins);
}

void secrets_wake(const struct policy *policy)
{
    static bool awake;

    if (awake || !ca_certs_needed(policy))
        return;
    awake = true;
    vec_each (secret, &policy->secrets) {
        if ((*secret)->is_variable)
            continue;
        struct brokered *item = enrol(*secret);
        give_to_inspector(item, (*secret)->value);
        note_minted(item);
    }
}

void secrets_note_writable(const char *path)
{
    vec_each (item, &all)
        if ((*item)->keeper.fd >= 0)
            order(*item, KEEPER_WRITABLE, path);
}

void secrets_check(const struct plan *plan)
{
    bool has_key = false;

    vec_each (secret, &plan->policy->secrets)
        if (!(*secret)->is_variable)
            placeholders_remember(plan->policy, (*secret)->name, (*secret)->placeholder);
    secrets_wake(plan->policy);
    vec_each (item, &all) {
        has_key |= secret_is_profiles((*item)->secret);
        if ((*item)->found_in.count > 0)
            refuse_exposed(*item, plan);
    }
    /* A keeper knows the policy's writable folders. The plan adds a worktree's git folders. */
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_WRITE && mount->purpose == FOR_WORKSPACE)
            secrets_note_writable(mount->source);
    /* An agent that has both a key and a login may send either. */
    if (has_key && login_is_copied_in(plan))
        vec_each (item, &all)
            (*item)->handle.shares_hosts = secret_is_profiles((*item)->secret);
}

void secrets_start(void)
{
    logging = true;
    vec_each (item, &all)
        note_minted(*item);
}

/* False if the wait for the keeper's next message was given up. */
static bool await_keeper(const struct brokered *item, uint64_t began)
{
    uint64_t deadline = loop_now() + 2ULL * KEEPER_COMMAND_MS;

    while (!loop_turn_urgent(item->keeper.fd, POLLIN, KEEPER_COMMAND_MS))
        if (ending_is_overdue(ENDING_INTERRUPTED, began) || loop_now() >= deadline)
            return false;
    return true;
}

static void reap_keeper(struct brokered *item, uint64_t began)
{
    struct keeper_message reply;
    bool answers;

    while ((answers = await_keeper(item, began)) && keeper_receive(item->keeper.fd, &reply)) {
        if (reply.word == KEEPER_MINTED)
            note_minted(item);
        note_revocation(item, &reply, false);
        explicit_bzero(&reply, sizeof(reply));
    }
    loop_close(&item->keeper);
    if (!answers && item->secret->revoke) {
        struct error cause = error_of("its command goes on in the background");

        note_failure(item, "revoked yet", &cause, false);
        return;
    }
    kill(item->keeper_process, SIGKILL);
    process_wait(item->keeper_process);
}

void secrets_revoke(void)
{
    vec_each (item, &all) {
        loop_cancel(&(*item)->pause);
        loop_close(&(*item)->expiry);
        if ((*item)->keeper.fd >= 0)
            shutdown((*item)->keeper.fd, SHUT_WR);
    }
}

void secrets_finish(void)
{
    uint64_t began = loop_now();

    secrets_revoke();
    vec_each (item, &all)
        if ((*item)->keeper.fd >= 0)
            reap_keeper(*item, began);
}
