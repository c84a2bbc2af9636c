/* SPDX-License-Identifier: MIT */
#include "plan/survey.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "host/host.h"
#include "host/places.h"

enum {
    LIMIT_MS = 10000,
    LIMIT_BYTES = 64 << 20,
};

/* git takes these from the environment. The scanner gets no other variable. */
static const char *const setting_variables[] = {
    "GIT_CONFIG_*=*",
    "GIT_TEMPLATE_DIR=*",
    "XDG_CONFIG_HOME=*",
    "PWD=*",
};
static const char *const command_variables[] = {
    "GIT_SSH_COMMAND",     "GIT_SSH",     "GIT_PROXY_COMMAND",
    "GIT_ASKPASS",         "SSH_ASKPASS", "GIT_EDITOR",
    "GIT_SEQUENCE_EDITOR", "VISUAL",      "EDITOR",
    "GIT_PAGER",           "PAGER",       "GIT_EXTERNAL_DIFF",
};

static struct scan own = {.mode = SCANNER_EVERYWHERE};
static struct scan *scanner = &own;
static char *git_folder;
static struct git_user git_user;

struct scan *survey_scanner(void)
{
    return scanner;
}

void survey_use(struct scan *other)
{
    scanner = other ?: &own;
}

void survey_close(void)
{
    scan_close(scanner);
}

static void begin(const struct plan *plan, enum scanner_job_type type, struct text *request,
                  char *(*answer)(const struct scanner_question *question))
{
    autofree char *home = xasprintf("HOME=%s", places_home());

    scope_add(request, SCOPE_VARIABLE, home);
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < ARRAY_LEN(setting_variables); i++)
            if (**variable == *setting_variables[i] &&
                fnmatch(setting_variables[i], *variable, 0) == 0)
                scope_add(request, SCOPE_VARIABLE, *variable);
    scope_add(request, SCOPE_WORKSPACE, plan->policy->workspace);
    scope_add(request, SCOPE_REAL_HOME, plan->home);
    vec_each (place, host_writable_places())
        scope_add(request, SCOPE_WRITABLE, *place);
    scan_begin(scanner, &(struct scan_job){.type = type,
                                           .request = request,
                                           .limit_ms = LIMIT_MS,
                                           .limit_bytes = LIMIT_BYTES,
                                           .answer = answer});
}

static struct reader await_reply(void)
{
    if (scan_wait(scanner))
        return scan_reply(scanner);
    if (scanner->refused)
        die_error(&scanner->error);
    die_because(&scanner->error, "cannot work out which of git's files to protect");
}

static _Noreturn void refuse_reply(void)
{
    die("cannot work out which of git's files to protect: the scanner's reply is malformed");
}

/* This mount adds access, so the scanner's word alone is not enough for it. */
static bool is_repository_around(const char *repository, const char *folder, const char *home)
{
    autofree char *head = path_join(repository, "HEAD");

    return path_within(folder, repository) && !path_within(home, repository) && path_exists(head);
}

void survey_plan_repository(struct plan *plan)
{
    autofree char *entry = path_join(plan->policy->workspace, ".git");
    autotext struct text request = {0};
    struct git_location found;
    struct stat info;

    if (lstat(entry, &info) < 0)
        return;
    if (S_ISDIR(info.st_mode)) {
        git_folder = take_memory(&entry);
        return;
    }
    begin(plan, SCANNER_LOCATE, &request, NULL);
    struct reader reply = await_reply();
    if (!record_take(&reply, &git_location_record, &found))
        refuse_reply();
    git_folder = found.folder ? xstrdup(found.folder) : NULL;
    if (!git_folder || host_box_writes(git_folder))
        return;
    if (found.repository && is_repository_around(found.repository, git_folder, plan->home)) {
        /* The user's own --ro stands. */
        const struct mount *mount = plan_covering(plan, found.repository);
        if (!mount || mount->purpose != FOR_USER || !string_equal(mount->target, found.repository))
            plan_show(plan, found.repository, MOUNT_WRITE, FOR_WORKSPACE, NULL);
    } else if (!plan_shows(plan, git_folder)) {
        report_with_fix(
            error_of("git will not work in the box: .git leads to %s, which does not point back",
                     git_folder),
            "if that is this project's repository, run `git worktree repair`, or show it with "
            "--rw");
    }
}

const char *survey_git_folder(void)
{
    return git_folder;
}

void survey_begin(const struct plan *plan, char *(*answer)(const struct scanner_question *question))
{
    autotext struct text request = {0};

    for (size_t i = 0; i < ARRAY_LEN(command_variables); i++)
        if (getenv(command_variables[i]))
            scope_add(&request, SCOPE_COMMAND, getenv(command_variables[i]));
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_WRITE &&
            (mount->purpose == FOR_WORKSPACE || mount->purpose == FOR_USER))
            scope_add(&request, SCOPE_PROJECT, mount->source);
    vec_each (pattern, &plan->policy->git_settings)
        scope_add(&request, SCOPE_GIT_SETTING, *pattern);
    if (plan->policy->ssh_agent)
        scope_add(&request, SCOPE_SSH_AGENT, "");
    if (plan->policy->review)
        scope_add(&request, SCOPE_REVIEW, "");
    begin(plan, SCANNER_SURVEY, &request, answer);
}

void survey_finish(void (*visit)(const struct git_path *found, void *context), void *context)
{
    struct reader reply = await_reply();

    for (struct git_path found; record_take(&reply, &git_path_record, &found);) {
        if (*found.path != '/')
            refuse_reply();
        visit(&found, context);
    }
    if (!record_take(&reply, &git_user_record, &git_user) || !record_all_taken(&reply))
        refuse_reply();
}

const struct git_user *survey_git_user(void)
{
    return &git_user;
}
