/* SPDX-License-Identifier: MIT */
/*
 * The stale files of a workspace: protected ones that git has changed in the index only. The list
 * is the file "stale" in the workspace's state, a series of stale_file records.
 */
#pragma once

#include "proto/audit_proto.h"

enum {
    STALE_MAX_FILES = 256,
};

struct stale_list {
    VEC(struct stale_file) files;
    struct text stored; /* which the files that were read point into */
};

#define autostale __attribute__((cleanup(stale_list_free)))

struct stale_list stale_list_read(const char *workspace);
/* It reports a failure. */
void stale_list_write(const struct stale_list *list, const char *workspace);
void stale_list_free(struct stale_list *list);
