/* SPDX-License-Identifier: MIT */
/* The run's certificate authority. Its key is made in this process and never leaves it. */
#pragma once

#include <openssl/ssl.h>

#include "formats/net/origin.h"

/* Generates the key and the certificate, or dies. */
void ca_create(void);
struct http_span ca_der(void);
/* The caller owns the result. */
char *ca_pem(void);
/* Gives `tls` a certificate for `origin`, and its key. */
bool ca_use_leaf(SSL *tls, const struct origin *origin);
