/* SPDX-License-Identifier: MIT */
/* Reads the URL of one of the workspace's remotes as git does. Pure. */
#pragma once

#include "plan/remote.h"

enum remote_url_kind {
    REMOTE_URL_USABLE,
    REMOTE_URL_LOCAL,
    REMOTE_URL_OTHER, /* another protocol, or characters that programs could read differently */
};

/*
 * Fills in `url`, `uses_ssh`, `host` and `port`, and then ssh's fields or `site`. `login` gets what
 * precedes the "@" of an HTTP URL, if anything; the caller wipes it.
 */
enum remote_url_kind remote_url_parse(const char *url, struct remote *remote, char **login);
/* Undoes percent-encoding in place. */
void remote_url_decode(char *text);
