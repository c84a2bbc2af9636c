/* SPDX-License-Identifier: MIT */
/* What the inspector makes of paths, credentials and secrets in replies. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

#include "base/urlpath.h"
#include "formats/net/target.h"
#include "inspector/auth_headers.h"
#include "inspector/vault.h"
#include "proto/inspector_proto.h"

#define FAKE "tok_PLACEHOLDER-0123456789"
#define REAL "tok_re\"al/va+lue-abcdefghi"
#define OTHER_FAKE "key_PLACEHOLDER"

static void fill_vault(void)
{
    vault_set(0, OTHER_FAKE, "key_a-value-of-another-length");
    vault_set(1, FAKE, REAL);
}

TestSuite(secrets, .init = fill_vault, .fini = vault_wipe);

static const char *string_of(struct buffer *buffer)
{
    *buffer_room(buffer, 1) = '\0';
    return buffer_span(buffer).at;
}

static struct http_head head_of(const char *target, const char *fields)
{
    static char bytes[1024];
    struct http_head head;

    snprintf(bytes, sizeof(bytes), "GET %s HTTP/1.1\r\n%s\r\n\r\n", target, fields);
    cr_assert_eq(http_parse_request(bytes, strlen(bytes), &head), HTTP_COMPLETE);
    return head;
}

Test(paths, each_has_one_spelling)
{
    static const char *const cases[][3] = {
        {"/a/b?c=/../d", "/a/b", "/a/b"},
        {"/a/./b/../%63", "/a/c", "/a/c"},
        {"/../../a/%2E%2e", "/", "/"},
        {"/a/b/.", "/a/b/", "/a/b/"},
        {"/a//b;v=1/...", "/a//b;v=1/...", "/a/b/..."},
        {"/%40s%2fn\\\xc3\xa9%", "/%40s%2Fn\\%C3%A9%25", "/@s/n/%C3%A9%25"},
        {"https://a.example?x", "/", "/"},
        {"https://a.example/x", "/x", "/x"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct http_head head = head_of(cases[i][0], "A: b");
        autotarget struct target target = {0};

        cr_assert(target_parse(&head, &target));
        cr_expect_str_eq(target.path.data, cases[i][1]);
        cr_expect_str_eq(target.loosened.data, cases[i][2]);
        cr_expect_not(target.ambiguous, "%s", cases[i][0]);
    }
}

Test(paths, hidden_dot_segments_are_ambiguous)
{
    static const char *const cases[] = {"/a/..%2fb",       "/a/..;/b",        "/a\\..\\b",
                                        "/a/%252e%252e/b", "/a/%%32e./b",     "/a%5C../b",
                                        "/a%00",           "/a?%5fmethod=PUT"};

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct http_head head = head_of(cases[i], "A: b");
        autotarget struct target target = {0};

        cr_expect(target_parse(&head, &target) && target.ambiguous, "%s", cases[i]);
    }
}

Test(paths, normalising_twice_changes_nothing)
{
    static const char alphabet[] = "//..%25eEfa;\\";
    unsigned seed = 1;

    for (int round = 0; round < 20000; round++) {
        autotext struct text once = {0};
        autotext struct text twice = {0};
        char path[12] = "/";

        for (size_t i = 1; i < sizeof(path); i++)
            path[i] = alphabet[(size_t)rand_r(&seed) % strlen(alphabet)];
        urlpath_normalize(path, sizeof(path), &once);
        cr_assert_not(urlpath_normalize(once.data, once.length, &twice));
        cr_assert_str_eq(once.data, twice.data);
    }
}

static struct auth_headers survey(const char *target, const char *fields)
{
    struct http_head head = head_of(target, fields);

    return auth_headers_survey(&head);
}

static struct auth_headers survey_login(const char *login)
{
    autobuffer struct buffer field = {0};

    buffer_add_string(&field, "Authorization: basic ");
    buffer_add_base64(&field, http_span_of(login));
    return survey("/", string_of(&field));
}

static bool is_ours(struct auth_headers found)
{
    return found.named == 2 && found.offered == 2 && !found.foreign;
}

Test(secrets, a_placeholder_alone_is_our_credential)
{
    cr_expect(is_ours(survey("/", "Authorization: Bearer " FAKE)));
    cr_expect(is_ours(survey("/", "authorization: " FAKE)));
    cr_expect(is_ours(survey("/", "Authorization: Basic " FAKE)));
    cr_expect(is_ours(survey("/", "Authorization: Token token=\"" FAKE "\"")));
    cr_expect(is_ours(survey("/?key=1", "X-Goog-Api-Key: " FAKE "\r\nAuthorization:")));
    cr_expect(is_ours(survey_login("anyone:" FAKE)));
    cr_expect(is_ours(survey_login(FAKE ":x-oauth-basic")));
    cr_expect_not(survey("/", "Idempotency-Key: 1").foreign);
}

Test(secrets, anything_beside_it_is_foreign)
{
    cr_expect(survey("/", "Authorization: Bearer theirs").foreign);
    cr_expect(survey("/", "Authorization: Bearer theirs, " FAKE).foreign);
    cr_expect(survey("/", "Authorization: Bearer theirs " FAKE).foreign);
    cr_expect(survey("/", "Authorization: Bearer " FAKE "x").foreign);
    cr_expect(survey("/", "Authorization: " FAKE "\r\nAuthorization: theirs").foreign);
    cr_expect(survey("/", "Authorization: " FAKE "\r\nX_API_KEY: theirs").foreign);
    cr_expect(survey("/", "Authorization: Basic !").foreign);
    cr_expect(survey("/?a&%61ccess_token=theirs", "A: b").foreign);
    cr_expect(survey("/?key=tok_theirs-and-of-one-size", "A: b").foreign);
    cr_expect(survey_login("them:theirs").foreign);
    cr_expect(survey_login(FAKE ":a-token-of-a-stranger").foreign);
}

static void expect_filled(const char *value, uint64_t secrets, const char *expected)
{
    autobuffer struct buffer out = {0};
    replacements undo = {0};

    auth_headers_fill((struct http_field){http_span_of("A"), http_span_of(value)}, secrets, &out,
                      &undo);
    cr_expect_str_eq(string_of(&out), expected);
    redact_wipe(&undo);
}

Test(secrets, only_the_granted_and_present_are_put_in)
{
    expect_filled(FAKE " " OTHER_FAKE, 2, REAL " " OTHER_FAKE);
    vault_set(0, OTHER_FAKE, "v");
    expect_filled("Basic eDprZXlfUExBQ0VIT0xERVI=", 1, "Basic eDp2");
    vault_set(1, FAKE, "");
    expect_filled(FAKE, 2, FAKE);
}

/* Passes `reply` through in pieces of `step` bytes. */
static struct buffer cleared(const char *reply, size_t step, unsigned flags)
{
    autobuffer struct buffer held = {0};
    struct buffer out = {0};
    replacements list = {0};

    vault_list_redactions(3, &list);
    for (size_t count; (count = strnlen(reply, step)) > 0;) {
        buffer_add(&held, (struct http_span){reply, count});
        reply += count;
        buffer_drop(&held, redact_apply(&list, buffer_span(&held),
                                        flags | (*reply ? 0 : REDACT_LAST), &out));
    }
    free(list.items);
    return out;
}

Test(secrets, values_leave_a_reply_however_it_is_cut)
{
    static const char reply[] = "tok_tok_re" REAL REAL " key_a-value-of-another-length tok_re";

    for (size_t step = 1; step < sizeof(reply); step++) {
        autobuffer struct buffer out = cleared(reply, step, 0);
        autobuffer struct buffer fitted = cleared(reply, step, REDACT_KEEP_LENGTH);

        cr_assert_str_eq(string_of(&out), "tok_tok_re" FAKE FAKE " " OTHER_FAKE " tok_re");
        cr_assert_eq(buffer_length(&fitted), strlen(reply));
        cr_assert_null(strstr(string_of(&fitted), "a-value"));
    }
}

Test(secrets, encoded_and_retired_values_leave_too)
{
    static const char *const logins[] = {REAL, ":" REAL "a", "x:" REAL "ab"};

    vault_set(1, FAKE, "tok_renewed");
    autobuffer struct buffer out = cleared(REAL " tok_re\\\"al/va+lue-abcdefghi tok_renewed "
                                                "tok_re%22al%2Fva%2Blue-abcdefghi",
                                           5, 0);
    cr_expect_null(strstr(string_of(&out), "tok_re"), "%s", string_of(&out));

    for (size_t i = 0; i < ARRAY_LEN(logins); i++) {
        autobuffer struct buffer encoded = {0};
        autobuffer struct buffer decoded = {0};

        buffer_add_base64(&encoded, http_span_of(logins[i]));
        autobuffer struct buffer passed = cleared(string_of(&encoded), 3, 0);
        cr_assert(buffer_add_decoded(&decoded, buffer_span(&passed)));
        cr_expect_not_null(strstr(string_of(&decoded), "PLACEHOLDER-012345678"));
    }
}

Test(secrets, only_a_possible_beginning_is_held_back)
{
    autobuffer struct buffer out = {0};
    replacements list = {0};

    vault_list_redactions(2, &list);
    cr_expect_eq(redact_apply(&list, http_span_of("data: tok_\n\n"), 0, &out), 12);
    cr_expect_eq(redact_apply(&list, http_span_of("data: tok_"), 0, &out), 6);
    free(list.items);
}

Test(secrets, what_is_held_back_does_not_tell_a_good_guess_from_a_bad_one)
{
    autobuffer struct buffer out = {0};
    replacements list = {0};

    vault_list_redactions(1, &list);
    cr_expect_eq(redact_apply(&list, http_span_of("guess: key_a-val"), 0, &out), 7);
    cr_expect_eq(redact_apply(&list, http_span_of("guess: key_a-vax"), 0, &out), 7);
    cr_expect_eq(redact_apply(&list, http_span_of("guess: key_Z+9/="), 0, &out), 7);
    cr_expect_eq(redact_apply(&list, http_span_of("keep it flowing."), 0, &out), 16);
    free(list.items);
}

Test(message, only_a_whole_one_is_taken)
{
    struct inspector_message message = {
        .type = INSPECTOR_REQUEST, .id = 7, .texts = {"GET", NULL, "/"}};
    char bytes[INSPECTOR_LIMIT] = {0};
    size_t length = inspector_encode(&message, bytes);

    for (size_t cut = 0; cut <= length + 1; cut++)
        cr_expect_eq(inspector_decode(bytes, cut, &message), cut == length);
    cr_assert(inspector_decode(bytes, length, &message));
    cr_expect_eq(message.id, 7);
    cr_expect_str_empty(message.texts[1]);
    cr_expect_str_eq(message.texts[2], "/");
}
