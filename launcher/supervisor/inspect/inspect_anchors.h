/* Where the host keeps the certificates that it trusts. */
#pragma once

#include "base/text.h"

/*
 * The distributions' bundles, and the variables that name a file of certificates. NULL ends each.
 */
extern const char *const inspect_anchors_bundles[];
extern const char *const inspect_anchors_variables[];

/* The first bundle that exists, or NULL. */
const char *inspect_anchors_system_bundle(void);
/*
 * Adds, once each, the certificates of the system, of the caller's variables and of `more` files.
 * Those that a box could have written go to `untrusted`: they must not vouch for a server.
 */
void inspect_anchors_gather(const strings *more, struct text *trusted, struct text *untrusted);

struct keystores {
    strings paths; /* canonical */
    int original;  /* the first that no box could have written or chosen, open; or -1 */
};

/* Java's truststores: those of each `java` on PATH, of JAVA_HOME and of the system. */
struct keystores inspect_anchors_keystores(void);
