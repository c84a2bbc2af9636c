/* SPDX-License-Identifier: MIT */
#include "inspector/ca.h"

#include <inttypes.h>
#include <openssl/core_names.h>
#include <openssl/x509v3.h>

#include "base/file.h"
#include "base/ids.h"
#include "base/report.h"
#include "base/table.h"
#include "inspector/buffer.h"

enum {
    DAY = 24 * 60 * 60,
    CA_DAYS = 3650,
    LEAF_DAYS = 365, /* some clients refuse more than 398 */
    MAX_CACHED = 256,
    POINT_SIZE = 65,
    PEM_LINE = 48,
};

struct extension {
    int nid;
    const char *value;
};

static EVP_PKEY *ca_key;
static X509 *ca_certificate;
static struct http_span der;
static EVP_PKEY *leaf_key;
static struct table leaves;

static uint64_t random_number(void)
{
    uint64_t number;

    random_fill(&number, sizeof(number));
    return number >> 1 | 1;
}

/* X509_set_pubkey() sets up OpenSSL's encoders and decoders, which adds milliseconds to a start. */
static bool set_public_key(X509 *certificate, const EVP_PKEY *key)
{
    uint8_t *point = OPENSSL_malloc(POINT_SIZE);
    size_t length;

    if (point &&
        EVP_PKEY_get_octet_string_param(key, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, point, POINT_SIZE,
                                        &length) &&
        X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate),
                               OBJ_nid2obj(NID_X9_62_id_ecPublicKey), V_ASN1_OBJECT,
                               OBJ_nid2obj(NID_X9_62_prime256v1), point, (int)length))
        return true;
    OPENSSL_free(point);
    return false;
}

static bool set_name(X509 *certificate, const char *role)
{
    autofree char *name = xasprintf("agentjail %s %" PRIx64, role, random_number());

    return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
                                      MBSTRING_ASC, (const uint8_t *)name, -1, -1, 0);
}

/* Names, dates and signs a certificate that has its public key. The list ends with a zero. */
static bool issue(X509 *certificate, const char *role, long days, const struct extension *list)
{
    X509V3_CTX context;
    bool going = X509_set_version(certificate, X509_VERSION_3) &&
                 ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), random_number()) &&
                 set_name(certificate, role) &&
                 X509_set_issuer_name(certificate, X509_get_subject_name(ca_certificate)) &&
                 X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY) &&
                 X509_gmtime_adj(X509_getm_notAfter(certificate), days * DAY);

    X509V3_set_ctx(&context, ca_certificate, certificate, NULL, NULL, 0);
    for (; going && list->nid; list++) {
        X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, list->nid, list->value);

        going = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    return going && X509_sign(certificate, ca_key, EVP_sha256()) > 0;
}

void ca_create(void)
{
    static const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
        {0, NULL},
    };
    uint8_t *bytes = NULL;
    int length = 0;

    ca_key = EVP_EC_gen("P-256");
    ca_certificate = X509_new();
    if (ca_key && ca_certificate && set_public_key(ca_certificate, ca_key) &&
        issue(ca_certificate, "CA", CA_DAYS, extensions))
        length = i2d_X509(ca_certificate, &bytes);
    if (length <= 0)
        die("the inspector cannot create a certificate authority");
    der = (struct http_span){(const char *)bytes, (size_t)length};
}

struct http_span ca_der(void)
{
    return der;
}

char *ca_pem(void)
{
    autobuffer struct buffer pem = {0};

    buffer_add_string(&pem, "-----BEGIN CERTIFICATE-----\n");
    for (size_t at = 0; at < der.length; at += PEM_LINE) {
        size_t left = der.length - at;

        buffer_add_base64(&pem, (struct http_span){der.at + at, left < PEM_LINE ? left : PEM_LINE});
        buffer_add_string(&pem, "\n");
    }
    buffer_add_string(&pem, "-----END CERTIFICATE-----\n");
    return xstrndup(pem.data, pem.end);
}

static X509 *issue_leaf(const char *subject)
{
    const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid"},
        {NID_subject_alt_name, subject},
        {0, NULL},
    };
    X509 *leaf = X509_new();

    if (!leaf_key)
        leaf_key = EVP_EC_gen("P-256");
    if (leaf && leaf_key && X509_set_pubkey(leaf, leaf_key) &&
        issue(leaf, "inspector", LEAF_DAYS, extensions))
        return leaf;
    X509_free(leaf);
    return NULL;
}

static void release_leaf(void *leaf)
{
    X509_free(leaf);
}

static char *subject_of(const struct origin *origin)
{
    struct address_text address = address_format(origin->address);

    if (*origin->name)
        return xasprintf("DNS:%s", origin->name);
    if (*origin_host(origin))
        return xasprintf("DNS:%s,IP:%s", origin_host(origin), address.text);
    return xasprintf("IP:%s", address.text);
}

bool ca_use_leaf(SSL *tls, const struct origin *origin)
{
    autofree char *subject = subject_of(origin);
    X509 *leaf = table_get(&leaves, subject, strlen(subject));

    if (!leaf) {
        leaf = issue_leaf(subject);
        if (!leaf)
            return false;
        if (leaves.count == MAX_CACHED)
            table_free(&leaves, release_leaf);
        table_put(&leaves, subject, strlen(subject), leaf);
    }
    return SSL_use_cert_and_key(tls, leaf, leaf_key, NULL, 1) == 1;
}
