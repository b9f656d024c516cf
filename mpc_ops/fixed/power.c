/* Reciprocal, square roots, logarithm and division. Each writes x as mantissa * 2^exponent, with
 * the mantissa between 1/2 and 2, reads a spline at the mantissa and a table at the exponent. */
#include <math.h>

#include "base/integers.h"
#include "mpc_ops/fixed/functions.h"

enum { MANTISSA_BITS = 21, LOG_BITS = 30 };

/* The tables that are read at the exponent of x. Column 0 takes x to its mantissa. */
typedef struct sizing {
    trf_size_table sizes;
    int entries, lowest; /* entry i + 1 has the exponent lowest + i, and entry 0 is for zero */
} sizing;

static int exponent_of(const sizing *s, int entry) {
    return s->lowest + (entry ? entry - 1 : 0);
}

static sizing size_tables(trf_value x, int least, int columns) {
    int width = x.frac + x.bound + 1, low = x.frac + least - 1;
    low = low < 0 ? 0 : low < width ? low : width - 1;
    sizing s = {
        {.low = low, .width = width, .table.columns = columns}, width - low + 2, low - x.frac};
    for (int i = 1; i < s.entries; i++)
        s.sizes.table.entries[0][i] = (uint64_t)1 << (s.entries - 1 - i);
    return s;
}

/* Reads the tables into `columns`, and returns the mantissa. */
static trf_value mantissa_of(trf_lowering *l, trf_value x, const sizing *s, trf_share *columns) {
    trf_share_leading_one(l, x.share, &s->sizes, columns);
    trf_value mantissa = {.share = columns[0], .frac = s->sizes.width, .bound = 1};
    return mantissa.frac < MANTISSA_BITS ? trf_fx_round(l, mantissa, MANTISSA_BITS) : mantissa;
}

trf_value trf_fx_mantissa_spline(trf_lowering *l, trf_value mantissa, double (*function)(double)) {
    return trf_fx_spline(l, mantissa, &(trf_spline){function, -5, 14, 3, 1});
}

static double reciprocal(double x) {
    return 1 / x;
}

static double rsqrt(double x) {
    return 1 / sqrt(x);
}

trf_value trf_fx_mantissa_power(trf_lowering *l, trf_value mantissa, double power) {
    trf_value y = trf_fx_mantissa_spline(l, mantissa,
                                         power > 0     ? sqrt
                                         : power == -1 ? reciprocal
                                                       : rsqrt);
    y.nonnegative = true;
    return y;
}

trf_value trf_fx_power(trf_lowering *l, trf_value x, double power, int least, trf_format format) {
    return trf_fx_scaled_power(l, x, 1, power, least, format);
}

trf_value trf_fx_scaled_power(trf_lowering *l, trf_value x, double factor, double power, int least,
                              trf_format format) {
    sizing s = size_tables(x, least, 2);
    double largest = power * (power < 0 ? s.lowest : exponent_of(&s, s.entries - 1));
    int bound = (int)fmin(ceil(largest), format.range) + 1;
    /* The table stops at 2^bound, and what it gives beyond that could pass for a result. */
    if (power < 0 && least == TRF_ANY_SIZE && largest > bound)
        trf_fx_require(l, x, 1.5 * exp2(bound / power), INFINITY, NULL);
    /* Powers of two need only not vanish too early; their roots need digits. */
    int frac = format.frac + (power == -1 ? 2 : 12), room = TRF_ROOM - bound;
    int mantissa_bits =
        room - format.frac - 2 < MANTISSA_BITS ? room - format.frac - 2 : MANTISSA_BITS;
    frac = frac < room - mantissa_bits ? frac : room - mantissa_bits;
    /* Where that leaves the mantissa too few bits, its others meet a coarser copy of the scale. */
    int lost =
        mantissa_bits < fmin(l->precision, MANTISSA_BITS) ? MANTISSA_BITS - mantissa_bits : 0;
    s.sizes.table.columns += lost > 0;
    for (int k = 1; k < s.sizes.table.columns; k++)
        for (int i = power > 0; i < s.entries; i++)
            s.sizes.table.entries[k][i] =
                trf_encode(factor * exp2(fmin(power * exponent_of(&s, i), bound)),
                           k == 1 ? frac : frac - lost);

    trf_share columns[3];
    trf_value y = trf_fx_mantissa_power(l, mantissa_of(l, x, &s, columns), power);
    trf_value scale = {columns[1], frac, bound, .nonnegative = true};
    trf_value top = trf_fx_round(l, y, mantissa_bits);
    trf_value result = trf_fx_multiply(l, top, scale, NULL, bound);
    if (!lost)
        return result;
    trf_value low = trf_fx_left_over(l, trf_fx_round(l, y, MANTISSA_BITS), top);
    trf_value coarse = {columns[2], frac - lost, bound, .nonnegative = true};
    result = trf_fx_plus(l, result, trf_fx_multiply(l, low, coarse, NULL, bound), bound);
    result.nonnegative = true;
    return result;
}

trf_value trf_fx_log(trf_lowering *l, trf_value x, int least) {
    sizing s = size_tables(x, least, 2);
    for (int i = 0; i < s.entries; i++)
        s.sizes.table.entries[1][i] = trf_encode(exponent_of(&s, i) * M_LN2, LOG_BITS);
    trf_share columns[2];
    trf_value y = trf_fx_mantissa_spline(l, mantissa_of(l, x, &s, columns), log);
    y = trf_fx_round(l, y, LOG_BITS);
    return trf_fx_assume(trf_fx_add(l, y, (trf_value){.share = columns[1], LOG_BITS, 6}), 6);
}

trf_value trf_fx_flip(trf_lowering *l, trf_value negative, trf_value x) {
    trf_value twice = trf_fx_select(l, negative, x);
    trf_value y = trf_fx_assume(trf_fx_sub(l, trf_fx_sub(l, x, twice), twice), x.bound);
    y.nonnegative = false;
    return y;
}

trf_value trf_fx_take_sign(trf_lowering *l, trf_value *x) {
    trf_value negative = trf_fx_constant(l, 0, 0, x->share.count);
    if (!x->nonnegative) {
        negative = trf_fx_not(l, trf_fx_at_least(l, *x, 0, x->frac));
        *x = trf_fx_flip(l, negative, *x);
    }
    trf_fx_require(l, *x, ldexp(1, -x->frac), INFINITY, "divides by zero");
    return negative;
}

trf_value trf_fx_reciprocal(trf_lowering *l, trf_value x, trf_format format) {
    bool nonnegative = x.nonnegative;
    trf_value negative = trf_fx_take_sign(l, &x), y = trf_fx_power(l, x, -1, TRF_ANY_SIZE, format);
    return nonnegative ? y : trf_fx_flip(l, negative, trf_fx_round(l, y, format.frac));
}

/* a is moved by b's exponent, in as many exact steps as the word has room for, and then meets the
 * reciprocal of the mantissa. No step leaves the range between a and the result. */
trf_value trf_fx_divide(trf_lowering *l, trf_value a, trf_value b, const trf_view *spread,
                        trf_format format) {
    int frac = TRF_ROOM - format.frac - format.range, reach = frac - 1;
    trf_value negative = trf_fx_take_sign(l, &b);
    sizing s = size_tables(b, TRF_ANY_SIZE, 0);
    int deepest = exponent_of(&s, s.entries - 1) + 1,
        steps = deepest > 0 ? (deepest - 1) / reach + 1 : 1;
    s.sizes.table.columns = 1 + steps;
    for (int i = 0; i < s.entries; i++) {
        int remaining = -exponent_of(&s, i) - 1;
        for (int k = 1; k <= steps; k++) {
            int move = trf_most(remaining, -reach);
            s.sizes.table.entries[k][i] = trf_encode(exp2(move), frac);
            remaining -= move;
        }
    }
    trf_share columns[TRF_MAX_COLUMNS];
    trf_value inverse =
        trf_fx_shift(trf_fx_mantissa_power(l, mantissa_of(l, b, &s, columns), -1), 1);
    for (int k = 1; k <= steps; k++) {
        trf_value move = {columns[k], frac, k > 1 ? 0 : -s.lowest, .nonnegative = true};
        move = trf_fx_gather(l, trf_fx_round(l, move, frac), spread);
        a = trf_fx_round(l, trf_fx_multiply(l, a, move, NULL, format.range), format.frac);
    }
    inverse = trf_fx_flip(l, negative, trf_fx_round(l, inverse, frac));
    inverse = trf_fx_gather(l, trf_fx_round(l, inverse, frac), spread);
    return trf_fx_multiply(l, a, inverse, NULL, format.range);
}
