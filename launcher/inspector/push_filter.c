/* SPDX-License-Identifier: MIT */
#include "inspector/push_filter.h"

#include <stdlib.h>

#include "inspector/push_notes.h"

struct push_call {
    struct git_push push;
    bool refused;
};

static void tell(const void *call, struct inspector_message note)
{
    filter_tell(call, note);
}

/*
 * git shows the body of no failed POST, so a client that speaks its protocol gets a 200. It reads
 * that only after it has sent its whole pack, which is dropped meanwhile.
 */
static enum filter_outcome refuse(struct filter_call *call)
{
    struct push_call *state = call->state;
    const struct git_push *push = &state->push;
    bool speaks_git = push->wants_report || push->side_band;
    autotext struct text reply = {0};

    state->refused = true;
    if (speaks_git && !call->complete) {
        buffer_free(&call->body);
        return FILTER_MORE;
    }
    if (push->fault)
        filter_refuse(call, 400, "the push cannot be checked: %s", push->fault);
    else
        filter_refuse(call, 403, "the push changes what --push does not allow");
    if (!speaks_git)
        return FILTER_ANSWER;
    git_push_refuse(push, &reply);
    call->status = 200;
    free(call->content_type);
    call->content_type = xstrdup("application/x-git-receive-pack-result");
    buffer_wipe(&call->body);
    buffer_add(&call->body, (struct http_span){reply.data, reply.length});
    return FILTER_ANSWER;
}

static enum filter_outcome on_request(struct filter_call *call)
{
    struct http_span body = buffer_span(&call->body);

    call->state = call->state ?: xcalloc(1, sizeof(struct push_call));
    struct push_call *state = call->state;
    struct git_push *push = &state->push;

    if (state->refused)
        return refuse(call);
    enum git_push_result result = git_push_parse(body.at, body.length, push);

    if (result == GIT_PUSH_INCOMPLETE)
        return FILTER_MORE;
    /* Before a large push, git tries its credential on an empty one. */
    if (result == GIT_PUSH_COMPLETE && push->commands.count == 0) {
        if (body.length == push->length)
            return call->complete ? FILTER_PASS : FILTER_MORE;
        push->fault = "it has data, but no command";
    }
    push_notes_send(push, tell, call);
    return push->fault ? refuse(call) : FILTER_WAIT;
}

static enum filter_outcome on_note(struct filter_call *call, const struct inspector_message *note)
{
    if (!push_notes_take(&((struct push_call *)call->state)->push, note))
        return FILTER_WAIT;
    return note->status ? FILTER_PASS : refuse(call);
}

static void release(struct filter_call *call)
{
    if (call->state)
        git_push_free(&((struct push_call *)call->state)->push);
}

const struct filter push_filter = {.limit = GIT_PUSH_LIMIT,
                                   .takes_prefix = true,
                                   .request = on_request,
                                   .resume = on_note,
                                   .release = release};
