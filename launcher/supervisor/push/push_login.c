/* SPDX-License-Identifier: MIT */
#include "supervisor/push/push_login.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/loop.h"
#include "base/process.h"
#include "plan/remote_url.h"
#include "plan/remotes.h"
#include "policy/secret_value.h"
#include "supervisor/events/emit.h"

enum {
    HELPER_MS = 120000, /* it may show a dialogue */
    FRESH_MS = 300000,
    PAUSE_MS = 1000, /* after a failure, so that a box cannot run the helpers at a high rate */
    MAX_ANSWER = 65536,
};

struct remote_handle {
    struct inspect_secret secret;
    const struct remote *remote;
    const char *value;

    pid_t helper; /* 0 if none is running */
    struct watch output;
    struct text answer;
    struct timer timer; /* the helper's deadline, or the end of its answer's life */
    uint64_t paused_until;
};

static VEC(struct remote_handle *) handles;

static void log_action(const struct inspect_secret *secret, const char *action, const char *host)
{
    struct event event = {.kind = EVENT_SECRET};

    field_string(&event.fields, "name", secret->name);
    field_string(&event.fields, "action", action);
    field_string(&event.fields, "host", host);
    if (!host) {
        field_string(&event.fields, "source", "git");
        field_string(&event.fields, "hosts", secret->hosts.rules.items[0]->text);
        field_flag(&event.fields, "revocable", false);
    }
    event_emit(&event);
}

static void set_value(struct inspect_secret *secret, const char *value)
{
    log_action(secret, "minted", NULL);
    inspect_secret_set(secret, value);
}

static void on_used(struct inspect_secret *secret, const char *host)
{
    log_action(secret, "used", host);
}

static void on_refused(struct inspect_secret *secret, const char *host)
{
    log_action(secret, "refused", host);
}

static void stop_helper(struct remote_handle *handle, bool has_answered)
{
    loop_cancel(&handle->timer);
    loop_close(&handle->output);
    if (handle->helper > 0) {
        kill(has_answered ? handle->helper : -handle->helper, SIGKILL);
        process_wait(handle->helper);
    }
    handle->helper = 0;
    text_free(&handle->answer);
}

/* A token may stand alone in a URL, in the place of the user's name. */
static char *login_in_url(const char *url)
{
    const char *authority = strstr(url, "://") + strlen("://");
    const char *sign = memrchr(authority, '@', strcspn(authority, "/"));
    char *login = sign ? xasprintf("%.*s:", (int)(sign - authority), authority) : NULL;

    if (login)
        remote_url_decode(login);
    return login;
}

static char *login_in_answer(char *answer)
{
    const char *user = NULL;
    const char *password = NULL;

    for (char *line; (line = strsep(&answer, "\n")) && answer;) {
        user = string_after(line, "username=") ?: user;
        password = string_after(line, "password=") ?: password;
    }
    return user && password ? xasprintf("%s:%s", user, password) : NULL;
}

static void conclude(struct remote_handle *handle, bool has_answered)
{
    autowiped char *login =
        login_in_answer(handle->answer.data) ?: login_in_url(handle->remote->subject);
    struct error error;

    stop_helper(handle, has_answered);
    if (login && secret_value_check(login, strlen(login), &error)) {
        loop_after(&handle->timer, FRESH_MS);
        set_value(&handle->secret, login);
        return;
    }
    autofree char *reason =
        xasprintf("outside the box, git has no stored login for %s; ask the user to set up a "
                  "credential helper, and to sign in once with `git fetch %s`",
                  handle->remote->host, handle->remote->name);
    handle->paused_until = loop_now() + PAUSE_MS;
    inspect_secret_fail(&handle->secret, reason);
}

static void on_output(struct watch *watch, uint32_t events)
{
    struct remote_handle *handle = CONTAINER_OF(watch, struct remote_handle, output);
    struct text *answer = &handle->answer;
    ssize_t got = read(watch->fd, answer->data + answer->length, MAX_ANSWER - answer->length);

    (void)events;
    if (got <= 0) {
        conclude(handle, got == 0);
        return;
    }
    answer->length += (size_t)got;
    answer->data[answer->length] = '\0';
}

static bool start_helper(struct remote_handle *handle)
{
    const struct remotes *remotes = remotes_get();
    autowiped char *question = xasprintf("url=%s\n\n", handle->remote->subject);
    int input[2];
    int output[2];

    if (pipe2(input, O_CLOEXEC | O_NONBLOCK) < 0)
        return false;
    autoclose int its_input = input[0];
    bool asked = file_write_all(input[1], question, strlen(question));
    close(input[1]);
    if (!asked || pipe2(output, O_CLOEXEC) < 0)
        return false;
    autoclose int its_output = output[1];
    handle->output.fd = output[0];
    text_reserve(&handle->answer, MAX_ANSWER);
    handle->answer.data[0] = '\0';
    /* Its error output is discarded, since that may hold the password. */
    handle->helper =
        child_start(&(struct child){.path = remotes->git,
                                    .argv = (const char *[]){"git", "credential", "fill", NULL},
                                    .environment = (char *const *)remotes->environment.items,
                                    .folder = "/",
                                    .detached = true},
                    (int[]){its_input, its_output, -1}, 3);
    loop_after(&handle->timer, HELPER_MS);
    return handle->helper > 0 && loop_watch(&handle->output, EPOLLIN);
}

static void ask_helpers(struct remote_handle *handle)
{
    if (start_helper(handle))
        return;
    autofree char *reason = xasprintf("git cannot be run outside the box: %s", strerror(errno));
    stop_helper(handle, false);
    inspect_secret_fail(&handle->secret, reason);
}

static void on_timer(struct timer *timer)
{
    struct remote_handle *handle = CONTAINER_OF(timer, struct remote_handle, timer);

    if (handle->helper > 0) {
        conclude(handle, false);
    } else if (handle->paused_until) {
        handle->paused_until = 0;
        ask_helpers(handle);
    } else {
        inspect_secret_withdraw(&handle->secret);
    }
}

static void on_wanted(struct inspect_secret *secret)
{
    struct remote_handle *handle = CONTAINER_OF(secret, struct remote_handle, secret);
    uint64_t now = loop_now();

    if (handle->value)
        set_value(secret, handle->value);
    else if (handle->paused_until)
        loop_after(&handle->timer, handle->paused_until > now ? handle->paused_until - now : 0);
    else
        ask_helpers(handle);
}

void push_login_add(const struct remote *remote)
{
    bool is_v6 = strchr(remote->host, ':');
    autofree char *site =
        xasprintf("%.*s://%s%s%s:%u", (int)strcspn(remote->site, ":"), remote->site,
                  is_v6 ? "[" : "", remote->host, is_v6 ? "]" : "", remote->port);
    struct error error;

    vec_each (secret, &remote->secrets) {
        if (secret->header && !secret->value)
            continue;
        struct remote_handle *handle = xcalloc(1, sizeof(*handle));
        struct rule *rule = rule_parse(site, RULE_ALLOW, &error);

        *handle = (struct remote_handle){
            .secret = {.name = xasprintf("git:%s:%s", remote->name, secret->header ?: "login"),
                       .placeholder = secret->placeholder,
                       .wanted = on_wanted,
                       .used = on_used,
                       .refused = on_refused},
            .remote = remote,
            .value = secret->value,
            .output = {.fd = -1, .ready = on_output},
            .timer.fire = on_timer,
        };
        vec_push(&handles, handle);
        if (!rule || !ruleset_add(&handle->secret.hosts, rule, &error))
            die_because(&error, "--push cannot sign in to %s", site);
        if (!inspect_secret_add(&handle->secret))
            die("a run may have %d secrets at most, with those of --push", INSPECT_MAX_SECRETS);
    }
}

const struct remote *push_login_owner(const struct inspect_secret *secret)
{
    vec_each (handle, &handles)
        if (&(*handle)->secret == secret)
            return (*handle)->remote;
    return NULL;
}

void push_login_finish(void)
{
    vec_each (handle, &handles)
        stop_helper(*handle, false);
}
