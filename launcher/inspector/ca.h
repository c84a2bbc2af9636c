/* The run's certificate authority. Its key is made in this process and never leaves it. */
#pragma once

#include <openssl/ssl.h>

#include "formats/net/origin.h"

/* Or dies. */
void ca_create(void);
struct http_span ca_der(void);
/* The caller owns the result. */
char *ca_pem(void);
/* Gives `tls` a certificate for `origin`, and its key. */
bool ca_vouch(SSL *tls, const struct origin *origin);
