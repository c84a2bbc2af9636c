/* When the box has ended: names, as findings, what a mount could not prevent. */
#pragma once

#include "plan/protect.h"

/* What the guard saw of a protection. */
struct audit_lapse {
    bool happened; /* it was down for a moment */
    bool writer;   /* when it was up again, someone still had the file open for writing */
};

/* Notes how things stand, just before the command starts. */
void audit_begin(const struct plan *plan);
/* Judges one protection that has a source; then all else. */
void audit_shield(const struct protection *protection, struct audit_lapse lapse);
void audit_workspace(const struct plan *plan);
