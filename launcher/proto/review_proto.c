/* SPDX-License-Identifier: MIT */
#include "proto/review_proto.h"

#include <limits.h>

const struct record_type review_request_record = {
    'r',
    {
        FIELD_PATH(struct review_request, store),
        FIELD_TEXT(struct review_request, staging, PATH_MAX),
        FIELD_NUMBER(struct review_request, format, REVIEW_FORMAT),
        FIELD_NUMBER(struct review_request, started.tv_sec, INT64_MAX),
        FIELD_NUMBER(struct review_request, started.tv_nsec, INT32_MAX),
        FIELD_NUMBER(struct review_request, resumed, true),
    },
};

const struct record_type review_list_record = {
    'b',
    {FIELD_BYTES(struct review_list, bytes, REVIEW_MAX_LIST_BYTES)},
};

const struct record_type review_versions_record = {
    'v',
    {
        FIELD_BYTES(struct review_versions, before, REVIEW_MAX_TEXT_BYTES),
        FIELD_BYTES(struct review_versions, after, REVIEW_MAX_TEXT_BYTES),
        FIELD_NUMBER(struct review_versions, before_is_binary, true),
        FIELD_NUMBER(struct review_versions, after_is_binary, true),
        FIELD_NUMBER(struct review_versions, same_bytes, true),
    },
};

/* Some file systems keep only whole seconds. */
bool review_is_recent(struct timespec started, struct timespec time)
{
    return time.tv_sec != started.tv_sec ? time.tv_sec > started.tv_sec
                                         : time.tv_nsec == 0 || time.tv_nsec > started.tv_nsec;
}
