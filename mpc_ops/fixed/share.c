#include "mpc_ops/fixed/share.h"

#include "mpc_ops/fixed/value.h"

const trf_protocol *trf_share_protocol(const trf_lowering *l, trf_share x) {
    return x.secret ? l->protocol : &trf_plain;
}

static const trf_protocol *protocol_of_both(const trf_lowering *l, trf_share x, trf_share y) {
    return trf_share_protocol(l, x.secret ? x : y);
}

/* A result that is computed from `operand`, and perhaps from others. */
static trf_share from(trf_share result, trf_share operand) {
    result.secret |= operand.secret;
    result.mask_dependent |= operand.mask_dependent;
    return result;
}

/* The same for a primitive that an inexact protocol `may_blur`. */
static trf_share rounded_from(const trf_lowering *l, trf_share result, trf_share operand,
                              bool may_blur) {
    result.mask_dependent = may_blur && !trf_share_protocol(l, operand)->exact;
    return from(result, operand);
}

/* ---- Linear maps ---- */

trf_share trf_share_add(trf_lowering *l, trf_share x, trf_share y) {
    return from(from(protocol_of_both(l, x, y)->combine(l->c, TRF_OP_ADD, x, y), x), y);
}

trf_share trf_share_sub(trf_lowering *l, trf_share x, trf_share y) {
    return from(from(protocol_of_both(l, x, y)->combine(l->c, TRF_OP_SUB, x, y), x), y);
}

trf_share trf_share_times(trf_lowering *l, trf_share x, uint64_t word) {
    if (word == 1)
        return x;
    return from(trf_share_protocol(l, x)->times(l->c, x, trf_vec_word(l->c, word)), x);
}

trf_share trf_share_gather(trf_lowering *l, trf_share x, const trf_view *view) {
    if (trf_view_is_identity(view, x.count))
        return x;
    trf_share y = from(trf_share_protocol(l, x)->gather(l->c, x, view), x);
    if (y.count > x.count)
        y.broadcast =
            trf_arena_copy(&l->c->arena, &(trf_broadcast){x, *view}, 1, sizeof *y.broadcast);
    return y;
}

trf_share trf_share_take(trf_lowering *l, trf_share x, trf_share index, trf_vec positions,
                         int64_t count) {
    return from(from(trf_share_protocol(l, x)->take(l->c, x, positions, count), x), index);
}

trf_share trf_share_scatter(trf_lowering *l, const trf_share *parts, const trf_view *views,
                            size_t part_count, int64_t count) {
    trf_share all = {0};
    for (size_t i = 0; i < part_count; i++)
        all = from(all, parts[i]);
    return from(trf_share_protocol(l, all)->scatter(l->c, parts, views, part_count, count), all);
}

/* ---- Products and choices ---- */

trf_share trf_share_multiply(trf_lowering *l, trf_share x, trf_share y,
                             const trf_contraction *axes) {
    return from(from(protocol_of_both(l, x, y)->multiply(l->c, x, y, axes), x), y);
}

trf_share trf_share_select(trf_lowering *l, trf_share bit, trf_share x) {
    if (bit.secret)
        return from(from(l->protocol->select(l->c, bit, x), bit), x);
    return from(trf_share_protocol(l, x)->times(l->c, x, trf_vec_low(l->c, bit.words, 1)), x);
}

trf_share trf_share_all(trf_lowering *l, const trf_share *bits, int count) {
    if (count == 1)
        return *bits;
    trf_share all = trf_share_protocol(l, *bits)->and_bits(l->c, bits, count);
    for (int i = 0; i < count; i++)
        all = from(all, bits[i]);
    return all;
}

trf_share trf_share_and(trf_lowering *l, trf_share bit, trf_share other) {
    if (bit.secret && other.secret)
        return trf_share_all(l, (trf_share[]){bit, other}, 2);
    return bit.secret ? trf_share_select(l, other, bit) : trf_share_select(l, bit, other);
}

trf_share trf_share_lookup(trf_lowering *l, trf_share index, trf_share x, trf_lookup_shape shape,
                           bool back) {
    if (index.secret)
        return from(from(l->protocol->lookup(l->c, index, x, shape, back), index), x);
    trf_contraction axes = trf_lookup_axes(shape, back);
    return trf_share_multiply(l, trf_plain_one_hot(l->c, index, shape.rows), x, &axes);
}

/* ---- Primitives that round ---- */

trf_share trf_share_rescale(trf_lowering *l, trf_share x, uint64_t factor, int shift) {
    return rounded_from(l, trf_share_protocol(l, x)->rescale(l->c, x, factor, shift), x, shift > 0);
}

trf_share trf_share_narrow(trf_lowering *l, trf_share x, int shift, int size) {
    return rounded_from(l, trf_share_protocol(l, x)->narrow(l->c, x, shift, size), x, shift > 0);
}

trf_share trf_share_at_least(trf_lowering *l, trf_share x, int64_t bound, int low, int width) {
    trf_share bit = trf_share_protocol(l, x)->at_least(l->c, x, bound, low, width);
    return rounded_from(l, bit, x, low > 0);
}

trf_scaled trf_share_piecewise(trf_lowering *l, trf_share x, const trf_piecewise *function) {
    trf_scaled y = trf_share_protocol(l, x)->piecewise(l->c, x, function);
    y.share = rounded_from(l, y.share, x, true);
    return y;
}

void trf_share_leading_one(trf_lowering *l, trf_share x, const trf_size_table *table,
                           trf_share *columns) {
    trf_share_protocol(l, x)->leading_one(l->c, x, table, columns);
    for (int k = 0; k < table->table.columns; k++)
        columns[k] = rounded_from(l, columns[k], x, true);
}

/* ---- For the guard ---- */

trf_share trf_share_coarse(trf_lowering *l, trf_share x, int shift, trf_coarse_use use) {
    return from(trf_share_protocol(l, x)->coarse(l->c, x, shift, use), x);
}

trf_share trf_share_out_of_range(trf_lowering *l, trf_share x, const trf_range_test *test) {
    return from(trf_share_protocol(l, x)->out_of_range(l->c, x, test), x);
}

trf_share trf_share_hasten(trf_lowering *l, trf_share x) {
    return from(trf_share_protocol(l, x)->hasten(l->c, x), x);
}
