/* SPDX-License-Identifier: MIT */
/* Passes a request only if its body is a GraphQL query, for the GRAPHQL-QUERY rules. */
#pragma once

#include "inspector/filter.h"

extern const struct filter graphql_filter;
