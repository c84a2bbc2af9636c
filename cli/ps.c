/* SPDX-License-Identifier: MIT */
/* agentjail ps */
#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/columns.h"
#include "cli/commands.h"
#include "host/places.h"
#include "tools/control_client.h"
#include "tools/jsontext.h"
#include "tools/running.h"

enum {
    SHORTEST_COMMAND = 12,
    /* The most room that the columns before the workspace, and all the gaps, can take. */
    FIXED_WIDTH = 12 + 2 + 4 + 2 + 9 + 2 + 2,
};

static char *age_of(const json_t *status)
{
    uint64_t started = runs_parse_time(client_string(status, "started")) / 1000;
    uint64_t now = (uint64_t)time(NULL);
    uint64_t age = now > started ? now - started : 0;

    if (age < 120)
        return xasprintf("%" PRIu64 "s", age);
    if (age < 7200)
        return xasprintf("%" PRIu64 "m", age / 60);
    return age < 172800 ? xasprintf("%" PRIu64 "h", age / 3600)
                        : xasprintf("%" PRIu64 "d", age / 86400);
}

static char *place_of(const json_t *status)
{
    const char *workspace = client_string(status, "workspace");

    return *workspace ? places_abbreviate(workspace, NULL) : xstrdup("?");
}

/* On a terminal, a long command is cut so that each box keeps to one line. */
static size_t room_for_command(const json_t *boxes)
{
    size_t widest = strlen("WORKSPACE");

    if (!isatty(STDOUT_FILENO))
        return SIZE_MAX;
    for (size_t i = 0; i < json_array_size(boxes); i++) {
        autofree char *place = place_of(json_array_get(boxes, i));
        widest = strlen(place) > widest ? strlen(place) : widest;
    }
    size_t used = FIXED_WIDTH + widest;
    size_t width = stdout_width();
    return used + SHORTEST_COMMAND > width ? SHORTEST_COMMAND : width - used;
}

static void print_table(const json_t *boxes)
{
    struct columns table = {0};
    size_t room = room_for_command(boxes);

    columns_row(&table, STYLE_HEADING, "RUN", "UP", "STATE", "WORKSPACE", "COMMAND");
    for (size_t i = 0; i < json_array_size(boxes); i++) {
        const json_t *status = json_array_get(boxes, i);
        uint64_t held = client_number(status, "held");
        autofree char *age = age_of(status);
        autofree char *waiting = xasprintf("%" PRIu64 " held", held);
        autofree char *place = place_of(status);
        autofree char *command = client_command(status);

        if (strlen(command) > room) {
            size_t end = room - strlen("...");
            while (end > 0 && (command[end] & 0xc0) == 0x80)
                end--;
            memcpy(command + end, "...", sizeof("..."));
        }
        columns_row(&table, held ? STYLE_WARNING : STYLE_PLAIN, client_string(status, "run"), age,
                    held ? waiting : client_string(status, "state"), place, command);
    }
    columns_print(&table);
}

int command_ps(const struct args *args)
{
    json_t *boxes = running_list();

    if (args->json)
        jsontext_print(json_incref(boxes), JSON_INDENT(2));
    else
        print_table(boxes);
    json_decref(boxes);
    return 0;
}
