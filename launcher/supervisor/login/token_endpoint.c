/* SPDX-License-Identifier: MIT */
#include "supervisor/login/token_endpoint.h"

#include <stdlib.h>
#include <string.h>

#include "base/loop.h"
#include "base/process.h"
#include "supervisor/inspect/inspect_filters.h"
#include "supervisor/inspect/inspect_link.h"
#include "supervisor/login/login_file.h"
#include "supervisor/login/refresh_keeper.h"

enum {
    MAX_KEEPERS = 16,
    /* A box that refreshes more often than this is answered from the real file. */
    MAX_REFRESHES = 20,
    REFRESH_PERIOD_MS = 60000,
};

struct candidate {
    struct login_broker *broker;
    struct broker_account *account;
};

/* One request. It lasts until both the request and its keeper have ended. */
struct call {
    struct filter_choice *choice;   /* NULL once the request has ended */
    VEC(struct candidate) accounts; /* those whose endpoint it is */
    struct login_broker *signs_in;  /* the login that a sign-in here is for, or NULL */
    unsigned oauth;

    bool was_noted;
    struct candidate refreshed;
    struct watch keeper;
    pid_t process;
    bool has_spent;
};

static VEC(struct login_broker *) brokers;
static unsigned keepers;
static struct {
    uint64_t began;
    unsigned count;
} period;

static void note(const struct call *call, enum login_note kind, const char *text,
                 struct fdpass_fds *fds)
{
    if (call->choice)
        inspect_link_send(
            &(struct inspector_message){
                .type = INSPECTOR_NOTE, .id = call->choice->id, .status = kind, .texts = {text}},
            fds);
}

static void free_if_over(struct call *call)
{
    if (call->choice || call->keeper.fd >= 0)
        return;
    free(call->accounts.items);
    free(call);
}

static void answer(const struct call *call, bool was_stored)
{
    struct broker_account *account = call->refreshed.account;

    login_broker_sync(call->refreshed.broker);
    if (was_stored) {
        period.count++;
        login_tokens_log(*account->entry ? account->entry : call->refreshed.broker->paths.file,
                         "refreshed", NULL);
    }
    if (call->choice)
        account->known = account->access;
    note(call, account->answer ? LOGIN_NOTE_ANSWER : LOGIN_NOTE_REFUSE,
         account->answer ?: LOGIN_GONE, NULL);
}

static void on_keeper(struct watch *watch, uint32_t events)
{
    struct call *call = CONTAINER_OF(watch, struct call, keeper);
    struct refresh_message message;
    struct fdpass_fds fds = {0};

    (void)events;
    if (fdpass_receive(watch->fd, &message, sizeof(message), &fds) != sizeof(message))
        message = (struct refresh_message){REFRESH_FAILED, "the login's keeper has died"};
    if (message.word == REFRESH_SPEND) {
        call->has_spent = true;
        inspect_link_spare(true);
        note(call, LOGIN_NOTE_SPEND, message.text, &fds);
        fdpass_close_fds(&fds);
        explicit_bzero(&message, sizeof(message));
        return;
    }
    if (message.word == REFRESH_STORED || message.word == REFRESH_CURRENT)
        answer(call, message.word == REFRESH_STORED);
    else
        note(call, message.word == REFRESH_REFUSED ? LOGIN_NOTE_REFUSE : LOGIN_NOTE_FAIL,
             message.text, NULL);
    if (call->has_spent)
        inspect_link_spare(false);
    loop_close(watch);
    process_wait(call->process);
    keepers--;
    free_if_over(call);
}

static void refresh(struct call *call, struct candidate found)
{
    if (loop_now() - period.began > REFRESH_PERIOD_MS)
        period = (__typeof__(period)){loop_now(), 0};
    uint64_t known = period.count < MAX_REFRESHES ? found.account->known : 0;

    call->refreshed = found;
    if (keepers < MAX_KEEPERS)
        call->keeper.fd = refresh_keeper_start(found.broker, found.account, known, &call->process);
    if (call->keeper.fd < 0) {
        note(call, LOGIN_NOTE_FAIL, "too many refreshes are under way", NULL);
        return;
    }
    keepers++;
    if (!loop_watch(&call->keeper, EPOLLIN))
        die_errno("cannot watch the login's keeper");
}

static void take_refresh(struct call *call, const char *placeholder)
{
    const char *refusal = "its refresh token is not that of a login for this endpoint";

    vec_each (broker, &brokers)
        login_broker_sync(*broker);
    if (call->signs_in && call->signs_in->given_entry && call->signs_in->waiting)
        refusal = LOGIN_AWAITS;
    vec_each (found, &call->accounts) {
        if (string_equal(found->account->placeholder, placeholder) &&
            !login_broker_awaits_consent(found->broker, found->account->entry)) {
            refresh(call, *found);
            return;
        }
    }
    note(call, LOGIN_NOTE_REFUSE, refusal, NULL);
}

static void take_sign_in(const struct call *call, const char *reply)
{
    struct error error;
    autofree char *masked = login_broker_sign_in(call->signs_in, call->oauth, reply, &error);

    note(call, masked ? LOGIN_NOTE_ANSWER : LOGIN_NOTE_FAIL, masked ?: error.what, NULL);
}

static bool on_noted(struct filter_choice *choice, const struct inspector_message *message)
{
    struct call *call = choice->context;

    if (call->was_noted)
        return false;
    call->was_noted = true;
    if (message->status == LOGIN_NOTE_REFRESH)
        take_refresh(call, message->texts[0]);
    else if (message->status == LOGIN_NOTE_SIGNED_IN && call->signs_in)
        take_sign_in(call, message->texts[0]);
    else
        return false;
    return true;
}

static void on_ended(struct filter_choice *choice)
{
    struct call *call = choice->context;

    call->choice = NULL;
    free_if_over(call);
}

static bool matches(const struct ruleset *requests, const struct request_facts *facts)
{
    return ruleset_decide(requests, facts->to).allowed &&
           ruleset_decide_request(requests, facts->to, &facts->request).allowed;
}

/* A denial's way of matching finds each spelling that some server would take for the endpoint. */
static bool resembles(const struct ruleset *requests, const struct request_facts *facts)
{
    if (!ruleset_decide(requests, facts->to).allowed)
        return false;
    vec_each (rule, &requests->rules) {
        struct rule denial = **rule;

        denial.effect = RULE_DENY;
        denial.methods = facts->ambiguous ? NULL : denial.methods;
        if (rule_covers_request(&denial, &facts->request))
            return true;
    }
    return false;
}

static bool choose(const struct request_facts *facts, const struct request_verdict *verdict,
                   struct filter_choice *choice)
{
    struct call call = {.choice = choice, .keeper = {.fd = -1, .ready = on_keeper}};

    bool is_misspelt = false;

    (void)verdict;
    vec_each (broker, &brokers) {
        const struct login_spec *spec = (*broker)->tokens.spec;

        vec_each (account, &(*broker)->accounts)
            if (matches(&(*account)->requests, facts))
                vec_push(&call.accounts, (struct candidate){*broker, *account});
        vec_each (endpoint, &spec->endpoints) {
            if (!call.signs_in && resembles(&endpoint->requests, facts)) {
                is_misspelt = !matches(&endpoint->requests, facts);
                call.signs_in = *broker;
                call.oauth = (unsigned)(endpoint - spec->endpoints.items);
            }
        }
    }
    if (!call.signs_in && call.accounts.count == 0)
        return false;
    if (facts->ambiguous || is_misspelt)
        choice->refusal = "a server could read another method or path in it";
    choice->filter = INSPECTOR_FILTER_LOGIN;
    choice->argument = call.signs_in ? "sign-in" : NULL;
    choice->noted = on_noted;
    choice->ended = on_ended;
    choice->context = memcpy(xcalloc(1, sizeof(call)), &call, sizeof(call));
    return true;
}

void token_endpoint_serve(struct login_broker *broker)
{
    if (brokers.count == 0)
        inspect_filters_add(choose);
    vec_push(&brokers, broker);
}
