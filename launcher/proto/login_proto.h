/* SPDX-License-Identifier: MIT */
/* The records of the scanner's jobs on logins. */
#pragma once

#include "proto/record.h"

/* Every placeholder of a brokered login has this in it. */
#define LOGIN_MARK "agentjail-login-"

enum {
    LOGIN_MAX_BYTES = 256 << 10,
    LOGIN_MAX_FIELD_NAME = 256,
    LOGIN_MAX_TOKEN = 8000,
    LOGIN_MAX_REPLY = 30000, /* a token endpoint's, which has to fit in one message */
};

/* Both jobs' requests begin with a profile's rules for the file. A field has a dotted name. */

enum login_rule_kind {
    LOGIN_RULE_PIN,
    LOGIN_RULE_TOKEN,
    LOGIN_RULE_SHOW,
};

struct login_rule {
    enum login_rule_kind kind;
    const char *pattern;
    const char *hosts; /* of a token, or NULL; "{NAME}" is the host that a field beside it names */
};

/* What a field holds. The first four are also the names of a token reply's fields. */
enum login_role {
    LOGIN_ACCESS_TOKEN,
    LOGIN_REFRESH_TOKEN,
    LOGIN_ID_TOKEN,
    LOGIN_SCOPE,
    LOGIN_EXPIRES_AT,   /* milliseconds since 1970 */
    LOGIN_REFRESHED_AT, /* RFC 3339 */
    LOGIN_ROLE_COUNT,
};

extern const char *const login_role_names[LOGIN_ROLE_COUNT];

struct login_oauth {
    const char *url;   /* the token endpoint; "{NAME}" is as in a token's hosts */
    const char *entry; /* a glob for the objects that hold an account; empty for the whole file */
    /* Each is a name in that object, or "/" and a name at the top of the file, or NULL. */
    const char *fields[LOGIN_ROLE_COUNT];
};

enum login_form {
    LOGIN_BROKEN,     /* empty, truncated or binary */
    LOGIN_SIGNED_OUT, /* a JSON object that holds no token */
    LOGIN_JSON,
    LOGIN_OPAQUE, /* text in another format */
};

/* A field that the user should hear about. */
struct login_field {
    const char *name;
    enum login_news {
        LOGIN_FIELD_NEW,      /* the box has signed in */
        LOGIN_FIELD_WITHHELD, /* a pin kept it out of the real file */
        LOGIN_FIELD_DROPPED,  /* the real file has a later value than the box's */
    } news;
};

extern const struct record_type login_rule_record, login_oauth_record, login_field_record;

/*
 * SCANNER_LOGIN compares the two copies of a login that is not brokered. The rules are followed by
 * a login_version for each of the contents on which both sides have agreed, oldest first, and by a
 * login_files. The reply is a login_verdict, and then any number of login_field.
 */

struct login_version {
    struct text contents;
};

struct login_files {
    struct text real; /* empty if there is no file, or if it cannot be read */
    struct text boxed;
    bool boxed_has_writer;
};

/* A verdict of zeros lets nothing be copied. */
struct login_verdict {
    enum login_form real_form;
    bool boxed_is_unfinished; /* it has a writer and is not whole JSON, so it counted as empty */
    bool boxed_is_outdated;   /* it lacks a change that the real file has */
    bool real_may_enter;      /* the real file may replace the box's */
    bool boxed_may_leave;     /* the box's changes may enter the real file, if no pin objects */
    bool is_merged;           /* the export has the real file's own changes too */
    struct text export;       /* what the real file would become; empty if unusable */
};

extern const struct record_type login_version_record, login_files_record, login_verdict_record;

/*
 * SCANNER_BROKERED_LOGIN has a login_task after the rules. The reply is a login_result, and then
 * the records that the action names.
 */

enum login_action_kind {
    /* The contents are `real` with placeholders. Each login_token and login_account follows. */
    LOGIN_MASK,
    /* The contents are `real` with the token reply `given` stored in an entry. */
    LOGIN_STORE,
    /*
     * The contents are `real` with the sign-ins that `boxed` has, or empty if there is none. The
     * tokens that the box got as placeholders are in the login `given`. Each login_field follows.
     */
    LOGIN_ADOPT,
};

struct login_task {
    enum login_action_kind action;
    const char
        *file; /* its name in the home, which tells one login's placeholders from another's */
    struct text real;
    struct text boxed;
    struct text given;
    const char *entry; /* for LOGIN_STORE, like the next two */
    unsigned oauth;    /* which of the login_oauth records */
    const char *spent; /* the entry is left alone if it has another refresh token; or NULL */
};

struct login_result {
    enum login_form form; /* of `real` */
    struct text contents;
    struct text proposal; /* of LOGIN_ADOPT: a `boxed` that needs no `given` */
};

struct login_token {
    const char *name;
    const char *placeholder;
    const char *value;
    const char *hosts;  /* separated by commas; NULL if the profile does not know the token */
    bool has_own_hosts; /* the file named one of them */
};

struct login_account {
    const char *entry;
    unsigned oauth;
    const char *url;
    const char *placeholder; /* of the refresh token */
    const char *refresh_token;
    const char *access_token;
    bool expires_soon;  /* an agent would refresh it now */
    const char *answer; /* a token reply with placeholders */
};

extern const struct record_type login_task_record, login_result_record;
extern const struct record_type login_token_record, login_account_record;

/*
 * With this argument, the inspector reads a login_keychain from stdin, replies on stdout, and ends.
 * The reply is a login_result, a login_field for each entry that is left out, and any login_token.
 */
#define LOGIN_KEYCHAIN_ARGUMENT "keychain"
/* The box's file starts with this, which is LOGIN_MARK in hex, until the agent saves it. */
#define LOGIN_KEYCHAIN_MARK "6167656e746a61696c2d6c6f67696e2d:"

struct login_keychain {
    struct text real;
    const char *host_name;
    const char *user_name;
    const char *hosts; /* of the API key */
};

extern const struct record_type login_keychain_record;

/* The `status` of the notes between the two sides of the inspector's filter for token endpoints. */
enum login_note {
    /* From the inspector. */
    LOGIN_NOTE_REFRESH,   /* text: the placeholder that is given as the refresh token */
    LOGIN_NOTE_SIGNED_IN, /* text: the reply to a sign-in */
    /* From the supervisor. */
    LOGIN_NOTE_SPEND,  /* text: the refresh token. Descriptor: where to write a good reply. */
    LOGIN_NOTE_ANSWER, /* text: the reply for the box */
    LOGIN_NOTE_REFUSE, /* text: the reason */
    LOGIN_NOTE_FAIL,   /* the same, if a later try may work. The server's own error comes first. */
};
