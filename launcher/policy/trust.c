/* SPDX-License-Identifier: MIT */
#include "policy/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/policy_syntax.h"
#include "host/host.h"
#include "host/places.h"

bool trust_read(const char *workspace, struct text *contents, struct error *error)
{
    autofree char *named = path_join(workspace, TRUST_FILE);

    error->what[0] = '\0';
    if (!path_exists(named) && (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG))
        return false;
    autowalk struct path_walk walk = path_walk(named);
    struct stat info;
    if (walk.error == ENOENT && lstat(named, &info) == 0 && S_ISLNK(info.st_mode))
        return error_set_with_fix(
            error, error_of("%s is a link to a file that does not exist", TRUST_FILE),
            "restore that file, or remove the link");
    /* A socket or a sticky folder is another box's stub. */
    mode_t mode = walk.missing ? 0 : walk.info.st_mode;
    if (walk.error == ENOENT || S_ISSOCK(mode) || (S_ISDIR(mode) && (mode & S_ISVTX)))
        return false;
    if (!path_within(walk.path, workspace))
        return error_set_with_fix(error,
                                  error_of("%s is a link that leaves the workspace", TRUST_FILE),
                                  "put the file itself there, or use --policy");
    return file_read_exact(AT_FDCWD, walk.path, SYNTAX_MAX_FILE, contents) ||
           error_set(error, "cannot read %s: %s", TRUST_FILE,
                     errno == EINVAL ? "it is not a regular file" : strerror(errno));
}

char *trust_record(const char *workspace)
{
    autofree char *state = places_workspace_state(workspace);

    return path_join(state, "trusted.conf");
}

bool trust_covers(const char *workspace, const struct text *contents)
{
    autofree char *record = trust_record(workspace);
    autotext struct text approved = {0};

    return host_read(record, HOST_CONTAINED, SYNTAX_MAX_FILE, &approved) &&
           approved.length == contents->length &&
           memcmp(approved.data, text_string(contents), approved.length) == 0;
}

char *trust_claims_record(const char *workspace)
{
    autofree char *state = places_workspace_state(workspace);

    return path_join(state, "trusted-sandbox");
}

bool trust_covers_claim(const char *workspace, const char *claim)
{
    autofree char *record = trust_claims_record(workspace);
    autofree char *line = xasprintf("\n%s\n", claim);
    autotext struct text approved = {0};

    text_add(&approved, "\n");
    return host_read(record, HOST_CONTAINED, SYNTAX_MAX_FILE, &approved) &&
           strstr(approved.data, line);
}

bool trust_permits(const struct line *line, struct error *error)
{
    const char *name = line->option->name;

    return (!string_equal(name, "policy") && !string_equal(name, "workspace") &&
            !string_equal(name, "env-file")) ||
           error_set(error, "%s: a workspace's own policy cannot set \"%s\"", line->origin, name);
}

char *trust_hosts_path(const char *workspace)
{
    autofree char *key = path_as_key(workspace);

    return xasprintf("%s/projects/%s.conf", places_config(), key);
}

bool trust_add_host(const char *workspace, const char *option, const char *rule,
                    struct error *error)
{
    autofree char *path = trust_hosts_path(workspace);
    autofree char *folder = path_parent(path);
    autoclose int made = host_make_folder(folder);
    autoclose int fd = made < 0 ? -1 : host_open(path, O_RDWR | O_CREAT | O_APPEND, HOST_CONTAINED);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    char last = '\n';

    if (size == 0 || (size > 0 && pread(fd, &last, 1, size - 1) == 1)) {
        autofree char *line = xasprintf("%s%s = %s\n", last == '\n' ? "" : "\n", option, rule);
        if (file_write_all(fd, line, strlen(line)))
            return true;
    }
    return error_set(error, "cannot add to %s: %s", path, strerror(errno));
}
