/* SPDX-License-Identifier: MIT */
/* agentjail sign-in */
#include "supervisor/login/sign_in.h"

#include "base/columns.h"
#include "base/loop.h"
#include "cli/commands.h"
#include "host/places.h"

static void show(const char *id)
{
    autotext struct text bytes = {0};
    struct sign_in sign_in;
    struct error error;

    if (!sign_in_read(id, &bytes, &sign_in, &error)) {
        report_error(&error);
        return;
    }
    autofree char *real = places_abbreviate(sign_in.real, NULL);
    autofree char *workspace = places_abbreviate(sign_in.workspace, NULL);
    stdout_line("%s  %s, from a box in %s: %s", id, real, workspace, sign_in.summary);
}

static void list(void)
{
    __attribute__((cleanup(strings_free))) strings ids = sign_in_list();

    vec_each (id, &ids)
        show(*id);
    if (ids.count == 0)
        stdout_line("No sign-in is waiting");
    else
        stdout_line("Accept only one that you made yourself: agentjail sign-in --accept ID");
}

int command_sign_in(const struct args *args)
{
    autotext struct text bytes = {0};
    const char *id = args->accept ?: args->discard;
    struct sign_in sign_in;
    struct error error;

    if (args->accept && args->discard)
        die("give --accept or --discard, not both");
    if (!id) {
        list();
        return 0;
    }
    loop_init();
    if (!sign_in_read(id, &bytes, &sign_in, &error) ||
        (args->accept && !sign_in_accept(&sign_in, &error)))
        die_error(&error);
    if (!sign_in_discard(id))
        die_errno("cannot delete the sign-in %s", id);
    autofree char *real = places_abbreviate(sign_in.real, NULL);
    stdout_line(args->accept ? "Stored the sign-in in %s" : "Discarded the sign-in for %s", real);
    return 0;
}
