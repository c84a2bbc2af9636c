/* SPDX-License-Identifier: MIT */
/* Finds how the user's git signs commits, and the public files that it needs for that. */
#pragma once

#include "formats/git/git_config.h"
#include "proto/audit_proto.h"

/* Reads the file that `key` names in `config`, if it may enter the box. */
typedef bool git_file_reader(const struct git_config *config, const char *key, struct text *out);

/* `config` has the repository's settings too. The caller frees the texts that `user` gets. */
void git_signing_find(const struct git_config *config, git_file_reader *read_named,
                      struct git_user *user);
/* Whether a setting belongs in a box that can sign. */
bool git_signing_needs(const char *key);
/* Whether the user asks for a signature on every commit or tag. */
bool git_signing_is_default(const struct git_config *config);
