/* A small pool of pipes for splice(). A connection borrows one only while it has bytes in it. */
#pragma once

enum {
    CONDUIT_SIZE = 512 * 1024,
};

struct conduit {
    int fds[2];
    struct conduit *next; /* the pool's own */
};

/* An empty pipe, or NULL if none can be had. */
struct conduit *conduit_borrow(void);
/* Takes back an empty pipe. */
void conduit_return(struct conduit *conduit);
/* Takes back a pipe with whatever is in it. */
void conduit_destroy(struct conduit *conduit);
/* For a forked child that has closed them all. */
void conduit_forget_all(void);
