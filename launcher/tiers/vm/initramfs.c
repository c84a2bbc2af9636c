/* SPDX-License-Identifier: MIT */
#include "tiers/vm/initramfs.h"

#include <elf.h>
#include <string.h>

#include "base/file.h"
#include "host/host.h"
#include "host/install.h"
#include "proto/vm_proto.h"
#include "tiers/vm/unpack.h"

static const char *const drivers[] = {"virtio_mmio", "virtio_console", "virtio_net", "virtiofs"};

/* The kernel cannot load a module by itself here. Which of these it has differs by release. */
static const char *const for_docker[] = {
    "virtio_blk",    "crc32c_generic", "ext4",
    "overlay",       "bridge",         "veth",
    "br_netfilter",  "nf_tables",      "nft_compat",
    "nft_chain_nat", "xt_conntrack",   "xt_MASQUERADE",
    "xt_addrtype",   "xt_nat",         "xt_tcpudp",
    "xt_set",        "xfrm_user",      "nf_conntrack_netlink",
};

struct packer {
    const char *folder;
    const char *release;
    struct text dependencies;
    struct text built_in;
    strings added;
    struct text *archive;
};

static void pad(struct text *archive)
{
    text_add_bytes(archive, "\0\0\0", -archive->length % 4);
}

/* One entry in cpio's "newc" format. */
static void add_entry(struct text *archive, const char *name, mode_t mode,
                      const struct text *contents)
{
    text_printf(archive, "070701%08x%08x%016x%08x%08x%08zx%032x%08zx%08x", 0, mode, 0, 1, 0,
                contents->length, 0, strlen(name) + 1, 0);
    text_add_bytes(archive, name, strlen(name) + 1);
    pad(archive);
    text_add_bytes(archive, text_string(contents), contents->length);
    pad(archive);
}

static void read_file(const char *folder, const char *name, struct text *contents)
{
    autofree char *path = path_join(folder, name);
    struct error error;

    if (!host_trusts(path, HOST_TRUSTED, &error))
        die_because(&error, "--tier vm: the kernel's modules are not used");
    if (!host_read(path, HOST_TRUSTED, UNPACK_MAX_BYTES, contents))
        die_errno("--tier vm: cannot read %s", path);
}

static void add_module(struct packer *packer, const char *path)
{
    autotext struct text stored = {0};
    autotext struct text unpacked = {0};
    const struct text *module = &stored;
    struct error error;

    if (strings_contain(&packer->added, path))
        return;
    read_file(packer->folder, path, &stored);
    if (!string_after(text_string(&stored), ELFMAG)) {
        module = &unpacked;
        if (unpack(stored.data, stored.length, &unpacked, &error) != UNPACK_DONE)
            die_because(&error, "--tier vm: cannot use %s/%s", packer->folder, path);
    }
    autofree char *mark = xasprintf("vermagic=%s ", packer->release);
    if (!memmem(text_string(module), module->length, mark, strlen(mark)))
        die_with_fix(error_of("--tier vm: the modules in %s are not those of the kernel, %s",
                              packer->folder, packer->release),
                     "name the folder lib/modules/%s with --vm-modules", packer->release);
    autofree char *name = xasprintf(VM_MODULES "/%03zu-%s", packer->added.count, path_name(path));
    add_entry(packer->archive, name, S_IFREG | 0600, module);
    vec_push(&packer->added, xstrdup(path));
}

/* A copy of the line that starts with this module's path, or NULL. */
static char *find_line(const struct text *index, const char *module)
{
    autofree char *name = xasprintf("/%s.ko", module);

    for (const char *line = text_string(index); *line; line += strspn(line, "\n")) {
        size_t length = strcspn(line, "\n");

        if (memmem(line, strcspn(line, ":\n"), name, strlen(name)))
            return xstrndup(line, length);
        line += length;
    }
    return NULL;
}

/* A line of modules.dep names a module and then all that it needs, in reverse order of loading. */
static bool add_driver(struct packer *packer, const char *module)
{
    autofree char *line = find_line(&packer->dependencies, module);
    autofree char *built_in = find_line(&packer->built_in, module);

    if (!line)
        return built_in != NULL;
    for (char *last; (last = strrchr(string_trim(line), ' ')); *last = '\0')
        add_module(packer, last + 1);
    line[strcspn(line, ":")] = '\0';
    add_module(packer, line);
    return true;
}

void initramfs_make(const char *folder, const char *release, bool with_docker, struct text *archive)
{
    struct packer packer = {folder, release, .archive = archive};
    autoclose int program = install_open_helper(INITRAMFS_INIT);
    autofree char *again = xasprintf("/proc/self/fd/%d", program);
    autotext struct text init = {0};
    const struct text nothing = {0};

    if (!host_read(again, HOST_ANY, UNPACK_MAX_BYTES, &init))
        die_errno("--tier vm: cannot read " INITRAMFS_INIT);
    add_entry(archive, "init", S_IFREG | 0700, &init);
    add_entry(archive, VM_MODULES, S_IFDIR | 0700, &nothing);
    read_file(folder, "modules.dep", &packer.dependencies);
    read_file(folder, "modules.builtin", &packer.built_in);
    for (size_t i = 0; i < ARRAY_LEN(drivers); i++)
        if (!add_driver(&packer, drivers[i]))
            die_with_fix(error_of("--tier vm: the kernel %s has no %s driver in %s", release,
                                  drivers[i], folder),
                         "name a distribution's kernel with --vm-kernel and --vm-modules");
    for (size_t i = 0; with_docker && i < ARRAY_LEN(for_docker); i++)
        add_driver(&packer, for_docker[i]);
    add_entry(archive, "TRAILER!!!", 0, &nothing);
    text_free(&packer.dependencies);
    text_free(&packer.built_in);
    strings_free(&packer.added);
}
