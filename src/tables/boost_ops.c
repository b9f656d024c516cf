#include "tables/boost_ops.h"

#include <math.h>

#include "mpc_ops/fixed/functions.h"
#include "mpc_ops/fixed/tournament.h"
#include "mpc_ops/lowering.h"

/* ---- Bounds. The attribute is the bound. ---- */

/* To save a round, a narrowing may open all 64 bits. Here that would also widen the messages of the
 * many terms that x is a sum of, so the round is worth that much less. */
static trf_value limit(trf_lowering *l, trf_value x, int bound) {
    enum { TERMS = 32 };
    const int64_t round_bytes = l->c->round_bytes;
    l->c->round_bytes /= TERMS;
    x = trf_fx_narrow(l, trf_fx_limit(l, x, bound), l->format.frac);
    l->c->round_bytes = round_bytes;
    return x;
}

static trf_value limited_lower(trf_lowering *l, const trf_tensor *node) {
    return limit(l, trf_lazy_operand(l, 0), *(const int *)node->attributes);
}

trf_tensor *trf_limited(trf_tensor *x, int bound) {
    static const trf_op op = {.name = "limited", .flags = TRF_COARSE, .lower = limited_lower};
    return trf_elementwise(&op, TRF_INPUTS(x), trf_promote(x, x), &bound, sizeof bound);
}

static trf_value not_negative_lower(trf_lowering *l, const trf_tensor *node) {
    trf_value x = trf_fx_confirm(l, trf_lazy_operand(l, 0));
    return trf_fx_at_least(l, trf_fx_assume(x, *(const int *)node->attributes), 0, x.frac);
}

trf_tensor *trf_not_negative(trf_tensor *x, int bound) {
    static const trf_op op = {.name = "not_negative", .lower = not_negative_lower};
    return trf_elementwise(&op, TRF_INPUTS(x), TRF_BIT, &bound, sizeof bound);
}

/* ---- Sums over tails. The attribute is the bins' bits. ---- */

/* The matrix is made in blocks of rows, one after another, since making a word takes several. */
enum { BLOCK_WORDS = 1 << 20, MOST_BLOCKS = 64 };

/* A constant vector, once for each row. */
static trf_share for_each_row(trf_lowering *l, const trf_tensor *constant, int64_t rows) {
    const trf_view view = {2, 0, {{rows, 0}, {constant->count, 1}}};
    return trf_share_gather(l, trf_value_of(l, constant, 0, false).share, &view);
}

static trf_share as_number(trf_lowering *l, trf_value bits) {
    return trf_fx_round(l, trf_fx_number(l, bits), 0).share;
}

/* The block [rows, tails] from the row `start` on. `turn` is a number that the block before has
 * made, or nothing. Adding it to the bins, above the bits that are compared, makes this block wait.
 */
static trf_share block_of(trf_lowering *l, trf_share bins, int64_t start, int64_t rows,
                          trf_share *turn) {
    const trf_tensor *node = l->node, *column = node->inputs[2], *first = node->inputs[3];
    const int64_t *dims = node->inputs[1]->shape.dims, tails = column->count;
    const int width = *(const int *)node->attributes + 2;
    trf_circuit *c = l->c;

    bins = trf_share_gather(l, bins, &(trf_view){2, start, {{rows, 1}, {dims[0], dims[1]}}});
    if (turn->count) {
        trf_share each = trf_share_gather(l, *turn, &(trf_view){1, 0, {{bins.count, 0}}});
        bins = trf_share_add(l, bins, trf_share_times(l, each, (uint64_t)1 << width));
    }
    trf_vec row =
        trf_vec_with(c, TRF_OP_MUL, trf_vec_counter(c, 1, rows, tails), (uint64_t)dims[0]);
    trf_vec places = trf_vec_add(c, row, for_each_row(l, column, rows).words);
    bins = trf_share_take(l, bins, (trf_share){0}, places, rows * tails);

    trf_share excess = trf_share_sub(l, bins, for_each_row(l, first, rows));
    trf_value reaches = {trf_share_at_least(l, excess, 0, 0, width), .boolean = true};
    *turn = as_number(l, trf_fx_gather(l, reaches, &(trf_view){1, 0, {{1, 1}}}));
    return as_number(l, reaches);
}

static trf_value tail_sums_lower(trf_lowering *l, const trf_tensor *node) {
    const int64_t m = node->shape.dims[0], tails = node->shape.dims[1];
    const int64_t rows = node->inputs[0]->shape.dims[1];
    const int64_t blocks = trf_least(trf_divide_up(rows * tails, BLOCK_WORDS), MOST_BLOCKS);
    const int64_t length = trf_divide_up(rows, blocks);
    const trf_value values = trf_operand(l, 0), bins = trf_operand(l, 1);

    trf_value sums = {.frac = values.frac, .bound = values.bound + trf_ceil_log2(rows)};
    trf_share turn = {0};
    for (int64_t start = 0; start < rows; start += length) {
        const int64_t count = trf_least(length, rows - start);
        l->c->setup = true;
        trf_share block = block_of(l, bins.share, start, count, &turn);
        l->c->setup = false;
        const trf_contraction axes = {
            3, start, 0, {{m, rows, 0, tails}, {count, 1, tails, 0}, {tails, 0, 1, 1}}};
        trf_share part = trf_share_multiply(l, values.share, block, &axes);
        sums.share = start ? trf_share_add(l, sums.share, part) : part;
    }
    return limit(l, sums, TRF_SUM_BOUND);
}

trf_tensor *trf_tail_sums(trf_tensor *values, trf_tensor *bins, trf_tensor *column,
                          trf_tensor *first, int bits) {
    static const trf_op op = {.name = "tail_sums", .lower = tail_sums_lower};
    if (!TRF_USABLE(values, bins, column, first))
        return NULL;
    return trf_apply(&op, TRF_INPUTS(values, bins, column, first),
                     TRF_SHAPE(values->shape.dims[0], column->count), TRF_REAL, &bits, sizeof bits);
}

/* ---- The best split. g^2 would not fit a word, so a score is the square of g / sqrt(h). ---- */

enum {
    ROOT_BOUND = 14,     /* of g / sqrt(h) */
    ROOT_BITS = 15,      /* its fraction bits */
    SCORE_BITS = 22,     /* those of a score */
    RELATIVE_LEAD = -15, /* split 0 gets so many parts of its score on top, */
    ABSOLUTE_LEAD = -20  /* and so much more */
};

static trf_value scores_of(trf_lowering *l, const trf_tensor *node) {
    const trf_value g = trf_operand(l, 0), h = trf_operand(l, 1);
    const trf_format format = {TRF_ROOM - g.frac - ROOT_BOUND, -TRF_LEAST_HESSIAN / 2};
    trf_value inverse = trf_fx_power(l, h, -0.5, TRF_LEAST_HESSIAN, format);
    inverse = trf_fx_round(l, inverse, format.frac);
    trf_value root = trf_fx_round(l, trf_fx_multiply(l, g, inverse, NULL, ROOT_BOUND), ROOT_BITS);
    trf_value squares = trf_fx_safe_multiply(l, root, root, NULL, 2 * ROOT_BOUND);
    const trf_view both_sides = {2, 0, {{2, 0}, {node->count, 1}}};
    return trf_fx_round(l, trf_fx_scatter(l, squares, &both_sides, node->count), SCORE_BITS);
}

static trf_value best_split_lower(trf_lowering *l, const trf_tensor *node) {
    const int64_t nodes = node->shape.dims[0], splits = node->shape.dims[1];
    trf_value scores = scores_of(l, node);

    const trf_view firsts = {1, 0, {{nodes, splits}}};
    trf_value lead = trf_fx_shift(trf_fx_gather(l, scores, &firsts), RELATIVE_LEAD);
    lead = trf_fx_add(l, trf_fx_round(l, lead, SCORE_BITS),
                      trf_fx_constant(l, ldexp(1, ABSOLUTE_LEAD), SCORE_BITS, nodes));
    scores = trf_fx_add(l, scores, trf_fx_scatter(l, lead, &firsts, node->count));

    trf_tournament tournament;
    trf_fx_tournament(l, scores, (trf_lines){nodes, splits, 1}, SCORE_BITS, &tournament);
    return trf_fx_assume(trf_fx_trace_back(l, &tournament, trf_fx_constant(l, 1, 0, nodes)), 0);
}

trf_tensor *trf_best_split(trf_tensor *g, trf_tensor *h) {
    static const trf_op op = {.name = "best_split", .lower = best_split_lower};
    if (!TRF_USABLE(g, h))
        return NULL;
    return trf_apply(&op, TRF_INPUTS(g, h), TRF_SHAPE(g->shape.dims[1], g->shape.dims[2]),
                     TRF_INTEGER, NULL, 0);
}
