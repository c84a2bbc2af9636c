#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/process.h"
#include "base/text.h"
#include "cli/commands.h"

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
    static struct args args;
    const struct subcommand *command = commands_find(*words);
    struct error error;

    if (string_equal(*words, "--complete"))
        return command_complete(words + 1);
    if (!command)
        return command_run(words);
    if (asks_for_help(words + 1)) {
        command_help(command);
        return 0;
    }
    if (!parser_parse(command, words + 1, &args, &error))
        die_error(&error);
    return command->run(&args);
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
