/* SPDX-License-Identifier: MIT */
/*
 * Whether a server's certificate is for the origin, by curl's rules where OpenSSL's are narrower.
 */
#pragma once

#include <openssl/ssl.h>

#include "formats/net/origin.h"

/*
 * Makes the handshake fail unless it is. `origin` must outlive `tls`. False for a lack of memory.
 */
bool server_name_expect(SSL *tls, const struct origin *origin);
