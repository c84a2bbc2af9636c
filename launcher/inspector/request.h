/* The way from the client to the server. */
#pragma once

#include "inspector/http1.h"

/* Returns whether anything moved. */
bool request_advance(struct http1 *http1);
/* Sends or refuses the request that was waiting for `verdict`. */
void request_judged(struct http1 *http1, const struct inspector_message *verdict);
/* Whether nothing that the client has sent so far still has to go on. */
bool request_is_spent(const struct http1 *http1);
