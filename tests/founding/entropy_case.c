#include "founding/entropy_case.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "support/parties.h"
#include "support/testing.h"

const double entropy_spans[ENTROPY_SPANS][2] = {{-30, 30},   {-290, 310}, {-581, 619},
                                                {-579, 621}, {-174, 186}, {-17570, 18430}};

/* Results are the losses and then the softmax. */
typedef struct work {
    const entropy_case *c;
    trf_graph *graph;
    size_t cells, label_count;
    double *logits, *labels, *results;
    float *narrow; /* the logits and then the labels */
} work;

static void *zeros(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory)
        abort();
    return memory;
}

static void draw(work *w) {
    const entropy_case *c = w->c;
    uint64_t state = (uint64_t)(c->rows * c->classes);
    for (int64_t i = 0; i < c->rows; i++) {
        double *row = w->labels + i * c->classes, sum = 0;
        for (int64_t k = 0; c->soft && k < c->classes; k++)
            sum += row[k] = test_uniform(&state, 0.1, 1);
        for (int64_t k = 0; c->soft && k < c->classes; k++)
            row[k] /= sum;
        if (!c->soft)
            w->labels[i] = (double)(test_word(&state) % (uint64_t)c->classes);
    }
    for (size_t i = 0; i < w->cells + w->label_count; i++) {
        double *x = i < w->cells ? &w->logits[i] : &w->labels[i - w->cells];
        *x = i < w->cells ? test_uniform(&state, c->span[0], c->span[1]) : *x;
        w->narrow[i] = (float)*x;
        *x = c->dtype == TRF_F32 ? w->narrow[i] : *x;
    }
}

static void reference(const work *w, double *results) {
    int64_t n = w->c->classes;
    for (int64_t i = 0; i < w->c->rows; i++) {
        const double *x = w->logits + i * n;
        double top = -INFINITY, sum = 0;
        for (int64_t k = 0; k < n; k++)
            top = fmax(top, x[k]);
        for (int64_t k = 0; k < n; k++)
            sum += exp(x[k] - top);
        for (int64_t k = 0; k < n; k++) {
            double label = w->c->soft ? w->labels[i * n + k] : w->labels[i] == (double)k;
            results[i] -= label * (x[k] - top - log(sum));
            results[w->c->rows + i * n + k] = exp(x[k] - top) / sum;
        }
    }
}

static trf_status run_plan(trf_party *party, trf_plan *plan, work *w) {
    trf_dtype dtype = w->c->dtype;
    bool wide = dtype == TRF_F64;
    if (trf_party_is(party, TRF_PARTY(0)))
        TRF_TRY(trf_feed(plan, "logits", dtype, wide ? (void *)w->logits : w->narrow, w->cells));
    if (trf_party_is(party, TRF_PARTY(1)))
        TRF_TRY(trf_feed(plan, "labels", dtype, wide ? (void *)w->labels : w->narrow + w->cells,
                         w->label_count));
    TRF_TRY(trf_run(plan));
    if (!trf_party_is(party, TRF_PARTY(2)))
        return TRF_OK;
    TRF_TRY(trf_read(plan, "loss", TRF_F64, w->results, (size_t)w->c->rows));
    return trf_read(plan, "softmax", TRF_F64, w->results + w->c->rows, w->cells);
}

static trf_status play(trf_party *party, void *user) {
    trf_plan *plan = trf_compile(party, ((work *)user)->graph);
    trf_status status = run_plan(party, plan, user);
    trf_plan_free(plan);
    return status;
}

static trf_graph *build(const entropy_case *c) {
    trf_graph *g = trf_graph_new();
    trf_tensor *logits = trf_input(g, "logits", TRF_SHAPE(c->rows, c->classes), TRF_PARTY(0));
    trf_tensor *labels = trf_input_kind(g, "labels", TRF_SHAPE(c->rows, c->soft ? c->classes : 1),
                                        TRF_PARTY(1), c->soft ? TRF_REAL : TRF_INTEGER);
    trf_tensor *softmax;
    trf_tensor *loss = trf_softmax_with_cross_entropy(logits, labels, -1, c->mode, &softmax);
    assert_true(trf_shape_equal(trf_tensor_shape(loss), TRF_SHAPE(c->rows, 1)));
    trf_output(loss, "loss", TRF_PARTY(2));
    trf_output(softmax, "softmax", TRF_PARTY(2));
    return g;
}

void check_entropy(const entropy_case *c) {
    size_t rows = (size_t)c->rows, cells = rows * (size_t)c->classes, count = rows + cells;
    work w = {c, build(c), cells, .label_count = c->soft ? cells : rows};
    w.logits = zeros(2 * cells, sizeof(double));
    w.labels = w.logits + cells;
    w.narrow = zeros(2 * cells, sizeof(float));
    double *right = zeros(3 * count, sizeof(double)), *got[2] = {right + count, right + 2 * count};
    draw(&w);
    reference(&w, right);
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        trf_status statuses[2];
        for (int off = 0; off < 2; off++) {
            trf_error error = {0};
            w.results = got[off];
            statuses[off] = test_parties(mode, TRF_OPTIONS(.seed = 5, .no_buffer_reuse = off), play,
                                         &w, &error);
            if (error.status && !(c->out_of_range && error.status == TRF_ERROR_RANGE))
                fail_msg("%s", error.message);
        }
        assert_int_equal(statuses[0], statuses[1]);
        assert_memory_equal(got[0], got[1], count * sizeof(double));
        if (c->out_of_range && mode == TEST_PLAIN)
            assert_int_equal(statuses[0], TRF_ERROR_RANGE);
        if (c->out_of_range)
            continue;
        test_close("loss", got[0], right, rows);
        test_close("softmax", got[0] + rows, right + rows, cells);
    }
    free(right);
    free(w.narrow);
    free(w.logits);
    trf_graph_free(w.graph);
}
