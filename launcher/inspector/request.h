/* The way from the client to the server. */
#pragma once

#include "inspector/http1.h"

/* Returns whether anything moved. */
bool request_advance(struct dialogue *dialogue);
/* Sends or refuses the request that was waiting for `verdict`. */
void request_judged(struct dialogue *dialogue, const struct parcel *verdict);
/* Whether nothing that the client has sent so far still has to go on. */
bool request_is_spent(const struct dialogue *dialogue);
