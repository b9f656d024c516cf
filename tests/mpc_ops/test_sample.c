/* Sampling: its distribution, its weights beside float64, and the ends of its random numbers.
 * With the argument --print, it prints the distances of docs/numbers.md. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "mpc_ops/draws.h"
#include "mpc_ops/fixed/draw.h"
#include "mpc_ops/lowering.h"
#include "support/testing.h"

static bool printing;

static ref line_of(const double *values, int64_t count) {
    ref x = ref_zeros(TRF_SHAPE(count));
    memcpy(x.v, values, (size_t)count * sizeof *values);
    return x;
}

static void draws_follow_the_softmax(void **state) {
    (void)state;
    const ref x = line_of((double[]){-0x1p24, 299, 297.5, -300, 300, 298, 298, 298, -0x1p24}, 9);
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        check_draws(mode, x, 1, 0, 500, 4);
        check_draws(mode, x, 0.7, 4, 250, 4);
        check_draws(mode, x, 400, 99, 100, 4);
        check_draws(mode, x, 1, 0, 1, 100); /* only new numbers in each run pass this */
        check_draws(mode, line_of((double[]){5, 7, 7 - 0x1p-18, 7}, 4), 1e-30, 0, 200, 1);
        check_draws(mode, line_of((double[]){-0x1p24, 0, 0x1p24}, 3), INFINITY, 0, 200, 1);
        check_draws(mode, with_long_tail(400, 0.5, 1.5), 1.5, 0, 40, 5);
    }
    ref_release();
}

/* ---- The weights ---- */

enum { VOCABULARY = 50000 };

static trf_value weights_lower(trf_lowering *l, const trf_tensor *node) {
    const double temperature = *(const double *)node->attributes;
    trf_value w = trf_fx_softmax_weights(l, trf_operand(l, 0), node->count, temperature, false);
    return trf_fx_shift(w, 20); /* an output has fewer fraction bits */
}

/* The total variation distance from float64, and the ratio by which the tail's mass is off. */
static void measure(const char *name, ref logits, double temperature, test_mode mode) {
    static const trf_op op = {"weights", .lower = weights_lower};
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_input(g, "x", logits.shape, TRF_PARTY(1));
    trf_output(trf_apply(&op, TRF_INPUTS(x), x->shape, TRF_REAL, &temperature, sizeof temperature),
               "weights", TRF_PARTY(0));
    ref w = ref_zeros(logits.shape), p = probabilities_of(logits, temperature, 0);
    test_job job = {g, (test_array[]){{"x", logits.v}, {0}}, (test_array[]){{"weights", w.v}, {0}},
                    .options = TRF_OPTIONS(.threads = 1, .seed = 1)};
    test_run(mode, &job);
    trf_graph_free(g);
    w = ref_zip(w, '/', ref_reduce(w, '+', 1));
    double distance = 0, tail = 0, right_tail = 0;
    for (int64_t i = 0; i < w.count; i++) {
        distance += fabs(w.v[i] - p.v[i]) / 2;
        tail += p.v[i] < 1e-4 ? w.v[i] : 0;
        right_tail += p.v[i] < 1e-4 ? p.v[i] : 0;
    }
    if (printing)
        printf("%s, %s: distance %.1e; the tail of %.1e is off by %.1e of itself\n", name,
               mode == TEST_PLAIN ? "exact" : "random", distance, right_tail,
               tail / right_tail - 1);
    assert_true(distance < 1e-4);
    assert_true(fabs(tail / right_tail - 1) < 0.02);
}

static void tiny_probabilities_neither_vanish_nor_swell(void **state) {
    (void)state;
    uint64_t seed = 1;
    ref wide = ref_zeros(TRF_SHAPE(VOCABULARY)), zipf = ref_zeros(wide.shape);
    for (int64_t i = 0; i < VOCABULARY; i++) {
        wide.v[i] = ldexp(round(ldexp(test_uniform(&seed, -300, 300), 18)), -18);
        zipf.v[i] = ldexp(round(ldexp(-250 - 1.5 * log((double)i + 1), 18)), -18);
    }
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        measure("uniform in +-300", wide, 0.7, mode);
        measure("Zipf's law", zipf, 1, mode);
        measure("a flat tail of 1e-5 each", with_long_tail(VOCABULARY, 0.5, 1), 1, mode);
        measure("a flat tail of 1e-8 each", with_long_tail(VOCABULARY, 5e-4, 0.7), 0.7, mode);
    }
    ref_release();
}

/* ---- Chosen numbers in the place of the random ones ---- */

static trf_value fraction_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    return trf_fx_assume(trf_fx_shift(trf_operand(l, 0), -TRF_DRAW_BITS), 0);
}

/* The last two lines differ only in the second number, by which they pass a weight of 2e-9. */
static void the_ends_of_the_interval_give_possible_indices(void **state) {
    (void)state;
    static const trf_op op = {"fraction", TRF_EXACT, .lower = fraction_lower};
    double logits[] = {-300, -20, 0, 0, -0x1p24, -300}, last = 0x1p24 - 1;
    double numbers[] = {0, 0, last, last, 0, 0x1p17, 0, 0x1p19}, got[4];
    for (int64_t top_k = 0; top_k <= 4; top_k += 4) {
        trf_graph *g = trf_graph_new();
        trf_tensor *chosen =
            trf_input_kind(g, "numbers", TRF_SHAPE(4, 2), TRF_PARTY(0), TRF_INTEGER);
        chosen = trf_apply(&op, TRF_INPUTS(chosen), chosen->shape, TRF_REAL, NULL, 0);
        trf_tensor *x = trf_input(g, "logits", TRF_SHAPE(6), TRF_PARTY(1));
        trf_tensor *drawn = trf_sample(trf_broadcast_to(x, TRF_SHAPE(4, 6)), 1, top_k);
        drawn->inputs[1] = chosen;
        trf_output(drawn, "drawn", TRF_PARTY(0));
        test_job job = {g, (test_array[]){{"logits", logits}, {"numbers", numbers}, {0}},
                        (test_array[]){{"drawn", got}, {0}}, .options = TRF_OPTIONS(.threads = 1)};
        /* After a top-k, the largest come first. */
        const double right[2][4] = {{1, 3, 1, 2}, {2, 1, 2, 2}};
        for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
            test_run(mode, &job);
            test_within("drawn", got, right[top_k > 0], 4, 0, 0);
        }
        test_run_exactly(&job);
        trf_graph_free(g);
    }
}

int main(int argc, char **argv) {
    printing = argc > 1 && !strcmp(argv[1], "--print");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(draws_follow_the_softmax),
        cmocka_unit_test(tiny_probabilities_neither_vanish_nor_swell),
        cmocka_unit_test(the_ends_of_the_interval_give_possible_indices)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
