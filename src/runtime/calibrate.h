/* A calibration, as its parts share it. */
#ifndef TRF_RUNTIME_CALIBRATE_H
#define TRF_RUNTIME_CALIBRATE_H

#include "graph/formats.h"
#include "graph/order.h"
#include "runtime/plan.h"

/* What floating point has shown of a real tensor, over all batches. Sizes leave out masked values.
 */
typedef struct trf_sizes {
    bool wanted;
    bool unbounded; /* it has held a value that is masked, infinite or NaN */
    double largest, squares, count;
    int64_t columns;        /* the size of its last axis, or 0 if they are not measured */
    double *column_largest; /* for each of them */
} trf_sizes;

/* A tensor that trials compare with floating point: an output, or a real tensor that decides an
 * integer output. */
typedef struct trf_watched {
    trf_tensor *tensor;
    const char *name; /* of its sink in a trial */
    int reader;       /* a party that the sink reveals it to */
    int64_t start;    /* of its values, among those of all watched tensors */
} trf_watched;

typedef struct trf_calibrator {
    trf_plan *plan;
    int64_t batches;
    trf_batch_feeder *feed;
    void *user;
    trf_calibration_options options;
    trf_error error; /* its own, since each call on the plan clears the party's */
    trf_arena arena;

    trf_order order;         /* what the lowering sees */
    trf_format_entry **keys; /* by tensor */
    bool *varies;            /* by tensor: it depends on an input */
    trf_sizes *sizes;        /* by tensor; see trf_sizes_of */

    TRF_LIST(trf_sink) sinks; /* of a trial */
    TRF_LIST(trf_watched) watched;
    int64_t watched_elements;
    int64_t kept_batches; /* the first ones, whose watched values are in `expected` */
    double *expected;     /* it has room for one batch more */
} trf_calibrator;

/* Operand i of a tensor in the order. */
static inline trf_tensor *trf_lowered_input(const trf_tensor *x, int i) {
    return trf_stand_in(x->inputs[i], TRF_TO_LOWER);
}

/* ---- calibrate_sizes.c ---- */

trf_sizes *trf_sizes_of(const trf_calibrator *k, const trf_tensor *x);

/* Goes through all batches in floating point, and fills in `varies`, `sizes` and `expected`. */
trf_status trf_calibrator_measure(trf_calibrator *k);

/* Feeds the plan with a batch, and gives its watched values in floating point. */
trf_status trf_calibrator_load(trf_calibrator *k, int64_t batch, const double **expected);

/* ---- calibrate_choice.c ---- */

/* No tensor gets more bits than this between its step and its range. */
#define TRF_WIDEST_CALIBRATED 26

typedef struct trf_format_choice {
    int bits, weight_bits; /* below the typical size of a tensor that depends on an input, or not */
    bool wary;             /* uneven columns count inside the model too, not only at its two ends */
} trf_format_choice;

/* The formats that follow from the sizes, or NULL. `tensors` becomes the number of keys. */
trf_formats *trf_calibrator_choose(trf_calibrator *k, trf_format_choice choice, size_t *tensors);

/* ---- calibrate_trial.c ---- */

typedef struct trf_format_trial {
    bool passed;
    double error; /* as a part of a largest value; infinite if a value left its range */
    int64_t near_ties;
    trf_error fault; /* why it did not pass */
} trf_format_trial;

/* Fills in `sinks` and `watched`. */
trf_status trf_calibrator_watch(trf_calibrator *k);

/* Runs the graph, with the formats that it has, on three simulated parties. It stops at the first
 * batch that misses half of the tolerance, which is a success. */
trf_status trf_calibrator_try(trf_calibrator *k, trf_format_trial *trial);

#endif
