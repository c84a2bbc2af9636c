#include "policy/source.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>

#include "base/file.h"
#include "base/install.h"
#include "base/path.h"
#include "policy/options.h"
#include "policy/places.h"
#include "policy/syntax.h"

enum {
    USUAL_SIZE = 8192, /* so that one read takes a whole file */
};

bool source_may_exist(const char *path)
{
    return path_exists(path) || (errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG);
}

bool source_parse(const struct text *contents, const char *name, enum layer layer, lines *out,
                  struct error *error)
{
    __attribute__((cleanup(syntax_free))) syntax_lines parsed = {0};
    struct error cause;
    unsigned number;

    if (!syntax_parse(text_string(contents), contents->length, &parsed, &number, &cause))
        return error_set(error, "%s:%u: %s", name, number, cause.text);
    vec_each (item, &parsed) {
        const struct option_spec *option = options_find(item->key);

        if (!option && strchr(item->key, '.'))
            return error_set(error,
                             "%s:%u: unknown key \"%.80s\" (did you mean \"allow = %.80s\"?)", name,
                             item->number, item->key, item->key);
        if (!option)
            return error_set(error, "%s:%u: unknown key \"%.80s\" (did you mean \"%s\"?)", name,
                             item->number, item->key, options_nearest(item->key));
        if (option->flags & OPTION_ARGUMENT_ONLY)
            return error_set(error, "%s:%u: \"%s\" is for the command line only", name,
                             item->number, option->name);
        if (!(option->flags & OPTION_FREE_TEXT) && !syntax_tidy_words(item->value, &cause))
            return error_set(error, "%s:%u: %s", name, item->number, cause.text);
        if (!*item->value && (option->argument || !item->alone))
            return error_set(error, "%s:%u: \"%s\" needs a value: %s = %s", name, item->number,
                             option->name, option->name, option->argument ?: "yes or no");
        vec_push(out, (struct line){option, take_memory(&item->value),
                                    xasprintf("%s:%u", name, item->number), layer});
    }
    return true;
}

bool source_read(struct policy *policy, const char *path, enum layer layer, lines *out,
                 struct error *error)
{
    autotext struct text contents = {0};
    bool shipped = path_within(path, install_data());
    autofree char *name = shipped ? xstrdup(path_relative(path, install_data()))
                                  : places_abbreviate(path, policy->folder);
    /* A pipe is welcome, as from --policy <(...), but one that nobody writes to must not stall. */
    autoclose int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC | (shipped ? 0 : O_NONBLOCK));

    text_reserve(&contents, USUAL_SIZE);
    if (fd < 0 || (!shipped && fcntl(fd, F_SETFL, 0) < 0) ||
        !file_read_fd(fd, SYNTAX_MAX_FILE, &contents)) {
        if (errno == EFBIG)
            return error_set(error, "%s: a policy file may be %d MiB at most", name,
                             SYNTAX_MAX_FILE >> 20);
        return error_set(error, "cannot read the policy file %s: %s", name, strerror(errno));
    }
    if (!shipped)
        vec_push(&policy->files, xstrdup(path));
    return source_parse(&contents, name, layer, out, error);
}

char *source_find(const char *own_folder, const char *shipped_folder, const char *name)
{
    if (strchr(name, '/'))
        return NULL;
    autofree char *own = xasprintf("%s/%s/%s.conf", places_config(), own_folder, name);
    autofree char *shipped = xasprintf("%s/%s/%s.conf", install_data(), shipped_folder, name);

    return source_may_exist(own)  ? take_memory(&own)
           : path_exists(shipped) ? take_memory(&shipped)
                                  : NULL;
}

char *source_list(const char *own_folder, const char *shipped_folder, const char *lead)
{
    autofree char *own = xasprintf("%s/%s/*.conf", places_config(), own_folder);
    autofree char *shipped = xasprintf("%s/%s/*.conf", install_data(), shipped_folder);
    struct text names = {0};
    glob_t found = {0};

    glob(shipped, 0, NULL, &found);
    glob(own, GLOB_APPEND, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = path_name(found.gl_pathv[i]);
        text_printf(&names, "%s%s%.*s", i ? ", " : "", lead, (int)(strlen(name) - strlen(".conf")),
                    name);
    }
    globfree(&found);
    return text_take(&names);
}
