/* SPDX-License-Identifier: MIT */
#include "plan/git_user.h"

#include "base/path.h"
#include "host/host.h"
#include "plan/git_credentials.h"
#include "plan/git_overrides.h"
#include "plan/git_query.h"
#include "plan/git_wrapper.h"
#include "plan/protect.h"
#include "plan/remotes.h"
#include "plan/survey.h"

#define BOX_FOLDER "/run/git"

static const struct plan *surveyed;

static bool is_private(const struct plan *plan, const char *path)
{
    const struct mount *cover = plan_covering(plan, path);

    return cover && (cover->kind == MOUNT_PRIVATE || cover->purpose == FOR_HOME);
}

/*
 * The canonical path of a file that may enter the box, or NULL. A link that a box could have made
 * must not bring in a file that the box does not see.
 */
static char *admit(const struct plan *plan, const char *path)
{
    autowalk struct path_walk walk = path_walk(path);

    if (walk.missing || protect_hides(plan, walk.path))
        return NULL;
    if (plan_shows(plan, walk.path) || host_trusts_walk(&walk, HOST_CONTAINED, NULL))
        return take_memory(&walk.path);
    host_report_skipped(path, HOST_CONTAINED);
    return NULL;
}

/* A setting that a box could have written must not bring in such a file either. */
static bool may_name(const struct plan *plan, const struct scanner_question *question)
{
    struct error error;

    if (plan_shows(plan, question->subject) ||
        host_trusts_reference(question->file, question->subject, &error))
        return true;
    report_because(&error, "git's %s is not used", question->key);
    return false;
}

static char *answer(const struct scanner_question *question)
{
    if (!is_private(surveyed, BOX_FOLDER))
        return NULL;
    /* An included file comes with its condition, if git is to judge that. */
    if (question->kind == ASK_ADMIT && question->key &&
        !git_query_includes(surveyed->policy->workspace, question->subject))
        return NULL;
    if (question->kind == ASK_ADMIT)
        return admit(surveyed, question->subject);
    return question->file && question->key && may_name(surveyed, question) ? xstrdup("yes") : NULL;
}

void git_user_begin_survey(const struct plan *plan)
{
    surveyed = plan;
    survey_begin(plan, answer);
}

static void seed(struct plan *plan, const char *target, struct text *contents)
{
    plan_add(plan, MOUNT_SEED, FOR_CONFIG, target, NULL, NULL)->contents = *contents;
    *contents = (struct text){0};
}

/* Gives the box the user's rules followed by `more`, and points core.`key` at that file. */
static void pass_rules(struct plan *plan, const struct text *own, const strings *more,
                       const char *key, const char *target, struct text *settings)
{
    autotext struct text rules = {0};

    if (own->length > 0) {
        text_add_bytes(&rules, own->data, own->length);
        text_add(&rules, "\n");
    }
    vec_each (pattern, more)
        text_printf(&rules, "%s\n", *pattern);
    if (rules.length == 0)
        return;
    text_printf(settings, "[core]\n\t%s = %s\n", key, target);
    seed(plan, target, &rules);
}

void git_user_plan(struct plan *plan)
{
    const struct git_user *user = survey_git_user();
    autofree char *usual = path_join(plan->home, ".gitconfig");
    autotext struct text settings = {0};
    autotext struct text attributes = {0};

    if (!is_private(plan, BOX_FOLDER))
        return;
    text_printf(&settings,
                "# agentjail writes this file at each start, from your own git settings.\n%s",
                text_string(&user->settings));
    /* If the user mounts the real file, it counts whole, and the box's own goes elsewhere. */
    bool displaced = !is_private(plan, usual);
    if (displaced && !protect_hides(plan, usual))
        text_add(&settings, "[include]\n\tpath = ~/.gitconfig\n");
    git_overrides_plan(plan, user, BOX_FOLDER, &settings);
    git_credentials_plan(plan, remotes_get(), BOX_FOLDER, &settings);
    pass_rules(plan, &user->ignore, &plan->excludes, "excludesfile", BOX_FOLDER "/ignore",
               &settings);
    /* The user's own attributes come last, so that they win. */
    git_wrapper_plan(plan, BOX_FOLDER, &settings, &attributes);
    text_add_bytes(&attributes, text_string(&user->attributes), user->attributes.length);
    pass_rules(plan, &attributes, &(strings){0}, "attributesfile", BOX_FOLDER "/attributes",
               &settings);
    seed(plan, displaced ? BOX_FOLDER "/config" : usual, &settings);
    if (displaced && !plan_get(plan, "GIT_CONFIG_GLOBAL"))
        plan_set(plan, "GIT_CONFIG_GLOBAL", BOX_FOLDER "/config", NULL);
}

void git_user_add_settings(struct plan *plan, const char *settings)
{
    autofree char *usual = path_join(plan->home, ".gitconfig");

    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_SEED && (string_equal(mount->target, usual) ||
                                          string_equal(mount->target, BOX_FOLDER "/config")))
            text_add(&mount->contents, settings);
}
