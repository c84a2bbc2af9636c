/* The records of the scanner's jobs on the files of a home. */
#pragma once

#include "proto/record.h"

enum {
    LOGIN_MAX_BYTES = 256 << 10,
    LOGIN_MAX_FIELD_NAME = 100,
    HOME_FILE_MAX_BYTES = 64 << 20,
};

/*
 * SCANNER_LOGIN compares the two copies of a login. The request is a login_pin for each pin, and
 * then a login_files. The reply is a login_verdict, and then any number of login_field.
 */

struct login_pin {
    const char *pattern;
};

struct login_files {
    struct text real; /* empty if there is no file, or if it cannot be read */
    struct text boxed;
    bool boxed_has_writer;
};

enum login_form {
    LOGIN_BROKEN,     /* empty, truncated or binary */
    LOGIN_SIGNED_OUT, /* a JSON object that holds no token */
    LOGIN_JSON,
    LOGIN_OPAQUE, /* text in another format */
};

/* A verdict of zeros lets nothing be copied. */
struct login_verdict {
    enum login_form real_form;
    bool boxed_is_unfinished; /* it has a writer and is not whole JSON, so it counted as empty */
    bool real_may_enter;      /* the real file may replace the box's */
    bool boxed_may_leave;     /* the box's file may replace the real one, if no pin objects */
    struct text export;       /* the box's file without its pinned changes; empty if unusable */
};

/* A top-level field of the box's file that the user should hear about. */
struct login_field {
    const char *name;
    bool withheld; /* a pin kept it out of the export; otherwise it is a new account */
};

extern const struct record_type login_pin_record, login_files_record;
extern const struct record_type login_verdict_record, login_field_record;

/*
 * SCANNER_HOME_FILE examines a JSON file of a home. The request is a home_file, and the reply is a
 * home_file_verdict. The job fails if `defaults` is not a JSON object.
 */

struct home_file {
    struct text contents;
    const char *defaults; /* fields to add where they are missing, or NULL */
    struct text boxed;    /* without `defaults`: a box's copy, to merge with; or empty */
    struct text base;     /* what both once were; empty if that is unknown */
};

struct home_file_verdict {
    bool is_truncated;
    bool keeps_boxed;   /* the box's copy has every change already */
    struct text merged; /* the new contents; empty if the file stays as it is */
};

extern const struct record_type home_file_record, home_file_verdict_record;
