/* SPDX-License-Identifier: MIT */
/*
 * The scanner's job SCANNER_REFERENCES, which takes no descriptors. The request is any number of
 * struct reference_rule, then of struct reference_scope, and a references_request. The reply is a
 * references_result, and any number of struct reference.
 */
#pragma once

#include "base/reference.h"
#include "base/settings.h"
#include "proto/record.h"

enum {
    REFERENCES_MAX_FILE = 64 << 20,
};

struct references_request {
    enum reference_format format;
    const char *text;
};

struct references_result {
    bool is_complete;
};

static const struct record_type reference_rule_record = {
    140,
    {FIELD_NUMBER(struct reference_rule, role, ROLE_UNKNOWN),
     FIELD_TEXT(struct reference_rule, pattern, UINT32_MAX)},
};
static const struct record_type references_request_record = {
    141,
    {FIELD_NUMBER(struct references_request, format, REFERENCES_IN_SCRIPT),
     FIELD_TEXT(struct references_request, text, REFERENCES_MAX_FILE)},
};
static const struct record_type references_result_record = {
    142,
    {FIELD_NUMBER(struct references_result, is_complete, true)},
};
static const struct record_type reference_record = {
    143,
    {FIELD_NUMBER(struct reference, kind, REFERENCE_MENTION),
     FIELD_NUMBER(struct reference, guards, true),
     FIELD_TEXT(struct reference, key, SETTINGS_MAX_KEY),
     FIELD_TEXT(struct reference, word, REFERENCE_MAX_WORD)},
};
static const struct record_type reference_scope_record = {
    144,
    {FIELD_TEXT(struct reference_scope, pattern, UINT32_MAX)},
};
