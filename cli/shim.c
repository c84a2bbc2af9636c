/* SPDX-License-Identifier: MIT */
/* agentjail shim */
#include "host/shim.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/commands.h"
#include "host/host.h"
#include "host/install.h"
#include "host/places.h"
#include "plan/plan.h"
#include "plan/session.h"

static void check_name(const char *name)
{
    /* agentjail, or the shim itself, needs these before there is a box. */
    static const char *const needed[] = {"agentjail", "sh", "bash", "env", "git", "ssh", "node"};

    for (const char *at = name; at == name || *at; at++)
        if (!isalnum((unsigned char)*at) && (at == name || !strchr("._+-", *at)))
            die_with_fix(error_of("\"%s\" is not a command's bare name", name),
                         "give one such as claude");
    for (size_t i = 0; i < ARRAY_LEN(needed); i++)
        if (string_equal(name, needed[i]))
            die_with_fix(error_of("%s cannot have a shim, since a box's start may need it", name),
                         "use a shell alias for `agentjail -- %s`", name);
}

/* The spelling on PATH outlives an upgrade, where the canonical path may hold a version. */
static char *own_path(void)
{
    autofree char *found = host_find_program("agentjail", NULL);
    autofree char *real = found ? path_canonical(found) : NULL;

    return xstrdup(string_equal(real, install_executable()) ? found : install_executable());
}

/* No variable says "in a box", since one that leaked out would turn the shim off. */
static struct text script_for(const char *name)
{
    autofree char *program = own_path();
    struct text script = {0};

    text_printf(&script,
                SHIM_START "`agentjail shim %s --remove` deletes it.\nname=%s\n"
                           "if [ ! -e " PLAN_RUN_DIR "/denied ]; then\n"
                           "    if [ \"${AGENTJAIL_SHIM-}\" = \"$name\" ]; then\n"
                           "        echo \"agentjail: starting a box needs $name, which has a "
                           "shim; name it by its full path\" >&2\n"
                           "        exit 125\n"
                           "    fi\n"
                           "    AGENTJAIL_SHIM=$name exec ",
                name, name);
    text_add_shell(&script, program);
    text_add(&script, " -- \"$name\" \"$@\"\n"
                      "fi\n"
                      "rest=$PATH:\n"
                      "while [ -n \"$rest\" ]; do\n"
                      "    program=${rest%%:*}/$name rest=${rest#*:}\n"
                      "    [ \"$program\" -ef \"$0\" ] && program=$program" SHIM_MOVED "\n"
                      "    [ -f \"$program\" ] && [ -x \"$program\" ] && exec \"$program\" \"$@\"\n"
                      "done\n"
                      "echo \"agentjail: $name: command not found in the box\" >&2\n"
                      "exit 127\n");
    return script;
}

static int remove_shim(const char *name, const char *path, const char *moved)
{
    struct stat info;

    if (!shim_is_at(path))
        die("%s is not a shim of agentjail's, so nothing was removed", path);
    bool restores = lstat(moved, &info) == 0;
    if ((restores ? rename(moved, path) : unlink(path)) < 0)
        die_errno("cannot remove %s", path);
    printf("`%s` no longer starts in a box.%s\n", name,
           restores ? " The program is back in its place." : "");
    return 0;
}

static void add_shim(const char *name, const char *path, const char *moved)
{
    autofree char *real = shim_search(name, false);
    autofree char *parent = path_parent(path);
    autotext struct text script = script_for(name);
    struct error error;
    struct stat info;
    bool displaces = lstat(path, &info) == 0 && !shim_is_at(path);

    if (!real && !displaces)
        die_with_fix(error_of("there is no %s on PATH", name), "install it first");
    if (!host_trusts(parent, HOST_TRUSTED, &error))
        die_because(&error, "a shim in %s would not be safe", parent);
    if (displaces && S_ISDIR(info.st_mode))
        die("%s is a folder", path);
    autoclose int folder = host_make_folder(parent);
    /* After an update has replaced a shim, the link that was moved aside before is outdated. */
    if (displaces && lstat(moved, &info) == 0 && S_ISLNK(info.st_mode))
        unlink(moved);
    if (folder < 0)
        die_errno("cannot create %s", parent);
    /* A second name, so that no failure leaves the command missing. */
    if (displaces && linkat(AT_FDCWD, path, AT_FDCWD, moved, 0) < 0)
        die_with_fix(error_of("cannot keep %s as %s: %s", path, moved, strerror(errno)),
                     "move one of them away");
    if (!file_replace(folder, name, &script, 0755))
        die_errno("cannot write %s", path);
    if (displaces)
        printf("The program that was there is now %s. Its installer or updater, run outside a "
               "box,\nmay replace the shim; then run this again.\n",
               moved);
}

int command_shim(const struct args *args)
{
    check_name(args->name);
    session_enter();
    autofree char *path = xasprintf("%s/.local/bin/%s", places_home(), args->name);
    autofree char *moved = xasprintf("%s" SHIM_MOVED, path);

    if (args->remove)
        return remove_shim(args->name, path, moved);
    add_shim(args->name, path, moved);
    autofree char *first = shim_search(args->name, true);
    if (first && shim_is_at(first))
        printf("`%s` now starts in a box, through %s.\nIn shells that are open, run `hash -r`.\n",
               args->name, path);
    else
        report_with_fix(
            error_of("%s is written, but `%s` does not start in a box yet: PATH leads "
                     "to %s",
                     path, args->name, first ?: "no such command"),
            "end your shell's start-up file with: export PATH=\"$HOME/.local/bin:$PATH\"");
    return 0;
}
