/* SPDX-License-Identifier: MIT */
#include "proto/home_proto.h"

enum {
    TAG_HOME_FILE = 44,
    TAG_HOME_FILE_VERDICT,
};

const struct record_type home_file_record = {
    TAG_HOME_FILE,
    {
        FIELD_BYTES(struct home_file, contents, HOME_FILE_MAX_BYTES),
        FIELD_TEXT_OR_NULL(struct home_file, defaults, UINT32_MAX),
        FIELD_BYTES(struct home_file, boxed, HOME_FILE_MAX_BYTES),
        FIELD_BYTES(struct home_file, base, HOME_FILE_MAX_BYTES),
        FIELD_TEXT_OR_NULL(struct home_file, safety_keys, UINT32_MAX),
        FIELD_NUMBER(struct home_file, is_toml, true),
    },
};

const struct record_type home_file_verdict_record = {
    TAG_HOME_FILE_VERDICT,
    {
        FIELD_NUMBER(struct home_file_verdict, is_truncated, true),
        FIELD_NUMBER(struct home_file_verdict, keeps_boxed, true),
        FIELD_BYTES(struct home_file_verdict, merged, HOME_FILE_MAX_BYTES),
        FIELD_TEXT_OR_NULL(struct home_file_verdict, changed_key, UINT32_MAX),
    },
};
