/* SPDX-License-Identifier: MIT */
/* Reads the YAML that settings are written in, and JSON, into a flat list. Pure. */
#pragma once

#include "base/settings.h"

/* It joins a key to its parents' keys. A dot would not do, since keys are often URLs. */
#define YAML_JOINT "\t"

/*
 * Appends each scalar. An item of a sequence has the key "-", and a key that opens a block or has
 * no value is listed with "". Anchors, tags and what is not YAML are skipped, so this never fails.
 */
void yaml_parse(const char *text, settings *list);
