/* With x = row + t, e^x is a table's entry times e^t. */
#include <math.h>

#include "mpc_ops/fixed/functions.h"

enum { ENTRY_BITS = 24, CUT = -19 };

/* A function whose entries are e^min(row, top) with `bits` fraction bits, for 2^row_bits rows up to
 * `last`. */
static trf_value from_rows(trf_lowering *l, trf_value x, enum trf_piece_shape shape, int row_bits,
                           int last, int top, int bits) {
    trf_piecewise function = {shape, x.frac, row_bits, {.columns = 1}, 0};
    int rows = 1 << row_bits;
    for (int row = last - rows + 1; row <= last; row++)
        function.table.entries[0][row & (rows - 1)] = trf_encode(exp(row < top ? row : top), bits);
    trf_scaled y = trf_share_piecewise(l, trf_fx_confirm(l, x).share, &function);
    return (trf_value){.share = y.share, .frac = bits + y.bits, .nonnegative = true};
}

/* Below the table, the result is zero. */
static trf_value cut_off(trf_lowering *l, trf_value x, trf_value y) {
    if (x.nonnegative || x.bound + 1 < trf_bound_of(CUT))
        return y;
    return trf_fx_select(l, trf_fx_at_least(l, x, CUT, 0), y);
}

trf_value trf_fx_exp_small(trf_lowering *l, trf_value x, int frac) {
    trf_value y = from_rows(l, x, TRF_PIECE_EXPONENTIAL, 5, 2, 2, ENTRY_BITS);
    y.bound = 1;
    return cut_off(l, x, trf_fx_round(l, y, frac));
}

/* The entries need most of a word here, so e^t is found apart from them. */
trf_value trf_fx_exp(trf_lowering *l, trf_value x, trf_format format) {
    double most = format.range * M_LN2;
    trf_fx_require(l, x, -INFINITY, most, NULL);
    trf_value entry = from_rows(l, x, TRF_PIECE_CONSTANT, 6, 31, (int)ceil(most), format.frac);
    entry.bound = format.range + 2;
    trf_value rest = from_rows(l, x, TRF_PIECE_EXPONENTIAL, 6, 63, 0, 0);
    rest.bound = 2;
    rest = trf_fx_round(l, rest, l->precision);
    entry = cut_off(l, x, entry);
    return trf_fx_multiply(l, entry, rest, NULL, format.range);
}
