/* SPDX-License-Identifier: MIT */
/* Each filter is in a file of its own, and has a row here. */
#include "inspector/filter.h"
#include "inspector/graphql_filter.h"
#include "inspector/login_filter.h"
#include "inspector/push_filter.h"

const struct filter *const filter_table[INSPECTOR_FILTER_END] = {
    [INSPECTOR_NO_FILTER] = NULL,
    [INSPECTOR_FILTER_GRAPHQL] = &graphql_filter,
    [INSPECTOR_FILTER_PUSH] = &push_filter,
    [INSPECTOR_FILTER_LOGIN] = &login_filter,
};
