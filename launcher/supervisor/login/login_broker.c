/* SPDX-License-Identifier: MIT */
#include "supervisor/login/login_broker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/loop.h"
#include "policy/clauses.h"
#include "policy/placeholders.h"
#include "policy/provider.h"
#include "supervisor/home/home_store.h"
#include "supervisor/login/login_file.h"
#include "supervisor/login/login_keychain.h"
#include "supervisor/login/login_scrub.h"
#include "supervisor/login/sign_in.h"
#include "supervisor/protect/findings.h"

enum {
    MAX_ACCOUNTS = 256,
    MAX_SUMMARY = 1024,
    WRITER_MS = 500, /* how long a start waits for an agent that is saving the real file */
    WRITER_POLL_MS = 10,
};

static void set_text(struct text *text, const struct text *contents)
{
    text_free(text);
    text_add_bytes(text, text_string(contents), contents->length);
}

static void set_string(char **string, const char *value)
{
    free(*string);
    *string = value ? xstrdup(value) : NULL;
}

static void warn(struct login_broker *broker, const struct error *cause)
{
    if (!broker->warned)
        report_because(cause, "cannot check the login ~/%s", broker->paths.file);
    broker->warned = true;
}

static bool ask(const struct login_broker *broker, struct scan *scan, struct login_task task,
                struct login_result *result, struct reader *rest)
{
    task.file = broker->paths.file;
    return login_file_ask(scan, &broker->rules, task, result, rest);
}

static bool is_keychain(const struct login_broker *broker)
{
    return broker->tokens.spec->keychain_hosts != NULL;
}

static struct broker_account *account_for(struct login_broker *broker,
                                          const struct login_account *found)
{
    struct error error;

    vec_each (known, &broker->accounts)
        if (string_equal((*known)->entry, found->entry) && string_equal((*known)->url, found->url))
            return *known;
    if (broker->accounts.count == MAX_ACCOUNTS)
        return NULL;
    struct broker_account *account = xcalloc(1, sizeof(*account));
    *account = (struct broker_account){.entry = xstrdup(found->entry),
                                       .oauth = found->oauth,
                                       .url = xstrdup(found->url),
                                       .placeholder = xstrdup(found->placeholder),
                                       .known = login_file_digest(found->access_token)};
    if (!login_spec_add_endpoint(broker->tokens.spec, found->url, &account->requests, &error))
        report_because(&error, "%s of the login ~/%s cannot be refreshed in the box", found->entry,
                       broker->paths.file);
    vec_push(&broker->accounts, account);
    return account;
}

static void load_accounts(struct login_broker *broker, struct reader records)
{
    vec_each (account, &broker->accounts)
        release_memory(&(*account)->answer);
    for (struct login_account found; record_take(&records, &login_account_record, &found);) {
        struct broker_account *account = account_for(broker, &found);

        if (account) {
            set_string(&account->answer, found.answer);
            account->access = login_file_digest(found.access_token);
        }
    }
}

static void forget_sign_in(struct login_broker *broker)
{
    text_free(&broker->given);
    release_memory(&broker->given_entry);
    release_memory(&broker->waiting);
    broker->adopted = 0;
    login_tokens_resume(&broker->tokens);
}

/* A file that cannot be parsed is being written, or damaged. The tokens stay as they were. */
static bool load(struct login_broker *broker, struct scan *scan, const struct login_file *real)
{
    struct login_result result = {.form = LOGIN_SIGNED_OUT};
    struct reader records = {0};
    autotext struct text reply = {0};
    /* The first look is never skipped, so a missing file has a digest here too. */
    uint64_t digest = real->digest ?: 2;

    if (digest == broker->real_digest)
        return true;
    if (digest == broker->broken_digest || (real->has_writer && real->contents.length == 0))
        return false;
    if (real->contents.length > 0 && is_keychain(broker)) {
        if (!login_keychain_mask(&broker->tokens, &real->contents, &reply, &result, &records,
                                 &scan->error)) {
            if (!real->has_writer) {
                warn(broker, &scan->error);
                broker->broken_digest = digest;
            }
            return false;
        }
    } else if (real->contents.length > 0 &&
               !ask(broker, scan, (struct login_task){.action = LOGIN_MASK, .real = real->contents},
                    &result, &records)) {
        warn(broker, &scan->error);
        return false;
    }
    if (real->unreadable || result.form == LOGIN_BROKEN) {
        struct error cause;

        error_set_with_fix(&cause, error_of("it is no JSON object of at most 256 KiB"),
                           "sign in again outside the box");
        if (real->has_writer)
            return false;
        warn(broker, &cause);
        broker->broken_digest = digest;
        return false;
    }
    if (broker->adopted && real->digest != broker->adopted)
        forget_sign_in(broker);
    broker->may_sign_in &= result.form == LOGIN_SIGNED_OUT;
    broker->real_digest = digest;
    broker->boxed_digest = 0;
    broker->must_fill = true;
    set_text(&broker->masked, &result.contents);
    load_accounts(broker, records);
    login_tokens_load(&broker->tokens, records);
    return true;
}

static void summarize(struct login_broker *broker, struct reader fields)
{
    autotext struct text summary = {0};

    for (struct login_field field; record_take(&fields, &login_field_record, &field);) {
        autofree char *path = xasprintf("%s: %s", broker->paths.real, field.name);

        if (field.news == LOGIN_FIELD_WITHHELD) {
            findings_add(path, "changed", LOGIN_PINNED);
            broker->has_own_tokens = true;
        } else if (summary.length < MAX_SUMMARY) {
            text_printf(&summary, "%s%s", summary.length ? ", " : "", field.name);
        }
    }
    if (summary.length > 0)
        set_string(&broker->summary, summary.data);
}

static bool adopt(struct login_broker *broker, const struct login_file *real,
                  const struct text *contents)
{
    autoclose int folder = login_file_lock(broker->paths.real, LOGIN_LOCK_MS);

    if (folder < 0 || !login_file_write(folder, broker->paths.real, real->digest, contents)) {
        struct error cause = error_of("it cannot be written: %s", strerror(errno));

        if (errno != EAGAIN)
            warn(broker, &cause);
        return false;
    }
    findings_add(broker->paths.real, "changed", LOGIN_FIRST);
    broker->adopted = home_store_digest(contents->data, contents->length);
    /* An agent goes on sending a key that was typed into it. */
    if (broker->has_own_tokens)
        login_tokens_tolerate(&broker->tokens);
    return true;
}

static void offer(struct login_broker *broker, const struct text *proposal)
{
    uint64_t digest = home_store_digest(proposal->data, proposal->length);

    if (digest == broker->proposed)
        return;
    char *id = sign_in_save(&(struct sign_in){broker->paths.real, broker->paths.file,
                                              broker->tokens.policy->workspace,
                                              broker->summary ?: "", broker->rules, *proposal});
    if (!id) {
        struct error cause = error_of("the box's sign-in cannot be kept: %s", strerror(errno));

        warn(broker, &cause);
        return;
    }
    if (broker->waiting)
        sign_in_discard(broker->waiting);
    free(broker->waiting);
    broker->waiting = id;
    broker->proposed = digest;
}

/* An agent may save the key that it was given. That is no sign-in, and is useless outside. */
static bool has_other_placeholder(const struct login_broker *broker, const struct login_file *boxed)
{
    autofree char *rest = xstrdup(text_string(&boxed->contents));

    for (char *mark = rest; (mark = strstr(mark, LOGIN_MARK));)
        *mark = '?';
    return placeholders_occur_in(broker->tokens.policy, rest);
}

/* Looks for a sign-in in the box's file. False if the real file has to be loaded again. */
static bool examine(struct login_broker *broker, struct scan *scan, const struct login_file *real,
                    const struct login_file *boxed)
{
    struct login_task task = {
        .action = LOGIN_ADOPT, .real = real->contents, .given = broker->given};
    struct login_result result;
    struct reader fields;
    uint64_t digest = boxed->digest ?: 2;

    if (digest == broker->boxed_digest || is_keychain(broker))
        return true;
    if (!string_equal(text_string(&boxed->contents), text_string(&broker->masked)) &&
        !has_other_placeholder(broker, boxed))
        task.boxed = boxed->contents;
    broker->boxed_digest = digest;
    broker->has_own_tokens = false;
    if (task.boxed.length + task.given.length == 0)
        return true;
    if (!ask(broker, scan, task, &result, &fields)) {
        warn(broker, &scan->error);
        return true;
    }
    summarize(broker, fields);
    broker->has_own_tokens |= result.contents.length > 0 && task.given.length == 0;
    if (result.contents.length == 0)
        return true;
    if (!broker->may_sign_in && !(broker->adopted && task.given.length > 0)) {
        offer(broker, &result.proposal);
        return true;
    }
    if (!adopt(broker, real, &result.contents))
        broker->boxed_digest = 0;
    return false;
}

/* Makes the box's file the real one's image. Without a real one, a saved placeholder may stay. */
static bool fill(struct login_broker *broker, const struct login_file *boxed)
{
    broker->must_fill = false;
    if (broker->masked.length == 0) {
        const char *contents = text_string(&boxed->contents);

        /* A key that was typed into a box's keychain has no other place. */
        if (is_keychain(broker) ? string_after(contents, LOGIN_KEYCHAIN_MARK) != NULL
                                : !boxed->missing && (strstr(contents, LOGIN_MARK) ||
                                                      !has_other_placeholder(broker, boxed)))
            login_file_remove_boxed(broker->home, broker->paths.file);
        return true;
    }
    return string_equal(text_string(&boxed->contents), broker->masked.data) ||
           home_store_write(broker->home, broker->paths.file, &broker->masked, 0600);
}

static bool follow(struct login_broker *broker, struct scan *scan)
{
    if (broker->waiting && !sign_in_waits(broker->waiting)) {
        forget_sign_in(broker);
        broker->real_digest = 0;
    }
    autologin struct login_file real = login_file_read_real(broker->paths.real);
    if (!load(broker, scan, &real))
        return false;
    autologin struct login_file boxed = login_file_read_boxed(broker->home, broker->paths.file);
    if (!examine(broker, scan, &real, &boxed))
        return false;
    /* gVisor keeps a written file open, so one that ends as JSON does counts as finished. */
    const char *contents = text_string(&boxed.contents);
    bool is_finished =
        !boxed.has_writer || string_ends_with(contents, "}") || string_ends_with(contents, "}\n");
    if (broker->must_fill && is_finished && !broker->has_own_tokens && broker->given.length == 0)
        fill(broker, &boxed);
    return true;
}

bool login_broker_sync(struct login_broker *broker)
{
    autoscan struct scan scan = {0};
    bool settled = false;

    /* A new value lets waiting requests go on, and one of those may want another. */
    if (broker->is_busy)
        return false;
    broker->is_busy = true;
    for (int round = 0; round < 2 && !settled; round++)
        settled = follow(broker, &scan);
    broker->is_busy = false;
    return settled;
}

static void on_reload(struct login_tokens *tokens)
{
    login_broker_sync(CONTAINER_OF(tokens, struct login_broker, tokens));
}

static void on_used_long(struct login_tokens *tokens, uint64_t digest)
{
    vec_each (account, &CONTAINER_OF(tokens, struct login_broker, tokens)->accounts)
        if ((*account)->access == digest)
            (*account)->known = digest;
}

static bool declares_key(const struct line *line, const char *name)
{
    if (line->option->apply == secret_declare)
        return string_after(line->value, name) && line->value[strlen(name)] == '@';
    if (line->option->apply != provider_check_line)
        return false;
    autoclauses struct clauses clauses = clauses_split(line->value);
    autofree char *word = xasprintf("$%s", name);
    return strings_contain(&clauses.words[CLAUSE_KEY], word);
}

/* Whether the user hands the box the real value of one of the profile's keys. */
static bool passes_own_key(const struct policy *policy)
{
    vec_each (variable, &policy->variables) {
        if (variable->layer <= LAYER_PROFILE)
            continue;
        vec_each (line, &policy->lines)
            if (line->layer == LAYER_PROFILE && declares_key(line, variable->name))
                return true;
    }
    return false;
}

struct login_broker *login_broker_start(const struct policy *policy, struct login_spec *spec,
                                        struct home_copy paths, int home)
{
    struct login_broker *broker = xcalloc(1, sizeof(*broker));
    autoscan struct scan scan = {0};

    *broker = (struct login_broker){
        .tokens = {policy, spec, paths.file, on_reload, on_used_long,
                   .is_tolerant = passes_own_key(policy)},
        .paths = paths,
        .home = home,
        .may_sign_in = true,
    };
    /* A box that is held to a key must not let the next one use a stranger's account. */
    vec_each (secret, &policy->secrets)
        broker->may_sign_in &= !secret_is_profiles(*secret);
    login_spec_describe(policy, spec, &broker->rules);
    /* A run that copies this login, as older releases do, must never take the box's for it. */
    placeholders_remember(policy, "login", LOGIN_MARK);
    login_scrub(policy, &paths, !is_keychain(broker));

    autologin struct login_file real = login_file_read_real(paths.real);
    for (int waited = 0; real.has_writer && waited < WRITER_MS; waited += WRITER_POLL_MS) {
        loop_turn_urgent(-1, 0, WRITER_POLL_MS);
        login_file_free(&real);
        real = login_file_read_real(paths.real);
    }
    autologin struct login_file boxed = login_file_read_boxed(home, paths.file);
    broker->may_sign_in &= load(broker, &scan, &real);
    if (!fill(broker, &boxed))
        die_errno("cannot give the box its ~/%s", paths.file);
    return broker;
}

void login_broker_finish(struct login_broker *broker)
{
    login_broker_sync(broker);
    autologin struct login_file boxed = login_file_read_boxed(broker->home, broker->paths.file);
    if (is_keychain(broker) && broker->masked.length > 0 &&
        !string_equal(text_string(&boxed.contents), broker->masked.data))
        report_with_fix(error_of("the box's changes to ~/%s are not kept", broker->paths.file),
                        "to change your key, enter it outside the box");
    if (!fill(broker, &boxed))
        report_errno("cannot clear the box's ~/%s of tokens", broker->paths.file);
    if (!broker->waiting)
        return;
    findings_log_reason(broker->paths.real, "held", "a sign-in waits for consent");
    report_with_fix(error_of("the box signed in (%s), and ~/%s is unchanged until you agree",
                             broker->summary, broker->paths.file),
                    "if that was you, `agentjail sign-in --accept %s`; if not, --discard it",
                    broker->waiting);
}

char *login_broker_sign_in(struct login_broker *broker, unsigned oauth, const char *reply,
                           struct error *error)
{
    const char *entry = broker->tokens.spec->endpoints.items[oauth].oauth.entry;
    struct login_task task = {.action = LOGIN_STORE,
                              .given = {(char *)reply, strlen(reply), 0},
                              .entry = entry,
                              .oauth = oauth};
    autotext struct text given = {0};
    autoscan struct scan scan = {0};
    struct login_account account;
    struct login_result result;
    struct reader records;

    login_broker_sync(broker);
    bool stored = ask(broker, &scan, task, &result, &records);
    if (stored)
        set_text(&given, &result.contents);
    task = (struct login_task){.action = LOGIN_MASK, .real = given};
    if (!stored || !ask(broker, &scan, task, &result, &records)) {
        *error = scan.error;
        return NULL;
    }
    if (!record_take(&records, &login_account_record, &account)) {
        error_set(error, "the server's reply is too long");
        return NULL;
    }
    set_text(&broker->given, &given);
    set_string(&broker->given_entry, entry);
    broker->adopted = broker->boxed_digest = 0;
    if (!broker->may_sign_in)
        login_tokens_suspend(&broker->tokens, records);
    login_broker_sync(broker);
    return xstrdup(account.answer);
}

bool login_broker_awaits_consent(const struct login_broker *broker, const char *entry)
{
    return broker->waiting && broker->given_entry && string_equal(broker->given_entry, entry);
}
