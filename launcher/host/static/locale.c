/* SPDX-License-Identifier: MIT */
/* A system without glibc has no C.UTF-8 to tell the widths of characters, so a release has one. */
#include <locale.h>
#include <unistd.h>

#include "base/text.h"
#include "host/install.h"

locale_t __real_newlocale(int categories, const char *name, locale_t base);
locale_t __wrap_newlocale(int categories, const char *name, locale_t base);

locale_t __wrap_newlocale(int categories, const char *name, locale_t base)
{
    /* Another thread may be reading either environment, so both stay whole, as setenv()'s don't. */
    static char *with_path[2];
    char **environment = environ;
    locale_t locale = __real_newlocale(categories, name, base);

    if (locale)
        return locale;
    if (!with_path[0])
        with_path[0] = xasprintf("LOCPATH=%s/locale", install_data());
    environ = with_path;
    locale = __real_newlocale(categories, name, base);
    environ = environment;
    return locale;
}
