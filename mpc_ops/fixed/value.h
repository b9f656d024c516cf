/* Fixed-point arithmetic on shares. Each value carries its own scale and a bound on its size.
 *
 * Products and choices are left as they fall, with their extra fraction bits and whatever work the
 * protocol has put off, so that sums of them are truncated once. trf_fx_round finishes them.
 *
 * Plaintext mode refuses a value beyond its bound. On shares, the guard lets it pass only while it
 * is below twice that, so whatever relies on a bound must allow for one bit more. */
#ifndef TRF_MPC_OPS_FIXED_VALUE_H
#define TRF_MPC_OPS_FIXED_VALUE_H

#include "graph/node.h"
#include "mpc_ops/fixed/share.h"

/* A value's integer must stay within 2^60, which leaves its share a bit of slack. */
#define TRF_ROOM (TRF_SHARE_RANGE - 1)

typedef struct trf_value {
    trf_share share;  /* of the value times 2^frac */
    int frac, bound;  /* its size is at most 2^bound, give or take an approximation's error */
    bool boolean;     /* only the share's lowest bit counts */
    bool nonnegative; /* for certain */
    bool finished;    /* it is a sum of finished values, and so owes no work */
    bool narrow;      /* it is a calibrated tensor's, and trf_fx_narrow finishes it */
    int narrow_frac;  /* with so many fraction bits */
    struct trf_doubt *doubt; /* what the guard has yet to confirm of its size: see guard/doubt.h */
    const struct trf_quotient *quotient; /* what a softmax made it from: see softmax.h */
} trf_value;

/* What a node promises: `frac` fraction bits, and a size of at most 2^range. */
typedef struct trf_format {
    int frac, range;
} trf_format;

/* A condition that plaintext mode tests as it runs. */
typedef struct trf_check {
    const trf_tensor *node;
    const char *problem; /* NULL: the node leaves its range */
    int range;
    trf_vec failures; /* one word: how many elements fail */
} trf_check;

typedef struct trf_lowering {
    trf_circuit *c;
    const trf_protocol *protocol;
    int precision;
    trf_value *values;         /* by tensor */
    struct trf_widths *widths; /* set by trf_lowering_prepare */
    TRF_LIST(trf_check) checks;
    struct trf_guard *guard;
    bool guarded;           /* it tests values: not in plaintext mode, nor if it is turned off */
    const trf_tensor *node; /* the one being lowered */
    trf_format format;      /* its result's */
    bool narrow;            /* that is a calibrated one, and the operands keep theirs */
} trf_lowering;

/* The least b with |x| <= 2^b; very low for 0. */
int trf_bound_of(double x);

/* x * 2^frac, rounded to the nearest integer. It must fit 63 bits. */
uint64_t trf_encode(double x, int frac);

trf_value trf_fx_constant(trf_lowering *l, double x, int frac, int64_t count);

/* The same value, of which the caller knows that its size is at most 2^bound. */
trf_value trf_fx_assume(trf_value x, int bound);

/* x * 2^power, at no cost. */
trf_value trf_fx_shift(trf_value x, int power);

/* x with exactly `frac` fraction bits, ready for a product. The protocol does the rounding. */
trf_value trf_fx_round(trf_lowering *l, trf_value x, int frac);

/* The same from only the bits that the value's bound leaves, and to within 1.5 steps. It never adds
 * fraction bits. */
trf_value trf_fx_narrow(trf_lowering *l, trf_value x, int frac);

/* x * factor, as in trf_fx_round. The factor keeps up to 40 significant bits; fewer cost less
 * traffic. */
trf_value trf_fx_scale(trf_lowering *l, trf_value x, double factor, int frac);

/* x * factor for a whole factor, at no cost. The caller requires the result to be in `range`. */
trf_value trf_fx_times(trf_lowering *l, trf_value x, int64_t factor, int range);

/* These keep the larger number of fraction bits. The caller sees to it that the result fits. */
trf_value trf_fx_add(trf_lowering *l, trf_value x, trf_value y);
trf_value trf_fx_sub(trf_lowering *l, trf_value x, trf_value y);

/* x * y, element by element or by a contraction, where the result is at most 2^range in size.
 * Operands lose fraction bits first if the product would not fit. */
trf_value trf_fx_multiply(trf_lowering *l, trf_value x, trf_value y, const trf_contraction *axes,
                          int range);

/* The same where that range follows from mathematics, and needs no check. */
trf_value trf_fx_safe_multiply(trf_lowering *l, trf_value x, trf_value y,
                               const trf_contraction *axes, int range);

trf_value trf_fx_gather(trf_lowering *l, trf_value x, const trf_view *view);

/* Adds the elements of x into `count` places, as `view` says. */
trf_value trf_fx_scatter(trf_lowering *l, trf_value x, const trf_view *view, int64_t count);

/* The bits x >= bound. With fewer `frac` bits than x has, the comparison is cheaper, and may also
 * hold for x > bound - 2^-frac. */
trf_value trf_fx_at_least(trf_lowering *l, trf_value x, double bound, int frac);
trf_value trf_fx_not(trf_lowering *l, trf_value bit);

/* bit * x */
trf_value trf_fx_select(trf_lowering *l, trf_value bit, trf_value x);

/* A bit as the number 0 or 1. Any other value is returned as it is. */
trf_value trf_fx_number(trf_lowering *l, trf_value x);

/* Unless low <= x <= high, plaintext mode fails the run with `problem`, and the guard raises its
 * alarm. For a real x, the guard allows a hundredth more of a limit that is not next to zero. */
void trf_fx_require(trf_lowering *l, trf_value x, double low, double high, const char *problem);

/* The same for bits that must be clear, even if the guard is off. */
void trf_fx_forbid(trf_lowering *l, trf_value bits, const char *problem);

/* trf_fx_assume, which plaintext mode and the guard check. */
trf_value trf_fx_limit(trf_lowering *l, trf_value x, int bound);

/* The same check, after which the bound is one more. It costs least if trf_fx_narrow follows. */
trf_value trf_fx_limit_loosely(trf_lowering *l, trf_value x, int bound);

/* y, which is no larger than x, with x's bound. If the guard has not confirmed that, it tests y. */
trf_value trf_fx_bound_like(trf_lowering *l, trf_value y, trf_value x);

/* x, with all that the guard owed for it done. Only such a value's share may be used directly. */
trf_value trf_fx_confirm(trf_lowering *l, trf_value x);

#endif
