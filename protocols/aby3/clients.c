/* Values that an outside client gives A and B in halves, and gets from them so.
 *
 * The client may choose its halves as it likes. They are lifted from their low bits, which bounds
 * the value, and then opened, so that no mask is of its choosing. */
#include "base/integers.h"
#include "protocols/aby3/aby3.h"

trf_confined trf_aby3_from_halves(trf_circuit *c, const trf_vec halves[2], int64_t count, int size,
                                  int ring_bits) {
    const trf_halves given = {{halves[TRF_A], halves[TRF_B]}};
    const int top = size + 2;
    trf_halves lifted = ring_bits == 1 ? given : trf_lift_halves(c, given, count, top);
    trf_confined y = {.value = trf_aby3_wrap(c, trf_settle(c, trf_as_parts(lifted, count)))};

    /* What the lift left out is a multiple of 2^top, and is tested a digit at a time. A digit comes
     * out right if those below it are 0, and else may be 1 too large. The last digit overlaps the
     * one before it: a short one would give that 1 a weight at which it can cancel a high bit. */
    trf_halves left_out;
    for (int p = TRF_A; p <= TRF_B; p++)
        left_out.of[p] = trf_vec_sub(c, given.of[p], lifted.of[p]);
    const int64_t last_low = trf_most(top, ring_bits - TRF_ALARM_BITS);
    for (int tested = top; tested < ring_bits; tested += TRF_ALARM_BITS) {
        const int low = (int)trf_least(tested, last_low);
        trf_secret digit = trf_as_parts(trf_divide_exactly(c, left_out, low), count);
        uint64_t weight = (uint64_t)1 << (63 - trf_least(ring_bits - low, TRF_ALARM_BITS));
        digit = trf_aby3_times(c, digit, trf_vec_word(c, weight));
        y.excess[y.excess_count++] = trf_aby3_wrap(c, digit);
    }
    return y;
}

/* A and B move a word that only they know from one half to the other. */
void trf_aby3_to_halves(trf_circuit *c, trf_share x, trf_vec halves[2]) {
    trf_secret parts = trf_aby3_as(c, trf_undouble(c, trf_aby3_unwrap(x)), TRF_PARTS);
    trf_halves own = trf_halves_of(c, parts);
    trf_vec moved = trf_vec_random(c, TRF_PARTY(TRF_A) | TRF_PARTY(TRF_B), x.count);
    halves[TRF_A] = trf_vec_add(c, own.of[TRF_A], moved);
    halves[TRF_B] = trf_vec_sub(c, own.of[TRF_B], moved);
}
