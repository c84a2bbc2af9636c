/* SPDX-License-Identifier: MIT */
#include "policy/options.h"

#include <string.h>

#include "base/text.h"
#include "policy/agent.h"
#include "policy/agent_setup.h"
#include "policy/agent_sources.h"
#include "policy/difference.h"
#include "policy/from.h"
#include "policy/inner_sandbox.h"
#include "policy/login_spec.h"
#include "policy/machine.h"
#include "policy/panel_key.h"
#include "policy/provider.h"
#include "policy/push.h"
#include "policy/secret.h"
#include "policy/token_shape.h"
#include "policy/values.h"

#define MEMBER(name) offsetof(struct policy, name)
#define PATH_OPTION(flags, kind) (flags) | OPTION_FREE_TEXT, values_path, kind
#define PROFILE_OPTION(apply, kind) OPTION_FOR_PROFILES | OPTION_FREE_TEXT, apply, kind
#define SETUP_OPTION(key) OPTION_FOR_PROFILES | OPTION_FREE_TEXT, agent_setup_check, key

/* clang-format off */
const struct option_spec options[] = {
    {"allow", "RULE", "allow a host, address, request or @preset",
     OPTION_COMMON, values_rule, RULE_ALLOW},
    {"deny", "RULE", "refuse it, whatever allows it",
     OPTION_COMMON | OPTION_TIGHTENS, values_rule, RULE_DENY},
    {"allow-private", "RULE", "allow a name that resolves to a private range",
     0, values_rule, RULE_ALLOW_PRIVATE},
    {"offline", NULL, "drop every allow rule",
     OPTION_COMMON, values_switch, MEMBER(offline)},
    {"ask", NULL, "hold unlisted connections until you answer",
     0, values_switch, MEMBER(ask)},
    {"audit", NULL, "refuse nothing that a rule could allow, and log it",
     0, values_switch, MEMBER(audit)},
    {"panel-key", "KEY|none", "answers refusals in this terminal (default: ctrl-])",
     0, panel_key_check, 0},
    {"publish", "[HOSTPORT:]PORT", "show a server of the box on the host's loopback",
     0, values_publish, 0},
    {"proxy", "URL", "an HTTP or SOCKS5 proxy, or none",
     OPTION_FREE_TEXT, values_proxy, 0},
    {"ssh-agent", NULL, "forward the caller's ssh-agent",
     0, values_switch, MEMBER(ssh_agent)},
    {"push", "GLOB", "let git fetch, and push these branches",
     0, push_declare, 0},
    {"inspect", NULL, "open all TLS: check Host, and log each request",
     0, values_switch, MEMBER(inspect)},
    {"bpf", "auto|require|off", "the kernel's connect hook",
     0, values_choice, MEMBER(bpf)},

    {"workspace", "DIR", "the writable project (default: the git work tree)",
     OPTION_FREE_TEXT, NULL, 0},
    {"ro", "PATH", "show a host path read-only",
     PATH_OPTION(OPTION_COMMON, PATH_READ)},
    {"rw", "PATH", "show a host path writable",
     PATH_OPTION(OPTION_COMMON, PATH_WRITE)},
    {"ro-try", "PATH", "as --ro, if the path exists",
     OPTION_FREE_TEXT, NULL, 0},
    {"rw-try", "PATH", "as --rw, if the path exists",
     OPTION_FREE_TEXT, NULL, 0},
    {"hide", "PATH", "make a path unreadable and unwritable",
     PATH_OPTION(OPTION_COMMON | OPTION_TIGHTENS, PATH_HIDE)},
    {"hide-glob", "PATTERN", "hide what matches, in the syntax of .gitignore",
     OPTION_TIGHTENS | OPTION_FREE_TEXT, token_shape_check_glob, 0},
    {"dotenv", "mask|show|hide", "the project's untracked .env files",
     0, token_shape_check_dotenv, 0},
    {"protect", "PATH", "write-protect a path",
     PATH_OPTION(OPTION_TIGHTENS, PATH_PROTECT)},
    {"hold", "PATH", "keep changes to a path for `agentjail apply --held`",
     PATH_OPTION(0, PATH_HOLD)},
    {"unprotect", "PATH", "lift a path's write protection",
     PATH_OPTION(0, PATH_UNPROTECT)},
    {"home", "discard|keep", "keep the private home for the next run",
     0, values_choice, MEMBER(home)},
    {"review", NULL, "hold changes to the workspace for `agentjail apply`",
     0, values_switch, MEMBER(review)},
    {"from", "RUN|last", "as --review, going on with that pending review",
     0, from_declare, 0},
    {"snapshot", "yes|no", "remember the workspace, for `agentjail undo`",
     0, values_switch, MEMBER(snapshot)},
    {"env", "NAME[=VALUE]", "pass or set a variable",
     OPTION_COMMON | OPTION_FREE_TEXT, values_variable, 0},
    {"env-file", "FILE", "set the variables of a file of NAME=VALUE lines",
     OPTION_FREE_TEXT, NULL, 0},
    {"unset-env", "GLOB", "never pass these, whatever --env says",
     0, values_unset_variables, 0},
    {"keep-fd", "N", "hand this descriptor to the command",
     0, values_kept_fds, 0},

    {"secret", "NAME@HOST[,HOST]", "keep $NAME outside, and send it only to these hosts",
     OPTION_COMMON, secret_declare, 0},
    {"secret-from", "NAME=SOURCE", "take the value from file:PATH or cmd:COMMAND",
     OPTION_FREE_TEXT, secret_set_source, 0},
    {"secret-ttl", "NAME=DURATION", "after this long, mint it again or stop sending it",
     0, secret_set_ttl, 0},
    {"secret-revoke", "NAME=COMMAND", "run this with each retired value on its input",
     OPTION_FREE_TEXT, secret_set_revoke, 0},

    {"tier", "process|gvisor|vm", "the wall: namespaces, gVisor or a virtual machine",
     0, values_choice, MEMBER(tier)},
    {"vm-kernel", "FILE", "its kernel (default: the distribution's)",
     OPTION_FREE_TEXT, values_file, MEMBER(vm_kernel)},
    {"vm-modules", "DIR", "that kernel's modules",
     OPTION_FREE_TEXT, values_file, MEMBER(vm_modules)},
    {"vm-accel", "kvm|tcg", "hardware, or emulation, which is no wall",
     0, values_choice, MEMBER(vm_accel)},
    {"docker", NULL, "with --tier vm, a container engine of the box's own",
     0, values_switch, MEMBER(docker)},
    {"seccomp", "default|strict|nested|FILE", "the system calls allowed; FILE is Docker's JSON",
     OPTION_FREE_TEXT, values_seccomp, 0},
    {"proc", "private|host", "host keeps a container's masked /proc, and is weaker",
     0, values_choice, MEMBER(proc)},
    {"terminal", "filter|raw", "whether output may drive the terminal",
     0, values_choice, MEMBER(terminal)},
    {"timeout", "DURATION", "stop the command after this long, and exit 124",
     0, values_limit, LIMIT_TIMEOUT},
    {"die-with-parent", NULL, "end the box when the caller ends",
     0, values_switch, MEMBER(die_with_parent)},
    {"pids", "N", "the most processes and threads",
     0, values_limit, LIMIT_PIDS},
    {"memory", "SIZE", "the most memory, such as 2G",
     0, values_limit, LIMIT_MEMORY},
    {"cpus", "N", "the most processor time, such as 1.5",
     0, values_limit, LIMIT_CPUS},
    {"tmp-size", "SIZE", "room in /tmp and the other private folders",
     0, values_limit, LIMIT_TMP_SIZE},

    {"profile", "NAME", "an agent's profile, or none (default: the command's)",
     0, NULL, 0},
    {"policy", "FILE", "read more options from a file",
     OPTION_COMMON | OPTION_FREE_TEXT, NULL, 0},
    {"log", "FILE", "append the log here; - is stdout",
     OPTION_FREE_TEXT, values_log, 0},
    {"syslog", NULL, "also send each event to the system's log",
     0, values_switch, MEMBER(syslog)},
    {"fail-on-deny", NULL, "exit 123 if the command succeeds but was refused",
     0, values_switch, MEMBER(fail_on_deny)},
    {"fail-on-guard", NULL, "exit 122 if it succeeds but a guarded path changed",
     0, values_switch, MEMBER(fail_on_guard)},
    {"quiet", NULL, "leave refusals out of the exit summary",
     0, values_switch, MEMBER(quiet)},
    {"help", NULL, "show this help",
     OPTION_ARGUMENT_ONLY, NULL, 0},
    {"version", NULL, "show the version",
     OPTION_ARGUMENT_ONLY, NULL, 0},

    {"ceiling", "RULE", "in the machine's policy: the most that can be allowed",
     OPTION_FOR_PROFILES, values_ceiling, RULE_ALLOW},
    {"lock", "KEY, ...", "in the machine's policy: nothing else may set these",
     OPTION_FOR_PROFILES, machine_check_lock, 0},
    {"keep-logs", "DAYS", "how long the state folder's logs last, or forever",
     OPTION_FOR_PROFILES, values_keep_logs, 0},
    {"mute", "RULE", "keep its refusals out of the summary",
     OPTION_FOR_PROFILES, values_rule, RULE_MUTE},
    {"system", "PATH", "bind-mount a part of the system, if it exists",
     PATH_OPTION(OPTION_FOR_PROFILES, PATH_SYSTEM)},
    {"protect-if-exists", "PATH", "protect a project's file if it exists",
     PATH_OPTION(OPTION_FOR_PROFILES, PATH_PROTECT_IF_EXISTS)},
    {"hold-if-exists", "PATH", "hold a project's folder if it exists",
     PATH_OPTION(OPTION_FOR_PROFILES, PATH_HOLD_IF_EXISTS)},
    {"worktrees", "PATH", "leave an agent's worktrees out of a held folder",
     PATH_OPTION(OPTION_FOR_PROFILES, PATH_WORKTREES)},
    {"watch", "PATH", "report a change to it in the summary",
     PATH_OPTION(OPTION_FOR_PROFILES, PATH_WATCH)},
    {"watch-named", "FILE", "watch the project's scripts that this file names",
     OPTION_FOR_PROFILES | OPTION_FREE_TEXT, agent_watch_named, 0},
    {"config", "PATH", "bind-mount it read-only in the private home",
     PATH_OPTION(OPTION_FOR_PROFILES, PATH_CONFIG)},
    {"copy", "PATH", "copy it into the private home",
     PATH_OPTION(OPTION_FOR_PROFILES, PATH_COPY)},
    {"login", "PATH", "share this login with the private home",
     PATH_OPTION(OPTION_FOR_PROFILES, PATH_LOGIN)},
    {"login-token", "FIELD[@HOST,...]", "the box gets a placeholder for this field of the login",
     OPTION_FOR_PROFILES, login_spec_token, 0},
    {"login-show", "FIELD", "the box gets this field of the login as it is",
     OPTION_FOR_PROFILES, login_spec_show, 0},
    {"login-oauth", "URL [in ENTRY] ROLE=FIELD...", "where the login's tokens are refreshed",
     OPTION_FOR_PROFILES, login_spec_oauth, 0},
    {"login-lock", "PATH", "the folder that the agent makes while it refreshes",
     OPTION_FOR_PROFILES, login_spec_lock, 0},
    {"login-keychain", "HOST", "the login is Gemini CLI's encrypted file, with a key for this host",
     OPTION_FOR_PROFILES, login_spec_keychain, 0},
    {"login-pin", "FIELD[=TEXT]", "a box cannot change these fields of the real login",
     OPTION_FOR_PROFILES, values_words, MEMBER(login_pins)},
    {"token-shape", "SHAPE to HOST[,HOST]", "in files, mask the tokens of this shape",
     OPTION_FOR_PROFILES, token_shape_check, 0},
    {"token-file", "PATH", "mask the tokens in this file of settings",
     OPTION_FOR_PROFILES | OPTION_FREE_TEXT, token_shape_check_file, 0},
    {"dotenv-name", "NAME", "count files of these names as .env files",
     OPTION_FOR_PROFILES, token_shape_check_file, 0},
    {"located-at", "PATH to PLACE", "the real home's PATH is kept at PLACE",
     PATH_OPTION(OPTION_FOR_PROFILES, PATH_LOCATED_AT)},
    {"arguments", "WORDS", "put these after the name of the profile's command",
     OPTION_FOR_PROFILES | OPTION_FREE_TEXT, agent_arguments, 0},
    {"paste-image", "command|path", "how the agent gets the clipboard's image at Ctrl-V",
     OPTION_FOR_PROFILES, values_choice, MEMBER(paste_image)},
    {"briefing", "FILE...", "tell the model of the box, in its view of these instructions",
     PROFILE_OPTION(agent_check_briefing, 0)},
    {"resume", "WORDS ID or WORDS", "how the agent resumes a conversation, or its latest",
     PROFILE_OPTION(agent_check_resume, 0)},
    {"sandbox-key", "KEY... is|is-not VALUE...", "the setting that turns the agent's sandbox on",
     PROFILE_OPTION(inner_sandbox_check, SANDBOX_KEY)},
    {"settings-file", "FILE [as jsonc] [with OPTION...]", "a file of the agent's settings",
     PROFILE_OPTION(agent_sources_check, AGENT_SOURCE_FILE)},
    {"settings-value", "KEY=VALUE [with OPTION...]", "a default, or an option that is a setting",
     PROFILE_OPTION(agent_sources_check, AGENT_SOURCE_VALUE)},
    {"inner-sandbox", "WORD in FILE", "use the nested filter if the agent's settings say this",
     PROFILE_OPTION(inner_sandbox_check, SANDBOX_WORD)},
    {"provider", "HOST... [key KEY...] [if CONDITION...]", "a model provider that the agent knows",
     PROFILE_OPTION(provider_check_line, PROVIDER_HOSTS)},
    {"provider-url", "URL [key KEY...] [if CONDITION...]", "a provider that the user names",
     PROFILE_OPTION(provider_check_line, PROVIDER_URL)},
    {"service-url", "URL [key KEY...] [if CONDITION...]", "a server that the agent can do without",
     PROFILE_OPTION(provider_check_line, PROVIDER_SERVICE)},
    {"provider-needs", "THING... [or THING...] if CONDITION...", "stop unless the box gets these",
     PROFILE_OPTION(provider_check_line, PROVIDER_NEEDS)},
    {"left-out", "GLOB|PATH...", "have `explain` list these if the box lacks them",
     PROFILE_OPTION(difference_check_line, DIFFERENCE_LINE_LISTS)},
    {"warn-left-out", "GLOB...", "warn if the box lacks these variables",
     PROFILE_OPTION(difference_check_line, DIFFERENCE_LINE_WARNS)},
    {"warn-named", "FILE", "warn if the box lacks a variable that this file names",
     PROFILE_OPTION(difference_check_line, DIFFERENCE_LINE_NAMED)},
    {"json-default", "FILE OBJECT", "give the private home's FILE these fields if it lacks them",
     OPTION_FOR_PROFILES | OPTION_FREE_TEXT, agent_json_default, 0},
    {"follow", "FILE [as third-party] [in KEY...] [with OPTION...]", "let in what this file names",
     SETUP_OPTION(SETUP_FOLLOW)},
    {"follow-key", "KEY... as hook|command|policy|path|report|ignore", "what these settings hold",
     SETUP_OPTION(SETUP_FOLLOW_KEY)},
    {"safety-key", "KEY...", "a box must not miss a change to these settings",
     SETUP_OPTION(SETUP_SAFETY_KEY)},
    {"history", "~/PATH [by field NAME|by file NAME|as shared]", "copy in this project's part of it",
     SETUP_OPTION(SETUP_HISTORY)},
    {"root-owned", "/PATH", "let an agent that runs on Node see who owns it",
     SETUP_OPTION(SETUP_ROOT_OWNED)},
    {"toolchain", "PATH", "bind-mount it when PATH leads there",
     PATH_OPTION(OPTION_FOR_PROFILES, PATH_TOOLCHAIN)},
    {"toolchain-secret", "PATH", "never mount it as part of a toolchain",
     PATH_OPTION(OPTION_FOR_PROFILES, PATH_TOOLCHAIN_SECRET)},
    {"git-setting", "NAME", "pass these of the user's git settings",
     OPTION_FOR_PROFILES, values_words, MEMBER(git_settings)},
    {"ca-variable", "NAME", "pass a variable with the CA certificates that it names",
     OPTION_FOR_PROFILES, values_words, MEMBER(ca_variables)},
    {"write", "PATH with LINE", "add a line to a file that is made in the private home",
     OPTION_FOR_PROFILES | OPTION_FREE_TEXT, values_written_line, 0},
    {"learn", "apt|cargo|go|maven|npm|pip", "in a preset: read the user's registries",
     OPTION_FOR_PROFILES, values_preset_only, 0},
    {"otherwise", "RULE", "in a preset: allow this if no mirror was found",
     OPTION_FOR_PROFILES, values_preset_only, 0},

    /* Older names of four keys above. */
    {"guard", "PATH", "the same as protect-if-exists",
     PATH_OPTION(OPTION_FOR_PROFILES, PATH_PROTECT_IF_EXISTS)},
    {"mixed", "PATH", "the same as copy",
     PATH_OPTION(OPTION_FOR_PROFILES, PATH_COPY)},
    {"moved", "PATH to PLACE", "the same as located-at",
     PATH_OPTION(OPTION_FOR_PROFILES, PATH_LOCATED_AT)},
    {"seed", "PATH with LINE", "the same as write",
     OPTION_FOR_PROFILES | OPTION_FREE_TEXT, values_written_line, 0},
    {NULL, NULL, NULL, 0, NULL, 0},
};
/* clang-format on */

const struct option_spec *options_find(const char *name)
{
    /* Lines in a row mostly share their key. */
    static const struct option_spec *last = options;

    if (string_equal(last->name, name))
        return last;
    for (const struct option_spec *option = options; option->name; option++)
        if (*option->name == *name && string_equal(option->name, name))
            return last = option;
    return NULL;
}

/* Levenshtein's distance, over the first bytes of `typed`. */
static size_t distance(const char *typed, const char *name)
{
    size_t row[33];
    size_t length = strnlen(typed, ARRAY_LEN(row) - 1);

    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *name; name++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (typed[i - 1] != *name);
            size_t shifted = 1 + (row[i] < row[i - 1] ? row[i] : row[i - 1]);
            diagonal = row[i];
            row[i] = replaced < shifted ? replaced : shifted;
        }
    }
    return row[length];
}

const char *options_nearest(const char *name)
{
    const char *nearest = options[0].name;

    for (const struct option_spec *option = options; option->name; option++)
        if (distance(name, option->name) < distance(name, nearest))
            nearest = option->name;
    return nearest;
}

struct arguments policy_split_arguments(char **argv)
{
    struct arguments arguments = {0};

    for (; *argv && **argv == '-' && !string_equal(*argv, "--"); argv++) {
        const char *word = string_equal(*argv, "-h") ? "help" : *argv + strspn(*argv, "-");
        autofree char *name = xstrndup(word, strcspn(word, "="));
        const struct option_spec *option = options_find(name);
        const char *value = strchr(word, '=');

        if (!option || (!string_after(*argv, "--") && !string_equal(*argv, "-h")))
            die("unknown option \"%.*s\" (did you mean \"--%s\"?)", (int)strcspn(*argv, "="), *argv,
                options_nearest(name));
        if (value)
            value++;
        else if (option->argument && argv[1] && !string_after(argv[1], "--"))
            value = *++argv;
        if (option->argument && (!value || !*value))
            die("--%s needs a value: --%s %s", name, name, option->argument);
        if (value && !*value)
            die("--%s takes yes or no after \"=\", or stands alone", name);
        vec_push(&arguments.lines, (struct line){option, xstrdup(value ? value : ""),
                                                 xstrdup(ORIGIN_COMMAND_LINE), LAYER_COMMAND_LINE});
    }
    argv += string_equal(*argv, "--");
    arguments.command = *argv ? argv : NULL;
    return arguments;
}

char *policy_line_text(const struct line *line)
{
    const char *name = line->option->name;
    const char *value = *line->value ? line->value : "yes";
    const char *equals = line->option->apply == values_variable ? strchr(value, '=') : NULL;
    autofree char *redacted = secret_redact(line);

    if (line->option->apply == values_proxy && strchr(value, '@'))
        return xasprintf("%s = http://...%s", name, strrchr(value, '@'));
    if (equals)
        return xasprintf("%s = %.*s=...", name, (int)(equals - value), value);
    return xasprintf("%s = %s", name, redacted ? redacted : value);
}
