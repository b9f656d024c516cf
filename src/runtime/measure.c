#include "trefoil/measure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/error.h"
#include "device/cpu/ceiling.h"
#include "runtime/party.h"

/* Each figure is the best of its trials. */
enum { TRIALS = 7, SIDE = 1024, PIECE_BYTES = 1 << 20, PIECES = 16, SMALL_ROUNDS = 100 };

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

static trf_status time_product(trf_device *device, uint64_t *words, double *rate,
                               trf_error *error) {
    const size_t count = (size_t)SIDE * SIDE;
    for (size_t i = 0; i < 2 * count; i++)
        words[i] = i * 0x9e3779b97f4a7c15U;
    trf_contraction axes = {3, 0, 0, {{SIDE, SIDE, 0, SIDE}, {SIDE, 1, SIDE, 0}, {SIDE, 0, 1, 1}}};
    trf_kernel kernel = {TRF_KERNEL_CONTRACT,
                         .contract = {words + 2 * count, words, words + count, &axes}};
    trf_kernel_list *batch = NULL;
    trf_status status = device->ops->prepare(device, &kernel, 1, &batch, error);
    *rate = 0;
    for (int trial = 0; !status && trial < TRIALS; trial++) {
        double start = now();
        status = device->ops->launch(device, batch, 0, error);
        *rate = fmax(*rate, (double)count * SIDE / (now() - start));
    }
    device->ops->discard(device, batch);
    return status;
}

trf_status trf_measure_gemm(trf_party *party, double *ceiling, double *product) {
    if (!party)
        return TRF_ERROR_INPUT;
    trf_error *error = trf_party_call(party);
    trf_device *device;
    TRF_TRY(trf_cpu_ceiling(TRF_CPU_BEST, ceiling, error));
    TRF_TRY(trf_cpu_open(TRF_CPU_BEST, 1, &device, error));
    const size_t bytes = 3 * sizeof(uint64_t) * SIDE * SIDE;
    uint64_t *words = NULL;
    trf_status status = device->ops->allocate(device, bytes, &words, error);
    if (!status)
        status = time_product(device, words, product, error);
    device->ops->release(device, words, bytes);
    device->ops->close(device);
    return status;
}

/* The seconds that `repeats` exchanges take. With `dealing`, party 2 sends as much as either. */
static trf_status time_exchanges(trf_party *party, char *buffer, size_t bytes, int repeats,
                                 bool dealing, double *best) {
    int self = party->number;
    const trf_piece swap = {1 - self, buffer, bytes};
    const trf_piece deals[] = {{0, buffer, bytes / 2}, {1, buffer, bytes / 2}};
    const trf_piece receives[] = {{1 - self, buffer + bytes, bytes},
                                  {2, buffer + 2 * bytes, bytes / 2}};
    size_t send_count = self < 2 ? 1 : dealing ? 2 : 0, receive_count = self < 2 ? 1 + dealing : 0;
    *best = INFINITY;
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = now();
        TRF_TRY(trf_party_agree(party, "the measurement", &repeats, sizeof repeats));
        for (int i = 0; i < repeats; i++)
            TRF_TRY(trf_party_end(
                party, trf_channel_exchange(party->channel, self < 2 ? &swap : deals, send_count,
                                            receives, receive_count, false, &party->error)));
        TRF_TRY(trf_party_agree(party, "the measurement", &repeats, sizeof repeats));
        *best = fmin(*best, now() - start);
    }
    return trf_party_announce(party, 0, best, sizeof *best);
}

trf_status trf_measure_channel(trf_party *party, double *rate, double *latency) {
    TRF_TRY(trf_party_connect(party));
    if (party->plain)
        return trf_fail(&party->error, TRF_ERROR_INPUT, "plaintext mode has no channel to measure");
    char *buffer = malloc(3 * (size_t)PIECE_BYTES);
    if (!buffer)
        return trf_fail_memory(&party->error);
    memset(buffer, 1, 3 * (size_t)PIECE_BYTES);
    double bulk = 0, small = 0;
    trf_status status = time_exchanges(party, buffer, PIECE_BYTES, PIECES, true, &bulk);
    if (!status)
        status = time_exchanges(party, buffer, 8, SMALL_ROUNDS, false, &small);
    free(buffer);
    TRF_TRY(status);
    *latency = small / (SMALL_ROUNDS + 2);
    /* The large exchanges are rounds too, and on a long link that is most of their time. */
    *rate = 3.0 * PIECE_BYTES * PIECES / fmax(bulk - (PIECES + 2) * *latency, bulk / 100);
    return TRF_OK;
}
