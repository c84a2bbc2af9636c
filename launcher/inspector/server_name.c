/* SPDX-License-Identifier: MIT */
#include "inspector/server_name.h"

#include <openssl/x509v3.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

/* Whether the certificate has just this name, with or without a final dot. */
static bool lists(X509 *certificate, const char *start, const char *rest)
{
    autofree char *name = xasprintf("%s%s.", start, rest);
    size_t length = strlen(name);

    return X509_check_host(certificate, name, length - 1, X509_CHECK_FLAG_NO_WILDCARDS, NULL) > 0 ||
           X509_check_host(certificate, name, length, X509_CHECK_FLAG_NO_WILDCARDS, NULL) > 0;
}

/* A wildcard stands for any one label, even with an underscore, before at least two others. */
static bool has_name(X509 *certificate, const char *name)
{
    const char *parent = strchr(name, '.');

    return lists(certificate, "", name) ||
           (parent && strchr(parent + 1, '.') && lists(certificate, "*", parent));
}

/* A certificate without alternative names may have the address as its common name. */
static bool has_address(X509 *certificate, struct address address)
{
    struct address_text spelled = address_format(address);

    if (X509_get_ext_by_NID(certificate, NID_subject_alt_name, -1) < 0)
        return lists(certificate, "", spelled.text);
    return X509_check_ip_asc(certificate, spelled.text, 0) > 0;
}

/* OpenSSL calls this for each fault that it finds, and for each certificate that it accepts. */
static int check(int is_good, X509_STORE_CTX *context)
{
    const SSL *tls = X509_STORE_CTX_get_ex_data(context, SSL_get_ex_data_X509_STORE_CTX_idx());
    const struct origin *origin = SSL_get_ex_data(tls, 0);
    X509 *leaf = X509_STORE_CTX_get0_cert(context);
    int error = X509_STORE_CTX_get_error(context);

    if (is_good ||
        (error != X509_V_ERR_HOSTNAME_MISMATCH && error != X509_V_ERR_IP_ADDRESS_MISMATCH))
        return is_good;
    if (*origin->name ? !has_name(leaf, origin->name) : !has_address(leaf, origin->address))
        return 0;
    X509_STORE_CTX_set_error(context, X509_V_OK);
    return 1;
}

bool server_name_expect(SSL *tls, const struct origin *origin)
{
    X509_VERIFY_PARAM *expected = SSL_get0_param(tls);
    const char *host = origin_host(origin);

    SSL_set_verify(tls, SSL_VERIFY_PEER, check);
    X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (!SSL_set_ex_data(tls, 0, (void *)origin))
        return false;
    if (!*host)
        return X509_VERIFY_PARAM_set1_ip_asc(expected, address_format(origin->address).text);
    return X509_VERIFY_PARAM_set1_host(expected, host, 0) && SSL_set_tlsext_host_name(tls, host);
}
