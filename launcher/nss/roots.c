/* SPDX-License-Identifier: MIT */
/*
 * Takes the place of libnssckbi.so, the module of root certificates that Chromium and other users
 * of the system's NSS load. It has NSS load ca.c as well, in memory only, and then hands over to
 * the system's own module.
 */
#include <stdbool.h>
#include <stddef.h>

#include "nss/nss.h"

static void add_run_ca(void)
{
    static char spec[] = "name=" NSS_MODULE_NAME " library=" NSS_MODULE;
    void *(*load)(char *, void *, int) = nss_function("SECMOD_LoadUserModule");
    void (*release)(void *) = nss_function("SECMOD_DestroyModule");
    void *module = load && release ? load(spec, NULL, false) : NULL;

    /* NSS's list of modules keeps a reference of its own. */
    if (module)
        release(module);
}

static word get_function_list(const void **list)
{
    void *roots = dlopen(NSS_SYSTEM_ROOTS, RTLD_NOW);
    word (*theirs)(const void **) = roots ? dlsym(roots, "C_GetFunctionList") : NULL;

    /* In a box within a box, the system's module is the outer box's copy of this one. */
    if (theirs == get_function_list)
        return CKR_GENERAL_ERROR;
    add_run_ca();
    return theirs ? theirs(list) : CKR_GENERAL_ERROR;
}

word C_GetFunctionList(const void **list) __attribute__((alias("get_function_list")));
