#include "net/bulk.h"

#include <errno.h>
#include <stdlib.h>

#include "base/error.h"

/* ZeroMQ copies a frame below this size, so that the buffer is free for the next. */
#define COPY_BELOW ((size_t)16 << 10)

#define WARM_BYTES ((size_t)16 << 20)

/* ZeroMQ allocates every frame that it receives. Whenever a few are freed together, glibc would
 * return their pages to the kernel, and faulting them in again is a large part of a transfer's
 * cost. It keeps twice the largest block that has ever been freed: see mallopt(3). */
static void keep_heap_warm(void) {
    void *volatile block = malloc(WARM_BYTES);
    free(block);
}

typedef struct trf_frame_aside {
    zmq_msg_t message;
    struct trf_frame_aside *next;
} frame_aside;

/* Makes the next frame the received one, if there is one. */
static bool take_aside(trf_bulk *bulk) {
    frame_aside *first = bulk->first_aside;
    if (!first)
        return false;
    bulk->first_aside = first->next;
    zmq_msg_move(&bulk->received, &first->message);
    free(first);
    return true;
}

void trf_bulk_init(trf_bulk *bulk) {
    keep_heap_warm();
    bulk->window = TRF_FIRST_WINDOW;
    zmq_msg_init(&bulk->received);
}

void trf_bulk_widen(trf_bulk *bulk, uint64_t window) {
    if (window > bulk->window)
        bulk->window = window;
}

void trf_bulk_free(trf_bulk *bulk) {
    while (take_aside(bulk))
        continue;
    zmq_msg_close(&bulk->received);
    trf_seal_free(&bulk->out);
    trf_seal_free(&bulk->in);
    for (size_t i = 0; i < TRF_BUFFERS_FOR(TRF_LARGEST_WINDOW); i++)
        free(bulk->pool[i].data);
}

static trf_frame_buffer *last_buffer(trf_bulk *bulk) {
    return &bulk->pool[TRF_BUFFERS_FOR(bulk->window) - 1];
}

/* The first free buffer is the likeliest to be in cache. The last is never lent: a window holds
 * many more short frames than full ones, and those that find no other buffer are copied. */
trf_status trf_bulk_start(trf_bulk *bulk, trf_label label, trf_error *error) {
    trf_frame_buffer *buffer = bulk->pool;
    while (atomic_load_explicit(&buffer->lent, memory_order_acquire))
        buffer++;
    if (!buffer->data)
        buffer->data = malloc(TRF_MAX_SEALED);
    if (!buffer->data)
        return trf_fail_memory(error);
    bulk->writing = buffer;
    trf_seal_start(&bulk->out, buffer->data, label);
    return TRF_OK;
}

static void give_back(void *data, void *buffer) {
    (void)data;
    atomic_store_explicit(&((trf_frame_buffer *)buffer)->lent, false, memory_order_release);
}

static bool lend(trf_bulk *bulk, size_t bytes) {
    zmq_msg_t message;
    if (zmq_msg_init_data(&message, bulk->writing->data, bytes, give_back, bulk->writing))
        return false;
    atomic_store_explicit(&bulk->writing->lent, true, memory_order_relaxed);
    while (zmq_msg_send(&message, bulk->socket.data, ZMQ_DONTWAIT) < 0) {
        int problem = errno;
        if (problem != EINTR) {
            zmq_msg_close(&message);
            errno = problem;
            return false;
        }
    }
    return true;
}

/* EAGAIN means that the connection has closed, which its monitor reports with the cause. */
trf_status trf_bulk_send(trf_bulk *bulk, trf_error *error) {
    size_t bytes = trf_seal_finish(&bulk->out);
    if (!bytes)
        return trf_fail(error, TRF_ERROR_SYSTEM, "OpenSSL could not seal a frame");
    bool sent = bytes < COPY_BELOW || bulk->writing == last_buffer(bulk)
                    ? trf_socket_send(bulk->socket.data, bulk->writing->data, bytes, 0)
                    : lend(bulk, bytes);
    return sent || errno == EAGAIN ? TRF_OK : trf_fail_zmq(error, "send a frame");
}

bool trf_bulk_receive(trf_bulk *bulk, trf_label *label, size_t *bytes, trf_cause *cause) {
    *bytes = 0;
    if (!take_aside(bulk) && !trf_socket_receive(bulk->socket.data, &bulk->received))
        return true;
    size_t sealed = zmq_msg_size(&bulk->received);
    if (!trf_unseal_start(&bulk->in, zmq_msg_data(&bulk->received), sealed, label, cause))
        return false;
    *bytes = sealed - TRF_SEAL_OVERHEAD;
    return true;
}

trf_status trf_bulk_set_aside(trf_bulk *bulk, size_t *bytes, trf_error *error) {
    *bytes = 0;
    frame_aside *frame = calloc(1, sizeof *frame);
    if (!frame)
        return trf_fail_memory(error);
    zmq_msg_init(&frame->message);
    if (!trf_socket_receive(bulk->socket.data, &frame->message)) {
        free(frame);
        return TRF_OK;
    }
    *(bulk->first_aside ? &bulk->last_aside->next : &bulk->first_aside) = frame;
    bulk->last_aside = frame;
    size_t sealed = zmq_msg_size(&frame->message);
    if (sealed <= TRF_SEAL_OVERHEAD)
        return TRF_ERROR_PEER;
    *bytes = sealed - TRF_SEAL_OVERHEAD;
    return TRF_OK;
}
