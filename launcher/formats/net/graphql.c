/* SPDX-License-Identifier: MIT */
#include "formats/net/graphql.h"

#include <ctype.h>
#include <string.h>

#include "formats/net/http.h"

#define BLOCK_QUOTE "\"\"\""

enum token_kind {
    TOKEN_END,
    TOKEN_NAME, /* or the digits of a number */
    TOKEN_STRING,
    TOKEN_MARK,
    TOKEN_BAD,
};

struct token {
    enum token_kind kind;
    struct http_span text;
};

static void advance(struct http_span *rest, size_t count)
{
    rest->at += count;
    rest->length -= count;
}

static size_t take_run(struct http_span *rest, char byte)
{
    size_t count = 0;

    while (count < rest->length && rest->at[count] == byte)
        count++;
    advance(rest, count);
    return count;
}

static bool is_control(char byte)
{
    return (unsigned char)byte < ' ' && byte != '\t';
}

/*
 * Some servers end a comment at a lone CR and some do not, so a comment stops before any control.
 */
static bool skip_comment(struct http_span *rest)
{
    while (rest->length > 0 && !is_control(*rest->at))
        advance(rest, 1);
    return rest->length == 0 || http_span_skip(rest, "\n") || http_span_skip(rest, "\r\n");
}

static bool skip_ignored(struct http_span *rest)
{
    while (rest->length > 0) {
        if (http_span_skip(rest, "#")) {
            if (!skip_comment(rest))
                return false;
        } else if (*rest->at && strchr(" \t\r\n,", *rest->at)) {
            advance(rest, 1);
        } else if (!http_span_skip(rest, "\xef\xbb\xbf")) {
            break;
        }
    }
    return true;
}

static bool skip_string(struct http_span *rest)
{
    while (rest->length > 0 && !is_control(*rest->at)) {
        if (http_span_skip(rest, "\""))
            return !http_span_skip(rest, "\""); /* it could be taken for part of a block's quote */
        if (!http_span_skip(rest, "\\\\") && !http_span_skip(rest, "\\\""))
            advance(rest, 1);
    }
    return false;
}

/* Servers differ on a run of more than three quotes, and on a doubled backslash before three. */
static bool skip_block_string(struct http_span *rest)
{
    while (rest->length > 0 && *rest->at) {
        size_t backslashes = take_run(rest, '\\');
        size_t quotes = take_run(rest, '"');

        if (quotes > 3 || (quotes == 3 && backslashes != 1))
            return quotes == 3 && backslashes == 0;
        if (quotes + backslashes == 0)
            advance(rest, 1);
    }
    return false;
}

static bool is_name_byte(char byte)
{
    return byte == '_' || (isascii(byte) && isalnum((unsigned char)byte));
}

static struct token next_token(struct http_span *rest)
{
    if (!skip_ignored(rest))
        return (struct token){.kind = TOKEN_BAD};
    if (rest->length == 0)
        return (struct token){.kind = TOKEN_END};
    if (http_span_skip(rest, BLOCK_QUOTE))
        return (struct token){.kind = skip_block_string(rest) ? TOKEN_STRING : TOKEN_BAD};
    if (http_span_skip(rest, "\""))
        return (struct token){.kind = skip_string(rest) ? TOKEN_STRING : TOKEN_BAD};

    struct token token = {TOKEN_NAME, {rest->at, 0}};
    while (token.text.length < rest->length && is_name_byte(rest->at[token.text.length]))
        token.text.length++;
    if (token.text.length == 0) {
        token.kind = *rest->at && strchr("!$&().:=@[]{|}+-", *rest->at) ? TOKEN_MARK : TOKEN_BAD;
        token.text.length = 1;
    }
    advance(rest, token.text.length);
    return token;
}

static bool token_is(struct token token, const char *text)
{
    return token.text.length == strlen(text) && memcmp(token.text.at, text, strlen(text)) == 0;
}

/*
 * Reads from `token` to the end of its definition: the "}" that closes the selection. Any other
 * brace, such as that of a variable's default value, is inside parentheses.
 */
static bool skip_definition(struct http_span *rest, struct token token, char *field)
{
    static const char openers[] = "([{";
    static const char closers[] = ")]}";
    char awaited[GRAPHQL_MAX_DEPTH];
    size_t depth = 0;

    *field = '\0';
    for (; token.kind != TOKEN_END && token.kind != TOKEN_BAD; token = next_token(rest)) {
        if (token.kind == TOKEN_NAME && depth == 1 && *awaited == '}' && !*field)
            strncat(field, token.text.at,
                    token.text.length < GRAPHQL_NAME_SIZE ? token.text.length
                                                          : GRAPHQL_NAME_SIZE - 1);
        if (token.kind != TOKEN_MARK)
            continue;
        char mark = *token.text.at;
        const char *opener = strchr(openers, mark);
        if (opener) {
            if (depth == GRAPHQL_MAX_DEPTH)
                return false;
            awaited[depth++] = closers[opener - openers];
        } else if (strchr(closers, mark)) {
            if (depth == 0 || awaited[--depth] != mark)
                return false;
            if (depth == 0 && mark == '}')
                return true;
        }
    }
    return false;
}

struct graphql_document graphql_classify(const char *text, size_t length)
{
    static const struct graphql_document malformed = {.kind = GRAPHQL_MALFORMED};
    struct http_span rest = {text, length};
    struct graphql_document found = {0};
    bool has_query = false;

    for (struct token first; (first = next_token(&rest)).kind != TOKEN_END;) {
        if (!skip_definition(&rest, first, found.field))
            return malformed;
        if (token_is(first, "mutation") || token_is(first, "subscription")) {
            found.kind = token_is(first, "mutation") ? GRAPHQL_MUTATION : GRAPHQL_SUBSCRIPTION;
            return found;
        }
        if (token_is(first, "query") || token_is(first, "{"))
            has_query = true;
        else if (!token_is(first, "fragment"))
            return malformed;
    }
    return has_query ? (struct graphql_document){.kind = GRAPHQL_QUERIES} : malformed;
}
