/* SPDX-License-Identifier: MIT */
/*
 * One text in each format. Every word that is found fits its record, and a merge settles at once.
 */
#include <string.h>

#include "base/settings.h"
#include "formats/changed_keys.h"
#include "formats/json_file.h"
#include "formats/references.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct reference_rule roles[] = {
        {ROLE_HOOK, "h*"}, {ROLE_PATH, "p*"}, {ROLE_REPORT, "r*"}};
    struct reference_rules rules = {.roles = {roles, ARRAY_LEN(roles)}};
    autofree char *text = xstrndup((const char *)data, size);

    for (int format = 0; format <= REFERENCES_IN_SCRIPT; format++) {
        references found = {0};

        references_find(text, (enum reference_format)format, &rules, &found);
        require(found.count <= REFERENCE_MAX_COUNT);
        vec_each (reference, &found) {
            require(*reference->word && strlen(reference->word) <= REFERENCE_MAX_WORD);
            require(strlen(reference->key) <= SETTINGS_MAX_KEY);
            require(*reference->key != 'r' || reference->kind == REFERENCE_SETTING);
        }
        references_free(&found);
    }

    char own[] = "{\"h\": {\"a\": 1}, \"p\": [2]}";
    struct text base = {0};
    struct text latest = {text, strlen(text), 0};
    autotext struct text merged = {0};
    autotext struct text again = {0};
    json_file_update(&(struct text){own, strlen(own), 0}, &base, &latest, &merged);
    require(merged.length == 0 || !json_file_update(&merged, &base, &latest, &again));
    for (int is_json = 0; is_json < 2; is_json++)
        require(!changed_keys_match(&latest, &latest, is_json, "*"));
    return 0;
}
