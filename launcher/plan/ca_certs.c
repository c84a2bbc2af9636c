/* SPDX-License-Identifier: MIT */
/*
 * Programs find their CAs through variables or in the system's bundle, so inspection covers both.
 * A variable cannot be set once the command runs. So a run that does not inspect yet points the
 * variables at the system's bundle, where a later bind mount takes effect.
 */
#include "plan/ca_certs.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/table.h"
#include "host/host.h"
#include "plan/browser_trust.h"
#include "policy/broker.h"

#define COPIES "/run/certificates"
#define ORIGIN "inspection"

enum {
    MAX_FILE = 8 << 20,
    MAX_TOTAL = 16 << 20,
    MAX_FOLDER_ENTRIES = 4096,
    /* A certificate ends in its signature, so this much of its end tells it from all others. */
    FINGERPRINT = 128,
};

const char *const ca_certs_system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
    NULL,
};

/* Each names a file of certificates, which inspection replaces with its bundle. */
static const char *const file_variables[] = {
    "SSL_CERT_FILE",       "NIX_SSL_CERT_FILE",
    "CURL_CA_BUNDLE",      "REQUESTS_CA_BUNDLE",
    "GIT_SSL_CAINFO",      "PIP_CERT",
    "CARGO_HTTP_CAINFO",   "AWS_CA_BUNDLE",
    "DENO_CERT",           "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "npm_config_cafile",   "NPM_CONFIG_CAFILE",
    "NODE_EXTRA_CA_CERTS", NULL,
};

/* Each names folders of certificates. */
static const char *const folder_variables[] = {"SSL_CERT_DIR", "GIT_SSL_CAPATH", NULL};

static const char *system_bundle(void)
{
    const char *const *path = ca_certs_system_bundles;

    while (*path && access(*path, R_OK) < 0)
        path++;
    return *path;
}

/*
 * Appends the certificates in `pem` and nothing else, since such a file may also hold a private
 * key. It skips those in `seen`, which may be NULL, and adds the others to it if `remember` is set.
 */
static void add_certificates(struct text *out, const char *pem, struct table *seen, bool remember)
{
    static const struct {
        const char *begin;
        const char *end;
        bool ends_in_signature;
    } kinds[] = {
        {"-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----", true},
        {"-----BEGIN TRUSTED CERTIFICATE-----", "-----END TRUSTED CERTIFICATE-----", false},
    };

    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        for (const char *at = pem, *end; (at = strstr(at, kinds[i].begin)); at = end) {
            end = strchrnul(at + strlen(kinds[i].begin), '-');
            bool has_fingerprint = seen && kinds[i].ends_in_signature && end - at > FINGERPRINT;

            if (!string_after(end, kinds[i].end) || out->length >= MAX_TOTAL)
                continue;
            if (has_fingerprint && table_get(seen, end - FINGERPRINT, FINGERPRINT))
                continue;
            if (has_fingerprint && remember)
                table_put(seen, end - FINGERPRINT, FINGERPRINT, out);
            text_add_bytes(out, at, (size_t)(end - at) + strlen(kinds[i].end));
            text_add(out, "\n");
        }
    }
}

static bool add_copy(struct plan *plan, enum mount_kind kind, const char *target,
                     const char *source)
{
    autotext struct text file = {0};
    struct text contents = {0};

    if (host_read(source, HOST_CONTAINED, MAX_FILE, &file))
        add_certificates(&contents, text_string(&file), NULL, false);
    else
        host_report_skipped(source, HOST_CONTAINED);
    if (contents.length > 0)
        plan_add(plan, kind, FOR_CONFIG, target, NULL, NULL)->contents = contents;
    return contents.length > 0;
}

static char *copy_folder(struct plan *plan, const char *path)
{
    static unsigned copies;
    char *target = xasprintf(COPIES "/%u", ++copies);
    autodir DIR *folder = host_list(path, HOST_CONTAINED);
    struct dirent *entry;

    for (size_t i = 0; folder && i < MAX_FOLDER_ENTRIES && (entry = file_next_entry(folder)); i++) {
        autofree char *copy = path_join(target, entry->d_name);
        autofree char *source = path_join(path, entry->d_name);
        add_copy(plan, MOUNT_SEED, copy, source);
    }
    return target;
}

/* Makes a file or folder available, and returns its path in the box or NULL. The caller owns it. */
static char *provide(struct plan *plan, const char *written)
{
    autofree char *absolute = path_join(plan->policy->folder, written);
    autowalk struct path_walk walk = path_walk(absolute);
    bool seen_as_written = true;

    if (walk.missing)
        return NULL;
    vec_each (step, &walk.steps)
        seen_as_written &= !step->target || plan_shows(plan, step->path);
    if (plan_shows(plan, walk.path))
        return xstrdup(seen_as_written ? absolute : walk.path);
    if (!host_trusts_walk(&walk, HOST_CONTAINED, NULL)) {
        host_report_skipped(absolute, HOST_CONTAINED);
        return NULL;
    }
    if (S_ISDIR(walk.info.st_mode))
        return copy_folder(plan, walk.path);

    /* The copy has the file's own path, since a tool's configuration may name it too. */
    const struct mount *there = plan_covering(plan, walk.path);
    bool copied = there && there->kind == MOUNT_TEXT && string_equal(there->target, walk.path);
    return copied || add_copy(plan, MOUNT_TEXT, walk.path, walk.path) ? xstrdup(walk.path) : NULL;
}

static void pass_variable(struct plan *plan, const char *name)
{
    const char *value = getenv(name);
    const char *planned = plan_get(plan, name);
    autotext struct text places = {0};

    if (!value || !*value || (planned && !string_equal(planned, value)))
        return;
    /* OpenSSL takes a list of folders. */
    autofree char *list = xstrdup(value);
    const char *separators = path_exists(value) ? "" : ":";
    for (char *rest = list, *written; (written = strsep(&rest, separators));) {
        autofree char *place = *written ? provide(plan, written) : NULL;
        if (place)
            text_printf(&places, "%s%s", places.length ? ":" : "", place);
    }
    /* A file that is missing outside must not mean the system's CAs inside. */
    plan_set(plan, name, places.length ? places.data : value, NULL);
}

static void set_unless_set(struct plan *plan, const char *name, const char *value)
{
    if (!plan_get(plan, name))
        plan_set(plan, name, value, ORIGIN);
}

static void point_at_system_bundle(struct plan *plan)
{
    const char *system = system_bundle();

    if (!system)
        return;
    set_unless_set(plan, "SSL_CERT_FILE", system);
    const char *file = plan_get(plan, "SSL_CERT_FILE");
    /* In pip it would override the user's own choice. */
    if (!plan_get(plan, "PIP_CERT"))
        set_unless_set(plan, "REQUESTS_CA_BUNDLE", file);
    /* NODE_EXTRA_CA_CERTS would do, but even an empty one adds 35 ms to each start of Node 20. */
    if (!plan_get(plan, "NODE_EXTRA_CA_CERTS"))
        set_unless_set(plan, "npm_config_cafile", file);
}

static void point_at_run_bundle(struct plan *plan)
{
    bool node_has_extras = plan_get(plan, "NODE_EXTRA_CA_CERTS") != NULL;
    const char *modules = plan_get(plan, "PYTHONPATH");
    autofree char *with_shim =
        xasprintf(PLAN_RUN_DIR "/" CA_CERTS_PYTHON "%s%s", modules ? ":" : "", modules ?: "");

    for (const char *const *name = file_variables; *name; name++)
        plan_set(plan, *name, PLAN_RUN_DIR "/" CA_CERTS_BUNDLE, ORIGIN);
    /* Node has roots of its own, and would parse the whole bundle at every start. */
    if (!node_has_extras)
        plan_set(plan, "NODE_EXTRA_CA_CERTS", PLAN_RUN_DIR "/" CA_CERTS_RUN_CA, ORIGIN);
    plan_set(plan, "PYTHONPATH", with_shim, ORIGIN);
    browser_trust_plan(plan);
}

bool ca_certs_needed(const struct policy *policy)
{
    bool has_request_rule = false;
    bool allows_any = policy->ask;

    vec_each (secret, &policy->secrets)
        if ((*secret)->is_variable || broker_is_in_reach(policy, *secret))
            return true;
    vec_each (rule, &policy->rules.rules) {
        has_request_rule |= (*rule)->path && (*rule)->effect != RULE_MUTE;
        allows_any |= rule_allows(*rule);
    }
    vec_each (rule, &policy->ceiling.rules)
        has_request_rule |= (*rule)->path != NULL;
    return allows_any && (has_request_rule || policy->inspect || policy->logins.count > 0);
}

void ca_certs_plan(struct plan *plan)
{
    for (const char *const *name = file_variables; *name; name++) {
        pass_variable(plan, *name);
        if (plan_get(plan, *name))
            vec_push(&plan->ca_files, path_join(plan->policy->folder, plan_get(plan, *name)));
    }
    for (const char *const *name = folder_variables; *name; name++)
        pass_variable(plan, *name);
    vec_each (name, &plan->policy->ca_variables)
        pass_variable(plan, *name);
}

void ca_certs_point(struct plan *plan)
{
    plan->names_run_ca = ca_certs_needed(plan->policy);
    if (plan->names_run_ca)
        point_at_run_bundle(plan);
    else
        point_at_system_bundle(plan);
}

struct gathering {
    struct text *trusted;
    struct text *untrusted;
    struct table seen;
    strings files;
};

static void add_file(struct gathering *gathering, const char *path)
{
    autotext struct text contents = {0};
    bool trusted = host_read(path, HOST_TRUSTED, MAX_FILE, &contents);
    struct text *pem = trusted ? gathering->trusted : gathering->untrusted;

    if (!trusted && (errno != EXDEV || !host_read(path, HOST_CONTAINED, MAX_FILE, &contents)))
        return;
    text_reserve(pem, contents.length);
    add_certificates(pem, text_string(&contents), &gathering->seen, trusted);
}

/* A folder of CAs has a symlink, named for a hash, to each of its files. Those are skipped. */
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

void ca_certs_gather(const struct plan *plan, struct text *trusted, struct text *untrusted)
{
    struct gathering gathering = {.trusted = trusted, .untrusted = untrusted};
    const char *folders = getenv("SSL_CERT_DIR");
    autofree char *list = xstrdup(folders ? folders : "");

    path_remember_folders(true);
    /* In OpenSSL and Go, the system's CAs are replaced only if both variables are set. */
    if (!folders || !getenv("SSL_CERT_FILE"))
        add_path(&gathering, system_bundle());
    for (const char *const *name = file_variables; *name; name++)
        add_path(&gathering, getenv(*name));
    for (char *rest = list; rest;)
        add_path(&gathering, strsep(&rest, ":"));
    vec_each (path, &plan->ca_files)
        add_path(&gathering, *path);
    path_remember_folders(false);
    table_free(&gathering.seen, NULL);
    strings_free(&gathering.files);
}
