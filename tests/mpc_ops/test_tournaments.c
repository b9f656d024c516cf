/* Maxima over lines of many lengths, in pairs and in groups of every size, with ties. */
#include "mpc_ops/reference.h"
#include "support/parties.h"
#include "support/testing.h"

enum { OUTER = 2, INNER = 3 };

/* The sum's gradient is 1 at each line's first largest element. */
static ref gradient_of_max(ref x) {
    const ref first = ref_argmax(x, 1);
    const int64_t length = x.shape.dims[1];
    ref gradient = ref_zeros(x.shape);
    for (int64_t i = 0; i < first.count; i++)
        gradient.v[(i / INNER * length + (int64_t)first.v[i]) * INNER + i % INNER] = 1;
    return gradient;
}

static void play(int64_t length, int64_t round_price, uint64_t *seed) {
    ref x = ref_zeros(TRF_SHAPE(OUTER, length, INNER));
    for (int64_t i = 0; i < x.count; i++)
        x.v[i] = (double)(test_word(seed) % (uint64_t)length) / 4 - 3;
    const ref right[] = {ref_reduce(x, 'M', 2), ref_argmax(x, 1), gradient_of_max(x)};
    const ref got[] = {ref_zeros(right[0].shape), ref_zeros(right[1].shape), ref_zeros(x.shape)};

    trf_graph *g = trf_graph_new();
    trf_tensor *input = trf_input(g, "x", x.shape, TRF_PARTY(2));
    trf_tensor *priced = test_at_round_price(input, round_price), *gradient;
    trf_tensor *largest = trf_max(priced, TRF_AXIS(1), true);
    trf_output(largest, "max", TRF_PARTY(0));
    trf_output(trf_argmax(priced, 1, true), "argmax", TRF_PARTY(0));
    trf_gradients(trf_sum(largest, TRF_ALL_AXES, false), NULL, &priced, 1, &gradient);
    trf_output(gradient, "gradient", TRF_PARTY(0));
    test_job job = {
        g, (test_array[]){{"x", x.v}, {0}},
        (test_array[]){{"max", got[0].v}, {"argmax", got[1].v}, {"gradient", got[2].v}, {0}},
        .options = TRF_OPTIONS(.threads = 1, .seed = *seed)};
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        test_run(mode, &job);
        for (int k = 0; k < 3; k++)
            test_within(job.outputs[k].name, got[k].v, right[k].v, (size_t)got[k].count, 0, 0);
    }
    trf_graph_free(g);
    ref_release();
}

static void the_first_of_the_largest_wins(void **state) {
    (void)state;
    static const int64_t prices[] = {0, 300, 1 << 14, 1 << 19};
    uint64_t seed = 1;
    for (int64_t length = 1; length < 130; length += length < 16 ? 1 : length / 3)
        for (size_t k = 0; k < sizeof prices / sizeof *prices; k++)
            play(length, prices[k], &seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_first_of_the_largest_wins)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
