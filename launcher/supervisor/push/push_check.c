/* SPDX-License-Identifier: MIT */
#include "supervisor/push/push_check.h"

#include <stdlib.h>
#include <string.h>

#include "policy/push.h"
#include "policy/secret_value.h"
#include "supervisor/box/run_dir.h"
#include "supervisor/events/emit.h"
#include "supervisor/events/log.h"

enum {
    MAX_NAME = 2048, /* in Base64 */
    MAX_ID = 64,
};

static void log_ref(const struct push_check *check, const struct pushed_ref *ref)
{
    const struct remote *remote = check->remote;
    autofree char *subject = xasprintf("push %s %s", remote->name, ref->name ?: "");
    struct event event = {.kind = EVENT_PUSH,
                          .subject = subject,
                          .host = remote->host,
                          .port = remote->port,
                          .refused = ref->objection != NULL,
                          .reason = ref->objection};

    field_string(&event.fields, "remote", remote->name);
    field_string(&event.fields, "url", remote->url);
    field_string(&event.fields, "ref", ref->name);
    field_string(&event.fields, "old", ref->old_id);
    field_string(&event.fields, "new", ref->new_id);
    event_emit(&event);
}

static void on_logged(struct receipt *receipt, bool written)
{
    struct push_check *check = CONTAINER_OF(receipt, struct push_check, receipt);
    bool allowed = check->allowed && written;

    run_dir_flush();
    vec_each (ref, &check->refs)
        if (!allowed)
            check->send(check, (struct inspector_message){
                                   .flags = PUSH_REASON,
                                   .texts = {ref->objection ?: "the log cannot be written"}});
    check->send(check, (struct inspector_message){.flags = PUSH_VERDICT, .status = allowed});
}

/* The pack serves all the refs together, so a push passes whole or not at all. */
static void judge(struct push_check *check, bool has_options)
{
    check->allowed = true;
    vec_each (ref, &check->refs) {
        ref->objection = push_objection(&check->policy->push_branches, ref->name, ref->new_id);
        /*
         * They make a server open and merge requests, set CI's variables or publish a repository.
         */
        if (!ref->objection && has_options)
            ref->objection = xstrdup("a box cannot send push options");
        check->allowed &= !ref->objection;
    }
    vec_each (ref, &check->refs) {
        if (!check->allowed && !ref->objection)
            ref->objection = xstrdup("another ref of this push is refused; push this one alone");
        log_ref(check, ref);
    }
    check->receipt.done = on_logged;
    log_sync(&check->receipt);
}

bool push_check_take(struct push_check *check, const struct inspector_message *note)
{
    if (check->complete)
        return false;
    if (note->flags == PUSH_REF) {
        if (check->refs.count == PUSH_MAX_REFS || strlen(note->texts[0]) > MAX_NAME)
            return false;
        vec_push(&check->refs, (struct pushed_ref){secret_value_from_base64(note->texts[0]),
                                                   xstrndup(note->texts[1], MAX_ID),
                                                   xstrndup(note->texts[2], MAX_ID), NULL});
        return true;
    }
    check->complete = true;
    if (note->flags == PUSH_MALFORMED) {
        autofree char *reason = xasprintf("the push cannot be checked: %.200s", note->texts[0]);

        log_ref(check, &(struct pushed_ref){.objection = reason});
        return true;
    }
    if (note->flags != PUSH_END || check->refs.count == 0)
        return false;
    judge(check, note->status != 0);
    return true;
}

void push_check_end(struct push_check *check)
{
    receipt_cancel(&check->receipt);
    vec_each (ref, &check->refs) {
        free(ref->name);
        free(ref->old_id);
        free(ref->new_id);
        free(ref->objection);
    }
    release_memory(&check->refs.items);
    check->refs.count = 0;
}
