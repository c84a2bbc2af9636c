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
 */
void inspect_anchors_gather(const strings *more, struct text *pem);
/* The canonical paths of Java's truststores, that of the `java` on PATH first. */
strings inspect_anchors_keystores(void);
