/* SPDX-License-Identifier: MIT */
#include "cli/confirm.h"

#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"

bool confirm_can_ask(void)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

bool confirm_ask(const char *question)
{
    char answer[16];

    printf("%s [y/N] ", question);
    fflush(stdout);
    if (!fgets(answer, sizeof(answer), stdin))
        return false;
    const char *word = string_trim(answer);
    return strcasecmp(word, "y") == 0 || strcasecmp(word, "yes") == 0;
}
