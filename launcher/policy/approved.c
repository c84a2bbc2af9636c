#include "policy/approved.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "host/host.h"
#include "host/places.h"

char *approved_path(const char *workspace)
{
    autofree char *key = path_as_key(workspace);

    return xasprintf("%s/projects/%s.conf", places_config(), key);
}

bool approved_add(const char *workspace, const char *rule, struct error *error)
{
    autofree char *path = approved_path(workspace);
    autofree char *folder = path_parent(path);
    autoclose int made = host_make_folder(folder);
    autoclose int fd = made < 0 ? -1 : host_open(path, O_RDWR | O_CREAT | O_APPEND, HOST_CONTAINED);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    char last = '\n';

    if (size == 0 || (size > 0 && pread(fd, &last, 1, size - 1) == 1)) {
        autofree char *line = xasprintf("%sallow = %s\n", last == '\n' ? "" : "\n", rule);
        if (file_write_all(fd, line, strlen(line)))
            return true;
    }
    return error_set(error, "cannot add to %s: %s", path, strerror(errno));
}
