/* SPDX-License-Identifier: MIT */
/*
 * OpenSSL 3 takes a third of a millisecond to parse a certificate, and a host trusts well over a
 * hundred. So the store gets only those in which the name of a wanted issuer occurs. That is just a
 * short cut: what it does not verify is tried again with all of them.
 */
#include "inspector/anchors.h"

#include <string.h>

#include "base/file.h"

enum {
    MAX_FILE = 64 << 20,
};

static int source = -1;
static certificates all;
static bool *stored;

void anchors_use(int fd)
{
    source = fd;
}

const certificates *anchors_all(void)
{
    static const char begin[] = "-----BEGIN CERTIFICATE-----";
    autotext struct text pem = {0};

    if (stored)
        return &all;
    if (!file_read_fd(source, MAX_FILE, &pem))
        text_clear(&pem);
    release_fd(&source);
    for (const char *at = text_string(&pem); (at = strstr(at, begin));) {
        struct buffer der = {0};

        at += strlen(begin);
        if (buffer_add_decoded(&der, (struct http_span){at, strcspn(at, "-")}))
            vec_push(&all, der);
        else
            buffer_free(&der);
    }
    stored = xcalloc(all.count + 1, sizeof(*stored));
    return &all;
}

/* Adds the certificates that may belong to `issuer`; if that is NULL, all that are left. */
static void store_anchors(X509_STORE *store, const X509_NAME *issuer)
{
    const uint8_t *name = NULL;
    size_t length = 0;

    if (issuer && !X509_NAME_get0_der(issuer, &name, &length))
        return;
    for (size_t i = 0; i < anchors_all()->count; i++) {
        struct http_span der = buffer_span(&all.items[i]);

        if (stored[i] || (name && !memmem(der.at, der.length, name, length)))
            continue;
        X509 *anchor =
            d2i_X509(NULL, &(const uint8_t *){(const uint8_t *)der.at}, (long)der.length);
        if (anchor)
            X509_STORE_add_cert(store, anchor);
        X509_free(anchor);
        stored[i] = true;
    }
}

static bool verifies_as_stored(X509_STORE_CTX *context)
{
    X509_STORE_CTX *trial = X509_STORE_CTX_new();
    bool verified = trial &&
                    X509_STORE_CTX_init(trial, X509_STORE_CTX_get0_store(context),
                                        X509_STORE_CTX_get0_cert(context),
                                        X509_STORE_CTX_get0_untrusted(context)) &&
                    X509_VERIFY_PARAM_set1(X509_STORE_CTX_get0_param(trial),
                                           X509_STORE_CTX_get0_param(context)) &&
                    X509_verify_cert(trial) > 0;

    X509_STORE_CTX_free(trial);
    return verified;
}

int anchors_verify(X509_STORE_CTX *context, void *unused)
{
    X509_STORE *store = X509_STORE_CTX_get0_store(context);
    STACK_OF(X509) *chain = X509_STORE_CTX_get0_untrusted(context);

    (void)unused;
    for (int i = 0; i < sk_X509_num(chain); i++)
        store_anchors(store, X509_get_issuer_name(sk_X509_value(chain, i)));
    if (verifies_as_stored(context))
        return 1;
    store_anchors(store, NULL);
    return X509_verify_cert(context) > 0;
}
