/* SPDX-License-Identifier: MIT */
#include "tools/approval.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/policy_syntax.h"
#include "base/table.h"
#include "host/host.h"
#include "policy/apply.h"
#include "policy/load.h"
#include "policy/misread.h"
#include "policy/options.h"
#include "policy/source.h"
#include "policy/trust.h"
#include "policy/untrusted.h"
#include "policy/values.h"

static strings split_lines(const struct text *contents)
{
    strings found = {0};

    syntax_split(text_string(contents), contents->length, &found);
    vec_each (line, &found)
        for (char *tab = *line; (tab = strchr(tab, '\t'));)
            *tab = ' ';
    return found;
}

void approval_read_policy(struct approval *approval)
{
    __attribute__((cleanup(strings_free))) strings now = {0};
    __attribute__((cleanup(strings_free))) strings before = {0};
    autofree char *record = trust_record(approval->workspace);
    autotext struct text approved = {0};
    struct table known = {0};
    struct error error;

    approval->has_policy = trust_read(approval->workspace, &approval->policy, &error);
    if (!approval->has_policy && *error.what)
        die_error(&error);
    now = split_lines(&approval->policy);
    if (host_read(record, HOST_CONTAINED, SYNTAX_MAX_FILE, &approved))
        before = split_lines(&approved);
    vec_each (line, &before)
        table_put_string(&known, *line, *line);
    for (size_t i = 0; i < now.count; i++) {
        bool is_new = before.count > 0 && !table_get_string(&known, now.items[i]);
        const char *line = string_trim(now.items[i]);

        if (*line)
            vec_push(&approval->lines, (struct approval_line){xstrdup(line), i + 1, is_new});
    }
    table_free(&known, NULL);
}

void approval_check_policy(const struct approval *approval)
{
    static struct policy trial;
    static lines parsed;
    struct error error;

    trial.workspace = xstrdup(approval->workspace);
    trial.folder = xstrdup(approval->workspace);
    if (!source_parse_untrusted(&approval->policy, TRUST_FILE, LAYER_PROJECT, &parsed, &error))
        die_error(&error);
    vec_each (line, &parsed) {
        if (!trust_permits(line, &error) || !policy_apply(&trial, *line, &error))
            die_error(&error);
    }
    if (!misread_check(&trial, &error))
        die_error(&error);
    untrusted_close();
}

void approval_read_claims(struct approval *approval)
{
    static VEC(struct policy *) loaded; /* a policy lasts as long as the process */
    __attribute__((cleanup(strings_free))) strings profiles = {0};
    autofree char *names = source_list("profiles", "profiles", "");
    __attribute__((cleanup(strings_free))) strings claims = {0};
    const char *workspace = approval->workspace;

    values_split_words(names, &profiles);
    vec_each (profile, &profiles) {
        struct policy *policy = vec_push(&loaded, policy_load_claims(*profile, workspace));

        vec_each (claim, &policy->sandbox_claims)
            if (!strings_contain(&claims, *claim))
                vec_push(&claims, xstrdup(*claim));
    }
    vec_each (claim, &claims)
        vec_push(&approval->claims, (struct approval_line){xstrdup(*claim), 0,
                                                           !trust_covers_claim(workspace, *claim)});
}

bool approval_is_recorded(const struct approval *approval)
{
    vec_each (claim, &approval->claims)
        if (claim->is_new)
            return false;
    return !approval->has_policy || trust_covers(approval->workspace, &approval->policy);
}

static void write_record(const char *path, const struct text *contents)
{
    autofree char *parent = path_parent(path);
    autoclose int folder = host_make_folder(parent);

    if (folder < 0 || !file_replace(folder, path_name(path), contents, 0600))
        die_errno("cannot record the approval in %s", parent);
}

void approval_record(const struct approval *approval)
{
    autofree char *policy_path = trust_record(approval->workspace);
    autofree char *claims_path = trust_claims_record(approval->workspace);
    autotext struct text claims = {0};

    if (approval->has_policy)
        write_record(policy_path, &approval->policy);
    vec_each (claim, &approval->claims)
        if (claim->is_new)
            text_printf(&claims, "%s\n", claim->text);
    if (claims.length == 0)
        return;
    /* Claims that were approved from another folder of the workspace stay approved. */
    if (!host_read(claims_path, HOST_CONTAINED, SYNTAX_MAX_FILE, &claims) && errno != ENOENT)
        die_errno("cannot read %s", claims_path);
    write_record(claims_path, &claims);
}

static bool remove_record(const char *path)
{
    if (unlink(path) == 0)
        return true;
    if (errno != ENOENT)
        die_errno("cannot remove %s", path);
    return false;
}

bool approval_revoke_policy(const char *workspace)
{
    autofree char *path = trust_record(workspace);

    return remove_record(path);
}

bool approval_revoke_claims(const char *workspace)
{
    autofree char *path = trust_claims_record(workspace);

    return remove_record(path);
}
