/* SPDX-License-Identifier: MIT */
/* The three forms in which `agentjail report` prints a tally, with the policy that covers it. */
#pragma once

#include "tools/log/tally.h"

void report_view_text(const struct tally *tally);
void report_view_markdown(const struct tally *tally);
void report_view_json(const struct tally *tally);
