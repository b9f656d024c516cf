#include "serve/message.h"

#include <sodium.h>
#include <string.h>

#include "base/cursor.h"
#include "net/wire.h"

uint8_t *trf_put_head(uint8_t *at, trf_client_message_kind kind, uint64_t number) {
    return trf_put_number(trf_put_number(at, kind, 1), number, 8);
}

/* ---- Shapes: a byte for the rank, and eight for each dimension ---- */

static size_t shapes_bytes(const trf_shape *shapes, size_t count) {
    size_t bytes = count;
    for (size_t i = 0; i < count; i++)
        bytes += 8 * (size_t)shapes[i].rank;
    return bytes;
}

static uint8_t *put_shapes(uint8_t *at, const trf_shape *shapes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        *at++ = (uint8_t)shapes[i].rank;
        for (int axis = 0; axis < shapes[i].rank; axis++)
            at = trf_put_number(at, (uint64_t)shapes[i].dims[axis], 8);
    }
    return at;
}

static bool take_shapes(trf_cursor *cursor, trf_shape *shapes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        shapes[i] = (trf_shape){(int)trf_cursor_number(cursor, 1), {0}};
        for (int axis = 0; axis < shapes[i].rank && axis < TRF_MAX_RANK; axis++)
            shapes[i].dims[axis] = (int64_t)trf_cursor_number(cursor, 8);
        if (trf_shape_count(shapes[i]) < 0)
            return false;
    }
    return !cursor->failed;
}

/* ---- From a client ---- */

static size_t part_bytes(const trf_offer *offer, const trf_shape *shapes, int64_t slots,
                         int party) {
    if (party == 1)
        return 8 * (size_t)(slots * trf_slot_words(offer, shapes));
    return party == 0 ? TRF_HALF_SEED_BYTES : 0;
}

size_t trf_request_bytes(const trf_offer *offer, const trf_shape *shapes, int64_t slots,
                         int party) {
    return TRF_MESSAGE_HEAD_BYTES + TRF_REQUEST_ID_BYTES + 4 +
           shapes_bytes(shapes, offer->input_count) + part_bytes(offer, shapes, slots, party);
}

uint8_t *trf_put_request_header(uint8_t *at, const trf_offer *offer, const trf_shape *shapes,
                                int64_t slots, const uint8_t id[TRF_REQUEST_ID_BYTES]) {
    at = mempcpy(at, id, TRF_REQUEST_ID_BYTES);
    at = trf_put_number(at, (uint64_t)slots, 4);
    return put_shapes(at, shapes, offer->input_count);
}

static const char *read_request(trf_cursor *cursor, const trf_offer *offer, int party,
                                trf_client_message *message, trf_shape *shapes) {
    message->header = cursor->next;
    message->id = trf_cursor_take(cursor, TRF_REQUEST_ID_BYTES);
    message->slots = (int64_t)trf_cursor_number(cursor, 4);
    if (!take_shapes(cursor, shapes, offer->input_count))
        return "has a header that is cut short, or an impossible shape";
    message->header_bytes = (size_t)(cursor->next - message->header);
    if (message->slots < 1 || message->slots > offer->most_slots)
        return "has no rows, or more than a request may";
    if (!trf_offer_takes(offer, shapes))
        return "has shapes that are not served";
    message->part = cursor->next;
    message->part_bytes = cursor->left;
    if (cursor->left != part_bytes(offer, shapes, message->slots, party))
        return "has a part of another length than its shapes give";
    return NULL;
}

const char *trf_client_message_read(const uint8_t *data, size_t bytes, const trf_offer *offer,
                                    int party, trf_client_message *message, trf_shape *shapes) {
    trf_cursor cursor = {.next = data, .left = bytes};
    *message = (trf_client_message){.kind = (trf_client_message_kind)trf_cursor_number(&cursor, 1)};
    message->number = trf_cursor_number(&cursor, 8);
    if (cursor.failed)
        return "is cut short";
    if (message->kind == TRF_REQUEST)
        return read_request(&cursor, offer, party, message, shapes);
    if (message->kind == TRF_HELLO && message->number != TRF_CLIENT_PROTOCOL_VERSION)
        return "is of a client protocol that this version of Trefoil does not speak";
    if (message->kind != TRF_HELLO && message->kind != TRF_CANCEL)
        return "is of no known kind";
    return cursor.left ? "is too long" : NULL;
}

void trf_expand_half(const uint8_t seed[TRF_HALF_SEED_BYTES], int64_t slot, uint64_t *words,
                     size_t count) {
    uint8_t nonce[crypto_stream_chacha20_NONCEBYTES];
    trf_put_number(nonce, (uint64_t)slot, sizeof nonce);
    crypto_stream_chacha20((uint8_t *)words, 8 * count, nonce, seed);
}

/* ---- Answers ---- */

size_t trf_answer_header_bytes(const trf_shape *shapes, size_t count) {
    return TRF_MESSAGE_HEAD_BYTES + 8 + shapes_bytes(shapes, count);
}

int64_t trf_answer_slot_words(const trf_shape *shapes, size_t count) {
    int64_t words = 1;
    for (size_t i = 0; i < count; i++)
        words += 1 + trf_shape_count(shapes[i]);
    return words;
}

uint8_t *trf_put_answer_header(uint8_t *at, uint64_t number, uint64_t connection,
                               const trf_shape *shapes, size_t count) {
    at = trf_put_number(trf_put_head(at, TRF_ANSWER, number), connection, 8);
    return put_shapes(at, shapes, count);
}

const uint8_t *trf_answer_read(const uint8_t *data, size_t bytes, int64_t slots,
                               uint64_t *connection, trf_shape *shapes, size_t count) {
    trf_cursor cursor = {.next = data, .left = bytes};
    trf_cursor_take(&cursor, TRF_MESSAGE_HEAD_BYTES);
    *connection = trf_cursor_number(&cursor, 8);
    bool whole = take_shapes(&cursor, shapes, count) &&
                 cursor.left == 8 * (size_t)(slots * trf_answer_slot_words(shapes, count));
    return whole ? cursor.next : NULL;
}
