/* SPDX-License-Identifier: MIT */
#include "scanner/token_jobs.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "formats/git/git_config.h"
#include "formats/git/git_url.h"
#include "formats/tokens.h"
#include "proto/token_proto.h"
#include "scanner/reply.h"

enum {
    LONGEST_SCHEME = 10,
};

struct git_search {
    const char *bytes;
    char *remote; /* the URL for which a header with none of its own is taken to be */
};

static bool is_web(const char *url)
{
    return url && (string_after(url, "https://") || string_after(url, "http://")) &&
           strlen(url) < TOKEN_MAX_TEXT;
}

static void note_remote(const struct git_piece *piece, void *context)
{
    struct git_search *search = context;
    const char *key = piece->setting.key;

    if (fnmatch("remote.*.url", key, 0) == 0 && is_web(piece->setting.value) &&
        (!search->remote || string_equal(key, "remote.origin.url"))) {
        free(search->remote);
        search->remote = git_url_redacted(piece->setting.value);
    }
}

/* A token that the file spells with escapes has no range of its own, and is left out. */
static void send_git_token(const struct git_search *search, const struct git_piece *piece,
                           const char *token, size_t length, struct token_found found)
{
    const char *at = memmem(search->bytes + piece->start, piece->end - piece->start, token, length);

    if (!at || length == 0 || (found.site && !is_web(found.site)) ||
        strlen(found.name) >= TOKEN_MAX_TEXT)
        return;
    found.start = (uint32_t)(at - search->bytes);
    found.end = found.start + (uint32_t)length;
    reply_add(&token_found_record, &found);
}

/* A header's value is the token, but for a scheme such as "Bearer". */
static const char *token_in(const char *value)
{
    const char *start = value + strspn(value, " ");
    const char *after = start;

    while (isalpha((unsigned char)*after) && after - start < LONGEST_SCHEME)
        after++;
    return *after == ' ' ? after + strspn(after, " ") : start;
}

static void visit_git(const struct git_piece *piece, void *context)
{
    const struct git_search *search = context;
    const char *key = piece->setting.key;
    const char *value = piece->setting.value;

    if (piece->heading || !value)
        return;
    if (fnmatch("http.*extraheader", key, 0) == 0 && strchr(value, ':')) {
        const char *url = key + strlen("http.");
        const char *dot = strrchr(url, '.');
        autofree char *own = dot ? xstrndup(url, (size_t)(dot - url)) : NULL;
        autofree char *site = own ? git_url_redacted(own) : NULL;
        const char *token = token_in(strchr(value, ':') + 1);
        autofree char *before = xstrndup(value, (size_t)(token - value));

        send_git_token(search, piece, token, strlen(token),
                       (struct token_found){.name = before, .site = own ? site ?: "" : search->remote ?: ""});
    } else if (fnmatch("include*.path", key, 0) == 0) {
        send_git_token(search, piece, value, strlen(value), (struct token_found){.name = ""});
    } else if (fnmatch("*.*url", key, 0) == 0 && is_web(value)) {
        const char *login = strstr(value, "://") + strlen("://");
        const char *sign = memrchr(login, '@', strcspn(login, "/"));
        autofree char *site = git_url_redacted(value);

        send_git_token(search, piece, login, sign ? (size_t)(sign - login) : 0,
                       (struct token_found){.name = "", .site = site ?: ""});
    }
}

static void find_in_git_config(const struct text *file)
{
    struct git_search search = {file->data, NULL};
    size_t stopped;

    git_config_walk(file->data, strlen(file->data), note_remote, &search, &stopped);
    git_config_walk(file->data, strlen(file->data), visit_git, &search, &stopped);
    free(search.remote);
}

void tokens_job(struct reader *request, const struct fdpass_fds *fds)
{
    static const enum token_syntax syntaxes[] = {[TOKEN_FILE_DOTENV] = TOKENS_BY_SHAPE,
                                                 [TOKEN_FILE_VARIABLES] = TOKENS_VARIABLES,
                                                 [TOKEN_FILE_SETTINGS] = TOKENS_SETTINGS};
    autotext struct text file = {0};
    __attribute__((cleanup(tokens_free))) tokens found = {0};
    autoclose int fd = fds->count == 1 ? fds->fds[0] : -1;
    VEC(struct token_pattern) patterns = {0};
    struct token_request wanted;

    for (struct token_pattern_wanted one; record_take(request, &token_pattern_record, &one);)
        vec_push(&patterns, (struct token_pattern){one.text, one.is_name, one.least});
    if (!record_take(request, &token_request_record, &wanted) ||
        !file_read_regular(fd, TOKEN_MAX_FILE_BYTES, &file))
        die("the scanner got a malformed request");
    if (wanted.file == TOKEN_FILE_GIT_CONFIG)
        find_in_git_config(&file);
    else if (string_after(file.data, "\xff\xfe") || string_after(file.data, "\xfe\xff"))
        die_with_fix(error_of("it is in UTF-16"), "save it as UTF-8");
    else if (!tokens_find(file.data, file.length, syntaxes[wanted.file], patterns.items,
                          patterns.count, &found))
        die("it holds more than %d tokens", TOKENS_MAX_FOUND);
    vec_each (token, &found)
        reply_add(&token_found_record,
                  &(struct token_found){(uint32_t)token->start, (uint32_t)token->end,
                                        (uint32_t)token->pattern, token->name, token->site,
                                        token->not_in_header});
    free(patterns.items);
}
