/* SPDX-License-Identifier: MIT */
/*
 * Watches one exchange with a secret's host, and passes to issued.h the tokens that the host gives
 * for that secret. It changes nothing and does no I/O.
 *
 * A box could also make a host say a stranger's token: by signing in as that stranger, or by
 * storing the token and fetching it. So a token counts only if the request had the secret and
 * nothing else that could name an account, went to a token endpoint, and got a reply that is no
 * stored file.
 */
#pragma once

#include "formats/net/origin.h"
#include "inspector/buffer.h"

/* Idle when zeroed. */
struct issuance {
    uint64_t secrets;      /* for which the reply may bring tokens */
    struct buffer request; /* its head, with placeholders, and then its content */
    struct buffer reply;   /* its content */
};

/* `inserted` are the secrets whose values the request gets, and `guarded` those of its host. */
void issuance_begin(struct issuance *issuance, const struct origin *origin, struct http_span head,
                    uint64_t inserted, uint64_t guarded);
void issuance_see_request(struct issuance *issuance, struct http_span content);
/* For the final head. `is_sent` says that all of the request's content has been seen. */
void issuance_see_head(struct issuance *issuance, const struct http_head *reply, bool is_sent);
void issuance_see_reply(struct issuance *issuance, struct http_span content, bool last);
void issuance_end(struct issuance *issuance);
