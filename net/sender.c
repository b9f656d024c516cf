#include "net/sender.h"

#include <sodium.h>
#include <stdlib.h>

#include "base/error.h"

/* ZeroMQ copies a frame below this size, so that the buffer is free for the next. */
#define COPY_BELOW ((size_t)16 << 10)

trf_status trf_sender_init(trf_sender *sender, trf_bulk *bulk, trf_team *team, size_t batch,
                           trf_error *error) {
    sender->bulk = bulk;
    sender->team = team;
    sender->window = TRF_FIRST_WINDOW;
    for (size_t i = 0; i < batch; i++)
        if (!trf_seal_init(&sender->frames[i].seal, true))
            return trf_fail_memory(error);
    return TRF_OK;
}

void trf_sender_free(trf_sender *sender) {
    for (size_t i = 0; i < TRF_LARGEST_BATCH; i++)
        trf_seal_free(&sender->frames[i].seal);
    for (size_t i = 0; i < sizeof sender->pool / sizeof *sender->pool; i++)
        free(sender->pool[i].data);
}

void trf_sender_widen(trf_sender *sender, uint64_t window) {
    if (window > sender->window)
        sender->window = window;
}

/* A window holds many more short frames than full ones, and those that find no buffer to lend are
 * copied. So there is always a buffer for each frame of a batch. */
static bool may_lend(const trf_sender *sender, const trf_frame_buffer *buffer) {
    return buffer < &sender->pool[TRF_BUFFERS_TO_LEND(sender->window)];
}

/* The first free buffer is the likeliest to be in cache. */
static trf_status start_frame(trf_sender *sender, trf_outgoing *frame, trf_label label,
                              trf_error *error) {
    trf_frame_buffer *buffer = sender->pool;
    while (atomic_load_explicit(&buffer->in_use, memory_order_acquire))
        buffer++;
    if (!buffer->data)
        buffer->data = malloc(TRF_MAX_SEALED);
    if (!buffer->data)
        return trf_fail_memory(error);
    atomic_store_explicit(&buffer->in_use, true, memory_order_relaxed);
    frame->buffer = buffer;
    frame->connection = trf_bulk_turn(sender->bulk, sender->offset);
    trf_seal_start(&frame->seal, &sender->bulk->connections[frame->connection].out, buffer->data,
                   label);
    return TRF_OK;
}

static void give_back(void *data, void *buffer) {
    (void)data;
    atomic_store_explicit(&((trf_frame_buffer *)buffer)->in_use, false, memory_order_release);
}

static trf_status send_frame(trf_sender *sender, trf_outgoing *frame, trf_error *error) {
    if (!frame->length)
        return trf_seal_fail(error);
    trf_frame_buffer *buffer = frame->buffer;
    bool lends = frame->length >= COPY_BELOW && may_lend(sender, buffer);
    TRF_TRY(trf_bulk_send(sender->bulk, frame->connection, buffer->data, frame->length,
                          lends ? give_back : NULL, buffer, error));
    if (!lends)
        give_back(NULL, buffer);
    frame->buffer = NULL;
    frame->filled = frame->length = 0;
    return TRF_OK;
}

static void seal_part(void *frames, size_t index, int member) {
    (void)member;
    trf_outgoing *frame = (trf_outgoing *)frames + index;
    uint8_t *data = NULL;
    for (size_t bytes; (bytes = trf_walk_next(&frame->part, &data)); frame->filled += bytes)
        trf_seal_write(&frame->seal, data, bytes);
    if (frame->filled == TRF_FRAME_BYTES)
        frame->length = trf_seal_finish(&frame->seal);
}

/* Frames get their numbers here, in order, and only their payload is left to other threads. */
trf_status trf_sender_write(trf_sender *sender, trf_label label, trf_piece_walk from,
                            trf_error *error) {
    trf_team *team = from.left >= TRF_LEAST_SHARED_BYTES ? sender->team : NULL;
    trf_outgoing *frames = sender->frames;
    size_t count = 0;
    for (; from.left; count++) {
        trf_outgoing *frame = &frames[count];
        if (!frame->buffer)
            TRF_TRY(start_frame(sender, frame, label, error));
        frame->part = trf_walk_split(&from, TRF_FRAME_BYTES - frame->filled);
        sender->offset += frame->part.left;
    }
    trf_team_run(team, seal_part, frames, count);
    size_t sent = 0;
    for (; sent < count && frames[sent].filled == TRF_FRAME_BYTES; sent++)
        TRF_TRY(send_frame(sender, &frames[sent], error));
    if (sent && sent < count) {
        trf_outgoing idle = frames[0];
        frames[0] = frames[sent];
        frames[sent] = idle;
        sodium_memzero(&idle, sizeof idle);
    }
    return TRF_OK;
}

trf_status trf_sender_flush(trf_sender *sender, trf_error *error) {
    trf_outgoing *frame = &sender->frames[0];
    frame->length = trf_seal_finish(&frame->seal);
    return send_frame(sender, frame, error);
}
