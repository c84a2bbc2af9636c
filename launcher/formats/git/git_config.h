/* SPDX-License-Identifier: MIT */
/* git's configuration files, read as git reads them. */
#pragma once

#include "base/text.h"

/* With this before it, a path that does not exist counts as not set. */
#define GIT_OPTIONAL ":(optional)"

struct git_setting {
    char *key;   /* "section.name" or "section.subsection.name"; only the subsection keeps case */
    char *value; /* NULL for a key that stands alone */
};

/* Empty when zeroed. */
struct git_config {
    VEC(struct git_setting) settings;
    strings files;  /* each that was asked for or included, whether it exists or not */
    bool overgrown; /* a file was left unread, for its size or for the number of includes */
};

#define autoconfig __attribute__((cleanup(git_config_free)))
void git_config_free(struct git_config *config);

/* A heading or a setting, and where its bytes are. A heading's key ends with a dot. */
struct git_piece {
    struct git_setting setting;
    bool heading;
    size_t start;
    size_t end;
};

enum git_walk {
    GIT_WALK_DONE,
    GIT_WALK_MALFORMED,
    GIT_WALK_OVERGROWN,
};

typedef void git_config_visitor(const struct git_piece *piece, void *context);
/* Visits each piece of a file. `stopped` gets the offset at which the walk ended. */
enum git_walk git_config_walk(const char *bytes, size_t length, git_config_visitor *visit,
                              void *context, size_t *stopped);
/* Adds the settings in `bytes`. False at a line that git refuses; those before it are kept. */
bool git_config_parse(const char *bytes, size_t length, struct git_config *config);
/* Adds a setting to a file's text, under a heading unless `previous` had the same. */
void git_config_format(struct text *out, const struct git_setting *setting, const char *previous);

/* The last value of a key, or NULL. */
const char *git_config_get(const struct git_config *config, const char *key);
bool git_config_enabled(const struct git_config *config, const char *key);

/* The command line in a setting's value, or NULL if it holds none. */
const char *git_setting_command(const struct git_setting *setting);
/* Whether a setting can make git run a command, or read settings that can. */
bool git_setting_runs(const struct git_setting *setting);
/* Its key for a message, without a subsection, which may be a URL with a password in it. */
char *git_setting_name(const struct git_setting *setting);
/* Whether it holds a URL with a password or a token, or an authorization header. */
bool git_setting_has_credential(const struct git_setting *setting);
/* Matches as git does: only "**" crosses a slash. */
bool git_glob(const char *pattern, const char *path, bool any_case);
