/* SPDX-License-Identifier: MIT */
/* The certificates that the host trusts, and the verification of servers against them. */
#pragma once

#include <openssl/x509_vfy.h>

#include "base/memory.h"
#include "inspector/buffer.h"

typedef VEC(struct buffer) certificates; /* in DER */

/* Takes a file of PEM certificates, which is read when they are first needed. */
void anchors_use(int fd);
const certificates *anchors_all(void);
/* For SSL_CTX_set_cert_verify_callback(). The context's store may start empty. */
int anchors_verify(X509_STORE_CTX *context, void *unused);
