/* The inspected connections, as the supervisor knows them: it judges and logs their requests. */
#pragma once

#include "base/parcel.h"
#include "policy/ruleset.h"

/* Returns the id of a new connection. `rules` are consulted afresh for each of its requests. */
uint32_t inspect_requests_open(const struct ruleset *rules, struct destination to,
                               const struct verdict *verdict);
/* Handles a parcel from the inspector. False if it breaks the protocol. */
bool inspect_requests_receive(const struct parcel *parcel);
bool inspect_requests_any_open(void);
/* Logs the requests that will get no response now. */
void inspect_requests_close_all(void);
