/* SPDX-License-Identifier: MIT */
#include "registry/local.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/urlpath.h"
#include "host/host.h"
#include "host/places.h"
#include "policy/proxy_route.h"
#include "registry/carry.h"

enum {
    MAX_PEM = 4 << 20,
};

bool local_is_writable(const char *path)
{
    if (*path != '/' || path_within(path, places_home()) || path_within(path, "/tmp"))
        return true;
    autofree char *real = path_canonical(path);
    return host_box_writes(real);
}

void local_store(struct discovery *discovery, const char *variable, const char *configured,
                 const char *instead)
{
    const char *path = discover_variable(variable) ?: configured;

    if (!path || local_is_writable(path)) {
        carry_variables(discovery, variable);
        return;
    }
    autofree char *own = places_expand(instead, "/");
    autofree char *fix = xasprintf("to share it, add --rw %s", path);
    carry_variable(discovery, variable, own);
    discover_difference(
        discovery, DIFFERENCE_LISTED, variable,
        error_of("the box cannot write %s, so its %s is %s", path, variable, instead), fix);
}

void local_show(struct discovery *discovery, const char *location)
{
    const char *in_url = string_after(location, "file://") ?: string_after(location, "file:");
    autofree char *written = xstrdup(in_url ?: location);

    if (!discover_starts_box(discovery) || (in_url && !urlpath_decode(written)) ||
        (*written != '/' && !string_after(written, "~/")))
        return;
    autofree char *path = places_expand(written, "/");
    autofree char *real = path_canonical(path);
    if (host_box_writes(real) || !path_exists(real))
        return;
    autofree char *fix = xasprintf("add --ro %s", path);
    if (path_within(places_real_home(), real) || strstr(path, " if ") ||
        !host_trusts(path, HOST_CONTAINED, NULL))
        discover_difference(discovery, DIFFERENCE_WARNS, path,
                            error_of("%s's configuration names %s, which is not mounted for it",
                                     discovery->tool, path),
                            fix);
    else
        discover_line(discovery, "toolchain", "%s if /", path);
}

void local_add_source(struct discovery *discovery, const char *location, const char *index)
{
    if (!discover_is_url(location)) {
        local_show(discovery, location);
        return;
    }
    discover_allow_reading(discovery, location, index);
    if (!discover_netrc(discovery, location))
        free(discover_url(discovery, location));
}

strings local_paths_above(struct discovery *discovery, const char *name)
{
    autofree char *here = getcwd(NULL, 0);
    strings paths = {0};
    bool in_project = false;

    for (const char *end = here ?: ""; (end = strchr(end, '/')); end++) {
        autofree char *folder = xstrndup(here, end == here ? 1 : (size_t)(end - here));
        autofree char *repository = path_join(folder, ".git");
        autofree char *path = path_join(folder, name);
        autofree char *fix = xasprintf("add --ro %s", path);

        in_project |= !path_within(places_real_home(), folder) && path_exists(repository);
        if (host_box_writes(folder) || !path_exists(path))
            continue;
        if (in_project)
            discover_difference(
                discovery, DIFFERENCE_WARNS, path,
                error_of("%s belongs to a project, so it enters only through --ro", path), fix);
        else
            vec_push(&paths, take_memory(&path));
    }
    return paths;
}

bool local_has_program(const char *name)
{
    autofree char *path = host_find_program(name, NULL);

    return path != NULL;
}

void local_trust(struct discovery *discovery, const char *variable, const char *path)
{
    autofree char *file = path && *path ? places_expand(path, ".") : NULL;
    autotext struct text pem = {0};

    if (variable)
        carry_variable(discovery, variable, discover_variable(variable) ? NULL : file);
    /* With no preset there may be no inspection, whose bundle would stand in for the file. */
    if (file && discovery->purpose == REGISTRY_SETTINGS &&
        host_read(file, HOST_TRUSTED, MAX_PEM, &pem) && !strstr(text_string(&pem), "PRIVATE KEY"))
        local_show(discovery, file);
}

void local_proxy(struct discovery *discovery, const char *subject)
{
    discover_difference(
        discovery, proxy_route_has_variable() ? DIFFERENCE_LISTED : DIFFERENCE_WARNS, subject,
        error_of("%s is left out: a box uses only the proxy in --proxy or https_proxy", subject),
        "export https_proxy=URL");
}

void local_client_certificate(struct discovery *discovery, const char *subject)
{
    discover_difference(
        discovery, discovery->purpose == REGISTRY_SETTINGS ? DIFFERENCE_LISTED : DIFFERENCE_WARNS,
        subject,
        error_of("%s does not work in a box: a preset's requests are sent with no client "
                 "certificate",
                 subject),
        "allow the registry's host instead of the preset, and add --ro for the certificate");
}

void local_credential_program(struct discovery *discovery, const char *subject, const char *fix)
{
    discover_difference(
        discovery, DIFFERENCE_WARNS, subject,
        error_of("%s gets credentials from a keyring or a program, and those are not brokered",
                 subject),
        fix);
}
