/* SPDX-License-Identifier: MIT */
/* The seccomp filters that were compiled from this folder's profiles at build time. */
#pragma once

#include <linux/filter.h>

/* A program that names one of these, and does not call filter_named(), links only that one. */
extern const struct sock_fprog filter_default, filter_strict, filter_nested, filter_gateway;
extern const struct sock_fprog filter_crowded, filter_inspector, filter_scanner, filter_reader;
extern const struct sock_fprog filter_relay;
/* What goes beneath a profile of the user's own. */
extern const struct sock_fprog filter_floor;

/* The filter called "default", "strict", "nested", "gateway" or "inspector"; NULL otherwise. */
const struct sock_fprog *filter_named(const char *name);

/* Sets no_new_privs and confines the calling process for good, or dies. */
void filter_apply(const struct sock_fprog *filter);
