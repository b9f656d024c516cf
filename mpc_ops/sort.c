/* Sorting, merging and shuffling. Each puts a tensor in the order of some keys, which are the
 * node's first operand. Nodes with the same keys make the same comparisons, and so share their
 * traffic. */
#include <math.h>
#include <string.h>

#include "base/integers.h"
#include "mpc_ops/fixed/sorting.h"
#include "mpc_ops/lowering.h"

/* ---- In floating point. It runs the network too, so that equal keys end in the same places. ----
 */

/* Sets places[i * stride], for each i of a line, to where in the line its i-th key stood. */
static void order_line(const trf_sorting *s, const double *keys, double *places, int64_t stride) {
    const int64_t size = s->lines.size, inner = s->lines.inner;
    for (int64_t i = 0; i < size; i++)
        places[i * stride] = (double)i;
    for (trf_pass pass = trf_first_pass(s); pass.block; pass = trf_next_pass(s, pass))
        for (int64_t i = 0; i + pass.distance < size; i++) {
            if ((i & pass.block) != pass.first)
                continue;
            double *earlier = &places[i * stride], *later = earlier + pass.distance * stride;
            const double a = keys[(int64_t)*earlier * inner], b = keys[(int64_t)*later * inner];
            if (s->descending ? a < b : a > b) {
                const double place = *earlier;
                *earlier = *later;
                *later = place;
            }
        }
}

/* Each place waits in the first of the result's elements that its key has. */
static void evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    const trf_sorting *s = node->attributes;
    const int64_t size = s->lines.size, inner = s->lines.inner;
    const int64_t width = node->count / node->inputs[0]->count, stride = inner * width;
    for (int64_t line = 0; line < s->lines.outer * inner; line++) {
        const int64_t first = line / inner * size * inner + line % inner;
        double *sorted = out + first * width;
        order_line(s, inputs[0] + first, sorted, stride);
        for (int64_t i = 0; node->input_count == 2 && i < size; i++)
            memcpy(sorted + i * stride,
                   inputs[1] + first * width + (int64_t)sorted[i * stride] * stride,
                   (size_t)width * sizeof *out);
    }
}

/* ---- Sorting ---- */

static trf_value indices_lower(trf_lowering *l, const trf_tensor *node) {
    const trf_sorting *s = node->attributes;
    const trf_vec words = trf_vec_counter(l->c, s->lines.outer, s->lines.size, s->lines.inner);
    const trf_value places = {trf_share_public(words, node->count), 0, trf_ceil_log2(s->lines.size),
                              .nonnegative = true, .finished = true};
    return trf_fx_sort_by(l, places, trf_operand(l, 0), s);
}

static trf_tensor *indices_of(trf_tensor *keys, const trf_sorting *s) {
    static const trf_op op = {"argsort", TRF_DEAR, NULL, evaluate, trf_no_gradient, indices_lower};
    return trf_apply(&op, TRF_INPUTS(keys), keys->shape, TRF_INTEGER, s, sizeof *s);
}

static trf_value values_lower(trf_lowering *l, const trf_tensor *node) {
    const trf_value keys = trf_operand(l, 0);
    return trf_fx_sort_by(l, trf_operand(l, 1), keys, node->attributes);
}

static trf_tensor *in_order(trf_tensor *x, trf_tensor *keys, const trf_sorting *s);

/* Sorting by the places that the elements came from puts them back. */
static trf_tensor *values_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    const trf_sorting *s = node->attributes, back = {.lines = s->lines};
    return input == 1 ? in_order(upstream, indices_of(node->inputs[0], s), &back) : NULL;
}

static trf_tensor *in_order(trf_tensor *x, trf_tensor *keys, const trf_sorting *s) {
    static const trf_op op = {"sort", TRF_DEAR, NULL, evaluate, values_gradient, values_lower};
    if (!TRF_USABLE(keys, x))
        return NULL;
    return trf_apply(&op, TRF_INPUTS(keys, x), x->shape, x->kind, s, sizeof *s);
}

static trf_sorting along(const trf_tensor *keys, int axis, bool descending) {
    return (trf_sorting){trf_lines_of(keys->shape, axis), TRF_SORT_ANY, descending};
}

trf_tensor *trf_sort_by(trf_tensor *x, trf_tensor *keys, int axis, bool descending) {
    if (!TRF_USABLE(x, keys) || !trf_find_axis(keys, "sort", &axis))
        return NULL;
    bool fits = keys->shape.rank <= x->shape.rank;
    for (int i = 0; fits && i < keys->shape.rank; i++)
        fits = x->shape.dims[i] == keys->shape.dims[i];
    if (!fits)
        return trf_refuse(x->graph, "sort: the shape %s does not start with the keys' %s",
                          trf_shape_text(x->shape).text, trf_shape_text(keys->shape).text);
    const trf_sorting s = along(keys, axis, descending);
    return in_order(x, keys, &s);
}

trf_tensor *trf_sort(trf_tensor *x, int axis, bool descending) {
    return trf_sort_by(x, x, axis, descending);
}

trf_tensor *trf_argsort(trf_tensor *x, int axis, bool descending) {
    if (!TRF_USABLE(x) || !trf_find_axis(x, "argsort", &axis))
        return NULL;
    const trf_sorting s = along(x, axis, descending);
    return indices_of(x, &s);
}

trf_tensor *trf_merge(trf_tensor *a, trf_tensor *b, int axis) {
    trf_tensor *valley = trf_concat(TRF_INPUTS(trf_slice(a, axis, -1, INT64_MIN, -1), b), axis);
    if (!valley || !trf_find_axis(valley, "merge", &axis))
        return NULL;
    const trf_sorting s = {trf_lines_of(valley->shape, axis), .network = TRF_SORT_VALLEY};
    return in_order(valley, valley, &s);
}

/* ---- Shuffling, which sorts by random keys. Each is made of several random numbers. ---- */

enum { KEY_DIGITS = 3, DIGIT_BITS = TRF_ROOM / KEY_DIGITS };

static double key_each(const trf_tensor *node, const double *digits) {
    double key = 0;
    for (int i = 0; i < node->input_count; i++)
        key += ldexp(digits[i], -i * DIGIT_BITS);
    return key;
}

static trf_value key_lower(trf_lowering *l, const trf_tensor *node) {
    trf_value key = trf_operand(l, 0);
    for (int i = 1; i < node->input_count; i++)
        key = trf_fx_add(l, key, trf_fx_shift(trf_operand(l, i), -i * DIGIT_BITS));
    return trf_fx_assume(key, 0);
}

static trf_tensor *random_keys(trf_graph *graph, int64_t count) {
    static const trf_op op = {"shuffle_keys", TRF_EXACT,       key_each,
                              NULL,           trf_no_gradient, key_lower};
    trf_tensor *digits[KEY_DIGITS];
    for (int i = 0; i < KEY_DIGITS; i++)
        digits[i] = trf_random(graph, TRF_SHAPE(count), DIGIT_BITS);
    return trf_elementwise(&op, digits, KEY_DIGITS, TRF_REAL, NULL, 0);
}

static bool have_equal_rows(trf_tensor *const *xs, size_t count) {
    int axis = 0;
    for (size_t i = 0; i < count && trf_find_axis(xs[i], "shuffle", &axis); i++)
        if (xs[i]->shape.dims[0] != xs[0]->shape.dims[0])
            trf_refuse(xs[0]->graph, "shuffle: the shapes %s and %s differ in their rows",
                       trf_shape_text(xs[0]->shape).text, trf_shape_text(xs[i]->shape).text);
    return !xs[0]->graph->error.status;
}

void trf_shuffle(trf_tensor *const *xs, size_t count, trf_tensor **shuffled) {
    trf_tensor *keys = NULL;
    if (count && trf_usable(xs, count) && have_equal_rows(xs, count))
        keys = random_keys(xs[0]->graph, xs[0]->shape.dims[0]);
    for (size_t i = 0; i < count; i++)
        shuffled[i] = keys ? trf_sort_by(xs[i], keys, 0, false) : NULL;
}
