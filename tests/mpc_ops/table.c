#include "mpc_ops/table.h"

#include <math.h>
#include <string.h>

#include "support/testing.h"

/* ---- The words in which the rows are written ---- */

#define S TRF_SHAPE
#define AXIS TRF_AXIS
#define INTS(...) ((const int[]){__VA_ARGS__})
#define LONGS(...) ((const int64_t[]){__VA_ARGS__})

/* clang-format off */
#define BETWEEN(from, to, ...) {{RANK(__VA_ARGS__), {__VA_ARGS__}}, .low = (from), .high = (to)}
#define OPERAND(from, to, field, ...) \
    {{RANK(__VA_ARGS__), {__VA_ARGS__}}, .low = (from), .high = (to), field}
#define SCALAR {.low = -2, .high = 2}
/* clang-format on */
#define RANK(...) (int)(sizeof((int[]){__VA_ARGS__}) / sizeof(int))
#define REAL(...) BETWEEN(-2, 2, __VA_ARGS__)
#define SMALL(...) BETWEEN(-0.75, 0.75, __VA_ARGS__)
#define WIDE(...) BETWEEN(-9, 9, __VA_ARGS__)
#define POSITIVE(...) BETWEEN(0.5, 6, __VA_ARGS__)
#define NONZERO(...) OPERAND(0.5, 6, .spacing = EITHER_SIGN, __VA_ARGS__)
#define TIED(...) OPERAND(-1, 1, .spacing = QUARTERS, __VA_ARGS__)
#define SOFT(...) OPERAND(0.1, 1, .spacing = SUM_TO_ONE, __VA_ARGS__)
#define FIXED(...) OPERAND(-2, 2, .no_gradient = true, __VA_ARGS__)
#define WHOLE(from, to, ...) OPERAND(from, to, .kind = TRF_INTEGER, __VA_ARGS__)
#define BITS(...) OPERAND(0, 1, .kind = TRF_BIT, __VA_ARGS__)
#define PART(part, ...) OPERAND(-0.75, 0.75, .parameter = "layer." part, __VA_ARGS__)

/* A window with everything set, for the reference has no defaults. */
#define DENSE(...) TRF_WINDOW(.stride = {1, 1, 1}, .dilation = {1, 1, 1}, __VA_ARGS__)
#define STRIDED(...)                                                                               \
    TRF_WINDOW(.stride = {2, 3, 1}, .dilation = {2, 1, 1}, .pad_before = {1, 0, 1},                \
               .pad_after = {2, 1, 0}, __VA_ARGS__)
#define HALVING(...) TRF_WINDOW(.stride = {2, 2, 2}, .dilation = {1, 1, 1}, __VA_ARGS__)
#define RECURRENCE(...) (&(ref_recurrence){__VA_ARGS__})

/* ---- Builders of more than one call ---- */

static trf_tensor *places_of_least(trf_tensor *x, int64_t k) {
    trf_tensor *indices;
    trf_top_k(x, k, -1, false, &indices);
    return indices;
}

static trf_tensor *joined(trf_states states, bool batch_first) {
    trf_tensor *all = batch_first ? trf_transpose(states.all, INTS(1, 0, 2)) : states.all;
    trf_shape step = trf_tensor_shape(all);
    step.dims[0] = 1;
    trf_tensor *parts[] = {all, trf_reshape(states.last, step), trf_reshape(states.cell, step)};
    return trf_concat(parts, states.cell ? 3 : 2, 0);
}

static trf_tensor *batch_statistics(trf_tensor *x) {
    trf_tensor *both[2];
    trf_batch_norm_training_given(x, NULL, NULL, 1e-5, &both[0], &both[1]);
    return trf_concat(both, 2, 0);
}

static trf_tensor *softmax_of_loss(trf_tensor **x, trf_softmax_mode mode) {
    trf_tensor *softmax;
    trf_softmax_with_cross_entropy(x[0], x[1], -1, mode, &softmax);
    return softmax;
}

/* ---- References of more than one call ---- */

static ref scalar(ref x) {
    return ref_as(x, TRF_SCALAR);
}

static ref channels(ref x, int rank) {
    return ref_as(x, (trf_shape){rank - 1, {x.count, 1, 1}});
}

static ref affine(ref x, ref scale, ref bias) {
    return ref_zip(ref_zip(x, '*', scale), '+', bias);
}

static ref batch_norm(const ref *x, ref normalized) {
    return affine(normalized, channels(x[1], x[0].shape.rank), channels(x[2], x[0].shape.rank));
}

static ref by_statistics(const ref *x, double epsilon) {
    int rank = x[0].shape.rank;
    ref deviation = ref_map(ref_with(channels(x[4], rank), '+', epsilon), sqrt);
    return batch_norm(x, ref_zip(ref_zip(x[0], '-', channels(x[3], rank)), '/', deviation));
}

static ref entropy(ref logits, ref labels, int axis) {
    ref terms = ref_zip(labels, '*', ref_log_softmax(logits, axis));
    return ref_with(ref_reduce(terms, '+', 1U << axis), '*', -1);
}

static ref binary_entropy(ref logits, ref labels) {
    ref p = ref_map(logits, ref_sigmoid), one = ref_number(1);
    ref yes = ref_zip(labels, '*', ref_map(p, log));
    ref no = ref_zip(ref_zip(one, '-', labels), '*', ref_map(ref_zip(one, '-', p), log));
    return ref_with(ref_zip(yes, '+', no), '*', -1);
}

static ref average(ref x) {
    return scalar(ref_reduce(x, 'a', ~0U));
}

/* Among the elements where `given` holds, the share where `other` does. */
static ref share_among(ref given, ref other) {
    double total = average(ref_with(given, '!', 0)).v[0];
    return ref_number(total ? average(ref_zip(given, '&', other)).v[0] / total : 0);
}

static ref f1_score(ref predicted, ref actual) {
    double p = share_among(predicted, actual).v[0], r = share_among(actual, predicted).v[0];
    return ref_number(p + r ? 2 * p * r / (p + r) : 0);
}

static ref mean_normalized(ref x) {
    ref range = ref_zip(ref_reduce(x, 'M', 1), '-', ref_reduce(x, 'm', 1));
    return ref_zip(ref_zip(x, '-', ref_reduce(x, 'a', 1)), '/', range);
}

static ref without_row(ref table, int64_t row) {
    ref others = ref_with(ref_one_hot(ref_number((double)row), table.shape.dims[0]), '=', 0);
    return ref_zip(table, '*', ref_as(others, S(others.count, 1)));
}

/* ---- The table ---- */

#define ROW(name, built, right, ...)                                                               \
    static trf_tensor *build_##name(trf_tensor **x) {                                              \
        return built;                                                                              \
    }                                                                                              \
    static ref reference_##name(const ref *x) {                                                    \
        return right;                                                                              \
    }
#include "mpc_ops/rows.inc"
#undef ROW

#define ROW(name, built, right, ...) {#name, #built, build_##name, reference_##name, {__VA_ARGS__}},
const op_row op_rows[] = {
#include "mpc_ops/rows.inc" // NOLINT(readability-duplicate-include)
};
const size_t op_row_count = sizeof op_rows / sizeof *op_rows;

op_row row_named(const char *name) {
    size_t i = 0;
    while (i < op_row_count - 1 && strcmp(op_rows[i].name, name) != 0)
        i++;
    assert_string_equal(op_rows[i].name, name);
    return op_rows[i];
}
