#include "runtime/transfer.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* The stage has room beside its largest transfer, so that the next need not wait for that one. */
enum { ALIGNMENT = 64, LEAST_STAGE = 1 << 16, MOST_SPARE = 64 << 20 };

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

static trf_status swap(trf_party *party, const trf_transfer *transfer, const trf_exchange *exchange,
                       char *staged) {
    trf_piece *strips = exchange->strips, *last = strips;
    const trf_passage *first = exchange->passages;
    for (const trf_passage *p = first; p < exchange->passages + exchange->count; p++) {
        if (!p->ends_bundle)
            continue;
        last = cut_strips(first, p + 1, staged, last);
        staged = staged ? staged + staged_bytes(first, p + 1) : NULL;
        first = p + 1;
    }
    uint64_t expected[3];
    memcpy(expected, exchange->expected, sizeof expected);
    if (transfer->dealt) {
        expected[TRF_DEALER] = 0;
        last = exchange->sends ? last : take_dealt(transfer->dealt, strips, last);
        if (transfer->dealt->failed)
            return trf_fail(&party->error, TRF_ERROR_INTERNAL, "a run reads more than was dealt");
    }
    size_t count = (size_t)(last - strips), sends = exchange->sends ? count : 0;
    trf_channel_expect(party->channel, expected);
    return trf_channel_exchange(party->channel, strips, sends, strips, count - sends,
                                exchange->more, &party->error);
}

static trf_status send_unsent(trf_party *party, trf_transfer *transfer) {
    const trf_exchange *exchange = transfer->unsent;
    transfer->unsent = NULL;
    return exchange ? swap(party, transfer, exchange, transfer->unsent_at) : TRF_OK;
}

trf_status trf_transfer_finish(trf_party *party, trf_transfer *transfer, trf_status status) {
    if (!status)
        status = send_unsent(party, transfer);
    trf_status waited = party->device->ops->wait(party->device, &party->error);
    for (size_t i = 0; !status && !waited && i < transfer->results.count; i++) {
        const trf_staged_result *result = &transfer->results.items[i];
        memcpy(result->to, result->from, result->bytes);
    }
    transfer->unsent = NULL;
    transfer->used = transfer->results.count = 0;
    return status ? status : waited;
}

void trf_transfer_free(trf_party *party, trf_transfer *transfer) {
    party->device->ops->release_host(party->device, transfer->stage, transfer->stage_bytes);
    free(transfer->results.items);
    *transfer = (trf_transfer){0};
}

static trf_status grow_stage(trf_party *party, trf_transfer *transfer, size_t bytes) {
    size_t size = LEAST_STAGE + bytes + (3 * bytes < MOST_SPARE ? 3 * bytes : MOST_SPARE);
    void *stage;
    trf_cursor *dealt = transfer->dealt;
    trf_transfer_free(party, transfer);
    TRF_TRY(party->device->ops->allocate_host(party->device, size, &stage, &party->error));
    *transfer = (trf_transfer){stage, .stage_bytes = size, .dealt = dealt};
    return TRF_OK;
}

/* A part of the stage that no copy under way uses. */
static trf_status claim(trf_party *party, trf_transfer *transfer, size_t bytes, void **place) {
    TRF_TRY(send_unsent(party, transfer));
    bytes = aligned(bytes);
    if (bytes >= transfer->stage_bytes - transfer->used)
        TRF_TRY(trf_transfer_finish(party, transfer, TRF_OK));
    if (bytes >= transfer->stage_bytes)
        TRF_TRY(grow_stage(party, transfer, bytes));
    *place = transfer->stage + transfer->used;
    transfer->used += bytes;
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

/* One copy for each message, to its place on the stage or from there. */
static trf_status copy_passages(trf_party *party, const trf_exchange *exchange, char *staged) {
    trf_device *device = party->device;
    for (size_t i = 0; i < exchange->count; i++) {
        trf_piece whole = exchange->passages[i].whole;
        TRF_TRY(exchange->sends
                    ? device->ops->download(device, staged, whole.data, whole.bytes, &party->error)
                    : device->ops->upload(device, whole.data, staged, whole.bytes, &party->error));
        staged += aligned(whole.bytes);
    }
    return TRF_OK;
}

trf_status trf_transfer_exchange(trf_party *party, trf_transfer *transfer,
                                 const trf_exchange *exchange) {
    if (party->device->host_visible)
        return swap(party, transfer, exchange, NULL);
    void *staged;
    TRF_TRY(claim(party, transfer,
                  staged_bytes(exchange->passages, exchange->passages + exchange->count), &staged));
    if (!exchange->sends) {
        TRF_TRY(swap(party, transfer, exchange, staged));
        return copy_passages(party, exchange, staged);
    }
    TRF_TRY(copy_passages(party, exchange, staged));
    TRF_TRY(party->device->ops->wait(party->device, &party->error));
    /* The next kernels can be started first, and run during the send. */
    transfer->unsent = exchange;
    transfer->unsent_at = staged;
    return TRF_OK;
}
