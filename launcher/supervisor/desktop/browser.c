/* SPDX-License-Identifier: MIT */
/*
 * The browser has the user's network and cookies, so an address is a way out for whatever the box
 * writes into it. Each one is shown whole, and no answer stands for another.
 */
#include "supervisor/desktop/browser.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/child.h"
#include "base/loop.h"
#include "base/process.h"
#include "host/command.h"
#include "host/host.h"
#include "plan/remote.h"
#include "policy/decide.h"
#include "supervisor/desktop/web_address.h"
#include "supervisor/egress/publish.h"
#include "supervisor/events/emit.h"
#include "supervisor/terminal/panel.h"

enum {
    MAX_QUESTIONS = 4,
    ANSWER_MS = 5 * 60 * 1000,
    CALLBACK_MINUTES = 10,
    LAUNCH_MS = 500, /* an opener that has not failed by then is the browser itself */
    LAUNCH_POLL_MS = 20,
    REAP_MS = 5000,
    OPEN = 'y',
    OPEN_ONLY = 'o',
};

struct question {
    struct panel_item item;
    char *url, *title, *text;
    struct web_address address;
    uint16_t port; /* to publish, or 0 */
    browser_done *done;
    unsigned caller;
    struct timer timer;
    pid_t opener;
    uint64_t launched;
};

/* Something to tidy up later: an opener that still runs, or a callback's port. */
struct leftover {
    struct timer timer;
    pid_t opener;
    uint16_t port;
};

static const struct panel_choice plain_choices[] = {{OPEN, "open"}, {PANEL_NO, "no"}, {0}};
static const struct panel_choice port_choices[] = {
    {OPEN, "publish and open"}, {OPEN_ONLY, "only open"}, {PANEL_NO, "no"}, {0}};
static unsigned question_count;

static void tidy(struct timer *timer)
{
    struct leftover *leftover = CONTAINER_OF(timer, struct leftover, timer);

    if (leftover->opener && waitpid(leftover->opener, NULL, WNOHANG) == 0) {
        loop_after(timer, REAP_MS);
        return;
    }
    if (leftover->port)
        publish_withdraw(leftover->port);
    free(leftover);
}

static void tidy_later(pid_t opener, uint16_t port, uint64_t milliseconds)
{
    struct leftover *leftover = xcalloc(1, sizeof(*leftover));

    *leftover = (struct leftover){{.fire = tidy}, opener, port};
    loop_after(&leftover->timer, milliseconds);
}

/* The rest of the address stays out of the log, since a sign-in's holds secrets. */
static void log_answer(const struct web_address *address, const struct error *failure)
{
    struct event event = {.kind = EVENT_DESKTOP};

    field_string(&event.fields, "action", failure ? "not-opened" : "open");
    field_string(&event.fields, "host", address->host);
    field_number(&event.fields, "port", address->port);
    event_emit(&event);
}

static void conclude(struct question *question, const struct error *failure)
{
    panel_settle(&question->item, NULL);
    loop_cancel(&question->timer);
    log_answer(&question->address, failure);
    question->done(question->caller, failure);
    question_count--;
    free(question->url);
    free(question->title);
    free(question->text);
    free(question);
}

static void on_timer(struct timer *timer)
{
    struct question *question = CONTAINER_OF(timer, struct question, timer);
    struct error error = error_of("the user did not answer, so the address was not opened");
    int status = 0;

    if (!question->opener) {
        conclude(question, &error);
        return;
    }
    bool runs = waitpid(question->opener, &status, WNOHANG) == 0;
    if (runs && loop_now() - question->launched < LAUNCH_MS) {
        loop_after(timer, LAUNCH_POLL_MS);
        return;
    }
    if (runs)
        tidy_later(question->opener, 0, REAP_MS);
    if (status == 0) {
        conclude(question, NULL);
        return;
    }
    error_set_with_fix(
        &error,
        error_of("the browser's launcher failed with status %d", process_exit_status(status)),
        "copy the address into a browser, and answer no");
    question->opener = 0;
    loop_after(timer, ANSWER_MS);
    panel_reopen(&question->item, &error);
}

/* $BROWSER may be a list, or a command with arguments, which xdg-open knows how to use. */
static bool launch(struct question *question, struct error *error)
{
    const char *chosen = getenv("BROWSER");
    autofree char *program = chosen && *chosen ? host_find_program(chosen, NULL) : NULL;

    if (!program)
        program = host_find_program("xdg-open", NULL);
    if (!program)
        return error_set_with_fix(error, error_of("the host has no xdg-open and no $BROWSER"),
                                  "copy the address into a browser, and answer no");
    strings variables = host_command_environment();
    pid_t opener =
        child_start(&(struct child){.path = program,
                                    .argv = (const char *[]){program, question->url, NULL},
                                    .environment = variables.items,
                                    .folder = "/",
                                    .detached = true},
                    (int[]){-1, -1, -1}, 3);
    int cause = errno;
    strings_free(&variables);
    if (opener < 0)
        return error_set(error, "cannot run %s: %s", program, strerror(cause));
    question->opener = opener;
    question->launched = loop_now();
    loop_after(&question->timer, LAUNCH_POLL_MS);
    return true;
}

static bool let_browser_in(const struct question *question, struct error *error)
{
    if (publish_has(question->port))
        return true;
    if (!publish_add((struct publication){question->port, question->port, "xdg-open"}, error))
        return false;
    if (question->address.callback)
        tidy_later(0, question->port, CALLBACK_MINUTES * 60000ULL);
    return true;
}

static void on_answer(struct panel_item *item, char key)
{
    struct question *question = CONTAINER_OF(item, struct question, item);
    struct error error = error_of("the user chose not to open the address");

    if (key == PANEL_NO)
        conclude(question, &error);
    else if ((key == OPEN && question->port && !let_browser_in(question, &error)) ||
             !launch(question, &error))
        panel_reopen(item, &error);
}

static bool may_ask(const struct policy *policy, const struct web_address *address,
                    struct error *error)
{
    struct destination to = remote_place_of(address->host, address->port);
    struct verdict verdict = decide_destination(policy, to);
    enum outcome outcome = decide_outcome(policy, to, &verdict);

    if (!address->is_local && outcome != OUTCOME_ALLOWED && outcome != OUTCOME_ASK &&
        outcome != OUTCOME_UNLISTED)
        return error_set(error, "%s is not opened: %s", address->host,
                         outcome == OUTCOME_OFFLINE ? "the run is offline" : "it is denied");
    if (!panel_is_available())
        return error_set(error, "the user cannot be asked here, since the panel is off or output "
                                "is redirected; show them the address instead");
    return question_count < MAX_QUESTIONS ||
           error_set(error, "%d addresses are already waiting for the user", MAX_QUESTIONS);
}

static char *describe(const struct question *question)
{
    struct text text = {0};

    if (question->port && question->address.is_local)
        text_printf(&text, "The box's port %u is published first, for this run.\n", question->port);
    else if (question->port)
        text_printf(&text, "For its callback, the box's port %u is published for %d minutes.\n",
                    question->port, CALLBACK_MINUTES);
    text_printf(&text, "Your browser sends all of this address, with your cookies:\n\n%s",
                question->url);
    return text_take(&text);
}

void browser_ask(const struct policy *policy, const char *url, browser_done *done, unsigned caller)
{
    struct web_address address;
    struct error error;

    if (!web_address_parse(url, &address, &error) || !may_ask(policy, &address, &error)) {
        done(caller, &error);
        return;
    }
    uint16_t port = address.is_local ? address.port : address.callback;
    struct question *question = xcalloc(1, sizeof(*question));
    *question = (struct question){
        .url = xstrdup(url),
        .title = xasprintf("the box asks to open %s in your browser", address.host),
        .address = address,
        .port = port && !publish_has(port) ? port : 0,
        .done = done,
        .caller = caller,
        .timer.fire = on_timer};
    question->text = describe(question);
    question->item = (struct panel_item){.title = question->title,
                                         .text = question->text,
                                         .choices = question->port ? port_choices : plain_choices,
                                         .answered = on_answer,
                                         .waiting = true};
    question_count++;
    loop_after(&question->timer, ANSWER_MS);
    panel_add(&question->item);
}
