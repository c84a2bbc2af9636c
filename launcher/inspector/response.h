/* The way from the server to the client. */
#pragma once

#include "inspector/http1.h"

/* Returns whether anything moved. */
bool response_advance(struct http1 *http1);
