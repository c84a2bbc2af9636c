/* SPDX-License-Identifier: MIT */
#include "proto/tree_proto.h"

#include <limits.h>

const struct record_type tree_hint_record = {
    'h',
    {FIELD_PATH(struct tree_hint, path), FIELD_NUMBER(struct tree_hint, kind, HINT_EXCLUDES)},
};

const struct record_type tree_root_record = {
    'r',
    {FIELD_PATH(struct tree_root, path), FIELD_NUMBER(struct tree_root, is_git, true)},
};

const struct record_type tree_name_record = {
    'n',
    {
        FIELD_TEXT(struct tree_name, name, NAME_MAX),
        FIELD_NUMBER(struct tree_name, depth, TREE_MAX_DEPTH),
        FIELD_NUMBER(struct tree_name, flags, TREE_FLAGS),
        FIELD_NUMBER(struct tree_name, staged, UINT64_MAX),
    },
};

const struct record_type tree_cut_record = {'c', {FIELD_TEXT(struct tree_cut, why, UINT8_MAX)}};
