/* SPDX-License-Identifier: MIT */
/* A word in an agent's settings, instructions or scripts that may name a file. */
#pragma once

#include "base/memory.h"

/* What a setting's value is. A profile's follow-key lines say so. */
enum reference_role {
    ROLE_HOOK,    /* a command that can refuse what the agent is about to do */
    ROLE_COMMAND, /* any other command, or one argument of it */
    ROLE_POLICY,  /* a path with rules that bind the agent */
    ROLE_PATH,    /* any other path that the agent loads */
    ROLE_REPORT,  /* what it names must stay outside */
    ROLE_IGNORE,  /* the agent does not open what it names */
    ROLE_UNKNOWN,
};

enum reference_kind {
    REFERENCE_PATH,     /* a file or a folder that is loaded, or that a command runs in */
    REFERENCE_IMPORT,   /* a file whose text is included */
    REFERENCE_ARGUMENT, /* a word of a command */
    REFERENCE_IN_CODE,  /* a word of a script */
    REFERENCE_MODULE,   /* what a script imports, without its extension */
    REFERENCE_OUTPUT,   /* a file that a command or a script writes */
    REFERENCE_SETTING,  /* a value that may just as well name a credential, or what is forbidden */
    REFERENCE_MENTION,  /* a word of prose */
};

enum reference_format {
    REFERENCES_IN_JSON,
    REFERENCES_IN_TOML,
    REFERENCES_IN_PROSE,
    REFERENCES_IN_SCRIPT,
};

enum {
    REFERENCE_MAX_WORD = 4096,
    REFERENCE_MAX_COUNT = 20000, /* in one file */
};

struct reference {
    enum reference_kind kind;
    bool guards; /* it is part of a hook or a policy */
    char *key;   /* the setting's; empty in prose and scripts */
    char *word;  /* unquoted, with "~" and variables as they were written */
};

/* A glob for the keys that count. With none, all do. */
struct reference_scope {
    const char *pattern;
};

struct reference_rule {
    enum reference_role role;
    const char *pattern; /* a glob for dotted keys, in which an array's items have numbers */
};
