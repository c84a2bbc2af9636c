/* SPDX-License-Identifier: MIT */
#include "tiers/vm/kernel.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "host/host.h"
#include "host/install.h"
#include "host/places.h"
#include "tiers/vm/initramfs.h"
#include "tiers/vm/unpack.h"

#define INSTALL_FIX \
    "sudo apt install linux-image-amd64, or name a kernel with --vm-kernel and --vm-modules"

enum {
    /* Offsets in the header of the x86 boot protocol. */
    SETUP_SECTORS = 0x1f1,
    SIGNATURE = 0x202,
    VERSION_AT = 0x20e,
    LOAD_FLAGS = 0x236,
    PAYLOAD_AT = 0x248,
    PAYLOAD_LENGTH = 0x24c,
    SECTOR = 512,
    HEADER_BYTES = 0x10000 + 2 * SECTOR,

    KEEP_SECONDS = 14 * 24 * 3600,
};

static size_t number_at(const char *header, size_t offset, size_t width)
{
    uint32_t number = 0;

    memcpy(&number, header + offset, width);
    return number;
}

/* The running kernel if its file is there, and otherwise the newest. */
static char *default_kernel(void)
{
    static const char *const places[][2] = {
        {"/boot/vmlinuz-", ""}, {"/usr/lib/modules/", "/vmlinuz"}, {"/lib/modules/", "/vmlinuz"}};
    autodir DIR *releases = host_list("/lib/modules", HOST_TRUSTED);
    autofree char *best = NULL;
    char *found = NULL;
    struct utsname running;

    uname(&running);
    for (struct dirent *entry; releases && (entry = file_next_entry(releases));) {
        for (size_t i = 0; i < ARRAY_LEN(places); i++) {
            autofree char *path = xasprintf("%s%s%s", places[i][0], entry->d_name, places[i][1]);

            if (!path_exists(path) ||
                (best && !string_equal(entry->d_name, running.release) &&
                 (string_equal(best, running.release) || strverscmp(entry->d_name, best) <= 0)))
                continue;
            release_memory(&best);
            release_memory(&found);
            best = xstrdup(entry->d_name);
            found = take_memory(&path);
        }
    }
    if (!found)
        die_with_fix(error_of("--tier vm: there is no kernel in /boot or /usr/lib/modules"),
                     INSTALL_FIX);
    return found;
}

static int open_kernel(const char *path)
{
    struct error error;

    if (!host_trusts(path, HOST_TRUSTED, &error))
        die_because(&error, "--tier vm: the kernel is not used");
    int file = host_open(path, O_RDONLY, HOST_TRUSTED);
    if (file < 0 && errno == EACCES)
        die_with_fix(
            error_of("--tier vm: you may not read the kernel %s, as is usual on Ubuntu", path),
            "sudo dpkg-statoverride --update --add root root 0644 %s, or name a copy "
            "with --vm-kernel",
            path);
    if (file < 0)
        die_with_fix(error_of("--tier vm: cannot read the kernel %s: %s", path, strerror(errno)),
                     INSTALL_FIX);
    return file;
}

static char *read_release(const char *path, int file)
{
    autofree char *header = xcalloc(1, HEADER_BYTES + 1);
    struct stat info;

    if (fstat(file, &info) < 0 || pread(file, header, HEADER_BYTES, 0) < 2 * (ssize_t)SECTOR ||
        memcmp(header + SIGNATURE, "HdrS", 4) != 0 || !(header[LOAD_FLAGS] & 1))
        die_with_fix(error_of("--tier vm: %s is not a Linux kernel for x86-64 (a bzImage)", path),
                     "name a file such as /boot/vmlinuz-VERSION with --vm-kernel");
    if ((number_at(header, SETUP_SECTORS, 1) + 1) * SECTOR + number_at(header, PAYLOAD_AT, 4) +
            number_at(header, PAYLOAD_LENGTH, 4) >
        (size_t)info.st_size)
        die_with_fix(error_of("--tier vm: the kernel %s is cut short", path), INSTALL_FIX);
    const char *version = header + SECTOR + number_at(header, VERSION_AT, 2);
    return xstrndup(version, strcspn(version, " /"));
}

static void add_identity(struct text *key, const char *path)
{
    struct stat info = {0};

    (void)!stat(path, &info);
    text_printf(key, "%s %ju %jd %jd.%ld\n", path, (uintmax_t)info.st_ino, (intmax_t)info.st_size,
                (intmax_t)info.st_ctim.tv_sec, info.st_ctim.tv_nsec);
}

static char *cached(const char *name, const struct text *key)
{
    autofree char *path = xasprintf("%s/vm/%s-%016" PRIx64, places_state(), name,
                                    hash_fnv1a(HASH_START, key->data, key->length));

    return host_state_path(path);
}

struct kernel kernel_find(const struct policy *policy)
{
    struct kernel kernel = {.path = policy->vm_kernel ?: default_kernel(),
                            .with_docker = policy->docker};
    autoclose int file = open_kernel(kernel.path);
    autotext struct text key = {0};

    kernel.release = read_release(kernel.path, file);
    kernel.modules = policy->vm_modules ?: path_join("/lib/modules", kernel.release);
    autofree char *index = path_join(kernel.modules, "modules.dep");
    autofree char *init = path_join(install_helpers(), INITRAMFS_INIT);
    if (!path_exists(index))
        die_with_fix(error_of("--tier vm: the kernel's modules are not in %s, which has no "
                              "modules.dep",
                              kernel.modules),
                     "name the folder lib/modules/%s with --vm-modules, after depmod has run on it",
                     kernel.release);
    add_identity(&key, kernel.path);
    kernel.image = cached("kernel", &key);
    add_identity(&key, index);
    add_identity(&key, init);
    kernel.initramfs = cached(kernel.with_docker ? "initramfs-docker" : "initramfs", &key);
    return kernel;
}

/* QEMU enters an unpacked kernel where its Xen note of this type says. */
static bool has_pvh_entry(const struct text *elf)
{
    static const char note[] = "\x12\0\0\0Xen";

    return elf->length > SELFMAG && memcmp(elf->data, ELFMAG, SELFMAG) == 0 &&
           memmem(elf->data, elf->length, note, sizeof(note));
}

/* A kernel that unpacks itself takes up to three times as long to boot. */
static void make_image(const struct kernel *kernel, struct text *image)
{
    autoclose int file = open_kernel(kernel->path);
    autotext struct text elf = {0};

    if (!file_read_regular(file, UNPACK_MAX_BYTES, image) || image->length < 2 * (size_t)SECTOR)
        die_errno("--tier vm: cannot read the kernel %s", kernel->path);
    size_t start = (number_at(image->data, SETUP_SECTORS, 1) + 1) * SECTOR +
                   number_at(image->data, PAYLOAD_AT, 4);
    size_t length = number_at(image->data, PAYLOAD_LENGTH, 4);
    struct error error;

    if (length <= sizeof(uint32_t) || start + length > image->length)
        return;
    /* The unpacked size comes last, and only gzip counts it as its own. */
    if (image->data[start] != '\x1f')
        length -= sizeof(uint32_t);
    enum unpack_result result = unpack(image->data + start, length, &elf, &error);
    if (result == UNPACK_FAILED)
        die_with_fix(error_of("--tier vm: the kernel %s is damaged: %s", kernel->path, error.what),
                     INSTALL_FIX);
    if (result == UNPACK_DONE && has_pvh_entry(&elf)) {
        text_free(image);
        *image = elf;
        elf = (struct text){0};
    }
}

static void make_initramfs(const struct kernel *kernel, struct text *archive)
{
    initramfs_make(kernel->modules, kernel->release, kernel->with_docker, archive);
}

static void remove_unused(int folder)
{
    autodir DIR *listing = file_open_folder(folder, ".");
    struct stat info;

    for (struct dirent *entry; listing && (entry = file_next_entry(listing));)
        if (fstatat(folder, entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
            time(NULL) - info.st_mtime > KEEP_SECONDS)
            unlinkat(folder, entry->d_name, 0);
}

static void provide(const struct kernel *kernel, const char *path,
                    void (*make)(const struct kernel *kernel, struct text *contents))
{
    autofree char *parent = path_parent(path);
    autoclose int folder = host_make_folder(parent);
    autotext struct text contents = {0};
    struct stat info;

    if (folder < 0)
        die_errno("--tier vm: cannot make %s", parent);
    /* A crash of the host may leave a new file empty, which would fail every later boot. */
    if (host_trusts(path, HOST_TRUSTED, NULL) &&
        fstatat(folder, path_name(path), &info, AT_SYMLINK_NOFOLLOW) == 0 && info.st_size > 0 &&
        utimensat(folder, path_name(path), NULL, AT_SYMLINK_NOFOLLOW) == 0)
        return;
    remove_unused(folder);
    make(kernel, &contents);
    if (!file_replace(folder, path_name(path), &contents, 0600))
        die_errno("--tier vm: cannot write %s", path);
}

void kernel_prepare(const struct kernel *kernel)
{
    provide(kernel, kernel->initramfs, make_initramfs);
    provide(kernel, kernel->image, make_image);
}
