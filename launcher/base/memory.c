/* SPDX-License-Identifier: MIT */
#include "base/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void (*on_exhaustion)(void);

void memory_on_exhaustion(void (*handler)(void))
{
    on_exhaustion = handler;
}

static void *checked(void *memory)
{
    static const char message[] = "agentjail: out of memory\n";
    void (*handler)(void) = on_exhaustion;

    if (memory)
        return memory;
    on_exhaustion = NULL;
    if (handler)
        handler();
    (void)!write(STDERR_FILENO, message, sizeof(message) - 1);
    _exit(EXIT_FAILED);
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *xrealloc(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, count ? count : 1, size));
}

char *xstrdup(const char *string)
{
    return checked(strdup(string));
}

char *xstrndup(const char *string, size_t length)
{
    return checked(strndup(string, length));
}

char *xasprintf(const char *format, ...)
{
    int saved = errno;
    char *result = NULL;
    va_list args;

    va_start(args, format);
    int length = vasprintf(&result, format, args);
    va_end(args);
    errno = saved;
    return checked(length < 0 ? NULL : result);
}

void release_memory(void *pointer_to_pointer)
{
    int saved = errno;

    free(take_memory(pointer_to_pointer));
    errno = saved;
}

void release_fd(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(take_fd(fd));
    errno = saved;
}

void release_dir(DIR **dir)
{
    int saved = errno;

    if (*dir)
        closedir(take_memory(dir));
    errno = saved;
}

int take_fd(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

void *take_memory(void *pointer_to_pointer)
{
    void *taken;
    void *nothing = NULL;

    memcpy(&taken, pointer_to_pointer, sizeof(taken));
    memcpy(pointer_to_pointer, &nothing, sizeof(nothing));
    return taken;
}

/* The capacity is implicit: the next power of two, and at least 8. */
void *vec_grow(void *items, size_t count, size_t size)
{
    if (items && (count < 8 || (count & (count - 1)) != 0))
        return items;
    return xrealloc(items, count < 8 ? 8 : count * 2, size);
}

bool strings_contain(const strings *list, const char *string)
{
    vec_each (item, list)
        if (strcmp(*item, string) == 0)
            return true;
    return false;
}

static int by_bytes(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(strings *list)
{
    if (list->count > 0)
        qsort(list->items, list->count, sizeof(*list->items), by_bytes);
}

void strings_free(strings *list)
{
    vec_each (item, list)
        free(*item);
    release_memory(&list->items);
    list->count = 0;
}
