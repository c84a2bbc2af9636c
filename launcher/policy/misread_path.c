/* SPDX-License-Identifier: MIT */
/*
 * An absent path can be protected, so one that is misread would silently protect nothing. A path
 * that exists is always taken as it is written.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/policy_syntax.h"
#include "host/host.h"
#include "host/places.h"
#include "policy/misread_line.h"
#include "policy/values.h"

/* What stands around a path, or between two, in prose and in other tools' settings. */
#define DECORATION " \t!@^`'<>(){}[]|:#=+-"

enum {
    MAX_COMPARED = 10000, /* paths; the plan takes fewer */
};

struct absent {
    const struct policy *policy;
    const struct line *line;
    const char *written;
    const char *path;
};

static bool exists(struct absent absent, const char *written)
{
    struct error unset;
    autofree char *path = values_expand(absent.policy, absent.line, written, &unset);

    return written[strspn(written, "./")] && path && path_exists(path);
}

static bool names_a_variable(const char *written)
{
    for (const char *at = written; *at && (at = strchr(at + 1, '$'));)
        if (isupper((unsigned char)at[1]) || at[1] == '{' || at[1] == '(')
            return true;
    return *written == '%' && strchr(written + 1, '%');
}

static bool lists_a_file(struct absent absent)
{
    autofree char *copy = xstrdup(absent.written);

    for (char *rest = copy, *word; (word = strsep(&rest, " \t|:#"));)
        if (strlen(word) < strlen(absent.written) && exists(absent, word))
            return true;
    return false;
}

static bool decorates_a_file(struct absent absent)
{
    autofree char *inner = xstrdup(absent.written + strspn(absent.written, DECORATION));
    size_t length = strlen(inner);

    while (length > 0 && strchr(DECORATION ".", inner[length - 1]))
        inner[--length] = '\0';
    return length < strlen(absent.written) && exists(absent, inner);
}

/* A shell leaves a word with "*" as it is only if it was quoted or matched nothing. */
static bool is_pattern(struct absent absent)
{
    __attribute__((cleanup(strings_free))) strings found = {0};
    bool has_star = strpbrk(absent.written, "*?");

    if (has_star && (absent.line->layer != LAYER_COMMAND_LINE || strstr(absent.written, "**")))
        return true;
    if (has_star || strchr(path_name(absent.path), '['))
        values_find_matches(absent.path, &found);
    return found.count > 0;
}

/* As in an agent's permission settings: Read(./.env). */
static bool is_tool_call(const char *written)
{
    return isalpha((unsigned char)*written) && written[strspn(written, NAME_LETTERS)] == '(' &&
           string_ends_with(written, ")");
}

static bool is_variable(const char *written)
{
    return !written[strspn(written, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")] && getenv(written);
}

/* Returns the fix for what is no plain path at all; or NULL. */
static const char *advice_on(struct absent absent)
{
    const char *written = absent.written;
    autofree char *escaped = string_escaped(written);
    enum path_kind kind = (enum path_kind)absent.line->option->detail;

    if (is_tool_call(written))
        return "that is the syntax of an agent's settings, so give only the path";
    if (strstr(written, "://") || string_after(written, "file:"))
        return "give a path, not a URL; for a host, use deny";
    if (kind != PATH_WATCH && kind != PATH_CONFIG && kind != PATH_TOOLCHAIN_SECRET &&
        is_pattern(absent))
        return kind == PATH_HIDE ? "a pattern is not expanded, so use hide-glob, or name each path"
                                 : "a pattern is not expanded, so name each path, or the folder";
    if ((*written == '~' && written[1] && written[1] != '/') || names_a_variable(written))
        return "only a \"~/\" or a $NAME at the start is expanded, so write the path in full";
    if (!string_equal(escaped, written) || strstr(written, SYNTAX_HARD_SPACE))
        return "type it again without invisible characters, in UTF-8";
    if (*written == '!')
        return "a path cannot be negated, so name those that you mean";
    if (misread_is_among(written, MISREAD_NOTHING MISREAD_EVERYTHING))
        return "this key takes a path, and is no switch";
    if (is_variable(written))
        return "this key takes a path; a variable stays out unless `env` passes it";
    if (strpbrk(written, ",;\"\\`") || strspn(written, "['{<>=") || string_after(written, "+=") ||
        string_after(written, "- ") || strstr(written, " //") || strstr(written, "\xe2\x80\x9d") ||
        lists_a_file(absent) || decorates_a_file(absent))
        return "give one path at a time, with no brackets, inner quotes, backslashes or remarks";
    return NULL;
}

static char *existing(const char *folder, const char *written)
{
    autofree char *path = path_join(folder, written + strspn(written, "/"));

    return path_exists(path) ? take_memory(&path) : NULL;
}

/*
 * Whether a combining accent, a kana's voicing mark or the rest of a Hangul syllable starts here.
 */
static bool is_combining(const char *at)
{
    static const char *const ranges[][2] = {
        {"\u0300", "\u0370"}, {"\u1160", "\u1200"}, {"\u3099", "\u309b"}};

    for (size_t i = 0; i < ARRAY_LEN(ranges); i++)
        if (strcmp(at, ranges[i][0]) >= 0 && strcmp(at, ranges[i][1]) < 0)
            return true;
    return false;
}

/* These have no decomposed form. */
static bool is_ideograph(const char *at)
{
    return strcmp(at, "\u4000") >= 0 && strcmp(at, "\ua000") < 0;
}

/* The name with "?" for each letter beyond ASCII, composed or not. Sets `*decomposed` if one is. */
static char *outline(const char *name, bool *decomposed)
{
    char *result = xcalloc(1, strlen(name) + 1);
    size_t length = 0;

    for (; *name; name++) {
        if (length > 0 && is_combining(name)) {
            result[length - 1] = '?';
            *decomposed = true;
        } else if (((unsigned char)*name & 0xc0) != 0x80) {
            result[length++] = (char)(isascii(*name) || is_ideograph(name) ? *name : '?');
        }
    }
    return result;
}

/* macOS writes "é" as two characters, and Linux takes that for another name. */
static bool looks_alike(const char *a, const char *b)
{
    bool decomposed[2] = {false, false};
    autofree char *first = outline(a, &decomposed[0]);
    autofree char *second = outline(b, &decomposed[1]);

    return strcasecmp(a, b) == 0 || (decomposed[0] != decomposed[1] && string_equal(first, second));
}

static char *in_another_spelling(const char *path)
{
    autowalk struct path_walk walk = path_walk(path);

    if (!walk.missing || !path_within(walk.path, walk.missing))
        return NULL;
    autofree char *parent = path_parent(walk.missing);
    autodir DIR *listing = host_list(parent, HOST_ANY);
    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        if (!looks_alike(entry->d_name, path_name(walk.missing)))
            continue;
        autofree char *twin = path_join(parent, entry->d_name);
        char *found = existing(twin, path_relative(walk.path, walk.missing));
        if (found)
            return found;
    }
    return NULL;
}

/* The file that the line would name from another starting point, or in another spelling. */
static char *find_near_miss(struct absent absent)
{
    const struct policy *policy = absent.policy;
    const char *written = absent.written;
    char *found = NULL;

    if (policy->paths.count > MAX_COMPARED)
        return NULL;
    /* To git, a leading "/" is the top of the work tree. */
    if (!strchr("~$", *written))
        found = existing(policy->workspace, written);
    if (!found && !strchr("~$/", *written) && path_within(policy->folder, policy->workspace))
        found = existing(policy->folder, written);
    if (!found && !strchr("~$/", *written) && absent.line->layer == LAYER_FILE) {
        autofree char *file = places_expand(absent.line->origin, policy->folder);
        autofree char *folder = file ? path_parent(file) : NULL;

        found = folder && path_within(folder, policy->workspace) ? existing(folder, written) : NULL;
    }
    return found ?: in_another_spelling(absent.path);
}

/* What a pattern hides is known only to the plan, so any might. */
static bool may_be_covered(const struct policy *policy, const char *path, enum path_kind kind)
{
    vec_each (entry, &policy->paths) {
        if (entry->kind != kind && entry->kind != PATH_HIDE)
            continue;
        autofree char *real = strstr(entry->path, "/..") ? path_canonical(entry->path) : NULL;
        if (path_within(path, real ?: entry->path))
            return true;
    }
    return policy_last_line(&policy->lines, 1, "hide-glob");
}

static bool protects(enum path_kind kind)
{
    return kind == PATH_HIDE || kind == PATH_PROTECT || kind == PATH_HOLD ||
           kind == PATH_PROTECT_IF_EXISTS || kind == PATH_HOLD_IF_EXISTS || kind == PATH_WATCH ||
           kind == PATH_TOOLCHAIN_SECRET;
}

enum misreading misread_path(const struct policy *policy, const struct line *line,
                             struct error *hint)
{
    enum path_kind kind = (enum path_kind)line->option->detail;
    autofree char *written = values_first_path(line);
    autofree char *path = values_expand(policy, line, written, hint);
    struct absent absent = {policy, line, written, path};

    /* The plan stops at a missing `ro` or `rw` path, unless a profile names it. */
    if (((kind == PATH_READ || kind == PATH_WRITE) && line->layer > LAYER_PROFILE) || !path ||
        path_exists(path))
        return MISREAD_NOT;
    const char *advice = advice_on(absent);
    if (advice) {
        error_set_with_fix(hint, error_of("\"%.200s\" does not exist", written),
                           "%s; or create it, if that is its name", advice);
        return protects(kind) ? MISREAD_UNPROTECTED : MISREAD_HARMLESS;
    }
    autofree char *meant = kind == PATH_HIDE || kind == PATH_PROTECT || kind == PATH_HOLD
                               ? find_near_miss(absent)
                               : NULL;
    if (!meant || may_be_covered(policy, meant, kind))
        return MISREAD_NOT;
    error_set_with_fix(hint, error_of("%s does not exist, and %s is not covered", path, meant),
                       "copy that path from here, in place of this one or beside it");
    /* To protect an absent twin, such as "makefile" beside "Makefile", has a purpose of its own. */
    bool by_accents = strcasecmp(path, meant) != 0 && looks_alike(path, meant);
    return kind == PATH_HIDE || by_accents ? MISREAD_UNPROTECTED : MISREAD_HARMLESS;
}

/* Whether a blank stands between two things that each look like a pattern or a hidden file. */
static bool lists_patterns(const char *pattern)
{
    for (const char *at = pattern; (at = strpbrk(at, " \t")); at++)
        if (at[1] && strchr("*.", at[1]) && memchr(pattern, '.', (size_t)(at - pattern)))
            return true;
    return false;
}

enum misreading misread_glob(const struct line *line, struct error *hint)
{
    const char *pattern = line->value;
    const char *advice = NULL;

    if (is_tool_call(pattern))
        advice = "that is the syntax of an agent's settings, so give only the pattern";
    else if (string_after(pattern, "./"))
        advice = "write \"/\" for the top of the workspace, as in .gitignore";
    else if (*pattern == '^' || string_ends_with(pattern, "$"))
        advice = "write it as in .gitignore, not as a regular expression";
    else if (!strchr(pattern, '\\') && (strpbrk(pattern, ",;|{\"`") || lists_patterns(pattern)))
        advice = "give one pattern at a time, with no braces or inner quotes; "
                 "if a name has such a character, put a backslash before it";
    if (!advice)
        return MISREAD_NOT;
    error_set_with_fix(hint, error_of("\"%.200s\" would not match what it seems to", pattern), "%s",
                       advice);
    return MISREAD_UNPROTECTED;
}
