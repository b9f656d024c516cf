#include "wiring.h"

#include <stdlib.h>

#include "support/testing.h"

wiring *wire_up(int sealers, size_t batch) {
    wiring *w = calloc(1, sizeof *w);
    w->context = zmq_ctx_new();
    assert_int_equal(trf_bulk_open(&w->from, w->context, 0, NULL), TRF_OK);
    assert_int_equal(trf_bulk_open(&w->to, w->context, 0, NULL), TRF_OK);
    assert_int_equal(zmq_bind(w->to.socket.data, "inproc://frames"), 0);
    w->from.count = w->to.count = CONNECTIONS;
    for (int i = 0; i < CONNECTIONS; i++) {
        char id = (char)('0' + i);
        assert_int_equal(zmq_setsockopt(w->from.socket.data, ZMQ_ROUTING_ID, &id, 1), 0);
        assert_int_equal(zmq_setsockopt(w->from.socket.data, ZMQ_CONNECT_ROUTING_ID, &id, 1), 0);
        assert_int_equal(zmq_connect(w->from.socket.data, "inproc://frames"), 0);
        w->from.connections[i].out.key[0] = w->to.connections[i].in.key[0] = (uint8_t)i;
    }
    assert_int_equal(trf_team_open(sealers, &w->team, NULL), TRF_OK);
    assert_int_equal(trf_sender_init(&w->sender, &w->from, w->team, batch, NULL), TRF_OK);
    assert_int_equal(trf_receiver_init(&w->receiver, &w->to, w->team, batch, NULL), TRF_OK);
    return w;
}

void take_down(wiring *w) {
    trf_receiver_free(&w->receiver);
    trf_bulk_close(&w->from);
    trf_bulk_close(&w->to);
    assert_int_equal(zmq_ctx_term(w->context), 0);
    trf_sender_free(&w->sender);
    trf_team_close(w->team);
    free(w);
}

void send_bytes(wiring *w, uint8_t *data, size_t bytes) {
    trf_piece piece = {0, data, bytes};
    trf_piece_walk all = trf_walk_start(&piece, 1, 0);
    assert_int_equal(trf_sender_write(&w->sender, (trf_label){0}, all, NULL), TRF_OK);
    if (bytes % TRF_FRAME_BYTES)
        assert_int_equal(trf_sender_flush(&w->sender, NULL), TRF_OK);
}

trf_cause receive_bytes(wiring *w, uint8_t *data, size_t bytes, size_t *missing) {
    trf_piece piece = {0, data, bytes};
    trf_piece_walk all = trf_walk_start(&piece, 1, 0);
    for (trf_delivery delivery = {.count = 1}; delivery.count && all.left;) {
        trf_cause cause = TRF_CAUSES;
        delivery = (trf_delivery){0};
        if (trf_receiver_read(&w->receiver, &all, &delivery, &cause, NULL) != TRF_OK)
            return cause;
    }
    *missing = all.left;
    return TRF_CAUSES;
}
