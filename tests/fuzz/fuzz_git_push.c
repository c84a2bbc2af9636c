/* SPDX-License-Identifier: MIT */
/*
 * The commands of a push. More bytes never change a verdict, a server that reads the same packets
 * finds the same refs, and a refusal is made of whole packets.
 */
#include <stdlib.h>
#include <string.h>

#include "formats/git/git_push.h"
#include "tests/fuzz/fuzz.h"

static size_t packet_size(const char *at)
{
    autofree char *digits = xstrndup(at, 4);

    return strtoul(digits, NULL, 16);
}

/* As git reads them: what follows the second space, up to a NUL or the packet's end. */
static void require_same_refs(const char *bytes, const struct git_push *push)
{
    size_t count = 0;
    size_t at = 0;

    for (size_t size; (size = packet_size(bytes + at)) > 0; at += size) {
        autofree char *line = xstrndup(bytes + at + 4, size - 4 - (bytes[at + size - 1] == '\n'));

        if (string_after(line, "shallow "))
            continue;
        require(count < push->commands.count);
        const struct git_push_command *command = &push->commands.items[count++];
        autofree char *again =
            xasprintf("%s %s %s", command->old_id, command->new_id, command->ref);
        require(string_equal(line, again) && !strstr(command->ref, ".."));
    }
    require(count == push->commands.count && at + 4 == push->length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    autopush struct git_push push = {0};
    autopush struct git_push early = {0};
    autotext struct text reply = {0};
    enum git_push_result result = git_push_parse(bytes, size, &push);
    size_t at = 0;

    require(result != GIT_PUSH_INCOMPLETE || size < GIT_PUSH_LIMIT);
    require((result == GIT_PUSH_MALFORMED) == (push.fault != NULL));
    for (size_t length = size / 2; length < size; length += 1 + (size - length) / 2) {
        enum git_push_result sooner = git_push_parse(bytes, length, &early);

        require(sooner == GIT_PUSH_INCOMPLETE || (sooner == result && early.length == push.length));
    }
    require(git_push_parse(bytes, size, &early) == result);
    require(early.commands.count == push.commands.count && early.has_options == push.has_options);
    if (result == GIT_PUSH_COMPLETE)
        require_same_refs(bytes, &push);
    git_push_refuse(&push, &reply);
    while (at < reply.length)
        at += packet_size(reply.data + at) ?: 4;
    require(at == reply.length);
    return 0;
}
