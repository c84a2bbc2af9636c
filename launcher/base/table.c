/* SPDX-License-Identifier: MIT */
#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/ids.h"

struct table_entry {
    struct table_entry *next;
    void *value;
    uint64_t hash;
    size_t length;
    char key[];
};

/* A box chooses many of the keys, so the hash is seeded with something that it cannot know. */
static uint64_t hash_of(const void *key, size_t length)
{
    static uint64_t seed;

    while (seed == 0)
        random_fill(&seed, sizeof(seed));
    uint64_t hash = seed ^ length;
    for (size_t i = 0; i < length; i += sizeof(uint64_t)) {
        uint64_t word = 0;

        if (length - i >= sizeof(word))
            memcpy(&word, (const char *)key + i, sizeof(word));
        else
            for (size_t rest = i; rest < length; rest++)
                word = word << 8 | ((const uint8_t *)key)[rest];
        /* The product's upper half is folded in, so that no difference in a word can be cancelled
         * without knowing the seed. */
        __extension__ unsigned __int128 product =
            (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15;
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return hash;
}

static struct table_entry *find(const struct table *table, const void *key, size_t length)
{
    if (table->count == 0)
        return NULL;
    uint64_t hash = hash_of(key, length);
    struct table_entry *entry = table->buckets[hash & (table->size - 1)];
    while (entry &&
           (entry->hash != hash || entry->length != length || memcmp(entry->key, key, length) != 0))
        entry = entry->next;
    return entry;
}

static void insert(struct table *table, struct table_entry *entry)
{
    struct table_entry **bucket = &table->buckets[entry->hash & (table->size - 1)];

    entry->next = *bucket;
    *bucket = entry;
}

static void grow(struct table *table)
{
    struct table old = *table;

    size_t size = old.size ? old.size * 2 : 16;
    table->buckets = xcalloc(size, sizeof(*table->buckets));
    table->size = size;
    for (size_t i = 0; i < old.size; i++) {
        for (struct table_entry *entry = old.buckets[i], *next; entry; entry = next) {
            next = entry->next;
            insert(table, entry);
        }
    }
    free(old.buckets);
}

void *table_get(const struct table *table, const void *key, size_t length)
{
    struct table_entry *entry = find(table, key, length);

    return entry ? entry->value : NULL;
}

void table_put(struct table *table, const void *key, size_t length, void *value)
{
    struct table_entry *entry = find(table, key, length);

    if (!entry) {
        if (table->count >= table->size)
            grow(table);
        entry = xcalloc(1, sizeof(*entry) + length);
        entry->hash = hash_of(key, length);
        entry->length = length;
        memcpy(entry->key, key, length);
        insert(table, entry);
        table->count++;
    }
    entry->value = value;
}

void *table_get_string(const struct table *table, const char *key)
{
    return table_get(table, key, strlen(key));
}

void table_put_string(struct table *table, const char *key, void *value)
{
    table_put(table, key, strlen(key), value);
}

void table_free(struct table *table, void (*release)(void *value))
{
    for (size_t i = 0; i < table->size; i++) {
        for (struct table_entry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            if (release)
                release(entry->value);
            free(entry);
        }
    }
    free(table->buckets);
    *table = (struct table){0};
}
