/* SPDX-License-Identifier: MIT */
#include "inspector/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "inspector/anchors.h"
#include "inspector/ca.h"
#include "inspector/server_name.h"

enum {
    READ_AHEAD = 4 * SSL3_RT_MAX_PACKET_SIZE,
};

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);

    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) ||
        !SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:"
                                           "TLS_CHACHA20_POLY1305_SHA256")) {
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(context, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD);
    return context;
}

SSL *tls_toward_client(const struct origin *origin)
{
    static SSL_CTX *context;

    if (!context && (context = new_context(TLS_server_method()))) {
        SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
        SSL_CTX_set_num_tickets(context, 0);
    }
    SSL *tls = context ? SSL_new(context) : NULL;
    if (!tls || !ca_use_leaf(tls, origin)) {
        SSL_free(tls);
        return NULL;
    }
    SSL_set_accept_state(tls);
    return tls;
}

SSL *tls_toward_server(const struct origin *origin)
{
    static SSL_CTX *context;

    if (!context && (context = new_context(TLS_client_method()))) {
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
        /* As for curl, Node and Go, a trusted certificate need not be a root. */
        X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
        SSL_CTX_set_cert_verify_callback(context, anchors_verify, NULL);
    }
    SSL *tls = context ? SSL_new(context) : NULL;
    if (!tls || !server_name_expect(tls, origin)) {
        SSL_free(tls);
        return NULL;
    }
    SSL_set_connect_state(tls);
    return tls;
}

enum inspector_fault tls_client_fault(unsigned long error)
{
    switch (ERR_GET_REASON(error)) {
    case SSL_R_NO_APPLICATION_PROTOCOL:
        return INSPECTOR_NOT_HTTP;
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
        return INSPECTOR_DISTRUSTED;
    default:
        return INSPECTOR_NO_FAULT;
    }
}

enum inspector_fault tls_server_fault(const SSL *tls, unsigned long error, const char **detail)
{
    long result = SSL_get_verify_result(tls);

    if (result != X509_V_OK) {
        *detail = X509_verify_cert_error_string(result);
        return INSPECTOR_UNVERIFIED;
    }
    *detail = error ? ERR_reason_error_string(error) : "the connection was closed or timed out";
    return INSPECTOR_NO_HANDSHAKE;
}
