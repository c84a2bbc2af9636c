#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/process.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/complete.h"

/* clang-format off */
const struct subcommand subcommands[] = {
    {"explain", "[--json] [OPTION]... [-- COMMAND]",
     "show what such a run could reach and change", command_explain},
    {"doctor", "[--json]",
     "check what this machine can enforce", command_doctor},
    {"trust", "[--revoke] [--workspace DIR]",
     "approve the workspace's .agentjail.conf", command_trust},
    {"log", "[RUN] [--follow] [--denied] [--suggest] [--json] | --list",
     "show a run's log, or the rules that it lacked", command_log},
    {"ps", "[--json]",
     "list the running boxes", command_ps},
    {"stop", "[RUN]",
     "end a running box", command_stop},
    {"allow", "[--private] RULE [RUN]",
     "let a running box reach more", command_allow},
    {"deny", "RULE [RUN]",
     "let it reach less, and cut its connections there", command_deny},
    {"watch", "[RUN] [--json]",
     "show its connections, and answer --ask", command_watch},
    {"diff", "[RUN] [--list | --json]",
     "show the changes of a --review run", command_diff},
    {"apply", "[RUN] [--force]",
     "carry them over to the workspace", command_apply},
    {"discard", "[RUN] [--force]",
     "throw them away", command_discard},
    {"attest", "[RUN | --verify FILE] [--key SSH_KEY] [--log FILE]",
     "make or check an in-toto statement of a run", command_attest},
    {"reset", "[--workspace DIR]",
     "delete this workspace's kept homes", command_reset},
    {NULL, NULL, NULL, NULL},
};
/* clang-format on */

/* If one were closed, the next file opened would take its place, and the box would inherit it. */
static void open_standard_streams(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            die("cannot open /dev/null in place of closed descriptor %d", fd);
}

static bool asks_for_help(char **words)
{
    for (; *words && !string_equal(*words, "--"); words++)
        if (string_equal(*words, "--help") || string_equal(*words, "-h"))
            return true;
    return false;
}

static int dispatch(char **words)
{
    if (*words && string_equal(*words, "--complete"))
        return command_complete(words + 1);
    for (const struct subcommand *command = subcommands; *words && command->name; command++) {
        if (!string_equal(*words, command->name))
            continue;
        if (!asks_for_help(words + 1))
            return command->run(words + 1);
        printf("Usage: agentjail %s %s\n  %s\n", command->name, command->arguments, command->help);
        return 0;
    }
    return command_run(words);
}

int main(int argc, char **argv)
{
    process_note_arguments(argv);
    open_standard_streams();

    int status = dispatch(argv + (argc > 0));
    if (fflush(stdout) != 0 || ferror(stdout))
        die_errno("cannot write the output");
    return status;
}
