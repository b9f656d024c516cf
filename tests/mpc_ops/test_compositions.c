/* Seeded random graphs whose values come near the ends of the range. Products stay untruncated
 * across other ops, so a wrong bound would wrap in silence. A graph that plaintext mode accepts
 * must be right there and on shares, and one that it refuses must really leave its range.
 * With exact rounding, both modes must give the same bits.
 * Arguments: how many graphs, and the first seed. */
#include <stdlib.h>

#include "mpc_ops/story.h"
#include "support/copies.h"
#include "support/testing.h"

/* Returns whether plaintext mode accepted the graph. */
static bool try_graph(uint64_t seed) {
    story s = {.state = seed};
    s.precision = (const int[]){18, 18, 18, 10, 14, 22, 24}[pick(&s, 7)];
    story_start(&s);
    for (int steps = 2 + pick(&s, MAX_STEPS - 1); steps > 0; steps--)
        story_add_step(&s);
    item last = s.items[s.count - 1];
    ref got = ref_zeros(SQUARE);
    trf_output(last.tensor, "y", TRF_PARTY(1));
    test_job job = {s.graph, s.inputs, (test_array[]){{"y", got.v}, {0}},
                    .options = TRF_OPTIONS(.precision = s.precision, .threads = 1, .seed = seed)};
    trf_status status = TRF_OK;
    for (test_mode mode = TEST_PLAIN; !status && mode <= TEST_SECURE; mode++) {
        status = test_try(mode, &job);
        double miss = status ? 0 : size_of(ref_zip(got, '-', last.right));
        bool excused = status == TRF_ERROR_RANGE && mode == TEST_PLAIN && s.may_overflow;
        if (!excused && (status || !(miss <= last.error)))
            fail_msg("seed %llu, precision %d, %s mode: off by %g, where %g is allowed. %s\n%s",
                     (unsigned long long)seed, s.precision, mode ? "secure" : "plain", miss,
                     last.error, job.error.message, s.text);
    }
    if (!status)
        test_run_exactly(&job);
    if (seed % 8 == 0)
        test_stacking_of(s.graph, job.options, 2);
    if (seed % 8 == 0 && !status)
        test_run_copies(&job, 3);
    trf_graph_free(s.graph);
    ref_release();
    return !status;
}

static uint64_t graphs = 300, first_seed = 1;

static void accepted_graphs_are_right(void **state) {
    (void)state;
    uint64_t accepted = 0;
    for (uint64_t i = 0; i < graphs; i++)
        accepted += try_graph(first_seed + i);
    if (graphs >= 100)
        assert_in_range(accepted, graphs / 3, graphs - graphs / 20);
}

int main(int argc, char **argv) {
    graphs = argc > 1 ? strtoull(argv[1], NULL, 10) : graphs;
    first_seed = argc > 2 ? strtoull(argv[2], NULL, 10) : first_seed;
    const struct CMUnitTest tests[] = {cmocka_unit_test(accepted_graphs_are_right)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
