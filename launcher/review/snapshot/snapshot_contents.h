/* SPDX-License-Identifier: MIT */
/*
 * The stored copies of files. A copy is named by a random number, and two are equal only if their
 * bytes are, so a box gains nothing by forging a checksum. Nothing here parses those bytes.
 */
#pragma once

#include "review/snapshot/snapshot_store.h"

/* The name of an entry's copy. The caller owns it. */
char *snapshot_contents_name(const struct snapshot_entry *entry);
/* The room that a copy of this size takes. */
uint64_t snapshot_contents_room(uint64_t size);

/*
 * Copies the regular file at the entry's path, or shares the copy of `earlier`, which may be NULL,
 * if that is the same. It sets SNAPSHOT_KEPT unless the file is gone or may not be read. False,
 * with errno, on any other failure. `on_block`, which may be NULL, is called as the copy proceeds.
 */
bool snapshot_contents_keep(struct snapshot_store *store, struct snapshot_entry *entry,
                            const struct snapshot_entry *earlier, void (*on_block)(void));
/* Makes `entry` use the copy of `other`. */
void snapshot_contents_share(struct snapshot_entry *entry, const struct snapshot_entry *other);
/*
 * Whether a kept entry's copy is as it was made. If not, errno says why; EBADMSG for other bytes.
 */
bool snapshot_contents_verify(const struct snapshot_store *store,
                              const struct snapshot_entry *entry);
/* Whether two entries, stored or live, are known to be the same file. Either may be NULL. */
bool snapshot_contents_same(const struct snapshot_store *store, const struct snapshot_entry *first,
                            const struct snapshot_entry *second);
