/* SPDX-License-Identifier: MIT */
/* agentjail attest */
#include "tools/attest/attest.h"

#include <unistd.h>

#include "base/columns.h"
#include "cli/commands.h"
#include "plan/session.h"
#include "tools/jsontext.h"

enum {
    EXIT_NOT_VERIFIED = 1,
};

static void print_result(const struct attest_result *result, const char *key)
{
    struct columns table = {.width = isatty(STDOUT_FILENO) ? stdout_width() : 0};

    if (result->run)
        columns_line(&table, STYLE_GOOD, "The statement of run %s matches its log, %s", result->run,
                     result->log);
    else
        columns_line(&table, STYLE_GOOD, "The statement of all %zu runs matches their log, %s",
                     result->runs_in_log, result->log);
    if (result->run && result->runs_in_log > 1)
        columns_line(&table, STYLE_WARNING, "That file has %zu runs, and it covers only this one.",
                     result->runs_in_log);
    if (!result->complete)
        columns_line(&table, STYLE_WARNING, "That log is incomplete: more may have happened.");
    if (!result->signer)
        columns_line(&table, STYLE_WARNING, "It is not signed: anyone could have made the two.");
    else
        columns_line(&table, STYLE_GOOD, "Good signature by %s", result->signer);
    if (result->signer && !key)
        columns_line(&table, STYLE_WARNING, "Any key would pass: add --key to demand yours.");
    columns_print(&table);
}

static int verify(const struct args *args)
{
    static struct attest_result result;
    struct error error;

    if (!attest_verify(args->verify, args->log, args->key, &result, &error)) {
        report_because(&error, "%s does not verify", args->verify);
        return EXIT_NOT_VERIFIED;
    }
    print_result(&result, args->key);
    return 0;
}

int command_attest(const struct args *args)
{
    if (args->verify && args->run)
        die_with_fix(error_of("a statement names its own run, so \"%s\" does not go with --verify",
                              args->run),
                     "if it is the log, write --log before it");
    session_enter();
    if (args->verify)
        return verify(args);
    jsontext_print(attest_make(args->run, args->log, args->key), JSON_INDENT(2));
    return 0;
}
