/* SPDX-License-Identifier: MIT */
/* What the two libraries need of PKCS #11 and of NSS. Both run in the box, inside a browser. */
#pragma once

#include <dlfcn.h>

#include "proto/nss_paths.h"

/* CK_ULONG, the type of every result, handle and count. */
typedef unsigned long word;

enum {
    CKR_OK = 0,
    CKR_GENERAL_ERROR = 5,
};

__attribute__((visibility("default"))) word C_GetFunctionList(const void **list);

/* A function of the NSS that the process has loaded, which may be a browser's own; or NULL. */
static inline void *nss_function(const char *name)
{
    void *nss = dlopen("libnss3.so", RTLD_LAZY | RTLD_NOLOAD);
    void *function = nss ? dlsym(nss, name) : NULL;

    if (nss)
        dlclose(nss);
    return function;
}
