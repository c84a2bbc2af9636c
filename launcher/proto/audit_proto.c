/* SPDX-License-Identifier: MIT */
#include "proto/audit_proto.h"

enum {
    MAX_FILE_BYTES = 32 << 20,
};

const struct record_type scope_item_record = {
    's',
    {FIELD_NUMBER(struct scope_item, kind, SCOPE_KIND_COUNT - 1),
     FIELD_TEXT(struct scope_item, text, MAX_FILE_BYTES)},
};

const struct record_type git_location_record = {
    'l',
    {FIELD_PATH_OR_NULL(struct git_location, folder),
     FIELD_PATH_OR_NULL(struct git_location, repository)},
};

const struct record_type git_path_record = {
    'g',
    {FIELD_NUMBER(struct git_path, role, GIT_UNSEEN_TREE),
     FIELD_TEXT(struct git_path, path, AUDIT_MAX_TEXT)},
};

const struct record_type git_user_record = {
    'u',
    {FIELD_BYTES(struct git_user, settings, MAX_FILE_BYTES),
     FIELD_BYTES(struct git_user, ignore, MAX_FILE_BYTES),
     FIELD_BYTES(struct git_user, attributes, MAX_FILE_BYTES),
     FIELD_TEXT_OR_NULL(struct git_user, parameters, MAX_FILE_BYTES),
     FIELD_TEXT_OR_NULL(struct git_user, hooks, MAX_FILE_BYTES),
     FIELD_TEXT_OR_NULL(struct git_user, left_out, MAX_FILE_BYTES),
     FIELD_NUMBER(struct git_user, signing, GIT_SIGNING_WORKS),
     FIELD_NUMBER(struct git_user, signs_by_default, true),
     FIELD_BYTES(struct git_user, signing_key, MAX_FILE_BYTES),
     FIELD_BYTES(struct git_user, signers, MAX_FILE_BYTES),
     FIELD_BYTES(struct git_user, revoked_keys, MAX_FILE_BYTES)},
};

const struct record_type audit_request_record = {
    'a',
    {FIELD_NUMBER(struct audit_request, seconds, INT64_MAX),
     FIELD_NUMBER(struct audit_request, nanoseconds, INT32_MAX),
     FIELD_NUMBER(struct audit_request, age_ms, INT64_MAX)},
};

const struct record_type gap_record = {
    'h',
    {FIELD_NUMBER(struct gap, happened, 1), FIELD_NUMBER(struct gap, writer, 1)},
};

const struct record_type finding_record = {
    'f',
    {FIELD_NUMBER(struct finding, kind, FINDING_KIND_COUNT - 1),
     FIELD_TEXT(struct finding, path, AUDIT_MAX_TEXT),
     FIELD_TEXT(struct finding, detail, AUDIT_MAX_TEXT)},
};

const struct record_type stale_file_record = {
    't',
    {FIELD_PATH(struct stale_file, tree), FIELD_TEXT(struct stale_file, name, AUDIT_MAX_TEXT),
     FIELD_TEXT(struct stale_file, was, 64)},
};

void scope_add(struct text *request, enum scope_kind kind, const char *text)
{
    record_add(request, &scope_item_record, &(struct scope_item){kind, text});
}
