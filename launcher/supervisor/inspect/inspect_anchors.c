#include "supervisor/inspect/inspect_anchors.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/table.h"
#include "host/host.h"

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
    struct text *trusted;
    struct text *untrusted;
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
static void add_file(struct gathering *gathering, const char *path)
{
    autotext struct text contents = {0};
    bool trusted = host_read(path, HOST_TRUSTED, MAX_FILE, &contents);
    struct text *pem = trusted ? gathering->trusted : gathering->untrusted;

    if (!trusted && (errno != EXDEV || !host_read(path, HOST_CONTAINED, MAX_FILE, &contents)))
        return;
    text_reserve(pem, contents.length);
    for (const char *at = text_string(&contents); (at = strstr(at, BEGIN));) {
        const char *end = strchrnul(at + strlen(BEGIN), '-');
        size_t length = (size_t)(end - at);

        if (string_after(end, END) && length > FINGERPRINT && pem->length < MAX_TOTAL &&
            !table_get(&gathering->seen, end - FINGERPRINT, FINGERPRINT)) {
            if (trusted)
                table_put(&gathering->seen, end - FINGERPRINT, FINGERPRINT, gathering);
            text_add_bytes(pem, at, length);
            text_add(pem, END "\n");
        }
        at = end;
    }
}

/* Half of a folder of CAs is links, named for a hash, to the other half. */
static bool links_to_sibling(DIR *folder, const struct dirent *entry)
{
    char target[PATH_MAX];
    ssize_t length = entry->d_type == DT_LNK
                         ? readlinkat(dirfd(folder), entry->d_name, target, sizeof(target))
                         : 0;

    return length > 0 && !memchr(target, '/', (size_t)length);
}

static void add_path(struct gathering *gathering, const char *path)
{
    struct error error;

    if (!path || !*path || strings_contain(&gathering->files, path))
        return;
    vec_push(&gathering->files, xstrdup(path));
    if (!host_trusts(path, HOST_TRUSTED, &error) && path_exists(path))
        report_because(&error, "inspection does not trust the CAs in %s", path);
    autodir DIR *folder = host_list(path, HOST_CONTAINED);
    struct dirent *entry;

    if (!folder)
        add_file(gathering, path);
    for (int i = 0; folder && i < MAX_FOLDER_ENTRIES && (entry = file_next_entry(folder)); i++) {
        autofree char *file = xasprintf("%s/%s", path, entry->d_name);
        if (!links_to_sibling(folder, entry))
            add_file(gathering, file);
    }
}

void inspect_anchors_gather(const strings *more, struct text *trusted, struct text *untrusted)
{
    struct gathering gathering = {.trusted = trusted, .untrusted = untrusted};
    const char *folders = getenv("SSL_CERT_DIR");
    autofree char *list = xstrdup(folders ? folders : "");

    path_remember_folders(true);
    /* To OpenSSL and to Go, each of these two replaces only its own half of the system's. */
    if (!folders || !getenv("SSL_CERT_FILE"))
        add_path(&gathering, inspect_anchors_system_bundle());
    for (const char *const *name = inspect_anchors_variables; *name; name++)
        add_path(&gathering, getenv(*name));
    for (char *rest = list; rest;)
        add_path(&gathering, strsep(&rest, ":"));
    vec_each (path, more)
        add_path(&gathering, *path);
    path_remember_folders(false);
    table_free(&gathering.seen, NULL);
    strings_free(&gathering.files);
}

/* `route` is what led here. Only the first truststore is copied, and only if no box chose it. */
static void add_keystore(struct keystores *found, const char *route, const char *folder,
                         const char *beneath)
{
    autofree char *path = xasprintf("%s/%s/cacerts", folder, beneath);

    if (!path_exists(path) || access(path, R_OK) < 0 || path_is_folder(path))
        return;
    autofree char *real = host_resolve(path, HOST_CONTAINED);
    if (found->original < 0 && host_trusts(route, HOST_TRUSTED, NULL))
        found->original = host_open(path, O_RDONLY, HOST_TRUSTED);
    if (found->original < 0)
        host_report_skipped(host_trusts(path, HOST_TRUSTED, NULL) ? route : path, HOST_TRUSTED);
    if (real && !strings_contain(&found->paths, real))
        vec_push(&found->paths, take_memory(&real));
}

static void add_java_home(struct keystores *found, const char *route, const char *home)
{
    add_keystore(found, route, home, "lib/security");
    add_keystore(found, route, home, "jre/lib/security");
}

struct keystores inspect_anchors_keystores(void)
{
    const char *java_home = getenv("JAVA_HOME");
    struct keystores found = {.original = -1};

    vec_each (folder, host_search_path()) {
        autofree char *java = xasprintf("%s/java", *folder);
        autofree char *real = host_resolve(java, HOST_ANY);

        if (real && access(real, X_OK) == 0) {
            autofree char *bin = path_parent(real);
            autofree char *home = path_parent(bin);
            add_java_home(&found, java, home);
        }
    }
    if (java_home && *java_home)
        add_java_home(&found, java_home, java_home);
    add_keystore(&found, "/etc", "/etc", "ssl/certs/java");
    add_keystore(&found, "/etc", "/etc", "pki/java");
    return found;
}
