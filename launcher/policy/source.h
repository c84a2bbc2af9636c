/* SPDX-License-Identifier: MIT */
/* Turns policy files into lines, and finds the files that ship with agentjail. */
#pragma once

#include "base/text.h"
#include "policy/policy.h"

/* True also if the lookup fails, so that an unreadable file is an error and is not skipped. */
bool source_may_exist(const char *path);

/* Appends the lines of `contents`. `name` is what their origins call the file. */
bool source_parse(const struct text *contents, const char *name, enum layer layer, lines *out,
                  struct error *error);
/* The same, but the scanner decodes the bytes and splits them into keys and values. */
bool source_parse_untrusted(const struct text *contents, const char *name, enum layer layer,
                            lines *out, struct error *error);
/* As source_parse(), for the file at `path`, which is added to the policy's `files`. */
bool source_read(struct policy *policy, const char *path, enum layer layer, lines *out,
                 struct error *error);

/*
 * The file of the profile or preset `name`: the machine's in `own_folder`, else the user's there,
 * else the one shipped in `shipped_folder`. The caller owns the result, which may be NULL.
 */
char *source_find(const char *own_folder, const char *shipped_folder, const char *name);
/* The same, without the user's. */
char *source_find_shared(const char *own_folder, const char *shipped_folder, const char *name);
/* Appends the paths of a folder's .conf files, sorted. The folder need not exist. Or dies. */
void source_add_folder(const char *folder, strings *files);
/* The names that source_find() knows, each after `lead`, as "a, b". The caller owns the result. */
char *source_list(const char *own_folder, const char *shipped_folder, const char *lead);
