#include "wire.h"

#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

/* False for a packet that takes no room in a lane: anything but TCP, and a bare acknowledgement.
 * The latter would else wait behind all the data of its direction, and stall the other. */
static bool find_ends(const uint8_t *bytes, size_t size, wire_ends *ends) {
    struct iphdr ip;
    struct tcphdr tcp;
    if (size < sizeof ip)
        return false;
    memcpy(&ip, bytes, sizeof ip);
    size_t tcp_start = 4 * (size_t)ip.ihl;
    if (ip.version != 4 || ip.protocol != IPPROTO_TCP || size < tcp_start + sizeof tcp)
        return false;
    memcpy(&tcp, bytes + tcp_start, sizeof tcp);
    memcpy(ends->from.address, &ip.saddr, sizeof ip.saddr);
    memcpy(ends->to.address, &ip.daddr, sizeof ip.daddr);
    memcpy(ends->from.port, &tcp.source, sizeof tcp.source);
    memcpy(ends->to.port, &tcp.dest, sizeof tcp.dest);
    bool has_data = size > tcp_start + 4 * (size_t)tcp.doff;
    return has_data || tcp.fin || tcp.rst;
}

static bool is_bulk_port(const wire *w, const wire_end *end) {
    for (size_t i = 0; i < w->bulk_ports_found && i < WIRE_BULK_PORTS; i++)
        if (!memcmp(&w->bulk_ports[i], end, sizeof *end))
            return true;
    return false;
}

/* All callers on loopback have one address, and other systems take both peers on one port. So only
 * a port that is known to serve one peer is shared, and its callers' ZeroMQ login shows that. */
static void note_bulk_port(wire *w, const wire_end *to, const uint8_t *ip, size_t size) {
    static const char login[] = "\5HELLO\7trefoil";
    enum { LONGEST_LOGIN_PACKET = 256 };
    if (size <= LONGEST_LOGIN_PACKET && memmem(ip, size, login, strlen(login)) &&
        !is_bulk_port(w, to))
        w->bulk_ports[w->bulk_ports_found++ % WIRE_BULK_PORTS] = *to;
}

/* Leaves out the caller's end of a connection to a bulk port, so that all of them look alike. */
static void join_bulk_connections(const wire *w, wire_ends *ends) {
    if (is_bulk_port(w, &ends->to))
        ends->from = (wire_end){0};
    else if (is_bulk_port(w, &ends->from))
        ends->to = (wire_end){0};
}

/* An idle lane remembers nothing, so any connection may take it over. */
static wire_lane *find_lane(wire *w, const wire_ends *ends, int64_t now) {
    wire_lane *idle = NULL;
    for (wire_lane *lane = w->lanes; lane < w->lanes + WIRE_LANES; lane++) {
        if (lane->busy_until <= now)
            idle = idle ? idle : lane;
        else if (!memcmp(&lane->ends, ends, sizeof *ends))
            return lane;
    }
    if (idle)
        *idle = (wire_lane){.ends = *ends, .busy_until = now};
    return idle;
}

static bool earlier(const wire_entry *a, const wire_entry *b) {
    return a->due != b->due ? a->due < b->due : a->number < b->number;
}

static bool push(wire *w, wire_entry entry) {
    if (w->count == w->capacity) {
        size_t capacity = 2 * w->capacity + 16;
        wire_entry *heap = realloc(w->heap, capacity * sizeof *heap);
        if (!heap)
            return false;
        w->heap = heap;
        w->capacity = capacity;
    }
    size_t at = w->count++;
    for (; at && earlier(&entry, &w->heap[(at - 1) / 2]); at = (at - 1) / 2)
        w->heap[at] = w->heap[(at - 1) / 2];
    w->heap[at] = entry;
    return true;
}

bool wire_send(wire *w, void *packet, const uint8_t *ip, size_t size, int64_t now) {
    int64_t left = now;
    wire_ends ends;
    if (find_ends(ip, size, &ends)) {
        note_bulk_port(w, &ends.to, ip, size);
        join_bulk_connections(w, &ends);
        wire_lane *lane = find_lane(w, &ends, now);
        if (!lane)
            return false;
        lane->busy_until += (int64_t)(8e3 * (double)size / w->megabits);
        left = lane->busy_until;
    }
    return push(w, (wire_entry){.due = left + w->delay, .number = w->sent++, .packet = packet});
}

int64_t wire_next(const wire *w) {
    return w->count ? w->heap[0].due : INT64_MAX;
}

void *wire_receive(wire *w, int64_t now) {
    if (!w->count || w->heap[0].due > now)
        return NULL;
    void *packet = w->heap[0].packet;
    wire_entry last = w->heap[--w->count];
    size_t at = 0;
    for (size_t child = 1; child < w->count; child = 2 * at + 1) {
        if (child + 1 < w->count && earlier(&w->heap[child + 1], &w->heap[child]))
            child++;
        if (!earlier(&w->heap[child], &last))
            break;
        w->heap[at] = w->heap[child];
        at = child;
    }
    w->heap[at] = last;
    return packet;
}

void wire_free(wire *w) {
    free(w->heap);
}
