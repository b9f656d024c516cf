/* Seeded random graphs whose values come near the ends of the range. Products stay untruncated
 * across other ops, so a wrong bound would wrap in silence. A graph that plaintext mode accepts
 * must be right there and on shares, and one that it refuses must really leave its range.
 * With exact rounding, both modes must give the same bits.
 * Arguments: how many graphs, and the first seed. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpc_ops/ops.h"
#include "mpc_ops/table.h"
#include "support/testing.h"

enum { SIDE = 5, INPUTS = 3, MAX_STEPS = 9 };
#define SQUARE TRF_SHAPE(SIDE, SIDE)

/* A tensor, its right value, and a bound on its error. */
typedef struct item {
    trf_tensor *tensor;
    ref right;
    double error;
} item;

typedef struct story {
    uint64_t state;
    trf_graph *graph;
    int precision, range, count;
    item items[INPUTS + MAX_STEPS];
    bool may_overflow;
    char text[1024];
} story;

static int pick(story *s, int choices) {
    return (int)(test_word(&s->state) % (uint64_t)choices);
}

static double size_of(ref x) {
    return ref_reduce(ref_map(x, fabs), 'M', ~0U).v[0];
}

static ref draw(story *s, trf_kind kind) {
    double size = kind == TRF_BIT ? 1 : ldexp(1, pick(s, 2) ? pick(s, s->range + 1) : pick(s, 4));
    double low = kind == TRF_BIT ? 0 : pick(s, 3) ? -size : floor(size * 0.9);
    return draw_operand(&(operand){SQUARE, low, size, .kind = kind}, s->precision, &s->state);
}

static double draw_factor(story *s) {
    double sign = pick(s, 3) ? 1 : -1;
    switch (pick(s, 4)) {
    case 0: return sign * ldexp(1, pick(s, 70) - 45);
    case 1: return sign * pick(s, 1000);
    default: return sign * ldexp(test_uniform(&s->state, 1, 2), pick(s, 40) - 28);
    }
}

static item product(item a, item b, bool matrix) {
    double error = size_of(a.right) * b.error + size_of(b.right) * a.error + a.error * b.error;
    if (matrix)
        return (item){trf_matmul(a.tensor, b.tensor), ref_matmul(a.right, b.right), SIDE * error};
    return (item){trf_mul(a.tensor, b.tensor), ref_zip(a.right, '*', b.right), error};
}

static item reduced(item a, char op, int axis) {
    trf_tensor *(*reduce)(trf_tensor *, trf_axes, bool) = op == '+'   ? trf_sum
                                                          : op == 'a' ? trf_mean
                                                          : op == 'M' ? trf_max
                                                                      : trf_min;
    return (item){trf_broadcast_to(reduce(a.tensor, TRF_AXIS(axis), true), SQUARE),
                  ref_zip(ref_reduce(a.right, op, 1U << axis), '+', ref_zeros(SQUARE)),
                  a.error * (op == '+' ? SIDE : 1)};
}

static item root(const story *s, item a) {
    ref right = ref_map(ref_map(a.right, fabs), sqrt);
    return (item){trf_sqrt(trf_abs(a.tensor)), right,
                  sqrt(a.error) + ldexp(8, -s->precision) * size_of(right) + 1e-5 * size_of(right)};
}

/* a / (|b| + least) */
static item quotient(story *s, item a, item b) {
    double least = ldexp(1, pick(s, 12) - 6);
    ref right = ref_zip(a.right, '/', ref_with(ref_map(b.right, fabs), '+', least));
    double error = (a.error + size_of(right) * b.error) / least;
    s->may_overflow |= size_of(b.right) + b.error + least >= ldexp(1, s->range - 8 * b.tensor->fine);
    return (item){trf_div(a.tensor, trf_offset(trf_abs(b.tensor), least)), right,
                  error + (ldexp(8, -s->precision) + 1e-5) * size_of(right)};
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
    case 14: return reduced(a, '+', pick(s, 2));
    case 15: return reduced(a, 'a', pick(s, 2));
    case 16: return reduced(a, pick(s, 2) ? 'M' : 'm', pick(s, 2));
    case 17:
    case 18:
    case 19: return (item){trf_scale(x, factor), ref_with(u, '*', factor), a.error * fabs(factor)};
    case 20: {
        ref constant = ref_with(draw(s, TRF_REAL), '/', 3);
        item c = {trf_constant(s->graph, SQUARE, TRF_F64, constant.v), constant,
                  ldexp(1, -s->precision)};
        return product(a, c, pick(s, 2));
    }
    case 26: return root(s, a);
    case 27: return quotient(s, a, b);
    case 28: return quotient(s, b, a);
    case 29: return product(a, a, false);
    default: return product(a, b, op % 2);
    }
}

static void add_step(story *s) {
    int first = pick(s, 4) ? s->count - 1 : pick(s, s->count), second = pick(s, s->count);
    int op = pick(s, 30);
    item made = apply(s, op, s->items[first], s->items[second]);
    assert_non_null(made.tensor);
    double size = size_of(made.right);
    made.error += ldexp(4, -s->precision) + 1e-9 * size;
    /* An op in a gradient's format holds its other operand to that range too. */
    int range = s->range - (made.tensor->fine ? (s->range < 24 ? s->range / 3 : 8) : 0);
    double largest =
        op == 10 ? fmax(size_of(s->items[first].right), size_of(s->items[second].right)) : size;
    s->may_overflow |= fmax(size, largest) + made.error >= ldexp(1, range);
    size_t used = strlen(s->text);
    (void)snprintf(s->text + used, sizeof s->text - used, " %d=%s%s(%d,%d):%.3g", s->count,
                   trf_tensor_op(made.tensor), made.tensor->fine ? "'" : "", first, second, size);
    s->items[s->count++] = made;
}

/* Returns whether plaintext mode accepted the graph. */
static bool try_graph(uint64_t seed) {
    static const char *const names[INPUTS] = {"mask", "a", "b"};
    story s = {.state = seed, .graph = trf_graph_new()};
    s.precision = (const int[]){18, 18, 18, 10, 14, 22, 24}[pick(&s, 7)];
    s.range = 60 - 2 * s.precision;
    test_array inputs[INPUTS + 1] = {0};
    for (; s.count < INPUTS; s.count++) {
        trf_kind kind = !s.count ? TRF_BIT : pick(&s, 6) ? TRF_REAL : TRF_INTEGER;
        ref x = draw(&s, kind);
        trf_parties owner = pick(&s, 6) ? TRF_PARTY(pick(&s, 3)) : TRF_PUBLIC;
        s.items[s.count] =
            (item){trf_input_kind(s.graph, names[s.count], SQUARE, owner, kind), x, 0};
        inputs[s.count] = (test_array){names[s.count], x.v};
    }
    for (int steps = 2 + pick(&s, MAX_STEPS - 1); steps > 0; steps--)
        add_step(&s);
    item last = s.items[s.count - 1];
    ref got = ref_zeros(SQUARE);
    trf_output(last.tensor, "y", TRF_PARTY(1));
    test_job job = {s.graph, inputs, (test_array[]){{"y", got.v}, {0}},
                    .options = TRF_OPTIONS(.precision = s.precision, .threads = 1, .seed = seed)};
    trf_status status = TRF_OK;
    for (test_mode mode = TEST_PLAIN; !status && mode <= TEST_SECURE; mode++) {
        status = test_try(mode, &job);
        double miss = status ? 0 : size_of(ref_zip(got, '-', last.right));
        bool excused = status == TRF_ERROR_RANGE && mode == TEST_PLAIN && s.may_overflow;
        if (!excused && (status || !(miss <= last.error)))
            fail_msg("seed %llu, precision %d, %s mode: off by %g, where %g is allowed. %s\n%s",
                     (unsigned long long)seed, s.precision, mode ? "secure" : "plain", miss,
                     last.error, job.error.message, s.text);
    }
    if (!status)
        test_run_exactly(&job);
    trf_graph_free(s.graph);
    ref_release();
    return !status;
}

static uint64_t graphs = 300, first_seed = 1;

static void accepted_graphs_are_right(void **state) {
    (void)state;
    uint64_t accepted = 0;
    for (uint64_t i = 0; i < graphs; i++)
        accepted += try_graph(first_seed + i);
    if (graphs >= 100)
        assert_in_range(accepted, graphs / 3, graphs - graphs / 20);
}

int main(int argc, char **argv) {
    graphs = argc > 1 ? strtoull(argv[1], NULL, 10) : graphs;
    first_seed = argc > 2 ? strtoull(argv[2], NULL, 10) : first_seed;
    const struct CMUnitTest tests[] = {cmocka_unit_test(accepted_graphs_are_right)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
