/* Division by a root mean square: the heart of layer, group and batch normalization. */
#include <math.h>

#include "mpc_ops/fixed/functions.h"
#include "mpc_ops/lowering.h"
#include "mpc_ops/ops.h"

/* The mean square has its own format, wide enough for deviations from 0.002 to 16384. */
enum {
    HIGH_BITS = 7,
    SQUARE_FRAC = 29,
    SQUARE_RANGE = 28,
    WIDEST_RADICAND = TRF_ROOM - 1,
    INVERSE_EXTRA = 12,
    MOST_INVERSE_FRAC = 36
};

static trf_lines rows_of(const trf_tensor *node) {
    return trf_lines_of(node->shape, node->shape.rank - 1);
}

static void rms_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    int64_t size = rows_of(node).size;
    for (int64_t first = 0; first < node->count; first += size) {
        double sum = 0;
        for (int64_t i = first; i < first + size; i++)
            sum += inputs[1][i] * inputs[1][i];
        double root = sqrt(sum / (double)size + *(const double *)node->attributes);
        for (int64_t i = first; i < first + size; i++)
            out[i] = inputs[0][i] / root;
    }
}

static trf_tensor *rms_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    double epsilon = *(const double *)node->attributes;
    trf_tensor *x = node->inputs[1];
    if (input == 0)
        return trf_rms_divide(upstream, x, epsilon);
    trf_tensor *unit = node->inputs[0] == x ? node : trf_rms_divide(x, x, epsilon);
    trf_tensor *along = trf_mean(trf_mul(upstream, node), TRF_AXIS(-1), true);
    return trf_rms_divide(trf_mul(unit, trf_neg(along)), x, epsilon);
}

static trf_contraction dots_of(trf_lines rows) {
    return (trf_contraction){
        2, 0, 0, {{rows.outer, rows.size, rows.size, 1}, {rows.size, 1, 1, 0}}};
}

/* With x = high + low, x^2 = high^2 + (x + high) low. The first sum is large but has few fraction
 * bits, and the second has many but is small, so both fit a word where their total would not. */
static trf_value mean_square(trf_lowering *l, trf_value x, trf_lines rows) {
    trf_contraction dot = dots_of(rows);
    double share = 1 / (double)rows.size;
    int whole = 2 * x.bound + trf_ceil_log2(rows.size);
    if (x.narrow && 2 * x.frac + whole < TRF_ROOM && 2 * x.bound < SQUARE_RANGE) {
        trf_value sum = trf_fx_narrow(l, trf_fx_safe_multiply(l, x, x, &dot, whole), 2 * x.frac);
        return trf_fx_assume(trf_fx_scale(l, sum, share, SQUARE_FRAC), 2 * x.bound + 1);
    }
    if (x.narrow)
        x = trf_fx_limit(l, x, TRF_ROOM - 2 * l->precision);
    x = trf_fx_round(l, x, l->precision);
    /* Narrowing need not wait for the end of x's own truncation, but sends some 32 bytes more. */
    bool few = 32 * x.share.count <= l->c->round_bytes;
    trf_value high = (few ? trf_fx_narrow : trf_fx_round)(l, x, HIGH_BITS);
    trf_value low = trf_fx_assume(trf_fx_sub(l, x, high), -HIGH_BITS);
    trf_value coarse = trf_fx_multiply(l, high, high, &dot, TRF_ROOM - 2 * HIGH_BITS);
    /* Once the first sum is in range, so is the second, unless the rows are very long. */
    int range = TRF_ROOM - 2 * x.frac, most = SQUARE_RANGE / 2 + 1 - HIGH_BITS;
    bool safe = most + trf_ceil_log2(rows.size) <= range;
    trf_value rest = (safe ? trf_fx_safe_multiply : trf_fx_multiply)(l, trf_fx_add(l, x, high), low,
                                                                     &dot, range);
    coarse.nonnegative = true;
    trf_fx_require(l, coarse, 0, ldexp((double)rows.size, SQUARE_RANGE),
                   "needs a root mean square of at most 2^14");
    coarse = trf_fx_scale(l, coarse, share, SQUARE_FRAC);
    rest = trf_fx_scale(l, rest, share, SQUARE_FRAC);
    return trf_fx_assume(trf_fx_add(l, coarse, rest), SQUARE_RANGE);
}

/* The mean square plus epsilon, times a `ratio` of at least 1/2 and at most 1. Where the sum of the
 * squares is short enough, that saves its division by the row's length. */
static trf_value radicand(trf_lowering *l, trf_value x, trf_lines rows, double epsilon,
                          double *ratio) {
    const int levels = trf_ceil_log2(rows.size), frac = 2 * x.frac + levels;
    const int bound = (int)fmax(2 * x.bound, trf_bound_of(epsilon)) + 1;
    trf_value square;
    *ratio = 1;
    if (x.narrow && frac >= SQUARE_FRAC && frac + bound <= WIDEST_RADICAND &&
        bound <= SQUARE_RANGE) {
        const trf_contraction dot = dots_of(rows);
        square = trf_fx_safe_multiply(l, x, x, &dot, 2 * x.bound + levels);
        square = trf_fx_shift(square, -levels);
        *ratio = ldexp((double)rows.size, -levels);
        square = trf_fx_add(l, square, trf_fx_constant(l, epsilon * *ratio, frac, rows.outer));
        square.bound = bound;
        return square;
    }
    square = mean_square(l, x, rows);
    square = trf_fx_add(l, square, trf_fx_constant(l, epsilon, SQUARE_FRAC, rows.outer));
    return trf_fx_assume(square, SQUARE_RANGE);
}

static trf_value rms_lower(trf_lowering *l, const trf_tensor *node) {
    trf_lines rows = rows_of(node);
    trf_value t = trf_operand(l, 0), x = trf_operand(l, 1);
    /* Two units more than rounding can take away keep the sum above zero. */
    double epsilon = fmax(*(const double *)node->attributes, ldexp(4, -SQUARE_FRAC));
    double ratio;
    trf_value square = radicand(l, x, rows, epsilon, &ratio);

    bool by_itself = node->inputs[0] == node->inputs[1];
    int range = by_itself ? trf_ceil_log2(rows.size) / 2 + 1 : l->format.range;
    int frac = TRF_ROOM - t.frac - range, least = trf_bound_of(epsilon) - 2;
    int enough = l->narrow ? l->format.frac + t.bound : l->precision + INVERSE_EXTRA;
    frac = (int)fmin(frac, fmin(enough, MOST_INVERSE_FRAC));
    trf_value inverse = trf_fx_scaled_power(l, square, sqrt(ratio), -0.5, least,
                                            (trf_format){frac, SQUARE_FRAC / 2});
    trf_view spread = trf_view_along(rows);
    inverse = trf_fx_gather(l, trf_fx_round(l, inverse, frac), &spread);
    return (by_itself ? trf_fx_safe_multiply : trf_fx_multiply)(l, t, inverse, NULL, range);
}

static trf_value mean_square_lower(trf_lowering *l, const trf_tensor *node) {
    return mean_square(l, trf_operand(l, 0), rows_of(node->inputs[0]));
}

trf_tensor *trf_mean_square(trf_tensor *x) {
    static const trf_op op = {.name = "mean_square", .lower = mean_square_lower};
    return trf_composite(&op, TRF_INPUTS(x), trf_mean(trf_mul(x, x), TRF_AXIS(-1), true), NULL, 0);
}

bool trf_check_epsilon(trf_graph *graph, double epsilon) {
    bool valid = epsilon >= 0 && epsilon <= 1 << 20;
    if (!valid)
        trf_refuse(graph, "normalization: epsilon must be between 0 and 2^20");
    return valid;
}

trf_tensor *trf_rms_divide(trf_tensor *t, trf_tensor *x, double epsilon) {
    static const trf_op op = {"rms_divide", TRF_NARROW,   NULL,
                              rms_evaluate, rms_gradient, rms_lower};
    if (x && !trf_check_epsilon(x->graph, epsilon))
        return NULL;
    return trf_apply(&op, TRF_INPUTS(t, x), trf_tensor_shape(x), TRF_REAL, &epsilon,
                     sizeof epsilon);
}

static trf_tensor *normalize(const trf_op *op, trf_tensor *x, int axis, double epsilon,
                             bool centre) {
    if (!trf_find_axis(x, op->name, &axis))
        return NULL;
    trf_tensor *rows =
        trf_reshape(trf_cast(x, TRF_REAL), TRF_SHAPE(trf_lines_of(x->shape, axis).outer, -1));
    if (centre)
        rows = trf_sub(rows, trf_mean(rows, TRF_AXIS(1), true));
    trf_tensor *expansion = trf_reshape(trf_rms_divide(rows, rows, epsilon), x->shape);
    return trf_composite(op, TRF_INPUTS(x), expansion, NULL, 0);
}

trf_tensor *trf_standardize(trf_tensor *x, int axis, double epsilon) {
    static const trf_op op = {.name = "standardize"};
    return normalize(&op, x, axis, epsilon, true);
}

trf_tensor *trf_rms_normalize(trf_tensor *x, int axis, double epsilon) {
    static const trf_op op = {.name = "rms_normalize"};
    return normalize(&op, x, axis, epsilon, false);
}
