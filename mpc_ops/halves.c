#include "mpc_ops/halves.h"

#include "base/error.h"
#include "base/integers.h"
#include "mpc_ops/guard/guard.h"
#include "mpc_ops/lowering.h"

/* Half of the ordinary range, since a dishonest client can get up to three times as far. Reals are
 * many, so their ring ends after what one array of the guard's sees. */
trf_halves_format trf_halves_format_of(trf_kind kind, int precision) {
    int range = trf_precise_format(precision).range - 1;
    if (kind == TRF_BIT)
        return (trf_halves_format){.ring_bits = 1};
    if (kind == TRF_INTEGER)
        return (trf_halves_format){.range = range, .ring_bits = 64};
    return (trf_halves_format){precision, range,
                               trf_least(precision + range + 2 + TRF_ALARM_BITS, 64),
                               trf_rest_frac(precision, false)};
}

/* A word that honestly has the format `honest`. It is below 1.5 times its bound. */
static trf_value confined_word(trf_lowering *l, uint64_t slot, trf_format honest, int ring_bits) {
    const int64_t count = l->node->count;
    trf_vec halves[2];
    for (int party = 0; party < 2; party++)
        halves[party] = trf_vec_load(l->c, TRF_PARTY(party), slot, count);
    trf_confined word =
        l->protocol->from_halves(l->c, halves, count, honest.frac + honest.range, ring_bits);
    if (l->guarded)
        trf_guard_admit_client(l, &word);
    word.value.secret = true;
    return (trf_value){word.value, honest.frac, honest.range + 1, .boolean = ring_bits == 1};
}

/* An honest rest is at most half a step. Its product with a main word is not tested, and that word
 * may use up the guard's slack, so the rest gets a bound that it never passes. */
static trf_value confined_rest(trf_lowering *l, uint64_t slot, trf_halves_format format) {
    trf_format honest = {format.rest_fraction_bits, -format.fraction_bits - 1};
    trf_value rest = confined_word(l, slot, honest, format.ring_bits);
    rest.bound++;
    return rest;
}

trf_value trf_lower_halves(trf_lowering *l, uint64_t slot) {
    const trf_tensor *x = l->node;
    trf_halves_format format = trf_halves_format_of(x->kind, l->precision);
    trf_format honest = {format.fraction_bits, format.range};
    if (x->calibrated.given)
        honest.range = trf_least(honest.range, x->calibrated.range);
    if (honest.frac + honest.range < 0) {
        trf_record(l->c->error, TRF_ERROR_INPUT,
                   "the input '%s' is calibrated for values up to 2^%d, but clients give it in "
                   "steps of 2^-%d: raise the precision",
                   x->source->name, honest.range, honest.frac);
        return trf_fx_nothing(l, x->count);
    }
    trf_value value = confined_word(l, slot, honest, format.ring_bits);
    if (trf_choice_of(l, x)->width == TRF_SPLIT) {
        *trf_second_word(l, x) = confined_rest(l, slot + 1, format);
    } else if (x->source->with_rest && x->calibrated.given && x->calibrated.frac > value.frac) {
        trf_value rest = confined_rest(l, slot + 1, format);
        value = trf_fx_assume(trf_fx_add(l, value, rest), value.bound);
    }
    return value;
}
