#include "net/receiver.h"

#include <stdlib.h>

#include "base/error.h"

#define WARM_BYTES ((size_t)16 << 20)

/* ZeroMQ allocates every frame that it receives. Whenever a few are freed together, glibc would
 * return their pages to the kernel, and faulting them in again is a large part of a transfer's
 * cost. It keeps twice the largest block that has ever been freed: see mallopt(3). */
static void keep_heap_warm(void) {
    void *volatile block = malloc(WARM_BYTES);
    free(block);
}

trf_status trf_receiver_init(trf_receiver *receiver, trf_bulk *bulk, trf_team *team, size_t batch,
                             trf_error *error) {
    keep_heap_warm();
    receiver->bulk = bulk;
    receiver->team = team;
    receiver->batch = batch;
    for (size_t i = 0; i < batch; i++)
        if (!trf_seal_init(&receiver->frames[i].seal, false))
            return trf_fail_memory(error);
    return TRF_OK;
}

static void drop_frames(trf_receiver *receiver, size_t count) {
    for (size_t i = 0; i < count; i++) {
        trf_sealed_free(receiver->frames[i].sealed);
        receiver->frames[i].sealed = NULL;
    }
}

void trf_receiver_free(trf_receiver *receiver) {
    drop_frames(receiver, receiver->batch);
    trf_sealed_free_all(&receiver->aside);
    for (size_t i = 0; i < receiver->batch; i++)
        trf_seal_free(&receiver->frames[i].seal);
}

static size_t payload_of(const trf_sealed *frame) {
    return zmq_msg_size(&frame->message) - TRF_SEAL_OVERHEAD;
}

/* NULL if it has not come. A forged length misleads the choice of later frames, but its own frame
 * fails before any of those counts. */
static trf_status take_next(trf_receiver *receiver, trf_sealed **frame, trf_error *error) {
    trf_bulk *bulk = receiver->bulk;
    trf_sealed_queue *due = &bulk->connections[trf_bulk_turn(bulk, receiver->offset)].arrived;
    TRF_TRY(trf_bulk_collect(bulk, due, error));
    *frame = trf_sealed_take(due);
    if (*frame)
        receiver->offset += payload_of(*frame);
    return TRF_OK;
}

/* Starts opening the frames that have come, as far as `into` reaches. A short one ends the batch:
 * its sender had no more for the moment, and looking would delay it. */
static trf_status start_batch(trf_receiver *receiver, trf_piece_walk *into, trf_delivery *delivery,
                              trf_cause *cause, trf_error *error) {
    for (bool more = true; more && into->left && delivery->count < receiver->batch;) {
        trf_incoming *frame = &receiver->frames[delivery->count];
        frame->sealed = trf_sealed_take(&receiver->aside);
        if (!frame->sealed)
            TRF_TRY(take_next(receiver, &frame->sealed, error));
        if (!frame->sealed)
            break;
        zmq_msg_t *message = &frame->sealed->message;
        trf_sequence *sequence = &receiver->bulk->connections[frame->sealed->connection].in;
        if (!trf_unseal_start(&frame->seal, sequence, zmq_msg_data(message), zmq_msg_size(message),
                              &delivery->frames[delivery->count].label, cause))
            return TRF_ERROR_PEER;
        size_t bytes = payload_of(frame->sealed);
        frame->part = trf_walk_split(into, bytes);
        delivery->frames[delivery->count++].bytes = bytes;
        delivery->rest_bytes = bytes - frame->part.left;
        more = bytes == TRF_FRAME_BYTES;
    }
    return TRF_OK;
}

static void open_part(void *frames, size_t index, int member) {
    (void)member;
    trf_incoming *frame = (trf_incoming *)frames + index;
    uint8_t *data = NULL;
    for (size_t bytes; (bytes = trf_walk_next(&frame->part, &data));)
        trf_unseal_read(&frame->seal, data, bytes);
    frame->rest = trf_unseal_finish(&frame->seal);
}

trf_status trf_receiver_read(trf_receiver *receiver, trf_piece_walk *into, trf_delivery *delivery,
                             trf_cause *cause, trf_error *error) {
    drop_frames(receiver, receiver->batch);
    *cause = TRF_CAUSE_BAD_FRAME;
    size_t wanted = into->left;
    TRF_TRY(start_batch(receiver, into, delivery, cause, error));
    if (!delivery->count)
        return TRF_OK;
    size_t bytes = wanted - into->left + delivery->rest_bytes;
    trf_team_run(bytes >= TRF_LEAST_SHARED_BYTES ? receiver->team : NULL, open_part,
                 receiver->frames, delivery->count);
    for (size_t i = 0; i < delivery->count; i++)
        if (!receiver->frames[i].rest)
            return TRF_ERROR_PEER;
    delivery->rest = receiver->frames[delivery->count - 1].rest;
    drop_frames(receiver, delivery->count - 1);
    return TRF_OK;
}

trf_status trf_receiver_set_aside(trf_receiver *receiver, size_t *bytes, trf_error *error) {
    trf_sealed *frame = NULL;
    TRF_TRY(take_next(receiver, &frame, error));
    if (frame)
        trf_sealed_add(&receiver->aside, frame);
    *bytes = frame ? payload_of(frame) : 0;
    return TRF_OK;
}
