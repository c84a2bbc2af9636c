/* SPDX-License-Identifier: MIT */
/*
 * Takes the credentials out of a configuration file, and leaves every other setting as it is
 * written. Pure. It knows no grammar in full, so it serves INI, TOML, YAML, properties and XML.
 *
 * A credential is the login of a URL, the value of a key whose name says so, or a known value
 * anywhere. Comments are dropped, since old credentials are kept in them.
 */
#pragma once

#include "base/settings.h"

/* It stands for a credential that is not brokered. */
#define SCRUB_WITHHELD "withheld-by-agentjail"

struct scrub {
    /* Each key is a credential, and its value is what the box gets instead. Later ones win. */
    settings known;
    /* A copy of `value` with the variables that it refers to filled in. */
    char *(*expand)(const char *value);

    strings withheld; /* the key of each credential that became SCRUB_WITHHELD */
    bool replaced;    /* the text itself held a credential */
};

/* Whether a setting's or a variable's name and value look like those of a credential. */
bool scrub_is_credential(const char *key, const char *value);
/* Appends the scrubbed file to `out`. */
void scrub_file(struct scrub *scrub, const char *file, struct text *out);
/* The scrubbed value of a variable, which the caller owns. */
char *scrub_variable(struct scrub *scrub, const char *name, const char *value);
