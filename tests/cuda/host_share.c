#include "cuda/host_share.h"

#include "cli/bench_cases.h"
#include "runtime/party.h"
#include "runtime/simulate.h"
#include "support/devices.h"
#include "support/ledger.h"
#include "trefoil/trefoil.h"

#include <string.h>

/* The first run loads the kernels, and the second records the graphs. */
enum { WARM_UPS = 3 };

typedef struct session {
    host_trial *trial;
    const cli_case *which;
    driver_calls counters[3];
} session;

typedef struct runner {
    trf_party *party;
    trf_plan *plan;
} runner;

/* A run ends when all have finished it, so party 2 gains nothing by running ahead. */
static void run(void *context) {
    const runner *r = context;
    require(!trf_run(r->plan) && !trf_party_agree(r->party, "the benchmark's progress", "", 0),
            trf_party_error(r->party)->message);
}

static trf_status be_a_party(trf_party *party, void *user) {
    session *s = user;
    int self = trf_party_number(party);
    cli_scene scene = {trf_graph_new(), s->which->name, .scale = 1,
                       .precision = TRF_DEFAULT_PRECISION, .owns = TRF_PARTY(self)};
    s->which->build(&scene);
    runner r = {party, trf_compile(party, scene.graph)};
    require(r.plan, trf_party_error(party)->message);
    require(!scene.fed, "the case starts from shares");
    for (int i = 0; i < WARM_UPS; i++) {
        s->counters[self] = (driver_calls){0};
        run(&r);
    }
    s->trial->calls[self] = s->counters[self];
    trf_cost cost = {.size = sizeof cost};
    trf_plan_cost(r.plan, &cost);
    if (self == 0)
        s->trial->rounds = cost.rounds;
    if (s->trial->time)
        s->trial->time(s->trial, self, run, &r);
    trf_plan_free(r.plan);
    trf_graph_free(scene.graph);
    cli_unwind(NULL);
    return trf_party_finish(party);
}

static void join_by_loopback(const trf_options *options, trf_party *parties[3], trf_error *error) {
    trf_key *keys[3];
    trf_cluster *cluster = trf_cluster_local(keys, error);
    require(cluster, error->message);
    for (int p = 0; p < 3; p++) {
        parties[p] = trf_party_join(cluster, p, keys[p], options, error);
        trf_key_free(keys[p]);
    }
    trf_cluster_free(cluster);
}

void host_trial_run(host_trial *trial) {
    session s = {trial, .which = cli_cases};
    while (s.which->name && strcmp(s.which->name, trial->name) != 0)
        s.which++;
    require(s.which->name, "each case is one of trefoil bench --help");
    const trf_options *options = TRF_OPTIONS(.threads = 1, .no_guard = true);
    trf_error error = {0};
    trf_party *parties[3];
    if (trial->sealed)
        join_by_loopback(options, parties, &error);
    require((trial->sealed || !trf_party_simulated(options, parties, &error)) && !error.status,
            error.message);
    for (int p = 0; trial->on_gpu && p < 3; p++)
        trf_party_use_device(
            parties[p], test_gpu_device(timeless_gpu_new(&s.counters[p]), (trf_gpu_tuning){0}));
    require(!trf_run_parties(parties, be_a_party, &s, &error), error.message);
}
