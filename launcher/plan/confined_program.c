/* SPDX-License-Identifier: MIT */
#include "plan/confined_program.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/path.h"
#include "confine/landlock.h"
#include "host/host.h"
#include "seccomp-profiles/filter.h"

#define READ_AND_RUN (LANDLOCK_READ_FILE | LANDLOCK_EXECUTE)

/* A path that is absent or cannot be granted stays out of reach. */
static void grant(const struct landlock *rules, const char *path, uint64_t rights)
{
    autoclose int fd = host_open(path, O_PATH, HOST_ANY);

    if (fd >= 0)
        landlock_grant(rules, fd, rights);
}

static int make_ruleset(const char *program, enum program_reads reads)
{
    static const char *const libraries[] = {
        "/usr",
        "/lib",
        "/lib64",
        "/bin",
        "/etc/ld.so.cache",
        "/nix/store",
        "/gnu/store",
        "/home/linuxbrew/.linuxbrew",
    };
    struct landlock rules = landlock_create(landlock_all_file_rights(), 0);
    autofree char *folder = path_parent(program);
    autofree char *beside = xasprintf("%s/../lib", folder);

    for (size_t i = 0; i < ARRAY_LEN(libraries); i++)
        grant(&rules, libraries[i], READ_AND_RUN);
    grant(&rules, program, READ_AND_RUN);
    grant(&rules, beside, READ_AND_RUN);
    grant(&rules, "/dev/null", LANDLOCK_READ_FILE | LANDLOCK_WRITE_FILE);
    if (reads == READS_EVERYTHING)
        grant(&rules, "/", READ_AND_RUN | LANDLOCK_READ_FOLDER);
    /*
     * The child places its own descriptors before it is confined, so this one must lie above them.
     */
    autoclose int low = rules.ruleset;
    int ruleset = fcntl(low, F_DUPFD_CLOEXEC, CHILD_MAX_FDS);
    if (ruleset < 0)
        die_errno("cannot confine %s", program);
    return ruleset;
}

static bool confine(const void *context)
{
    const int *ruleset = context;

    return prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
           prctl(PR_SET_PDEATHSIG, (long)SIGKILL, 0L, 0L, 0L) == 0 &&
           setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0 &&
           (*ruleset < 0 || syscall(SYS_landlock_restrict_self, *ruleset, 0) == 0) &&
           prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter_reader, 0L, 0L) == 0;
}

int confined_program_run(struct child child, enum program_reads reads, struct error *error)
{
    autoclose int ruleset = landlock_abi() > 0 ? make_ruleset(child.path, reads) : -1;

    child.detached = true;
    child.prepare = confine;
    child.context = &ruleset;
    return child_run(&child, error);
}
