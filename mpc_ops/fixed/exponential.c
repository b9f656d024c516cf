/* With x = row + m - l, e^x = e^row * e^(m - 1/2) * e^(1/2 - l): a table entry, a factor that two
 * parties know and a factor that the third knows. No polynomial is needed. */
#include <math.h>

#include "mpc_ops/fixed/functions.h"

enum { HALF_BITS = 10, FACTOR_BITS = 18, ENTRY_BITS = 24, PART_BITS = 30, CUT = -19 };

/* e^(sign * (fraction - 1/2)), from one table for each half of the fraction's bits. */
static trf_vec factor(trf_circuit *c, trf_vec fraction, int sign) {
    uint64_t high[1 << HALF_BITS], low[1 << HALF_BITS];
    for (int i = 0; i < 1 << HALF_BITS; i++) {
        high[i] = trf_encode(exp(sign * (ldexp(i, -HALF_BITS) - 0.5)), PART_BITS);
        low[i] = trf_encode(exp(sign * ldexp(i, -2 * HALF_BITS)), PART_BITS);
    }
    int64_t count = trf_node_of(c, fraction)->count;
    trf_vec product;
    if (trf_vec_is_word(c, fraction)) {
        uint64_t word = trf_node_of(c, fraction)->immediate;
        product = trf_vec_word(c, high[word >> HALF_BITS] * low[word % (1 << HALF_BITS)]);
    } else {
        trf_vec a = trf_vec_take(c, trf_vec_table(c, high, 1 << HALF_BITS),
                                 trf_vec_with(c, TRF_OP_SHR, fraction, HALF_BITS), count);
        trf_vec b = trf_vec_take(c, trf_vec_table(c, low, 1 << HALF_BITS),
                                 trf_vec_low(c, fraction, HALF_BITS), count);
        product = trf_vec_mul(c, a, b);
    }
    uint64_t dropped = 2 * PART_BITS - FACTOR_BITS;
    product = trf_vec_with(c, TRF_OP_ADD, product, (uint64_t)1 << (dropped - 1));
    return trf_vec_with(c, TRF_OP_SHR, product, dropped);
}

static void times_factor(trf_circuit *c, const trf_pieces *pieces, const trf_vec *row, trf_vec m,
                         trf_vec *terms) {
    terms[0] = pieces->fraction_bits ? trf_vec_mul(c, row[0], factor(c, m, 1)) : row[0];
}

static void dealt_factor(trf_circuit *c, const trf_pieces *pieces, trf_vec l, trf_vec *weights) {
    weights[0] = pieces->fraction_bits ? factor(c, l, -1) : trf_vec_word(c, 1);
}

/* e^min(row, top) with `bits` fraction bits, for 2^row_bits rows up to `last`; with `factors`,
 * times e^(m - l). */
static trf_value from_rows(trf_lowering *l, trf_value x, int row_bits, int last, int top, int bits,
                           bool factors) {
    trf_pieces pieces = {.step = x.frac,
                         .row_bits = row_bits,
                         .columns = 1,
                         .fraction_bits = factors ? 2 * HALF_BITS : 0,
                         .mix = times_factor,
                         .weigh = dealt_factor};
    int rows = 1 << row_bits;
    for (int row = last - rows + 1; row <= last; row++)
        pieces.table[0][row & (rows - 1)] = trf_encode(exp(row < top ? row : top), bits);
    return (trf_value){.share = trf_on(x.share)->pieces(l->c, x.share, &pieces),
                       .frac = bits + (factors ? 2 * FACTOR_BITS : 0),
                       .nonnegative = true};
}

/* Below the table, the result is zero. */
static trf_value cut_off(trf_lowering *l, trf_value x, trf_value y) {
    if (x.nonnegative || x.bound < trf_bound_of(CUT))
        return y;
    return trf_fx_select(l, trf_fx_at_least(l, x, CUT, 0), y);
}

trf_value trf_fx_exp_small(trf_lowering *l, trf_value x, int frac) {
    trf_value y = from_rows(l, x, 5, 2, 2, ENTRY_BITS, true);
    y.bound = 1;
    return cut_off(l, x, trf_fx_round(l, y, frac));
}

/* The entries need most of a word here, so the two factors are multiplied apart from them. */
trf_value trf_fx_exp(trf_lowering *l, trf_value x, trf_format format) {
    double most = format.range * M_LN2;
    trf_fx_require(l, x, -INFINITY, most, NULL);
    trf_value entry = from_rows(l, x, 6, 31, (int)ceil(most), format.frac, false);
    entry.bound = format.range + 2;
    trf_value rest = from_rows(l, x, 6, 63, 0, 0, true);
    rest.bound = 2;
    rest = trf_fx_round(l, rest, l->precision);
    entry = cut_off(l, x, entry);
    return trf_fx_multiply(l, entry, rest, NULL, format.range);
}
