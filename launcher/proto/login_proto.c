/* SPDX-License-Identifier: MIT */
#include "proto/login_proto.h"

enum {
    TAG_RULE = 200,
    TAG_OAUTH,
    TAG_FIELD,
    TAG_VERSION,
    TAG_FILES,
    TAG_VERDICT,
    TAG_TASK,
    TAG_RESULT,
    TAG_TOKEN,
    TAG_ACCOUNT,
    TAG_KEYCHAIN,

    MAX_LINE = UINT16_MAX,
};

const char *const login_role_names[LOGIN_ROLE_COUNT] = {
    "access_token", "refresh_token", "id_token", "scope", "expires_at", "refreshed_at",
};

const struct record_type login_rule_record = {
    TAG_RULE,
    {
        FIELD_NUMBER(struct login_rule, kind, LOGIN_RULE_SHOW),
        FIELD_TEXT(struct login_rule, pattern, UINT32_MAX),
        FIELD_TEXT_OR_NULL(struct login_rule, hosts, UINT32_MAX),
    },
};

const struct record_type login_oauth_record = {
    TAG_OAUTH,
    {
        FIELD_TEXT(struct login_oauth, url, MAX_LINE),
        FIELD_TEXT(struct login_oauth, entry, MAX_LINE),
        FIELD_TEXT(struct login_oauth, fields[LOGIN_ACCESS_TOKEN], MAX_LINE),
        FIELD_TEXT(struct login_oauth, fields[LOGIN_REFRESH_TOKEN], MAX_LINE),
        FIELD_TEXT_OR_NULL(struct login_oauth, fields[LOGIN_ID_TOKEN], MAX_LINE),
        FIELD_TEXT_OR_NULL(struct login_oauth, fields[LOGIN_SCOPE], MAX_LINE),
        FIELD_TEXT_OR_NULL(struct login_oauth, fields[LOGIN_EXPIRES_AT], MAX_LINE),
        FIELD_TEXT_OR_NULL(struct login_oauth, fields[LOGIN_REFRESHED_AT], MAX_LINE),
    },
};

const struct record_type login_field_record = {
    TAG_FIELD,
    {
        FIELD_TEXT(struct login_field, name, LOGIN_MAX_FIELD_NAME),
        FIELD_NUMBER(struct login_field, news, LOGIN_FIELD_DROPPED),
    },
};

const struct record_type login_version_record = {
    TAG_VERSION,
    {FIELD_BYTES(struct login_version, contents, LOGIN_MAX_BYTES)},
};

const struct record_type login_files_record = {
    TAG_FILES,
    {
        FIELD_BYTES(struct login_files, real, LOGIN_MAX_BYTES),
        FIELD_BYTES(struct login_files, boxed, LOGIN_MAX_BYTES),
        FIELD_NUMBER(struct login_files, boxed_has_writer, true),
    },
};

const struct record_type login_verdict_record = {
    TAG_VERDICT,
    {
        FIELD_NUMBER(struct login_verdict, real_form, LOGIN_OPAQUE),
        FIELD_NUMBER(struct login_verdict, boxed_is_unfinished, true),
        FIELD_NUMBER(struct login_verdict, boxed_is_outdated, true),
        FIELD_NUMBER(struct login_verdict, real_may_enter, true),
        FIELD_NUMBER(struct login_verdict, boxed_may_leave, true),
        FIELD_NUMBER(struct login_verdict, is_merged, true),
        FIELD_BYTES(struct login_verdict, export, LOGIN_MAX_BYTES),
    },
};

const struct record_type login_task_record = {
    TAG_TASK,
    {
        FIELD_NUMBER(struct login_task, action, LOGIN_ADOPT),
        FIELD_TEXT(struct login_task, file, MAX_LINE),
        FIELD_BYTES(struct login_task, real, LOGIN_MAX_BYTES),
        FIELD_BYTES(struct login_task, boxed, LOGIN_MAX_BYTES),
        FIELD_BYTES(struct login_task, given, LOGIN_MAX_BYTES),
        FIELD_TEXT_OR_NULL(struct login_task, entry, MAX_LINE),
        FIELD_NUMBER(struct login_task, oauth, UINT16_MAX),
        FIELD_TEXT_OR_NULL(struct login_task, spent, LOGIN_MAX_TOKEN),
    },
};

const struct record_type login_result_record = {
    TAG_RESULT,
    {
        FIELD_NUMBER(struct login_result, form, LOGIN_OPAQUE),
        FIELD_BYTES(struct login_result, contents, LOGIN_MAX_BYTES),
        FIELD_BYTES(struct login_result, proposal, LOGIN_MAX_BYTES),
    },
};

const struct record_type login_token_record = {
    TAG_TOKEN,
    {
        FIELD_TEXT(struct login_token, name, LOGIN_MAX_FIELD_NAME),
        FIELD_TEXT(struct login_token, placeholder, LOGIN_MAX_FIELD_NAME),
        FIELD_TEXT(struct login_token, value, LOGIN_MAX_TOKEN),
        FIELD_TEXT_OR_NULL(struct login_token, hosts, MAX_LINE),
        FIELD_NUMBER(struct login_token, has_own_hosts, true),
    },
};

const struct record_type login_keychain_record = {
    TAG_KEYCHAIN,
    {
        FIELD_BYTES(struct login_keychain, real, LOGIN_MAX_BYTES),
        FIELD_TEXT(struct login_keychain, host_name, MAX_LINE),
        FIELD_TEXT(struct login_keychain, user_name, MAX_LINE),
        FIELD_TEXT(struct login_keychain, hosts, MAX_LINE),
    },
};

const struct record_type login_account_record = {
    TAG_ACCOUNT,
    {
        FIELD_TEXT(struct login_account, entry, MAX_LINE),
        FIELD_NUMBER(struct login_account, oauth, UINT16_MAX),
        FIELD_TEXT(struct login_account, url, MAX_LINE),
        FIELD_TEXT(struct login_account, placeholder, LOGIN_MAX_FIELD_NAME),
        FIELD_TEXT(struct login_account, refresh_token, LOGIN_MAX_TOKEN),
        FIELD_TEXT(struct login_account, access_token, LOGIN_MAX_TOKEN),
        FIELD_NUMBER(struct login_account, expires_soon, true),
        FIELD_TEXT(struct login_account, answer, LOGIN_MAX_REPLY),
    },
};
