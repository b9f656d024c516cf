#include "runtime/transfer.h"

#include "base/error.h"

void trf_transfer_free(trf_party *party, trf_transfer *transfer) {
    party->device->ops->release_host(party->device, transfer->stage, transfer->stage_bytes);
    *transfer = (trf_transfer){0};
}

/* Waits until the stage is free, and makes it large enough. */
static trf_status claim_stage(trf_party *party, trf_transfer *transfer, size_t bytes) {
    trf_device *device = party->device;
    TRF_TRY(device->ops->wait(device, &party->error));
    if (bytes <= transfer->stage_bytes)
        return TRF_OK;
    trf_transfer_free(party, transfer);
    TRF_TRY(device->ops->allocate_host(device, bytes, &transfer->stage, &party->error));
    transfer->stage_bytes = bytes;
    return TRF_OK;
}

trf_status trf_transfer_stage(trf_party *party, trf_transfer *transfer, uint64_t *to, size_t count,
                              uint64_t **words) {
    if (!party->device->host_visible)
        TRF_TRY(claim_stage(party, transfer, count * 8));
    *words = party->device->host_visible ? to : transfer->stage;
    return TRF_OK;
}

trf_status trf_transfer_upload(trf_party *party, uint64_t *to, const uint64_t *words,
                               size_t count) {
    if (words == to)
        return TRF_OK;
    return party->device->ops->upload(party->device, to, words, count * 8, &party->error);
}

static trf_status swap(trf_party *party, const trf_exchange *exchange, const trf_piece *pieces) {
    return trf_channel_exchange(party->channel, pieces, exchange->sends, pieces + exchange->sends,
                                exchange->receives, exchange->more, &party->error);
}

trf_status trf_transfer_exchange(trf_party *party, trf_transfer *transfer,
                                 const trf_exchange *exchange) {
    trf_device *device = party->device;
    if (device->host_visible)
        return swap(party, exchange, exchange->pieces);
    size_t count = exchange->sends + exchange->receives, bytes = 0;
    trf_piece *pieces = exchange->pieces, *staged = pieces + count;
    for (size_t i = 0; i < count; i++)
        bytes += pieces[i].bytes;
    TRF_TRY(claim_stage(party, transfer, bytes));
    for (size_t i = 0, at = 0; i < count; at += pieces[i++].bytes)
        staged[i] = (trf_piece){pieces[i].peer, (char *)transfer->stage + at, pieces[i].bytes};
    for (size_t i = 0; i < exchange->sends; i++)
        TRF_TRY(device->ops->download(device, staged[i].data, pieces[i].data, pieces[i].bytes,
                                      &party->error));
    TRF_TRY(device->ops->wait(device, &party->error));
    TRF_TRY(swap(party, exchange, staged));
    for (size_t i = exchange->sends; i < count; i++)
        TRF_TRY(device->ops->upload(device, pieces[i].data, staged[i].data, pieces[i].bytes,
                                    &party->error));
    return TRF_OK;
}
