/* SPDX-License-Identifier: MIT */
#include "supervisor/login/sign_in.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/ids.h"
#include "host/host.h"
#include "host/places.h"
#include "supervisor/login/login_file.h"

enum {
    ID_LENGTH = 8,
    MAX_FILE = 4 * LOGIN_MAX_BYTES,
    ACCEPT_MS = 60000,
};

static const struct record_type sign_in_record = {
    1, /* the file's format */
    {
        FIELD_PATH(struct sign_in, real),
        FIELD_TEXT(struct sign_in, file, UINT16_MAX),
        FIELD_PATH(struct sign_in, workspace),
        FIELD_TEXT(struct sign_in, summary, UINT16_MAX),
        FIELD_BYTES(struct sign_in, rules, MAX_FILE),
        FIELD_BYTES(struct sign_in, proposal, LOGIN_MAX_BYTES),
    },
};

static char *path_of(const char *id)
{
    return xasprintf("%s/sign-ins%s%s", places_runtime(), id ? "/" : "", id ?: "");
}

static bool is_id(const char *id)
{
    return strlen(id) == ID_LENGTH && strspn(id, "0123456789abcdef") == ID_LENGTH;
}

char *sign_in_save(const struct sign_in *sign_in)
{
    autotext struct text bytes = {0};
    autofree char *path = path_of(NULL);
    autoclose int folder = host_make_folder(path);
    uint32_t number;

    random_fill(&number, sizeof(number));
    autofree char *id = xasprintf("%08x", number);
    record_add(&bytes, &sign_in_record, sign_in);
    return folder >= 0 && file_replace(folder, id, &bytes, 0600) ? take_memory(&id) : NULL;
}

bool sign_in_waits(const char *id)
{
    autofree char *path = path_of(id);

    return path_exists(path);
}

bool sign_in_discard(const char *id)
{
    autofree char *path = path_of(id);

    return unlink(path) == 0;
}

strings sign_in_list(void)
{
    autofree char *path = path_of(NULL);
    autodir DIR *folder = host_list(path, HOST_TRUSTED);
    strings ids = {0};

    for (struct dirent *entry; folder && (entry = file_next_entry(folder));)
        if (is_id(entry->d_name))
            vec_push(&ids, xstrdup(entry->d_name));
    return ids;
}

bool sign_in_read(const char *id, struct text *bytes, struct sign_in *sign_in, struct error *error)
{
    autofree char *path = path_of(id);

    if (!is_id(id) || !path_exists(path))
        return error_set_with_fix(error, error_of("no sign-in \"%s\" is waiting", id),
                                  "list them with `agentjail sign-in`");
    if (!host_trusts(path, HOST_TRUSTED, error))
        return false;
    if (!host_read(path, HOST_TRUSTED, MAX_FILE, bytes))
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    struct reader record = reader_over(bytes->data, bytes->length);
    return record_take(&record, &sign_in_record, sign_in) ||
           error_set_with_fix(error, error_of("%s is damaged", path), "delete it");
}

bool sign_in_accept(const struct sign_in *sign_in, struct error *error)
{
    autoclose int folder = login_file_lock(sign_in->real, ACCEPT_MS);
    autoscan struct scan scan = {0};
    struct login_result result;
    struct reader fields;

    if (folder < 0)
        return error_set(error, "cannot lock %s: %s", sign_in->real, strerror(errno));
    autologin struct login_file real = login_file_read_real(sign_in->real);
    struct login_task task = {.action = LOGIN_ADOPT,
                              .file = sign_in->file,
                              .real = real.contents,
                              .boxed = sign_in->proposal};
    if (real.unreadable)
        return error_set(error, "cannot read %s", sign_in->real);
    if (!login_file_ask(&scan, &sign_in->rules, task, &result, &fields))
        return error_set_because(error, &scan.error, "cannot check %s", sign_in->real);
    return result.contents.length == 0 ||
           login_file_write(folder, sign_in->real, real.digest, &result.contents) ||
           error_set(error, "cannot write %s: %s", sign_in->real, strerror(errno));
}
