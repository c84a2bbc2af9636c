/* Forwards the server's responses to the client, and redacts secrets in them. */
#pragma once

#include "inspector/http1.h"

/* Returns whether anything moved. */
bool response_advance(struct http1 *http1);
