/* SPDX-License-Identifier: MIT */
#include "policy/panel_key.h"

#include <string.h>
#include <strings.h>

#include "base/keys.h"

/* With Ctrl, these are Backspace, Tab and Enter, or they interrupt, end or suspend a command. */
#define TAKEN "CDHIJMZ"

bool panel_key_check(struct policy *policy, const struct line *line, struct error *error)
{
    int key = keys_from_name(line->value);

    (void)policy;
    if (key >= 0 && strchr(TAKEN, '@' + key))
        return error_set_with_fix(error, error_of("every command needs Ctrl-%c", '@' + key),
                                  "choose another key, such as ctrl-g");
    return key >= 0 || strcasecmp(line->value, "none") == 0 ||
           error_set_with_fix(error, error_of("\"%.40s\" is not a control key", line->value),
                              "write ctrl- and a letter, ] or \\, as in ctrl-g; or none");
}

int panel_key_of(const struct policy *policy)
{
    const struct line *line = policy_last_line(&policy->lines, 1, "panel-key");

    return line ? keys_from_name(line->value) : KEY_CONTROL(']');
}
