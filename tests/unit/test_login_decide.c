/* SPDX-License-Identifier: MIT */
/* Which way a login is copied. */
#include <criterion/criterion.h>

#include "supervisor/login/login_decide.h"

#define BOTH_FIT .verdict = {LOGIN_JSON, .real_may_enter = true, .boxed_may_leave = true}
#define MERGED \
    .verdict = {LOGIN_JSON, .real_may_enter = true, .boxed_may_leave = true, .is_merged = true}
#define NO_REAL .real_missing = true, .verdict.boxed_may_leave = true
#define EMPTIED .real_changed = true, .verdict = {LOGIN_SIGNED_OUT, .boxed_may_leave = true}
#define EXPECT(action, ...) cr_expect_eq(login_decide(&(struct login_facts){__VA_ARGS__}), action)

Test(login_decide, the_side_that_changed_wins)
{
    EXPECT(LOGIN_KEEP, BOTH_FIT, .shared = true);
    EXPECT(LOGIN_COPY_IN, BOTH_FIT, .shared = true, .real_changed = true);
    EXPECT(LOGIN_COPY_OUT, BOTH_FIT, .shared = true, .boxed_changed = true);
    EXPECT(LOGIN_COPY_OUT, BOTH_FIT, .shared = true, .boxed_changed = true, .starting = true);
}

Test(login_decide, if_both_changed_only_a_merge_leaves_the_box)
{
    EXPECT(LOGIN_COPY_IN, BOTH_FIT, .shared = true, .real_changed = true, .boxed_changed = true);
    EXPECT(LOGIN_COPY_OUT, MERGED, .shared = true, .real_changed = true, .boxed_changed = true);
    EXPECT(LOGIN_COPY_IN, MERGED, .real_changed = true, .boxed_changed = true);
}

Test(login_decide, a_damaged_copy_is_repaired_only_at_a_start)
{
    EXPECT(LOGIN_KEEP, .verdict.real_form = LOGIN_JSON, .shared = true, .boxed_changed = true);
    EXPECT(LOGIN_COPY_IN, .verdict.real_form = LOGIN_JSON, .shared = true, .boxed_changed = true,
           .starting = true);
}

Test(login_decide, signing_out_on_the_host_signs_the_box_out)
{
    EXPECT(LOGIN_SIGN_OUT, NO_REAL, .shared = true, .boxed_changed = true);
    EXPECT(LOGIN_SIGN_OUT, EMPTIED, .shared = true, .starting = true);
    EXPECT(LOGIN_KEEP, EMPTIED, .shared = true);
    EXPECT(LOGIN_COPY_OUT, EMPTIED, .shared = true, .starting = true, .boxed_changed = true);
}

Test(login_decide, a_box_with_a_key_cannot_create_the_first_login)
{
    EXPECT(LOGIN_COPY_OUT, NO_REAL, .boxed_changed = true);
    EXPECT(LOGIN_KEEP, NO_REAL, .boxed_changed = true, .has_key = true);
    EXPECT(LOGIN_KEEP, EMPTIED, .boxed_changed = true, .has_key = true);
    EXPECT(LOGIN_COPY_OUT, BOTH_FIT, .shared = true, .boxed_changed = true, .has_key = true);
}

Test(login_decide, a_placeholder_or_a_failed_check_lets_nothing_out_in_any_state)
{
    for (unsigned bits = 0; bits < 1 << 7; bits++) {
        struct login_facts facts = {
            .starting = bits & 1,
            .shared = bits & 2,
            .real_missing = bits & 4,
            .real_changed = bits & 8,
            .boxed_changed = bits & 16,
            .verdict.is_merged = bits & 32,
            .has_key = bits & 64,
        };

        cr_expect_eq(login_decide(&facts),
                     facts.real_missing && facts.shared ? LOGIN_SIGN_OUT : LOGIN_KEEP);
        facts.verdict = (struct login_verdict){LOGIN_JSON, .boxed_may_leave = true};
        facts.boxed_has_placeholder = true;
        cr_expect_neq(login_decide(&facts), LOGIN_COPY_OUT);
    }
}
