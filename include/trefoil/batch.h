/* Cutting the rows of some data into batches, where that cannot change the result, and running
 * several batches at once. */
#ifndef TREFOIL_BATCH_H
#define TREFOIL_BATCH_H

#include "trefoil/plan.h"

/* Adds a model for `rows` rows, with its outputs, to an empty graph that will not be run. The rows
 * are the first dimension of every output and of every secret input that is fed for each run. An
 * input that each batch gets whole must be declared public. */
typedef trf_status trf_rows_builder(void *user, trf_graph *graph, int64_t rows, trf_error *error);

/* Chooses or checks the size of the batches for `rows` rows. A short last batch may be filled up
 * with any rows. docs/onnx.md says what is proved; no secret value has a part in it.
 *
 * A `*batch` of 0 becomes a size that bounds memory, or `rows` if they cannot be cut. Any other
 * size fails with TRF_ERROR_INPUT unless its batches give what one run on all rows would. With
 * `fixed` the model exists only for `*batch` rows, so just the filling up is checked. */
TRF_API TRF_CHECKED trf_status trf_choose_batch(trf_rows_builder *build, void *user, int64_t rows,
                                                bool fixed, int64_t *batch, trf_error *error);

/* ---- Batches in flight: independent runs of one graph that share their rounds ---- */

#define TRF_DEFAULT_FLIGHT_MEMORY ((uint64_t)1000000000)

/* Start from TRF_FLIGHT_OPTIONS(...). All three parties must give the same. */
typedef struct trf_flight_options {
    size_t size;
    int64_t batches;   /* how many there are to run */
    int64_t in_flight; /* at most so many at once; 0 for as many as pay at this `latency` */
    uint64_t memory;   /* bytes that they may take together at a party; 0 for the default */
    double latency;    /* in seconds, as trf_party_latency gives it */
} trf_flight_options;

#define TRF_FLIGHT_OPTIONS(...)                                                                    \
    (&(trf_flight_options){.size = sizeof(trf_flight_options), __VA_ARGS__})

/* trf_compile for trf_run_batches. The plan holds a copy of the graph for each batch in flight,
 * with pads and a guard of its own; weights are shared once for all. Its cost, its layers and its
 * counts of messages are those of one run of all the copies.
 *
 * There is just one copy if two would not fit in `memory`, if the graph assigns to a parameter, and
 * in plaintext mode. trf_run refuses a plan that has more. */
TRF_API trf_plan *trf_compile_batches(trf_party *party, trf_graph *graph,
                                      const trf_flight_options *options);

/* The number of copies: 1 for a plan from trf_compile. */
TRF_API int64_t trf_plan_in_flight(const trf_plan *plan);

/* Within such a call, trf_feed, trf_read and their like are about that batch. */
typedef trf_status trf_batch_call(void *user, trf_plan *plan, int64_t batch);

/* Together: runs batches 0 to `batches` - 1, as many at once as the plan has copies. Both calls
 * come in the batches' order. `feed` must give all of this party's inputs but those of the setup. A
 * copy that the last run has no batch for repeats the last one, and is not read.
 *
 * It stops at a call's failure and returns that, which the peers notice: so `read` should keep an
 * overflow to itself, as trf_read says. trf_plan_traffic then gives the sum over all of the runs.
 */
TRF_API TRF_CHECKED trf_status trf_run_batches(trf_plan *plan, int64_t batches,
                                               trf_batch_call *feed, trf_batch_call *read,
                                               void *user);

#endif
