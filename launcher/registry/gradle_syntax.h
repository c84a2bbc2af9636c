/* SPDX-License-Identifier: MIT */
/*
 * Finds repositories and credentials in Gradle's init scripts, in Groovy or Kotlin. Pure.
 *
 * A script is a program, and is not run. This follows assignments of strings, properties and
 * variables, which is how such scripts are commonly written.
 */
#pragma once

#include "base/settings.h"

struct gradle_script {
    /* Gradle's properties, and the caller's variables as "env NAME". The script's own are added. */
    settings *names;
    strings repositories; /* URLs */
    settings logins;      /* each key is a repository's URL, and its value a credential */
    strings secrets;      /* the strings in the script that are credentials */
    strings variables;    /* the names of the caller's variables that it reads */
};

/* Adds to the lists. */
void gradle_syntax_read(const char *text, struct gradle_script *script);
void gradle_syntax_free(struct gradle_script *script);
/*
 * Appends `text` without its comments. `replace` gets the contents of each string, and returns new
 * ones that need no escapes, which this frees, or NULL to keep them.
 */
void gradle_syntax_rewrite(const char *text, char *(*replace)(const char *string, void *context),
                           void *context, struct text *out);
/* Whether a property is a credential. People choose these names, so the value is judged too. */
bool gradle_syntax_is_secret(const char *name, const char *value);
