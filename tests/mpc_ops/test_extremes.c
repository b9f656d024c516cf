/* Rows of the table again, with operands out to the ends of their ranges, at each precision. */
#include <math.h>

#include "mpc_ops/table.h"
#include "support/testing.h"

/* An end of a range: factor * R^power, where R is the largest value. The factor 0 means one unit.
 */
typedef struct end {
    double factor, power;
} end;

typedef struct extreme {
    const char *row;
    spacing spacing;
    end low, high; /* of every real operand */
    int64_t count; /* if not 0, every operand is a vector of this length */
} extreme;

/* clang-format off */
#define UNIT {0, 0}
#define ANY(part) EITHER_SIGN, UNIT, {part, 1}
#define NEAR_TOP(part) EVENLY, {-(part), 1}, {part, 1}
#define ABOVE_ZERO BY_SIZE, UNIT, {1, 1}
static const extreme extremes[] = {
    {"add", NEAR_TOP(0.5), 99}, {"sub", NEAR_TOP(0.5), 99}, {"neg", ANY(1), 99},
    {"scale", ANY(1), 99}, {"floor", ANY(1), 299}, {"cast_integer", ANY(1), 99},
    {"mul", EVENLY, {-1, 0.5}, {1, 0.5}, 99}, {"mul_bit", NEAR_TOP(1), 0},
    {"matmul", EVENLY, {0.3, 0.5}, {0.375, 0.5}, 0},
    {"div", EITHER_SIGN, {1, -0.25}, {1, 0.75}, 499}, {"div", EITHER_SIGN, {1, 0}, {1, 1}, 499},
    {"less", NEAR_TOP(1), 0}, {"equal", NEAR_TOP(1), 0}, {"where", NEAR_TOP(1), 0},
    {"relu", ANY(1), 99}, {"abs", ANY(1), 99}, {"maximum", NEAR_TOP(1), 99},
    {"exp", EVENLY, {-1, 1}, {1, 0}, 99}, {"log", ABOVE_ZERO, 499}, {"sqrt", ABOVE_ZERO, 499},
    {"rsqrt", ABOVE_ZERO, 499}, {"reciprocal", EITHER_SIGN, {1, -1}, {1, 1}, 499},
    {"sigmoid", ANY(1), 299}, {"tanh", ANY(1), 299}, {"erf", ANY(1), 299},
    {"softplus", ANY(1), 299}, {"silu", ANY(1), 299}, {"gelu", ANY(1), 299}, {"gelu_tanh", ANY(1), 299},
    {"sin", ANY(0x1p-8), 299}, {"cos", ANY(0x1p-8), 299},
    {"sum", EVENLY, {0.09, 1}, {0.099, 1}, 0}, {"mean", EVENLY, {0.9, 1}, {1, 1}, 0},
    {"max", NEAR_TOP(1), 0}, {"min", NEAR_TOP(1), 0}, {"argmax", NEAR_TOP(1), 0},
    {"top_k", NEAR_TOP(1), 0}, {"top_k_indices", NEAR_TOP(1), 0}, {"sample_cold", NEAR_TOP(1), 0},
    {"sort", NEAR_TOP(1), 0},
    {"softmax", NEAR_TOP(1), 0}, {"softmax", ANY(1), 0}, {"log_softmax", NEAR_TOP(0.499), 0},
    {"masked_softmax", NEAR_TOP(0.99), 0}, {"max_pool", NEAR_TOP(1), 0},
    {"average_pool", NEAR_TOP(0.16), 0}, {"global_average_pool", NEAR_TOP(1), 0},
    {"standardize", EVENLY, {-1, 0.35}, {1, 0.35}, 0}, {"gather", NEAR_TOP(1), 0},
    {"lookup_table_v2", NEAR_TOP(1), 0}, {"entropy_hard", NEAR_TOP(0.499), 0},
    {"mean_normalize", NEAR_TOP(0.5), 0}};
/* clang-format on */

static double value_of(end e, int precision, int range) {
    return fmax(ldexp(1, -precision), fabs(e.factor) * exp2(e.power * range)) *
           (e.factor < 0 ? -1 : 1);
}

static void try_extreme(const extreme *e, int precision, source from) {
    int range = 60 - 2 * precision;
    range -= from != FINE ? 0 : range < 24 ? range / 3 : 8;
    op_row row = row_named(e->row);
    trial t = {&row, .precision = precision, .seed = (uint64_t)(e - extremes) * 64 + precision,
               .exactly = true};
    for (int i = 0; i < MAX_OPERANDS && row.operands[i].high != 0; i++) {
        operand *spec = &row.operands[i];
        t.sources[i] = from;
        if (spec->kind != TRF_REAL)
            continue;
        spec->low = value_of(e->low, precision, range);
        spec->high = value_of(e->high, precision, range);
        spec->spacing = e->spacing;
        spec->shape = e->count ? TRF_SHAPE(e->count) : spec->shape;
    }
    run_trial(&t);
}

static void check_extreme(void **state) {
    const int precisions[] = {10, 14, 18, 22, 24};
    for (int i = 0; i < 5; i++)
        try_extreme(*state, precisions[i], i % 2 ? SECRET : PRODUCT);
    try_extreme(*state, 18, SECRET);
    try_extreme(*state, 18, FINE);
    try_extreme(*state, 24, FINE);
}

int main(void) {
    struct CMUnitTest tests[sizeof extremes / sizeof *extremes];
    for (size_t i = 0; i < sizeof tests / sizeof *tests; i++)
        tests[i] = (struct CMUnitTest){extremes[i].row, check_extreme,
                                       .initial_state = (void *)&extremes[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
