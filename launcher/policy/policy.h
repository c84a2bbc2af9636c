/* All that a run may do: the command line and the policy files, merged into one struct. */
#pragma once

#include "policy/limit.h"
#include "policy/ruleset.h"

/* Where a line came from. Later layers add to lists and override single values. */
enum layer {
    LAYER_BASE, /* the shipped defaults */
    LAYER_PROFILE,
    LAYER_SYSTEM,
    LAYER_USER,
    LAYER_PROJECT,
    LAYER_FILE,
    LAYER_COMMAND_LINE,
};

struct line {
    const struct option_spec *option;
    char *value;
    char *origin; /* "FILE:LINE", or "command line" */
    enum layer layer;
};

typedef VEC(struct line) lines;

enum path_kind {
    PATH_READ,
    PATH_WRITE,
    PATH_HIDE,
    PATH_PROTECT,
    PATH_UNPROTECT,
    PATH_SYSTEM,
    PATH_GUARD,
    PATH_WATCH,
    PATH_CONFIG,
    PATH_MIXED,
    PATH_LOGIN,
    PATH_MOVED,
    PATH_TOOLCHAIN,
    PATH_TOOLCHAIN_SECRET,
};

struct policy_path {
    enum path_kind kind;
    char *path;      /* absolute, but for a toolchain's paths that start with ".." */
    char *condition; /* from "PATH if CONDITION" or "PATH to PLACE"; otherwise NULL */
    bool folder;     /* it was written with a final slash */
    const char *origin;
    enum layer layer;
};

struct policy_variable {
    char *name;  /* a glob, if there is no value */
    char *value; /* NULL: the caller's */
    const char *origin;
    enum layer layer;
};

/* A line of a file that is written into the private home. */
struct policy_seed {
    char *path;
    char *line;
    const char *origin;
};

struct publication {
    uint16_t host_port;
    uint16_t port;
    const char *origin;
};

enum bpf_mode {
    BPF_AUTO,
    BPF_REQUIRE,
    BPF_OFF,
};

enum home_mode {
    HOME_DISCARD,
    HOME_KEEP,
};

enum tier_kind {
    TIER_PROCESS,
    TIER_GVISOR,
};

/* It lasts as long as the process. */
struct policy {
    char **command; /* NULL if none was given */
    char *folder;   /* the current one */
    char *workspace;
    char *profile;             /* NULL for none */
    lines lines;               /* each that was applied, in order */
    strings files;             /* each policy file that was read */
    const char *trust_command; /* what would approve the project's file; NULL if it is approved */
    bool workspace_named;      /* by a line, and not found from the current folder */
    bool settled;              /* it is loaded, so any further line is a change to a running box */

    struct ruleset rules;
    VEC(struct policy_path) paths;
    VEC(struct policy_variable) variables;
    strings git_settings; /* globs */
    strings ca_variables;
    strings login_pins;           /* globs */
    VEC(struct secret *) secrets; /* see secret.h */
    VEC(struct policy_seed) seeds;
    VEC(struct publication) published;
    struct limit limits[LIMIT_KINDS];
    char *proxy;                 /* a URL; empty for none; NULL for the caller's variables */
    char *seccomp;               /* a profile's name, or an absolute path */
    struct error sandbox_notice; /* about the agent's own sandbox; empty if there is none */
    strings sandbox_claims;      /* what the project's files say of it, for `agentjail trust` */
    char *log;
    int bpf;  /* enum bpf_mode */
    int home; /* enum home_mode */
    int tier; /* enum tier_kind */
    bool review;
    bool offline;
    bool ask;
    bool ssh_agent;
    bool inspect;
    bool fail_on_deny;
    bool quiet;
};

/* A command line, split but not yet applied. */
struct arguments {
    lines lines;
    char **command; /* NULL if none was given */
};

/* Splits `argv`, which starts at the first option, or dies. */
struct arguments policy_split_arguments(char **argv);
/* The value last given for an option, or NULL. */
const char *policy_argument(const struct arguments *arguments, const char *name);

/* Reads and merges every layer, or dies. `workspace` applies unless a line names another. */
struct policy *policy_load(const struct arguments *arguments, const char *workspace);
/* Loads only as much as sandbox_claims needs, for a profile that may be "none"; or dies. */
struct policy *policy_load_claims(const char *profile, const char *workspace);
/* Applies one more line, as a preset's or a live change. It takes the line's strings. */
bool policy_apply(struct policy *policy, struct line line, struct error *error);
/* "key = value", fit for the log: without any value that could be a secret. The caller owns it. */
char *policy_line_text(const struct line *line);
