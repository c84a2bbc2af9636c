/* SPDX-License-Identifier: MIT */
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "proto/gateway_proto.h"
#include "seccomp-profiles/oci/oci.h"

int main(int argc, char **argv)
{
    static struct text json, answer;
    static strings unknown;
    struct utsname system;
    struct error error;

    if (argc != 2)
        die("%s is started by agentjail, for --seccomp FILE", OCI_HELPER);
    if (uname(&system) < 0 || lseek(HELPER_FD, 0, SEEK_SET) < 0 ||
        !file_read_fd(HELPER_FD, OCI_MAX_FILE, &json))
        die_errno("cannot read the seccomp profile");

    bool compiled = oci_compile(&json, system.release, &answer, &unknown, &error);
    if (compiled) {
        vec_each (name, &unknown)
            report("%s: the rule for \"%.80s\" does nothing: libseccomp knows no such system call",
                   argv[1], *name);
    } else {
        text_clear(&answer);
        text_add(&answer, error.what);
    }
    if (ftruncate(HELPER_FD, 0) < 0 || lseek(HELPER_FD, 0, SEEK_SET) < 0 ||
        !file_write_all(HELPER_FD, answer.data, answer.length))
        die_errno("cannot hand back the seccomp filter");
    return compiled ? 0 : OCI_EXIT_BAD_PROFILE;
}
