/* SPDX-License-Identifier: MIT */
#include "scanner/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/table.h"
#include "scanner/reply.h"

struct scope scope;
static struct table writable;

void scope_take(struct reader *request)
{
    struct protection protection = {0};

    for (struct scope_item item; record_take(request, &scope_item_record, &item);) {
        char *text = (char *)item.text;

        if (item.kind == SCOPE_VARIABLE && putenv(text) != 0)
            die_errno("the scanner cannot set a variable");
        if (item.kind == SCOPE_WRITABLE)
            table_put_string(&writable, text, &writable);
        vec_push(&scope.items[item.kind], text);
    }
    while (record_take(request, &protection_record, &protection))
        vec_push(&scope.protections, protection);
    scope.workspace = scope_get(SCOPE_WORKSPACE);
}

const char *scope_get(enum scope_kind kind)
{
    if (scope.items[kind].count == 0)
        die("the scanner has not been told about this run");
    return scope.items[kind].items[scope.items[kind].count - 1];
}

bool scope_writes(const char *path)
{
    for (const char *end = strchr(path, '\0'); end; end = memrchr(path, '/', (size_t)(end - path)))
        if (table_get(&writable, path, (size_t)(end - path)))
            return true;
    return false;
}

const struct protection *scope_protection(const char *path)
{
    return protection_covering(&scope.protections, path);
}

bool scope_read(const char *path, size_t limit, struct text *out)
{
    if (!path_stalls(path) && file_read(AT_FDCWD, path, limit, out))
        return true;
    if (errno != EACCES)
        return false;
    /* Landlock does not affect access(), so this finds a file that only the scanner cannot read. */
    autofree char *real = path_canonical(path);
    if (scope_writes(real) && access(real, R_OK) == 0)
        die_with_fix(error_of("the scanner is not allowed to read %s", real),
                     "move the workspace to an ordinary folder, such as one in your home");
    errno = EACCES;
    return false;
}

DIR *scope_list(const char *path)
{
    return path_stalls(path) ? NULL : opendir(path);
}

void scope_report(const char *path, enum finding_kind kind, const char *detail)
{
    autofree char *shortened = xstrndup(path, strnlen(path, AUDIT_MAX_TEXT));

    reply_add(&finding_record, &(struct finding){kind, shortened, detail ? detail : ""});
    reply_flush();
}
