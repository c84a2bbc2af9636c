/* SPDX-License-Identifier: MIT */
/*
 * A keeper is the process that runs one secret's mint and revoke commands, one after another, so
 * that the supervisor never waits for them. When its socket closes it revokes the value that it
 * holds and exits, which it therefore also does for a supervisor that was killed.
 */
#pragma once

#include <sys/types.h>

#include "policy/secret.h"
#include "policy/secret_value.h"

enum {
    KEEPER_COMMAND_MS = 20000,
};

enum keeper_word {
    /* Orders */
    KEEPER_MINT,
    KEEPER_HOLD, /* with a value from elsewhere, to be revoked */
    KEEPER_RETIRE,
    KEEPER_WRITABLE, /* with a folder that the box can write, in which nothing may be run */
    /* Replies */
    KEEPER_MINTED,     /* with the value */
    KEEPER_NOT_MINTED, /* with the error */
    KEEPER_REVOKED,
    KEEPER_NOT_REVOKED, /* with the error */
};

struct keeper_message {
    enum keeper_word word;
    struct error error;
    char text[SECRET_VALUE_ROOM];
};

/* Returns a non-blocking socket, or dies. The keeper has the environment as it is now. */
int keeper_start(const struct secret *secret, pid_t *process);
/* `error` may be NULL. */
bool keeper_send(int socket, enum keeper_word word, const char *text, const struct error *error);
/* Call it when the socket is readable. False at the end. Wipe the message after use. */
bool keeper_receive(int socket, struct keeper_message *message);
/*
 * For a forked child: closes all but `socket`, and keeps a signal that ends the run, from the
 * terminal or a service manager, from ending it.
 */
void keeper_detach(int socket);
