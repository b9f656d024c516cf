/* Founding case 4: parameters, their copies and their vectors. train/test_optimizers.c checks the
 * effect of each attribute. */
#include <string.h>

#include "support/expect.h"
#include "support/testing.h"
#include "trefoil/nn.h"

enum { LARGE = 784 * 100, WEIGHTS = 10 * 15, VECTOR = WEIGHTS + 15 };

static bool all_are(const float *values, size_t count, float wanted) {
    size_t i = 0;
    while (i < count && values[i] == wanted)
        i++;
    return i == count;
}

static bool reveal(trf_party *party, const char *name, double *values, size_t count) {
    return !trf_parameter_read(party, name, TRF_PUBLIC, TRF_F64, values, count);
}

static trf_status constant_program(trf_party *party, void *user) {
    float *values = (float *)user + (size_t)LARGE * (size_t)trf_party_number(party);
    trf_graph *graph = trf_graph_new();
    trf_tensor *w = trf_parameter(graph, "fc.w", TRF_SHAPE(784, 100),
                                  TRF_PARAMETER_OPTIONS(.dtype = TRF_F32, .value = 1.0625));
    EXPECT(party, strcmp(trf_tensor_name(w), "fc.w") == 0);
    trf_output(w, "out", TRF_PUBLIC);
    trf_plan *plan = trf_compile(party, graph);
    trf_graph_free(graph);
    EXPECT(party, !trf_run(plan) && !trf_read(plan, "out", TRF_F32, values, LARGE));
    trf_plan_free(plan);
    EXPECT(party, all_are(values, LARGE, 1.0625F));

    trf_parameter_info info = {.size = sizeof info};
    EXPECT(party, trf_parameter_at(party, 0, &info) && !trf_parameter_at(party, 1, &info));
    EXPECT(party, strcmp(info.name, "fc.w") == 0 && info.options.dtype == TRF_F32);
    EXPECT(party, trf_shape_equal(info.shape, TRF_SHAPE(784, 100)));

    memset(values, 0, LARGE * sizeof *values);
    EXPECT(party, !trf_parameter_read(party, "fc.w", TRF_PARTY(1), TRF_F32, values, LARGE));
    EXPECT(party, all_are(values, LARGE, trf_party_is(party, TRF_PARTY(1)) ? 1.0625F : 0));
    return trf_party_finish(party);
}

static void a_constant_reads_back_exactly(void **state) {
    (void)state;
    static float values[3][LARGE];
    test_in_both_modes(constant_program, values);
}

static trf_status copy_program(trf_party *party, void *user) {
    (void)user;
    trf_graph *graph = trf_graph_new();
    trf_tensor *w = trf_parameter(
        graph, "w", TRF_SHAPE(2, 3),
        TRF_PARAMETER_OPTIONS(.dtype = TRF_F32, .init = TRF_INIT_XAVIER,
                              .learning_rate_factor = 0.5, .l1 = 0.25, .l2 = 0.125, .no_clip = true,
                              .model_average = true, .distributed = true));
    trf_output(w, "w", TRF_PARTY(0));
    EXPECT(party, !test_do(party, graph, 0));

    const char *names[] = {"w", "w"}, *copies[2];
    EXPECT(party, !trf_parameters_copy(party, names, 2, "copy.", copies));
    trf_parameter_info source = {.size = sizeof source}, copy = source;
    EXPECT(party, copies[0] == copies[1] && !trf_parameter_at(party, 2, &copy));
    EXPECT(party, trf_parameter_find(party, "w", &source));
    EXPECT(party, trf_parameter_find(party, copies[0], &copy) && !strcmp(copy.name, "copy.w"));
    EXPECT(party, trf_shape_equal(copy.shape, source.shape) && copy.device == source.device);
    trf_parameter_options o = copy.options;
    EXPECT(party, o.dtype == TRF_F32 && o.learning_rate_factor == 0.5 && !o.frozen);
    EXPECT(party, o.l1 == 0.25 && o.l2 == 0.125 && o.no_clip && o.model_average && o.distributed);

    double first[6], now[6];
    const double other[6] = {1, -2, 0x1p-36, 4, 5, 0x1p24};
    EXPECT(party, reveal(party, "w", first, 6) && first[0] != first[1]);
    EXPECT(party, !trf_parameter_write(party, "w", TRF_PARTY(2), TRF_F64,
                                       trf_party_is(party, TRF_PARTY(2)) ? other : NULL, 6));
    EXPECT(party, reveal(party, "copy.w", now, 6) && test_same(now, first, 6));
    EXPECT(party, !trf_parameter_write(party, "copy.w", TRF_PUBLIC, TRF_I32, (int32_t[6]){7}, 6));
    EXPECT(party, reveal(party, "copy.w", now, 6) && test_same(now, (double[6]){7}, 6));
    EXPECT(party, reveal(party, "w", now, 6) && test_same(now, other, 6));
    EXPECT(party, test_failed(party, trf_parameters_copy(party, names, 1, "copy.", NULL),
                              TRF_ERROR_INPUT, "already is a parameter 'copy.w'"));
    return trf_party_finish(party);
}

static void a_copy_is_deep(void **state) {
    (void)state;
    test_in_both_modes(copy_program, NULL);
}

/* With a row of ones as its input, each element of a layer has the gradient 1. */
static trf_graph *layer_step(const char *name) {
    trf_graph *graph = trf_graph_new();
    trf_tensor *x = trf_broadcast_to(trf_number(graph, 1), TRF_SHAPE(1, 10));
    const trf_parameter_options *random =
        TRF_PARAMETER_OPTIONS(.dtype = TRF_F32, .init = TRF_INIT_UNIFORM, .value = 1);
    trf_sgd(graph, trf_dense_with(x, name, 15, TRF_LAYER_OPTIONS(.bias = random)), 0x1p-30);
    return graph;
}

static bool reveal_layer(trf_party *party, const char *const *names, double *values) {
    return reveal(party, names[0], values, WEIGHTS) &&
           reveal(party, names[1], values + WEIGHTS, 15);
}

static trf_status vector_program(trf_party *party, void *user) {
    (void)user;
    const char *one[] = {"one.weight", "one.bias"}, *two[] = {"two.weight", "two.bias"};
    EXPECT(party, !test_do(party, layer_step("one"), 1) && !test_do(party, layer_step("two"), 0));
    double source[VECTOR], got[VECTOR];
    EXPECT(party, reveal_layer(party, one, source) && reveal_layer(party, two, got));
    EXPECT(party, !test_same(got, source, VECTOR));

    trf_parameter_info info = {.size = sizeof info};
    EXPECT(party, !trf_parameters_to_vector(party, one, 2, "vector"));
    EXPECT(party, trf_parameter_find(party, "vector", &info));
    EXPECT(party, trf_shape_equal(info.shape, TRF_SHAPE(165)));
    EXPECT(party, reveal(party, "vector", got, VECTOR) && test_same(got, source, VECTOR));
    EXPECT(party, test_failed(party, trf_parameters_from_vector(party, two, 1, "vector"),
                              TRF_ERROR_INPUT, "has the shape [165], not [150]"));
    EXPECT(party, !trf_parameters_from_vector(party, two, 2, "vector"));
    EXPECT(party, reveal_layer(party, two, got) && test_same(got, source, VECTOR));

    /* The second layer still learns, and takes neither the first nor the vector with it. */
    EXPECT(party, trf_parameter_find(party, two[0], &info) && !info.options.frozen);
    EXPECT(party, !test_do(party, layer_step("two"), 1) && reveal_layer(party, two, got));
    for (int i = 0; i < VECTOR; i++)
        EXPECT(party, got[i] == source[i] - 0x1p-30);
    EXPECT(party, reveal_layer(party, one, got) && test_same(got, source, VECTOR));
    EXPECT(party, reveal(party, "vector", got, VECTOR) && test_same(got, source, VECTOR));
    return trf_party_finish(party);
}

static void a_vector_loads_exactly_into_another_layer(void **state) {
    (void)state;
    test_in_both_modes(vector_program, NULL);
}

static void a_shape_and_a_type_are_needed(void **state) {
    (void)state;
    const trf_parameter_options *typed = TRF_PARAMETER_OPTIONS(.dtype = TRF_F32);
    const struct {
        trf_shape shape;
        const trf_parameter_options *options;
        const char *words;
    } cases[] = {{{.rank = -1}, typed, "shape"},
                 {TRF_SHAPE(1), NULL, "needs the type"},
                 {TRF_SHAPE(1), TRF_PARAMETER_OPTIONS(.value = 1), "needs the type"},
                 {TRF_SCALAR, typed, "at least one dimension"},
                 {TRF_SHAPE(-1), typed, "cannot have the shape [-1]"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        trf_graph *graph = trf_graph_new();
        assert_null(trf_parameter(graph, "w", cases[i].shape, cases[i].options));
        assert_int_equal(trf_graph_error(graph)->status, TRF_ERROR_INPUT);
        assert_non_null(strstr(trf_graph_error(graph)->message, cases[i].words));
        trf_graph_free(graph);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_constant_reads_back_exactly),
                                       cmocka_unit_test(a_copy_is_deep),
                                       cmocka_unit_test(a_vector_loads_exactly_into_another_layer),
                                       cmocka_unit_test(a_shape_and_a_type_are_needed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
