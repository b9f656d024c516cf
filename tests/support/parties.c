#include "support/parties.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "graph/ports.h"
#include "mpc_ops/lowering.h"
#include "runtime/party.h"
#include "runtime/simulate.h"
#include "support/devices.h"
#include "support/testing.h"

static void choose_device(trf_party *party) {
    trf_device *device = test_device(trf_party_number(party));
    if (device)
        trf_party_use_device(party, device);
}

/* Each call's masks differ from the last call's, and are the same whenever the test is run. */
static uint64_t next_seed(void) {
    static uint64_t calls;
    const char *chosen = getenv("TREFOIL_TEST_SEED");
    return ((chosen ? strtoull(chosen, NULL, 10) : 0) << 32) + ++calls;
}

trf_status test_parties(test_mode mode, const trf_options *options, trf_program *program,
                        void *user, trf_error *error) {
    trf_options seeded = options ? *options : *TRF_OPTIONS();
    if (!seeded.seed)
        seeded.seed = next_seed();
    if (mode == TEST_SECURE) {
        trf_party *parties[3];
        TRF_TRY(trf_party_simulated(&seeded, parties, error));
        for (int p = 0; p < 3; p++)
            choose_device(parties[p]);
        return trf_run_parties(parties, program, user, error);
    }
    trf_party *party = trf_party_plain(&seeded, error);
    if (!party)
        return error->status;
    choose_device(party);
    trf_status status = program(party, user);
    if (status)
        trf_record(error, status, "%s", trf_party_error(party)->message);
    trf_party_free(party);
    return status;
}

typedef struct job_state {
    test_job *job;
    uint64_t sent[3], rounds[3];
} job_state;

trf_status test_feed_inputs(trf_party *party, trf_plan *plan, const test_job *job) {
    for (const test_array *input = job->inputs; input && input->name; input++) {
        const trf_tensor *x = trf_find_named(job->graph, input->name, false);
        if (!x || trf_party_is(party, x->owner))
            TRF_TRY(trf_feed(plan, input->name, TRF_F64, input->values, x ? (size_t)x->count : 0));
    }
    return TRF_OK;
}

static trf_sink sink_named(const trf_graph *graph, const char *name) {
    for (size_t i = 0; i < graph->sinks.count; i++)
        if (graph->sinks.items[i].name && !strcmp(graph->sinks.items[i].name, name))
            return graph->sinks.items[i];
    return (trf_sink){.to = TRF_PUBLIC};
}

size_t test_output_count(const trf_graph *graph, const char *name) {
    return (size_t)trf_shape_count(trf_tensor_shape(sink_named(graph, name).value));
}

trf_status test_read_outputs(trf_party *party, trf_plan *plan, const test_job *job) {
    for (const test_array *output = job->outputs; output && output->name; output++) {
        trf_sink sink = sink_named(job->graph, output->name);
        if (trf_party_is(party, TRF_PARTY(__builtin_ctz(sink.to))))
            TRF_TRY(trf_read(plan, output->name, TRF_F64, output->values,
                             sink.value ? (size_t)sink.value->count : 0));
    }
    return TRF_OK;
}

static trf_status do_job(trf_party *party, void *user) {
    job_state *state = user;
    test_job *job = state->job;
    int number = trf_party_number(party);
    trf_plan *plan = trf_compile(party, job->graph);
    trf_status status = plan ? test_feed_inputs(party, plan, job) : trf_party_error(party)->status;
    for (int run = 0; !status && run < (job->runs ? job->runs : 1); run++)
        status = trf_run(plan);
    if (!status)
        status = test_read_outputs(party, plan, job);
    trf_plan_traffic(plan, &state->sent[number], &state->rounds[number]);
    if (number == 0)
        trf_plan_cost(plan, &job->cost);
    trf_plan_free(plan);
    return status;
}

trf_status test_try(test_mode mode, test_job *job) {
    job_state state = {.job = job};
    job->error = (trf_error){0};
    job->cost.size = sizeof job->cost;
    job->bytes_sent = job->rounds = 0;
    trf_status status = test_parties(mode, job->options, do_job, &state, &job->error);
    for (int p = 0; p < 3; p++) {
        job->bytes_sent += state.sent[p];
        job->rounds = state.rounds[p] > job->rounds ? state.rounds[p] : job->rounds;
    }
    return status;
}

void test_run(test_mode mode, test_job *job) {
    if (test_try(mode, job))
        fail_msg("%s mode: %s", mode == TEST_PLAIN ? "plain" : "secure", job->error.message);
    assert_int_equal(job->bytes_sent, job->cost.bytes);
    assert_int_equal(job->rounds, job->cost.rounds);
}

/* All of the job's outputs, one after another. */
static double *copy_outputs(const test_job *job, size_t *count) {
    double *all = NULL;
    *count = 0;
    for (const test_array *output = job->outputs; output->name; output++) {
        size_t more = test_output_count(job->graph, output->name);
        double *grown = realloc(all, (*count + more) * sizeof *all);
        assert_non_null(grown);
        all = grown;
        memcpy(all + *count, output->values, more * sizeof *all);
        *count += more;
    }
    return all;
}

void test_run_exactly(test_job *job) {
    const trf_options *given = job->options;
    trf_options options = *given;
    options.rounding = TRF_ROUNDING_EXACT;
    job->options = &options;
    test_run(TEST_PLAIN, job);
    size_t count;
    double *plain = copy_outputs(job, &count);
    assert_true(count > 0);
    test_run(TEST_SECURE, job);
    double *secure = copy_outputs(job, &count);
    test_within("on shares, with exact rounding", secure, plain, count, 0, 0);
    free(secure);
    free(plain);
    job->options = given;
}

trf_tensor *test_in_format(trf_tensor *x, int frac, int range) {
    x->calibrated.given = true;
    x->calibrated.frac = frac;
    x->calibrated.range = range;
    return x;
}

static trf_value set_price(trf_lowering *l, const trf_tensor *node) {
    l->c->round_bytes = *(const int64_t *)node->attributes;
    return trf_operand(l, 0);
}

static double same(const trf_tensor *node, const double *x) {
    (void)node;
    return *x;
}

trf_tensor *test_at_round_price(trf_tensor *x, int64_t bytes) {
    static const trf_op op = {"price", TRF_EXACT, .each = same, .lower = set_price};
    return trf_apply(&op, TRF_INPUTS(x), x->shape, x->kind, &bytes, sizeof bytes);
}

void test_within(const char *what, const double *got, const double *expected, size_t count,
                 double absolute, double relative) {
    for (size_t i = 0; i < count; i++)
        if (!(fabs(got[i] - expected[i]) <= absolute + relative * fabs(expected[i])))
            fail_msg("%s: element %zu of %zu is %.17g, not %.17g", what, i, count, got[i],
                     expected[i]);
}

void test_close(const char *what, const double *got, const double *expected, size_t count) {
    test_within(what, got, expected, count, 1e-4, 1e-3);
}
