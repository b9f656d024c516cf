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

static trf_piece *staged_pieces(const trf_exchange *exchange) {
    return exchange->pieces + exchange->sends + exchange->receives;
}

static trf_status swap(trf_party *party, const trf_exchange *exchange, const trf_piece *pieces) {
    trf_channel_expect(party->channel, exchange->expected);
    return trf_channel_exchange(party->channel, pieces, exchange->sends, pieces + exchange->sends,
                                exchange->receives, exchange->more, &party->error);
}

static trf_status send_unsent(trf_party *party, trf_transfer *transfer) {
    const trf_exchange *exchange = transfer->unsent;
    transfer->unsent = NULL;
    return exchange ? swap(party, exchange, staged_pieces(exchange)) : TRF_OK;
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
    trf_transfer_free(party, transfer);
    TRF_TRY(party->device->ops->allocate_host(party->device, size, &stage, &party->error));
    *transfer = (trf_transfer){stage, .stage_bytes = size};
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

static trf_status stage_pieces(trf_party *party, trf_transfer *transfer,
                               const trf_exchange *exchange) {
    const trf_piece *pieces = exchange->pieces;
    size_t count = exchange->sends + exchange->receives, bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += aligned(pieces[i].bytes);
    void *place;
    TRF_TRY(claim(party, transfer, bytes, &place));
    for (size_t i = 0, at = 0; i < count; at += aligned(pieces[i++].bytes))
        staged_pieces(exchange)[i] =
            (trf_piece){pieces[i].peer, (char *)place + at, pieces[i].bytes};
    return TRF_OK;
}

trf_status trf_transfer_exchange(trf_party *party, trf_transfer *transfer,
                                 const trf_exchange *exchange) {
    trf_device *device = party->device;
    const trf_piece *pieces = exchange->pieces, *staged = staged_pieces(exchange);
    if (device->host_visible)
        return swap(party, exchange, pieces);
    TRF_TRY(stage_pieces(party, transfer, exchange));
    for (size_t i = 0; i < exchange->sends; i++)
        TRF_TRY(device->ops->download(device, staged[i].data, pieces[i].data, pieces[i].bytes,
                                      &party->error));
    if (exchange->sends)
        TRF_TRY(device->ops->wait(device, &party->error));
    /* With nothing to receive, the next kernels can be started first, and run during the send. */
    if (!exchange->receives) {
        transfer->unsent = exchange;
        return TRF_OK;
    }
    TRF_TRY(swap(party, exchange, staged));
    for (size_t i = exchange->sends; i < exchange->sends + exchange->receives; i++)
        TRF_TRY(device->ops->upload(device, pieces[i].data, staged[i].data, pieces[i].bytes,
                                    &party->error));
    return TRF_OK;
}
