/* An agent's settings, in each format. What is JSON means the same as JSON with comments. */
#include "formats/agent_settings.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *text = xstrndup((const char *)data, size);
    autosettings settings plain = {0};
    autosettings settings commented = {0};
    autosettings settings toml = {0};
    bool valid = agent_settings_parse(text, AGENT_JSONC, &commented);

    agent_settings_parse(text, AGENT_TOML, &toml);
    if (agent_settings_parse(text, AGENT_JSON, &plain)) {
        require(valid && plain.count == commented.count);
        for (size_t i = 0; i < plain.count; i++)
            require(string_equal(plain.items[i].value, commented.items[i].value));
    }
    return 0;
}
