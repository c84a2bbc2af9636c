/* SPDX-License-Identifier: MIT */
#include "inspector/push_notes.h"

#include <string.h>

#include "base/base64.h"

_Static_assert((int)GIT_PUSH_MAX_COMMANDS <= (int)PUSH_MAX_REFS, "every ref can be judged");

void push_notes_send(const struct git_push *push, push_note_sender *send, const void *context)
{
    if (push->fault) {
        send(context, (struct inspector_message){.flags = PUSH_MALFORMED, .texts = {push->fault}});
        return;
    }
    vec_each (command, &push->commands) {
        char name[BASE64_LENGTH(GIT_PUSH_MAX_REF) + 1] = {0};

        base64_encode(command->ref, strlen(command->ref), name);
        send(context, (struct inspector_message){
                          .flags = PUSH_REF, .texts = {name, command->old_id, command->new_id}});
    }
    send(context, (struct inspector_message){.flags = PUSH_END, .status = push->has_options});
}

bool push_notes_take(struct git_push *push, const struct inspector_message *note)
{
    if (note->flags != PUSH_REASON)
        return true;
    vec_each (command, &push->commands) {
        if (!command->reason) {
            command->reason = xstrdup(note->texts[0]);
            break;
        }
    }
    return false;
}
