/* SPDX-License-Identifier: MIT */
/* agentjail watch: a screen that takes keys on a terminal, and plain lines or JSON otherwise. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/columns.h"
#include "base/file.h"
#include "base/loop.h"
#include "base/signals.h"
#include "cli/commands.h"
#include "cli/watch_view.h"
#include "host/places.h"
#include "policy/trust.h"
#include "tools/control_client.h"
#include "tools/jsontext.h"

#define ENTER_SCREEN "\033[?1049h\033[?25l"
#define LEAVE_SCREEN "\033[?25h\033[?1049l"

enum {
    FRAME_MS = 40,
    SECOND_MS = 1000,
    /* For this long after one question has displaced another, a key was meant for the old one. */
    REACTION_MS = 700,
    CONTROL_D = 4,
};

static struct control_client client;
static struct view view;
static struct termios saved_modes;
static bool on_screen;
static bool run_ended;
static int exit_status = -1;

static struct {
    uint64_t id; /* of the question on the screen, or 0 */
    bool answered;
    uint64_t takes_keys_at;
} shown;

static void leave_screen(void)
{
    if (!on_screen)
        return;
    on_screen = false;
    file_write_all(STDOUT_FILENO, LEAVE_SCREEN, strlen(LEAVE_SCREEN));
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_modes);
}

static void enter_screen(void)
{
    /* In the background, this waits for `fg`, so that the modes saved are not the shell's. */
    tcdrain(STDIN_FILENO);
    if (tcgetattr(STDIN_FILENO, &saved_modes) < 0)
        die_errno("cannot read the terminal's modes");
    struct termios modes = saved_modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    if (tcsetattr(STDIN_FILENO, TCSAFLUSH, &modes) < 0)
        die_errno("cannot set the terminal's modes");
    on_screen = true;
    file_write_all(STDOUT_FILENO, ENTER_SCREEN, strlen(ENTER_SCREEN));
}

static void draw(struct timer *timer)
{
    const json_t *question = view_question(&view);
    uint64_t id = client_number(question, "id");
    autotext struct text out = {0};
    struct winsize size = {0};

    if (id != shown.id) {
        if (shown.id != 0 && !shown.answered)
            shown.takes_keys_at = loop_now() + REACTION_MS;
        text_add(&out, shown.id == 0 ? "\a" : "");
        shown.id = id;
        shown.answered = false;
    }
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    view_draw(&view, &out, size.ws_col ? size.ws_col : 80, size.ws_row ? size.ws_row : 24);
    stdout_write(&out);
    if (question)
        loop_after(timer, SECOND_MS);
}

static void redraw(void)
{
    static struct timer frame = {.fire = draw};

    if (!frame.next || frame.due > loop_now() + FRAME_MS)
        loop_after(&frame, FRAME_MS);
}

static bool ask_run(const char *verb, const char *argument, struct error *error)
{
    __attribute__((cleanup(client_close))) struct control_client other = {.fd = -1};

    if (!client_connect(&other, client.id))
        return error_set(error, "cannot reach the run: %s", strerror(errno));
    if (client_is_suspended(&other))
        return error_set(error, "the run is suspended; resume it first");
    return client_request(&other, verb, argument, error);
}

/* Returns what to tell the user, which the caller owns; or NULL. */
static char *answer(const json_t *question, char key, struct error *error)
{
    const char *subject = client_string(question, "subject");
    const char *rule = client_string(question, "rule");
    const char *workspace = client_string(view.status, "workspace");
    autofree char *id = xasprintf("%u", (unsigned)client_number(question, "id"));

    if (key == 'o')
        return ask_run("once", id, error) ? xasprintf("Allowed %s once.", subject) : NULL;
    if (key == 'n')
        return ask_run("no", id, error) ? xasprintf("Refused %s for this run.", subject) : NULL;
    if (!ask_run("allow", rule, error))
        return NULL;
    if (key == 'r')
        return xasprintf("Allowed %s for this run.", rule);

    autofree char *path = trust_hosts_path(workspace);
    autofree char *place = places_abbreviate(path, NULL);
    return trust_add_host(workspace, "allow", rule, error)
               ? xasprintf("Added %s to %s", rule, place)
               : NULL;
}

static void take_key(char key)
{
    const json_t *question = view_question(&view);
    struct error error;

    if (key == 'q' || key == CONTROL_D)
        exit_status = 0;
    if (!question || !key || !strchr(view_is_held(question) ? "oran" : "ran", key) ||
        shown.answered || client_number(question, "id") != shown.id ||
        loop_now() < shown.takes_keys_at)
        return;
    autofree char *outcome = answer(question, key, &error);
    shown.answered = outcome != NULL;
    autofree char *failure =
        outcome ? NULL : xasprintf("%s%s%s", error.what, *error.fix ? "; " : "", error.fix);
    string_copy(view.notice, sizeof(view.notice), outcome ? outcome : failure);
    for (char *at = view.notice; (at = strchr(at, '\n'));)
        *at = ' ';
}

/* Several bytes at once are a paste or an escape sequence, and so are ignored. */
static void on_keys(struct watch *watch, uint32_t events)
{
    char keys[4096];
    ssize_t count = read(watch->fd, keys, sizeof(keys));

    (void)events;
    if (count == 1 || (count == 2 && keys[1] == '\n'))
        take_key(keys[0]);
    else if (count == 0 || (count < 0 && errno != EAGAIN))
        exit_status = 128 + SIGHUP;
    redraw();
}

static void on_messages(struct watch *watch, uint32_t events)
{
    (void)watch;
    (void)events;
    if (!client_receive(&client, -1)) {
        run_ended = true;
        exit_status = 0;
    }
    for (json_t *message; (message = client_take(&client)); json_decref(message))
        view_take(&view, message);
    redraw();
}

static void on_signal(int signal)
{
    if (signal == SIGTSTP) {
        leave_screen();
        raise(SIGSTOP);
        enter_screen();
    } else if (signal != SIGWINCH) {
        exit_status = 128 + signal;
    }
    redraw();
}

static void show_screen(void)
{
    static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    static struct watch keys = {.fd = STDIN_FILENO, .ready = on_keys};
    static struct watch messages = {.ready = on_messages};

    messages.fd = client.fd;
    loop_init();
    for (size_t i = 0; i < ARRAY_LEN(handled); i++)
        signals_handle(handled[i], on_signal);
    if (!loop_watch(&keys, EPOLLIN) || !loop_watch(&messages, EPOLLIN))
        die_errno("cannot wait for keys");
    on_die(leave_screen);
    enter_screen();
    for (redraw(); exit_status < 0;)
        loop_turn();
    leave_screen();
}

static void print_lines(bool as_json)
{
    while (client_receive(&client, -1)) {
        autotext struct text out = {0};

        for (json_t *message; (message = client_take(&client)); json_decref(message)) {
            view_take(&view, message);
            if (as_json)
                jsontext_print(json_incref(message), JSON_COMPACT);
            else
                view_add_line(&view, message, &out);
        }
        stdout_write(&out);
    }
    run_ended = true;
    exit_status = 0;
}

int command_watch(const struct args *args)
{
    autotext struct text out = {0};

    client = client_choose(args->run);
    view = view_new(client.id);
    client_send(&client, "watch", "");
    if (!args->json && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
        !string_equal(getenv("TERM"), "dumb"))
        show_screen();
    else
        print_lines(args->json);
    if (run_ended && !view.status)
        die("the run %s has ended, or is in another network namespace", client.id);
    if (run_ended && !args->json) {
        view_add_totals(&view, &out, stdout_width());
        text_printf(&out, "The run %s has ended.\n", client.id);
        stdout_write(&out);
    }
    return exit_status;
}
