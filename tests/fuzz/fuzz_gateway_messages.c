/* SPDX-License-Identifier: MIT */
/*
 * What a gateway that was taken over could say to the supervisor. The log stays valid JSON, and
 * nothing is looked up or dialled but what the rules allow.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "supervisor/egress/dial.h"
#include "supervisor/egress/lookups.h"
#include "supervisor/egress/outbound.h"
#include "supervisor/egress/resolve.h"
#include "supervisor/events/spool.h"
#include "tests/fuzz/fuzz.h"

static struct policy policy;

bool __wrap_logfile_append(void *file, const char *bytes, size_t length)
{
    (void)file;
    fuzz_require_log_line(bytes, length);
    return true;
}

void __wrap_logfile_commit(void *file, const char *bytes, size_t length, struct receipt *receipt)
{
    receipt->done(receipt, __wrap_logfile_append(file, bytes, length));
}

void __wrap_gateway_link_send(struct gateway_link *link, const struct gateway_message *message,
                              int fd)
{
    (void)link;
    require(gateway_is_valid(message) && fd < 0);
}

void __wrap_resolve_start(struct resolve_request *request, const char *name)
{
    require(string_equal(name, "a.example") || string_ends_with(name, ".wild.example"));
    require(!string_equal(name, "no.wild.example"));
    request->done(request, &(struct resolved){.error = "no such name"});
}

void __wrap_resolve_records(struct resolve_request *request, const char *name)
{
    require(string_equal(name, "a.example") ||
            (*name == '_' && string_ends_with(name, ".a.example")));
    request->done(request, &(struct resolved){.no_such_name = true});
}

bool __wrap_listeners_catch(void)
{
    return true;
}

void __wrap_dial_start(struct dial *dial, const struct address *addresses, size_t count,
                       uint16_t port)
{
    for (size_t i = 0; i < count; i++) {
        if (address_classify(addresses[i]) == ADDRESS_LOOPBACK)
            require(port == 5432);
        else
            require(string_after(address_format(addresses[i]).text, "203.0.113.") && port == 22);
    }
    dial->done(dial, -1, ECONNREFUSED);
}

/* A suggestion would load the presets, which read the user's own settings. */
bool __wrap_policy_apply(struct policy *target, struct line line, struct error *error)
{
    (void)target;
    free(line.value);
    return error_set(error, "there are no presets");
}

static void serve(const struct gateway_message *message)
{
    if (message->type == GATEWAY_LOOKUP)
        lookups_answer(message);
    else if (message->type == GATEWAY_PROBE)
        outbound_probe(message);
    else if (message->type == GATEWAY_UNUSED)
        outbound_unused(message);
    else if (message->type == GATEWAY_CLASSIFY)
        outbound_classify(message);
    else if (message->type == GATEWAY_DIAL)
        outbound_dial(message);
    else if (message->type == GATEWAY_CLOSED)
        outbound_closed(message);
    else if (message->type == GATEWAY_HOST_FOUND)
        outbound_host_found(message);
    else if (message->type == GATEWAY_LOST)
        outbound_lost(message);
    else
        outbound_refused(message);
}

/* A message is its fixed fields, and its name up to a line break. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_over(data, size);
    const uint8_t *fields;

    if (policy.rules.rules.count == 0) {
        fuzz_add_rules(&policy.rules, RULE_ALLOW,
                       "a.example *.wild.example 203.0.113.0/24:22 localhost:5432");
        fuzz_add_rules(&policy.rules, RULE_DENY, "no.wild.example");
        outbound_init(&policy, NULL);
        lookups_init(&policy, NULL, true);
    }
    while ((fields = reader_take(&input, offsetof(struct gateway_message, name)))) {
        autofree char *name = fuzz_take_string(&input, '\n');
        struct gateway_message message = {0};

        memcpy(&message, fields, offsetof(struct gateway_message, name));
        memcpy(message.name, name, strnlen(name, sizeof(message.name)));
        if (gateway_is_valid(&message))
            serve(&message);
    }
    return 0;
}
