/* A batch gives its rows what a run on all rows would if the graphs for both numbers of rows keep
 * them apart, and do the same for each row. */
#include "trefoil/batch.h"
#include "base/integers.h"

#include <inttypes.h>

#include "base/error.h"
#include "mpc_ops/rows/flow.h"

/* By default, a batch's largest tensor has about this many elements. */
#define BATCH_ELEMENTS ((int64_t)1 << 21)

/* The most elements of constants, such as masks, that a graph may have for the sake of its rows. */
#define ROW_CONSTANTS ((int64_t)1 << 22)

typedef struct model {
    trf_rows_builder *build;
    void *user;
    bool fixed;
} model;

typedef struct survey {
    bool built;
    int64_t constants; /* their elements */
    trf_row_flow flow;
    trf_error error;
} survey;

static survey survey_model(const model *m, int64_t rows) {
    survey s = {0};
    trf_graph *graph = trf_graph_new();
    trf_status status = graph ? m->build(m->user, graph, rows, &s.error) : TRF_ERROR_MEMORY;
    if (trf_graph_error(graph)->status && !s.error.status)
        s.error = *trf_graph_error(graph);
    if (status)
        trf_record(&s.error, status, "the model cannot be built for %" PRId64 " rows", rows);
    s.built = graph && !s.error.status;
    for (size_t i = 0; s.built && i < graph->tensors.count; i++) {
        const trf_tensor *x = graph->tensors.items[i];
        s.constants += x->values && !x->expansion ? x->count : 0;
    }
    if (s.built)
        s.error.status = trf_follow_rows(graph, rows, !m->fixed, &s.flow, &s.error);
    trf_graph_free(graph);
    return s;
}

static trf_status status_of(const survey *s, trf_error *error) {
    if (s->error.status && error && !error->status)
        *error = s->error;
    return s->error.status;
}

/* Fails unless both graphs keep their rows apart, and treat them the same. */
static trf_status compare(const survey *a, const survey *b, trf_error *error) {
    TRF_TRY(status_of(a, error));
    TRF_TRY(status_of(b, error));
    if (a->flow.hash != b->flow.hash)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "what the model does with a row depends on how many there are");
    return TRF_OK;
}

/* Compares the graph for two rows with that for all. Where that one is past a graph's limits or has
 * too many constants, the graph for about as many rows as can be had stands in for it. */
static trf_status compare_with_all(const model *m, const survey *two, int64_t rows,
                                   trf_error *error) {
    survey three = survey_model(m, 3);
    TRF_TRY(compare(two, &three, error));
    int64_t growth = three.constants - two->constants;
    if (growth > 0 && rows > ROW_CONSTANTS / growth)
        rows = ROW_CONSTANTS / growth;
    for (; rows > 3; rows /= 2) {
        survey all = survey_model(m, rows);
        if (all.built || all.error.status != TRF_ERROR_INPUT)
            return compare(two, &all, error);
    }
    return TRF_OK;
}

static trf_status check_size(const model *m, const survey *two, int64_t size, trf_error *error) {
    survey batch = survey_model(m, size);
    return compare(&batch, two, error);
}

/* Batches of even sizes, as few as bounded memory allows. */
static trf_status find_size(const model *m, const survey *two, int64_t rows, int64_t *size) {
    TRF_TRY(two->error.status);
    int64_t most = two->flow.largest < BATCH_ELEMENTS ? BATCH_ELEMENTS / two->flow.largest : 1;
    int64_t count = trf_divide_up(rows, most);
    *size = trf_divide_up(rows, count);
    if (count == 1)
        return TRF_OK;
    TRF_TRY(compare_with_all(m, two, rows, NULL));
    trf_status status = check_size(m, two, *size, NULL);
    if (status != TRF_ERROR_INPUT)
        return status;
    *size = 2; /* a Squeeze, for one, may treat a single row differently */
    return TRF_OK;
}

trf_status trf_choose_batch(trf_rows_builder *build, void *user, int64_t rows, bool fixed,
                            int64_t *batch, trf_error *error) {
    if (!build || !batch || rows < 1 || rows > INT64_MAX / 2 || *batch < fixed)
        return trf_fail(error, TRF_ERROR_INPUT, "choosing a batch needs a model, rows and a size");
    model m = {build, user, fixed};
    if (fixed) {
        survey filled = rows % *batch ? survey_model(&m, *batch) : (survey){0};
        return status_of(&filled, error);
    }
    if (rows == 1 || *batch >= rows) {
        *batch = rows;
        return TRF_OK;
    }
    survey two = survey_model(&m, 2);
    if (*batch) {
        TRF_TRY(check_size(&m, &two, *batch, error));
        return compare_with_all(&m, &two, rows, error);
    }
    trf_status status = find_size(&m, &two, rows, batch);
    if (status == TRF_ERROR_MEMORY)
        return trf_fail_memory(error);
    *batch = status ? rows : *batch;
    return TRF_OK;
}
