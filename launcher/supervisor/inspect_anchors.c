#include "supervisor/inspect_anchors.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/table.h"

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

enum {
    MAX_FILE = 8 << 20,
    MAX_TOTAL = 16 << 20,
    MAX_FOLDER_ENTRIES = 4096,
    /* A certificate ends in its signature, so this much of its end tells it from all others. */
    FINGERPRINT = 128,
};

const char *const inspect_anchors_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
    NULL,
};

const char *const inspect_anchors_variables[] = {
    "SSL_CERT_FILE",
    "NIX_SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",
    "DENO_CERT",
    "npm_config_cafile",
    "NPM_CONFIG_CAFILE",
    "NODE_EXTRA_CA_CERTS",
    NULL,
};

struct gathering {
    struct text *pem;
    struct table seen;
    strings files;
};

const char *inspect_anchors_system_bundle(void)
{
    const char *const *path = inspect_anchors_bundles;

    while (*path && access(*path, R_OK) < 0)
        path++;
    return *path;
}

/* Only certificates are taken: the box gets a copy, and such a file may hold a key as well. */
static void add_file(struct gathering *gathering, int folder, const char *path)
{
    autotext struct text contents = {0};

    if (!file_read(folder, path, MAX_FILE, &contents))
        return;
    text_reserve(gathering->pem, contents.length);
    for (const char *at = text_string(&contents); (at = strstr(at, BEGIN));) {
        const char *end = strchrnul(at + strlen(BEGIN), '-');
        size_t length = (size_t)(end - at);

        if (string_after(end, END) && length > FINGERPRINT && gathering->pem->length < MAX_TOTAL &&
            !table_get(&gathering->seen, end - FINGERPRINT, FINGERPRINT)) {
            table_put(&gathering->seen, end - FINGERPRINT, FINGERPRINT, gathering);
            text_add_bytes(gathering->pem, at, length);
            text_add(gathering->pem, END "\n");
        }
        at = end;
    }
}

static void add_path(struct gathering *gathering, const char *path)
{
    if (!path || strings_contain(&gathering->files, path))
        return;
    vec_push(&gathering->files, xstrdup(path));
    autodir DIR *folder = opendir(path);
    struct dirent *entry;

    if (!folder)
        add_file(gathering, AT_FDCWD, path);
    for (int i = 0; folder && i < MAX_FOLDER_ENTRIES && (entry = file_next_entry(folder)); i++)
        add_file(gathering, dirfd(folder), entry->d_name);
}

void inspect_anchors_gather(const strings *more, struct text *pem)
{
    struct gathering gathering = {.pem = pem};
    const char *folders = getenv("SSL_CERT_DIR");
    autofree char *list = xstrdup(folders ? folders : "");

    /* To OpenSSL and to Go, each of these two replaces only its own half of the system's. */
    if (!folders || !getenv("SSL_CERT_FILE"))
        add_path(&gathering, inspect_anchors_system_bundle());
    for (const char *const *name = inspect_anchors_variables; *name; name++)
        add_path(&gathering, getenv(*name));
    for (char *rest = list; rest;)
        add_path(&gathering, strsep(&rest, ":"));
    vec_each (path, more)
        add_path(&gathering, *path);
    table_free(&gathering.seen, NULL);
    strings_free(&gathering.files);
}

static void add_keystore(strings *found, const char *folder, const char *beneath)
{
    autofree char *path = xasprintf("%s/%s/cacerts", folder, beneath);
    autofree char *real = access(path, R_OK) == 0 ? realpath(path, NULL) : NULL;

    if (real && !strings_contain(found, real))
        vec_push(found, take_memory(&real));
}

static void add_java_home(strings *found, const char *home)
{
    add_keystore(found, home, "lib/security");
    add_keystore(found, home, "jre/lib/security");
}

strings inspect_anchors_keystores(void)
{
    const char *path = getenv("PATH");
    const char *java_home = getenv("JAVA_HOME");
    autofree char *list = xstrdup(path ? path : "");
    strings found = {0};

    for (char *rest = list; rest;) {
        autofree char *java = xasprintf("%s/java", strsep(&rest, ":"));
        autofree char *real = access(java, X_OK) == 0 ? realpath(java, NULL) : NULL;

        if (real) {
            autofree char *bin = path_parent(real);
            autofree char *home = path_parent(bin);
            add_java_home(&found, home);
        }
    }
    if (java_home)
        add_java_home(&found, java_home);
    add_keystore(&found, "/etc", "ssl/certs/java");
    add_keystore(&found, "/etc", "pki/java");
    return found;
}
