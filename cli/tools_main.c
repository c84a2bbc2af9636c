/* SPDX-License-Identifier: MIT */
/* agentjail-tools: the subcommands. agentjail starts it, with its own path as the first word. */
#include "base/process.h"
#include "base/text.h"
#include "cli/commands.h"
#include "host/install.h"

static bool asks_for_help(char **words)
{
    for (; *words && !string_equal(*words, "--"); words++)
        if (string_equal(*words, "--help") || string_equal(*words, "-h"))
            return true;
    return false;
}

static int dispatch(const struct subcommand *command, char **words)
{
    static struct args args;
    struct error error;

    if (asks_for_help(words)) {
        command_help(command);
        return 0;
    }
    if (!parser_parse(command, words, &args, &error))
        die_error(&error);
    return command->run(&args);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : NULL;
    const struct subcommand *command = commands_find(name);

    if ((!command && !string_equal(name, "--complete")) || *argv[0] != '/' ||
        string_ends_with(argv[0], "/" TOOLS_PROGRAM))
        die(TOOLS_PROGRAM " is a part of agentjail, and is not run by hand");
    process_note_arguments(argv);
    install_set_executable(argv[0]);
    return commands_finish(command ? dispatch(command, argv + 2) : command_complete(argv + 2));
}
