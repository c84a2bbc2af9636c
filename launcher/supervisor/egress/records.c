/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/records.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/wire.h"
#include "supervisor/egress/resolve.h"
#include "supervisor/events/log.h"

enum {
    /* Each takes one of the gateway's places for a lookup, and other names need the rest. */
    MAX_WAITING = 96,
    MAX_WAITING_PER_NAME = 32,
};

struct lookup {
    struct lookup **slot;
    struct gateway_link *gateway;
    uint32_t id;
    uint16_t type;
    char name[HOSTNAME_SIZE];
    struct receipt receipt;
    struct resolve_request request;
};

static struct lookup *waiting[MAX_WAITING];
static bool finished;

static void answer(struct gateway_link *gateway, uint32_t id, enum gateway_status status, int fd)
{
    gateway_link_send(
        gateway, &(struct gateway_message){.type = GATEWAY_RECORDS, .id = id, .status = status},
        fd);
}

static void conclude(struct lookup *lookup, enum gateway_status status, int fd)
{
    answer(lookup->gateway, lookup->id, status, fd);
    receipt_cancel(&lookup->receipt);
    resolve_cancel(&lookup->request);
    *lookup->slot = NULL;
    free(lookup);
}

static void on_resolved(struct resolve_request *request, const struct resolved *result)
{
    struct lookup *lookup = CONTAINER_OF(request, struct lookup, request);
    autoclose int fd = result->reply ? memfd_create("records", MFD_CLOEXEC) : -1;

    if (fd >= 0 && pwrite(fd, result->reply, result->length, 0) == (ssize_t)result->length)
        conclude(lookup, GATEWAY_OK, take_fd(&fd));
    else if (result->reply || result->error)
        conclude(lookup, GATEWAY_FAILED, -1);
    else
        conclude(lookup, result->no_such_name ? GATEWAY_DENIED : GATEWAY_OK, -1);
}

static void on_logged(struct receipt *receipt, bool written)
{
    struct lookup *lookup = CONTAINER_OF(receipt, struct lookup, receipt);

    if (written)
        resolve_records(&lookup->request, lookup->name, lookup->type);
    else
        conclude(lookup, GATEWAY_FAILED, -1);
}

static struct lookup **find_slot(const char *name)
{
    struct lookup **found = NULL;
    size_t alike = 0;

    for (struct lookup **slot = waiting; slot < waiting + MAX_WAITING; slot++) {
        if (!*slot)
            found = slot;
        else
            alike += string_equal((*slot)->name, name);
    }
    return finished || alike == MAX_WAITING_PER_NAME ? NULL : found;
}

void records_answer(struct gateway_link *gateway, const struct gateway_message *question,
                    struct event *allowed)
{
    struct lookup **slot = find_slot(allowed->host);

    if (!slot) {
        answer(gateway, question->id, GATEWAY_FAILED, -1);
        return;
    }
    struct lookup *lookup = *slot = xcalloc(1, sizeof(*lookup));
    *lookup = (struct lookup){.slot = slot,
                              .gateway = gateway,
                              .id = question->id,
                              .type = question->port,
                              .receipt.done = on_logged,
                              .request.done = on_resolved};
    string_copy(lookup->name, sizeof(lookup->name), allowed->host);
    field_string(&allowed->fields, "type", lookup->type == DNS_TYPE_SRV ? "SRV" : "TXT");
    log_commit(allowed, &lookup->receipt);
}

void records_finish(void)
{
    finished = true;
    for (size_t i = 0; i < MAX_WAITING; i++)
        if (waiting[i])
            conclude(waiting[i], GATEWAY_FAILED, -1);
}
