#include "net/wire.h"

#include <string.h>

#include "base/cursor.h"

enum { HELLO = 'H', HEARTBEAT = 'B' };

uint8_t *trf_put_number(uint8_t *at, uint64_t number, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        at[i] = (uint8_t)(number >> 8 * i);
    return at + bytes;
}

/* A byte that may be at most `highest`. */
static unsigned take_small(trf_cursor *cursor, unsigned highest) {
    unsigned number = (unsigned)trf_cursor_number(cursor, 1);
    cursor->failed |= number > highest;
    return number > highest ? 0 : number;
}

size_t trf_hello_write(const trf_hello *hello, uint8_t message[TRF_MAX_MESSAGE]) {
    uint8_t *at = trf_put_number(message, HELLO, 1);
    at = trf_put_number(at, hello->version, 4);
    *at++ = (uint8_t)hello->party;
    *at++ = hello->ping;
    at = mempcpy(at, hello->public_keys, sizeof hello->public_keys);
    at = mempcpy(at, hello->pair_seed, TRF_SEED_BYTES);
    at = mempcpy(at, hello->common_seed, TRF_SEED_BYTES);
    *at++ = (uint8_t)hello->connections;
    return (size_t)(at - message);
}

bool trf_hello_read(const void *message, size_t bytes, trf_hello *hello) {
    trf_cursor cursor = {.next = message, .left = bytes};
    if (trf_cursor_number(&cursor, 1) != HELLO)
        return false;
    *hello = (trf_hello){.version = (uint32_t)trf_cursor_number(&cursor, 4)};
    if (hello->version != TRF_PROTOCOL_VERSION)
        return !cursor.failed;
    hello->party = (int)take_small(&cursor, 2);
    hello->ping = take_small(&cursor, 1);
    trf_cursor_copy(&cursor, hello->public_keys, sizeof hello->public_keys);
    trf_cursor_copy(&cursor, hello->pair_seed, TRF_SEED_BYTES);
    trf_cursor_copy(&cursor, hello->common_seed, TRF_SEED_BYTES);
    hello->connections = (int)take_small(&cursor, TRF_MOST_CONNECTIONS);
    return hello->connections && !cursor.failed && !cursor.left;
}

size_t trf_heartbeat_write(const trf_heartbeat *beat, uint8_t message[TRF_MAX_MESSAGE]) {
    const trf_peer_status *status = &beat->status;
    uint8_t *at = trf_put_number(message, HEARTBEAT, 1);
    *at++ = (uint8_t)status->phase;
    *at++ = (uint8_t)status->fault.cause;
    *at++ = (uint8_t)status->fault.culprit;
    *at++ = (uint8_t)status->fault.witness;
    *at++ = (uint8_t)status->needs_frames;
    *at++ = (uint8_t)status->needs_credit;
    for (int party = 0; party < 3; party++) {
        at = trf_put_number(at, status->sent[party], 8);
        at = trf_put_number(at, status->taken[party], 8);
        *at++ = status->doublings[party];
    }
    *at++ = (uint8_t)beat->seen;
    *at++ = beat->third_closed;
    *at++ = beat->third_broken;
    *at++ = beat->third_saw_break;
    *at++ = beat->lap;
    *at++ = beat->echo;
    return (size_t)(trf_put_number(at, beat->third_quiet_ms, 4) - message);
}

bool trf_heartbeat_read(const void *message, size_t bytes, trf_heartbeat *beat) {
    trf_cursor cursor = {.next = message, .left = bytes};
    trf_peer_status *status = &beat->status;
    if (trf_cursor_number(&cursor, 1) != HEARTBEAT)
        return false;
    status->phase = (trf_phase)take_small(&cursor, TRF_FAILED);
    status->fault.cause = (trf_cause)take_small(&cursor, TRF_CAUSES - 1);
    status->fault.culprit = (int)take_small(&cursor, 2);
    status->fault.witness = (int)take_small(&cursor, 2);
    status->needs_frames = take_small(&cursor, TRF_PUBLIC);
    status->needs_credit = take_small(&cursor, TRF_PUBLIC);
    for (int party = 0; party < 3; party++) {
        status->sent[party] = trf_cursor_number(&cursor, 8);
        status->taken[party] = trf_cursor_number(&cursor, 8);
        status->doublings[party] = (uint8_t)take_small(&cursor, TRF_MOST_DOUBLINGS);
    }
    beat->seen = (trf_phase)take_small(&cursor, TRF_FAILED);
    beat->third_closed = take_small(&cursor, 1);
    beat->third_broken = take_small(&cursor, 1);
    beat->third_saw_break = take_small(&cursor, 1);
    beat->lap = (uint8_t)trf_cursor_number(&cursor, 1);
    beat->echo = (uint8_t)trf_cursor_number(&cursor, 1);
    beat->third_quiet_ms = (uint32_t)trf_cursor_number(&cursor, 4);
    return !cursor.failed && !cursor.left;
}
