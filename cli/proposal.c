/* SPDX-License-Identifier: MIT */
/* A project may be hostile, so its files only choose among presets that can read and not write. */
#include "cli/proposal.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "host/host.h"
#include "policy/rule.h"
#include "policy/values.h"
#include "review/work_tree_git.h"

#define URL_LETTERS NAME_LETTERS ".-/~:%"

enum {
    MAX_DEPTH = 2,
    MAX_ENTRIES = 20000,
    MAX_LOCK_BYTES = 64 << 20,
    MAX_REMOTES = 8,
};

static const struct ecosystem {
    const char *preset;
    const char *files;
    const char *programs; /* the preset learns its hosts from one of these */
} ecosystems[] = {
    {"npm",
     "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb "
     "package.json",
     "npm pnpm yarn bun"},
    {"pypi",
     "uv.lock poetry.lock pdm.lock Pipfile.lock pylock.toml Pipfile pyproject.toml setup.py "
     "*requirements*.txt requirements/*.txt",
     "pip pip3 python3 uv poetry"},
    {"cargo", "Cargo.lock Cargo.toml", "cargo"},
    {"go", "go.sum go.mod", "go"},
    {"maven", "pom.xml", "mvn java"},
    {"gradle", "gradle.lockfile build.gradle build.gradle.kts settings.gradle settings.gradle.kts",
     "gradle java"},
};

struct survey {
    char *signs[ARRAY_LEN(ecosystems)]; /* a file of each kind, or NULL */
    char *github_sign;                  /* a file with a dependency on GitHub */
    unsigned entries;
};

static bool matches_any(const char *patterns, const char *name)
{
    autostrings strings list = {0};

    values_split_words(patterns, &list);
    vec_each (pattern, &list)
        if (fnmatch(*pattern, name, FNM_PATHNAME) == 0)
            return true;
    return false;
}

/* Links to a funding page or a home page do not count. */
static bool depends_on_github(int folder, const char *name)
{
    static const char *const spellings[] = {
        "git+https://github.com/",
        "git+ssh://git@github.com/",
        "https://codeload.github.com/",
        "@github:",                                    /* Bun and Yarn */
        "@https://github.com/",                        /* Yarn */
        "git = \"https://github.com/",                 /* Cargo, uv and PDM */
        "\"git\": \"https://github.com/",              /* Pipenv */
        "type = \"git\"\nurl = \"https://github.com/", /* Poetry */
        "type = \"git\"\r\nurl = \"https://github.com/",
    };
    autotext struct text contents = {0};

    if (string_equal(name, "package.json") ||
        !file_read_exact(folder, name, MAX_LOCK_BYTES, &contents))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(spellings); i++)
        if (strstr(text_string(&contents), spellings[i]))
            return true;
    return false;
}

/* Of several files, the one that is nearest the top and first in the alphabet is named. */
static void note(char **sign, const char *path)
{
    int deeper = *sign ? !!strchr(path, '/') - !!strchr(*sign, '/') : -1;

    if (deeper < 0 || (deeper == 0 && strcmp(path, *sign) < 0)) {
        free(*sign);
        *sign = xstrdup(path);
    }
}

static void search(struct survey *survey, int parent, const char *name, const char *prefix,
                   unsigned depth)
{
    static const char skipped[] = ".* node_modules vendor third_party target build dist venv test "
                                  "tests testdata fixtures example examples";
    autodir DIR *listing = file_open_folder(parent, name);
    autostrings strings folders = {0};

    for (const struct dirent *entry;
         listing && survey->entries++ < MAX_ENTRIES && (entry = file_next_entry(listing));) {
        autofree char *path = xasprintf("%s%s", prefix, entry->d_name);
        autofree char *with_folder = xasprintf("%s/%s", depth ? name : "", entry->d_name);

        if (entry->d_type == DT_DIR && depth < MAX_DEPTH && !matches_any(skipped, entry->d_name))
            vec_push(&folders, xstrdup(entry->d_name));
        for (size_t i = 0; entry->d_type != DT_DIR && i < ARRAY_LEN(ecosystems); i++) {
            if (!matches_any(ecosystems[i].files, entry->d_name) &&
                !matches_any(ecosystems[i].files, with_folder))
                continue;
            note(&survey->signs[i], path);
            if (depends_on_github(dirfd(listing), entry->d_name))
                note(&survey->github_sign, path);
        }
    }
    vec_each (folder, &folders) {
        autofree char *inner = xasprintf("%s%s/", prefix, *folder);
        search(survey, dirfd(listing), *folder, inner, depth + 1);
    }
}

static bool is_installed(const char *programs)
{
    autostrings strings names = {0};

    values_split_words(programs, &names);
    vec_each (name, &names) {
        autofree char *found = host_find_program(*name, NULL);
        if (found)
            return true;
    }
    return false;
}

static void add_preset(struct text *policy, const char *preset, const char *sign, bool usable)
{
    text_add(policy, "\n# For ");
    text_add_escaped(policy, sign);
    text_printf(policy, "%s\n%sallow = @%s\n", usable ? "" : ", once its tools are installed",
                usable ? "" : "# ", preset);
}

static bool is_rule(const char *address)
{
    autofree char *text = xasprintf("GET https://%s/info/refs*", address);
    struct error ignored;
    struct rule *rule = rule_parse(text, RULE_ALLOW, &ignored);
    bool valid = rule && rule->target == RULE_NAME;

    rule_free(rule);
    return valid;
}

/* "HOST[:PORT]/PATH" of an https URL, without a login; NULL for one with anything unusual in it. */
static char *plain_address(const char *url)
{
    const char *rest = string_after(url, "https://");
    const char *login_end = rest ? memrchr(rest, '@', strcspn(rest, "/")) : NULL;

    rest = login_end ? login_end + 1 : rest;
    if (!rest || rest[strspn(rest, URL_LETTERS)] || !strchr(rest, '/') || strstr(rest, "..") ||
        strstr(rest, "//"))
        return NULL;
    autofree char *address = xstrndup(rest, strlen(rest) - string_ends_with(rest, "/"));
    return is_rule(address) ? take_memory(&address) : NULL;
}

static void add_remotes(struct text *policy, const char *workspace, bool has_github)
{
    autotext struct text listing = {0};
    autostrings strings seen = {0};
    bool any = false;
    bool on_github = false;

    work_tree_git_read(workspace, GIT_WORDS("remote", "-v"), &listing);
    for (char *rest = listing.data, *line; (line = strsep(&rest, "\n"));) {
        char *url = strchr(line, '\t');
        char *end = url ? strstr(url, " (fetch)") : NULL; /* a partial clone's filter follows */

        if (!end)
            continue;
        *end = '\0';
        autofree char *address = plain_address(++url);
        any = true;
        on_github |= strstr(url, "github.com") != NULL;
        if (!address || seen.count == MAX_REMOTES || strings_contain(&seen, address) ||
            (has_github && string_after(address, "github.com/")))
            continue;
        text_printf(policy,
                    "\n# Fetching from this remote, if that needs no login\n"
                    "allow = GET https://%s/info/refs*\n"
                    "allow = POST https://%s/git-upload-pack\n",
                    address, address);
        vec_push(&seen, take_memory(&address));
    }
    if (on_github && !has_github)
        text_add(policy, "\n# To read all of GitHub:\n# allow = @github\n");
    if (any)
        text_add(policy, "\n# To fetch with your own login, and push these branches:\n"
                         "# push = agent/*\n");
}

struct text proposal_make(const char *workspace)
{
    struct survey survey = {0};
    struct text policy = {0};

    text_add(&policy, "# What a box may reach in this project, besides its agent's own hosts.\n"
                      "# After an edit, run `agentjail trust`. See agentjail.conf(5).\n");
    search(&survey, AT_FDCWD, workspace, "", 0);
    for (size_t i = 0; i < ARRAY_LEN(ecosystems); i++) {
        if (survey.signs[i])
            add_preset(&policy, ecosystems[i].preset, survey.signs[i],
                       is_installed(ecosystems[i].programs));
        free(survey.signs[i]);
    }
    if (survey.github_sign)
        add_preset(&policy, "github", survey.github_sign, true);
    add_remotes(&policy, workspace, survey.github_sign != NULL);
    free(survey.github_sign);
    return policy;
}
