/* SPDX-License-Identifier: MIT */
/* Shows a running box one more path, with the protections that --ro or --rw would give it. */
#pragma once

#include "plan/plan.h"

/* The caller keeps it, and its path, until `done` is called. */
struct share_request {
    const char *path; /* absolute */
    bool writable;
    /* `failure` is NULL if the box has the path. It may be called before the submit returns. */
    void (*done)(struct share_request *request, const struct error *failure);

    /* These are valid during `done`, on success. */
    const char *place; /* where the box finds it: `path`, unless its tier cannot show it there */
    const char *note;  /* how the result differs from a start's, or NULL */
};

/* Requests are carried out in turn, and logged. One that fails leaves the box as it was. */
void share_submit(struct share_request *request);
/* `folder` if it was shared, else a shared path in it, else NULL. It works after the end too. */
const char *share_path_within(const char *folder);
/* Requests fail until this is called. */
void share_start(const struct plan *plan);
/* Fails the requests that are waiting, and all later ones. */
void share_finish(void);
