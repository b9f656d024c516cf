#include "mpc_ops/guard/doubt.h"

#include "base/integers.h"
#include "mpc_ops/guard/guard.h"

enum {
    RING_SIZE = TRF_ROOM + 1, /* the largest that a share holds without wrapping */
    COARSE_NOISE = 2,
    /* A test sees this many bits above its window, and the widest size plus its reach is fixed. */
    LEAST_REACH = 6,
    AMPLE_REACH = 12,
    MOST_REACH = 15,
    WIDEST_TEST = 59,
    MANY = 4096
};

static trf_doubt doubt_of(trf_value x) {
    return x.doubt && !x.doubt->settled ? *x.doubt : (trf_doubt){.size = x.frac + x.bound};
}

static trf_doubt *kept(trf_lowering *l, trf_doubt doubt) {
    if (!doubt.owed && !doubt.shadowed)
        return NULL;
    return trf_arena_copy(&l->c->arena, &doubt, 1, sizeof doubt);
}

trf_doubt *trf_doubt_owe(trf_lowering *l, trf_value x, bool loosely) {
    if (!l->guarded)
        return NULL;
    trf_doubt doubt = doubt_of(x);
    /* An input or a function's result may be anything. Among many sums of products, whose operands
     * are in range, one is seldom far out unless others are a little out. */
    bool anything =
        l->node->source || x.share.count < MANY || (doubt.owed && doubt.reach != LEAST_REACH);
    doubt.reach = !loosely ? 0 : anything ? MOST_REACH : LEAST_REACH;
    doubt.past_half = false;
    doubt.owed = true;
    return kept(l, doubt);
}

/* ---- Tests ---- */

/* Confirms that x has not wrapped, and returns its coarse copy. */
static trf_share compare_with_shadow(trf_lowering *l, trf_share x, const trf_doubt *doubt,
                                     trf_coarse_use use) {
    trf_share coarse = trf_share_coarse(l, x, TRF_SHADOW_SHIFT, use);
    trf_share rest = trf_share_sub(l, coarse, doubt->shadow);
    int noise = trf_most(doubt->noise, COARSE_NOISE) + 1;
    if (doubt->product)
        trf_guard_product(l, doubt->product, rest, doubt->negated, noise);
    else
        trf_guard_expect_small(l, rest, noise);
    return coarse;
}

static void test_range(trf_lowering *l, trf_share x, trf_range_test test) {
    bool few_values = test.reach && test.reach < AMPLE_REACH;
    trf_guard_expect_zero(l, trf_share_out_of_range(l, x, &test), few_values);
}

static void test_tightly(trf_lowering *l, trf_share x, int size, int reach, trf_coarse_use use) {
    int low = use == TRF_COARSE_RESCALED ? 0 : trf_most(size - 5, 0);
    test_range(l, x, (trf_range_test){size, true, low, reach});
}

/* A tight test without a reach takes the proven size down by one. Near the top of the ring, where
 * there is no room for a reach, it is repeated. */
trf_value trf_doubt_settle(trf_lowering *l, trf_value x, trf_coarse_use use) {
    trf_doubt doubt = doubt_of(x);
    if (doubt.owed)
        x.doubt->settled = true;
    x.doubt = NULL;
    int size = trf_most(trf_least(x.frac + x.bound, TRF_ROOM), 0), room = WIDEST_TEST - size;
    if (!doubt.owed || doubt.size <= size)
        return x;
    int known = trf_least(doubt.size, RING_SIZE);
    if (doubt.shadowed && room < AMPLE_REACH) {
        compare_with_shadow(l, x.share, &doubt, use);
        test_tightly(l, x.share, TRF_ROOM, 0, use);
        known = TRF_ROOM;
    }
    if (known > size + 1 && room >= LEAST_REACH) {
        int reach = trf_least(trf_most(known - size, LEAST_REACH), trf_least(room, MOST_REACH));
        test_tightly(l, x.share, size, reach, use);
        return x;
    }
    while (known > size)
        test_tightly(l, x.share, --known, 0, use);
    return x;
}

/* The loose test checks the very lift that `narrow` makes, and sends little of its own. An exact
 * protocol has no such lift, and must not fail at the very end of the range. */
int trf_doubt_settle_narrow(trf_lowering *l, trf_value *x, int shift) {
    trf_doubt doubt = doubt_of(*x);
    int size = x->frac + x->bound, needed = trf_most(doubt.size - size + 2, LEAST_REACH);
    int reach = trf_least(trf_least(doubt.reach, needed), WIDEST_TEST + 1 - size);
    bool exact = trf_share_protocol(l, x->share)->exact;
    if (doubt.size <= size || reach < LEAST_REACH || doubt.past_half || exact) {
        *x = trf_doubt_settle(l, *x, exact ? TRF_COARSE_RESCALED : TRF_COARSE_ALONE);
        return size + 1;
    }
    test_range(l, x->share, (trf_range_test){size - 1, false, shift, reach});
    x->doubt->settled = true;
    x->doubt = NULL;
    return size - 1;
}

/* ---- Passing doubts on ---- */

static trf_doubt settled(trf_lowering *l, trf_value x) {
    return doubt_of(trf_doubt_settle(l, x, TRF_COARSE_ALONE));
}

/* The doubt of x * 2^lift, with a shadow. */
static trf_doubt shadowed(trf_lowering *l, trf_value x, int lift) {
    trf_doubt doubt = doubt_of(x);
    if (doubt.shadowed && !lift)
        return doubt;
    if (doubt.size >= RING_SIZE)
        doubt = settled(l, x);
    int shift = TRF_SHADOW_SHIFT - lift;
    doubt.shadow = shift > 0 ? trf_share_coarse(l, x.share, shift, TRF_COARSE_ALONE)
                             : trf_share_times(l, x.share, shift > -64 ? 1ULL << -shift : 0);
    doubt.shadowed = true;
    doubt.noise = COARSE_NOISE;
    doubt.size += lift;
    return doubt;
}

/* The same doubt, once its product has been checked and has joined its shadow. */
static trf_doubt without_product(trf_lowering *l, trf_value x, trf_doubt doubt) {
    if (doubt.product) {
        doubt.shadow = compare_with_shadow(l, x.share, &doubt, TRF_COARSE_ALONE);
        doubt.noise = COARSE_NOISE;
        doubt.product = NULL;
    }
    return doubt;
}

trf_doubt *trf_doubt_product(trf_lowering *l, trf_value product, trf_value x, trf_value y,
                             const trf_contraction *axes) {
    int size = product.frac + product.bound;
    if (!l->guarded || size <= RING_SIZE)
        return NULL;
    return kept(l, (trf_doubt){.size = size,
                               .shadowed = true,
                               .shadow = trf_share_public(TRF_ZERO, product.share.count),
                               .product = trf_claim_product(l, x, y, axes)});
}

/* The log of x's largest size in a run that plaintext mode accepts. */
static int accepted_bound(trf_value x, trf_doubt doubt) {
    return x.bound - (doubt.owed && doubt.reach && !doubt.past_half);
}

trf_doubt *trf_doubt_sum(trf_lowering *l, trf_value x, trf_value y, bool subtract) {
    if (!l->guarded)
        return NULL;
    int frac = trf_most(x.frac, y.frac);
    trf_doubt a = doubt_of(x), b = doubt_of(y);
    trf_doubt sum = {.size = trf_most(a.size + frac - x.frac, b.size + frac - y.frac) + 1,
                     .owed = a.owed || b.owed,
                     .reach = !a.owed                         ? b.reach
                              : !b.owed || a.reach == b.reach ? a.reach
                                                              : 0};
    sum.past_half =
        trf_most(accepted_bound(x, a), accepted_bound(y, b)) == trf_most(x.bound, y.bound);
    if (sum.size <= RING_SIZE)
        return kept(l, sum);
    a = shadowed(l, x, frac - x.frac);
    b = shadowed(l, y, frac - y.frac);
    if (a.product)
        b = without_product(l, y, b);
    sum.size = trf_most(trf_most(a.size, b.size) + 1, RING_SIZE + 1);
    sum.shadowed = true;
    sum.shadow = (subtract ? trf_share_sub : trf_share_add)(l, a.shadow, b.shadow);
    sum.noise = trf_most(a.noise, b.noise) + (a.noise == b.noise);
    sum.product = a.product ? a.product : b.product;
    sum.negated = a.product ? a.negated : b.negated != subtract;
    return kept(l, sum);
}

trf_doubt *trf_doubt_times(trf_lowering *l, trf_value x, int64_t factor) {
    trf_doubt doubt = doubt_of(x);
    int growth = trf_bound_of((double)factor);
    if (growth && doubt.size + growth > TRF_ROOM)
        doubt = settled(l, x);
    doubt.size += growth;
    doubt.reach = growth ? 0 : doubt.reach;
    if (doubt.shadowed)
        doubt.shadow = trf_share_times(l, doubt.shadow, (uint64_t)factor);
    doubt.negated ^= factor < 0;
    return kept(l, doubt);
}

trf_doubt *trf_doubt_gather(trf_lowering *l, trf_value x, const trf_view *view) {
    if (trf_view_is_identity(view, x.share.count))
        return x.doubt;
    trf_doubt doubt = doubt_of(x);
    if (doubt.product || trf_view_count(view) > x.share.count)
        doubt = settled(l, x);
    if (doubt.shadowed)
        doubt.shadow = trf_share_gather(l, doubt.shadow, view);
    return kept(l, doubt);
}

trf_doubt *trf_doubt_scatter(trf_lowering *l, trf_value x, const trf_view *view, int64_t count,
                             int growth) {
    if (!l->guarded)
        return NULL;
    trf_doubt doubt = doubt_of(x);
    if (doubt.size + growth > RING_SIZE) {
        doubt = without_product(l, x, shadowed(l, x, 0));
        doubt.shadow = trf_share_scatter(l, &doubt.shadow, view, 1, count);
        doubt.noise += growth;
        doubt.size = trf_most(doubt.size, RING_SIZE + 1 - growth);
    }
    doubt.size += growth;
    doubt.reach = 0;
    return kept(l, doubt);
}
