/* SPDX-License-Identifier: MIT */
/* What Maven and Gradle have in common. "learn = maven" reads the configuration of both. */
#pragma once

#include "registry/discover.h"

/* Carries Gradle's configuration. Returns whether the user has Gradle. */
bool jvm_read_gradle(struct discovery *discovery);
/* Carries a variable that holds Java's options, less those that cannot work in a box. */
void jvm_carry_options(struct discovery *discovery, const char *variable);
/* Whether a system property is one of those. It is then reported, as being in `where`. */
bool jvm_omits_property(struct discovery *discovery, const char *name, const char *where);
