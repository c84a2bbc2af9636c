/* SPDX-License-Identifier: MIT */
#include "supervisor/protect/audit.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/loop.h"
#include "base/path.h"
#include "host/host.h"
#include "plan/protect.h"
#include "plan/share_plan.h"
#include "plan/survey.h"
#include "review/held_stale.h"
#include "supervisor/ending.h"
#include "supervisor/protect/config_run.h"
#include "supervisor/protect/findings.h"
#include "supervisor/protect/recheck.h"
#include "supervisor/protect/stub.h"

enum {
    LIMIT_MS = 10000,
    LIMIT_BYTES = 16 << 20,
};

/* A finding's detail goes between the two parts, if there are two. */
static const char *const reasons[FINDING_KIND_COUNT][2] = {
    [FOUND_CHANGE] = {"", " while the box ran"},
    [FOUND_CHANGE_IN_GAP] = {"", " at a moment when it was unprotected"},
    [FOUND_REPLACED] = {"was replaced, which left it unprotected for a moment"},
    [FOUND_REPLACED_BY_LINK] = {"became a symlink, so nothing in it was protected"},
    [FOUND_REPLACED_HIDDEN] = {"was written anew, which left it in view for a moment"},
    [FOUND_REPLACED_SETTING] = {"was replaced, and its new ", " can run commands"},
    [FOUND_REPLACED_TOO_LARGE] = {"was replaced, and is too large to check"},
    [FOUND_REPLACED_HARD_LINK] = {"was replaced, and has a hard link that stays writable"},
    [FOUND_OPEN_WRITER] = {"was still open for writing when it was protected again"},
    [FOUND_HARD_LINK] = {"changed, and has a hard link that the box may have written"},
    [FOUND_NEXT_WORKSPACE] =
        {"makes its folder the next run's workspace, without this one's policy"},
    [FOUND_REDIRECT] = {"now leads git to another repository's config and hooks"},
    [FOUND_LOST_WORKTREE] =
        {"was a worktree only in the box, and git still lists it; run `git worktree prune`"},
    [FOUND_HALF_REMOVED] = {"is a worktree that the box could only half remove; delete it, and run "
                            "`git worktree prune`"},
    [FOUND_HOOK] = {"is a new git hook"},
    [FOUND_SCRIPT] = {"was written while the box ran, and a git setting runs it"},
    [FOUND_SETTING] = {"is a git config whose ", " can run commands"},
    [FOUND_STALE_FILE] = {RECHECK_NOT_UPDATED},
    [FOUND_LEFT_SPARSE] = {"is left from a git that was killed; `git checkout` in a box removes "
                           "it and its skip-worktree bits"},
    [FOUND_STALE_ENTRY] = {"changed in its worktree's index; see `git diff --cached` there"},
    [FOUND_IN_WORKTREE] = {"written while the box ran, and differs from the main tree's"},
    [UNCHECKED_PROC] = {"leads git through /proc, so it was not checked"},
    [UNCHECKED_HOOKS] = {"holds too many git hooks to check"},
    [UNCHECKED_CONFIG] = {"is a git config that is too large to check"},
    [UNCHECKED_MODULES] = {"holds too many submodules to check"},
    [UNCHECKED_GITMODULES] = {"is too large, so the submodules that it lists were not checked"},
    [UNCHECKED_INDEX] = {"", ", so the repositories that it lists were not checked"},
    [UNCHECKED_SPARSE] = {"is in git's sparse index but cannot be listed, so it was not checked"},
    [UNCHECKED_REPOSITORIES] = {"has too many embedded repositories to check"},
    [UNCHECKED_BASELINE] = {"took too long to record at the start, so it was not fully checked"},
    [UNCHECKED_FOLDERS] = {"has more or deeper changed folders than could be checked"},
    [UNCHECKED_TREE] = {"is too large or too deep to check"},
    [UNCHECKED_UNREADABLE] = {"has become unreadable, so it was not checked"},
    [UNCHECKED_UNLISTED] = {"can be entered but not listed, so it was not checked"},
};

struct moment {
    struct timespec time;
    uint64_t ms;
};

struct share_audit {
    struct scan scanner;
    struct moment started;
    /* The scanner takes the folder for a workspace, which the box has at its own path. */
    struct plan plan;
    struct policy policy;
    struct protections protections;
};

static struct moment run_started;

static struct moment now(void)
{
    struct moment moment = {.ms = loop_now()};

    /* Files are stamped by this clock, or by a finer one that is never behind it. */
    clock_gettime(CLOCK_REALTIME_COARSE, &moment.time);
    return moment;
}

static bool is_guarded(const struct policy_path *line)
{
    return line->kind == PATH_PROTECT || line->kind == PATH_PROTECT_IF_EXISTS ||
           line->kind == PATH_HOLD || line->kind == PATH_HOLD_IF_EXISTS || line->kind == PATH_WATCH;
}

static void add_policy(struct text *request, const struct policy *policy)
{
    scope_add(request, SCOPE_FOLDER, policy->folder);
    vec_each (line, &policy->paths) {
        if (line->kind == PATH_UNPROTECT)
            scope_add(request, SCOPE_UNPROTECTED, line->path);
        if (protect_names_in_subfolders(policy, line))
            scope_add(request, SCOPE_NAME, path_name(line->path));
        else if (is_guarded(line) && path_within(line->path, policy->workspace))
            scope_add(request, SCOPE_TREE_PATH, path_relative(line->path, policy->workspace));
    }
}

void audit_prepare(const struct plan *plan)
{
    const struct protections *protections = plan->protections;
    autotext struct text request = {0};

    add_policy(&request, plan->policy);
    vec_each (place, host_writable_places())
        scope_add(&request, SCOPE_WRITABLE, *place);
    vec_each (watch, &protections->watches)
        scope_add(&request, SCOPE_WATCHED, watch->path);
    vec_each (folder, &protections->modules)
        scope_add(&request, SCOPE_MODULES, *folder);
    vec_each (tree, &protections->trees)
        scope_add(&request, SCOPE_TREE, *tree);
    vec_each (protection, &protections->list)
        record_add(&request, &protection_record, protection);
    scan_begin(survey_scanner(), &(struct scan_job){.type = SCANNER_BASELINE,
                                                    .request = &request,
                                                    .limit_ms = LIMIT_MS,
                                                    .limit_bytes = LIMIT_BYTES});
}

void audit_start(void)
{
    if (!scan_wait(survey_scanner()))
        die_because(&survey_scanner()->error, "cannot record the workspace for the audit at exit");
    run_started = now();
}

static void add_finding(const struct finding *finding)
{
    const char *const *reason = reasons[finding->kind];
    autotext struct text detail = {0};

    if (finding->kind == FOUND_STUB) {
        stub_note_stray(finding->path);
        return;
    }
    if (finding->kind == FOUND_CHANGE && config_run_is_harmless(finding->path))
        return;
    if (reason[1])
        text_add_escaped(&detail, finding->detail);
    findings_add(finding->path, "changed", "%s%s%s", reason[0], text_string(&detail),
                 reason[1] ? reason[1] : "");
}

/* The scanner's finding about a stale file follows the file's own record. */
static void take_findings(const struct plan *plan, struct timespec started, struct reader *reply)
{
    const char *workspace = plan->policy->workspace;
    autostale struct stale_list list = held_stale_prune(workspace);
    size_t known = list.files.count;
    autofree char *settled = NULL;
    struct stale_file file;
    struct finding finding;

    recheck_begin(started);
    for (;;) {
        if (record_take(reply, &stale_file_record, &file)) {
            release_memory(&settled);
            settled = recheck_stale(plan, &file, &list);
        } else if (!record_take(reply, &finding_record, &finding)) {
            break;
        } else if (finding.kind == FOUND_IN_WORKTREE
                       ? !recheck_is_checked_out(workspace, finding.detail, finding.path)
                       : finding.kind != FOUND_STALE_FILE || !string_equal(finding.path, settled)) {
            add_finding(&finding);
        }
    }
    if (list.files.count > known)
        stale_list_write(&list, workspace);
    vec_each (stale, &list.files) {
        autofree char *path = path_join(stale->tree, stale->name);

        findings_add(path, "changed",
                     "git could not update it, and a commit here may undo the change; see "
                     "`agentjail diff --held`, then `agentjail apply --held`");
    }
}

static bool is_interrupted(uint64_t began)
{
    return ending_is_overdue(ENDING_INTERRUPTED, began);
}

static void compare(const struct plan *plan, struct moment started, const struct text *gaps)
{
    const char *workspace = plan->policy->workspace;
    struct scan *scanner = survey_scanner();
    autotext struct text request = {0};

    record_add(&request, &audit_request_record,
               &(struct audit_request){(uint64_t)started.time.tv_sec,
                                       (uint64_t)started.time.tv_nsec, loop_now() - started.ms});
    text_add_bytes(&request, text_string(gaps), gaps->length);
    if (!scan_run(scanner, &(struct scan_job){.type = SCANNER_AUDIT,
                                              .request = &request,
                                              .limit_ms = LIMIT_MS,
                                              .limit_bytes = LIMIT_BYTES,
                                              .is_interrupted = is_interrupted}))
        findings_add(workspace, "changed", "was not fully checked, because the audit stopped: %s",
                     scanner->error.what);
    struct reader reply = scan_reply(scanner);
    take_findings(plan, started.time, &reply);
    if (!record_all_taken(&reply))
        findings_add(workspace, "changed",
                     "was not fully checked: the scanner's reply is malformed");
}

void audit_finish(const struct plan *plan, const struct text *gaps)
{
    compare(plan, run_started, gaps);
}

struct share_audit *audit_share_start(const struct plan *share, struct error *error)
{
    struct share_audit *audit = xcalloc(1, sizeof(*audit));

    *audit = (struct share_audit){.scanner.mode = SCANNER_EVERYWHERE,
                                  .plan = *share,
                                  .policy = *share->policy,
                                  .protections = *share->protections};
    audit->plan.policy = &audit->policy;
    audit->plan.protections = &audit->protections;
    audit->policy.workspace = audit->policy.folder = share_plan_view(share)->source;
    audit->protections.list = (protection_list){0};
    vec_each (protection, &share->protections->list) {
        struct protection on_host = *protection;

        on_host.path = on_host.source ?: on_host.path;
        vec_push(&audit->protections.list, on_host);
    }
    survey_use(&audit->scanner);
    survey_begin(&audit->plan, NULL);
    if (scan_wait(&audit->scanner))
        audit_prepare(&audit->plan);
    survey_use(NULL);
    if (scan_wait(&audit->scanner)) {
        audit->started = now();
        return audit;
    }
    error_set_because(error, &audit->scanner.error, "cannot record it for the audit at exit");
    audit_share_finish(audit, NULL);
    return NULL;
}

void audit_share_finish(struct share_audit *audit, const struct text *gaps)
{
    survey_use(&audit->scanner);
    if (gaps)
        compare(&audit->plan, audit->started, gaps);
    survey_use(NULL);
    scan_close(&audit->scanner);
    free(audit->protections.list.items);
    free(audit);
}
