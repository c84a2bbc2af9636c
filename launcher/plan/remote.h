/* SPDX-License-Identifier: MIT */
/*
 * The workspace's remotes under --push, and how the user's git signs in to them. All of it lasts as
 * long as the process. A field that may hold a credential is from secret_value_keep().
 */
#pragma once

#include "base/hostname.h"
#include "base/text.h"
#include "policy/policy.h"

/* A value that the inspector puts in place of `placeholder`, for one remote alone. */
struct remote_secret {
    char *header;      /* from http.extraHeader; NULL for the login, which is "USER:PASSWORD" */
    const char *value; /* NULL if git's helpers have the login, or the header is no secret */
    char *placeholder;
};

struct remote {
    char *name;
    char *url; /* without a credential */
    bool takes_pushes;
    bool uses_ssh;
    char host[HOSTNAME_SIZE];
    uint16_t port;

    /* For ssh, as git passes them. */
    char *destination;
    uint16_t named_port; /* 0 if the URL has none */
    char *path;

    /* For HTTP. */
    char *site;          /* the scheme, the host and the port */
    strings spellings;   /* `url` and, as some servers redirect there, `url` with ".git" */
    const char *subject; /* the URL with any user's name, for git's credential helpers */
    struct ruleset requests;
    VEC(struct remote_secret) secrets;
};

struct remotes {
    VEC(struct remote *) list;
    char *git;               /* the program */
    const char *ssh_command; /* for the shell */
    bool ssh_is_openssh;
    VEC(const char *) environment; /* for both programs; it ends with NULL */
    struct text box_settings;      /* what the box's git needs in order to find the remotes */
    bool resets_helpers;           /* the repository's config drops the user's credential helpers */
};

/* Where the remote is, for the rules. It borrows the name. */
struct destination remote_place(const struct remote *remote);
/* The same for any name or address. */
struct destination remote_place_of(const char *host, uint16_t port);
