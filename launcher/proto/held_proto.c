/* SPDX-License-Identifier: MIT */
#include "proto/held_proto.h"

#include <limits.h>

#include "base/path_text.h"

const struct record_type held_request_record = {
    'H',
    {
        FIELD_TEXT(struct held_request, staging, NAME_MAX),
        FIELD_NUMBER(struct held_request, now.tv_sec, INT64_MAX),
        FIELD_NUMBER(struct held_request, now.tv_nsec, INT32_MAX),
        FIELD_NUMBER(struct held_request, for_run, true),
    },
};

const struct record_type held_path_record = {
    'P',
    {
        FIELD_PATH(struct held_path, path),
        FIELD_PATH(struct held_path, store),
        FIELD_NUMBER(struct held_path, folder, true),
    },
};

const struct record_type held_change_record = {
    'C',
    {
        FIELD_PATH(struct held_change, path),
        FIELD_NUMBER(struct held_change, follows, true),
        FIELD_NUMBER(struct held_change, conflict, true),
        FIELD_NUMBER(struct held_change, in_the_way, true),
        FIELD_NUMBER(struct held_change, host_mode, UINT16_MAX),
        FIELD_NUMBER(struct held_change, copy_mode, UINT16_MAX),
        FIELD_NUMBER(struct held_change, host_stamp, UINT64_MAX),
        FIELD_NUMBER(struct held_change, host_changed, UINT64_MAX),
        FIELD_NUMBER(struct held_change, copy_stamp, UINT64_MAX),
        FIELD_NUMBER(struct held_change, digest, UINT64_MAX),
    },
};

const struct record_type held_result_record = {
    'R',
    {
        FIELD_NUMBER(struct held_result, fault, HELD_UNREADABLE),
        FIELD_BYTES(struct held_result, base, REVIEW_MAX_LIST_BYTES),
    },
};

struct review_layer held_path_layer(const struct held_path *held)
{
    return (struct review_layer){
        .root = held->folder ? xstrdup(held->path) : path_parent(held->path),
        .upper_path = held->folder
                          ? xasprintf("%s/" HELD_BOX "/%s", held->store, path_name(held->path))
                          : path_join(held->store, HELD_BOX),
        .host = -1,
        .upper = -1,
    };
}

bool held_path_leaves_out(const struct held_path *held, const char *path)
{
    vec_each (mark, &held->marks)
        if (path_within(path, mark->path))
            return true;
    return false;
}
