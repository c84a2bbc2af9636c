/* SPDX-License-Identifier: MIT */
/*
 * agentjail-desktop: a box's xdg-open, xclip and wl-paste. It hands the request to the supervisor,
 * and protects nothing itself.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/file.h"
#include "base/path_text.h"
#include "base/report.h"
#include "proto/desktop_proto.h"

#define RUN_DIR "/run/agentjail/"

enum {
    FAILED = 1,
    OPEN_MISUSED = 1, /* xdg-open's statuses */
    OPEN_FAILED = 4,
    MAX_COPY = 16 << 20,
};

/* A box that has a display, such as its own Xvfb, uses its own program if it has one. */
static void prefer_real_program(char **argv, const char *display)
{
    autofree char *folders = xstrdup(getenv("PATH") ?: "");

    for (char *rest = getenv(display) ? folders : NULL; rest;) {
        autofree char *path = path_join(strsep(&rest, ":"), path_name(argv[0]));

        if (!string_after(path, RUN_DIR))
            execv(path, argv);
    }
}

/* Prints the image, or the reason for a failure. */
static bool request(enum desktop_request kind, const char *url)
{
    struct sockaddr_un address = {AF_UNIX, RUN_DIR DESKTOP_SOCKET_NAME};
    autoclose int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    autofree char *message = xasprintf("%c%s", kind, url);
    autotext struct text reply = {0};

    if (connect(link, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        send(link, message, strlen(message) + 1, MSG_NOSIGNAL) < 0 ||
        !file_read_fd(link, DESKTOP_MAX_IMAGE + 1, &reply) || reply.length == 0) {
        report("no answer came from %s", address.sun_path);
        return false;
    }
    if (*reply.data == DESKTOP_DONE)
        return file_write_all(STDOUT_FILENO, reply.data + 1, reply.length - 1);
    report("%s", reply.data + 1);
    return false;
}

static int run_xdg_open(char **argv)
{
    autotext struct text url = {0};

    if (!argv[1] || argv[2] || strncasecmp(argv[1], "http", strlen("http")) != 0) {
        prefer_real_program(argv, "DISPLAY");
        report("in a box, xdg-open takes one http or https address; to show a file, ask the user "
               "to open it, or serve it on localhost");
        return argv[1] ? OPEN_FAILED : OPEN_MISUSED;
    }
    for (const unsigned char *at = (const unsigned char *)argv[1]; *at; at++)
        text_printf(&url, *at <= ' ' || *at > '~' || strchr("\"<>\\^`{|}", *at) ? "%%%02X" : "%c",
                    *at);
    if (url.length > DESKTOP_MAX_URL) {
        report("the address is longer than %d bytes", DESKTOP_MAX_URL);
        return OPEN_FAILED;
    }
    return request(DESKTOP_OPEN, url.data) ? 0 : OPEN_FAILED;
}

static int paste(const char *type)
{
    if (string_equal(type, "TARGETS"))
        return request(DESKTOP_HAS_IMAGE, "") && puts(DESKTOP_IMAGE_TYPE) >= 0 ? 0 : FAILED;
    if (string_equal(type, DESKTOP_IMAGE_TYPE) || string_equal(type, "image"))
        return request(DESKTOP_TAKE_IMAGE, "") ? 0 : FAILED;
    report("a box can read only " DESKTOP_IMAGE_TYPE " from the clipboard, after Ctrl-V; text "
           "comes with the terminal's own paste key");
    return FAILED;
}

/* The terminal does the copying, by OSC 52. */
static int copy(const char *file, char selection)
{
    autotext struct text text = {0};
    autoclose int input = file ? open(file, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    autoclose int terminal = open("/dev/tty", O_WRONLY | O_NOCTTY | O_CLOEXEC);

    if (input < 0 || !file_read_fd(input, MAX_COPY, &text))
        die_errno("cannot read the text to copy");
    autofree char *encoded = xcalloc(BASE64_LENGTH(text.length) + 1, 1);
    base64_encode(text_string(&text), text.length, encoded);
    autofree char *sequence = xasprintf("\033]52;%c;%s\a", selection, encoded);
    if (terminal >= 0 && file_write_all(terminal, sequence, strlen(sequence)))
        return 0;
    report("a box copies through its terminal, and this process has none");
    return FAILED;
}

/* X programs take any abbreviation of an option. */
static bool abbreviates(const char *word, const char *option, size_t shortest)
{
    return strlen(word) >= shortest && string_after(option, word);
}

static int run_xclip(char **argv)
{
    const char *type = NULL;
    const char *file = NULL;
    char selection = 'p';
    bool out = false;

    prefer_real_program(argv, "DISPLAY");
    while (*++argv) {
        if (abbreviates(*argv, "-out", 2))
            out = true;
        else if (abbreviates(*argv, "-target", 2) && argv[1])
            type = *++argv;
        else if (abbreviates(*argv, "-selection", 3) && argv[1])
            selection = **++argv == 'c' ? 'c' : 'p';
        else if ((abbreviates(*argv, "-loops", 2) || abbreviates(*argv, "-display", 2)) && argv[1])
            argv++;
        else if (abbreviates(*argv, "-version", 2) || abbreviates(*argv, "-help", 2))
            return puts("xclip: agentjail's stand-in; see agentjail(1)") < 0;
        else if (**argv != '-')
            file = *argv;
    }
    if (out)
        return paste(type);
    if (!type || string_after(type, "text/plain") || string_ends_with(type, "STRING"))
        return copy(file, selection);
    report("a box can copy only plain text");
    return FAILED;
}

static int run_wl_paste(char **argv)
{
    const char *type = "image";

    prefer_real_program(argv, "WAYLAND_DISPLAY");
    while (*++argv) {
        if (string_equal(*argv, "-l") || string_equal(*argv, "--list-types"))
            return paste("TARGETS");
        if ((string_equal(*argv, "-t") || string_equal(*argv, "--type")) && argv[1])
            type = *++argv;
        else if (string_equal(*argv, "-n") || string_equal(*argv, "--no-newline"))
            type = string_equal(type, "image") ? NULL : type; /* with no type, it wants text */
        else
            type = string_after(*argv, "--type=") ?: type;
    }
    return paste(type);
}

int main(int argc, char **argv)
{
    const char *name = argc > 0 ? path_name(argv[0]) : "";

    if (string_equal(name, "xclip"))
        return run_xclip(argv);
    if (string_equal(name, "wl-paste"))
        return run_wl_paste(argv);
    if (string_equal(name, "xdg-open"))
        return run_xdg_open(argv);
    die("this program runs in a box, as xdg-open, xclip or wl-paste");
}
