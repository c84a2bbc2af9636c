/* SPDX-License-Identifier: MIT */
#include "supervisor/inspect/inspect_trust.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "host/host.h"
#include "host/install.h"
#include "plan/ca_certs.h"
#include "supervisor/box/box.h"

#define SHIM CA_CERTS_PYTHON "/certifi.py"

enum {
    MAX_FILE = 32 << 20,
};

/* What inspect_trust_gather() leaves for inspect_trust_install(). */
static struct {
    struct text bundle;
    strings bundle_covers;
    strings keystore_covers;
    int original; /* the first truststore that no box could have written or chosen; or -1 */
    int keystore; /* the inspector writes the box's truststore here; -1 if there is no Java */
} trust = {.original = -1, .keystore = -1};

static void forget(void)
{
    text_free(&trust.bundle);
    strings_free(&trust.bundle_covers);
    strings_free(&trust.keystore_covers);
    release_fd(&trust.original);
    release_fd(&trust.keystore);
}

/* A file that the box can write is the user's work, and is not covered. */
static void add_cover(strings *covers, const char *path)
{
    autofree char *real = host_resolve(path, HOST_CONTAINED);

    if (real && !strings_contain(covers, real) && !path_is_folder(real) && !host_box_writes(real))
        vec_push(covers, take_memory(&real));
}

/* `route` is the path that led here. A truststore is copied only if no box could have chosen it. */
static bool add_keystore(const char *route, const char *folder, const char *beneath)
{
    autofree char *path = xasprintf("%s/%s/cacerts", folder, beneath);

    if (!path_exists(path) || access(path, R_OK) < 0 || path_is_folder(path))
        return false;
    if (trust.original < 0 && host_trusts(route, HOST_TRUSTED, NULL))
        trust.original = host_open(path, O_RDONLY, HOST_TRUSTED);
    if (trust.original < 0)
        host_report_skipped(host_trusts(path, HOST_TRUSTED, NULL) ? route : path, HOST_TRUSTED);
    add_cover(&trust.keystore_covers, path);
    return host_trusts(path, HOST_CONTAINED, NULL);
}

static bool add_java_home(const char *route, const char *home)
{
    bool found = add_keystore(route, home, "lib/security");

    return add_keystore(route, home, "jre/lib/security") || found;
}

/* Looks for the truststores of each `java` on PATH, of JAVA_HOME and of the system. */
static bool find_keystores(void)
{
    const char *java_home = getenv("JAVA_HOME");
    bool found = false;

    path_remember_folders(true);
    vec_each (folder, host_search_path()) {
        autofree char *java = xasprintf("%s/java", *folder);
        autofree char *real = host_resolve(java, HOST_ANY);

        if (real && access(real, X_OK) == 0) {
            autofree char *bin = path_parent(real);
            autofree char *home = path_parent(bin);
            found |= add_java_home(java, home);
        }
    }
    if (java_home && *java_home)
        found |= add_java_home(java_home, java_home);
    found |= add_keystore("/etc", "/etc", "ssl/certs/java");
    found |= add_keystore("/etc", "/etc", "pki/java");
    path_remember_folders(false);
    return found;
}

static int memory_file(const char *contents)
{
    autoclose int fd = memfd_create("certificates", MFD_CLOEXEC);

    if (fd < 0 || !file_write_all(fd, contents, strlen(contents)) || lseek(fd, 0, SEEK_SET) < 0)
        return -1;
    return take_fd(&fd);
}

int inspect_trust_open_anchors(const struct plan *plan)
{
    autotext struct text trusted = {0};
    autotext struct text untrusted = {0};

    ca_certs_gather(plan, &trusted, &untrusted);
    return memory_file(text_string(&trusted));
}

static bool add_fd(struct fdpass_fds *fds, int fd)
{
    if (fd >= 0)
        fds->fds[fds->count++] = fd;
    return fd >= 0;
}

/* With no original, the inspector builds the truststore from the bundle. */
static bool add_keystore_fds(struct fdpass_fds *fds)
{
    trust.keystore = memory_file("");
    return trust.keystore >= 0 &&
           add_fd(fds, trust.original >= 0 ? take_fd(&trust.original) : memory_file("")) &&
           add_fd(fds, fcntl(trust.keystore, F_DUPFD_CLOEXEC, 0));
}

bool inspect_trust_gather(const struct plan *plan, struct fdpass_fds *fds, struct error *error)
{
    autotext struct text untrusted = {0};

    forget();
    for (const char *const *path = ca_certs_system_bundles; *path; path++)
        add_cover(&trust.bundle_covers, *path);
    for (size_t i = 0; i < plan->ca_files.count && !plan->names_run_ca; i++)
        add_cover(&trust.bundle_covers, plan->ca_files.items[i]);
    ca_certs_gather(plan, &trust.bundle, &untrusted);
    fds->count = 0;
    if (!add_fd(fds, memory_file(text_string(&trust.bundle))) ||
        (find_keystores() && !add_keystore_fds(fds))) {
        error_set(error, "cannot hand certificates to the inspector: %s", strerror(errno));
        fdpass_close_fds(fds);
        return false;
    }
    text_add(&trust.bundle, text_string(&untrusted));
    return true;
}

bool inspect_trust_install(const char *certificate, struct tier_call *call, struct error *error)
{
    autofree char *shim_path = xasprintf("%s/" SHIM, install_data());
    autotext struct text shim = {0};
    autotext struct text alone = {0};
    autotext struct text keystore = {0};
    const struct tier_file files[] = {
        {CA_CERTS_RUN_CA, &alone, NULL},
        {CA_CERTS_BUNDLE, &trust.bundle, &trust.bundle_covers},
        {SHIM, &shim, NULL},
        {"cacerts", &keystore, &trust.keystore_covers}, /* last, as it may be left out */
    };
    bool has_java = trust.keystore >= 0;

    if (!host_read(shim_path, HOST_CONTAINED, MAX_FILE, &shim))
        return error_set(error, "cannot read %s: %s", shim_path, strerror(errno));
    if (has_java &&
        (lseek(trust.keystore, 0, SEEK_SET) < 0 ||
         !file_read_regular(trust.keystore, MAX_FILE, &keystore) || keystore.length == 0))
        return error_set(error, "the inspector made no truststore for Java");
    text_add(&alone, certificate);
    text_add(&trust.bundle, certificate);
    box_tier()->put_files(files, ARRAY_LEN(files) - !has_java, call);
    forget();
    return true;
}
