/* SPDX-License-Identifier: MIT */
/* The parsers that a connection's bytes may have to pass, as filters of its relay. */
#pragma once

#include "base/relay/relay.h"
#include "formats/net/http_check.h"
#include "formats/net/name_finder.h"

/* The caller keeps `check` or `finder`, which must outlive the relay's use. */
void filters_check_http(struct relay *relay, struct http_check *check);
void filters_find_names(struct relay *relay, struct name_finder *finder);
