/* SPDX-License-Identifier: MIT */
/*
 * What agentjail and agentjail-registries say to each other, as records on pipes.
 *
 * The request is a registry_request, the caller's variables, this run's writable places, and the
 * credentials that earlier requests found. The reply is any number of lines, credentials, files,
 * variables, differences and skipped files, and then a registry_result. Credentials travel nowhere
 * but through these pipes.
 */
#pragma once

#include "proto/record.h"

enum {
    REGISTRY_MAX_MESSAGE = 16 << 20,
};

enum registry_purpose {
    REGISTRY_ALLOW,      /* before a box starts, so credentials are brokered too */
    REGISTRY_ALLOW_LIVE, /* for a running box, which takes only rules */
    REGISTRY_REFUSE,     /* deny or mute, which also cover the tool's default registry */
    REGISTRY_SETTINGS,   /* before a box starts with no preset: no rules and no credentials */
};

struct registry_request {
    const char *tool;
    const char *origin; /* of the "learn" line */
    enum registry_purpose purpose;
    const char *workspace;
    bool may_download; /* a preset or one of the user's own rules could lead to a registry */
    bool may_ask;      /* the tool may be run to learn its default */
};

struct registry_text {
    char *text;
};

struct registry_line {
    const char *key;
    const char *value;
};

struct registry_credential {
    const char *name;
    const char *value;
    const char *placeholder;
    const char *url; /* of the host that may receive the value */
};

/* A tool's configuration, with no credential left in it. */
struct registry_file {
    const char *place;    /* spelt as in a policy; a variable in it is the box's */
    const char *contents; /* NULL for an empty, writable folder */
};

struct registry_difference {
    unsigned level; /* enum difference_level */
    const char *subject;
    const char *what;
    const char *fix;
};

struct registry_result {
    bool needs_default; /* no mirror replaces the tool's default registry */
    const char *what;   /* NULL unless it failed */
    const char *fix;
};

#define REGISTRY_TEXT(type, member) FIELD_TEXT(struct type, member, REGISTRY_MAX_MESSAGE)

static const struct record_type registry_request_record = {
    70,
    {REGISTRY_TEXT(registry_request, tool), REGISTRY_TEXT(registry_request, origin),
     FIELD_NUMBER(struct registry_request, purpose, REGISTRY_SETTINGS),
     REGISTRY_TEXT(registry_request, workspace),
     FIELD_NUMBER(struct registry_request, may_download, true),
     FIELD_NUMBER(struct registry_request, may_ask, true)},
};
static const struct record_type registry_variable_record = {71,
                                                            {REGISTRY_TEXT(registry_text, text)}};
static const struct record_type registry_writable_record = {72,
                                                            {REGISTRY_TEXT(registry_text, text)}};
/* A file that was not read, because a box could have written it. */
static const struct record_type registry_skipped_record = {73,
                                                           {REGISTRY_TEXT(registry_text, text)}};
static const struct record_type registry_line_record = {
    74, {REGISTRY_TEXT(registry_line, key), REGISTRY_TEXT(registry_line, value)}};
static const struct record_type registry_credential_record = {
    75,
    {REGISTRY_TEXT(registry_credential, name), REGISTRY_TEXT(registry_credential, value),
     REGISTRY_TEXT(registry_credential, placeholder), REGISTRY_TEXT(registry_credential, url)},
};
static const struct record_type registry_file_record = {
    77,
    {REGISTRY_TEXT(registry_file, place),
     FIELD_TEXT_OR_NULL(struct registry_file, contents, REGISTRY_MAX_MESSAGE)}};
/* A variable for the box. Its name need not be one that a policy could hold. */
static const struct record_type registry_setting_record = {
    78, {REGISTRY_TEXT(registry_line, key), REGISTRY_TEXT(registry_line, value)}};
static const struct record_type registry_difference_record = {
    79,
    {FIELD_NUMBER(struct registry_difference, level, 2),
     REGISTRY_TEXT(registry_difference, subject), REGISTRY_TEXT(registry_difference, what),
     REGISTRY_TEXT(registry_difference, fix)},
};
static const struct record_type registry_result_record = {
    76,
    {FIELD_NUMBER(struct registry_result, needs_default, true),
     FIELD_TEXT_OR_NULL(struct registry_result, what, REGISTRY_MAX_MESSAGE),
     FIELD_TEXT_OR_NULL(struct registry_result, fix, REGISTRY_MAX_MESSAGE)},
};
