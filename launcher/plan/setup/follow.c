/* SPDX-License-Identifier: MIT */
/*
 * A queue of files, each read once. The scanner finds the words in a file, this module turns them
 * into paths, and admit.c judges each. What is let in joins the queue if it can name more.
 */
#include "plan/setup/follow.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/exposure.h"
#include "plan/home.h"
#include "plan/setup/admit.h"
#include "plan/setup/words.h"
#include "plan/survey.h"
#include "policy/agent_setup.h"
#include "policy/agent_sources.h"
#include "policy/difference.h"
#include "policy/values.h"
#include "proto/references_proto.h"

enum {
    MAX_FILES = 4000,
    MAX_DEPTH = 6,
    MAX_TEXT = 1 << 20, /* of prose or a script */
    SCAN_MS = 20000,
};

struct source {
    char *host;  /* as it is spelled; for text that is in no file, where it came from */
    char *place; /* where the agent finds it */
    char *text;  /* from the command line or a variable, or NULL */
    const struct line *line;
    enum author author;
    bool guards;
    bool is_script;
    unsigned depth;
};

struct search {
    struct plan *plan;
    VEC(struct source) queue;
    struct table queued; /* by place */
};

/* One file's references, which last until the scanner's next job. */
struct reading {
    struct search *search;
    const struct source *source;
    VEC(struct reference) found;
    bool may_write;      /* it is a script with a call that writes some file */
    bool is_among_shown; /* the box has the file's whole folder */
};

static void enqueue(struct search *search, struct source source)
{
    autofree char *key = xasprintf("%d%d%s", source.author, source.guards, source.place);

    if (table_get_string(&search->queued, key) || source.depth > MAX_DEPTH)
        return;
    if (search->queue.count >= MAX_FILES) {
        difference_add(DIFFERENCE_WARNS, source.host,
                       error_of("the agent's setup has more than %d files, and the box may lack "
                                "what the rest of them name",
                                MAX_FILES),
                       "use --ro for what is missing");
        return;
    }
    table_put_string(&search->queued, key, search);
    source.host = xstrdup(source.host);
    source.place = xstrdup(source.place);
    vec_push(&search->queue, source);
}

static bool is_settings(const char *path)
{
    return admit_has_extension(path, "json jsonc toml");
}

/* The system's programs, and installed packages, have what they need. */
static bool can_name_more(const struct plan *plan, const struct named_path *named)
{
    const char *path = named->walk->path;

    if (!S_ISREG(named->walk->info.st_mode) || path_within(path, "/usr") ||
        strstr(path, "/node_modules/"))
        return false;
    if (admit_is_code(named->host, &named->walk->info))
        return !path_within(path, plan->policy->workspace);
    return admit_has_extension(named->host, "md mdc markdown") || named->kind == REFERENCE_IMPORT ||
           (named->kind == REFERENCE_PATH && is_settings(named->host));
}

/* True if the path exists. */
static bool offer(struct reading *reading, const struct reference *reference, const char *host,
                  const char *place, bool is_beside)
{
    const struct source *source = reading->source;
    struct plan *plan = reading->search->plan;
    autowalk struct path_walk walk = path_walk(host);
    bool is_output = admit_is_output(reference->kind, host);

    /* A bare name in a script need not be meant from the script's folder. */
    if (walk.missing && (!is_output || is_beside))
        return false;
    autofree char *file = places_abbreviate(source->host, plan->policy->workspace);
    autofree char *where = *reference->key ? xasprintf("%s (%s)", file, reference->key) : NULL;
    struct named_path named = {
        .host = host,
        .place = place,
        .walk = &walk,
        .kind = reference->kind,
        .guards = reference->guards || source->guards,
        .is_beside = is_beside,
        .author = source->author,
        .namer = source->host,
        .where = where ?: file,
        .origin = source->line->origin,
    };
    if (is_output)
        admit_output(plan, &named);
    else if (admit_path(plan, &named) && can_name_more(plan, &named))
        enqueue(reading->search, (struct source){.host = (char *)host,
                                                 .place = (char *)place,
                                                 .line = source->line,
                                                 .author = source->author,
                                                 .guards = named.guards,
                                                 .is_script = admit_is_code(host, &walk.info),
                                                 .depth = source->depth + 1});
    return !walk.missing;
}

/* Offers `word` as it is seen from a folder that is `host` outside the box and `place` in it. */
static bool offer_from(struct reading *reading, const struct reference *reference, const char *word,
                       const char *host, const char *place)
{
    const struct plan *plan = reading->search->plan;
    autofree char *path = exposure_place(plan, host, word);
    autofree char *seen_at = exposure_place(plan, place, word);
    autostrings strings matches = {0};

    if (*word != '/' && path_within(host, path))
        return false;
    if ((reference->kind != REFERENCE_PATH && reference->kind != REFERENCE_IN_CODE) ||
        !strchr(word, '*') || !string_equal(path, seen_at))
        return offer(reading, reference, path, seen_at,
                     *word != '/' && !path_within(plan->home, host));
    words_find_matches(path, &matches);
    vec_each (match, &matches)
        offer(reading, reference, *match, *match, false);
    return matches.count > 0;
}

/* A file that is a symlink has two folders, and programs differ in which they use. */
static bool offer_beside(struct reading *reading, const struct reference *reference,
                         const char *word)
{
    const struct source *source = reading->source;
    autofree char *host = path_parent(source->host);
    autofree char *place = path_parent(source->place);
    autofree char *real = path_canonical(source->host);
    autofree char *real_folder = path_parent(real);
    bool found = offer_from(reading, reference, word, host, place);

    if (string_equal(real_folder, host))
        return found;
    autofree char *resolved = admit_resolve(reading->search->plan, source->place);
    autofree char *resolved_folder = path_parent(resolved);
    if (found && string_equal(resolved_folder, place))
        return true;
    return offer_from(reading, reference, word, real_folder, resolved_folder) || found;
}

static void offer_module(struct reading *reading, const struct reference *reference)
{
    static const char *const endings[] = {".py", ".js", ".ts", ".mjs", ".cjs", ".rb", "/index.js"};
    const char *word = reference->word;
    /* Python's names have dots where others have slashes, and a package comes whole. */
    const char *start = strchr(word, '/') ? word : word + strspn(word, ".");
    autofree char *name = xstrndup(start, strchr(word, '/') ? SIZE_MAX : strcspn(start, "."));
    autofree char *folder = path_parent(reading->source->host);
    autofree char *package = path_join(folder, name);

    if (!*name || *name == '/')
        return;
    if (!strchr(name, '/') && admit_has_extension(reading->source->host, "py") &&
        !path_within(reading->search->plan->home, folder) && path_is_folder(package))
        offer_beside(reading, reference, name);
    for (size_t i = 0; i < ARRAY_LEN(endings); i++) {
        autofree char *file = xasprintf("%s%s", name, endings[i]);
        offer_beside(reading, reference, file);
    }
}

/*
 * A script has many ways to spell the home, or the folder above its own. So a path is also tried
 * from the agent's folder, and from the home if it then leads into that folder.
 */
static void offer_among_own(struct reading *reading, const struct reference *reference,
                            const char *word)
{
    const struct source *source = reading->source;
    const struct plan *plan = reading->search->plan;
    autofree char *from_home = path_join(plan->home, word);
    autofree char *entry = admit_own_entry(plan, source->place);
    autofree char *folder = entry ? path_parent(entry) : NULL;
    autofree char *named = admit_own_entry(plan, from_home);

    if (strstr(word, "..") || (!named && !folder))
        return;
    autofree char *place = named ? take_memory(&from_home) : path_join(folder, word);
    autofree char *host = policy_real_path(plan->policy, place);
    struct reference guess = *reference;
    struct stat info;

    if (stat(host, &info) < 0 || S_ISDIR(info.st_mode))
        return;
    /* It may be the script's state, which must not become read-only. */
    if (reading->may_write && !admit_is_code(host, &info) && !admit_is_output(guess.kind, host))
        guess.kind = REFERENCE_SETTING;
    offer(reading, &guess, host, place, true);
}

/* In a script, a path after an unknown variable or "$(dirname $0)" is taken from its own folder. */
static void offer_from_script(struct reading *reading, const struct reference *reference,
                              const char *expanded)
{
    const char *word = expanded ?: strchr(reference->word, '/');

    if (!word || (expanded && *word == '/' && offer_from(reading, reference, word, "/", "/")))
        return;
    word += strspn(word, "/");
    /* Without a folder's name, a pattern is more likely for the project's files. */
    if (!memchr(word, '*', strcspn(word, "/")) && !offer_beside(reading, reference, word) &&
        reading->source->author == BY_USER)
        offer_among_own(reading, reference, word);
}

/* A command's path is of no use without the variables that spell it. */
static void pass_variables(const struct reading *reading, const struct reference *reference,
                           const strings *names)
{
    struct plan *plan = reading->search->plan;
    bool is_users = reading->source->author == BY_USER;

    vec_each (name, names) {
        const char *value = getenv(*name);
        bool moves_agent = false;

        if (!value || *value != '/' || plan_get(plan, *name))
            continue;
        vec_each (item, &plan->policy->paths)
            moves_agent |= item->kind == PATH_LOCATED_AT && path_within(item->condition, value);
        if (is_users && !moves_agent) {
            plan_set(plan, *name, value, reading->source->line->origin);
            continue;
        }
        autofree char *file = places_abbreviate(reading->source->host, plan->policy->workspace);
        difference_add(is_users && reference->guards ? DIFFERENCE_STOPS : DIFFERENCE_WARNS, *name,
                       error_of("the box lacks $%s, which %s uses in a path", *name, file),
                       moves_agent ? "write the folder's full path in its place"
                                   : "write the folder's full path in its place, or use --env");
    }
}

static void offer_reference(struct reading *reading, const struct reference *reference)
{
    const struct source *source = reading->source;
    autostrings strings variables = {0};
    autofree char *word =
        words_expand(reference->word, reading->found.items, reading->found.count, &variables);
    bool found = false;

    /* Commands and skills are many, and each path that they mention costs system calls. */
    if (reference->kind == REFERENCE_MENTION && word &&
        (*word == '/' ? plan_shows(reading->search->plan, word)
                      : reading->is_among_shown && !string_after(word, "..")))
        return;
    if (reference->kind == REFERENCE_MODULE) {
        offer_module(reading, reference);
    } else if (source->is_script) {
        offer_from_script(reading, reference, word);
        found = word && *word == '/' && path_exists(word) && strchr(reference->word, '/');
    } else if (word && *word == '/') {
        found = offer_from(reading, reference, word, "/", "/");
    } else if (word && (reference->kind == REFERENCE_ARGUMENT || source->text)) {
        /* Where that leads depends on the project, so it is not the user's choice. */
        const char *folder = reading->search->plan->policy->folder;
        struct reference reported = *reference;

        reported.kind = REFERENCE_SETTING;
        offer_from(reading, &reported, word, folder, folder);
    } else if (word) {
        offer_beside(reading, reference, word);
    }
    if (found && reference->kind != REFERENCE_MENTION && reference->kind != REFERENCE_SETTING)
        pass_variables(reading, reference, &variables);
}

static void add_rules(struct text *request, const char *patterns, enum reference_role role)
{
    autostrings strings words = {0};

    values_split_words(patterns, &words);
    vec_each (word, &words)
        record_add(request, &reference_rule_record, &(struct reference_rule){role, *word});
}

static enum reference_format format_of(const struct source *source)
{
    if (source->is_script)
        return REFERENCES_IN_SCRIPT;
    if (source->text || home_is_json(source->host))
        return REFERENCES_IN_JSON;
    return is_settings(source->host) ? REFERENCES_IN_TOML : REFERENCES_IN_PROSE;
}

/* Fills `reading`. False if the scanner could not read the whole text. */
static bool scan_text(struct reading *reading, const char *text)
{
    const struct policy *policy = reading->search->plan->policy;
    struct references_request file = {format_of(reading->source), text};
    autosetup struct setup_line own = {0};
    autotext struct text request = {0};
    struct scan *scan = survey_scanner();
    struct references_result result;

    vec_each (line, &policy->lines) {
        autosetup struct setup_line parts = {0};

        if (file.format <= REFERENCES_IN_TOML && agent_setup_read(line, SETUP_FOLLOW_KEY, &parts))
            add_rules(&request, parts.head, agent_setup_role(parts.as));
    }
    agent_setup_read(reading->source->line, SETUP_FOLLOW, &own);
    if (own.in && reading->source->depth == 0) {
        autostrings strings scopes = words_for_project(own.in, policy);

        vec_each (scope, &scopes)
            record_add(&request, &reference_scope_record, &(struct reference_scope){*scope});
    }
    record_add(&request, &references_request_record, &file);
    if (!scan_run(scan, &(struct scan_job){.type = SCANNER_REFERENCES,
                                           .request = &request,
                                           .limit_ms = SCAN_MS,
                                           .limit_bytes = REFERENCES_MAX_FILE}))
        die_because(&scan->error, "cannot read %s", reading->source->host);

    struct reader reply = scan_reply(scan);
    bool has_result = record_take(&reply, &references_result_record, &result);
    for (struct reference reference; record_take(&reply, &reference_record, &reference);)
        vec_push(&reading->found, reference);
    if (!has_result || !record_all_taken(&reply))
        die("cannot read %s: the scanner's reply is malformed", reading->source->host);
    return result.is_complete;
}

static bool has_writing_call(const char *script)
{
    static const char *const signs[] = {"write_text", "writeFile", "appendFile", "\"w\"", "'w'",
                                        "\"a\"",      "'a'",       " tee ",      " mv ",  "touch"};

    for (size_t i = 0; i < ARRAY_LEN(signs); i++)
        if (strstr(script, signs[i]))
            return true;
    return false;
}

static void read_source(struct search *search, struct source source)
{
    bool has_settings = format_of(&source) <= REFERENCES_IN_TOML;
    struct reading reading = {.search = search, .source = &source};
    autotext struct text contents = {0};
    bool is_complete = true;

    if (source.text)
        text_add(&contents, source.text);
    else if (!host_read(source.host, HOST_CONTAINED, has_settings ? REFERENCES_MAX_FILE : MAX_TEXT,
                        &contents))
        is_complete = errno != EFBIG;
    if (!source.text && source.author < BY_BOX && !host_trusts(source.host, HOST_TRUSTED, NULL))
        source.author = host_box_writes(source.host) && source.depth > 0 ? BY_PROJECT : BY_BOX;
    /* A program has a NUL, and an empty stub has nothing to say. */
    const char *text = text_string(&contents);
    if (is_complete && strlen(text) == contents.length && strpbrk(text, "/.@$"))
        is_complete = scan_text(&reading, text);
    if (!is_complete && !source.is_script && source.author != BY_PROJECT)
        difference_add(DIFFERENCE_WARNS, source.host,
                       error_of("%s is too large or not valid, so the box may lack what it names",
                                source.host),
                       "mend the file, or use --ro for what is missing");
    autofree char *folder = path_parent(source.place);
    const struct mount *view = plan_covering(search->plan, folder);
    reading.may_write = source.is_script && has_writing_call(text);
    reading.is_among_shown = view && view->kind == MOUNT_READ;
    vec_each (reference, &reading.found)
        offer_reference(&reading, reference);
    free(reading.found.items);
}

static bool is_in_repository(const struct plan *plan, const char *path)
{
    autofree char *folder = path_parent(path);
    autofree char *entry = path_join(folder, ".git");

    return !path_within(plan->home, folder) &&
           (path_exists(entry) || is_in_repository(plan, folder));
}

/* A cloned project above the workspace may have a link to any file, under an instruction's name. */
static bool is_projects_choice(const struct plan *plan, const struct source *source,
                               const struct path_walk *walk)
{
    if (source->author != BY_PROJECT || walk->missing || string_equal(walk->path, source->host))
        return false;
    autofree char *folder = path_parent(source->host);
    const char *extension = strrchr(path_name(source->host), '.');

    return !S_ISREG(walk->info.st_mode) || !extension || !string_ends_with(walk->path, extension) ||
           (!path_within(walk->path, folder) && is_in_repository(plan, source->host));
}

/* Adds a file that a `follow` line names, and first mounts it if the box would lack it. */
static void add_file(struct search *search, struct source source, const char *where)
{
    autowalk struct path_walk walk = path_walk(source.host);
    struct named_path named = {
        .host = source.host,
        .place = source.place,
        .walk = &walk,
        .kind = REFERENCE_PATH,
        .guards = is_settings(source.host),
        .author = is_projects_choice(search->plan, &source, &walk) ? BY_PROJECT : BY_USER,
        .where = where,
        .origin = source.line->origin};

    if (!walk.missing && !host_planted_link(&walk) && admit_path(search->plan, &named) &&
        S_ISREG(walk.info.st_mode))
        enqueue(search, source);
}

static void add_in_folder(struct search *search, struct source source, const char *folder,
                          const char *name)
{
    autofree char *path = path_join(folder, name);

    source.host = source.place = path;
    if (source.author == BY_USER || !plan_shows(search->plan, path))
        add_file(search, source, "the agent's search for instructions");
    else if (path_exists(path) && !home_is_hidden(search->plan, path, path))
        enqueue(search, source);
}

/* Each folder from the current one up to the workspace's top, or each one above that. */
static void add_in_folders(struct search *search, struct source source, const char *name)
{
    const struct plan *plan = search->plan;
    const char *workspace = plan->policy->workspace;
    const char *above = string_after(name, "../");
    bool starts_within = path_within(plan->policy->folder, workspace);
    autofree char *folder = xstrdup(starts_within ? plan->policy->folder : workspace);

    while (!string_equal(folder, "/")) {
        autofree char *inner = take_memory(&folder);

        /* A folder above the workspace may be a project too. */
        source.author = string_equal(inner, plan->home) ? BY_USER : BY_PROJECT;
        if (path_within(inner, workspace) == !above)
            add_in_folder(search, source, inner, above ?: name);
        folder = path_parent(inner);
    }
}

static void add_text(struct search *search, struct source source, const char *name,
                     const char *text)
{
    source.host = xstrdup(name);
    source.place = path_join(search->plan->policy->folder, "-");
    source.text = xstrdup(text);
    vec_push(&search->queue, source);
}

static void add_option_values(struct search *search, struct source source, const char *options)
{
    const struct policy *policy = search->plan->policy;
    autostrings strings names = {0};

    values_split_words(options, &names);
    autostrings strings values = agent_sources_options(policy, &names, true);
    vec_each (value, &values) {
        autofree char *path = exposure_place(search->plan, policy->folder, *value);

        source.host = source.place = path;
        if (**value == '{')
            add_text(search, source, "the command line", *value);
        else if (**value)
            add_file(search, source, "the command line");
    }
}

static void add_pattern(struct search *search, struct source source, const char *written)
{
    struct plan *plan = search->plan;
    autofree char *fixed = xstrndup(written, words_fixed_length(written));
    autofree char *path = places_expand(fixed, "/");
    autofree char *real = path ? policy_real_path(plan->policy, path) : NULL;
    autofree char *variable = xstrndup(written, strcspn(written, "/"));
    autostrings strings matches = {0};

    if (!real)
        return;
    autofree char *pattern = xasprintf("%s%s", real, written + strlen(fixed));
    if (written[strlen(fixed)])
        words_find_matches(pattern, &matches);
    else
        vec_push(&matches, xstrdup(real));
    vec_each (match, &matches) {
        autofree char *host = exposure_place(plan, "/", *match);
        autofree char *place = exposure_place(plan, path, path_relative(*match, real));

        source.host = host;
        source.place = place;
        add_file(search, source, *written == '$' ? variable : "the agent");
    }
}

void follow_plan(struct plan *plan)
{
    struct search search = {.plan = plan};

    vec_each (line, &plan->policy->lines) {
        autosetup struct setup_line parts = {0};

        if (!agent_setup_read(line, SETUP_FOLLOW, &parts))
            continue;
        struct source source = {.line = line, .author = parts.as ? BY_THIRD_PARTY : BY_USER};
        const char *value = *parts.head == '$' ? getenv(parts.head + 1) : NULL;
        if (parts.with)
            add_option_values(&search, source, parts.with);
        else if (value && *value == '{')
            add_text(&search, source, parts.head, value);
        else if (strchr("/~$", *parts.head))
            add_pattern(&search, source, parts.head);
        else
            add_in_folders(&search, source, parts.head);
    }
    /* The queue grows, and may move. */
    for (size_t i = 0; i < search.queue.count; i++)
        read_source(&search, search.queue.items[i]);
    admit_report(plan);
    vec_each (source, &search.queue) {
        free(source->host);
        free(source->place);
        free(source->text);
    }
    free(search.queue.items);
    table_free(&search.queued, NULL);
}
