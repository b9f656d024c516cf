#include "mpc_ops/guard/product.h"

#include "base/integers.h"
#include "mpc_ops/guard/guard.h"

enum {
    FEWEST_COEFFICIENT_BITS = 4,
    MOST_COEFFICIENT_BITS = 8,
    /* The product of two operands' dropped bits, in the shadow's units. */
    DROPPED_NOISE = TRF_SHADOW_SHIFT + 4,
    /* A product with a digit has a coarse copy even if its operand is three times too large. */
    DIGIT_PRODUCT_SIZE = TRF_ROOM - 1,
    DIGIT_EXCESS = 2, /* a digit is what a coarse copy leaves, which may be three units */
    FEWEST_DIGIT_BITS = 4,
    ELEMENTS_A_SUM = 16 /* of an operand, from which digits are cheaper than its coarse copy */
};

/* One of a contraction's three arrays. */
typedef struct array {
    trf_share share;
    int size; /* of its integers, or of their noise */
    int64_t offset, strides[TRF_MAX_AXES];
    bool summed; /* and so larger than `size` says, if it is an operand */
} array;

struct trf_claimed_product {
    int64_t rank, lengths[TRF_MAX_AXES];
    array operands[2], result;
};

/* A product of elements is a contraction too. If an operand is a broadcast, it is read in place. */
static trf_contraction elementwise(trf_share *x, trf_share *y) {
    bool first = x->broadcast && !y->broadcast;
    trf_share *repeated = first ? x : y;
    trf_view view = {1, 0, {{x->count, 1}}};
    if (repeated->broadcast) {
        view = trf_view_simplify(&repeated->broadcast->view);
        *repeated = repeated->broadcast->source;
    }
    trf_contraction axes = {view.rank, first ? view.offset : 0, first ? 0 : view.offset, {{0}}};
    for (int64_t i = view.rank - 1, dense = 1; i >= 0; dense *= view.axes[i--].size) {
        int64_t own = view.axes[i].stride;
        axes.axes[i] = (struct trf_contraction_axis){view.axes[i].size, first ? own : dense,
                                                     first ? dense : own, dense};
    }
    return axes;
}

const trf_claimed_product *trf_claim_product(trf_lowering *l, trf_value x, trf_value y,
                                             const trf_contraction *axes) {
    trf_contraction all = axes ? *axes : elementwise(&x.share, &y.share);
    trf_claimed_product p = {all.rank,
                             .operands = {{x.share, x.frac + x.bound, all.a_offset, {0}, false},
                                          {y.share, y.frac + y.bound, all.b_offset, {0}, false}}};
    for (int i = 0; i < all.rank; i++) {
        p.lengths[i] = all.axes[i].size;
        p.operands[0].strides[i] = all.axes[i].a;
        p.operands[1].strides[i] = all.axes[i].b;
        p.result.strides[i] = all.axes[i].c;
    }
    return trf_arena_copy(&l->c->arena, &p, 1, sizeof p);
}

static bool is_of_setup(const trf_lowering *l, trf_share x) {
    return trf_share_protocol(l, x)->is_of_setup(l->c, x);
}

/* ---- Random sums ---- */

/* Sums x over the axes in the set `summed`, with a coefficient for each of their steps. */
static void sum_over(trf_lowering *l, const trf_claimed_product *p, array *x, unsigned summed,
                     trf_share coefficients) {
    trf_contraction axes = {.a_offset = x->offset};
    for (int i = 0; i < p->rank; i++)
        axes.rank += p->lengths[i] > 1 && (summed >> i & 1 || x->strides[i]);
    int64_t in_coefficients = 1, in_sums = 1;
    for (int64_t i = p->rank - 1, at = axes.rank; i >= 0; i--) {
        bool sums = summed >> i & 1;
        if (p->lengths[i] == 1 || !(sums || x->strides[i]))
            continue;
        axes.axes[--at] = (struct trf_contraction_axis){
            p->lengths[i], x->strides[i], sums ? in_coefficients : 0, sums ? 0 : in_sums};
        x->strides[i] = axes.axes[at].c;
        *(sums ? &in_coefficients : &in_sums) *= p->lengths[i];
    }
    x->share = trf_share_multiply(l, x->share, coefficients, &axes);
    x->offset = 0;
    x->summed = true;
}

/* Sums an operand and the result over the axes that the other operand lacks, with coefficients of
 * up to `bits` bits. An operand that has no room for such sums is left whole. */
static void sum_side(trf_lowering *l, trf_claimed_product *p, int side, int bits) {
    array *operand = &p->operands[side];
    unsigned summed = 0;
    int64_t count = 1;
    for (int i = 0; i < p->rank; i++)
        if (p->result.strides[i] && !p->operands[!side].strides[i]) {
            summed |= 1U << i;
            count *= p->lengths[i];
        }
    int growth = trf_guard_growth(count), room = TRF_ROOM - operand->size - growth;
    bits = trf_least(bits, room);
    /* The setup's draws are named by their order. A single row makes one too, so that a weight's
     * sums have the same names for any number of rows, and plans can lend them to each other. */
    if (count == 1 && is_of_setup(l, p->operands[!side].share))
        (void)trf_guard_coefficients(l, 1, FEWEST_COEFFICIENT_BITS, true);
    if (count == 1 || bits < FEWEST_COEFFICIENT_BITS)
        return;
    trf_share coefficients = trf_guard_coefficients(l, count, bits, true);
    sum_over(l, p, operand, summed, coefficients);
    sum_over(l, p, &p->result, summed, coefficients);
    p->result.size += bits + growth;
    for (int i = 0; i < p->rank; i++)
        p->lengths[i] = summed >> i & 1 ? 1 : p->lengths[i];
}

/* ---- The check ---- */

static trf_contraction contraction_of(const trf_claimed_product *p) {
    trf_contraction axes = {0, p->operands[0].offset, p->operands[1].offset, {{0}}};
    for (int i = 0; i < p->rank; i++)
        if (p->lengths[i] > 1)
            axes.axes[axes.rank++] =
                (struct trf_contraction_axis){p->lengths[i], p->operands[0].strides[i],
                                              p->operands[1].strides[i], p->result.strides[i]};
    return axes;
}

static bool is_elementwise(const trf_claimed_product *p, const trf_contraction *axes) {
    return axes->rank == 1 && axes->axes[0].a == 1 && axes->axes[0].b == 1 && axes->axes[0].c &&
           p->operands[0].share.count == axes->axes[0].size &&
           p->operands[1].share.count == axes->axes[0].size;
}

/* With a = high_a * 2^shift + low_a, and b alike, a b / 2^shift is a high_b + high_a low_b, and the
 * small product of the lows. */
static trf_share coarse_product(trf_lowering *l, trf_share a, trf_share b,
                                const trf_contraction *axes) {
    trf_coarse_use use = a.secret && b.secret ? TRF_COARSE_FACTOR : TRF_COARSE_RESCALED;
    if (use == TRF_COARSE_FACTOR) {
        a = trf_share_rescale(l, a, 1, 0);
        b = trf_share_rescale(l, b, 1, 0);
    }
    trf_share high_a = trf_share_coarse(l, a, TRF_SHADOW_SHIFT, use);
    trf_share high_b = trf_share_coarse(l, b, TRF_SHADOW_SHIFT, use);
    trf_share low_b = trf_share_sub(l, b, trf_share_times(l, high_b, 1 << TRF_SHADOW_SHIFT));
    trf_share first = trf_share_multiply(l, a, high_b, axes);
    return trf_share_add(l, first, trf_share_multiply(l, high_a, low_b, axes));
}

/* The same for a weight b, with no coarse copy of a. The setup cuts b's low bits into digits that
 * are too short for their products with a to wrap, and those few products are made coarse. */
static trf_share product_by_digits(trf_lowering *l, trf_share a, trf_share b,
                                   const trf_contraction *axes, int digit_bits) {
    const bool setup = l->c->setup;
    trf_share sum = {0};
    for (int place = 0, bits; place < TRF_SHADOW_SHIFT; place += bits) {
        bits = trf_least(digit_bits, TRF_SHADOW_SHIFT - place);
        l->c->setup = true;
        b = trf_share_rescale(l, b, 1, 0);
        trf_share above = trf_share_coarse(l, b, bits, TRF_COARSE_FACTOR);
        l->c->setup = setup;
        trf_share digit = trf_share_sub(l, b, trf_share_times(l, above, (uint64_t)1 << bits));
        trf_share term = trf_share_coarse(l, trf_share_multiply(l, a, digit, axes),
                                          TRF_SHADOW_SHIFT - place, TRF_COARSE_ALONE);
        sum = place ? trf_share_add(l, sum, term) : term;
        b = above;
    }
    return trf_share_add(l, sum, trf_share_multiply(l, a, b, axes));
}

/* The product divided by 2^TRF_SHADOW_SHIFT. Digits suit one row times a weight: such a row has not
 * been summed, and so has room to spare. */
static trf_share shadow_of(trf_lowering *l, const trf_claimed_product *p,
                           const trf_contraction *axes) {
    const bool weight_first = is_of_setup(l, p->operands[0].share);
    const array *a = &p->operands[weight_first], *b = &p->operands[!weight_first];
    int digit_bits =
        DIGIT_PRODUCT_SIZE - DIGIT_EXCESS - a->size - trf_ceil_log2(trf_contraction_depth(axes));
    if (a->share.secret && !a->summed && !is_of_setup(l, a->share) && is_of_setup(l, b->share) &&
        digit_bits >= FEWEST_DIGIT_BITS &&
        a->share.count >= ELEMENTS_A_SUM * trf_contraction_count(axes)) {
        const trf_contraction weight_last = weight_first ? trf_contraction_swap(axes) : *axes;
        return product_by_digits(l, a->share, b->share, &weight_last, digit_bits);
    }
    return coarse_product(l, p->operands[0].share, p->operands[1].share,
                          is_elementwise(p, axes) ? NULL : axes);
}

void trf_guard_product(trf_lowering *l, const trf_claimed_product *product, trf_share coarse,
                       bool negated, int noise) {
    trf_claimed_product p = *product;
    p.result.share = coarse;
    p.result.size = noise;
    /* Three sums, over rows, columns and what is left, share the room above the noise. */
    int bits = (TRF_RESIDUAL_SIZE - noise - trf_guard_growth(coarse.count) - 7) / 3;
    for (int side = 0; side < 2; side++)
        sum_side(l, &p, side, trf_least(bits, MOST_COEFFICIENT_BITS));

    trf_contraction axes = contraction_of(&p);
    trf_share right = shadow_of(l, &p, &axes);
    int dropped = DROPPED_NOISE + trf_ceil_log2(trf_contraction_depth(&axes));
    trf_share residuals = (negated ? trf_share_add : trf_share_sub)(l, p.result.share, right);
    trf_guard_expect_small(l, residuals, (trf_most(dropped, p.result.size)) + 1);
}
