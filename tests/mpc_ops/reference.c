#include "mpc_ops/reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/testing.h"

typedef struct block {
    struct block *next;
    double values[];
} block;

static block *blocks;

ref ref_zeros(trf_shape shape) {
    ref x = {shape, 1, NULL};
    for (int i = 0; i < shape.rank; i++)
        x.count *= shape.dims[i];
    block *fresh = calloc(1, sizeof *fresh + (size_t)x.count * sizeof(double));
    if (!fresh)
        abort();
    fresh->next = blocks;
    blocks = fresh;
    x.v = fresh->values;
    return x;
}

ref ref_number(double value) {
    ref x = ref_zeros(TRF_SCALAR);
    x.v[0] = value;
    return x;
}

void ref_release(void) {
    while (blocks) {
        block *next = blocks->next;
        free(blocks);
        blocks = next;
    }
}

typedef struct place {
    int rank;
    int64_t at[TRF_MAX_RANK];
} place;

static place place_of(ref x, int64_t i) {
    place p = {.rank = x.shape.rank};
    for (int d = p.rank - 1; d >= 0; i /= x.shape.dims[d--])
        p.at[d] = i % x.shape.dims[d];
    return p;
}

/* The last dimensions line up, and one of size 1 takes any index. */
static double *element(ref x, place p) {
    int64_t i = 0;
    for (int d = 0; d < x.shape.rank; d++)
        i = i * x.shape.dims[d] + (x.shape.dims[d] > 1 ? p.at[p.rank - x.shape.rank + d] : 0);
    return x.v + i;
}

static trf_shape common_shape(trf_shape a, trf_shape b) {
    trf_shape wide = a.rank > b.rank ? a : b, narrow = a.rank > b.rank ? b : a;
    for (int d = 0; d < narrow.rank; d++)
        if (narrow.dims[d] > 1)
            wide.dims[wide.rank - narrow.rank + d] = narrow.dims[d];
    return wide;
}

/* ---- Elements ---- */

double ref_sigmoid(double x) {
    return (1 + tanh(x / 2)) / 2;
}

double ref_silu(double x) {
    return x * ref_sigmoid(x);
}

double ref_softplus(double x) {
    return x > 40 ? x : log(1 + exp(x));
}

double ref_rsqrt(double x) {
    return pow(x, -0.5);
}

double ref_gelu(double x) {
    return x * (1 + erf(x / sqrt(2))) / 2;
}

double ref_gelu_tanh(double x) {
    return x * ref_sigmoid(2 * sqrt(2 / M_PI) * (x + 0.044715 * pow(x, 3)));
}

static double combine(double a, char op, double b) {
    switch (op) {
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '/': return a / b;
    case '<': return a < b;
    case '>': return a > b;
    case '=': return a == b;
    case 'l': return a <= b;
    case 'g': return a >= b;
    case '!': return a != b;
    case '&': return a != 0 && b != 0;
    case '|': return a != 0 || b != 0;
    case '^': return (a != 0) != (b != 0);
    case 'M': return fmax(a, b);
    case 'm': return fmin(a, b);
    default: abort();
    }
}

ref ref_map(ref x, double (*function)(double)) {
    ref y = ref_zeros(x.shape);
    for (int64_t i = 0; i < y.count; i++)
        y.v[i] = function(x.v[i]);
    return y;
}

ref ref_zip(ref a, char op, ref b) {
    ref y = ref_zeros(common_shape(a.shape, b.shape));
    for (int64_t i = 0; i < y.count; i++) {
        place p = place_of(y, i);
        y.v[i] = combine(*element(a, p), op, *element(b, p));
    }
    return y;
}

ref ref_with(ref a, char op, double b) {
    return ref_zip(a, op, ref_number(b));
}

ref ref_where(ref condition, ref then, ref otherwise) {
    return ref_zip(ref_zip(ref_with(condition, '!', 0), '*', then), '+',
                   ref_zip(ref_with(condition, '=', 0), '*', otherwise));
}

/* ---- Reductions ---- */

static double neutral(char op) {
    return op == 'M' ? -INFINITY : op == 'm' ? INFINITY : 0;
}

ref ref_reduce(ref x, char op, unsigned axes) {
    trf_shape shape = x.shape;
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = axes >> d & 1 ? 1 : shape.dims[d];
    ref y = ref_with(ref_zeros(shape), '+', neutral(op));
    for (int64_t i = 0; i < x.count; i++) {
        double *total = element(y, place_of(x, i));
        *total = combine(*total, op == 'a' ? '+' : op, x.v[i]);
    }
    return op == 'a' ? ref_with(y, '*', (double)y.count / (double)x.count) : y;
}

ref ref_argmax(ref x, int axis) {
    ref best = ref_reduce(x, 'M', 1U << axis), y = ref_zeros(best.shape);
    for (int64_t i = x.count - 1; i >= 0; i--) {
        place p = place_of(x, i);
        if (x.v[i] == *element(best, p))
            *element(y, p) = (double)p.at[axis];
    }
    return y;
}

/* An element's place is the number of those that go before it. */
ref ref_top_k(ref x, int64_t k, int axis, bool largest, bool indices) {
    ref y = ref_range(x, axis, 0, k, 1);
    for (int64_t i = 0; i < x.count; i++) {
        place p = place_of(x, i);
        int64_t own = p.at[axis], before = 0;
        for (p.at[axis] = 0; p.at[axis] < x.shape.dims[axis] && before < k; p.at[axis]++) {
            double other = *element(x, p);
            before += other == x.v[i] ? p.at[axis] < own : (other > x.v[i]) == largest;
        }
        p.at[axis] = before;
        if (before < k)
            *element(y, p) = indices ? (double)own : x.v[i];
    }
    return y;
}

ref ref_log_softmax(ref x, int axis) {
    x = ref_zip(x, '-', ref_reduce(x, 'M', 1U << axis));
    return ref_zip(x, '-', ref_map(ref_reduce(ref_map(x, exp), '+', 1U << axis), log));
}

ref ref_softmax(ref x, int axis) {
    return ref_map(ref_log_softmax(x, axis), exp);
}

ref ref_variance(ref x, unsigned axes) {
    x = ref_zip(x, '-', ref_reduce(x, 'a', axes));
    return ref_reduce(ref_zip(x, '*', x), 'a', axes);
}

ref ref_normalize(ref x, unsigned axes, bool centre, double epsilon) {
    x = centre ? ref_zip(x, '-', ref_reduce(x, 'a', axes)) : x;
    ref square = ref_reduce(ref_zip(x, '*', x), 'a', axes);
    return ref_zip(x, '/', ref_map(ref_with(square, '+', epsilon), sqrt));
}

/* ---- Layout ---- */

ref ref_as(ref x, trf_shape shape) {
    ref y = ref_zeros(shape);
    assert_int_equal(x.count, y.count);
    memcpy(y.v, x.v, (size_t)y.count * sizeof(double));
    return y;
}

ref ref_permute(ref x, const int *order) {
    trf_shape shape = x.shape;
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = x.shape.dims[order[d]];
    ref y = ref_zeros(shape);
    for (int64_t i = 0; i < y.count; i++) {
        place to = place_of(y, i), from = to;
        for (int d = 0; d < shape.rank; d++)
            from.at[order[d]] = to.at[d];
        y.v[i] = *element(x, from);
    }
    return y;
}

ref ref_range(ref x, int axis, int64_t first, int64_t count, int64_t step) {
    ref indices = ref_zeros(TRF_SHAPE(count));
    for (int64_t i = 0; i < count; i++)
        indices.v[i] = (double)(first + i * step);
    return ref_take(x, indices, axis);
}

ref ref_pad(ref x, const int64_t *before, const int64_t *after) {
    trf_shape shape = x.shape;
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] += before[d] + after[d];
    ref y = ref_zeros(shape);
    for (int64_t i = 0; i < x.count; i++) {
        place p = place_of(x, i);
        for (int d = 0; d < shape.rank; d++)
            p.at[d] += before[d];
        *element(y, p) = x.v[i];
    }
    return y;
}

ref ref_join(ref a, ref b, int axis) {
    int64_t none[TRF_MAX_RANK] = {0}, for_a[TRF_MAX_RANK] = {0}, for_b[TRF_MAX_RANK] = {0};
    for_a[axis] = a.shape.dims[axis];
    for_b[axis] = b.shape.dims[axis];
    return ref_zip(ref_pad(a, none, for_b), '+', ref_pad(b, for_a, none));
}

ref ref_one_hot(ref ids, int64_t depth) {
    trf_shape shape = ids.shape;
    shape.dims[shape.rank++] = depth;
    ref y = ref_zeros(shape);
    for (int64_t i = 0; i < ids.count; i++)
        y.v[i * depth + (int64_t)ids.v[i]] = 1;
    return y;
}

/* The indices count as one dimension. */
ref ref_take(ref x, ref indices, int axis) {
    trf_shape shape = x.shape;
    shape.dims[axis] = indices.count;
    ref y = ref_zeros(shape);
    for (int64_t i = 0; i < y.count; i++) {
        place p = place_of(y, i);
        p.at[axis] = ((int64_t)indices.v[p.at[axis]] + x.shape.dims[axis]) % x.shape.dims[axis];
        y.v[i] = *element(x, p);
    }
    return y;
}

/* ---- Products and windows ---- */

ref ref_matmul(ref a, ref b) {
    trf_shape rows = a.shape, columns = b.shape;
    rows.dims[rows.rank - 1] = columns.dims[columns.rank - 2] = 1;
    ref y = ref_zeros(common_shape(rows, columns));
    for (int64_t i = 0; i < y.count; i++) {
        place in_a = place_of(y, i), in_b = in_a;
        for (int64_t k = 0; k < a.shape.dims[a.shape.rank - 1]; k++) {
            in_a.at[in_a.rank - 1] = in_b.at[in_b.rank - 2] = k;
            y.v[i] += *element(a, in_a) * *element(b, in_b);
        }
    }
    return y;
}

/* Moves p from a window to one of its taps. The result is 2 inside the image, 1 in its padding and
 * 0 beyond. */
static int tap(place *p, place in_kernel, const trf_window *w, trf_shape image) {
    bool inside = true, padded = true;
    for (int d = 2; d < image.rank; d++) {
        p->at[d] = p->at[d] * w->stride[d - 2] + in_kernel.at[d] * w->dilation[d - 2] -
                   w->pad_before[d - 2];
        inside &= p->at[d] >= 0 && p->at[d] < image.dims[d];
        padded &= p->at[d] < image.dims[d] + w->pad_after[d - 2];
    }
    return inside + padded;
}

ref ref_conv(ref x, ref weights, const trf_window *window, trf_shape result, bool transposed) {
    ref y = ref_zeros(result), image = transposed ? y : x, features = transposed ? x : y;
    int64_t per_filter = weights.count / weights.shape.dims[0];
    for (int64_t i = 0; i < features.count; i++)
        for (int64_t k = 0; k < per_filter; k++) {
            place p = place_of(features, i), in_kernel = place_of(weights, k);
            int64_t filter = p.at[1], group = filter * window->groups / weights.shape.dims[0];
            p.at[1] = group * weights.shape.dims[1] + in_kernel.at[1];
            if (tap(&p, in_kernel, window, image.shape) < 2)
                continue;
            double weight = weights.v[filter * per_filter + k];
            if (transposed)
                *element(image, p) += weight * features.v[i];
            else
                features.v[i] += weight * *element(image, p);
        }
    return y;
}

ref ref_pool(ref x, char op, const trf_window *window, trf_shape result) {
    const int64_t *k = window->kernel;
    ref y = ref_zeros(result),
        kernel = ref_zeros((trf_shape){result.rank, {1, 1, k[0], k[1], k[2]}});
    for (int64_t i = 0; i < y.count; i++) {
        double total = neutral(op), counted = 0;
        for (int64_t j = 0; j < kernel.count; j++) {
            place p = place_of(y, i);
            int where = tap(&p, place_of(kernel, j), window, x.shape);
            counted += where > !window->count_padding;
            if (where == 2)
                total = combine(total, op == 'a' ? '+' : op, *element(x, p));
        }
        y.v[i] = op == 'a' ? total / counted : total;
    }
    return y;
}
