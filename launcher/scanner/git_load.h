/* SPDX-License-Identifier: MIT */
/* Finds and reads git's config files, with their includes. */
#pragma once

#include "formats/git/git_config.h"

/* Decides whether to read `path`. For an includeIf, `condition` is set, and `from` holds it. */
typedef bool git_config_filter(const char *path, const char *condition, const char *from);
/* The filter that follows no include. */
git_config_filter git_config_only_first;
/* Adds a file's settings, with those of its includes in their places. `filter` may be NULL. */
void git_config_load(struct git_config *config, const char *path, git_config_filter *filter);
/* The same for the user's own files. */
void git_config_load_user(struct git_config *config, git_config_filter *filter);

/* The same for the settings that GIT_CONFIG_COUNT counts. */
void git_config_load_variables(struct git_config *config, git_config_filter *filter);
/* Adds those, and the others that the caller's environment gives, such as GIT_SSH_COMMAND. */
void git_config_load_environment(struct git_config *config);

/* The absolute path that a value means, whatever its prefix, or NULL. The caller owns it. */
char *git_config_path(const char *value, const char *base);
/* The canonical work tree that the settings of the git folder `folder` name, or NULL. Likewise. */
char *git_config_tree(const struct git_config *config, const char *folder);
/* The path of a file in the user's $XDG_CONFIG_HOME/git. Likewise. */
char *git_user_file(const char *name);
