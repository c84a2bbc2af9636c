/* SPDX-License-Identifier: MIT */
/*
 * The CA certificates that the host and the box trust: which variables name them, how they are
 * read, and what the box gets. supervisor/inspect/inspect_trust adds the run's own CA.
 */
#pragma once

#include "plan/plan.h"

/* Files in PLAN_RUN_DIR, once a run inspects requests. */
#define CA_CERTS_RUN_CA "ca.pem"
#define CA_CERTS_BUNDLE "ca-bundle.pem" /* the host's CAs and the run's */
#define CA_CERTS_PYTHON "python"        /* a folder with a replacement for certifi */

/* Where distributions keep their bundle. NULL ends the list. */
extern const char *const ca_certs_system_bundles[];

/* Whether the policy has requests inspected, so that the box must trust the run's CA. */
bool ca_certs_needed(const struct policy *policy);
/* Sets the box's CA variables and provides their files. Call it after the last bind mount. */
void ca_certs_plan(struct plan *plan);
/* Points the variables at the run's bundle or the system's. It follows the last broker_add(). */
void ca_certs_point(struct plan *plan);
/*
 * Appends, once each, the certificates of the system, of the caller's variables and of the box's.
 * Those that a box could have written go to `untrusted`, and must not vouch for a server.
 */
void ca_certs_gather(const struct plan *plan, struct text *trusted, struct text *untrusted);
