/* SPDX-License-Identifier: MIT */
/* Which of a box's changes to a git config may reach the real file unasked. Pure. */
#pragma once

#include "policy/policy.h"
#include "review/config/config_file.h"

#define WORKTREE_EXTENSION "extensions.worktreeconfig"

struct config_facts {
    const struct policy *policy; /* of the run that made the changes, or NULL to carry no remote */
    const struct config_file *real;
    const struct config_file *gitmodules; /* as it was before the box could change it */
    const char *held;                     /* config_describe() of what earlier runs held */
    bool is_submodule;
    bool worktree_configs_are_harmless; /* and no running box can change them */
};

/* Marks the harmless changes CONFIG_CARRIED. */
void config_allow(config_changes *changes, const struct config_facts *facts);
/* Whether every setting of a file is harmless, wherever the file is. */
bool config_allow_file(const struct config_file *file);
