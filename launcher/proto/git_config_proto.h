/* SPDX-License-Identifier: MIT */
/*
 * SCANNER_GIT_CONFIG parses the bytes of one git config, and opens no file.
 *
 *     a config_request  ->  config_entries in the file's order, and a config_fault if it is
 * malformed
 */
#pragma once

#include "proto/record.h"

enum {
    CONFIG_MAX_BYTES = 4 << 20,
};

struct config_request {
    bool redact; /* the result may enter a box */
    struct text bytes;
    const char *tree; /* where git would run the commands; NULL if no `leads_to` is wanted */
};

enum entry_kind {
    ENTRY_HEADING, /* its key is "section." or "section.subsection." */
    ENTRY_SETTING,
    ENTRY_REDACTED, /* its value is a URL from which the credential was removed */
    ENTRY_SECRET,   /* it holds a credential, so it has no value and stays out of the box */
};

struct config_entry {
    enum entry_kind kind;
    const char *key;   /* "section.name" or "section.subsection.name" */
    const char *value; /* NULL for a key that stands alone */
    const char *host;  /* set if the value, or a secret's subsection, is a plain network URL */
    uint16_t port;
    uint32_t start; /* its bytes in the file */
    uint32_t end;
    const char *leads_to; /* the script, or the folder of hooks, that the setting makes git run */
};

struct config_fault {
    uint32_t line;
};

extern const struct record_type config_request_record, config_entry_record, config_fault_record;
