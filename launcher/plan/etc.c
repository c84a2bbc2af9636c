/* SPDX-License-Identifier: MIT */
#include "plan/etc.h"

#include <fcntl.h>
#include <grp.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/address.h"
#include "base/file.h"
#include "base/hostname.h"
#include "base/path.h"
#include "host/host.h"

#define SSH_PARTS "/etc/ssh/ssh_config.d"

enum {
    NOBODY = 65534,
    MAX_SSH_PARTS = 64,
    MAX_SSH_PART = 1 << 18,
};

/* If the host lacks the file there is no mount point, and the C library uses its defaults. */
static void replace(struct plan *plan, const char *name, char *contents)
{
    autofree char *owned = contents;
    autofree char *path = path_join("/etc", name);

    if (path_exists(path) && plan_shows(plan, path))
        text_add(&plan_add(plan, MOUNT_TEXT, FOR_SYSTEM, path, NULL, NULL)->contents, owned);
}

static const char *field(const struct plan *plan, const char *variable, const char *otherwise)
{
    const char *value = plan_get(plan, variable);

    return value && *value && !strpbrk(value, ":\n") ? value : otherwise;
}

static void plan_users(struct plan *plan)
{
    const struct identity *self = plan->identity;
    const struct group *group = getgrgid(self->gid);
    const char *name = field(plan, "LOGNAME", "user");

    replace(plan, "passwd",
            xasprintf("%s:x:%u:%u::%s:%s\n%s"
                      "nobody:x:%d:%d::/nonexistent:/usr/sbin/nologin\n",
                      name, self->uid, self->gid, field(plan, "HOME", "/"),
                      field(plan, "SHELL", "/bin/sh"),
                      self->uid ? "root:x:0:0::/root:/bin/sh\n" : "", NOBODY, NOBODY));
    replace(plan, "group",
            xasprintf("%s:x:%u:\n%snogroup:x:%d:\n", group ? group->gr_name : name, self->gid,
                      self->gid ? "root:x:0:\n" : "", NOBODY));
}

static void plan_names(struct plan *plan)
{
    struct utsname system;
    char host[HOSTNAME_SIZE];

    if (uname(&system) < 0 || !hostname_normalize(system.nodename, strlen(system.nodename), host))
        *host = '\0';
    replace(plan, "hosts",
            xasprintf("127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"
                      "127.0.1.1 %s\n::1 %s\n",
                      host, host));
    replace(plan, "nsswitch.conf", xstrdup("passwd: files\ngroup: files\nhosts: files dns\n"));
    /* After a refusal, glibc tries the host's own domain. A search line prevents that, but has it
       ask for the same name twice. */
    replace(plan, "resolv.conf",
            xasprintf("nameserver %s\n%s",
                      address_format(address_of_slot(ADDRESS_SLOT_BOX, AF_INET)).text,
                      strchr(host, '.') ? "search .\n" : ""));
}

/* In the box root's files belong to nobody, and ssh refuses to include them. So it gets copies. */
static void plan_ssh(struct plan *plan)
{
    autodir DIR *folder = file_open_folder(AT_FDCWD, SSH_PARTS);
    size_t count = 0;

    if (!folder || !plan_shows(plan, SSH_PARTS))
        return;
    for (struct dirent *entry; count < MAX_SSH_PARTS && (entry = file_next_entry(folder));) {
        autofree char *path = path_join(SSH_PARTS, entry->d_name);
        autotext struct text contents = {0};
        struct stat info;

        if (count++ == 0)
            plan_add(plan, MOUNT_EMPTY, FOR_SYSTEM, SSH_PARTS, NULL, NULL);
        if (stat(path, &info) == 0 && (info.st_mode & S_IROTH) &&
            host_read(path, HOST_CONTAINED, MAX_SSH_PART, &contents))
            text_add(&plan_add(plan, MOUNT_TEXT, FOR_SYSTEM, path, NULL, NULL)->contents,
                     text_string(&contents));
    }
}

void etc_plan(struct plan *plan)
{
    plan_users(plan);
    plan_names(plan);
    plan_ssh(plan);
}
