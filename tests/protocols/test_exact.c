/* Exact rounding on whole models: shares give plaintext mode's bits, whatever the masks. The ops
 * alone and random graphs are in tests/mpc_ops. */
#include <math.h>
#include <string.h>

#include "runtime/party.h"
#include "support/parties.h"
#include "support/testing.h"

enum { TOKENS = 8, WIDTH = 16, HEADS = 2, VOCABULARY = 20, MOST = 4 * WIDTH * WIDTH };

static void draw(double *values, int64_t count, double size, uint64_t *state) {
    for (int64_t i = 0; i < count; i++)
        values[i] = test_uniform(state, -size, size);
}

/* ---- A transformer block, from ids to a loss ---- */

typedef struct model {
    trf_graph *graph;
    bool trained;
    uint64_t state;
    int count;
    char names[32][2];
    trf_tensor *weights[32];
} model;

static trf_tensor *weight(model *m, trf_shape shape) {
    double values[MOST];
    draw(values, trf_shape_count(shape), 0.5, &m->state);
    char *name = m->names[m->count];
    name[0] = (char)('A' + m->count);
    trf_parameter_options given = *TRF_PARAMETER_OPTIONS(.dtype = TRF_F64, .init = TRF_INIT_ARRAY,
                                                         .data = values, .owner = TRF_PARTY(0));
    return m->weights[m->count++] =
               m->trained ? trf_parameter(m->graph, name, shape, &given)
                          : trf_weight(m->graph, name, shape, TRF_PARTY(0), TRF_F64, values);
}

static trf_tensor *dense(model *m, trf_tensor *x, int64_t units) {
    x = trf_matmul(x, weight(m, TRF_SHAPE(trf_tensor_shape(x).dims[1], units)));
    return trf_add(x, weight(m, TRF_SHAPE(units)));
}

static trf_tensor *heads(model *m, trf_tensor *x, const int *order) {
    return trf_transpose(trf_reshape(dense(m, x, WIDTH), TRF_SHAPE(TOKENS, HEADS, -1)), order);
}

static trf_tensor *norm(model *m, trf_tensor *x) {
    return trf_mul(trf_standardize(x, -1, 1e-5), weight(m, TRF_SHAPE(WIDTH)));
}

static trf_tensor *transformer(model *m) {
    trf_tensor *ids = trf_input_kind(m->graph, "ids", TRF_SHAPE(TOKENS), TRF_PARTY(1), TRF_INTEGER);
    trf_tensor *keep = trf_input_kind(m->graph, "keep", TRF_SHAPE(TOKENS), TRF_PARTY(1), TRF_BIT);
    trf_tensor *x = trf_gather(weight(m, TRF_SHAPE(VOCABULARY, WIDTH)), ids, 0);
    trf_tensor *queries = heads(m, x, (int[]){1, 0, 2}), *keys = heads(m, x, (int[]){1, 2, 0});
    trf_tensor *values = heads(m, x, (int[]){1, 0, 2});
    trf_tensor *scores = trf_scale(trf_matmul(queries, keys), 1 / sqrt((double)WIDTH / HEADS));
    trf_tensor *mixed = trf_matmul(trf_masked_softmax(scores, keep, -1), values);
    mixed = trf_reshape(trf_transpose(mixed, (int[]){1, 0, 2}), TRF_SHAPE(TOKENS, WIDTH));
    x = norm(m, trf_add(x, dense(m, mixed, WIDTH)));
    trf_tensor *hidden = trf_gelu(dense(m, x, 2L * WIDTH));
    return norm(m, trf_add(x, dense(m, hidden, WIDTH)));
}

static double ids[TOKENS] = {3, 19, 0, 7, 7, 12, 1, 1}, keep[TOKENS] = {1, 1, 1, 1, 1, 1, 0, 0},
              labels[TOKENS] = {0, 15, 4, 9, 9, 2, 1, 1};

static void a_transformer_block_gives_the_same_bits(void **state) {
    (void)state;
    for (int precision = 10; precision <= 22; precision += 4) {
        model m = {trf_graph_new(), .state = 1};
        trf_output(transformer(&m), "y", TRF_PARTY(precision % 3));
        double exact[TOKENS * WIDTH], random[TOKENS * WIDTH];
        test_job job = {m.graph, (test_array[]){{"ids", ids}, {"keep", keep}, {0}},
                        (test_array[]){{"y", exact}, {0}},
                        .options = TRF_OPTIONS(.precision = precision, .seed = 1)};
        test_run_exactly(&job);
        job.outputs = (test_array[]){{"y", random}, {0}};
        test_run(TEST_SECURE, &job);
        test_within("random rounding", random, exact, (size_t)TOKENS * WIDTH,
                    1e-3 + ldexp(64, -precision), 0);
        assert_memory_not_equal(random, exact, sizeof exact);
        trf_graph_free(m.graph);
    }
}

/* Every output of the tenth step: the loss, and each parameter with all of its stored bits. */
static void train(const trf_optimizer_options *optimizer) {
    static double values[32][MOST];
    model m = {trf_graph_new(), .trained = true, .state = 2};
    trf_tensor *y = trf_input_kind(m.graph, "labels", TRF_SHAPE(TOKENS), TRF_PARTY(2), TRF_INTEGER);
    trf_tensor *loss = trf_cross_entropy(transformer(&m), y);
    trf_output(trf_optimize(m.graph, loss, optimizer), "overflows", TRF_PARTY(0));
    trf_output(loss, "loss", TRF_PARTY(1));
    double first_loss, last_loss, overflows;
    test_array outputs[32 + 3] = {{"loss", &last_loss}, {"overflows", &overflows}};
    for (int i = 0; i < m.count; i++) {
        trf_output(m.weights[i], m.names[i], TRF_PARTY(i % 3));
        outputs[2 + i] = (test_array){m.names[i], values[i]};
    }
    test_job job = {m.graph, (test_array[]){{"ids", ids}, {"keep", keep}, {"labels", labels}, {0}},
                    outputs, .options = TRF_OPTIONS(.threads = 1)};
    test_run(TEST_PLAIN, &job);
    first_loss = last_loss;
    job.runs = 1 + 10; /* a run's outputs are from before its own step */
    test_run_exactly(&job);
    assert_true(last_loss < 0.9 * first_loss && overflows == 0);
    trf_graph_free(m.graph);
}

static void ten_steps_of_sgd_give_the_same_bits(void **state) {
    (void)state;
    train(TRF_OPTIMIZER_OPTIONS(.rate = 0.1, .momentum = 0.9, .weight_decay = 1e-3,
                                .clip_value = 0.2));
}

static void ten_steps_of_adam_give_the_same_bits(void **state) {
    (void)state;
    train(TRF_OPTIMIZER_OPTIONS(.method = TRF_ADAM, .rate = 0.02, .clip_norm = 0.5));
}

/* ---- What repeated results reveal ---- */

enum { SCORES = 16, REPEATS = 200 };

typedef struct repetition {
    trf_graph *graph;
    double scores[SCORES], sums[REPEATS];
    bool depends_on_masks;
} repetition;

static trf_status repeat(trf_party *party, void *user) {
    repetition *r = user;
    trf_plan *plan = trf_compile(party, r->graph);
    int self = trf_party_number(party);
    trf_status status = self == 0 ? trf_feed(plan, "s", TRF_F64, r->scores, SCORES) : TRF_OK;
    for (int run = 0; !status && run < REPEATS; run++) {
        status = trf_run(plan);
        if (!status && self == 1)
            status = trf_read(plan, "sum", TRF_F64, &r->sums[run], 1);
    }
    if (self == 1)
        r->depends_on_masks = trf_output_depends_on_masks(plan, "sum");
    trf_plan_free(plan);
    return status;
}

/* A recipient can learn from its masks only if the result moves with them. */
static void a_repeated_result_moves_with_the_masks_only_under_random_rounding(void **state) {
    (void)state;
    repetition r = {trf_graph_new(), .depends_on_masks = false};
    draw(r.scores, SCORES, 3, &(uint64_t){3});
    trf_tensor *s = trf_input(r.graph, "s", TRF_SHAPE(SCORES), TRF_PARTY(0));
    trf_output(trf_sum(trf_gelu(s), TRF_ALL_AXES, false), "sum", TRF_PARTY(1));
    for (int exact = 0; exact < 2; exact++) {
        trf_options options = *TRF_OPTIONS(.rounding = (trf_rounding)exact, .threads = 1);
        assert_int_equal(test_parties(TEST_SECURE, &options, repeat, &r, &(trf_error){0}), TRF_OK);
        int others = 0;
        for (int run = 1; run < REPEATS; run++)
            others += r.sums[run] != r.sums[0];
        assert_true(exact ? others == 0 : others > REPEATS / 2);
        assert_int_equal(r.depends_on_masks, !exact);
    }
    trf_graph_free(r.graph);
}

static void a_plan_says_which_outputs_depend_on_masks(void **state) {
    (void)state;
    trf_graph *g = trf_graph_new();
    trf_shape shape = TRF_SHAPE(4);
    trf_tensor *x = trf_input(g, "x", shape, TRF_PARTY(0)),
               *known = trf_input(g, "known", shape, TRF_PUBLIC);
    trf_tensor *n = trf_input_kind(g, "n", shape, TRF_PARTY(1), TRF_INTEGER),
               *square = trf_mul(x, x);
    trf_tensor *stored = trf_parameter(
        g, "p", shape,
        TRF_PARAMETER_OPTIONS(.dtype = TRF_F64, .fraction_bits = TRF_DEFAULT_PRECISION));
    trf_assign(stored, square);
    const struct {
        const char *name;
        trf_tensor *value;
        bool depends;
    } outputs[] = {
        {"relu", trf_relu(trf_add(x, trf_abs(trf_exp(known)))), false},
        {"argmax", trf_argmax(x, 0, false), false},
        {"floor", trf_floor(x), false},
        {"whole product", trf_mul(trf_gather(x, n, 0), n), false},
        {"product", square, true},
        {"scaled", trf_scale(x, 0.3), true},
        {"sign of a product", trf_less(square, x), true},
        {"chosen by a product", trf_gather(n, trf_floor(square), 0), true},
        {"argmax of products", trf_argmax(trf_slice(square, 0, 0, 2, 1), 0, false), true},
        {"stored", stored, true},
        {"root", trf_sqrt(x), true},
        {"tanh", trf_tanh(x), true}};
    const size_t count = sizeof outputs / sizeof *outputs;
    for (size_t i = 0; i < count; i++) {
        if (i % 2)
            trf_output_shared(outputs[i].value, outputs[i].name);
        else
            trf_output(outputs[i].value, outputs[i].name, TRF_PARTY(2));
    }
    for (int exact = 0; exact < 2; exact++) {
        trf_party *parties[3];
        assert_int_equal(
            trf_party_simulated(TRF_OPTIONS(.rounding = (trf_rounding)exact), parties, NULL),
            TRF_OK);
        trf_plan *plan = trf_compile(parties[0], g);
        assert_non_null(plan);
        for (size_t i = 0; i < count; i++)
            if (trf_output_depends_on_masks(plan, outputs[i].name) !=
                (outputs[i].depends && !exact))
                fail_msg("%s, with exact = %d", outputs[i].name, exact);
        assert_true(trf_output_depends_on_masks(plan, "no such output"));
        trf_plan_free(plan);
        for (int p = 0; p < 3; p++)
            trf_party_free(parties[p]);
    }
    trf_graph_free(g);
}

/* ---- The option ---- */

static void an_older_programs_options_round_at_random(void **state) {
    (void)state;
    trf_options options = *TRF_OPTIONS(.rounding = (trf_rounding)2);
    trf_error error = {0};
    assert_null(trf_party_plain(&options, &error));
    assert_string_equal(error.message, "2 is not a way of rounding");
    options.size = offsetof(trf_options, rounding);
    trf_party *party = trf_party_plain(&options, NULL);
    assert_non_null(party);
    assert_int_equal(party->options.rounding, TRF_ROUNDING_RANDOM);
    trf_party_free(party);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_transformer_block_gives_the_same_bits),
        cmocka_unit_test(ten_steps_of_sgd_give_the_same_bits),
        cmocka_unit_test(ten_steps_of_adam_give_the_same_bits),
        cmocka_unit_test(a_repeated_result_moves_with_the_masks_only_under_random_rounding),
        cmocka_unit_test(a_plan_says_which_outputs_depend_on_masks),
        cmocka_unit_test(an_older_programs_options_round_at_random),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
