/* SPDX-License-Identifier: MIT */
/* A git config as the scanner's records, the changes between two, and how to write them. Pure. */
#pragma once

#include "base/table.h"
#include "proto/git_config_proto.h"

/* The settings of one key that a box may see, in order. */
typedef VEC(const struct config_entry *) config_values;

/* Empty when zeroed. */
struct config_file {
    struct text bytes;
    const char *tree;    /* borrowed, or NULL; see struct config_request */
    struct text records; /* the entries point into these */
    VEC(struct config_entry) entries;
    struct table keys; /* config_values, which are empty for a secret and for a heading's key */
    unsigned bad_line; /* the first that git refuses, or 0; the entries end there */
};

#define autofile __attribute__((cleanup(config_file_free)))
void config_file_free(struct config_file *file);
/* Fills the entries from `records`. False if those are malformed or do not fit `bytes`. */
bool config_file_decode(struct config_file *file);
/* Never NULL. */
const config_values *config_file_get(const struct config_file *file, const char *key);
bool config_values_equal(const config_values *a, const config_values *b);

/* The length of a key's "section." or "section.subsection.". */
size_t config_section_length(const char *key);
bool config_same_section(const char *a, const char *b);
const char *config_name(const char *key);

enum config_fate {
    CONFIG_HELD,
    CONFIG_CONFLICTS, /* the host changed the key too */
    CONFIG_CARRIED,
};

struct config_change {
    const char *key;
    const config_values *before;
    const config_values *after; /* empty if the key was removed */
    enum config_fate fate;
};

/* The caller frees the items, which point into the files. */
typedef VEC(struct config_change) config_changes;

/* The keys that `copy` changed since `base`, unless `real` agrees. Each is held or conflicts. */
config_changes config_compare(const struct config_file *base, const struct config_file *copy,
                              const struct config_file *real);
const struct config_change *config_find(const config_changes *changes, const char *key);

enum config_form {
    CONFIG_EXACT, /* every other byte stays */
    CONFIG_VIEW,  /* for a box: no credentials, and no comments, which may hold one */
};

/* Adds the text of `file`, in which each changed key has its `after` values. */
void config_write(struct text *out, const struct config_file *file, const config_changes *changes,
                  enum config_form form);
/* Adds a change as lines of "-key = value" and "+key = value" that are safe to print. */
void config_describe(struct text *out, const struct config_change *change);
/* Whether `held` has those lines, after a line break. */
bool config_was_held(const struct config_change *change, const char *held);
