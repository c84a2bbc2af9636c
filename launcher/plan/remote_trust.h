/* SPDX-License-Identifier: MIT */
/* Keeps what a box wrote in git's config from choosing what --push runs, and where it signs in. */
#pragma once

#include "plan/git_query.h"

/* False, with a difference that stops the run, if a box could have written such a setting. */
bool remote_trust_settings(const struct git_answers *answers, const char *workspace);

/* Call it before a box's new remote reaches the real `config`, which is a canonical path. */
bool remote_trust_note_carried(const char *config, const char *url, struct error *error);
/* False, with a warning, if the remote is one of those. */
bool remote_trust_remote(const struct git_answers *answers, const char *name);
