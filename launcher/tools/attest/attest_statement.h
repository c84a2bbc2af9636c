/* SPDX-License-Identifier: MIT */
/* The in-toto statement of a run. It follows from the log alone, so anyone can make it again. */
#pragma once

#include "tools/log/log_reader.h"

#define STATEMENT_TYPE "https://in-toto.io/Statement/v1"
/* Old statements are checked by making them again: a change to the predicate needs a new type. */
#define STATEMENT_PREDICATE_TYPE "urn:agentjail:run:v1"
#define STATEMENT_RUNS_TYPE "urn:agentjail:runs:v1"

/*
 * Reads an open log to its end. If the reader names no run, the statement is of STATEMENT_RUNS_TYPE
 * and covers the whole file. The caller owns the result.
 */
json_t *statement_make(struct log_reader *reader);
