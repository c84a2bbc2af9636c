/* SPDX-License-Identifier: MIT */
/* The commands of a push, the verdict on each, and the URLs of remotes. */
#include <criterion/criterion.h>
#include <string.h>

#include "formats/git/git_push.h"
#include "plan/remote_url.h"
#include "policy/push.h"

#define ZERO "0000000000000000000000000000000000000000"
#define ID "0123456789abcdef0123456789abcdef01234567"
#define LONG_ID ID "0123456789abcdef01234567"
#define CREATE ZERO " " ID " "

/* Each ";" ends a packet, and each "|" is a NUL. */
static enum git_push_result parse(const char *packets, struct git_push *push)
{
    autotext struct text bytes = {0};
    autofree char *copy = xstrdup(packets);

    for (char *rest = copy, *line; (line = strsep(&rest, ";"));)
        text_printf(&bytes, "%04zx%s", strlen(line) + 4, line);
    text_add(&bytes, "0000PACK");
    for (char *bar; (bar = memchr(bytes.data, '|', bytes.length));)
        *bar = '\0';
    git_push_free(push);
    return git_push_parse(bytes.data, bytes.length, push);
}

Test(push, what_git_sends)
{
    autopush struct git_push push = {0};

    cr_assert_eq(parse("shallow " ID "\n;" CREATE "refs/heads/a| report-status-v2 side-band-64k "
                       "agent=git/2;" LONG_ID " " LONG_ID " refs/heads/b\n",
                       &push),
                 GIT_PUSH_COMPLETE);
    cr_assert_eq(push.commands.count, 2);
    cr_assert_str_eq(push.commands.items[0].new_id, ID);
    cr_assert_str_eq(push.commands.items[1].ref, "refs/heads/b");
    cr_assert(push.side_band && push.wants_report && !push.has_options);
    cr_assert_eq(parse(CREATE "refs/heads/a|agent=push-options", &push), GIT_PUSH_COMPLETE);
    cr_assert(push.has_options);
}

Test(push, what_servers_could_read_differently)
{
    static const char *const cases[] = {
        CREATE "refs/heads/agent/../main",
        CREATE "refs/heads/agent/a refs/heads/main",
        CREATE "refs/heads/agent/a\nrefs/heads/main",
        CREATE "refs/heads/agent//a",
        CREATE "HEAD",
        CREATE "refs/heads/a|report-status|push-options",
        CREATE "refs/heads/a|agent=x\n" CREATE "refs/heads/main",
        CREATE "refs/heads/a|new-thing",
        CREATE "refs/heads/a;" CREATE "refs/heads/b|push-options",
        CREATE "refs/heads/a;shallow " ID,
        ZERO " " LONG_ID " refs/heads/a",
        "push-cert|report-status",
        "\n",
        "",
    };
    autopush struct git_push push = {0};

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        cr_assert_eq(parse(cases[i], &push), GIT_PUSH_MALFORMED, "%s", cases[i]);
    git_push_free(&push);
    cr_assert_eq(git_push_parse("0001", 4, &push), GIT_PUSH_MALFORMED);
}

Test(push, the_number_of_refs_is_limited)
{
    autotext struct text packets = {0};
    autopush struct git_push push = {0};

    for (int i = 0; i < GIT_PUSH_MAX_COMMANDS; i++)
        text_printf(&packets, "%s" CREATE "refs/heads/%d", i ? ";" : "", i);
    cr_assert_eq(parse(packets.data, &push), GIT_PUSH_COMPLETE);
    text_add(&packets, ";" CREATE "refs/heads/more");
    cr_assert_eq(parse(packets.data, &push), GIT_PUSH_MALFORMED);
}

Test(push, only_matching_branches_are_set)
{
    static const struct {
        const char *ref;
        const char *id;
        bool allowed;
    } cases[] = {
        {"refs/heads/agent/a/b", ID, true},  {"refs/heads/fix", ID, true},
        {"refs/heads/agent/a", ZERO, false}, {"refs/heads/fixed", ID, false},
        {"refs/heads/Agent/a", ID, false},   {"refs/tags/agent/a", ID, false},
        {"refs/heads/x/agent/a", ID, false}, {"refs/for/fix", ID, false},
    };
    strings globs = {(char *[]){(char[]){"agent/*"}, (char[]){"fix"}}, 2};

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        autofree char *objection = push_objection(&globs, cases[i].ref, cases[i].id);

        cr_assert_eq(objection == NULL, cases[i].allowed, "%s", cases[i].ref);
    }
}

Test(push, urls_are_read_as_git_reads_them)
{
    static const char *const cases[][2] = {
        {"git@Forge.example:a/b.git", "git@Forge.example 22 a/b.git"},
        {"ssh://me@forge.example:2200/~/a%20b", "me@forge.example 2200 ~/a b"},
        {"git+ssh://[2001:db8::1]/a", "2001:db8::1 22 /a"},
        {"https://me:p%40ss@forge.example:8443/a/", "https://forge.example:8443/a 8443 me:p%40ss"},
        {"../a:b", "local"},
        {"-oProxyCommand=x:a", "other"},
        {"ssh://forge.example/a%27", "other"},
        {"ext::sh -c x", "other"},
        {"https://forge.example/*", "other"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct remote remote = {0};
        autofree char *login = NULL;
        enum remote_url_kind kind = remote_url_parse(cases[i][0], &remote, &login);
        autofree char *url = remote.url;
        autofree char *site = remote.site;
        autofree char *destination = remote.destination;
        autofree char *path = remote.path;
        autofree char *found =
            kind == REMOTE_URL_USABLE
                ? xasprintf("%s %u %s", site ? url : destination, remote.port, path ?: login)
                : xstrdup(kind == REMOTE_URL_LOCAL ? "local" : "other");

        cr_assert_str_eq(found, cases[i][1]);
    }
}
