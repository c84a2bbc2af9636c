/* agentjail-scanner: reads the files that a box may have written. See proto/scanner_proto.h. */
#include <sys/socket.h>
#include <unistd.h>

#include "base/process.h"
#include "proto/scanner_proto.h"
#include "scanner/confine.h"
#include "scanner/reply.h"

/* The request and the descriptors last as long as the process, for later jobs to use. */
static void (*const jobs[SCANNER_JOB_COUNT])(struct reader *request,
                                             const struct fdpass_fds *fds) = {
    [SCANNER_SURVEY] = NULL,   [SCANNER_BASELINE] = NULL, [SCANNER_AUDIT] = NULL,

    [SCANNER_REVIEW] = NULL,

    [SCANNER_LOGIN] = NULL,

    [SCANNER_SETTINGS] = NULL,
};

static _Noreturn void on_failure(const struct error *error)
{
    if (error)
        reply_end(error);
    _exit(EXIT_FAILED);
}

static struct reader receive_records(size_t length)
{
    char *bytes = xcalloc(1, length + 1);

    for (size_t received = 0; received < length;) {
        ssize_t count = recv(HELPER_FD, bytes + received, length - received, 0);

        if (count <= 0)
            _exit(EXIT_FAILED);
        received += (size_t)count;
    }
    return reader_over(bytes, length);
}

int main(int argc, char **argv)
{
    struct scanner_request request;
    struct fdpass_fds fds;
    int type;

    if (getsockopt(HELPER_FD, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) < 0)
        die("agentjail-scanner is a part of agentjail, and is not run by hand");
    report_divert(NULL, on_failure);
    confine_scanner(argc > 1 && string_equal(argv[1], SCANNER_AS_OWNER));

    for (bool first = true;
         fdpass_receive(HELPER_FD, &request, sizeof(request), &fds) == sizeof(request);
         first = false) {
        struct reader records = receive_records(request.length);

        if (first)
            confine_reading(&fds);
        if (request.job >= SCANNER_JOB_COUNT || !jobs[request.job])
            die("the scanner has no job %u", request.job);
        jobs[request.job](&records, &fds);
        if (!record_all_taken(&records))
            die("the scanner got a malformed request");
        reply_end(NULL);
    }
    _exit(0);
}
