/* What was refused, each thing once: for the exit summary, and for the box to read. */
#pragma once

#include "base/text.h"
#include "policy/rule.h"

/* All of it is borrowed, and may have been chosen by the box. */
struct summary_item {
    const char *subject; /* "example.com:22", "PUT https://example.com/x" */
    const char *host;    /* under which `watch` counts it; NULL for the subject */
    const char *reason;
    const struct rule *rule; /* the deny rule, or NULL */
    const char *option;      /* "allow" or its kin, and the rule that would allow it; or NULL */
    const char *fix;
    bool muted; /* only the box is told */
};

/* This logs nothing. For a lookup or a connection, call refusals_add() instead. */
void summary_add(const struct summary_item *item);
void summary_add_unlisted(uint64_t count);
/* Notes a fault outside the box that the user must hear of, though it is no refusal. */
void summary_add_trouble(const char *message);
/* Two such faults, for the connection `subject`: it found no room, or lost bytes of the box's. */
void summary_add_dropped(const char *subject, const char *cause);
void summary_add_loss(const char *subject, uint64_t sent, const char *cause);

/* Whether anything was refused that is not muted. */
bool summary_any(void);
/* Prints the table for the exit. */
void summary_report_refusals(const char *run);
void summary_report_troubles(void);

/* The latest refusals and troubles, a line each, oldest first. */
void summary_describe_latest(struct text *out);
/* These grow with each addition, and with each that is new to the latest. */
uint64_t summary_additions(void);
uint64_t summary_novelties(void);
