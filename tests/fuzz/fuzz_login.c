/* SPDX-License-Identifier: MIT */
/*
 * A real login, a NUL, and the box's login. Whatever may leave the box has no pinned change left.
 * The box's file is also treated as a settings file, in which one merge adds every default.
 */
#include "formats/json_file.h"
#include "formats/login_check.h"
#include "formats/login_merge.h"
#include "tests/fuzz/fuzz.h"

#define DEFAULTS "{\"a\":{\"b\":1}}"

static void check_export(const struct text *real, const struct text *boxed)
{
    char *patterns[] = {(char[]){"*.type=remote"}, (char[]){"*.url"}, (char[]){"type"}};
    strings pins = {patterns, ARRAY_LEN(patterns)};
    struct login_check_export first = login_check_export(real, boxed, &pins);
    struct login_check_export second = login_check_export(real, &first.contents, &pins);

    require(second.withheld.count == 0);
    login_check_export_free(&first);
    login_check_export_free(&second);
}

/* A box that has changed nothing undoes nothing, whatever the real file has become. */
static void check_merge(const struct text *one, const struct text *other)
{
    struct text versions[] = {*other, *one};
    login_history history = {versions, ARRAY_LEN(versions)};
    struct login_merge unchanged = {0};
    struct login_merge changed = {0};

    login_merge(other, one, &history, &unchanged);
    require(!unchanged.has_box_changes && unchanged.dropped.count == 0);
    login_merge(one, other, &history, &changed);
    require(!changed.has_real_changes || changed.dropped.count > 0);
    login_merge_free(&unchanged);
    login_merge_free(&changed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_over(data, size);
    autofree char *before = fuzz_take_string(&input, '\0');
    autotext struct text real = {0};
    autotext struct text boxed = {0};
    autotext struct text merged = {0};
    autotext struct text again = {0};

    text_add(&real, before);
    if (input.left > 0)
        text_add_bytes(&boxed, input.at, input.left);
    check_merge(&real, &boxed);
    enum login_check_form form = login_check_form(&boxed);
    if (login_check_may_replace(&real, &boxed, true)) {
        require(form == LOGIN_CHECK_JSON || form == LOGIN_CHECK_OPAQUE);
        require(login_check_may_replace(&real, &boxed, false));
        check_export(&real, &boxed);
    }
    require(!json_file_is_truncated(&boxed) || form != LOGIN_CHECK_JSON);
    require(json_file_merge(&boxed, DEFAULTS, &merged));
    require(json_file_merge(&merged, DEFAULTS, &again) && again.length == 0);
    return 0;
}
