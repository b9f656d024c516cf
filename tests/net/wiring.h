/* A sender and a receiver in one process, joined by several connections in memory. */
#ifndef TESTS_NET_WIRING_H
#define TESTS_NET_WIRING_H

#include "net/receiver.h"
#include "net/sender.h"

enum { CONNECTIONS = 3 };

typedef struct wiring {
    void *context;
    trf_bulk from, to;
    trf_team *team;
    trf_sender sender;
    trf_receiver receiver;
} wiring;

wiring *wire_up(int sealers, size_t batch);
void take_down(wiring *w);

/* At most a batch of frames. */
void send_bytes(wiring *w, uint8_t *data, size_t bytes);

/* Reads until nothing more comes. Returns the cause of a failure, or TRF_CAUSES. */
trf_cause receive_bytes(wiring *w, uint8_t *data, size_t bytes, size_t *missing);

#endif
