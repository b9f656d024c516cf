/* The memory of a sender whose frames do not leave. */
#include <stdlib.h>

#include "job.h"
#include "net/bulk.h"

/* Long enough to be lent, and so short that a window holds many more than it does full frames. */
enum { BYTES = 20000, FRAMES = TRF_FIRST_WINDOW / (BYTES + TRF_FRAME_CHARGE) };

/* Within a process, ZeroMQ keeps a lent buffer until its frame has been received. */
static void send_buffers_take_no_more_than_a_window(void **state) {
    (void)state;
    void *context = zmq_ctx_new();
    trf_bulk *ends = calloc(2, sizeof *ends), *sender = &ends[0], *receiver = &ends[1];
    const uint8_t key[TRF_SEAL_KEY_BYTES] = {1};
    for (int i = 0; i < 2; i++) {
        trf_bulk_init(&ends[i]);
        ends[i].socket.data = zmq_socket(context, ZMQ_PAIR);
    }
    assert_true(trf_seal_init(&sender->out, key, true) && trf_seal_init(&receiver->in, key, false));
    assert_int_equal(zmq_bind(receiver->socket.data, "inproc://frames"), 0);
    assert_int_equal(zmq_connect(sender->socket.data, "inproc://frames"), 0);

    uint8_t payload[BYTES];
    for (uint64_t i = 0; i < FRAMES; i++) {
        fill_noise(payload, BYTES, i);
        assert_int_equal(trf_bulk_start(sender, (trf_label){0, i}, NULL), TRF_OK);
        trf_seal_write(&sender->out, payload, BYTES);
        assert_int_equal(trf_bulk_send(sender, NULL), TRF_OK);
    }
    size_t held = 0;
    for (size_t i = 0; i < sizeof sender->pool / sizeof *sender->pool; i++)
        held += sender->pool[i].data ? TRF_FRAME_BYTES : 0;
    assert_int_equal(held, TRF_FIRST_WINDOW + 2 * TRF_FRAME_BYTES);

    for (uint64_t i = 0; i < FRAMES; i++) {
        size_t bytes;
        assert_true(trf_bulk_receive(receiver, &(trf_label){0}, &bytes, &(trf_cause){0}));
        assert_int_equal(bytes, BYTES);
        const uint8_t *got = trf_unseal_finish(&receiver->in);
        fill_noise(payload, BYTES, i);
        assert_non_null(got);
        assert_memory_equal(got, payload, BYTES);
    }
    for (int i = 0; i < 2; i++)
        zmq_close(ends[i].socket.data);
    assert_int_equal(zmq_ctx_term(context), 0);
    trf_bulk_free(receiver);
    trf_bulk_free(sender);
    free(ends);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(send_buffers_take_no_more_than_a_window)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
