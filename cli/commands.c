/* SPDX-License-Identifier: MIT */
#include "cli/commands.h"

#include <stdio.h>

#include "base/text.h"

/* agentjail has the table for its names and for --help. Only agentjail-tools has the functions. */
#ifdef WITHOUT_FUNCTIONS
#define CALLS(function) NULL
#else
#define CALLS(function) function
#endif

/* clang-format off */
#define FIELD(name) offsetof(struct args, name)
#define SWITCH(field, flag, help) {PARAMETER_SWITCH, FIELD(field), flag, NULL, help, NULL}
#define VALUE(field, flag, value, help) {PARAMETER_VALUE, FIELD(field), flag, value, help, NULL}
#define OPERAND(kind, field, value, help) {PARAMETER_##kind, FIELD(field), NULL, value, help, NULL}
#define TAKES(...) (const struct parameter[]){__VA_ARGS__, {0}}

#define JSON SWITCH(json, "--json", "print JSON")
#define RUN OPERAND(OPTIONAL, run, "RUN", "an id or its start; default: the workspace's newest")
#define HELD SWITCH(held, "--held", "take the workspace's held changes instead")
#define HELD_PATHS OPERAND(REST, rest, "[PATH]...", "with --held: only these paths")
#define RULE OPERAND(REQUIRED, rule, "RULE", "a rule, or several joined with commas")
#define WORKSPACE VALUE(workspace, "--workspace", "DIR", "the project; default: the current one")

const struct subcommand subcommands[] = {
    {"explain", CALLS(command_explain), "show what such a run could reach and change", TAKES(
        JSON,
        OPERAND(RUN_OPTIONS, rest, "[OPTION]... [-- COMMAND]", "as for a run"))},
    {"doctor", CALLS(command_doctor), "check what this machine can enforce", TAKES(JSON)},
    {"init", CALLS(command_init), "write and trust a .agentjail.conf for the project", TAKES(
        SWITCH(yes, "--yes", "do not ask"),
        WORKSPACE)},
    {"shim", CALLS(command_shim), "make a command's plain name start in a box", TAKES(
        OPERAND(REQUIRED, name, "NAME", "a command, such as claude"),
        SWITCH(remove, "--remove", "undo that"))},
    {"trust", CALLS(command_trust), "approve .agentjail.conf and agents' sandbox settings", TAKES(
        SWITCH(revoke, "--revoke", "withdraw the approval"),
        WORKSPACE)},
    {"log", CALLS(command_log), "show a run's log, or the rules that it lacked", TAKES(
        RUN,
        {PARAMETER_SWITCH, FIELD(follow), "--follow", NULL, "go on until the run ends", "-f"},
        SWITCH(denied, "--denied", "show only what was refused"),
        SWITCH(suggest, "--suggest", "print policy lines that would allow it"),
        SWITCH(list, "--list", "list the recorded runs instead"),
        JSON)},
    {"report", CALLS(command_report), "sum up any number of logs", TAKES(
        SWITCH(markdown, "--markdown", "print Markdown, as for a job's summary"),
        JSON,
        OPERAND(REST, rest, "FILE...", "logs, or folders of them; - is stdin"))},
    {"ps", CALLS(command_ps), "list the running boxes", TAKES(JSON)},
    {"stop", CALLS(command_stop), "end a running box", TAKES(RUN)},
    {"allow", CALLS(command_allow), "let a running box reach more", TAKES(
        SWITCH(private_too, "--private", "let the name resolve to a private range"),
        RULE, RUN)},
    {"deny", CALLS(command_deny), "let a running box reach less, and cut connections", TAKES(RULE, RUN)},
    {"exec", CALLS(command_exec_in_box), "run a command, by default a shell, in a running box", TAKES(
        RUN,
        OPERAND(REST, rest, "[-- COMMAND]", "with its arguments"))},
    {"publish", CALLS(command_publish), "show a running box's port on the host's loopback", TAKES(
        OPERAND(REQUIRED, port, "[HOSTPORT:]PORT", "the box's port, and the host's if it differs"),
        RUN)},
    {"share", CALLS(command_share), "show a running box one more path", TAKES(
        SWITCH(writable, "--rw", "let it write there too"),
        OPERAND(REQUIRED, path, "PATH", "a file or a folder"),
        RUN)},
    {"watch", CALLS(command_watch), "show a box's connections, and answer --ask", TAKES(RUN, JSON)},
    {"diff", CALLS(command_diff), "show the changes of a --review run, or the held ones", TAKES(
        RUN,
        SWITCH(list, "--list", "list the changed paths"),
        SWITCH(patch, "--patch", "print an exact patch for `git apply`"),
        JSON, HELD, HELD_PATHS)},
    {"apply", CALLS(command_apply), "write reviewed or held changes to the workspace", TAKES(
        RUN,
        SWITCH(force, "--force", "overwrite what the host has changed too"),
        VALUE(branch, "--branch", "NAME", "make a new branch, and leave the work tree alone"),
        HELD, HELD_PATHS)},
    {"discard", CALLS(command_discard), "delete a review's changes, or the held ones", TAKES(
        RUN,
        SWITCH(force, "--force", "even if they are partly applied, or damaged"),
        HELD, HELD_PATHS)},
    {"undo", CALLS(command_undo), "put back what a run changed", TAKES(
        RUN,
        SWITCH(list, "--list", "only list the run's changes"),
        SWITCH(json, "--json", "only list them, as JSON"),
        SWITCH(force, "--force", "overwrite later work too"),
        OPERAND(REST, rest, "[-- PATH...]", "only these paths"))},
    {"attest", CALLS(command_attest), "make or check an in-toto statement of a run", TAKES(
        RUN,
        VALUE(verify, "--verify", "FILE", "check this statement instead of making one"),
        VALUE(key, "--key", "FILE", "the SSH key to sign with, or the one to require"),
        VALUE(log, "--log", "FILE", "read this log instead of the recorded one"),
        SWITCH(json, "--json", "no effect: a statement is always JSON"))},
    {"sign-in", CALLS(command_sign_in), "list, accept or discard the sign-ins that boxes made", TAKES(
        VALUE(accept, "--accept", "ID", "store this one in your real login"),
        VALUE(discard, "--discard", "ID", "delete this one"))},
    {"store", CALLS(command_store), "list what agentjail keeps, and its size", TAKES(
        SWITCH(prune, "--prune", "delete old snapshots, and deleted workspaces' homes"),
        JSON)},
    {"reset", CALLS(command_reset), "delete this workspace's kept homes", TAKES(WORKSPACE)},
    {0},
};
/* clang-format on */

const struct subcommand *commands_find(const char *name)
{
    for (const struct subcommand *command = subcommands; command->name; command++)
        if (string_equal(name, command->name))
            return command;
    return NULL;
}

int commands_finish(int status)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        die_errno("cannot write the output");
    return status;
}
