#include "mpc_ops/constant.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/error.h"

bool trf_is_uniform(const trf_tensor *x, double *value) {
    if (!x->values || !isfinite(x->values[0]))
        return false;
    for (int64_t i = 1; i < x->count; i++)
        if (x->values[i] != x->values[0])
            return false;
    *value = x->values[0];
    return true;
}

/* Encodes the constant in `format`. With `rest_frac` above 0, it encodes instead what that leaves
 * over, with so many fraction bits. */
static trf_value encode(trf_lowering *l, const trf_tensor *x, trf_format format, bool clamp,
                        int rest_frac) {
    int64_t count = trf_is_uniform(x, &(double){0}) ? 1 : x->count;
    double most = ldexp(1, format.range), largest = 0;
    double least = format.frac == 2 * l->precision ? ldexp(1, -format.frac) : 0;
    trf_value value = {.frac = rest_frac ? rest_frac : format.frac, .nonnegative = true};
    uint64_t *words = calloc((size_t)count, sizeof *words), any = 0;
    if (!words)
        (void)trf_fail_memory(l->c->error);
    for (int64_t i = 0; words && i < count; i++) {
        double v = x->values[i];
        if (isnan(v) || (!clamp && fabs(v) > most)) {
            trf_record(l->c->error, TRF_ERROR_RANGE,
                       "%s%s%s: element %" PRId64
                       " of a constant is %g; the limit is 2^%d in size; "
                       "scale it down, or let it only mask a softmax",
                       trf_tensor_layer(l->node), l->node->layer ? ": " : "", l->node->op->name, i,
                       v, format.range);
            break;
        }
        v = v == 0 ? 0 : copysign(fmax(least, fmin(fabs(v), most)), v);
        if (rest_frac)
            v -= ldexp(round(ldexp(v, format.frac)), -format.frac);
        any |= words[i] = trf_encode(v, value.frac);
        largest = fmax(largest, fabs(v));
        value.nonnegative &= v >= 0;
    }
    value.bound = (int)fmax(trf_bound_of(largest), -value.frac);
    trf_vec vec = !any         ? TRF_ZERO
                  : count == 1 ? trf_vec_word(l->c, words[0])
                               : trf_vec_table(l->c, words, count);
    value.share = trf_share_public(vec, x->count);
    free(words);
    return value;
}

trf_value trf_constant_word(trf_lowering *l, const trf_tensor *x, trf_format format, bool clamp) {
    return encode(l, x, format, clamp, 0);
}

trf_long trf_constant_long(trf_lowering *l, const trf_tensor *x, bool clamp) {
    trf_format high = trf_high_format(l->precision), low = trf_precise_format(l->precision);
    bool fits_low = true;
    for (int64_t i = 0; i < x->count; i++)
        fits_low &= fabs(x->values[i]) <= ldexp(1, low.range);
    if (fits_low)
        return trf_long_of(l, encode(l, x, low, clamp, 0));
    trf_value coarse = encode(l, x, high, clamp, 0);
    return (trf_long){coarse, encode(l, x, high, clamp, low.frac)};
}

trf_split trf_constant_split(trf_lowering *l, const trf_tensor *x) {
    trf_format format = {l->precision, TRF_ROOM - l->precision};
    trf_value main = encode(l, x, format, false, 0);
    return (trf_split){main, encode(l, x, format, false, trf_rest_frac(l->precision, true)), true};
}
