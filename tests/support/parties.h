/* Running graphs in tests: in plaintext mode or on three simulated parties, on the devices that
 * support/devices.h chooses. */
#ifndef TESTS_SUPPORT_PARTIES_H
#define TESTS_SUPPORT_PARTIES_H

#include "trefoil/trefoil.h"

typedef enum test_mode { TEST_PLAIN, TEST_SECURE } test_mode;

/* Runs `program` at each party of the mode. cmocka's assertions work in the main thread alone, so
 * a program returns statuses and leaves its results in `user`. Options without a seed get the next
 * of a sequence, and a number in TREFOIL_TEST_SEED chooses another sequence. */
trf_status test_parties(test_mode mode, const trf_options *options, trf_program *program,
                        void *user, trf_error *error);

/* An input's values or the place for an output's. A list of them ends with a NULL name. */
typedef struct test_array {
    const char *name;
    double *values;
} test_array;

/* One graph, compiled by each party and run once, or `runs` times. Each input is fed by its owner,
 * and each output is read by the first of its recipients. */
typedef struct test_job {
    trf_graph *graph;
    const test_array *inputs, *outputs;
    const trf_options *options;
    int runs;
    /* Results. The traffic is the channels' count for the last run, over all parties. */
    trf_error error;
    trf_cost cost;
    uint64_t bytes_sent, rounds;
} test_job;

/* One party's part of a job, before and after the run. */
trf_status test_feed_inputs(trf_party *party, trf_plan *plan, const test_job *job);
trf_status test_read_outputs(trf_party *party, trf_plan *plan, const test_job *job);
size_t test_output_count(const trf_graph *graph, const char *name);

trf_status test_try(test_mode mode, test_job *job);

/* The same, but a failure fails the test. */
void test_run(test_mode mode, test_job *job);

/* Runs the job in both modes with exact rounding, and fails the test unless all of its outputs have
 * the same bits. Its options must be given. */
void test_run_exactly(test_job *job);

/* Gives x a calibrated format, and returns it. */
trf_tensor *test_in_format(trf_tensor *x, int frac, int range);

/* A copy of x. For the ops that are added after it, a round costs as much as `bytes`. With 0, short
 * arrays take the ways of long ones. */
trf_tensor *test_at_round_price(trf_tensor *x, int64_t bytes);

/* Fails the test unless each value is within absolute + relative * |expected|. */
void test_within(const char *what, const double *got, const double *expected, size_t count,
                 double absolute, double relative);

/* The same with the usual tolerance of 1e-4 + 1e-3 * |expected|. */
void test_close(const char *what, const double *got, const double *expected, size_t count);

#endif
