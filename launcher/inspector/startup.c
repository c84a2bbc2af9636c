/* SPDX-License-Identifier: MIT */
#include "inspector/startup.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <sched.h>
#include <sys/resource.h>
#include <time.h>

#include "base/report.h"
#include "confine/helper.h"

void startup_confine(const char *helper)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* These two would open files on first use, which the filter forbids. */
    tzset();
    if (!OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL))
        die("%s cannot start OpenSSL", helper);
    /* The default generator sets up every cipher, which can wait for the first connection. */
    if (!RAND_set_DRBG_type(NULL, "HASH-DRBG", NULL, NULL, "SHA256"))
        die("%s cannot choose OpenSSL's random generator", helper);
    if (unshare(CLONE_NEWUSER) < 0)
        die_errno("%s cannot create a user namespace", helper);
    confine_helper(&filter_inspector);
}
