/* What a party's workers do with each other, between the things that each does with its trio.
 *
 * All workers make these calls in the same order. They do nothing at a party without workers. While
 * one waits, it hears of its peers' failures, and reconnects with them if a link breaks. So no
 * proposal may be open. A failure is the party's, and cuts it off. */
#ifndef TRF_RUNTIME_WORKERS_H
#define TRF_RUNTIME_WORKERS_H

#include "runtime/party.h"

/* Shares are linear, so the sums of a party's shares are its shares of the sum. */
trf_status trf_party_sum_workers(trf_party *party, uint64_t *words, size_t count);

/* All get worker 0's data. */
trf_status trf_party_follow_first(trf_party *party, void *data, size_t bytes);

/* The others, whose stores are empty, get worker 0's parameters. */
trf_status trf_party_follow_store(trf_party *party);

/* Worker 0 gets the data of worker `from`. Only those two call it. */
trf_status trf_party_collect(trf_party *party, int from, void *data, size_t bytes);

/* After the goodbye: returns once all workers have said theirs. What one does from then on, such as
 * failing over a result, cannot show in another's trio. */
trf_status trf_party_await_workers(trf_party *party);

/* For trf_party_free. */
void trf_party_leave_workers(trf_party *party);

#endif
