/* SPDX-License-Identifier: MIT */
/*
 * What an inspector that was taken over could say to the supervisor, as messages with a length
 * before each. The log stays valid JSON, and no request passes but what the rules allow.
 */
#include <strings.h>

#include "supervisor/inspect/inspect_requests.h"
#include "tests/fuzz/fuzz.h"

static struct inspector_message asked;

bool __wrap_logfile_append(void *file, const char *bytes, size_t length)
{
    (void)file;
    fuzz_require_log_line(bytes, length);
    return true;
}

void __wrap_inspect_link_send(const struct inspector_message *verdict)
{
    require(verdict->type == INSPECTOR_VERDICT && verdict->id == asked.id && verdict->secrets == 0);
    if (verdict->status == 0)
        require(strcasecmp(asked.texts[0], "GET") == 0 && string_after(asked.texts[1], "/pkg/") &&
                !string_after(asked.texts[1], "/pkg/no/"));
}

static void on_closed(struct inspected *inspected, enum inspector_fault fault, uint64_t sent)
{
    (void)inspected;
    (void)sent;
    require(fault < INSPECTOR_FAULT_END);
}

static void on_reset(struct inspected *inspected)
{
    require(inspected->id == (uint32_t)asked.id);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct policy policy;
    struct reader input = reader_over(data, size);

    if (policy.rules.rules.count == 0) {
        fuzz_add_rules(&policy.rules, RULE_ALLOW, "GET https://a.example/pkg/*");
        fuzz_add_rules(&policy.rules, RULE_DENY, "https://a.example/pkg/no/*");
    }
    inspect_requests_open(
        &policy, (struct destination){.name = "a.example", .port = 443},
        &(struct verdict){.check = GATEWAY_CHECK_TLS, .rule = policy.rules.rules.items[0]},
        &(struct inspected){.closed = on_closed, .reset = on_reset});
    for (bool going = true; going;) {
        struct reader bytes = reader_block(&input, 1);

        going = !input.failed && inspector_decode((const char *)bytes.at, bytes.left, &asked) &&
                fuzz_is_printable(asked.texts[0]) && fuzz_is_printable(asked.texts[1]) &&
                fuzz_is_printable(asked.texts[2]) && inspect_requests_receive(&asked);
    }
    inspect_requests_close_all();
    require(!inspect_requests_any_open());
    return 0;
}
