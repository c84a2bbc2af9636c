/* Real runs of agentjail in a scratch folder, to learn what this machine can do. */
#pragma once

#include "base/text.h"

/* Makes the folder, or dies. trial_close() removes it, as does die(). */
void trial_open(void);
void trial_close(void);

/*
 * Starts a box with these options ("--a 1 --b"), no network and none of the user's settings. If
 * that fails, `complaint` has what agentjail said.
 */
bool trial_box(const char *words, struct text *complaint);
/* Whether the user's settings can be read and planned. It runs nothing that they name. */
bool trial_settings(struct text *complaint);
