/* SPDX-License-Identifier: MIT */
/*
 * The audit of git's indexes. `git status` enters each repository that an index lists, and obeys
 * its config; `git checkout` writes what an index holds, protected paths included.
 */
#pragma once

/* Records what matters of each index. The box can rewrite the files, so no descriptor would do. */
void audit_index_begin(void);
/*
 * Audits each listed repository, and notes protected entries that changed and unreadable indexes.
 */
void audit_index_compare(void);
