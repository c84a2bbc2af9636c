/* SPDX-License-Identifier: MIT */
/* The records of the scanner's jobs that find tokens, and the files that hold them. */
#pragma once

#include "proto/record.h"

enum {
    TOKEN_MAX_FILE_BYTES = 64 << 20,
    TOKEN_MAX_TEXT = 8192,
};

/*
 * SCANNER_TOKENS reads its one descriptor. The request is any number of token_pattern_wanted, and
 * a token_request. The reply is a token_found for each token, in order. It holds no token's value.
 */

enum token_file {
    TOKEN_FILE_DOTENV, /* the project's: only known shapes count */
    TOKEN_FILE_VARIABLES,
    TOKEN_FILE_SETTINGS,
    TOKEN_FILE_GIT_CONFIG,
};

struct token_pattern_wanted {
    const char *text;
    bool is_name;
    uint32_t least;
};

struct token_request {
    enum token_file file;
};

struct token_found {
    uint32_t start;
    uint32_t end;
    uint32_t pattern; /* its position plus one, or 0 */
    /*
     * For git: what precedes the token in a header, or empty for a URL's "USER:PASSWORD". With no
     * site, the range is the path of an included file.
     */
    const char *name;
    const char *site; /* the URL that the file gives for it, or NULL */
    bool not_in_header;
};

static const struct record_type token_pattern_record = {
    'p',
    {FIELD_TEXT(struct token_pattern_wanted, text, TOKEN_MAX_TEXT),
     FIELD_NUMBER(struct token_pattern_wanted, is_name, true),
     FIELD_NUMBER(struct token_pattern_wanted, least, TOKEN_MAX_TEXT)},
};
static const struct record_type token_request_record = {
    'r', {FIELD_NUMBER(struct token_request, file, TOKEN_FILE_GIT_CONFIG)}};
static const struct record_type token_found_record = {
    't',
    {FIELD_NUMBER(struct token_found, start, TOKEN_MAX_FILE_BYTES),
     FIELD_NUMBER(struct token_found, end, TOKEN_MAX_FILE_BYTES),
     FIELD_NUMBER(struct token_found, pattern, UINT32_MAX),
     FIELD_TEXT(struct token_found, name, TOKEN_MAX_TEXT),
     FIELD_TEXT_OR_NULL(struct token_found, site, TOKEN_MAX_TEXT),
     FIELD_NUMBER(struct token_found, not_in_header, true)},
};

/*
 * SCANNER_FIND_UNTRACKED and SCANNER_FIND_IGNORED search a workspace. The request is a
 * search_place, and any number of search_pattern. The reply is a search_match for each path.
 */

struct search_place {
    const char *workspace;
    const char *folder; /* the current one */
};

struct search_pattern {
    /*
     * UNTRACKED: a shell pattern for a name, or one absolute path. IGNORED: a line of .gitignore.
     */
    const char *text;
    uint32_t group; /* IGNORED: a "!" takes back only the matches of its own group */
};

struct search_match {
    const char *path;
    uint32_t pattern; /* its position */
};

static const struct record_type search_place_record = {
    'w', {FIELD_PATH(struct search_place, workspace), FIELD_PATH(struct search_place, folder)}};
static const struct record_type search_pattern_record = {
    'g',
    {FIELD_TEXT(struct search_pattern, text, UINT16_MAX),
     FIELD_NUMBER(struct search_pattern, group, UINT32_MAX)},
};
static const struct record_type search_match_record = {
    'm',
    {FIELD_PATH(struct search_match, path), FIELD_NUMBER(struct search_match, pattern, UINT32_MAX)},
};
