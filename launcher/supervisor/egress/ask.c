/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/ask.h"

#include <stdlib.h>

#include "base/loop.h"
#include "policy/decide.h"
#include "policy/suggest.h"
#include "supervisor/egress/desktop.h"
#include "supervisor/events/activity.h"
#include "supervisor/events/log.h"

struct question {
    unsigned id;
    struct destination to;
    char *subject;
    char *rule;
    bool held;
    struct timer deadline;
};

static const struct policy *policy;
static void (*settle)(unsigned question, const char *refusal);
static VEC(struct question *) questions;
static strings declined;
static bool (*tell_opened)(unsigned question, const char *subject, const char *rule);
static void (*tell_closed)(unsigned question);

void ask_init(const struct policy *run_policy,
              void (*settled)(unsigned question, const char *refusal))
{
    policy = run_policy;
    settle = settled;
}

void ask_listen(bool (*opened)(unsigned question, const char *subject, const char *rule),
                void (*closed)(unsigned question))
{
    tell_opened = opened;
    tell_closed = closed;
}

static void add_question(struct text *out, const struct question *question)
{
    autotext struct text line = log_begin(question->held ? "held" : "missed");
    uint64_t now = loop_now();

    field_number(&line, "id", question->id);
    field_string(&line, "subject", question->subject);
    field_string(&line, "rule", question->rule);
    field_number(&line, "milliseconds",
                 question->deadline.due > now ? question->deadline.due - now : 0);
    text_printf(out, "%s}\n", line.data);
}

static void drop(struct question *question)
{
    autotext struct text line = log_begin("settled");
    size_t kept = 0;

    field_number(&line, "id", question->id);
    text_add(&line, "}\n");
    activity_send(&line);
    if (tell_closed)
        tell_closed(question->id);
    vec_each (other, &questions)
        if (*other != question)
            questions.items[kept++] = *other;
    questions.count = kept;
    loop_cancel(&question->deadline);
    free(question->subject);
    free(question->rule);
    free(question);
}

static void close_question(struct question *question, const char *refusal)
{
    unsigned id = question->id;

    drop(question);
    settle(id, refusal);
}

static void on_deadline(struct timer *timer)
{
    close_question(CONTAINER_OF(timer, struct question, deadline), ASK_UNANSWERED);
}

static void call_attention(const struct question *question)
{
    static bool hinted;
    autotext struct text line = {0};
    autofree char *fate = question->held ? xasprintf("is held for %d s", ASK_SECONDS)
                                         : xstrdup("was refused, but can be allowed");
    autofree char *body =
        xasprintf("%s %s. Answer with: agentjail watch %s", question->subject, fate, log_run());

    add_question(&line, question);
    bool watched = activity_send(&line);
    /* A question that was missed is on the panel as a refusal. */
    if (tell_opened &&
        (!question->held || tell_opened(question->id, question->subject, question->rule)))
        return;
    desktop_notify("A box asks to connect", body);
    if (!watched && !hinted && !policy->quiet)
        report("%s", body);
    hinted = true;
}

static struct question *find(const char *subject)
{
    vec_each (question, &questions)
        if (string_equal((*question)->subject, subject))
            return *question;
    return NULL;
}

static unsigned open_question(struct destination to, bool held)
{
    static unsigned last_id;
    struct question *question = xcalloc(1, sizeof(*question));

    *question = (struct question){++last_id,
                                  to,
                                  decide_subject(to),
                                  suggest_for(policy, to).rule ?: decide_rule_for(to),
                                  held,
                                  {.fire = on_deadline}};
    loop_after(&question->deadline, ASK_SECONDS * 1000ULL);
    vec_push(&questions, question);
    call_attention(question);
    return question->id;
}

unsigned ask_about(struct destination to, const char **refusal)
{
    autofree char *subject = decide_subject(to);
    struct question *open = find(subject);

    if (open && open->held)
        return open->id;
    if (open)
        drop(open);
    *refusal = strings_contain(&declined, subject) ? ASK_DECLINED
               : ask_held_count() == ASK_MAX_HELD  ? "too many questions are open"
                                                   : NULL;
    return *refusal ? 0 : open_question(to, true);
}

static bool is_undecided(struct destination to)
{
    struct verdict verdict = decide_destination(policy, to);

    return decide_outcome(policy, to, &verdict) == OUTCOME_ASK;
}

void ask_about_missed(struct destination to)
{
    if (!policy->ask || questions.count - ask_held_count() >= ASK_MAX_MISSED)
        return;
    autofree char *subject = decide_subject(to);

    if (is_undecided(to) && !find(subject) && !strings_contain(&declined, subject))
        open_question(to, false);
}

bool ask_answer(unsigned id, bool once)
{
    vec_each (item, &questions) {
        if ((*item)->id != id)
            continue;
        if (!once)
            vec_push(&declined, xstrdup((*item)->subject));
        close_question(*item, once ? NULL : ASK_DECLINED);
        return true;
    }
    return false;
}

void ask_policy_changed(void)
{
    for (size_t i = questions.count; i-- > 0;)
        if (!is_undecided(questions.items[i]->to))
            drop(questions.items[i]);
}

void ask_replay(struct text *out)
{
    vec_each (question, &questions)
        add_question(out, *question);
}

size_t ask_held_count(void)
{
    size_t count = 0;

    vec_each (question, &questions)
        count += (*question)->held;
    return count;
}
