#include "tables/boost_tree.h"

#include <math.h>
#include <string.h>

#include "base/integers.h"
#include "mpc_ops/ops.h"
#include "onnx/trees/perfect.h"
#include "tables/boost_ops.h"

/* Of a leaf and a margin, and of a row's gradient and Hessian as they are summed. */
enum { MARGIN_BOUND = 14, ROW_BOUND = 20 };

typedef struct tree {
    const trf_growing *in;
    trf_graph *graph;
    trf_tensor *bins;
    int64_t training_rows;
    double scale;               /* of gradients, Hessians and their sums, for more digits */
    trf_tensor *derivatives[2]; /* [1, training rows]: the gradients and the Hessians */
    /* By level, with a row for each node: */
    trf_tensor *chosen[TRF_PERFECT_MAX_DEPTH];     /* its split, one-hot */
    trf_tensor *went_right[TRF_PERFECT_MAX_DEPTH]; /* whether each row reaches its right child */
} tree;

static int64_t length_of(const trf_tensor *x, int axis) {
    return trf_tensor_shape(x).dims[axis];
}

static trf_tensor *part_of(trf_tensor *x, int axis, int64_t index) {
    return trf_slice(x, axis, index, index + 1, 1);
}

static trf_tensor *pair(trf_tensor *a, trf_tensor *b, int axis) {
    return trf_concat((trf_tensor *[]){a, b}, 2, axis);
}

/* One field of all tails, or of all splits, as a constant vector. */
#define FIELD(t, kind, name)                                                                       \
    field((t)->graph, &(t)->in->splits->kind##s->name, (size_t)(t)->in->splits->kind##_count,      \
          sizeof *(t)->in->splits->kind##s)

static trf_tensor *field(trf_graph *graph, const void *first, size_t count, size_t stride) {
    int64_t *values = trf_arena_alloc(&graph->arena, count, sizeof *values);
    for (size_t i = 0; values && i < count; i++)
        memcpy(&values[i], (const char *)first + i * stride, sizeof *values);
    return trf_constant(graph, TRF_SHAPE((int64_t)count), TRF_I64, values);
}

/* ---- Gradients and their sums ---- */

static void differentiate(tree *t) {
    const trf_growing *in = t->in;
    trf_tensor *mean = trf_slice(in->margins, 0, 0, t->training_rows, 1);
    trf_tensor *hessian = trf_broadcast_to(trf_number(t->graph, 1), TRF_SHAPE(t->training_rows));
    if (in->logistic) {
        mean = trf_sigmoid(trf_refine(trf_limited(mean, MARGIN_BOUND)));
        hessian = trf_mul(mean, trf_offset(trf_neg(mean), 1));
    }
    trf_tensor *both[] = {trf_sub(mean, in->target), hessian};
    const int scale_bits = trf_ceil_log2((int64_t)t->scale);
    for (int i = 0; i < 2; i++) {
        trf_tensor *x = trf_scale(both[i], t->scale);
        if (in->weights)
            x = trf_mul(trf_limited(x, MARGIN_BOUND + scale_bits), in->weights);
        x = trf_limited(x, in->logistic && !in->weights ? scale_bits + 1 : ROW_BOUND);
        /* Rounding must not take a Hessian below 0. */
        t->derivatives[i] = trf_reshape(i ? trf_relu(x) : x, TRF_SHAPE(1, -1));
    }
}

/* [nodes, 2, tails]: the sums of gradients and of Hessians over each node's rows in each tail.
 * `reached` is [nodes, rows], or NULL for the root. */
static trf_tensor *sum_tails(const tree *t, trf_tensor *reached) {
    const int64_t nodes = reached ? length_of(reached, 0) : 1;
    trf_tensor *rows = reached ? trf_slice(reached, 1, 0, t->training_rows, 1) : NULL, *masked[2];
    for (int i = 0; i < 2; i++) {
        masked[i] = reached ? trf_mul(rows, t->derivatives[i]) : t->derivatives[i];
        masked[i] = trf_reshape(masked[i], TRF_SHAPE(nodes, 1, -1));
    }
    trf_tensor *values = trf_reshape(pair(masked[0], masked[1], 1), TRF_SHAPE(2 * nodes, -1));
    trf_tensor *column = FIELD(t, tail, column), *first = FIELD(t, tail, first);
    trf_tensor *sums = trf_tail_sums(values, t->bins, column, first, t->in->splits->bits);
    return trf_reshape(sums, TRF_SHAPE(nodes, 2, -1));
}

/* [2 sides, nodes, 2, splits]: those sums on the left and on the right of each split. */
static trf_tensor *sum_sides(const tree *t, trf_tensor *tails) {
    trf_tensor *right = trf_gather(tails, FIELD(t, split, tail), 2);
    right = trf_sub(right, trf_gather(tails, FIELD(t, split, end_tail), 2));
    trf_tensor *left = trf_sub(part_of(tails, 2, TRF_TAIL_OF_ALL), right);
    return trf_reshape(pair(left, right, 0), TRF_SHAPE(2, length_of(tails, 0), 2, -1));
}

/* A sum of Hessians plus lambda, which is never 0. */
static trf_tensor *penalized(const tree *t, trf_tensor *hessian) {
    trf_tensor *lambda = trf_scale(t->in->lambda, t->scale);
    return trf_add(hessian, trf_offset(lambda, ldexp(1, TRF_LEAST_HESSIAN)));
}

/* ---- Splits ---- */

/* A split with too light a side scores 0, and so loses to split 0, which is none. */
static trf_tensor *choose(const tree *t, trf_tensor *sides) {
    const double tolerance = 1 - 0x1p-14;
    const trf_shape shape = TRF_SHAPE(2, length_of(sides, 1), length_of(sides, 3));
    trf_tensor *g = trf_reshape(part_of(sides, 2, 0), shape);
    trf_tensor *h = trf_reshape(part_of(sides, 2, 1), shape);
    trf_tensor *heavy = trf_greater(h, trf_scale(t->in->min_child_weight, t->scale * tolerance));
    trf_tensor *allowed = trf_and(part_of(heavy, 0, 0), part_of(heavy, 0, 1));
    trf_tensor *is_none =
        trf_equal(trf_counting(t->graph, shape.dims[2]), trf_integer(t->graph, 0));
    g = trf_mul(trf_or(allowed, is_none), g);
    return trf_best_split(g, penalized(t, h));
}

/* [nodes, 1]: the entry of each node's split in a vector. */
static trf_tensor *entry(trf_tensor *chosen, trf_tensor *vector) {
    return trf_matmul(chosen, trf_reshape(vector, TRF_SHAPE(-1, 1)));
}

/* [nodes, rows]: whether each row's bin in the column of each node's split reaches a bound. */
static trf_tensor *reaches(const tree *t, trf_tensor *columns, trf_tensor *bound) {
    return trf_not_negative(trf_sub(trf_matmul(columns, t->bins), bound), t->in->splits->bits);
}

/* [nodes, rows]: whether each node's split would send each row to the right. */
static trf_tensor *goes_right(const tree *t, trf_tensor *chosen) {
    const int64_t count = length_of(t->bins, 0);
    trf_tensor *column = trf_limited(entry(chosen, FIELD(t, split, column)), trf_ceil_log2(count));
    trf_tensor *columns = trf_one_hot(trf_reshape(column, TRF_SHAPE(-1)), count);
    trf_tensor *right = reaches(t, columns, entry(chosen, FIELD(t, split, first)));
    if (t->in->splits->all_open)
        return right;
    return trf_xor(right, reaches(t, columns, entry(chosen, FIELD(t, split, end))));
}

/* The rows of the next level, from those of the left and of the right children. */
static trf_tensor *interleave(trf_tensor *left, trf_tensor *right) {
    trf_shape shape = trf_tensor_shape(left);
    const trf_shape each = TRF_SHAPE(shape.dims[0], 1, -1);
    shape.dims[0] *= 2;
    return trf_reshape(pair(trf_reshape(left, each), trf_reshape(right, each), 1), shape);
}

/* Chooses all splits, and returns the leaves' sums, as [2 sides, nodes, 2]. */
static trf_tensor *grow(tree *t) {
    trf_tensor *tails = sum_tails(t, NULL), *reached = NULL;
    for (int level = 0;; level++) {
        trf_graph_layer(t->graph, "splits");
        trf_tensor *sides = sum_sides(t, tails);
        trf_tensor *chosen = t->chosen[level] = choose(t, sides);

        trf_graph_layer(t->graph, "routing");
        trf_tensor *right = goes_right(t, chosen);
        t->went_right[level] = right = level ? trf_and(reached, right) : right;
        if (level + 1 == t->in->depth) {
            trf_graph_layer(t->graph, "leaves");
            chosen = trf_reshape(chosen, TRF_SHAPE(length_of(chosen, 0), -1, 1));
            return trf_matmul(sides, chosen);
        }
        reached = interleave(level ? trf_xor(reached, right) : trf_not(right), right);

        trf_graph_layer(t->graph, "sums");
        trf_tensor *right_tails = sum_tails(t, right);
        tails = interleave(trf_sub(tails, right_tails), right_tails);
    }
}

/* ---- Leaves ---- */

static trf_tensor *leaves_of(const tree *t, trf_tensor *sums) {
    sums = interleave(trf_reshape(part_of(sums, 0, 0), TRF_SHAPE(-1, 2)),
                      trf_reshape(part_of(sums, 0, 1), TRF_SHAPE(-1, 2)));
    trf_tensor *step = trf_div(part_of(sums, 1, 0), penalized(t, part_of(sums, 1, 1)));
    return trf_scale(step, -t->in->learning_rate);
}

/* A row starts with the leftmost leaf. Each turn to the right changes that to the leftmost leaf of
 * the right child. */
static trf_tensor *predict(const tree *t, trf_tensor *leaves) {
    const int64_t count = length_of(leaves, 0);
    trf_tensor *sum = part_of(trf_reshape(leaves, TRF_SHAPE(-1)), 0, 0);
    for (int level = 0; level < t->in->depth; level++) {
        const int64_t below = count >> level;
        trf_tensor *change = trf_slice(leaves, 0, below / 2, count, below);
        change = trf_sub(change, trf_slice(leaves, 0, 0, count, below));
        sum = trf_add(sum, trf_sum(trf_mul(t->went_right[level], change), TRF_AXIS(0), false));
    }
    return sum;
}

trf_grown trf_grow_tree(const trf_growing *in) {
    enum { MOST_SCALE_BITS = 4, HEADROOM_BITS = 3 };
    tree t = {in, trf_tensor_graph(in->bins), .training_rows = length_of(in->target, 0)};
    const int room = TRF_SUM_BOUND - HEADROOM_BITS - trf_ceil_log2(t.training_rows);
    t.scale = ldexp(1, (int)trf_most(trf_least(room, MOST_SCALE_BITS), 0));
    t.bins = trf_limited(in->bins, in->splits->bits);

    trf_graph_layer(t.graph, "gradients");
    differentiate(&t);
    trf_graph_layer(t.graph, "sums");
    trf_tensor *leaves = trf_limited(leaves_of(&t, grow(&t)), MARGIN_BOUND);

    trf_grown out = {.leaves = trf_reshape(leaves, TRF_SHAPE(-1))};
    trf_tensor *chosen = trf_concat(t.chosen, (size_t)in->depth, 0);
    out.features = trf_matmul(chosen, FIELD(&t, split, feature));
    out.gaps_right = trf_matmul(chosen, FIELD(&t, split, gaps_right));
    out.thresholds = trf_matmul(chosen, trf_gather(in->thresholds, FIELD(&t, split, threshold), 0));
    trf_graph_layer(t.graph, "margins");
    out.margins = trf_limited(trf_add(in->margins, predict(&t, leaves)), MARGIN_BOUND);
    return out;
}
