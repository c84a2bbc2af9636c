/* The run's certificate authority. Its key is made in this process and never leaves it. */
#pragma once

#include <openssl/ssl.h>

#include "formats/net/origin.h"

/* Or dies. */
void authority_create(void);
struct http_span authority_der(void);
/* The caller owns the result. */
char *authority_pem(void);
/* Gives `tls` a certificate for `origin`, and its key. */
bool authority_vouch(SSL *tls, const struct origin *origin);
