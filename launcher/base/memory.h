/* SPDX-License-Identifier: MIT */
/* Allocators that cannot fail, scope cleanup, and a growable array. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    EXIT_FAILED = 125, /* agentjail itself failed; report.h has the other statuses */
};

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/*
 * These die() when memory runs out. A run then still stops its steps, so change no structure until
 * the allocation has succeeded. The caller owns the result.
 */
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *string) __attribute__((returns_nonnull));
char *xstrndup(const char *string, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));

/* Sets a handler for the first failed allocation. It should not return. */
void memory_on_exhaustion(void (*handler)(void));

/* Each releases its target if it holds anything, empties it, and leaves errno alone. */
void release_memory(void *pointer_to_pointer);
void release_fd(int *fd);
void release_dir(DIR **dir);

#define autofree __attribute__((cleanup(release_memory)))
#define autoclose __attribute__((cleanup(release_fd)))
#define autodir __attribute__((cleanup(release_dir)))

/* These move a value out of a variable with scope cleanup. */
int take_fd(int *fd);
void *take_memory(void *pointer_to_pointer);

/* A growable array, empty when zeroed. Pushing may move the items. */
#define VEC(type) \
    struct { \
        type *items; \
        size_t count; \
    }
#define vec_push(vec, ...) \
    ({ \
        __typeof__(*(vec)->items) pushed_item = (__VA_ARGS__); \
        (vec)->items = vec_grow((vec)->items, (vec)->count, sizeof(*(vec)->items)); \
        (vec)->items[(vec)->count++] = pushed_item; \
    })
#define vec_each(item, vec) \
    for (__typeof__(*(vec)->items) *(item) = (vec)->items; \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)
void *vec_grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

typedef VEC(char *) strings;
bool strings_contain(const strings *list, const char *string);
/* Sorts by strcmp(). */
void strings_sort(strings *list);
void strings_free(strings *list);
#define autostrings __attribute__((cleanup(strings_free)))
