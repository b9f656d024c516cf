/* Inputs and outputs of outside clients: runtime/halves.h. */
#include <math.h>
#include <string.h>

#include "mpc_ops/lowering.h"
#include "runtime/halves.h"
#include "runtime/plan.h"
#include "support/expect.h"
#include "support/testing.h"

enum { MOST = 512, BATCHES = 24, ROWS = 5, COLUMNS = 3 };

static const int precisions[] = {TRF_MIN_PRECISION, 13, TRF_DEFAULT_PRECISION, TRF_MAX_PRECISION};

/* ---- A client, whose requests give the input "x" and get the output "y" and the alarm ---- */

typedef struct request {
    uint64_t word[2][MOST], rest[2][MOST]; /* by party */
    uint64_t y[2][MOST], alarm[2];
} request;

typedef struct client {
    trf_graph *graph;
    trf_tensor *x, *y;
    trf_options options;
    trf_halves_format format;
    uint64_t seed;
    int64_t count, in_flight;
    request requests[BATCHES];
    int fraction_bits;
    trf_cost cost;
} client;

static client the_client;

static client *start(trf_kind kind, int64_t count, bool with_rest, const trf_options *options) {
    client *k = &the_client;
    memset(k, 0, sizeof *k);
    k->graph = trf_graph_new();
    k->x = trf_input_halves(k->graph, "x", TRF_SHAPE(count), kind, with_rest);
    k->options = *options;
    k->format =
        trf_halves_format_of(kind, options->precision ? options->precision : TRF_DEFAULT_PRECISION);
    k->seed = 14;
    k->in_flight = 1;
    return k;
}

/* The bits above the ring are noise. */
static void split(client *k, uint64_t halves[2][MOST], int64_t at, int64_t word) {
    int ring = k->format.ring_bits;
    halves[0][at] = test_word(&k->seed);
    halves[1][at] = (uint64_t)word - halves[0][at] + (ring < 64 ? test_word(&k->seed) << ring : 0);
}

/* A request whose words are all 0. */
static request *add_request(client *k) {
    assert_true(k->count < BATCHES);
    request *r = &k->requests[k->count++];
    for (int64_t i = 0; i < k->x->count; i++) {
        split(k, r->word, i, 0);
        split(k, r->rest, i, 0);
    }
    return r;
}

static void add_values(client *k, const double *values) {
    request *r = add_request(k);
    for (int64_t i = 0; i < k->x->count; i++) {
        double word = round(ldexp(values[i], k->format.fraction_bits));
        double left = values[i] - ldexp(word, -k->format.fraction_bits);
        split(k, r->word, i, (int64_t)word);
        split(k, r->rest, i, llround(ldexp(left, k->format.rest_fraction_bits)));
    }
}

/* Random words, among which are those that take a lift from `size` bits to its ends. */
static void add_noise(client *k, int size) {
    request *r = add_request(k);
    for (int p = 0; p < 2; p++)
        for (int64_t i = 0; i < k->x->count; i++) {
            uint64_t edge = (test_word(&k->seed) << size) + test_word(&k->seed) % 5 - 2;
            r->word[p][i] = i % 2 ? edge : test_word(&k->seed);
            r->rest[p][i] = test_word(&k->seed);
        }
}

static trf_status feed(void *user, trf_plan *plan, int64_t batch) {
    const client *k = user;
    const request *r = &k->requests[batch];
    int self = plan->party->number;
    if (self == 2)
        return TRF_OK;
    return trf_feed_half(plan, "x", r->word[self], k->x->source->with_rest ? r->rest[self] : NULL,
                         (size_t)k->x->count);
}

static trf_status take(void *user, trf_plan *plan, int64_t batch) {
    client *k = user;
    request *r = &k->requests[batch];
    int self = plan->party->number;
    if (self == 2)
        return TRF_OK;
    trf_status status = trf_read_half(plan, "#overflowed", &r->alarm[self], 1, NULL);
    return status ? status
                  : trf_read_half(plan, "y", r->y[self], (size_t)k->y->count,
                                  self ? NULL : &k->fraction_bits);
}

static trf_status serve(trf_party *party, void *user) {
    client *k = user;
    trf_plan *plan = trf_compile_copies(party, k->graph, k->in_flight);
    trf_status status =
        plan ? trf_run_batches(plan, k->count, feed, take, k) : trf_party_error(party)->status;
    if (party->number == 0) {
        k->cost.size = sizeof k->cost;
        trf_plan_cost(plan, &k->cost);
    }
    trf_plan_free(plan);
    return status;
}

static trf_status try_to_ask(client *k, test_mode mode, trf_tensor *y, trf_error *error) {
    k->y = y;
    trf_output_halves(y, "y");
    trf_output_halves(trf_overflowed(k->graph), "#overflowed");
    return test_parties(mode, &k->options, serve, k, error);
}

static void ask(client *k, trf_tensor *y) {
    trf_error error = {0};
    if (try_to_ask(k, TEST_SECURE, y, &error))
        fail_msg("%s", error.message);
}

static int64_t word_of(const request *r, int64_t at) {
    return (int64_t)(r->y[0][at] + r->y[1][at]);
}

static double value_of(const client *k, const request *r, int64_t at) {
    return ldexp((double)word_of(r, at), -k->fraction_bits);
}

static void assert_answered(const client *k, int64_t number, const double *expected,
                            double within) {
    const request *r = &k->requests[number];
    double got[MOST];
    for (int64_t i = 0; i < k->y->count; i++)
        got[i] = value_of(k, r, i);
    assert_int_equal(r->alarm[0] + r->alarm[1], 0);
    test_within("y", got, expected, (size_t)k->y->count, within, 0);
}

static void assert_refused(const client *k, int64_t number) {
    const request *r = &k->requests[number];
    assert_int_equal(r->alarm[0] + r->alarm[1], 1);
    for (int64_t i = 0; i < k->y->count; i++)
        assert_int_equal(word_of(r, i), 0);
}

/* ---- Inputs ---- */

/* Gives words at the ends of +-2^size, and then each one that is 3 * 2^size or has a higher bit. */
static void check_edges(client *k, int size) {
    const int64_t end = (int64_t)1 << size;
    const double unit = ldexp(1, -k->format.fraction_bits), most = (double)end * unit;
    double values[MOST];
    for (int64_t i = 0; i < k->x->count; i++)
        values[i] = (double[]){most, -most, 0, most / 2, -most / 4}[i % 5];
    add_values(k, values);
    split(k, add_request(k)->word, 1, 3 * end);
    split(k, add_request(k)->word, 2, -3 * end);
    for (int bit = k->format.ring_bits - 1; bit >= size + 2; bit -= 3)
        split(k, add_request(k)->word, bit, (int64_t)((uint64_t)1 << bit));
    ask(k, k->x);
    assert_answered(k, 0, values, 0);
    for (int64_t i = 1; i < k->count; i++)
        assert_refused(k, i);
    trf_graph_free(k->graph);
}

static void the_ends_of_the_range_pass_and_what_is_far_beyond_is_refused(void **state) {
    (void)state;
    for (trf_rounding rounding = 0; rounding <= TRF_ROUNDING_EXACT; rounding++)
        for (size_t i = 0; i < sizeof precisions / sizeof *precisions; i++) {
            const int precision = precisions[i];
            const trf_options *options = TRF_OPTIONS(.precision = precision, .rounding = rounding);
            client *k = start(TRF_REAL, 100, false, options);
            assert_int_equal(k->format.fraction_bits, precision);
            assert_int_equal(k->format.range, 59 - 2 * precision);
            check_edges(k, 59 - precision);
            check_edges(start(TRF_INTEGER, 100, false, options), 59 - 2 * precision);
            k = start(TRF_REAL, 100, false, options);
            test_in_format(k->x, 6, 2);
            check_edges(k, precision + 2);
        }
}

/* The excess is cut into digits from the range upwards, so each range puts their ends elsewhere. A
 * bit at the top of one digit must not cancel against the 1 that rounding adds to the next. */
static void no_single_bit_of_excess_cancels_against_rounding(void **state) {
    (void)state;
    for (int range = 0; range < 16; range++) {
        client *k = start(TRF_REAL, 1, false, TRF_OPTIONS(.precision = TRF_MIN_PRECISION));
        test_in_format(k->x, 6, range);
        for (int i = 0; i < BATCHES; i++) {
            uint64_t bit = (uint64_t)1 << (k->format.ring_bits - 1 - i % 3);
            split(k, add_request(k)->word, 0, (int64_t)(i % 2 ? bit : 0 - bit));
        }
        ask(k, k->x);
        for (int i = 0; i < BATCHES; i++)
            assert_refused(k, i);
        trf_graph_free(k->graph);
    }
}

static void a_value_a_little_too_large_is_refused_or_taken_as_it_is(void **state) {
    (void)state;
    client *k = start(TRF_REAL, 1, false, TRF_OPTIONS());
    double values[BATCHES];
    for (int i = 0; i < BATCHES; i++) {
        values[i] = ldexp((i % 2 ? -1 : 1) * (1 + (i + 1) / 13.0), k->format.range);
        add_values(k, &values[i]);
    }
    ask(k, k->x);
    int refused = 0;
    for (int i = 0; i < BATCHES; i++)
        if (k->requests[i].alarm[0] + k->requests[i].alarm[1]) {
            assert_refused(k, i);
            refused++;
        } else {
            assert_answered(k, i, &values[i], ldexp(1, -k->format.fraction_bits));
        }
    assert_in_range(refused, 1, BATCHES - 1);
    trf_graph_free(k->graph);
}

/* Without the guard, nothing hides what the model sees. */
static void check_confined(client *k, trf_tensor *y, int size, double limit) {
    for (int i = 0; i < 4; i++)
        add_noise(k, size);
    ask(k, y);
    double largest = 0;
    for (int64_t n = 0; n < k->count; n++)
        for (int64_t i = 0; i < y->count; i++)
            largest = fmax(largest, fabs(value_of(k, &k->requests[n], i)));
    assert_true(largest <= limit && largest > 0.9 * limit);
    trf_graph_free(k->graph);
}

static void any_words_give_values_within_the_guards_slack(void **state) {
    (void)state;
    for (trf_rounding rounding = 0; rounding <= TRF_ROUNDING_EXACT; rounding++)
        for (size_t i = 0; i < sizeof precisions / sizeof *precisions; i++) {
            const int precision = precisions[i];
            const trf_options *options =
                TRF_OPTIONS(.precision = precision, .rounding = rounding, .no_guard = true);
            int range = 59 - 2 * precision;
            client *k = start(TRF_REAL, MOST, false, options);
            check_confined(k, k->x, range + precision, ldexp(3, range));
            k = start(TRF_INTEGER, MOST, false, options);
            check_confined(k, k->x, range, ldexp(3, range));
            k = start(TRF_BIT, MOST, false, options);
            check_confined(k, k->x, 0, 1);
            k = start(TRF_REAL, MOST, false, options);
            check_confined(k, test_in_format(k->x, 6, 2), 2 + precision, 12);
            k = start(TRF_REAL, MOST, true, options);
            check_confined(k, test_in_format(k->x, precision + 4, 2), 2 + precision, 12.002);
        }
}

static void random_words_are_refused(void **state) {
    (void)state;
    for (trf_rounding rounding = 0; rounding <= TRF_ROUNDING_EXACT; rounding++) {
        client *k = start(TRF_REAL, 20, false, TRF_OPTIONS(.rounding = rounding));
        for (int i = 0; i < BATCHES; i++)
            add_noise(k, 0);
        ask(k, trf_softmax(trf_relu(k->x), 0));
        for (int i = 0; i < BATCHES; i++)
            assert_refused(k, i);
        trf_graph_free(k->graph);
    }
}

static void a_bit_is_the_lowest_of_its_words(void **state) {
    (void)state;
    client *k = start(TRF_BIT, 64, false, TRF_OPTIONS());
    add_noise(k, 0);
    double expected[64];
    for (int i = 0; i < 64; i++)
        expected[i] = (k->requests->word[0][i] ^ k->requests->word[1][i]) & 1 ? 4 : -2;
    trf_tensor *chosen = trf_where(k->x, trf_number(k->graph, 3), trf_number(k->graph, -2));
    ask(k, trf_add(chosen, k->x));
    assert_answered(k, 0, expected, 0);
    trf_graph_free(k->graph);
}

/* ---- The rest ---- */

static const double large[] = {9000.5, -70000.25, 30000, 512};

static trf_tensor *magnified(client *k) {
    return trf_mul(k->x, trf_weight(k->graph, "w", TRF_SHAPE(4), TRF_PARTY(0), TRF_F64, large));
}

static void a_rest_gives_the_digits_that_an_owners_input_has(void **state) {
    (void)state;
    const double small[] = {1.234567e-4, -7.654321e-6, 0x1p-19, -0x1p-19};
    double expected[4];
    for (int i = 0; i < 4; i++)
        expected[i] = small[i] * large[i];
    for (trf_rounding rounding = 0; rounding <= TRF_ROUNDING_EXACT; rounding++) {
        client *k = start(TRF_REAL, 4, true, TRF_OPTIONS(.rounding = rounding));
        add_values(k, small);
        split(k, add_request(k)->rest, 3, (int64_t)3 << (TRF_DEFAULT_PRECISION - 1));
        ask(k, magnified(k));
        assert_answered(k, 0, expected, 1e-5);
        assert_refused(k, 1);
        trf_graph_free(k->graph);

        k = start(TRF_REAL, 4, true, TRF_OPTIONS(.rounding = rounding));
        add_values(k, small);
        ask(k, test_in_format(k->x, 30, -10));
        assert_answered(k, 0, small, 0x1p-30);
        trf_graph_free(k->graph);
    }
}

static void any_rest_is_below_one_and_a_half_steps(void **state) {
    (void)state;
    client *k = start(TRF_REAL, MOST, true, TRF_OPTIONS(.no_guard = true));
    request *r = add_request(k);
    for (int i = 0; i < MOST; i++)
        r->rest[0][i] = test_word(&k->seed);
    ask(k, trf_scale(k->x, 0x1p18));
    double largest = 0;
    for (int i = 0; i < MOST; i++)
        largest = fmax(largest, fabs(value_of(k, r, i)));
    assert_true(largest > 1.2 && largest <= 1.5);
    trf_graph_free(k->graph);
}

/* ---- Ids ---- */

static const double table[ROWS * COLUMNS] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

static void check_ids(bool one_hot, trf_rounding rounding) {
    const int64_t lowest = one_hot ? 0 : -ROWS, end = 1 << 23;
    const int64_t bad[] = {ROWS,    lowest - 1, 8,        -8,        end,      -end,
                           end + 1, 4 * end,    1L << 40, INT64_MAX, INT64_MIN};
    client *k = start(TRF_INTEGER, 2, false, TRF_OPTIONS(.rounding = rounding));
    add_values(k, (double[]){ROWS - 1, (double)lowest});
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        split(k, add_request(k)->word, 1, bad[i]);
    trf_tensor *rows =
        trf_weight(k->graph, "table", TRF_SHAPE(ROWS, COLUMNS), TRF_PARTY(0), TRF_F64, table);
    trf_tensor *ids = trf_reshape(k->x, TRF_SHAPE(1, 2));
    ask(k, one_hot ? trf_matmul(trf_one_hot(ids, ROWS), rows) : trf_gather(rows, ids, 0));
    assert_answered(k, 0, (double[]){13, 14, 15, 1, 2, 3}, 0);
    for (int64_t i = 1; i < k->count; i++)
        assert_refused(k, i);
    trf_graph_free(k->graph);
}

static void an_id_outside_its_table_gets_zeros_and_the_alarm(void **state) {
    (void)state;
    for (trf_rounding rounding = 0; rounding <= TRF_ROUNDING_EXACT; rounding++) {
        check_ids(false, rounding);
        check_ids(true, rounding);
    }
}

/* ---- Faults that might cancel ---- */

/* The first element wraps 128 times, which adds 2^62 to each of the guard's sums. So does the top
 * bit of a half's ring, which changes no value. */
static void a_clients_excess_cancels_no_overflow_of_the_model(void **state) {
    (void)state;
    enum { COPIES = 4096 / 2 };
    client *k = start(TRF_REAL, 2, false, TRF_OPTIONS());
    add_values(k, (double[]){0, 1.5});
    for (int i = 1; i <= 8; i++) {
        add_values(k, (double[]){513.5, 0});
        k->requests[i].word[0][1] += (uint64_t)(i % 2) << (k->format.ring_bits - 1);
    }
    static const double factors[COPIES] = {1};
    trf_tensor *w = trf_weight(k->graph, "w", TRF_SHAPE(COPIES, 1), TRF_PARTY(0), TRF_F64, factors);
    trf_tensor *all = trf_mul(test_in_format(k->x, 6, 12), test_in_format(w, 8, 1));
    ask(k, trf_slice(trf_relu(test_in_format(all, 6, 2)), 0, 0, 1, 1));
    assert_answered(k, 0, (double[]){0, 1.5}, 0.05);
    for (int i = 1; i < k->count; i++)
        assert_refused(k, i);
    trf_graph_free(k->graph);
}

static _Thread_local const trf_protocol *real_protocol;

static trf_share multiply_unluckily(trf_circuit *c, trf_share x, trf_share y,
                                    const trf_contraction *axes) {
    uint64_t signs[4 * MOST];
    for (int i = 0; i < 4 * MOST; i++)
        signs[i] = i % 2 ? UINT64_MAX : 1;
    if (!y.secret && y.count <= 4 * MOST)
        y.words = trf_vec_table(c, signs, y.count);
    return real_protocol->multiply(c, x, y, axes);
}

/* It passes its operand on. From then on, the guard's coefficients are 1 and -1 in turn. */
static trf_value spoil_coefficients(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    static _Thread_local trf_protocol unlucky;
    real_protocol = l->protocol;
    unlucky = *l->protocol;
    unlucky.multiply = multiply_unluckily;
    l->protocol = &unlucky;
    return trf_operand(l, 0);
}

static void bad_ids_cancel_under_no_coefficients(void **state) {
    (void)state;
    static const trf_op op = {"spoil_coefficients", .lower = spoil_coefficients};
    for (trf_rounding rounding = 0; rounding <= TRF_ROUNDING_EXACT; rounding++) {
        client *k = start(TRF_INTEGER, MOST, false, TRF_OPTIONS(.rounding = rounding));
        double ids[MOST] = {0};
        add_values(k, ids);
        for (int bad = 1; bad <= MOST; bad *= 2) {
            for (int i = 0; i < bad; i++)
                ids[i] = ROWS;
            add_values(k, ids);
        }
        trf_tensor *rows =
            trf_weight(k->graph, "table", TRF_SHAPE(ROWS), TRF_PARTY(0), TRF_F64, table);
        trf_tensor *x = trf_apply(&op, TRF_INPUTS(k->x), k->x->shape, TRF_INTEGER, NULL, 0);
        ask(k, trf_slice(trf_gather(rows, x, 0), 0, 0, 1, 1));
        assert_answered(k, 0, table, 0);
        for (int i = 1; i < k->count; i++)
            assert_refused(k, i);
        trf_graph_free(k->graph);
    }
}

/* ---- Outputs ---- */

static trf_tensor *output_of_kind(client *k, int kind) {
    const double two[] = {-2.5, 7};
    switch (kind) {
    case 0: return trf_constant(k->graph, TRF_SHAPE(2), TRF_F64, two);
    case 1: return trf_weight(k->graph, "w", TRF_SHAPE(2), TRF_PUBLIC, TRF_F64, two);
    case 2: return trf_weight(k->graph, "w", TRF_SHAPE(2), TRF_PARTY(2), TRF_F64, two);
    case 3: return trf_less(k->x, trf_number(k->graph, 0));
    case 4: return trf_mul(k->x, k->x); /* a long value */
    case 5: return test_in_format(trf_scale(test_in_format(k->x, 4, 17), 0.5), 3, 16);
    default: return trf_argmax(k->x, 0, true);
    }
}

static void outputs_of_all_kinds_come_whole_or_as_zeros(void **state) {
    (void)state;
    const double x[] = {-3.5, 100000.25};
    const double expected[][2] = {
        {-2.5, 7}, {-2.5, 7}, {-2.5, 7}, {1, 0}, {12.25, x[1] * x[1]}, {-1.75, 50000.125}, {1}};
    for (trf_rounding rounding = 0; rounding <= TRF_ROUNDING_EXACT; rounding++)
        for (int kind = 0; kind < 7; kind++) {
            client *k = start(TRF_REAL, 2, false, TRF_OPTIONS(.rounding = rounding));
            add_values(k, x);
            add_noise(k, 0);
            trf_output_halves(k->x, "echo");
            ask(k, output_of_kind(k, kind));
            assert_answered(k, 0, expected[kind], kind == 5 ? 0.25 : 0);
            assert_refused(k, 1);
            trf_graph_free(k->graph);
        }
}

/* A constant's halves would otherwise be itself and 0. */
static void each_half_is_new_in_each_run_and_copy(void **state) {
    (void)state;
    client *k = start(TRF_REAL, 1, false, TRF_OPTIONS());
    for (int i = 0; i < BATCHES; i++)
        add_request(k);
    k->in_flight = 4;
    ask(k, trf_number(k->graph, 1));
    uint64_t ones = 0, zeros = 0;
    for (int i = 0; i < BATCHES; i++) {
        const request *r = &k->requests[i];
        assert_answered(k, i, (double[]){1}, 0);
        for (const request *other = k->requests; other < r; other++)
            assert_true(r->y[0][0] != other->y[0][0] && r->alarm[0] != other->alarm[0]);
        ones |= r->y[0][0];
        zeros |= ~r->y[0][0];
    }
    assert_int_equal(ones & zeros, UINT64_MAX);
    trf_graph_free(k->graph);
}

static void bare_halves(trf_circuit *c, trf_share x, trf_vec halves[2]) {
    (void)c;
    halves[0] = x.words;
    halves[1] = TRF_ZERO;
}

static trf_value sabotage(trf_lowering *l, const trf_tensor *node) {
    static _Thread_local trf_protocol careless;
    careless = *l->protocol;
    careless.to_halves = bare_halves;
    l->protocol = &careless;
    return trf_fx_constant(l, 1, 0, node->count);
}

static void the_checker_refuses_halves_without_a_pad(void **state) {
    (void)state;
    static const trf_op op = {"sabotage", .lower = sabotage};
    client *k = start(TRF_REAL, 1, false, TRF_OPTIONS(.no_guard = true));
    trf_error error = {0};
    trf_tensor *y = trf_apply(&op, TRF_INPUTS(k->x), k->x->shape, TRF_INTEGER, NULL, 0);
    assert_int_equal(try_to_ask(k, TEST_SECURE, y, &error), TRF_ERROR_INTERNAL);
    assert_non_null(strstr(error.message, "a result at party 0 has no pad"));
    trf_graph_free(k->graph);
}

/* ---- Plans ---- */

static void a_bad_request_spoils_only_its_own_copy(void **state) {
    (void)state;
    client *k = start(TRF_REAL, 4, true, TRF_OPTIONS());
    k->in_flight = 4;
    for (int i = 0; i < 6; i++)
        if (i == 2)
            add_noise(k, 0);
        else
            add_values(k, (double[]){i, -i, 0, 0.25});
    ask(k, magnified(k));
    for (int i = 0; i < 6; i++)
        if (i == 2)
            assert_refused(k, i);
        else
            assert_answered(k, i, (double[]){i * large[0], -i * large[1], 0, 128}, 1e-5);
    trf_graph_free(k->graph);
}

static void an_element_costs_under_twenty_bytes(void **state) {
    (void)state;
    uint64_t bytes[2];
    for (int i = 0; i < 2; i++) {
        client *k = start(TRF_REAL, MOST >> i, false, TRF_OPTIONS());
        ask(k, trf_sum(k->x, TRF_ALL_AXES, true));
        bytes[i] = k->cost.bytes;
        trf_graph_free(k->graph);
    }
    assert_in_range(bytes[0] - bytes[1], 1, 20 * MOST / 2);
}

enum { SIDE = 64 };

static trf_plan *plan_for_rows(trf_party *party, int64_t rows, const double *weights) {
    trf_graph *g = trf_graph_new();
    trf_graph_weights_of(g, "model");
    trf_tensor *x = trf_input_halves(g, "x", TRF_SHAPE(rows, SIDE), TRF_REAL, false);
    trf_tensor *w = trf_weight(g, "w", TRF_SHAPE(SIDE, SIDE), TRF_PARTY(0), TRF_F64, weights);
    trf_output_halves(trf_matmul(x, w), "y");
    trf_plan *plan = trf_compile(party, g);
    trf_graph_free(g);
    return plan;
}

static trf_status borrow(trf_party *party, void *user) {
    request *r = user;
    int self = party->number;
    double weights[SIDE * SIDE] = {[SIDE + 2] = 3};
    trf_plan *lender = plan_for_rows(party, 2, weights), *plan = plan_for_rows(party, 1, weights);
    EXPECT(party, lender && plan && !trf_setup(lender) && !trf_setup(plan));
    EXPECT(party, plan->borrows && 8 * plan->cost.setup_bytes < lender->cost.setup_bytes);
    trf_plan_free(lender);
    EXPECT(party, self == 2 || !trf_feed_half(plan, "x", r->word[self], NULL, SIDE));
    EXPECT(party, !trf_run(plan));
    EXPECT(party, self == 2 || !trf_read_half(plan, "y", r->y[self], SIDE, NULL));
    trf_plan_free(plan);
    return TRF_OK;
}

static void plans_with_halves_borrow_weights(void **state) {
    (void)state;
    static request r = {
        .word = {{[1] = 9 << TRF_DEFAULT_PRECISION}, {[1] = -(2 << TRF_DEFAULT_PRECISION)}}};
    trf_error error = {0};
    if (test_parties(TEST_SECURE, TRF_OPTIONS(), borrow, &r, &error))
        fail_msg("%s", error.message);
    assert_int_equal(word_of(&r, 2), 21 << TRF_DEFAULT_PRECISION);
}

static trf_status run_and_look_for_inputs(trf_party *party, void *user) {
    trf_plan *plan = trf_compile_copies(party, ((client *)user)->graph, 2);
    EXPECT(party, !trf_run_batches(plan, 1, feed, take, user));
    for (size_t i = 0; i < plan->ports.count; i++) {
        const trf_port *port = &plan->ports.items[i];
        EXPECT(party, port->kind != TRF_PORT_FED_HALF || (!port->data && !port->ready));
    }
    if (party->number < 2)
        EXPECT(party,
               test_failed(party, trf_check_inputs(plan), TRF_ERROR_INPUT, "has not been fed"));
    EXPECT(party, !trf_run_batches(plan, 1, feed, take, user));
    trf_plan_free(plan);
    return TRF_OK;
}

static void a_run_leaves_no_input_in_any_copy(void **state) {
    (void)state;
    client *k = start(TRF_REAL, 2, true, TRF_OPTIONS());
    add_values(k, (double[MOST]){1.5, -2});
    trf_output_halves(k->y = k->x, "y");
    trf_output_halves(trf_overflowed(k->graph), "#overflowed");
    trf_error error = {0};
    if (test_parties(TEST_SECURE, &k->options, run_and_look_for_inputs, k, &error))
        fail_msg("%s", error.message);
    assert_answered(k, 0, (double[]){1.5, -2}, 0);
    trf_graph_free(k->graph);
}

/* ---- Mistakes ---- */

static trf_status misuse(trf_party *party, void *user) {
    (void)user;
    uint64_t words[SIDE] = {0};
    trf_plan *plan = plan_for_rows(party, 1, (double[SIDE * SIDE]){0});
#define REFUSED(call, text) EXPECT(party, test_failed(party, call, TRF_ERROR_INPUT, text))
    if (party->number == 2) {
        REFUSED(trf_feed_half(plan, "x", words, NULL, SIDE), "is not party 2's");
        REFUSED(trf_read_half(plan, "y", words, SIDE, NULL), "is not party 2's");
    } else {
        REFUSED(trf_feed_half(plan, "x", words, words, SIDE), "no rest");
        REFUSED(trf_feed_half(plan, "x", words, NULL, 3), "not 3 elements");
        REFUSED(trf_read_half(plan, "y", words, SIDE, NULL), "needs a successful run");
        REFUSED(trf_read(plan, "y", TRF_I64, words, SIDE), "no output named");
        REFUSED(trf_run(plan), "has not been fed");
    }
    trf_plan_free(plan);
    return TRF_OK;
}

static void mistakes_are_refused_by_name(void **state) {
    (void)state;
    trf_error error = {0};
    if (test_parties(TEST_SECURE, TRF_OPTIONS(), misuse, NULL, &error))
        fail_msg("%s", error.message);

    client *k = start(TRF_REAL, 1, false, TRF_OPTIONS());
    assert_int_equal(try_to_ask(k, TEST_PLAIN, k->x, &error), TRF_ERROR_INPUT);
    assert_non_null(strstr(error.message, "'x' is in halves"));
    trf_graph_free(k->graph);

    error = (trf_error){0};
    k = start(TRF_REAL, 1, false, TRF_OPTIONS());
    assert_int_equal(try_to_ask(k, TEST_SECURE, test_in_format(k->x, 30, -19), &error),
                     TRF_ERROR_INPUT);
    assert_non_null(strstr(error.message, "raise the precision"));
    assert_null(trf_input_halves(k->graph, "ids", TRF_SHAPE(1), TRF_INTEGER, true));
    trf_graph_free(k->graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ends_of_the_range_pass_and_what_is_far_beyond_is_refused),
        cmocka_unit_test(no_single_bit_of_excess_cancels_against_rounding),
        cmocka_unit_test(a_value_a_little_too_large_is_refused_or_taken_as_it_is),
        cmocka_unit_test(any_words_give_values_within_the_guards_slack),
        cmocka_unit_test(random_words_are_refused),
        cmocka_unit_test(a_bit_is_the_lowest_of_its_words),
        cmocka_unit_test(a_rest_gives_the_digits_that_an_owners_input_has),
        cmocka_unit_test(any_rest_is_below_one_and_a_half_steps),
        cmocka_unit_test(an_id_outside_its_table_gets_zeros_and_the_alarm),
        cmocka_unit_test(a_clients_excess_cancels_no_overflow_of_the_model),
        cmocka_unit_test(bad_ids_cancel_under_no_coefficients),
        cmocka_unit_test(outputs_of_all_kinds_come_whole_or_as_zeros),
        cmocka_unit_test(each_half_is_new_in_each_run_and_copy),
        cmocka_unit_test(the_checker_refuses_halves_without_a_pad),
        cmocka_unit_test(a_bad_request_spoils_only_its_own_copy),
        cmocka_unit_test(an_element_costs_under_twenty_bytes),
        cmocka_unit_test(plans_with_halves_borrow_weights),
        cmocka_unit_test(a_run_leaves_no_input_in_any_copy),
        cmocka_unit_test(mistakes_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
