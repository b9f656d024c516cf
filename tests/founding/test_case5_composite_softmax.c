/* Founding case 5: softmax decomposed into primitive ops keeps its value and its gradient. */
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "support/parties.h"
#include "support/testing.h"

enum { MOST = 24 };
typedef enum form { FUSED, FUSED_RULE_DECOMPOSED, PRIMITIVE_RULES } form;

typedef struct work {
    trf_graph *graph;
    trf_dtype dtype;
    size_t count;
    double x[MOST], upstream[MOST], y[MOST], gradient[MOST];
    float narrow[MOST];
} work;

static int count_ops(trf_graph *g, const char *name) {
    trf_tensor *tensors[200];
    size_t count = trf_graph_list(g, tensors, 200);
    assert_in_range(count, 1, 200);
    int found = 0;
    for (size_t i = 0; i < count; i++)
        found += strstr(trf_tensor_op(tensors[i]), name) != NULL;
    return found;
}

static trf_graph *build(trf_shape shape, int axis, form how) {
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_input(g, "x", shape, TRF_PARTY(0)), *y = trf_softmax(x, axis), *gradient;
    if (how == PRIMITIVE_RULES)
        trf_graph_decompose(g);
    trf_gradients(y, trf_input(g, "upstream", shape, TRF_PARTY(1)), &x, 1, &gradient);
    if (how == FUSED_RULE_DECOMPOSED)
        trf_graph_decompose(g);
    trf_output(y, "y", TRF_PARTY(2));
    trf_output(gradient, "gradient", TRF_PARTY(2));
    assert_int_equal(count_ops(g, "softmax"), how == FUSED ? 2 : 0);
    assert_int_equal(count_ops(g, "softmax_gradient"), how == FUSED);
    assert_int_equal(count_ops(g, "exp"), how != FUSED);
    return g;
}

static trf_status run_plan(trf_party *party, trf_plan *plan, work *w) {
    if (trf_party_is(party, TRF_PARTY(0)))
        TRF_TRY(trf_feed(plan, "x", w->dtype, w->dtype == TRF_F32 ? (void *)w->narrow : w->x,
                         w->count));
    if (trf_party_is(party, TRF_PARTY(1)))
        TRF_TRY(trf_feed(plan, "upstream", TRF_F64, w->upstream, w->count));
    TRF_TRY(trf_run(plan));
    if (!trf_party_is(party, TRF_PARTY(2)))
        return TRF_OK;
    TRF_TRY(trf_read(plan, "y", TRF_F64, w->y, w->count));
    return trf_read(plan, "gradient", TRF_F64, w->gradient, w->count);
}

static trf_status play(trf_party *party, void *user) {
    trf_plan *plan = trf_compile(party, ((work *)user)->graph);
    trf_status status = run_plan(party, plan, user);
    trf_plan_free(plan);
    return status;
}

static void reference(const work *w, trf_shape shape, int axis, double *y, double *gradient) {
    axis = axis < 0 ? shape.rank - 1 : axis;
    size_t size = shape.rank ? (size_t)shape.dims[axis] : 1, stride = 1;
    for (int d = axis + 1; d < shape.rank; d++)
        stride *= (size_t)shape.dims[d];
    for (size_t i = 0; i < w->count; i++) {
        size_t first = i - i / stride % size * stride;
        double sum = 0, weighted = 0;
        for (size_t k = first; k < first + size * stride; k += stride) {
            sum += exp(w->x[k]);
            weighted += exp(w->x[k]) * w->upstream[k];
        }
        y[i] = exp(w->x[i]) / sum;
        gradient[i] = y[i] * (w->upstream[i] - weighted / sum);
    }
}

static void check(trf_shape shape, int axis, trf_dtype dtype, bool ones) {
    work w = {.dtype = dtype, .count = (size_t)trf_shape_count(shape)};
    uint64_t state = w.count * 8 + (uint64_t)axis + dtype;
    for (size_t i = 0; i < w.count; i++) {
        w.x[i] = test_uniform(&state, -3, 3);
        w.narrow[i] = (float)w.x[i];
        w.upstream[i] = ones ? 1 : test_uniform(&state, -1, 1);
    }
    double y[MOST], gradient[MOST], fused[2][MOST];
    reference(&w, shape, axis, y, gradient);
    for (form how = FUSED; how <= PRIMITIVE_RULES; how++) {
        w.graph = build(shape, axis, how);
        for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
            trf_error error = {0};
            if (test_parties(mode, TRF_OPTIONS(.threads = 1), play, &w, &error))
                fail_msg("%s", error.message);
            if (how == FUSED)
                memcpy(fused[mode], w.gradient, sizeof w.gradient);
            test_close("softmax", w.y, y, w.count);
            test_close("gradient", w.gradient, gradient, w.count);
            test_close("gradient against the fused op's", w.gradient, fused[mode], w.count);
        }
        trf_graph_free(w.graph);
    }
}

static void check_shape(trf_shape shape) {
    for (int axis = -1; axis <= (shape.rank ? 1 : 0); axis++)
        for (int i = 0; i < 4; i++)
            check(shape, axis, i % 2 ? TRF_F32 : TRF_F64, i / 2);
}

static void every_shape_axis_and_type(void **state) {
    (void)state;
    check_shape(TRF_SHAPE(2, 3));
    check_shape(TRF_SHAPE(2, 3, 4));
    check_shape(TRF_SCALAR);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_shape_axis_and_type)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
