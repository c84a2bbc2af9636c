/* SPDX-License-Identifier: MIT */
/* The filters that a verdict can name. See inspector/filter.h. */
#pragma once

enum inspector_filter {
    INSPECTOR_NO_FILTER,
    INSPECTOR_FILTER_GRAPHQL,
    INSPECTOR_FILTER_PUSH,
    INSPECTOR_FILTER_LOGIN,
    INSPECTOR_FILTER_END,
};
