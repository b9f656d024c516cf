/* What the guard knows of a value whose bound is a promise, and the tests that confirm it.
 *
 * A test waits until the value is used for more than a sum, so a product, its bias and a residual
 * are tested as one. Meanwhile the value's share may wrap around the ring. Its doubt then holds a
 * shadow, the true value with TRF_SHADOW_SHIFT fewer fraction bits, which wraps only much later.
 *
 * Sizes are those of integers: of the size s, the guard knows that it is below 2^(s + 1).
 * Without the guard, every function here does nothing and gives NULL. */
#ifndef TRF_MPC_OPS_GUARD_DOUBT_H
#define TRF_MPC_OPS_GUARD_DOUBT_H

#include "mpc_ops/guard/product.h"

typedef struct trf_doubt {
    int size;       /* that is proven */
    bool owed;      /* the value's bound needs a test */
    bool settled;   /* and has had it */
    int reach;      /* not 0: a loose test of half the bound will do, which should see so far */
    bool past_half; /* but not yet: a term has been added that may take the value beyond that */

    bool shadowed;
    trf_share shadow; /* without the product */
    int noise;        /* the shadow is within 2^noise */
    /* A term whose shadow is never made, since sums of the operands can stand in for it. */
    const trf_claimed_product *product;
    bool negated;
} trf_doubt;

/* x, once it is about to be given a bound below the proven one. */
trf_doubt *trf_doubt_owe(trf_lowering *l, trf_value x, bool loosely);

/* The doubts of results. Those of x and y are confirmed first if they cannot be passed on. */
trf_doubt *trf_doubt_product(trf_lowering *l, trf_value product, trf_value x, trf_value y,
                             const trf_contraction *axes);
trf_doubt *trf_doubt_sum(trf_lowering *l, trf_value x, trf_value y, bool subtract);
trf_doubt *trf_doubt_times(trf_lowering *l, trf_value x, int64_t factor);
trf_doubt *trf_doubt_gather(trf_lowering *l, trf_value x, const trf_view *view);
trf_doubt *trf_doubt_scatter(trf_lowering *l, trf_value x, const trf_view *view, int64_t count,
                             int growth);

/* Makes the tests that x is owed, and returns it without a doubt. */
trf_value trf_doubt_settle(trf_lowering *l, trf_value x, trf_coarse_use use);

/* The same before `narrow` with this shift. It returns the size that that must be given. */
int trf_doubt_settle_narrow(trf_lowering *l, trf_value *x, int shift);

#endif
