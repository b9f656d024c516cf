#include "mpc_ops/draws.h"

#include <math.h>

#include "support/testing.h"

ref probabilities_of(ref logits, double temperature, int64_t top_k) {
    ref p = ref_softmax(ref_with(logits, '/', temperature), 0);
    if (!top_k || top_k >= logits.count)
        return p;
    ref kept = ref_zeros(p.shape), places = ref_top_k(logits, top_k, 0, true, true);
    for (int64_t i = 0; i < top_k; i++)
        kept.v[(int64_t)places.v[i]] = p.v[(int64_t)places.v[i]];
    return ref_zip(kept, '/', ref_reduce(kept, '+', 1));
}

ref with_long_tail(int64_t size, double tail, double temperature) {
    ref logits = ref_zeros(TRF_SHAPE(size));
    for (int64_t i = 0; i < size; i++) {
        double p = i < 3 ? (1 - tail) * (double)(i + 1) / 6 : tail / (double)(size - 3);
        logits.v[i] = ldexp(round(ldexp(300 + temperature * log(p), 18)), -18);
    }
    return logits;
}

typedef struct drawing {
    trf_graph *graph;
    ref logits, drawn;
    int runs;
} drawing;

static trf_status draw(trf_party *party, void *user) {
    const drawing *d = user;
    const int64_t lines = d->drawn.count / d->runs;
    trf_plan *plan = trf_compile(party, d->graph);
    test_job job = {d->graph, .inputs = (test_array[]){{"logits", d->logits.v}, {0}}};
    trf_status status = test_feed_inputs(party, plan, &job);
    for (int run = 0; !status && run < d->runs; run++) {
        job.outputs = (test_array[]){{"drawn", d->drawn.v + run * lines}, {0}};
        status = trf_run(plan);
        status = status ? status : test_read_outputs(party, plan, &job);
    }
    trf_plan_free(plan);
    return status;
}

/* Neighbours are pooled until 20 draws are expected. The limit is Wilson and Hilferty's. */
static void check_counts(ref counts, ref p, double draws) {
    double statistic = 0, freedom = -1, seen = 0, expected = 0, left = draws;
    for (int64_t i = 0; i < p.count; i++) {
        seen += counts.v[i];
        expected += draws * p.v[i];
        left -= draws * p.v[i];
        if (i == p.count - 1 || (expected >= 20 && left >= 20)) {
            statistic += pow(seen - expected, 2) / expected;
            freedom++;
            seen = expected = 0;
        }
    }
    assert_true(freedom >= 1);
    const double variance = 2 / (9 * freedom);
    if (!(statistic < freedom * pow(1 - variance + 4 * sqrt(variance), 3)))
        fail_msg("chi-square is %g, with %g degrees of freedom", statistic, freedom);
}

void check_draws(test_mode mode, ref logits, double temperature, int64_t top_k, int64_t lines,
                 int runs) {
    drawing d = {trf_graph_new(), logits, ref_zeros(TRF_SHAPE(runs, lines)), runs};
    trf_tensor *x = trf_input(d.graph, "logits", logits.shape, TRF_PARTY(1));
    x = trf_broadcast_to(x, TRF_SHAPE(lines, logits.count));
    trf_output(trf_sample(x, temperature, top_k), "drawn", TRF_PARTY(0));
    trf_error error = {0};
    if (test_parties(mode, TRF_OPTIONS(.threads = 1, .seed = 1), draw, &d, &error))
        fail_msg("%s", error.message);
    trf_graph_free(d.graph);

    const ref p = probabilities_of(logits, temperature, top_k), counts = ref_zeros(p.shape);
    for (int64_t i = 0; i < d.drawn.count; i++) {
        assert_in_range((int64_t)d.drawn.v[i], 0, p.count - 1);
        assert_true(p.v[(int64_t)d.drawn.v[i]] > 0);
        counts.v[(int64_t)d.drawn.v[i]]++;
    }
    check_counts(counts, p, (double)d.drawn.count);
}
