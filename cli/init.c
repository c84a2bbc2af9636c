/* SPDX-License-Identifier: MIT */
/* agentjail init */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/columns.h"
#include "base/file.h"
#include "base/path.h"
#include "cli/commands.h"
#include "cli/confirm.h"
#include "cli/proposal.h"
#include "host/host.h"
#include "plan/workspace.h"
#include "policy/trust.h"
#include "tools/approval.h"
#include "tools/log/runs.h"

static void refuse_to_replace(const char *path)
{
    struct stat info;

    if (lstat(path, &info) < 0)
        return;
    fflush(stdout);
    if (S_ISDIR(info.st_mode) && (info.st_mode & S_ISVTX))
        die_with_fix(error_of("%s cannot be written while a box runs in this workspace", path),
                     "end that box first; meanwhile, use `agentjail allow RULE`");
    die_with_fix(error_of("%s exists already, and was not changed", path),
                 "copy the lines that you want into it, and run `agentjail trust`");
}

static void write_new(const char *path, const struct text *contents)
{
    autoclose int fd = file_open_exact(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0666);

    if (fd >= 0 && file_write_all(fd, contents->data, contents->length))
        return;
    int cause = errno;
    if (fd >= 0)
        unlink(path);
    errno = cause;
    die_errno("cannot write %s", path);
}

int command_init(const struct args *args)
{
    static struct approval approval;

    approval.workspace = runs_workspace(args->workspace);
    workspace_check(approval.workspace);
    host_add_writable(approval.workspace);
    autofree char *path = path_join(approval.workspace, TRUST_FILE);

    approval.policy = proposal_make(approval.workspace);
    approval.has_policy = true;
    stdout_write(&approval.policy);
    refuse_to_replace(path);
    approval_check_policy(&approval);
    if (!args->yes && !confirm_can_ask()) {
        report_with_fix(error_of("nothing was written"), "agentjail init --yes");
        return 1;
    }
    if (!args->yes && !confirm_ask("\nWrite this to " TRUST_FILE ", and trust it?")) {
        puts("Nothing was written.");
        return 1;
    }
    write_new(path, &approval.policy);
    approval_record(&approval);
    puts("\n" TRUST_FILE " is written and trusted.");
    return 0;
}
