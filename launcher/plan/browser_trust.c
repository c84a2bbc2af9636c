/* SPDX-License-Identifier: MIT */
/*
 * Both browsers take certificates from NSS's modules, and nss/ca.c is a module that holds the CA.
 * Chromium loads the system's libnssckbi.so, which nss/roots.c covers. Firefox loads the modules
 * that its policies name. So no database is written, and no home is involved.
 */
#include "plan/browser_trust.h"

#include <string.h>

#include "base/file.h"
#include "host/host.h"
#include "host/install.h"
#include "policy/difference.h"
#include "proto/nss_paths.h"

#if defined(__x86_64__)
#define MULTIARCH "/usr/lib/x86_64-linux-gnu"
#else
#define MULTIARCH "/usr/lib/aarch64-linux-gnu"
#endif

#define POLICIES "policies.json"
#define OWN_POLICIES PLAN_RUN_DIR "/firefox-" POLICIES
#define PLAYWRIGHT_POLICIES "PLAYWRIGHT_FIREFOX_POLICIES_JSON"
#define DEVICE "\"" NSS_MODULE_NAME "\": \"" NSS_MODULE "\""
#define DEVICES "\"SecurityDevices\": {" DEVICE "}"
#define DEVICE_POLICY "{\"policies\": {" DEVICES "}}\n"

enum {
    MAX_FILE = 4 << 20,
    MAX_ENTRIES = 64,
};

static const char *const library_folders[] = {MULTIARCH, MULTIARCH "/nss", "/usr/lib64",
                                              "/usr/lib"};
static const char *const firefox_folders[] = {"/usr/lib/firefox-esr", "/usr/lib/firefox",
                                              "/usr/lib64/firefox", "/opt/firefox"};

static struct text *add_file(struct plan *plan, const char *path)
{
    return &plan_add(plan, MOUNT_TEXT, FOR_SYSTEM, path, NULL, "inspection")->contents;
}

static void add_library(struct plan *plan, const char *path, const char *name)
{
    autofree char *source = path_join(install_helpers(), name);

    if (!host_read(source, HOST_CONTAINED, MAX_FILE, add_file(plan, path)))
        die_errno("cannot read %s", source);
}

/*
 * The canonical path of something public that the box sees read-only, or NULL. The caller owns it.
 */
static char *shown(const struct plan *plan, const char *path)
{
    autowalk struct path_walk walk = path_walk(path);

    if (walk.missing || !(walk.info.st_mode & S_IROTH) || !plan_shows(plan, walk.path) ||
        plan_covering(plan, walk.path)->kind != MOUNT_READ ||
        !host_trusts_walk(&walk, HOST_CONTAINED, NULL))
        return NULL;
    vec_each (hidden, &plan->hidden)
        if (path_within(walk.path, hidden->path))
            return NULL;
    return xstrdup(walk.path);
}

static bool cover_system_roots(struct plan *plan, const char *folder)
{
    autofree char *path = path_join(folder, "libnssckbi.so");
    autofree char *module = shown(plan, path);
    autofree char *real_folder = module ? shown(plan, folder) : NULL;

    if (!real_folder)
        return false;
    /* A symlink itself is covered, since it may lead to p11-kit, which others load too. */
    autofree char *target = path_join(real_folder, path_name(path));
    plan_add(plan, MOUNT_READ, FOR_SYSTEM, NSS_SYSTEM_ROOTS, module, "inspection");
    add_library(plan, target, "agentjail-nss-roots.so");
    return true;
}

/* What follows the opening brace of the first member `name` that is an object, or NULL. */
static const char *inside_object(const char *json, const char *name)
{
    static const char space[] = " \t\r\n";
    autofree char *key = xasprintf("\"%s\"", name);

    for (const char *at = json; at && (at = strstr(at, key));) {
        at += strlen(key);
        at += strspn(at, space);
        if (*at == ':' && *(at += 1 + strspn(at + 1, space)) == '{')
            return at + 1 + strspn(at + 1, space);
    }
    return NULL;
}

static void warn_not_extended(const char *path)
{
    difference_add(DIFFERENCE_WARNS, path,
                   error_of("Firefox will not trust inspected hosts, since the run's CA cannot be "
                            "added to the policies in %s",
                            path),
                   "make that a file with a \"policies\" object, which everyone can read and the "
                   "box sees read-only");
}

/* Covers the policies at `path` with a copy that also names the module. False if there are none. */
static bool extend_policies(struct plan *plan, const char *path)
{
    autofree char *real = shown(plan, path);
    autotext struct text old = {0};

    if (!real && !path_exists(path))
        return false;
    const char *json =
        real && host_read(real, HOST_CONTAINED, MAX_FILE, &old) ? text_string(&old) : "";
    const char *policies = inside_object(json, "policies");
    const char *devices = inside_object(policies, "SecurityDevices");
    const char *added = inside_object(devices, "Add");
    const char *place = added ?: devices ?: policies;
    const char *member = added ? DEVICE : DEVICES;

    /* Devices are listed under "Add" if there is an "Add" or a "Delete", and otherwise directly. */
    if (devices && !added)
        member = string_after(devices, "\"Delete\"") ? "\"Add\": {" DEVICE "}" : DEVICE;
    if (place)
        text_printf(add_file(plan, real), "%.*s%s%s%s", (int)(place - json), json, member,
                    *place == '}' ? "" : ", ", place);
    else
        warn_not_extended(path);
    return true;
}

/* A file cannot be added to a folder of the host's, so the folder is built again around it. */
static void add_policies(struct plan *plan, const char *folder)
{
    autodir DIR *listing = host_list(folder, HOST_CONTAINED);
    strings entries = {0};

    for (const struct dirent *entry;
         listing && entries.count <= MAX_ENTRIES && (entry = file_next_entry(listing));)
        vec_push(&entries, path_join(folder, entry->d_name));
    if (listing && entries.count <= MAX_ENTRIES) {
        autofree char *policies = path_join(folder, POLICIES);

        vec_each (path, &entries) {
            autofree char *real = shown(plan, *path);

            if (real)
                plan_add(plan, string_equal(real, *path) ? MOUNT_READ : MOUNT_LINK, FOR_SYSTEM,
                         *path, real, "inspection");
        }
        plan_add(plan, MOUNT_EMPTY, FOR_SYSTEM, folder, NULL, "inspection");
        text_add(add_file(plan, policies), DEVICE_POLICY);
    }
    strings_free(&entries);
}

static void plan_firefox(struct plan *plan)
{
    /* Playwright's build reads only the file that this variable names. */
    text_add(add_file(plan, OWN_POLICIES), DEVICE_POLICY);
    if (plan_get(plan, PLAYWRIGHT_POLICIES))
        extend_policies(plan, plan_get(plan, PLAYWRIGHT_POLICIES));
    else
        plan_set(plan, PLAYWRIGHT_POLICIES, OWN_POLICIES, "inspection");
    /* If this one exists, Firefox reads no other. */
    if (extend_policies(plan, "/etc/firefox/policies/" POLICIES))
        return;
    for (size_t i = 0; i < ARRAY_LEN(firefox_folders); i++) {
        autofree char *spelled = path_join(firefox_folders[i], "distribution");
        autofree char *folder = shown(plan, spelled);
        autofree char *policies = folder ? path_join(folder, POLICIES) : NULL;

        if (folder && !extend_policies(plan, policies))
            add_policies(plan, folder);
    }
}

void browser_trust_plan(struct plan *plan)
{
    add_library(plan, NSS_MODULE, "agentjail-nss-ca.so");
    for (size_t i = 0; i < ARRAY_LEN(library_folders); i++)
        if (cover_system_roots(plan, library_folders[i]))
            break;
    plan_firefox(plan);
}
