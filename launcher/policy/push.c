/* SPDX-License-Identifier: MIT */
#include "policy/push.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "policy/values.h"

#define BRANCHES "refs/heads/"

bool push_declare(struct policy *policy, const struct line *line, struct error *error)
{
    __attribute__((cleanup(strings_free))) strings words = {0};

    values_split_words(line->value, &words);
    if (words.count == 0)
        return error_set(error, "expected a pattern of branches, such as 'agent/*'");
    vec_each (word, &words) {
        const char *glob = string_after(*word, BRANCHES) ?: *word;

        if (string_after(glob, "refs/"))
            return error_set(error, "a box can push only to branches, not to \"%.200s\"", glob);
        if (!*glob || strchr("!+-/", *glob) || strpbrk(glob, ":~\\\"'") || strstr(glob, ".."))
            return error_set_with_fix(
                error, error_of("\"%.200s\" is not a pattern of branches", *word),
                "give only the remote's name for them, unquoted in a file, such as agent/*");
        if (!strchr(glob, '{') != !strchr(glob, '}'))
            return error_set_with_fix(
                error, error_of("braces are not expanded in \"%.200s\"", line->value),
                "write each pattern in full, such as 'agent/*,fix/*'");
        if (string_ends_with(glob, "/"))
            return error_set_with_fix(error, error_of("no branch's name ends in a slash"),
                                      "write '%.200s*'", glob);
        if (!strings_contain(&policy->push_branches, glob))
            vec_push(&policy->push_branches, xstrdup(glob));
    }
    return true;
}

char *push_objection(const strings *globs, const char *ref, const char *new_id)
{
    const char *branch = string_after(ref, BRANCHES);
    struct text reason = {0};

    if (!new_id[strspn(new_id, "0")])
        return xstrdup("a box cannot delete a ref");
    if (!branch)
        return xstrdup("a box can push only branches");
    vec_each (glob, globs)
        if (fnmatch(*glob, branch, 0) == 0)
            return NULL;
    vec_each (glob, globs)
        text_printf(&reason, "%s%s", reason.length ? ", " : "--push allows only ", *glob);
    return text_take(&reason);
}
