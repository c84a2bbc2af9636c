/* SPDX-License-Identifier: MIT */
/* The TLS settings of the two sides. */
#pragma once

#include <openssl/ssl.h>

#include "formats/net/origin.h"
#include "proto/inspector_proto.h"

/* Each returns a connection without a BIO, which the caller owns, or NULL. */
SSL *tls_toward_client(const struct origin *origin);
SSL *tls_toward_server(const struct origin *origin);

/* These classify a failed handshake by OpenSSL's first error. */
enum inspector_fault tls_client_fault(unsigned long error);
enum inspector_fault tls_server_fault(const SSL *tls, unsigned long error, const char **detail);
