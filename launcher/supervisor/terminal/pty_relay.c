/* SPDX-License-Identifier: MIT */
/*
 * Output always flows. The keyboard is another matter: it may be meant for a pager further down the
 * pipeline, or for the shell's next command, and a byte that has been read cannot be put back. So
 * the caller's terminal is left as it is, to edit lines and raise signals, until the box shows that
 * it wants input: it changes its pty's modes, or input is waiting and so is a process in the box.
 * Only then is the terminal grabbed: made raw, so that the pty does all the interpreting.
 *
 * A box that has the terminal to itself keeps it from then on. One that shares it gives it back
 * whenever its pty has its first modes again. A borrower that listens counts as wanting input.
 */
#include "supervisor/terminal/pty_relay.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/report.h"
#include "supervisor/terminal/host_tty.h"
#include "supervisor/terminal/output_filter.h"
#include "supervisor/terminal/resume_hint.h"
#include "supervisor/terminal/screen_reset.h"
#include "supervisor/terminal/type_ahead.h"

enum {
    CHUNK = 4096,       /* a line discipline's buffer */
    LAST_CHUNKS = 64,   /* more than a pty holds */
    FIRST_RETRY_MS = 4, /* doubling */
    LONGEST_RETRY_MS = 256,
    SUSPEND_MS = 1000, /* for the screen to take the last output */
    PAUSE_MS = 200,    /* for the box to finish an escape sequence */
    NOTICE_RESIZE_MS = 5000,
    REDRAW_MS = 2000, /* a program may take two quick changes of size for none */
    MAX_POSTPONED = 64 << 10,
};

struct chunk {
    char bytes[4 * CHUNK];
    size_t start, end;
};

static struct watch master = {.fd = -1}, slave = {.fd = -1}, keyboard;
static struct spool screen;
static struct screen_state shown;
static struct output_filter filter;
static bool unfiltered;
static enum {
    UNUSED,
    RELAYING,
    FINISHED
} stage;
static struct text held; /* messages for a pipe, which must not overtake the screen's queue */
static struct chunk input, output;
static struct timer retry = {.urgent = true};
static uint64_t retry_ms = FIRST_RETRY_MS;
static struct termios first_modes;
static bool shows_output; /* standard output is the terminal */
static bool alone;        /* and so is standard input */
static struct tier_call probe = {.urgent = true};
/* From pty_relay_leave() to pty_relay_return(), only the screen is served. */
static struct {
    void (*left)(void);
    struct timer timer;
} leaving;
static void (*on_typed)(bool interrupt);

static void (*on_input)(const char *bytes, size_t length);
static bool input_paused;
static void (*on_output)(void);
static char *interjection;

static struct {
    const struct pty_borrower *borrower;
    enum {
        LOAN_NONE,
        LOAN_WANTED,
        LOAN_MADE
    } stage;
    struct timer deadline;
    struct text messages;
    struct timer widening; /* runs while the pty is narrowed */
} loan;

static bool is_empty(const struct chunk *buffer)
{
    return buffer->start == buffer->end;
}

static void update_watches(void)
{
    uint32_t from_box = spool_is_empty(&screen) && loan.stage != LOAN_MADE ? EPOLLIN : 0;
    uint32_t to_box = is_empty(&input) ? 0 : EPOLLOUT;
    uint32_t keys = (to_box || input_paused) && loan.stage == LOAN_NONE ? 0
                    : host_tty_grabbed()                                ? EPOLLIN
                                                                        : EPOLLIN | EPOLLET;
    /* Setting a terminal's modes wakes its writers, which an edge-triggered watch reports. */
    uint32_t modes = alone && host_tty_grabbed() ? 0 : EPOLLOUT | EPOLLET;

    if (leaving.left) {
        from_box = to_box = keys = modes = 0;
        if (spool_is_empty(&screen))
            loop_after(&leaving.timer, 0);
    }
    if (master.fd < 0)
        return;
    if (!loop_watch(&master, from_box | to_box) ||
        (keyboard.fd >= 0 && (!loop_watch(&keyboard, keys) || !loop_watch(&slave, modes))))
        die_errno("cannot wait for the terminal");
}

static void stop_looking(void)
{
    loop_cancel(&retry);
    tier_call_cancel(&probe);
}

/* Closes the pty, because the caller's terminal or the box is gone. */
static void hang_up(void)
{
    pty_relay_resume();
    loop_cancel(&loan.widening);
    host_tty_release();
    stop_looking();
    loop_watch(&keyboard, 0);
    loop_close(&slave);
    loop_close(&master);
}

/* The pty has made each newline CR LF, and the screen is about to do so again. */
static size_t drop_second_returns(char *bytes, size_t start, size_t end)
{
    size_t kept = start;

    for (size_t i = start; i < end; i++)
        if (bytes[i] != '\r' || i + 1 == end || bytes[i + 1] != '\n')
            bytes[kept++] = bytes[i];
    return kept;
}

static bool modes_changed(void)
{
    struct termios modes;

    return tcgetattr(master.fd, &modes) == 0 &&
           (!host_tty_same_modes(&modes, &first_modes) || !(modes.c_lflag & ICANON));
}

static void grab(void)
{
    const struct termios *before = host_tty_grab(!shows_output);

    if (!before)
        return;
    type_ahead_begin(before);
    pty_relay_resize();
}

/* Grabs or releases the terminal to match the pty's modes. True if a grab is not possible yet. */
static bool follow_modes(void)
{
    if (keyboard.fd < 0 || (alone && host_tty_grabbed()))
        return false;
    bool wanted = modes_changed() || loan.stage != LOAN_NONE ||
                  (loan.borrower && alone && pty_relay_can_lend());
    if (wanted && !host_tty_grabbed() && host_tty_in_foreground())
        grab();
    else if (!wanted && host_tty_grabbed() && !host_tty_waiting())
        host_tty_release();
    return wanted && !host_tty_grabbed();
}

/* This polls: no event says that a process has begun to read, or that `fg` raised a running job. */
static void look_again(void)
{
    if (retry.next)
        return;
    loop_after(&retry, retry_ms);
    if (retry_ms < LONGEST_RETRY_MS)
        retry_ms *= 2;
}

static bool has_unclaimed_input(void)
{
    return !host_tty_grabbed() && host_tty_waiting();
}

/* If the tier cannot tell, the box gets the input: otherwise it might wait for ever. */
static void on_probed(struct tier_call *call, const struct error *error)
{
    if (!has_unclaimed_input())
        return;
    if ((error || call->result) && host_tty_in_foreground())
        grab();
    else
        look_again();
    update_watches();
}

static void look_for_reader(void)
{
    if (follow_modes()) {
        look_again();
    } else if (has_unclaimed_input() && !probe.pending) {
        if (host_tty_in_foreground())
            box_tier()->wants_input(slave.fd, &probe);
        else
            look_again();
    }
}

static void send_input(void)
{
    ssize_t sent = write(master.fd, input.bytes + input.start, input.end - input.start);

    if (sent >= 0)
        input.start += (size_t)sent;
    else if (errno != EAGAIN)
        input.start = input.end;
}

static void queue_input(const char *bytes, size_t length)
{
    if (is_empty(&input))
        input.start = input.end = 0;
    if (length == 0 || length > sizeof(input.bytes) - input.end)
        return;
    memcpy(input.bytes + input.end, bytes, length);
    input.end += length;
    on_typed((cc_t)bytes[length - 1] == first_modes.c_cc[VINTR]);
}

static void pass_input(const char *bytes, size_t length)
{
    (on_input ?: queue_input)(bytes, length);
}

static void receive_input(void)
{
    char bytes[CHUNK];
    ssize_t length = host_tty_read(bytes, CHUNK);

    if (length <= 0) {
        /* Job control took the terminal away, or another program has changed its modes. */
        if (length == 0 || errno != EAGAIN) {
            pty_relay_resume();
            host_tty_release();
        }
        return;
    }
    type_ahead_restore_keys(master.fd, bytes, (size_t)length);
    if (loan.borrower && pty_relay_can_lend())
        loan.borrower->keys(bytes, (size_t)length);
    else
        pass_input(bytes, (size_t)length);
    if (!is_empty(&input))
        send_input();
    follow_modes();
}

static bool receive_output(void)
{
    ssize_t length = read(master.fd, output.bytes, CHUNK);

    if (length <= 0)
        return false;
    output.end = (size_t)length;
    output.start = type_ahead_second_echo(output.bytes, output.end);
    return true;
}

static void send_output(void)
{
    if (is_empty(&output))
        return;
    if (host_tty_adds_returns()) {
        if (output.bytes[output.end - 1] == '\r' &&
            read(master.fd, output.bytes + output.end, 1) == 1)
            output.end++;
        output.end = drop_second_returns(output.bytes, output.start, output.end);
    }
    autotext struct text passed = {0};
    if (unfiltered)
        text_add_bytes(&passed, output.bytes + output.start, output.end - output.start);
    else
        output_filter_run(&filter, output.bytes + output.start, output.end - output.start, &passed);
    screen_note(&shown, text_string(&passed), passed.length);
    resume_hint_note(text_string(&passed), passed.length);
    spool_add(&screen, text_string(&passed), passed.length);
}

static void lend(struct timer *deadline)
{
    autotext struct text out = {0};

    loop_cancel(deadline);
    loan.stage = LOAN_MADE;
    screen_enter_panel(&shown, &out);
    spool_add(&screen, out.data, out.length);
    loan.borrower->paused();
    update_watches();
}

/* Does what has to wait for the end of a sequence. */
static void use_gap(void)
{
    if (!screen_is_between(&shown))
        return;
    if (interjection)
        spool_add(&screen, interjection, strlen(interjection));
    release_memory(&interjection);
    if (loan.stage == LOAN_WANTED)
        lend(&loan.deadline);
}

static void after_output(void)
{
    if (loan.widening.next && loan.widening.due > loop_now() + REDRAW_MS)
        loop_after(&loan.widening, REDRAW_MS);
    if (on_output)
        on_output();
    use_gap();
}

static void on_master(struct watch *watch, uint32_t events)
{
    (void)watch;
    if (events & (EPOLLHUP | EPOLLERR)) {
        hang_up();
        return;
    }
    if (!is_empty(&input))
        send_input();
    if (spool_is_empty(&screen) && loan.stage != LOAN_MADE && receive_output()) {
        /* Echo must be off before a prompt for a password shows. */
        follow_modes();
        send_output();
        after_output();
    }
    update_watches();
}

static void on_keyboard(struct watch *watch, uint32_t events)
{
    (void)watch;
    if (events & (EPOLLHUP | EPOLLERR)) {
        hang_up();
        return;
    }
    if (host_tty_grabbed()) {
        receive_input();
    } else {
        retry_ms = FIRST_RETRY_MS;
        loop_cancel(&retry);
        look_for_reader();
    }
    update_watches();
}

static void on_slave(struct watch *watch, uint32_t events)
{
    (void)watch;
    (void)events;
    if (follow_modes())
        look_again();
    update_watches();
}

static void on_retry(struct timer *timer)
{
    (void)timer;
    look_for_reader();
    update_watches();
}

/* The modes of a terminal that a line editor or a pager is using are not meant for the box. */
static void copy_modes(void)
{
    struct termios modes;

    if (tcgetattr(keyboard.fd >= 0 ? keyboard.fd : screen.stream.fd, &modes) < 0 ||
        tcgetattr(master.fd, &first_modes) < 0)
        return;
    if ((modes.c_lflag & ICANON) || (alone && host_tty_in_foreground()))
        first_modes = modes;
    first_modes.c_iflag |= modes.c_iflag & IUTF8;
    if (tcsetattr(master.fd, TCSANOW, &first_modes) < 0)
        die_errno("cannot set the modes of the box's terminal");
}

void pty_relay_start(const struct box_fds *box_fds, void (*typed)(bool interrupt))
{
    struct tty tty = host_tty_open();

    on_typed = typed;
    probe.done = on_probed;
    shows_output = isatty(STDOUT_FILENO);
    alone = shows_output && isatty(STDIN_FILENO);
    retry.fire = on_retry;
    keyboard = (struct watch){.fd = tty.keyboard, .ready = on_keyboard, .urgent = true};
    screen = (struct spool){.stream = tty.screen,
                            .emptied = update_watches,
                            .extra_room = OUTPUT_FILTER_LONGEST_STRING};
    stage = RELAYING;
    master = (struct watch){.fd = box_fds->terminal, .ready = on_master, .urgent = true};
    slave = (struct watch){.ready = on_slave, .urgent = true};
    slave.fd = ioctl(master.fd, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (slave.fd < 0)
        die_errno("cannot open the box's terminal");
    copy_modes();
    pty_relay_resize();
    update_watches();
}

void pty_relay_resize(void)
{
    struct winsize size;

    if (master.fd >= 0 && ioctl(screen.stream.fd, TIOCGWINSZ, &size) == 0)
        ioctl(master.fd, TIOCSWINSZ, &size);
    if (loan.stage == LOAN_MADE)
        loan.borrower->resized();
}

/* Gives the terminal back first, since that cannot fail and lets Ctrl-C raise a signal again. */
static void queue_last_output(void)
{
    bool was_raw = !host_tty_adds_returns();

    pty_relay_resume();
    host_tty_release();
    if (was_raw && host_tty_adds_returns())
        screen.queue.length =
            drop_second_returns(screen.queue.data, screen.sent, screen.queue.length);
    for (int i = 0; i < LAST_CHUNKS && receive_output(); i++)
        send_output();
}

static void on_left(struct timer *timer)
{
    (void)timer;
    leaving.left();
}

void pty_relay_leave(void (*left)(void))
{
    leaving.left = left;
    leaving.timer = (struct timer){.fire = on_left, .urgent = true};
    stop_looking();
    if (master.fd >= 0)
        queue_last_output();
    loop_after(&leaving.timer, spool_is_empty(&screen) ? 0 : SUSPEND_MS);
    update_watches();
}

static void restore_screen(void)
{
    autotext struct text reset = {0};

    screen_reset(&shown, &reset);
    spool_add(&screen, text_string(&reset), reset.length);
}

static bool is_pipe(int fd)
{
    struct stat info;

    return fstat(fd, &info) == 0 && (S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode));
}

void pty_relay_finish(bool cut_short)
{
    if (stage != RELAYING)
        return;
    stage = FINISHED;
    if (master.fd >= 0)
        queue_last_output();
    hang_up();
    if (cut_short)
        restore_screen();
    /* Through a pipe, as with `| tee`, the box's output may have reached the screen unseen. */
    shown.unseen |= is_pipe(STDOUT_FILENO);
    output_filter_finish(&filter);
}

/*
 * What the box wrote into a pipe may reach the screen at any later time. Only a reset that follows
 * it through the same pipe is sure to come between it and the findings.
 */
void pty_relay_prepare_findings(void)
{
    if (stage != FINISHED || (!is_pipe(STDOUT_FILENO) && !is_pipe(STDERR_FILENO)))
        return;
    shown.unseen = shown.recoloured = true;
    if (!is_pipe(STDERR_FILENO))
        return;
    restore_screen();
    screen_reset(&(struct screen_state){.unseen = true, .recoloured = true}, &held);
    text_add(&held, "\n");
}

char *pty_relay_take_held(void)
{
    char *messages = held.data;

    held = (struct text){0};
    return messages;
}

bool pty_relay_print(const char *message)
{
    autotext struct text out = {0};

    if (held.data) {
        text_add(&held, message);
        return true;
    }
    if (stage == UNUSED || !host_tty_shows(STDERR_FILENO))
        return false;
    const char *newline = host_tty_adds_returns() ? "\n" : "\r\n";
    if (stage == FINISHED)
        restore_screen();
    if (shown.line_open)
        text_add(&out, newline);
    shown.line_open = false;
    for (; *message; message++)
        if (*message == '\n')
            text_add(&out, newline);
        else
            text_add_bytes(&out, message, 1);
    if (loan.stage != LOAN_MADE)
        spool_add(&screen, text_string(&out), out.length);
    else if (loan.messages.length < MAX_POSTPONED)
        text_add(&loan.messages, text_string(&out));
    return true;
}

struct spool *pty_relay_screen(void)
{
    return &screen;
}

void pty_relay_return(void)
{
    bool was_grabbed = host_tty_grabbed();

    leaving.left = NULL;
    loop_cancel(&leaving.timer);
    if (master.fd < 0)
        return;
    pty_relay_resume();
    host_tty_release();
    if (was_grabbed && host_tty_in_foreground())
        grab();
    pty_relay_resize();
    look_for_reader();
    update_watches();
}

bool pty_relay_is_running(void)
{
    return master.fd >= 0;
}

struct winsize pty_relay_size(void)
{
    struct winsize size = {0};

    ioctl(screen.stream.fd, TIOCGWINSZ, &size);
    return size;
}

bool pty_relay_shows_lines(void)
{
    struct termios modes;

    return shows_output && host_tty_shows(STDERR_FILENO) && !shown.alternate &&
           screen_is_between(&shown) && tcgetattr(master.fd, &modes) == 0 &&
           (modes.c_lflag & ICANON);
}

void pty_relay_interject(const char *bytes)
{
    release_memory(&interjection);
    if (master.fd < 0)
        return;
    interjection = xstrdup(bytes);
    use_gap();
    update_watches();
}

void pty_relay_on_output(void (*listener)(void))
{
    on_output = listener;
}

bool pty_relay_can_lend(void)
{
    return master.fd >= 0 && shows_output && (alone || host_tty_grabbed()) &&
           !is_pipe(STDERR_FILENO);
}

void pty_relay_listen(const struct pty_borrower *borrower)
{
    loan.borrower = borrower;
    if (master.fd < 0 || leaving.left)
        return;
    if (follow_modes())
        look_again();
    update_watches();
}

void pty_relay_send(const char *bytes, size_t length)
{
    pass_input(bytes, length);
    update_watches();
}

void pty_relay_divert_input(void (*take)(const char *bytes, size_t length))
{
    on_input = take;
}

void pty_relay_deliver(const char *bytes, size_t length, bool pause)
{
    input_paused = pause;
    queue_input(bytes, length);
    if (master.fd >= 0 && !is_empty(&input))
        send_input();
    update_watches();
}

void pty_relay_stop_filtering(void)
{
    unfiltered = true;
}

void pty_relay_pause(void)
{
    loan.stage = LOAN_WANTED;
    loan.deadline.fire = lend;
    loan.deadline.urgent = true;
    loop_after(&loan.deadline, PAUSE_MS);
    use_gap();
}

static void on_redrawn(struct timer *timer)
{
    (void)timer;
    pty_relay_resize();
}

/* The terminal has kept the main screen. For the other, many programs must see a new size. */
static void force_redraw(void)
{
    struct winsize size;

    if (!shown.alternate || ioctl(master.fd, TIOCGWINSZ, &size) < 0 || size.ws_col < 2) {
        box_tier()->signal(SIGWINCH, BOX_FOREGROUND);
        return;
    }
    size.ws_col--;
    ioctl(master.fd, TIOCSWINSZ, &size);
    loan.widening.fire = on_redrawn;
    loan.widening.urgent = true;
    loop_after(&loan.widening, NOTICE_RESIZE_MS);
}

void pty_relay_resume(void)
{
    autotext struct text out = {0};
    bool was_made = loan.stage == LOAN_MADE;

    if (loan.stage == LOAN_NONE)
        return;
    loan.stage = LOAN_NONE;
    loop_cancel(&loan.deadline);
    loan.borrower->resumed();
    if (was_made) {
        screen_leave_panel(&shown, &out);
        text_add(&out, text_string(&loan.messages));
        text_free(&loan.messages);
        spool_add(&screen, out.data, out.length);
    }
    if (was_made && stage == RELAYING)
        force_redraw();
    update_watches();
}
