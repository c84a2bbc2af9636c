#include "scanner/reply.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/process.h"
#include "proto/scanner_proto.h"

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
