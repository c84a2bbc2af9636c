/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <pthread.h>
#include <resolv.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hostname.h"
#include "base/loop.h"
#include "base/wire.h"
#include "supervisor/egress/dial.h"

enum {
    MAX_JOBS = 1024,
    MAX_UNLISTED_JOBS = 768,
    STACK_SIZE = 512 * 1024,
    CACHED_NAMES = 64,
    CACHE_MS = 10000,
};

/* While it runs, its thread alone touches `result`. */
struct job {
    char name[HOSTNAME_SIZE];
    uint16_t type; /* of the records, or 0 for addresses */
    bool running;
    pthread_t thread;
    struct resolve_request *waiting;
    struct resolved result;
    uint64_t expires;
};

static VEC(struct job *) jobs;
static size_t threads;
static struct job *cache[CACHED_NAMES];
static struct watch finished = {.fd = -1};
static int finished_writer = -1;

static void add_address(struct resolved *result, struct address address,
                        const struct ifaddrs *interfaces)
{
    size_t of_family = 0;
    struct address local;

    for (size_t i = 0; i < result->count; i++) {
        if (address_equal(result->addresses[i], address))
            return;
        of_family += address_is_v4(result->addresses[i]) == address_is_v4(address);
    }
    if (of_family == RESOLVE_MAX_ADDRESSES / 2)
        return;
    for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next)
        if (at->ifa_addr && address_from_socket(at->ifa_addr, &local, NULL) &&
            (address_equal(local, address) || address_equal(local, address_unwrapped(address))))
            result->own[result->count] = true;
    result->addresses[result->count++] = address;
}

static void look_up(const char *name, struct resolved *result)
{
    struct addrinfo *found = NULL;
    struct ifaddrs *interfaces = NULL;
    struct address address;

    errno = 0;
    int failure = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure) {
        /* With no descriptor for its files, glibc may say that the name does not exist. */
        result->shortage = failure == EAI_MEMORY || errno == EMFILE || errno == ENFILE;
        result->error = result->shortage ? "no descriptor or memory is left for the lookup"
                                         : gai_strerror(failure);
        return;
    }
    if (getifaddrs(&interfaces) == 0) {
        for (const struct addrinfo *at = found; at; at = at->ai_next)
            if (address_from_socket(at->ai_addr, &address, NULL))
                add_address(result, address, interfaces);
        freeifaddrs(interfaces);
        result->error = result->count ? NULL : "the name has no address";
    } else {
        result->error = "this machine's own addresses cannot be listed";
        result->shortage = dial_is_shortage(errno);
    }
    freeaddrinfo(found);
}

static void look_up_records(const char *name, uint16_t type, struct resolved *result)
{
    uint8_t reply[DNS_LONGEST_RECORDS + 1];
    int length = res_query(name, DNS_CLASS_IN, type, reply, sizeof(reply));

    if (length > 0 && length <= DNS_LONGEST_RECORDS) {
        result->length = (size_t)length;
        result->reply = memcpy(xrealloc(NULL, result->length, 1), reply, result->length);
    } else if (length < 0 && (h_errno == HOST_NOT_FOUND || h_errno == NO_DATA)) {
        result->no_such_name = h_errno == HOST_NOT_FOUND;
    } else {
        result->error = "the resolver gave no usable answer";
    }
}

static void *run_job(void *argument)
{
    struct job *job = argument;

    if (job->type)
        look_up_records(job->name, job->type, &job->result);
    else
        look_up(job->name, &job->result);
    file_write_all(finished_writer, (const void *)&argument, sizeof(argument));
    return NULL;
}

void resolve_cancel(struct resolve_request *request)
{
    if (!request->link)
        return;
    *request->link = request->next;
    if (request->next)
        request->next->link = request->link;
    request->link = NULL;
}

static void free_job(struct job *job)
{
    if (job)
        free(job->result.reply);
    free(job);
}

static void conclude(struct job *job)
{
    static size_t oldest;
    size_t kept = 0;

    vec_each (other, &jobs)
        if (*other != job)
            jobs.items[kept++] = *other;
    jobs.count = kept;
    while (job->waiting) {
        struct resolve_request *request = job->waiting;
        resolve_cancel(request);
        request->done(request, &job->result);
    }
    if (job->result.error) {
        free_job(job);
        return;
    }
    job->expires = loop_now() + CACHE_MS;
    free_job(cache[oldest]);
    cache[oldest] = job;
    oldest = (oldest + 1) % CACHED_NAMES;
}

/* The thread takes no signals: they are all the event loop's. */
static bool start_thread(struct job *job)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    job->running = pthread_create(&job->thread, &attributes, run_job, job) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    threads += job->running;
    return job->running;
}

static struct job *next_job(void)
{
    vec_each (job, &jobs)
        if (!(*job)->running)
            return *job;
    return NULL;
}

static void start_jobs(void)
{
    for (struct job *job; (job = next_job());) {
        if (job->waiting && start_thread(job))
            continue;
        if (job->waiting && threads > 0)
            return;
        job->result =
            (struct resolved){.error = "no thread can be started for the lookup", .shortage = true};
        conclude(job);
    }
}

static void on_finished(struct watch *watch, uint32_t events)
{
    void *pointer;

    (void)events;
    if (read(watch->fd, (void *)&pointer, sizeof(pointer)) != sizeof(pointer))
        return;
    struct job *job = pointer;
    pthread_join(job->thread, NULL);
    threads--;
    conclude(job);
    start_jobs();
}

static bool prepare(void)
{
    int ends[2];

    if (finished.fd < 0 && pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0) {
        finished = (struct watch){.fd = ends[0], .ready = on_finished};
        finished_writer = ends[1];
    }
    return finished.fd >= 0 && loop_watch(&finished, EPOLLIN);
}

static struct job *job_for(const char *name, uint16_t type, bool listed)
{
    vec_each (job, &jobs)
        if ((*job)->type == type && string_equal((*job)->name, name))
            return *job;
    if (jobs.count >= (listed ? MAX_JOBS : MAX_UNLISTED_JOBS) || !prepare())
        return NULL;
    struct job *job = xcalloc(1, sizeof(*job));
    string_copy(job->name, sizeof(job->name), name);
    job->type = type;
    vec_push(&jobs, job);
    return job;
}

static void start(struct resolve_request *request, const char *name, uint16_t type, bool listed)
{
    uint64_t now = loop_now();

    for (size_t i = 0; i < CACHED_NAMES; i++) {
        if (cache[i] && cache[i]->expires > now && cache[i]->type == type &&
            string_equal(cache[i]->name, name)) {
            request->done(request, &cache[i]->result);
            return;
        }
    }
    struct job *job = job_for(name, type, listed);
    if (!job) {
        request->done(
            request, &(struct resolved){.error = "too many lookups are waiting", .shortage = true});
        return;
    }
    request->next = job->waiting;
    request->link = &job->waiting;
    if (request->next)
        request->next->link = &request->next;
    job->waiting = request;
    start_jobs();
}

void resolve_start(struct resolve_request *request, const char *name, bool listed)
{
    start(request, name, 0, listed);
}

void resolve_records(struct resolve_request *request, const char *name, uint16_t type)
{
    start(request, name, type, false);
}
