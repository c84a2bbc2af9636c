/* SPDX-License-Identifier: MIT */
/*
 * The one answer to "could a box have written this path?", and the only way for trusted code to
 * open a host path or find a program. scripts/lint-host-paths refuses the raw calls elsewhere.
 *
 * A box could have written whatever lies in a writable place: one of this run, or one that an
 * earlier run recorded. Every component and every symlink on the way counts. A relative path starts
 * at the current folder. Failures set errno, which is EXDEV if the path lacks the stated trust.
 */
#pragma once

#include "base/path.h"
#include "base/report.h"
#include "base/text.h"

enum host_trust {
    /*
     * No box could have written the file or anything on the way. For what the host runs or obeys.
     */
    HOST_TRUSTED,
    /*
     * A box may have written the file, but cannot have led the host elsewhere: a symlink in a
     * writable place must end in that place. For data that is checked, and for agentjail's state.
     */
    HOST_CONTAINED,
    /*
     * Every symlink is followed, and pipes and devices open too. For the kernel's files, a file
     * that the user names for this one command, and an audit that must see what the host's tools
     * will see. Nothing that is read this way may enter a box.
     */
    HOST_ANY,
};

/* Names agentjail's state folder, which has the kept homes and the record of earlier runs. */
void host_set_state(const char *folder);
/* Adds a canonical path to this run's writable places. */
void host_add_writable(const char *path);
const strings *host_writable_places(void);
/* Says whether this run keeps its box from writing one of git's config files. */
void host_add_git_config(const char *path, bool is_protected);
/* Records those places for later runs. Call it before a box starts. It reports a failure. */
void host_record_writable(void);

/* Whether this run's box can write a canonical path. */
bool host_box_writes(const char *path);
/* The first symlink on a walk that any box could have made, or NULL. */
const char *host_planted_link(const struct path_walk *walk);
/*
 * Whether a path, which need not exist, has the trust. If not, `error`, which may be NULL, gets
 * "a box could have written ..." with a fix.
 */
bool host_trusts(const char *path, enum host_trust trust, struct error *error);
bool host_trusts_walk(const struct path_walk *walk, enum host_trust trust, struct error *error);
/* Whether to follow a path that `file` names. As with a link, a box's file must not lead out. */
bool host_trusts_reference(const char *file, const char *path, struct error *error);
/*
 * Whether every earlier run that could write `place`, or a folder above it, protected git's
 * `config`. Both are canonical.
 */
bool host_trusts_git_config(const char *config, const char *place, struct error *error);
/* If `path` exists but lacks the trust, says once that it is not used, and why. Keeps errno. */
void host_report_skipped(const char *path, enum host_trust trust);

/* The canonical path of something that exists, or NULL. The caller owns it. */
char *host_resolve(const char *path, enum host_trust trust);
/*
 * The canonical path of a place in agentjail's state, which need not exist. A path through a
 * planted symlink is returned as it is spelled, so that no open follows the link. The caller owns
 * it.
 */
char *host_state_path(const char *path);
/*
 * As open() with O_CLOEXEC, O_NOCTTY and O_NONBLOCK, so that it never waits. A new file gets mode
 * 0600. Only HOST_ANY opens anything but a regular file or a folder (EINVAL).
 */
int host_open(const char *path, int flags, enum host_trust trust);
/* Appends a regular file (EINVAL otherwise) to `out`; fails with EFBIG past `limit` bytes. */
bool host_read(const char *path, enum host_trust trust, size_t limit, struct text *out);
/* Opens a folder for file_next_entry(). */
DIR *host_list(const char *path, enum host_trust trust);
/* Makes a folder and its parents with mode 0700, as HOST_CONTAINED, and opens it for reading. */
int host_make_folder(const char *path);

/* The folders on the caller's PATH as they are spelled, trusted or not. They are never freed. */
const strings *host_search_path(void);
/*
 * The first program of this name on PATH, or else in /usr/bin or /bin, that is HOST_TRUSTED along
 * with its "#!" interpreter. The name may be an absolute path. The caller owns the result. `error`,
 * which may be NULL, gets why the first untrusted one was passed over; it is empty if none was.
 */
char *host_find_program(const char *name, struct error *error);
/* Whether the same holds for what a shell would run for `name`, given the trusted part of PATH. */
bool host_trusts_command(const char *name, struct error *error);
