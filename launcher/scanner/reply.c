/* SPDX-License-Identifier: MIT */
#include "scanner/reply.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/process.h"

enum {
    BATCH_BYTES = 32768,
};

static struct text queued;

void reply_add(const struct record_type *type, const void *record)
{
    record_add(&queued, type, record);
    if (queued.length >= BATCH_BYTES)
        reply_flush();
}

void reply_add_records(const struct text *records)
{
    text_add_bytes(&queued, text_string(records), records->length);
}

void reply_flush(void)
{
    for (size_t sent = 0; sent < queued.length;) {
        ssize_t count = send(HELPER_FD, queued.data + sent, queued.length - sent, MSG_NOSIGNAL);

        if (count < 0)
            _exit(EXIT_FAILED);
        sent += (size_t)count;
    }
    text_clear(&queued);
}

void reply_end(const struct error *failure)
{
    reply_add(&scanner_end_record,
              &(struct scanner_end){failure ? failure->what : NULL, failure ? failure->fix : NULL});
    reply_flush();
}

char *reply_receive(size_t length)
{
    char *bytes = xcalloc(1, length + 1);

    for (size_t received = 0; received < length;) {
        ssize_t count = recv(HELPER_FD, bytes + received, length - received, 0);

        if (count <= 0)
            _exit(EXIT_FAILED);
        received += (size_t)count;
    }
    return bytes;
}

char *reply_ask(const struct scanner_question *question)
{
    autotext struct text bytes = {0};
    struct scanner_answer answer;

    reply_add(&scanner_question_record, question);
    reply_flush();
    while (record_size(bytes.data, bytes.length) == 0) {
        char piece[256];
        ssize_t count = recv(HELPER_FD, piece, sizeof(piece), 0);

        if (count <= 0)
            _exit(EXIT_FAILED);
        text_add_bytes(&bytes, piece, (size_t)count);
    }
    struct reader in = reader_over(bytes.data, bytes.length);
    if (!record_take(&in, &scanner_answer_record, &answer))
        die("the scanner got a malformed answer");
    return answer.text ? xstrdup(answer.text) : NULL;
}
