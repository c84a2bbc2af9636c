/* SPDX-License-Identifier: MIT */
/*
 * A process that sees one refresh through. It takes the login's locks, reads the real file again,
 * hands out the refresh token, and stores the reply, which the inspector writes straight to it. It
 * outlives a killed supervisor, since that reply may hold the only valid token.
 */
#pragma once

#include "supervisor/login/login_broker.h"

struct refresh_message {
    enum refresh_word {
        REFRESH_SPEND,   /* the text is the token. Descriptor: where the reply is to go. */
        REFRESH_STORED,  /* the real file has the reply */
        REFRESH_CURRENT, /* the real file has a newer token than the agent knows */
        REFRESH_REFUSED, /* the text says why */
        REFRESH_FAILED,  /* likewise, and a later try may work */
    } word;
    char text[LOGIN_MAX_TOKEN + 1];
};

/*
 * Returns the socket for its messages, or -1 with errno. The caller reaps `process`. A token that
 * does not expire soon is spent only if the access token's digest is still `known`.
 */
int refresh_keeper_start(const struct login_broker *broker, const struct broker_account *account,
                         uint64_t known, pid_t *process);
