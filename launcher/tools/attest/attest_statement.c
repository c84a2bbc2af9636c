/* SPDX-License-Identifier: MIT */
#include "tools/attest/attest_statement.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/report.h"
#include "base/table.h"
#include "tools/attest/attest_tool.h"

/* Until the end, the three lists are objects, keyed by what makes an item distinct. */
struct tally {
    json_t *predicate;
    json_t *secrets;
    json_t *destinations;
    json_t *refused;
    bool ended;
};

struct tallies {
    VEC(struct tally *) in_order;
    struct table by_run;
};

static json_t *string_of(const struct entry *entry, const char *key)
{
    return json_string(entry_get(entry, key)) ?: json_null();
}

static json_t *number_of(const struct entry *entry, const char *key)
{
    return entry_get(entry, key) ? json_integer((json_int_t)entry_number(entry, key)) : json_null();
}

static void increase(json_t *object, const char *key, uint64_t amount)
{
    json_t *number = json_object_get(object, key);
    uint64_t sum = (uint64_t)json_integer_value(number) + amount;

    json_integer_set(number, sum > INT64_MAX ? INT64_MAX : (json_int_t)sum);
}

static void add_once(json_t *list, const char *string)
{
    json_t *item;
    size_t index;

    json_array_foreach(list, index, item)
    {
        if (string_equal(json_string_value(item), string))
            return;
    }
    json_array_append_new(list, json_string(string));
}

static json_t *secret_named(const struct tally *tally, const char *name)
{
    if (!json_object_get(tally->secrets, name))
        json_object_set_new(tally->secrets, name,
                            json_pack("{ss s[] sn sn sn sn si si si si si}", "name", name, "hosts",
                                      "source", "ttl_ms", "from", "until", "minted", 0, "used", 0,
                                      "refused", 0, "expired", 0, "revoked", 0));
    return json_object_get(tally->secrets, name);
}

static void on_start(const struct tally *tally, const struct entry *entry)
{
    static const char *const copied[] = {"command", "policy", "layers"};

    json_object_set_new(tally->predicate, "started", string_of(entry, "time"));
    json_object_set_new(tally->predicate, "workspace", string_of(entry, "workspace"));
    json_object_set_new(tally->predicate, "profile", string_of(entry, "profile"));
    for (size_t i = 0; i < ARRAY_LEN(copied); i++)
        json_object_set(tally->predicate, copied[i],
                        json_object_get(entry->tree, copied[i]) ?: json_null());
}

static void on_end(const struct tally *tally, const struct entry *entry)
{
    json_object_set_new(tally->predicate, "ended", string_of(entry, "time"));
    json_object_set_new(tally->predicate, "status", number_of(entry, "status"));
    increase(tally->predicate, "lost_lines", entry_number(entry, "lost_lines"));
}

static void on_secret(const struct tally *tally, const struct entry *entry)
{
    json_t *secret = secret_named(tally, entry_get(entry, "name") ?: "");
    const char *action = entry_get(entry, "action") ?: "";

    increase(secret, action, entry_times(entry));
    if (string_equal(action, "minted")) {
        autofree char *hosts = xstrdup(entry_get(entry, "hosts") ?: "");

        for (char *rest = hosts, *host; (host = strsep(&rest, " "));) {
            host[strlen(host) - string_ends_with(host, ",")] = '\0';
            if (*host)
                add_once(json_object_get(secret, "hosts"), host);
        }
        json_object_set_new(secret, "source", string_of(entry, "source"));
        json_object_set_new(secret, "ttl_ms", number_of(entry, "ttl_ms"));
        json_object_set_new(secret, "until", json_null());
        if (json_is_null(json_object_get(secret, "from")))
            json_object_set_new(secret, "from", string_of(entry, "time"));
    } else if (string_equal(action, "expired") && json_is_null(json_object_get(secret, "until"))) {
        json_object_set_new(secret, "until", string_of(entry, "time"));
    }
}

static void on_traffic(const struct tally *tally, const struct entry *entry)
{
    static struct text key;
    bool refusal = entry_is_refusal(entry);
    json_t *list = refusal ? tally->refused : tally->destinations;

    text_clear(&key);
    entry_add_destination(entry, &key);
    json_t *item = json_object_get(list, key.data);
    if (!item) {
        item = json_pack("{so so}", "host",
                         string_of(entry, entry_get(entry, "host") ? "host" : "address"), "port",
                         number_of(entry, "port"));
        json_object_update_new(item, refusal ? json_pack("{si}", "count", 0)
                                             : json_pack("{si si si si}", "connections", 0, "open",
                                                         0, "bytes_out", 0, "bytes_in", 0));
        json_object_set_new(list, key.data, item);
    }
    if (refusal) {
        increase(item, "count", entry_times(entry));
    } else if (string_equal(entry->event, "connect")) {
        increase(item, "connections", 1);
        increase(item, "open", 1);
    } else {
        json_t *open = json_object_get(item, "open");
        json_integer_set(open, json_integer_value(open) - (json_integer_value(open) > 0));
        increase(item, "bytes_out", entry_number(entry, "bytes_out"));
        increase(item, "bytes_in", entry_number(entry, "bytes_in"));
    }
}

static void count(const struct tally *tally, const struct entry *entry)
{
    const char *event = entry->event;

    if (string_equal(event, "secret"))
        on_secret(tally, entry);
    else if (string_equal(event, "connect") || string_equal(event, "close") ||
             entry_is_refusal(entry))
        on_traffic(tally, entry);
    else if (string_equal(event, "start"))
        on_start(tally, entry);
    else if (string_equal(event, "exit"))
        on_end(tally, entry);
    else if (string_equal(event, "policy"))
        json_array_append_new(json_object_get(tally->predicate, "policy_changes"),
                              json_pack("{so so}", "time", string_of(entry, "time"), "change",
                                        string_of(entry, "change")));
    else if (string_equal(event, "guard"))
        increase(tally->predicate, "guard_events", 1);
}

static void add_list(json_t *predicate, const char *name, json_t *by_key)
{
    json_t *list = json_array();
    const char *key;
    json_t *item;

    json_object_foreach(by_key, key, item)
    {
        json_array_append(list, item);
    }
    json_object_set_new(predicate, name, list);
    json_decref(by_key);
}

/* A secret that did not expire could be used for as long as the run lasted. */
static void settle_lifetimes(const struct tally *tally)
{
    const char *name;
    json_t *secret;

    json_object_foreach(tally->secrets, name, secret)
    {
        if (json_is_null(json_object_get(secret, "until")))
            json_object_set(secret, "until", json_object_get(tally->predicate, "ended"));
    }
}

static struct tally *tally_of(struct tallies *tallies, const char *run)
{
    struct tally *tally = table_get_string(&tallies->by_run, run);

    if (tally)
        return tally;
    tally = xcalloc(1, sizeof(*tally));
    *tally = (struct tally){json_pack("{ss sb si sn sn sn sn sn sn sn sn s[] si}", "run", run,
                                      "complete", 0, "lost_lines", 0, "started", "ended", "status",
                                      "command", "workspace", "profile", "layers", "policy",
                                      "policy_changes", "guard_events", 0),
                            json_object(), json_object(), json_object(), false};
    if (!tally->predicate)
        die("\"%s\" is not a run's id", run);
    table_put_string(&tallies->by_run, run, tally);
    vec_push(&tallies->in_order, tally);
    return tally;
}

/* Returns whether the run's record is complete. */
static bool conclude(const struct tally *tally, bool damaged)
{
    bool complete = tally->ended && !damaged &&
                    !json_is_null(json_object_get(tally->predicate, "started")) &&
                    json_integer_value(json_object_get(tally->predicate, "lost_lines")) == 0;

    json_object_set_new(tally->predicate, "complete", json_boolean(complete));
    settle_lifetimes(tally);
    add_list(tally->predicate, "secrets", tally->secrets);
    add_list(tally->predicate, "destinations", tally->destinations);
    add_list(tally->predicate, "refused", tally->refused);
    return complete;
}

static json_t *read_predicate(struct log_reader *reader)
{
    struct tallies tallies = {0};
    json_t *runs = json_array();
    bool complete = true;

    if (reader->run)
        tally_of(&tallies, reader->run);
    while (log_reader_next(reader)) {
        const struct entry *entry = &reader->entry;
        struct tally *tally = tally_of(&tallies, reader->run ?: entry_get(entry, "run") ?: "");

        count(tally, entry);
        if (string_equal(entry->event, "start") || string_equal(entry->event, "exit"))
            tally->ended = string_equal(entry->event, "exit");
    }
    vec_each (tally, &tallies.in_order) {
        complete &= conclude(*tally, reader->damaged > 0);
        json_array_append_new(runs, (*tally)->predicate);
    }
    table_free(&tallies.by_run, free);
    free(tallies.in_order.items);

    json_t *predicate = reader->run ? json_incref(json_array_get(runs, 0))
                                    : json_pack("{sb sO}", "complete", complete, "runs", runs);
    json_decref(runs);
    return predicate;
}

json_t *statement_make(struct log_reader *reader)
{
    autofree char *name = string_escaped(path_name(reader->path));

    tool_digest_start();
    reader->on_bytes = tool_digest_add;
    json_t *predicate = read_predicate(reader);
    autofree char *digest = tool_digest_finish();
    return json_pack("{ss s[{ss s{ss}}] ss so}", "_type", STATEMENT_TYPE, "subject", "name", name,
                     "digest", "sha256", digest, "predicateType",
                     reader->run ? STATEMENT_PREDICATE_TYPE : STATEMENT_RUNS_TYPE, "predicate",
                     predicate);
}
