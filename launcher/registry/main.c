/* SPDX-License-Identifier: MIT */
/*
 * agentjail-registries: turns the user's configuration of a package manager into policy lines. It
 * has the user's rights, and reads no file that a box can write. See proto/registry_proto.h.
 */
#include <stdlib.h>
#include <strings.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "host/host.h"
#include "host/places.h"
#include "registry/carry.h"

static const struct {
    const char *name;
    void (*discover)(struct discovery *discovery);
} tools[] = {
    {"apt", discover_apt},     {"cargo", discover_cargo}, {"go", discover_go},
    {"maven", discover_maven}, {"npm", discover_npm},     {"pip", discover_pip},
};

static struct discovery discovery;

static _Noreturn void finish(const struct error *failure)
{
    record_add(&discovery.reply, &registry_result_record,
               &(struct registry_result){discovery.needs_default, failure ? failure->what : NULL,
                                         failure ? failure->fix : NULL});
    _exit(file_write_all(STDOUT_FILENO, discovery.reply.data, discovery.reply.length)
              ? 0
              : EXIT_FAILED);
}

static void take_context(struct reader *in)
{
    struct registry_text item;
    struct registry_credential known;

    while (record_take(in, &registry_variable_record, &item))
        putenv(item.text);
    while (record_take(in, &registry_writable_record, &item))
        host_add_writable(item.text);
    while (record_take(in, &registry_credential_record, &known))
        vec_push(&discovery.credentials, known);
}

int main(void)
{
    static struct text input;
    struct registry_request request;

    if (isatty(STDIN_FILENO) || !file_read_fd(STDIN_FILENO, REGISTRY_MAX_MESSAGE, &input))
        text_clear(&input);
    struct reader in = reader_over(input.data, input.length);
    if (!record_take(&in, &registry_request_record, &request))
        die("agentjail-registries is a part of agentjail, and is not run by hand");
    report_divert(NULL, finish);
    /* No core dump may hold a credential. */
    if (prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L) < 0)
        die_errno("agentjail-registries cannot hide its memory");
    take_context(&in);
    if (!record_all_taken(&in))
        die("agentjail-registries got a malformed request");
    host_set_state(places_state());

    discovery.purpose = request.purpose;
    discovery.workspace = request.workspace;
    discovery.may_download = request.may_download;
    discovery.may_ask = request.may_ask;
    for (size_t i = 0; i < ARRAY_LEN(tools); i++) {
        if (strcasecmp(request.tool, tools[i].name) == 0) {
            discovery.tool = tools[i].name;
            tools[i].discover(&discovery);
            carry_finish(&discovery);
            finish(NULL);
        }
    }
    die("%s: learn takes apt|cargo|go|maven|npm|pip, not \"%s\"", request.origin, request.tool);
}
