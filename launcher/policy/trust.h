/* SPDX-License-Identifier: MIT */
/*
 * The workspace's own policy file. Anyone who can change the repository can write it, so it counts
 * in full only while its bytes equal a copy that the user approved, kept in the state folder.
 */
#pragma once

#include "base/text.h"
#include "policy/policy.h"

#define TRUST_FILE ".agentjail.conf"

/* Reads the workspace's file. False with an empty error text if there is none. */
bool trust_read(const char *workspace, struct text *contents, struct error *error);
/* The path of the approved copy. The caller owns it. */
char *trust_record(const char *workspace);
bool trust_covers(const char *workspace, const struct text *contents);
/* The file of approved claims about an agent's sandbox, one a line. The caller owns the path. */
char *trust_claims_record(const char *workspace);
bool trust_covers_claim(const char *workspace, const char *claim);
/* Whether even a trusted file may hold this line. */
bool trust_permits(const struct line *line, struct error *error);

/*
 * The hosts that the user allowed "always for this project". They are a policy file among the
 * user's own, so the workspace is not written to and needs no new trust. The caller owns the path.
 */
char *trust_hosts_path(const char *workspace);
bool trust_add_host(const char *workspace, const char *option, const char *rule,
                    struct error *error);
