/* SPDX-License-Identifier: MIT */
/* The URLs of git's remotes. */
#pragma once

#include <stdint.h>

#include "base/hostname.h"

/*
 * Finds where git connects for an http, https, git or ssh URL, or for "[user@]host:path". False for
 * any other, and for one with a credential or a character that programs could read differently.
 */
bool git_url_host(const char *url, char host[HOSTNAME_SIZE], uint16_t *port);
/* A copy of "scheme://..." without its user, password and query; NULL for anything else. */
char *git_url_redacted(const char *url);
