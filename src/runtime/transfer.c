#include "runtime/transfer.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/integers.h"

enum { ALIGNMENT = 64, LEAST_STAGE = 1 << 16, MOST_SPARE = 64 << 20, FULL_PARCEL = 4 << 20 };

typedef struct trf_staged_result {
    void *to;
    const void *from;
    size_t bytes;
} trf_staged_result;

static size_t aligned(size_t bytes) {
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* Lists a bundle's strips in the order of the wire, and returns their end. Its messages are where
 * they say or, if `staged` is not NULL, one after another from there. */
static trf_piece *cut_strips(const trf_passage *first, const trf_passage *end, char *staged,
                             trf_piece *strip) {
    for (size_t turn = 0; turn * first->strip_bytes < first->whole.bytes; turn++) {
        size_t offset = 0;
        for (const trf_passage *p = first; p < end; offset += aligned(p++->whole.bytes)) {
            char *data = staged ? staged + offset : p->whole.data;
            size_t done = turn * p->strip_bytes, left = p->whole.bytes - done;
            *strip++ = (trf_piece){p->whole.peer, data + done,
                                   left < p->strip_bytes ? left : p->strip_bytes};
        }
    }
    return strip;
}

static size_t staged_bytes(const trf_passage *first, const trf_passage *end) {
    size_t bytes = 0;
    for (; first < end; first++)
        bytes += aligned(first->whole.bytes);
    return bytes;
}

/* Fills those of the strips that come from the dealer, and leaves the others. Returns their end. */
static trf_piece *take_dealt(trf_cursor *dealt, trf_piece *strips, const trf_piece *end) {
    for (const trf_piece *strip = strips; strip < end; strip++)
        if (strip->peer == TRF_DEALER)
            trf_cursor_copy(dealt, strip->data, strip->bytes);
        else
            *strips++ = *strip;
    return strips;
}

/* Fills the exchange's strips, and returns their number. `staged` is as for cut_strips. */
static size_t cut_exchange(const trf_exchange *exchange, char *staged) {
    trf_piece *last = exchange->strips;
    const trf_passage *first = exchange->passages;
    for (const trf_passage *p = first; p < exchange->passages + exchange->count; p++) {
        if (!p->ends_bundle)
            continue;
        last = cut_strips(first, p + 1, staged, last);
        staged = staged ? staged + staged_bytes(first, p + 1) : NULL;
        first = p + 1;
    }
    return (size_t)(last - exchange->strips);
}

static void expect(trf_party *party, const trf_transfer *transfer, const uint64_t planned[3]) {
    uint64_t expected[3];
    memcpy(expected, planned, sizeof expected);
    if (transfer->dealt)
        expected[TRF_DEALER] = 0;
    trf_channel_expect(party->channel, expected);
}

static trf_status receive_strips(trf_party *party, const trf_transfer *transfer,
                                 const trf_exchange *exchange, char *staged) {
    trf_piece *strips = exchange->strips;
    size_t count = cut_exchange(exchange, staged);
    if (transfer->dealt) {
        count = (size_t)(take_dealt(transfer->dealt, strips, strips + count) - strips);
        if (transfer->dealt->failed)
            return trf_fail(&party->error, TRF_ERROR_INTERNAL, "a run reads more than was dealt");
    }
    expect(party, transfer, exchange->expected);
    return trf_channel_exchange(party->channel, NULL, 0, strips, count, exchange->more,
                                &party->error);
}

/* A result keeps its place on the stage until trf_transfer_finish. */
trf_status trf_transfer_flush(trf_party *party, trf_transfer *transfer) {
    trf_parcel *parcel = &transfer->parcel;
    size_t count = parcel->strips.count;
    if (!count)
        return TRF_OK;
    parcel->strips.count = parcel->bytes = 0;
    TRF_TRY(party->device->ops->wait_for_mark(party->device, parcel->mark, &party->error));
    expect(party, transfer, parcel->expected);
    TRF_TRY(trf_channel_exchange(party->channel, parcel->strips.items, count, NULL, 0, parcel->more,
                                 &party->error));
    if (!transfer->results.count)
        transfer->freed = parcel->claimed;
    if (transfer->freed == transfer->claimed) /* the start is likeliest to be in the cache */
        transfer->next = 0;
    return TRF_OK;
}

trf_status trf_transfer_finish(trf_party *party, trf_transfer *transfer, trf_status status) {
    if (!status)
        status = trf_transfer_flush(party, transfer);
    trf_status waited = party->device->ops->wait(party->device, &party->error);
    for (size_t i = 0; !status && !waited && i < transfer->results.count; i++) {
        const trf_staged_result *result = &transfer->results.items[i];
        memcpy(result->to, result->from, result->bytes);
    }
    transfer->parcel.strips.count = transfer->parcel.bytes = 0;
    transfer->next = transfer->freed = transfer->claimed = transfer->results.count = 0;
    return status ? status : waited;
}

static void release_stage(trf_device *device, trf_transfer *transfer) {
    device->ops->release_host(device, transfer->stage, transfer->stage_bytes);
    transfer->stage = NULL;
    transfer->stage_bytes = 0;
}

void trf_transfer_free(trf_party *party, trf_transfer *transfer) {
    release_stage(party->device, transfer);
    free(transfer->parcel.strips.items);
    free(transfer->results.items);
    *transfer = (trf_transfer){0};
}

/* A stage for a transfer and `others` like it, so that one need not wait for the one before. */
static size_t stage_for(size_t bytes, size_t others) {
    return bytes + (size_t)trf_least((int64_t)(others * bytes), MOST_SPARE);
}

static trf_status grow_stage(trf_party *party, trf_transfer *transfer, size_t bytes) {
    trf_device *device = party->device;
    TRF_TRY(trf_transfer_finish(party, transfer, TRF_OK));
    release_stage(device, transfer);
    size_t size = LEAST_STAGE + stage_for(bytes, 3);
    void *stage;
    TRF_TRY(device->ops->allocate_host(device, size, &stage, &party->error));
    transfer->stage = stage;
    transfer->stage_bytes = size;
    return TRF_OK;
}

/* A claim that does not fit before the stage's end skips to its start. */
static size_t skipped_for(const trf_transfer *transfer, size_t bytes) {
    size_t left = transfer->stage_bytes - transfer->next;
    return bytes > left ? left : 0;
}

static bool has_room(const trf_transfer *transfer, size_t bytes) {
    size_t used = transfer->claimed - transfer->freed;
    return used + skipped_for(transfer, bytes) + bytes <= transfer->stage_bytes;
}

/* A part of the stage that nothing under way uses. */
static trf_status claim(trf_party *party, trf_transfer *transfer, size_t bytes, void **place) {
    bytes = aligned(bytes);
    if (stage_for(bytes, 2) >= transfer->stage_bytes)
        TRF_TRY(grow_stage(party, transfer, bytes));
    if (!has_room(transfer, bytes))
        TRF_TRY(trf_transfer_flush(party, transfer));
    if (!has_room(transfer, bytes))
        TRF_TRY(trf_transfer_finish(party, transfer, TRF_OK));
    transfer->claimed += skipped_for(transfer, bytes) + bytes;
    if (transfer->next + bytes > transfer->stage_bytes)
        transfer->next = 0;
    *place = transfer->stage + transfer->next;
    transfer->next += bytes;
    return TRF_OK;
}

trf_status trf_transfer_stage(trf_party *party, trf_transfer *transfer, uint64_t *to, size_t count,
                              uint64_t **words) {
    void *place = to;
    if (!party->device->host_visible)
        TRF_TRY(claim(party, transfer, count * 8, &place));
    *words = place;
    return TRF_OK;
}

trf_status trf_transfer_upload(trf_party *party, uint64_t *to, const uint64_t *words,
                               size_t count) {
    if (words == to)
        return TRF_OK;
    return party->device->ops->upload(party->device, to, words, count * 8, &party->error);
}

trf_status trf_transfer_download(trf_party *party, trf_transfer *transfer, uint64_t *to,
                                 const uint64_t *from, size_t count) {
    void *place = to;
    if (!party->device->host_visible) {
        TRF_TRY(claim(party, transfer, count * 8, &place));
        if (!TRF_PUSH(&party->error, transfer->results, (trf_staged_result){to, place, count * 8}))
            return TRF_ERROR_MEMORY;
    }
    return party->device->ops->download(party->device, place, from, count * 8, &party->error);
}

/* Copies the messages to their places on the stage, or from there. Those that adjoin both there and
 * on the device take one copy. */
static trf_status copy_passages(trf_party *party, const trf_exchange *exchange, char *staged) {
    trf_device *device = party->device;
    const trf_passage *next = exchange->passages, *end = next + exchange->count;
    while (next < end) {
        trf_piece run = next++->whole;
        while (next < end && run.bytes == aligned(run.bytes) &&
               (uintptr_t)next->whole.data == (uintptr_t)run.data + run.bytes)
            run.bytes += next++->whole.bytes;
        TRF_TRY(exchange->sends
                    ? device->ops->download(device, staged, run.data, run.bytes, &party->error)
                    : device->ops->upload(device, run.data, staged, run.bytes, &party->error));
        staged += aligned(run.bytes);
    }
    return TRF_OK;
}

/* A full parcel leaves while the device makes and copies what begins the next. */
static trf_status add_to_parcel(trf_party *party, trf_transfer *transfer,
                                const trf_exchange *exchange, size_t bytes) {
    trf_parcel *parcel = &transfer->parcel;
    void *staged;
    TRF_TRY(claim(party, transfer, bytes, &staged));
    TRF_TRY(copy_passages(party, exchange, staged));
    bool is_full = parcel->bytes >= FULL_PARCEL || parcel->bytes >= transfer->stage_bytes / 4;
    int mark = (parcel->mark + is_full) % TRF_MARKS;
    TRF_TRY(party->device->ops->set_mark(party->device, mark, &party->error));
    if (is_full)
        TRF_TRY(trf_transfer_flush(party, transfer));
    for (size_t i = 0, count = cut_exchange(exchange, staged); i < count; i++)
        if (!TRF_PUSH(&party->error, parcel->strips, exchange->strips[i]))
            return TRF_ERROR_MEMORY;
    parcel->bytes += bytes;
    parcel->more = exchange->more;
    memcpy(parcel->expected, exchange->expected, sizeof parcel->expected);
    parcel->mark = mark;
    parcel->claimed = transfer->claimed;
    return TRF_OK;
}

static trf_status exchange_in_place(trf_party *party, const trf_transfer *transfer,
                                    const trf_exchange *exchange) {
    if (!exchange->sends)
        return receive_strips(party, transfer, exchange, NULL);
    expect(party, transfer, exchange->expected);
    return trf_channel_exchange(party->channel, exchange->strips, cut_exchange(exchange, NULL),
                                NULL, 0, exchange->more, &party->error);
}

trf_status trf_transfer_exchange(trf_party *party, trf_transfer *transfer,
                                 const trf_exchange *exchange) {
    if (party->device->host_visible)
        return exchange_in_place(party, transfer, exchange);
    size_t bytes = staged_bytes(exchange->passages, exchange->passages + exchange->count);
    if (exchange->sends)
        return add_to_parcel(party, transfer, exchange, bytes);
    if (!exchange->continues)
        TRF_TRY(trf_transfer_flush(party, transfer));
    void *staged;
    TRF_TRY(claim(party, transfer, bytes, &staged));
    TRF_TRY(receive_strips(party, transfer, exchange, staged));
    return copy_passages(party, exchange, staged);
}
