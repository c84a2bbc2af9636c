/* SPDX-License-Identifier: MIT */
#include "plan/mask.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "host/host.h"
#include "host/places.h"
#include "policy/broker.h"
#include "policy/difference.h"
#include "policy/placeholders.h"
#include "policy/provider.h"
#include "policy/secret_value.h"

enum {
    SCAN_MS = 10000,
    REPLY_BYTES = 16 << 20,
    MAX_TOKENS = 4096,
    /* Past this many secrets, the rest are kept for tokens whose hosts are allowed. */
    IDLE_SECRETS = SECRET_MAX_COUNT / 2,
    /* A shorter value could be an ordinary word. */
    SHORTEST_CONCEALED = 12,
};

static mask_tokens all;

const mask_tokens *mask_list(void)
{
    return &all;
}

/* In a project's .env only the known shapes count. */
static const struct token_shape *shape_at(const struct mask_job *job, uint32_t pattern)
{
    vec_each (shape, token_shape_list(job->policy))
        if (!(shape->from_secret && job->file == TOKEN_FILE_DOTENV) && --pattern == 0)
            return shape;
    return NULL;
}

/* The bytes go by descriptor, since a request's buffers would leave copies in this process. */
bool mask_find(const struct mask_job *job, const struct text *bytes, token_ranges *found,
               struct error *error)
{
    autoclose int file = memfd_create("tokens", MFD_CLOEXEC);
    autotext struct text request = {0};
    size_t end = 0;

    if (file < 0 || !file_write_all(file, bytes->data, bytes->length) ||
        lseek(file, 0, SEEK_SET) < 0)
        return error_set(error, "%s", strerror(errno));
    vec_each (shape, token_shape_list(job->policy))
        if (!(shape->from_secret && job->file == TOKEN_FILE_DOTENV))
            record_add(&request, &token_pattern_record,
                       &(struct token_pattern_wanted){shape->text, shape->is_name, shape->least});
    record_add(&request, &token_request_record, &(struct token_request){job->file});
    if (!scan_run(job->scanner, &(struct scan_job){.type = SCANNER_TOKENS,
                                                   .request = &request,
                                                   .fds = {{file}, 1},
                                                   .limit_ms = SCAN_MS,
                                                   .limit_bytes = REPLY_BYTES})) {
        *error = job->scanner->error;
        return false;
    }
    struct reader reply = scan_reply(job->scanner);
    for (struct token_found one; record_take(&reply, &token_found_record, &one); end = one.end) {
        reply.failed |= one.start < end || one.end <= one.start || one.end > bytes->length ||
                        memchr(bytes->data + one.start, '\0', one.end - one.start);
        vec_push(found, one);
    }
    return record_all_taken(&reply) || error_set(error, "the scanner's reply is malformed");
}

static bool is_taken(const char *name)
{
    vec_each (token, &all)
        if (string_equal((*token)->name, name))
            return true;
    return false;
}

/* A kept home's placeholders are stored under these names, which therefore have no blank. */
static char *unused_name(const struct mask_job *job, const char *key)
{
    autofree char *file = places_abbreviate(job->path, job->policy->workspace);
    autofree char *joined = xasprintf("%s:%s", file, key);
    autofree char *stem = string_escaped(joined);

    for (char *blank; (blank = strchr(stem, ' '));)
        *blank = '_';
    char *name = xstrdup(stem);
    for (unsigned number = 2; is_taken(name); number++) {
        free(name);
        name = xasprintf("%s_%u", stem, number);
    }
    return name;
}

/* A token that the run has as a secret anyway was not planted, wherever else it stands. */
static enum secret_standing standing_of(const struct mask_job *job, const struct mask_token *token)
{
    const struct token_shape *shape = shape_at(job, token->pattern);

    if (shape && shape->is_vouched_for)
        return SECRET_TOLERANT;
    vec_each (secret, &job->policy->secrets)
        if ((*secret)->standing != SECRET_SUSPECT && string_equal((*secret)->value, token->value))
            return SECRET_TOLERANT;
    return host_trusts(job->path, HOST_TRUSTED, NULL) ? SECRET_TOLERANT : SECRET_SUSPECT;
}

static enum mask_fate broker(const struct mask_job *job, const struct mask_token *token,
                             const char *hosts)
{
    autofree char *origin = places_abbreviate(job->path, job->policy->workspace);
    struct credential credential = {
        token->name, token->value,       hosts,
        origin,      token->placeholder, .standing = standing_of(job, token)};
    bool is_wanted = broker_hosts_are_allowed(job->policy, hosts);
    struct error error = error_of("the run has many secrets");

    if ((is_wanted || job->policy->secrets.count < IDLE_SECRETS) &&
        broker_add(job->policy, credential, &error))
        return MASK_BROKERED;
    difference_add(is_wanted ? DIFFERENCE_WARNS : DIFFERENCE_LISTED, job->path,
                   error_of("%s is a placeholder that works nowhere: %s", token->name, error.what),
                   "allow its host from the start, and remove tokens that are not in use");
    return MASK_WITHHELD;
}

static enum mask_fate decide(const struct mask_job *job, const struct mask_token *token,
                             const struct token_found *found, const struct token_shape *shape)
{
    const char *known = shape ? shape->hosts : "";
    const char *site = found->site && !strpbrk(found->site, "${,") ? found->site : "";
    autofree char *hosts = xasprintf("%s%s%s", site, *site && *known ? "," : "", known);

    if (shape && shape->use == TOKEN_STAYS_REAL)
        return MASK_LEFT_REAL;
    if (job->boxed)
        return MASK_WITHHELD;
    if (!*hosts) {
        difference_add(DIFFERENCE_WARNS, job->path,
                       error_of("%s is a placeholder that works nowhere, as its host is not known",
                                token->name),
                       "add \"token-shape = %s= to HOST\" to your agentjail.conf, or "
                       "\"token-shape = %s= stays real\"",
                       found->name, found->name);
        return MASK_WITHHELD;
    }
    if (!found->not_in_header && (!shape || shape->use == TOKEN_SENT))
        return broker(job, token, hosts);
    if (broker_hosts_are_allowed(job->policy, hosts))
        return MASK_LEFT_REAL;
    difference_add(
        DIFFERENCE_LISTED, job->path,
        error_of("%s cannot be brokered, so it is a placeholder that works nowhere", token->name),
        "a run that allows %s from its start gets the real value", hosts);
    return MASK_WITHHELD;
}

static const struct mask_token *token_for(const struct mask_job *job,
                                          const struct token_found *found, const char *value)
{
    bool in_dotenv = job->file == TOKEN_FILE_DOTENV;
    const struct token_shape *shape = shape_at(job, found->pattern);

    vec_each (known, &all)
        if (in_dotenv && (*known)->in_dotenv && (*known)->pattern == found->pattern &&
            string_equal((*known)->value, value))
            return *known;
    if (all.count == MAX_TOKENS)
        return NULL;
    struct mask_token *token = xcalloc(1, sizeof(*token));
    *token = (struct mask_token){unused_name(job, found->name), secret_value_keep(value),
                                 .pattern = found->pattern, .in_dotenv = in_dotenv};
    vec_push(&all, token);
    /* A gateway's key may have a vendor's shape, and must not go to that vendor. */
    const struct secret *key = job->boxed ? NULL : provider_find_key(value);
    if (key) {
        token->placeholder = xstrdup(key->placeholder);
        token->fate = MASK_BROKERED;
        return token;
    }
    token->placeholder = placeholders_choose(job->policy, token->name, value);
    /* The placeholder must have the token's shape, for the clients that check it. */
    if (shape && !shape->is_name && string_after(value, shape->text))
        memcpy(token->placeholder, value, strlen(shape->text));
    token->fate = decide(job, token, found, shape);
    return token;
}

static bool needs_mask(const struct mask_job *job, const struct token_found *found,
                       const char *value)
{
    if (job->boxed)
        return !memmem(job->boxed->data, job->boxed->length, value, strlen(value));
    if (!placeholders_occur_in(job->policy, value))
        return true;
    autofree char *file = places_abbreviate(job->path, job->policy->workspace);
    difference_add(DIFFERENCE_WARNS, job->path,
                   error_of("%s in %s is a placeholder that a box copied there", found->name, file),
                   "put the real value there, if you use that file outside a box");
    return false;
}

bool mask_text(const struct mask_job *job, const struct text *bytes, struct text *masked,
               bool *changed, struct error *error)
{
    token_ranges found = {0};
    bool done = mask_find(job, bytes, &found, error);
    size_t copied = 0;

    *changed = false;
    for (const struct token_found *one = found.items;
         done && one && one < found.items + found.count; one++) {
        autowiped char *value = xstrndup(bytes->data + one->start, one->end - one->start);

        if (!needs_mask(job, one, value))
            continue;
        const struct mask_token *token = token_for(job, one, value);
        done = token || error_set(error, "a run's files may hold %d tokens at most", MAX_TOKENS);
        if (!token || token->fate == MASK_LEFT_REAL)
            continue;
        text_add_bytes(masked, bytes->data + copied, one->start - copied);
        text_add(masked, token->placeholder);
        copied = one->end;
        *changed = true;
    }
    if (done)
        text_add_bytes(masked, text_string(bytes) + copied, bytes->length - copied);
    free(found.items);
    return done;
}

bool mask_conceal(struct text *text)
{
    bool changed = false;

    vec_each (item, &all) {
        const struct mask_token *token = *item;
        autofree char *clean =
            token->fate == MASK_LEFT_REAL || strlen(token->value) < SHORTEST_CONCEALED
                ? NULL
                : secret_value_replace(text_string(text), token->value, token->placeholder);

        if (clean) {
            text_free(text);
            text_add(text, clean);
            changed = true;
        }
    }
    return changed;
}
