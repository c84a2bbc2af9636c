/* SPDX-License-Identifier: MIT */
/* What the scanner knows of the run whose files it surveys and audits. See proto/audit_proto.h. */
#pragma once

#include "proto/audit_proto.h"

struct scope {
    const char *workspace;
    strings items[SCOPE_KIND_COUNT];
    protection_list protections;
};

extern struct scope scope;

/* Adds the items and the protections at the start of a request. */
void scope_take(struct reader *request);
/* The last item of a kind. It dies if there is none. */
const char *scope_get(enum scope_kind kind);
/* Whether the box can write a canonical path. */
bool scope_writes(const char *path);
/* The protection that keeps the box from writing a path, or NULL. */
const struct protection *scope_protection(const char *path);

/* These two follow symlinks, as the host's tools will. They skip a mount that does not answer. */
bool scope_read(const char *path, size_t limit, struct text *out);
DIR *scope_list(const char *path);

/* Sends a finding at once, so that it counts even if the audit is cut short. */
void scope_report(const char *path, enum finding_kind kind, const char *detail);
