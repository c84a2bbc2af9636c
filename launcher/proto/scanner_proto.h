/* SPDX-License-Identifier: MIT */
/*
 * What agentjail and the scanner say to each other, over a stream socket. A request is a
 * scanner_request with its descriptors, and then `length` bytes of records. The reply is any number
 * of records and then a scanner_end. Each job's own header names its records.
 */
#pragma once

#include "proto/record.h"

enum scanner_job_type {
    SCANNER_LOCATE,
    SCANNER_SURVEY,
    SCANNER_BASELINE,
    SCANNER_AUDIT,

    SCANNER_REVIEW_START,
    SCANNER_REVIEW_COMPARE,
    SCANNER_REVIEW_READ,
    SCANNER_HELD,
    SCANNER_TREE,

    SCANNER_LOGIN,
    SCANNER_BROKERED_LOGIN,
    SCANNER_HOME_FILE,

    SCANNER_SETTINGS,
    SCANNER_GIT_CONFIG,
    SCANNER_REFERENCES,

    SCANNER_TOKENS,
    SCANNER_FIND_UNTRACKED,
    SCANNER_FIND_IGNORED,

    SCANNER_JOB_COUNT,
};

/* With this argument the scanner may read the user's own files whatever their modes. */
#define SCANNER_AS_OWNER "--as-owner"
/* With this one it may read any ordinary file, and not only what its first job's descriptors lead
 * to. */
#define SCANNER_EVERYWHERE "--everywhere"
/* This second argument says that some mount could stall, so the scanner must read the table. */
#define SCANNER_STALLS "--stalls"

struct scanner_request {
    uint32_t job;
    uint32_t length;
};

/* Tag 0 is this record's. Both texts are NULL if the job was completed. */
struct scanner_end {
    const char *what;
    const char *fix;
};

/* What the scanner cannot find out or decide alone. */
enum scanner_question_kind {
    ASK_ANSWERS,  /* does the remote mount at `subject` answer? See base/stall.h. */
    ASK_HOME,     /* where is the home of the user called `subject`? */
    ASK_ADMIT,    /* may the file `subject` enter the box? The answer is its canonical path. */
    ASK_MAY_NAME, /* may the setting `key` in `file` bring `subject` into the box? */
};

/*
 * Tags 254 and 255 are these records'. The scanner asks within a reply, and waits for the answer.
 */
struct scanner_question {
    enum scanner_question_kind kind;
    const char *subject;
    const char *file;
    const char *key;
};

struct scanner_answer {
    const char *text; /* NULL for no */
};

extern const struct record_type scanner_end_record, scanner_question_record, scanner_answer_record;
