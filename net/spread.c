#include "net/spread.h"

/* Each bulk connection has an I/O thread to itself. A listener cannot name one: ZeroMQ takes the
 * one with the fewest descriptors, so nothing else may run on those that it chooses from. */
trf_link_spread trf_spread_over(int threads) {
    if (threads <= 1)
        return (trf_link_spread){.connections = 1, .sealers = 1, .batch = 1, .io_threads = 1};
    int connections = threads < 2 * TRF_MOST_CONNECTIONS ? (threads + 1) / 2 : TRF_MOST_CONNECTIONS;
    trf_link_spread spread = {.connections = connections,
                              .sealers = threads < TRF_MOST_SEALERS ? threads : TRF_MOST_SEALERS,
                              .io_threads = 1 + 2 * connections,
                              .control = 1};
    spread.batch = 2 * (size_t)spread.sealers;
    for (int i = 0; i < connections; i++) {
        spread.accepted |= (uint64_t)1 << (1 + i);
        spread.dialled[i] = (uint64_t)1 << (1 + connections + i);
    }
    return spread;
}
