/* Edges and bins, by one owner and on shares, in columns of awkward kinds. */
#include <float.h>
#include <math.h>

#include "reference.h"
#include "support/parties.h"
#include "support/testing.h"
#include "tables/edges.h"

enum {
    ROWS = 600,
    OWNERS = 3,
    PART = ROWS / OWNERS,
    BINS = 6,
    EDGES = BINS - 1,
    PIECES = 4 * BINS
};

/* Joint edges are exact in all but the last two. */
enum { CONSTANT, ALL_GAPS, AS_MANY, ONE_MORE, TWO_MORE, ENDS, MOSTLY_ZERO, SMOOTH, APART, KINDS };

static double draw(int kind, int row, uint64_t *state) {
    const double ends[] = {-FLT_MAX, -FLT_TRUE_MIN, -0.0, 0, FLT_TRUE_MIN, FLT_MAX, NAN};
    const uint64_t word = test_word(state);
    switch (kind) {
    case CONSTANT: return 7;
    case ALL_GAPS: return NAN;
    case AS_MANY: return row == 5 ? -1 : (double)(word % (BINS - 1));
    case ONE_MORE: return 0x1p23 + (double)(word % (BINS + 1));
    case TWO_MORE: return row < PART ? NAN : (double)(word % (BINS + 2));
    case ENDS: return ends[word % (sizeof ends / sizeof *ends)];
    case MOSTLY_ZERO: return row % 5 ? 0 : (double)(word % 20);
    case SMOOTH: return tan(test_uniform(state, -1.5, 1.5));
    default: return row + test_uniform(state, 0, 1);
    }
}

static double cells[KINDS][ROWS], keys[KINDS][ROWS];

static int draw_columns(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int kind = 0; kind < KINDS; kind++)
        for (int row = 0; row < ROWS; row++) {
            cells[kind][row] = draw(kind, row, &seed);
            keys[kind][row] = trf_bin_key(cells[kind][row]);
        }
    return 0;
}

static void cut(int kind, int first, int rows, int bins, double *least, double *sizes) {
    double copy[ROWS];
    for (int row = 0; row < rows; row++)
        copy[row] = keys[kind][first + row];
    trf_cut_column(copy, rows, bins, least, sizes);
}

static void assert_reference_edges(int kind, const double *edges) {
    double right[BINS];
    int count = reference_edges(cells[kind], ROWS, BINS, right), found = 0;
    for (int i = 0; i < EDGES && edges[i] < trf_bin_key(INFINITY); i++)
        if (!i || edges[i] > edges[i - 1]) {
            assert_true(found < count);
            assert_true(edges[i] == trf_bin_key(right[found++]));
        }
    assert_int_equal(found, count);
}

static int count_below(int kind, double key) {
    int count = 0;
    for (int row = 0; row < ROWS; row++)
        count += keys[kind][row] < key;
    return count;
}

static void an_owner_finds_the_reference_edges(void **state) {
    (void)state;
    for (int kind = 0; kind < KINDS; kind++) {
        double least[BINS], sizes[BINS], counted[BINS + 1] = {0};
        cut(kind, 0, ROWS, BINS, least, sizes);
        assert_reference_edges(kind, least + 1);
        for (int row = 0; row < ROWS; row++) {
            int64_t bin = trf_bin_of(keys[kind][row], least + 1, EDGES);
            assert_int_equal(bin == BINS, isnan(cells[kind][row]) != 0);
            counted[bin]++;
        }
        test_within("the sizes", sizes, counted, BINS, 0, 0);
    }
}

static void joint_edges_are_exact_or_within_a_quarter_of_a_bin(void **state) {
    (void)state;
    static double least[KINDS][OWNERS][PIECES], sizes[KINDS][OWNERS][PIECES];
    static double edges[KINDS][EDGES], bins[KINDS][ROWS];
    for (int kind = 0; kind < KINDS; kind++)
        for (int owner = 0; owner < OWNERS; owner++)
            cut(kind, owner * PART, PART, PIECES, least[kind][owner], sizes[kind][owner]);
    trf_graph *graph = trf_graph_new();
    const trf_shape shape = TRF_SHAPE(KINDS, (int64_t)OWNERS * PIECES);
    trf_tensor *joint =
        trf_joint_edges(trf_input(graph, "least", shape, TRF_PARTY(0)),
                        trf_input_kind(graph, "sizes", shape, TRF_PARTY(2), TRF_INTEGER), BINS);
    trf_tensor *all = trf_input(graph, "keys", TRF_SHAPE(KINDS, ROWS), TRF_PARTY(1));
    trf_output(joint, "edges", TRF_PARTY(0));
    trf_output(trf_secret_bins(all, joint), "bins", TRF_PARTY(0));
    test_run(
        TEST_SECURE,
        &(test_job){graph,
                    (test_array[]){{"least", **least}, {"sizes", **sizes}, {"keys", *keys}, {0}},
                    .outputs = (test_array[]){{"edges", *edges}, {"bins", *bins}, {0}}});
    trf_graph_free(graph);

    for (int kind = 0; kind < KINDS; kind++) {
        if (kind < SMOOTH)
            assert_reference_edges(kind, edges[kind]);
        for (int i = 0; kind >= SMOOTH && i < EDGES; i++)
            assert_true(fabs(count_below(kind, edges[kind][i]) * BINS / (double)ROWS - (i + 1)) <=
                        0.25);
        for (int row = 0; row < ROWS; row++)
            assert_int_equal(bins[kind][row], trf_bin_of(keys[kind][row], edges[kind], EDGES));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_owner_finds_the_reference_edges),
        cmocka_unit_test(joint_edges_are_exact_or_within_a_quarter_of_a_bin),
    };
    return cmocka_run_group_tests(tests, draw_columns, NULL);
}
