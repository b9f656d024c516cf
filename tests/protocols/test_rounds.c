/* The ways that save rounds on short arrays, against C's integers. */
#include "protocols/trial.h"

enum { COUNT = 1024, KEYS = 1 << 16 };

/* The same seed gives the same recipient, whose reveal may take a round. */
static uint64_t rounds_at(trial *t, int source, int64_t price) {
    t->random = 1;
    t->price = price;
    run(t, source);
    return t->rounds;
}

/* The way of fewer rounds shows in its bytes. test_traffic counts what it saves in a chain. */
static bool has_another_way(trial *t, int source) {
    const uint64_t rounds = rounds_at(t, source, 0), bytes = t->bytes;
    assert_true(rounds_at(t, source, KEYS) <= rounds);
    return t->bytes != bytes;
}

/* Element i is element i + by of x, round the end. */
static trf_share rotated(trf_circuit *c, const trf_protocol *p, trf_share x, int by) {
    uint64_t places[COUNT];
    for (int i = 0; i < COUNT; i++)
        places[i] = (uint64_t)((i + by) % COUNT);
    return p->take(c, x, trf_vec_table(c, places, COUNT), COUNT);
}

static int64_t value_at(const operand *x, size_t i) {
    return (int64_t)x->values[i % COUNT];
}

/* ---- Several bits ---- */

static trf_share all_of(trf_circuit *c, const trf_protocol *p, const trf_share *x, const trial *t) {
    trf_share bits[TRF_MAX_ANDED];
    for (int k = 0; k < t->width; k++)
        bits[k] = rotated(c, p, x[0], k);
    return p->and_bits(c, bits, t->width);
}

static bool all_are_set(const trial *t, size_t i) {
    bool all = true;
    for (int k = 0; k < t->width; k++)
        all &= value_at(&t->x, i + (size_t)k) & 1;
    return all;
}

static bool is_conjunction(const trial *t, size_t i) {
    return t->result[i] == all_are_set(t, i);
}

/* Three bits in four are set, and all have rubbish above them. */
static void start_bits(trial *t, primitive *apply, int bits) {
    start(t, apply, bits);
    while (t->x.count < COUNT) {
        const uint64_t word = test_word(&t->random), value = test_word(&t->random) >> 24 << 8;
        add(t, &t->x, word | word >> 63, test_word(&t->random));
        add(t, &t->y, value - BIT(39), test_word(&t->random));
    }
}

static void up_to_six_bits_are_anded_at_once(void **state) {
    trial *t = *state;
    start_bits(t, all_of, 1);
    for (t->width = 2; t->width <= TRF_MAX_ANDED; t->width++) {
        check_all_sources(t, is_conjunction);
        assert_in_range(rounds_at(t, FED, 0), 1, 3); /* the deal, the opening and the reveal */
    }
}

/* With `low` the bit is negated so often, and with a shift y is truncated first. */
static trf_share choose_by_all(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                               const trial *t) {
    trf_share bit = all_of(c, p, x, t);
    for (int k = 0; k < t->low; k++)
        bit = p->combine(c, TRF_OP_ADD, bit, trf_share_public(trf_vec_word(c, 1), COUNT));
    return p->select(c, bit, t->shift ? p->rescale(c, x[1], 1, t->shift) : x[1]);
}

static bool is_chosen_by_all(const trial *t, size_t i) {
    const bool bit = all_are_set(t, i) != t->low % 2;
    return (int64_t)t->result[i] == (bit ? value_at(&t->y, i) >> t->shift : 0);
}

static void a_select_need_not_wait_for_an_and(void **state) {
    trial *t = *state;
    start_bits(t, choose_by_all, 64);
    for (int k = 0; k < 18; k++) {
        t->width = 2 + 2 * (k % 3);
        t->low = k / 3 % 3;
        t->shift = k / 9 * 8;
        check(t, FED, is_chosen_by_all);
        check(t, IN_PARTS, is_chosen_by_all);
        assert_true(has_another_way(t, FED));
    }
}

/* ---- Early forms ---- */

enum { SHIFT = 12, SIZE = 30 };

/* Multiples of 2^SHIFT, whose quotients no truncation rounds. */
static void start_multiples(trial *t, primitive *apply) {
    start(t, apply, 63);
    const uint64_t most = BIT(SIZE) - BIT(SHIFT + 1), edges[] = {0, most, 0 - most, BIT(SHIFT)};
    for (size_t i = 0; i < LENGTH(edges) * LENGTH(edges); i++) {
        add_masked(t, &t->x, edges[i / LENGTH(edges)], SHIFT);
        add_masked(t, &t->y, edges[i % LENGTH(edges)], SIZE + 3);
    }
    while (t->y.count < COUNT) {
        const uint64_t value = (uint64_t)((int64_t)test_word(&t->random) >> (64 - SIZE + SHIFT));
        add(t, t->x.count == t->y.count ? &t->x : &t->y, value << SHIFT, test_word(&t->random));
    }
}

static int64_t quotient_at(const operand *x, size_t i) {
    return value_at(x, i) >> SHIFT;
}

/* With a and b for the quotients, and a prime for the next element: (a - 3 b' + 5) (b + i a). */
static trf_share product_of_sums(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                                 const trial *t) {
    (void)t;
    const trf_share a = p->rescale(c, x[0], 1, SHIFT);
    const trf_share b = p->rescale(c, x[1], 1, SHIFT);
    trf_share left = p->times(c, rotated(c, p, b, 1), trf_vec_word(c, 3));
    left = p->combine(c, TRF_OP_SUB, a, left);
    left = p->combine(c, TRF_OP_ADD, left, trf_share_public(trf_vec_word(c, 5), COUNT));
    trf_share right = p->times(c, a, trf_vec_counter(c, 1, COUNT, 1));
    return p->multiply(c, left, p->combine(c, TRF_OP_ADD, b, right), NULL);
}

static bool is_product_of_sums(const trial *t, size_t i) {
    const int64_t a = quotient_at(&t->x, i), b = quotient_at(&t->y, i);
    const int64_t product = (a - 3 * quotient_at(&t->y, i + 1) + 5) * (b + (int64_t)i * a);
    return t->result[i] == low_bits((uint64_t)product, 63);
}

static void a_product_need_not_wait_for_the_wraps(void **state) {
    trial *t = *state;
    start_multiples(t, product_of_sums);
    check_all_and_doubled(t, is_product_of_sums);
    assert_true(has_another_way(t, FED));
}

/* The quotients of x as rows of 4, times the last 16 of y's as a 4 x 4 matrix. */
static trf_share matrix_product(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                                const trial *t) {
    (void)t;
    const trf_share a = p->rescale(c, x[0], 1, SHIFT);
    const trf_share b = p->rescale(c, x[1], 1, SHIFT);
    const trf_contraction axes = {
        3, 0, COUNT - 16, {{COUNT / 4, 4, 0, 4}, {4, 0, 1, 1}, {4, 1, 4, 0}}};
    return p->multiply(c, a, b, &axes);
}

static bool is_matrix_product(const trial *t, size_t i) {
    int64_t sum = 0;
    for (size_t k = 0; k < 4; k++)
        sum += quotient_at(&t->x, i / 4 * 4 + k) * quotient_at(&t->y, COUNT - 16 + 4 * k + i % 4);
    return t->result[i] == low_bits((uint64_t)sum, 63);
}

static void nor_need_a_small_matrix_product(void **state) {
    trial *t = *state;
    start_multiples(t, matrix_product);
    check_all_and_doubled(t, is_matrix_product);
    assert_true(has_another_way(t, FED));
}

/* The square of: the quotients of x, plus those of y's first half laid over the middle. With `low`,
 * that half is folded onto a quarter, so that two of its elements add up in each place. */
static trf_share square_of_scatter(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                                   const trial *t) {
    trf_share parts[2];
    parts[0] = p->rescale(c, x[0], 1, SHIFT);
    parts[1] = p->gather(c, p->rescale(c, x[1], 1, SHIFT), &(trf_view){1, 0, {{COUNT / 2, 1}}});
    const trf_view places[] = {{1, 0, {{COUNT, 1}}},
                               {2, COUNT / 4, {{2, t->low ? 0 : COUNT / 4}, {COUNT / 4, 1}}}};
    const trf_share sum = p->scatter(c, parts, places, 2, COUNT);
    return p->multiply(c, sum, sum, NULL);
}

static bool is_square_of_scatter(const trial *t, size_t i) {
    int64_t sum = quotient_at(&t->x, i);
    for (size_t k = 0; k < COUNT / 2; k++)
        sum += COUNT / 4 + (t->low ? k % (COUNT / 4) : k) == i ? quotient_at(&t->y, k) : 0;
    return t->result[i] == (uint64_t)(sum * sum);
}

static void wraps_pass_a_scatter_unless_it_adds_them_up(void **state) {
    trial *t = *state;
    start_multiples(t, square_of_scatter);
    for (t->low = 0; t->low <= 1; t->low++) {
        check_all_and_doubled(t, is_square_of_scatter);
        assert_int_equal(has_another_way(t, FED), !t->low);
    }
}

static trf_share narrow_product(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                                const trial *t) {
    (void)t;
    const trf_share a = p->narrow(c, x[0], SHIFT, SIZE);
    return p->multiply(c, a, p->narrow(c, x[1], SHIFT, SIZE), NULL);
}

/* Narrowing may miss a whole quotient by 1. */
static bool is_narrow_product(const trial *t, size_t i) {
    bool found = false;
    for (int k = 0; k < 9; k++) {
        const int64_t a = quotient_at(&t->x, i) + k / 3 - 1, b = quotient_at(&t->y, i) + k % 3 - 1;
        found |= t->result[i] == low_bits((uint64_t)(a * b), 63);
    }
    return found;
}

static void narrowed_values_have_early_forms_too(void **state) {
    trial *t = *state;
    start_multiples(t, narrow_product);
    check_all_and_doubled(t, is_narrow_product);
    assert_true(has_another_way(t, IN_THREE_PARTS));
}

/* ---- Keys ---- */

static trf_share is_not_negative(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                                 const trial *t) {
    (void)t;
    return p->at_least(c, x[0], 0, 0, 64);
}

/* The keys, the opening of their bit, and the reveal. */
static void a_short_comparison_takes_one_round_of_its_own(void **state) {
    trial *t = *state;
    start(t, is_not_negative, 1);
    add_random(t, &t->x, 16);
    t->price = KEYS;
    run(t, FED);
    assert_in_range(t->rounds, 2, 3);
    assert_in_range(t->bytes, 16 * trf_key_bytes(63), 16 * (trf_key_bytes(63) + 1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TRIAL(up_to_six_bits_are_anded_at_once),
        TRIAL(a_select_need_not_wait_for_an_and),
        TRIAL(a_product_need_not_wait_for_the_wraps),
        TRIAL(nor_need_a_small_matrix_product),
        TRIAL(wraps_pass_a_scatter_unless_it_adds_them_up),
        TRIAL(narrowed_values_have_early_forms_too),
        TRIAL(a_short_comparison_takes_one_round_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
