/* SPDX-License-Identifier: MIT */
/*
 * A static glibc has two sources of names: "files" and "dns". The others in nsswitch.conf, such as
 * sss, ldap, mdns and resolve, are libraries made for the machine's own glibc. They are never
 * loaded here. The machine's getent asks them instead. Any thread may call these functions.
 */
#pragma once

#include "base/text.h"

enum name_sources {
    SOURCES_BUILT_IN,    /* this program's own answer is final */
    SOURCES_FILES_FIRST, /* it is final if /etc has the entry */
    SOURCES_OTHER,
};

enum {
    GETENT_MISSING = -2, /* the user has been told */
    GETENT_NOT_FOUND = 2,
    GETENT_BAD_OPTION = 64,
};

/* Reads what nsswitch.conf lists for a database. It keeps errno. */
enum name_sources name_service_sources(const char *database);
/* Runs getent, with one `option` or NULL, and returns its exit status, or -1 or -2. */
int name_service_ask(const char *option, const char *database, const char *key, struct text *out);
