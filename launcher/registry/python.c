/* SPDX-License-Identifier: MIT */
#include "registry/python.h"

#include <string.h>

#include "base/file.h"
#include "host/host.h"
#include "host/places.h"
#include "registry/local.h"

/* It prints the default index, and the other host from which that serves its files. */
#define SCRIPT \
    " -IBc 'import glob, sys; sys.path += glob.glob(\"/usr/share/python-wheels/pip-*.whl\"); " \
    "from pip._internal.models.index import PyPI as p; " \
    "print(p.simple_url, \"https://\" + p.file_storage_domain)'"

void python_add_indexes(struct python *python, const char *list, const char *separators)
{
    autofree char *copy = xstrdup(list ?: "");

    for (char *rest = copy, *url; (url = strsep(&rest, separators));) {
        if (!*url)
            continue;
        python->has_index = true;
        local_add_source(python->discovery, url, "simple");
        if (python->usual && python->storage &&
            strncmp(url, python->usual, strlen(python->usual)) == 0)
            discover_allow_reading(python->discovery, python->storage, NULL);
    }
}

void python_add_login(struct python *python, const char *url, const char *user,
                      const char *password)
{
    discover_token(python->discovery, password && !*password ? user : password, url);
}

void python_check_keyring(struct python *python, const char *subject, const char *provider)
{
    if (string_equal(provider, "import") || string_equal(provider, "subprocess"))
        local_credential_program(python->discovery, subject,
                                 "put the index's login in its URL, or in ~/.netrc");
}

void python_read_system(struct python *python, const char *name,
                        void (*read)(struct python *python, const char *path, void *state),
                        void *state)
{
    autofree char *folders = xasprintf(":%s", discover_variable("XDG_CONFIG_DIRS") ?: "/etc/xdg");

    for (char *colon; (colon = strrchr(folders, ':')); *colon = '\0') {
        autofree char *path = path_join(colon + 1, name);

        if (colon[1] == '/')
            read(python, path, state);
    }
}

/* Where uv is the only tool, the Pythons that it installed still have a pip. */
static char *ask_for_default(struct discovery *discovery, const char *fix)
{
    autofree char *managed = places_expand("$XDG_DATA_HOME/uv/python", "/");
    autodir DIR *folder = host_list(managed, HOST_TRUSTED);
    autofree char *python = NULL;
    autotext struct text command = {0};

    for (struct dirent *entry; folder && !python && (entry = file_next_entry(folder));) {
        autofree char *path = xasprintf("%s/%s/bin/python3", managed, entry->d_name);
        python = host_find_program(path, NULL);
    }
    text_add(&command, "python3" SCRIPT " || /usr/bin/python3" SCRIPT);
    if (python) {
        text_add(&command, " || ");
        text_add_shell(&command, python);
        text_add(&command, SCRIPT);
    }
    return discover_ask(discovery, command.data, fix);
}

void discover_pip(struct discovery *discovery)
{
    autofree char *answer = ask_for_default(discovery, NULL);
    char *storage = answer;
    struct python python = {discovery, .usual = strsep(&storage, " ")};

    python.storage = storage;
    bool pip_needs_it = python_read_pip(&python);
    bool others_need_it = python_read_uv(&python);
    others_need_it |= python_read_poetry(&python);

    if (discovery->purpose == REGISTRY_SETTINGS)
        return;
    if (answer && (pip_needs_it || others_need_it || discovery->purpose == REGISTRY_REFUSE)) {
        python_add_indexes(&python, python.usual, "");
    } else if (!answer && !python.has_index && pip_needs_it) {
        autofree char *late = ask_for_default(discovery, "install pip, or set PIP_INDEX_URL");
        if (late)
            python_add_indexes(&python, late, " ");
    } else if (others_need_it) {
        discover_difference(
            discovery, DIFFERENCE_WARNS, "pip",
            error_of("the default index of uv and Poetry is not allowed, since there is no pip to "
                     "ask for its address"),
            "install pip");
    }
}
