/* SPDX-License-Identifier: MIT */
/* Text is never read: it may be a password, and Ctrl-V means other things to editors and shells. */
#include "supervisor/desktop/clipboard.h"

#include <stdlib.h>

#include "base/child.h"
#include "base/loop.h"
#include "host/command.h"
#include "host/host.h"
#include "proto/desktop_proto.h"
#include "supervisor/desktop/image_paths.h"
#include "supervisor/events/emit.h"
#include "supervisor/terminal/notice.h"

enum {
    PERMISSION_MS = 5000,
    READ_MS = 3000,
};

static enum {
    FORBIDDEN,
    PERMITTED,
    READ
} stage;
static struct text image;
static struct error failure; /* why `image` is empty */

static void expire(struct timer *timer)
{
    (void)timer;
    stage = FORBIDDEN;
    text_free(&image);
}

static struct timer expiry = {.fire = expire};

void clipboard_permit(void)
{
    stage = PERMITTED;
    loop_after(&expiry, PERMISSION_MS);
}

/* An agent hides what its clipboard tool prints, so the user hears of a fault from here. */
static void tell_user(void)
{
    static bool told;

    if (!told)
        notice_give(failure.what, "");
    told = true;
}

static void read_clipboard(void)
{
    static const char *const wayland[] = {"wl-paste", "--no-newline", "--type", DESKTOP_IMAGE_TYPE,
                                          NULL};
    static const char *const x11[] = {"xclip", "-selection", "clipboard", "-t", DESKTOP_IMAGE_TYPE,
                                      "-o",    NULL};
    const char *const *argv = getenv("WAYLAND_DISPLAY") ? wayland : x11;
    autofree char *program = host_find_program(*argv, NULL);
    struct error error;

    if (!program) {
        argv = argv == wayland ? x11 : wayland;
        program = host_find_program(*argv, NULL);
    }
    text_free(&image);
    if (!program) {
        error_set(&failure, "to paste an image, install wl-clipboard or xclip outside the box");
        tell_user();
        return;
    }
    strings variables = host_command_environment();
    int status = child_run(&(struct child){.path = program,
                                           .argv = argv,
                                           .environment = variables.items,
                                           .folder = "/",
                                           .detached = true,
                                           .output = &image,
                                           .limit = DESKTOP_MAX_IMAGE,
                                           .milliseconds = READ_MS,
                                           .serves_loop = true},
                           &error);
    strings_free(&variables);
    /* Some owners of a selection answer with their text, whatever type was asked for. */
    if (status != 0 || !image_paths_is_png(image.data, image.length))
        text_free(&image);
    error_set(&failure, "the clipboard has no PNG image");
    if (status < 0) {
        error_set(&failure, "cannot paste an image: %s %s", *argv, error.what);
        tell_user();
    }
}

const struct text *clipboard_peek(struct error *error)
{
    if (stage == FORBIDDEN) {
        error_set(error, "a box can read the clipboard only once, just after the user has pressed "
                         "Ctrl-V");
        return NULL;
    }
    if (stage == PERMITTED) {
        stage = READ;
        read_clipboard();
    }
    *error = failure;
    return image.length > 0 ? &image : NULL;
}

struct text clipboard_take(void)
{
    struct text taken = image;
    struct event event = {.kind = EVENT_DESKTOP};

    image = (struct text){0};
    if (stage == READ)
        stage = FORBIDDEN;
    field_string(&event.fields, "action", "paste");
    field_number(&event.fields, "bytes", taken.length);
    event_emit(&event);
    return taken;
}
