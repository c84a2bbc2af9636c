/* SPDX-License-Identifier: MIT */
#include "review/patch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/columns.h"
#include "base/file.h"
#include "base/path.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/confined_program.h"
#include "review/binary_patch.h"
#include "review/review_changes.h"
#include "review/review_git.h"
#include "review/review_ignore.h"

enum {
    MAX_HUNK_BYTES = 8 * REVIEW_MAX_TEXT_BYTES,
    MAX_BINARY_BYTES = 512 << 20,
    DIFF_LIMIT_MS = 600 * 1000,
};

/* One version of a path. */
struct side {
    mode_t mode; /* 0 if there is none */
    struct text contents;
    bool binary;
};

/* The start of a hunk that has no lines. git and patch stop there, and git then applies nothing. */
#define BROKEN_HUNK "@@ -1 +1 @@ this patch is not exact"

enum sink {
    SINK_TERMINAL,
    SINK_PIPE,
    SINK_FILE,
};

struct patch {
    struct review *review;
    enum sink sink;
    const char *name;
    const struct file_change *change;
    bool exact; /* it is for `git apply`, and has no comments */
    bool comment;
    bool same_bytes;
    struct text out;
    size_t inexact; /* how many files the patch gets wrong, */
    size_t partial; /* and how many changes it leaves out because git does not track them */
};

/* Whether a line has more to escape than white space and the letters of an 8-bit character set. */
static bool could_steer(const char *line)
{
    autofree char *escaped = string_escaped(line);

    for (const char *safe = escaped; *line; line++) {
        bool plain = *safe == *line;

        if (!plain && (unsigned char)*line < 0xa0 && *line != '\t' && *line != '\f' &&
            !string_equal(line, "\r"))
            return true;
        safe += plain ? 1 : strlen("\\xNN");
    }
    return false;
}

static void add_escaped(struct patch *patch, enum style style, char *line)
{
    bool returns = string_ends_with(line, "\r");

    line[strlen(line) - returns] = '\0';
    for (const char *piece; (piece = strsep(&line, "\t"));) {
        text_add_styled(&patch->out, style, piece);
        text_add(&patch->out, line ? "\t" : returns ? "\r\n" : "\n");
    }
}

static void add_line(struct patch *patch, enum style style, char *line)
{
    if (patch->comment)
        text_add_styled(&patch->out, STYLE_FAINT, "# ");
    if (patch->sink == SINK_FILE || (patch->sink == SINK_PIPE && !could_steer(line)))
        text_printf(&patch->out, "%s\n", line);
    else
        add_escaped(patch, style, line);
}

static void mark_inexact(struct patch *patch, const char *cause)
{
    if (patch->sink == SINK_TERMINAL || patch->comment)
        return;
    text_printf(&patch->out, BROKEN_HUNK ": %s\n", cause);
    if (patch->inexact++ == 0)
        report("this patch is not exact, so git will refuse it: %s %s", patch->name, cause);
}

PRINTF_LIKE(2, 3) static void add_heading(struct patch *patch, const char *format, ...)
{
    autotext struct text line = {0};
    va_list args;

    va_start(args, format);
    text_vprintf(&line, format, args);
    va_end(args);
    add_line(patch, STYLE_HEADING, line.data);
}

/* As git quotes a name. */
static char *quoted(const char *prefix, const char *name)
{
    autofree char *escaped = string_escaped(name);
    struct text text = {0};

    if (string_equal(escaped, name) && !strpbrk(name, "\"\\\t"))
        return xasprintf("%s%s", prefix, name);
    text_printf(&text, "\"%s", prefix);
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (*at < ' ' || *at > '~')
            text_printf(&text, "\\%03o", *at);
        else
            text_printf(&text, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    }
    text_add(&text, "\"");
    return text_take(&text);
}

static struct side side_of(mode_t mode, struct text contents, bool binary)
{
    return (struct side){S_ISREG(mode) || S_ISLNK(mode) ? mode : 0, contents, binary};
}

static void add_whole(struct text *hunks, const char *contents, char sign)
{
    size_t lines = !string_ends_with(contents, "\n");

    for (const char *at = contents; (at = strchr(at, '\n')); at++)
        lines++;
    text_printf(hunks, sign == '+' ? "@@ -0,0 +1,%zu @@\n" : "@@ -1,%zu +0,0 @@\n", lines);
    for (const char *at = contents; *at;) {
        int length = (int)strcspn(at, "\n");
        text_printf(hunks, "%c%.*s\n%s", sign, length, at,
                    at[length] ? "" : "\\ No newline at end of file\n");
        at += length + (at[length] != '\0');
    }
}

static int in_memory(const struct text *contents)
{
    int fd = memfd_create("diff", MFD_CLOEXEC);

    if (fd < 0 || !file_write_all(fd, contents->data, contents->length) ||
        lseek(fd, 0, SEEK_SET) < 0)
        die_errno("cannot hand a file to diff");
    return fd;
}

static void add_differences(struct text *hunks, const struct text *before, const struct text *after)
{
    static char *program;

    if (!program && !(program = host_find_program("diff", NULL)))
        die_with_fix(error_of("there is no `diff` on PATH"),
                     "install diffutils, or use `agentjail diff --list`");
    autoclose int first = in_memory(before);
    autoclose int second = in_memory(after);
    autotext struct text output = {0};
    struct error error;
    struct child diff = {
        .path = program,
        .argv = (const char *[]){"diff", "-au", "/proc/self/fd/3", "/proc/self/fd/4", NULL},
        .extra_fds = (int[]){first, second},
        .extra_count = 2,
        .output = &output,
        .limit = MAX_HUNK_BYTES,
        .milliseconds = DIFF_LIMIT_MS,
    };
    int status = confined_program_run(diff, READS_LIBRARIES, &error);
    const char *start = strstr(text_string(&output), "\n@@ ");

    if (status != 1 || !start)
        die_with_fix(error_of("%s %s", program, status < 0 ? error.what : "failed"),
                     "use `agentjail diff --list`");
    text_add(hunks, start + 1);
}

static void add_lines(struct patch *patch, char *lines)
{
    for (char *line; (line = strsep(&lines, "\n")) && lines;) {
        enum style style = *line == '+'   ? STYLE_GOOD
                           : *line == '-' ? STYLE_BAD
                           : *line == ' ' ? STYLE_PLAIN
                                          : STYLE_FAINT;
        if (!patch->comment || *line != '@')
            add_line(patch, style, line);
    }
}

void patch_hunks(struct text *hunks, const struct text *before, const struct text *after)
{
    if (before->length == 0)
        add_whole(hunks, after->data, '+');
    else if (after->length == 0)
        add_whole(hunks, before->data, '-');
    else
        add_differences(hunks, before, after);
}

static mode_t git_mode(mode_t mode)
{
    return S_ISLNK(mode) ? S_IFLNK : mode;
}

static void read_side(const struct patch *patch, int root, const struct side *side,
                      struct text *out)
{
    const char *name = review_name_of(patch->review, patch->change);

    if (!side->binary)
        text_add_bytes(out, text_string(&side->contents), side->contents.length);
    else if (!file_read_exact(root, name, MAX_BINARY_BYTES, out))
        die_with_fix(error_of("cannot put %s in a patch: %s", name,
                              errno == EFBIG ? "it is larger than 512 MiB" : strerror(errno)),
                     "use `agentjail apply %s`, or its --branch", patch->review->id);
}

static char *blob_id(const struct patch *patch, const struct side *side, const struct text *bytes)
{
    char *id = review_git_line(
        (struct git_call){.folder = patch->review->workspace,
                          .words = GIT_WORDS("hash-object", "--no-filters", "--stdin"),
                          .input = bytes});

    memset(id, '0', side->mode ? 0 : strlen(id));
    return id;
}

static void add_binary(struct patch *patch, const struct side *before, const struct side *after)
{
    const struct review_layer *layer = review_layer_of(patch->review, patch->change);
    autotext struct text old = {0};
    autotext struct text new = {0};

    read_side(patch, layer->host, before, &old);
    read_side(patch, layer->upper, after, &new);
    autofree char *old_id = blob_id(patch, before, &old);
    autofree char *new_id = blob_id(patch, after, &new);
    add_heading(patch, "index %s..%s", old_id, new_id);
    add_heading(patch, "GIT binary patch");
    binary_patch_add(&patch->out, &new);
}

static bool any_line_could_steer(const char *lines)
{
    autofree char *copy = xstrdup(lines);

    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
        if (could_steer(line))
            return true;
    return false;
}

static void add_file(struct patch *patch, const struct side *before, const struct side *after)
{
    autofree char *plain = quoted("", patch->name);
    autofree char *a = quoted("a/", patch->name);
    autofree char *b = quoted("b/", patch->name);
    const char *from = before->mode ? a : "/dev/null";
    const char *to = after->mode ? b : "/dev/null";
    /* git ends a name that has a space with a tab. */
    const char *end = strchr(patch->name, ' ') ? "\t" : "";

    if (patch->comment)
        add_heading(patch, "%s", plain);
    else
        add_heading(patch, "diff --git %s %s", a, b);
    if (!before->mode || !after->mode) {
        add_heading(patch, "%s file mode %06o", before->mode ? "deleted" : "new",
                    git_mode(before->mode | after->mode));
    } else if (before->mode != after->mode) {
        add_heading(patch, "old mode %06o", before->mode);
        add_heading(patch, "new mode %06o", after->mode);
    }
    if (patch->same_bytes || (!before->binary && !after->binary &&
                              string_equal(before->contents.data, after->contents.data)))
        return;
    autotext struct text hunks = {0};
    bool binary = before->binary || after->binary;

    if (!binary)
        patch_hunks(&hunks, &before->contents, &after->contents);
    bool steers = !binary && patch->sink == SINK_PIPE && any_line_could_steer(hunks.data);
    if (patch->exact && (binary || steers)) {
        add_binary(patch, before, after);
        return;
    }
    if (binary) {
        add_heading(patch, "Binary files %s and %s differ", from, to);
        mark_inexact(patch, "is binary, or larger than 8 MiB");
        return;
    }
    if (!patch->comment) {
        add_heading(patch, "--- %s%s", from, before->mode ? end : "");
        add_heading(patch, "+++ %s%s", to, after->mode ? end : "");
    }
    if (steers)
        mark_inexact(patch, "has control characters, which a pipe gets as \\xNN");
    add_lines(patch, hunks.data);
}

/* For what a patch cannot express. */
static void add_remark(struct patch *patch, const char *verb, mode_t mode)
{
    autofree char *name = quoted("", patch->name);
    bool comment = patch->comment;

    patch->comment = true;
    if (mode && !S_ISREG(mode) && !S_ISLNK(mode)) {
        if (!patch->exact)
            add_heading(patch, "%s: %s %s, mode %03o", name, verb,
                        S_ISDIR(mode) ? "folder" : "special file", mode & ALLPERMS);
        patch->partial++;
    }
    patch->comment = comment;
}

static void add_change(struct patch *patch, const struct file_change *change)
{
    struct review_versions versions = review_changes_read(patch->review, change);
    struct side before = side_of(change->old_mode, versions.before, versions.before_is_binary);
    struct side after = side_of(change->new_mode, versions.after, versions.after_is_binary);
    struct side none = {.contents.data = (char[]){""}};
    bool retyped = (change->old_mode & S_IFMT) != (change->new_mode & S_IFMT);

    patch->change = change;
    patch->same_bytes = versions.same_bytes;
    add_remark(patch, retyped ? "deleted" : "changed",
               retyped ? change->old_mode : change->new_mode);
    if (before.mode)
        add_file(patch, &before, retyped ? &none : &after);
    if (retyped && after.mode)
        add_file(patch, &none, &after);
    add_remark(patch, "new", retyped ? change->new_mode : 0);
}

static void add_ref(struct patch *patch, const struct file_change *change)
{
    autofree char *name = quoted("", patch->name);
    autofree char *lines = xstrdup(text_string(&change->contents));

    add_heading(patch, "%s", name);
    add_lines(patch, lines);
}

/* A reader must not take the part that was printed for the whole. */
static void break_off(void)
{
    (void)!write(STDOUT_FILENO, BROKEN_HUNK "\n", sizeof(BROKEN_HUNK));
}

static struct patch begin(struct review *review)
{
    struct stat info;
    struct patch patch = {.review = review,
                          .sink = isatty(STDOUT_FILENO) ? SINK_TERMINAL : SINK_PIPE};

    if (fstat(STDOUT_FILENO, &info) == 0 && S_ISREG(info.st_mode))
        patch.sink = SINK_FILE;
    on_die(break_off);
    return patch;
}

static bool is_in_patch(const struct file_change *change)
{
    return change->fate != FATE_PROTECTED && change->part == PART_NONE && change->layer == 0 &&
           change->shown && !string_equal(path_name(change->path), ".git");
}

void patch_print_exact(struct review *review)
{
    __attribute__((cleanup(strings_free))) strings names = {0};
    struct patch patch = begin(review);

    patch.exact = true;
    vec_each (change, &review->changes)
        if (is_in_patch(change))
            vec_push(&names, xstrdup(review_name_of(review, change)));
    struct table ignored = review_ignored(review, &names);
    review_git_tidy(review);
    vec_each (change, &review->changes) {
        if (!is_in_patch(change) || table_get_string(&ignored, review_name_of(review, change)))
            continue;
        /* `git apply` takes names from the top of its work tree, and skips others in silence. */
        autofree char *name =
            xasprintf("%s%s", review_git_tree(review)->prefix, review_name_of(review, change));

        patch.name = name;
        add_change(&patch, change);
        stdout_write(&patch.out);
        text_free(&patch.out);
    }
    table_free(&ignored, NULL);
}

bool patch_print(struct review *review)
{
    struct patch patch = begin(review);

    vec_each (change, &review->changes) {
        if (change->fate == FATE_PROTECTED || !change->shown)
            continue;
        autofree char *name = places_abbreviate(change->path, review->workspace);

        patch.name = name;
        patch.comment = change->part != PART_NONE;
        patch.partial += patch.comment;
        (change->part == PART_REF ? add_ref : add_change)(&patch, change);
        stdout_write(&patch.out);
        text_free(&patch.out);
    }
    if (patch.inexact)
        report_with_fix(error_of("%zu %s not exact", patch.inexact,
                                 patch.inexact == 1 ? "file is" : "files are"),
                        "use `agentjail diff %s --patch`, or `agentjail apply`", review->id);
    else if (patch.partial && patch.sink != SINK_TERMINAL)
        report("commits, empty folders and special files are only comments in a patch; "
               "`agentjail apply` carries them over");
    return patch.inexact == 0;
}
