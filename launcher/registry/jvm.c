/* SPDX-License-Identifier: MIT */
#include "registry/jvm.h"

#include <string.h>

#include "registry/carry.h"
#include "registry/local.h"

bool jvm_omits_property(struct discovery *discovery, const char *name, const char *where)
{
    bool is_proxy = string_after(name, "http.proxy") || string_after(name, "https.proxy") ||
                    string_after(name, "socksProxy");
    bool is_trust = string_after(name, "javax.net.ssl.trustStore");
    bool is_key = string_after(name, "javax.net.ssl.keyStore");
    autofree char *subject = xasprintf("the %s in %s",
                                       is_proxy   ? "proxy"
                                       : is_trust ? "trustStore"
                                                  : "keyStore",
                                       where);

    if (is_proxy)
        local_proxy(discovery, subject);
    else if (is_key)
        local_client_certificate(discovery, subject);
    else if (is_trust)
        discover_difference(
            discovery, DIFFERENCE_WARNS, subject,
            error_of("%s is left out, since it lacks the CA that inspects the box's requests",
                     subject),
            "save its certificates as PEM, and name that file in SSL_CERT_FILE");
    return is_proxy || is_trust;
}

void jvm_carry_options(struct discovery *discovery, const char *variable)
{
    autofree char *options = xstrdup(discover_variable(variable) ?: "");
    autotext struct text kept = {0};

    for (char *rest = options, *word; (word = strsep(&rest, " "));) {
        const char *property = string_after(word + strspn(word, "\"'"), "-D");

        if (!property || !jvm_omits_property(discovery, property, variable))
            text_printf(&kept, "%s%s", kept.length ? " " : "", word);
    }
    carry_variable(discovery, variable, kept.length ? kept.data : NULL);
}
