/* SPDX-License-Identifier: MIT */
/* A hash table from byte strings to pointers. It copies keys; callers own the values. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table_entry;

/* Empty when zeroed. */
struct table {
    struct table_entry **buckets;
    size_t size;
    size_t count;
};

/* The value stored for the key, or NULL. */
void *table_get(const struct table *table, const void *key, size_t length);
void table_put(struct table *table, const void *key, size_t length, void *value);
/* The same, for keys that are strings. */
void *table_get_string(const struct table *table, const char *key);
void table_put_string(struct table *table, const char *key, void *value);
/* Empties the table, passing each value to `release` unless that is NULL. */
void table_free(struct table *table, void (*release)(void *value));
