/* SPDX-License-Identifier: MIT */
#include "policy/misread_line.h"

#include <string.h>

#include "base/text.h"

bool misread_is_among(const char *word, const char *list)
{
    autofree char *padded = xasprintf(" %s ", word);

    return !strchr(word, ' ') && strcasestr(list, padded);
}
