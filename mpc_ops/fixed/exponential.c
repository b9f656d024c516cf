/* With x = row + t, e^x is a table's entry times e^t. */
#include <math.h>

#include "base/integers.h"
#include "mpc_ops/fixed/functions.h"

enum { ENTRY_BITS = 24, CUT = -19, WIDEST_NARROW = 20 };

/* A table of e^min(row, top) with `bits` fraction bits, for 2^row_bits rows up to `last`. */
typedef struct rows {
    int row_bits, last, top, bits;
} rows;

static trf_value from_rows(trf_lowering *l, trf_value x, enum trf_piece_shape shape, rows r,
                           int t_bits) {
    x = x.frac < 0 ? trf_fx_round(l, x, 0) : trf_fx_confirm(l, x);
    trf_piecewise function = {shape, x.frac, r.row_bits, {.columns = 1}, t_bits};
    int count = 1 << r.row_bits;
    for (int row = r.last - count + 1; row <= r.last; row++)
        function.table.entries[0][row & (count - 1)] = trf_encode(exp(fmin(row, r.top)), r.bits);
    trf_scaled y = trf_share_piecewise(l, x.share, &function);
    return (trf_value){.share = y.share, .frac = r.bits + y.bits, .nonnegative = true};
}

/* Below `cut`, or below one less, the result is zero. */
static trf_value cut_off(trf_lowering *l, trf_value x, trf_value y, int cut) {
    if (cut < 0 && (x.nonnegative || x.bound + 1 < trf_bound_of(cut)))
        return y;
    return trf_fx_select(l, trf_fx_at_least(l, x, cut, 0), y);
}

trf_value trf_fx_exp_small(trf_lowering *l, trf_value x, int frac) {
    trf_value y = from_rows(l, x, TRF_PIECE_EXPONENTIAL, (rows){5, 2, 2, ENTRY_BITS}, 0);
    y.bound = 1;
    return cut_off(l, x, trf_fx_round(l, y, frac), CUT);
}

/* For x up to `top`, where the result has so few bits that one small table gives all of them. */
static trf_value narrow_exp(trf_lowering *l, trf_value x, int top, int frac, int relative) {
    int cut = (int)floor(-(frac + 1) * M_LN2);
    rows r = {trf_ceil_log2(top - cut + 2), top, top, frac + 2};
    trf_value y = from_rows(l, x, TRF_PIECE_EXPONENTIAL, r, trf_most(relative, 2));
    y.bound = trf_bound_of(exp(top));
    return cut_off(l, x, trf_fx_narrow(l, y, frac), cut);
}

trf_value trf_fx_narrow_exp_small(trf_lowering *l, trf_value x, int frac, int relative) {
    return frac > WIDEST_NARROW ? trf_fx_exp_small(l, x, frac)
                                : narrow_exp(l, x, 1, frac, relative);
}

/* The entries need most of a word here, so e^t is found apart from them. */
trf_value trf_fx_exp(trf_lowering *l, trf_value x, trf_format format) {
    double most = format.range * M_LN2;
    int top = (int)ceil(most + 0.01 * fabs(most) + 0.01), bits = format.frac + format.range;
    trf_fx_require(l, x, -INFINITY, most, NULL);
    if (l->narrow && bits <= WIDEST_NARROW)
        return narrow_exp(l, x, top, format.frac, bits);
    int cut = l->narrow ? (int)floor(-(format.frac + 1) * M_LN2) : CUT;
    trf_value entry = from_rows(l, x, TRF_PIECE_CONSTANT, (rows){6, top, top, format.frac}, 0);
    entry.bound = format.range + 2;
    trf_value rest = from_rows(l, x, TRF_PIECE_EXPONENTIAL, (rows){6, 63, 0, 0}, 0);
    rest.bound = 2;
    rest = trf_fx_round(l, rest, l->precision);
    entry = cut_off(l, x, entry, cut);
    return trf_fx_multiply(l, entry, rest, NULL, format.range);
}
