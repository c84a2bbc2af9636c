/* SPDX-License-Identifier: MIT */
#include "supervisor/login/login_keychain.h"

#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/child.h"
#include "base/path.h"
#include "host/install.h"
#include "supervisor/login/login_file.h"

enum {
    LIMIT_MS = 20000,
    MAX_REPLY = 1 << 20,
    MAX_NAMES = 300,
};

static void report_left_out(const char *file, struct reader *records)
{
    autotext struct text names = {0};

    for (struct login_field field; record_take(records, &login_field_record, &field);) {
        if (names.length > MAX_NAMES)
            continue;
        text_add(&names, names.length ? ", " : "");
        text_add_escaped(&names, field.name);
        text_add(&names, names.length > MAX_NAMES ? " and any others" : "");
    }
    if (names.length > 0)
        report_with_fix(
            error_of("the box goes without what cannot be brokered in ~/%s: %s", file, names.data),
            "give it such a token with --secret NAME@HOST");
}

bool login_keychain_mask(const struct login_tokens *tokens, const struct text *real,
                         struct text *reply, struct login_result *result, struct reader *rest,
                         struct error *error)
{
    autofree char *path = path_join(install_helpers(), "agentjail-inspector");
    const struct passwd *user = getpwuid(getuid());
    autotext struct text request = {0};
    struct utsname system = {0};

    uname(&system);
    record_add(&request, &login_keychain_record,
               &(struct login_keychain){*real, system.nodename, user ? user->pw_name : "user",
                                        tokens->spec->keychain_hosts});
    /* A text that grows would leave copies of the key behind. */
    text_reserve(reply, MAX_REPLY);
    struct child helper = {
        .path = path,
        .argv = (const char *[]){path, LOGIN_KEYCHAIN_ARGUMENT, NULL},
        .detached = true,
        .input = request.data,
        .input_length = request.length,
        .output = reply,
        .limit = MAX_REPLY,
        .milliseconds = LIMIT_MS,
        .serves_loop = true,
    };
    int status = child_run(&helper, error);
    if (status < 0)
        return error_set_because(error, error, "cannot run %s", path);
    *rest = reader_over(reply->data, reply->length);
    if (status != 0 || !record_take(rest, &login_result_record, result))
        return error_set(error, "%s ended unexpectedly", path);
    if (result->form == LOGIN_BROKEN)
        return error_set_with_fix(
            error, error_of("it is damaged, or was made under another host name or user name"),
            "delete it, and enter the key again outside the box");
    report_left_out(tokens->file, rest);
    return true;
}
