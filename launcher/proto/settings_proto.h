/* SPDX-License-Identifier: MIT */
/*
 * The scanner's job SCANNER_SETTINGS, which takes no descriptors. A settings_request gets any
 * number of struct setting, and a settings_policy gets any number of struct syntax_line. Each reply
 * ends with one settings_result.
 */
#pragma once

#include "base/policy_syntax.h"
#include "base/settings.h"
#include "proto/record.h"

#define SETTINGS_DOTENV "dotenv."

enum {
    SETTINGS_MAX_FILE = 4 << 20,
    SETTINGS_MAX_PATHS = 1024,
};

enum settings_format {
    SETTINGS_FORMAT_JSON,
    SETTINGS_FORMAT_JSONC, /* JSON with comments */
    SETTINGS_FORMAT_TOML,
    SETTINGS_FORMAT_DOTENV, /* each key is a variable's name after SETTINGS_DOTENV */
    SETTINGS_FORMAT_PATHS,  /* any text; the values are its words that look like a file's name */
};

struct settings_request {
    enum settings_format format;
    const char *text;
};

/* A project's policy file that the user has not approved. */
struct settings_policy {
    struct text bytes;
};

struct settings_result {
    const char *error; /* NULL if the text was valid */
    unsigned line;     /* of an error in a policy file */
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
    {FIELD_TEXT_OR_NULL(struct settings_result, error, ERROR_TEXT_SIZE),
     FIELD_NUMBER(struct settings_result, line, UINT32_MAX)},
};
static const struct record_type settings_policy_record = {
    63,
    {FIELD_BYTES(struct settings_policy, bytes, SYNTAX_MAX_FILE)},
};
static const struct record_type syntax_line_record = {
    64,
    {FIELD_NUMBER(struct syntax_line, number, UINT32_MAX),
     FIELD_TEXT(struct syntax_line, key, 2ULL * SYNTAX_MAX_FILE), /* UTF-16 may grow as UTF-8 */
     FIELD_TEXT(struct syntax_line, value, 2ULL * SYNTAX_MAX_FILE),
     FIELD_NUMBER(struct syntax_line, alone, true),
     FIELD_NUMBER(struct syntax_line, indented, true)},
};
