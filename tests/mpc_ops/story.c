#include "mpc_ops/story.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "mpc_ops/ops.h"
#include "support/testing.h"

int pick(story *s, int choices) {
    return (int)(test_word(&s->state) % (uint64_t)choices);
}

double size_of(ref x) {
    return ref_reduce(ref_map(x, fabs), 'M', ~0U).v[0];
}

static ref draw(story *s, trf_kind kind) {
    bool anywhere = kind != TRF_BIT && pick(s, 2) && !s->tame;
    double size = kind == TRF_BIT ? 1 : ldexp(1, pick(s, anywhere ? s->range + 1 : 4));
    double low = kind == TRF_BIT ? 0 : pick(s, 3) ? -size : floor(size * 0.9);
    return draw_operand(&(operand){SQUARE, low, size, .kind = kind}, s->precision, &s->state);
}

static double draw_factor(story *s) {
    double sign = pick(s, 3) ? 1 : -1;
    if (s->tame)
        return sign * (pick(s, 2) ? ldexp(1, pick(s, 5) - 2) : test_uniform(&s->state, 0.2, 3));
    switch (pick(s, 4)) {
    case 0: return sign * ldexp(1, pick(s, 70) - 45);
    case 1: return sign * pick(s, 1000);
    default: return sign * ldexp(test_uniform(&s->state, 1, 2), pick(s, 40) - 28);
    }
}

item story_product(item a, item b, bool matrix) {
    double error = size_of(a.right) * b.error + size_of(b.right) * a.error + a.error * b.error;
    if (matrix)
        return (item){trf_matmul(a.tensor, b.tensor), ref_matmul(a.right, b.right), SIDE * error};
    return (item){trf_mul(a.tensor, b.tensor), ref_zip(a.right, '*', b.right), error};
}

item story_reduced(item a, char op, int axis) {
    trf_tensor *(*reduce)(trf_tensor *, trf_axes, bool) = op == '+'   ? trf_sum
                                                          : op == 'a' ? trf_mean
                                                          : op == 'M' ? trf_max
                                                                      : trf_min;
    return (item){trf_broadcast_to(reduce(a.tensor, TRF_AXIS(axis), true), SQUARE),
                  ref_zip(ref_reduce(a.right, op, 1U << axis), '+', ref_zeros(SQUARE)),
                  a.error * (op == '+' ? SIDE : 1)};
}

/* Of a root or a quotient, as a part of its size. */
static double relative_error(const story *s) {
    return ldexp(8, -s->precision) + 1e-5;
}

static item root(const story *s, item a) {
    ref right = ref_map(ref_map(a.right, fabs), sqrt);
    return (item){trf_sqrt(trf_abs(a.tensor)), right,
                  sqrt(a.error) + relative_error(s) * size_of(right)};
}

/* a / (|b| + least) */
static item quotient(story *s, item a, item b) {
    double least = ldexp(1, pick(s, 12) - 6);
    ref right = ref_zip(a.right, '/', ref_with(ref_map(b.right, fabs), '+', least));
    double error = (a.error + size_of(right) * b.error) / least;
    int range = s->range - (b.tensor->fine ? 8 : 0);
    s->may_overflow |= size_of(b.right) + b.error + least >= ldexp(1, range);
    return (item){trf_div(a.tensor, trf_offset(trf_abs(b.tensor), least)), right,
                  error + relative_error(s) * size_of(right)};
}

static item apply(story *s, int op, item a, item b) {
    trf_tensor *x = a.tensor, *y = b.tensor;
    ref u = a.right, v = b.right;
    double both = a.error + b.error, factor = draw_factor(s);
    const item *mask = &s->items[0];
    switch (op) {
    case 0: return (item){trf_add(x, y), ref_zip(u, '+', v), both};
    case 1: return (item){trf_sub(x, y), ref_zip(u, '-', v), both};
    case 2: return (item){trf_maximum(x, y), ref_zip(u, 'M', v), both};
    case 3: return (item){trf_minimum(x, y), ref_zip(u, 'm', v), both};
    case 4: return (item){trf_where(mask->tensor, x, y), ref_where(mask->right, u, v), both};
    case 5: return (item){trf_relu(x), ref_with(u, 'M', 0), a.error};
    case 6: return (item){trf_abs(x), ref_map(u, fabs), a.error};
    case 7: return (item){trf_floor(x), ref_map(u, floor), a.error + 1};
    case 8: return (item){trf_refine(x), u, a.error};
    case 9: return (item){trf_transpose(x, NULL), ref_permute(u, (int[]){1, 0}), a.error};
    case 10:
        return (item){trf_slice(trf_concat(TRF_INPUTS(x, y), 0), 0, 0, INT64_MAX, 2),
                      ref_range(ref_join(u, v, 0), 0, 0, SIDE, 2), both};
    case 11: return (item){trf_tanh(x), ref_map(u, tanh), a.error + 1e-4};
    case 12: return (item){trf_gelu(x), ref_map(u, ref_gelu), 1.2 * a.error + 1e-4};
    case 13: return (item){trf_softmax(x, 1), ref_softmax(u, 1), a.error + 1e-4};
    case 14: return story_reduced(a, '+', pick(s, 2));
    case 15: return story_reduced(a, 'a', pick(s, 2));
    case 16: return story_reduced(a, pick(s, 2) ? 'M' : 'm', pick(s, 2));
    case 17:
    case 18:
    case 19: return (item){trf_scale(x, factor), ref_with(u, '*', factor), a.error * fabs(factor)};
    case 20: {
        ref constant = ref_with(draw(s, TRF_REAL), '/', 3);
        item c = {trf_constant(s->graph, SQUARE, TRF_F64, constant.v), constant,
                  ldexp(1, -s->precision)};
        return story_product(a, c, pick(s, 2));
    }
    case 26: return root(s, a);
    case 27: return quotient(s, a, b);
    case 28: return quotient(s, b, a);
    case 29: return story_product(a, a, false);
    default: return story_product(a, b, op % 2);
    }
}

void story_add(story *s, item made, int first, int second) {
    size_t used = strlen(s->text);
    (void)snprintf(s->text + used, sizeof s->text - used, " %d=%s%s(%d,%d):%.3g", s->count,
                   trf_tensor_op(made.tensor), made.tensor->fine ? "'" : "", first, second,
                   size_of(made.right));
    s->items[s->count++] = made;
}

void story_add_step(story *s) {
    int first = pick(s, 4) ? s->count - 1 : pick(s, s->count), second = pick(s, s->count);
    int op = pick(s, 30);
    op += s->tame && op == 7 ? 2 : 0; /* a floor may jump */
    item made = apply(s, op, s->items[first], s->items[second]);
    assert_non_null(made.tensor);
    double size = size_of(made.right);
    made.error += ldexp(4, -s->precision) + 1e-9 * size;
    /* An op in a gradient's format holds its other operand to that range too. */
    int range = s->range - (made.tensor->fine ? (s->range < 24 ? s->range / 3 : 8) : 0);
    double largest =
        op == 10 ? fmax(size_of(s->items[first].right), size_of(s->items[second].right)) : size;
    s->may_overflow |= fmax(size, largest) + made.error >= ldexp(1, range);
    story_add(s, made, first, second);
}

item story_input(story *s, const char *name, trf_kind kind, ref values) {
    trf_parties owner = pick(s, 6) ? TRF_PARTY(pick(s, 3)) : TRF_PUBLIC;
    s->inputs[s->input_count++] = (test_array){name, values.v};
    return (item){trf_input_kind(s->graph, name, SQUARE, owner, kind), values, 0};
}

void story_start(story *s) {
    static const char *const names[INPUTS] = {"mask", "a", "b"};
    s->graph = trf_graph_new();
    s->range = 60 - 2 * s->precision;
    for (; s->count < INPUTS; s->count++) {
        trf_kind kind = !s->count ? TRF_BIT : pick(s, 6) ? TRF_REAL : TRF_INTEGER;
        s->items[s->count] = story_input(s, names[s->count], kind, draw(s, kind));
    }
}
