/* SPDX-License-Identifier: MIT */
#include "proto/scanner_proto.h"

#include "base/report.h"

const struct record_type scanner_end_record = {
    0,
    {FIELD_TEXT_OR_NULL(struct scanner_end, what, ERROR_TEXT_SIZE),
     FIELD_TEXT_OR_NULL(struct scanner_end, fix, ERROR_TEXT_SIZE)},
};

const struct record_type scanner_question_record = {
    254,
    {FIELD_NUMBER(struct scanner_question, kind, ASK_MAY_NAME),
     FIELD_TEXT(struct scanner_question, subject, UINT16_MAX),
     FIELD_TEXT_OR_NULL(struct scanner_question, file, UINT16_MAX),
     FIELD_TEXT_OR_NULL(struct scanner_question, key, UINT8_MAX)},
};

const struct record_type scanner_answer_record = {
    255,
    {FIELD_TEXT_OR_NULL(struct scanner_answer, text, UINT16_MAX)},
};
