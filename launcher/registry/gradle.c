/* SPDX-License-Identifier: MIT */
/* Gradle's properties and init scripts, with the repositories and logins in them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "host/host.h"
#include "host/places.h"
#include "registry/carry.h"
#include "registry/gradle_syntax.h"
#include "registry/jvm.h"
#include "registry/local.h"
#include "registry/scrub.h"

#define PROJECT_PREFIX "ORG_GRADLE_PROJECT_"

enum {
    MAX_SCRIPTS = 100,
};

struct gradle {
    struct discovery *discovery;
    const char *home;  /* Gradle's, on the host */
    const char *place; /* and in the box */
    settings properties;
    struct gradle_script script;
    settings scripts; /* the text of each, by its path beneath `home` */
};

static const char *placeholder_of(const struct gradle *gradle, const char *value)
{
    vec_each (known, &gradle->discovery->credentials)
        if (string_equal(known->value, value))
            return known->placeholder;
    return NULL;
}

static void add_repository(struct gradle *gradle, const char *url)
{
    autofree char *known = xstrndup(url, strcspn(url, "$"));
    char *slash = strrchr(known, '/');

    /* Of a URL that is partly computed, the folders before that part are allowed. */
    if (strchr(url, '$') && (!slash || slash == known || slash[-1] == '/')) {
        discover_difference(gradle->discovery, DIFFERENCE_WARNS, gradle->home,
                            error_of("a repository in Gradle's init scripts is not allowed, since "
                                     "its URL is computed"),
                            "write the URL out, or add --allow with its host");
        return;
    }
    if (strchr(url, '$'))
        *slash = '\0';
    if (!discover_is_url(known)) {
        local_show(gradle->discovery, known);
        return;
    }
    free(discover_url(gradle->discovery, known));
    discover_allow_reading(gradle->discovery, known, NULL);
    vec_each (login, &gradle->script.logins)
        if (string_equal(login->key, url))
            discover_token(gradle->discovery, login->value, known);
}

/* A project often takes its repository from properties such as nexusUrl and nexusPassword. */
static void add_named_repository(struct gradle *gradle, const struct setting *url)
{
    static const char *const words[] = {"artifactory", "maven", "mirror", "nexus", "repo"};
    const char *ending = strcasestr(url->key, "contextUrl") ?: strcasestr(url->key, "url");
    bool is_repository = false;

    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        is_repository |= strcasestr(url->key, words[i]) != NULL;
    if (!is_repository || !ending || ending == url->key || !discover_is_url(url->value) ||
        strpbrk(url->value, " ,;*"))
        return;
    autofree char *prefix = xstrndup(url->key, (size_t)(ending - url->key));
    add_repository(gradle, url->value);
    vec_each (property, &gradle->properties)
        if (string_after(property->key, prefix) && !strpbrk(property->value, "\r\n") &&
            gradle_syntax_is_secret(property->key, property->value))
            discover_token(gradle->discovery, property->value, url->value);
}

static void read_script(struct gradle *gradle, const char *name)
{
    autofree char *path = path_join(gradle->home, name);
    autotext struct text contents = {0};

    if ((!string_ends_with(name, ".gradle") && !string_ends_with(name, ".gradle.kts")) ||
        !discover_read(gradle->discovery, path, &contents))
        return;
    if (gradle->scripts.count == MAX_SCRIPTS)
        die("%s has over %d init scripts", gradle->home, MAX_SCRIPTS);
    gradle_syntax_read(text_string(&contents), &gradle->script);
    settings_add(&gradle->scripts, name, text_string(&contents));
}

static void read_scripts(struct gradle *gradle)
{
    autofree char *path = path_join(gradle->home, "init.d");
    autodir DIR *folder = host_list(path, HOST_TRUSTED);

    if (!folder && errno == EXDEV)
        discover_report_skipped(gradle->discovery, path);
    read_script(gradle, "init.gradle");
    read_script(gradle, "init.gradle.kts");
    for (struct dirent *entry; folder && (entry = file_next_entry(folder));) {
        autofree char *name = xasprintf("init.d/%s", entry->d_name);
        read_script(gradle, name);
    }
    vec_each (url, &gradle->script.repositories)
        add_repository(gradle, *url);
    vec_each (name, &gradle->script.variables) {
        const char *value = getenv(*name);

        if (value && gradle_syntax_is_secret(*name, value))
            carry_withhold(gradle->discovery, value);
        if (value && !string_equal(*name, "HOME") && !string_equal(*name, "PATH") &&
            !string_equal(*name, "GRADLE_USER_HOME"))
            carry_variable(gradle->discovery, *name, value);
    }
}

static char *replace_string(const char *string, void *context)
{
    struct gradle *gradle = context;
    const char *placeholder = placeholder_of(gradle, string);
    const char *login = discover_is_url(string) ? strstr(string, "//") + 2 : "";
    const char *at_sign = memrchr(login, '@', strcspn(login, "/"));

    if (strings_contain(&gradle->script.secrets, string)) {
        if (!placeholder)
            discover_difference(gradle->discovery, DIFFERENCE_LISTED, gradle->home,
                                error_of("a credential in Gradle's init scripts is withheld, since "
                                         "it is for no repository with a known URL"),
                                "read it from a variable, and add --secret NAME@HOST");
        return xstrdup(placeholder ?: SCRUB_WITHHELD);
    }
    if (!at_sign || memchr(login, '$', (size_t)(at_sign - login)))
        return NULL;
    return strings_contain(&gradle->script.repositories, string)
               ? discover_url(gradle->discovery, string)
               : xasprintf("%.*s" SCRUB_WITHHELD "%s", (int)(login - string), string, at_sign);
}

/* The scrubber is for settings, and would break a program. */
static void carry_script(struct gradle *gradle, const struct setting *script)
{
    autofree char *path = path_join(gradle->home, script->key);
    autofree char *place = path_join(gradle->place, script->key);
    autotext struct text for_box = {0};

    gradle_syntax_rewrite(script->value, replace_string, gradle, &for_box);
    discover_line(gradle->discovery, "hide", "%s", path);
    record_add(&gradle->discovery->reply, &registry_file_record,
               &(struct registry_file){place, for_box.data});
}

/* The escapes also keep the scrubber from taking a part of a value for a comment. */
static void add_escaped(struct text *out, const char *text, const char *special)
{
    for (; *text; text++) {
        if (*text == '\n')
            text_add(out, "\\n");
        else if (*text == '\\' && text[1] == 'u')
            text_add(out, "\\");
        else
            text_printf(out, "%s%c", strchr(special, *text) ? "\\" : "", *text);
    }
}

/*
 * A build may fail if the property is not set at all. True if a variable now sets it: --secret can
 * replace that, but not a line of the file.
 */
static bool withhold_property(struct discovery *discovery, const char *name)
{
    autofree char *variable = xasprintf(PROJECT_PREFIX "%s", name);
    autofree char *fix = xasprintf("add --secret %s@HOST", variable);
    bool can_be_variable = !strpbrk(name, ".-= ");

    discover_difference(discovery, DIFFERENCE_LISTED, name,
                        error_of("Gradle's property %s is withheld, since it is for no repository "
                                 "in your own configuration",
                                 name),
                        can_be_variable ? fix : "name its repository in an init script");
    if (can_be_variable)
        carry_variable(discovery, variable, SCRUB_WITHHELD);
    return can_be_variable;
}

static void add_property(struct gradle *gradle, const struct setting *property, struct text *out)
{
    const char *system = string_after(property->key, "systemProp.");
    const char *value = property->value;

    if (system && jvm_omits_property(gradle->discovery, system, "gradle.properties"))
        return;
    if (gradle_syntax_is_secret(property->key, value) ||
        strings_contain(&gradle->script.secrets, value))
        value = placeholder_of(gradle, value) ?: SCRUB_WITHHELD;
    if (string_equal(value, SCRUB_WITHHELD) && withhold_property(gradle->discovery, property->key))
        return;
    add_escaped(out, property->key, "\\ =:#!");
    text_add(out, "=");
    add_escaped(out, value, "\\#");
    text_add(out, "\n");
}

static void show_installations(struct gradle *gradle)
{
    const settings *properties = &gradle->properties;
    autofree char *list =
        xasprintf("%s,%s,%s", settings_get(properties, "org.gradle.java.home") ?: "",
                  settings_get(properties, "org.gradle.java.installations.paths") ?: "",
                  discover_variable("GRADLE_RO_DEP_CACHE") ?: "");

    for (char *rest = list, *path; (path = strsep(&rest, ","));)
        local_show(gradle->discovery, string_trim(path));
}

static void read_variables(struct gradle *gradle)
{
    for (char **entry = environ; *entry; entry++) {
        autofree char *name = xstrndup(*entry, strcspn(*entry, "="));
        autofree char *key = xasprintf("env %s", name);
        const char *property = string_after(name, PROJECT_PREFIX);
        const char *value = getenv(name) ?: "";

        settings_add(gradle->script.names, key, value);
        if (!property)
            continue;
        settings_add(&gradle->properties, property, value);
        if (gradle_syntax_is_secret(property, value))
            carry_withhold(gradle->discovery, value);
    }
    carry_variables(gradle->discovery, PROJECT_PREFIX "*");
    carry_variables(gradle->discovery, "GRADLE_RO_DEP_CACHE");
    jvm_carry_options(gradle->discovery, "GRADLE_OPTS");
    jvm_carry_options(gradle->discovery, "JAVA_OPTS");
}

static void read_home(struct gradle *gradle)
{
    autofree char *path = path_join(gradle->home, "gradle.properties");
    autofree char *place = path_join(gradle->place, "gradle.properties");
    size_t first = gradle->properties.count;
    struct text *contents =
        carry_settings(gradle->discovery, path, place, SETTINGS_PROPERTIES, &gradle->properties);

    vec_each (property, &gradle->properties) {
        settings_add(gradle->script.names, property->key, property->value);
        add_named_repository(gradle, property);
    }
    read_scripts(gradle);
    show_installations(gradle);
    if (!discover_starts_box(gradle->discovery))
        return;
    vec_each (script, &gradle->scripts)
        carry_script(gradle, script);
    if (!contents)
        return;
    text_clear(contents);
    for (size_t i = first; i < gradle->properties.count; i++)
        add_property(gradle, &gradle->properties.items[i], contents);
    discover_line(gradle->discovery, "hide", "%s", path);
}

bool jvm_read_gradle(struct discovery *discovery)
{
    autosettings settings names = {0};
    autofree char *usual = places_expand("~/.gradle", "/");
    autofree char *home = path_absolute(discover_variable("GRADLE_USER_HOME") ?: usual);
    struct gradle gradle = {discovery, home, local_is_writable(home) ? home : usual,
                            .script = {.names = &names}};

    local_store(discovery, "GRADLE_USER_HOME", NULL, "~/.gradle");
    read_variables(&gradle);
    read_home(&gradle);
    settings_free(&gradle.properties);
    settings_free(&gradle.scripts);
    gradle_syntax_free(&gradle.script);
    return (path_exists(home) && host_trusts(home, HOST_TRUSTED, NULL)) ||
           local_has_program("gradle");
}
