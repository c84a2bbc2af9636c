/* SPDX-License-Identifier: MIT */
#include "supervisor/login/login_decide.h"

/* What the real file has for the box. */
enum real_offer {
    REAL_NOTHING,
    REAL_SIGN_OUT,
    REAL_OLD_LOGIN, /* the one that the sides agreed on; it repairs the box's copy at a start */
    REAL_FIRST_LOGIN,
    REAL_NEW_LOGIN,
};

/* What the box's file has for the host. */
enum boxed_offer {
    BOXED_NOTHING,
    BOXED_WHOLE_LOGIN, /* it would undo any change that the real file has had meanwhile */
    BOXED_MERGED_LOGIN,
};

/* The columns are: nothing, a whole login, a merged login. */
static const enum login_action actions[][BOXED_MERGED_LOGIN + 1] = {
    [REAL_NOTHING] = {LOGIN_KEEP, LOGIN_COPY_OUT, LOGIN_COPY_OUT},
    [REAL_SIGN_OUT] = {LOGIN_SIGN_OUT, LOGIN_SIGN_OUT, LOGIN_SIGN_OUT},
    [REAL_OLD_LOGIN] = {LOGIN_COPY_IN, LOGIN_COPY_OUT, LOGIN_COPY_OUT},
    [REAL_FIRST_LOGIN] = {LOGIN_COPY_IN, LOGIN_COPY_IN, LOGIN_COPY_IN},
    [REAL_NEW_LOGIN] = {LOGIN_COPY_IN, LOGIN_COPY_IN, LOGIN_COPY_OUT},
};

/* At a start no agent is in the middle of a write, so a damaged copy in the box is overwritten. */
static bool may_enter(const struct login_facts *facts)
{
    if (!facts->starting)
        return facts->real_changed && facts->verdict.real_may_enter;
    if (facts->verdict.real_form == LOGIN_OPAQUE)
        return facts->boxed_changed || facts->verdict.real_may_enter;
    return facts->verdict.real_form == LOGIN_JSON;
}

static enum real_offer real_offer(const struct login_facts *facts)
{
    if (facts->real_missing)
        return facts->shared ? REAL_SIGN_OUT : REAL_NOTHING;
    /* A box keeps its login if it is running, or if it has refreshed that login since. */
    if (facts->verdict.real_form == LOGIN_SIGNED_OUT)
        return facts->shared && facts->starting && !facts->boxed_changed ? REAL_SIGN_OUT
                                                                         : REAL_NOTHING;
    if (!may_enter(facts))
        return REAL_NOTHING;
    if (!facts->real_changed)
        return REAL_OLD_LOGIN;
    return facts->shared ? REAL_NEW_LOGIN : REAL_FIRST_LOGIN;
}

static enum boxed_offer boxed_offer(const struct login_facts *facts)
{
    bool signed_out =
        facts->real_missing || facts->real_is_empty || facts->verdict.real_form == LOGIN_SIGNED_OUT;

    if (!facts->boxed_changed || !facts->verdict.boxed_may_leave)
        return BOXED_NOTHING;
    /* An agent may save the key that it was given, and a placeholder is useless outside. */
    if (facts->boxed_has_placeholder)
        return BOXED_NOTHING;
    /*
     * A real login lets a box send other credentials than its key. So a box that could create one
     * would let the next box use a stranger's account.
     */
    if (facts->has_key && signed_out)
        return BOXED_NOTHING;
    return facts->verdict.is_merged ? BOXED_MERGED_LOGIN : BOXED_WHOLE_LOGIN;
}

enum login_action login_decide(const struct login_facts *facts)
{
    return actions[real_offer(facts)][boxed_offer(facts)];
}
