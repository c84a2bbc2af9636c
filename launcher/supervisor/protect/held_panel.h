/* SPDX-License-Identifier: MIT */
/* Lets the user read, apply and discard held changes on the panel, while the box runs. */
#pragma once

#include "review/held_store.h"

/* `known` holds the digests of the changes that earlier runs announced. Both must last. */
void held_panel_start(struct held_store *store, const struct text *known);
