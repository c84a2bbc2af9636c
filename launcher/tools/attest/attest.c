/* SPDX-License-Identifier: MIT */
#include "tools/attest/attest.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/input.h"
#include "base/path.h"
#include "base/table.h"
#include "host/host.h"
#include "policy/history.h"
#include "tools/attest/attest_signature.h"
#include "tools/attest/attest_statement.h"
#include "tools/log/runs.h"

#define NOT_OURS "%s is not a statement that `agentjail attest` made"

enum {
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

/* The run that has this id or prefix. For NULL, the log's only run, or NULL if it has several. */
static const char *run_in_file(const char *path, const char *wanted)
{
    const run_records *runs = runs_in_file(path);

    if (runs->count == 0)
        die("%s is not a log of agentjail: it has no line of any run", path);
    if (wanted)
        return runs_pick(runs, wanted, NULL, "run in that log", NULL)->id;
    return runs->count == 1 ? runs->items[0].id : NULL;
}

json_t *attest_make(const char *run, const char *log, const char *key)
{
    struct log_reader reader = {.path = log};

    if (!reader.path)
        log_reader_choose(&reader, run);
    if (!reader.run)
        reader.run = run_in_file(reader.path, log ? run : NULL);
    log_reader_open(&reader);

    json_t *statement = statement_make(&reader);
    log_reader_warn(&reader);
    log_reader_close(&reader);
    if (reader.entries == 0)
        die_quietly();
    if (reader.run && !reader.ended && history_is_running(reader.run))
        report("run %s is still running: this statement stops verifying once its log grows",
               reader.run);
    if (key)
        signature_add(statement, key);
    return statement;
}

/* A statement that is being checked. The strings belong to `whole`. */
struct statement_file {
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

static struct statement_file read_statement(const char *path)
{
    autoclose int fd = host_open(string_equal(path, "-") ? "/dev/stdin" : path, O_RDONLY, HOST_ANY);
    autotext struct text contents = {0};
    struct statement_file statement = {.path = path};
    const char *type, *predicate_type;
    struct error cause;
    json_error_t fault;

    if (!input_read(fd, LARGEST_STATEMENT, &contents, &cause))
        die_because(&cause, "cannot read the statement %s", path);
    const char *json =
        string_after(text_string(&contents), "\xef\xbb\xbf") ?: text_string(&contents);
    statement.whole = json_loadb(json, contents.length - (size_t)(json - text_string(&contents)),
                                 JSON_REJECT_DUPLICATES, &fault);
    if (!statement.whole)
        die("%s is not a statement: line %d is not valid JSON", path, fault.line);
    if (json_unpack(statement.whole, "{ss ss s[{ss s{ss}}!] so}", "_type", &type, "predicateType",
                    &predicate_type, "subject", "name", &statement.log_name, "digest", "sha256",
                    &statement.digest, "predicate", &statement.predicate) < 0 ||
        !string_equal(type, STATEMENT_TYPE))
        die(NOT_OURS, path);
    bool of_all = string_equal(predicate_type, STATEMENT_RUNS_TYPE);
    if (!of_all && !string_equal(predicate_type, STATEMENT_PREDICATE_TYPE))
        die("%s has the predicate type \"%.80s\", which this agentjail does not know", path,
            predicate_type);
    json_t *first = of_all ? json_array_get(json_object_get(statement.predicate, "runs"), 0)
                           : statement.predicate;
    statement.first_run = json_string_value(json_object_get(first, "run"));
    if (!statement.first_run)
        die(NOT_OURS, path);
    statement.run = of_all ? NULL : statement.first_run;
    return statement;
}

/* Looks beside the statement, where an archive has the log, and then in the run history. */
static char *find_log(const struct statement_file *statement)
{
    static run_records known;
    const char *name = path_name(statement->path);
    autofree char *beside = xasprintf("%.*s%s", (int)(name - statement->path), statement->path,
                                      path_name(statement->log_name));

    if (*statement->log_name && access(beside, F_OK) == 0)
        return take_memory(&beside);
    known = runs_list(statement->first_run);
    vec_each (run, &known)
        if (string_equal(run->id, statement->first_run) && run->log)
            return xstrdup(run->log);
    die_with_fix(error_of("the log of run %.80s is neither on record here nor beside the statement",
                          statement->first_run),
                 "name it with --log FILE");
}

static bool check_log(const struct statement_file *statement, const char *log, struct error *error)
{
    struct log_reader reader = {.path = log, .run = statement->run};

    log_reader_open(&reader);
    json_t *again = statement_make(&reader);
    bool same_log = reader.entries > 0 && string_equal(digest_in(again), statement->digest);
    bool same_facts = json_equal(json_object_get(again, "predicate"), statement->predicate);
    log_reader_close(&reader);
    json_decref(again);
    if (!same_log)
        return error_set(error, "the log %s has another SHA-256: one of the two was changed", log);
    return same_facts || error_set(error, "it does not say what the log %s says", log);
}

bool attest_verify(const char *path, const char *log, const char *key, struct attest_result *result,
                   struct error *error)
{
    static struct statement_file statement;

    statement = read_statement(path);
    *result = (struct attest_result){
        .run = statement.run,
        .complete = json_is_true(json_object_get(statement.predicate, "complete"))};
    if (json_object_get(statement.whole, SIGNATURE_FIELD)) {
        if (!(result->signer = signature_check(statement.whole, key, error)))
            return false;
    } else if (key) {
        return error_set(error, "it has no signature");
    }
    result->log = log ?: find_log(&statement);
    if (!check_log(&statement, result->log, error))
        return false;
    result->runs_in_log = runs_in_file(result->log)->count;
    return true;
}
