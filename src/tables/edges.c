#include "tables/edges.h"

#include <math.h>
#include <stdlib.h>

#include "base/compare.h"
#include "base/float_order.h"
#include "base/integers.h"
#include "mpc_ops/ops.h"
#include "tables/boost_ops.h"
#include "tables/lines.h"

enum { DIFFERENCE_BOUND = 16 }; /* of two keys */

double trf_bin_key(double number) {
    int64_t key = isnan(number) ? trf_float_rank(INFINITY) + 1 : trf_float_rank((float)number);
    return ldexp((double)key, -TRF_KEY_SHIFT);
}

/* ---- By one owner ---- */

void trf_cut_column(double *keys, int64_t count, int64_t bins, double *least, double *sizes) {
    const double infinite = trf_bin_key(INFINITY);
    qsort(keys, (size_t)count, sizeof *keys, trf_compare_doubles);
    while (count && keys[count - 1] > infinite)
        count--;
    int64_t distinct = count > 0, second = 0, last = 0; /* where those two values start */
    for (int64_t i = 1; i < count; i++)
        if (keys[i] > keys[i - 1]) {
            second = ++distinct == 2 ? i : second;
            last = i;
        }
    for (int64_t bin = 0; bin < bins; bin++) {
        least[bin] = infinite;
        sizes[bin] = 0;
    }
    for (int64_t i = 0, bin = -1, mark = 1; i < count; i++) {
        while (mark < bins && keys[second + mark * (last - second) / bins] < keys[i])
            mark++;
        bool is_marked = mark < bins && keys[second + mark * (last - second) / bins] == keys[i];
        if (!i || (keys[i] > keys[i - 1] && (distinct <= bins + 1 ? bin + 1 < bins : is_marked)))
            least[++bin] = keys[i];
        sizes[bin]++;
    }
}

int64_t trf_bin_of(double key, const double *edges, int64_t count) {
    int64_t bin = key == trf_bin_key(NAN);
    for (int64_t i = 0; i < count; i++)
        bin += key >= edges[i];
    return bin;
}

/* ---- On shares. Each row of a tensor is a column of the table. ---- */

static trf_tensor *running_sums(trf_tensor *x) {
    for (int64_t places = 1; places < trf_tensor_shape(x).dims[1]; places *= 2)
        x = trf_add(x, trf_shift_right(x, places));
    return x;
}

static trf_tensor *sum_where(trf_tensor *condition, trf_tensor *x) {
    return trf_sum(trf_mul(condition, x), TRF_AXIS(1), true);
}

/* x with `count` copies of a key after each row. */
static trf_tensor *followed_by(trf_tensor *x, double key, int64_t count) {
    if (!x || !count)
        return x;
    trf_tensor *copies =
        trf_broadcast_to(trf_number(x->graph, key), TRF_SHAPE(x->shape.dims[0], count));
    return trf_concat(TRF_INPUTS(x, copies), 1);
}

static trf_tensor *with_last_axis(trf_tensor *x) {
    return trf_reshape(x, TRF_SHAPE(trf_tensor_shape(x).dims[0], -1, 1));
}

static trf_tensor *with_middle_axis(trf_tensor *x) {
    return trf_reshape(x, TRF_SHAPE(trf_tensor_shape(x).dims[0], 1, -1));
}

/* The pieces are sorted, and each gets a position: its key's rank if the column has few, and else
 * the cells up to its end. An edge is the first key whose position passes a mark. */
trf_tensor *trf_joint_edges(trf_tensor *least, trf_tensor *sizes, int64_t bins) {
    if (!TRF_USABLE(least, sizes))
        return NULL;
    trf_graph *graph = least->graph;
    trf_tensor *infinite = trf_number(graph, trf_bin_key(INFINITY));
    trf_tensor *keys = trf_sort(least, 1, false);
    sizes = trf_sort_by(sizes, least, 1, false);
    trf_tensor *next = followed_by(trf_slice(keys, 1, 1, INT64_MAX, 1), trf_bin_key(INFINITY), 1);
    trf_tensor *rises = trf_and(trf_less(keys, next), trf_less(next, infinite));
    trf_tensor *ranks = trf_shift_right(running_sums(trf_cast(rises, TRF_INTEGER)), 1);
    trf_tensor *top_rank = trf_slice(ranks, 1, -1, INT64_MAX, 1);

    trf_tensor *second = sum_where(trf_less(ranks, trf_integer(graph, 1)), sizes);
    trf_tensor *last = sum_where(trf_less(ranks, top_rank), sizes);
    trf_tensor *numbers = trf_slice(trf_counting(graph, bins), 0, 1, bins, 1);
    trf_tensor *marks = trf_mul(trf_sub(last, second), trf_scale(numbers, 1 / (double)bins));

    trf_tensor *few = trf_less_equal(top_rank, trf_integer(graph, bins));
    marks = trf_where(few, trf_offset(numbers, -1), trf_add(second, marks));
    trf_tensor *positions = trf_where(few, ranks, running_sums(sizes));
    trf_tensor *passed = trf_greater(with_middle_axis(positions), with_last_axis(marks));
    trf_tensor *below_infinity = trf_matmul(passed, with_last_axis(trf_sub(next, keys)));
    return trf_reshape(trf_sub(infinite, below_infinity), TRF_SHAPE(-1, bins - 1));
}

/* The bits [columns, rows, edges] that say which edges each key reaches. */
static trf_tensor *reached(trf_tensor *keys, trf_tensor *edges) {
    return trf_not_negative(trf_sub(with_last_axis(keys), edges), DIFFERENCE_BOUND);
}

/* The bins lie in a square. A key is compared with the first edge of each line, which chooses a
 * line, and then with that line's other edges. */
trf_tensor *trf_secret_bins(trf_tensor *keys, trf_tensor *edges) {
    if (!TRF_USABLE(keys, edges))
        return NULL;
    const int64_t columns = edges->shape.dims[0], bins = edges->shape.dims[1] + 2;
    const int64_t side = (int64_t)ceil(sqrt((double)bins));
    const double gap = trf_bin_key(NAN);
    edges = followed_by(followed_by(edges, gap, 1), gap + 1, side * side - bins);
    edges = trf_pad(edges, (int64_t[]){0, 1}, (int64_t[]){0, 0});
    edges = trf_limited(trf_reshape(edges, TRF_SHAPE(columns, side, side)), DIFFERENCE_BOUND - 1);

    trf_tensor *firsts = trf_slice(trf_slice(edges, 2, 0, 1, 1), 1, 1, side, 1);
    trf_tensor *lines = trf_cast(reached(keys, with_middle_axis(firsts)), TRF_INTEGER);
    trf_tensor *others = trf_slice(edges, 2, 1, side, 1);
    trf_tensor *steps = trf_sub(trf_slice(others, 1, 1, side, 1), trf_slice(others, 1, 0, -1, 1));
    trf_tensor *line = trf_add(trf_slice(others, 1, 0, 1, 1), trf_matmul(lines, steps));
    trf_tensor *before =
        trf_mul(trf_sum(lines, TRF_AXIS(2), false), trf_integer(keys->graph, side));
    return trf_add(before, trf_sum(reached(keys, line), TRF_AXIS(2), false));
}
