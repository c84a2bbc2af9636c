/* SPDX-License-Identifier: MIT */
#include "supervisor/box/run_dir.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/loop.h"
#include "host/identity.h"
#include "plan/plan.h"
#include "supervisor/egress/ask.h"
#include "supervisor/events/log.h"
#include "supervisor/events/summary.h"
#include "supervisor/terminal/panel.h"

enum {
    MODE = 0444,
    LISTED_RULES = 60,
    /* News is written at once, this many times in a period; the rest waits for the period's end. */
    WRITES_PER_PERIOD = 32,
    PERIOD_MS = 250,
};

static const struct policy *policy;
static int run_dir = -1;
static bool stale;    /* `denied` is out of date */
static bool has_news; /* it lacks a line, and not only a count */
static unsigned writes_in_period;

static void add_rules(struct text *text, const char *heading, bool allowing)
{
    size_t count = 0;

    vec_each (rule, &policy->rules.rules) {
        if ((*rule)->ports.count == 0 ||
            (allowing ? !rule_allows(*rule) : (*rule)->effect != RULE_DENY))
            continue;
        if (count == 0)
            text_printf(text, "%s\n", heading);
        if (count++ < LISTED_RULES)
            text_printf(text, "  %s\n", (*rule)->text);
    }
    if (count > LISTED_RULES)
        text_printf(text, "  and %zu more\n", count - LISTED_RULES);
    if (count == 0 && allowing && !policy->audit)
        text_add(text, "No host is allowed.\n");
}

static void add_files(struct text *text)
{
    text_add(text, "You can write to the workspace, ");
    text_add_escaped(text, policy->workspace);
    text_add(text, ".\n");
    if (policy->review)
        text_add(text, "Your user sees those changes only through `agentjail diff` and `apply`.\n"
                       "Renaming a folder that was there before fails with EXDEV; `mv` copes.\n");
    text_printf(text,
                "The home and /tmp are private, and your user does not see what you write there. "
                "The rest\nis read-only or absent. To add a path with no restart, your user runs:\n"
                "  agentjail share [--rw] PATH %s\n",
                log_run());
    text_add(text,
             "git works as usual, and so do `git config` and `git remote add`. A change to git's "
             "hooks,\nto a setting that could run a program, to editor folders, or to an agent's "
             "commands, skills\nand rules takes effect here, and outside only after `agentjail "
             "apply --held`. An agent's\nsettings, hooks and MCP lists are read-only.\n"
             "Tokens that you see may be placeholders, which work only at their own hosts.\n"
             "Background processes end when the box's command does.\n");
    if (policy->push_branches.count == 0 && !policy->ssh_agent)
        text_add(text, "Your user's git logins are outside; using them takes a restart with --push "
                       "BRANCH.\n");
}

static struct text readme(void)
{
    struct text text = {0};

    text_add(&text, "You are in an agentjail sandbox. Its limits are your user's choice: do not "
                    "try to get\naround them; ask for what you need.\n\n");
    add_rules(&text, "Allowed hosts (ports 443 and 80 unless others are given):", true);
    add_rules(&text, "Denied, whatever allows them:", false);
    if (policy->push_branches.count > 0)
        text_add(&text,
                 "git can fetch from the workspace's remotes, and push only these branches:\n");
    vec_each (glob, &policy->push_branches)
        text_printf(&text, "  %s\n", *glob);
    text_add(&text, "\n");
    if (policy->audit)
        text_add(&text, "This run only audits: you can reach any host that is not denied.\n");
    else if (policy->ask && !policy->offline)
        text_printf(&text, "A connection elsewhere waits up to %d s for your user's answer.\n",
                    ASK_SECONDS);
    else
        text_add(&text, "Any other name does not resolve.\n");
    text_add(&text,
             "No UDP or ICMP leaves. " PLAN_RUN_DIR "/denied lists the latest refusals, each "
             "with the\nrule that would allow it. A failure that is not there is not the "
             "sandbox's doing.\n");
    if (policy->offline)
        text_add(&text, "This run is offline: no rule can be added without a restart.\n");
    else if (panel_is_available())
        text_printf(&text,
                    "Your user can allow a refusal by pressing %s in this terminal, or add a rule "
                    "outside\nthe box, with no restart:\n  agentjail allow RULE %s\n",
                    panel_key_name(), log_run());
    else
        text_printf(&text,
                    "Your user can add a rule, outside the box and with no restart:\n"
                    "  agentjail allow RULE %s\n",
                    log_run());
    text_printf(&text,
                "localhost is the box's own. A port of the host's needs the rule localhost:PORT. "
                "To see a\nserver in here from outside, your user runs:\n"
                "  agentjail publish PORT %s\n\n",
                log_run());
    add_files(&text);
    return text;
}

static bool create(const char *name, const struct text *contents)
{
    autoclose int fd = file_open_exact(run_dir, name, O_WRONLY | O_CREAT | O_EXCL, MODE);

    return fd >= 0 && file_write_all(fd, contents->data, contents->length);
}

/* These files only inform the box, so a failure to update one does not end the run. */
static void replace(const char *name, const struct text *contents)
{
    identity_as_box(true);
    file_replace(run_dir, name, contents, MODE);
    identity_as_box(false);
}

void run_dir_start(const struct policy *run_policy, int folder)
{
    policy = run_policy;
    run_dir = folder;

    autotext struct text text = readme();
    identity_as_box(true);
    bool created = create("README", &text) && create("denied", &(struct text){0});
    identity_as_box(false);
    if (!created)
        die_errno("cannot write the box's " PLAN_RUN_DIR);
}

void run_dir_policy_changed(void)
{
    autotext struct text text = readme();

    replace("README", &text);
}

void run_dir_take(const struct event *event)
{
    stale |= event->refused || event->kind == EVENT_TROUBLE;
    has_news |= summary_last_was_new();
}

static void write_denied(void)
{
    autotext struct text text = {0};

    summary_describe_latest(&text);
    replace("denied", &text);
    stale = has_news = false;
    writes_in_period++;
}

static void on_period(struct timer *timer)
{
    (void)timer;
    writes_in_period = 0;
    if (stale)
        write_denied();
}

void run_dir_flush(void)
{
    static struct timer period = {.fire = on_period};

    if (run_dir < 0 || !stale)
        return;
    if (has_news && writes_in_period < WRITES_PER_PERIOD)
        write_denied();
    if (!period.next)
        loop_after(&period, PERIOD_MS);
}
