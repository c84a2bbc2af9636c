/* SPDX-License-Identifier: MIT */
#include "proto/git_config_proto.h"

#include "base/hostname.h"

const struct record_type config_request_record = {
    'c',
    {FIELD_NUMBER(struct config_request, redact, 1),
     FIELD_BYTES(struct config_request, bytes, CONFIG_MAX_BYTES),
     FIELD_PATH_OR_NULL(struct config_request, tree)},
};

const struct record_type config_entry_record = {
    'e',
    {FIELD_NUMBER(struct config_entry, kind, ENTRY_SECRET),
     FIELD_TEXT(struct config_entry, key, CONFIG_MAX_BYTES),
     FIELD_TEXT_OR_NULL(struct config_entry, value, CONFIG_MAX_BYTES),
     FIELD_TEXT_OR_NULL(struct config_entry, host, HOSTNAME_SIZE - 1),
     FIELD_NUMBER(struct config_entry, port, UINT16_MAX),
     FIELD_NUMBER(struct config_entry, start, CONFIG_MAX_BYTES),
     FIELD_NUMBER(struct config_entry, end, CONFIG_MAX_BYTES),
     FIELD_TEXT_OR_NULL(struct config_entry, leads_to, 4 * CONFIG_MAX_BYTES)},
};

const struct record_type config_fault_record = {
    'x',
    {FIELD_NUMBER(struct config_fault, line, UINT32_MAX)},
};
