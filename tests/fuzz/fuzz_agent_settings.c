/* SPDX-License-Identifier: MIT */
/* An agent's settings, in each format. What is JSON means the same as JSON with comments. */
#include "formats/agent_settings.h"
#include "formats/toml.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *text = xstrndup((const char *)data, size);
    autosettings settings plain = {0};
    autosettings settings commented = {0};
    autosettings settings toml = {0};
    autosettings settings paths = {0};
    bool valid = agent_settings_json(text, true, &commented);

    toml_parse(text, &toml);
    agent_settings_paths(text, 8, &paths);
    require(paths.count <= 8);
    if (agent_settings_json(text, false, &plain)) {
        require(valid && plain.count == commented.count);
        for (size_t i = 0; i < plain.count; i++)
            require(string_equal(plain.items[i].value, commented.items[i].value));
    }
    return 0;
}
