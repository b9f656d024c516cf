/* A TCP proxy on all connections of a link, which a test can make misbehave. */
#ifndef TESTS_NET_PROXY_H
#define TESTS_NET_PROXY_H

#include "job.h"

enum { CONTROL_PORT, BULK_PORT };

typedef enum proxy_mode {
    PROXY_PASS,
    PROXY_SLOW,   /* pauses after each read */
    PROXY_DROP,   /* swallows all, and keeps the connection */
    PROXY_DAMAGE, /* flips a bit, `damage_from_end` bytes before the end of each read */
    PROXY_RESET
} proxy_mode;

typedef struct proxy {
    pid_t pid;
    trf_address target;
    int listeners[2];
    _Atomic proxy_mode mode[2];
    atomic_uint bulk_accepted;
    atomic_uint only_bulk; /* if not 0, the bulk port's mode is only for that one, counted from 1 */
    size_t damage_from_end;
    atomic_bool dropped;
    atomic_uint accepted; /* connections */
    atomic_uint resets;   /* raising it resets the connections that there are, and no later ones */
    /* If not 0, it raises `resets` once so many bytes have passed the bulk port, which may be in
     * the middle of a frame, and then again after every `reset_every`, if that is not 0. */
    atomic_size_t reset_at, reset_every;
    atomic_size_t passed[2]; /* bytes, both ways together */
    atomic_size_t recorded;
    uint8_t record[1U << 20]; /* the first bytes that passed, on any connection */
} proxy;

/* Starts a proxy for the party at `address`, and puts its own address there. */
proxy *proxy_before(trf_address *address);

/* Puts a proxy into party 1's cluster. It ends with the job. */
proxy *proxy_start(job *j);
void proxy_end(proxy *p);

/* A blocking TCP socket that is connected to, or listens at, `port` ports after `address`. */
int tcp_connect(const trf_address *address, int port);
int tcp_listen(const trf_address *address, int port);

/* The same without waiting for an answer. */
int tcp_begin_connect(const trf_address *address, int port);

#endif
