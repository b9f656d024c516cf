/* One party of bare runs of the plan that `trefoil serve MODEL --lengths LENGTH` has for one row.
 *
 *   scripts/run-local serve_bare MODEL.onnx LENGTH RUNS
 *
 * Party 0 prints the bytes that it sends in a run, and then the slowest party's seconds in each run
 * but a first. The inputs are zeros, as a run's work does not depend on them. */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/peer_status.h"
#include "runtime/halves.h"
#include "runtime/plan.h"
#include "serve/model.h"

static trf_status feed_zeros(trf_plan *plan, const trf_offer *offer, const trf_shape *shapes,
                             const uint64_t *zeros) {
    for (size_t i = 0; i < offer->input_count; i++) {
        const trf_offered_input *input = &offer->inputs[i];
        TRF_TRY(trf_feed_half(plan, input->value.name, zeros,
                              input->rest_fraction_bits ? zeros : NULL,
                              (size_t)trf_shape_count(shapes[i])));
    }
    return TRF_OK;
}

/* The parties start together. */
static trf_status time_run(trf_party *party, trf_plan *plan, double *slowest) {
    double seconds[3] = {0};
    TRF_TRY(trf_party_gather(party, seconds, sizeof *seconds));
    double started = trf_now();
    TRF_TRY(trf_run(plan));
    seconds[trf_party_number(party)] = trf_now() - started;
    TRF_TRY(trf_party_gather(party, seconds, sizeof *seconds));
    *slowest = fmax(seconds[0], fmax(seconds[1], seconds[2]));
    return TRF_OK;
}

static trf_status time_runs(trf_party *party, trf_plan *plan, const trf_offer *offer,
                            const trf_shape *shapes, const uint64_t *zeros, long runs) {
    TRF_TRY(trf_setup(plan));
    for (long run = 0; run <= runs; run++) {
        double seconds;
        uint64_t bytes, rounds;
        if (trf_party_number(party) != 2)
            TRF_TRY(feed_zeros(plan, offer, shapes, zeros));
        TRF_TRY(time_run(party, plan, &seconds));
        trf_plan_traffic(plan, &bytes, &rounds);
        if (trf_party_number(party) == 0)
            printf("%.6f\n", run ? seconds : (double)bytes);
    }
    return trf_party_finish(party);
}

int main(int argc, char **argv) {
    if (argc != 4)
        errx(2, "usage: serve_bare MODEL.onnx LENGTH RUNS");
    int64_t length = strtol(argv[2], NULL, 10);
    trf_error error = {0};
    trf_arena arena = {.error = &error};
    trf_party *party = trf_party_from_environment(NULL, &error);
    trf_session *session = trf_session_open(party, TRF_DATA(.path = argv[1]), NULL, &error);
    trf_served_model model;
    if (!session ||
        trf_served_model_open(&model, session,
                              TRF_SERVER_OPTIONS(.lengths = &length, .length_count = 1), &arena))
        errx(1, "%s", error.message);

    trf_shape shapes[TRF_MOST_VALUES];
    trf_served_shapes(&model, length, shapes);
    trf_graph *graph = trf_served_graph(&model, shapes, &error);
    const uint64_t *zeros =
        trf_arena_alloc(&arena, (size_t)trf_slot_words(&model.offer, shapes), sizeof *zeros);
    if (!graph || !zeros)
        errx(1, "%s", error.message);
    trf_plan *plan = trf_compile_copies(party, graph, 1);
    trf_graph_free(graph);
    if (!plan || time_runs(party, plan, &model.offer, shapes, zeros, strtol(argv[3], NULL, 10)))
        errx(1, "%s", trf_party_error(party)->message);

    trf_plan_free(plan);
    trf_arena_free(&arena);
    trf_session_free(session);
    trf_party_free(party);
    return 0;
}
