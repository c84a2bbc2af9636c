/* The way from the server to the client. */
#pragma once

#include "inspector/dialogue.h"

/* Returns whether anything moved. */
bool response_advance(struct dialogue *dialogue);
