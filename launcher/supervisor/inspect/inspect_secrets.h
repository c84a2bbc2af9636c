/* The secrets that were handed to inspect.h, as sets with a bit for each. */
#pragma once

#include "supervisor/inspect/inspect.h"

/* The secrets that belong to a host, whatever its port. */
uint64_t inspect_secrets_of(struct destination to);
/* Those that may be sent on a connection with this check. */
uint64_t inspect_secrets_for(struct destination to, enum gateway_check check);
/* Those of `set` that have no value now. */
uint64_t inspect_secrets_missing(uint64_t set);
/* Whether any of `set` shares its hosts with a login. */
bool inspect_secrets_share(uint64_t set);
/* The first of a set that is not empty. */
const struct inspect_secret *inspect_secrets_first(uint64_t set);

/* Asks for values. `settled` is called, perhaps at once, for each that comes or has a `failure`. */
void inspect_secrets_want(uint64_t set, void (*settled)(uint64_t secret, const char *failure));
void inspect_secrets_used(uint64_t set, const char *host);
void inspect_secrets_refused(uint64_t set, const char *host);
