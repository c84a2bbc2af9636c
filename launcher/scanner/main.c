/* SPDX-License-Identifier: MIT */
/* agentjail-scanner: reads the files that a box may have written. See proto/scanner_proto.h. */
#include <sys/socket.h>
#include <unistd.h>

#include "base/process.h"
#include "base/stall.h"
#include "proto/scanner_proto.h"
#include "scanner/audit.h"
#include "scanner/confine.h"
#include "scanner/git_entries.h"
#include "scanner/git_survey.h"
#include "scanner/home_jobs.h"
#include "scanner/login/jobs.h"
#include "scanner/references_job.h"
#include "scanner/reply.h"
#include "scanner/review/held.h"
#include "scanner/review/jobs.h"
#include "scanner/settings.h"
#include "scanner/token_jobs.h"
#include "scanner/tree/job.h"

/* The request and the descriptors last as long as the process, for later jobs to use. */
static void (*const jobs[SCANNER_JOB_COUNT])(struct reader *request,
                                             const struct fdpass_fds *fds) = {
    [SCANNER_LOCATE] = git_locate_job,
    [SCANNER_SURVEY] = git_survey_job,
    [SCANNER_BASELINE] = audit_baseline_job,
    [SCANNER_AUDIT] = audit_job,

    [SCANNER_REVIEW_START] = review_job_start,
    [SCANNER_REVIEW_COMPARE] = review_job_compare,
    [SCANNER_REVIEW_READ] = review_job_read,
    [SCANNER_HELD] = held_job,
    [SCANNER_TREE] = tree_job,

    [SCANNER_LOGIN] = login_job_compare,
    [SCANNER_BROKERED_LOGIN] = login_job_brokered,
    [SCANNER_HOME_FILE] = home_jobs_file,

    [SCANNER_SETTINGS] = settings_job,
    [SCANNER_GIT_CONFIG] = git_entries_job,
    [SCANNER_REFERENCES] = references_job,

    [SCANNER_TOKENS] = tokens_job,
    [SCANNER_FIND_UNTRACKED] = find_untracked_job,
    [SCANNER_FIND_IGNORED] = find_ignored_job,
};

static _Noreturn void on_failure(const struct error *error)
{
    if (error)
        reply_end(error);
    _exit(EXIT_FAILED);
}

static bool mount_answers(const char *folder)
{
    autofree char *answer =
        reply_ask(&(struct scanner_question){.kind = ASK_ANSWERS, .subject = folder});

    return answer != NULL;
}

int main(int argc, char **argv)
{
    struct scanner_request request;
    struct fdpass_fds fds;
    int type;

    if (getsockopt(HELPER_FD, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) < 0)
        die("agentjail-scanner is a part of agentjail, and is not run by hand");
    report_divert(NULL, on_failure);
    bool everywhere = argc > 1 && string_equal(argv[1], SCANNER_EVERYWHERE);
    confine_scanner(argc > 1 && string_equal(argv[1], SCANNER_AS_OWNER));
    stall_set_prober(argc > 2 && string_equal(argv[2], SCANNER_STALLS) ? mount_answers : NULL);
    if (everywhere)
        confine_reading_to_files();

    for (bool first = true;
         fdpass_receive(HELPER_FD, &request, sizeof(request), &fds) == sizeof(request);
         first = false) {
        struct reader records = reader_over(reply_receive(request.length), request.length);

        if (first && !everywhere && request.job == SCANNER_HELD)
            confine_reading_to_files();
        else if (first && !everywhere)
            confine_reading(&fds);
        if (request.job >= SCANNER_JOB_COUNT || !jobs[request.job])
            die("the scanner has no job %u", request.job);
        jobs[request.job](&records, &fds);
        if (!record_all_taken(&records))
            die("the scanner got a malformed request");
        reply_end(NULL);
        /* No job follows this one, so the process can end while agentjail tidies up. */
        if (request.job == SCANNER_AUDIT)
            break;
    }
    _exit(0);
}
