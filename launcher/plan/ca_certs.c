#include "plan/ca_certs.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "host/host.h"

#define AGENT_SOCKET "/run/ssh-agent.sock"
#define COPIES "/run/certificates"

enum {
    MAX_BUNDLE_BYTES = 4 << 20,
    MAX_FOLDER_FILES = 1024,
};

/* A PEM file may hold a private key as well, and a variable may name any file at all. */
static struct text certificates_in(const char *path)
{
    static const char *const kinds[][2] = {
        {"-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"},
        {"-----BEGIN TRUSTED CERTIFICATE-----", "-----END TRUSTED CERTIFICATE-----"},
    };
    autotext struct text file = {0};
    struct text kept = {0};

    if (!host_read(path, HOST_CONTAINED, MAX_BUNDLE_BYTES, &file)) {
        host_report_skipped(path, HOST_CONTAINED);
        return kept;
    }
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        for (const char *at = file.data; (at = strstr(at, kinds[i][0]));) {
            const char *begin = at;

            at += strlen(kinds[i][0]);
            at += strcspn(at, "-");
            if (string_after(at, kinds[i][1]))
                text_printf(&kept, "%.*s%s\n", (int)(at - begin), begin, kinds[i][1]);
        }
    }
    return kept;
}

static bool add_copy(struct plan *plan, enum mount_kind kind, const char *target,
                     const char *source)
{
    struct text contents = certificates_in(source);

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

    for (size_t i = 0; folder && i < MAX_FOLDER_FILES && (entry = file_next_entry(folder)); i++) {
        autofree char *copy = path_join(target, entry->d_name);
        autofree char *source = path_join(path, entry->d_name);
        add_copy(plan, MOUNT_SEED, copy, source);
    }
    return target;
}

/* Where the box finds what the caller has at `written`, or NULL. The caller owns it. */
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

    /* At its own path, since a tool's configuration may name it too. */
    const struct mount *there = plan_covering(plan, walk.path);
    bool copied = there && there->kind == MOUNT_TEXT && string_equal(there->target, walk.path);
    return copied || add_copy(plan, MOUNT_TEXT, walk.path, walk.path) ? xstrdup(walk.path) : NULL;
}

static void pass_authorities(struct plan *plan, const char *name)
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

static void forward_agent(struct plan *plan)
{
    const char *socket = getenv("SSH_AUTH_SOCK");

    if (!socket || !*socket)
        die_with_fix(error_of("--ssh-agent: SSH_AUTH_SOCK is not set"),
                     "eval \"$(ssh-agent)\"; ssh-add");
    autofree char *absolute = path_join(plan->policy->folder, socket);
    autowalk struct path_walk walk = path_walk(absolute);
    if (walk.missing || !S_ISSOCK(walk.info.st_mode))
        die_with_fix(error_of("--ssh-agent: SSH_AUTH_SOCK names %s, which is no socket", socket),
                     "eval \"$(ssh-agent)\"; ssh-add");
    if (host_planted_link(&walk))
        die_with_fix(
            error_of("--ssh-agent: a box could have made the link %s", host_planted_link(&walk)),
            "set SSH_AUTH_SOCK to the socket itself");
    plan_add(plan, MOUNT_READ, FOR_USER, AGENT_SOCKET, walk.path, NULL);
    plan_set(plan, "SSH_AUTH_SOCK", AGENT_SOCKET, NULL);
}

void company_plan(struct plan *plan)
{
    vec_each (name, &plan->policy->ca_variables)
        pass_authorities(plan, *name);
    if (plan->policy->ssh_agent)
        forward_agent(plan);
}
