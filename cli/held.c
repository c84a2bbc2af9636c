/* SPDX-License-Identifier: MIT */
#include "cli/held.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/columns.h"
#include "base/file.h"
#include "base/path.h"
#include "host/places.h"
#include "plan/held_scope.h"
#include "plan/session.h"
#include "review/held_commands.h"
#include "review/review_commands.h"

#define SHOWN "shown"
#define BESIDE_A_BOX "a box was running\n"

static struct held_set set;
static strings others; /* the reviews with held changes, unless the command names one */

/* The last component may be a symlink that is itself the change. */
static void select_path(const char *given)
{
    autofree char *folder = getcwd(NULL, 0);

    if (!folder)
        die_errno("cannot find the current folder");
    autofree char *path = *given == '/' ? xstrdup(given) : path_join(folder, given);
    autofree char *parent = path_parent(path);
    autofree char *real = path_canonical(parent);
    vec_push(&set.paths,
             path_is_folder(path) ? path_canonical(path) : path_join(real, path_name(path)));
}

static void open_set(const struct args *args)
{
    const char *workspace = session_enter();

    others = held_scope_list(workspace);
    if (args->run && strings_contain(&others, args->run)) {
        held_scope_choose(args->run);
        strings_free(&others);
        others = (strings){0};
    } else if (args->run) {
        select_path(args->run);
    }
    vec_each (path, &args->rest)
        if (*path)
            select_path(*path);
    review_pass_over_own_modes();
    held_set_open(&set, workspace);
}

static void report_others(void)
{
    struct error heading;

    error_set_with_fix(
        &heading, error_of("these reviews have held changes of their own, or are still running:"),
        "name one, as in `agentjail diff --held RUN`");
    if (others.count > 0)
        report_rows(heading, &others);
}

/* A command that names no review takes the only one, if the workspace itself holds nothing. */
static void turn_to_review(void)
{
    static struct held_set own;

    if (others.count > 1) {
        report_others();
        die_quietly();
    }
    scan_close(&set.store.review.scanner);
    held_store_unlock(&set.store);
    own = set;
    set = (struct held_set){.paths = own.paths};
    held_scope_choose(others.items[0]);
    held_set_open(&set, own.store.review.workspace);
    held_set_find(&set);
}

/* A mistyped path must not pass for one that was dealt with. */
static void find(bool (*may_turn)(void))
{
    held_set_find(&set);
    if (set.items.count == 0 && others.count > 0 && (!may_turn || may_turn()))
        turn_to_review();
    else
        report_others();
    vec_each (path, &set.paths) {
        bool matched = false;

        vec_each (item, &set.items)
            matched |= path_within(item->path, *path);
        if (!matched)
            die_with_fix(error_of("no change is held at %s", *path),
                         "`agentjail diff --held --list` names the paths");
    }
}

/* A line for each change that was found. A file's version changes with any write. */
static struct text describe_found(void)
{
    struct text found = {0};

    vec_each (item, &set.items) {
        autofree char *digest = held_item_digest(item);
        text_printf(&found, "%s\n", digest);
    }
    vec_each (change, &set.store.review.changes)
        text_printf(&found, "%016" PRIx64 "\n", change->version);
    return found;
}

/* A box could replace a change after the user has read it, and may have ended since. */
static void require_shown(void)
{
    autotext struct text shown = {0};
    autotext struct text found = describe_found();

    if (!file_read_exact(set.store.review.folder, SHOWN, REVIEW_MAX_LIST_BYTES, &shown) ||
        (held_store_is_alone(&set.store) && !strstr(text_string(&shown), BESIDE_A_BOX)))
        return;
    for (char *rest = found.data, *line; (line = strsep(&rest, "\n"));)
        if (!strstr(text_string(&shown), line))
            die_with_fix(error_of("nothing was applied: a box has run, and the held changes are "
                                  "not those that `diff --held` last showed"),
                         "look again with `agentjail diff --held`");
}

static void print_list(void)
{
    struct columns table = {0};

    vec_each (item, &set.items) {
        autofree char *name = held_item_name(item, set.store.review.workspace);
        autofree char *verb = xasprintf("%s%s", item->verb, item->conflict ? ", conflict" : "");
        autofree char *cell =
            xasprintf("%s%s%s", name, item->setting ? "  " : "", item->setting ?: "");

        columns_row(&table, item->conflict ? STYLE_WARNING : STYLE_PLAIN, verb, cell);
    }
    columns_print(&table);
}

static void print_json(void)
{
    const char *workspace = set.store.review.workspace;
    autotext struct text out = {0};

    text_add(&out, "[");
    vec_each (item, &set.items) {
        text_printf(&out, "%s\n{\"path\":", item == set.items.items ? "" : ",");
        text_add_json(&out, path_within(item->path, workspace)
                                ? path_relative(item->path, workspace)
                                : item->path);
        text_add(&out, ",\"setting\":");
        text_add_json(&out, item->setting);
        text_printf(&out, ",\"change\":\"%s\",\"fate\":\"%s\"}", item->verb,
                    item->conflict ? "conflict" : "applies");
    }
    text_add(&out, set.items.count ? "\n]\n" : "]\n");
    stdout_write(&out);
}

static bool note_shown(void)
{
    autotext struct text found = describe_found();

    text_add(&found, held_store_is_alone(&set.store) ? "" : BESIDE_A_BOX);
    /* On a full disk the older list stays, and `apply` refuses more. */
    file_replace(set.store.review.folder, SHOWN, &found, 0600);
    return true;
}

/* Otherwise a box could take back what the user has read, and so have a review's applied unread. */
static bool showed_nothing(void)
{
    autotext struct text shown = {0};

    file_read_exact(set.store.review.folder, SHOWN, REVIEW_MAX_LIST_BYTES, &shown);
    return shown.length == 0 || string_equal(shown.data, BESIDE_A_BOX);
}

int held_diff(const struct args *args)
{
    bool exact = true;

    open_set(args);
    find(note_shown);
    note_shown();
    held_store_unlock(&set.store);
    if (args->json)
        print_json();
    else if (args->list)
        print_list();
    else
        exact = held_set_print(&set);
    scan_close(&set.store.review.scanner);
    return exact ? 0 : EXIT_FAILED;
}

static void print_count(const char *verb, size_t count)
{
    stdout_line("%s %zu held %s", verb, count, count == 1 ? "change" : "changes");
}

static int apply(bool force)
{
    size_t left = held_set_apply(&set, force);

    if (set.paths.count == 0)
        unlinkat(set.store.review.folder, SHOWN, 0);
    scan_close(&set.store.review.scanner);
    held_store_unlock(&set.store);
    print_count("applied", set.items.count - left);
    return left ? EXIT_FAILED : 0;
}

int held_apply(const struct args *args)
{
    open_set(args);
    find(showed_nothing);
    require_shown();
    return apply(args->force);
}

int held_discard(const struct args *args)
{
    open_set(args);
    if (args->force && set.paths.count == 0) {
        held_set_discard_unread(&set);
        stdout_line("discarded all held changes%s", others.count ? " of the workspace" : "");
        report_others();
        return 0;
    }
    find(NULL);
    held_set_discard(&set);
    scan_close(&set.store.review.scanner);
    print_count("discarded", set.items.count);
    return 0;
}
