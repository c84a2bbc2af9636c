/* SPDX-License-Identifier: MIT */
/* What a box sees of the host's files. */

#include "base/path.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/home.h"
#include "plan/protect.h"
#include "policy/login_spec.h"
#include "tools/perimeter/perimeter.h"

static const char *mount_risk(const struct plan *plan, const struct mount *mount)
{
    struct stat info;

    if (mount->purpose != FOR_USER || stat(mount->source, &info) < 0)
        return NULL;
    if (S_ISSOCK(info.st_mode))
        return "A socket: the program behind it acts for the box, outside it.";
    if (S_ISCHR(info.st_mode) || S_ISBLK(info.st_mode) || path_within(mount->source, "/dev"))
        return "A device of this machine.";
    if (path_within(mount->source, "/run") || string_equal(mount->source, "/tmp"))
        return "It may hold sockets of programs that act outside the box.";
    if (path_within(plan->home, mount->source))
        return "The whole home, with every key and login in it.";
    if (path_within(mount->source, plan->policy->workspace))
        return NULL;
    if (mount->kind == MOUNT_WRITE)
        return "The box can change what programs outside the workspace read or run.";
    if (path_within(mount->source, plan->home) && *path_relative(mount->source, plan->home) == '.')
        return "Settings in the home often hold credentials.";
    return NULL;
}

static void add_mount(struct perimeter *perimeter, const struct mount *mount)
{
    static const char *const purposes[] = {
        [FOR_SYSTEM] = "system",
        [FOR_WORKSPACE] = "workspace",
        [FOR_USER] = NULL,
        [FOR_HOME] = "home",
        [FOR_CONFIG] = "configuration",
        [FOR_TOOLCHAIN] = "toolchain",
        [FOR_HELD] = NULL,
        [FOR_LEFT_OUT] = NULL,
        [FOR_HIDDEN] = "but for the workspace",
    };
    const struct plan *plan = perimeter->plan;
    struct fact fact = {
        .what = mount->target, .detail = purposes[mount->purpose], .origin = mount->origin};

    if (mount->purpose == FOR_HOME && string_equal(mount->target, plan->home)) {
        fact.detail = mount->kind == MOUNT_WRITE ? "kept between runs" : "discarded";
        fact.origin = perimeter_origin(perimeter, "home");
        perimeter_add(perimeter, SECTION_PRIVATE, fact);
        return;
    }
    if (mount->purpose == FOR_HELD)
        return;
    if (mount->purpose == FOR_LEFT_OUT) {
        fact.detail = "yours, in a system folder";
        fact.fix = xasprintf("add --ro %s", mount->target);
        perimeter_add(perimeter, SECTION_LEFT_OUT, fact);
        return;
    }
    if (mount->purpose == FOR_HIDDEN && mount->kind == MOUNT_EMPTY) {
        perimeter_add(perimeter, SECTION_HIDDEN, fact);
        return;
    }
    if (mount->kind == MOUNT_PROC && plan->policy->proc == PROC_HOST) {
        fact.origin = perimeter_origin(perimeter, "proc");
        perimeter_add(perimeter, SECTION_READABLE, fact);
        return;
    }
    fact.routine = mount->purpose != FOR_USER;
    switch (mount->kind) {
    case MOUNT_WRITE:
        fact.routine = false;
        fact.risk = mount_risk(plan, mount);
        if (plan->policy->review && mount->purpose == FOR_WORKSPACE)
            fact.detail = "held for review";
        if (string_equal(mount->target, plan->policy->workspace) && !fact.origin)
            fact.origin = perimeter_origin(perimeter, "workspace");
        perimeter_add(perimeter, SECTION_WRITABLE, fact);
        break;
    case MOUNT_READ:
        fact.risk = mount_risk(plan, mount);
        perimeter_add(perimeter, SECTION_READABLE, fact);
        break;
    case MOUNT_TEXT:
    case MOUNT_SEED:
    case MOUNT_EMPTY:
        fact.detail = "generated";
        perimeter_add(perimeter, SECTION_PRIVATE, fact);
        break;
    case MOUNT_PRIVATE:
    case MOUNT_PROC:
    case MOUNT_DEV:
        fact.detail = "fresh";
        perimeter_add(perimeter, SECTION_PRIVATE, fact);
        break;
    case MOUNT_LINK: /* these expose no file by themselves */
    case MOUNT_PIN:
        break;
    }
}

static const char *copy_origin(const struct plan *plan, enum path_kind kind,
                               const struct home_copy *copy)
{
    vec_each (entry, &plan->policy->paths) {
        autofree char *real = entry->kind == kind ? path_canonical(entry->path) : NULL;
        if (string_equal(real, copy->real))
            return entry->origin;
    }
    return NULL;
}

static void describe_login(const struct login_spec *spec, struct fact *fact)
{
    fact->detail = spec ? "login, brokered" : "login";
    if (!spec) {
        fact->risk = "The box can read this login, and replace it.";
        return;
    }
    vec_each (rule, &spec->rules)
        if (rule->kind == LOGIN_RULE_SHOW)
            fact->risk = "The box can read the fields that login-show names.";
}

static void add_copies(struct perimeter *perimeter, enum path_kind kind)
{
    home_copies copies = home_list_copies(perimeter->plan, kind);

    vec_each (copy, &copies) {
        struct fact fact = {.what = xstrdup(copy->real),
                            .origin = copy_origin(perimeter->plan, kind, copy)};

        if (kind == PATH_LOGIN) {
            describe_login(login_spec_find(perimeter->plan->policy, copy->real), &fact);
            perimeter_add(perimeter, SECTION_CREDENTIALS, fact);
        } else if (path_exists(copy->real)) {
            fact.detail = "copied in";
            perimeter_add(perimeter, SECTION_READABLE, fact);
        }
    }
    home_free_copies(&copies);
}

static void add_protections(struct perimeter *perimeter)
{
    static const int sections[] = {[PROTECT_HELD] = SECTION_HELD,
                                   [PROTECT_READ_ONLY] = SECTION_PROTECTED,
                                   [PROTECT_HIDE] = SECTION_HIDDEN};
    const struct plan *plan = perimeter->plan;

    vec_each (protection, &plan->protections->list)
        if (protection->mask && protection->mask_is_writable)
            perimeter_add(perimeter, SECTION_WRITABLE,
                          (struct fact){.what = protection->path,
                                        .detail = "masked",
                                        .origin = protection->origin});
        else if (protection->kind >= PROTECT_HELD)
            perimeter_add(perimeter, sections[protection->link ? PROTECT_HELD : protection->kind],
                          (struct fact){.what = protection->path,
                                        .detail = protection->absent ? "absent" : NULL,
                                        .origin = protection->origin});
    vec_each (entry, &plan->policy->paths) {
        if (entry->kind != PATH_UNPROTECT)
            continue;
        autofree char *real = path_canonical(entry->path);
        if (host_box_writes(real) && !protect_covering(plan, real))
            perimeter_add(perimeter, SECTION_WRITABLE,
                          (struct fact){.what = entry->path,
                                        .detail = "unprotected",
                                        .origin = entry->origin,
                                        .risk = "What the box writes here may later run outside."});
    }
    vec_each (path, &plan->protections->idle)
        perimeter_add(perimeter, SECTION_WATCHED,
                      (struct fact){.what = *path, .origin = "an idle worktree", .routine = true});
    vec_each (watch, &plan->protections->watches)
        perimeter_add(perimeter, SECTION_WATCHED,
                      (struct fact){.what = watch->path, .origin = watch->origin, .routine = true});
}

void perimeter_add_files(struct perimeter *perimeter)
{
    vec_each (mount, &perimeter->plan->mounts)
        add_mount(perimeter, mount);
    vec_each (folder, &perimeter->plan->partly_searched)
        perimeter_add(
            perimeter, SECTION_READABLE,
            (struct fact){.what = *folder,
                          .detail = "searched in part",
                          .risk = "Files of yours deep in it may be readable; --hide them."});
    add_copies(perimeter, PATH_LOGIN);
    add_copies(perimeter, PATH_COPY);
    add_protections(perimeter);
}
