/* Building, running, training and checking graphs. */
#include <math.h>
#include <string.h>

#include "released.h"

/* Party 0's weight, in a new graph. */
#define SECRET(shape, ...)                                                                         \
    trf_weight(trf_graph_new(), "x", shape, TRF_PARTY(0), TRF_F64, (double[]){__VA_ARGS__})

#define LAYER(...) SIZED(trf_layer_options, momentum, __VA_ARGS__)
#define WINDOW(...) SIZED(trf_window, count_padding, __VA_ARGS__)

static void types_keep_their_numbers(void **state) {
    (void)state;
    const trf_dtype types[] = {TRF_F32, TRF_F64, TRF_I32, TRF_I64, TRF_U8, TRF_BOOL};
    const trf_kind kinds[] = {TRF_REAL, TRF_REAL, TRF_INTEGER, TRF_INTEGER, TRF_INTEGER, TRF_BIT};
    const size_t sizes[] = {4, 8, 4, 8, 1, 1};
    trf_graph *graph = trf_graph_new();
    for (int i = 0; i < 6; i++) {
        assert_int_equal(trf_dtype_size(types[i]), sizes[i]);
        trf_tensor *zero = trf_constant(graph, TRF_SCALAR, types[i], &(int64_t){0});
        assert_int_equal(trf_tensor_kind(zero), kinds[i]);
    }
    assert_string_equal(trf_shape_text(TRF_SHAPE(1, 2, 3, 4, 5, 6, 7, 8)).text,
                        "[1,2,3,4,5,6,7,8]");
    assert_null(trf_reshape(trf_number(graph, 1), TRF_SHAPE(2)));
    assert_int_equal(trf_graph_error(graph)->status, TRF_ERROR_INPUT);
    trf_graph_free(graph);

    trf_error *error = NEW_ERROR();
    assert_null(trf_party_plain(OPTIONS(.precision = TRF_MAX_PRECISION + 1), error));
    assert_int_equal(error->status, TRF_ERROR_INPUT);
    assert_non_null(strstr(error->message, "precision"));
}

typedef struct product {
    double result[2], draws[3];
    trf_cost *cost;
    uint64_t sent[3], layer_bytes, layer_multiply_adds;
} product;

static trf_status multiply(trf_party *party, void *user) {
    product *p = user;
    int number = trf_party_number(party);
    int64_t depth = number == 1 ? 2 : 0;
    TRY(trf_party_announce(party, 1, &depth, sizeof depth));
    TRY(trf_party_agree(party, "the depth", &depth, sizeof depth));
    TRY(trf_party_common_random(party, &p->draws[number], sizeof *p->draws));

    trf_graph *graph = trf_graph_new();
    trf_graph_layer(graph, "only");
    trf_tensor *x = trf_input(graph, "x", TRF_SHAPE(1, depth), TRF_PARTY(0));
    trf_tensor *w = trf_weight(graph, "w", TRF_SHAPE(depth, 2), TRF_PARTY(1), TRF_F32,
                               number == 1 ? (float[]){1, -2, 3, -4} : NULL);
    trf_output(trf_relu(trf_matmul(x, w)), "y", TRF_PARTY(2));
    trf_plan *plan = trf_compile(party, graph);
    trf_graph_free(graph);
    if (number == 0)
        TRY(trf_feed(plan, "x", TRF_I32, (int32_t[]){5, 6}, 2));
    TRY(trf_setup(plan));
    TRY(trf_run(plan));
    trf_plan_traffic(plan, &p->sent[number], &(uint64_t){0});
    if (number == 2) {
        TRY(trf_read(plan, "y", TRF_F64, p->result, 2));
        trf_plan_cost(plan, p->cost);
        const trf_layer_cost *layer;
        for (size_t i = 0; (layer = trf_plan_layer(plan, i)); i++) {
            p->layer_bytes += layer->bytes;
            p->layer_multiply_adds += strcmp(layer->name, "only") ? 0 : layer->multiply_adds;
        }
    }
    trf_plan_free(plan);
    return trf_party_finish(party);
}

static void a_plan_runs_and_tells_its_cost(void **state) {
    (void)state;
    product p = {.cost = SIZED(trf_cost, word_operations, .bytes = 0)};
    simulate(multiply, &p);
    ASSERT_VALUES(p.result, 23, 0);
    assert_memory_equal(p.draws, p.draws + 1, 2 * sizeof *p.draws);
    const trf_cost *cost = p.cost;
    assert_int_equal(cost->size, sizeof *cost);
    assert_int_equal(cost->bytes, p.sent[0] + p.sent[1] + p.sent[2]);
    assert_int_equal(cost->bytes, p.layer_bytes);
    for (int i = 0; i < 3; i++) {
        const uint64_t *to = cost->link_bytes[i];
        assert_int_equal(to[0] + to[1] + to[2], p.sent[i]);
        assert_true(cost->memory[i] > 0 && cost->word_operations[i] > 0);
    }
    assert_in_range(cost->rounds, 1, 20);
    assert_in_range(cost->setup_bytes, 4 * 8, 4096);
    const uint64_t *multiply_adds = cost->multiply_adds;
    assert_in_range(p.layer_multiply_adds, 4,
                    multiply_adds[0] + multiply_adds[1] + multiply_adds[2]);
}

static trf_status disagree(trf_party *party, void *user) {
    (void)user;
    int number = trf_party_number(party);
    return trf_party_agree(party, "a number", &number, sizeof number);
}

static void failures_keep_their_statuses(void **state) {
    (void)state;
    assert_int_equal(trf_simulate(OPTIONS(.timeout = 60), disagree, NULL, NEW_ERROR()),
                     TRF_ERROR_PEER);
    trf_party *party = trf_party_plain(OPTIONS(.no_buffer_reuse = true), NULL);
    trf_graph *graph = trf_graph_new();
    trf_output(trf_input(graph, "x", TRF_SCALAR, TRF_PARTY(0)), "y", TRF_PUBLIC);
    trf_plan *plan = trf_compile(party, graph);
    assert_int_equal(trf_feed(plan, "x", TRF_F64, &(double){NAN}, 1), TRF_ERROR_RANGE);
    assert_int_equal(trf_party_error(party)->status, TRF_ERROR_RANGE);
    trf_plan_free(plan);
    trf_graph_free(graph);
    trf_party_free(party);
}

static void windows_and_layers_take_their_options(void **state) {
    (void)state;
    trf_shape line = TRF_SHAPE(1, 1, 3);
    ASSERT_TENSOR(trf_max_pool(SECRET(line, 1, 2, 3),
                               WINDOW(.kernel = {2}, .stride = {2}, .ceil_mode = true)),
                  2, 3);
    ASSERT_TENSOR(trf_average_pool(SECRET(line, 2, 4, 6),
                                   WINDOW(.kernel = {2}, .pad_before = {1}, .count_padding = true)),
                  1, 3, 5);

    trf_layer_options *twos = LAYER(.weight = PARAMETER(.value = 2), .bias = PARAMETER(.value = 1));
    ASSERT_TENSOR(trf_dense_with(SECRET(TRF_SHAPE(1, 2), 1, 2), "dense", 1, twos), 7);
    ASSERT_TENSOR(trf_conv2d(SECRET(TRF_SHAPE(1, 1, 1, 3), 1, 2, 4), "conv", 1,
                             WINDOW(.kernel = {1, 2}, .dilation = {1, 2}), twos),
                  11);
    ASSERT_TENSOR(trf_layer_norm(SECRET(TRF_SHAPE(1, 2), 1, 3), "norm", -1, LAYER(.epsilon = 3)),
                  -0.5, 0.5);

    trf_tensor *logits = SECRET(TRF_SHAPE(1, 2), 1, 1);
    trf_tensor *label = trf_constant(trf_tensor_graph(logits), TRF_SHAPE(1), TRF_I32, &(int){1});
    ASSERT_TENSOR(trf_softmax_with_cross_entropy(logits, label, -1, TRF_SOFTMAX_UNSHIFTED, NULL),
                  log(2));
}

/* One step from the state 1, whose gates see 0, 1 and 0.5: update, reset and new, in this order. */
static void a_recurrence_takes_its_options(void **state) {
    (void)state;
    trf_tensor *x = SECRET(TRF_SHAPE(1, 1, 1), 1);
    trf_graph *graph = trf_tensor_graph(x);
    trf_tensor *from_input = trf_constant(graph, TRF_SHAPE(3, 1), TRF_F64, (double[]){0, 1, 0.5});
    trf_tensor *from_state = trf_constant(graph, TRF_SHAPE(3, 1), TRF_F64, (double[]){0, 0, 0});
    trf_recurrence *how =
        SIZED(trf_recurrence, reset_first, .initial = trf_reshape(x, TRF_SHAPE(1, 1)),
              .gates = TRF_GATES_ONNX);
    ASSERT_TENSOR(trf_gru_given(x, from_input, from_state, NULL, NULL, how).last,
                  (1 + tanh(0.5)) / 2);
}

typedef struct training {
    trf_optimizer method;
    trf_key *key;
    double trained[2], loaded[2];
    trf_parameter_info *info;
    bool has_its_name;
} training;

/* One step on the loss w[0]^2 + w[1]^2, which is saved, overwritten and loaded again. */
static trf_status train(trf_party *party, void *user) {
    training *t = user;
    int number = trf_party_number(party), note = 7;
    const double *first = number == 1 ? (double[]){1, -2} : NULL;
    trf_graph *graph = trf_graph_new();
    trf_tensor *w =
        trf_parameter(graph, "w", TRF_SHAPE(2),
                      PARAMETER(.init = TRF_INIT_ARRAY, .data = first, .owner = TRF_PARTY(1),
                                .learning_rate_factor = 0.5, .fraction_bits = 30));
    trf_optimize(
        graph, trf_mul(w, w),
        SIZED(trf_optimizer_options, clip_norm, .method = t->method, .rate = 0.5, .clip_value = 3));
    trf_plan *plan = trf_compile(party, graph);
    trf_graph_free(graph);
    TRY(trf_run(plan));
    trf_plan_free(plan);
    TRY(trf_parameter_read(party, "w", TRF_PARTY(0), TRF_F64, number ? NULL : t->trained, 2));

    char path[] = {'w', '.', (char)('0' + number), 0};
    TRY(trf_parameters_save(party, path, t->key, &note, sizeof note));
    TRY(trf_parameter_write(party, "w", TRF_PUBLIC, TRF_F64, (double[]){9, 9}, 2));
    note = 0;
    TRY(trf_parameters_load(party, path, t->key, &note, sizeof note));
    TRY(trf_parameter_read(party, "w", TRF_PARTY(0), TRF_F64, number ? NULL : t->loaded, 2));
    if (number == 0)
        t->has_its_name = trf_parameter_at(party, 0, t->info) &&
                          trf_parameter_find(party, "w", t->info) && !strcmp(t->info->name, "w");
    return note == 7 ? TRF_OK : TRF_ERROR_INTERNAL;
}

static void training_keeps_and_describes_parameters(void **state) {
    (void)state;
    const double expected[][2] = {[TRF_SGD] = {0.5, -1.25}, [TRF_ADAM] = {0.75, -1.75}};
    for (trf_optimizer method = TRF_SGD; method <= TRF_ADAM; method++) {
        training t = {method, trf_key_generate(NULL),
                      .info = SIZED(trf_parameter_info, options, .name = NULL)};
        simulate(train, &t);
        assert_near(t.trained, expected[method], 2);
        assert_memory_equal(t.loaded, t.trained, sizeof t.trained);
        assert_true(t.has_its_name && trf_shape_equal(t.info->shape, TRF_SHAPE(2)));
        assert_int_equal(t.info->device, TRF_DEVICE_CPU);
        assert_int_equal(t.info->fraction_bits, 30);
        assert_int_equal(t.info->options.dtype, TRF_F64);
        assert_true(t.info->options.learning_rate_factor == 0.5 && !t.info->options.frozen);
        trf_key_free(t.key);
    }
}

static void a_checker_gives_findings_and_a_verdict(void **state) {
    (void)state;
    trf_party *party = trf_party_plain(OPTIONS(.seed = 1), NULL);
    trf_graph *graph = trf_graph_new();
    trf_tensor *x = trf_input(graph, "x", TRF_SCALAR, TRF_PARTY(0)), *square = trf_mul(x, x);
    trf_output(square, "y", TRF_PARTY(0));
    trf_plan *plan = trf_compile(party, graph);
    trf_checker *checker = trf_checker_new(plan, TRF_DEFAULT_TOLERANCE);
    assert_ok(trf_feed(plan, "x", TRF_F64, &(double){3}, 1));
    assert_ok(trf_checker_run(checker));
    assert_int_equal(trf_checker_verdict(checker)->outcome, TRF_OUTCOME_AGREES);
    const trf_node_finding *last = NULL;
    for (size_t i = 0; trf_checker_node(checker, i); i++)
        last = trf_checker_node(checker, i);
    assert_true(last && last->tensor == square && last->is_output && !last->parts &&
                last->largest == 9 && last->limit >= 1 << 24 && last->secure_error < 1e-3);

    assert_ok(trf_feed(plan, "x", TRF_F64, &(double){1e7}, 1));
    assert_ok(trf_checker_run(checker));
    const trf_verdict *verdict = trf_checker_verdict(checker);
    assert_int_equal(verdict->outcome, TRF_OUTCOME_OUT_OF_RANGE);
    assert_ptr_equal(verdict->culprit->tensor, square);
    assert_true(*verdict->problem && *verdict->advice);
    assert_in_range(verdict->precision, 0, TRF_DEFAULT_PRECISION - 1);
    trf_checker_free(checker);
    trf_plan_free(plan);
    trf_graph_free(graph);
    trf_party_free(party);
}

int run_graph_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_keep_their_numbers),
        cmocka_unit_test(a_plan_runs_and_tells_its_cost),
        cmocka_unit_test(failures_keep_their_statuses),
        cmocka_unit_test(windows_and_layers_take_their_options),
        cmocka_unit_test(a_recurrence_takes_its_options),
        cmocka_unit_test(training_keeps_and_describes_parameters),
        cmocka_unit_test(a_checker_gives_findings_and_a_verdict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
