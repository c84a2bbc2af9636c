/*
 * The scanner's job SCANNER_SETTINGS. The request is one settings_request, with no descriptors. The
 * reply is any number of struct setting, and then one settings_result.
 */
#pragma once

#include "base/settings.h"
#include "proto/record.h"

enum {
    SETTINGS_MAX_FILE = 4 << 20,
    SETTINGS_MAX_PATHS = 1024,
};

enum settings_format {
    SETTINGS_FORMAT_JSON,
    SETTINGS_FORMAT_JSONC, /* JSON with comments */
    SETTINGS_FORMAT_TOML,
    SETTINGS_FORMAT_PATHS, /* any text; the values are its words that look like a file's name */
};

struct settings_request {
    enum settings_format format;
    const char *text;
};

struct settings_result {
    bool valid; /* only JSON can be invalid */
};

static const struct record_type settings_request_record = {
    60,
    {FIELD_NUMBER(struct settings_request, format, SETTINGS_FORMAT_PATHS),
     FIELD_TEXT(struct settings_request, text, SETTINGS_MAX_FILE)},
};
static const struct record_type setting_record = {
    61,
    {FIELD_TEXT(struct setting, key, SETTINGS_MAX_KEY),
     FIELD_TEXT(struct setting, value, SETTINGS_MAX_FILE)},
};
static const struct record_type settings_result_record = {
    62,
    {FIELD_NUMBER(struct settings_result, valid, true)},
};
