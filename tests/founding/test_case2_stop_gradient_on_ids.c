/* Founding case 2: stop_gradient on ids changes nothing, and tiny updates are not lost. */
#include <math.h>

#include "support/parties.h"
#include "support/testing.h"

enum { ROWS = 10, WIDTH = 32, IDS = 8, STEPS = 10, TABLE = ROWS * WIDTH, LOOKUP = IDS * WIDTH };
#define RATE 0.001

static double left[] = {3, 0, 8, 3}, right[] = {5, 3, 1, 0};

typedef struct variant {
    bool one_hot, stop;
    int reshapes;
} variant;

typedef struct result {
    double first[TABLE], table[TABLE], lookup[LOOKUP];
    uint64_t bytes, rounds;
} result;

static trf_tensor *look_up(trf_tensor *table, variant v) {
    trf_graph *graph = trf_tensor_graph(table);
    trf_tensor *parts[] = {
        trf_input_kind(graph, "left", TRF_SHAPE(4, 1), TRF_PARTY(0), TRF_INTEGER),
        trf_input_kind(graph, "right", TRF_SHAPE(4, 1), TRF_PARTY(1), TRF_INTEGER)};
    trf_tensor *ids = trf_concat(parts, 2, -1);
    for (int i = 0; i < v.reshapes; i++)
        ids = trf_reshape(ids, TRF_SHAPE(-1, 1));
    ids = v.stop ? trf_stop_gradient(ids) : ids;
    return v.one_hot ? trf_lookup_table_v2(table, trf_one_hot(ids, ROWS), TRF_NO_PADDING)
                     : trf_gather(table, ids, 0);
}

/* A run's outputs come before its update, so `table` is that after `runs` - 1 steps. */
static void train(test_mode mode, variant v, int runs, result *r) {
    uint64_t random = 2;
    for (int i = 0; i < TABLE; i++)
        r->first[i] = ldexp(round(test_uniform(&random, -1, 1) * 0x1p30), -30);
    trf_graph *graph = trf_graph_new();
    trf_tensor *table =
        trf_parameter(graph, "table", TRF_SHAPE(ROWS, WIDTH),
                      TRF_PARAMETER_OPTIONS(.dtype = TRF_F64, .init = TRF_INIT_ARRAY,
                                            .data = r->first, .owner = TRF_PARTY(2)));
    trf_tensor *lookup = look_up(table, v);
    trf_sgd(graph, trf_mean(lookup, TRF_ALL_AXES, false), RATE);
    trf_output(lookup, "lookup", TRF_PARTY(1));
    trf_output(table, "table", TRF_PARTY(2));
    test_job job = {.graph = graph,
                    .inputs = (test_array[]){{"left", left}, {"right", right}, {0}},
                    .outputs = (test_array[]){{"lookup", r->lookup}, {"table", r->table}, {0}},
                    .options = TRF_OPTIONS(.seed = 90),
                    .runs = runs};
    test_run(mode, &job);
    r->bytes = job.bytes_sent;
    r->rounds = job.rounds;
    trf_graph_free(graph);
}

static int id_at(int i) {
    return (int)(i % 2 ? right : left)[i / 2];
}

static double step_of(int row) {
    int count = 0;
    for (int i = 0; i < IDS; i++)
        count += id_at(i) == row;
    return -RATE * count / LOOKUP;
}

static void the_last_lookup_is_bit_identical(void **state) {
    (void)state;
    for (int k = 0; k < 8; k++) {
        variant v = {.one_hot = k & 2, .reshapes = k & 4 ? 100 : 1};
        result flowing, stopped;
        train(k & 1, v, STEPS, &flowing);
        v.stop = true;
        train(k & 1, v, STEPS, &stopped);
        assert_memory_equal(flowing.lookup, stopped.lookup, sizeof flowing.lookup);
        double expected[LOOKUP];
        for (int i = 0; i < LOOKUP; i++) {
            int row = id_at(i / WIDTH);
            expected[i] = flowing.first[row * WIDTH + i % WIDTH] + (STEPS - 1) * step_of(row);
        }
        test_within("the last lookup", flowing.lookup, expected, LOOKUP, 0x1.1p-18, 0);
    }
}

static void used_rows_move_and_the_others_stay(void **state) {
    (void)state;
    assert_true(step_of(9) == 0 && step_of(5) > -0x1.1p-18);
    for (int k = 0; k < 8; k++) {
        result r;
        train(k & 1, (variant){.one_hot = k & 2, .stop = k & 4, .reshapes = 1}, STEPS + 1, &r);
        double moves[TABLE], expected[TABLE];
        for (int i = 0; i < TABLE; i++) {
            moves[i] = r.table[i] - r.first[i];
            expected[i] = STEPS * step_of(i / WIDTH);
        }
        test_within("the table's change", moves, expected, TABLE, 0, 1e-4);
    }
}

static void reshapes_cost_no_traffic(void **state) {
    (void)state;
    for (int one_hot = 0; one_hot < 2; one_hot++) {
        result once, often;
        train(TEST_SECURE, (variant){.one_hot = one_hot, .reshapes = 1}, 1, &once);
        train(TEST_SECURE, (variant){.one_hot = one_hot, .reshapes = 100}, 1, &often);
        assert_true(once.bytes > 0);
        assert_int_equal(often.bytes, once.bytes);
        assert_int_equal(often.rounds, once.rounds);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_last_lookup_is_bit_identical),
                                       cmocka_unit_test(used_rows_move_and_the_others_stay),
                                       cmocka_unit_test(reshapes_cost_no_traffic)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
