#include <math.h>
#include <stdio.h>
#include <string.h>

#include "mpc_ops/ops.h"
#include "mpc_ops/table.h"
#include "runtime/plan.h"
#include "support/copies.h"
#include "support/testing.h"

static const char *const names[MAX_OPERANDS] = {"0", "1", "2", "3", "4", "5", "6", "7", "8"};

static double draw_one(const operand *spec, uint64_t *state) {
    if (spec->kind != TRF_REAL)
        return floor(test_uniform(state, spec->low, spec->high + 1));
    if (spec->spacing == BY_SIZE || spec->spacing == EITHER_SIGN)
        return exp(test_uniform(state, log(spec->low), log(spec->high)));
    return test_uniform(state, spec->low, spec->high);
}

ref draw_operand(const operand *spec, int precision, uint64_t *state) {
    ref x = ref_zeros(spec->shape);
    for (int64_t i = 0; i < x.count; i++)
        x.v[i] = draw_one(spec, state);
    if (x.count > 3) {
        x.v[test_word(state) % (uint64_t)x.count] = spec->low;
        x.v[test_word(state) % (uint64_t)x.count] = spec->high;
    }
    if (spec->spacing == SUM_TO_ONE)
        x = ref_zip(x, '/', ref_reduce(x, '+', 1U << (x.shape.rank - 1)));
    int bits = spec->spacing == QUARTERS ? 2 : precision;
    double carried = 0;
    for (int64_t i = 0; i < x.count; i++) {
        double value = x.v[i] + carried;
        x.v[i] = ldexp(round(ldexp(value, bits)), -bits);
        carried = spec->spacing == SUM_TO_ONE ? value - x.v[i] : 0;
        if (spec->spacing == EITHER_SIGN && test_word(state) % 2)
            x.v[i] = -x.v[i];
    }
    return x;
}

/* A graph with the lists that feed and read it. */
typedef struct bench {
    trf_graph *graph;
    test_array inputs[MAX_OPERANDS + 3], outputs[MAX_OPERANDS + 2];
    int input_count, output_count;
    trf_tensor *one;
} bench;

static trf_tensor *add_input(bench *b, const char *name, ref x, trf_parties owner, trf_kind kind) {
    b->inputs[b->input_count++] = (test_array){name, x.v};
    return trf_input_kind(b->graph, name, x.shape, owner, kind);
}

static ref add_output(bench *b, const char *name, trf_tensor *x) {
    ref place = ref_zeros(trf_tensor_shape(x));
    trf_output(x, name, TRF_PARTY(b->output_count % 3));
    b->outputs[b->output_count++] = (test_array){name, place.v};
    return place;
}

static trf_tensor *add_operand(bench *b, const trial *t, int i, ref x) {
    const operand *spec = &t->row->operands[i];
    source from = t->sources[i];
    if (spec->parameter)
        return trf_parameter(b->graph, spec->parameter, x.shape,
                             TRF_PARAMETER_OPTIONS(.dtype = TRF_F64, .init = TRF_INIT_ARRAY,
                                                   .data = x.v, .owner = TRF_PARTY(0)));
    if (from == CONSTANT)
        return trf_cast(trf_constant(b->graph, x.shape, TRF_F64, x.v), spec->kind);
    if (from == WEIGHT)
        return trf_cast(trf_weight(b->graph, names[i], x.shape, TRF_PARTY(1), TRF_F64, x.v),
                        spec->kind);
    trf_parties owner = from == PUBLIC ? TRF_PUBLIC : TRF_PARTY((i + t->seed) % 3);
    trf_tensor *input = add_input(b, names[i], x, owner, spec->kind);
    if (from != PRODUCT)
        return from == FINE && spec->kind == TRF_REAL ? trf_refine(input) : input;
    if (!b->one)
        b->one = add_input(b, "one", ref_number(1), TRF_PARTY(1), TRF_BIT);
    if (spec->kind == TRF_BIT)
        return trf_and(input, b->one);
    return trf_mul(input, trf_cast(b->one, spec->kind));
}

static double weighted_value(const op_row *row, const ref *x, ref upstream) {
    ref y = row->reference(x);
    double sum = 0;
    for (int64_t i = 0; i < y.count; i++)
        sum += y.v[i] * upstream.v[i];
    return sum;
}

/* Central differences of the reference. NaN marks a kink or a jump, where there is no derivative.
 */
static ref differences(const op_row *row, ref *x, int which, ref upstream) {
    const double step = 0x1p-26, middle = weighted_value(row, x, upstream);
    ref slopes = ref_zeros(x[which].shape);
    for (int64_t i = 0; i < slopes.count; i++) {
        double *at = &x[which].v[i], kept = *at;
        *at = kept + step;
        double right = (weighted_value(row, x, upstream) - middle) / step;
        *at = kept - step;
        double left = (middle - weighted_value(row, x, upstream)) / step;
        *at = kept;
        slopes.v[i] = fabs(right - left) < 5e-5 * (1 + fabs(left)) ? (left + right) / 2 : NAN;
    }
    return slopes;
}

/* Returns the largest error. */
static double compare(const trial *t, test_mode mode, const char *what, ref got, ref expected) {
    double coarseness = ldexp(1, t->precision < 18 ? 18 - t->precision : 0), worst = 0;
    bool usual = t->absolute == 0 && t->relative == 0;
    double absolute = usual ? 1e-4 * coarseness : t->absolute;
    double relative = usual ? 1e-3 * sqrt(coarseness) : t->relative;
    if (!trf_shape_equal(got.shape, expected.shape))
        fail_msg("%s: the shape is %s, not %s", t->row->name, trf_shape_text(got.shape).text,
                 trf_shape_text(expected.shape).text);
    for (int64_t i = 0; i < got.count; i++) {
        double miss = fabs(got.v[i] - expected.v[i]), size = fabs(expected.v[i]);
        if (isnan(size) && strcmp(what, "value") != 0)
            continue;
        if (!(miss <= absolute + relative * size))
            fail_msg("%s, %s mode, precision %d, sources %d %d %d: %s [%d] is %.9g, not %.9g",
                     t->row->name, mode == TEST_PLAIN ? "plain" : "secure", t->precision,
                     t->sources[0], t->sources[1], t->sources[2], what, (int)i, got.v[i],
                     expected.v[i]);
        worst = fmax(worst, miss / fmax(1, size));
    }
    return worst;
}

/* Outputs each operand's gradient. One that does not flow stays zeros. */
static void add_gradients(bench *b, const trial *t, trf_tensor *y, trf_tensor **tensors, ref *x,
                          int count, ref *got, ref *expected) {
    uint64_t state = t->seed + 1;
    ref upstream = draw_operand(&(operand){trf_tensor_shape(y), -1, .high = 1}, 10, &state);
    trf_tensor *gradients[MAX_OPERANDS];
    trf_gradients(y, add_input(b, "upstream", upstream, TRF_PARTY(0), TRF_REAL), tensors,
                  (size_t)count, gradients);
    for (int i = 0; i < count; i++) {
        const operand *spec = &t->row->operands[i];
        bool flows = spec->kind == TRF_REAL && !spec->no_gradient;
        expected[i] = flows ? differences(t->row, x, i, upstream) : ref_zeros(x[i].shape);
        got[i] = gradients[i] ? add_output(b, names[i], gradients[i]) : ref_zeros(x[i].shape);
        int64_t kinks = 0;
        for (int64_t k = 0; k < x[i].count; k++)
            kinks += isnan(expected[i].v[k]) != 0;
        if (spec->spacing != QUARTERS && 3 * kinks > x[i].count)
            fail_msg("%s: operand %d has too few derivatives to check", t->row->name, i);
    }
}

void run_trial(trial *t) {
    bench b = {.graph = trf_graph_new()};
    ref x[MAX_OPERANDS], got[MAX_OPERANDS], expected[MAX_OPERANDS];
    trf_tensor *tensors[MAX_OPERANDS];
    uint64_t state = t->seed;
    int count = 0;
    for (; count < MAX_OPERANDS; count++) {
        const operand *spec = &t->row->operands[count];
        if (spec->low == 0 && spec->high == 0)
            break;
        x[count] = draw_operand(spec, t->precision, &state);
        tensors[count] = add_operand(&b, t, count, x[count]);
    }
    trf_tensor *y = t->row->build(tensors);
    if (!y)
        fail_msg("%s: %s", t->row->name, trf_graph_error(b.graph)->message);
    ref value = add_output(&b, "value", y), right = t->row->reference(x);
    int gradient_count = t->gradients && trf_tensor_kind(y) == TRF_REAL ? count : 0;
    if (gradient_count)
        add_gradients(&b, t, y, tensors, x, count, got, expected);

    test_job job = {b.graph, b.inputs, b.outputs,
                    .options =
                        TRF_OPTIONS(.precision = t->precision, .threads = 1, .seed = t->seed + 1)};
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        if (test_try(mode, &job))
            fail_msg("%s, precision %d, sources %d %d %d: %s", t->row->name, t->precision,
                     t->sources[0], t->sources[1], t->sources[2], job.error.message);
        assert_int_equal(job.bytes_sent, job.cost.bytes);
        assert_int_equal(job.rounds, job.cost.rounds);
        t->error = compare(t, mode, "value", value, right);
        for (int i = 0; i < gradient_count; i++) {
            char what[32];
            (void)snprintf(what, sizeof what, "gradient %d", i);
            compare(t, mode, what, got[i], expected[i]);
        }
    }
    t->bytes = job.bytes_sent;
    t->rounds = job.rounds;
    if (t->exactly)
        test_run_exactly(&job);
    if (t->copies && !trf_graph_assigns(b.graph)) {
        test_stacking_of(b.graph, job.options, t->copies);
        test_run_copies(&job, t->copies);
    }
    trf_graph_free(b.graph);
    ref_release();
}

trf_cost cost_on_shares(trf_graph *graph, trf_rounding rounding) {
    trf_party *parties[3];
    trf_error error = {0};
    assert_int_equal(trf_party_simulated(TRF_OPTIONS(.rounding = rounding), parties, &error),
                     TRF_OK);
    trf_plan *plan = trf_compile(parties[0], graph);
    assert_non_null(plan);
    trf_cost cost = {.size = sizeof cost};
    trf_plan_cost(plan, &cost);
    trf_plan_free(plan);
    for (int p = 0; p < 3; p++)
        trf_party_free(parties[p]);
    trf_graph_free(graph);
    return cost;
}
