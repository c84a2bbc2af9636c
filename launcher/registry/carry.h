/* SPDX-License-Identifier: MIT */
/*
 * Carries a tool's own configuration into the box: whole files and variables, less their
 * credentials. A reader says what to carry, and brokers credentials with discover_token() or
 * discover_url(), in any order. When it is done everything is scrubbed (see scrub.h): a brokered
 * credential becomes its placeholder, and any other is withheld and listed by `explain`. Variables
 * that a file refers to, as ${NAME} or ${env.NAME}, are carried too.
 */
#pragma once

#include "registry/discover.h"

/*
 * Reads the file at `path` and carries it to `place`, or to the same path if that is NULL. Both are
 * spelt as in a policy, and a variable in `place` is the box's. Returns the contents, which the
 * reader may parse and change, or NULL if there is no such file to be trusted.
 */
struct text *carry_file(struct discovery *discovery, const char *path, const char *place);
/* The same, and adds the file's settings to `list`. */
struct text *carry_settings(struct discovery *discovery, const char *path, const char *place,
                            enum settings_dialect dialect, settings *list);
/* Starts an empty file at `place`, for settings that only the box needs. */
struct text *carry_new_file(struct discovery *discovery, const char *place);
/*
 * Gives the box an empty folder of its own at an absolute path, unless it can write there already.
 */
void carry_folder(struct discovery *discovery, const char *path);
/* Removes the lines that set `key`, with the deeper lines that continue them. True if any did. */
bool carry_omit(struct text *contents, const char *key);

/* Carries the caller's variables whose names match `glob`, whatever their case. */
void carry_variables(struct discovery *discovery, const char *glob);
/* Gives the box this value instead of the caller's, or none if it is NULL. The last call wins. */
void carry_variable(struct discovery *discovery, const char *name, const char *value);

/* For a credential that is written in another form than it is sent, such as Base64. */
void carry_respell(struct discovery *discovery, const char *written, const char *for_box);
/* Marks a value as a credential, whatever its key. If it is also brokered, that wins. */
void carry_withhold(struct discovery *discovery, const char *value);

/* Scrubs what is carried, and adds it to the reply. */
void carry_finish(struct discovery *discovery);
