/* Step functions of an opened value, by comparison keys. They take no round of their own, but send
 * some 64 bytes for each bit of the value, and so are for short arrays.
 *
 * A key gives A and B halves of G(v) = [v < l] at any v. With x = m - l, modulo 2^bits,
 * [x < t] = G(m - t) - G(m) + [m < t]. */
#include "protocols/aby3/aby3.h"

int64_t trf_key_bytes(int bits) {
    return 2 * (8 * TRF_COMPARISON_WORDS(bits));
}

/* Sets out[w] to the halves of G times word w of the payload (1, weight), at `each` points a key.
 */
static void walk(trf_circuit *c, trf_vec l, trf_vec weight, trf_vec points, trf_walk_shape shape,
                 trf_halves out[2]) {
    const int64_t count = shape.count, all = count * shape.each;
    const trf_view places[] = {
        {1, 0, {{count, 1}}}, {1, count, {{count, 1}}}, {1, 2 * count, {{count, 1}}}};
    const trf_vec parts[] = {trf_vec_low(c, l, (int)shape.bits), trf_vec_word(c, 1), weight};
    trf_vec secrets = trf_vec_scatter(c, parts, places, 3, 3 * count), seeds[2];
    for (int p = TRF_A; p <= TRF_B; p++)
        seeds[p] = trf_vec_pad(c, TRF_PARTY(p) | TRF_PARTY(TRF_D), 2 * count,
                               trf_purpose(TRF_FOR_KEY, p, (trf_group){0, (int)shape.bits, false}),
                               secrets, TRF_ZERO);
    trf_vec keys = trf_vec_comparison_deal(c, secrets, seeds, (int)shape.bits);
    for (int p = TRF_A; p <= TRF_B; p++) {
        trf_vec got =
            trf_vec_send(c, keys, count * TRF_COMPARISON_WORDS(shape.bits), 64, TRF_D, p, false);
        shape.side = p;
        trf_vec both = trf_vec_comparison_walk(c, got, seeds[p], points, shape);
        for (int w = 0; w < 2; w++)
            out[w].of[p] = trf_vec_gather(c, both, &(trf_view){1, w * all, {{all, 1}}});
    }
}

trf_halves trf_key_borrow(trf_circuit *c, trf_masking x, int64_t count, int bits) {
    trf_halves out[2];
    walk(c, x.l, TRF_ZERO, x.m, (trf_walk_shape){count, 1, bits, 0}, out);
    return out[0];
}

trf_steps trf_key_steps(trf_circuit *c, trf_masking x, int64_t count, int bits,
                        const uint64_t *thresholds, int steps, trf_vec weight) {
    trf_view along = {2, 0, {{count, 0}, {steps, 1}}}, down = {2, 0, {{count, 1}, {steps, 0}}};
    trf_vec m = trf_vec_gather(c, trf_vec_low(c, x.m, bits), &down);
    trf_vec points =
        trf_vec_sub(c, m, trf_vec_gather(c, trf_vec_table(c, thresholds, steps), &along));
    trf_steps y = {count, steps, .m_below = trf_vec_with(c, TRF_OP_SHR, points, 63)};
    walk(c, x.l, weight, points, (trf_walk_shape){count, steps, bits, 0}, y.borrows);
    y.weight = trf_deal(c, weight, trf_words(count));
    return y;
}

/* The function is its last entry, plus a drop for each threshold that x is below. Threshold 0 takes
 * G(m) off for all of the others. */
trf_halves trf_steps_read(trf_circuit *c, const trf_steps *x, const uint64_t *entries,
                          bool weighted) {
    uint64_t drops[TRF_MAX_ROWS] = {entries[x->steps - 1] - entries[0]};
    for (int i = 1; i < x->steps; i++)
        drops[i] = entries[i - 1] - entries[i];
    const trf_contraction sum = {2, 0, 0, {{x->count, x->steps, 0, 1}, {x->steps, 1, 1, 0}}};
    trf_vec table = trf_vec_table(c, drops, x->steps);
    trf_vec at_m = trf_vec_contract(c, x->m_below, table, &sum);
    at_m = trf_vec_with(c, TRF_OP_ADD, at_m, entries[x->steps - 1]);
    trf_halves y = weighted ? x->weight : (trf_halves){{trf_vec_word(c, 1), TRF_ZERO}};
    for (int p = TRF_A; p <= TRF_B; p++) {
        trf_vec borrows = trf_vec_contract(c, x->borrows[weighted].of[p], table, &sum);
        y.of[p] = trf_vec_add(c, trf_vec_mul(c, y.of[p], at_m), borrows);
    }
    return y;
}
