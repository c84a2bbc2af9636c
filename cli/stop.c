/* agentjail stop: returns once the run has ended and its log is complete. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "cli/commands.h"
#include "tools/control_client.h"

enum {
    PATIENCE_MS = 60000,
};

int command_stop(const struct args *args)
{
    struct live live = live_choose(args->run);
    struct error error;

    if (live_is_suspended(&live))
        kill(live.supervisor, SIGCONT);
    json_t *reply = live_request(&live, "stop", "", &error);
    if (!reply)
        die_error(&error);
    json_decref(reply);
    while (live_receive(&live, PATIENCE_MS))
        text_clear(&live.input);
    if (errno == ETIMEDOUT)
        die_with_fix(error_of("the run %s has not ended after a minute", live.id), "kill -KILL %d",
                     live.supervisor);
    printf("Stopped %s.\n", live.id);
    live_close(&live);
    return 0;
}
