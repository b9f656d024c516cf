/* Three parties on loopback, each of which is an mpirun with several workers. */
#ifndef TESTS_WORKERS_MPIRUN_H
#define TESTS_WORKERS_MPIRUN_H

#include "job/links.h"

enum { LISTED_WORKERS = 3 };

/* As command_test, with keys in keys/, and workers.ini with so many workers for each party. */
int workers_setup(void **state);
int workers_teardown(void **state);
#define workers_test(test) cmocka_unit_test_setup_teardown(test, workers_setup, workers_teardown)

/* For a build with the sanitizers, until the test ends. Telling Open MPI's leaks from ours takes
 * whole stack traces, and so some seconds a job. */
void look_for_leaks(void);

/* Puts a proxy before each worker of two trios: `links` for the first, `other_links` for the
 * second.
 */
void put_proxied_workers(void);

/* Starts `command` as one party's workers, and sets parties[party]. TREFOIL_CLUSTER and its like
 * are set. A worker first goes into the folder hostPARTY.WORKER, if there is one. */
void start_workers(int party, int workers, const char *launcher_options, const char *command);

/* `trefoil COMMAND --mpi` at all three. The second waits for them to succeed. */
void start_job(int workers, const char *command);
void run_job(int workers, const char *command);

/* The process of a worker that has printed "worker N has started". */
pid_t worker_pid(int party, int worker);

#endif
