/* SPDX-License-Identifier: MIT */
#include "review/config/config_allow.h"

#include <fnmatch.h>
#include <string.h>

#include "policy/decide.h"

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"
#define FORMAT_VERSION "core.repositoryformatversion"
#define BOOLEAN "true|false|yes|no|on|off|1|0"

enum {
    MAX_VALUES = 16, /* of one key */
    MAX_VALUE_BYTES = 4096,
    MAX_ADDED_BYTES = 128 << 10,
};

enum value_kind {
    ONE_OF,         /* the row's `choices` */
    ANY_TEXT,       /* git only shows it */
    REF,            /* a name that cannot be an option or a refspec */
    UPSTREAM,       /* a configured remote, or "." */
    NEW_URL,        /* a new remote's, on a host that the run could reach */
    NEW_REFSPEC,    /* a new remote's, which writes only under refs/remotes/NAME */
    NEW_ONE_OF,     /* a new remote's */
    SUBMODULE_URL,  /* the one in .gitmodules */
    SUBMODULE_ON,   /* for a submodule with a URL, since git would else take one from .gitmodules */
    SUBMODULE_TREE, /* only its removal */
    WORKTREE_CONFIG,
};

/* A key that is not here is held. Removing one that is here is harmless, except from a remote. */
static const struct allowed {
    const char *key;
    enum value_kind kind;
    const char *choices;
} allowlist[] = {
    {"branch.*.remote", UPSTREAM, NULL},
    {"branch.*.pushremote", UPSTREAM, NULL},
    {"branch.*.merge", REF, NULL},
    {"branch.*.rebase", ONE_OF, BOOLEAN "|merges"},
    {"branch.*.description", ANY_TEXT, NULL},
    {"branch.*.vscode-merge-base", REF, NULL},
    {"branch.*.gh-merge-base", REF, NULL},
    {"remote.*.url", NEW_URL, NULL},
    {"remote.*.fetch", NEW_REFSPEC, NULL},
    {"remote.*.tagopt", NEW_ONE_OF, "--tags|--no-tags"},
    {"remote.*.gh-resolved", NEW_ONE_OF, "base"},
    {"submodule.*.url", SUBMODULE_URL, NULL},
    {"submodule.*.active", SUBMODULE_ON, BOOLEAN},
    {"submodule.*.update", ONE_OF, "checkout|rebase|merge|none"},
    {"core.worktree", SUBMODULE_TREE, NULL},
    {"core.sparsecheckout", ONE_OF, BOOLEAN},
    {"core.sparsecheckoutcone", ONE_OF, BOOLEAN},
    {"index.sparse", ONE_OF, BOOLEAN},
    {WORKTREE_EXTENSION, WORKTREE_CONFIG, "true"},
    {FORMAT_VERSION, ONE_OF, "1"},
    {"lfs.repositoryformatversion", ONE_OF, "0"},
    {"lfs.*.access", ONE_OF, "basic|none"},
    {"lfs.*.locksverify", ONE_OF, BOOLEAN},
    {"maintenance.auto", ONE_OF, BOOLEAN},
    {"maintenance.strategy", ONE_OF, "none|incremental|geometric"},
    {"pull.rebase", ONE_OF, BOOLEAN "|merges"},
    {"pull.ff", ONE_OF, BOOLEAN "|only"},
    {"push.autosetupremote", ONE_OF, BOOLEAN},
    {"rerere.enabled", ONE_OF, BOOLEAN},
};

static const struct allowed *row_for(const char *key)
{
    for (size_t i = 0; i < ARRAY_LEN(allowlist); i++)
        if (fnmatch(allowlist[i].key, key, 0) == 0)
            return &allowlist[i];
    return NULL;
}

static bool is_one_of(const char *value, const char *choices)
{
    autofree char *all = xasprintf("|%s|", choices);
    autofree char *one = xasprintf("|%s|", value);

    return !strchr(value, '|') && strstr(all, one);
}

static bool is_ref(const char *name)
{
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at <= ' ' || strchr("\x7f:^~?[\\", *at))
            return false;
    return *name && !strchr("-+/", *name) && !strstr(name, "..");
}

static char *subsection_of(const char *key)
{
    size_t first = strcspn(key, ".") + 1;

    return xstrndup(key + first, config_section_length(key) - first - 1);
}

/* The key called `name` in the section of `key`. */
static char *sibling(const char *key, const char *name)
{
    return xasprintf("%.*s%s", (int)config_section_length(key), key, name);
}

/* Whether the real file has the key, or is about to get it. */
static bool will_have(const char *key, const config_changes *changes,
                      const struct config_facts *facts)
{
    const struct config_change *change = config_find(changes, key);

    if (change && change->fate == CONFIG_CARRIED)
        return change->after->count > 0;
    return table_get_string(&facts->real->keys, key);
}

static bool is_new_remote(const char *key, const struct config_facts *facts)
{
    autofree char *name = subsection_of(key);
    autofree char *heading = sibling(key, "");

    return is_ref(name) && *name != '.' && !name[strspn(name, WORD)] &&
           !table_get_string(&facts->real->keys, heading);
}

static bool could_reach(const struct config_entry *url, const struct policy *policy)
{
    struct destination to = {.port = url->port};

    /* The next run with --push would sign in to it with the user's credentials. */
    if (!url->host || !policy || policy->push_branches.count > 0)
        return false;
    if (!address_parse(url->host, &to.address))
        to.name = url->host;
    struct verdict verdict = decide_enforced(policy, to);
    /* The host's git would not keep to rules for single requests. */
    return decide_outcome(policy, to, &verdict) == OUTCOME_ALLOWED &&
           !ruleset_decide(&policy->rules, to).per_request &&
           !ruleset_decide(&policy->ceiling, to).per_request;
}

/* A renamed remote gets its credential back only if both names change at once. */
static bool has_credential(const char *url, const struct config_file *real)
{
    vec_each (entry, &real->entries)
        if (entry->kind == ENTRY_REDACTED && string_equal(entry->value, url))
            return true;
    return false;
}

static bool is_own_refspec(const char *key, const char *value)
{
    const char *from = string_after(value, "+refs/heads/");
    autofree char *name = subsection_of(key);
    autofree char *branch = from ? xstrndup(from, strcspn(from, ":")) : xstrdup("");
    autofree char *usual = xasprintf("+refs/heads/%s:refs/remotes/%s/%s", branch, name, branch);

    return is_ref(branch) && string_equal(value, usual);
}

/* Whether `url` is what git makes of a `relative` one, such as "../lib.git", and a remote's. */
static bool resolves_to(const char *relative, const char *remote, const char *url)
{
    size_t length = strlen(remote) - string_ends_with(remote, "/");
    const char *colon = strchr(remote, ':');
    /* The host part stays, so that the result leads where the remote does. */
    size_t floor = !colon ? 0
                   : string_after(colon, "://")
                       ? (size_t)(colon - remote) + 3 + strcspn(colon + 3, "/")
                       : (size_t)(colon - remote);

    for (; string_after(relative, "./") || string_after(relative, "../");
         relative = strchr(relative, '/') + 1) {
        if (relative[1] != '.')
            continue;
        if (length <= floor)
            return false;
        while (--length > floor && remote[length] != '/')
            continue;
    }
    autofree char *whole =
        xasprintf("%.*s%c%s", (int)length, remote, remote[length] == ':' ? ':' : '/', relative);
    return string_equal(whole, url);
}

static bool is_listed_url(const char *key, const char *url, const struct config_facts *facts)
{
    const config_values *values = config_file_get(facts->gitmodules, key);
    const char *listed = values->count > 0 ? values->items[values->count - 1]->value : NULL;

    if (!listed || *url == '-' || strstr(url, "::"))
        return false;
    if (!string_after(listed, "./") && !string_after(listed, "../"))
        return string_equal(listed, url);
    vec_each (entry, &facts->real->entries)
        if (entry->value && fnmatch("remote.*.url", entry->key, 0) == 0 &&
            resolves_to(listed, entry->value, url))
            return true;
    return false;
}

static bool is_allowed(const struct allowed *row, const struct config_entry *entry,
                       const config_changes *changes, const struct config_facts *facts)
{
    const char *key = entry->key;
    const char *value = entry->value;
    autofree char *url = NULL;

    if (!value || strlen(value) > MAX_VALUE_BYTES ||
        (row->choices && !is_one_of(value, row->choices)))
        return false;
    switch (row->kind) {
    case ONE_OF:
    case NEW_ONE_OF:
        return true;
    case ANY_TEXT:
        return !strchr(value, '\033');
    case REF:
        return is_ref(value) && !strchr(value, '*');
    case UPSTREAM:
        url = xasprintf("remote.%s.url", value);
        return string_equal(value, ".") || will_have(url, changes, facts);
    case NEW_URL:
        return could_reach(entry, facts->policy) && !has_credential(value, facts->real);
    case NEW_REFSPEC:
        return is_own_refspec(key, value);
    case SUBMODULE_URL:
        return is_listed_url(key, value, facts);
    case SUBMODULE_ON:
        url = sibling(key, "url");
        return will_have(url, changes, facts);
    case SUBMODULE_TREE:
        return false;
    case WORKTREE_CONFIG:
        return facts->worktree_configs_are_harmless;
    }
    return false;
}

/* `git branch -m` takes along whatever the user had set for the branch. */
static bool is_renamed(const struct config_change *change, const config_changes *changes)
{
    if (!string_after(change->key, "branch.") || change->before->count > 0)
        return false;
    vec_each (old, changes)
        if (old->after->count == 0 && old->fate != CONFIG_CONFLICTS &&
            config_values_equal(old->before, change->after) && string_after(old->key, "branch.") &&
            string_equal(config_name(old->key), config_name(change->key)))
            return true;
    return false;
}

static bool is_harmless(const struct config_change *change, const config_changes *changes,
                        const struct config_facts *facts)
{
    const struct allowed *row = row_for(change->key);

    if (!row || change->after->count > MAX_VALUES || config_was_held(change, facts->held))
        return false;
    if (string_after(change->key, "remote.")) {
        autofree char *url = sibling(change->key, "url");

        if (!is_new_remote(change->key, facts) || !config_find(changes, url))
            return false;
    }
    /* git also removes this key to move it into config.worktree. */
    if (change->after->count == 0 && row->kind == SUBMODULE_TREE)
        return facts->is_submodule && !config_find(changes, WORKTREE_EXTENSION);
    if (change->after->count == 0)
        return row->kind != WORKTREE_CONFIG;
    vec_each (entry, change->after)
        if (!is_allowed(row, *entry, changes, facts))
            return is_renamed(change, changes);
    return true;
}

/* Half a remote is of no use, and half an upstream would name a branch of the wrong remote. */
static bool needs_held_key(const struct config_change *change, const config_changes *changes)
{
    vec_each (other, changes)
        if (other->fate != CONFIG_CARRIED && config_same_section(other->key, change->key) &&
            (string_after(other->key, "remote.") ||
             is_one_of(config_name(other->key), "url|remote|merge")))
            return true;
    return false;
}

/* No git command removes the format's version or adds this much, so nothing is taken on trust. */
static bool is_overwritten(const config_changes *changes)
{
    const struct config_change *version = config_find(changes, FORMAT_VERSION);
    size_t added = 0;

    vec_each (change, changes)
        vec_each (entry, change->after)
            added += strlen(change->key) + (*entry)->end - (*entry)->start;
    return (version && version->after->count == 0) || added > MAX_ADDED_BYTES;
}

void config_allow(config_changes *changes, const struct config_facts *facts)
{
    if (is_overwritten(changes))
        return;
    vec_each (change, changes)
        if (change->fate == CONFIG_HELD)
            change->fate = CONFIG_CARRIED;
    /* Holding one key can make another harmful, so this repeats until nothing changes. */
    for (bool again = true; again;) {
        again = false;
        vec_each (change, changes) {
            if (change->fate == CONFIG_CARRIED &&
                (!is_harmless(change, changes, facts) || needs_held_key(change, changes))) {
                change->fate = CONFIG_HELD;
                again = true;
            }
        }
    }
}

bool config_allow_file(const struct config_file *file)
{
    vec_each (entry, &file->entries) {
        const struct allowed *row = row_for(entry->key);

        if (entry->kind != ENTRY_HEADING && (!row || row->kind != ONE_OF || !entry->value ||
                                             !is_one_of(entry->value, row->choices)))
            return false;
    }
    return !file->bad_line;
}
