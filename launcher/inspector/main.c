/* SPDX-License-Identifier: MIT */
/* agentjail-inspector: ends TLS and reads each request. See proto/inspector_proto.h. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/process.h"
#include "base/report.h"
#include "inspector/anchors.h"
#include "inspector/ca.h"
#include "inspector/keychain.h"
#include "inspector/keystore.h"
#include "inspector/session.h"
#include "inspector/startup.h"
#include "inspector/supervisor.h"
#include "inspector/vault.h"
#include "proto/gateway_proto.h"

enum {
    USUAL_KEYSTORE = 256 << 10,
    MAX_KEYSTORE = 16 << 20,
};

static void write_keystore(int old, int new)
{
    autotext struct text original = {0};
    autotext struct text store = {0};

    /* The filter forbids fstat(), and a buffer that grows is copied at each step. */
    text_reserve(&original, USUAL_KEYSTORE);
    if (!file_read_fd(old, MAX_KEYSTORE, &original))
        text_clear(&original);
    keystore_extend(&original, anchors_all, ca_der(), &store);
    if (!file_write_all(new, store.data, store.length))
        die_errno("the inspector cannot write a truststore");
}

static void start(struct fdpass_fds *fds)
{
    anchors_use(take_fd(&fds->fds[0]));
    if (fds->count == 3)
        write_keystore(fds->fds[1], fds->fds[2]);
    autofree char *certificate = ca_pem();
    supervisor_send(&(struct inspector_message){.type = INSPECTOR_READY, .texts = {certificate}});
}

static void on_message(const struct inspector_message *message, struct fdpass_fds *fds)
{
    if (message->type == INSPECTOR_START && fds->count > 0)
        start(fds);
    else if (message->type == INSPECTOR_SECRET && message->id < INSPECTOR_SECRETS)
        vault_set(message->id, message->texts[0], message->texts[1]);
    else if (message->type == INSPECTOR_CONNECTION)
        session_open(message, fds);
    else if (message->type == INSPECTOR_VERDICT)
        session_apply_verdict(message);
    else if (message->type == INSPECTOR_NOTE)
        session_apply_note(message, fds);
    else if (message->type == INSPECTOR_RESET)
        session_note_reset(message->id);
    else if (message->type == INSPECTOR_CUT)
        session_cut(message->id);
    else if (message->type == INSPECTOR_FINISH)
        session_finish_all();
    else
        die("the inspector got a message of the unexpected type %d", message->type);
}

static int mask_keychain(void)
{
    autotext struct text input = {0};
    autotext struct text reply = {0};
    struct login_keychain request;

    if (!file_read_fd(STDIN_FILENO, (size_t)2 * LOGIN_MAX_BYTES, &input))
        return EXIT_FAILED;
    struct reader in = reader_over(input.data, input.length);
    if (!record_take(&in, &login_keychain_record, &request))
        return EXIT_FAILED;
    keychain_mask(&request, &reply);
    return file_write_all(STDOUT_FILENO, reply.data, reply.length) ? 0 : EXIT_FAILED;
}

int main(int argc, char **argv)
{
    bool is_for_keychain = argc > 1 && string_equal(argv[1], LOGIN_KEYCHAIN_ARGUMENT);
    int type;

    if (!is_for_keychain &&
        getsockopt(HELPER_FD, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) < 0)
        die("agentjail-inspector is a part of agentjail, and is not run by hand");
    loop_init();
    if (!is_for_keychain)
        supervisor_open(on_message);
    startup_confine("the inspector");
    if (is_for_keychain)
        _exit(mask_keychain());

    ca_create();
    for (;;)
        loop_turn();
}
