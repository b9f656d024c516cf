/* What parties do together apart from running plans: connecting, comparing notes and parting. */
#include <sodium.h>
#include <string.h>

#include "base/error.h"
#include "runtime/party.h"

enum { ANNOUNCE = 1, AGREE, DRAW };

uint64_t trf_fingerprint(uint64_t hash, const void *data, size_t bytes) {
    const uint64_t key[2] = {hash, bytes};
    crypto_shorthash((uint8_t *)&hash, data, bytes, (const uint8_t *)key);
    return hash;
}

trf_status trf_party_end(trf_party *party, trf_status status) {
    if (status && !party->plain && !party->failure.status) {
        party->failure = party->error;
        party->failure.status = status;
        trf_channel_close(party->channel);
        party->channel = NULL;
    }
    return status;
}

static trf_status connect_once(trf_party *party) {
    if (party->failure.status)
        return trf_fail(&party->error, party->failure.status, "%s", party->failure.message);
    if (!party->channel && !party->plain)
        TRF_TRY(trf_channel_connect(party->cluster, party->number, party->key,
                                    party->options.timeout, &party->channel, &party->error));
    if (party->keyed)
        return TRF_OK;
    if (party->channel)
        party->keys = *trf_channel_shared_keys(party->channel);
    uint8_t keys[TRF_RANDOM_KEYS][16] = {0};
    memcpy(keys, party->keys.pair, sizeof party->keys.pair);
    trf_status status =
        party->device->ops->set_keys(party->device, (const uint8_t(*)[16])keys, &party->error);
    sodium_memzero(keys, sizeof keys);
    party->keyed = !status;
    return status;
}

trf_status trf_party_begin(trf_party *party, uint64_t tag) {
    TRF_TRY(trf_party_end(party, connect_once(party)));
    if (++party->runs >> (64 - TRF_STREAM_BITS))
        return trf_party_end(party,
                             trf_fail(&party->error, TRF_ERROR_INPUT,
                                      "the connection's randomness is used up; connect again"));
    if (party->channel)
        trf_channel_begin(party->channel, trf_fingerprint(tag, &party->runs, sizeof party->runs));
    return TRF_OK;
}

trf_status trf_party_connect(trf_party *party) {
    if (!party)
        return TRF_ERROR_INPUT;
    trf_party_call(party);
    return trf_party_end(party, connect_once(party));
}

trf_status trf_party_finish(trf_party *party) {
    TRF_TRY(trf_party_connect(party));
    if (party->plain)
        return TRF_OK;
    TRF_TRY(trf_party_end(party, trf_channel_goodbye(party->channel, &party->error)));
    trf_channel_close(party->channel);
    party->channel = NULL;
    trf_record(&party->failure, TRF_ERROR_INPUT, "the party has already finished");
    return TRF_OK;
}

trf_status trf_party_announce(trf_party *party, int from, void *data, size_t bytes) {
    if (!party)
        return TRF_ERROR_INPUT;
    trf_error *error = trf_party_call(party);
    if (from < 0 || from > 2)
        return trf_fail(error, TRF_ERROR_INPUT, "there is no party %d", from);
    TRF_TRY(trf_party_begin(party, ANNOUNCE + (bytes << 8)));
    if (party->plain || !bytes)
        return TRF_OK;
    bool speaks = from == party->number;
    const trf_piece sends[] = {{(from + 1) % 3, data, bytes}, {(from + 2) % 3, data, bytes}};
    return trf_party_end(party, trf_channel_exchange(party->channel, sends, speaks ? 2 : 0,
                                                     &(trf_piece){from, data, bytes}, !speaks,
                                                     false, error));
}

trf_status trf_party_agree(trf_party *party, const char *what, const void *data, size_t bytes) {
    if (!party)
        return TRF_ERROR_INPUT;
    trf_error *error = trf_party_call(party);
    TRF_TRY(trf_party_begin(party, AGREE));
    if (party->plain)
        return TRF_OK;
    uint8_t own[32], theirs[2][32];
    crypto_generichash(own, sizeof own, data, bytes, NULL, 0);
    const int peers[] = {party->number == 0, party->number == 2 ? 1 : 2};
    const trf_piece sends[] = {{peers[0], own, sizeof own}, {peers[1], own, sizeof own}};
    const trf_piece receives[] = {{peers[0], theirs[0], sizeof own},
                                  {peers[1], theirs[1], sizeof own}};
    trf_status status = trf_channel_exchange(party->channel, sends, 2, receives, 2, false, error);
    bool first = !status && memcmp(own, theirs[0], sizeof own) != 0;
    bool second = !status && memcmp(own, theirs[1], sizeof own) != 0;
    if (first && second)
        status = trf_fail(error, TRF_ERROR_PEER, "parties %d and %d disagree with party %d on %s",
                          peers[0], peers[1], party->number, what);
    else if (first || second)
        status = trf_fail(error, TRF_ERROR_PEER, "party %d disagrees with party %d on %s",
                          peers[second], party->number, what);
    return trf_party_end(party, status);
}

trf_status trf_party_common_random(trf_party *party, void *data, size_t bytes) {
    if (!party)
        return TRF_ERROR_INPUT;
    trf_party_call(party);
    TRF_TRY(trf_party_begin(party, DRAW));
    uint8_t seed[randombytes_SEEDBYTES];
    crypto_generichash(seed, sizeof seed, (const uint8_t *)&party->runs, sizeof party->runs,
                       party->keys.pair[party->number], sizeof party->keys.pair[0]);
    randombytes_buf_deterministic(data, bytes, seed);
    sodium_memzero(seed, sizeof seed);
    return TRF_OK;
}
