/* SPDX-License-Identifier: MIT */
#include "plan/briefing.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "plan/home.h"
#include "policy/difference.h"
#include "policy/values.h"

enum {
    MAX_INSTRUCTION_BYTES = 4 << 20,
};

static const char briefing[] =
    "# Sandbox\n\n"
    "You are running in an agentjail sandbox, which limits the network and the files that you can\n"
    "reach. " PLAN_RUN_DIR "/README says what is allowed. If a name does not resolve, or a "
    "download or\nan install fails, read " PLAN_RUN_DIR "/denied, which lists each refusal with "
    "the rule that would\nallow it. Do not work around a refusal, as with another mirror, proxy or "
    "path. Tell your user\nwhat you need and why, and try again once they have allowed it.\n";

/* Whether the agent may run: it is named somewhere in the command, or that is a lone shell. */
static bool may_run_agent(const struct policy *policy)
{
    if (!policy->command || !policy->command[1])
        return true;
    for (char **word = policy->command; *word; word++) {
        autofree char *copy = xstrdup(*word);

        for (char *rest = copy, *token; (token = strsep(&rest, " \t\n;&|("));)
            if (!strchr(token, '/') ? string_after(token, policy->profile)
                                    : string_after(strrchr(token, '/') + 1, policy->profile))
                return true;
    }
    return false;
}

/* Appends what the box would read at `place`. False if that is not for agentjail to cover. */
static bool read_planned(const struct plan *plan, const char *place, struct text *contents)
{
    const struct mount *mount = plan_covering(plan, place);

    if (!mount || home_is_copied(plan, place))
        return false;
    if (mount->kind == MOUNT_TEXT) {
        text_add_bytes(contents, text_string(&mount->contents), mount->contents.length);
        return true;
    }
    if (mount->purpose == FOR_HOME || mount->kind == MOUNT_EMPTY)
        return true;
    if (mount->kind != MOUNT_READ)
        return false;
    autofree char *named = path_join(mount->source, path_relative(place, mount->target));
    autofree char *real = path_canonical(named);
    /* A link in a mounted folder counts only if the box sees where it leads. */
    return (path_within(real, mount->source) || plan_shows(plan, real)) &&
           !home_is_hidden(plan, place, real) &&
           file_read_exact(AT_FDCWD, real, MAX_INSTRUCTION_BYTES, contents);
}

static void cover(struct plan *plan, const char *place, struct text *contents, const char *origin)
{
    for (size_t i = plan->mounts.count; i-- > 0;)
        if (string_equal(plan->mounts.items[i].target, place))
            plan_remove(plan, i);
    text_printf(contents, "%s%s", contents->length ? "\n\n" : "", briefing);
    plan_add(plan, MOUNT_TEXT, FOR_CONFIG, place, NULL, origin)->contents = *contents;
    *contents = (struct text){0};
}

void briefing_plan(struct plan *plan)
{
    const struct policy *policy = plan->policy;
    const struct line *line =
        policy->profile ? policy_last_line(&policy->lines, 1, "briefing") : NULL;
    __attribute__((cleanup(strings_free))) strings files = {0};

    if (!line || string_equal(line->value, "none") || !may_run_agent(policy))
        return;
    values_split_words(line->value, &files);
    /* The agent reads only the first of these that has any text. */
    vec_each (file, &files) {
        autofree char *place = xasprintf("%s%s", plan->home, *file + 1);
        autotext struct text contents = {0};
        bool is_last = file == files.items + files.count - 1;
        bool is_ours = read_planned(plan, place, &contents);

        if (is_ours && (is_last || contents.length > 0)) {
            cover(plan, place, &contents, line->origin);
            return;
        }
        if (is_last)
            difference_add(DIFFERENCE_LISTED, place,
                           error_of("the model is not told of the box, as %s is not read-only "
                                    "configuration there",
                                    *file),
                           "tell it to read " PLAN_RUN_DIR "/README");
    }
}
