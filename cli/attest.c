/* agentjail attest */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/columns.h"
#include "base/input.h"
#include "base/path.h"
#include "base/table.h"
#include "cli/commands.h"
#include "host/host.h"
#include "plan/session.h"
#include "policy/history.h"
#include "tools/attest/attest_signature.h"
#include "tools/attest/attest_statement.h"
#include "tools/log/runs.h"

#define NOT_OURS "%s is not a statement that `agentjail attest` made"

enum {
    EXIT_NOT_VERIFIED = 1,
    LARGEST_STATEMENT = 256 << 20,
};

/* The runs that have a line in a log. They last as long as the process. */
static const run_records *runs_in_file(const char *path)
{
    static run_records runs;
    struct log_reader reader = {.path = path};
    struct table seen = {0};
    struct stat info;

    if (stat(path, &info) == 0 && S_ISFIFO(info.st_mode))
        die_with_fix(error_of("attest reads the log twice, and %s is a pipe", path),
                     "save it to a file");
    log_reader_open(&reader);
    while (log_reader_next(&reader)) {
        const char *id = entry_get(&reader.entry, "run");

        if (id && !table_get_string(&seen, id)) {
            table_put_string(&seen, id, &runs);
            vec_push(&runs, (struct run_record){.id = xstrdup(id)});
        }
    }
    log_reader_close(&reader);
    table_free(&seen, NULL);
    return &runs;
}

/* The run in a log that has this id or prefix. For NULL, its only run, or NULL if it has several.
 */
static const char *run_in_file(const char *path, const char *wanted)
{
    const run_records *runs = runs_in_file(path);

    if (runs->count == 0)
        die("%s is not a log of agentjail: it has no line of any run", path);
    if (wanted)
        return runs_pick(runs, wanted, NULL, "run in that log", NULL)->id;
    return runs->count == 1 ? runs->items[0].id : NULL;
}

static int attest(const struct args *args)
{
    struct log_reader reader = {.path = args->log};

    if (!reader.path)
        log_reader_choose(&reader, args->run);
    if (!reader.run)
        reader.run = run_in_file(reader.path, args->log ? args->run : NULL);
    log_reader_open(&reader);

    json_t *statement = statement_make(&reader);
    log_reader_warn(&reader);
    log_reader_close(&reader);
    if (reader.entries == 0)
        die_quietly();
    if (reader.run && !reader.ended && history_is_running(reader.run))
        report("run %s is still running: this statement stops verifying once its log grows",
               reader.run);
    if (args->key)
        signature_add(statement, args->key);

    autofree char *json = signature_dump(statement, JSON_INDENT(2));
    autotext struct text out = {0};
    text_printf(&out, "%s\n", json);
    stdout_write(&out);
    json_decref(statement);
    return 0;
}

/* A statement that is being checked. The strings belong to `whole`. */
struct claim {
    const char *path;
    json_t *whole;
    json_t *predicate;
    const char *run;       /* NULL if it covers the whole file */
    const char *first_run; /* by which its log can be found */
    const char *log_name;
    const char *digest;
};

static const char *digest_in(json_t *statement)
{
    json_t *subject = json_array_get(json_object_get(statement, "subject"), 0);

    return json_string_value(json_object_get(json_object_get(subject, "digest"), "sha256"));
}

static struct claim read_claim(const char *path)
{
    autoclose int fd = host_open(string_equal(path, "-") ? "/dev/stdin" : path, O_RDONLY, HOST_ANY);
    autotext struct text contents = {0};
    struct claim claim = {.path = path};
    const char *type, *predicate_type;
    struct error cause;
    json_error_t fault;

    if (!input_read(fd, LARGEST_STATEMENT, &contents, &cause))
        die_because(&cause, "cannot read the statement %s", path);
    const char *json =
        string_after(text_string(&contents), "\xef\xbb\xbf") ?: text_string(&contents);
    claim.whole = json_loadb(json, contents.length - (size_t)(json - text_string(&contents)),
                             JSON_REJECT_DUPLICATES, &fault);
    if (!claim.whole)
        die("%s is not a statement: line %d is not valid JSON", path, fault.line);
    if (json_unpack(claim.whole, "{ss ss s[{ss s{ss}}!] so}", "_type", &type, "predicateType",
                    &predicate_type, "subject", "name", &claim.log_name, "digest", "sha256",
                    &claim.digest, "predicate", &claim.predicate) < 0 ||
        !string_equal(type, STATEMENT_TYPE))
        die(NOT_OURS, path);
    bool of_all = string_equal(predicate_type, STATEMENT_RUNS_TYPE);
    if (!of_all && !string_equal(predicate_type, STATEMENT_PREDICATE_TYPE))
        die("%s has the predicate type \"%.80s\", which this agentjail does not know", path,
            predicate_type);
    json_t *first =
        of_all ? json_array_get(json_object_get(claim.predicate, "runs"), 0) : claim.predicate;
    claim.first_run = json_string_value(json_object_get(first, "run"));
    if (!claim.first_run)
        die(NOT_OURS, path);
    claim.run = of_all ? NULL : claim.first_run;
    return claim;
}

/* Beside the statement, as an archive has it; or else where this machine's record says. */
static char *find_log(const struct claim *claim)
{
    static run_records known;
    const char *name = path_name(claim->path);
    autofree char *beside =
        xasprintf("%.*s%s", (int)(name - claim->path), claim->path, path_name(claim->log_name));

    if (*claim->log_name && access(beside, F_OK) == 0)
        return take_memory(&beside);
    known = runs_list(claim->first_run);
    vec_each (run, &known)
        if (string_equal(run->id, claim->first_run) && run->log)
            return xstrdup(run->log);
    die_with_fix(error_of("the log of run %.80s is neither on record here nor beside the statement",
                          claim->first_run),
                 "name it with --log FILE");
}

static bool check_log(const struct claim *claim, const char *log, struct error *error)
{
    struct log_reader reader = {.path = log, .run = claim->run};

    log_reader_open(&reader);
    json_t *again = statement_make(&reader);
    bool same_log = reader.entries > 0 && string_equal(digest_in(again), claim->digest);
    bool same_facts = json_equal(json_object_get(again, "predicate"), claim->predicate);
    log_reader_close(&reader);
    json_decref(again);
    if (!same_log)
        return error_set(error, "the log %s has another SHA-256: one of the two was changed", log);
    return same_facts || error_set(error, "it does not say what the log %s says", log);
}

static bool check(const struct claim *claim, const struct args *args, struct error *error)
{
    bool is_signed = json_object_get(claim->whole, SIGNATURE_FIELD);
    autofree char *signer = is_signed ? signature_check(claim->whole, args->key, error) : NULL;
    struct columns table = {.width = isatty(STDOUT_FILENO) ? stdout_width() : 0};

    if (is_signed && !signer)
        return false;
    if (args->key && !is_signed)
        return error_set(error, "it has no signature");
    autofree char *log = args->log ? xstrdup(args->log) : find_log(claim);
    if (!check_log(claim, log, error))
        return false;

    size_t runs = runs_in_file(log)->count;
    if (claim->run)
        columns_line(&table, STYLE_GOOD, "The statement of run %s matches its log, %s", claim->run,
                     log);
    else
        columns_line(&table, STYLE_GOOD, "The statement of all %zu runs matches their log, %s",
                     runs, log);
    if (claim->run && runs > 1)
        columns_line(&table, STYLE_WARNING, "That file has %zu runs, and it covers only this one.",
                     runs);
    if (!json_is_true(json_object_get(claim->predicate, "complete")))
        columns_line(&table, STYLE_WARNING, "That log is incomplete: more may have happened.");
    if (!is_signed)
        columns_line(&table, STYLE_WARNING, "It is not signed: anyone could have made the two.");
    else
        columns_line(&table, STYLE_GOOD, "Good signature by %s", signer);
    if (is_signed && !args->key)
        columns_line(&table, STYLE_WARNING, "Any key would pass: add --key to demand yours.");
    columns_print(&table);
    return true;
}

static int verify(const struct args *args)
{
    static struct claim claim;
    struct error error;

    claim = read_claim(args->verify);
    if (check(&claim, args, &error))
        return 0;
    report_because(&error, "%s does not verify", args->verify);
    return EXIT_NOT_VERIFIED;
}

int command_attest(const struct args *args)
{
    if (args->verify && args->run)
        die_with_fix(error_of("a statement names its own run, so \"%s\" does not go with --verify",
                              args->run),
                     "if it is the log, write --log before it");
    session_enter();
    return args->verify ? verify(args) : attest(args);
}
