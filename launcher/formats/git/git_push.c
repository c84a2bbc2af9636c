/* SPDX-License-Identifier: MIT */
/*
 * A server acts on the client's bytes, and not on what is parsed here. So only the spelling that
 * git itself sends is accepted, and whatever two servers might read differently is malformed.
 */
#include "formats/git/git_push.h"

#include <stdlib.h>
#include <string.h>

#define HEX "0123456789abcdef"
#define FLUSH "0000"

enum {
    PREFIX = 4, /* the length of a packet's length */
    MAX_PACKET = 65520,
    SHA1_DIGITS = 40,
    SHA256_DIGITS = 64,
    MAX_REASON = 1024,
    BAND_DATA = 1,
    BAND_ERROR = 3,
};

void git_push_free(struct git_push *push)
{
    vec_each (command, &push->commands) {
        free(command->ref);
        free(command->reason);
    }
    free(push->commands.items);
    *push = (struct git_push){0};
}

static bool fail(struct git_push *push, const char *fault)
{
    push->fault = fault;
    return false;
}

static bool is_valid_ref(const char *ref)
{
    static const char *const forbidden[] = {"..", "//", "/.", ".lock/", "@{"};

    for (const unsigned char *at = (const unsigned char *)ref; *at; at++)
        if (*at <= ' ' || strchr("\177~^:?*[\\", *at))
            return false;
    for (size_t i = 0; i < ARRAY_LEN(forbidden); i++)
        if (strstr(ref, forbidden[i]))
            return false;
    return string_after(ref, "refs/") && strlen(ref) <= GIT_PUSH_MAX_REF &&
           !string_ends_with(ref, "/") && !string_ends_with(ref, ".") &&
           !string_ends_with(ref, ".lock");
}

/* Takes an object's id and then `end`, which may be the NUL. */
static bool take_id(const char **rest, char end, char id[GIT_PUSH_ID_SIZE])
{
    size_t length = strspn(*rest, HEX);

    if ((length != SHA1_DIGITS && length != SHA256_DIGITS) || (*rest)[length] != end)
        return false;
    memcpy(id, *rest, length);
    id[length] = '\0';
    *rest += length + 1;
    return true;
}

static bool take_capability(struct git_push *push, const char *word)
{
    static const char *const plain[] = {"", "quiet", "atomic", "ofs-delta", "delete-refs"};
    static const char *const valued[] = {"agent=", "object-format=", "session-id="};

    for (const char *at = word; *at; at++)
        if (*at < '!' || *at > '~')
            return false;
    for (size_t i = 0; i < ARRAY_LEN(plain); i++)
        if (string_equal(word, plain[i]))
            return true;
    /* A server that searches the whole list for the name would find it in a value too. */
    push->has_options |= strstr(word, "push-options") != NULL;
    for (size_t i = 0; i < ARRAY_LEN(valued); i++)
        if (string_after(word, valued[i]))
            return true;
    if (string_equal(word, "side-band-64k"))
        return push->side_band = true;
    if (string_equal(word, "report-status") || string_equal(word, "report-status-v2"))
        return push->wants_report = true;
    return string_equal(word, "push-options");
}

static bool take_capabilities(struct git_push *push, const char *bytes, size_t length)
{
    autofree char *list = xstrndup(bytes, length);
    bool known = strlen(list) == length && push->commands.count == 0;

    for (char *rest = list, *word; (word = strsep(&rest, " "));)
        known &= take_capability(push, word);
    return known || fail(push, "it asks for a capability that is not known to be harmless");
}

static bool take_line(struct git_push *push, const char *bytes, size_t length)
{
    struct git_push_command command = {0};

    length -= bytes[length - 1] == '\n';
    const char *nul = memchr(bytes, '\0', length);
    autofree char *line = xstrndup(bytes, nul ? (size_t)(nul - bytes) : length);
    const char *rest = string_after(line, "shallow ");

    if (nul && !take_capabilities(push, nul + 1, (size_t)(bytes + length - nul - 1)))
        return false;
    if (string_equal(line, "push-cert"))
        return fail(push, "it is signed; push with --no-signed");
    if (rest && !nul && push->commands.count == 0 && take_id(&rest, '\0', command.old_id))
        return true;
    rest = line;
    if (!take_id(&rest, ' ', command.old_id) || !take_id(&rest, ' ', command.new_id) ||
        strlen(command.old_id) != strlen(command.new_id))
        return fail(push, "a line is not a command");
    if (!is_valid_ref(rest))
        return fail(push, "a ref's name is not valid, or is over 1024 bytes");
    if (push->commands.count == GIT_PUSH_MAX_COMMANDS)
        return fail(push, "it has over 1000 refs; push fewer at a time");
    command.ref = xstrdup(rest);
    vec_push(&push->commands, command);
    return true;
}

enum git_push_result git_push_parse(const char *bytes, size_t length, struct git_push *push)
{
    while (!push->fault && !push->complete && length - push->length >= PREFIX) {
        char digits[PREFIX + 1] = {0};

        memcpy(digits, bytes + push->length, PREFIX);
        if (string_equal(digits, FLUSH)) {
            push->length += PREFIX;
            push->complete = true;
            break;
        }
        size_t size = strspn(digits, HEX) == PREFIX ? strtoul(digits, NULL, 16) : 0;
        if (size <= PREFIX || size > MAX_PACKET)
            fail(push, "it is not in git's packet format");
        else if (push->length + size + PREFIX > GIT_PUSH_LIMIT)
            fail(push, "its commands are over 1 MiB");
        else if (size > length - push->length)
            break;
        else if (take_line(push, bytes + push->length + PREFIX, size - PREFIX))
            push->length += size;
    }
    if (push->fault)
        return GIT_PUSH_MALFORMED;
    return push->complete ? GIT_PUSH_COMPLETE : GIT_PUSH_INCOMPLETE;
}

/* A `band` of 0 is none. */
static void add_packet(struct text *out, char band, const char *content)
{
    text_printf(out, "%04zx", PREFIX + (band != 0) + strlen(content));
    text_add_bytes(out, &band, band != 0);
    text_add(out, content);
}

/* The report's own packets travel inside those of the side band. */
static void add_to_report(const struct git_push *push, const char *line, struct text *reply)
{
    autotext struct text packet = {0};

    if (line)
        add_packet(&packet, 0, line);
    else
        text_add(&packet, FLUSH);
    if (push->side_band)
        add_packet(reply, BAND_DATA, packet.data);
    else
        text_add(reply, packet.data);
}

void git_push_refuse(const struct git_push *push, struct text *reply)
{
    if (push->fault || !push->wants_report) {
        autofree char *line =
            xasprintf("%sagentjail refused this push%s%s\n", push->side_band ? "" : "ERR ",
                      push->fault ? ": " : "", push->fault ?: "");

        add_packet(reply, push->side_band ? BAND_ERROR : 0, line);
        return;
    }
    add_to_report(push, "unpack ok\n", reply);
    vec_each (command, &push->commands) {
        autofree char *line = xasprintf("ng %s agentjail: %.*s\n", command->ref, MAX_REASON,
                                        command->reason ?: "refused");

        add_to_report(push, line, reply);
    }
    add_to_report(push, NULL, reply);
    text_add(reply, push->side_band ? FLUSH : "");
}
