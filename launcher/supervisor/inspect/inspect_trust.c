/*
 * Programs find their trust in two ways, so both are covered: variables name files in the box's
 * notes, and the same files are mounted over the system's bundle and Java's truststores.
 *
 * A variable cannot be set once the command runs. So a run that does not inspect yet names the
 * system's bundle to the programs that would not look there, and a later mount reaches them too.
 */
#include "supervisor/inspect/inspect_trust.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "host/host.h"
#include "host/install.h"
#include "supervisor/inspect/inspect_anchors.h"

#define CERTIFICATE "ca.pem"
#define BUNDLE "ca-bundle.pem"
#define KEYSTORE "cacerts"
#define PYTHON "python"
#define SHIM "certifi.py"
#define NOTE(name) PLAN_RUN_DIR "/" name
#define ORIGIN "inspection"

enum {
    MAX_FILE = 32 << 20,
};

static strings named_files; /* by the variables that the box would have had */
static bool variables_are_ours;
static struct text bundle;
static struct keystores keystores;
static int keystore = -1;

static void set_unless_set(struct plan *plan, const char *name, const char *value)
{
    if (!plan_get(plan, name))
        plan_set(plan, name, value, ORIGIN);
}

static void keep_way_open(struct plan *plan)
{
    const char *system = inspect_anchors_system_bundle();

    if (!system)
        return;
    const char *given = plan_get(plan, "SSL_CERT_FILE");
    const char *file = given ? given : system;

    set_unless_set(plan, "SSL_CERT_FILE", file);
    set_unless_set(plan, "REQUESTS_CA_BUNDLE", file);
    /* NODE_EXTRA_CA_CERTS would do, but even an empty one adds 35 ms to each start of Node 20. */
    if (!plan_get(plan, "NODE_EXTRA_CA_CERTS"))
        set_unless_set(plan, "npm_config_cafile", file);
}

void inspect_trust_plan(struct plan *plan, bool inspects)
{
    bool node_has_extras = plan_get(plan, "NODE_EXTRA_CA_CERTS") != NULL;

    variables_are_ours = inspects;
    for (const char *const *name = inspect_anchors_variables; *name; name++) {
        if (plan_get(plan, *name))
            vec_push(&named_files, path_join(plan->policy->folder, plan_get(plan, *name)));
        if (inspects)
            plan_set(plan, *name, NOTE(BUNDLE), ORIGIN);
    }
    if (!inspects) {
        keep_way_open(plan);
        return;
    }
    /* Node has roots of its own, and would parse the whole bundle at every start. */
    if (!node_has_extras)
        plan_set(plan, "NODE_EXTRA_CA_CERTS", NOTE(CERTIFICATE), ORIGIN);
    const char *modules = plan_get(plan, "PYTHONPATH");
    autofree char *with_shim = modules ? xasprintf(NOTE(PYTHON) ":%s", modules) : NULL;
    plan_set(plan, "PYTHONPATH", with_shim ? with_shim : NOTE(PYTHON), ORIGIN);
}

static int memory_file(const struct text *contents)
{
    int fd = memfd_create("certificates", MFD_CLOEXEC);

    if (fd < 0 || !file_write_all(fd, text_string(contents), contents->length) ||
        lseek(fd, 0, SEEK_SET) < 0)
        die_errno("cannot hand certificates to the inspector");
    return fd;
}

struct fdpass_fds inspect_trust_gather(void)
{
    struct fdpass_fds fds = {.count = 0};
    autotext struct text untrusted = {0};

    inspect_anchors_gather(&named_files, &bundle, &untrusted);
    fds.fds[fds.count++] = memory_file(&bundle);
    text_add(&bundle, text_string(&untrusted));
    keystores = inspect_anchors_keystores();
    if (keystores.paths.count == 0)
        return fds;
    /* With no original, one is made anew from the bundle. */
    int original = take_fd(&keystores.original);
    keystore = memory_file(&(struct text){0});
    fds.fds[fds.count++] = original >= 0 ? original : memory_file(&(struct text){0});
    fds.fds[fds.count] = fcntl(keystore, F_DUPFD_CLOEXEC, 0);
    if (fds.fds[fds.count++] < 0)
        die_errno("cannot hand a truststore to the inspector");
    return fds;
}

static void write_note(int folder, const char *name, const struct text *contents)
{
    if (!file_replace(folder, name, contents, 0644))
        die_errno("cannot write %s in the box's " PLAN_RUN_DIR, name);
}

static void copy_keystore(int notes)
{
    autoclose int note = file_open_exact(notes, KEYSTORE, O_WRONLY | O_CREAT | O_EXCL, 0644);

    if (note < 0 || sendfile(note, keystore, &(off_t){0}, MAX_FILE) <= 0 || fchmod(note, 0644) < 0)
        die_errno("cannot write " KEYSTORE " in the box's " PLAN_RUN_DIR);
}

static void write_notes(int notes, const char *certificate)
{
    autofree char *shim_path = xasprintf("%s/" PYTHON "/" SHIM, install_data());
    autotext struct text shim = {0};
    autotext struct text alone = {0};

    if (!host_read(shim_path, HOST_CONTAINED, MAX_FILE, &shim))
        die_errno("cannot read %s", shim_path);
    text_add(&alone, certificate);
    text_add(&bundle, certificate);

    identity_as_box(true);
    write_note(notes, CERTIFICATE, &alone);
    write_note(notes, BUNDLE, &bundle);
    if (keystore >= 0)
        copy_keystore(notes);
    autoclose int python = mkdirat(notes, PYTHON, 0755) == 0
                               ? file_open_exact(notes, PYTHON, O_PATH | O_DIRECTORY, 0)
                               : -1;
    write_note(python, SHIM, &shim);
    identity_as_box(false);
}

static void add_target(strings *targets, const char *path)
{
    autofree char *real = host_resolve(path, HOST_CONTAINED);

    if (real && !strings_contain(targets, real) && !path_is_folder(real))
        vec_push(targets, take_memory(&real));
}

/* What the box can write is the user's work, and stays as it is. */
static bool cover(const char *note, const strings *targets)
{
    vec_each (target, targets) {
        if (!host_box_writes(*target) && mount(note, *target, NULL, MS_BIND, NULL) < 0 &&
            errno != ENOENT && errno != EACCES) {
            report_errno("cannot lay the run's CA over %s", *target);
            return false;
        }
    }
    return true;
}

static void mount_notes(void)
{
    strings bundles = {0};

    for (const char *const *path = inspect_anchors_bundles; *path; path++)
        add_target(&bundles, *path);
    for (size_t i = 0; i < named_files.count && !variables_are_ours; i++)
        add_target(&bundles, named_files.items[i]);
    pid_t child = fork();
    if (child == 0) {
        box_enter();
        _exit(cover(NOTE(BUNDLE), &bundles) && cover(NOTE(KEYSTORE), &keystores.paths)
                  ? 0
                  : EXIT_FAILED);
    }
    strings_free(&bundles);
    if (child < 0 || process_wait(child) != 0)
        die("cannot make the box trust the run's CA");
}

void inspect_trust_install(const struct box_fds *box_fds, const char *certificate)
{
    write_notes(box_fds->notes, certificate);
    text_free(&bundle);
    release_fd(&keystore);
    mount_notes();
}
