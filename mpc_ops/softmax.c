/* Softmax and its logarithm. The attribute is the axis. On one input they share all of their
 * traffic up to the sums of the exponentials. */
#include "mpc_ops/softmax.h"

#include <math.h>
#include <string.h>

#include "base/integers.h"
#include "mpc_ops/fixed/functions.h"
#include "mpc_ops/fixed/tournament.h"
#include "mpc_ops/lowering.h"

/* The shift need only be near the maximum: it is that of a copy with two fraction bits. The
 * exponentials get extra bits, so that many small ones still add up. */
enum { SEARCH_BITS = 2, EXTRA_BITS = 6 };

typedef struct exponentials {
    trf_value shifted, each, sum; /* the sum is more than 1/2 */
    trf_view spread;
} exponentials;

typedef struct trf_quotient {
    const trf_tensor *softmax;
    trf_lines lines;
    trf_value each, inverse;
} trf_quotient;

/* The bits that a typical probability has in a narrow format. */
static int relative_bits(const trf_lowering *l, trf_lines lines) {
    return l->format.frac - trf_ceil_log2(lines.size) / 2 + 1;
}

static trf_lines lines_of(const trf_tensor *node) {
    return trf_lines_of(node->shape, *(const int *)node->attributes);
}

static exponentials exponentials_of(trf_lowering *l, const trf_tensor *node) {
    trf_lines lines = lines_of(node);
    int levels = trf_ceil_log2(lines.size), room = TRF_ROOM - 5 - levels;
    trf_value x = trf_operand(l, 0);
    trf_tournament t;
    trf_fx_tournament(l, trf_fx_narrow(l, x, SEARCH_BITS), lines, SEARCH_BITS, &t);
    exponentials e = {.spread = trf_view_along(lines)};
    trf_value largest = trf_fx_round(l, t.winner, t.winner.frac);
    e.shifted = trf_fx_sub(l, x, trf_fx_gather(l, largest, &e.spread));
    /* A narrow sum needs a bit for each level, or its terms' errors could take it below 1/2. */
    int frac = l->narrow ? (int)fmax(l->format.frac, levels + 3) : l->precision + EXTRA_BITS;
    frac = trf_least(frac, room);
    if (l->narrow) {
        e.each = trf_fx_narrow_exp_small(l, e.shifted, frac, (int)fmax(relative_bits(l, lines), 6));
        e.each = trf_fx_narrow(l, trf_fx_assume(e.each, 1), frac);
    } else {
        e.each = trf_fx_exp_small(l, e.shifted, frac);
    }
    e.sum = trf_fx_scatter(l, e.each, &e.spread, lines.outer * lines.inner);
    return e;
}

static trf_value softmax_lower(trf_lowering *l, const trf_tensor *node) {
    exponentials e = exponentials_of(l, node);
    int frac = (l->narrow ? e.each.frac : l->precision) + e.sum.bound,
        room = TRF_ROOM - e.each.frac;
    trf_format format = {trf_least(frac, room), 0};
    trf_value inverse = trf_fx_round(l, trf_fx_power(l, e.sum, -1, -1, format), format.frac);
    e.each = trf_fx_round(l, e.each, e.each.frac);
    /* A probability may pass 1 by its error, which the product's spare bit allows for. */
    inverse = trf_fx_assume(inverse, 0);
    trf_value y = trf_fx_safe_multiply(l, trf_fx_assume(e.each, 0),
                                       trf_fx_gather(l, inverse, &e.spread), NULL, 0);
    const trf_quotient q = {node, lines_of(node), e.each, inverse};
    y.quotient = l->narrow ? trf_arena_copy(&l->c->arena, &q, 1, sizeof q) : NULL;
    return y;
}

/* Whether each result sums over one whole line. If so, `spread` gives it that line's number. */
static bool sums_lines(const trf_contraction *axes, trf_lines lines, trf_view *spread) {
    bool does = lines.inner == 1 && !axes->a_offset && trf_contraction_depth(axes) == lines.size;
    int64_t stride = trf_contraction_count(axes);
    for (const struct trf_contraction_axis *a = axes->axes; a < axes->axes + axes->rank; a++) {
        stride /= a->c ? a->size : 1;
        does &=
            a->c ? a->c == stride && a->a % lines.size == 0 : a->a == 1 && a->size == lines.size;
        if (a->c)
            trf_view_add(spread, a->size, a->a / lines.size);
    }
    return does && spread->rank;
}

bool trf_softmax_times(trf_lowering *l, trf_value y, const trf_contraction *axes,
                       trf_value *product) {
    const trf_tensor *x = trf_stand_in(l->node->inputs[0], TRF_TO_LOWER);
    while (strcmp(x->op->name, "reshape") == 0 && !x->values && !x->folded)
        x = trf_stand_in(x->inputs[0], TRF_TO_LOWER);
    const trf_quotient *q = l->values[x->id].quotient;
    trf_view spread = {0};
    if (!l->narrow || !axes || !q || q->softmax != x || !sums_lines(axes, q->lines, &spread))
        return false;
    const int bound = q->each.bound + y.bound + trf_ceil_log2(q->lines.size),
              frac = l->format.frac + 1;
    if (q->each.frac + y.frac + bound > TRF_ROOM || frac + q->inverse.frac + y.bound > TRF_ROOM)
        return false;
    trf_value sums = trf_fx_narrow(l, trf_fx_safe_multiply(l, q->each, y, axes, bound), frac);
    *product = trf_fx_safe_multiply(l, sums, trf_fx_gather(l, q->inverse, &spread), NULL, y.bound);
    return true;
}

static trf_value log_softmax_lower(trf_lowering *l, const trf_tensor *node) {
    exponentials e = exponentials_of(l, node);
    trf_value log_sum = trf_fx_round(l, trf_fx_log(l, e.sum, -1), l->format.frac);
    return trf_fx_sub(l, e.shifted, trf_fx_gather(l, log_sum, &e.spread));
}

static trf_axes axes_of(const trf_tensor *x, int axis) {
    return x->shape.rank ? TRF_AXIS(axis) : TRF_ALL_AXES;
}

static trf_tensor *softmax_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    static const trf_op op = {.name = "softmax_gradient"};
    trf_axes axes = axes_of(node->inputs[input], *(const int *)node->attributes);
    trf_tensor *along = trf_sum(trf_mul(upstream, node), axes, true);
    return trf_composite(&op, TRF_INPUTS(node, upstream), trf_mul(node, trf_sub(upstream, along)),
                         NULL, 0);
}

static trf_tensor *log_softmax_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    trf_tensor *x = node->inputs[input];
    int axis = *(const int *)node->attributes;
    return trf_sub(upstream,
                   trf_mul(trf_softmax(x, axis), trf_sum(upstream, axes_of(x, axis), true)));
}

static const trf_op softmax_op = {
    .name = "softmax", .flags = TRF_NARROW, .gradient = softmax_gradient, .lower = softmax_lower};
static const trf_op log_softmax_op = {
    .name = "log_softmax", .gradient = log_softmax_gradient, .lower = log_softmax_lower};

static trf_tensor *normalize(const trf_op *op, trf_tensor *x, int axis) {
    x = trf_cast(x, TRF_REAL);
    if (!x)
        return NULL;
    if (!x->shape.rank && (axis == 0 || axis == -1))
        axis = 0;
    else if (!trf_find_axis(x, op->name, &axis))
        return NULL;
    trf_axes axes = axes_of(x, axis);
    trf_tensor *shifted = trf_sub(x, trf_stop_gradient(trf_max(x, axes, true)));
    trf_tensor *each = trf_exp(shifted), *sum = trf_sum(each, axes, true);
    trf_tensor *expansion = op == &softmax_op ? trf_div(each, sum) : trf_sub(shifted, trf_log(sum));
    return trf_composite(op, TRF_INPUTS(x), expansion, &axis, sizeof axis);
}

trf_tensor *trf_softmax(trf_tensor *x, int axis) {
    return normalize(&softmax_op, x, axis);
}

trf_tensor *trf_log_softmax(trf_tensor *x, int axis) {
    return normalize(&log_softmax_op, x, axis);
}

trf_tensor *trf_masked_softmax(trf_tensor *x, trf_tensor *keep, int axis) {
    static const trf_op op = {.name = "masked_softmax"};
    trf_tensor *masked = trf_mask_low(trf_cast(x, TRF_REAL), keep);
    return trf_composite(&op, TRF_INPUTS(x, keep), trf_softmax(masked, axis), NULL, 0);
}
