/* Running a program at three parties in three threads. */
#ifndef TRF_RUNTIME_SIMULATE_H
#define TRF_RUNTIME_SIMULATE_H

#include "trefoil/party.h"

/* trf_simulate on parties that already exist. It frees each as its program returns. */
trf_status trf_run_parties(trf_party *parties[3], trf_program *program, void *user,
                           trf_error *error);

#endif
