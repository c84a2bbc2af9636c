/* SPDX-License-Identifier: MIT */
/*
 * All that a run may do: the command line and the policy files, merged into one struct.
 *
 * Read this folder from the bottom up: this data, the parsers of values (values, secret, agent,
 * inner_sandbox), the option table (options), files (source), presets (apply) and layers (load).
 */
#pragma once

#include "policy/limit.h"
#include "policy/ruleset.h"

#define ORIGIN_COMMAND_LINE "command line"

enum {
    KEEP_LOGS_FOREVER = 0,
};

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

enum option_flag {
    OPTION_COMMON = 1 << 0,       /* --help lists it first */
    OPTION_FOR_PROFILES = 1 << 1, /* meant for policy files, and left out of --help */
    OPTION_TIGHTENS = 1 << 2,     /* it applies even from a file that is not trusted */
    OPTION_FREE_TEXT = 1 << 3,    /* "#" inside a word is part of the value */
    OPTION_ARGUMENT_ONLY = 1 << 4,
};

struct policy;
struct line;

/* Parses a line's value and stores it in the policy. */
typedef bool value_parser(struct policy *policy, const struct line *line, struct error *error);

/* A row of the table in options.c. */
struct option_spec {
    const char *name;
    const char *argument; /* NULL for a switch; "a|b" for a choice */
    const char *help;
    unsigned flags;
    /* NULL for the options that choose the layers, which are read before any other is applied. */
    value_parser *apply;
    size_t detail; /* for `apply`: a field's offset, or a kind */
};

struct line {
    const struct option_spec *option;
    char *value;
    char *origin; /* "FILE:LINE", or ORIGIN_COMMAND_LINE */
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
    PATH_PROTECT_IF_EXISTS,
    PATH_HOLD,
    PATH_HOLD_IF_EXISTS,
    PATH_WORKTREES,
    PATH_WATCH,
    PATH_CONFIG,
    PATH_COPY,
    PATH_LOGIN,
    PATH_LOCATED_AT,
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
struct policy_written_line {
    char *path;
    char *line;
    const char *origin;
};

struct publication {
    uint16_t host_port;
    uint16_t port;
    const char *origin;
};

/* A key that only the machine's policy may set. */
struct lock {
    char *key;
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

enum proc_mode {
    PROC_PRIVATE,
    PROC_HOST,
};

enum terminal_mode {
    TERMINAL_FILTER,
    TERMINAL_RAW,
};

enum paste_mode {
    PASTE_BY_COMMAND,
    PASTE_AS_PATH,
};

enum tier_kind {
    TIER_PROCESS,
    TIER_GVISOR,
    TIER_VM,
};

enum vm_accel {
    VM_ACCEL_KVM,
    VM_ACCEL_TCG,
};

/* It lasts as long as the process. */
struct policy {
    char **command; /* NULL if none was given */
    char *folder;   /* the current one */
    char *workspace;
    char *profile;             /* NULL for none */
    lines lines;               /* every line that was applied, in order */
    strings files;             /* each policy file that was read */
    const char *trust_command; /* what would approve the project's file; NULL if it is approved */
    bool workspace_named;      /* a line named it, so the current folder did not */
    bool settled;              /* it is loaded, so any further line is a change to a running box */

    struct ruleset rules;
    struct ruleset ceiling;
    struct rule *beyond_ceiling; /* it denies what the ceiling lacks; NULL if there is no ceiling */
    VEC(struct lock) locks;
    VEC(struct policy_path) paths;
    VEC(struct policy_variable) variables;
    strings unset_variables; /* globs */
    VEC(int) kept_fds;
    strings git_settings;  /* globs */
    strings push_branches; /* globs */
    strings ca_variables;
    strings login_pins;              /* globs */
    VEC(struct login_spec *) logins; /* the brokered ones; see login_spec.h */
    VEC(struct secret *) secrets;    /* see secret.h */
    VEC(struct policy_written_line) written_lines;
    VEC(struct policy_written_line) carried_files; /* whole; see registry_file */
    VEC(struct publication) published;
    struct limit limits[LIMIT_KINDS];
    char *proxy;                 /* a URL; empty for none; NULL for the caller's variables */
    char *seccomp;               /* a profile's name, or an absolute path */
    struct error sandbox_notice; /* about the agent's own sandbox; empty if there is none */
    strings sandbox_claims;      /* what the project's files say of it, for `agentjail trust` */
    char *log;
    unsigned keep_logs_days; /* or KEEP_LOGS_FOREVER */
    int bpf;                 /* enum bpf_mode */
    int home;                /* enum home_mode */
    int tier;                /* enum tier_kind */
    int proc;                /* enum proc_mode */
    int terminal;            /* enum terminal_mode */
    int paste_image;         /* enum paste_mode */
    int vm_accel;            /* enum vm_accel */
    char *vm_kernel;         /* NULL for the distribution's */
    char *vm_modules;
    bool docker;
    bool review;
    bool snapshot;
    bool offline;
    bool ask;
    bool ssh_agent;
    bool inspect;
    bool audit;
    bool syslog;
    bool die_with_parent;
    bool fail_on_guard;
    bool fail_on_deny;
    bool quiet;
};

/* A command line, split but not yet applied. */
struct arguments {
    lines lines;
    char **command; /* NULL if none was given */
};

/* The last line for an option in `count` lists, or NULL. */
const struct line *policy_last_line(const lines *lists, size_t count, const char *name);
/* The value last given for an option, or NULL. */
const char *policy_argument(const struct arguments *arguments, const char *name);
/* Where the host keeps what an agent looks for at `path`, by "located-at". The caller owns it. */
char *policy_real_path(const struct policy *policy, const char *path);
