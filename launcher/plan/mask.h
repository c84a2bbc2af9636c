/* SPDX-License-Identifier: MIT */
/*
 * Masking: a file enters the box with a placeholder where each token was. The scanner says where
 * the tokens are, and this module decides what becomes of each and remembers it for the run.
 */
#pragma once

#include "host/scan.h"
#include "policy/token_shape.h"
#include "proto/token_proto.h"

enum mask_fate {
    MASK_BROKERED,
    MASK_WITHHELD, /* its placeholder works nowhere */
    MASK_LEFT_REAL,
};

/* It lasts as long as the process. */
struct mask_token {
    char *name; /* "FILE:KEY" */
    const char *value;
    char *placeholder;
    uint32_t pattern; /* as in struct token_found */
    enum mask_fate fate;
    bool in_dotenv;
};

typedef VEC(struct mask_token *) mask_tokens;
typedef VEC(struct token_found) token_ranges;

struct mask_job {
    const struct policy *policy;
    struct scan *scanner;
    const char *path; /* canonical */
    enum token_file file;
    /* While the box runs: its copy. What that holds is not masked, and nothing is brokered. */
    const struct text *boxed;
};

/* Finds the tokens, in order. Their texts last until the scanner's next job. Free `items`. */
bool mask_find(const struct mask_job *job, const struct text *bytes, token_ranges *found,
               struct error *error);
/* Appends `bytes` to `masked`, with placeholders. `changed` gets whether it has any. */
bool mask_text(const struct mask_job *job, const struct text *bytes, struct text *masked,
               bool *changed, struct error *error);
/* Replaces every value that has been masked anywhere in the run. False if there was none. */
bool mask_conceal(struct text *text);
const mask_tokens *mask_list(void);
