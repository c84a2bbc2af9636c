#include "proto/home_proto.h"

enum {
    TAG_LOGIN_PIN = 40,
    TAG_LOGIN_FILES,
    TAG_LOGIN_VERDICT,
    TAG_LOGIN_FIELD,
    TAG_HOME_FILE,
    TAG_HOME_FILE_VERDICT,
};

const struct record_type login_pin_record = {
    TAG_LOGIN_PIN,
    {FIELD_TEXT(struct login_pin, pattern, UINT32_MAX)},
};

const struct record_type login_files_record = {
    TAG_LOGIN_FILES,
    {
        FIELD_BYTES(struct login_files, real, LOGIN_MAX_BYTES),
        FIELD_BYTES(struct login_files, boxed, LOGIN_MAX_BYTES),
        FIELD_NUMBER(struct login_files, boxed_has_writer, true),
    },
};

const struct record_type login_verdict_record = {
    TAG_LOGIN_VERDICT,
    {
        FIELD_NUMBER(struct login_verdict, real_form, LOGIN_OPAQUE),
        FIELD_NUMBER(struct login_verdict, boxed_is_unfinished, true),
        FIELD_NUMBER(struct login_verdict, real_may_enter, true),
        FIELD_NUMBER(struct login_verdict, boxed_may_leave, true),
        FIELD_BYTES(struct login_verdict, export, LOGIN_MAX_BYTES),
    },
};

const struct record_type login_field_record = {
    TAG_LOGIN_FIELD,
    {
        FIELD_TEXT(struct login_field, name, LOGIN_MAX_FIELD_NAME),
        FIELD_NUMBER(struct login_field, withheld, true),
    },
};

const struct record_type home_file_record = {
    TAG_HOME_FILE,
    {
        FIELD_BYTES(struct home_file, contents, HOME_FILE_MAX_BYTES),
        FIELD_TEXT_OR_NULL(struct home_file, defaults, UINT32_MAX),
        FIELD_BYTES(struct home_file, boxed, HOME_FILE_MAX_BYTES),
        FIELD_BYTES(struct home_file, base, HOME_FILE_MAX_BYTES),
    },
};

const struct record_type home_file_verdict_record = {
    TAG_HOME_FILE_VERDICT,
    {
        FIELD_NUMBER(struct home_file_verdict, is_truncated, true),
        FIELD_NUMBER(struct home_file_verdict, keeps_boxed, true),
        FIELD_BYTES(struct home_file_verdict, merged, HOME_FILE_MAX_BYTES),
    },
};
