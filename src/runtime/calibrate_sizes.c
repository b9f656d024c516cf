/* A calibration's runs in floating point: the sizes of all tensors, and the values that trials are
 * compared with. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "graph/evaluate.h"
#include "runtime/calibrate.h"
#include "runtime/check.h"

/* Watched values past this many are computed again in each trial, so that memory is bounded. */
enum { MOST_KEPT = 1 << 23 };

typedef struct evaluation {
    trf_calibrator *k;
    bool measures;
    double *expected;
} evaluation;

/* A composite op and its expansion have one value, and so one record. */
trf_sizes *trf_sizes_of(const trf_calibrator *k, const trf_tensor *x) {
    return &k->sizes[trf_stand_in(x, TRF_TO_EVALUATE)->id];
}

static void add_sizes(trf_sizes *sizes, const double *values, int64_t count) {
    int64_t column = 0;
    for (int64_t i = 0; i < count; i++) {
        bool ordinary = isfinite(values[i]) && values[i] > TRF_MASKED_BELOW;
        double size = ordinary ? fabs(values[i]) : 0;
        sizes->unbounded |= !ordinary;
        sizes->squares += size * size;
        if (size > sizes->largest)
            sizes->largest = size;
        if (sizes->columns && size > sizes->column_largest[column])
            sizes->column_largest[column] = size;
        column = column + 1 < sizes->columns ? column + 1 : 0;
    }
    sizes->count += (double)count;
}

static trf_status supply(void *user, const trf_tensor *source, double *values, trf_error *error) {
    return trf_port_supply(((evaluation *)user)->k->plan, source, values, error);
}

static trf_status visit(void *user, const trf_tensor *x, const double *values, trf_error *error) {
    (void)error;
    const evaluation *e = user;
    const trf_calibrator *k = e->k;
    if (e->measures && k->sizes[x->id].wanted)
        add_sizes(&k->sizes[x->id], values, x->count);
    for (size_t i = 0; i < k->watched.count; i++)
        if (trf_stand_in(k->watched.items[i].tensor, TRF_TO_EVALUATE) == x)
            memcpy(e->expected + k->watched.items[i].start, values,
                   (size_t)x->count * sizeof *values);
    return TRF_OK;
}

static double *place_of(const trf_calibrator *k, int64_t batch) {
    return k->expected + (batch < k->kept_batches ? batch : k->kept_batches) * k->watched_elements;
}

static trf_status evaluate(trf_calibrator *k, int64_t batch, bool measures) {
    evaluation e = {k, measures, place_of(k, batch)};
    return trf_evaluate(k->order.items, k->order.count, &(trf_evaluator){supply, visit, &e},
                        &k->error);
}

static trf_status feed(trf_calibrator *k, int64_t batch) {
    const trf_error *cause = trf_party_call(k->plan->party);
    trf_status status = k->feed(k->plan, batch, k->user);
    if (!status)
        status = trf_check_inputs(k->plan);
    if (!status)
        return TRF_OK;
    return trf_fail(&k->error, status, "batch %" PRId64 ": %s", batch,
                    cause->status ? cause->message : "it could not be fed");
}

static bool varies(const trf_calibrator *k, const trf_tensor *x) {
    bool result = x->per_run;
    for (int i = 0; i < trf_inputs_that_matter(x, TRF_TO_LOWER); i++)
        result |= k->varies[trf_lowered_input(x, i)->id];
    return result;
}

static trf_status make_room(trf_calibrator *k) {
    size_t tensors = k->plan->graph->tensors.count;
    int64_t most = MOST_KEPT / k->watched_elements;
    k->kept_batches = k->batches < most ? k->batches : most;
    k->expected = trf_arena_alloc(&k->arena, (size_t)((k->kept_batches + 1) * k->watched_elements),
                                  sizeof *k->expected);
    k->varies = trf_arena_alloc(&k->arena, tensors, sizeof *k->varies);
    k->sizes = trf_arena_alloc(&k->arena, tensors, sizeof *k->sizes);
    TRF_TRY(k->error.status);
    for (size_t at = 0; at < k->order.count; at++) {
        const trf_tensor *x = k->order.items[at];
        trf_sizes *sizes = trf_sizes_of(k, x);
        k->varies[x->id] = varies(k, x);
        sizes->wanted = x->kind == TRF_REAL;
        if (sizes->wanted && k->varies[x->id] && x->shape.rank > 1) {
            sizes->columns = x->shape.dims[x->shape.rank - 1];
            sizes->column_largest =
                trf_arena_alloc(&k->arena, (size_t)sizes->columns, sizeof(double));
        }
    }
    return k->error.status;
}

trf_status trf_calibrator_measure(trf_calibrator *k) {
    TRF_TRY(make_room(k));
    for (int64_t batch = 0; batch < k->batches; batch++) {
        TRF_TRY(feed(k, batch));
        TRF_TRY(evaluate(k, batch, true));
    }
    return TRF_OK;
}

trf_status trf_calibrator_load(trf_calibrator *k, int64_t batch, const double **expected) {
    TRF_TRY(feed(k, batch));
    *expected = place_of(k, batch);
    return batch < k->kept_batches ? TRF_OK : evaluate(k, batch, false);
}
