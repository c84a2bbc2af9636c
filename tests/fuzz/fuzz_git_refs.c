/* SPDX-License-Identifier: MIT */
/*
 * A packed-refs file, read as a loose ref too. A name that is accepted stays beneath refs/, and
 * dropping some refs leaves exactly the others.
 */
#include <string.h>

#include "formats/git/git_refs.h"
#include "tests/fuzz/fuzz.h"

static bool is_odd(const char *name, const void *context)
{
    (void)context;
    return strlen(name) % 2;
}

static bool add_any(const char *name, const char *id, void *context)
{
    if (git_ref_is_name(name, false))
        require(string_after(name, "refs/") && !strstr(name, "/..") && !strstr(name, "//"));
    else if (git_ref_is_name(name, true))
        require(!strpbrk(name, "/."));
    text_printf(context, "%s %s\n", id, name);
    return true;
}

static bool add_even(const char *name, const char *id, void *context)
{
    return is_odd(name, NULL) || add_any(name, id, context);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *file = xstrndup((const char *)data, size);
    autofree char *value = git_ref_parse_loose(file);
    autofree char *id = git_ref_object_id(value);
    autotext struct text rewritten = {0};
    autotext struct text wanted = {0};
    autotext struct text left = {0};

    require(strstr(file, value));
    require(!id || (string_after(value, id) && (strlen(id) == 40 || strlen(id) == 64)));
    git_refs_drop_packed(file, is_odd, NULL, &rewritten);
    require(git_refs_parse_packed(file, add_even, &wanted));
    require(git_refs_parse_packed(rewritten.data, add_any, &left));
    require(string_equal(text_string(&wanted), text_string(&left)));
    return 0;
}
