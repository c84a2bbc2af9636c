/* SPDX-License-Identifier: MIT */
/* Reads the refs that one side of a git folder stores: loose, packed or in reftables. */
#pragma once

#include <sys/stat.h>

#include "base/table.h"
#include "formats/git/reftable.h"

#define PACKED_REFS "packed-refs"
#define REFTABLE_LIST "reftable/tables.list"

struct ref {
    char *value;      /* an object id or "ref: NAME"; NULL if a reftable deletes it */
    struct stat file; /* of the file that holds it */
    size_t record;    /* in a reftable, its place in `records` */
};

struct refstore {
    strings names;       /* of both tables; one may repeat */
    struct table loose;  /* struct ref by name; it takes precedence over `packed` */
    struct table packed; /* those in packed-refs or in reftables */
    bool is_reftable;
    bool whole;                    /* `packed` needs nothing from another side */
    char *unreadable;              /* the first file that could not be understood, or NULL */
    struct text list;              /* packed-refs or tables.list, */
    struct stat list_file;         /* with a mode of 0 if there is none */
    struct reftable_header header; /* of all the tables together */
    reftable_records records;      /* oldest table first */
};

#define autorefstore __attribute__((cleanup(refstore_free)))

struct refstore refstore_read(int folder);
void refstore_free(struct refstore *store);
/* The value that git would see, or NULL. */
const char *refstore_value(const struct refstore *store, const char *name);
