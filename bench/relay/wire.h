/* When each packet reaches the far end of a slow link. Nothing here reads a clock or a device.
 *
 * A lane is one direction of one TCP connection, or of all those to one bulk port, where a party of
 * Trefoil takes one peer's frames. It sends its packets one after the other at the rate, and each
 * arrives a delay after its last bit has left. No packet is lost. */
#ifndef BENCH_RELAY_WIRE_H
#define BENCH_RELAY_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { WIRE_LANES = 256, WIRE_BULK_PORTS = 256 };

typedef struct {
    uint8_t address[4], port[2];
} wire_end;

typedef struct {
    wire_end from, to;
} wire_ends;

typedef struct {
    wire_ends ends;
    int64_t busy_until;
} wire_lane;

typedef struct {
    int64_t due;
    uint64_t number; /* orders packets that are due together */
    void *packet;
} wire_entry;

/* Set the first two, and the rest to zero. Times are in nanoseconds. */
typedef struct {
    double megabits; /* a second */
    int64_t delay;
    wire_lane lanes[WIRE_LANES];
    wire_end bulk_ports[WIRE_BULK_PORTS]; /* the latest of those that were found */
    size_t bulk_ports_found;
    wire_entry *heap; /* the packets under way, the earliest first */
    size_t count, capacity;
    uint64_t sent;
} wire;

/* Puts `packet` on the wire. It stands for the IPv4 packet of `size` bytes at `ip`, which is not
 * kept. False if memory runs out, or if more than WIRE_LANES lanes would be busy at once. */
bool wire_send(wire *w, void *packet, const uint8_t *ip, size_t size, int64_t now);

/* When the next packet arrives: INT64_MAX if none is under way. */
int64_t wire_next(const wire *w);

/* Takes the earliest packet that has arrived by now, or returns NULL. */
void *wire_receive(wire *w, int64_t now);

/* The packets that are still under way remain the caller's. */
void wire_free(wire *w);

#endif
