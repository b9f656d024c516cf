/* Open MPI, loaded when it is first needed: a group of processes, and calls that do not block.
 *
 * Any thread may make a call. A buffer is MPI's until its request is done. */
#ifndef TRF_NET_MPI_H
#define TRF_NET_MPI_H

#include "trefoil/types.h"

typedef struct trf_mpi trf_mpi;

/* NULL once it is done. */
typedef struct ompi_request_t *trf_mpi_request;

typedef struct trf_mpi_group {
    int count, number;
    int on_this_host;
} trf_mpi_group;

enum { TRF_MPI_ANYONE = -1 };

/* Together with all other processes that were launched. */
trf_mpi *trf_mpi_open(trf_mpi_group *group, trf_error *error);

/* With `in_order`, all processes call it, and have no request left. Otherwise MPI is left as it is,
 * since ending it would wait for the others. */
void trf_mpi_close(trf_mpi *mpi, bool in_order);

/* All processes start these in the same order. The words become their sum modulo 2^64, or those of
 * process 0. */
trf_status trf_mpi_sum(trf_mpi *mpi, uint64_t *words, int count, trf_mpi_request *request,
                       trf_error *error);
trf_status trf_mpi_broadcast(trf_mpi *mpi, void *data, int bytes, trf_mpi_request *request,
                             trf_error *error);

/* Messages between two processes that have the same tag keep their order. */
trf_status trf_mpi_send(trf_mpi *mpi, int to, int tag, const void *data, int bytes,
                        trf_mpi_request *request, trf_error *error);
trf_status trf_mpi_receive(trf_mpi *mpi, int from, int tag, void *data, int bytes,
                           trf_mpi_request *request, trf_error *error);

/* Lets MPI move data, which it does only within calls, and clears the request if that is done. */
trf_status trf_mpi_test(trf_mpi *mpi, trf_mpi_request *request, trf_error *error);

#endif
