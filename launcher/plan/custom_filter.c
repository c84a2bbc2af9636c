/* SPDX-License-Identifier: MIT */
#include "plan/custom_filter.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/input.h"
#include "base/process.h"
#include "base/report.h"
#include "host/host.h"
#include "host/install.h"
#include "seccomp-profiles/oci/oci.h"

static void read_profile(const char *path, struct text *json)
{
    autoclose int fd = host_open(path, O_RDONLY, HOST_ANY);
    struct error cause;

    if (!input_read(fd, OCI_MAX_FILE, json, &cause))
        die_because(&cause, "cannot read the seccomp profile %s", path);
}

const struct sock_fprog *custom_compile(const char *path)
{
    autotext struct text json = {0};
    autotext struct text answer = {0};
    autoclose int helper = install_open_helper(OCI_HELPER);
    autoclose int file = memfd_create("seccomp", MFD_CLOEXEC);

    read_profile(path, &json);
    if (file < 0 || !file_write_all(file, text_string(&json), json.length))
        die_errno("cannot pass on the seccomp profile %s", path);
    pid_t child = child_start_helper(helper, (const char *[]){OCI_HELPER, path, NULL}, file);
    int status = child < 0 ? -1 : process_wait(child);
    if (status < 0 || lseek(file, 0, SEEK_SET) < 0 || !file_read_fd(file, OCI_MAX_FILE, &answer))
        die_errno("cannot compile the seccomp profile %s", path);
    if (status == OCI_EXIT_BAD_PROFILE)
        die("%s: %s", path, text_string(&answer));
    if (status != 0)
        die("cannot compile the seccomp profile %s: %s ended with status %d", path, OCI_HELPER,
            status);

    struct sock_fprog *filter = xcalloc(1, sizeof(*filter));
    filter->len = (unsigned short)(answer.length / sizeof(*filter->filter));
    filter->filter = (struct sock_filter *)text_take(&answer);
    return filter;
}
