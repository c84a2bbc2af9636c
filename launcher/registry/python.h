/* SPDX-License-Identifier: MIT */
/* The Python tools of "learn = pip". Each has its own configuration, and ignores the others'. */
#pragma once

#include "registry/discover.h"

/* Python's public index. Both are NULL if no pip could be asked for them. */
struct python {
    struct discovery *discovery;
    const char *usual;
    const char *storage; /* where it serves its files from */
    bool has_index;      /* some tool is configured with one */
};

/* Each returns whether the tool would use the public index. */
bool python_read_pip(struct python *python);
bool python_read_uv(struct python *python);
bool python_read_poetry(struct python *python);

/* Adds the indexes in `list`, which may be NULL. Each is a URL or a local path. */
void python_add_indexes(struct python *python, const char *list, const char *separators);
/* Brokers a login for `url`. With no password, the user's name is the token. */
void python_add_login(struct python *python, const char *url, const char *user,
                      const char *password);
/* Reports a keyring, if `provider` turns one on. */
void python_check_keyring(struct python *python, const char *subject, const char *provider);
/* Reads `name` from each system folder in XDG_CONFIG_DIRS, the most important last. */
void python_read_system(struct python *python, const char *name,
                        void (*read)(struct python *python, const char *path, void *state),
                        void *state);
