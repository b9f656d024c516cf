#include "net/bulk.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* A connection's routing id is one byte at both ends: this for the first, and so on. */
#define FIRST_ID '0'

void trf_sealed_add(trf_sealed_queue *queue, trf_sealed *frame) {
    frame->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = frame;
    queue->last = frame;
}

trf_sealed *trf_sealed_take(trf_sealed_queue *queue) {
    trf_sealed *frame = queue->first;
    if (frame)
        queue->first = frame->next;
    return frame;
}

void trf_sealed_free(trf_sealed *frame) {
    if (frame)
        zmq_msg_close(&frame->message);
    free(frame);
}

void trf_sealed_free_all(trf_sealed_queue *queue) {
    while (queue->first)
        trf_sealed_free(trf_sealed_take(queue));
}

trf_status trf_bulk_open(trf_bulk *bulk, void *context, uint64_t affinity, trf_error *error) {
    TRF_TRY(trf_socket_open(&bulk->socket, context, ZMQ_ROUTER, TRF_MAX_SEALED, error));
    return trf_socket_set_affinity(&bulk->socket, affinity, error);
}

/* A connection keeps the options that it was dialled with. The ticket travels in the clear. It only
 * keeps strangers off the socket, and works once. */
trf_status trf_bulk_dial(trf_bulk *bulk, const trf_address *numeric, uint64_t affinity,
                         trf_error *error) {
    void *socket = bulk->socket.data;
    const trf_bulk_connection *c = &bulk->connections[bulk->dialled];
    char id = (char)(FIRST_ID + bulk->dialled++);
    TRF_TRY(trf_socket_set_affinity(&bulk->socket, affinity, error));
    TRF_TRY(trf_socket_set(socket, ZMQ_ROUTING_ID, &id, 1, error));
    TRF_TRY(trf_socket_set(socket, ZMQ_CONNECT_ROUTING_ID, &id, 1, error));
    TRF_TRY(trf_socket_set(socket, ZMQ_PLAIN_USERNAME, "trefoil", strlen("trefoil"), error));
    TRF_TRY(trf_socket_set(socket, ZMQ_PLAIN_PASSWORD, c->ticket, sizeof c->ticket, error));
    return trf_socket_dial(&bulk->socket, numeric, error);
}

void trf_bulk_close(trf_bulk *bulk) {
    trf_socket_close(&bulk->socket);
    for (int i = 0; i < bulk->count; i++)
        trf_sealed_free_all(&bulk->connections[i].arrived);
    sodium_memzero(bulk, sizeof *bulk);
}

static bool send_message(void *socket, int connection, zmq_msg_t *message) {
    char id = (char)(FIRST_ID + connection);
    if (!trf_socket_send(socket, &id, 1, ZMQ_SNDMORE))
        return false;
    while (zmq_msg_send(message, socket, ZMQ_DONTWAIT) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

trf_status trf_bulk_send(trf_bulk *bulk, int connection, void *frame, size_t bytes,
                         zmq_free_fn *give_back, void *user, trf_error *error) {
    zmq_msg_t message;
    if (give_back ? zmq_msg_init_data(&message, frame, bytes, give_back, user)
                  : zmq_msg_init_size(&message, bytes))
        return trf_fail_memory(error);
    if (!give_back)
        memcpy(zmq_msg_data(&message), frame, bytes);
    if (send_message(bulk->socket.data, connection, &message))
        return TRF_OK;
    trf_status status = trf_fail_zmq(error, "send a frame");
    zmq_msg_close(&message);
    return status;
}

/* `message` holds a routing id, and is replaced by the part after it. That has come too, since
 * ZeroMQ delivers a message whole. Returns the connection, or -1 unless the part can be a frame. */
static int take_body(const trf_bulk *bulk, zmq_msg_t *message) {
    int connection = zmq_msg_size(message) == 1 ? *(uint8_t *)zmq_msg_data(message) - FIRST_ID : -1;
    bool is_frame = trf_socket_receive(bulk->socket.data, message) && !zmq_msg_more(message) &&
                    zmq_msg_size(message) > TRF_SEAL_OVERHEAD;
    return is_frame && connection >= 0 && connection < bulk->count ? connection : -1;
}

static trf_status enqueue(trf_bulk *bulk, zmq_msg_t *message, trf_error *error) {
    int connection = take_body(bulk, message);
    if (connection < 0)
        return TRF_ERROR_PEER;
    trf_sealed *frame = malloc(sizeof *frame);
    if (!frame)
        return trf_fail_memory(error);
    zmq_msg_init(&frame->message);
    zmq_msg_move(&frame->message, message);
    frame->connection = connection;
    trf_sealed_add(&bulk->connections[connection].arrived, frame);
    return TRF_OK;
}

trf_status trf_bulk_collect(trf_bulk *bulk, const trf_sealed_queue *wanted, trf_error *error) {
    trf_status status = TRF_OK;
    zmq_msg_t message;
    zmq_msg_init(&message);
    while (status == TRF_OK && !(wanted && wanted->first) &&
           trf_socket_receive(bulk->socket.data, &message))
        status = enqueue(bulk, &message, error);
    zmq_msg_close(&message);
    return status;
}
