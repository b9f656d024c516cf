/* What may happen to frames between a sender and a receiver. */
#include <string.h>

#include "job.h"
#include "wiring.h"

/* Within a process, ZeroMQ keeps a lent buffer until its frame has been received. */
static void send_buffers_take_no_more_than_a_window(void **state) {
    (void)state;
    /* Long enough to be lent, and so short that a window holds many more than it does full frames.
     */
    enum { BYTES = 20000, FRAMES = TRF_FIRST_WINDOW / (BYTES + TRF_FRAME_CHARGE) };
    wiring *w = wire_up(1, 1);
    uint8_t payload[BYTES], got[BYTES];
    for (uint64_t i = 0; i < FRAMES; i++) {
        fill_noise(payload, BYTES, i);
        send_bytes(w, payload, BYTES);
    }
    size_t held = 0, missing = 1;
    for (size_t i = 0; i < sizeof w->sender.pool / sizeof *w->sender.pool; i++)
        held += w->sender.pool[i].data ? TRF_FRAME_BYTES : 0;
    assert_int_equal(held, TRF_FIRST_WINDOW + 2 * TRF_FRAME_BYTES);

    for (uint64_t i = 0; i < FRAMES; i++) {
        assert_int_equal(receive_bytes(w, got, BYTES, &missing), TRF_CAUSES);
        assert_int_equal(missing, 0);
        fill_noise(payload, BYTES, i);
        assert_memory_equal(got, payload, BYTES);
    }
    take_down(w);
}

enum { BATCH = 2 * CONNECTIONS, BATCH_BYTES = BATCH * TRF_FRAME_BYTES };
static uint8_t sent[BATCH_BYTES], received[BATCH_BYTES];

static trf_sealed_queue *queue(wiring *w, int connection) {
    return &w->to.connections[connection].arrived;
}

static void leave_alone(wiring *w) {
    for (int i = 0; i < CONNECTIONS; i++) {
        assert_ptr_equal(queue(w, i)->first->next, queue(w, i)->last);
        assert_int_equal(w->from.connections[i].out.number, 2);
    }
}

/* The two have the same number and length, so only the keys tell them apart. */
static void swap_between_connections(wiring *w) {
    zmq_msg_t *a = &queue(w, 1)->first->message, *b = &queue(w, 2)->first->message, spare;
    zmq_msg_init(&spare);
    zmq_msg_move(&spare, a);
    zmq_msg_move(a, b);
    zmq_msg_move(b, &spare);
}

static void overwrite(trf_sealed *to, trf_sealed *from) {
    memcpy(zmq_msg_data(&to->message), zmq_msg_data(&from->message), TRF_MAX_SEALED);
}

static void replay_on_another_connection(wiring *w) {
    overwrite(queue(w, 2)->last, queue(w, 0)->last);
}

static void replay_on_its_connection(wiring *w) {
    overwrite(queue(w, 1)->last, queue(w, 1)->first);
}

static void reorder(wiring *w) {
    trf_sealed_add(queue(w, 1), trf_sealed_take(queue(w, 1)));
}

static void drop(wiring *w) {
    trf_sealed_free(trf_sealed_take(queue(w, 2)));
}

static void hold_a_connection_up(wiring *w) {
    trf_sealed_free_all(queue(w, 1));
}

static void damage_the_middle_of_the_batch(wiring *w) {
    ((uint8_t *)zmq_msg_data(&queue(w, 0)->last->message))[1000] ^= 1;
}

static void only_the_frames_as_they_were_sent_are_taken(void **state) {
    (void)state;
    static const struct {
        void (*meddle)(wiring *w);
        trf_cause cause;
        size_t missing;
    } cases[] = {{leave_alone, TRF_CAUSES, 0},
                 {swap_between_connections, TRF_CAUSE_BAD_FRAME, 0},
                 {replay_on_another_connection, TRF_CAUSE_BAD_FRAME, 0},
                 {replay_on_its_connection, TRF_CAUSE_BAD_FRAME, 0},
                 {damage_the_middle_of_the_batch, TRF_CAUSE_BAD_FRAME, 0},
                 {reorder, TRF_CAUSE_LOST_FRAME, 0},
                 {drop, TRF_CAUSE_LOST_FRAME, 0},
                 {hold_a_connection_up, TRF_CAUSES, BATCH_BYTES - TRF_FRAME_BYTES}};
    fill_noise(sent, BATCH_BYTES, 1);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        wiring *w = wire_up(3, BATCH);
        send_bytes(w, sent, BATCH_BYTES);
        assert_int_equal(trf_bulk_collect(&w->to, NULL, NULL), TRF_OK);
        cases[i].meddle(w);
        size_t missing = 0;
        memset(received, 0, BATCH_BYTES);
        assert_int_equal(receive_bytes(w, received, BATCH_BYTES, &missing), cases[i].cause);
        assert_int_equal(missing, cases[i].missing);
        if (cases[i].cause == TRF_CAUSES)
            assert_memory_equal(received, sent, BATCH_BYTES - missing);
        take_down(w);
    }
}

static void short_frames_stay_on_one_connection(void **state) {
    (void)state;
    wiring *w = wire_up(3, BATCH);
    for (int i = 0; i < 300; i++)
        send_bytes(w, sent, 1024);
    assert_int_equal(w->from.connections[0].out.number, 256);
    assert_int_equal(w->from.connections[1].out.number, 44);
    take_down(w);
}

static void what_cannot_be_a_frame_is_refused(void **state) {
    (void)state;
    enum { TOO_SHORT, TWO_PARTS, UNKNOWN_CONNECTION, KINDS };
    for (int kind = 0; kind < KINDS; kind++) {
        wiring *w = wire_up(1, 1);
        void *socket = w->from.socket.data;
        w->to.count -= kind == UNKNOWN_CONNECTION;
        trf_socket_send(socket, "2", 1, ZMQ_SNDMORE);
        if (kind == TWO_PARTS)
            trf_socket_send(socket, sent, 100, ZMQ_SNDMORE);
        trf_socket_send(socket, sent, kind == TOO_SHORT ? TRF_SEAL_OVERHEAD : 100, 0);
        assert_int_equal(receive_bytes(w, received, 1, &(size_t){0}), TRF_CAUSE_BAD_FRAME);
        take_down(w);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(send_buffers_take_no_more_than_a_window),
        cmocka_unit_test(only_the_frames_as_they_were_sent_are_taken),
        cmocka_unit_test(short_frames_stay_on_one_connection),
        cmocka_unit_test(what_cannot_be_a_frame_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
