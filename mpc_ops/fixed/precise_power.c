/* Reciprocal, square roots, logarithm and division of precise and long values. As in power.c, each
 * writes its operand as mantissa * 2^exponent; here the word is full, and so may the result be. */
#include <math.h>

#include "base/integers.h"
#include "mpc_ops/fixed/functions.h"

enum { MANTISSA_BITS = 30, GUESS_BITS = 21, MISS_BITS = 33, LOG_BITS = 30 };

/* Row 0 is for zero, and row i + 1 for a leading one in place i. */
enum { ROWS = TRF_ROOM + 3 };

static int exponent_of(const trf_lowering *l, int row) {
    return (row ? row - 1 : 0) - 2 * l->precision;
}

/* Reads columns 1 and up of `table` at the exponent of a precise word that is not negative. Returns
 * its mantissa, which is between 1/2 and 2, or 0. */
static trf_value mantissa_of(trf_lowering *l, trf_value word, trf_table table, trf_share *columns) {
    trf_size_table sizes = {.width = TRF_ROOM + 1, .table = table};
    for (int place = 0; place <= TRF_ROOM; place++)
        sizes.table.entries[0][place + 1] = (uint64_t)1 << (TRF_ROOM - place);
    word = trf_fx_round(l, word, 2 * l->precision);
    trf_share_leading_one(l, word.share, &sizes, columns);
    trf_value mantissa = {columns[0], TRF_ROOM, 1, .nonnegative = true};
    return trf_fx_round(l, mantissa, MANTISSA_BITS);
}

/* mantissa^power, to some 18 bits. With `refine`, a step of Newton's method makes that 29. */
static trf_value mantissa_power(trf_lowering *l, trf_value mantissa, double power, bool refine) {
    double first = refine && power > 0 ? -0.5 : power;
    trf_value y = trf_fx_round(l, trf_fx_mantissa_power(l, mantissa, first), GUESS_BITS);
    if (!refine)
        return y;
    /* `one` would be 1 if y were right. */
    trf_value product = trf_fx_multiply(l, mantissa, y, NULL, 2), one = product;
    if (power != -1) {
        product = trf_fx_round(l, product, MISS_BITS + 1);
        one = trf_fx_multiply(l, product, y, NULL, 3);
    }
    trf_value miss = trf_fx_sub(l, trf_fx_constant(l, 1, 0, one.share.count), one);
    miss = trf_fx_shift(trf_fx_assume(trf_fx_round(l, miss, MISS_BITS), 1), power == -1 ? 0 : -1);
    y = power > 0 ? product : y;
    trf_value step = trf_fx_multiply(l, trf_fx_round(l, y, GUESS_BITS), miss, NULL, 3);
    return trf_fx_assume(trf_fx_round(l, trf_fx_add(l, y, step), 2 * l->precision), 2);
}

/* The scale is half of what it should be, and the mantissa's power twice. So the table's cap, at
 * the end of the range, touches only results of twice that. They could pass for smaller ones. */
trf_value trf_fx_precise_power(trf_lowering *l, const trf_cut *x, double power, bool refine) {
    trf_format format = trf_precise_format(l->precision);
    if (power * exponent_of(l, 0) - 1 > format.range)
        trf_fx_require(l, x->word, 1.5 * exp2((format.range + 1) / power), INFINITY, NULL);
    trf_table table = {.columns = trf_fx_is_nothing(x->large) ? 2 : 3};
    for (int k = 1; k < table.columns; k++)
        for (int row = power > 0; row < ROWS; row++) {
            double exponent = power * (exponent_of(l, row) + (k == 2 ? x->gap : 0)) - 1;
            table.entries[k][row] = trf_encode(exp2(fmin(exponent, format.range)), format.frac);
        }
    trf_share columns[3];
    trf_value mantissa = mantissa_of(l, x->word, table, columns);
    trf_value y = trf_fx_shift(mantissa_power(l, mantissa, power, refine), 1);
    trf_value scale = {columns[1], format.frac, format.range, .nonnegative = true};
    trf_value if_large = {columns[table.columns - 1], format.frac, format.range,
                          .nonnegative = true};
    trf_split scales = trf_fx_split(l, trf_fx_choose(l, x->large, if_large, scale), false);
    return trf_fx_precise_product(l, trf_fx_split(l, y, false), scales, NULL);
}

trf_value trf_fx_precise_log(trf_lowering *l, const trf_cut *x) {
    trf_table table = {.columns = 2};
    for (int row = 0; row < ROWS; row++)
        table.entries[1][row] = trf_encode(exponent_of(l, row) * M_LN2, LOG_BITS);
    trf_share columns[2];
    trf_value mantissa = mantissa_of(l, x->word, table, columns);
    trf_value y = trf_fx_round(l, trf_fx_mantissa_spline(l, mantissa, log), LOG_BITS);
    y = trf_fx_add(l, y, (trf_value){.share = columns[1], LOG_BITS, 6});
    if (!trf_fx_is_nothing(x->large)) {
        trf_value gap = trf_fx_constant(l, x->gap * M_LN2, LOG_BITS, y.share.count);
        y = trf_fx_add(l, y, trf_fx_select(l, x->large, gap));
    }
    return trf_fx_assume(y, 6);
}

/* ---- Division ---- */

/* The columns that move a dividend by 2^(-exponent - 1): one for its top; one for the rest of it
 * where the move is up; and, where it is down, as many steps as a precise word needs for that. */
enum { TOP = 1, UP, DOWN, TOP_MOST = 4 };

static trf_table moves_table(const trf_lowering *l) {
    trf_format format = trf_precise_format(l->precision);
    trf_table table = {.columns = DOWN + format.range / format.frac + 1};
    for (int row = 0; row < ROWS - 1; row++) {
        int move = -exponent_of(l, row) - 1;
        table.entries[TOP][row] = trf_encode(exp2(fmin(move, TOP_MOST)), format.range + 1);
        table.entries[UP][row] = move >= 0 ? (uint64_t)1 << move : 0;
        for (int k = DOWN, left = move; move < 0 && k < table.columns; k++) {
            int step = trf_most(left, -format.frac);
            table.entries[k][row] = trf_encode(exp2(step), format.frac);
            left -= step;
        }
    }
    return table;
}

static trf_value column_of(trf_lowering *l, trf_share column, int frac, int bound) {
    return trf_fx_round(l, (trf_value){column, frac, bound, .nonnegative = true}, frac);
}

static trf_split spread_split(trf_lowering *l, trf_value x, const trf_view *spread) {
    trf_split y = trf_fx_split(l, x, false);
    y.main = trf_fx_gather(l, y.main, spread);
    y.rest = trf_fx_gather(l, y.rest, spread);
    return y;
}

/* (top + small) * 2^(-exponent - 1), which is no larger than the quotient. */
static trf_value moved(trf_lowering *l, trf_value top, trf_value small, const trf_share *columns,
                       int column_count, const trf_view *spread) {
    trf_format format = trf_precise_format(l->precision);
    trf_split parts = trf_fx_split(l, small, false);
    trf_value y = small;
    for (int k = DOWN; k < column_count; k++) {
        trf_split step = spread_split(l, column_of(l, columns[k], format.frac, 0), spread);
        y = trf_fx_precise_product(l, k == DOWN ? parts : trf_fx_split(l, y, false), step, NULL);
    }
    trf_value up = column_of(l, columns[UP], 0, format.frac - 1);
    const trf_value terms[] = {parts.main, parts.rest, top};
    for (int i = 0; i < 3; i++) {
        if (trf_fx_is_nothing(terms[i]))
            continue;
        trf_value move = i < 2 ? up : column_of(l, columns[TOP], format.range + 1, TOP_MOST);
        move = trf_fx_gather(l, move, spread);
        y = trf_fx_plus(l, y, trf_fx_multiply(l, terms[i], move, NULL, format.range), format.range);
    }
    return y;
}

trf_value trf_fx_precise_divide(trf_lowering *l, const trf_cut *a, const trf_cut *b,
                                const trf_view *spread, bool refine) {
    trf_format format = trf_precise_format(l->precision);
    trf_value top = a->top, small = a->small, size = b->word;
    if (!trf_fx_is_nothing(b->large)) {
        /* The word of a large divisor is too small by 2^gap, so the dividend is made so too. */
        trf_value large = trf_fx_gather(l, b->large, spread);
        trf_value shrunk = trf_fx_scale(l, small, ldexp(1, -b->gap), format.frac);
        if (!trf_fx_is_nothing(top)) {
            shrunk = trf_fx_plus(l, shrunk, trf_fx_shift(top, -b->gap), format.range);
            top = trf_fx_round(l, trf_fx_select(l, trf_fx_not(l, large), top), top.frac);
        }
        small = trf_fx_choose(l, large, shrunk, small);
    }
    trf_value negative = trf_fx_take_sign(l, &size);
    trf_table table = moves_table(l);
    trf_share columns[TRF_MAX_COLUMNS];
    trf_value inverse = mantissa_power(l, mantissa_of(l, size, table, columns), -1, refine);
    inverse = trf_fx_flip(l, negative, trf_fx_shift(inverse, 1));
    trf_value y = moved(l, top, small, columns, table.columns, spread);
    if (!refine) {
        y = trf_fx_round(l, y, l->precision);
        inverse = trf_fx_round(l, inverse, l->precision);
    }
    trf_split dividend = trf_fx_split(l, y, false);
    return trf_fx_precise_product(l, dividend, spread_split(l, inverse, spread), NULL);
}
