/* One party on several hosts: the processes that mpirun or srun has started. docs/workers.md is the
 * guide.
 *
 *     trf_workers *workers = trf_workers_start(&error);
 *     trf_party *party = trf_workers_join(workers, cluster, number, key, NULL, &error);
 *     ... a job of inference or training, trf_party_finish and the commit, as on one host ...
 *     trf_party_free(party);
 *     if (trf_workers_end(workers, &error, &reports) && reports) puts(error.message);
 *     trf_workers_free(workers);
 *
 * All workers of a party run the same program on the same files. Worker r of each party forms a
 * trio. Worker 0 alone gets results, and writes files. MPI's traffic is not encrypted. It carries
 * this party's shares and results, and must stay inside the party. */
#ifndef TREFOIL_WORKERS_H
#define TREFOIL_WORKERS_H

#include "trefoil/party.h"

typedef struct trf_workers trf_workers;

/* Loads Open MPI, which nothing else in Trefoil needs, and waits for the party's other workers. A
 * program that has started MPI itself must have asked for MPI_THREAD_MULTIPLE. NULL on failure. */
TRF_API trf_workers *trf_workers_start(trf_error *error);

/* How many the party has, and which of them this is, from 0. */
TRF_API int trf_workers_count(const trf_workers *workers);
TRF_API int trf_workers_number(const trf_workers *workers);

/* trf_party_join, once, at this worker's address. By default, the workers on a host divide its
 * processor among them. The party is cancelled when another worker ends with a failure. Its own
 * plans run within its trio, and jobs of inference and training are divided among the trios. */
TRF_API trf_party *trf_workers_join(trf_workers *workers, const trf_cluster *cluster, int number,
                                    const trf_key *key, const trf_options *options,
                                    trf_error *error);

/* For any thread or signal handler: cancels the party, and keeps trf_workers_end short. */
TRF_API void trf_workers_cancel(trf_workers *workers);

/* Each worker calls it once, after it has freed its party, with the outcome of its own work. That
 * becomes the outcome of all: success, or the failure that caused the others, with its worker's
 * name. Workers that do not come within seconds of a failure are named as lost. `reports` is set at
 * one worker, which is to tell the user. */
TRF_API trf_status trf_workers_end(trf_workers *workers, trf_error *outcome, bool *reports);

/* Ends MPI too, if trf_workers_start began it and all workers have succeeded. It accepts NULL. */
TRF_API void trf_workers_free(trf_workers *workers);

#endif
