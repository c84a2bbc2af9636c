/* SPDX-License-Identifier: MIT */
/* The signed bytes are the statement without its signature, as `jq -acjS` prints it. */
#include "tools/attest/attest_signature.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "tools/attest/attest_tool.h"
#include "tools/jsontext.h"

#define NAMESPACE "agentjail"

static bool run_on_statement(const char **argv, const json_t *statement, struct text *said)
{
    json_t *bare = json_deep_copy(statement);
    autotext struct text bytes = {0};

    json_object_del(bare, SIGNATURE_FIELD);
    jsontext_add(&bytes, bare, JSON_COMPACT | JSON_SORT_KEYS);
    json_decref(bare);
    return tool_run_keygen(argv, bytes.data, said);
}

static const char *last_line(struct text *said)
{
    char *all = string_trim(said->data);

    return strrchr(all, '\n') ? strrchr(all, '\n') + 1 : all;
}

void signature_add(json_t *statement, const char *key)
{
    const char *argv[] = {"ssh-keygen", "-q", "-Y", "sign", "-n", NAMESPACE, "-f", key, NULL};
    autotext struct text said = {0};

    if (!run_on_statement(argv, statement, &said))
        die("cannot sign with %s: %s", key, last_line(&said));
    if (json_object_set_new(statement, SIGNATURE_FIELD, json_string(said.data)) < 0)
        die("cannot sign with %s: ssh-keygen printed no signature", key);
}

/* Each line of the listing is "BITS FINGERPRINT COMMENT (TYPE)". */
static bool is_among(const char *fingerprint, const char *keys)
{
    autotext struct text listing = {0};

    if (!tool_run_keygen((const char *[]){"ssh-keygen", "-l", "-f", keys, NULL}, "", &listing))
        die("cannot read a key from %s: %s", keys, last_line(&listing));
    for (char *rest = listing.data, *line; (line = strsep(&rest, "\n"));)
        if (strsep(&line, " ") && string_equal(strsep(&line, " "), fingerprint))
            return true;
    return false;
}

char *signature_check(const json_t *statement, const char *keys, struct error *error)
{
    const char *armour = json_string_value(json_object_get(statement, SIGNATURE_FIELD)) ?: "";
    autoclose int file = memfd_create("signature", MFD_CLOEXEC);
    autofree char *path = xasprintf("/proc/self/fd/%d", file);
    const char *argv[] = {"ssh-keygen", "-Y", "check-novalidate", "-n", NAMESPACE, "-s",
                          path,         NULL};
    autotext struct text said = {0};

    if (file < 0 || !file_write_all(file, armour, strlen(armour)))
        die_errno("cannot pass on the signature");
    /* It says: Good "NAMESPACE" signature with TYPE key FINGERPRINT */
    const char *word =
        run_on_statement(argv, statement, &said) ? strstr(said.data, "SHA256:") : NULL;
    if (!word) {
        error_set(error, "the signature is bad: it or the statement was changed after signing");
        return NULL;
    }
    autofree char *signer = xstrndup(word, strcspn(word, " \r\n"));
    if (!keys || is_among(signer, keys))
        return take_memory(&signer);
    error_set(error, "it was signed by %s, which is not a key in %s", signer, keys);
    return NULL;
}
