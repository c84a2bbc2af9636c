/* SPDX-License-Identifier: MIT */
/*
 * The socket through which subcommands such as `ps` and `allow` reach a running box.
 *
 * A client sends one line, "VERB ARGUMENT", and gets one line of JSON, which has "error" if the
 * request failed. The verbs are status, stop, allow, allow-private, deny, once, no, watch, publish,
 * share, share-rw and exec. After stop the socket stays open until the run ends; after watch it
 * carries the lines of activity.h and ask.h. The reply to share has "place", and may have "note".
 * The line of exec has the command, for the log, and comes with a channel of exec_proto.h.
 * Its reply has "raw", which is 1 under --terminal raw.
 */
#pragma once

#include <sys/un.h>

enum {
    CONTROL_MAX_REQUEST = 16384,
};

/*
 * A socket in places_runtime() is named "RUN" and then this suffix. So a client can tell which
 * runs belong to its workspace even while they are suspended. The caller owns it.
 */
char *control_suffix(const char *workspace);
/* The address of the socket `name` in a folder that is open at `at`, however long `path` is. */
struct sockaddr_un control_address(int at, const char *path, const char *socket_name);
