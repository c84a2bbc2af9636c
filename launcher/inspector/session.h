/* The inspected connections: opening them, driving them and ending them. */
#pragma once

#include "proto/fdpass.h"
#include "proto/inspector_proto.h"

/* Handles PARCEL_CONNECTION, and takes its descriptors. */
void session_open(const struct parcel *parcel, struct channel_fds *fds);
/* Handles PARCEL_VERDICT. */
void session_judged(const struct parcel *verdict);
/* These handle PARCEL_CUT and PARCEL_FINISH. */
void session_cut(uint32_t id);
void session_finish_all(void);
