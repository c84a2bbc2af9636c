/* SPDX-License-Identifier: MIT */
#include "supervisor/login/login.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/loop.h"
#include "host/identity.h"
#include "supervisor/login/login_copy.h"
#include "supervisor/login/token_endpoint.h"
#include "supervisor/protect/notify.h"

enum {
    SETTLE_MS = 50, /* also bounds the work that a busy folder causes */
    POLL_MS = 1000, /* without dnotify, and while a writer has a file open */
    MAX_ROUNDS = 3, /* at the start and the exit, if another process keeps changing the files */
};

struct login {
    struct login_copy copy;      /* only its paths are used if there is a broker */
    struct login_broker *broker; /* or NULL */
    int watches[2]; /* on each side, the file's folder or the nearest above it that exists */
};

static VEC(struct login) logins;
static struct timer timer;
static bool settling;

static bool watch(struct login *login)
{
    bool watched = notify_once(&login->watches[0], AT_FDCWD, login->copy.paths.real);

    identity_as_box(true);
    watched &= notify_once(&login->watches[1], login->copy.home, login->copy.paths.file);
    identity_as_box(false);
    return watched;
}

static void on_timer(struct timer *fired)
{
    bool settled = true;

    vec_each (login, &logins) {
        settled &= watch(login);
        settled &= login->broker ? login_broker_sync(login->broker) : login_copy_sync(&login->copy);
    }
    settling = false;
    if (!settled)
        loop_after(fired, POLL_MS);
}

static void on_change(void)
{
    if (!settling && logins.count > 0)
        loop_after(&timer, SETTLE_MS);
    settling = true;
}

static void settle(struct login_copy *copy)
{
    for (int round = 0; round < MAX_ROUNDS && !login_copy_sync(copy); round++)
        continue;
}

bool login_is_copied_in(const struct plan *plan)
{
    home_copies copies = home_list_copies(plan, PATH_LOGIN);
    bool signed_in = false;

    vec_each (copy, &copies)
        signed_in |= !login_spec_find(plan->policy, copy->real) &&
                     login_copy_is_signed_in(plan->policy, copy);
    home_free_copies(&copies);
    return signed_in;
}

static bool is_followed(const struct home_copy *paths)
{
    vec_each (login, &logins)
        if (string_equal(login->copy.paths.file, paths->file))
            return true;
    return false;
}

void login_start(const struct plan *plan, int home)
{
    home_copies copies = home_list_copies(plan, PATH_LOGIN);

    if (copies.count == 0)
        return;
    timer.fire = on_timer;
    notify_start(on_change);
    vec_each (paths, &copies) {
        struct login_spec *spec = login_spec_find(plan->policy, paths->real);
        struct login login = {{plan->policy, *paths, .home = home}, NULL, {-1, -1}};

        if (is_followed(paths))
            continue;
        if (spec) {
            login.broker = login_broker_start(plan->policy, spec, *paths, home);
            token_endpoint_serve(login.broker);
        } else {
            settle(&login.copy);
        }
        vec_push(&logins, login);
    }
    free(copies.items);
    /* The first pass sets the watches. A short run ends before it, and saves that work. */
    on_change();
}

void login_finish(void)
{
    size_t count = logins.count;

    logins.count = 0;
    for (struct login *login = logins.items; count > 0; login++, count--) {
        if (login->broker)
            login_broker_finish(login->broker);
        else
            settle(&login->copy);
    }
}
